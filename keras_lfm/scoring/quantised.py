"""Scoring in int16, with two guards against rounding that would show in the probabilities."""

import numpy as np
from numpy.typing import NDArray

from keras_lfm.scoring.encoder import join_ids
from keras_lfm.scoring.kernels.arrays import Floats
from keras_lfm.scoring.kernels.ngrams import Offsets
from keras_lfm.scoring.kernels.table import TableBuilder
from keras_lfm.scoring.network import Network
from keras_lfm.scoring.stages import Stages
from keras_lfm.text.tokenizer import Ids

# A probability moves by at most a quarter of the change in its log-odds: here by 0.015.
_MOST_LOG_ODDS_ERROR = 0.06
_SHORTEST_SUPPORT_IN_STEPS = 128
# With more texts than this to score twice, a float32 table is faster.
_MOST_UNSTEADY = 0.25
_TRIAL_TEXTS, _TRIAL_TOKENS, _LONGEST_TRIAL_TEXT = 256, 512, 24


class QuantisedStages(Stages):
    """A cosine magnifies the rounding of a support near zero, so such a text is redone exactly."""

    def __init__(self, network: Network, builder: TableBuilder) -> None:
        super().__init__(network, builder.open(quantised=True))
        self._builder = builder
        self._exact = Stages(network, builder.excerpt(np.zeros(1, np.int32)))
        # How far one step in a feature moves a support.
        gains = [
            np.linalg.norm(block.views, axis=0).mean() if block.views.ndim == 2 else 1
            for block in network.blocks
        ]
        step = self.table.steps[: len(network.head)].mean() * max(gains, default=0)
        self._shortest_steady = _SHORTEST_SUPPORT_IN_STEPS * step

    def score(self, ids: Ids, offsets: Offsets) -> Floats:
        return self._score(ids, offsets)[0]

    def passes_trial(self) -> bool:
        """Whether it stays close to float32 on made-up texts. Large weights can prevent that."""
        # The legacy generator is the one whose numbers never change.
        random = np.random.RandomState(0)
        tokens = random.randint(1, len(self.table.rows), _TRIAL_TOKENS)
        lengths = random.randint(1, _LONGEST_TRIAL_TEXT, _TRIAL_TEXTS)
        ids, offsets = join_ids([random.choice(tokens, length) for length in lengths])
        probabilities, unsteady = self._score(ids, offsets)
        # Log-odds show an error even where a made-up text leaves the model in no doubt.
        errors = np.ptp(np.log(probabilities / self._score_exactly(ids, offsets)), axis=-1)
        return bool(errors.max() <= _MOST_LOG_ODDS_ERROR and unsteady.mean() <= _MOST_UNSTEADY)

    def _score(self, ids: Ids, offsets: Offsets) -> tuple[Floats, NDArray[np.bool_]]:
        probabilities, shortest = self.run(self.table, ids, offsets)
        unsteady = shortest < self._shortest_steady
        if unsteady.any():
            # An empty text has nothing to round.
            texts = np.flatnonzero(unsteady & (np.diff(offsets) > 0))
            sequences = [ids[offsets[text] : offsets[text + 1]] for text in texts]
            if sequences:
                probabilities[texts] = self._score_exactly(*join_ids(sequences))
        return probabilities, unsteady

    def _score_exactly(self, ids: Ids, offsets: Offsets) -> Floats:
        """With a table of only the tokens at hand."""
        tokens, rows = np.unique(np.append(0, ids), return_inverse=True)
        return self._exact.run(self._builder.excerpt(tokens), rows[1:].astype(np.int32), offsets)[0]
