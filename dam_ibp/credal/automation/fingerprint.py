"""Recognises the rows that a model was fitted on, without keeping them."""

from typing import NamedTuple, Self

import numpy as np

from dam_ibp.credal.automation.holdout import row_hashes
from dam_ibp.credal.spn.arrays import Floats, Ints

BUCKETS = 1024


class Fingerprint(NamedTuple):
    """A count sketch of some labelled rows, whatever their order and the format of their file.

    Attributes:
        sums: each different row adds 1 or -1 to one of them, as its hash decides.
        repeated: the share of rows that have a twin. So many new rows may match by chance.
        digest: of all the rows, for a table in which nearly every row has a twin.
    """

    sums: Floats
    repeated: float
    digest: str

    @classmethod
    def of(cls, rows: Floats, labels: Ints) -> Self:
        hashes = row_hashes(np.c_[rows, labels])
        keys, counts = np.unique(hashes, return_counts=True)
        sums = np.bincount((keys % BUCKETS).astype(int), np.where(keys >> 63, 1, -1), BUCKETS)
        repeated = counts[counts > 1].sum() / len(hashes)
        return cls(sums.astype(float), float(repeated), f"{hashes.sum():x}")

    def overlaps(self, new: Self) -> bool:
        """Whether a tenth or more of the `new` rows are surely these rows, and not by chance."""
        own, others, shared = self.sums @ self.sums, new.sums @ new.sums, self.sums @ new.sums
        noise = 5 + 5 * np.sqrt(own * others / BUCKETS)
        return self.digest == new.digest or bool(shared - noise > (self.repeated + 0.1) * others)
