"""Reading a request's JSON within the limits."""

import json
from http import HTTPStatus
from typing import Any

from fastapi import HTTPException, Request

from keras_lfm.errors import DataError
from keras_lfm.serving.limits import MAX_BODY_BYTES, MAX_NESTING, MAX_REQUEST_TEXTS

_TOO_DEEP = f"The JSON is nested more than {MAX_NESTING} levels deep. Send a flat list of texts."


async def read_object(request: Request, *, repair_utf8: bool = False) -> dict[str, Any]:
    """The body as a JSON object, whatever its Content-Type says, since `curl -d` says "form"."""
    body = await _read_body(request)
    try:
        document = json.loads(body.decode("utf-8-sig", "replace" if repair_utf8 else "strict"))
    except UnicodeDecodeError as error:
        raise DataError(f"The body is not UTF-8 at byte {error.start}. Send UTF-8.") from error
    except RecursionError as error:
        raise DataError(_TOO_DEEP) from error
    except ValueError as error:
        raise DataError(f"JSON Parse error: {error}") from error
    if not isinstance(document, dict):
        raise DataError(f"The body must be a JSON object. Received: {excerpt(document)}")
    _check_nesting(document)
    return document


def as_batch(value: Any, key: str) -> list[Any]:
    """`value`, if it is a list of no more items than a request may hold."""
    if not isinstance(value, list):
        raise DataError(f'"{key}" must be a list, even of one. Received: {excerpt(value)}')
    if len(value) > MAX_REQUEST_TEXTS:
        raise DataError(
            f"The request has {len(value):,} texts, and the limit is {MAX_REQUEST_TEXTS:,}. "
            "Split it into smaller requests."
        )
    return value


def excerpt(value: Any) -> str:
    """A value for a message: short, and in ASCII, since half of an emoji cannot be sent back."""
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    return f"{json.dumps(value):.60}"


async def _read_body(request: Request) -> bytearray:
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send the body uncompressed.")
    # Starlette has such a limit, but its answer is plain text, and clients expect {"error": ...}.
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body))
    return body


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            f"The body is over the limit of {MAX_BODY_BYTES:,} bytes. Send fewer texts at a time.",
        )


def _check_nesting(document: dict[str, Any]) -> None:
    level: list[Any] = [document]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, list | dict)
        ]
        if not level:
            return
    raise DataError(_TOO_DEEP)
