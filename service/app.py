"""The application factory."""

import functools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from prometheus_client import CollectorRegistry, ProcessCollector

from service.access import LocalOnly
from service.observe import Observe
from service.problems import add_problem_handlers
from service.routes import catalog, classes_and_examples, classifiers, episodes, health, jobs, metrics, page
from service.spec import describe
from workers.jobs.queue import JobQueue
from workers.jobs.runners.runner import open_runner
from workers.settings import Settings

ROUTERS = (episodes, classifiers, classes_and_examples, jobs, catalog, health, metrics, page)


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.queue = JobQueue(open_runner(settings), settings)
        yield
        app.state.queue.close()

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
    app.state.registry = CollectorRegistry()
    ProcessCollector(registry=app.state.registry)
    app.openapi = functools.cache(lambda: describe(app))  # type: ignore[method-assign]
    add_problem_handlers(app)
    if not settings.api_keys:
        app.add_middleware(LocalOnly)
    app.add_middleware(Observe, registry=app.state.registry)
    for module in ROUTERS:
        app.include_router(module.router)
    return app
