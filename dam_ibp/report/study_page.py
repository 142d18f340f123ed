"""The tables and figures of a study, as Markdown and SVG, from its rows' summaries."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.figure import Figure

from dam_ibp.report import page, paper
from dam_ibp.report.statistics import wilson

Rows: TypeAlias = Mapping[str, Mapping[str, Any]]

_TITLES = {
    **paper.METHODS,
    "ibp_nofold": "IBP, for the paper's bound",
    "ibp_paper_hinge": "IBP, the paper's loss",
    "certified": "Worst deletions",
    "constant": "Constant",
    "hypothesis_only": "Hypothesis only",
    "mnli_hypothesis_only": "Hypothesis only, MNLI",
    "word_count": "Word count",
}
_HYPOTHESIS_ONLY = {"snli": "control_hypothesis_only", "mnli": "control_mnli_hypothesis_only"}
_FRONTIER = (
    *("standard", "ibp", "certified"),
    *("constant", "hypothesis_only", "mnli_hypothesis_only", "word_count"),
)
_NONE = "\N{EN DASH}"


def files(rows: Rows) -> dict[str, str]:
    """Returns the text of each file by its name. A part whose rows are missing is left out."""
    real = {name: row for name, row in rows.items() if "training" in row}
    parts = [
        "# Tables and figures",
        "Written by `python -m dam_ibp.reproduce` from the summaries in `rows/`. Figures are "
        "percent of test pairs, with 95% Wilson intervals in brackets. The intervals cover the "
        "choice of pairs, and not that of the seed.",
        *_table_1(real),
        *_by_class(rows),
        *_table_2(rows),
        *_table_3(real),
    ]
    figures = {}
    if "snli_standard" in rows:
        figures["figure_2.svg"] = _figure_2(rows["snli_standard"]["deletable_shares"])
        parts += ["## Figure 2: how much can go", "![Deletable share by percentile](figure_2.svg)"]
    frontier = {
        name: row
        for name, row in rows.items()
        if name.partition("_")[2] in _FRONTIER and "complete" in row
    }
    if frontier:
        figures["frontier.svg"] = _frontier_plot(frontier)
        parts += _frontier(frontier)
    return {"README.md": "\n\n".join([*parts, *_runs(rows)]) + "\n", **figures}


def _table_1(rows: Rows) -> list[str]:
    lines = []
    for name, row in sorted(rows.items(), key=lambda item: item[0].startswith("mnli")):
        if "_seed" in name:
            continue
        ibp, complete = row["ibp"], row.get("complete")
        theirs = [f"{x:.2f}" for x in _in_the_paper(name)] or [_NONE] * 3
        accuracy, verified, beam = theirs
        lines.append(
            (
                _marked_title(name, row),
                *(_share(row["ibp_nofold"], "certified_accuracy"), verified),
                *(_share(ibp, "accuracy"), accuracy),
                *(_share(row.get("beam"), "unrefuted_accuracy"), beam),
                _share(ibp, "certified_accuracy"),
                _percent(ibp["certified_accuracy"] + ibp["correct_ties"] / ibp["labelled"]),
                _share(complete, "certified_accuracy"),
                _percent(complete and complete["over_budget"] / complete["pairs"]),
            )
        )
    header = (
        "Model|Verified by `ibp --nofold`|paper|Accuracy|paper|Unrefuted by `beam`|paper"
        "|Verified by `ibp`|with ties|Certified by `complete`|over budget"
    )
    return [
        "## Table 1: the training methods",
        "`ibp --nofold` is the paper's own bound, so the first two columns compare like with "
        "like. Ties do not count. A dagger marks a training recipe of our own.",
        _markdown(header, lines),
    ]


def _by_class(rows: Rows) -> list[str]:
    lines = []
    for name, row in sorted(rows.items(), key=lambda item: (item[0].startswith("mnli"), item[0])):
        if "_ibp" not in name or "certified_by_class" not in row["ibp_nofold"]:
            continue
        figures, control = row["ibp_nofold"], rows.get(_HYPOTHESIS_ONLY[name.partition("_")[0]])
        lines.append(
            (
                _marked_title(name, row),
                str(row["training"]["flags"]["seed"]),
                _share(figures, "certified_accuracy"),
                *map(_percent, figures["certified_by_class"].values()),
                _share(figures, "accuracy"),
                _share(control["complete"], "accuracy") if control else _NONE,
            )
        )
    if not lines:
        return []
    header = (
        "Model|Seed|Verified by `ibp --nofold`|entailment|neutral|contradiction|Accuracy"
        "|Accuracy without the premise"
    )
    return [
        "## The IBP rows by class and by seed",
        "The three classes add up to the verified accuracy. The last column is that of a standard "
        "model that sees only the hypothesis.",
        _markdown(header, lines),
    ]


def _in_the_paper(name: str) -> Sequence[float]:
    return paper.TABLE_1.get(name.removesuffix("_paper_hinge").removesuffix("_nofold"), ())


def _table_2(rows: Rows) -> list[str]:
    if "snli_ibp" not in rows:
        return []
    row = rows["snli_ibp"]
    lines = [
        (
            f"`{verifier}`",
            f"{figures['seconds']:,.2f}",
            f"{paper.TABLE_2[verifier]:,}" if verifier in paper.TABLE_2 else _NONE,
            *(_percent(figures[verdict]) for verdict in ("proved", "violated", "undecided")),
        )
        for verifier, figures in row["timings"].items()
    ]
    return [
        "## Table 2: the cost of each verifier",
        f"The SNLI IBP model on {row['timings']['none']['pairs']} pairs ({row['hardware']}). The "
        "paper ran one pair at a time on a GPU.",
        _markdown("Verifier|Seconds|paper|Proved|Violated|Undecided", lines),
    ]


def _table_3(rows: Rows) -> list[str]:
    lines, pairs = [], 0
    for name in filter(rows.__contains__, paper.TABLE_3):
        short, line = rows[name]["short_premises"], [_title(name)]
        for (verifier, figures), theirs in zip(short.items(), paper.TABLE_3[name], strict=True):
            figure = "unrefuted_accuracy" if verifier == "beam" else "certified_accuracy"
            line += [_share(figures, figure), f"{theirs:.2f}"]
            pairs = figures["pairs"]
        lines.append(line)
    if not lines:
        return []
    return [
        "## Table 3: short premises",
        f"The {pairs:,} pairs of the sample whose premise has at most 12 tokens.",
        _markdown("Model|`ibp`|paper|`oracle`|paper|`beam`|paper", lines),
    ]


def _frontier(rows: Rows) -> list[str]:
    lines: list[Sequence[str]] = []
    for name, row in rows.items():
        whole, half = row.get("ibp", row["complete"]), row["half_deleted"]
        hard, complete = whole["hard"], row["complete"]
        lines.append(
            (
                _title(name),
                _percent(whole["accuracy"]),
                _share(complete, "certified_accuracy"),
                _percent(complete["unrefuted_accuracy"]),
                *_calibration(whole),
                _percent(hard and hard["accuracy"]),
                _percent(complete["hard"] and complete["hard"]["certified_accuracy"]),
                *_calibration(hard),
                f"{half['probability_before']:.2f} to {half['probability_after']:.2f}",
                _percent(half["same_label"]),
            )
        )
    for name in ("snli_ibp", "mnli_ibp"):
        figures = [f"{x:.2f}" for x in paper.TABLE_1[name]]
        lines.append((f"{_title(name)} (the paper)", *figures, *[_NONE] * 8))
    header = (
        "Model|Accuracy|Certified|Unrefuted|NLL|AUROC|Hard: accuracy|certified|NLL|AUROC"
        "|Half deleted: mean probability|same label"
    )
    return ["## The frontier", _markdown(header, lines), "![The frontier](frontier.svg)"]


def _runs(rows: Rows) -> list[str]:
    lines = []
    for name, row in rows.items():
        trained = [_NONE] * 5
        if run := row.get("training"):
            trained = [
                f"{run['steps']:,}",
                f"{run['validation']['step']:,}",
                _NONE if run["flags"]["method"] == "standard" else f"{run['loss_weight']:g}",
                f"{run['seconds'] / 60:.1f}",
                f"{run['training_pairs']:,}",
            ]
        pairs = (f"{row[v]['pairs']:,}" if v in row else _NONE for v in ("ibp", "beam", "complete"))
        budget = row.get("complete", {}).get("budget")
        lines.append(
            (
                f"`{name}`",
                *trained,
                " / ".join(pairs),
                f"{budget:,}" if budget else _NONE,
                row.get("commit") or _NONE,
                row.get("processor") or _NONE,
            )
        )
    header = (
        "Row|Steps of the last stage|Step chosen|Loss weight|Its minutes|Training pairs"
        "|Test pairs: `ibp` / `beam` / `complete`|Budget of `complete`|Commit|Processor"
    )
    return ["## The runs", _markdown(header, lines)]


def _figure_2(curves: Mapping[str, Sequence[float]]) -> str:
    with page.plot_style():
        figure = Figure((6, 3.4))
        axes = figure.subplots()
        for side, shares in curves.items():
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


def _frontier_plot(rows: Rows) -> str:
    points = [
        (
            name,
            100 * row.get("ibp", row["complete"])["accuracy"],
            100 * row["complete"]["certified_accuracy"],
            "o",
        )
        for name, row in rows.items()
    ]
    points += [(name, *paper.TABLE_1[name][:2], "x") for name in ("snli_ibp", "mnli_ibp")]
    colors = {"snli": "blue", "mnli": "red", "control": "grey"}
    with page.plot_style():
        figure = Figure((7.5, 4.6))
        axes = figure.subplots()
        axes.axline((0, 0), slope=1, color=page.COLORS["grey"], linestyle=":", linewidth=1)
        for name, accuracy, certified, marker in points:
            color = page.COLORS[colors[name.partition("_")[0]]]
            axes.plot(accuracy, certified, marker, color=color)
            label = _title(name) + (" (the paper)" if marker == "x" else "")
            rise = -11 if name.startswith("control") else 5
            axes.annotate(
                label,
                (accuracy, certified),
                (0, rise),
                textcoords="offset points",
                ha="center",
                fontsize=8,
            )
        axes.set(xlabel="accuracy, %", ylabel="certified accuracy, %", xlim=(25, 90), ylim=(-8, 90))
    return _opaque(figure)


def _opaque(figure: Figure) -> str:
    """A page may be shown on a dark background, where the ink would vanish."""
    return str(page.svg(figure)).replace("<svg ", '<svg style="background: white" ', 1)


def _title(name: str) -> str:
    group, _, method = name.partition("_seed")[0].partition("_")
    return f"{'Control' if group == 'control' else group.upper()}: {_TITLES[method]}"


def _marked_title(name: str, row: Mapping[str, Any]) -> str:
    flags = row["training"]["flags"]
    ours = flags["method"] in ("ibp", "worst_deletions") and flags["hinge"] != "probability"
    return _title(name) + (" \N{DAGGER}" if ours else "")


def _percent(share: float | None) -> str:
    return _NONE if share is None else f"{100 * share:.1f}"


def _share(figures: Mapping[str, Any] | None, name: str) -> str:
    if figures is None or figures[name] is None:
        return _NONE
    low, high = wilson(round(figures[name] * figures["labelled"]), figures["labelled"])
    return f"{_percent(figures[name])} ({_percent(low)}\N{EN DASH}{_percent(high)})"


def _calibration(figures: Mapping[str, Any] | None) -> list[str]:
    values = [figures and figures[name] for name in ("nll", "confidence_auroc")]
    return [_NONE if value is None else f"{value:.3f}" for value in values]


def _markdown(header: str, lines: Iterable[Sequence[str]]) -> str:
    names = header.split("|")
    rule = ["---", *["---:"] * (len(names) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (names, rule, *lines))
