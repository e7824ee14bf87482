"""The fast scorer: a network's probabilities without Keras. docs/scoring.md explains it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from keras_lfm.errors import DataError
from keras_lfm.scoring.encoder import make_encoder
from keras_lfm.scoring.engine import Floats
from keras_lfm.scoring.general_blocks import GeneralBlocks
from keras_lfm.scoring.kernels.head import mark_close_calls
from keras_lfm.scoring.kernels.segments import Cut, Segmenter
from keras_lfm.scoring.kernels.table import TableBuilder
from keras_lfm.scoring.network import Network
from keras_lfm.scoring.stages import ExcerptStages, QuantisedStages, Stages
from keras_lfm.scoring.threads import plan_chunks, run_chunks
from keras_lfm.text.padding import Offsets, join_ids
from keras_lfm.text.segments import token_roles
from keras_lfm.text.tokenizer import Ids, Tokenizer

_TEXTS_AT_ONCE = 1024
# A probability moves by at most a quarter of the change in its log-odds: here by 0.015.
_MOST_LOG_ODDS_ERROR = 0.06


class Scorer:
    """The `Engine` of compiled kernels. A text's answer depends on nothing but that text.

    Args:
        network: The weights.
        tokenizer: The tokenizer that they were trained with.
        precision: "exact", or "auto" to allow int16.
        threads: The most threads of one call; by default one for each core.
        cached: Keep the table on disk. That is for weights that have been saved.
        thresholds: (2, aspects), those of mentions and of complaints. A text whose verdict int16
            could change is scored again exactly.
    """

    def __init__(
        self,
        network: Network,
        tokenizer: Tokenizer,
        precision: str,
        threads: int | None = None,
        *,
        cached: bool = True,
        thresholds: Floats | None = None,
    ) -> None:
        self._network, self._threads = network, threads
        self.encode = make_encoder(tokenizer)
        roles = token_roles(tokenizer) if network.roles is None else network.roles
        self.segmenter = Segmenter(roles, network.foreignness, whole_texts=network.whole_texts)
        self._num_tokens = min(len(roles), len(network.embeddings))
        builder = TableBuilder(
            network.embeddings, network.ngram_kernels, network.ngram_biases, cached=cached
        )
        self._exact = ExcerptStages(network, builder)
        quantised = None if precision == "exact" else QuantisedStages(network, builder)
        error = quantised.trial_error() if quantised else np.inf
        is_quantised = error <= _MOST_LOG_ODDS_ERROR
        self.stages: Stages = (
            quantised
            if quantised and is_quantised
            else Stages(network, builder.open(quantised=False))
        )
        # Twice what the trial's worst error does to a probability.
        self._margin, self._thresholds = error / 2, thresholds if is_quantised else None

    def score_texts(self, texts: Sequence[str]) -> Floats:
        return self._score_in_chunks(texts, self.encode)

    def score_ids(self, sequences: Sequence[Ids]) -> Floats:
        return self._score_in_chunks(sequences, join_ids)

    def score_joined(self, ids: Ids, offsets: Offsets) -> Floats:
        return self._score(self.stages, ids, offsets)

    def pooled(self, sequences: Sequence[Ids]) -> Floats:
        parts = []
        for start in range(0, len(sequences), _TEXTS_AT_ONCE):
            cut = self._cut(*join_ids(sequences[start : start + _TEXTS_AT_ONCE]))
            parts.append(
                np.maximum.reduceat(self._exact.pool(cut.ids, cut.offsets), cut.firsts[:-1])
            )
        return np.concatenate(parts)

    def chunk_weights(self, sequences: Sequence[Ids]) -> Floats | None:
        if not self._network.blocks:
            return None
        cut = self._cut(*join_ids(sequences))
        weights = self._blocks.chunk_weights(self._exact.pool(cut.ids, cut.offsets))
        if self._network.whole_texts:
            return weights
        is_read = cut.is_read.reshape(-1, *[1] * (weights.ndim - 1)).astype(np.float32)
        sums, counts = (
            np.add.reduceat(each, cut.firsts[:-1]) for each in (weights * is_read, is_read)
        )
        return np.asarray(sums / np.maximum(counts, 1), np.float32)

    @cached_property
    def _blocks(self) -> GeneralBlocks:
        return GeneralBlocks(self._network.blocks, len(self._network.head))

    def _score(self, stages: Stages, ids: Ids, offsets: Offsets) -> Floats:
        cut = self._cut(ids, offsets)
        return cut.merge(stages.score(cut.ids, cut.offsets))

    def _cut(self, ids: Ids, offsets: Offsets) -> Cut:
        # The kernels would read outside the table.
        if ids.view(np.uint32).max(initial=0) >= self._num_tokens:
            raise DataError(
                f"Token ids must be from 0 to {self._num_tokens - 1}. Use the model's own "
                f"tokenizer.json. Received: ids from {ids.min()} to {ids.max()}"
            )
        return self.segmenter.cut(ids, offsets)

    def _score_in_chunks(
        self, texts: Sequence[Any], encode: Callable[[Any], tuple[Ids, Offsets]]
    ) -> Floats:
        probabilities = np.empty((len(texts), *self.stages.output_shape), np.float32)

        is_close = np.zeros(len(texts), bool)

        def score_chunk(chunk: slice) -> None:
            probabilities[chunk] = own = self.score_joined(*encode(texts[chunk]))
            if self._thresholds is not None:
                mark_close_calls(own, self._thresholds, self._margin, is_close[chunk])

        run_chunks(score_chunk, plan_chunks(texts), self._threads)
        rows = np.flatnonzero(is_close)
        close = [texts[row] for row in rows.tolist()]

        def score_exactly(chunk: slice) -> None:
            probabilities[rows[chunk]] = self._score(self._exact, *encode(close[chunk]))

        run_chunks(score_exactly, plan_chunks(close), self._threads)
        return probabilities
