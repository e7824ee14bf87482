from typing import Any

import keras
import numpy as np
from keras import ops

from keras_lfm.common.checks import check_integer
from keras_lfm.common.options import CONTEXT_UNITS
from keras_lfm.layers.common import (
    Initializer,
    Regularizer,
    Seeds,
    Shape,
    Tensor,
    WeightedLayer,
    known_sizes,
    max_pool,
    only,
    shifted,
)
from keras_lfm.text.segments import LONGEST_SEGMENT


@keras.saving.register_keras_serializable(package="keras_lfm")
class Context(WeightedLayer):
    """Adds what came before and what follows to each position's features, and pools them.

    One linear map of the features f_t gives a gate and a value for each direction:

        h_t = g_t h_(t-1) + (1 - g_t) x_t,   g_t = sigmoid(gate),   x_t = clip(value, -1, 1)
        c_t = relu(f_t + W [h_(t-1) forwards, h_(t+1) backwards])

    The gates learn where an opinion's scope ends. v is the maximum of c over t. Padding never
    changes it, and the states start at zero again after every 64 tokens.

    Called with `segments=`, the result of `Segments`, it reads each segment as a text of its own,
    and v has a row for each segment.

    Args:
        units: The size of the state in each direction.
        kernel_initializer: By default Glorot's uniform, scaled down and drawn from `seed`.
        kernel_regularizer: A Keras regularizer for each kernel.
        bias_initializer: By default the gates' biases spread from -1 to 3: short to long memory.
        bias_regularizer: A Keras regularizer for the bias.
        seed: Seed of the first weights.

    Shapes:
        f of (batch, length, D) to the pair of v, (batch, D), and c, (batch, length, D).

    Example:
        >>> pooled, features = Context(units=4)(keras.random.normal((2, 7, 12)))
        >>> tuple(pooled.shape), tuple(features.shape)
        ((2, 12), (2, 7, 12))
    """

    def __init__(
        self,
        units: int = CONTEXT_UNITS,
        *,
        kernel_initializer: Initializer = None,
        kernel_regularizer: Regularizer = None,
        bias_initializer: Initializer = None,
        bias_regularizer: Regularizer = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_integer("units", units)
        self.units = int(units)
        self.keep_weight_options(
            seed,
            kernel_initializer=kernel_initializer,
            kernel_regularizer=kernel_regularizer,
            bias_initializer=bias_initializer,
            bias_regularizer=bias_regularizer,
        )

    def build(self, input_shape: Shape) -> None:
        width = known_sizes(self, input_shape, ("batch", "length", "D"))["D"]
        states, seeds = 2 * self.units, Seeds(self.seed)
        # The columns are the gates forwards and backwards, and then the values.
        self.input_kernel = self.add_kernel(
            "input_kernel", (width, 2 * states), seeds.initializer(width, states)
        )
        memories = [*np.linspace(-1, 3, self.units).tolist() * 2, *[0.0] * states]
        self.input_bias = self.add_bias(
            "input_bias", (2 * states,), lambda shape, dtype: ops.convert_to_tensor(memories, dtype)
        )
        self.output_kernel = self.add_kernel(
            "output_kernel", (states, width), seeds.initializer(states, width)
        )

    def call(
        self, inputs: Tensor, mask: Tensor | None = None, segments: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        owners = segments
        if owners is None:
            real = ops.cast(ops.ones_like(inputs[:, :, 0]) if mask is None else mask, "int32")
            owners = real * ((ops.cumsum(real, axis=1) - 1) // LONGEST_SEGMENT + 1)
        mapped = ops.matmul(inputs, self.input_kernel) + self.input_bias
        gates = ops.sigmoid(mapped[:, :, : 2 * self.units])
        values = (1 - gates) * ops.clip(mapped[:, :, 2 * self.units :], -1.0, 1.0)
        states = [
            _scan(gates[:, :, own], values[:, :, own], owners, step)
            for own, step in [(slice(self.units), -1), (slice(self.units, None), 1)]
        ]
        added = ops.matmul(ops.concatenate(states, axis=-1), self.output_kernel)
        features = only(ops.relu(inputs + added), owners > 0)
        return max_pool(features, owners, segments), features

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None = None) -> Tensor:
        return None, previous_mask

    def compute_output_shape(
        self, inputs_shape: Shape, segments_shape: Shape | None = None
    ) -> tuple[Shape, Shape]:
        batch, _, width = inputs_shape
        return (batch if segments_shape is None else None, width), tuple(inputs_shape)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}


def _scan(gates: Tensor, values: Tensor, owners: Tensor, step: int) -> Tensor:
    """Give each position the state of its neighbour at `step`, or zeros if that is another's.

    Each round doubles how far the states reach, so there is no loop over positions.
    """
    is_joined = ops.equal(shifted(owners, step), owners)
    gates, states = only(shifted(gates, step), is_joined), only(shifted(values, step), is_joined)
    known_length = states.shape[1] if isinstance(states.shape[1], int) else LONGEST_SEGMENT
    reach = 1
    while reach < min(known_length, LONGEST_SEGMENT):
        states = states + gates * shifted(states, step * reach)
        gates = gates * shifted(gates, step * reach)
        reach *= 2
    return states
