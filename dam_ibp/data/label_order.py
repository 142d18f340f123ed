"""Notices when a file numbers its classes in another order than the one it was read in."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dam_ibp.data.label_names import NLI_LABELS, classes_of
from dam_ibp.data.label_reader import LabelReader

# Another order fits far better if it gains this share of the rows, and two rows at least.
_FAR_BETTER = 0.2


class OrderCheck:
    """Counts the predictions for each label, from the lines of `--output`."""

    def __init__(self, reader: LabelReader | None, classes: Sequence[str]) -> None:
        self._reader, self._classes = reader, classes
        self._counts: collections.Counter[tuple[str, str]] = collections.Counter()

    def add(self, record: Mapping[str, Any]) -> None:
        self._counts[record["label"], record["prediction"]] += 1

    def warnings(self) -> list[str]:
        if not self._reader or self._reader.integers <= {-1}:
            return []
        labels, integers = self._reader.labels, self._reader.integers
        if integers == {-1, 1}:
            advice = f"If -1 is a class, give --rename_labels=-1:{labels[0]}."
            return [f"The labels are -1 and 1, and -1 was taken for no label. {advice}"]
        total = sum(count for (label, _), count in self._counts.items() if label in labels)
        as_read = self._right(labels, labels)
        rivals = list(self._rivals(labels, integers, as_read + max(2, _FAR_BETTER * total)))
        best = max(rivals, key=lambda order: self._right(labels, order), default=labels)
        if (right := self._right(labels, best)) <= as_read:
            return []
        return [
            f"The integer labels fit another order better: with --labels={','.join(best)} the "
            f"accuracy would be {right / total:.0%}, not {as_read / total:.0%}."
        ]

    def _rivals(
        self, labels: Sequence[str], integers: set[int], far_better: float
    ) -> Iterator[Sequence[str]]:
        two_way = (NLI_LABELS[0], f"not_{NLI_LABELS[0]}")
        is_three_way = len(labels) == 3 and len(classes_of(two_way[1], self._classes)) == 2
        if is_three_way and integers - {-1} == {0, 1}:
            # A class that never occurs is evidence already, so any gain will do.
            yield from (two_way, two_way[::-1])
        hits = [[self._hits(read, meant) for meant in labels] for read in labels]
        if sum(map(max, hits)) >= far_better:
            from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

            order = [labels[index] for index in linear_sum_assignment(hits, maximize=True)[1]]
            if self._right(labels, order) >= far_better:
                yield order

    def _right(self, labels: Sequence[str], order: Sequence[str]) -> int:
        return sum(map(self._hits, labels, order))

    def _hits(self, read: str, meant: str) -> int:
        """How many rows that were `read` as one label would be right if another was `meant`."""
        return sum(self._counts[read, name] for name in classes_of(meant, self._classes))
