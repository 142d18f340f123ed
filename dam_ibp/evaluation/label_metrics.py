"""The summary's figures about radii, explanations and thresholds to abstain at.

A model that ignores its input has the largest radius of all. So each figure also stands by class,
and beside that of a constant answer.
"""

import collections
from collections.abc import Mapping
from typing import Any

import numpy as np

from dam_ibp.data.tokenizer import MAX_TOKENS
from dam_ibp.report import wording
from dam_ibp.report.counts import is_right

_THRESHOLDS = [step / 20 for step in range(20)]


class Radii:
    def __init__(self) -> None:
        self._rows = self._exact = self._longest = 0
        self._labelled: collections.Counter[str] = collections.Counter()
        # The right predictions, by label and radius.
        self._radii: collections.Counter[tuple[str, int]] = collections.Counter()

    def add(self, record: Mapping[str, Any]) -> None:
        if record.get("radius") is None:
            return
        question = wording.question(record)
        limit = question["max_deletions"] or question["max_edits"]
        # A deletion leaves one unit, and every word can be substituted.
        units = len(record[f"{question['side']}_tokens"]) - (limit != "all")
        longest = limit if isinstance(limit, int) else units
        self._longest = max(self._longest, min(longest, MAX_TOKENS), 1)
        self._rows += 1
        self._exact += record["radius_exact"]
        if record["label"] is not None:
            self._labelled[record["label"]] += 1
        if is_right(record):
            has_lost_all = record["radius_exact"] and record["verdict"] == "proved"
            self._radii[record["label"], MAX_TOKENS if has_lost_all else record["radius"]] += 1

    def figures(self, proves: bool) -> dict[str, Any]:
        labelled = self._labelled.total() if proves else 0

        def curve(labels: set[str]) -> list[float]:
            among = sum(self._labelled[label] for label in labels)
            radii = [(radius, n) for (label, radius), n in self._radii.items() if label in labels]
            sizes = range(1, self._longest + 1)
            return [sum(n for radius, n in radii if radius >= size) / among for size in sizes]

        by_class = {label: curve({label}) for label in sorted(self._labelled, key=str)}
        return {
            "radius_exact": self._exact / self._rows if self._rows else None,
            "certified_by_radius": curve(set(self._labelled)) if labelled else None,
            "certified_by_class_and_radius": by_class if labelled else None,
            "labelled_by_class": dict(self._labelled) if labelled else None,
            "constant_accuracy": max(self._labelled.values()) / labelled if labelled else None,
        }


class Explanations:
    def __init__(self) -> None:
        self._by_class: dict[str, collections.Counter[str]] = collections.defaultdict(
            collections.Counter
        )

    def add(self, record: Mapping[str, Any]) -> None:
        if found := record.get("explanation"):
            self._by_class[record["prediction"]].update(
                rows=1,
                size=len(found["kept"]),
                empty=int(not found["kept"]),
                sufficient=int(found["sufficient"]),
                minimal=int(found["minimal"]),
            )

    def figures(self) -> dict[str, Any]:
        def means(counts: collections.Counter[str]) -> dict[str, float]:
            names = ("size", "empty", "sufficient", "minimal")
            return {"rows": counts["rows"], **{n: counts[n] / counts["rows"] for n in names}}

        if not self._by_class:
            return {"explanations": None}
        by_class = {name: means(self._by_class[name]) for name in sorted(self._by_class, key=str)}
        total = sum(self._by_class.values(), collections.Counter[str]())
        return {"explanations": {**means(total), "by_prediction": by_class}}


class Thresholds:
    """What a model would do that abstains below each probability, from the run's own upwards."""

    def __init__(self) -> None:
        self._at = np.empty(0)
        self._reached: dict[str, Any] = dict.fromkeys(("answered", "fooled", "wrong"), 0)
        self._rows = self._labelled = 0

    def add(self, record: Mapping[str, Any]) -> None:
        if record.get("radius") is None:
            return
        if not self._rows:
            lowest = wording.question(record)["abstain_below"] or 0.0
            self._at = np.array([lowest, *(each for each in _THRESHOLDS if each > lowest)])
        right, own = is_right(record), record["probability"]
        # Another label than a wrong one may be the right one, and so is not counted.
        rivals = (record.get("rival_probability"), (record["witness"] or {}).get("probability"))
        rival = None if right is False else max(filter(None, rivals), default=None)
        found = {"answered": own, "fooled": rival, "wrong": own if right is False else None}
        for name, probability in found.items():
            self._reached[name] += self._at <= (-1 if probability is None else probability)
        self._rows += 1
        self._labelled += right is not None

    def figures(self, refutes: bool) -> dict[str, Any]:
        """`fooled` is a lower bound, as it knows only the texts that were scored."""
        among = {"answered": self._rows, "fooled": self._rows, "wrong": self._labelled}
        points = [
            {"threshold": threshold}
            | {name: int(self._reached[name][at]) / n if n else None for name, n in among.items()}
            for at, threshold in enumerate(self._at.tolist())
        ]
        return {"by_threshold": points if points and refutes else None}
