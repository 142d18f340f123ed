"""The backward half of a node's bound, in the manner of CROWN.

Within its box each softplus lies between two lines. That bounds the change in confidence from the
anchor by a linear function of the attention and of v2, which is easy to maximise over deletions.
"""

from typing import NamedTuple

import tensorflow as tf

from dam_ibp.layers import confidence
from dam_ibp.layers.attention import masked_scores
from dam_ibp.layers.deletions import count
from dam_ibp.layers.dense import IntervalDense, matmul_rows
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam import bounds
from dam_ibp.models.dam.network import OTHER, Alignment, DecomposableAttention
from dam_ibp.models.dam.node_boxes import Activation, Nodes, node_boxes

# The most that deletions may multiply an attention weight by, for it to be bounded word by word.
_MAX_GROWTH = 1e3


class NodeBounds(NamedTuple):
    anchor: Tensor  # its confidence, [nodes]
    upper: Tensor  # a bound on the confidence of the reductions below it, [nodes]
    blame: Tensor  # each free word's share of the bound's slack, [nodes, words]; 0 if not `affine`


def bound_nodes(
    network: DecomposableAttention,
    alignment: Alignment,
    side: str,
    target: Tensor,
    nodes: Nodes,
    affine: bool,
) -> NodeBounds:
    g1, g2, h1, h2 = activations = node_boxes(network, alignment, side, nodes, affine)
    target = tf.repeat(target, tf.shape(nodes.keep)[0])
    margins = confidence.margins(network.classify(h2.outputs.nominal), target)
    anchor = confidence.from_margins(margins, target)[:, 0]

    # Confidence is concave in the margins, so its tangent at the anchor lies above it.
    rivals = tf.nn.softmax(confidence.rival_scores(margins, target))
    slope = tf.matmul(rivals, bounds.folded_kernel(network, target), transpose_b=True)
    slope, h2_slack = _relax(slope, h2)
    h1_slope, h1_slack = _relax(_back(slope, network.aggregate_second), h1)
    slope, g2_slack = _relax(_back(h1_slope, network.aggregate_first[OTHER[side]]), g2)
    slope, g1_slack = _relax(_back(slope, network.compare_second), g1)

    pulls = matmul_rows(slope, tf.transpose(alignment.values[0]))
    gains, attention_slack = _attention_gains(alignment.scores, pulls, nodes)
    v2_slope = _back(h1_slope[:, 0], network.aggregate_first[side])
    gains -= tf.matmul(v2_slope, alignment.compared[0], transpose_b=True)
    change = nodes.subset_sum(network, -gains[..., None])
    slacks = [g1_slack, g2_slack, h1_slack, h2_slack]
    slack = attention_slack + sum(tf.reduce_sum(units, [1, 2]) for units in slacks)
    linear = anchor + slack + (change.upper - change.nominal)[:, 0]
    upper = tf.minimum(linear, bounds.upper_confidence(network, h2.outputs, target)[:, 0])
    blame = _blame(activations, slacks, nodes) if affine else tf.zeros_like(nodes.free, tf.float32)
    return NodeBounds(anchor, upper, blame)


def _relax(slope: Tensor, activation: Activation) -> tuple[Tensor, Tensor]:
    """Bounds `slope . (softplus(x) - softplus(x0))` by `new slope . (x - x0) + slack` on a box.

    Softplus is convex: it lies above its tangent at x0, and rises furthest above any line at an
    end of the box. The slack is taken from the ends, so an inexact chord is still sound.
    """
    inputs, outputs, _ = activation
    chord = (outputs.upper - outputs.lower) / tf.maximum(inputs.upper - inputs.lower, 1e-9)
    at_lower, at_upper, at_anchor = (outputs[end] - chord * inputs[end] for end in (1, 2, 0))
    slack = tf.nn.relu(slope) * (tf.maximum(at_lower, at_upper) - at_anchor)
    new_slope = slope * tf.where(slope > 0, chord, tf.sigmoid(inputs.nominal))
    return new_slope, slack


def _blame(activations: list[Activation], slacks: list[Tensor], nodes: Nodes) -> Tensor:
    """Shares each unit's slack among the free words, by how much of its box they account for."""
    columns, _ = nodes.free_columns()
    batch, width = tf.unstack(tf.shape(columns))
    blame = tf.zeros([batch, width])
    for (_, _, form), slack in zip(activations, slacks, strict=True):
        per_width = tf.cast(slack / (form.spread + 1e-6), tf.float32)
        shares = tf.matmul(tf.abs(form.generators), per_width[..., None])
        blame += tf.reduce_sum(tf.reshape(shares, [batch, -1, width]), 1)
    return tf.matmul(blame[:, None], tf.one_hot(columns, tf.shape(nodes.free)[1]))[:, 0]


def _back(slope: Tensor, layer: IntervalDense) -> Tensor:
    return matmul_rows(slope, tf.transpose(layer.kernel))


def _attention_gains(scores: Tensor, pulls: Tensor, nodes: Nodes) -> tuple[Tensor, Tensor]:
    """Bounds the change in `sum_i m_i` by `sum_deleted gain_j + slack`.

    `m_i = sum_j w_ij pull_ij` changes by exactly `sum_deleted (m_i - pull_ij) w_ij / Z_i`, where
    Z_i, the weight left, is between that of the fixed words and 1. These gains can cancel against
    other words'. Where they are too coarse, m_i takes its exact maximum by itself.
    """
    weights = tf.nn.softmax(masked_scores(scores, nodes.keep[:, None]))
    mean = tf.reduce_sum(weights * pulls, -1, keepdims=True)
    fixed = (nodes.keep & ~nodes.free)[:, None]
    left = tf.reduce_sum(weights * tf.cast(fixed, weights.dtype), -1, keepdims=True)
    gains = (mean - pulls) * weights * tf.cast(nodes.free[:, None], weights.dtype)
    gains = tf.where(gains > 0, gains / tf.maximum(left, 1 / _MAX_GROWTH), gains)

    best = tf.nn.relu(_best_mean(scores, pulls, nodes) - mean[..., 0])
    joint = (left[..., 0] > 1 / _MAX_GROWTH) & (tf.reduce_sum(tf.nn.relu(gains), -1) <= 2 * best)
    zero = tf.zeros([], gains.dtype)
    return (
        tf.reduce_sum(tf.where(joint[..., None], gains, zero), 1),
        tf.reduce_sum(tf.where(joint, zero, best), 1),
    )


def _best_mean(scores: Tensor, pulls: Tensor, nodes: Nodes) -> Tensor:
    """The greatest `m_i`, which the fixed words reach with some of the most pulling free ones."""
    fixed = nodes.keep & ~nodes.free
    first = tf.where(fixed[:, None], pulls.dtype.max, masked_scores(pulls, nodes.free[:, None]))
    order = tf.argsort(first, direction="DESCENDING")
    # Running sums in logarithms, as the fixed words' weights may underflow beside a free word's.
    floor = tf.reduce_min(pulls, -1, keepdims=True) - 1
    scores = masked_scores(scores, nodes.keep[:, None])
    weighted, total = (
        tf.math.cumulative_logsumexp(tf.gather(terms, order, batch_dims=2), 2)
        for terms in (scores + tf.math.log(pulls - floor), scores)
    )
    has_all_fixed = tf.range(tf.shape(order)[-1]) + 1 >= count(fixed)[:, None]
    return tf.reduce_max(
        masked_scores(tf.exp(weighted - total) + floor, has_all_fixed[:, None]), -1
    )
