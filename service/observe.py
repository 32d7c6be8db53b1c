"""Gives each request an id, and records it in the log and the metrics. No body or header is logged."""

import logging
import re
import time

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from workers import logs
from workers.jobs.metrics import SECONDS
from workers.jobs.records import new_token

logger = logging.getLogger(__name__)

_CLIENTS_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_PROBES = ("/healthz", "/readyz", "/metrics")


class Observe:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._requests = Counter(
            "fewsight_http_requests", "Requests answered.", ["method", "route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "fewsight_http_request_seconds",
            "Time from a request's first byte to its answer.",
            ["method", "route"],
            buckets=SECONDS,
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = scope["state"]["request_id"] = given if _CLIENTS_ID.fullmatch(given) else new_token()
        started, status = time.perf_counter(), 500

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["X-Request-ID"] = request_id
            await send(message)

        with logs.request_id(request_id):
            try:
                await self._app(scope, receive, send_with_id)
            finally:
                self._record(scope, status, time.perf_counter() - started)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        """By the route's pattern: a path can hold users' text, and would make unlimited labels."""
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"]
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)
        if route not in _PROBES:
            fields = {"method": method, "route": route, "status": status, "ms": round(1000 * seconds, 1)}
            logger.info("request", extra={"fields": fields})
