"""Holds a model's bounds to brute force."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TypeVar

import numpy as np

from dam_ibp.layers.interval import Interval

Word = TypeVar("Word")
Inputs = TypeVar("Inputs")

_MAX_REDUCTIONS = 100_000
_BATCH = 512
# What rounding may add, as a share of the box's size.
_SLACK = {"float64": 1e-9, "float32": 1e-5}


class UnsoundBoundsError(AssertionError):
    """A real deletion left the box that should hold it."""


def check_bounds(
    model: Callable[[Inputs], Interval],
    words: Sequence[Word],
    encode: Callable[[list[list[Word]]], Inputs],
    *,
    max_deletions: int | None = None,
    protected: Collection[int] = (),
) -> int:
    """Runs `model` on every reduction of one sentence, and checks that its box holds them all.

    The words are really taken out, and not masked, so this catches a layer that lets a word see
    its neighbours or its position. Passing shows that the bounds hold for this sentence and these
    weights; it is a test, and no proof for others.

    Args:
        model: maps a batch to an `Interval`.
        words: tokens, numbers or vectors. n of them have `2**n - 2` reductions.
        encode: makes the model's batch from a list of sentences, which all have one length.
        max_deletions: the limit that the model's bounds were built with.
        protected: the positions of the words that the model takes to be protected.

    Returns:
        How many reductions were checked.

    Raises:
        UnsoundBoundsError: names the first reduction that is outside the box.

    >>> from dam_ibp.layers import DeletionSum
    >>> def model(values):
    ...     return DeletionSum()(values, np.ones(values.shape[:2], bool))
    >>> check_bounds(model, [[1.0], [-2.0], [4.0]], np.array)
    6
    """
    deletable = [index for index in range(len(words)) if index not in protected]
    max_deleted = min(len(deletable), len(words) - 1)
    sizes = range(1, min(max_deleted, max_deleted if max_deletions is None else max_deletions) + 1)
    total = sum(math.comb(len(deletable), size) for size in sizes)
    if not 0 < total <= _MAX_REDUCTIONS:
        raise ValueError(
            f"The sentence must have from 1 to {_MAX_REDUCTIONS:,} reductions. Received: "
            f"{len(words)} words, which have {total:,}."
        )

    def run(sentences: list[list[Word]]) -> Interval:
        outputs = model(encode(sentences))
        if not isinstance(outputs, tuple | list) or len(outputs) != len(Interval._fields):
            raise TypeError(f"The model must return an Interval. Received: {outputs!r:.200}.")
        return Interval(*np.broadcast_arrays(*map(np.asarray, outputs)))

    box = run([list(words)])
    if box.nominal.dtype.name not in _SLACK:
        raise ValueError(f"Check a model in float32 or float64. Received: {box.nominal.dtype}.")
    lower, upper = box.lower[0], box.upper[0]
    for batch in _batches(deletable, sizes):
        kept = [[word for at, word in enumerate(words) if at not in gone] for gone in batch]
        values = run(kept).nominal
        slack = _SLACK[values.dtype.name] * (1 + np.abs(values).max())
        outside = ~((lower - slack <= values) & (values <= upper + slack))
        if outside.any():
            row, *output = np.argwhere(outside)[0].tolist()
            at = tuple(output)
            raise UnsoundBoundsError(
                f"Without the words at {list(batch[row])}, output {output} is "
                f"{values[row][at]:.6g}, outside its box [{lower[at]:.6g}, {upper[at]:.6g}]. "
                "Before a Deletion layer, no word's values may depend on other words or on its "
                "position. After it, every plain tensor must be one that no deletion changes."
            )
    return total


def _batches(deletable: list[int], sizes: range) -> Iterator[list[tuple[int, ...]]]:
    for size in sizes:
        choices = itertools.combinations(deletable, size)
        while batch := list(itertools.islice(choices, _BATCH)):
            yield batch
