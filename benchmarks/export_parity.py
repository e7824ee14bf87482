"""How closely exports follow Keras, on awkward texts and all in $KERAS_LFM_DATA/benchmarks.

python benchmarks/export_parity.py MODEL

The SavedModel runs in a process that can import TensorFlow, but not this package, Keras or
`tokenizers`. That process runs this file too, so those imports wait inside functions. The exit
status is 1 if a text gets other token ids, or a probability differs by more than 1e-5.
"""

import argparse
import json
import os
import pickle
import random
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from keras_lfm import AspectClassifier

TOLERANCE = 1e-5
ONNX_BATCH = 128
FORBIDDEN = ("keras_lfm", "keras", "tokenizers", "jax", "torch", "tensorflow_text")
AWKWARD = (
    b"",
    b" \t\r\n\x00",
    "👍🏽 👨\u200d👩\u200d👧 ❤\ufe0f".encode(),
    b"tasty \xff\xfe pizza\xc3",
    b"we came on monday " * 1249 + b"the soup was burnt",
)


class Result(NamedTuple):
    runner: str
    group: "Group"
    other_ids: int
    difference: float

    @property
    def passed(self) -> bool:
        return not self.other_ids and self.difference <= TOLERANCE


class Group(NamedTuple):
    """Texts, with the ids of the Python tokenizer and the probabilities of the Keras model."""

    name: str
    texts: Sequence[bytes]
    ids: list[NDArray[np.int32]]
    probabilities: NDArray[np.float32]

    @classmethod
    def of(cls, name: str, texts: Sequence[bytes], classifier: "AspectClassifier") -> "Group":
        from keras_lfm.models.inference import predict_ids

        ids = classifier.tokenizer.encode(text.decode(errors="replace") for text in texts)
        return cls(name, texts, ids, predict_ids(classifier.model, ids))

    def compare(self, runner: str, ids: Iterable[Any], probabilities: NDArray[Any]) -> Result:
        assert probabilities.shape == self.probabilities.shape
        pairs = zip(ids, self.ids, strict=True)
        other_ids = sum(not np.array_equal(row[row > 0], expected) for row, expected in pairs)
        difference = np.abs(probabilities - self.probabilities).max(initial=0)
        return Result(runner, self, other_ids, float(difference))


def benchmark_texts(folder: Path) -> list[str]:
    """Every distinct text, also those that the readers leave out."""
    texts = []
    for path in sorted(folder.glob("*/*.xml*")):
        texts += [element.text or "" for element in ElementTree.parse(path).iter("text")]
    with zipfile.ZipFile(next(folder.glob("cebab/*.zip"))) as archive:
        for name in archive.namelist():
            if name.endswith(".json") and not name.startswith("__MACOSX"):
                texts += [row["description"] for row in json.loads(archive.read(name))]
    return list(dict.fromkeys(texts))


def random_texts(count: int) -> list[bytes]:
    """Letters, spaces and combining marks among any code points. A surrogate is invalid UTF-8."""
    generator = random.Random(0)
    ranges = [(0x61, 0x7B), (0x20, 0x21), (0x300, 0x370), (0, 0x3100), (0, sys.maxunicode + 1)]
    texts = []
    for _ in range(count):
        chosen = generator.choices(ranges, [8, 3, 1, 2, 1], k=generator.randrange(60))
        text = "".join(chr(generator.randrange(*limits)) for limits in chosen)
        texts.append(text.encode(errors="surrogatepass"))
    return texts


