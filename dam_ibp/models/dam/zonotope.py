"""Affine arithmetic, which remembers that all units move with the same few words."""

from typing import NamedTuple

import tensorflow as tf

from dam_ibp.layers.dense import IntervalDense, matmul_rows
from dam_ibp.layers.interval import Interval, Tensor, center_and_radius, intersect
from dam_ibp.layers.softplus import softplus

_EPSILON = 2.0**-23


class Zonotope(NamedTuple):
    """The points `center + sum_k c_k generator_k + e`, with `|c_k| <= 1` and `|e| <= error`.

    The generators are nearly all of the work, so they alone are float32. `spread` and `error`
    grow by the worst case of that rounding, and the enclosure stays sound.
    """

    center: Tensor  # [nodes, rows, units]
    generators: Tensor  # [nodes, rows, generators, units]
    spread: Tensor  # at least sum_k |generator_k|, [nodes, rows, units]
    error: Tensor  # [nodes, rows, units]

    @classmethod
    def of_sum(cls, start: Tensor, halves: Tensor) -> "Zonotope":
        """`start` plus from 0 to 2 times each of `halves`."""
        center, generators = start + tf.reduce_sum(halves, -2), tf.cast(halves, tf.float32)
        return cls(center, generators, _spread(generators), tf.zeros_like(center))

    def plus(self, other: "Zonotope") -> "Zonotope":
        return Zonotope(
            self.center + other.center,
            tf.concat([self.generators, other.generators], -2),
            self.spread + other.spread,
            self.error + other.error,
        )

    def sum_rows(self) -> "Zonotope":
        """Each row has coefficients of its own."""
        center, spread, error = (
            tf.reduce_sum(x, 1, keepdims=True) for x in (self.center, self.spread, self.error)
        )
        shape = [tf.shape(center)[0], 1, -1, center.shape[-1]]
        return Zonotope(center, tf.reshape(self.generators, shape), spread, error)

    def dense(self, layer: IntervalDense) -> "Zonotope":
        generators = matmul_rows(self.generators, tf.cast(layer.kernel, tf.float32))
        error = self.error + _rounding(layer.kernel.shape[0]) * self.spread
        error = matmul_rows(error, tf.abs(layer.kernel))
        return Zonotope(layer(self.center), generators, _spread(generators), error)

    def softplus(self, inputs: Interval, outputs: Interval) -> "Zonotope":
        """Holds for the points in the box `inputs`, whose softplus is `outputs`.

        There softplus lies above its tangent at the middle, and furthest above it at an end.
        """
        middle, _ = center_and_radius(inputs)
        slope = tf.sigmoid(middle)
        least = softplus(middle) - slope * middle
        most = tf.maximum(
            outputs.lower - slope * inputs.lower, outputs.upper - slope * inputs.upper
        )
        return Zonotope(
            slope * self.center + (most + least) * 0.5,
            tf.cast(slope, tf.float32)[..., None, :] * self.generators,
            slope * self.spread,
            slope * self.error + (most - least) * 0.5,
        )

    def tighten(self, box: Interval) -> Interval:
        radius = self.spread + self.error
        return intersect(box, Interval(box.nominal, self.center - radius, self.center + radius))


def _spread(generators: Tensor) -> Tensor:
    total = tf.cast(tf.reduce_sum(tf.abs(generators), -2), tf.float64)
    return total * (1 + _rounding(tf.cast(tf.shape(generators)[-2], tf.float64)))


def _rounding(terms: Tensor | int) -> Tensor | float:
    """Twice the worst relative error of a float32 sum of products, and of the casts before it."""
    return (terms + 8) * _EPSILON
