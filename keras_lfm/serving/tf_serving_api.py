"""TensorFlow Serving's REST routes: predict, status and metadata.

Status codes, the shapes of bodies and the words of a 404 are the same as there.
"""

import re
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import JSONResponse

from keras_lfm.classes import CLASSES
from keras_lfm.errors import DataError
from keras_lfm.serving import tensors
from keras_lfm.serving.batcher import Batcher
from keras_lfm.serving.bodies import JSONRoute, excerpt
from keras_lfm.serving.monitoring import note_verdicts
from keras_lfm.serving.servable import Servable

_PATH = re.compile(
    r"models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18}))?(?P<verb>:predict|/metadata|)"
)
_VERBS = {"POST": (":predict",), "GET": ("", "/metadata")}


def tf_serving_router(servable: Servable, batcher: Batcher, name: str, version: int) -> APIRouter:
    signatures = _describe_signatures(len(servable.aspects))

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
    async def predict(request: Request, body: tensors.PredictRequest) -> JSONResponse:
        match body.signature_name:
            case "" | "serving_default":
                rows = await batcher.submit(servable.predict_texts, body.texts())
            case "token_ids":
                rows = await batcher.submit(servable.predict_ids, body.ids())
            case "tokenize":
                sequences = await batcher.submit(servable.tokenize, body.texts())
                return JSONResponse(body.answer(tensors.write_ids(sequences)))
            case unknown:
                raise DataError(
                    f"Serving signature name: {excerpt(unknown)} not found in signature def. "
                    f"Use one of {', '.join(signatures)}."
                )
        note_verdicts(request, servable.aspects, rows)
        return JSONResponse(body.answer(tensors.write_predictions(rows, servable.aspects)))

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


def _describe_signatures(num_aspects: int) -> dict[str, Any]:
    """Describe the signatures of an export, each as protobuf prints a SignatureDef."""

    def tensor(name: str, dtype: str, *shape: int) -> dict[str, Any]:
        dimensions = [{"size": str(size), "name": ""} for size in shape]
        tensor_shape = {"dim": dimensions, "unknown_rank": False}
        return {name: {"dtype": dtype, "tensor_shape": tensor_shape, "name": f"{name}:0"}}

    text, ids = tensor("text", "DT_STRING", -1), tensor("ids", "DT_INT32", -1, -1)
    verdicts = (
        tensor("aspects", "DT_STRING", -1, num_aspects)
        | tensor("labels", "DT_STRING", -1, num_aspects)
        | tensor("probabilities", "DT_FLOAT", -1, num_aspects, len(CLASSES))
    )
    common = {"method_name": "tensorflow/serving/predict", "defaults": {}}
    return {
        "serving_default": {"inputs": text, "outputs": verdicts, **common},
        "token_ids": {"inputs": ids, "outputs": verdicts, **common},
        "tokenize": {"inputs": text, "outputs": ids, **common},
    }
