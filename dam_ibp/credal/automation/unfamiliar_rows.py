"""Why a row goes to a person, however sure the classifier is."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from dam_ibp.credal.spn.arrays import Bools
from dam_ibp.credal.tables.columns import EncodedTable

# In order of precedence.
REASONS = ("new_year", "unknown_category", "out_of_range", "gap", "tie", "threshold")
NEW_YEAR, UNKNOWN_CATEGORY, OUT_OF_RANGE, GAP, TIE, THRESHOLD = REASONS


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

    def cover(self, table: EncodedTable) -> Bools:
        """Returns which rows have only familiar gaps."""
        missing = table.blank
        new = ~np.isin(np.arange(missing.shape[1]), self.variables)
        return ~missing[:, new].any(axis=1) & (missing.sum(axis=1) <= self.max_missing)


def unfamiliar(table: EncodedTable, gaps: KnownGaps | None) -> NDArray[np.object_]:
    """Returns the reason why each row is unlike those of training, or "" if it is like them."""
    gap = ~gaps.cover(table) if gaps else np.zeros(len(table.rows), dtype=bool)
    found = [table.new_year, table.unknown.any(axis=1), table.far.any(axis=1), gap]
    return np.select(found, [NEW_YEAR, UNKNOWN_CATEGORY, OUT_OF_RANGE, GAP], "").astype(object)
