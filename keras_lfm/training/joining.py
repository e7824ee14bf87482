"""Joining two training texts into one sentence, so that a head learns to keep opinions apart.

Labelled sentences mostly hold one opinion. A head that saw only those judges a sentence as a whole.
"""

from collections.abc import Sequence

import numpy as np

from keras_lfm.text.tokenizer import Ids, Tokenizer
from keras_lfm.training.targets import Targets, join_targets

_JOINTS = (",", ",", "and", "and", ", but", "but", ", although", "-")
# More helps joined sentences further, and costs accuracy on plain ones.
_JOINED_SHARE = 0.25
_LONGEST_PART = 30


class Joiner:
    """Joins a share of the short texts in random pairs, which adds no tokens to read."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._joints = tokenizer.encode(_JOINTS)
        self._end_marks = tokenizer.encode([". ! ? ;"])[0].tolist()

    def __call__(
        self, sequences: Sequence[Ids], targets: Targets, rng: np.random.Generator
    ) -> tuple[list[Ids], Targets]:
        short = rng.permutation(np.flatnonzero([len(ids) <= _LONGEST_PART for ids in sequences]))
        pairs = short[: int(_JOINED_SHARE * len(short) / 2) * 2].reshape(2, -1)
        alone = np.setdiff1d(np.arange(len(sequences)), pairs)
        mixed = [sequences[row] for row in alone]
        for first, second in pairs.T:
            joint = self._joints[rng.integers(len(self._joints))]
            parts = [self._unended(sequences[first]), joint, sequences[second]]
            mixed.append(np.concatenate(parts))
        # A guess weighs less than a label, and a joined cell as little as its lighter part.
        weights = targets[pairs].sum(axis=-1, keepdims=True)
        merged = join_targets(targets[pairs] / np.maximum(weights, 1e-9)) * weights.min(axis=0)
        return mixed, np.concatenate([targets[alone], merged])

    def _unended(self, ids: Ids) -> Ids:
        while len(ids) and ids[-1] in self._end_marks:
            ids = ids[:-1]
        return ids