def run_alone(export: str, exchange: str) -> None:
    """In the second process: replace the batches in `exchange` with each loader's answers."""
    sys.modules.update(dict.fromkeys(FORBIDDEN))  # type: ignore[arg-type]
    import tensorflow as tf
    from tensorflow.python.tools import saved_model_cli

    def call_eagerly(signature: str, texts: list[bytes], output: str) -> Any:
        return loaded.signatures[signature](text=tf.constant(texts, tf.string))[output].numpy()

    def call_session(signature: str, texts: list[bytes], output: str) -> Any:
        names = graph.signature_def[signature]
        return session.run(names.outputs[output].name, {names.inputs["text"].name: texts})

    def call_cli(signature: str, texts: list[bytes], output: str) -> Any:
        literal = repr(texts).replace(";", r"\x3b")  # a semicolon would start another input
        with tempfile.TemporaryDirectory() as out:
            sys.argv = [
                *("saved_model_cli", "run", "--dir", export, "--tag_set", "serve"),
                *("--signature_def", signature, "--input_exprs", f"text={literal}"),
                *("--outdir", out),
            ]
            with suppress(SystemExit):  # it exits on success too; a failure writes no file
                saved_model_cli.main()
            return np.load(Path(out, f"{output}.npy"))

    loaders = {
        "tf.saved_model.load": call_eagerly,
        "session loader": call_session,
        "saved_model_cli": call_cli,
    }
    loaded = tf.saved_model.load(export)
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        graph = tf.compat.v1.saved_model.load(session, ["serve"], export)
    answers = [
        [
            (name, call("tokenize", texts, "ids"), call("serving_default", texts, "probabilities"))
            for name, call in loaders.items()
        ]
        for texts in pickle.loads(Path(exchange).read_bytes())
    ]
    Path(exchange).write_bytes(pickle.dumps(answers))


def compare_savedmodel(export: Path, groups: Sequence[Group]) -> list[Result]:
    """Each group goes through each loader as one batch."""
    with tempfile.TemporaryDirectory() as scratch:
        exchange = Path(scratch, "exchange")
        exchange.write_bytes(pickle.dumps([list(group.texts) for group in groups]))
        code = "import runpy, sys; runpy.run_path(sys.argv[1])['run_alone'](*sys.argv[2:])"
        command = [sys.executable, "-c", code, __file__, str(export), str(exchange)]
        process = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if process.returncode:
            sys.exit(f"The SavedModel did not run:\n{process.stderr[-2000:]}")
        answers = pickle.loads(exchange.read_bytes())
    pairs = zip(groups, answers, strict=True)
    return [group.compare(*answer) for group, by_loader in pairs for answer in by_loader]


def compare_onnx(export: Path, group: Group) -> Result:
    """From the exported files alone."""
    import onnxruntime
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(export / "tokenizer.json"))
    tokenizer.enable_padding()
    session = onnxruntime.InferenceSession(export / "model.onnx")
    texts = [text.decode(errors="replace") for text in group.texts]
    ids: list[Any] = []
    probabilities = []
    for start in range(0, len(texts), ONNX_BATCH):
        encodings = tokenizer.encode_batch(texts[start : start + ONNX_BATCH])
        batch = np.array([encoding.ids for encoding in encodings], np.int32)
        ids += list(batch)
        probabilities += session.run(None, {"ids": batch})
    return group.compare("onnxruntime", ids, np.concatenate(probabilities))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="a saved classifier")
    args = parser.parse_args()
    if "KERAS_LFM_DATA" not in os.environ:
        parser.error("Set KERAS_LFM_DATA to the folder that holds benchmarks/.")

    import keras_lfm

    classifier = keras_lfm.load(args.model, precision="exact")
    texts = benchmark_texts(Path(os.environ["KERAS_LFM_DATA"], "benchmarks"))
    # By length, since the ONNX model pays for all the padding in a batch.
    benchmarks = sorted((text.encode() for text in texts), key=len)
    groups = [
        Group.of("benchmarks", benchmarks, classifier),
        Group.of("random", random_texts(2000), classifier),
        Group.of("awkward", AWKWARD, classifier),
        Group.of("empty batch", [], classifier),
    ]
    with tempfile.TemporaryDirectory() as folder:
        results = compare_savedmodel(classifier.export(f"{folder}/serving"), groups)
        onnx = classifier.export(f"{folder}/onnx", "onnx")
        results += [compare_onnx(onnx, group) for group in groups if group.texts]
    print("| Texts | Count | Run by | With other ids | Largest difference |\n" + "|---" * 5 + "|")
    for runner, group, other_ids, difference in results:
        print(
            f"| {group.name} | {len(group.texts):,} | {runner} | {other_ids} | {difference:.1e} |"
        )
    sys.exit(0 if all(result.passed for result in results) else 1)


if __name__ == "__main__":
    main()
