"""Sets of reductions. One reduction is a boolean mask `keep` over the units of a text."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from dam_ibp.verify.perturbations.base import Perturbations


@dataclasses.dataclass(frozen=True)
class Reductions(Perturbations):
    """Of a text's `units`, all that are `gone` go, and `min_deleted` to `max_deleted` more.

    >>> [keep.astype(int).tolist() for keep in Reductions(3, (0, 2), max_deleted=2).listed()]
    [[[0, 1, 1], [1, 1, 0]], [[0, 1, 0]]]
    """

    units: int
    deletable: tuple[int, ...]
    max_deleted: int
    min_deleted: int = 1
    gone: tuple[int, ...] = ()

    @classmethod
    def allowed(cls, protected: Sequence[bool], max_deletions: int | None = None) -> "Reductions":
        """Those that delete a unit or more, leave a unit or more, and spare the protected."""
        deletable = tuple(at for at, stays in enumerate(protected) if not stays)
        units = len(protected)
        return cls(units, deletable, min(len(deletable), units - 1, max_deletions or units))

    @classmethod
    def only(cls, units: int, gone: Sequence[int] = ()) -> "Reductions":
        """The one text without `gone`, which may be the full text or the empty one."""
        return cls(units, (), 0, 0, tuple(gone))

    @functools.cached_property
    def root(self) -> np.ndarray:
        """The mask of the units that are not `gone`."""
        return ~_mask(self.units, self.gone)

    @functools.cached_property
    def free(self) -> np.ndarray:
        """The mask of the `deletable` units."""
        return _mask(self.units, self.deletable)

    @property
    def sizes(self) -> range:
        return range(self.min_deleted, self.max_deleted + 1)

    @property
    def most(self) -> int:
        return min(len(self.deletable), self.units - 1)

    def sized(self, fewest: int, most: int) -> "Reductions":
        return dataclasses.replace(self, min_deleted=fewest, max_deleted=most)

    def split(self, unit: int) -> list["Reductions"]:
        """Those that lose a deletable unit, and those that keep it.

        >>> [np.vstack([*half.listed()]).tolist() for half in Reductions(2, (0, 1), 1).split(0)]
        [[[False, True]], [[True, False]]]
        """
        rest = tuple(each for each in self.deletable if each != unit)
        fewer = self.max_deleted - 1, max(self.min_deleted - 1, 0)
        return [
            Reductions(self.units, rest, *fewer, (*self.gone, unit)),
            dataclasses.replace(self, deletable=rest, max_deleted=min(self.max_deleted, len(rest))),
        ]

    def among(self, keys: Iterable[Hashable]) -> np.ndarray:
        rows = [key for key in keys if isinstance(key, bytes)]
        keep = np.frombuffer(b"".join(rows), bool).reshape(len(rows), self.units)
        return keep[self.contains(keep)]

    def contains(self, batch: np.ndarray) -> np.ndarray:
        changed = batch != self.root
        deleted = changed.sum(1)
        in_range = (self.min_deleted <= deleted) & (deleted <= self.max_deleted)
        return in_range & ~changed[:, ~self.free].any(1)

    def covers(self, other: Perturbations) -> bool:
        """Whether all of `other` is in this set, so that a bound on this holds for that."""
        if not (isinstance(other, Reductions) and type(other) is type(self)):
            return False
        more_gone = set(other.gone) - set(self.gone)
        return (
            self.units == other.units
            and set(self.gone) <= set(other.gone)
            and more_gone.union(other.deletable) <= set(self.deletable)
            and self.min_deleted <= len(more_gone) + other.min_deleted
            and len(more_gone) + other.max_deleted <= self.max_deleted
        )

    def more_than(self, limit: float) -> bool:
        counts = (math.comb(len(self.deletable), size) for size in self.sizes)
        return any(count > limit for count in itertools.accumulate(counts))

    def listed(self, chunk: int = 4096) -> Iterator[np.ndarray]:
        for size in self.sizes:
            choices = itertools.combinations(self.deletable, size)
            while deleted := list(itertools.islice(choices, chunk)):
                keep = np.tile(self.root, (len(deleted), 1))
                np.put_along_axis(keep, np.array(deleted, np.intp), False, 1)
                yield keep


def single_deletions(keep: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Deletes each of the `free` units of `keep` by itself."""
    return keep & (np.arange(len(keep)) != np.flatnonzero(free)[:, None])


def distinct(keep: np.ndarray) -> np.ndarray:
    """Keeps one of each reduction, in the order in which they first come."""
    return keep[list({row.tobytes(): at for at, row in enumerate(keep)}.values())]


def _mask(units: int, marked: tuple[int, ...]) -> np.ndarray:
    mask = np.zeros(units, bool)
    mask[list(marked)] = True
    return mask
