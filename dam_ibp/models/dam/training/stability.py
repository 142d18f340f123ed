"""Training for a label that survives `max_deletions` deletions."""

import tensorflow as tf

from dam_ibp.layers.confidence import confidence, margins, rival_scores
from dam_ibp.layers.deletions import Deletions
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam import attacks
from dam_ibp.models.dam.network import Alignment
from dam_ibp.models.dam.training.adversarial import Attack


def closest_to_flipping(
    score: attacks.Scorer, mask: Tensor, deletions: Deletions, label: Tensor, width: int
) -> tuple[Tensor, Tensor]:
    """Searches by beam for the reduction on which a rival is furthest ahead of the label.

    Returns it as `[batch, 1, words]`, and that lead `[batch]`: -inf for a text with no reduction.
    """

    def lead(keep: Tensor) -> Tensor:
        ahead = tf.reduce_max(rival_scores(margins(score(keep), label), label), -1)
        return tf.stack([ahead, tf.zeros_like(ahead)], -1)

    trail = attacks.beam_search(lead, mask, deletions, tf.zeros_like(label), width)
    depth = tf.argmax(trail.confidence, 1)[:, None]
    return tf.gather(trail.keep, depth, batch_dims=1), tf.reduce_max(trail.confidence, 1)


class StableLabel(Attack):
    """The log-likelihood loss of the worst reduction that a greedy search finds."""

    def choose(self, score: attacks.Scorer, alignment: Alignment, label: Tensor) -> Tensor:
        return closest_to_flipping(score, alignment.mask, self.deletions(alignment), label, 1)[0]

    def penalty(self, full: Tensor, reduced: Tensor, label: Tensor) -> Tensor:
        return tf.nn.softplus(-confidence(reduced, label)[:, 0])
