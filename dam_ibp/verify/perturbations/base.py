"""What every set of perturbations has, whatever its edit.

A batch of perturbations is an array. For deletions it holds masks, `[reductions, units]`, which a
model can score and bound without making their strings. For any other edit it holds `Edited` texts.
"""

import abc
import dataclasses
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np


class Edit(NamedTuple):
    """Puts `text` in place of the characters from `start` to `end` of the user's string."""

    start: int
    end: int
    text: str


@dataclasses.dataclass(frozen=True, slots=True)
class Edited:
    """A string, and one way to make it. Two that spell the same are equal.

    Attributes:
        lost: how many of the last units a truncation has cut, each of which counts as an edit.
    """

    text: str
    edits: tuple[Edit, ...] = dataclasses.field(compare=False)
    lost: int = dataclasses.field(default=0, compare=False)

    @property
    def size(self) -> int:
        return self.lost or len(self.edits)

    @classmethod
    def of(cls, text: str, edits: Sequence[Edit]) -> "Edited":
        """Applies edits that are in the order of the text, and do not overlap.

        >>> Edited.of("a cat", [Edit(0, 0, "A"), Edit(3, 4, "u")]).text
        'Aa cut'
        """
        pieces, done = list[str](), 0
        for start, end, new in edits:
            pieces += text[done:start], new
            done = end
        return cls("".join(pieces) + text[done:], tuple(edits))


class Perturbations(abc.ABC):
    """The texts that some number of edits of one kind make from one text. It is a value."""

    @property
    @abc.abstractmethod
    def sizes(self) -> range:
        """The numbers of edits."""

    @property
    @abc.abstractmethod
    def most(self) -> float:
        """How many edits the text has room for, whatever this set allows."""

    @abc.abstractmethod
    def sized(self, fewest: int, most: int) -> Self: ...

    @abc.abstractmethod
    def more_than(self, limit: float) -> bool:
        """Whether there are more than `limit`, without counting far past it."""

    @abc.abstractmethod
    def listed(self, chunk: int = 4096) -> Iterator[np.ndarray]:
        """Yields every one, in batches, the fewest edits first."""

    @abc.abstractmethod
    def contains(self, batch: np.ndarray) -> np.ndarray:
        """Marks the members of a batch of this set's own kind."""

    @abc.abstractmethod
    def among(self, keys: Iterable[Hashable]) -> np.ndarray:
        """The batch of the members that have one of these `keys_of`."""


def as_batch(texts: Iterable[Edited]) -> np.ndarray:
    return np.fromiter(texts, object)


def is_masks(batch: np.ndarray) -> bool:
    return batch.dtype != object


def keys_of(batch: np.ndarray) -> list[Hashable]:
    return list(map(bytes, batch) if is_masks(batch) else batch)
