"""The figures of Welbl et al., by their own rule. None of them is a proof.

The paper calls a pair verified if the upper bound on its probability does not exceed the nominal
one. In float32 a probability that has rounded to 1 passes that, whatever the bound is.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dam_ibp.data.examples import PAIR, Example
from dam_ibp.data.label_names import classes_of
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.layers.confidence import confidence
from dam_ibp.layers.deletions import allowed_deletions
from dam_ibp.layers.interval import Interval, Tensor
from dam_ibp.models.dam import attacks, bounds
from dam_ibp.models.dam.batching import Batch, EncodedPairs, batch_signature
from dam_ibp.models.dam.classifier import DamClassifier
from dam_ibp.models.dam.network import Alignment, DecomposableAttention
from dam_ibp.verify import rule

FIGURES = ("accuracy", "verified", "beam", "saturated")

_CHUNK = 4096
# A rise in probability that no float32 rounding undoes, so that the beam can stop at it.
_CLEAR_RISE = 1e-5


def paper_metrics(
    classifier: DamClassifier, examples: Iterable[Example], side: str = "premise"
) -> dict[str, float | None]:
    """Each of `FIGURES`, as a share of the labelled examples. None, if there are none.

    An example counts if it is right and, for `verified`, the unfolded bound's probability is at
    most the nominal one; for `beam`, a beam of 10 finds no greater one; for `saturated`, it is 1.
    Any number of words of `side` may go. A single text is its own side.
    """
    judge, labelled = Judge(classifier, side), (e for e in examples if e.label is not None)
    counts, total = dict.fromkeys(FIGURES, 0), 0
    while chunk := list(itertools.islice(labelled, _CHUNK)):
        passed, total = judge(chunk), total + len(chunk)
        counts = {name: count + int(passed[name].sum()) for name, count in counts.items()}
    return {name: count / total if total else None for name, count in counts.items()}


class Judge:
    """Says which labelled examples count towards each figure."""

    def __init__(self, classifier: DamClassifier, side: str = "premise") -> None:
        self._classifier, self._network = classifier, classifier.network
        self._side = side if side in PAIR else "premise"
        batch = batch_signature(classifier.vectors.size)
        traced = functools.partial(tf.function, autograph=False)
        self._bound = traced(self._bound_batch, [batch])
        self._beam = traced(self._beam_passes, [batch])
        self._score = traced(self._reductions_pass, [batch, tf.TensorSpec([None] * 3, tf.bool)])

    def __call__(self, examples: Sequence[Example], oracle_up_to: int = 0) -> dict[str, np.ndarray]:
        """Returns a boolean for each example, by figure.

        "oracle" enumerates the reductions of sentences of up to `oracle_up_to` tokens, which
        "short" marks, and is false for the others.
        """
        vectors, labels = self._classifier.vectors, self._classifier.labels
        tokens = ([tokenize(text, vectors.cased) for text in each.texts] for each in examples)
        pairs = EncodedPairs(((t[0], t[1] if t[1:] else [], 0) for t in tokens), vectors)
        verified, saturated, safe = np.zeros((3, len(pairs)), bool)
        for group in pairs.groups():
            found = self._bound(pairs.batch(group))
            pairs.labels[group], verified[group], saturated[group], safe[group] = found
        # From here on, a pair's label is the class that the model gives it.
        right = np.array(
            [
                labels[predicted] in classes_of(str(example.label), labels)
                for example, predicted in zip(examples, pairs.labels, strict=True)
            ]
        )
        words = pairs.lengths[:, PAIR.index(self._side)]
        short = words <= oracle_up_to

        def searched(candidates: np.ndarray, passes: Callable[[Batch], Tensor]) -> np.ndarray:
            passed = candidates.copy()
            for at in np.flatnonzero(candidates & ~safe):
                passed[at] = passes(pairs.batch(np.array([at])))
            return passed

        beam = searched(right, self._beam)
        return {
            "accuracy": right,
            "verified": right & verified,
            "beam": beam,
            "saturated": right & saturated,
            "oracle": searched(beam & short, self._enumerate),
            "short": short,
        }

    def _bound_batch(self, batch: Batch) -> tuple[Tensor, ...]:
        network, alignment = self._network, self._network.align(batch, self._side)
        features = network.features(bounds.box(network, alignment, self._side))
        logits = network.classify(features.nominal)[:, 0]
        predicted = tf.argmax(logits, -1, tf.int32)
        judged = judge(network, features, predicted, allowed_deletions(alignment.mask).vacuous)
        # No search is needed where this bound, or the tighter folded one, leaves nothing to find.
        folded = bounds.upper_confidence(network, features, predicted)[:, 0]
        safe = rule.verified(folded, rule.proof_threshold(confidence(logits, predicted)))
        return predicted, judged.verified, judged.saturated, judged.verified | safe

    def _beam_passes(self, batch: Batch) -> Tensor:
        alignment, label = self._network.align(batch, self._side), batch["label"]
        score = attacks.scorer(self._network, alignment, self._side)
        nominal = tf.cast(_probability(score(alignment.mask[:, None]), label)[:, 0], tf.float64)
        enough = tf.minimum(nominal + _CLEAR_RISE, 1)
        trail = attacks.beam_search(
            score,
            alignment.mask,
            allowed_deletions(alignment.mask),
            label,
            stop_above=tf.math.log(enough / (1 - enough)),
        )
        return self._none_greater(alignment, trail.keep, label)

    def _enumerate(self, batch: Batch) -> Tensor:
        subsets = np.array(list(itertools.product((False, True), repeat=batch[self._side].size)))
        keep = np.pad(subsets[1:-1], [(0, 0), (1, 0)], constant_values=True)
        return self._score(batch, keep[None])

    def _reductions_pass(self, batch: Batch, keep: Tensor) -> Tensor:
        return self._none_greater(self._network.align(batch, self._side), keep, batch["label"])

    def _none_greater(self, alignment: Alignment, keep: Tensor, label: Tensor) -> Tensor:
        # The full text is scored with its reductions, so that a tie is rounded alike on both sides.
        score = attacks.scorer(self._network, alignment, self._side)
        found = _probability(score(tf.concat([alignment.mask[:, None], keep], 1)), label)
        return tf.reduce_all(found[:, 1:] <= found[:, :1])


class Judged(NamedTuple):
    """For each pair, `[batch]`. A pair whose prediction is not its label is neither."""

    verified: Tensor
    saturated: Tensor


def judge(
    network: DecomposableAttention, features: Interval, label: Tensor, vacuous: Tensor
) -> Judged:
    """Takes the paper's box before the last layer, `[batch, 1, units]`."""
    nominal, lower, upper = (end[:, 0] for end in network.classify(features))
    gold = tf.equal(label[:, None], tf.range(nominal.shape[-1]))
    probability = _probability(nominal, label)
    bound = _probability(tf.where(gold, upper, lower), label)
    correct = tf.equal(tf.argmax(nominal, -1, label.dtype), label)
    verified = rule.verified(bound, probability, vacuous)
    return Judged(correct & verified, correct & tf.equal(probability, 1.0))


def _probability(logits: Tensor, label: Tensor) -> Tensor:
    """The softmax of `[batch, ..., classes]` at `label` `[batch]`."""
    # tf.nn.softmax multiplies by an approximate reciprocal, and on some CPUs never reaches 1.
    powers = tf.exp(logits - tf.reduce_max(logits, -1, keepdims=True))
    softmax = powers / tf.reduce_sum(powers, -1, keepdims=True)
    return tf.gather(softmax, label, axis=len(logits.shape) - 1, batch_dims=1)
