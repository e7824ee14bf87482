"""The ASGI application, with all of its routes."""

from importlib import resources

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi_offline import FastAPIOffline

from keras_lfm.serving.batcher import Batcher
from keras_lfm.serving.cancelling import Cancelling
from keras_lfm.serving.failures import handle_failures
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
    handle_failures(app)
    app.add_middleware(Cancelling)

    html = resources.files(__package__).joinpath("page.html").read_bytes()

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(html, headers={"Content-Security-Policy": _PAGE_POLICY})

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """Answers once the model is loaded, and also while it is busy."""
        return {"status": "ok"}

    return app
