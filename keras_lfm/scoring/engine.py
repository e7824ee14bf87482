"""What is asked of whatever runs a network: the fast scorer, or Keras where that cannot."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from keras_lfm.text.padding import Ids, Offsets

if TYPE_CHECKING:
    from keras_lfm.scoring.encoder import Encoder
    from keras_lfm.scoring.kernels.segments import Segmenter

Floats = NDArray[np.float32]


class Engine(Protocol):
    """Any number of threads may call it. Id 0 is padding wherever it stands."""

    encode: "Encoder"
    segmenter: "Segmenter"

    def score_texts(self, texts: Sequence[str]) -> Floats:
        """Give probabilities of shape (texts, aspects, 4), for a list that `as_texts` checked."""

    def score_ids(self, sequences: Sequence[Ids]) -> Floats:
        """Give the probabilities of texts that are already token ids."""

    def score_joined(self, ids: Ids, offsets: Offsets) -> Floats:
        """Give the probabilities of texts whose ids stand end to end."""

    def pooled(self, sequences: Sequence[Ids]) -> Floats:
        """Give each text's highest value of each n-gram feature."""

    def chunk_weights(self, sequences: Sequence[Ids]) -> Floats | None:
        """Give what `chunk_weights_model` does, or `None` for a variant without such weights."""
