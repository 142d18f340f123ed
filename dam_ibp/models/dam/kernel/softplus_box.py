"""Softplus on a box, between two lines."""

from typing import NamedTuple

import numpy as np

from dam_ibp.models.dam.kernel.directions import TINY
from dam_ibp.models.dam.kernel.elementary import larger, sigmoid, smaller, softplus
from dam_ibp.models.dam.kernel.jit import inner

_NARROWEST = 1e-9


class Box(NamedTuple):
    """Softplus on `[lower, upper]`, and at the anchor. Each field is `[rows, units]`.

    On the box it is at most `chord * x + offset`. The offset is taken from the ends, where a convex
    function rises furthest above any line, so an inexact chord is still sound.
    """

    anchor: np.ndarray
    width: np.ndarray
    value: np.ndarray  # the output at the anchor, which may be outside the box
    lowest: np.ndarray
    highest: np.ndarray
    chord: np.ndarray
    offset: np.ndarray


@inner
def box(anchor: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Box:
    value, lowest, highest = _softplus(anchor), _softplus(lower), _softplus(upper)
    width, chord, offset = np.empty(anchor.shape), np.empty(anchor.shape), np.empty(anchor.shape)
    for row in range(len(anchor)):
        for unit in range(anchor.shape[1]):
            at = row, unit
            width[at] = abs(upper[at] - lower[at]) + _NARROWEST
            chord[at] = smaller(larger((highest[at] - lowest[at]) / width[at], TINY), 1 - TINY)
            offset[at] = larger(
                lowest[at] - chord[at] * lower[at], highest[at] - chord[at] * upper[at]
            )
    return Box(anchor, width, value, lowest, highest, chord, offset)


@inner
def relax(slope: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """Bounds `slope * (softplus(x) - softplus(x0))` by `new slope * (x - x0) + slack` on a box.

    Softplus is convex: it lies above its tangent at the anchor x0, and below its chord. One row
    of slopes serves for every row.
    """
    new, slack = np.empty(box.anchor.shape), np.empty(box.anchor.shape)
    for row in range(len(new)):
        slopes = slope[min(row, len(slope) - 1)]
        for unit in range(len(slopes)):
            at = row, unit
            rising = larger(slopes[unit], 0.0)
            new[at] = rising * box.chord[at] + (slopes[unit] - rising) * sigmoid(box.anchor[at])
            slack[at] = rising * (box.offset[at] + box.chord[at] * box.anchor[at] - box.value[at])
    return new, slack


@inner
def _softplus(inputs: np.ndarray) -> np.ndarray:
    outputs = np.empty(inputs.shape)
    for row in range(len(inputs)):
        for unit in range(inputs.shape[1]):
            outputs[row, unit] = softplus(inputs[row, unit])
    return outputs
