"""Credal sets: the weights that a sum, or a leaf over categories or bins, may take."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dam_ibp.credal.spn.arrays import Floats
from dam_ibp.files.errors import InputError

_SLACK = 1e-9
# What subtraction leaves of a weight that should be 0. A child that is 1e20 times its siblings
# would turn that into a lower bound far too high.
_RESIDUE = 1e-14


class Vertices:
    """The convex hull of some weight vectors. One vertex makes the weights precise.

    Attributes:
        points: `[vertices, size]`.
        centre: `[size]`, the member that precise queries use: the mean of the vertices.
        lower, upper: `[size]`, the extremes of each weight.
    """

    def __init__(self, points: ArrayLike) -> None:
        points = _probabilities(points, "vertices", ndim=2)
        totals = points.sum(axis=1)
        if (abs(totals - 1) > _SLACK).any():
            raise InputError(f"weights must add up to 1, not {totals[abs(totals - 1).argmax()]}.")
        self.points = points
        self.centre = points.mean(axis=0)
        self.lower, self.upper = points.min(axis=0), points.max(axis=0)

    def candidates(self, rank: NDArray[np.inexact]) -> Floats:
        """Returns members, `[vertices, size, ...]`, among which any weighted sum is least."""
        return self.points.reshape(self.points.shape + (1,) * (rank.ndim - 1))


class Intervals:
    """The weight vectors that add up to 1 and lie between `lower` and `upper`.

    Attributes:
        centre: `[size]`, the member that precise queries use. It lies the same share of the way
            along every interval.
        lower, upper: `[size]`, tightened to what a member can reach.
    """

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        low = _probabilities(lower, "lower weights", ndim=1)
        high = _probabilities(upper, "upper weights", ndim=1)
        if low.shape != high.shape or (low > high + _SLACK).any():
            raise InputError(f"lower weights {low} must pair up with upper weights {high}.")
        if low.sum() > 1 + _SLACK or high.sum() < 1 - _SLACK:
            raise InputError(f"no weights between {low} and {high} add up to 1.")
        high = np.maximum(low, high)
        floor, ceiling = 1 - (high.sum() - high), 1 - (low.sum() - low)
        self.lower = np.where(floor > low + _RESIDUE, np.minimum(floor, high), low)
        self.upper = np.where(ceiling < high - _RESIDUE, np.maximum(ceiling, self.lower), high)
        self._spare = max(0.0, 1 - self.lower.sum())
        self._room = self.upper - self.lower
        share = self._spare / self._room.sum() if self._room.any() else 0.0
        self.centre = self.lower + min(share, 1.0) * self._room

    def candidates(self, rank: NDArray[np.inexact]) -> Floats:
        """Returns the member, `[1, size, ...]`, that gives most weight to the least `rank`."""
        order = np.argsort(rank, axis=0)
        room = self._room[order]
        given = room.cumsum(axis=0) - room
        left = self._spare - given
        fill = np.where((left > _RESIDUE) | (given == 0), np.minimum(left, room), 0)
        weights = np.empty_like(fill)
        np.put_along_axis(weights, order, self.lower[order] + fill, axis=0)
        return weights[None]


CredalSet = Vertices | Intervals


def contaminated(weights: ArrayLike, epsilon: float) -> Intervals:
    """Returns the set `(1 - epsilon) weights + epsilon v`, for any `v` in the simplex."""
    check_epsilon(epsilon)
    kept = (1 - epsilon) * as_set(weights).centre
    return Intervals(kept, np.minimum(kept + epsilon, 1))


def as_set(weights: ArrayLike | CredalSet) -> CredalSet:
    if isinstance(weights, CredalSet):
        return weights
    return Vertices(_probabilities(weights, "weights", ndim=1)[None])


def check_epsilon(epsilon: ArrayLike) -> None:
    values = np.asarray(epsilon, dtype=float)
    if not ((values >= 0) & (values <= 1)).all():
        raise InputError(f"epsilon must be between 0 and 1, not {values}.")


def _probabilities(values: ArrayLike, name: str, ndim: int) -> Floats:
    array = np.array(values, dtype=float)
    if array.ndim != ndim or not array.size:
        raise InputError(f"{name} must be a non-empty {ndim}-D array, not of shape {array.shape}.")
    if not ((array >= 0) & (array <= 1 + _SLACK)).all():
        raise InputError(f"{name} must be between 0 and 1, not {array.tolist()}.")
    return array
