from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_lfm.common.checks import check_choice
from keras_lfm.common.options import PAIRINGS, RELATIONS
from keras_lfm.errors import SettingsError
from keras_lfm.layers.common import (
    Initializer,
    Regularizer,
    Seeds,
    Shape,
    Tensor,
    WeightedLayer,
    check_inputs,
    known_sizes,
    softmax,
)


@keras.saving.register_keras_serializable(package="keras_lfm")
class ChunkRelation(WeightedLayer):
    """Reweights chunks by how well their two supports agree.

        matched:  w_i  = rel(r_a_i, r_b_i),  y_i = w_i v'_i
        all:      w_ij = rel(r_a_i, r_b_j),  y_i = sum over j of w_ij v'_j

    Args:
        relation: `"cosine"`; `"dot"`, divided by sqrt(d); `"sigmoid"` of that dot; or
            `"bilinear"`, a softmax of r_a W_r r_b over the last chunk index.
        pairing: `"matched"` or `"all"`. With `"all"`, weights that are no softmax are divided by C.
        return_weights: Also return the weights, exactly as they were applied.
        kernel_initializer: By default Glorot's uniform, scaled down and drawn from `seed`.
        kernel_regularizer: A Keras regularizer for each kernel.
        seed: Seed of the first weights.

    Shapes:
        The list r_a, r_b, v', each (batch, C, d), to y of (batch, C, d). The weights are
        (batch, C), or (batch, C, C) with `pairing="all"`.

    Example:
        >>> chunks = [keras.random.normal((2, 3, 4)) for _ in range(3)]
        >>> encodings, weights = ChunkRelation(return_weights=True)(chunks)
        >>> tuple(encodings.shape), tuple(weights.shape)
        ((2, 3, 4), (2, 3))
    """

    def __init__(
        self,
        relation: str = RELATIONS[0],
        *,
        pairing: str = PAIRINGS[0],
        return_weights: bool = False,
        kernel_initializer: Initializer = None,
        kernel_regularizer: Regularizer = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_choice("relation", relation, RELATIONS)
        check_choice("pairing", pairing, PAIRINGS)
        self.relation = relation
        self.pairing = pairing
        self.return_weights = return_weights
        self.keep_weight_options(
            seed, kernel_initializer=kernel_initializer, kernel_regularizer=kernel_regularizer
        )

    def build(self, input_shape: Sequence[Shape]) -> None:
        check_inputs(self, input_shape, ("support_a", "support_b", "values"))
        sizes = known_sizes(self, input_shape[0], ("batch", "C", "d"))
        if len({tuple(shape[1:]) for shape in input_shape}) > 1:
            raise SettingsError(
                f"Supports and values must have one shape. Received shapes: {input_shape}"
            )
        self.num_chunks, self.chunk_size = sizes["C"], sizes["d"]
        if self.relation == "bilinear":
            self.kernel = self.add_kernel(
                "kernel",
                (self.chunk_size, self.chunk_size),
                Seeds(self.seed).initializer(self.chunk_size, self.chunk_size),
            )

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        support_a, support_b, values = inputs
        weights = ops.cast(self._relate(support_a, support_b), self.compute_dtype)
        if self.pairing == "matched":
            encodings = ops.expand_dims(weights, -1) * values
        else:
            encodings = ops.matmul(weights, values)
        return (encodings, weights) if self.return_weights else encodings

    def _relate(self, support_a: Tensor, support_b: Tensor) -> Tensor:
        if self.relation == "bilinear":
            support_a = ops.matmul(support_a, self.kernel)
        # Squared lengths and exponentials overflow half precision.
        support_a, support_b = ops.cast(support_a, "float32"), ops.cast(support_b, "float32")
        if self.relation == "cosine":
            support_a, support_b = _unit_length(support_a), _unit_length(support_b)

        if self.pairing == "matched":
            scores = ops.sum(support_a * support_b, axis=-1)
        else:
            scores = ops.matmul(support_a, ops.transpose(support_b, (0, 2, 1)))

        if self.relation == "bilinear":
            return softmax(scores)
        if self.relation in ("dot", "sigmoid"):
            scores = scores / self.chunk_size**0.5
        if self.relation == "sigmoid":
            scores = ops.sigmoid(scores)
        return scores if self.pairing == "matched" else scores / self.num_chunks

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape | tuple[Shape, Shape]:
        batch, chunks, size = input_shape[0]
        weights = (batch, chunks) if self.pairing == "matched" else (batch, chunks, chunks)
        return ((batch, chunks, size), weights) if self.return_weights else (batch, chunks, size)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "relation": self.relation,
            "pairing": self.pairing,
            "return_weights": self.return_weights,
        }


def _unit_length(vectors: Tensor) -> Tensor:
    # The floor is under the root, because the root's gradient at a zero vector is not finite.
    squared_length = ops.sum(ops.square(vectors), axis=-1, keepdims=True)
    return vectors * ops.rsqrt(ops.maximum(squared_length, 1e-12))
