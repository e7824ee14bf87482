"""A classifier that was read from a folder, and the two ways to run it."""

import threading
from typing import TYPE_CHECKING, Any

from keras_lfm.storage.folder import Saved, Trained

if TYPE_CHECKING:
    from keras_lfm.scoring.scorer import Scorer

PRECISIONS = ("auto", "exact")


class Loaded:
    """Makes the fast scorer and the Keras network, each when it is first needed."""

    def __init__(self, saved: Saved, precision: str, threads: int | None) -> None:
        self.saved = saved
        self._precision = precision
        self._threads = threads
        self._may_score = True
        self._scorer: Scorer | None = None
        self._trained: Trained | None = None
        self._opening = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        # A network that nobody can have changed is left out, and so the receiver needs no Keras.
        trained = None if self._may_score else self._trained
        return {**vars(self), "_scorer": None, "_trained": trained, "_opening": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _opening=threading.Lock())

    def scorer(self) -> "Scorer | None":
        """`None` if it does not cover the network, or has been retired."""
        if self._may_score and self._scorer is None:
            from keras_lfm.scoring.scorer import open_scorer

            with self._opening:
                if self._may_score and self._scorer is None:
                    self._scorer = open_scorer(self.saved, self._precision, self._threads)
                    self._may_score = self._scorer is not None
        return self._scorer

    def retire_scorer(self) -> None:
        """Call this when the network's weights may no longer be those that were saved."""
        with self._opening:
            self._may_score, self._scorer = False, None

    def trained(self) -> Trained:
        with self._opening:
            self._trained = self._trained or self.saved.open_in_keras()
            return self._trained
