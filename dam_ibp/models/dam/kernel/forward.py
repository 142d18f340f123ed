"""The tail of the network on reductions of one pair.

A search makes many small steps that depend on one another, which a tensor runtime would spend its
time dispatching. Every pair that uses this copy checks it against the first pass.
"""

import numpy as np

from dam_ibp.models.compiled.jit import inner, quick_entry
from dam_ibp.models.dam.kernel.arrays import counted
from dam_ibp.models.dam.kernel.elementary import softmax, softplus
from dam_ibp.models.dam.merged import MergedPair
from dam_ibp.models.dam.rounding import error_of, moved_attention
from dam_ibp.models.dam.tail import Activations, AlignedPair, Tail

# Rows of G in one piece of work: few enough to stay in a cache.
_CACHED_ROWS = 320


@np.errstate(all="ignore")
def score(tail: Tail, merged: MergedPair, keep: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logits of `keep` `[reductions, words]`, and the errors of their log-odds."""
    pair, kinds, rounding = merged
    size, pieces = max(_CACHED_ROWS // len(pair.scores), 1), []
    for at in range(0, len(keep), size):
        *found, weights = _forward(tail, pair, kinds, keep[at : at + size])
        pieces.append([*found, moved_attention(rounding, weights, rounding.score_errors)])
    logits, *outputs, moved = map(np.concatenate, zip(*pieces, strict=True))
    return logits, error_of(tail, rounding, Activations(*outputs), moved, rounding.unit)


@quick_entry
def _forward(
    tail: Tail, pair: AlignedPair, kinds: np.ndarray, keep: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The logits, the three `Activations`, and the attention `[reductions, rows, words]`."""
    count, (rows, words), units = len(keep), pair.scores.shape, pair.staying.shape[1]
    weights, counts = np.zeros((count, rows, words)), np.zeros((count, words))
    for at in range(count):
        counted(keep[at], kinds, counts[at])
        for row in range(rows):
            softmax(pair.scores[row], counts[at], weights[at, row])
    kept = np.dot(counts, pair.terms)

    first = np.dot(weights.reshape(-1, words), pair.values)
    for row in range(len(first)):
        _activate(first[row], pair.staying[row % rows])
    second, compared = np.dot(first, tail.compare.kernel), np.zeros((count, units))
    for row in range(len(second)):
        _activate(second[row], tail.compare.bias)
        _add(compared[row // rows], second[row])

    hidden = np.dot(compared, tail.staying_half.kernel)
    for at in range(count):
        _add(hidden[at], kept[at])
        _activate(hidden[at], tail.staying_half.bias)
    features = np.dot(hidden, tail.aggregate.kernel)
    for at in range(count):
        _activate(features[at], tail.aggregate.bias)
    logits = np.dot(features, tail.classify.kernel)
    for at in range(count):
        _add(logits[at], tail.classify.bias)
    return logits, compared, hidden, features, weights


@inner
def _add(total: np.ndarray, terms: np.ndarray) -> None:
    for unit in range(len(total)):
        total[unit] += terms[unit]


@inner
def _activate(inputs: np.ndarray, bias: np.ndarray) -> None:
    for unit in range(len(inputs)):
        inputs[unit] = softplus(inputs[unit] + bias[unit])
