"""The bound of branch and bound: on the reductions below one node, for one pair.

A node is a reduction, its anchor, in which some words are still `free` to go. Intervals give a box
at each softplus. A backward pass, as in CROWN, then bounds the change in confidence from the anchor
by a linear function of the attention and of v2, whose maximum over deletions is easy to bound.
"""

import operator
from typing import NamedTuple

import tensorflow as tf

from dam_ibp.layers.attention import attend, masked_scores
from dam_ibp.layers.deletions import masked_max, masked_min
from dam_ibp.layers.dense import IntervalDense, matmul_rows
from dam_ibp.layers.interval import Interval, Tensor, monotone
from dam_ibp.model import confidence
from dam_ibp.model.network import OTHER, Alignment, DecomposableAttention
from dam_ibp.verify import bounds

# The most that deletions may multiply an attention weight by, for it to be bounded word by word.
_MAX_GROWTH = 1e3


class Nodes(NamedTuple):
    keep: Tensor  # the anchors, [nodes, words]
    free: Tensor  # [nodes, words]
    most: Tensor  # how many more words may go, 1 or more, [nodes]


def bound_nodes(
    network: DecomposableAttention,
    alignment: Alignment,
    side: str,
    target: Tensor,
    nodes: Nodes,
    limited: bool,
) -> tuple[Tensor, Tensor]:
    """Returns each anchor's confidence, and a bound on that of the reductions below it.

    `alignment` is one pair without padding. `limited` says that `nodes.most` may bind.
    """

    def subset_sum(terms: Tensor) -> Interval:
        most = nodes.most if limited else None
        return network.signed_deletion_sum(terms, nodes.keep, ~nodes.free, most)

    target = tf.broadcast_to(target, tf.shape(nodes.most))
    terms = network.aggregate_first[side](alignment.compared)
    staying_half = network.aggregate_first[OTHER[side]]

    g1 = monotone(operator.add, _attention_box(alignment, nodes), alignment.staying)
    g2 = network.compare_second(g1_out := network.softplus(g1))
    v1 = monotone(lambda words: tf.reduce_sum(words, 1), g2_out := network.softplus(g2))
    v2 = subset_sum(tf.repeat(terms, tf.size(target), 0))
    h1 = monotone(lambda a, b: (a + b + network.aggregate_bias)[:, None], staying_half(v1), v2)
    h2 = network.aggregate_second(h1_out := network.softplus(h1))
    features = network.softplus(h2)
    margins = confidence.margins(network.classify(features.nominal), target)
    anchor = confidence.from_margins(margins, target)[:, 0]

    # Confidence is concave in the margins, so its tangent at the anchor lies above it.
    rivals = tf.nn.softmax(confidence.rival_scores(margins, target))
    slope = tf.matmul(rivals, bounds.folded_kernel(network, target), transpose_b=True)
    slope, h2_slack = _relax(slope, h2, features)
    h1_slope, h1_slack = _relax(_back(slope, network.aggregate_second), h1, h1_out)
    slope, g2_slack = _relax(_back(h1_slope, staying_half), g2, g2_out)
    slope, g1_slack = _relax(_back(slope, network.compare_second), g1, g1_out)

    pulls = matmul_rows(slope, tf.transpose(alignment.values[0]))
    gains, attention_slack = _attention_gains(alignment.scores, pulls, nodes)
    gains -= tf.matmul(h1_slope[:, 0], terms[0], transpose_b=True)
    change = subset_sum(-gains[..., None])
    slack = g1_slack + g2_slack + h1_slack + h2_slack + attention_slack
    linear = anchor + slack + (change.upper - change.nominal)[:, 0]
    return anchor, tf.minimum(linear, bounds.upper_confidence(network, features, target)[:, 0])


