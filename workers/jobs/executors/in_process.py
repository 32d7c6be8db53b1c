"""Runs inference jobs in this process, with one copy of the models that all its threads share."""

import logging
import threading

from models.backbones.weights import download_status
from models.errors import FewsightError, Unavailable
from workers.engine.caches import MemoryCache
from workers.engine.engine import Engine
from workers.engine.redis_cache import shared_cache
from workers.jobs.executors.attempt import Attempt
from workers.jobs.metrics import CountedCache, WorkerMetrics
from workers.jobs.records import Failure, loading
from workers.jobs.stores.store import Input
from workers.schemas.results import Result
from workers.settings import Settings
from workers.tasks.warm_up import warm_up

logger = logging.getLogger(__name__)

_RETRY_S = 30


class InProcessExecutor:
    def __init__(self, settings: Settings, metrics: WorkerMetrics) -> None:
        self._ready = False
        self._fault: Failure | None = None
        cache = shared_cache(settings) or MemoryCache(settings.cache_mb * 2**20)
        self._engine = Engine(settings, CountedCache(cache, metrics))
        self._engine.batcher.on_batch = metrics.batch_size.observe

    @property
    def not_ready(self) -> Failure | None:
        if self._ready:
            return None
        download = download_status()
        return loading(download) if download or not self._fault else self._fault

    def load(self, give_up: threading.Event) -> None:
        """Return once the models answer. Until then `not_ready` says why they do not."""
        while not give_up.is_set():
            try:
                warm_up(self._engine)
                self._ready = True
                logger.info("The models are ready")
                return
            except FewsightError as error:
                logger.error("Not ready: %s", error.detail)
                self._fault = Failure.of(Unavailable(error.detail, code=error.code))
            except Exception:
                logger.exception("The models could not be loaded")
                self._fault = Failure.of(Unavailable("The models could not be loaded. The log says why."))
            give_up.wait(_RETRY_S)

    def run(self, attempt: Attempt, given: Input) -> Result:
        return attempt.run_task(self._engine, given)

    def close(self) -> None:
        self._engine.close()
