"""The plots of a report that are drawn from its summary."""

from collections.abc import Mapping
from typing import Any

from markupsafe import Markup

from dam_ibp.report import page, wording
from dam_ibp.report.plain_text import plain

_CURVES = 6
_RADII = 20


def radii(summary: Mapping[str, Any]) -> Markup:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    worst, others = wording.worst_classes(summary, _CURVES)
    sizes = range(1, len(summary["certified_by_radius"][:_RADII]) + 1)
    noun = wording.words_for(wording.question(summary)).noun
    with page.plot_style():
        figure = Figure(figsize=(4.8, 3.8))
        axes = figure.subplots()
        style: dict[str, Any] = {"marker": "o", "markersize": 3, "clip_on": False}
        lines = [axes.plot(sizes, curve[:_RADII], **style)[0] for curve in worst.values()]
        lines += axes.plot(sizes, summary["certified_by_radius"][:_RADII], "k", lw=2.5, **style)
        lines.append(axes.axhline(summary["constant_accuracy"], c=page.COLORS["grey"], ls="--"))
        axes.set(ylim=(0, 1), xlabel=f"Radius, in {noun}s", ylabel="Right, and proved")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        names = [*map(plain, worst), "all", "a constant answer"]
        title = f"The worst classes. Another {others:,} are left out." if others else None
        figure.legend(lines, names, loc="outside lower center", ncols=2, title=title)
        return page.svg(figure)


def thresholds(summary: Mapping[str, Any]) -> Markup:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    points, noun = summary["by_threshold"], wording.words_for(wording.question(summary)).noun
    curves = {
        "answered": ("Answered", "blue"),
        "fooled": (f"Confidently wrong after a {noun}, at least", "red"),
        "wrong": ("Confidently wrong with no edit", "grey"),
    }
    with page.plot_style():
        figure = Figure(figsize=(4.8, 3.8))
        axes, places = figure.subplots(), [point["threshold"] for point in points]
        for name, (label, color) in curves.items():
            if None not in (shares := [point[name] for point in points]):
                axes.plot(places, shares, ".-", c=page.COLORS[color], label=label, clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Abstain below this probability", ylabel="Share")
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        figure.legend(loc="outside lower center")
        return page.svg(figure)
