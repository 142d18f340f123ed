"""Keras layers that carry a lower and an upper bound beside each activation.

The `Deletion*` layers make an `Interval` that holds their output under every deletion of words. The
`Interval*` layers pass one on, and act as their stock namesakes on a plain tensor. `IBPModel`
trains a model of them, and `check_bounds` holds it to brute force. The `Monotone*` layers need no
bounds, as their output never rises when words go.
"""

from dam_ibp.layers.activation import IntervalActivation
from dam_ibp.layers.attention import DeletionAttention
from dam_ibp.layers.check import UnsoundBoundsError, check_bounds
from dam_ibp.layers.dense import IntervalDense
from dam_ibp.layers.dropout import IntervalDropout
from dam_ibp.layers.ibp_model import IBPModel
from dam_ibp.layers.interval import Interval
from dam_ibp.layers.max_pooling import DeletionMax
from dam_ibp.layers.merging import IntervalAdd, IntervalConcatenate
from dam_ibp.layers.monotone import MonotoneDense, MonotoneMatch, MonotonePool
from dam_ibp.layers.pooling import DeletionSum, IntervalSum
from dam_ibp.layers.softplus import IntervalSoftplus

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
    "check_bounds",
]
