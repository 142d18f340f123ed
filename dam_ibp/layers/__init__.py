"""Keras layers that carry a lower and an upper bound beside each activation.

`DeletionAttention` and `DeletionSum` make an `Interval` that holds their output under every
deletion of words. The `Interval*` layers pass one on, and act as their stock namesakes on a plain
tensor.
"""

from dam_ibp.layers.attention import DeletionAttention
from dam_ibp.layers.dense import IntervalDense
from dam_ibp.layers.dropout import IntervalDropout
from dam_ibp.layers.interval import Interval
from dam_ibp.layers.pooling import DeletionSum, IntervalSum
from dam_ibp.layers.softplus import IntervalSoftplus

__all__ = [
    "DeletionAttention",
    "DeletionSum",
    "Interval",
    "IntervalDense",
    "IntervalDropout",
    "IntervalSoftplus",
    "IntervalSum",
]
