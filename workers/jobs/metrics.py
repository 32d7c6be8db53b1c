"""A worker's metrics. They are sent with its status, and the API's /metrics shows them."""

from collections.abc import Mapping, Sequence

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest

from workers.engine.caches import Cache
from workers.jobs.records import Job

SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600)


class WorkerMetrics:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        self.batch_size = Histogram(
            "fewsight_batch_size",
            "Inputs in a forward pass.",
            buckets=(1, 2, 4, 8, 16, 32, 64),
            registry=registry,
        )
        self.cache_hits = Counter("fewsight_cache_hits", "Entries found.", ["entry"], registry=registry)
        self.cache_misses = Counter(
            "fewsight_cache_misses", "Entries not found.", ["entry"], registry=registry
        )
        self._attempts = Counter(
            "fewsight_jobs",
            "Tries, by the state that they left the job in.",
            ["kind", "state"],
            registry=registry,
        )
        self._stages = Histogram(
            "fewsight_stage_seconds",
            "Time in each stage of a job; `queue` is the wait for a worker, and `job` all that follows.",
            ["kind", "stage"],
            buckets=SECONDS,
            registry=registry,
        )

    def observe(self, job: Job, state: str, seconds: float, timings_ms: Mapping[str, float]) -> None:
        self._attempts.labels(job.kind, state).inc()
        stages = {stage: ms / 1000 for stage, ms in timings_ms.items()}
        stages |= {"queue": max(0, (job.started_at or 0) - job.created_at), "job": seconds}
        for stage, spent in stages.items():
            self._stages.labels(job.kind, stage).observe(spent)

    def text(self) -> str:
        return generate_latest(self._registry).decode()


class CountedCache:
    def __init__(self, cache: Cache, metrics: WorkerMetrics) -> None:
        self._cache, self._metrics = cache, metrics

    def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        found = self._cache.get_many(keys)
        if keys:
            entry = keys[0].partition(":")[0]  # features, text, words...: one call asks for one sort
            self._metrics.cache_hits.labels(entry).inc(len(found))
            self._metrics.cache_misses.labels(entry).inc(len(set(keys)) - len(found))
        return found

    def set_many(self, entries: Mapping[str, bytes]) -> None:
        self._cache.set_many(entries)
