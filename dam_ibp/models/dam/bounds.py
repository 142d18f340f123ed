"""Upper bounds on the confidence of all reductions at once, for verification and training."""

from typing import Any

import tensorflow as tf

from dam_ibp.layers import confidence
from dam_ibp.layers.interval import Interval, Tensor, center_and_radius, intersect, monotone
from dam_ibp.models.dam.network import Alignment, DecomposableAttention


def box(
    network: DecomposableAttention,
    alignment: Alignment,
    side: str,
    *,
    tight: bool = False,
    protected: Tensor | None = None,
    max_deletions: Any = None,
    training: bool = False,
) -> Interval:
    """Bounds H's first pre-activation, `[batch, 1, units]`, under every reduction.

    The paper bounds beta and v2, and sends the boxes through the first layers of G and H. `tight`
    sends the words through first, where their ranges are exact in each unit, and bounds after.
    """
    rules = {"mask": alignment.mask, "protected": protected, "max_deletions": max_deletions}
    beta = network.deletion_attention(alignment.scores, alignment.values, **rules)
    v2 = v2_box(network, alignment, side, tight, protected, max_deletions)
    if not tight:
        words = network.deletion_attention(alignment.scores, alignment.words, **rules)
        # The nominal value at hand is the same, and spares a matrix product for each word.
        beta = network.compare_first[side](words)._replace(nominal=beta.nominal)
    beta, v2 = (monotone(lambda end: tf.expand_dims(end, 1), part) for part in (beta, v2))
    return network.aggregate(alignment, side, beta, v2, training)


def v2_box(
    network: DecomposableAttention,
    alignment: Alignment,
    side: str,
    tight: bool,
    protected: Tensor | None = None,
    max_deletions: Tensor | int | None = None,
) -> Interval:
    """Bounds v2 after H's first layer, `[batch, units]`."""
    rules = {"mask": alignment.mask, "protected": protected, "max_deletions": max_deletions}
    v2 = network.aggregate_first[side](network.deletion_sum(alignment.compared, **rules))
    if not tight:
        return v2
    terms = network.aggregate_first[side](alignment.compared)
    return intersect(v2, network.signed_deletion_sum(terms, **rules))


def upper_margins(
    network: DecomposableAttention, features: Interval, target: Tensor, fold: bool = True
) -> Tensor:
    """Bounds `z_y - z_c` from above: `[batch, boxes, classes]`, given `[batch, boxes, units]`.

    `fold` bounds the differences of the last layer's columns, and not each logit by itself.
    """
    if not fold:
        _, lower, upper = network.classify(features)
        return tf.gather(upper, target, axis=2, batch_dims=1)[..., None] - lower
    center, radius = center_and_radius(features)
    spread = tf.matmul(radius, tf.abs(folded_kernel(network, target)))
    return confidence.margins(network.classify(center), target) + spread


def folded_kernel(network: DecomposableAttention, target: Tensor) -> Tensor:
    """The last layer's weights for `z_y - z_c`: `[batch, units, classes]`."""
    kernel = tf.convert_to_tensor(network.classify.kernel)
    return tf.gather(tf.transpose(kernel), target)[..., None] - kernel


def upper_confidence(
    network: DecomposableAttention, features: Interval, target: Tensor, fold: bool = True
) -> Tensor:
    """Bounds the confidence in `target` `[batch]` from above: `[batch, boxes]`."""
    return confidence.from_margins(upper_margins(network, features, target, fold), target)
