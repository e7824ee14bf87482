"""Keras's common activations in NumPy. A block with any other runs on Keras."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
# Abramowitz and Stegun's formula 7.1.26, since NumPy has no error function.
_ERFC_RATE = 0.3275911
_ERFC_SERIES = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0.0)


def sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _elu(x: Array, alpha: float = 1.0) -> Array:
    return np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0))


def _gelu(x: Array) -> Array:
    z = abs(x.astype(np.float64)) / math.sqrt(2)
    tail = np.polyval(_ERFC_SERIES, 1 / (1 + _ERFC_RATE * z)) * np.exp(-z * z) / 2
    return (x * np.where(x < 0, tail, 1 - tail)).astype(x.dtype)


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x: np.maximum(x, 0.2 * x),
    "elu": _elu,
    "selu": lambda x: _SELU_SCALE * _elu(x, _SELU_ALPHA),
    "gelu": _gelu,
    "silu": lambda x: x * sigmoid(x),
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "softsign": lambda x: x / (1 + abs(x)),
    "sigmoid": sigmoid,
    "tanh": np.tanh,
}
