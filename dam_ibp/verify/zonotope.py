"""Affine arithmetic, which remembers that all units move with the same few words."""

from typing import NamedTuple

import tensorflow as tf

from dam_ibp.layers.dense import IntervalDense, matmul_rows
from dam_ibp.layers.interval import Interval, Tensor, center_and_radius, intersect
from dam_ibp.layers.softplus import softplus


class Zonotope(NamedTuple):
    """The points `center + sum_k c_k generator_k + e`, with `|c_k| <= 1` and `|e| <= error`."""

    center: Tensor  # [nodes, rows, units]
    generators: Tensor  # [nodes, rows, generators, units]
    error: Tensor  # [nodes, rows, units]

    @classmethod
    def of_sum(cls, start: Tensor, terms: Tensor) -> "Zonotope":
        """`start` plus from 0 to 1 times each of `terms`."""
        half = terms * 0.5
        center = start + tf.reduce_sum(half, -2)
        return cls(center, half, tf.zeros_like(center))

    def plus(self, other: "Zonotope") -> "Zonotope":
        generators = tf.concat([self.generators, other.generators], -2)
        return Zonotope(self.center + other.center, generators, self.error + other.error)

    def sum_rows(self) -> "Zonotope":
        """Each row has coefficients of its own."""
        nodes, units = tf.shape(self.center)[0], self.center.shape[-1]
        center, error = (tf.reduce_sum(x, 1, keepdims=True) for x in (self.center, self.error))
        return Zonotope(center, tf.reshape(self.generators, [nodes, 1, -1, units]), error)

    def dense(self, layer: IntervalDense) -> "Zonotope":
        generators = matmul_rows(self.generators, layer.kernel)
        return Zonotope(
            layer(self.center), generators, matmul_rows(self.error, tf.abs(layer.kernel))
        )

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
            slope[..., None, :] * self.generators,
            slope * self.error + (most - least) * 0.5,
        )

    def tighten(self, box: Interval) -> Interval:
        radius = tf.reduce_sum(tf.abs(self.generators), -2) + self.error
        return intersect(box, Interval(box.nominal, self.center - radius, self.center + radius))
