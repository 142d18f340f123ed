"""The loss of a training step: the log-likelihood, and the objectives that work on bounds."""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from dam_ibp.layers.confidence import confidence
from dam_ibp.layers.deletions import Deletions, allowed_deletions
from dam_ibp.layers.hinge import hinge
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam import bounds
from dam_ibp.models.dam.network import Alignment, DecomposableAttention
from dam_ibp.models.dam.training import constraints, phase_in
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.models.trainable import StepState


class Terms(NamedTuple):
    logits: Tensor  # of the full pairs, [batch, classes]
    penalty: Tensor  # a scalar, before the loss weight
    width: Tensor = 0.0  # the mean width of the box before the last layer, to watch


class Objective:
    """Standard training: nothing is added. A subclass overrides `terms`, `constrain` or both."""

    def __init__(self, network: DecomposableAttention, config: DamConfig, state: StepState) -> None:
        self.network, self.config, self.state = network, config, state

    def __call__(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The log-likelihood loss plus `loss_weight` times the penalty, and figures to watch."""
        label = batch["label"]
        alignment = self.network.align(batch, self.config.side, training=True)
        terms = self.terms(alignment, label, self.state.progress())
        each = tf.nn.sparse_softmax_cross_entropy_with_logits(label, terms.logits)
        nll = tf.reduce_mean(
            each * tf.where(label == 0, float(self.config.first_class_weight), 1.0)
        )
        correct = tf.equal(tf.argmax(terms.logits, -1, label.dtype), label)
        return {
            "loss": nll + self.config.loss_weight * terms.penalty,
            "nll": nll,
            "penalty": terms.penalty,
            "accuracy": tf.reduce_mean(tf.cast(correct, tf.float32)),
            "bound_width": terms.width,
        }

    def terms(self, alignment: Alignment, label: Tensor, progress: Tensor) -> Terms:
        """`progress` goes from 0 to 1 during the phase-in."""
        return Terms(self.score(alignment, alignment.mask[:, None])[:, 0], tf.constant(0.0))

    def constrain(self) -> None:
        """Puts constraints on the network's weights."""
        if self.config.center_classes:
            self.network.classify.kernel.constraint = constraints.CenterClasses()
        if self.config.sign_share:
            # They stay: the boxes are so wide that a few steps without them undo every proof.
            constraints.make_sign_consistent(self.network, self.config.side)

    def score(self, alignment: Alignment, keep: Tensor) -> Tensor:
        return self.network.score(alignment, self.config.side, keep, training=True)

    def deletions(self, alignment: Alignment) -> Deletions:
        return allowed_deletions(alignment.mask, max_deletions=self.config.max_deletions)

    def hinge(self, reduced: Tensor, nominal: Tensor) -> Tensor:
        return hinge(reduced, nominal, self.config.hinge, self.config.margin)

    def mean(self, penalties: Tensor, alignment: Alignment) -> Tensor:
        """Averages `[batch]`, where a pair with no reduction adds nothing."""
        return tf.reduce_mean(tf.where(self.deletions(alignment).most > 0, penalties, 0.0))


class IntervalBound(Objective):
    """A hinge on the upper bound of the gold label's confidence."""

    def terms(self, alignment: Alignment, label: Tensor, progress: Tensor) -> Terms:
        network, config = self.network, self.config
        box = phase_in.BOXES[config.phase_in](network, alignment, config, progress)
        features = network.features(box, training=True)
        logits = network.classify(features.nominal)[:, 0]
        upper = bounds.upper_confidence(network, features, label, config.fold)[:, 0]
        costs = self.hinge(upper, confidence(logits, label))
        if config.sign_share:
            # The other classes could lower their cost only by ignoring the reduced sentence.
            costs = tf.where(label == 0, costs, 0.0)
        penalty = self.mean(costs, alignment)
        return Terms(logits, penalty, tf.reduce_mean(features.upper - features.lower))


class SignConsistent(Objective):
    """No penalty, but constraints under which the paper's bound is exact for the first class."""

    def constrain(self) -> None:
        slack = constraints.shrinking_slack(self.state.progress)
        constraints.make_sign_consistent(self.network, self.config.side, slack)
