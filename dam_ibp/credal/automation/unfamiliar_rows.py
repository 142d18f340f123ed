"""Why a row goes to a person, however sure the classifier is."""

import collections
import dataclasses
import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dam_ibp.credal.tables.columns import Column, EncodedTable, in_use

# In order of precedence.
UNKNOWN_CATEGORY, OUT_OF_RANGE, GAP, TIE, THRESHOLD = REASONS = (
    "unknown_category",
    "out_of_range",
    "gap",
    "tie",
    "threshold",
)

_CAUSES = {
    UNKNOWN_CATEGORY: "a rare or new category",
    OUT_OF_RANGE: "a value far outside the training range",
}
_SHOWN = 5

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class KnownGaps:
    """The missing values that training saw.

    A missing value has no weights to contaminate, so an empty row is among the most robust. That
    says nothing of its accuracy, unless the past rows had such gaps too.

    Attributes:
        variables: those that were missing in some row.
        max_missing: the greatest number that were missing in one row.
    """

    variables: tuple[int, ...]
    max_missing: int

    @classmethod
    def of(cls, table: EncodedTable) -> "KnownGaps":
        missing = table.blank
        return cls(tuple(np.flatnonzero(missing.any(axis=0)).tolist()), int(missing.sum(1).max()))

    def cover(self, table: EncodedTable) -> NDArray[np.bool_]:
        """Returns which rows have only familiar gaps."""
        missing = table.blank
        new = ~np.isin(np.arange(missing.shape[1]), self.variables)
        return ~missing[:, new].any(axis=1) & (missing.sum(axis=1) <= self.max_missing)


def unfamiliar(table: EncodedTable, gaps: KnownGaps | None) -> NDArray[np.object_]:
    """Returns the reason why each row is unlike those of training, or "" if it is like them."""
    gap = ~gaps.cover(table) if gaps else np.zeros(len(table.rows), dtype=bool)
    found = [table.unknown.any(axis=1), table.far.any(axis=1), gap]
    return np.select(found, [UNKNOWN_CATEGORY, OUT_OF_RANGE, GAP], "").astype(object)


class Unfamiliar:
    """Counts unfamiliar cells over the batches of a file, to name their columns at the end."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._names = [column.name for column in in_use(columns)]
        self._counts: collections.Counter[tuple[str, str]] = collections.Counter()

    def add(self, table: EncodedTable) -> "Unfamiliar":
        for reason, cells in ((UNKNOWN_CATEGORY, table.unknown), (OUT_OF_RANGE, table.far)):
            counts = zip(self._names, cells.sum(axis=0).tolist(), strict=True)
            self._counts.update({(name, reason): count for name, count in counts if count})
        return self

    def log(self, noun: str = "rows") -> None:
        """Names the columns that hold back most rows."""
        for (name, reason), count in self._counts.most_common(_SHOWN):
            _logger.info(
                "Column %r: %s not automated, for %s: %d.", name, noun, _CAUSES[reason], count
            )
