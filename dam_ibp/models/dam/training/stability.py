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
    """Minus the log of each class's mean probability on the worst reductions that are found.

    The mean comes first, so an example that cannot be made stable costs little. The logarithm keeps
    a model from giving up a class, as a constant answer does.
    """

    def choose(self, score: attacks.Scorer, alignment: Alignment, label: Tensor) -> Tensor:
        return closest_to_flipping(score, alignment.mask, self.deletions(alignment), label, 1)[0]

    def penalty(self, full: Tensor, reduced: Tensor, label: Tensor) -> Tensor:
        probability = tf.sigmoid(confidence(reduced, label)[:, 0])
        is_alike = tf.cast(tf.equal(label[:, None], label), probability.dtype)
        means = tf.linalg.matvec(is_alike, probability) / tf.reduce_sum(is_alike, 1)
        return -tf.math.log(means + 1e-6)
