"""The reductions of a sentence, listed and counted."""

import itertools
import math
from collections.abc import Iterator

import numpy as np


def count_below(free: int, most: int) -> int:
    """How many ways there are to delete from 1 to `most` of `free` words."""
    return sum(math.comb(free, size) for size in range(1, most + 1))


def more_than(limit: float, free: int, most: int) -> bool:
    """Whether `count_below` is above `limit`, without counting far past it."""
    counts = itertools.accumulate(math.comb(free, size) for size in range(1, most + 1))
    return any(count > limit for count in counts)


def single_deletions(keep: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Deletes each of the `free` words of `keep` by itself."""
    return keep & (np.arange(len(keep)) != np.flatnonzero(free)[:, None])


def distinct(keep: np.ndarray) -> np.ndarray:
    """Keeps one of each reduction, in the order in which they first come."""
    return keep[list({row.tobytes(): at for at, row in enumerate(keep)}.values())]


def reductions_below(
    keep: np.ndarray, free: np.ndarray, most: int, chunk: int = 4096
) -> Iterator[np.ndarray]:
    """Deletes from 1 to `most` of the `free` words of `keep` in every way, the fewest first."""
    for size in range(1, most + 1):
        choices = itertools.combinations(np.flatnonzero(free).tolist(), size)
        while deleted := list(itertools.islice(choices, chunk)):
            masks = np.tile(keep, (len(deleted), 1))
            np.put_along_axis(masks, np.array(deleted), False, 1)
            yield masks
