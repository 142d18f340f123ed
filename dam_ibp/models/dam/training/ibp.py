"""The paper's objective: a hinge on an interval bound of the confidence under every reduction.

During the phase-in, the box grows from a point to the verifier's as `progress` goes from 0 to 1.
"""

import tensorflow as tf

from dam_ibp.layers.attention import attend
from dam_ibp.layers.confidence import confidence
from dam_ibp.layers.deletions import allowed_deletions, count, masked_max, masked_min
from dam_ibp.layers.hinge import ibp_loss, shrink
from dam_ibp.layers.interval import Interval, Tensor, center_and_radius, monotone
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
    """The paper's: the boxes of beta and v2 grow from their centres, and the deletions from 1."""
    side, final = config.side, config.max_deletions or config.max_tokens
    limit = 1 + tf.cast(progress * (final - 1), tf.int32)
    beta, v2 = _beta(network, alignment, config, limit), _v2(network, alignment, config, limit)
    # They have been through one linear layer, which keeps a box's centre and scales its radius.
    beta, v2 = (shrink(part, center_and_radius(part)[0], progress) for part in (beta, v2))
    beta, v2 = (monotone(lambda end: end[:, None], part) for part in (beta, v2))
    return network.aggregate(alignment, side, beta, v2, training=True)


def _beta(
    network: DecomposableAttention, alignment: Alignment, config: DamConfig, limit: Tensor
) -> Interval:
    """`DeletionAttention`'s box through G's first layer, in a form whose gradient is cheap."""
    scores, mask, tight = alignment.scores, alignment.mask, config.bound == "tight"
    nominal = attend(scores, alignment.values, mask[:, None])[:, 0]
    words = alignment.values if tight else alignment.words

    def carried(lower: Tensor, upper: Tensor) -> list[Tensor]:
        if not tight:
            _, lower, upper = network.compare_first[config.side](Interval(lower, lower, upper))
        return [end + tf.zeros_like(nominal) for end in (lower, upper)]

    def one_word() -> list[Tensor]:
        keep, valid = attacks.single_deletions(mask, allowed_deletions(mask))
        # In place of padding, the first word goes once more.
        each = attend(scores, words, tf.where(valid[..., None], keep, keep[:, :1]))
        return carried(tf.reduce_min(each, 1), tf.reduce_max(each, 1))

    def any_words() -> list[Tensor]:
        return carried(masked_min(words, mask)[:, None], masked_max(words, mask)[:, None])

    return Interval(nominal, *tf.cond(limit == 1, one_word, any_words))


def _v2(
    network: DecomposableAttention, alignment: Alignment, config: DamConfig, limit: Tensor
) -> Interval:
    def box(limit: Tensor | None) -> list[Tensor]:
        tight = config.bound == "tight"
        return [*bounds.v2_box(network, alignment, config.side, tight, max_deletions=limit)]

    # A limit that lets all words but one go changes nothing, and it would cost a sort.
    unlimited = limit >= tf.reduce_max(count(alignment.mask)) - 2
    return Interval(*tf.cond(unlimited, lambda: box(None), lambda: box(limit)))
