"""The figures of a study, as SVG. Each is None while its rows are missing."""

import numpy as np
from matplotlib.figure import Figure

from dam_ibp.report import page
from dam_ibp.reproduce import paper
from dam_ibp.reproduce.groups import Rows, groups

_PANELS = {
    "accuracy": "Accuracy",
    "paper_verified_accuracy": "Verified by the paper's rule\n(dotted: saturated)",
    "verified_accuracy": "Strictly verified",
}
_KEYS = ("step", "saturated", *_PANELS)
_HEADLINES = ("standard", "ibp", "certified")


def curves(rows: Rows) -> str | None:
    """The validations of the runs that follow the paper's recipe, with each one's first seed."""
    shown = [group for group in groups(rows, "curve", "ibp_nofold") if group.follows_the_paper]
    if not shown:
        return None
    with page.plot_style():
        figure = Figure((9, 3.4), layout="constrained")
        for axes, (name, title) in zip(figure.subplots(1, 3), _PANELS.items(), strict=True):
            for group in shown:
                curve = {key: [at[key] for at in group.seeds[0]["curve"]] for key in _KEYS}
                steps, shares = curve["step"], 100 * np.array(curve[name])
                [line] = axes.plot(steps, shares, label=group.title, clip_on=False)
                if name == "paper_verified_accuracy":
                    axes.plot(steps, 100 * np.array(curve["saturated"]), "k:", lw=line.get_lw())
            axes.set_title(title, fontsize=10)
            axes.set(xlabel="step", xlim=(0, None))
            if name != "accuracy":
                axes.set_ylim(0, max(axes.get_ylim()[1], 1))
        figure.axes[0].set_ylabel("% of validation pairs")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return _opaque(figure)


def figure_2(rows: Rows) -> str | None:
    if "snli_standard" not in rows:
        return None
    with page.plot_style():
        figure = Figure((6, 3.4))
        axes = figure.subplots()
        for side, shares in rows["snli_standard"]["deletable_shares"].items():
            axes.plot(np.linspace(0, 100, len(shares)), 100 * np.array(shares), label=side)
        axes.plot(*paper.FIGURE_2_POINT, "kx", label="premise, the paper")
        axes.set(
            title="Standard SNLI model: words that can go without lowering the confidence",
            xlabel="percentile of test pairs",
            ylabel="% of the sentence deleted",
            xlim=(0, 100),
            ylim=(0, 100),
        )
        axes.title.set_fontsize(10)
        axes.legend()
    return _opaque(figure)


def frontier(rows: Rows) -> str | None:
    """Leaves out the paper's other four methods, whose labels would hide the rest."""
    shown = [
        group
        for group in groups(rows, "complete")
        if group.name.partition("_")[2] in _HEADLINES or group.counterpart not in paper.TABLE_1
    ]
    if not shown:
        return None
    with page.plot_style():
        figure = Figure((7.5, 4.6))
        axes = figure.subplots()
        axes.axline((0, 0), slope=1, color=page.COLORS["grey"], linestyle=":", linewidth=1)
        for group in shown:
            shares = [(c["accuracy"], c["certified_accuracy"]) for c in group.parts("complete")]
            x, y = 100 * np.mean(shares, 0)
            color = {"snli": "blue", "mnli": "red"}[group.corpus] if group.flags else "grey"
            axes.plot(x, y, "o", color=page.COLORS[color])
            offset = (0, 5 if group.flags else -11)
            axes.annotate(
                group.title, (x, y), offset, textcoords="offset points", ha="center", size=8
            )
        axes.set(xlabel="accuracy, %", ylabel="certified accuracy, %", xlim=(25, 90), ylim=(-8, 90))
    return _opaque(figure)


def _opaque(figure: Figure) -> str:
    """A page may be shown on a dark background, where the ink would vanish."""
    return str(page.svg(figure)).replace("<svg ", '<svg style="background: white" ', 1)
