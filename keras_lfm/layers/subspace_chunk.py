import random
from typing import Any

import keras
from keras import ops

from keras_lfm.common.checks import check_choice, check_chunks, check_integer
from keras_lfm.common.options import PROJECTIONS
from keras_lfm.layers.common import (
    Initializer,
    Regularizer,
    Seeds,
    Shape,
    Tensor,
    WeightedLayer,
    known_sizes,
)


@keras.saving.register_keras_serializable(package="keras_lfm")
class SubspaceChunk(WeightedLayer):
    """Three views of a feature vector, each cut into chunks: two supports, and the values.

        r_a = v W_a,  r_b = v W_b,  v' = v W_v,  each cut into C chunks of d = D / C

    Args:
        num_chunks: C. It must divide D.
        projection: `"linear"` learns the three D x D maps. `"random"` replaces them with three
            fixed shuffles of v's features, which are saved with the model.
        kernel_initializer: By default Glorot's uniform, scaled down and drawn from `seed`.
        kernel_regularizer: A Keras regularizer for each kernel.
        seed: Seed of the first weights, or of the shuffles.

    Shapes:
        (batch, D) to the tuple r_a, r_b, v', each (batch, C, d).

    Example:
        >>> support_a, support_b, values = SubspaceChunk(3)(keras.random.normal((2, 12)))
        >>> tuple(values.shape)
        (2, 3, 4)
    """

    def __init__(
        self,
        num_chunks: int,
        *,
        projection: str = PROJECTIONS[0],
        kernel_initializer: Initializer = None,
        kernel_regularizer: Regularizer = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_integer("num_chunks", num_chunks)
        check_choice("projection", projection, PROJECTIONS)
        self.num_chunks = int(num_chunks)
        self.projection = projection
        self.keep_weight_options(
            seed, kernel_initializer=kernel_initializer, kernel_regularizer=kernel_regularizer
        )

    def build(self, input_shape: Shape) -> None:
        width = known_sizes(self, input_shape, ("batch", "D"))["D"]
        check_chunks(self.num_chunks, width, "the number of features, D")
        self.chunk_size = width // self.num_chunks
        # The three views lie side by side, so that one product or lookup makes them all.
        if self.projection == "linear":
            self.kernel = self.add_kernel(
                "kernel", (width, 3 * width), Seeds(self.seed).initializer(width, width)
            )
        else:
            sample = random.sample if self.seed is None else random.Random(int(self.seed)).sample
            order = [feature for _ in range(3) for feature in sample(range(width), width)]
            self.selection = self.add_weight(
                name="selection",
                shape=(3 * width,),
                initializer=lambda shape, dtype: ops.convert_to_tensor(order, dtype),
                dtype="int",
                trainable=False,
            )

    def call(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if self.projection == "linear":
            views = ops.matmul(inputs, self.kernel)
        else:
            views = ops.take(inputs, self.selection, axis=-1)
        chunks = ops.reshape(views, (-1, 3, self.num_chunks, self.chunk_size))
        return chunks[:, 0], chunks[:, 1], chunks[:, 2]

    def compute_output_shape(self, input_shape: Shape) -> tuple[Shape, ...]:
        batch, width = input_shape
        return ((batch, self.num_chunks, width and width // self.num_chunks),) * 3

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_chunks": self.num_chunks,
            "projection": self.projection,
        }
