"""The tail of the network on reductions of one pair.

A search makes many small steps that depend on one another, which a tensor runtime would spend its
time dispatching. Every pair that uses this copy checks it against the first pass.
"""

import numpy as np

from dam_ibp.models.compiled.jit import inner, quick_entry
from dam_ibp.models.dam.kernel.arrays import product
from dam_ibp.models.dam.kernel.elementary import softmax, softplus
from dam_ibp.models.dam.merged import MergedPair
from dam_ibp.models.dam.rounding import Rounding, error_of, moved_attention
from dam_ibp.models.dam.tail import Activations, AlignedPair, Dense, Tail
from dam_ibp.verify.rule import TOLERANCE

# Rows of G in one piece of work: few enough to stay in a cache.
_CACHED_ROWS = 320
_MANY, _NEGLIGIBLE = 64, TOLERANCE / 10


@np.errstate(all="ignore")
def score(tail: Tail, merged: MergedPair, keep: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logits of `keep` `[reductions, words]`, and the errors of their log-odds.

    Reductions that differ only in which copies of a word they keep are scored once.
    """
    pair, rounding, counts = merged.pair, merged.rounding, merged.counts(keep)
    numbers: dict[bytes, int] = {}
    places = [numbers.setdefault(row, len(numbers)) for row in map(bytes, counts)]
    counts = np.frombuffer(b"".join(numbers), counts.dtype).reshape(len(numbers), -1).astype(float)
    size, pieces = max(_CACHED_ROWS // len(pair.scores), 1), []
    for at in range(0, len(counts), size):
        *found, weights = _forward(tail, pair, counts[at : at + size])
        pieces.append([*found, moved_attention(rounding, weights, merged.score_errors)])
    logits, *outputs, moved = map(np.concatenate, zip(*pieces, strict=True))
    return logits[places], _errors(tail, rounding, [*outputs, moved])[places]


def _errors(tail: Tail, rounding: Rounding, sizes: list[np.ndarray]) -> np.ndarray:
    """An error rises with each of the `sizes`. So many reductions can share that of the largest."""
    if (count := len(sizes[0])) > _MANY:
        [shared] = _errors(tail, rounding, [each.max(0, keepdims=True) for each in sizes])
        if shared < _NEGLIGIBLE:
            return np.full(count, shared)
    return error_of(tail, rounding, Activations(*sizes[:3]), sizes[3], rounding.unit)


@quick_entry
def _forward(tail: Tail, pair: AlignedPair, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """The logits, the three `Activations`, and the attention `[reductions, rows, words]`."""
    count, (rows, words), units = len(counts), pair.scores.shape, pair.staying.shape[1]
    weights, kept = np.empty((count, rows, words)), product(counts, pair.terms)
    for row in range(rows):
        softmax(pair.scores[row], counts, weights, row)

    first = softplus(_plus(product(weights.reshape(-1, words), pair.values), pair.staying))
    second, compared = softplus(_dense(tail.compare, first)), np.zeros((count, units))
    for row in range(len(second)):
        for unit in range(units):
            compared[row // rows, unit] += second[row, unit]
    hidden = softplus(_plus(_dense(tail.staying_half, compared), kept))
    features = softplus(_dense(tail.aggregate, hidden))
    return _dense(tail.classify, features), compared, hidden, features, weights


@inner
def _dense(layer: Dense, inputs: np.ndarray) -> np.ndarray:
    return _plus(product(inputs, layer.kernel), layer.bias.reshape(1, -1))


@inner
def _plus(total: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Adds in place. The rows of `terms` start again when they end."""
    for row in range(len(total)):
        own = terms[row % len(terms)]
        for unit in range(len(own)):
            total[row, unit] += own[unit]
    return total
