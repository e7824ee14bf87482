from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from keras_lfm.common.checks import check_integer
from keras_lfm.common.options import KERNEL_SIZES
from keras_lfm.errors import SettingsError
from keras_lfm.layers.common import (
    Initializer,
    Regularizer,
    Seeds,
    Shape,
    Tensor,
    WeightedLayer,
    get_activation,
    known_sizes,
    max_pool,
    only,
    shifted,
)


@keras.saving.register_keras_serializable(package="keras_lfm")
class NGramConv(WeightedLayer):
    """N-gram convolutions, max-pooled over a text's real positions.

    For each kernel size k, with zeros in place of padding and beyond both ends:

        f_t = act(b + sum over j < k of x_(t + j - (k - 1) // 2) K_j)

    The features of all sizes are joined, and v is their maximum over t. Padding never changes v,
    and a text that is all padding gives zeros. The mask comes from
    `Embedding(mask_zero=True)` or from the call's `mask` argument.

    Called with `segments=`, the result of `Segments`, it reads each segment as a text of its own,
    and v has a row for each segment.

    Args:
        num_kernels: Kn, the number of kernels of each size.
        kernel_sizes: The n-gram sizes. D is Kn times their number.
        activation: Any Keras activation. `None` makes the features linear.
        return_features: Also return the features before pooling, for `AspectHead`.
        kernel_initializer: By default Glorot's uniform, scaled down and drawn from `seed`.
        kernel_regularizer: A Keras regularizer for each kernel.
        bias_initializer: By default zeros.
        bias_regularizer: A Keras regularizer for the bias.
        seed: Seed of the first weights.

    Shapes:
        (batch, length, E) to v of (batch, D), or to the pair of v and (batch, length, D).

    Example:
        >>> vectors = keras.random.normal((2, 7, 16))
        >>> tuple(NGramConv(num_kernels=4)(vectors).shape)
        (2, 12)
    """

    def __init__(
        self,
        num_kernels: int,
        kernel_sizes: Sequence[int] = KERNEL_SIZES,
        *,
        activation: str | Callable[[Tensor], Tensor] | None = "relu",
        return_features: bool = False,
        kernel_initializer: Initializer = None,
        kernel_regularizer: Regularizer = None,
        bias_initializer: Initializer = None,
        bias_regularizer: Regularizer = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_integer("num_kernels", num_kernels)
        if not isinstance(kernel_sizes, Sequence) or not kernel_sizes:
            raise SettingsError(f"kernel_sizes must list a size or more. Received: {kernel_sizes}")
        for size in kernel_sizes:
            check_integer("Each kernel size", size)
        if len(set(kernel_sizes)) < len(kernel_sizes):
            raise SettingsError(f"kernel_sizes must all differ. Received: {kernel_sizes}")
        self.num_kernels = int(num_kernels)
        self.kernel_sizes = tuple(int(size) for size in kernel_sizes)
        self.activation = get_activation(activation)
        self.return_features = return_features
        self.keep_weight_options(
            seed,
            kernel_initializer=kernel_initializer,
            kernel_regularizer=kernel_regularizer,
            bias_initializer=bias_initializer,
            bias_regularizer=bias_regularizer,
        )

    def build(self, input_shape: Shape) -> None:
        channels = known_sizes(self, input_shape, ("batch", "length", "E"))["E"]
        seeds = Seeds(self.seed)
        self.kernels, self.biases = [], []
        for size in self.kernel_sizes:
            self.kernels.append(
                self.add_kernel(
                    f"kernel_{size}",
                    (size, channels, self.num_kernels),
                    seeds.initializer(size * channels, size * self.num_kernels),
                )
            )
            self.biases.append(self.add_bias(f"bias_{size}", (self.num_kernels,), "zeros"))

    def call(
        self, inputs: Tensor, mask: Tensor | None = None, segments: Tensor | None = None
    ) -> Tensor:
        if segments is not None:
            owners = segments
        else:
            owners = ops.cast(ops.ones_like(inputs[:, :, 0]) if mask is None else mask, "int32")
        # Multiplying comes before shifting, since no window of vectors is then ever formed.
        sums = ops.concatenate(self.biases)
        for offset in _window(max(self.kernel_sizes)):
            taps = [
                kernel[_window(size).index(offset)]
                if offset in _window(size)
                else ops.zeros(kernel.shape[1:], self.compute_dtype)
                for size, kernel in zip(self.kernel_sizes, self.kernels, strict=True)
            ]
            added = shifted(ops.matmul(inputs, ops.concatenate(taps, axis=-1)), offset)
            is_own = ops.equal(shifted(owners, offset), owners)
            sums = sums + (only(added, is_own) if offset else added)
        features = only(self.activation(sums), owners > 0)
        pooled = max_pool(features, owners, segments)
        return (pooled, features) if self.return_features else pooled

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None = None) -> Tensor:
        return (None, previous_mask) if self.return_features else None

    def compute_output_shape(
        self, inputs_shape: Shape, segments_shape: Shape | None = None
    ) -> Shape | tuple[Shape, Shape]:
        batch, length, _ = inputs_shape
        width = self.num_kernels * len(self.kernel_sizes)
        pooled = (batch if segments_shape is None else None, width)
        return (pooled, (batch, length, width)) if self.return_features else pooled

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_kernels": self.num_kernels,
            "kernel_sizes": list(self.kernel_sizes),
            "activation": keras.activations.serialize(self.activation),
            "return_features": self.return_features,
        }


def _window(size: int) -> range:
    """The offsets of an n-gram's tokens from its own position."""
    return range(-((size - 1) // 2), size // 2 + 1)
