"""The `tight` interval bound in NumPy, which the complete verifier tries first.

It is a copy of what the Keras layers do, so that an answer needs no TensorFlow. A test holds the
two to each other. Pairs go through the layers together, which spreads the cost of each call.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.models.dam.arithmetic import product, softmax, softplus
from dam_ibp.models.dam.rounding import Rounding, error_of_bounds
from dam_ibp.models.dam.tail import Activations, AlignedPair, Dense, Tail
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.perturbations.reductions import Reductions

# Interval arithmetic takes a centre and a radius, and two ends from them.
_STEPS = 4
# An end that comes from a difference is widened by this share of the terms that cancel in it.
_OUTWARD = 2.0**-40
_CACHED_ROWS = 96


class IntervalBound(NamedTuple):
    """Boxes that hold H's outputs on some reductions of one pair."""

    reductions: Reductions
    hidden: np.ndarray  # the upper ends of H's first outputs, [units]
    lower: np.ndarray  # the box of H's last outputs, [units]
    upper: np.ndarray
    attends: bool  # whether the boxes depend on the attention scores
    fold: bool  # whether to bound differences of logits, and not each by itself
    error: float = np.nan  # of the log-odds that they give, which `with_errors` fills in

    @np.errstate(all="ignore")
    def of_goal(self, goal: Goal, last: Dense) -> float:
        """The log-odds rise with each margin `z_target - z_rival`, so bounds on those give one."""
        targets, rivals = list(goal.targets), list(goal.rivals)
        own, others = last.kernel[:, targets], last.kernel[:, rivals]
        widths = np.abs(own - others) if self.fold else np.abs(own) + np.abs(others)
        center = last((self.upper + self.lower) / 2)
        margins = center[targets] - center[rivals] + np.abs(self.upper - self.lower) / 2 @ widths
        upper = -np.logaddexp.reduce(-margins) + self.error
        return float(upper) if np.isfinite(margins).all() else np.nan


@np.errstate(all="ignore")
def with_errors(
    tail: Tail, bounds: Sequence[IntervalBound], roundings: Sequence[Rounding]
) -> list[IntervalBound]:
    rounding = Rounding.of_group(roundings)
    hidden, features = np.array([(each.hidden, each.upper) for each in bounds]).swapaxes(0, 1)
    moved = rounding.most_moved * [[each.attends] for each in bounds]
    peaks = Activations(rounding.largest_compared(), hidden, features)
    errors = error_of_bounds(tail, rounding, peaks, moved, _STEPS).tolist()
    return [each._replace(error=error) for each, error in zip(bounds, errors, strict=True)]


@np.errstate(all="ignore")
def tight_bounds(
    tail: Tail, pairs: Sequence[AlignedPair], sets: Sequence[Reductions], attends: bool, fold: bool
) -> list[IntervalBound]:
    """For sets that have some reduction, and no word `gone`.

    `attends` makes the box of beta exact, and is for sets of single deletions alone.
    """
    boxes = [_boxes(*each, attends) for each in zip(pairs, sets, strict=True)]
    (_, hiddens), (lowers, uppers) = _through_the_tail(tail, pairs, boxes)
    ends = zip(sets, hiddens, lowers, uppers, strict=True)
    return [IntervalBound(*each, attends, fold) for each in ends]


@np.errstate(all="ignore")
def full_logits(tail: Tail, pairs: Sequence[AlignedPair]) -> np.ndarray:
    """A second forward pass: full pairs, sent through the bound's code as boxes of no width."""
    boxes = [(softmax(each.scores[None]) @ each.values, each.terms.sum(0)[None]) for each in pairs]
    _, [features] = _through_the_tail(tail, pairs, boxes)
    return tail.classify(features)


def _boxes(
    pair: AlignedPair, reductions: Reductions, attends: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Those of beta and of v2, after the first layers of G and H."""
    free = 1 + np.array(reductions.deletable)
    if attends:
        beta = np.stack([_without_each(scores, pair.values, free) for scores in pair.scores], 1)
    else:
        beta = np.array([pair.values.min(0), pair.values.max(0)])[:, None]
    # A reduction deletes one term at least, and to reach an end, more while they have its sign.
    rising, most = np.sort(pair.terms[free], 0), reductions.max_deleted
    smallest = rising[0] + np.minimum(rising[1:most], 0).sum(0)
    largest = rising[-1] + np.maximum(rising[::-1][1:most], 0).sum(0)
    total, size = pair.terms.sum(0), np.maximum(np.abs(smallest), np.abs(largest))
    return beta, _widened(total - largest, total - smallest, size)


def _through_the_tail(
    tail: Tail, pairs: Sequence[AlignedPair], boxes: Sequence[tuple[np.ndarray, np.ndarray]]
) -> tuple[np.ndarray, np.ndarray]:
    """The boxes of H's two outputs, `[ends, pairs, units]`. A box of no width has one end."""
    betas, v2 = zip(*boxes, strict=True)
    rows = np.concatenate([beta + each.staying for beta, each in zip(betas, pairs, strict=True)], 1)
    for some in np.array_split(rows, rows.shape[1] // _CACHED_ROWS or 1, 1):
        some[:] = softplus(_affine(tail.compare, softplus(some)))
    v1 = np.add.reduceat(rows, np.cumsum([0, *(len(each.staying) for each in pairs[:-1])]), 1)
    hidden = softplus(_affine(tail.staying_half, v1) + np.stack(v2, 1))
    return hidden, softplus(_affine(tail.aggregate, hidden))


def _affine(layer: Dense, box: np.ndarray) -> np.ndarray:
    radius = (box[-1] - box[0]) / 2
    center = layer(box[0] + radius)
    if len(box) == 1:
        return center[None]
    radius = product(np.abs(radius) * (1 + _OUTWARD), np.abs(layer.kernel))
    return np.stack([center - radius, center + radius])


def _without_each(scores: np.ndarray, values: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The box of one row's beta, when any one of the `free` words goes."""
    # (beta - w b) / (1 - w) is well conditioned for w <= 1/2, which holds for all words but the
    # most attended one. That one gets a softmax of its own.
    weights, top = softmax(scores)[:, None], scores.argmax()
    each = (weights.T @ values - weights * values) / (1 - weights)
    each[top] = softmax(np.delete(scores, top)) @ np.delete(values, top, 0)
    return _widened(each[free].min(0), each[free].max(0), np.abs(values[free]).max(0))


def _widened(lower: np.ndarray, upper: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.array([lower - _OUTWARD * size, upper + _OUTWARD * size])
