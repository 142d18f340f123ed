"""The `tight` interval bound of one pair in NumPy, which the complete verifier tries first.

It is a copy of what the Keras layers do, so that an answer needs no TensorFlow. A test holds the
two to each other.
"""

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


class IntervalBound(NamedTuple):
    """Boxes that hold H's outputs on some reductions of one pair."""

    reductions: Reductions
    hidden: np.ndarray  # the upper ends of H's first outputs, [units]
    lower: np.ndarray  # the box of H's last outputs, [units]
    upper: np.ndarray
    attends: bool  # whether the boxes depend on the attention scores
    fold: bool  # whether to bound differences of logits, and not each by itself

    @np.errstate(all="ignore")
    def of_goal(self, goal: Goal, tail: Tail, rounding: Rounding) -> float:
        """The log-odds rise with each margin `z_target - z_rival`, so bounds on those give one."""
        last, targets, rivals = tail.classify, list(goal.targets), list(goal.rivals)
        own, others = last.kernel[:, targets], last.kernel[:, rivals]
        widths = np.abs(own - others) if self.fold else np.abs(own) + np.abs(others)
        center = last((self.upper + self.lower) / 2)
        margins = center[targets] - center[rivals] + np.abs(self.upper - self.lower) / 2 @ widths
        peaks = Activations(rounding.largest_compared(), self.hidden[None], self.upper[None])
        moved = rounding.most_moved.item() * self.attends
        [error] = error_of_bounds(tail, rounding, peaks, moved, _STEPS)
        upper = -np.logaddexp.reduce(-margins) + error
        return float(upper) if np.isfinite(margins).all() else np.nan


@np.errstate(all="ignore")
def tight_bound(
    tail: Tail, pair: AlignedPair, reductions: Reductions, attends: bool, fold: bool
) -> IntervalBound:
    """For a set that has some reduction, and no word `gone`.

    `attends` makes the box of beta exact, and is for a set of single deletions alone.
    """
    free = 1 + np.array(reductions.deletable)
    if attends:
        rows = [_without_each(scores, pair.values, free) for scores in pair.scores]
        beta = np.stack(rows, 1)
    else:
        beta = np.stack([pair.values.min(0), pair.values.max(0)])[:, None]
    # A reduction deletes one term at least, and to reach an end, more while they have its sign.
    rising, most = np.sort(pair.terms[free], 0), reductions.max_deleted
    smallest = rising[0] + np.minimum(rising[1:most], 0).sum(0)
    largest = rising[-1] + np.maximum(rising[::-1][1:most], 0).sum(0)
    total, size = pair.terms.sum(0), np.maximum(np.abs(smallest), np.abs(largest))
    v2 = _widened(total - largest, total - smallest, size)
    hidden, (lower, upper) = _through_the_tail(tail, pair, beta, v2)
    return IntervalBound(reductions, hidden[1], lower, upper, attends, fold)


@np.errstate(all="ignore")
def full_logits(tail: Tail, pair: AlignedPair) -> np.ndarray:
    """A second forward pass: the full pair, sent through the bound's code as a box of no width."""
    beta, v2 = softmax(pair.scores) @ pair.values, pair.terms.sum(0)
    _, [features] = _through_the_tail(tail, pair, beta[None], v2[None])
    return tail.classify(features)


def _through_the_tail(
    tail: Tail, pair: AlignedPair, beta: np.ndarray, v2: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The boxes of H's two outputs. A box is `[ends, ...]`, and one of no width has one end."""
    compared = softplus(_affine(tail.compare, softplus(beta + pair.staying)))
    hidden = softplus(_affine(tail.staying_half, compared.sum(1)) + v2)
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
    return np.stack([lower - _OUTWARD * size, upper + _OUTWARD * size])
