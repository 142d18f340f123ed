"""The summary's figures about radii and explanations.

A model that ignores its input has the largest radius of all. So each figure also stands by class,
and beside that of a constant answer.
"""

import collections
from collections.abc import Mapping
from typing import Any

from dam_ibp.data.label_names import is_correct
from dam_ibp.data.tokenizer import MAX_TOKENS


class Radii:
    def __init__(self) -> None:
        self._rows = self._exact = self._longest = 0
        self._labelled: collections.Counter[str] = collections.Counter()
        # The right predictions, by label and radius.
        self._radii: collections.Counter[tuple[str, int]] = collections.Counter()

    def add(self, record: Mapping[str, Any]) -> None:
        if record.get("radius") is None:
            return
        question = record["question"]
        limit = question["max_deletions"] or question["max_edits"]
        longest = limit if isinstance(limit, int) else len(record[f"{question['side']}_tokens"]) - 1
        self._longest = max(self._longest, min(longest, MAX_TOKENS), 1)
        self._rows += 1
        self._exact += record["radius_exact"]
        if record["label"] is not None:
            self._labelled[record["label"]] += 1
        if is_correct(record):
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
