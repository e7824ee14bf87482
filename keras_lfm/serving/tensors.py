"""The JSON forms in which TensorFlow Serving takes and returns tensors."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_lfm.errors import DataError
from keras_lfm.limits import MAX_TEXT_CHARACTERS
from keras_lfm.serving.bodies import as_batch, excerpt
from keras_lfm.serving.limits import MAX_ANSWER_IDS
from keras_lfm.serving.servable import Prediction, unknown_id_error
from keras_lfm.text.inputs import as_texts
from keras_lfm.text.padding import pad
from keras_lfm.text.tokenizer import Ids

Columns = dict[str, list[Any]]

_MAX_ID = np.iinfo(np.int32).max


def read_rows(body: dict[str, Any], name: str) -> list[Any]:
    """The rows of the input `name`, from "instances" (row form) or "inputs" (column form)."""
    if ("instances" in body) == ("inputs" in body):
        raise DataError('Send either "instances" or "inputs", as in {"instances": ["Good soup"]}.')
    if "inputs" in body:
        inputs = body["inputs"]
        if not _is_named(inputs):
            return as_batch(inputs, "inputs")
        if name not in inputs:
            raise DataError(f"Missing named input: {name} in 'inputs' object.")
        return as_batch(inputs[name], name)

    instances = as_batch(body["instances"], "instances")
    if not instances:
        raise DataError("No values in 'instances' array. Send an empty batch as {\"inputs\": []}.")
    if not any(map(_is_named, instances)):
        return instances
    for index, instance in enumerate(instances):
        if not _is_named(instance) or instance.keys() != {name}:
            raise DataError(
                f'The instance at index {index} must be an object whose one key is "{name}", or '
                "else no instance may be an object."
            )
    return [instance[name] for instance in instances]


def read_texts(rows: list[Any]) -> list[str]:
    return as_texts([_read_text(row, index) for index, row in enumerate(rows)])


def read_ids(rows: list[Any]) -> list[Ids]:
    for index, row in enumerate(rows):
        if not isinstance(row, list) or not set(map(type, row)) <= {int}:
            raise DataError(f"The row at index {index} must be a list of whole numbers.")
        if len(row) != len(rows[0]):
            raise DataError(
                f"The row at index {index} has {len(row):,} ids, and the first has "
                f"{len(rows[0]):,}. Pad the rows to one length with 0."
            )
        if len(row) > MAX_TEXT_CHARACTERS:
            raise DataError(
                f"The rows have {len(row):,} ids, and the limit is {MAX_TEXT_CHARACTERS:,}. "
                "Split them into shorter texts."
            )
        if row and not 0 <= min(row) <= max(row) <= _MAX_ID:
            raise unknown_id_error()
    return [np.array(row, np.int32) for row in rows]


def write_predictions(predictions: list[Prediction], aspects: Sequence[str]) -> Columns:
    return {
        "aspects": [aspects] * len(predictions),
        "labels": [row.labels for row in predictions],
        "probabilities": [row.probabilities for row in predictions],
    }


def write_ids(sequences: list[Ids]) -> Columns:
    longest = max(map(len, sequences), default=0)
    if len(sequences) * longest > MAX_ANSWER_IDS:
        raise DataError(
            f"Padded to the longest, these texts have {len(sequences) * longest:,} ids, and the "
            f"limit is {MAX_ANSWER_IDS:,}. Send long texts on their own."
        )
    return {"ids": pad(sequences, len(sequences), longest).tolist()}


def write_answer(body: dict[str, Any], outputs: Columns) -> dict[str, Any]:
    """The outputs in the form that `body` came in. A lone output goes without its name."""
    if len(outputs) == 1:
        (rows,) = outputs.values()
        return {"outputs" if "inputs" in body else "predictions": rows}
    if "inputs" in body:
        return {"outputs": outputs}
    rows = [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]
    return {"predictions": rows}


def _read_text(value: Any, index: int) -> str:
    if isinstance(value, str):
        return value
    if not _is_base64(value):
        raise DataError(
            f'The text at index {index} must be a string or {{"b64": ...}}. '
            f"Received: {excerpt(value)}"
        )
    # TensorFlow Serving's decoder allows line breaks, and does without the padding.
    digits = "".join(value["b64"].split())
    try:
        decoded = base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError as error:
        raise DataError(f"Unable to base64 decode the text at index {index}.") from error
    return decoded.decode(errors="replace")  # as the exported graph reads invalid UTF-8


def _is_base64(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"b64"} and isinstance(value["b64"], str)


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and not _is_base64(value)
