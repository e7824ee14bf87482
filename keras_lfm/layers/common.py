"""Types, seeding, checks and maths that the layers share."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import keras

from keras_lfm.errors import SettingsError

Tensor = Any
Shape = tuple[int | None, ...]

# A few thousand texts never train the first random weights away, and what is left is noise.
_GAIN = 0.25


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
    return keras.ops.exp(keras.ops.log_softmax(scores))
