"""From token ids to probabilities: the n-grams, the blocks and the head, one after another."""

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.classes import CLASSES
from keras_lfm.scoring.engine import Floats
from keras_lfm.scoring.general_blocks import GeneralBlocks
from keras_lfm.scoring.kernels.arrays import aligned_empty
from keras_lfm.scoring.kernels.gated_block import GatedBlock
from keras_lfm.scoring.kernels.head import Head
from keras_lfm.scoring.kernels.ngrams import NGramReader
from keras_lfm.scoring.kernels.table import TableBuilder, TokenTable
from keras_lfm.scoring.network import Network
from keras_lfm.text.padding import Offsets, join_ids
from keras_lfm.text.tokenizer import Ids

_SHORTEST_SUPPORT_IN_STEPS = 128
# With more texts than this to score twice, a float32 table is faster.
_MOST_UNSTEADY = 0.25
_TRIAL_TEXTS, _TRIAL_TOKENS, _LONGEST_TRIAL_TEXT = 256, 512, 24


class Stages:
    """Scores each text as one segment. With an int16 table, the large products are in int16 too."""

    def __init__(self, network: Network, table: TokenTable) -> None:
        self.table = table
        self.output_shape = (network.num_aspects, len(CLASSES))
        self.ngrams = NGramReader(table, network.context, network.attention, network.num_aspects)
        self.blocks = (
            GatedBlock(network.blocks[0], quantised=table.rows.dtype == np.int16)
            if len(network.blocks) == 1 and GatedBlock.covers(network.blocks[0])
            else GeneralBlocks(network.blocks, len(network.head))
        )
        self.head = Head(self.blocks.fold(network.head), network.bias)

    def score(self, ids: Ids, offsets: Offsets) -> Floats:
        return self.run(self.table, ids, offsets)[0]

    def run(self, table: TokenTable, ids: Ids, offsets: Offsets) -> tuple[Floats, Floats]:
        """Each text's probabilities, and the length of its shortest support under a cosine."""
        rows = aligned_empty((len(offsets) - 1, self.blocks.width))
        attended = self.ngrams.read(table, ids, offsets, rows)
        shortest = self.blocks(rows)
        return self.head.classify(rows, attended), shortest


class ExcerptStages(Stages):
    """Scores exactly, with a table of only the tokens at hand."""

    def __init__(self, network: Network, builder: TableBuilder) -> None:
        super().__init__(network, builder.excerpt(np.zeros(1, np.int32)))
        self._builder, self._num_features = builder, len(network.head)

    def score(self, ids: Ids, offsets: Offsets) -> Floats:
        return self.run(*self._excerpt(ids), offsets)[0]

    def pool(self, ids: Ids, offsets: Offsets) -> Floats:
        """Give each text's pooled features, v."""
        rows = aligned_empty((len(offsets) - 1, self.blocks.width))
        self.ngrams.read(*self._excerpt(ids), offsets, rows)
        return rows[:, : self._num_features]

    def _excerpt(self, ids: Ids) -> tuple[TokenTable, Ids]:
        tokens, rows = np.unique(np.append(0, ids), return_inverse=True)
        return self._builder.excerpt(tokens), rows[1:].astype(np.int32)


class QuantisedStages(Stages):
    """Scores in int16, and keeps rounding from showing in the probabilities.

    A cosine magnifies the rounding of a support near zero, so such a text is redone exactly.
    """

    def __init__(self, network: Network, builder: TableBuilder) -> None:
        super().__init__(network, builder.open(quantised=True))
        self._exact = ExcerptStages(network, builder)
        # How far one step in a feature moves a support.
        gains = [
            np.linalg.norm(block.views, axis=0).mean() if block.views.ndim == 2 else 1
            for block in network.blocks
        ]
        step = self.ngrams.steps[: len(network.head)].mean() * max(gains, default=0)
        self._shortest_steady = _SHORTEST_SUPPORT_IN_STEPS * step

    def score(self, ids: Ids, offsets: Offsets) -> Floats:
        return self._score(ids, offsets)[0]

    def trial_error(self) -> float:
        """Find the worst error in log-odds on made-up texts, or infinity if many are unsteady."""
        # The legacy generator is the one whose numbers never change.
        random = np.random.RandomState(0)
        tokens = random.randint(1, len(self.table.rows), _TRIAL_TOKENS)
        lengths = random.randint(1, _LONGEST_TRIAL_TEXT, _TRIAL_TEXTS)
        ids, offsets = join_ids([random.choice(tokens, length) for length in lengths])
        probabilities, unsteady = self._score(ids, offsets)
        # Log-odds show an error even where a made-up text leaves the model in no doubt.
        errors = np.ptp(np.log(probabilities / self._exact.score(ids, offsets)), axis=-1)
        return float(errors.max()) if unsteady.mean() <= _MOST_UNSTEADY else np.inf

    def _score(self, ids: Ids, offsets: Offsets) -> tuple[Floats, NDArray[np.bool_]]:
        probabilities, shortest = self.run(self.table, ids, offsets)
        unsteady = shortest < self._shortest_steady
        if unsteady.any():
            # An empty text has nothing to round.
            texts = np.flatnonzero(unsteady & (np.diff(offsets) > 0))
            sequences = [ids[offsets[text] : offsets[text + 1]] for text in texts]
            if sequences:
                probabilities[texts] = self._exact.score(*join_ids(sequences))
        return probabilities, unsteady
