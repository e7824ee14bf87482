"""The network's two stored forms: one for Keras, and plain arrays for programs without it."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_lfm.errors import ModelError
from keras_lfm.models.build import compile_model, silent_on_nothing
from keras_lfm.models.tensorflow_probe import without_tensorflow_probe
from keras_lfm.text import Tokenizer


@without_tensorflow_probe()
def save_network(model: keras.Model, path: Path) -> None:
    # An uncompiled view of the same layers leaves out the optimizer's state.
    keras.Model(model.input, model.output, name=model.name).save(path)


@without_tensorflow_probe()
def load_network(path: Path, tokenizer: Tokenizer, shown_as: Path | None = None) -> keras.Model:
    try:
        # Absolute, or Keras would take a name such as "hf://x" for an address.
        model = keras.saving.load_model(path.absolute(), compile=False)
    except (OSError, TypeError, ValueError) as error:
        raise ModelError(
            f"Keras {keras.__version__} cannot open {shown_as or path} ({error!s:.300}). "
            "Install the version that metadata.json names, or a newer one."
        ) from error
    # Format 1 has no layer for that.
    return compile_model(silent_on_nothing(model, tokenizer))


def describe_layers(model: keras.Model) -> list[dict[str, Any]]:
    """Give the layers as config.json of a .keras file has them."""
    return [keras.saving.serialize_keras_object(layer) for layer in model.layers]


def named_variables(model: keras.Model) -> dict[str, keras.Variable]:
    """Name each weight for its layer and itself, such as "ngrams.kernel_3"."""
    return {
        f"{layer.name}.{weight.path.rpartition(f'{layer.name}/')[2].replace('/', '.')}": weight
        for layer in model.layers
        for weight in layer.weights
    }


def named_weights(model: keras.Model) -> dict[str, NDArray[Any]]:
    """Give the values of `named_variables`, in int32 or float32."""
    arrays = {name: np.asarray(each.numpy()) for name, each in named_variables(model).items()}
    return {
        name: array.astype(np.int32 if array.dtype.kind == "i" else np.float32, order="C")
        for name, array in arrays.items()
    }
