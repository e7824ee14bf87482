"""Labels that nobody gave: what descriptions suggest for unlabelled texts, and what they count."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.classes import CLASSES, NIL
from keras_lfm.data.examples import Labels
from keras_lfm.files.table import match_key
from keras_lfm.training.targets import Targets

THRESHOLD = 0.4
"""For mentions, where labels cannot choose a better one."""
ENOUGH_LABELS = 150
"""A threshold and a calibration that fewer texts choose are worse than the guesses' own."""

# With this many labelled mentions of an aspect, its guesses count a quarter.
_MENTIONS = 15


@dataclass(frozen=True, eq=False)
class Guesses:
    """Texts with a guess for each aspect. A classifier does not count them among those it has seen.

    Attributes:
        texts: The texts.
        aspects: The aspects' names.
        probabilities: Of shape (texts, aspects, 4), and zero where there is no guess.
        descriptions: What the guesses were made from, by aspect.
        general: The aspect that was taken for the thing as a whole.
    """

    texts: list[str]
    aspects: tuple[str, ...]
    probabilities: Targets
    descriptions: Mapping[str, str] = field(default_factory=dict)
    general: str | None = None

    def with_aspects(self, aspects: Sequence[str]) -> Self:
        """Give the same guesses for `aspects`, in that order."""
        columns = {match_key(name): column for column, name in enumerate(self.aspects)}
        probabilities = np.zeros((len(self.texts), len(aspects), len(CLASSES)), np.float32)
        for target, name in enumerate(map(match_key, aspects)):
            if name in columns:
                probabilities[:, target] = self.probabilities[:, columns[name]]
        return replace(self, aspects=tuple(aspects), probabilities=probabilities)

    def overruled(self, answers: Targets, has_learned: Sequence[bool]) -> Self:
        """Put in a classifier's `answers` on the first aspects, unless it too could only guess."""
        probabilities = self.probabilities.copy()
        own = probabilities[:, : answers.shape[1]]
        knows_better = np.array(has_learned) | ~own.any(axis=(0, 2))
        own[:, knows_better] = answers[:, knows_better]
        return replace(self, probabilities=probabilities)

    def weights(self, labels: Labels) -> NDArray[np.float32]:
        """Say what each aspect's guesses count beside `labels`: 1 without any, and ever less."""
        weights = (_MENTIONS / (_MENTIONS + (labels > NIL).sum(axis=0))) ** 2
        return np.asarray(weights * self.probabilities.any(axis=(0, 2)), np.float32)
