"""Runs jobs on threads of the API's own process."""

import asyncio
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from pydantic import BaseModel

from models.errors import Cancelled, FewsightError, Unavailable
from workers.engine import Engine
from workers.kinds import KINDS
from workers.results import Result, json_result
from workers.settings import Settings
from workers.tasks.context import Context, Update
from workers.tasks.warm_up import warm_up
from workers.uploads import Upload

logger = logging.getLogger(__name__)

_CONCURRENT_JOBS = 32  # they spend their time waiting for shared batches
_WARM_UP_RETRY_S = 30


class EmbeddedRunner:
    def __init__(self, settings: Settings) -> None:
        self._engine = Engine(settings)
        self._threads = ThreadPoolExecutor(_CONCURRENT_JOBS, thread_name_prefix="job")
        self._closing = threading.Event()
        self._not_ready: FewsightError | None = Unavailable("The models are loading.", code="not_ready")
        self._threads.submit(self._warm_up)

    async def check_ready(self) -> None:
        if self._not_ready is not None:
            raise Unavailable(self._not_ready.detail, code=self._not_ready.code)

    async def run(self, kind: str, request: BaseModel, upload: Upload, *, owner: str, accept: str) -> Result:
        """Cancelling the call stops the job at its next report."""
        unwanted = threading.Event()

        def report(update: Update) -> None:
            if unwanted.is_set():
                raise Cancelled("The client left.")

        def execute() -> Result:
            context = Context(
                engine=self._engine, owner=owner, accept=accept, read_image=upload.read, report=report
            )
            answer = import_module(KINDS[kind].task).run(context, request)
            return answer if isinstance(answer, Result) else json_result(answer)

        try:
            return await asyncio.wrap_future(self._threads.submit(execute))
        finally:
            unwanted.set()

    def close(self) -> None:
        self._closing.set()
        self._threads.shutdown()
        self._engine.close()

    def _warm_up(self) -> None:
        while self._not_ready and not self._closing.is_set():
            try:
                warm_up(self._engine)
                self._not_ready = None
            except FewsightError as error:
                logger.error("Not ready: %s", error.detail)
                self._not_ready = error
                self._closing.wait(_WARM_UP_RETRY_S)
            except Exception:
                logger.exception("The models could not be loaded")
                self._closing.wait(_WARM_UP_RETRY_S)
