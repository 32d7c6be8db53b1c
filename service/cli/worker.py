"""`fewsight worker`."""

from typing import Annotated, Literal

import typer

from models.errors import InvalidInput, Unavailable


def worker(
    queue: Annotated[
        Literal["inference", "training"], typer.Option(help="`training` takes the jobs of POST /jobs.")
    ] = "inference",
    check: Annotated[
        bool, typer.Option("--check", help="Start nothing; succeed if this host has a ready worker.")
    ] = False,
) -> None:
    """Run the jobs of servers that share FEWSIGHT_REDIS_URL."""
    from workers import logs
    from workers.settings import load_settings

    settings = load_settings()
    if settings.redis_url is None:
        raise InvalidInput(
            "A worker needs FEWSIGHT_REDIS_URL. Without it, `fewsight serve` runs its jobs itself.",
            code="invalid_setting",
        )
    if check:
        _check(settings.redis_url, queue)
        return
    from workers.jobs.runners.celery_worker import run_worker

    logs.configure()
    raise typer.Exit(run_worker(settings.redis_url, settings, queue))


def _check(url: str, queue: str) -> None:
    import socket

    from workers.jobs.runners.distributed import Presence
    from workers.jobs.stores.redis_store import RedisStore

    workers = Presence(RedisStore(url)).workers()
    here = [
        each for each in workers if each.queue == queue and each.id.startswith(f"{socket.gethostname()}:")
    ]
    if all(each.not_ready for each in here):
        reason = next((each.not_ready.detail for each in here if each.not_ready), "None is running.")
        raise Unavailable(f"This host has no ready {queue} worker. {reason}")
