"""A report as a picture: curves for a sweep, a scatter for t-SNE, and dots with intervals otherwise."""

from pathlib import Path

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from models.errors import InvalidInput
from models.evaluation.report import ExperimentReport, Point, Role, Row
from models.files import atomic_write

_ACCURACY = "Accuracy, % (95% interval)"
# Marker, area and opacity.
_STYLES: dict[Role, tuple[str, int, float]] = {
    "query": ("o", 22, 0.8),
    "synthetic": (".", 22, 0.35),
    "support": ("s", 70, 1),
    "prototype": ("^", 110, 1),
    "rectified prototype": ("*", 220, 1),
}


def save_plot(report: ExperimentReport, title: str, path: Path) -> None:
    """Draw the report into a file, in the format that its suffix names."""
    height = 6 if report.points else 4.5 if report.sweep else 1.6 + 0.3 * len(report.rows)
    figure = Figure(figsize=(9, height), dpi=150, layout="constrained")
    figure.suptitle(title, fontsize="medium", parse_math=False, wrap=True)
    axes = figure.add_subplot()
    if report.points:
        _scatter(axes, report.points)
    elif report.sweep:
        _curves(axes, report.rows, report.sweep)
    else:
        _dots(axes, report.rows, timed=report.experiment == "time")
    try:
        with atomic_write(path) as partial:
            figure.savefig(partial)
    except OSError as error:
        raise InvalidInput(
            f"Cannot write the plot {str(path)!r}: {error.strerror}. Choose another path."
        ) from error


def _curves(axes: Axes, rows: list[Row], sweep: str) -> None:
    first, *swept = rows
    axes.axhline(first.accuracy.mean, color="grey", linestyle="--", label=first.name)
    for name in dict.fromkeys(row.name for row in swept):
        curve = [
            (row.value, row.accuracy.mean, row.accuracy.half_width or 0) for row in swept if row.name == name
        ]
        values, means, widths = zip(*curve, strict=True)
        axes.errorbar(values, means, widths, marker="o", capsize=3, label=name)
    axes.set(xlabel=sweep, ylabel=_ACCURACY)
    axes.legend()


def _dots(axes: Axes, rows: list[Row], *, timed: bool) -> None:
    names = [row.name for row in rows]
    if timed:
        axes.plot([row.ms_per_episode for row in rows], names, "o")
        axes.set(xscale="log", xlabel="Milliseconds an episode")
    else:
        widths = [row.accuracy.half_width or 0 for row in rows]
        axes.errorbar([row.accuracy.mean for row in rows], range(len(rows)), xerr=widths, fmt="o", capsize=3)
        axes.set(xlabel=_ACCURACY, yticks=range(len(rows)), yticklabels=names)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(alpha=0.3)


def _scatter(axes: Axes, points: list[Point]) -> None:
    labels = list(dict.fromkeys(point.label for point in points))
    palette = colormaps["tab10" if len(labels) <= 10 else "tab20"]
    colours = {label: palette(index % palette.N) for index, label in enumerate(labels)}
    for role, (marker, area, alpha) in _STYLES.items():
        chosen = [point for point in points if point.role == role]
        axes.scatter(
            [point.x for point in chosen],
            [point.y for point in chosen],
            c=[colours[point.label] for point in chosen],
            s=area,
            marker=marker,
            alpha=alpha,
            edgecolors="black" if alpha == 1 else "none",
        )
    keys = [(role, style[0], to_rgba("grey")) for role, style in _STYLES.items()]
    shown = [*keys, *((label, "o", colours[label]) for label in labels[: palette.N])]
    handles = [Line2D([], [], marker=marker, color=colour, linestyle="") for _, marker, colour in shown]
    legend = axes.legend(handles, [name for name, _, _ in shown], loc="upper left", bbox_to_anchor=(1, 1))
    for text in legend.get_texts():
        text.set_parse_math(False)  # a class name with dollar signs is not a formula
    axes.set(xticks=[], yticks=[])
