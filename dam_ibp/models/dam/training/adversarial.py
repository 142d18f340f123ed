"""The objectives that penalise reductions which a search finds, one small class each."""

import tensorflow as tf

from dam_ibp.layers.confidence import confidence
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam import attacks
from dam_ibp.models.dam.network import Alignment
from dam_ibp.models.dam.training.objectives import Objective, Step, Terms
from dam_ibp.verify.solvers.black_box import RANDOM_SAMPLES


class Attack(Objective):
    """A penalty on reductions that are chosen anew at every step, on `attack_pairs` of a batch."""

    def choose(self, score: attacks.Scorer, alignment: Alignment, label: Tensor) -> Tensor:
        """Returns `keep`, `[batch, reductions, words]`."""
        raise NotImplementedError

    def penalty(self, full: Tensor, reduced: Tensor, label: Tensor) -> Tensor:
        """Returns `[batch]`, from logits `[batch, classes]` and `[batch, reductions, classes]`."""
        costs = self.hinge(confidence(reduced, label), confidence(full, label)[:, None])
        return tf.reduce_mean(costs, 1)

    def terms(self, step: Step) -> Terms:
        pairs = self.config.attack_pairs
        attacked, label, edited = step.some(pairs)
        keep = self.choose(
            attacks.scorer(self.network, attacked, self.config.side), attacked, label
        )
        logits = self.score(attacked, tf.concat([attacked.mask[:, None], keep], 1))
        penalties = tf.where(edited, 0.0, self.penalty(logits[:, 0], logits[:, 1:], label))
        full = super().terms(step).logits if pairs else logits[:, 0]
        return Terms(full, step.progress * self.mean(penalties, attacked))

    def sample(self, alignment: Alignment, samples: int) -> Tensor:
        seed = tf.cast(self.state.seed.next(), tf.int32)
        return attacks.random_reductions(alignment.mask, self.deletions(alignment), samples, seed)


class Augmentation(Attack):
    """The violation of one random reduction."""

    def choose(self, score: attacks.Scorer, alignment: Alignment, label: Tensor) -> Tensor:
        return self.sample(alignment, 1)


class AdversarialRandom(Attack):
    """The worst violation among 512 random reductions."""

    def choose(self, score: attacks.Scorer, alignment: Alignment, label: Tensor) -> Tensor:
        keep = self.sample(alignment, RANDOM_SAMPLES)
        return _best(keep, confidence(score(keep), label))


class AdversarialBeam(Attack):
    """The worst violation that a beam of width 10 meets."""

    def choose(self, score: attacks.Scorer, alignment: Alignment, label: Tensor) -> Tensor:
        trail = attacks.beam_search(score, alignment.mask, self.deletions(alignment), label)
        return _best(trail.keep, trail.confidence)


class Entropy(Attack):
    """Minus the entropy on the shortest reduction that keeps the prediction (Feng et al. 2018)."""

    def choose(self, score: attacks.Scorer, alignment: Alignment, label: Tensor) -> Tensor:
        predicted = tf.argmax(score(alignment.mask[:, None])[:, 0], -1, tf.int32)
        trail = attacks.beam_search(score, alignment.mask, self.deletions(alignment), predicted, 3)
        # In floats: the arg max of integers has no GPU kernel.
        depth = tf.cast(tf.range(tf.shape(trail.keep)[1]) + 1, tf.float32)
        return _best(trail.keep, tf.where(trail.same_label, depth, 0.0))

    def penalty(self, full: Tensor, reduced: Tensor, label: Tensor) -> Tensor:
        return tf.reduce_sum(tf.nn.softmax(reduced) * tf.nn.log_softmax(reduced), [1, 2])


def _best(keep: Tensor, values: Tensor) -> Tensor:
    return tf.gather(keep, tf.argmax(values, 1)[:, None], batch_dims=1)
