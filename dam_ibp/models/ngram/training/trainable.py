"""Trains the n-gram model on its texts and on their worst edits, and calibrates it."""

import collections
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from scipy import optimize, special

from dam_ibp.data.examples import Example
from dam_ibp.data.substitutes import Substitutes
from dam_ibp.data.vectors import WordVectors
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.ngram import kernel, storage
from dam_ibp.models.ngram.automaton import Automaton
from dam_ibp.models.ngram.classifier import NgramClassifier
from dam_ibp.models.ngram.paths import Walker
from dam_ibp.models.ngram.patterns import Patterns
from dam_ibp.models.ngram.spelling import words_of
from dam_ibp.models.ngram.training.attack import Aim, Attacker, Texts, strongest
from dam_ibp.models.ngram.training.config import NgramConfig
from dam_ibp.models.ngram.training.network import NgramNetwork, RowAdagrad
from dam_ibp.models.ngram.weights import Weights as WholeWeights
from dam_ibp.models.trainable import (
    Figures,
    Loss,
    StepState,
    Trainable,
    TrainingData,
    Weights,
    variety,
)

_MAX_PATTERNS, _MAX_WEIGHTS = 150_000, 12_000_000
_COUNTED_AT_ONCE, _VALIDATED_AT_ONCE, _MOST_ATTACKED = 1024, 128, 1024
# A pattern is taken to have occurred so many more times, in texts of all classes.
_PRIOR_COUNT = 10
_POWER = 0.7
# Without its runs of letters, a word has one weight to carry all of its evidence.
_PACE_OF_WORDS_ALONE = 20


