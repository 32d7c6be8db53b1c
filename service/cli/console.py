"""What commands share: running a task in this process, with progress bars, and printing users' text."""

import csv
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from rich import progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from workers.settings import load_settings
from workers.uploads import FileImages

if TYPE_CHECKING:
    from workers.tasks.context import Context


@contextmanager
def local_context(images: FileImages | None = None) -> Iterator["Context"]:
    """A task's context, with features cached on disk and a bar on a terminal's stderr for each stage."""
    from workers.engine.engine import Engine
    from workers.tasks.context import Context, Update

    console = Console(stderr=True)
    bars = progress.Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )
    stages: dict[str, progress.TaskID] = {}

    def report(update: Update) -> None:
        if update.stage not in stages:
            stages[update.stage] = bars.add_task(update.stage.capitalize(), total=1)
        bars.update(stages[update.stage], completed=update.progress)
        if update.progress > 0:  # not sooner, as a model's download draws its own bar first
            bars.start()

    read_image = (images or FileImages()).read
    with closing(Engine.with_disk_cache(load_settings())) as engine:
        try:
            yield Context(engine=engine, confined=False, read_image=read_image, report=report)
        finally:
            if bars.live.is_started:
                bars.stop()


def run_task(kind: str, images: FileImages | None = None, /, **fields: Any) -> Any:
    """Do in this process what a job of that kind with these fields would, and return its response."""
    from workers.jobs.kinds import KINDS

    request = KINDS[kind].request.model_validate(fields)
    with local_context(images) as context:
        return resolve_name(KINDS[kind].task)(context, request)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for title in header:
        table.add_column(Text(title), overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def print_csv(header: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    for row in (header, *rows):
        writer.writerow(f"'{cell}" if isinstance(cell, str) and _is_formula(cell) else cell for cell in row)


def warn(*messages: str, prefix: str = "") -> None:
    for message in messages:
        print(prefix + plain(message), file=sys.stderr)


def plain(text: str) -> str:
    """Without the control characters by which a file name could drive the terminal."""
    return "".join("\ufffd" if char < " " or "\x7f" <= char <= "\x9f" else char for char in text)


def _is_formula(cell: str) -> bool:
    return cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
