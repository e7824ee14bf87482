from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_lfm.checks import check_integer
from keras_lfm.errors import SettingsError
from keras_lfm.layers.common import Seeds, Shape, Tensor, known_sizes
from keras_lfm.options import KERNEL_SIZES


@keras.saving.register_keras_serializable(package="keras_lfm")
class NGramConv(keras.Layer):
    """N-gram convolutions, max-pooled over a text's real positions.

    For each kernel size k, with zeros in place of padding and beyond both ends:

        f_t = relu(b + sum over j < k of x_(t + j - (k - 1) // 2) K_j)

    The features of all sizes are joined, and v is their maximum over t. Padding never changes v,
    and a text that is all padding gives zeros. The mask comes from
    `Embedding(mask_zero=True)` or from the call's `mask` argument.

    Args:
        num_kernels: Kn, the number of kernels of each size.
        kernel_sizes: The n-gram sizes. D is Kn times their number.
        return_features: Also return the features before pooling, for `AspectHead`.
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
        return_features: bool = False,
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
        self.return_features = return_features
        self.seed = seed

    def build(self, input_shape: Shape) -> None:
        channels = known_sizes(self, input_shape, ("batch", "length", "E"))["E"]
        seeds = Seeds(self.seed)
        self.kernels, self.biases = [], []
        for size in self.kernel_sizes:
            self.kernels.append(
                self.add_weight(
                    name=f"kernel_{size}",
                    shape=(size, channels, self.num_kernels),
                    initializer=seeds.initializer(size * channels, size * self.num_kernels),
                )
            )
            self.biases.append(
                self.add_weight(name=f"bias_{size}", shape=(self.num_kernels,), initializer="zeros")
            )

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        real = ops.ones_like(inputs[:, :, :1]) if mask is None else ops.expand_dims(mask, -1)
        real = ops.cast(real, self.compute_dtype)
        # One more padded position gives even a batch of length 0 something to pool.
        one_more = [[0, 0], [0, 1], [0, 0]]
        vectors, real = ops.pad(inputs * real, one_more), ops.pad(real, one_more)
        ngrams = [
            ops.conv(vectors, kernel, padding="same", data_format="channels_last") + bias
            for kernel, bias in zip(self.kernels, self.biases, strict=True)
        ]
        # Nothing is below zero after ReLU, so zeroed padding cannot win the maximum.
        features = ops.relu(ops.concatenate(ngrams, axis=-1)) * real
        pooled = ops.max(features, axis=1)
        return (pooled, features[:, :-1]) if self.return_features else pooled

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None = None) -> Tensor:
        return (None, previous_mask) if self.return_features else None

    def compute_output_shape(self, input_shape: Shape) -> Shape | tuple[Shape, Shape]:
        batch, length, _ = input_shape
        width = self.num_kernels * len(self.kernel_sizes)
        return ((batch, width), (batch, length, width)) if self.return_features else (batch, width)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_kernels": self.num_kernels,
            "kernel_sizes": list(self.kernel_sizes),
            "return_features": self.return_features,
            "seed": self.seed,
        }
