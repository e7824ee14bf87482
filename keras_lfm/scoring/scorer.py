"""The fast scorer: a saved network's probabilities without Keras. docs/scoring.md explains it."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np

from keras_lfm.errors import DataError
from keras_lfm.scoring.encoder import join_ids, make_encoder
from keras_lfm.scoring.kernels.arrays import Floats
from keras_lfm.scoring.kernels.ngrams import Offsets
from keras_lfm.scoring.kernels.table import TableBuilder
from keras_lfm.scoring.network import Network, read_network
from keras_lfm.scoring.quantised import QuantisedStages
from keras_lfm.scoring.stages import Stages
from keras_lfm.scoring.threads import plan_chunks, run_chunks
from keras_lfm.storage.folder import Saved
from keras_lfm.text.tokenizer import Ids, Tokenizer


def open_scorer(saved: Saved, precision: str, threads: int | None) -> "Scorer | None":
    """`None` if the scorer does not cover the network, or Numba has been switched off."""
    if getattr(numba.config, "DISABLE_JIT", False):
        return None
    network = read_network(saved.layers(), saved.weights)
    return None if network is None else Scorer(network, saved.tokenizer, precision, threads)


class Scorer:
    """Any number of threads may call it. A text's answer depends on nothing but that text."""

    def __init__(
        self, network: Network, tokenizer: Tokenizer, precision: str, threads: int | None = None
    ) -> None:
        self._threads = threads
        self.encode = make_encoder(tokenizer)
        builder = TableBuilder(network.embeddings, network.ngram_kernels, network.ngram_biases)
        quantised = None if precision == "exact" else QuantisedStages(network, builder)
        self.stages = (
            quantised
            if quantised and quantised.passes_trial()
            else Stages(network, builder.open(quantised=False))
        )

    def score_texts(self, texts: Sequence[str]) -> Floats:
        """Probabilities of shape (texts, aspects, 4), for a list that `as_texts` has checked."""
        return self._score(texts, self.encode)

    def score_ids(self, sequences: Sequence[Ids]) -> Floats:
        """The same from token ids, of which 0 is padding wherever it stands."""
        return self._score(sequences, join_ids)

    def _score(self, texts: Sequence[Any], encode: Callable[[Any], tuple[Ids, Offsets]]) -> Floats:
        probabilities = np.empty((len(texts), *self.stages.output_shape), np.float32)
        num_tokens = len(self.stages.table.rows)

        def score_chunk(chunk: slice) -> None:
            ids, offsets = encode(texts[chunk])
            # The kernels would read outside the table.
            if ids.view(np.uint32).max(initial=0) >= num_tokens:
                raise DataError(
                    f"Token ids must be from 0 to {num_tokens - 1}. Use the model's own "
                    f"tokenizer.json. Received: ids from {ids.min()} to {ids.max()}"
                )
            probabilities[chunk] = self.stages.score(ids, offsets)

        run_chunks(score_chunk, plan_chunks(texts), self._threads)
        return probabilities
