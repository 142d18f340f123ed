"""The boxes of IBP training, which grow from a point to the verifier's as `progress` goes to 1."""

from typing import Any

import tensorflow as tf

from dam_ibp.layers.deletions import allowed_deletions, count, masked_min
from dam_ibp.layers.interval import Interval, Tensor, center_and_radius
from dam_ibp.models.dam import bounds
from dam_ibp.models.dam.network import Alignment, DecomposableAttention
from dam_ibp.training.config import TrainingConfig

_FIRST_SCALE = 0.001


def geometric(
    network: DecomposableAttention, alignment: Alignment, config: TrainingConfig, progress: Tensor
) -> Interval:
    """Scales the box by a factor that grows geometrically, as a standard model's is vast.

    It shrinks towards a point that lacks one word's worth of v2, since the nominal point could
    never be less confident than itself. That word slides from the average to the bound's `min g`.
    """
    box = _box(network, alignment, config, config.max_deletions)
    deletable = allowed_deletions(alignment.mask).deletable
    words = tf.cast(count(deletable), tf.float32)[:, None]
    average = network.sum(alignment.compared, deletable) / words
    removed = average + progress * (masked_min(alignment.compared, deletable) - average)
    point = box.nominal - network.aggregate_first[config.side](removed)[:, None]
    return _shrink(box, point, _FIRST_SCALE ** (1 - progress))


def linear(
    network: DecomposableAttention, alignment: Alignment, config: TrainingConfig, progress: Tensor
) -> Interval:
    """The paper's: the box grows linearly from its centre, and the deletion radius from 1."""
    final = config.max_deletions or config.max_tokens
    box = _box(network, alignment, config, 1 + tf.cast(progress * (final - 1), tf.int32))
    return _shrink(box, center_and_radius(box)[0], progress)


def _box(
    network: DecomposableAttention, alignment: Alignment, config: TrainingConfig, radius: Any
) -> Interval:
    tight = config.bound == "tight"
    return bounds.box(
        network, alignment, config.side, tight=tight, max_deletions=radius, training=True
    )


def _shrink(box: Interval, point: Tensor, scale: Tensor) -> Interval:
    return Interval(box.nominal, *(point + scale * (end - point) for end in box[1:]))


BOXES = {"geometric": geometric, "linear": linear}
