"""Training a pair towards `--no_evidence_label` once the reduced sentence has lost its evidence.

The paper's property is about the confidence alone, so a model can meet it and still keep its label
on a premise of one word. This term is about the label. It needs no marks of the evidence: that is
taken to be the third of the words that add most to the confidence in the label.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Self

import keras
import tensorflow as tf

from dam_ibp.data.label_names import label_key, listed
from dam_ibp.files.errors import InputError
from dam_ibp.layers.confidence import confidence
from dam_ibp.layers.deletions import allowed_deletions, count, masked
from dam_ibp.layers.hinge import hinge
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam.network import OTHER, Alignment, DecomposableAttention
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.models.dam.training.step import Step

# How many pairs of each batch lose their evidence, and how many get an unrelated sentence.
_REDUCED_PAIRS, _UNRELATED_PAIRS = 32, 16
# How far the class's logit should be ahead of the others.
_LEAD = 0.15


@dataclasses.dataclass(frozen=True)
class NoEvidence:
    """The cost of keeping a label without its evidence, and how often a model does so.

    Attributes:
        label: the class that such a pair should get.
        supported: `[classes]`, those that an unrelated sentence must not give. Contradiction is not
            among them: corpora such as SNLI give that label to two unrelated scenes.
        side: the sentence that holds the evidence.
    """

    label: int
    supported: tuple[bool, ...]
    side: str

    @classmethod
    def of(cls, config: DamConfig, labels: Sequence[str]) -> Self | None:
        """What `config` asks for, among the classes `labels`."""
        if not (name := config.no_evidence_label):
            return None
        keys, key = [label_key(label) for label in labels], label_key(name)
        if key not in keys:
            raise InputError(f"--no_evidence_label must be one of {listed(labels)}, not {name!r}.")
        supported = tuple(each not in (key, "contradiction") for each in keys)
        return cls(keys.index(key), supported, config.side)

    def survival(
        self,
        network: DecomposableAttention,
        batch: Mapping[str, Tensor],
        alignment: Alignment,
        correct: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Whether each pair keeps its label on its weak words, and on an unrelated sentence.

        Both are `[batch]`: 1 or 0, or NaN where the pair is wrong or may keep its label.
        """
        label, unrelated = batch["label"], network.align(self._swapped(batch), self.side)

        def kept(alignment: Alignment, keep: Tensor, counted: Tensor) -> Tensor:
            logits = network.score(alignment, self.side, keep[:, None])[:, 0]
            same = tf.cast(tf.argmax(logits, -1, label.dtype) == label, tf.float32)
            return tf.where(correct & counted, same, float("nan"))

        weak = weak_words(network, alignment, self.side, label)
        reducible = ~allowed_deletions(alignment.mask).vacuous
        return (
            kept(alignment, weak, reducible & (label != self.label)),
            kept(unrelated, unrelated.mask, tf.gather(self.supported, label)),
        )

    def cost(
        self, network: DecomposableAttention, step: Step, seed: keras.random.SeedGenerator
    ) -> Tensor:
        """The mean cost of a batch, as a scalar."""
        return self._reduced(network, step, seed) + self._unrelated(network, step, seed)

    def _reduced(
        self, network: DecomposableAttention, step: Step, seed: keras.random.SeedGenerator
    ) -> Tensor:
        """Of three reductions: all the weak words, a random part of them, and one."""
        alignment, label, edited = step.some(_REDUCED_PAIRS)
        weak = weak_words(network, alignment, self.side, label)
        keep = tf.stack([weak, *_random_parts(weak, seed)], 1)
        logits = network.score(alignment, self.side, keep, training=True)
        return _mean(self._short(logits), ~edited & ~allowed_deletions(alignment.mask).vacuous)

    def _unrelated(
        self, network: DecomposableAttention, step: Step, seed: keras.random.SeedGenerator
    ) -> Tensor:
        """Of another pair's sentence, and of one word of it."""
        wanted = tf.gather(self.supported, step.label) & ~step.edited
        rows = step.rows(_UNRELATED_PAIRS, wanted)
        sentences = self._swapped(step.batch)
        sentences = {name: tf.gather(sentences[name], rows) for name in OTHER}
        alignment = network.align_words(step.lexicon, sentences, self.side, training=True)
        keep = tf.stack([alignment.mask, _random_parts(alignment.mask, seed)[1]], 1)
        logits = network.score(alignment, self.side, keep, training=True)
        whole = self._behind(logits[:, 0], self.supported)
        return _mean(whole + self._short(logits[:, 1:]) / 3, tf.gather(wanted, rows))

    def _swapped(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Gives each pair the reduced sentence of the pair half a batch away."""
        pairs = tf.shape(batch[self.side])[0]
        return {
            **batch,
            self.side: tf.gather(batch[self.side], (tf.range(pairs) + pairs // 2) % pairs),
        }

    def _short(self, logits: Tensor) -> Tensor:
        """`[batch]`, from the logits `[batch, reductions, classes]` of texts without evidence.

        The class should lead, but at a probability of a half or less. More would outbid the pairs
        that truly have that class, whose confidence could then not be proved.
        """
        others = [at != self.label for at in range(logits.shape[-1])]
        label = tf.fill(tf.shape(logits)[:1], self.label)
        # Of two classes, the one that leads is above a half.
        ceiling = 0.0 if len(others) > 2 else 4 * _LEAD
        too_sure = hinge(confidence(logits, label), ceiling, "log_odds", 0.0)
        return tf.reduce_mean(self._behind(logits, others) + too_sure, 1)

    def _behind(self, logits: Tensor, rivals: Sequence[bool]) -> Tensor:
        best = tf.reduce_max(masked(logits, tf.constant(rivals)), -1)
        return hinge(best, logits[..., self.label], "log_odds", _LEAD)


def weak_words(
    network: DecomposableAttention, alignment: Alignment, side: str, label: Tensor
) -> Tensor:
    """`keep` `[batch, words]`: NULL, and the two thirds of the words that help `label` least.

    A word's help is the slope of the confidence, as its attention and its term in v2 fade together.
    """
    alignment = tf.nest.map_structure(tf.stop_gradient, alignment)
    fading = tf.zeros_like(alignment.mask, alignment.scores.dtype)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(fading)
        faded = alignment._replace(
            scores=alignment.scores - fading[:, None],
            compared=alignment.compared * (1 - fading[..., None]),
        )
        value = confidence(network.score(faded, side, alignment.mask[:, None])[:, 0], label)
    helps, words = -tape.gradient(value, fading), allowed_deletions(alignment.mask).deletable
    return _least(helps, words, tf.maximum(tf.cast(2 * count(words) // 3, tf.float32), 1))


def _random_parts(keep: Tensor, seed: keras.random.SeedGenerator) -> tuple[Tensor, Tensor]:
    """A random number of the words that `keep` `[batch, words]` marks, and one of them."""
    words = allowed_deletions(keep).deletable
    noise = keras.random.uniform(tf.shape(keep), seed=seed)
    # No word has the place of NULL, so its number is free to say how many stay.
    some = tf.floor(noise[:, 0] * tf.cast(count(words), tf.float32)) + 1
    return _least(noise, words, some), _least(noise, words, tf.ones_like(some))


def _least(values: Tensor, words: Tensor, how_many: Tensor) -> Tensor:
    """Marks NULL, and so many of the `words` as have the least `values`."""
    order = tf.argsort(tf.where(words, values, values.dtype.max), stable=True)
    chosen = words & (tf.cast(tf.argsort(order), tf.float32) < how_many[:, None])
    return chosen | (tf.range(tf.shape(words)[1]) == 0)


def _mean(costs: Tensor, counted: Tensor) -> Tensor:
    weights = tf.cast(counted, costs.dtype)
    return tf.math.divide_no_nan(tf.reduce_sum(costs * weights), tf.reduce_sum(weights))
