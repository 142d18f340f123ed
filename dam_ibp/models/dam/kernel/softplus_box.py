"""Softplus on a box, between two lines."""

from typing import NamedTuple

import numpy as np

from dam_ibp.models.compiled.jit import inner
from dam_ibp.models.dam.kernel.elementary import TINY, larger, sigmoid, smaller, softplus

_NARROWEST = 1e-9


class Box(NamedTuple):
    """Softplus on `[lower, upper]`, and at the anchor. Each field is `[rows, units]`.

    On the box it is at most `chord * x + offset`. The offset is taken from the ends, where a convex
    function rises furthest above any line, so an inexact chord is still sound.
    """

    anchor: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    width: np.ndarray
    value: np.ndarray  # the output at the anchor, which may be outside the box
    lowest: np.ndarray
    highest: np.ndarray
    chord: np.ndarray
    offset: np.ndarray


class Tangents(NamedTuple):
    """Where each unit's tangent touches, and softplus there."""

    point: np.ndarray
    value: np.ndarray


class Relaxed(NamedTuple):
    slope: np.ndarray  # [rows, units]
    slack: np.ndarray  # what each unit's line adds to the constant
    gap: np.ndarray  # how far its chord is from softplus at the tangent's point: it guides splits


@inner
def box(anchor: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Box:
    value, lowest, highest = softplus(anchor), softplus(lower), softplus(upper)
    width, chord, offset = np.empty(anchor.shape), np.empty(anchor.shape), np.empty(anchor.shape)
    for row in range(len(anchor)):
        for unit in range(anchor.shape[1]):
            at = row, unit
            width[at] = abs(upper[at] - lower[at]) + _NARROWEST
            chord[at] = smaller(larger((highest[at] - lowest[at]) / width[at], TINY), 1 - TINY)
            offset[at] = larger(
                lowest[at] - chord[at] * lower[at], highest[at] - chord[at] * upper[at]
            )
    return Box(anchor, lower, upper, width, value, lowest, highest, chord, offset)


@inner
def tangents(box: Box, near: np.ndarray) -> Tangents:
    """At the nearest points of the box, where the allowance for rounding holds."""
    point = np.empty(near.shape)
    for row in range(len(near)):
        for unit in range(near.shape[1]):
            at = row, unit
            point[at] = smaller(larger(near[at], box.lower[at]), box.upper[at])
    return Tangents(point, softplus(point))


@inner
def relax(slope: np.ndarray, box: Box, touch: Tangents) -> Relaxed:
    """Bounds `slope * (softplus(x) - softplus(x0))` by `new slope * (x - x0) + slack` on a box.

    x0 is the anchor. Softplus is convex: it lies above any tangent, and below its chord. One row
    of slopes serves for every row.
    """
    shape = box.anchor.shape
    new, slack, gap = np.empty(shape), np.empty(shape), np.empty(shape)
    tangent = np.empty(shape[1])
    for row in range(len(new)):
        slopes = slope[min(row, len(slope) - 1)]
        # Each loop has few arrays, so that the compiler can rule out overlaps and vectorise it.
        for unit in range(len(slopes)):
            tangent[unit] = smaller(slopes[unit], 0.0) * sigmoid(touch.point[row, unit])
        for unit in range(len(slopes)):
            at, rising = (row, unit), larger(slopes[unit], 0.0)
            new[at] = rising * box.chord[at] + tangent[unit]
            gap[at] = rising * (box.offset[at] + box.chord[at] * touch.point[at] - touch.value[at])
        for unit in range(len(slopes)):
            at, anchor, value = (row, unit), box.anchor[row, unit], box.value[row, unit]
            slack[at] = (
                larger(slopes[unit], 0.0) * (box.offset[at] + box.chord[at] * anchor - value)
                + smaller(slopes[unit], 0.0) * (touch.value[at] - value)
                + tangent[unit] * (anchor - touch.point[at])
            )
    return Relaxed(new, slack, gap)
