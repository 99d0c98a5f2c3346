"""The routes for health checks and metrics."""

import prometheus_client
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from .errors import RequestError
from .http.responses import PartsResponse, to_json
from .models.served import Models


class MonitoringEndpoints:
    def __init__(self, models: Models) -> None:
        self._models = models

    def routes(self) -> list[Route]:
        return [
            Route("/health", self.ready),
            Route("/v2/health/ready", self.ready),
            Route("/v2/health/live", self.live),
            Route("/metrics", self.metrics),
        ]

    async def live(self, request: Request) -> Response:
        return PartsResponse([to_json({"live": True})])

    async def ready(self, request: Request) -> Response:
        if not all(model.is_ready for model in self._models.values()):
            raise RequestError(503, "a model is being loaded again")
        return PartsResponse([to_json({"ready": True})])

    async def metrics(self, request: Request) -> Response:
        text = prometheus_client.generate_latest()
        return PartsResponse([text], "text/plain; version=0.0.4")
