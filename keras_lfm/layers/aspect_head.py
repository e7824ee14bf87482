import math
from typing import Any

import keras
from keras import ops

from keras_lfm.checks import check_integer
from keras_lfm.classes import CLASSES
from keras_lfm.layers.common import Seeds, Shape, Tensor, check_inputs, known_sizes, softmax


@keras.saving.register_keras_serializable(package="keras_lfm")
class AspectHead(keras.Layer):
    """For each aspect, a softmax over nil, positive, negative and neutral.

        logits_m = v W_m + b_m

    With `aspect_attention`, each aspect also reads the n-gram features f_t before pooling:

        c_m = sum over real t of softmax_t(q_m . f_t) f_t
        logits_m += c_m A_m + (0, c_m P)

    A_m is the aspect's own layer; P gives the three polarities, and all aspects share it.

    Args:
        num_aspects: M.
        aspect_attention: Take the list [v, f] instead of v, and attend over f's positions.
        seed: Seed of the first weights.

    Shapes:
        v of (batch, D), or the list of v and f of (batch, length, F), to (batch, M, 4). The
        probabilities are float32 under any dtype policy.

    Example:
        >>> tuple(AspectHead(num_aspects=5)(keras.random.normal((2, 12))).shape)
        (2, 5, 4)
    """

    def __init__(
        self,
        num_aspects: int,
        *,
        aspect_attention: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_integer("num_aspects", num_aspects)
        self.num_aspects = int(num_aspects)
        self.aspect_attention = aspect_attention
        self.seed = seed

    def build(self, input_shape: Any) -> None:
        if self.aspect_attention:
            check_inputs(self, input_shape, ("pooled", "features"))
        pooled_shape = input_shape[0] if self.aspect_attention else input_shape
        width = known_sizes(self, pooled_shape, ("batch", "D"))["D"]
        aspects, classes = self.num_aspects, len(CLASSES)
        seeds = Seeds(self.seed)

        def add_kernel(name: str, *shape: int) -> keras.Variable:
            initializer = seeds.initializer(shape[0], math.prod(shape[1:]))
            return self.add_weight(name=name, shape=shape, initializer=initializer)

        self.kernel = add_kernel("kernel", width, aspects, classes)
        # A text mentions few of the aspects. Starting there saves training from learning it first.
        prior = [[math.log(aspects) + 1, 0.0, 0.0, 0.0]] * aspects
        self.bias = self.add_weight(
            name="bias",
            shape=(aspects, classes),
            initializer=lambda shape, dtype: ops.convert_to_tensor(prior, dtype),
        )
        if self.aspect_attention:
            features = known_sizes(self, input_shape[1], ("batch", "length", "F"))["F"]
            self.queries = add_kernel("queries", features, aspects)
            self.context_kernel = add_kernel("context_kernel", features, aspects, classes)
            self.polarity_kernel = add_kernel("polarity_kernel", features, classes - 1)

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        pooled = inputs[0] if self.aspect_attention else inputs
        logits = ops.einsum("bd,dmk->bmk", pooled, self.kernel) + self.bias
        if self.aspect_attention:
            context = self._attend(inputs[1], None if mask is None else mask[1])
            own = ops.einsum("bmf,fmk->bmk", context, self.context_kernel)
            polarity = ops.matmul(context, self.polarity_kernel)
            logits = logits + own + ops.pad(polarity, [[0, 0], [0, 0], [1, 0]])
        return ops.softmax(ops.cast(logits, "float32"))

    def _attend(self, features: Tensor, mask: Tensor | None) -> Tensor:
        """Each aspect's context, (batch, M, F). It is zero for a text that is all padding."""
        real = ops.ones_like(features[:, :, :1]) if mask is None else ops.expand_dims(mask, -1)
        real = ops.cast(real, "bool")
        scores = ops.cast(ops.matmul(features, self.queries), "float32")
        # One more position keeps the softmax defined at length 0. It draws the attention only
        # where all else is padding, and is then dropped.
        scores = ops.where(real, scores, -2e9)
        scores = ops.pad(scores, [[0, 0], [0, 1], [0, 0]], constant_values=-1e9)
        attention = softmax(ops.transpose(scores, (0, 2, 1)))[:, :, :-1]
        return ops.matmul(ops.cast(attention, self.compute_dtype), features)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None = None) -> None:
        return None

    def compute_output_shape(self, input_shape: Any) -> Shape:
        pooled_shape = input_shape[0] if self.aspect_attention else input_shape
        return (pooled_shape[0], self.num_aspects, len(CLASSES))

    def compute_output_spec(self, inputs: Tensor, mask: Tensor | None = None) -> keras.KerasTensor:
        shapes = keras.tree.map_structure(lambda tensor: tensor.shape, inputs)
        return keras.KerasTensor(self.compute_output_shape(shapes), dtype="float32")

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_aspects": self.num_aspects,
            "aspect_attention": self.aspect_attention,
            "seed": self.seed,
        }
