"""How much each word speaks for each verdict.

A word's support is the fall in the verdict's log-odds when the word's terms are taken out of the
windows that won the pooling, and of those that the aspect attends to. The blocks are run again on
what is left. That needs no gradient, so it is the same for every variant and on every backend.

Shapes: D features, M aspects, K classes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classes import CLASSES, NIL
from keras_lfm.evidence.windows import Floats, Indices, NGrams, Windows, in_groups
from keras_lfm.text.tokenizer import Words


@dataclass(frozen=True)
class Head:
    """`AspectHead`'s weights.

    Attributes:
        kernel: (D, M, K).
        bias: (M, K).
        attention: The arguments of `Windows.attend`, if the aspects attend.
    """

    kernel: Floats
    bias: Floats
    attention: tuple[Floats, Floats] | None


@dataclass(frozen=True)
class _Trial:
    """One text, whole in row 0 and without word w in row w + 1.

    Attributes:
        rows: The rows whose pooled features are needed: the first, and those that differ from it.
        pooled: (len(rows), D).
        logits: (words + 1, M, K), the part that does not come from the pooled features.
    """

    rows: Indices
    pooled: Floats
    logits: Floats


def measure_support(
    texts: Sequence[Words],
    verdicts: NDArray[np.int8],
    ngrams: NGrams,
    blocks: Callable[[Floats], Floats],
    head: Head,
) -> list[Floats]:
    """For each text, an array of (words, mentioned aspects)."""
    counts = (verdicts != NIL).sum(axis=1)
    supports = [
        np.zeros((len(text.spans), count), np.float32)
        for text, count in zip(texts, counts, strict=True)
    ]
    for rows in in_groups([row for row, support in enumerate(supports) if support.size]):
        measured = _measure([texts[row] for row in rows], verdicts[rows], ngrams, blocks, head)
        for row, support in zip(rows, measured, strict=True):
            supports[row] = support
    return supports


def _measure(
    texts: Sequence[Words],
    verdicts: NDArray[np.int8],
    ngrams: NGrams,
    blocks: Callable[[Floats], Floats],
    head: Head,
) -> list[Floats]:
    mentioned = [np.flatnonzero(labels != NIL) for labels in verdicts]
    trials = [
        _prepare(windows, head, aspects)
        for windows, aspects in zip(ngrams.windows(texts), mentioned, strict=True)
    ]
    merged = blocks(np.concatenate([trial.pooled for trial in trials]))
    parts = np.split(merged, np.cumsum([len(trial.rows) for trial in trials])[:-1])

    supports = []
    for trial, part, aspects, labels in zip(trials, parts, mentioned, verdicts, strict=True):
        from_pooled = np.tensordot(part, head.kernel[:, aspects], axes=1)
        logits = trial.logits + from_pooled[0]
        logits[trial.rows] += from_pooled - from_pooled[0]
        odds = _log_odds(logits, labels[aspects])
        supports.append(odds[0] - odds[1:])
    return supports


def _prepare(windows: Windows, head: Head, aspects: Indices) -> _Trial:
    words, lessened = windows.pooled_without_each_word()
    logits = np.tile(head.bias[aspects], (windows.num_words + 1, 1, 1))
    if head.attention is not None:
        whole, of_words = windows.attend(*(weight[:, aspects] for weight in head.attention))
        logits += whole
        logits[1:] -= of_words
    return _Trial(np.append(0, words + 1), np.vstack([windows.pooled, lessened]), logits)


def _log_odds(logits: Floats, labels: NDArray[np.int8]) -> Floats:
    """Of one class for each aspect. Unlike a probability, they do not saturate."""
    chosen = np.eye(len(CLASSES), dtype=bool)[labels]
    others = np.logaddexp.reduce(np.where(chosen, -np.inf, logits), axis=-1)
    return logits[:, chosen] - others
