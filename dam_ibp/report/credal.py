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
    promises = {(promise["class"], promise["promise"]): promise for promise in summary["promises"]}
    return page.render(
        "credal.html", summary=summary, promises=promises, curves=curves, wilson=wilson
    )


def draw_curves(axes: "Axes", curves: Mapping[str, Sequence[float]]) -> None:
    """Draws accuracy against `curves["coverage"]`, for each ranking that `curves` holds."""
    from matplotlib.ticker import PercentFormatter

    for name, (label, color, style) in _CURVES.items():
        if name in curves:
            axes.plot(
                curves["coverage"], curves[name], style, color=page.COLORS[color], label=label
            )
    axes.set(xlim=(0, 1), xlabel="Share of rows decided, surest first", ylabel="Accuracy on them")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
