"""The page behind `--report`, gathered from a stream of verified examples."""

import bisect
import collections
import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from dam_ibp.data import label_names
from dam_ibp.report import page, wording
from dam_ibp.report.findings import Finding
from dam_ibp.report.plain_text import plain
from dam_ibp.report.sensitivity import Sensitivity
from dam_ibp.report.statistics import wilson

Record = Mapping[str, Any]

_VERDICTS = ("proved", "violated", "undecided")
_LENGTH_STARTS = (1, 6, 11, 16, 21, 31, 51, 101, 201)
_CALIBRATION_BINS = 10
_EXPLAINED = 20
_CHANGED = 50
_CURVES = 6
_RADII = 20


@dataclasses.dataclass
class _Tally:
    """Counts for one group of pairs. The last four are among its labelled pairs."""

    pairs: int = 0
    verdicts: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    labelled: int = 0
    correct: int = 0
    certified: int = 0
    unrefuted: int = 0
    proved_but_wrong: int = 0

    def add(self, verdict: str | None, is_correct: bool | None) -> None:
        self.pairs += 1
        if verdict:
            self.verdicts[verdict] += 1
        self.labelled += is_correct is not None
        self.proved_but_wrong += verdict == "proved" and is_correct is False
        if is_correct:
            self.correct += 1
            self.certified += verdict == "proved"
            self.unrefuted += verdict != "violated"


@dataclasses.dataclass
class _Bin:
    pairs: int = 0
    correct: int = 0
    probability: float = 0.0


class Report:
    """Takes `--output` records one at a time, and keeps only counts and a few examples."""

    def __init__(self, side: str) -> None:
        self._side, self._sensitivity = side, Sensitivity(side)
        self._all = _Tally()
        self._groups: dict[str, dict[Any, _Tally]] = collections.defaultdict(
            lambda: collections.defaultdict(_Tally)
        )
        self._reasons: collections.Counter[tuple[str, str]] = collections.Counter()
        self._bins = [_Bin() for _ in range(_CALIBRATION_BINS)]
        self._explained: list[Record] = []
        self._changed: dict[str, list[Record]] = collections.defaultdict(list)

    def add(self, record: Record) -> None:
        label, verdict = record.get("label"), record.get("verdict")
        change = record.get("baseline", {}).get("change")
        if change and len(self._changed[change]) < _CHANGED:
            self._changed[change].append(record)
        if wording.is_outside_target(record):
            return
        if record.get("explanation") and len(self._explained) < _EXPLAINED:
            self._explained.append(record)
        is_correct = label_names.is_correct(record)
        keys = {
            "label": label,
            "prediction": record["prediction"],
            "verdict": verdict,
            "length": bisect.bisect(_LENGTH_STARTS, len(record[f"{self._side}_tokens"])),
        }
        self._sensitivity.add(record)
        self._all.add(verdict, is_correct)
        for grouping, key in keys.items():
            self._groups[grouping][key].add(verdict, is_correct)
        if verdict and record.get("reason"):
            self._reasons[verdict, record["reason"]] += 1

        probability = record["probability"]
        if is_correct is not None and probability is not None and math.isfinite(probability):
            chosen = self._bins[min(int(probability * _CALIBRATION_BINS), _CALIBRATION_BINS - 1)]
            chosen.pairs += 1
            chosen.correct += is_correct
            chosen.probability += probability

    def html(self, summary: Record, findings: Sequence[Finding]) -> str:
        """Returns the page for the records added so far, and for their `--summary`."""
        side = self._side
        classes = self._groups["label" if self._all.labelled else "prediction"]
        lengths = self._groups["length"]
        bins = [each for each in self._bins if each.pairs]
        miscalibrated = sum(abs(each.correct - each.probability) for each in bins)
        return page.render(
            "verification.html",
            summary=collections.defaultdict(lambda: None, summary),
            side=side,
            total=self._all,
            by_verdict={name: self._groups["verdict"][name] for name in _VERDICTS},
            by_class=[
                ("(no label)" if name is None else name, classes[name])
                for name in sorted(classes, key=lambda name: (name is None, name))
            ],
            by_length=[(_length_range(index), lengths[index]) for index in sorted(lengths)],
            reasons=self._reasons.most_common(),
            sensitivity=self._sensitivity,
            deletable=self._sensitivity.deletable_plot(),
            calibration=_calibration_plot(bins) if bins else None,
            calibration_error=miscalibrated / max(sum(each.pairs for each in bins), 1),
            findings=findings,
            explained=self._explained,
            changed=dict(sorted(self._changed.items(), key=lambda item: "undecided" in item[0])),
            radii=_radius_plot(summary) if summary.get("certified_by_radius") else None,
            asked=wording.question(summary),
            wording=wording,
            wilson=wilson,
        )


def _length_range(index: int) -> str:
    start = _LENGTH_STARTS[index - 1]
    if index == len(_LENGTH_STARTS):
        return f"{start} or more"
    return f"{start} to {_LENGTH_STARTS[index] - 1}"


def _radius_plot(summary: Record) -> Markup:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    worst, others = wording.worst_classes(summary, _CURVES)
    sizes = range(1, len(summary["certified_by_radius"][:_RADII]) + 1)
    with page.plot_style():
        figure = Figure(figsize=(4.2, 3.8))
        axes = figure.subplots()
        style: dict[str, Any] = {"marker": "o", "markersize": 3, "clip_on": False}
        lines = [axes.plot(sizes, curve[:_RADII], **style)[0] for curve in worst.values()]
        lines += axes.plot(sizes, summary["certified_by_radius"][:_RADII], "k", lw=2.5, **style)
        lines.append(axes.axhline(summary["constant_accuracy"], c=page.COLORS["grey"], ls="--"))
        axes.set(ylim=(0, 1), xlabel="Radius", ylabel="Right, and proved")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        names = [*map(plain, worst), "all", "a constant answer"]
        title = f"The worst classes. Another {others:,} are left out." if others else None
        figure.legend(lines, names, loc="outside lower center", ncols=2, title=title)
        return page.svg(figure)


def _calibration_plot(bins: list[_Bin]) -> Markup:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    claimed = [each.probability / each.pairs for each in bins]
    right = [each.correct / each.pairs for each in bins]
    lows, highs = zip(*(wilson(each.correct, each.pairs) for each in bins), strict=True)
    with page.plot_style():
        figure = Figure(figsize=(4.8, 3.4))
        axes = figure.subplots()
        axes.axline((0, 0), (1, 1), color=page.COLORS["grey"], linestyle="--", linewidth=1)
        axes.vlines(claimed, lows, highs, color=page.COLORS["blue"], alpha=0.45, linewidth=2)
        axes.plot(claimed, right, marker="o", markersize=5, clip_on=False)
        axes.set(xlim=(max(claimed[0] - 0.1, 0), 1), ylim=(0, 1))
        axes.set(xlabel="Probability given to the prediction", ylabel="Share that is right")
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        return page.svg(figure)
