"""The ASGI application: the routes that run the model, the page, and the middleware."""

from importlib import resources

import prometheus_client as prometheus
from fastapi import Depends, FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from keras_lfm.serving.admission import Admission
from keras_lfm.serving.batcher import Batcher
from keras_lfm.serving.bodies import FAILURE_HANDLERS
from keras_lfm.serving.monitoring import Metrics, monitor
from keras_lfm.serving.predict_api import predict_router
from keras_lfm.serving.servable import Servable, warm_up
from keras_lfm.serving.settings import ServerSettings
from keras_lfm.serving.tf_serving_api import tf_serving_router
from keras_lfm.serving.worker import Worker, offload
from keras_lfm.version import __version__

# The browser itself then keeps the page, and what is typed into it, from every other host.
_PAGE_POLICY = (
    "default-src 'none'; connect-src 'self'; img-src data:; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'"
)


def create_model_app(servable: Servable, settings: ServerSettings, version: int) -> FastAPI:
    """Warm the model up, and make the routes that run it. The worker process has only these."""
    warm_up(servable)
    # Plain FastAPI would have /docs load its scripts from another host.
    app = FastAPIOffline(
        title="keras-lfm",
        version=__version__,
        description="Aspect-based sentiment. TensorFlow Serving's REST routes are under `/v1`.",
        redoc_url=None,
        exception_handlers=FAILURE_HANDLERS,
    )
    batcher = Batcher(settings.batch_size)
    # `Admission` checks the token. This gives /docs a field for it.
    bearer = [Depends(HTTPBearer(auto_error=False))] if settings.token else []
    app.include_router(predict_router(servable, batcher), dependencies=bearer)
    app.include_router(tf_serving_router(servable, batcher, settings.name, version))
    return app


def create_app(
    servable: Servable, settings: ServerSettings, version: int, worker: Worker | None
) -> FastAPI:
    """Make the whole application. A request passes `monitor`, `Admission` and `offload` in turn."""
    app = create_model_app(servable, settings, version)
    app.state.metrics = metrics = Metrics(servable.aspects)
    if worker:
        app.add_middleware(offload, worker)
    app.add_middleware(Admission, settings)
    app.add_middleware(monitor, metrics, settings.request_log)

    html = resources.files(__package__).joinpath("page.html").read_bytes()

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(html, headers={"Content-Security-Policy": _PAGE_POLICY})

    @app.get("/metrics", include_in_schema=False)
    async def report_metrics() -> Response:
        text = prometheus.generate_latest(metrics.registry)
        return Response(text, media_type="text/plain; version=0.0.4; charset=utf-8")

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """Answers once the model is loaded and warm, and also while it is busy."""
        return {"status": "ok"}

    return app
