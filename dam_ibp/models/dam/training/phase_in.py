"""The boxes of IBP training, which grow from a point to the verifier's as `progress` goes to 1."""

import tensorflow as tf

from dam_ibp.layers.deletions import allowed_deletions, count, masked_min
from dam_ibp.layers.hinge import shrink
from dam_ibp.layers.interval import Interval, Tensor, center_and_radius
from dam_ibp.models.dam import bounds
from dam_ibp.models.dam.network import Alignment, DecomposableAttention
from dam_ibp.models.dam.training.config import DamConfig

_FIRST_SCALE = 0.001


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
    final, tight = config.max_deletions or config.max_tokens, config.bound == "tight"
    deletions = 1 + tf.cast(progress * (final - 1), tf.int32)

    def box(limit: Tensor | None) -> Interval:
        boxes = bounds.beta_and_v2(
            network, alignment, config.side, tight=tight, max_deletions=limit
        )
        # They have been through one linear layer, which keeps a box's centre and scales its radius.
        beta, v2 = (shrink(part, center_and_radius(part)[0], progress) for part in boxes)
        return network.aggregate(alignment, config.side, beta, v2, training=True)

    # A limit that lets all words but one go changes nothing, and sorting for it is 40% of a step.
    unlimited = deletions >= tf.maximum(tf.reduce_max(count(alignment.mask)) - 2, 2)
    return tf.cond(unlimited, lambda: box(None), lambda: box(deletions))


BOXES = {"geometric": geometric, "linear": linear}
