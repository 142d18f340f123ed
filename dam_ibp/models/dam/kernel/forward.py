"""The tail of the network on reductions of one pair.

A search makes many small steps that depend on one another, which a tensor runtime would spend its
time dispatching. Every pair checks this copy against the Keras network's logits.
"""

import numpy as np

from dam_ibp.models.dam.kernel.elementary import softmax, softplus
from dam_ibp.models.dam.kernel.jit import inner, quick_entry
from dam_ibp.models.dam.kernel.rounding import Rounding, error_of, moved_attention
from dam_ibp.models.dam.tail import Activations, AlignedPair, Tail


def score(
    tail: Tail, pair: AlignedPair, rounding: Rounding, keep: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The logits of `keep` `[reductions, words]`, and the errors of their log-odds."""
    logits, activations, moved = _forward(tail, pair, rounding, keep)
    return logits, error_of(tail, rounding, activations, moved, rounding.unit)


@quick_entry
def _forward(
    tail: Tail, pair: AlignedPair, rounding: Rounding, keep: np.ndarray
) -> tuple[np.ndarray, Activations, np.ndarray]:
    (count, words), (rows, units) = keep.shape, pair.staying.shape
    weights, kept = np.zeros((count, rows, words)), np.zeros((count, units))
    for at in range(count):
        for row in range(rows):
            softmax(pair.scores[row], keep[at], weights[at, row])
        for word in range(words):
            if keep[at, word]:
                _add(kept[at], pair.terms[word])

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
    moved = moved_attention(rounding, weights, rounding.score_errors)
    return logits, Activations(compared, hidden, features), moved


@inner
def _add(total: np.ndarray, terms: np.ndarray) -> None:
    for unit in range(len(total)):
        total[unit] += terms[unit]


@inner
def _activate(inputs: np.ndarray, bias: np.ndarray) -> None:
    for unit in range(len(inputs)):
        inputs[unit] = softplus(inputs[unit] + bias[unit])
