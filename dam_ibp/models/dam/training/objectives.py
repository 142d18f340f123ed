"""The loss of a training step: the log-likelihood, to which each method adds its penalty."""

from collections.abc import Mapping
from typing import NamedTuple

import keras
import tensorflow as tf

from dam_ibp.layers.deletions import Deletions, allowed_deletions
from dam_ibp.layers.hinge import hinge
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam.network import Alignment, DecomposableAttention
from dam_ibp.models.dam.training import constraints
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.models.dam.training.no_evidence import NoEvidence
from dam_ibp.models.dam.training.step import Step
from dam_ibp.models.trainable import StepState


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
        no_evidence: NoEvidence | None = None,
    ) -> None:
        self.network, self.config, self.state = network, config, state
        self.vocabulary, self._no_evidence = vocabulary, no_evidence

    def __call__(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The log-likelihood loss plus `loss_weight` times the penalty, and figures to watch."""
        label, vectors = batch["label"], batch["vectors"]
        if self.config.vector_noise:
            spread = self.config.vector_noise / vectors.shape[-1] ** 0.5
            noise = keras.random.normal(tf.shape(vectors), stddev=spread, seed=self.state.seed)
            vectors += noise
        lexicon = self.network.read(vectors, training=True)
        alignment = self.network.align_words(lexicon, batch, self.config.side, training=True)
        step = Step(batch, lexicon, alignment, label, self.state.progress())
        terms = self.terms(step)
        if "target" in batch:
            each = tf.nn.softmax_cross_entropy_with_logits(batch["target"], terms.logits)
        else:
            each = tf.nn.sparse_softmax_cross_entropy_with_logits(label, terms.logits)
        nll = tf.reduce_mean(
            each * tf.where(label == 0, float(self.config.first_class_weight), 1.0)
        )
        correct = tf.equal(tf.argmax(terms.logits, -1, label.dtype), label)
        figures = {
            "loss": nll + self.config.loss_weight * terms.penalty,
            "nll": nll,
            "penalty": terms.penalty,
            "accuracy": tf.reduce_mean(tf.cast(correct, tf.float32)),
            "bound_width": terms.width,
        }
        if self._no_evidence:
            figures["no_evidence"] = self._no_evidence.cost(self.network, step, self.state.seed)
            figures["loss"] += self.config.no_evidence_weight * figures["no_evidence"]
        return figures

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


class SignConsistent(Objective):
    """No penalty, but constraints under which the paper's bound is exact for the first class."""

    def constrain(self) -> None:
        slack = constraints.shrinking_slack(self.state.progress)
        constraints.make_sign_consistent(self.network, self.config.side, slack)
