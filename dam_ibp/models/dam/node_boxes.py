"""The forward half of a node's bound: a box before and after each softplus.

A node of branch and bound is a reduction of one pair, its anchor, in which some words are still
free to go. The boxes hold the reductions below it, and their nominal values are the anchor's.
"""

import operator
from typing import NamedTuple

import tensorflow as tf

from dam_ibp.layers.attention import attend, masked_scores
from dam_ibp.layers.deletions import masked_max, masked_min
from dam_ibp.layers.interval import Interval, Tensor, monotone
from dam_ibp.models.dam.network import OTHER, Alignment, DecomposableAttention
from dam_ibp.models.dam.zonotope import Zonotope


class Nodes(NamedTuple):
    keep: Tensor  # the anchors, [nodes, words]
    free: Tensor  # [nodes, words]
    most: Tensor | None  # how many more words may go, [nodes]; None if there is no budget

    def subset_sum(self, network: DecomposableAttention, terms: Tensor) -> Interval:
        """The range of the sum of `[nodes, words, units]` over the words that are left."""
        return network.signed_deletion_sum(terms, self.keep, ~self.free, self.most)

    def free_columns(self) -> tuple[Tensor, Tensor]:
        """Lists each node's free words, `[nodes, most free]`, and marks which are not padding."""
        free = tf.cast(self.free, tf.int32)
        is_free, columns = tf.math.top_k(free, tf.reduce_max(tf.reduce_sum(free, 1)))
        return columns, tf.cast(is_free, tf.bool)


class Activation(NamedTuple):
    inputs: Interval  # [nodes, rows, units]
    outputs: Interval
    form: Zonotope  # of the inputs; its generators go round the free columns, once or many times


def node_boxes(
    network: DecomposableAttention, alignment: Alignment, side: str, nodes: Nodes, affine: bool
) -> list[Activation]:
    """Returns G's two activations and H's two. `alignment` is one pair without padding.

    Intervals grow by each layer's absolute weights. `affine` narrows them with a zonotope, which
    costs a row of every layer for each pair of a staying word and a free one.
    """
    activations: list[Activation] = []

    def activate(box: Interval, form: Zonotope) -> tuple[Interval, Zonotope]:
        # Without `affine` nothing uses the zonotope, and the graph is pruned of it.
        inputs = form.tighten(box) if affine and activations else box
        outputs = network.softplus(inputs)
        activations.append(Activation(inputs, outputs, form))
        return outputs, form.softplus(inputs, outputs)

    columns, is_free = nodes.free_columns()
    box, form = _attention(alignment, nodes, columns, is_free)
    box = monotone(operator.add, box, alignment.staying)
    box, form = activate(box, form._replace(center=form.center + alignment.staying))
    box, form = activate(network.compare_second(box), form.dense(network.compare_second))

    staying_half = network.aggregate_first[OTHER[side]]
    v1 = staying_half(monotone(lambda words: tf.reduce_sum(words, 1, keepdims=True), box))
    terms = network.aggregate_first[side](alignment.compared)
    v2 = nodes.subset_sum(network, tf.repeat(terms, tf.shape(nodes.keep)[0], 0))
    v2 = monotone(lambda end: (end + network.aggregate_bias)[:, None], v2)
    halves = tf.gather(-0.5 * terms[0], columns) * tf.cast(is_free, terms.dtype)[..., None]
    form = form.sum_rows().dense(staying_half).plus(Zonotope.of_sum(v2.nominal, halves[:, None]))
    box, form = activate(monotone(operator.add, v1, v2), form)
    activate(network.aggregate_second(box), form.dense(network.aggregate_second))
    return activations


def _attention(
    alignment: Alignment, nodes: Nodes, columns: Tensor, is_free: Tensor
) -> tuple[Interval, Zonotope]:
    """Encloses beta after G's first layer: `[nodes, staying words, units]`.

    With mu the attention over the fixed words alone, `beta = mu + sum_free w_j (t_j - mu)`. A free
    word's weight is greatest when it alone joins the fixed ones, and their total when all do.
    """
    scores, fixed = alignment.scores, nodes.keep & ~nodes.free
    anchor, mu = (attend(scores, alignment.values, keep[None])[0] for keep in (nodes.keep, fixed))
    fixed_total = tf.reduce_logsumexp(masked_scores(scores, fixed[:, None]), -1, keepdims=True)
    free_scores = tf.linalg.matrix_transpose(tf.gather(tf.transpose(scores[0]), columns))
    odds = masked_scores(free_scores - fixed_total, is_free[:, None])
    alone, together = tf.sigmoid(odds), tf.sigmoid(tf.reduce_logsumexp(odds, -1, keepdims=True))

    values = tf.gather(alignment.values[0], columns)
    form = Zonotope.of_sum(mu, 0.5 * alone[..., None] * (values[:, None] - mu[:, :, None]))
    lower = mu - together * tf.nn.relu(mu - masked_min(values, is_free)[:, None])
    upper = mu + together * tf.nn.relu(masked_max(values, is_free)[:, None] - mu)
    return form.tighten(Interval(anchor, lower, upper)), form
