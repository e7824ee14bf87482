"""TensorFlow Serving's REST routes: predict, status and metadata.

Status codes and the shapes of bodies are the same as there. So are the words of a 404, which
clients are known to look for.
"""

import re
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse

from keras_lfm.classes import CLASSES
from keras_lfm.errors import DataError
from keras_lfm.serving import tensors
from keras_lfm.serving.batcher import Batcher, Predict
from keras_lfm.serving.bodies import excerpt, read_object
from keras_lfm.serving.servable import Servable

_DEFAULT_SIGNATURE = "serving_default"
_PATH = re.compile(
    r"models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18}))?(?P<verb>:predict|/metadata|)"
)


@dataclass(frozen=True)
class _Signature:
    input_name: str
    dtype: str
    shape: tuple[int, ...]
    read: Callable[[list[Any]], Sequence[Sized]]
    predict: Predict


def tf_serving_router(servable: Servable, batcher: Batcher, name: str, version: int) -> APIRouter:
    signatures = {
        _DEFAULT_SIGNATURE: _Signature(
            "text", "DT_STRING", (-1,), tensors.read_texts, servable.predict_texts
        ),
        "token_ids": _Signature(
            "ids", "DT_INT32", (-1, -1), tensors.read_ids, servable.predict_ids
        ),
    }

    async def predict(request: Request) -> dict[str, Any]:
        body = await read_object(request, repair_utf8=True)
        signature = _choose(signatures, body.get("signature_name", ""))
        rows = signature.read(tensors.read_rows(body, signature.input_name))
        predictions = await batcher.submit(signature.predict, rows)
        if "instances" in body:
            return {"predictions": tensors.write_rows(predictions, servable.aspects)}
        return {"outputs": tensors.write_columns(predictions, servable.aspects)}

    async def status(request: Request) -> dict[str, Any]:
        ok = {"error_code": "OK", "error_message": ""}
        state = {"version": str(version), "state": "AVAILABLE", "status": ok}
        return {"model_version_status": [state]}

    async def metadata(request: Request) -> dict[str, Any]:
        definitions = {
            key: _definition(signature, len(servable.aspects))
            for key, signature in signatures.items()
        }
        return {
            "model_spec": {"name": name, "signature_name": "", "version": str(version)},
            "metadata": {"signature_def": {"signature_def": definitions}},
        }

    handlers = {("POST", ":predict"): predict, ("GET", ""): status, ("GET", "/metadata"): metadata}
    router = APIRouter(include_in_schema=False)

    # One route takes all of /v1, since an unknown path there is a 400, not a 404.
    @router.api_route("/v1/{path:path}", methods=["GET", "POST"])
    async def dispatch(request: Request) -> JSONResponse:
        path = request.path_params["path"]
        match = _PATH.fullmatch(path)
        if match is None or (request.method, match["verb"]) not in handlers:
            raise DataError(
                f"Malformed request: {request.method} /v1/{path}. This server answers POST "
                f"/v1/models/{name}:predict, GET /v1/models/{name} and GET "
                f"/v1/models/{name}/metadata."
            )
        if match["name"] != name or int(match["version"] or version) != version:
            raise HTTPException(HTTPStatus.NOT_FOUND, _not_found(**match.groupdict()))
        return JSONResponse(await handlers[request.method, match["verb"]](request))

    return router


def _choose(signatures: dict[str, _Signature], key: Any) -> _Signature:
    if not isinstance(key, str) or (key and key not in signatures):
        raise DataError(
            f"Serving signature name: {excerpt(key)} not found in signature def. "
            f"Use {' or '.join(signatures)}."
        )
    return signatures[key or _DEFAULT_SIGNATURE]


def _not_found(name: str, version: str | None, verb: str) -> str:
    if verb:
        wanted = f"Specific({name}, {version})" if version else f"Latest({name})"
        return f"Servable not found for request: {wanted}"
    if version:
        return f"Could not find version {version} of model {name}"
    return f"Could not find any versions of model {name}"


def _definition(signature: _Signature, num_aspects: int) -> dict[str, Any]:
    """A SignatureDef as protobuf prints it."""
    return {
        "inputs": _tensor_info(signature.input_name, signature.dtype, signature.shape),
        "outputs": {
            **_tensor_info("aspects", "DT_STRING", (-1, num_aspects)),
            **_tensor_info("labels", "DT_STRING", (-1, num_aspects)),
            **_tensor_info("probabilities", "DT_FLOAT", (-1, num_aspects, len(CLASSES))),
        },
        "method_name": "tensorflow/serving/predict",
        "defaults": {},
    }


def _tensor_info(name: str, dtype: str, shape: tuple[int, ...]) -> dict[str, Any]:
    dimensions = [{"size": str(size), "name": ""} for size in shape]
    tensor_shape = {"dim": dimensions, "unknown_rank": False}
    return {name: {"dtype": dtype, "tensor_shape": tensor_shape, "name": f"{name}:0"}}
