"""Keras constraints that give a network a shape which is easy to prove.

The paper's bound is exact for a class if its margins rise with every unit of v2, and v1 reaches
them only through units that never read beta: the worst reduction is then a corner of the box.
"""

from collections.abc import Callable
from typing import TypeAlias

import keras
import numpy as np
import tensorflow as tf

from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam.network import OTHER, DecomposableAttention

# Above this, softplus is all but linear.
_LINEAR = 8.0
Slack: TypeAlias = Callable[[], Tensor | float]

_STAYING_SHARE = 0.25
_FIRST_SLACK = 0.15


class Forbid(keras.constraints.Constraint):
    """Clips weights to `slack()` on the sides of 0 that are forbidden to them.

    `negative` and `positive` mark the weights that may not be so, and broadcast against them.

    >>> Forbid(np.array([True, True]), np.array([False, True]))(tf.constant([-2.0, 3.0])).numpy()
    array([0., 0.], dtype=float32)
    """

    def __init__(
        self,
        negative: np.ndarray,
        positive: np.ndarray,
        slack: Slack = lambda: 0.0,
    ) -> None:
        self._negative, self._positive, self._slack = negative, positive, slack

    def __call__(self, weights: Tensor) -> Tensor:
        weights, slack = tf.convert_to_tensor(weights), self._slack()
        weights = tf.where(self._negative, tf.maximum(weights, 0 - slack), weights)
        return tf.where(self._positive, tf.minimum(weights, slack), weights)


class CenterClasses(keras.constraints.Constraint):
    """Subtracts from each unit's weights `[units, classes]` their median, which no softmax sees.

    Bounding each logit by itself charges a unit `|w_y| + |w_c|`, where the folded bound charges
    `|w_y - w_c|`. With up to three classes, no two centred weights share a sign, so both agree.

    >>> CenterClasses()(tf.constant([[5.0, 2.0, 1.0]])).numpy()
    array([[ 3.,  0., -1.]], dtype=float32)
    """

    def __call__(self, weights: Tensor) -> Tensor:
        weights = tf.convert_to_tensor(weights)
        return weights - tf.sort(weights, 1)[:, weights.shape[1] // 2, None]


def shrinking_slack(progress: Callable[[], Tensor]) -> Slack:
    """Clipping at once would undo what the warm-up learnt."""
    return lambda: _FIRST_SLACK * (1 - progress()) ** 2


def make_sign_consistent(
    network: DecomposableAttention, side: str, slack: Slack = lambda: 0.0
) -> None:
    """Constrains the network so that the bound is exact for its first class."""
    _cut_off_beta(network, side, slack)
    _align_signs(network, side, slack)


def _cut_off_beta(network: DecomposableAttention, side: str, slack: Slack) -> None:
    """Sets apart some units of G's layers, which read the staying sentence and alone carry v1."""
    units = network.architecture.units
    apart = np.arange(units) < max(round(_STAYING_SHARE * units), 1)
    for layer, cut in (
        (network.compare_first[side], apart),
        (network.compare_second, ~apart[:, None] & apart),
        (network.aggregate_first[OTHER[side]], ~apart[:, None]),
    ):
        layer.kernel.constraint = Forbid(cut, cut, slack)


def _align_signs(network: DecomposableAttention, side: str, slack: Slack) -> None:
    """Makes the first class's margins rise with v2, through units of H with alternate signs."""
    units = (-1) ** np.arange(network.architecture.units)
    classes = np.where(np.arange(network.architecture.classes) == 0, 1, -1)
    for layer, signs in (
        (network.aggregate_first[side], units),
        (network.aggregate_second, np.outer(units, units)),
        (network.classify, np.outer(units, classes)),
    ):
        layer.kernel.constraint = Forbid(signs > 0, signs < 0, slack)


def make_votes(network: DecomposableAttention, side: str, size: float) -> None:
    """Makes each logit a sum of one bounded vote from each word, so no word can outweigh the rest.

    There is a unit for each class. G's second layer only negates its input, so `g_j` is between 0
    and log 2. H hands `v2` on to the logits, times `size`, and takes nothing from `v1`.
    """
    units = network.architecture.units
    fixed = [
        (network.compare_second.kernel, -tf.eye(units)),
        (network.compare_second.bias, tf.zeros(units)),
        (network.aggregate_first[side].kernel, tf.eye(units)),
        (network.aggregate_first[OTHER[side]].kernel, tf.zeros([units, units])),
        (network.aggregate_bias, tf.fill([units], _LINEAR)),
        (network.aggregate_second.kernel, tf.eye(units)),
        (network.aggregate_second.bias, tf.zeros(units)),
        (network.classify.kernel, size * tf.eye(units)),
    ]
    for weights, value in fixed:
        weights.constraint = lambda _, value=value: value
