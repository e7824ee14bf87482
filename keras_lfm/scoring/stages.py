"""From token ids to probabilities: the n-grams, the blocks and the head, one after another."""

import numpy as np

from keras_lfm.classes import CLASSES
from keras_lfm.scoring.general_blocks import GeneralBlocks
from keras_lfm.scoring.kernels.arrays import Floats, aligned_empty
from keras_lfm.scoring.kernels.gated_block import GatedBlock
from keras_lfm.scoring.kernels.head import Head
from keras_lfm.scoring.kernels.ngrams import NGramReader, Offsets
from keras_lfm.scoring.kernels.table import Table
from keras_lfm.scoring.network import Network
from keras_lfm.text.tokenizer import Ids


class Stages:
    """With an int16 table, the large products are in int16 too."""

    def __init__(self, network: Network, table: Table) -> None:
        self.table = table
        self.output_shape = (network.num_aspects, len(CLASSES))
        self.ngrams = NGramReader(table, network.attention, network.num_aspects)
        self.blocks = (
            GatedBlock(network.blocks[0], quantised=table.rows.dtype == np.int16)
            if len(network.blocks) == 1 and GatedBlock.covers(network.blocks[0])
            else GeneralBlocks(network.blocks, len(network.head))
        )
        self.head = Head(self.blocks.fold(network.head), network.bias)

    def score(self, ids: Ids, offsets: Offsets) -> Floats:
        return self.run(self.table, ids, offsets)[0]

    def run(self, table: Table, ids: Ids, offsets: Offsets) -> tuple[Floats, Floats]:
        """Each text's probabilities, and the length of its shortest support under a cosine."""
        rows = aligned_empty((len(offsets) - 1, self.blocks.width))
        attended = self.ngrams.read(table, ids, offsets, rows)
        shortest = self.blocks(rows)
        return self.head.classify(rows, attended), shortest
