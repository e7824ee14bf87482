"""Prometheus metrics and the request log. Neither holds anything that a client wrote."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from http import HTTPMethod

import prometheus_client as prometheus
from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keras_lfm.common.classes import CLASSES
from keras_lfm.common.messages import logger
from keras_lfm.serving.prediction import Prediction

_ROUTES = ("/", "/predict", "/healthz", "/metrics", "/docs", "/openapi.json")
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_UNANSWERED = 499  # as nginx logs a request whose connection ended first


class Metrics:
    """The metrics of one server. docs/serving.md describes them."""

    def __init__(self, aspects: Sequence[str]) -> None:
        self.registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)

        def counter(name: str, description: str, *labels: str) -> prometheus.Counter:
            return prometheus.Counter(f"keras_lfm_{name}", description, labels, registry=registry)

        self.requests = counter("requests", "Requests that have ended.", "route", "status")
        self.verdicts = counter("verdicts", "Verdicts that were given.", "aspect", "verdict")
        self.unread = counter("other_language_texts", "Texts that the model cannot read.")
        self.dropped = counter("dropped_connections", "Connections that were cut off.", "reason")
        self.seconds = prometheus.Histogram(
            "keras_lfm_request_seconds",
            "The time from a request's headers to the end of its answer.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        # Each series starts at 0, so that its first increase shows in a rate.
        for aspect in aspects:
            for verdict in CLASSES:
                self.verdicts.labels(aspect, verdict)


def note_verdicts(request: Request, aspects: Sequence[str], rows: Sequence[Prediction]) -> None:
    """Leave the count of each verdict in the request's state, which also returns from a worker."""
    read = [row for row in rows if not row.other_language]
    pairs = (pair for row in read for pair in zip(aspects, row.labels, strict=True))
    request.state.verdicts = Counter(pairs)
    request.state.texts, request.state.unread = len(rows), len(rows) - len(read)


def monitor(app: ASGIApp, metrics: Metrics, request_log: bool) -> ASGIApp:
    """Middleware that records each request when it ends."""

    async def run(scope: Scope, receive: Receive, send: Send) -> None:
        start, status = time.perf_counter(), _UNANSWERED

        async def answer(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await app(scope, receive, answer)
        except Exception:
            status = 500
            raise
        finally:
            seconds, route = time.perf_counter() - start, _route_of(scope["path"])
            metrics.requests.labels(route, int(status)).inc()
            metrics.seconds.labels(route).observe(seconds)
            for pair, count in scope["state"].get("verdicts", {}).items():
                metrics.verdicts.labels(*pair).inc(count)
            metrics.unread.inc(scope["state"].get("unread", 0))
            if request_log:
                logger.info(_log_line(scope, route, status, seconds))

    return run


def _route_of(path: str) -> str:
    """Name a path without repeating it, since a client can put a text there too."""
    if path.startswith("/v1/"):
        return "/v1:predict" if path.endswith(":predict") else "/v1"
    return path if path in _ROUTES else "other"


def _log_line(scope: Scope, route: str, status: int, seconds: float) -> str:
    entry = {
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "client": scope["client"] and scope["client"][0],
        "method": scope["method"] if scope["method"] in HTTPMethod.__members__ else "other",
        "route": route,
        "status": status,
        "ms": round(1000 * seconds, 1),
        "texts": scope["state"].get("texts", 0),
    }
    return json.dumps(entry)
