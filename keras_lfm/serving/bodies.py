"""The JSON bodies of requests, and of failures: {"error": "..."}, as in TensorFlow Serving."""

import json
from collections.abc import Callable, Coroutine, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field, model_validator
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException

from keras_lfm.errors import DataError
from keras_lfm.serving.settings import MAX_NESTING, MAX_REQUEST_TEXTS

_TOO_DEEP = f"The JSON is nested more than {MAX_NESTING} levels deep. Send a flat list of texts."


class Body(BaseModel):
    """The base of a request's body: a JSON object, whose values are never converted."""

    model_config = ConfigDict(strict=True)

    @model_validator(mode="before")
    @classmethod
    def _check_shape(cls, document: Any) -> Any:
        if not isinstance(document, dict):
            raise DataError(f"The body must be a JSON object. Received: {show_value(document)}")
        level: list[Any] = [document]
        for _ in range(MAX_NESTING):
            level = [
                child
                for parent in level
                for child in (parent.values() if isinstance(parent, dict) else parent)
                if isinstance(child, list | dict)
            ]
        if level:
            raise DataError(_TOO_DEEP)
        return document


class Refusal(BaseModel):
    error: str = Field(description="What is wrong, and what to do about it.")


class JSONRoute(APIRoute):
    """A route that reads JSON whatever the Content-Type says, since `curl -d` says "form"."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_json(request: Request) -> Response:
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handle(_JSONRequest(request.scope, request.receive))

        return handle_as_json


class _JSONRequest(Request):
    async def json(self) -> Any:
        # TensorFlow Serving takes texts that are not UTF-8.
        errors = "replace" if self.scope["path"].startswith("/v1/") else "strict"
        try:
            return json.loads((await self.body()).decode("utf-8-sig", errors))
        except UnicodeDecodeError as error:
            message = f"The body is not UTF-8 at byte {error.start}. Send UTF-8."
        except RecursionError:
            message = _TOO_DEEP
        except ValueError as error:
            message = f"JSON Parse error: {error}"
        raise HTTPException(HTTPStatus.BAD_REQUEST, message)


def as_batch(value: Any, key: str) -> list[Any]:
    """Return `value`, if it is a list of no more items than a request may hold."""
    if not isinstance(value, list):
        raise DataError(f'"{key}" must be a list, even of one. Received: {show_value(value)}')
    if len(value) > MAX_REQUEST_TEXTS:
        raise DataError(
            f"The request has {len(value):,} texts, and the limit is {MAX_REQUEST_TEXTS:,}. "
            "Split it into smaller requests."
        )
    return value


def show_value(value: Any) -> str:
    """Show a value in a message: briefly, and in ASCII, since half of an emoji cannot be sent."""
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    return f"{json.dumps(value):.60}"


def refuse(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": message}, status, headers)


def busy(message: str) -> HTTPException:
    """Make the failure that tells a client to come back."""
    return HTTPException(
        HTTPStatus.SERVICE_UNAVAILABLE, f"{message} Try again shortly.", {"Retry-After": "1"}
    )


async def _answer_failure(request: Request, error: Exception) -> JSONResponse:
    match error:
        case HTTPException():
            return refuse(error.status_code, error.detail, error.headers)
        case DataError():
            return refuse(HTTPStatus.BAD_REQUEST, str(error))
        case RequestValidationError():
            return refuse(HTTPStatus.BAD_REQUEST, _describe(error.errors()[0]))
    # uvicorn logs the traceback and drops the connection, which the client must not reuse.
    message = "The server failed. Its log says why."
    return refuse(HTTPStatus.INTERNAL_SERVER_ERROR, message, {"Connection": "close"})


FAILURE_HANDLERS: dict[Any, Any] = dict.fromkeys(
    (HTTPException, DataError, RequestValidationError, Exception), _answer_failure
)


def _describe(fault: dict[str, Any]) -> str:
    """Word the first fault that pydantic found."""
    key = fault["loc"][-1]
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    if key == "body":
        return "JSON Parse error: the body is empty. Send a JSON object."
    if fault["type"] == "missing":
        return f'The body has no "{key}". Send {{"{key}": ["Good soup"]}}.'
    return f'"{key}": {fault["msg"]}. Received: {show_value(fault["input"])}'
