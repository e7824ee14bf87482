"""TensorFlow Serving's REST routes: predict, status and metadata.

Status codes, the shapes of bodies and the words of a 404 are the same as there.
"""

import re
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse

from keras_lfm.errors import DataError
from keras_lfm.serving import tensors
from keras_lfm.serving.batcher import Batcher
from keras_lfm.serving.bodies import excerpt, read_object
from keras_lfm.serving.servable import Servable
from keras_lfm.serving.signatures import DEFAULT_SIGNATURE, Signature, signatures_of

_PATH = re.compile(
    r"models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18}))?(?P<verb>:predict|/metadata|)"
)


def tf_serving_router(servable: Servable, batcher: Batcher, name: str, version: int) -> APIRouter:
    signatures = signatures_of(servable)

    async def predict(request: Request) -> dict[str, Any]:
        body = await read_object(request, repair_utf8=True)
        signature = _choose(signatures, body.get("signature_name", ""))
        rows = signature.read(tensors.read_rows(body, signature.input.name))
        answers = await batcher.submit(signature.predict, rows)
        return tensors.write_answer(body, signature.write(answers))

    async def status(request: Request) -> dict[str, Any]:
        ok = {"error_code": "OK", "error_message": ""}
        state = {"version": str(version), "state": "AVAILABLE", "status": ok}
        return {"model_version_status": [state]}

    async def metadata(request: Request) -> dict[str, Any]:
        described = {key: signature.describe() for key, signature in signatures.items()}
        return {
            "model_spec": {"name": name, "signature_name": "", "version": str(version)},
            "metadata": {"signature_def": {"signature_def": described}},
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


def _choose(signatures: dict[str, Signature], key: Any) -> Signature:
    if not isinstance(key, str) or (key and key not in signatures):
        raise DataError(
            f"Serving signature name: {excerpt(key)} not found in signature def. "
            f"Use one of {', '.join(signatures)}."
        )
    return signatures[key or DEFAULT_SIGNATURE]


def _not_found(name: str, version: str | None, verb: str) -> str:
    if verb:
        wanted = f"Specific({name}, {version})" if version else f"Latest({name})"
        return f"Servable not found for request: {wanted}"
    if version:
        return f"Could not find version {version} of model {name}"
    return f"Could not find any versions of model {name}"