def _attention_box(alignment: Alignment, nodes: Nodes) -> Interval:
    """Bounds beta after G's first layer: `[nodes, staying words, units]`.

    With mu the attention over the fixed words alone, `beta = mu + sum_free w_j (t_j - mu)`. A free
    word's weight is greatest when it alone joins the fixed ones, and their total when all do.
    """
    fixed = nodes.keep & ~nodes.free
    anchor, mu = (
        attend(alignment.scores, alignment.values, k[None])[0] for k in (nodes.keep, fixed)
    )
    odds = _log_odds_against_fixed(alignment.scores, nodes)
    alone, together = tf.sigmoid(odds), tf.sigmoid(tf.reduce_logsumexp(odds, -1, keepdims=True))
    distances = tf.abs(alignment.values[:, None] - mu[:, :, None])
    spread = tf.matmul(alone[:, :, None], distances)[:, :, 0]
    drift = matmul_rows(alone, alignment.values[0]) - tf.reduce_sum(alone, -1, keepdims=True) * mu
    highest = masked_max(alignment.values, nodes.free)[:, None]
    lowest = masked_min(alignment.values, nodes.free)[:, None]
    return Interval(
        anchor,
        mu - tf.minimum((spread - drift) * 0.5, together * tf.nn.relu(mu - lowest)),
        mu + tf.minimum((spread + drift) * 0.5, together * tf.nn.relu(highest - mu)),
    )


def _log_odds_against_fixed(scores: Tensor, nodes: Nodes) -> Tensor:
    """`log(w_j / sum_fixed w)` for each free word j: `[nodes, staying words, words]`."""
    fixed = masked_scores(scores, (nodes.keep & ~nodes.free)[:, None])
    total = tf.reduce_logsumexp(fixed, -1, keepdims=True)
    return masked_scores(scores - total, nodes.free[:, None])


def _relax(slope: Tensor, inputs: Interval, outputs: Interval) -> tuple[Tensor, Tensor]:
    """Bounds `slope . (softplus(x) - softplus(x0))` by `new slope . (x - x0) + slack` on a box.

    Softplus is convex: it lies above its tangent at x0, and rises furthest above any line at an
    end of the box. The slack is taken from the ends, so an inexact chord is still sound.
    """
    chord = (outputs.upper - outputs.lower) / tf.maximum(inputs.upper - inputs.lower, 1e-9)
    at_lower, at_upper, at_anchor = (outputs[end] - chord * inputs[end] for end in (1, 2, 0))
    slack = tf.nn.relu(slope) * (tf.maximum(at_lower, at_upper) - at_anchor)
    new_slope = slope * tf.where(slope > 0, chord, tf.sigmoid(inputs.nominal))
    return new_slope, tf.reduce_sum(slack, [1, 2])


def _back(slope: Tensor, layer: IntervalDense) -> Tensor:
    return matmul_rows(slope, tf.transpose(layer.kernel))


def _attention_gains(scores: Tensor, pulls: Tensor, nodes: Nodes) -> tuple[Tensor, Tensor]:
    """Bounds the change in `sum_i m_i` by `sum_deleted gain_j + slack`.

    `m_i = sum_j w_ij pull_ij` changes by exactly `sum_deleted (m_i - pull_ij) w_ij / Z_i`, where
    Z_i, the weight left, is between that of the fixed words and 1. These gains can cancel against
    other words'. Where they are too coarse, m_i takes its exact maximum by itself: the best set of
    free words is those whose pull passes some threshold.
    """
    weights = tf.nn.softmax(masked_scores(scores, nodes.keep[:, None]))
    mean = tf.reduce_sum(weights * pulls, -1, keepdims=True)
    fixed = (nodes.keep & ~nodes.free)[:, None]
    left = tf.reduce_sum(weights * tf.cast(fixed, weights.dtype), -1, keepdims=True)
    gains = (mean - pulls) * weights * tf.cast(nodes.free[:, None], weights.dtype)
    gains = tf.where(gains > 0, gains / tf.maximum(left, 1 / _MAX_GROWTH), gains)

    sets = fixed[:, :, None] | (nodes.free[:, None, None] & (pulls[:, :, None] > pulls[..., None]))
    means = tf.nn.softmax(masked_scores(scores[:, :, None], sets)) * pulls[:, :, None]
    # The thresholds are the pulls, and the set of all free words is the anchor.
    best = tf.nn.relu(tf.reduce_max(tf.reduce_sum(means, -1), -1) - mean[..., 0])

    joint = (left[..., 0] > 1 / _MAX_GROWTH) & (tf.reduce_sum(tf.nn.relu(gains), -1) <= 2 * best)
    zero = tf.zeros([], gains.dtype)
    return (
        tf.reduce_sum(tf.where(joint[..., None], gains, zero), 1),
        tf.reduce_sum(tf.where(joint, zero, best), 1),
    )
