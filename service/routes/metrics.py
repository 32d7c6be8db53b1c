"""GET /metrics: this process's figures, the queues' and every live worker's, for Prometheus."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from models.errors import Unavailable
from service.access import Owner
from service.dispatch import AppQueue
from workers.jobs.records import QUEUES, WorkerStatus
from workers.jobs.runners.runner import Runner

router = APIRouter(tags=["Health"])


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request, queue: AppQueue, owner: Owner) -> PlainTextResponse:
    """In Prometheus's text format."""
    text = await queue.call(generate_latest, _Everything(request.app.state.registry, queue.runner))
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")


class _Everything(Collector):
    def __init__(self, registry: CollectorRegistry, runner: Runner) -> None:
        self._registry, self._runner = registry, runner

    def collect(self) -> Iterator[Metric]:
        shared: list[Metric] = []
        with suppress(Unavailable):
            shared = list(self._shared())
        yield GaugeMetricFamily("fewsight_store_up", "Whether the job store answers.", int(bool(shared)))
        yield from shared
        yield from self._registry.collect()

    def _shared(self) -> Iterator[Metric]:
        jobs, workers = self._runner.store.unfinished(), self._runner.workers()
        depth = GaugeMetricFamily("fewsight_queue_depth", "Jobs that wait for a worker.", labels=["queue"])
        running = GaugeMetricFamily("fewsight_jobs_running", "Jobs that a worker holds.", labels=["queue"])
        ready = GaugeMetricFamily("fewsight_workers_ready", "Workers that take jobs.", labels=["queue"])
        for queue in QUEUES:
            states = [job.state for job in jobs if job.queue == queue]
            depth.add_metric([queue], states.count("queued"))
            running.add_metric([queue], states.count("running"))
            ready.add_metric([queue], sum(each.queue == queue and not each.not_ready for each in workers))
        yield from (depth, running, ready)
        yield from _by_worker(workers)


def _by_worker(workers: list[WorkerStatus]) -> Iterable[Metric]:
    families: dict[str, Metric] = {}
    for worker in workers:
        for family in text_string_to_metric_families(worker.metrics):
            merged = families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
            for sample in family.samples:
                merged.add_sample(sample.name, sample.labels | {"worker": worker.id}, sample.value)
    return families.values()
