"""TensorFlow Serving's REST routes, predict, status and metadata, and its JSON forms of tensors.

Status codes, the shapes of bodies and the words of a 404 are the same as there.
"""

import base64
import re
from http import HTTPStatus
from typing import Any

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import JSONResponse

from keras_lfm.common.classes import CLASSES
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.errors import DataError
from keras_lfm.serving.batcher import Batcher
from keras_lfm.serving.bodies import Body, JSONRoute, as_batch, show_value
from keras_lfm.serving.monitoring import note_verdicts
from keras_lfm.serving.prediction import Prediction, unknown_id_error
from keras_lfm.serving.servable import Servable
from keras_lfm.serving.settings import MAX_ANSWER_IDS
from keras_lfm.text.inputs import as_texts
from keras_lfm.text.padding import pad
from keras_lfm.text.tokenizer import Ids

Columns = dict[str, list[Any]]

_MAX_ID = np.iinfo(np.int32).max

_PATH = re.compile(
    r"models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18}))?(?P<verb>:predict|/metadata|)"
)
_VERBS = {"POST": (":predict",), "GET": ("", "/metadata")}


class PredictRequest(Body):
    """The body of `:predict`, with "instances" (row form) or "inputs" (column form)."""

    signature_name: Any = ""
    instances: Any = None
    inputs: Any = None

    def texts(self) -> list[str]:
        return as_texts([_read_text(row, index) for index, row in enumerate(self._rows("text"))])

    def ids(self) -> list[Ids]:
        rows = self._rows("ids")
        return [_read_ids(row, index, rows[0]) for index, row in enumerate(rows)]

    def answer(self, outputs: Columns) -> dict[str, Any]:
        """Put the outputs in the form that the request came in. A lone one loses its name."""
        key = "outputs" if "inputs" in self.model_fields_set else "predictions"
        if len(outputs) == 1:
            return {key: next(iter(outputs.values()))}
        if key == "outputs":
            return {key: outputs}
        rows = zip(*outputs.values(), strict=True)
        return {key: [dict(zip(outputs, row, strict=True)) for row in rows]}

    def _rows(self, name: str) -> list[Any]:
        given = self.model_fields_set
        if ("instances" in given) == ("inputs" in given):
            raise DataError('Send either "instances" or "inputs", as in {"inputs": ["Good soup"]}.')
        if "inputs" in given:
            if not _is_named(self.inputs):
                return as_batch(self.inputs, "inputs")
            if name not in self.inputs:
                raise DataError(f"Missing named input: {name} in 'inputs' object.")
            return as_batch(self.inputs[name], name)

        instances = as_batch(self.instances, "instances")
        if not instances:
            raise DataError("No values in 'instances' array. An empty batch is {\"inputs\": []}.")
        if not any(map(_is_named, instances)):
            return instances
        for index, instance in enumerate(instances):
            if not _is_named(instance) or instance.keys() != {name}:
                raise DataError(
                    f'The instance at index {index} must be an object whose one key is "{name}", '
                    "or else no instance may be an object."
                )
        return [instance[name] for instance in instances]


def tf_serving_router(servable: Servable, batcher: Batcher, name: str, version: int) -> APIRouter:
    signatures = _describe_signatures(servable)

    # The routes take all of /v1, since an unknown path there is a 400, not a 404.
    async def check_path(request: Request, path: str) -> None:
        match = _PATH.fullmatch(path)
        if match is None or match["verb"] not in _VERBS[request.method]:
            raise DataError(
                f"Malformed request: {request.method} /v1/{path}. This server answers POST "
                f"/v1/models/{name}:predict, GET /v1/models/{name} and GET "
                f"/v1/models/{name}/metadata."
            )
        if match["name"] != name or int(match["version"] or version) != version:
            raise HTTPException(HTTPStatus.NOT_FOUND, _not_found(**match.groupdict()))
        request.state.verb = match["verb"]

    router = APIRouter(
        route_class=JSONRoute, dependencies=[Depends(check_path)], include_in_schema=False
    )

    @router.post("/v1/{path:path}")
    async def predict(request: Request, body: PredictRequest) -> JSONResponse:
        match body.signature_name:
            case "" | "serving_default":
                rows = await batcher.submit(servable.predict_texts, body.texts())
            case "token_ids":
                rows = await batcher.submit(servable.predict_ids, body.ids())
            case "tokenize":
                sequences = await batcher.submit(servable.tokenize, body.texts())
                return JSONResponse(body.answer(_write_ids(sequences)))
            case unknown:
                raise DataError(
                    f"Serving signature name: {show_value(unknown)} not found in signature def. "
                    f"Use one of {', '.join(signatures)}."
                )
        note_verdicts(request, servable.aspects, rows)
        return JSONResponse(body.answer(_write_predictions(rows, servable)))

    @router.get("/v1/{path:path}")
    async def describe(request: Request) -> dict[str, Any]:
        if request.state.verb == "/metadata":
            return {
                "model_spec": {"name": name, "signature_name": "", "version": str(version)},
                "metadata": {"signature_def": {"signature_def": signatures}},
            }
        ok = {"error_code": "OK", "error_message": ""}
        state = {"version": str(version), "state": "AVAILABLE", "status": ok}
        return {"model_version_status": [state]}

    return router


