"""The signatures of an export: how each is called, and how the metadata route describes it."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from typing import Any

from keras_lfm.classes import CLASSES
from keras_lfm.serving import tensors
from keras_lfm.serving.batcher import Predict
from keras_lfm.serving.servable import Servable

DEFAULT_SIGNATURE = "serving_default"


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]

    def describe(self) -> dict[str, Any]:
        """A TensorInfo as protobuf prints it."""
        dimensions = [{"size": str(size), "name": ""} for size in self.shape]
        shape = {"dim": dimensions, "unknown_rank": False}
        return {"dtype": self.dtype, "tensor_shape": shape, "name": f"{self.name}:0"}


@dataclass(frozen=True)
class Signature:
    input: Tensor
    outputs: Sequence[Tensor]
    read: Callable[[list[Any]], Sequence[Sized]]
    predict: Predict[Any]
    write: Callable[[list[Any]], tensors.Columns]

    def describe(self) -> dict[str, Any]:
        """A SignatureDef as protobuf prints it."""
        return {
            "inputs": {self.input.name: self.input.describe()},
            "outputs": {output.name: output.describe() for output in self.outputs},
            "method_name": "tensorflow/serving/predict",
            "defaults": {},
        }


def signatures_of(servable: Servable) -> dict[str, Signature]:
    num_aspects = len(servable.aspects)
    text = Tensor("text", "DT_STRING", (-1,))
    ids = Tensor("ids", "DT_INT32", (-1, -1))
    verdicts = [
        Tensor("aspects", "DT_STRING", (-1, num_aspects)),
        Tensor("labels", "DT_STRING", (-1, num_aspects)),
        Tensor("probabilities", "DT_FLOAT", (-1, num_aspects, len(CLASSES))),
    ]
    write_verdicts = partial(tensors.write_predictions, aspects=servable.aspects)
    return {
        DEFAULT_SIGNATURE: Signature(
            text, verdicts, tensors.read_texts, servable.predict_texts, write_verdicts
        ),
        "token_ids": Signature(
            ids, verdicts, tensors.read_ids, servable.predict_ids, write_verdicts
        ),
        "tokenize": Signature(
            text, [ids], tensors.read_texts, servable.tokenize, tensors.write_ids
        ),
    }