class NgramTrainable(Trainable[NgramConfig]):
    loss_figures = ("loss", "clean_loss", "edited_loss")

    def __init__(self, config: NgramConfig) -> None:
        self._config = config
        self._table = Substitutes.of(config.substitutes) if config.substitutes else None
        self.origin = {"substitutes": self._table.sha256 if self._table else None}

    def read(self, data: TrainingData, vectors: WordVectors | None) -> None:
        config, self._data, classes = self._config, data, len(data.labels)
        train = [words_of(example.texts[0])[: config.max_tokens] for example in data.train]
        held = [words_of(example.texts[0]) for example in data.validation]
        words = collections.Counter(itertools.chain(*train))
        words.update(dict.fromkeys(itertools.chain(*held), 0))
        self._replacements = self._substitutes(words)
        # A replacement needs a weight, or it would cancel the word that it stands for.
        possible = [new.split() for new in itertools.chain(*self._replacements.values())]
        self._patterns = Patterns.commonest(
            itertools.chain(train, *[possible] * config.min_count),
            config.min_count,
            config.min_pair_count,
            min(_MAX_PATTERNS, _MAX_WEIGHTS // classes),
            runs=not config.words_alone,
            unpaired=self._replacements if config.words_alone else (),
        )
        if not self._patterns.strings:
            raise InputError(
                f"no word or run of letters occurs {config.min_count} times in the training texts, "
                "so there is nothing to learn from. Add texts, or lower --min_count."
            )
        self._automaton = Automaton.of(self._patterns.strings)
        self._attacker = Attacker(words, self._replacements, self._automaton)
        self._train, self._held = (Texts.of(part, self._attacker.numbers) for part in (train, held))
        self._labels, self._held_labels = (
            _labels(part, data) for part in (data.train, data.validation)
        )

    def network(self, config: NgramConfig) -> NgramNetwork:
        return NgramNetwork(1 + len(self._patterns.strings), len(self._data.labels))

    def optimizer(self, config: NgramConfig, rate: object) -> keras.Optimizer:
        # With more classes the label must lead by more, and has fewer texts to learn that from. A
        # longer text has more patterns to lead with.
        pace = np.log(len(self._data.labels)) ** 1.5 / np.sqrt(self._train.lengths.mean())
        pace *= _PACE_OF_WORDS_ALONE if config.words_alone else 1
        return RowAdagrad(rate, pace * self._telling, float(pace))

    @functools.cached_property
    def _telling(self) -> np.ndarray:
        """How much each pattern tells of the class, by the training texts. The mean is 1.

        A pattern that tells little learns slowly, which leaves an edit less noise to use.
        """
        counts = np.zeros((1 + len(self._patterns.strings), len(self._data.labels)), np.float32)
        for label in range(counts.shape[1]):
            for some in _chunks(np.flatnonzero(self._labels == label), _COUNTED_AT_ONCE):
                pieces, starts = self._train.take(some)
                rows, _, found = kernel.count_patterns(
                    self._automaton, self._attacker.strings, pieces, starts[[0, -1]], 1
                )
                counts[rows, label] += found
        own, rows_of = counts.copy(), self._patterns.rows_of
        for word, replacements in self._replacements.items():  # which may occur wherever it does
            counts[np.concatenate(list(map(rows_of, replacements)))] += own[rows_of(word)[-1:]].sum(
                0
            )
        prior = (counts.sum(0) + 1) / (counts.sum() + counts.shape[1])
        shares = (counts + _PRIOR_COUNT * prior) / (counts.sum(1, keepdims=True) + _PRIOR_COUNT)
        telling = np.sqrt(special.rel_entr(shares, prior).sum(1).clip(1e-8))
        return telling / telling.mean()

    def batches(self, config: NgramConfig, first_step: int, replicas: int) -> tf.data.Dataset:
        examples, taught = len(self._labels), self._data.taught

        @functools.lru_cache(2)
        def order(epoch: int) -> np.ndarray:
            return np.random.default_rng([config.seed, 0, epoch]).permutation(examples)

        def endless() -> Iterator[dict[str, object]]:
            for step in itertools.count(first_step):
                seen = range(step * config.batch_size, (step + 1) * config.batch_size)
                rows = np.array([order(at // examples)[at % examples] for at in seen])
                own = np.equal.outer(self._labels[rows], range(len(self._data.labels)))
                yield {
                    "step": step,
                    "examples": rows,
                    "targets": taught.targets[rows] if taught else own,
                }

        signature = {
            "step": tf.TensorSpec([], tf.int64),
            "examples": tf.TensorSpec([config.batch_size], tf.int64),
            "targets": tf.TensorSpec([config.batch_size, len(self._data.labels)]),
        }
        return tf.data.Dataset.from_generator(endless, output_signature=signature)

    def loss(self, network: NgramNetwork, config: NgramConfig, state: StepState) -> Loss:
        """The cross-entropy of each text, and a loss on its worst edit of each kind.

        That is `(1 - p^power) / power`, where p is the label's probability. It is bounded, so the
        texts that cannot be made safe do not drown the ones that nearly are.
        """
        variants = 1 + len(config.threats)
        # With many classes every text starts at a low p, and must not look hopeless for that.
        power = min(_POWER, 1 / math.log(len(self._data.labels)))
        attack = functools.partial(self._attacked, config)

        def measure(batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
            given = [tf.stop_gradient(each) for each in (network.table.value, network.bias.value)]
            rows, indices, counts = tf.numpy_function(
                attack, [*given, batch["step"], batch["examples"]], [tf.int32, tf.int64, tf.float32]
            )
            rows = tf.reshape(rows, [-1])
            shape = [variants * config.batch_size, tf.size(rows, tf.int64)]
            found = network({"rows": rows, "counts": tf.SparseTensor(indices, counts, shape)})
            found = tf.reshape(found, [variants, config.batch_size, -1])
            # An edited text's counts are its differences from the text's own.
            logits = tf.concat([found[:1], found[:1] + found[1:] - network.bias], 0)
            losses = -tf.reduce_sum(batch["targets"] * tf.nn.log_softmax(logits), -1)
            clean = edited = tf.reduce_mean(losses[0])
            if config.threats:
                edited = tf.reduce_mean(-tf.math.expm1(-power * losses[1:]) / power)
            weight = config.loss_weight * state.progress()
            loss = (clean + weight * edited) / (1 + weight)
            return {"loss": loss, "clean_loss": clean, "edited_loss": edited}

        return measure

    def _attacked(
        self,
        config: NgramConfig,
        table: np.ndarray,
        bias: np.ndarray,
        step: int,
        examples: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Counts the patterns of a batch's texts, and then of their worst edits."""
        generator = np.random.default_rng([config.seed, 1, int(step)])
        texts, labels = self._train.take(examples), self._labels[examples]
        texts = texts.thinned(generator.random(len(texts.pieces)) >= config.word_dropout)
        every = [texts]
        if config.threats:
            walker = Walker.of(self._automaton, table.copy())
            leads = self._attacker.leads(walker, texts, labels)
            for threat in config.threats:
                # With Gumbel noise, a rival is drawn in proportion to its probability.
                rivals = strongest(leads + bias + generator.gumbel(size=leads.shape), labels)
                aim = Aim(labels, rivals, generator.random(len(labels)))
                every.append(self._attacker.worst(walker, texts, threat, aim))
        strings = self._attacker.strings
        return kernel.count_patterns(self._automaton, strings, *Texts.joined(every), len(labels))

    def validator(self, config: NgramConfig) -> Callable[[Weights], Figures]:
        """The robust accuracy is that on the edits which training would make, in a sample."""
        attacker, labels, generator = self._attacker, self._held_labels, np.random.default_rng(0)
        sample, draws = generator.permutation(len(labels)), generator.random(len(labels))
        sample = sample[:_MOST_ATTACKED]

        def validate(weights: Weights) -> Figures:
            table, bias = weights
            walker, robust = Walker.of(self._automaton, table.copy()), 0
            logits = attacker.leads(walker, self._held, labels) + bias
            is_right, rivals = logits.argmax(1) == labels, strongest(logits, labels)
            for rows in _chunks(sample[is_right[sample]], _VALIDATED_AT_ONCE):
                aim, stays = Aim(labels[rows], rivals[rows], draws[rows], bias), is_right[rows]
                for threat in config.threats:
                    edited = attacker.worst(walker, self._held.take(rows), threat, aim)
                    leads = attacker.leads(walker, edited, aim.labels) + bias
                    stays &= leads.argmax(1) == aim.labels
                robust += int(stays.sum())
            return {
                "accuracy": float(is_right.mean()),
                "robust_accuracy": robust / len(sample),
                "nll": -float(special.log_softmax(logits, 1)[range(len(labels)), labels].mean()),
                "variety": variety(logits.argmax(1), labels),
            }

        return validate

    def preview(
        self, config: NgramConfig, weights: Weights, training: Mapping[str, object], directory: Path
    ) -> None:
        self.export(config, weights, training, directory)

    def export(
        self, config: NgramConfig, weights: Weights, training: Mapping[str, object], directory: Path
    ) -> Figures:
        whole = WholeWeights.rounded(self._patterns, *weights)
        logits = whole.logits(example.texts[0] for example in self._data.validation)
        scale = calibration(logits, self._held_labels)
        model = NgramClassifier(
            dataclasses.replace(whole, unit=whole.unit * scale), self._data.labels
        )
        storage.save(model, {**training, "temperature": 1 / scale}, directory)
        return {}

    def _substitutes(self, words: Mapping[str, int]) -> dict[str, list[str]]:
        """The spelt replacements of each word. Those of a phrase are left out."""
        found = collections.defaultdict(list)
        for pair in self._table.pairs if self._table else ():
            word, new = (" ".join(words_of(each)) for each in pair)
            if word in words:
                found[word].append(new)
        if self._table and not found:
            raise error_at(self._table.name, None, "lists no word of the training texts.")
        return found


def calibration(logits: np.ndarray, labels: np.ndarray) -> float:
    """The factor of the logits that makes the labels likeliest.

    As in Platt scaling, the labels are a little in doubt, so that a few rows that are all right do
    not make the model certain.
    """
    doubt = 1 / (len(labels) + 2)
    expected = (1 - doubt) * logits[range(len(labels)), labels] + doubt * logits.mean(1)

    def loss(log_scale: float) -> float:
        scale = np.exp(log_scale)
        return float(np.mean(special.logsumexp(scale * logits, 1) - scale * expected))

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-3, 3)).x))


def _labels(examples: Sequence[Example], data: TrainingData) -> np.ndarray:
    places = {label: at for at, label in enumerate(data.labels)}
    return np.array([places[str(example.label)] for example in examples])


def _chunks(rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    return (rows[at : at + size] for at in range(0, len(rows), size))
