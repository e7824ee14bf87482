"""fastText: one model, with a one-against-all output for each (aspect, polarity) pair."""

import ctypes
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import fasttext
import numpy as np
from numpy.typing import NDArray

from helpers.tags import POLARITIES, as_probabilities, pair_tags

if TYPE_CHECKING:
    from keras_lfm import Examples

_TAG = "__label__"
_PUNCTUATION = ".,!?;:()\"'/-$"
# Each tag that is reported costs a Python string, and the lowest threshold is 0.05.
_NEGLIGIBLE = 0.01
_BUCKETS = 200_000
_BATCH = 4096


class FastText:
    """Raw texts in, probabilities of shape (texts, aspects, 4) out."""

    SPACE: tuple[tuple[str, tuple[Any, ...]], ...] = (
        ("lr", (0.1, 0.25, 0.5, 1.0)),
        ("epoch", (5, 10, 25, 50)),
        ("dim", (25, 50, 100)),
        ("wordNgrams", (1, 2, 3)),
        ("subwords", (False, False, True)),
        ("pretrained", (False, True)),
    )
    TRIALS = 30
    LEAN = "no subwords"

    def __init__(self, model: Any, num_aspects: int) -> None:
        self._model = model
        self._columns = {f"{_TAG}{tag}": tag for tag in range(num_aspects * POLARITIES)}

    @staticmethod
    def is_lean(settings: dict[str, Any]) -> bool:
        """Whether it does without what makes it several times slower."""
        return not settings["subwords"]

    @classmethod
    def fit(
        cls,
        train: "Examples",
        validation: "Examples",
        settings: dict[str, Any],
        seed: int,
        static_model: Path,
    ) -> Self:
        options = {name: settings[name] for name in ("lr", "epoch", "dim", "wordNgrams")}
        if settings["subwords"]:
            options |= {"minn": 3, "maxn": 5}
        lines = [
            " ".join([*(f"{_TAG}{tag}" for tag in tags or [-1]), text]) + "\n"
            # A line without a tag would be skipped, so those get one that stands for no pair.
            for tags, text in zip(pair_tags(train.labels), _spaced(train.texts), strict=True)
        ]
        np.random.default_rng(seed).shuffle(lines)
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "train.txt")
            file.write_text("".join(lines), encoding="utf-8")
            if settings["pretrained"]:
                options["pretrainedVectors"] = str(_word_vectors(static_model, settings["dim"]))
            options |= {"loss": "ova", "bucket": _BUCKETS, "seed": seed, "verbose": 0}
            with _zeroed_memory():
                model = fasttext.train_supervised(str(file), thread=1, **options)
        return cls(model, len(train.aspects))

    def save(self, path: Path) -> None:
        self._model.save_model(str(path))

    @classmethod
    def open(cls, path: Path, num_aspects: int) -> Self:
        return cls(fasttext.load_model(str(path)), num_aspects)

    def predict_proba(self, texts: Sequence[str]) -> NDArray[np.float32]:
        columns = {**self._columns, f"{_TAG}-1": -1}
        scores = np.zeros((len(texts), len(columns)), np.float32)
        for start in range(0, len(texts), _BATCH):
            batch = _spaced(texts[start : start + _BATCH])
            tags, values = self._model.predict(batch, k=-1, threshold=_NEGLIGIBLE)
            rows = np.repeat(np.arange(start, start + len(batch)), list(map(len, tags)))
            found = np.fromiter(map(columns.get, chain.from_iterable(tags)), np.intp, len(rows))
            scores[rows, found] = np.concatenate(values)
        return as_probabilities(scores[:, :-1])


@contextmanager
def _zeroed_memory() -> Iterator[None]:
    """On one thread, fastText 0.9.3 leaves most of its new matrix as `malloc` found it, and NaN
    follows. This has glibc hand out zeros."""
    perturb, set_option = -6, ctypes.CDLL(None).mallopt
    set_option(perturb, 0xFF)
    try:
        yield
    finally:
        set_option(perturb, 0)


def _spaced(texts: Sequence[str]) -> list[str]:
    """Lower case, with punctuation set apart. One long string is far quicker than a regex."""
    joined = "\n".join([text.replace("\n", " ") for text in texts]).lower()
    for mark in _PUNCTUATION:
        joined = joined.replace(mark, f" {mark} ")
    return joined.split("\n")


def _word_vectors(static_model: Path, width: int) -> Path:
    """The leading principal components of the static model's whole words, as a .vec file."""
    file = static_model / f"words-{width}.vec"
    if not file.exists():
        from model2vec import StaticModel

        model = StaticModel.from_pretrained(static_model)
        words = [index for index, token in enumerate(model.tokens) if token.isalpha()]
        vectors = model.embedding[words, :width].astype(np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        lines = [
            " ".join([model.tokens[index], *(f"{value:.4f}" for value in vector)])
            for index, vector in zip(words, vectors.tolist(), strict=True)
        ]
        partial = file.with_suffix(".partial")
        partial.write_text("\n".join([f"{len(words)} {width}", *lines, ""]), encoding="utf-8")
        partial.rename(file)
    return file
