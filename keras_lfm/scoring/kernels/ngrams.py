"""From token ids to pooled n-gram features, and to what each aspect reads by attention.

An aspect's attention score and its three read-outs are all linear in a position's features. So
one product gives them for every position, and the D-wide contexts are never formed. ReLU leaves
most n-gram features at zero, and the product skips those. After a context too few are left.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_lfm.scoring.engine import Floats, Offsets
from keras_lfm.scoring.kernels.arrays import aligned_empty, round_up
from keras_lfm.scoring.kernels.compiler import Kernel, helper
from keras_lfm.scoring.kernels.context import (
    GATES,
    VALUES,
    PackedContext,
    add_context,
    context_scratch,
    map_inputs,
    pack_context,
)
from keras_lfm.scoring.kernels.products import Matrix, multiply, multiply_sparse, pack, steps_for
from keras_lfm.scoring.kernels.simd import (
    FLOAT_LANES,
    exp,
    fill,
    lanes,
    list_nonzero,
    load,
    load_floats,
    maximum,
    multiply_add,
    prefetch,
    store,
    zeros,
)
from keras_lfm.scoring.kernels.table import LARGEST_FEATURE, TokenTable
from keras_lfm.scoring.network import ContextWeights
from keras_lfm.text.segments import LONGEST_SEGMENT
from keras_lfm.text.tokenizer import Ids

POLARITIES = 3

_TOKENS_AHEAD = 4


class NGramReader:
    """`NGramConv`, `Context`, and the attention of `AspectHead`.

    Args:
        table: One with the dtype and the steps of those that it will read.
        context: That layer's weights, if there is one.
        attention: (D, 4, M), the queries and then the three read-outs; or `None`.
        num_aspects: M.
    """

    def __init__(
        self,
        table: TokenTable,
        context: ContextWeights | None,
        attention: NDArray[Any] | None,
        num_aspects: int,
    ) -> None:
        self._num_aspects, self._context = num_aspects, pack_context(context, table)
        self.steps = self._context.steps
        weights = np.zeros((1, 0)) if attention is None else attention.reshape(len(attention), -1)
        weights = weights * self.steps[: len(weights), None]
        is_quantised = table.rows.dtype == np.int16
        self._attention = pack(
            weights, steps_for(weights, LARGEST_FEATURE) if is_quantised else None
        )

    def read(self, table: TokenTable, ids: Ids, offsets: Offsets, pooled: Floats) -> Floats:
        """Write v at the start of each row of `pooled`, and return attention's logits.

        They have the shape (texts, 3, M in whole vectors).
        """
        aspects = round_up(self._num_aspects, FLOAT_LANES)
        logits = np.zeros((len(pooled), POLARITIES, aspects), np.float32)
        run, width = LONGEST_SEGMENT, len(table.steps)
        features = aligned_empty((1 + run, width), table.rows.dtype)
        nonzero = np.empty((run, width + FLOAT_LANES), np.uint32)
        # The last vector of aspects reads past the last column.
        products = np.zeros((run, len(self._attention.scales) + FLOAT_LANES), np.float32)
        softmax = np.zeros((2, aspects), np.float32)
        scratch = (features[1:], features[0], nonzero, np.empty(run, np.int64), products, softmax)
        weights = (self._context, self._attention, self._num_aspects)
        _read(*table, ids, offsets, *weights, *scratch, context_scratch(table), pooled, logits)
        return logits


@Kernel
def _read(
    rows: NDArray[Any],
    steps: Floats,
    start_of_4: int,
    start_of_5: int,
    ids: Ids,
    offsets: Offsets,
    context: PackedContext,
    attention: Matrix,
    num_aspects: int,
    features: NDArray[Any],
    highest: NDArray[Any],
    nonzero: NDArray[np.uint32],
    num_nonzero: NDArray[np.int64],
    products: Floats,
    softmax: Floats,
    scratch: tuple[Floats, NDArray[Any], Floats],
    pooled: Floats,
    logits: Floats,
) -> None:
    width, mapped, has_context = len(steps), scratch[0], len(context.inputs.panels) > 0
    gate_weights, value_weights = context.inputs.panels[GATES], context.inputs.panels[VALUES]
    for text in range(len(pooled)):
        start, end = offsets[text], offsets[text + 1]
        for column in range(0, width, lanes(rows)):
            store(highest, column, zeros(rows))
        for aspect in range(0, num_aspects, FLOAT_LANES):
            store(softmax[0], aspect, fill(-3e38))
            store(softmax[1], aspect, fill(0))

        count = seen = 0
        for at in range(start, end):
            if not ids[at]:
                continue
            # Padding's row is all zeros, and stands in beyond both ends.
            following = ids[at + 1] if at + 1 < end else 0
            window = (
                rows[ids[at - 2] if at - 2 >= start else 0],
                rows[ids[at - 1] if at - 1 >= start else 0],
                rows[ids[at]],
                rows[following],
                rows[ids[at + 2] if at + 2 < end else 0],
            )
            ahead = rows[ids[min(at + _TOKENS_AHEAD, len(ids) - 1)]]
            own, words = features[count], nonzero[count]
            found = _convolve(window, ahead, start_of_4, start_of_5, own, words)
            # The first panel at once, which fills the wait for the next rows.
            if has_context:
                map_inputs(own, words, found, gate_weights, mapped[count, GATES])
            else:
                multiply_sparse(own, words[:found], attention, 0, products[count])
                _raise(highest, own)
            num_nonzero[count] = found
            count, seen = count + 1, seen + 1
            if following and seen % LONGEST_SEGMENT:
                continue

            # A run has ended. The other panels go one by one, to fit the processor's first cache.
            if has_context:
                for row in range(count):
                    own, words, found = features[row], nonzero[row], num_nonzero[row]
                    map_inputs(own, words, found, value_weights, mapped[row, VALUES])
                add_context(features, count, context, scratch)
                for row in range(count):
                    _raise(highest, features[row])
                multiply(features, count, attention, products)
            else:
                for panel in range(1, len(attention.panels)):
                    for row in range(count):
                        words = nonzero[row, : num_nonzero[row]]
                        multiply_sparse(features[row], words, attention, panel, products[row])
            if len(attention.panels):
                _attend(products, count, num_aspects, softmax, logits[text])
            count = 0

        for column in range(0, width, FLOAT_LANES):
            store(pooled[text], column, load_floats(highest, column) * load(context.steps, column))
        for aspect in range(0, num_aspects, FLOAT_LANES):
            # The best position weighs 1, so only a text without any has a smaller sum.
            weight = maximum(load(softmax[1], aspect), fill(1))
            for polarity in range(POLARITIES):
                sums = logits[text, polarity]
                store(sums, aspect, load(sums, aspect) / weight)


@helper
def _raise(highest: NDArray[Any], features: NDArray[Any]) -> None:
    for column in range(0, len(features), lanes(features)):
        store(highest, column, maximum(load(features, column), load(highest, column)))


@helper
def _convolve(
    window: Any,
    ahead: NDArray[Any],
    start_of_4: int,
    start_of_5: int,
    features: NDArray[Any],
    nonzero: NDArray[np.uint32],
) -> int:
    """One position's features from the table rows of the five tokens around it.

    It lists their words that are not zero, and returns how many those are.
    """
    second_before, before, own, after, second_after = window
    width, found = len(features), 0
    for vector in range(width // lanes(features)):
        column = vector * lanes(features)
        # Waiting for rows would take longer than adding them. A row is about four widths long.
        prefetch(ahead, 4 * column)
        prefetch(ahead, 4 * column + 2 * lanes(features))
        sums = load(before, column) + load(own, width + column) + load(after, 2 * width + column)
        if column >= start_of_4:
            sums = sums + load(second_after, 3 * width - start_of_4 + column)
        if column >= start_of_5:
            sums = sums + load(second_before, 4 * width - start_of_4 - start_of_5 + column)
        sums = maximum(sums, zeros(features))
        store(features, column, sums)
        found += list_nonzero(nonzero, found, sums, vector * FLOAT_LANES)
    return found


@helper
def _attend(products: Floats, count: int, num_aspects: int, softmax: Floats, sums: Floats) -> None:
    """Add `count` positions to a running softmax, so that a long text needs no more memory.

    `softmax` holds each aspect's best score so far, and its sum of weights relative to that.
    """
    for aspect in range(0, num_aspects, FLOAT_LANES):
        best = earlier_best = load(softmax[0], aspect)
        for position in range(count):
            best = maximum(best, load(products[position], aspect))
        weights = positive = negative = neutral = fill(0)
        for position in range(count):
            row = products[position]
            weight = exp(load(row, aspect) - best)
            weights = weights + weight
            positive = multiply_add(positive, weight, load(row, num_aspects + aspect))
            negative = multiply_add(negative, weight, load(row, 2 * num_aspects + aspect))
            neutral = multiply_add(neutral, weight, load(row, 3 * num_aspects + aspect))
        fade = exp(earlier_best - best)
        store(softmax[0], aspect, best)
        store(softmax[1], aspect, multiply_add(weights, fade, load(softmax[1], aspect)))
        store(sums[0], aspect, multiply_add(positive, fade, load(sums[0], aspect)))
        store(sums[1], aspect, multiply_add(negative, fade, load(sums[1], aspect)))
        store(sums[2], aspect, multiply_add(neutral, fade, load(sums[2], aspect)))
