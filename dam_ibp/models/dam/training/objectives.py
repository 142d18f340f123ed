"""The loss of a training step: the log-likelihood, and the objectives that work on bounds."""

from collections.abc import Mapping
from typing import NamedTuple

import keras
import tensorflow as tf

from dam_ibp.layers.confidence import confidence
from dam_ibp.layers.deletions import Deletions, allowed_deletions
from dam_ibp.layers.hinge import hinge, ibp_loss
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam import bounds
from dam_ibp.models.dam.network import Alignment, DecomposableAttention
from dam_ibp.models.dam.training import constraints, phase_in
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.models.trainable import StepState


class Step(NamedTuple):
    """What an objective is given at each step."""

    batch: Mapping[str, Tensor]
    alignment: Alignment  # all that no deletion changes; `mask` marks the words of the reduced side
    label: Tensor  # [batch]
    progress: Tensor  # of the phase-in, from 0 to 1

    def ids(self, side: str) -> Tensor:
        """A sentence's token ids `[batch, words]`, in line with its mask: 0 for NULL or padding."""
        rows = tf.pad(tf.cast(self.batch[side], tf.int32), [[0, 0], [1, 0]])
        return tf.gather(self.batch["ids"], rows)

    @property
    def edited(self) -> Tensor:
        """`[batch]`: the edits that a teacher labelled. They teach words, and pay no penalty."""
        return tf.cast(self.batch.get("edited", tf.zeros_like(self.label)), tf.bool)

    def some(self, pairs: int | None) -> tuple[Alignment, Tensor, Tensor]:
        """The `alignment`, `label` and `edited` of so many pairs, with as few edits as can be."""
        whole = (self.alignment, self.label, self.edited)
        if not pairs:
            return whole
        # A batch is sorted by length, so the first pairs would be the shortest.
        count = tf.shape(self.label)[0]
        turn = tf.range(count) % tf.maximum(count // pairs, 1) + tf.where(self.edited, count, 0)
        chosen = tf.math.top_k(-tf.cast(turn, tf.float32), tf.minimum(pairs, count)).indices
        return tf.nest.map_structure(lambda field: tf.gather(field, chosen), whole)


class Terms(NamedTuple):
    logits: Tensor  # of the full pairs, [batch, classes]
    penalty: Tensor  # a scalar, before the loss weight
    width: Tensor = 0.0  # the mean width of the box before the last layer, to watch


class Objective:
    """Standard training: nothing is added. A subclass overrides `terms`, `constrain` or both.

    Attributes:
        vocabulary: the token id of each word of the training data, as `Step.ids` gives them.
    """

    def __init__(
        self,
        network: DecomposableAttention,
        config: DamConfig,
        state: StepState,
        vocabulary: Mapping[str, int],
    ) -> None:
        self.network, self.config, self.state = network, config, state
        self.vocabulary = vocabulary

    def __call__(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The log-likelihood loss plus `loss_weight` times the penalty, and figures to watch."""
        label, vectors = batch["label"], batch["vectors"]
        if self.config.vector_noise:
            spread = self.config.vector_noise / vectors.shape[-1] ** 0.5
            noise = keras.random.normal(tf.shape(vectors), stddev=spread, seed=self.state.seed)
            batch = {**batch, "vectors": vectors + noise}
        alignment = self.network.align(batch, self.config.side, training=True)
        terms = self.terms(Step(batch, alignment, label, self.state.progress()))
        if "target" in batch:
            each = tf.nn.softmax_cross_entropy_with_logits(batch["target"], terms.logits)
        else:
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

    def terms(self, step: Step) -> Terms:
        logits = self.score(step.alignment, step.alignment.mask[:, None])[:, 0]
        return Terms(logits, tf.constant(0.0))

    def constrain(self) -> None:
        """Puts constraints on the network's weights."""
        if self.config.votes:
            constraints.make_votes(self.network, self.config.side, self.config.vote_size)
        if self.config.center_classes:
            self.network.classify.kernel.constraint = constraints.CenterClasses()
        if self.config.sign_share:
            # They stay: the boxes are so wide that a few steps without them undo every proof.
            constraints.make_sign_consistent(self.network, self.config.side)

    def score(self, alignment: Alignment, keep: Tensor) -> Tensor:
        """The logits `[batch, reductions, classes]` of `keep` `[batch, reductions, words]`."""
        return self.network.score(alignment, self.config.side, keep, training=True)

    def deletions(self, alignment: Alignment) -> Deletions:
        return allowed_deletions(alignment.mask, max_deletions=self.config.max_deletions)

    def hinge(self, reduced: Tensor, nominal: Tensor) -> Tensor:
        return hinge(reduced, nominal, self.config.hinge, self.config.margin)

    def mean(self, penalties: Tensor, alignment: Alignment) -> Tensor:
        """Averages `[batch]`, where a pair with no reduction adds nothing."""
        return tf.reduce_mean(tf.where(self.deletions(alignment).vacuous, 0.0, penalties))


class IntervalBound(Objective):
    """A hinge on the upper bound of the gold label's confidence."""

    def terms(self, step: Step) -> Terms:
        network, config, label = self.network, self.config, step.label
        box = phase_in.BOXES[config.phase_in](network, step.alignment, config, step.progress)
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


class SignConsistent(Objective):
    """No penalty, but constraints under which the paper's bound is exact for the first class."""

    def constrain(self) -> None:
        slack = constraints.shrinking_slack(self.state.progress)
        constraints.make_sign_consistent(self.network, self.config.side, slack)
