"""The objectives that penalise reductions which a search finds, one small class each."""

import tensorflow as tf

from dam_ibp.layers.confidence import confidence
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam import attacks, bounds
from dam_ibp.models.dam.network import Alignment
from dam_ibp.models.dam.training.objectives import Objective, Step, Terms
from dam_ibp.verify.searches import RANDOM_SAMPLES

_WIDTH_PAIRS = 32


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
        attacked, label, edited = _some(step, pairs)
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


class WorstDeletions(Attack):
    """The exact violation of the worst single deletions: training for the complete verifier.

    Only correct predictions pay, as only they can be certified. That teaches the property, but
    leaves it too hard to prove, so `width_weight` adds the logarithm of the tight bound's excess.
    """

    def choose(self, score: attacks.Scorer, alignment: Alignment, label: Tensor) -> Tensor:
        keep, valid = attacks.single_deletions(alignment.mask, self.deletions(alignment))
        values = tf.where(valid, confidence(score(keep), label), -float("inf"))
        # A short sentence repeats its worst deletion, and never takes one that is not allowed.
        values, best = tf.math.top_k(values, tf.minimum(2, tf.shape(values)[1]))
        return tf.gather(keep, tf.where(values > -float("inf"), best, best[:, :1]), batch_dims=1)

    def penalty(self, full: Tensor, reduced: Tensor, label: Tensor) -> Tensor:
        correct = tf.equal(tf.argmax(full, -1, label.dtype), label)
        return tf.where(correct, super().penalty(full, reduced, label), 0.0)

    def terms(self, step: Step) -> Terms:
        exact = super().terms(step)
        network, config = self.network, self.config
        # Looseness is a matter of the weights more than of the pair, so a few pairs show it.
        alignment, label, edited = _some(step, _WIDTH_PAIRS)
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
        gap = upper - confidence(network.classify(features.nominal)[:, 0], label)
        looseness = self.mean(tf.where(edited, 0.0, tf.math.log1p(tf.nn.relu(gap))), alignment)
        penalty = exact.penalty + step.progress * config.width_weight * looseness
        return Terms(exact.logits, penalty, tf.reduce_mean(features.upper - features.lower))


def _some(step: Step, pairs: int | None) -> tuple[Alignment, Tensor, Tensor]:
    """The alignment, labels and edit marks of so many pairs, with as few edits as can be."""
    whole = (step.alignment, step.label, step.edited)
    if not pairs:
        return whole
    # A batch is sorted by length, so the first pairs would be the shortest.
    count = tf.shape(step.label)[0]
    turn = tf.range(count) % tf.maximum(count // pairs, 1) + count * tf.cast(step.edited, tf.int32)
    chosen = tf.math.top_k(-tf.cast(turn, tf.float32), tf.minimum(pairs, count)).indices
    return tf.nest.map_structure(lambda field: tf.gather(field, chosen), whole)


def _best(keep: Tensor, values: Tensor) -> Tensor:
    return tf.gather(keep, tf.argmax(values, 1)[:, None], batch_dims=1)