def _not_found(name: str, version: str | None, verb: str) -> str:
    if verb:
        wanted = f"Specific({name}, {version})" if version else f"Latest({name})"
        return f"Servable not found for request: {wanted}"
    if version:
        return f"Could not find version {version} of model {name}"
    return f"Could not find any versions of model {name}"


def _describe_signatures(servable: Servable) -> dict[str, Any]:
    """Describe the signatures of an export, each as protobuf prints a SignatureDef."""

    def tensor(name: str, dtype: str, *shape: int) -> dict[str, Any]:
        dimensions = [{"size": str(size), "name": ""} for size in shape]
        tensor_shape = {"dim": dimensions, "unknown_rank": False}
        return {name: {"dtype": dtype, "tensor_shape": tensor_shape, "name": f"{name}:0"}}

    num_aspects = len(servable.aspects)
    text, ids = tensor("text", "DT_STRING", -1), tensor("ids", "DT_INT32", -1, -1)
    verdicts = (
        tensor("aspects", "DT_STRING", -1, num_aspects)
        | tensor("labels", "DT_STRING", -1, num_aspects)
        | tensor("probabilities", "DT_FLOAT", -1, num_aspects, len(CLASSES))
    )
    if servable.knows_languages:
        verdicts |= tensor("other_language", "DT_BOOL", -1)
    common = {"method_name": "tensorflow/serving/predict", "defaults": {}}
    return {
        "serving_default": {"inputs": text, "outputs": verdicts, **common},
        "token_ids": {"inputs": ids, "outputs": verdicts, **common},
        "tokenize": {"inputs": text, "outputs": ids, **common},
    }


def _write_predictions(predictions: list[Prediction], servable: Servable) -> Columns:
    outputs: Columns = {
        "aspects": [servable.aspects] * len(predictions),
        "labels": [row.labels for row in predictions],
        "probabilities": [row.probabilities for row in predictions],
    }
    if servable.knows_languages:
        outputs["other_language"] = [row.other_language for row in predictions]
    return outputs


def _write_ids(sequences: list[Ids]) -> Columns:
    longest = max(map(len, sequences), default=0)
    if len(sequences) * longest > MAX_ANSWER_IDS:
        raise DataError(
            f"Padded to the longest, these texts have {len(sequences) * longest:,} ids, and the "
            f"limit is {MAX_ANSWER_IDS:,}. Send long texts on their own."
        )
    return {"ids": pad(sequences, len(sequences), longest).tolist()}


def _read_ids(row: Any, index: int, first: list[Any]) -> Ids:
    if not isinstance(row, list) or not set(map(type, row)) <= {int}:
        raise DataError(f"The row at index {index} must be a list of whole numbers.")
    if len(row) != len(first):
        raise DataError(
            f"The row at index {index} has {len(row):,} ids, and the first has {len(first):,}. "
            "Pad the rows to one length with 0."
        )
    if len(row) > MAX_TEXT_CHARACTERS:
        raise DataError(
            f"The rows have {len(row):,} ids, and the limit is {MAX_TEXT_CHARACTERS:,}. "
            "Split them into shorter texts."
        )
    if row and not 0 <= min(row) <= max(row) <= _MAX_ID:
        raise unknown_id_error()
    return np.array(row, np.int32)


def _read_text(value: Any, index: int) -> str:
    if isinstance(value, str):
        return value
    if not _is_base64(value):
        raise DataError(
            f'The text at index {index} must be a string or {{"b64": ...}}. '
            f"Received: {show_value(value)}"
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
