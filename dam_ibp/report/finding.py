"""One finding, and the counts and examples that it is made from."""

import collections
import dataclasses
import heapq
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

EXAMPLES = 4
_CLASS_PAIRS = 3


class Shown(NamedTuple):
    """An example, the edit to mark in it, as a witness has it, and what that edit does."""

    record: Mapping[str, Any]
    edit: Mapping[str, Any]
    effect: str


class FlippingWord(NamedTuple):
    word: str
    flips: int  # rows whose label changes when it alone is edited
    harm: int
    rows: int  # rows that have it
    classes: list[dict[str, Any]]


@dataclasses.dataclass(frozen=True)
class Finding:
    """Something that `count` rows have, of `among` that could.

    Attributes:
        harm: in how many of them a right and confident prediction becomes confidently wrong.
        is_fault: whether it is so widespread that all of its rows count as harm in the ranking.
    """

    kind: str
    title: str
    count: int
    among: int
    harm: int
    advice: str
    examples: list[Shown]
    words: list[FlippingWord] = dataclasses.field(default_factory=list)
    is_fault: bool = False

    def to_record(self) -> dict[str, Any]:
        names = ("kind", "title", "count", "among", "harm", "advice")
        return {
            **{name: getattr(self, name) for name in names},
            "rows": [each.record["row"] for each in self.examples],
            "words": [each._asdict() for each in self.words],
        }


class Cases:
    """Counts the rows that have a finding, and keeps the most telling."""

    def __init__(self, examples: int = EXAMPLES) -> None:
        self.count = self.harm = self.wrong = 0
        # By the class before and the class after.
        self._flips: collections.Counter[tuple[str, str]] = collections.Counter()
        self._harms: collections.Counter[tuple[str, str]] = collections.Counter()
        self._size, self._best = examples, list[tuple[float, int, int, Shown]]()

    @classmethod
    def of(cls, parts: Iterable["Cases"]) -> "Cases":
        whole = cls()
        for part in parts:
            whole.count, whole.harm = whole.count + part.count, whole.harm + part.harm
            whole._flips.update(part._flips)
            whole._harms.update(part._harms)
            whole._best = heapq.nlargest(EXAMPLES, whole._best + part._best, lambda e: e[:2])
        return whole

    def add(self, shown: Shown, weight: float | None, is_harm: bool = False) -> None:
        self.count += 1
        self.harm += is_harm
        if (after := shown.edit.get("prediction")) is not None:
            self._flips[shown.record["prediction"], after] += 1
            self._harms[shown.record["prediction"], after] += is_harm
        keep = heapq.heappush if len(self._best) < self._size else heapq.heappushpop
        keep(self._best, (weight or 0.0, -shown.record["row"], -self.count, shown))

    def classes(self, most: int = _CLASS_PAIRS) -> list[dict[str, Any]]:
        """Which class flips to which, the most harmful first."""
        pairs = sorted(self._flips, key=lambda pair: (-self._harms[pair], -self._flips[pair]))
        return [
            {"from": pair[0], "to": pair[1], "flips": self._flips[pair], "harm": self._harms[pair]}
            for pair in pairs[:most]
        ]

    def finding(self, kind: str, title: str, among: int, advice: str, **more: Any) -> Finding:
        examples = [each[-1] for each in sorted(self._best, key=lambda e: e[:3], reverse=True)]
        return Finding(kind, title, self.count, among, self.harm, advice, examples, **more)
