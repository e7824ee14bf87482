"""How closely exports follow their classifier, on every text in $KERAS_LFM_DATA/benchmarks.

The SavedModel runs in a process that can import TensorFlow, but not this package, Keras or
`tokenizers`. That process runs this file too, so those imports wait inside functions.
"""

import argparse
import json
import os
import runpy
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np

if TYPE_CHECKING:
    from keras_lfm import AspectClassifier

BATCH = 512
FORBIDDEN = ("keras_lfm", "keras", "tokenizers", "jax", "torch", "tensorflow_text")
LOADERS = ("tf.saved_model.load", "session loader", "saved_model_cli")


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


def batches(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))


def run_alone(export: str, scratch: str) -> None:
    """In the second process: run the SavedModel through each loader, and store the answers."""
    sys.modules.update(dict.fromkeys(FORBIDDEN))  # type: ignore[arg-type]
    import tensorflow as tf

    def store(loader: str, call: Any) -> None:
        ids, probabilities = [], []
        for batch in batches(texts):
            ids += [row[row > 0].tolist() for row in call("tokenize", batch, "ids")]
            probabilities.append(call("serving_default", batch, "probabilities"))
        Path(scratch, loader).mkdir()
        Path(scratch, loader, "ids.json").write_text(json.dumps(ids))
        np.save(Path(scratch, loader, "probabilities.npy"), np.concatenate(probabilities))

    def call_eagerly(signature: str, batch: Sequence[bytes], output: str) -> Any:
        return loaded.signatures[signature](text=tf.constant(batch))[output].numpy()

    def call_session(signature: str, batch: Sequence[bytes], output: str) -> Any:
        names = graph.signature_def[signature]
        return session.run(names.outputs[output].name, {names.inputs["text"].name: batch})

    texts = np.load(Path(scratch, "texts.npy")).tolist()
    loaded = tf.saved_model.load(export)
    store(LOADERS[0], call_eagerly)
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        graph = tf.compat.v1.saved_model.load(session, ["serve"], export)
        store(LOADERS[1], call_session)
    sys.argv = [
        *("saved_model_cli", "run", "--dir", export, "--tag_set", "serve"),
        *("--signature_def", "serving_default", "--inputs", f"text={scratch}/texts.npy"),
        *("--outdir", f"{scratch}/{LOADERS[2]}"),
    ]
    runpy.run_module("tensorflow.python.tools.saved_model_cli", run_name="__main__")


def compare_savedmodel(
    classifier: "AspectClassifier", export: Path, texts: list[str]
) -> dict[str, tuple[int | None, float]]:
    """For each loader: the texts whose ids differ, and the largest difference in probability."""
    expected_ids = [ids.tolist() for ids in classifier.tokenizer.encode(texts)]
    expected = classifier.predict_proba(texts)
    results: dict[str, tuple[int | None, float]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        np.save(Path(scratch, "texts.npy"), np.array([text.encode() for text in texts]))
        code = "import runpy, sys; runpy.run_path(sys.argv[1])['run_alone'](*sys.argv[2:])"
        command = [sys.executable, "-c", code, __file__, str(export), scratch]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        for loader in LOADERS:
            probabilities = np.load(Path(scratch, loader, "probabilities.npy"))
            differing = None
            if (path := Path(scratch, loader, "ids.json")).exists():
                pairs = zip(json.loads(path.read_text()), expected_ids, strict=True)
                differing = sum(ids != expected for ids, expected in pairs)
            results[loader] = differing, float(np.abs(probabilities - expected).max())
    return results


def compare_onnx(
    classifier: "AspectClassifier", export: Path, texts: list[str]
) -> tuple[int, float]:
    """The same two figures, from the exported files alone."""
    import onnxruntime
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(export / "tokenizer.json"))
    tokenizer.enable_padding()
    session = onnxruntime.InferenceSession(export / "model.onnx")
    texts = sorted(texts, key=len)
    differing, probabilities = 0, []
    for batch in batches(texts):
        ids = np.array([encoding.ids for encoding in tokenizer.encode_batch(batch)], np.int32)
        pairs = zip(ids, classifier.tokenizer.encode(batch), strict=True)
        differing += sum(not np.array_equal(row[row > 0], expected) for row, expected in pairs)
        probabilities += session.run(None, {"ids": ids})
    difference = np.abs(np.concatenate(probabilities) - classifier.predict_proba(texts)).max()
    return differing, float(difference)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="a saved classifier")
    args = parser.parse_args()
    if "KERAS_LFM_DATA" not in os.environ:
        parser.error("Set KERAS_LFM_DATA to the folder that holds benchmarks/.")

    import keras_lfm

    texts = benchmark_texts(Path(os.environ["KERAS_LFM_DATA"], "benchmarks"))
    classifier = keras_lfm.load(args.model, precision="exact")
    with tempfile.TemporaryDirectory() as folder:
        results = compare_savedmodel(classifier, classifier.export(f"{folder}/serving"), texts)
        onnx = classifier.export(f"{folder}/onnx", "onnx")
        results["onnxruntime"] = compare_onnx(classifier, onnx, texts)
    print("| Run by | Texts | With other ids | Largest difference |\n" + "|---" * 4 + "|")
    for loader, (differing, difference) in results.items():
        ids = "not compared" if differing is None else differing
        print(f"| {loader} | {len(texts):,} | {ids} | {difference:.1e} |")


if __name__ == "__main__":
    main()
