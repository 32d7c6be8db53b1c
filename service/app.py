"""The application factory."""

import functools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from service.access import LocalOnly
from service.problems import add_problem_handlers
from service.routes import backbones, episodes, health
from service.spec import describe
from workers.settings import Settings


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        from workers.jobs.embedded import EmbeddedRunner

        app.state.runner = EmbeddedRunner(settings)
        yield
        app.state.runner.close()

    app = FastAPIOffline(
        title="Fewsight",
        version=version("fewsight"),
        description="Few-shot image classification from a few examples and the names of the classes.",
        lifespan=lifespan,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.settings = settings
    app.state.pending = 0
    app.openapi = functools.cache(lambda: describe(app))  # type: ignore[method-assign]
    add_problem_handlers(app)
    if not settings.api_keys:
        app.add_middleware(LocalOnly)
    for module in (episodes, backbones, health):
        app.include_router(module.router)
    return app
