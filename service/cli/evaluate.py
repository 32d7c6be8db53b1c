"""`fewsight evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from models.choices import HeadName, Method, Transduction, ViewKind
from models.errors import InvalidInput
from models.evaluation.choices import Experiment
from service.cli.options import AsJson, BackboneName, BaseSetName, Data, Split, Transductive

if TYPE_CHECKING:
    from models.evaluation.report import Row
    from workers.schemas.evaluate import EvaluateResponse

_PLOT_FORMATS = (".png", ".svg", ".pdf")


def evaluate(
    data: Data,
    ways: Annotated[int, typer.Option(help="Classes in an episode.")] = 5,
    shots: Annotated[
        str, typer.Option(help="Examples a class. 1,50 gives half the classes 1 and half 50.")
    ] = "1",
    episodes: int = 600,
    queries: Annotated[int | None, typer.Option(help="A class: 15, or what the smallest can spare.")] = None,
    query_mix: Literal["equal", "dirichlet", "one-class"] = "equal",
    swap_names: Annotated[bool, typer.Option("--swap-names", help="Give each class another's name.")] = False,
    seed: int = 0,
    split: Split = None,
    backbone: BackboneName = None,
    base_set: BaseSetName = None,
    names: Annotated[str | None, typer.Option(help="A file of your own vectors for these classes.")] = None,
    method: Method = "stda",
    classifier: HeadName = "kernel",
    transductive: Transductive = False,
    transduction: Transduction = "mixture",
    count: Annotated[int, typer.Option(help="Synthetic features a class.")] = 30,
    paper: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="A setting of stda-paper, or `literal`.")
    ] = None,
    views: Annotated[int, typer.Option(help="Average each query over this many crops.")] = 1,
    view_kind: ViewKind = "random",
    experiment: Annotated[Experiment, typer.Option(help="What to compare.")] = "baselines",
    plot: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Draw it into a .png, .svg or .pdf.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Accuracy with 95% intervals, paired between methods on the same episodes."""
    fields = {name: value for name, value in locals().items() if name not in ("plot", "as_json")}
    from service.cli.console import run_task

    if plot is not None and plot.suffix.lower() not in _PLOT_FORMATS:
        raise InvalidInput(f"--plot {plot.name} has no known format. End it in {', '.join(_PLOT_FORMATS)}.")
    if experiment == "tsne" and plot is None and not as_json:
        raise InvalidInput("The experiment tsne makes a picture. Add --plot tsne.png, or --json.")
    answer = run_task("evaluate", **fields | {"shots": _shots(shots), "paper": _paper(paper or [])})
    _print(answer, as_json=as_json)
    if plot is not None:
        from models.evaluation.plots import save_plot

        save_plot(answer, _title(answer), plot)


def _shots(text: str) -> int | list[int]:
    try:
        return [int(part) for part in text.split(",")] if "," in text else int(text)
    except ValueError:
        raise InvalidInput(f"--shots {text!r} is not a number. Give one, or several such as 1,50.") from None


def _paper(pairs: list[str]) -> dict[str, object]:
    from models.options import LITERAL

    settings = LITERAL.model_dump() if "literal" in pairs else {}
    return settings | dict(pair.partition("=")[::2] for pair in pairs if pair != "literal")


def _title(answer: "EvaluateResponse") -> str:
    request, shots = answer.request, "/".join(map(str, answer.request.shot_pattern))
    return (
        f"{request.ways}-way {shots}-shot, {request.episodes:,} episodes of {answer.queries_per_episode} "
        f"queries, {answer.classes} classes, {answer.backbone or 'given features'}"
    )


def _print(answer: "EvaluateResponse", *, as_json: bool) -> None:
    from service.cli.console import print_table, warn

    warn(*answer.warnings, prefix="Warning: ")
    if as_json:
        print(answer.model_dump_json(indent=2))
        return
    cells = [_cells(row, answer.sweep) for row in answer.rows]
    header = [title for title in cells[0] if any(row[title] for row in cells)]
    print(_title(answer))
    print_table(header, ([row[title] for title in header] for row in cells))


def _cells(row: "Row", sweep: str | None) -> dict[str, str]:
    return {
        "Method": row.name,
        sweep or "Value": "" if row.value is None else f"{row.value:g}",
        "Accuracy %": f"{row.accuracy}",
        "Minus first row": f"{row.difference:+.2f}" if row.difference else "",
        "Small classes' recall %": f"{row.small_class_recall or ''}",
        "ms an episode": f"{row.ms_per_episode:.2f}",
    }
