"""Types, seeding, checks and maths that the layers share."""

import random
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import keras
from keras import ops

from keras_lfm.errors import SettingsError
from keras_lfm.text.segments import LONGEST_SEGMENT

Tensor = Any
Shape = tuple[int | None, ...]
Initializer: TypeAlias = str | keras.Initializer | None
Regularizer: TypeAlias = str | keras.Regularizer | None

# A few thousand texts never train the first random weights away, and what is left is noise.
_GAIN = 0.25
# Below any feature, and still within float16.
_LOWEST = -6e4


class Seeds:
    """Distinct seeds drawn from one, so that weights differ yet no global state is touched.

    Without a seed it hands out `None`, which leaves the choice to `keras.utils.set_random_seed`.
    """

    def __init__(self, seed: int | None) -> None:
        self._source = None if seed is None else random.Random(int(seed))

    def next(self) -> int | None:
        return None if self._source is None else self._source.randrange(1, 2**30)

    def initializer(self, fan_in: int, fan_out: int) -> keras.Initializer:
        """Glorot's uniform initializer, scaled down. The fans need not be the weight's shape."""
        limit = _GAIN * (6 / (fan_in + fan_out)) ** 0.5
        return keras.initializers.RandomUniform(-limit, limit, seed=self.next())


class WeightedLayer(keras.Layer):
    """A layer that keeps a seed, and an initializer and a regularizer for each kind of weight."""

    kernel_initializer: keras.Initializer | None
    kernel_regularizer: keras.Regularizer | None
    bias_initializer: keras.Initializer | None
    bias_regularizer: keras.Regularizer | None

    def keep_weight_options(self, seed: int | None, **options: Initializer | Regularizer) -> None:
        self.seed = seed
        self._weight_options = tuple(options)
        for name, value in options.items():
            kind = keras.initializers if name.endswith("initializer") else keras.regularizers
            setattr(self, name, kind.get(value))

    def add_kernel(self, name: str, shape: Shape, usual: keras.Initializer) -> keras.Variable:
        initializer = _fresh(self.kernel_initializer) or usual
        return self.add_weight(shape, initializer, regularizer=self.kernel_regularizer, name=name)

    def add_bias(self, name: str, shape: Shape, usual: Any) -> keras.Variable:
        initializer = _fresh(self.bias_initializer) or usual
        return self.add_weight(shape, initializer, regularizer=self.bias_regularizer, name=name)

    def get_config(self) -> dict[str, Any]:
        serialize = keras.saving.serialize_keras_object
        options = {name: serialize(getattr(self, name)) for name in self._weight_options}
        return {**super().get_config(), "seed": self.seed, **options}


def _fresh(initializer: Any) -> Any:
    """A copy, since even without a seed one initializer gives the same numbers at each call."""
    is_copyable = isinstance(initializer, keras.Initializer)
    return initializer.from_config(initializer.get_config()) if is_copyable else initializer


def known_sizes(layer: keras.Layer, shape: Shape, axes: Sequence[str]) -> dict[str, int]:
    """The sizes of `shape` by axis name. All but batch and length must be known."""
    is_tensor = not any(isinstance(size, list | tuple) for size in shape)
    sizes = dict(zip(axes, shape, strict=False))
    known = {axis: size for axis, size in sizes.items() if size is not None}
    if not is_tensor or len(shape) != len(axes) or {*axes} - {"batch", "length", *known}:
        raise SettingsError(
            f"{type(layer).__name__} needs a tensor of shape ({', '.join(axes)}). "
            f"Received shape: {shape}"
        )
    return known


def check_inputs(layer: keras.Layer, shapes: Sequence[Any], names: Sequence[str]) -> None:
    """The layer must have been called on a list with one tensor per name."""
    if len(shapes) != len(names) or not all(isinstance(s, list | tuple) for s in shapes):
        raise SettingsError(
            f"{type(layer).__name__} must be called on the list [{', '.join(names)}]. "
            f"Received shapes: {shapes}"
        )


def get_activation(activation: object) -> Callable[[Tensor], Tensor]:
    try:
        return keras.activations.get(activation)
    except (TypeError, ValueError) as error:
        raise SettingsError(
            f"activation must be a Keras activation, such as relu, gelu or linear. "
            f"Received: {activation!r}"
        ) from error


def softmax(scores: Tensor) -> Tensor:
    """Over the last axis. Keras's own warns when that has one element, which is valid here."""
    return ops.exp(ops.log_softmax(scores))


def shifted(values: Tensor, offset: int) -> Tensor:
    """What stands `offset` positions later in each text, and zeros beyond both ends."""
    if not offset:
        return values
    widths = [[0, 0]] * len(values.shape)
    widths[1] = [max(-offset, 0), max(offset, 0)]
    is_flag = ops.dtype(values) == "bool"  # which not every runtime can pad
    padded = ops.pad(ops.cast(values, "int32") if is_flag else values, widths)
    moved = padded[:, offset:] if offset > 0 else padded[:, :offset]
    return moved > 0 if is_flag else moved


def only(values: Tensor, kept: Tensor) -> Tensor:
    """Zero the positions of (batch, length, width) that are not `kept`."""
    return values * ops.expand_dims(ops.cast(kept, ops.dtype(values)), -1)


def max_pool(features: Tensor, owners: Tensor, segments: Tensor | None) -> Tensor:
    """Take each text's or each segment's maximum where `owners` is not 0; zeros if nowhere."""
    features = features + ops.expand_dims(ops.cast(owners <= 0, ops.dtype(features)), -1) * _LOWEST
    if segments is None:
        # One more position gives even a batch of length 0 something to pool.
        pooled = ops.max(ops.pad(features, [[0, 0], [0, 1], [0, 0]], constant_values=_LOWEST), 1)
    else:
        pooled = by_segment(ops.segment_max, features, segments)
    return ops.where(pooled > _LOWEST / 2, pooled, ops.zeros_like(pooled))


def by_segment(reduce: Callable[..., Tensor], values: Tensor, segments: Tensor) -> Tensor:
    """Reduce (batch, length, ...) to a row for each segment's number, and one for 0.

    `reduce` is `ops.segment_max` or `ops.segment_sum`. Some rows stand for no segment.
    """
    numbers = ops.reshape(segments, (-1,))
    if keras.config.backend() == "jax":
        # Shapes cannot depend on values, so there is room for the most that `Segments` can give.
        batch, length = segments.shape
        rows = batch * ((length + 1) // 2 + length // LONGEST_SEGMENT + 1) + 1
    else:
        rows = ops.max(ops.pad(numbers, [[0, 1]])) + 1
    return reduce(ops.reshape(values, (-1, *values.shape[2:])), numbers, rows)


def text_of_each_segment(segments: Tensor) -> Tensor:
    """For each row of `by_segment`, its text counted from 1, or 0 if it stands for no segment."""
    texts = ops.cumsum(ops.ones_like(segments), axis=0) * ops.minimum(segments, 1)
    latest = by_segment(ops.segment_max, ops.cast(texts, "float32"), segments)
    return ops.cast(ops.maximum(latest, 0), "int32")
