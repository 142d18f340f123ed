"""The one pass of the Keras network, in float64, that verification makes over each example."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dam_ibp import layers
from dam_ibp.data.examples import PAIR, Example
from dam_ibp.data.tokenizer import protected, tokenize
from dam_ibp.data.vectors import WordVectors
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam import bounds
from dam_ibp.models.dam.batch import pool_of
from dam_ibp.models.dam.batching import Batch, EncodedPairs, batch_signature
from dam_ibp.models.dam.encoded import FirstPass, IntervalBound
from dam_ibp.models.dam.network import OTHER, Alignment, DecomposableAttention
from dam_ibp.models.dam.tail import AlignedPair, Dense, Tail
from dam_ibp.models.dam.word_errors import Front, WordErrors
from dam_ibp.verify.options import Options
from dam_ibp.verify.reductions import Reductions

# Tracing takes seconds, so a model runs eagerly until it has been given this many examples. So does
# a limit on deletions, whose graph would be traced again for each.
_WORTH_TRACING = 1000
_BATCH = 96
_BATCH_CELLS = 20_000
# The exact box of one deletion takes a vector for each attention score.
_MAX_EXACT_CELLS = 100_000


class _Outputs(NamedTuple):
    logits: Tensor
    alignment: Alignment
    terms: Tensor
    ends: tuple[Tensor, ...]  # the three arrays of an `IntervalBound`, or none


class FirstPasser:
    """Holds a float64 twin of a network, and the graphs that it has traced."""

    def __init__(self, network: DecomposableAttention) -> None:
        self._source, self._network = network, network.copy("float64")
        self._graph, self._examples_seen = functools.cache(self._trace), 0

    def __call__(
        self,
        examples: Sequence[Example],
        vectors: WordVectors,
        options: Options,
        side: str,
        device: str,
    ) -> Iterator[tuple[Tail, list[FirstPass]]]:
        """Yields batches of like lengths, the longest first. `side` loses words."""
        self._network.set_weights(self._source.get_weights())
        self._examples_seen += len(examples)
        front, tail = _arrays(self._network, side)
        tokens = [[tokenize(text, vectors.cased) for text in each.texts] for each in examples]
        for example, texts in zip(examples, tokens, strict=True):
            if pool := pool_of(example.texts[PAIR.index(side)], vectors.cased):
                texts[PAIR.index(side)] = pool.tokens
        pairs = ((texts[0], texts[1] if texts[1:] else [], 0) for texts in tokens)
        kind = options.method.bound if options.unit == "word" else None
        encoded, method = EncodedPairs(pairs, vectors), (side, kind)
        for group in reversed(list(encoded.groups(_BATCH, _BATCH_CELLS))):
            batch, limit = encoded.batch(group), options.max_deletions
            marks = np.zeros((len(group), 1 + batch[side].shape[1]), bool)
            staying = [protected(tokens[at][PAIR.index(side)], options.protect) for at in group]
            for row, stays in zip(marks, staying, strict=True):
                row[1 : 1 + len(stays)] = stays
            if limit == 1 and batch[OTHER[side]].shape[1] * marks.shape[1] > _MAX_EXACT_CELLS:
                limit = 2
            with tf.device(device):
                if limit is None and self._examples_seen >= _WORTH_TRACING:
                    outputs = self._graph(*method)(batch, marks)
                else:
                    outputs = self._run(*method, batch, marks, limit and min(limit, marks.size))
            outputs = tf.nest.map_structure(lambda tensor: tensor.numpy(), outputs)
            passes = []
            with np.errstate(all="ignore"):
                errors = front.word_errors(batch["vectors"])
                for place, at in enumerate(group):
                    first = _unpadded(examples[at], tokens[at], batch, outputs, place, errors, side)
                    if kind:
                        covered = Reductions.allowed(staying[place], limit)
                        hidden, lower, upper = (end[place] for end in outputs.ends)
                        box = IntervalBound(covered, hidden, lower, upper, limit == 1, options.fold)
                        first = first._replace(bound=box)
                    passes.append(first)
            yield tail, passes

    def _trace(self, side: str, bound: str | None) -> Callable[..., _Outputs]:
        size = self._network.architecture.vector_size
        signature = [batch_signature(size), tf.TensorSpec([None, None], tf.bool)]
        return tf.function(
            lambda batch, marks: self._run(side, bound, batch, marks, None),
            input_signature=signature,
            autograph=False,
        )

    def _run(
        self,
        side: str,
        bound: str | None,
        batch: Batch,
        marks: Tensor,
        limit: int | None,
    ) -> _Outputs:
        network = self._network
        alignment = network.align(batch, side)
        terms = network.aggregate_first[side](alignment.compared)
        if not bound:
            logits = network.score(alignment, side, alignment.mask[:, None])[:, 0]
            return _Outputs(logits, alignment, terms, ())
        summed = bounds.box(
            network,
            alignment,
            side,
            tight=bound == "tight",
            protected=tf.convert_to_tensor(marks),
            max_deletions=limit,
        )
        features = network.features(summed)
        logits = network.classify(features.nominal)[:, 0]
        ends = (network.softplus(summed.upper), features.lower, features.upper)
        return _Outputs(logits, alignment, terms, tuple(end[:, 0] for end in ends))


def _unpadded(
    example: Example,
    tokens: Sequence[list[str]],
    batch: Batch,
    outputs: _Outputs,
    at: int,
    errors: WordErrors,
    side: str,
) -> FirstPass:
    # Each sentence's rows of the batch's vectors, after NULL's.
    staying, reduced = (
        np.append(0, batch[name][at][batch[name][at] > 0]) for name in (OTHER[side], side)
    )
    rows, words, whole = slice(len(staying)), slice(len(reduced)), outputs.alignment
    pair = AlignedPair(
        whole.scores[at, rows, words].copy(),
        whole.staying[at, rows],
        whole.values[at, words],
        whole.compared[at, words],
        outputs.terms[at, words],
    )
    score_errors = errors.scores(staying, reduced)
    return FirstPass(example, tokens, outputs.logits[at], pair, score_errors, errors.first, None)


def _arrays(network: DecomposableAttention, side: str) -> tuple[Front, Tail]:
    def dense(layer: layers.IntervalDense) -> Dense:
        bias = layer.bias.numpy() if layer.use_bias else np.zeros(layer.units)
        return Dense.of(layer.kernel.numpy(), bias)

    compare = dense(network.compare_second)
    staying_half = dense(network.aggregate_first[OTHER[side]])
    front = Front(
        network.null.numpy(),
        dense(network.project),
        dense(network.attend_first),
        dense(network.attend_second),
        (dense(network.compare_first[side]), dense(network.compare_first[OTHER[side]])),
    )
    return front, Tail(
        compare,
        staying_half._replace(bias=network.aggregate_bias.numpy()),
        dense(network.aggregate_first[side]),
        dense(network.aggregate_second),
        dense(network.classify),
        compare.kernel.astype(np.float32),
        staying_half.kernel.T.copy(),
    )
