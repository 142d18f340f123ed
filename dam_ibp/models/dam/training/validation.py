"""The figures that choose a model during training."""

import dataclasses
import functools
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dam_ibp.layers.confidence import confidence
from dam_ibp.layers.deletions import allowed_deletions
from dam_ibp.layers.interval import Interval, Tensor
from dam_ibp.models.dam import attacks, bounds, paper_metrics
from dam_ibp.models.dam.batching import Batch, EncodedPairs, batch_signature
from dam_ibp.models.dam.network import Architecture, DecomposableAttention
from dam_ibp.models.dam.training.config import (
    ACCURACY,
    PAPER_VERIFIED,
    SATURATED,
    SINGLE_DELETIONS,
    STABLE,
    VERIFIED,
    WHEN_UNRELATED,
    WITHOUT_EVIDENCE,
    DamConfig,
)
from dam_ibp.models.dam.training.no_evidence import NoEvidence
from dam_ibp.models.dam.training.stability import closest_to_flipping
from dam_ibp.models.trainable import Figures, Weights, variety
from dam_ibp.verify.rule import proof_threshold, verified

_STABILITY_BEAM = 3


class _Question(NamedTuple):
    """The settings that the figures depend on."""

    side: str
    max_deletions: int | None
    tight: bool
    fold: bool
    no_evidence: NoEvidence | None
    single_deletions: bool
    stable: bool


class Validator:
    """Measures weights on the validation pairs. It computes in float32, and so proves nothing."""

    def __init__(
        self,
        architecture: Architecture,
        config: DamConfig,
        pairs: EncodedPairs,
        no_evidence: NoEvidence | None = None,
    ) -> None:
        searched = (name in config.shown_figures for name in (SINGLE_DELETIONS, STABLE))
        tight = config.bound == "tight"
        question = _Question(
            config.side, config.max_deletions, tight, config.fold, no_evidence, *searched
        )
        without_dropout = dataclasses.replace(architecture, dropout=0.0, late_dropout=0.0)
        self._network, self._measure = _traced(without_dropout, question, threading.get_ident())
        self._pairs = pairs

    def __call__(self, weights: Weights) -> Figures:
        self._network.set_weights(weights)
        parts = [self._measure(self._pairs.batch(group)) for group in self._pairs.groups()]
        each = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        predictions = each.pop("prediction").astype(int)
        # A loss that is no number must show, as it stops the run.
        nll = float(each.pop("nll").mean())
        figures = {name: _mean(values) for name, values in each.items()}
        return {**figures, "nll": nll, "variety": variety(predictions, self._pairs.labels)}


def _mean(values: np.ndarray) -> float:
    """NaN marks the pairs that a figure does not count."""
    counted = values[~np.isnan(values)]
    return float(counted.mean()) if counted.size else 0.0


@functools.lru_cache(maxsize=16)
def _traced(
    architecture: Architecture, question: _Question, thread: int
) -> tuple[DecomposableAttention, Callable[[Batch], dict[str, Tensor]]]:
    """Tracing takes seconds, so a thread's stages and trials share one network and its graph."""
    network, signature = (
        DecomposableAttention(architecture),
        batch_signature(architecture.vector_size),
    )
    return network, tf.function(
        lambda batch: _figures(network, question, batch), [signature], autograph=False
    )


def _figures(network: DecomposableAttention, asked: _Question, batch: Batch) -> dict[str, Tensor]:
    label, alignment = batch["label"], network.align(batch, asked.side)
    deletions = allowed_deletions(alignment.mask, max_deletions=asked.max_deletions)
    vacuous = deletions.vacuous

    def bounded(tight: bool) -> Interval:
        limit = asked.max_deletions
        return network.features(
            bounds.box(network, alignment, asked.side, tight=tight, max_deletions=limit)
        )

    features = bounded(asked.tight)
    logits = network.classify(features.nominal)[:, 0]
    prediction = tf.argmax(logits, -1, label.dtype)
    correct = tf.equal(prediction, label)
    threshold = proof_threshold(confidence(logits, label))
    upper = bounds.upper_confidence(network, features, label, asked.fold)[:, 0]
    paper = paper_metrics.judge(
        network, bounded(False) if asked.tight else features, label, vacuous
    )
    robust = {
        VERIFIED: correct & verified(upper, threshold, vacuous),
        PAPER_VERIFIED: paper.verified,
        SATURATED: paper.saturated,
    }
    if asked.single_deletions:
        keep, valid = attacks.single_deletions(alignment.mask, deletions)
        reduced = confidence(attacks.scorer(network, alignment, asked.side)(keep), label)
        passed = tf.reduce_all(verified(reduced, threshold[:, None], ~valid), 1)
        robust[SINGLE_DELETIONS] = correct & passed
    if asked.stable:
        score = attacks.scorer(network, alignment, asked.side)
        _, lead = closest_to_flipping(score, alignment.mask, deletions, label, _STABILITY_BEAM)
        robust[STABLE] = correct & (lead <= proof_threshold(0.0))
    # A pair with no reduction passes whatever the weights are, so it must not choose among them.
    figures = {
        name: tf.where(vacuous, np.nan, tf.cast(passed, tf.float32))
        for name, passed in robust.items()
    }
    if asked.no_evidence:
        survival = asked.no_evidence.survival(network, batch, alignment, correct)
        figures[WITHOUT_EVIDENCE], figures[WHEN_UNRELATED] = survival
    nll = tf.nn.sparse_softmax_cross_entropy_with_logits(label, logits)
    figures |= {"prediction": prediction, ACCURACY: correct, "nll": nll}
    return {name: tf.cast(value, tf.float64) for name, value in figures.items()}
