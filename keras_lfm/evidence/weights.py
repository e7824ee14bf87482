"""The layers on either side of a network's blocks, as arrays."""

from typing import TYPE_CHECKING

import numpy as np

from keras_lfm.evidence.support import Head
from keras_lfm.evidence.windows import Floats, NGrams

if TYPE_CHECKING:
    import keras


def read_ngrams(model: "keras.Model") -> NGrams:
    layer = model.get_layer("ngrams")
    return NGrams.join(
        _read(model.get_layer("embedding").embeddings),
        [_read(kernel) for kernel in layer.kernels],
        [_read(bias) for bias in layer.biases],
    )


def read_head(model: "keras.Model") -> Head:
    layer, attention = model.get_layer("head"), None
    if layer.aspect_attention:
        shared = np.pad(_read(layer.polarity_kernel), ((0, 0), (1, 0)))
        attention = _read(layer.queries), _read(layer.context_kernel) + shared[:, None]
    return Head(_read(layer.kernel), _read(layer.bias), attention)


def _read(weight: "keras.Variable") -> Floats:
    return np.asarray(weight.numpy(), np.float32)
