"""Any stack of blocks, step by step as the layers do it, in float32 and with compiled products."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_lfm.scoring.activations import ACTIVATIONS, sigmoid
from keras_lfm.scoring.engine import Floats
from keras_lfm.scoring.kernels.arrays import round_up
from keras_lfm.scoring.kernels.products import Dense
from keras_lfm.scoring.network import BlockWeights


class GeneralBlocks:
    """Takes rows that start with v, and writes the last block's result over it."""

    def __init__(self, blocks: Sequence[BlockWeights], num_features: int) -> None:
        self.width = round_up(num_features)
        self._num_features = num_features
        self._blocks = [_GeneralBlock(block) for block in blocks]

    def fold(self, head: NDArray[Any]) -> NDArray[Any]:
        return head

    def __call__(self, rows: Floats) -> Floats:
        """Returns the length of each text's shortest support under a cosine; infinite if none."""
        shortest = np.full(len(rows), np.inf, np.float32)
        features = rows[:, : self._num_features]
        for block in self._blocks:
            features += block.update(features, shortest)[0]
        return shortest

    def chunk_weights(self, pooled: Floats) -> Floats:
        """Give each row's weights, of shape (blocks, C) or (blocks, C, C)."""
        weights = []
        for block in self._blocks:
            update, own = block.update(pooled, np.zeros(len(pooled), np.float32))
            pooled = pooled + update
            weights.append(own)
        return np.stack(weights, axis=1)


class _GeneralBlock:
    def __init__(self, block: BlockWeights) -> None:
        self._block = block
        self._project = Dense(block.views) if block.views.ndim == 2 else None
        self._bilinear = None if block.bilinear is None else Dense(block.bilinear)
        self._basis = [] if block.basis is None else [Dense(basis) for basis in block.basis]
        self._merge = [Dense(each) for each in block.merge.reshape(-1, *block.merge.shape[-2:])]

    def update(self, features: Floats, shortest: Floats) -> tuple[Floats, Floats]:
        """Give what the block adds to v, and its weights. Lower `shortest` to its supports'."""
        block = self._block
        views = self._project(features) if self._project else features.take(block.views, axis=1)
        chunks = views.reshape(len(views), 3, block.num_chunks, block.chunk_size)
        supports, values = chunks[:, :2], chunks[:, 2]
        if block.relation == "cosine":
            lengths = np.sqrt(np.square(supports).sum(axis=-1, keepdims=True))
            np.minimum(shortest, lengths.min(axis=(1, 2, 3)), out=shortest)
            supports = supports / np.maximum(lengths, 1e-6)
        weights = self._relate(supports[:, 0], supports[:, 1])
        if block.pairing == "matched":
            encodings = weights[:, :, None] * values
        else:
            encodings = np.einsum("bij,bjd->bid", weights, values)

        # One chunk at a time, since all their decodings together are C times as large as v.
        activate = ACTIVATIONS[block.activation]
        pieces = (
            activate(self._basis[chunk](encoding) if self._basis else encoding)
            for chunk, encoding in enumerate(encodings.swapaxes(0, 1))
        )
        if block.merge.ndim == 3:
            merged = [merge(e) for merge, e in zip(self._merge, pieces, strict=True)]
            return np.hstack(merged), weights
        decoded = sum(pieces, next(pieces)) if self._basis else np.hstack([*pieces])
        return self._merge[0](decoded), weights

    def _relate(self, support_a: Floats, support_b: Floats) -> Floats:
        block = self._block
        if self._bilinear:
            flat = support_a.reshape(-1, block.chunk_size)
            support_a = self._bilinear(flat).reshape(support_a.shape)
        equation = "bid,bid->bi" if block.pairing == "matched" else "bid,bjd->bij"
        scores = np.einsum(equation, support_a, support_b)

        if block.relation == "bilinear":
            odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
            return odds / odds.sum(axis=-1, keepdims=True)
        if block.relation != "cosine":
            scores = scores / block.chunk_size**0.5
        if block.relation == "sigmoid":
            scores = sigmoid(scores)
        return scores if block.pairing == "matched" else scores / block.num_chunks
