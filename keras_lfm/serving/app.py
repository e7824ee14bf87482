"""The ASGI application: every route, and every failure as {"error": "..."}."""

from collections.abc import Mapping
from http import HTTPStatus
from importlib import resources

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from keras_lfm.errors import DataError
from keras_lfm.serving.batcher import Batcher, QueueFullError
from keras_lfm.serving.predict_api import predict_router
from keras_lfm.serving.servable import Servable
from keras_lfm.serving.tf_serving_api import tf_serving_router
from keras_lfm.version import __version__

# The browser itself then keeps the page, and what is typed into it, from every other host.
_PAGE_POLICY = (
    "default-src 'none'; connect-src 'self'; img-src data:; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'"
)


def create_app(servable: Servable, *, name: str, version: int, batch_size: int) -> FastAPI:
    # Plain FastAPI would have /docs load its scripts from another host.
    app = FastAPIOffline(
        title="keras-lfm",
        version=__version__,
        description="Aspect-based sentiment. TensorFlow Serving's REST routes are under `/v1`.",
        redoc_url=None,
    )
    batcher = Batcher(batch_size)
    app.include_router(tf_serving_router(servable, batcher, name, version))
    app.include_router(predict_router(servable, batcher))
    for kind in (DataError, QueueFullError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer_failure)

    html = resources.files(__package__).joinpath("page.html").read_bytes()

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(html, headers={"Content-Security-Policy": _PAGE_POLICY})

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """Answers once the model is loaded, and also while it is busy."""
        return {"status": "ok"}

    return app


async def _answer_failure(request: Request, error: Exception) -> JSONResponse:
    match error:
        case DataError():
            return _error(HTTPStatus.BAD_REQUEST, str(error))
        case QueueFullError():
            return _error(HTTPStatus.SERVICE_UNAVAILABLE, str(error), {"Retry-After": "1"})
        case HTTPException():
            return _error(error.status_code, error.detail, error.headers)
        case ClientDisconnect():  # nobody reads this answer, but the log is spared a traceback
            return _error(HTTPStatus.BAD_REQUEST, "The body ended early.")
    return _error(HTTPStatus.INTERNAL_SERVER_ERROR, "The server failed. Its log says why.")


def _error(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": message}, status, headers)
