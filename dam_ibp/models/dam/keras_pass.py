"""The pass of the Keras network, in float64, that gives the `ibp` and `tight` bounds."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dam_ibp.data.examples import PAIR
from dam_ibp.data.tokenizer import protected
from dam_ibp.data.vectors import WordVectors
from dam_ibp.files.errors import InputError
from dam_ibp.layers.interval import Tensor
from dam_ibp.models import parts
from dam_ibp.models.dam import bounds
from dam_ibp.models.dam.batching import Batch, EncodedPairs, batch_signature
from dam_ibp.models.dam.intervals import IntervalBound
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions

# Tracing takes seconds, so a model runs eagerly until it has been given this many examples. So does
# a limit on deletions, whose graph would be traced again for each.
_WORTH_TRACING = 1000
_BATCH = 96
_BATCH_CELLS = 20_000
# The exact box of one deletion takes a vector for each attention score.
_MAX_EXACT_CELLS = 100_000


class FromKeras(NamedTuple):
    logits: np.ndarray
    bound: IntervalBound | None


def check_device(device: str) -> None:
    if int(device.partition(":")[2] or 0) >= len(tf.config.get_visible_devices("GPU")):
        raise InputError(f"there is no device {device}: TensorFlow does not see that GPU.")


class KerasPass:
    """Holds a float64 twin of a network on one device, and the graphs that it has traced."""

    def __init__(self, network: parts.HasWeights, device: str) -> None:
        with tf.device(device):
            self._network = parts.in_keras(network).copy("float64")
        self._source, self._device = network, device
        self._graph, self._examples_seen = functools.cache(self._trace), 0

    def __call__(
        self,
        tokens: Sequence[Sequence[list[str]]],
        vectors: WordVectors,
        options: Options,
        side: int,
        kind: str | None,
    ) -> list[FromKeras]:
        """Takes the tokens of each example's texts, of which `side` loses words."""
        self._network.set_weights(self._source.get_weights())
        self._examples_seen += len(tokens)
        pairs = ((texts[0], texts[1] if texts[1:] else [], 0) for texts in tokens)
        encoded, method, found = EncodedPairs(pairs, vectors), (PAIR[side], kind), {}
        for group in encoded.groups(_BATCH, _BATCH_CELLS):
            batch, limit = encoded.batch(group), options.max_deletions
            marks = np.zeros((len(group), 1 + batch[PAIR[side]].shape[1]), bool)
            staying = [protected(tokens[at][side], options.protect) for at in group]
            for row, stays in zip(marks, staying, strict=True):
                row[1 : 1 + len(stays)] = stays
            if limit == 1 and batch[PAIR[1 - side]].shape[1] * marks.shape[1] > _MAX_EXACT_CELLS:
                limit = 2
            with tf.device(self._device):
                if limit is None and self._examples_seen >= _WORTH_TRACING:
                    outputs = self._graph(*method)(batch, marks)
                else:
                    outputs = self._run(*method, batch, marks, limit and min(limit, marks.size))
            rows = zip(group, staying, *(each.numpy() for each in outputs), strict=True)
            for at, stays, logits, *ends in rows:
                box = None
                if kind:
                    covered, (hidden, lower, upper) = Reductions.allowed(stays, limit), ends
                    box = IntervalBound(covered, hidden, lower, upper, limit == 1, options.fold)
                found[at] = FromKeras(logits, box)
        return [found[at] for at in range(len(tokens))]

    def _trace(self, side: str, kind: str | None) -> Callable[..., list[Tensor]]:
        size = self._network.architecture.vector_size
        signature = [batch_signature(size), tf.TensorSpec([None, None], tf.bool)]
        return tf.function(
            lambda batch, marks: self._run(side, kind, batch, marks, None),
            input_signature=signature,
            autograph=False,
        )

    def _run(
        self, side: str, kind: str | None, batch: Batch, marks: Tensor, limit: int | None
    ) -> list[Tensor]:
        """The logits, and then the three arrays of an `IntervalBound` if there is a `kind`."""
        network = self._network
        alignment = network.align(batch, side)
        if not kind:
            return [network.score(alignment, side, alignment.mask[:, None])[:, 0]]
        summed = bounds.box(
            network,
            alignment,
            side,
            tight=kind == "tight",
            protected=tf.convert_to_tensor(marks),
            max_deletions=limit,
        )
        features = network.features(summed)
        ends = (network.softplus(summed.upper), features.lower, features.upper)
        return [each[:, 0] for each in (network.classify(features.nominal), *ends)]
