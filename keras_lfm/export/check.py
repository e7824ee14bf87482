"""What a reloaded export is compared with before it is published."""

import json
import unicodedata
from collections.abc import Sequence

import keras
import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_lfm.errors import ModelError
from keras_lfm.text.padding import pad
from keras_lfm.text.tokenizer import CONTINUATION, Ids, Tokenizer

TOLERANCE = 1e-5

_SAMPLED_TOKENS = 500
_AWKWARD_TEXTS = (
    "",
    " \t\r\n",
    "a",
    "The pizza wasn't bad, but the WAITER... $12.50 for that?!",
    "\u0301Crème brûlée, cre\u0300me bru\u0302le\u0301e, Vie\u0302\u0323t, İSTANBUL ΟΔΟΣ Straße",
    "很好吃 おいしか\u3099 맛있어요 \u1106\u1161\u11ba لذيذ स्वादिष्ट อร่อย",
    "👍🏽 👨\u200d👩\u200d👧 ❤\ufe0f",
    "\ufeffnul\x00 soft\u00adhyphen no\u00a0break \ufffd",
    "[PAD] [UNK] ##s",
    "<p>It wasn&#39;t <b>hot</b> and the\r\nsoup isn’t…\\nI <3 caf&eacute; www.example.org/a.</p>",
    f"{'a' * 100} {'a' * 101}",
)


def awkward_texts(tokenizer: Tokenizer) -> list[str]:
    """Return fixed texts, and some made of the vocabulary, which may know none of their words."""
    tokens = sorted(json.loads(tokenizer.to_json())["model"]["vocab"])
    sample = tokens[:: len(tokens) // _SAMPLED_TOKENS + 1]
    words = [token.removeprefix(CONTINUATION)[:50] for token in sample]
    text = " ".join(words)
    glued = " ".join(map(str.__add__, words, reversed(words)))
    short = [" ".join(words[start::50]) for start in range(8)]
    return [*_AWKWARD_TEXTS, text, unicodedata.normalize("NFD", text.upper()), glued, *short]


def as_matrix(sequences: Sequence[Ids]) -> Ids:
    return pad(sequences, len(sequences), max(map(len, sequences)))


def keras_probabilities(model: keras.Model, sequences: Sequence[Ids]) -> NDArray[np.float32]:
    """Run Keras on one text at a time, so that a fault in an export's padding or grouping shows."""
    return np.concatenate([model(ids[None], training=False) for ids in sequences])


def check_equal(what: str, exported: ArrayLike, expected: ArrayLike) -> None:
    if not np.array_equal(exported, expected):
        raise mismatch(f"its {what} differ from the classifier's")


def check_probabilities(exported: NDArray[np.float32], expected: NDArray[np.float32]) -> None:
    if not np.isfinite(expected).all():
        raise ModelError(
            "The classifier's probabilities are not all numbers, so nothing was exported. Train "
            "it again, with a lower learning rate."
        )
    check_equal("shapes", exported.shape, expected.shape)
    difference = np.abs(exported - expected).max()
    if not difference <= TOLERANCE:  # NaN fails too
        raise mismatch(
            f"its probabilities differ from Keras's by {difference:.1e}, and {TOLERANCE:.0e} is "
            "the limit"
        )


def mismatch(problem: str) -> ModelError:
    return ModelError(
        f"The export failed its own check, so it was discarded: {problem}. Try the other format, "
        "or the library versions in the classifier's metadata.json, and please report this."
    )
