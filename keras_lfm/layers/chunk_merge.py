from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from keras_lfm.common.checks import check_choice
from keras_lfm.common.options import DECODERS, MERGES
from keras_lfm.errors import SettingsError
from keras_lfm.layers.common import (
    Initializer,
    Regularizer,
    Seeds,
    Shape,
    Tensor,
    WeightedLayer,
    check_inputs,
    get_activation,
    known_sizes,
)


@keras.saving.register_keras_serializable(package="keras_lfm")
class ChunkMerge(WeightedLayer):
    """Decodes the chunks' encodings y and adds them to the features v that they came from.

        e_i = act(U_i y_i)
        residual:   v + W (sum over i of e_i)
        per_chunk:  the pieces v_i + W_i e_i, joined

    Args:
        decoder: With `"concat"`, U_i puts chunk i back in its own coordinates. With `"basis"`,
            U_i is a learned map from d to D numbers.
        merge: `"residual"` or `"per_chunk"`.
        activation: Any Keras activation. `None` makes the layer linear.
        kernel_initializer: By default Glorot's uniform, scaled down and drawn from `seed`.
        kernel_regularizer: A Keras regularizer for each kernel.
        seed: Seed of the first weights.

    Shapes:
        The list v of (batch, D) and y of (batch, C, d), where D = C d, to (batch, D).

    Example:
        >>> features, encodings = keras.random.normal((2, 12)), keras.random.normal((2, 3, 4))
        >>> tuple(ChunkMerge()([features, encodings]).shape)
        (2, 12)
    """

    def __init__(
        self,
        decoder: str = DECODERS[0],
        *,
        merge: str = MERGES[0],
        activation: str | Callable[[Tensor], Tensor] | None = "relu",
        kernel_initializer: Initializer = None,
        kernel_regularizer: Regularizer = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_choice("decoder", decoder, DECODERS)
        check_choice("merge", merge, MERGES)
        self.decoder = decoder
        self.merge = merge
        self.activation = get_activation(activation)
        self.keep_weight_options(
            seed, kernel_initializer=kernel_initializer, kernel_regularizer=kernel_regularizer
        )

    def build(self, input_shape: Sequence[Shape]) -> None:
        check_inputs(self, input_shape, ("features", "encodings"))
        self.width = width = known_sizes(self, input_shape[0], ("batch", "D"))["D"]
        sizes = known_sizes(self, input_shape[1], ("batch", "C", "d"))
        self.num_chunks, self.chunk_size = chunks, size = sizes["C"], sizes["d"]
        if chunks * size != width:
            raise SettingsError(
                f"The encodings must hold as many numbers as the features, C x d = D. "
                f"Received shapes: {input_shape}"
            )
        seeds = Seeds(self.seed)
        if self.decoder == "basis":
            self.basis = self.add_kernel(
                "basis", (chunks, size, width), seeds.initializer(size, width)
            )
        decoded_size = width if self.decoder == "basis" else size
        shape = (width, width) if self.merge == "residual" else (chunks, decoded_size, size)
        self.kernel = self.add_kernel("kernel", shape, seeds.initializer(*shape[-2:]))

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        features, encodings = inputs
        if self.decoder == "basis":
            pieces = self.activation(ops.einsum("bcd,cde->bce", encodings, self.basis))
            decoded = ops.sum(pieces, axis=1)
        else:
            decoded = self.activation(ops.reshape(encodings, (-1, self.width)))
            pieces = ops.reshape(decoded, (-1, self.num_chunks, self.chunk_size))

        if self.merge == "residual":
            return features + ops.matmul(decoded, self.kernel)
        updates = ops.einsum("bce,ced->bcd", pieces, self.kernel)
        return features + ops.reshape(updates, (-1, self.width))

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return tuple(input_shape[0])

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "decoder": self.decoder,
            "merge": self.merge,
            "activation": keras.activations.serialize(self.activation),
        }
