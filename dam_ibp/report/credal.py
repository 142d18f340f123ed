"""The HTML report of a credal classifier, from the summary of its evaluation."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dam_ibp.report import page
from dam_ibp.report.statistics import wilson

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVES = {
    "robustness": ("Network, by robustness", "blue", "-"),
    "probability": ("Network, by probability", "orange", "--"),
    "boosting": ("Boosting, by probability", "green", ":"),
}


def render_report(summary: Mapping[str, Any]) -> str:
    """Returns a page that needs no other file."""
    from matplotlib.figure import Figure

    with page.plot_style():
        # Narrow, so that a phone shows its labels at their full size.
        figure = Figure(figsize=(4.2, 3.9))
        axes = figure.subplots()
        draw_curves(axes, summary["curves"])
        if automated := summary["automated"]:
            point = automated / summary["rows"], summary["automated_correct"] / automated
            axes.plot(*point, "o", color=page.COLORS["red"], label="Automated", clip_on=False)
        figure.legend(loc="outside lower left")
        curves = page.svg(figure)
        figure = Figure(figsize=(4.2, 5.2))
        top, bottom = figure.subplots(2, sharex=True)
        draw_thresholds(top, bottom, summary["against_threshold"])
        figure.legend(loc="outside lower left")
        thresholds = page.svg(figure)
    promises = {(promise["class"], promise["promise"]): promise for promise in summary["promises"]}
    figures = {"curves": curves, "thresholds": thresholds}
    return page.render("credal.html", summary=summary, promises=promises, wilson=wilson, **figures)


def draw_curves(axes: "Axes", curves: Mapping[str, Sequence[float]]) -> None:
    """Draws accuracy against `curves["coverage"]`, for each ranking that `curves` holds."""
    _draw_accuracy(axes, curves["coverage"], curves)
    axes.set(xlim=(0, 1), xlabel="Share of rows decided, surest first", ylabel="Accuracy on them")
    axes.xaxis.set_major_formatter("{x:.0%}")


def draw_thresholds(top: "Axes", bottom: "Axes", found: Mapping[str, Sequence[float]]) -> None:
    """Draws accuracy, and below it the share of rows decided, against a robustness threshold."""
    _draw_accuracy(top, found["threshold"], found)
    top.set(ylabel="Accuracy on as many rows")
    bottom.plot(found["threshold"], found["share"], color=page.COLORS["blue"])
    bottom.set(xlabel="Threshold on robustness", ylabel="Share of rows that reach it", ylim=(0, 1))
    bottom.yaxis.set_major_formatter("{x:.0%}")


def _draw_accuracy(axes: "Axes", x: Sequence[float], curves: Mapping[str, Sequence[float]]) -> None:
    from matplotlib.ticker import PercentFormatter

    for name, (label, color, style) in _CURVES.items():
        if name in curves:
            axes.plot(x, curves[name], style, color=page.COLORS[color], label=label)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
