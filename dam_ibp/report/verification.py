"""The page behind `--report`, gathered from a stream of verified examples."""

import bisect
import collections
import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from markupsafe import Markup

from dam_ibp.report import marks, page, plots, wording
from dam_ibp.report.counts import Counts, is_right
from dam_ibp.report.evidence import LabelEvidence
from dam_ibp.report.findings import Findings
from dam_ibp.report.sensitivity import Sensitivity
from dam_ibp.report.statistics import wilson

Record = Mapping[str, Any]

_VERDICTS = ("proved", "violated", "undecided")
_LENGTH_STARTS = (1, 6, 11, 16, 21, 31, 51, 101, 201)
_CALIBRATION_BINS = 10
_EXPLAINED = 20
_CHANGED = 50


@dataclasses.dataclass
class _Bin:
    pairs: int = 0
    correct: int = 0
    probability: float = 0.0


class Report:
    """Takes a run's summary and then its records, and keeps only counts and a few examples."""

    def __init__(self, summary: Record, evidence: LabelEvidence | None = None) -> None:
        self._summary, self._side = summary, summary["side"]
        self._findings, self._sensitivity = Findings(summary, evidence), Sensitivity(self._side)
        self._all = Counts()
        self._groups: dict[str, dict[Any, Counts]] = collections.defaultdict(
            lambda: collections.defaultdict(Counts)
        )
        self._reasons: collections.Counter[tuple[str, str]] = collections.Counter()
        self._bins = [_Bin() for _ in range(_CALIBRATION_BINS)]
        self._explained: list[Record] = []
        self._changed: dict[str, list[Record]] = collections.defaultdict(list)

    def add(self, record: Record) -> None:
        label, verdict = record.get("label"), record.get("verdict")
        for change in filter(None, map(record.get("baseline", {}).get, ("change", "gain"))):
            if len(self._changed[change]) < _CHANGED:
                self._changed[change].append(record)
        self._findings.add(record)
        if wording.is_outside_target(record):
            return
        if record.get("explanation") and len(self._explained) < _EXPLAINED:
            self._explained.append(record)
        is_correct = is_right(record)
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

    def html(self) -> str:
        summary, side = self._summary, self._side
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
            findings=self._findings.ranked(),
            explained=self._explained,
            changed=dict(self._changed),
            radii=plots.radii(summary) if summary.get("certified_by_radius") else None,
            thresholds=plots.thresholds(summary) if summary.get("by_threshold") else None,
            marks=marks,
            asked=wording.question(summary),
            wording=wording,
            wilson=wilson,
        )


def _length_range(index: int) -> str:
    start = _LENGTH_STARTS[index - 1]
    if index == len(_LENGTH_STARTS):
        return f"{start} or more"
    return f"{start} to {_LENGTH_STARTS[index] - 1}"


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
