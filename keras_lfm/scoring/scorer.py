"""The fast scorer: a saved network's probabilities without Keras. docs/scoring.md explains it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from keras_lfm.classes import CLASSES
from keras_lfm.errors import DataError
from keras_lfm.scoring.encoder import join_ids, make_encoder
from keras_lfm.scoring.general_blocks import GeneralBlocks
from keras_lfm.scoring.kernels.arrays import Floats, aligned_empty
from keras_lfm.scoring.kernels.gated_block import GatedBlock
from keras_lfm.scoring.kernels.head import Head
from keras_lfm.scoring.kernels.ngrams import NGramReader, Offsets
from keras_lfm.scoring.kernels.table import open_table
from keras_lfm.scoring.network import Network, read_network
from keras_lfm.scoring.threads import plan_chunks, run_chunks
from keras_lfm.storage.folder import Saved
from keras_lfm.text.tokenizer import Ids, Tokenizer


def open_scorer(saved: Saved, precision: str, threads: int | None) -> "Scorer | None":
    """`None` if the scorer does not cover the network."""
    network = read_network(saved.layers(), saved.weights)
    if network is None:
        return None
    return Scorer(network, saved.tokenizer, quantised=precision != "exact", threads=threads)


class Scorer:
    """Any number of threads may call it. A text's answer depends on nothing but that text."""

    def __init__(
        self, network: Network, tokenizer: Tokenizer, *, quantised: bool, threads: int | None = None
    ) -> None:
        self.quantised = quantised
        self._threads = threads
        self._num_aspects = network.num_aspects
        self.encode = make_encoder(tokenizer)
        self.table = open_table(
            network.embeddings, network.ngram_kernels, network.ngram_biases, quantised=quantised
        )
        self.ngrams = NGramReader(self.table, network.attention, network.num_aspects)
        self.blocks = (
            GatedBlock(network.blocks[0], quantised=quantised)
            if len(network.blocks) == 1 and GatedBlock.covers(network.blocks[0])
            else GeneralBlocks(network.blocks, len(network.head))
        )
        self.head = Head(self.blocks.fold(network.head), network.bias)

    def score_texts(self, texts: Sequence[str]) -> Floats:
        """Probabilities of shape (texts, aspects, 4), for a list that `as_texts` has checked."""
        return self._score(texts, self.encode)

    def score_ids(self, sequences: Sequence[Ids]) -> Floats:
        """The same from token ids, of which 0 is padding wherever it stands."""
        return self._score(sequences, join_ids)

    def _score(self, texts: Sequence[Any], encode: Callable[[Any], tuple[Ids, Offsets]]) -> Floats:
        probabilities = np.empty((len(texts), self._num_aspects, len(CLASSES)), np.float32)

        def score_chunk(chunk: slice) -> None:
            ids, offsets = encode(texts[chunk])
            # The kernels would read outside the table.
            if ids.view(np.uint32).max(initial=0) >= len(self.table.rows):
                raise DataError(
                    f"Token ids must be from 0 to {len(self.table.rows) - 1}. Use the model's own "
                    f"tokenizer.json. Received: ids from {ids.min()} to {ids.max()}"
                )
            rows = aligned_empty((len(offsets) - 1, self.blocks.width))
            attended = self.ngrams.read(ids, offsets, rows)
            self.blocks(rows)
            self.head.classify(rows, attended, probabilities[chunk])

        run_chunks(score_chunk, plan_chunks(texts), self._threads)
        return probabilities
