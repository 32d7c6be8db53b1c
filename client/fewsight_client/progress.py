"""Progress of long calls: a bar for people, or a callback for programs."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tqdm import tqdm

_BAR_DELAY_S = 1  # quick calls print nothing


@dataclass(frozen=True)
class Progress:
    """`done` of `total` images; for a job, of 100."""

    stage: str
    done: int
    total: int


ShowProgress = bool | Callable[[Progress], object]


class Meter:
    def __init__(self, total: int, report: Callable[[Progress], object]) -> None:
        self.done = 0
        self._total = total
        self._report = report

    def advance(self, stage: str, count: int) -> None:
        self.done += count
        self._report(Progress(stage, self.done, self._total))


@contextmanager
def measuring(show: ShowProgress, total: int, unit: str = " images") -> Iterator[Meter]:
    if callable(show):
        yield Meter(total, show)
    elif not (show and _is_interactive()):
        yield Meter(total, lambda progress: None)
    else:
        with tqdm(total=total, unit=unit, delay=_BAR_DELAY_S, miniters=0, leave=False) as bar:

            def draw(progress: Progress) -> None:
                bar.set_description(progress.stage, refresh=False)
                bar.update(progress.done - bar.n)

            yield Meter(total, draw)


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
