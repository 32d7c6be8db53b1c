"""Runs each offline job in a process of its own, which cannot stall serving and returns all its memory.

The parent writes one `_Start` line to the child's input, and closes that input to stop it; so the child also
stops when the parent dies. The child writes `_Status` lines.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from typing import IO, Any

from pydantic import BaseModel, ValidationError

from workers import logs
from workers.jobs.executors.attempt import Attempt, ProcessLost
from workers.jobs.kinds import KINDS
from workers.jobs.records import TICK_S, Failure, Job, Progress
from workers.jobs.stores.store import Input, dump_request
from workers.schemas.results import JSON, Result
from workers.settings import Settings
from workers.uploads import Upload

_GRACE_S = 2  # for a task to notice that it must stop, and clean up
_NICENESS = 5


class _Start(BaseModel):
    settings: dict[str, Any]
    job: Job
    request: bytes


class _Status(BaseModel):
    progress: Progress
    timings_ms: dict[str, float] = {}
    result: bytes | None = None
    failure: Failure | None = None


class ChildProcessExecutor:
    not_ready: Failure | None = None

    def __init__(self, settings: Settings) -> None:
        self._settings = settings.model_dump(mode="json", exclude={"api_keys"})

    def run(self, attempt: Attempt, given: Input) -> Result:
        message = _Start(settings=self._settings, job=attempt.job, request=dump_request(given.request))
        # -P keeps the working folder, which may hold a user's own models.py, off the import path.
        command = [sys.executable, "-P", "-m", __name__]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
        ) as child:
            assert child.stdin and child.stdout
            threading.Thread(target=_stop_on_request, args=(child, attempt), daemon=True).start()
            with suppress(BrokenPipeError, ValidationError):  # what a killed child leaves
                _write(child.stdin, message)
                for line in child.stdout:
                    status = _Status.model_validate_json(line)
                    attempt.progress, attempt.timings_ms = status.progress, status.timings_ms
                    if status.failure:
                        raise status.failure.error()
                    if status.result:
                        return Result(status.result, JSON)
        raise ProcessLost


def _stop_on_request(child: "subprocess.Popen[bytes]", attempt: Attempt) -> None:
    while child.poll() is None:
        if attempt.stop_requested.wait(TICK_S) and child.stdin:
            with suppress(OSError):
                child.stdin.close()
            time.sleep(2 * _GRACE_S)
            child.kill()


def _write(pipe: IO[bytes], line: BaseModel) -> None:
    pipe.write(line.model_dump_json().encode() + b"\n")
    pipe.flush()


def _child() -> None:
    statuses = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not mix with the status lines
    os.nice(_NICENESS)
    logs.configure()
    message = _Start.model_validate_json(sys.stdin.buffer.readline())
    attempt, writing = Attempt(message.job), threading.Lock()

    def send(**outcome: Any) -> None:
        with writing, suppress(BrokenPipeError):
            _write(statuses, _Status(progress=attempt.progress, timings_ms=attempt.timings_ms, **outcome))

    def send_progress() -> None:
        while not attempt.stop_requested.wait(TICK_S):
            send()

    def stop_with_parent() -> None:
        os.read(0, 1)
        attempt.stop_requested.set()
        time.sleep(_GRACE_S)
        os._exit(1)

    for target in (send_progress, stop_with_parent):
        threading.Thread(target=target, daemon=True).start()
    with logs.request_id(message.job.request_id):
        try:
            send(result=_run(message, attempt).body)
        except Exception as error:
            send(failure=Failure.of(attempt.explain(error)))
    os._exit(0)  # an orderly exit would wait for torch's threads, and nothing is left to save


def _run(message: _Start, attempt: Attempt) -> Result:
    from workers.engine.engine import Engine
    from workers.engine.redis_cache import shared_cache

    settings = Settings(**message.settings)
    cache = shared_cache(settings)
    request = KINDS[message.job.kind].request.model_validate_json(message.request)
    with closing(Engine(settings, cache) if cache else Engine.with_disk_cache(settings)) as engine:
        return attempt.run_task(engine, Input(request, Upload().read))


if __name__ == "__main__":
    _child()
