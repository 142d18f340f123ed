"""Training for the complete verifier."""

import tensorflow as tf

from dam_ibp.layers.confidence import confidence
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam import attacks, bounds
from dam_ibp.models.dam.network import Alignment
from dam_ibp.models.dam.training.objectives import Objective, Step, Terms

_WIDTH_PAIRS = 32
# Each class's unit is as if a batch had one more pair of it, with this confidence.
_USUAL_UNIT = 1.5


class WorstDeletions(Objective):
    """The exact violation of the two worst single deletions.

    Only correct predictions pay, as only they can be certified. That teaches the property, but
    leaves it too hard to prove, so `width_weight` adds the logarithm of the tight bound's excess.
    """

    def terms(self, step: Step) -> Terms:
        logits = super().terms(step).logits
        units = _units(step, logits) if self.config.relative_hinge else tf.ones_like(logits[0])
        exact = self._violation(step, units)
        looseness, width = self._looseness(step, units)
        return Terms(logits, step.progress * (exact + self.config.width_weight * looseness), width)

    def _violation(self, step: Step, units: Tensor) -> Tensor:
        alignment, label, edited = step.some(self.config.attack_pairs)
        keep = tf.concat([alignment.mask[:, None], self._worst(alignment, label)], 1)
        logits = self.score(alignment, keep)
        values = confidence(logits, label) / tf.gather(units, label)[:, None]
        costs = tf.reduce_mean(self.hinge(values[:, 1:], values[:, :1]), 1)
        correct = tf.equal(tf.argmax(logits[:, 0], -1, label.dtype), label)
        return self.mean(tf.where(correct & ~edited, costs, 0.0), alignment)

    def _worst(self, alignment: Alignment, label: Tensor) -> Tensor:
        keep, valid = attacks.single_deletions(alignment.mask, self.deletions(alignment))
        score = attacks.scorer(self.network, alignment, self.config.side)
        values = tf.where(valid, confidence(score(keep), label), -float("inf"))
        # A short sentence repeats its worst deletion, and never takes one that is not allowed.
        values, best = tf.math.top_k(values, tf.minimum(2, tf.shape(values)[1]))
        return tf.gather(keep, tf.where(values > -float("inf"), best, best[:, :1]), batch_dims=1)

    def _looseness(self, step: Step, units: Tensor) -> tuple[Tensor, Tensor]:
        """The cost of the bound's excess, and the mean width of the box before the last layer."""
        network, config = self.network, self.config
        # Looseness is a matter of the weights more than of the pair, so a few pairs show it.
        alignment, label, edited = step.some(_WIDTH_PAIRS)
        box = bounds.box(
            network,
            alignment,
            config.side,
            tight=True,
            max_deletions=config.max_deletions,
            training=True,
        )
        features = network.features(box, training=True)
        upper = bounds.upper_confidence(network, features, label)[:, 0]
        excess = upper - confidence(network.classify(features.nominal)[:, 0], label)
        costs = tf.math.log1p(tf.nn.relu(excess) / tf.gather(units, label))
        width = tf.reduce_mean(features.upper - features.lower)
        return self.mean(tf.where(edited, 0.0, costs), alignment), width


def _units(step: Step, logits: Tensor) -> Tensor:
    """`[classes]`: each class's mean confidence on its own pairs, where a negative one counts 0.

    Smaller logits make every violation smaller and remove none, at a cost in accuracy and AUROC.
    Measured in these units, through which the gradient flows, they no longer lower the penalty.
    """
    members = tf.one_hot(step.label, logits.shape[-1]) * tf.where(step.edited, 0.0, 1.0)[:, None]
    sums = tf.linalg.matvec(members, tf.nn.relu(confidence(logits, step.label)), True)
    return (sums + _USUAL_UNIT) / (tf.reduce_sum(members, 0) + 1)
