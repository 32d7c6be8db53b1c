"""The `fewsight` command. Subcommands import their work when they run, which keeps `--help` quick."""

import os
import sys

import typer

from models.errors import FewsightError
from service.cli import base_set, classifiers
from service.cli.classify import classify
from service.cli.evaluate import evaluate
from service.cli.sample import sample
from service.cli.serve import serve
from service.cli.training import meta_train, pretrain
from service.cli.worker import worker

app = typer.Typer(
    help="Few-shot image classification from a few examples and the names of the classes.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (serve, worker, classify, evaluate, pretrain, meta_train, sample):
    app.command()(command)
app.add_typer(base_set.app, name="base-set")
app.add_typer(classifiers.app, name="classifier")


def main() -> None:
    # After each product OpenBLAS's threads spin for 2**28 cycles, on the cores that the backbone needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    try:
        app()
    except (FewsightError, OSError, ValueError) as error:
        from pydantic import ValidationError

        from service.cli.console import warn
        from service.problems import validation_failure

        if isinstance(error, ValidationError):
            error = validation_failure(error.errors())
        elif isinstance(error, ValueError):
            raise
        warn(f"Error: {error}")
        sys.exit(2)
