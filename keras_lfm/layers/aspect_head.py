import math
from typing import Any

import keras
from keras import ops

from keras_lfm.common.checks import check_integer
from keras_lfm.common.classes import CLASSES
from keras_lfm.layers.common import (
    Initializer,
    Regularizer,
    Seeds,
    Shape,
    Tensor,
    WeightedLayer,
    by_segment,
    check_inputs,
    known_sizes,
    softmax,
)


@keras.saving.register_keras_serializable(package="keras_lfm")
class AspectHead(WeightedLayer):
    """For each aspect, a softmax over nil, positive, negative and neutral.

        logits_m = v W_m + b_m

    With `aspect_attention`, each aspect also reads the n-gram features f_t before pooling:

        c_m = sum over real t of softmax_t(q_m . f_t) f_t
        logits_m += c_m A_m + (0, c_m P)

    A_m is the aspect's own layer; P gives the three polarities, and all aspects share it. Called
    with `segments=`, the result of `Segments`, each row of v attends within its own segment.

    Args:
        num_aspects: M.
        aspect_attention: Take the list [v, f] instead of v, and attend over f's positions.
        return_logits: Leave the softmax out.
        kernel_initializer: By default Glorot's uniform, scaled down and drawn from `seed`.
        kernel_regularizer: A Keras regularizer for each kernel.
        bias_initializer: By default a lean towards nil.
        bias_regularizer: A Keras regularizer for the bias.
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
        return_logits: bool = False,
        kernel_initializer: Initializer = None,
        kernel_regularizer: Regularizer = None,
        bias_initializer: Initializer = None,
        bias_regularizer: Regularizer = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_integer("num_aspects", num_aspects)
        self.num_aspects = int(num_aspects)
        self.aspect_attention = aspect_attention
        self.return_logits = return_logits
        self.keep_weight_options(
            seed,
            kernel_initializer=kernel_initializer,
            kernel_regularizer=kernel_regularizer,
            bias_initializer=bias_initializer,
            bias_regularizer=bias_regularizer,
        )

    def build(self, input_shape: Any) -> None:
        if self.aspect_attention:
            check_inputs(self, input_shape, ("pooled", "features"))
        pooled_shape = input_shape[0] if self.aspect_attention else input_shape
        width = known_sizes(self, pooled_shape, ("batch", "D"))["D"]
        aspects, classes = self.num_aspects, len(CLASSES)
        seeds = Seeds(self.seed)

        def add_kernel(name: str, *shape: int) -> keras.Variable:
            return self.add_kernel(name, shape, seeds.initializer(shape[0], math.prod(shape[1:])))

        self.kernel = add_kernel("kernel", width, aspects, classes)
        # A text mentions few of the aspects. Starting there saves training from learning it first.
        prior = [[math.log(aspects) + 1, 0.0, 0.0, 0.0]] * aspects
        self.bias = self.add_bias(
            "bias", (aspects, classes), lambda shape, dtype: ops.convert_to_tensor(prior, dtype)
        )
        if self.aspect_attention:
            features = known_sizes(self, input_shape[1], ("batch", "length", "F"))["F"]
            self.queries = add_kernel("queries", features, aspects)
            self.context_kernel = add_kernel("context_kernel", features, aspects, classes)
            self.polarity_kernel = add_kernel("polarity_kernel", features, classes - 1)

    def call(
        self, inputs: Tensor, mask: Tensor | None = None, segments: Tensor | None = None
    ) -> Tensor:
        pooled = inputs[0] if self.aspect_attention else inputs
        logits = ops.cast(self._read(pooled, self.kernel) + self.bias, "float32")
        if self.aspect_attention:
            features = inputs[1]
            scores = ops.cast(ops.matmul(features, self.queries), "float32")
            # The read-outs are linear, so they come before the sum and no context is ever formed.
            shared = ops.expand_dims(ops.pad(self.polarity_kernel, [[0, 0], [1, 0]]), 1)
            readings = ops.cast(self._read(features, self.context_kernel + shared), "float32")
            if segments is None:
                logits += _attend(scores, readings, None if mask is None else mask[1])
            else:
                logits += _attend_by_segment(scores, readings, segments)
        return logits if self.return_logits else ops.softmax(logits)

    def _read(self, features: Tensor, kernel: Tensor) -> Tensor:
        flat = ops.matmul(features, ops.reshape(kernel, (kernel.shape[0], -1)))
        return ops.reshape(flat, (*ops.shape(features)[:-1], self.num_aspects, len(CLASSES)))

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None = None) -> None:
        return None

    def compute_output_shape(self, input_shape: Any) -> Shape:
        pooled_shape = input_shape[0] if self.aspect_attention else input_shape
        return (pooled_shape[0], self.num_aspects, len(CLASSES))

    def compute_output_spec(self, inputs: Tensor, **_: Any) -> keras.KerasTensor:
        shapes = keras.tree.map_structure(lambda tensor: tensor.shape, inputs)
        return keras.KerasTensor(self.compute_output_shape(shapes), dtype="float32")

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_aspects": self.num_aspects,
            "aspect_attention": self.aspect_attention,
            "return_logits": self.return_logits,
        }


def _attend(scores: Tensor, readings: Tensor, mask: Tensor | None) -> Tensor:
    """Weigh (batch, length, M, 4) by a softmax over the real positions; zeros if there are none."""
    if mask is not None:
        scores = ops.where(ops.expand_dims(ops.cast(mask, "bool"), -1), scores, -2e9)
    # One more position keeps the softmax defined at length 0. It draws the attention only
    # where all else is padding, and is then dropped.
    scores = ops.pad(scores, [[0, 0], [0, 1], [0, 0]], constant_values=-1e9)
    attention = ops.transpose(softmax(ops.transpose(scores, (0, 2, 1))), (0, 2, 1))[:, :-1]
    return ops.sum(ops.expand_dims(attention, -1) * readings, axis=1)


def _attend_by_segment(scores: Tensor, readings: Tensor, segments: Tensor) -> Tensor:
    """Weigh (batch, length, M, 4) by a softmax over each segment's positions."""
    best = by_segment(ops.segment_max, ops.stop_gradient(scores), segments)
    weights = ops.expand_dims(ops.exp(scores - ops.take(best, segments, axis=0)), -1)
    # The best position weighs 1, so only a row without a segment has a smaller sum.
    total = ops.maximum(by_segment(ops.segment_sum, weights, segments), 0.5)
    return by_segment(ops.segment_sum, weights * readings, segments) / total
