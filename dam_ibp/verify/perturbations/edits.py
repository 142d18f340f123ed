"""Sets of edited strings, and those of them whose edits are chosen from places in the text."""

import abc
import bisect
import dataclasses
import functools
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from dam_ibp.verify.perturbations.base import Edit, Edited, Perturbations, as_batch

# Several ways can make one string, as in "aa" without either letter. That is seldom most of them.
_MOST_WAYS = 3


@dataclasses.dataclass(frozen=True, kw_only=True)
class EditedTexts(Perturbations):
    """Those that `fewest` to `max_edits` edits make of the user's `text`."""

    text: str
    max_edits: int
    fewest: int = 1

    @abc.abstractmethod
    def of_size(self, size: int) -> Iterator[Edited]:
        """Yields every one that so many edits make. A string may come more than once."""

    @property
    def sizes(self) -> range:
        return range(self.fewest, self.max_edits + 1)

    def sized(self, fewest: int, most: int) -> Self:
        return dataclasses.replace(self, fewest=fewest, max_edits=most)

    def listed(self, chunk: int = 4096) -> Iterator[np.ndarray]:
        for each in map(self.of_size, self.sizes):
            while len(batch := as_batch(itertools.islice(each, chunk))):
                yield batch

    def contains(self, batch: np.ndarray) -> np.ndarray:
        return np.fromiter((each.size in self.sizes for each in batch), bool, len(batch))

    def among(self, keys: Iterable[Hashable]) -> np.ndarray:
        return as_batch(key for key in keys if isinstance(key, Edited) and key.size in self.sizes)


class Site(NamedTuple):
    """A span of the text, and what one edit may put there. An empty span can take several."""

    start: int
    end: int
    choices: Sequence[str]


@dataclasses.dataclass(frozen=True, kw_only=True)
class SiteEdits(EditedTexts):
    """Each edit takes one choice of one of the `sites`, and no two edits overlap."""

    @property
    @abc.abstractmethod
    def sites(self) -> Sequence[Site]:
        """In the order of their spans."""

    def allows(self, edits: Sequence[Edit]) -> bool:
        """Whether these edits, which are in order and do not overlap, may be made together."""
        return True

    def made(self, edits: Iterable[Edit]) -> Edited | None:
        """The text with some of the sites' edits, in any order. None if they do not go together."""
        ordered = sorted(edits, key=lambda edit: edit[:2])
        is_apart = all(one.end <= other.start for one, other in itertools.pairwise(ordered))
        return Edited.of(self.text, ordered) if is_apart and self.allows(ordered) else None

    def of_size(self, size: int) -> Iterator[Edited]:
        for sites in self._chains(size):
            choices = ([Edit(start, end, new) for new in each] for start, end, each in sites)
            for edits in filter(self.allows, itertools.product(*choices)):
                yield Edited.of(self.text, edits)

    def more_than(self, limit: float) -> bool:
        # ways[i]: in how many ways the edits so far can all be made from site i on.
        ways, total = [1] * (len(self.sites) + 1), 0
        for size in range(1, self.max_edits + 1):
            here = [len(s.choices) * ways[n] for s, n in zip(self.sites, self._next, strict=True)]
            ways = [*itertools.accumulate(reversed(here), initial=0)][::-1]
            total += ways[0] * (size >= self.fewest)
            if total > _MOST_WAYS * limit:
                return True
        if total <= limit:
            return False
        different = set[str]()
        for batch in self.listed():
            different.update(each.text for each in batch)
            if len(different) > limit:
                return True
        return False

    @functools.cached_property
    def _next(self) -> list[int]:
        """For each site, the first that the next edit may take."""
        starts = [site.start for site in self.sites]
        return [bisect.bisect_left(starts, site.end) for site in self.sites]

    def _chains(self, size: int) -> Iterator[tuple[Site, ...]]:
        """Every choice of so many sites, from left to right."""
        stack: list[tuple[tuple[Site, ...], int]] = [((), 0)]
        while stack:
            chosen, first = stack.pop()
            if len(chosen) == size:
                yield chosen
            elif size - len(chosen) <= self._room[first]:
                places = reversed(range(first, len(self.sites)))
                stack += (((*chosen, self.sites[at]), self._next[at]) for at in places)

    @functools.cached_property
    def _room(self) -> list[float]:
        """How many edits can be made from each site on."""
        room = [0.0] * (len(self.sites) + 1)
        for at in reversed(range(len(self.sites))):
            with_it = np.inf if self._next[at] <= at else 1 + room[self._next[at]]
            room[at] = max(room[at + 1], with_it)
        return room

    @property
    def most(self) -> float:
        return self._room[0]
