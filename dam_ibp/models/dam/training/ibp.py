"""The paper's objective: a hinge on an interval bound of the confidence under every reduction.

During the phase-in, the box grows from a point to the verifier's as `progress` goes from 0 to 1.
"""

import tensorflow as tf

from dam_ibp.layers.attention import attend
from dam_ibp.layers.confidence import confidence
from dam_ibp.layers.deletions import allowed_deletions, count, masked_max, masked_min
from dam_ibp.layers.dense import matmul_rows
from dam_ibp.layers.hinge import ibp_loss, shrink
from dam_ibp.layers.interval import Interval, Tensor, center_and_radius
from dam_ibp.models.dam import attacks, bounds
from dam_ibp.models.dam.network import Alignment, DecomposableAttention
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.models.dam.training.objectives import Objective, Terms
from dam_ibp.models.dam.training.step import Step

_FIRST_SCALE = 0.001


class IBPObjective(Objective):
    """A hinge on the upper bound of the gold label's confidence."""

    def terms(self, step: Step) -> Terms:
        network, config, label = self.network, self.config, step.label
        grow = linear if config.phase_in == "linear" else geometric
        box = grow(network, step.alignment, config, step.progress)
        features = network.features(box, training=True)
        logits = network.classify(features.nominal)[:, 0]
        upper = bounds.upper_confidence(network, features, label, config.fold)[:, 0]
        vacuous = self.deletions(step.alignment).vacuous
        costs = ibp_loss(upper, confidence(logits, label), vacuous, config.hinge, config.margin)
        costs = tf.where(step.edited, 0.0, costs)
        if config.sign_share:
            # The other classes could lower their cost only by ignoring the reduced sentence.
            costs = tf.where(label == 0, costs, 0.0)
        return Terms(logits, tf.reduce_mean(costs), tf.reduce_mean(features.upper - features.lower))


def geometric(
    network: DecomposableAttention, alignment: Alignment, config: DamConfig, progress: Tensor
) -> Interval:
    """Scales the box by a factor that grows geometrically, as a standard model's is vast.

    It shrinks towards a point that lacks one word's worth of v2, since the nominal point could
    never be less confident than itself. That word slides from the average to the bound's `min g`.
    """
    tight = config.bound == "tight"
    box = bounds.box(
        network,
        alignment,
        config.side,
        tight=tight,
        max_deletions=config.max_deletions,
        training=True,
    )
    deletable = allowed_deletions(alignment.mask).deletable
    words = tf.cast(count(deletable), tf.float32)[:, None]
    average = network.sum(alignment.compared, deletable) / words
    removed = average + progress * (masked_min(alignment.compared, deletable) - average)
    point = box.nominal - network.aggregate_first[config.side](removed)[:, None]
    return shrink(box, point, _FIRST_SCALE ** (1 - progress))


def linear(
    network: DecomposableAttention, alignment: Alignment, config: DamConfig, progress: Tensor
) -> Interval:
    """The paper's: the boxes of beta and v2 grow from their centres, and the deletions from 1.

    Both go through a linear layer first, which keeps a box's centre and scales its radius.
    """
    side, final = config.side, config.max_deletions or config.max_tokens
    limit, tight = 1 + tf.cast(progress * (final - 1), tf.int32), config.bound == "tight"
    scores, mask = alignment.scores, alignment.mask
    words = alignment.values if tight else alignment.words
    beta = attend(scores, alignment.values, mask[:, None])
    v2 = network.aggregate_first[side](network.sum(alignment.compared, mask))[:, None]

    def ends(lower: Tensor, upper: Tensor, max_deletions: Tensor | int | None) -> list[Tensor]:
        """From the ends of beta to those of both boxes, in the shapes of their nominal values."""
        center, radius = center_and_radius(Interval(lower, lower, upper))
        if not tight:
            layer = network.compare_first[side]
            center, radius = layer(center), matmul_rows(radius, tf.abs(layer.kernel))
        box = bounds.v2_box(network, alignment, side, tight, max_deletions=max_deletions)
        _, *of_v2 = shrink(box, center_and_radius(box)[0], progress)
        grown = center - progress * radius, center + progress * radius
        of_beta = [tf.broadcast_to(tf.expand_dims(end, 1), tf.shape(beta)) for end in grown]
        return [*of_beta, *(end[:, None] for end in of_v2)]

    def one_word() -> list[Tensor]:
        keep, valid = attacks.single_deletions(mask, allowed_deletions(mask))
        # In place of padding, the first word goes once more.
        each = attend(scores, words, tf.where(valid[..., None], keep, keep[:, :1]))
        return ends(tf.reduce_min(each, 1), tf.reduce_max(each, 1), 1)

    def more_words(most: Tensor | None) -> list[Tensor]:
        return ends(masked_min(words, mask)[:, None], masked_max(words, mask)[:, None], most)

    if config.jit_compile:
        # XLA cannot take the gradient of such branches, so it computes both.
        both = zip(one_word(), more_words(limit), strict=True)
        found = [tf.where(limit == 1, one, more) for one, more in both]
    else:
        # A limit that lets all words but one go changes nothing, and it would cost a sort.
        is_unlimited = tf.cast(limit >= tf.reduce_max(count(mask)) - 2, tf.int32)
        branches = [one_word, lambda: more_words(limit), lambda: more_words(None)]
        found = tf.switch_case(tf.where(limit == 1, 0, 1 + is_unlimited), branches)
    boxes = Interval(beta, *found[:2]), Interval(v2, *found[2:])
    return network.aggregate(alignment, side, *boxes, training=True)
