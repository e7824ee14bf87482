"""`Context`: two gated running means over a run of positions, added back to their features.

No product lies inside the recurrence. The first product skips the features that are zero.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.options import CONTEXT_UNITS
from keras_lfm.scoring.engine import Floats
from keras_lfm.scoring.kernels.arrays import aligned_empty, padded, round_up
from keras_lfm.scoring.kernels.compiler import helper
from keras_lfm.scoring.kernels.products import PANEL, Matrix, multiply, pack, steps_for
from keras_lfm.scoring.kernels.simd import (
    FLOAT_LANES,
    as_floats,
    exp,
    fill,
    lanes,
    load,
    load_floats,
    maximum,
    minimum,
    multiply_add,
    spread,
    store,
    store_floats,
    zero_sums,
)
from keras_lfm.scoring.kernels.table import LARGEST_FEATURE, TokenTable
from keras_lfm.scoring.network import ContextWeights
from keras_lfm.text.segments import LONGEST_SEGMENT

GATES, VALUES = 0, 1

_STATES = 2 * CONTEXT_UNITS
# A state lies between -1 and 1, and is kept in multiples of one over this.
_LARGEST_STATE = 8191


class PackedContext(NamedTuple):
    """The layer's weights as the kernel reads them. Without the layer, the matrices are empty.

    Attributes:
        inputs: A panel of gates, negated, and one of values.
        bias: The same.
        outputs: From states to multiples of `steps`.
        steps: (D in whole vectors,), what 1 stands for in each feature afterwards.
        ratios: The table's steps over those.
    """

    inputs: Matrix
    bias: Floats
    outputs: Matrix
    steps: Floats
    ratios: Floats


def pack_context(weights: ContextWeights | None, table: TokenTable) -> PackedContext:
    is_quantised, width = table.rows.dtype == np.int16, len(table.steps)
    steps = table.steps.copy()
    outputs: NDArray[Any]
    inputs, bias, outputs = np.zeros((1, 0)), np.zeros(0), np.zeros((1, 0))
    if weights:
        signs = np.repeat([-1, 1], _STATES)
        inputs = signs * weights.input_kernel * steps[: len(weights.input_kernel), None]
        bias, outputs = signs * weights.input_bias, padded(weights.output_kernel, width)
        if is_quantised:
            steps += 1.01 * abs(outputs).sum(axis=0) / LARGEST_FEATURE
        outputs = outputs / steps / _LARGEST_STATE
    return PackedContext(
        pack(inputs, steps_for(inputs, LARGEST_FEATURE) if is_quantised else None, _STATES),
        bias.astype(np.float32),
        pack(outputs, steps_for(abs(outputs), _LARGEST_STATE) if is_quantised else None),
        steps,
        table.steps / steps,
    )


def context_scratch(table: TokenTable) -> tuple[Floats, NDArray[Any], Floats]:
    """Make room for a run's gates and values, its states, and what they add."""
    return (
        aligned_empty((LONGEST_SEGMENT, 2, _STATES)),
        aligned_empty((LONGEST_SEGMENT, _STATES), table.rows.dtype),
        aligned_empty((LONGEST_SEGMENT, round_up(len(table.steps), PANEL))),
    )


@helper
def map_inputs(
    features: NDArray[Any],
    nonzero: NDArray[np.uint32],
    count: int,
    weights: NDArray[Any],
    mapped: Floats,
) -> None:
    """Multiply the `count` listed words of a position by one panel, in eight registers."""
    width = lanes(weights)
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = zero_sums(weights)
    for index in range(count):
        step = np.int64(nonzero[index])
        factor, at = spread(features, step * (width // FLOAT_LANES)), 8 * step * width
        s0 = multiply_add(s0, factor, load(weights, at))
        s1 = multiply_add(s1, factor, load(weights, at + width))
        s2 = multiply_add(s2, factor, load(weights, at + 2 * width))
        s3 = multiply_add(s3, factor, load(weights, at + 3 * width))
        s4 = multiply_add(s4, factor, load(weights, at + 4 * width))
        s5 = multiply_add(s5, factor, load(weights, at + 5 * width))
        s6 = multiply_add(s6, factor, load(weights, at + 6 * width))
        s7 = multiply_add(s7, factor, load(weights, at + 7 * width))
    column = 0
    for sums in (s0, s1, s2, s3, s4, s5, s6, s7):
        store(mapped, column, as_floats(sums))
        column += FLOAT_LANES


@helper
def add_context(features: NDArray[Any], count: int, context: Any, scratch: Any) -> None:
    """Turn the first `count` rows of `features` from f into c, once their inputs are mapped."""
    mapped, states, added = scratch
    scales = context.inputs.scales
    for column in range(0, _STATES, FLOAT_LANES):
        gate_scale, value_scale = load(scales, column), load(scales, _STATES + column)
        gate_bias, value_bias = load(context.bias, column), load(context.bias, _STATES + column)
        state = fill(0)
        for step in range(count):
            row = step if column < CONTEXT_UNITS else count - 1 - step
            at = row * _STATES + column
            store_floats(states, at, state * fill(_LARGEST_STATE))
            at += row * _STATES
            gate = multiply_add(gate_bias, load(mapped, at), gate_scale)
            value = multiply_add(value_bias, load(mapped, at + _STATES), value_scale)
            value = minimum(maximum(value, fill(-1)), fill(1))
            kept = fill(1) / (fill(1) + exp(minimum(gate, fill(30))))
            state = multiply_add(value, kept, state - value)
    multiply(states, count, context.outputs, added)
    for row in range(count):
        own, more = features[row], added[row]
        for column in range(0, len(own), FLOAT_LANES):
            ratios = load(context.ratios, column)
            sums = multiply_add(load(more, column), load_floats(own, column), ratios)
            store_floats(own, column, maximum(sums, fill(0)))
