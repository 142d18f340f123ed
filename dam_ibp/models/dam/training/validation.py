"""The figures that choose a model during training."""

import numpy as np
import tensorflow as tf

from dam_ibp.layers.confidence import confidence
from dam_ibp.layers.deletions import allowed_deletions
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam import attacks, bounds
from dam_ibp.models.dam.batching import Batch, EncodedPairs, batch_signature
from dam_ibp.models.dam.network import Architecture, DecomposableAttention
from dam_ibp.models.dam.training.config import SINGLE_DELETIONS, DamConfig
from dam_ibp.models.trainable import Figures, Weights
from dam_ibp.verify.options import TOLERANCE


class Validator:
    """Measures weights on the validation pairs. It computes in float32, and so proves nothing."""

    def __init__(self, architecture: Architecture, config: DamConfig, pairs: EncodedPairs) -> None:
        self._network = DecomposableAttention(architecture)
        self._config, self._pairs = config, pairs
        signature = [batch_signature(architecture.vector_size)]
        self._measure = tf.function(self._figures, input_signature=signature, autograph=False)

    def __call__(self, weights: Weights) -> Figures:
        self._network.set_weights(weights)
        parts = [self._measure(self._pairs.batch(group)) for group in self._pairs.groups()]
        return {name: float(np.concatenate([p[name] for p in parts]).mean()) for name in parts[0]}

    def _figures(self, batch: Batch) -> dict[str, Tensor]:
        network, config, label = self._network, self._config, batch["label"]
        alignment = network.align(batch, config.side)
        deletions = allowed_deletions(alignment.mask, max_deletions=config.max_deletions)
        tight = config.bound == "tight"
        features = network.features(
            bounds.box(
                network, alignment, config.side, tight=tight, max_deletions=config.max_deletions
            )
        )
        logits = network.classify(features.nominal)[:, 0]
        correct = tf.equal(tf.argmax(logits, -1, label.dtype), label)
        threshold = confidence(logits, label) - TOLERANCE
        upper = bounds.upper_confidence(network, features, label, config.fold)[:, 0]
        figures = {
            "accuracy": correct,
            "verified_accuracy": correct & ((upper <= threshold) | (deletions.most < 1)),
            "nll": tf.nn.sparse_softmax_cross_entropy_with_logits(label, logits),
        }
        if SINGLE_DELETIONS in config.shown_figures:
            keep, valid = attacks.single_deletions(alignment.mask, deletions)
            reduced = confidence(attacks.scorer(network, alignment, config.side)(keep), label)
            passed = tf.reduce_all((reduced <= threshold[:, None]) | ~valid, 1)
            figures[SINGLE_DELETIONS] = correct & passed
        return {name: tf.cast(value, tf.float64) for name, value in figures.items()}
