"""Keras layers that carry a lower and an upper bound beside each activation.

The `Deletion*` layers make an `Interval` that holds their output under every deletion of words. The
`Interval*` layers pass one on, and act as their stock namesakes on a plain tensor. `IBPModel`
checks the structure of a model of them and trains it. `check_bounds` compares any model's box with
brute force. The `Monotone*` layers need no bounds, as their output never rises when words go.
"""

from dam_ibp.layers.activation import IntervalActivation, IntervalSoftplus
from dam_ibp.layers.attention import DeletionAttention
from dam_ibp.layers.check import UnsoundBoundsError, check_bounds
from dam_ibp.layers.dense import IntervalDense
from dam_ibp.layers.dropout import IntervalDropout
from dam_ibp.layers.ibp_model import IBPModel
from dam_ibp.layers.interval import Interval
from dam_ibp.layers.merging import IntervalAdd, IntervalConcatenate
from dam_ibp.layers.monotone import MonotoneDense, MonotoneMatch, MonotonePool
from dam_ibp.layers.pooling import DeletionMax, DeletionSum, IntervalSum
from dam_ibp.layers.structure import UnsoundModelError

__all__ = [
    "DeletionAttention",
    "DeletionMax",
    "DeletionSum",
    "IBPModel",
    "Interval",
    "IntervalActivation",
    "IntervalAdd",
    "IntervalConcatenate",
    "IntervalDense",
    "IntervalDropout",
    "IntervalSoftplus",
    "IntervalSum",
    "MonotoneDense",
    "MonotoneMatch",
    "MonotonePool",
    "UnsoundBoundsError",
    "UnsoundModelError",
    "check_bounds",
]
