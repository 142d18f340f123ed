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
_MANY, _NEGLIGIBLE = 4, TOLERANCE / 10


@np.errstate(all="ignore")
def score(tail: Tail, merged: MergedPair, keep: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logits of `keep` `[reductions, words]`, and the errors of their log-odds.

    Reductions that differ only in which copies of a word they keep are scored once.
    """
    pair, rounding, counts = merged.pair, merged.rounding, merged.counts(keep)
    _, firsts, places = np.unique(counts.view(f"V{counts.strides[0]}").ravel(), True, True)
    counts = counts[firsts].astype(float)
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
    count, (rows, units) = len(counts), pair.staying.shape
    weights = _attention(pair.scores, counts)
    beta, kept = _over_words(pair, counts, weights)
    first = softplus(_plus(beta, pair.staying))
    second, compared = softplus(_dense(tail.compare, first)), np.zeros((count, units))
    for row in range(len(second)):
        for unit in range(units):
            compared[row // rows, unit] += second[row, unit]
    hidden = softplus(_plus(_dense(tail.staying_half, compared), kept))
    features = softplus(_dense(tail.aggregate, hidden))
    return _dense(tail.classify, features), compared, hidden, features, weights


@inner
def _attention(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    weights = np.empty((len(counts), *scores.shape))
    for row in range(len(scores)):
        softmax(scores[row], counts, weights, row)
    return weights


@inner
def _over_words(
    pair: AlignedPair, counts: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each reduction's beta and v2. The words that all of them keep are summed once.

    Reductions of a long text differ in few of its words.
    """
    (count, rows, words), units = weights.shape, pair.values.shape[1]
    common, varied, size = np.empty((1, words)), np.empty(words, np.intp), 0
    for word in range(words):
        least = most = counts[0, word]
        for text in range(count):
            least, most = min(least, counts[text, word]), max(most, counts[text, word])
        common[0, word], varied[size] = least, word
        size += most > least
    values, terms = np.empty((size, units)), np.empty((size, units))
    copies, shares = np.empty((count, size)), np.empty((count * rows, size))
    for at, word in enumerate(varied[:size]):
        for unit in range(units):
            values[at, unit], terms[at, unit] = pair.values[word, unit], pair.terms[word, unit]
        for text in range(count):
            copies[text, at] = counts[text, word] - common[0, word]
            part = copies[text, at] / max(counts[text, word], 1.0)
            for row in range(rows):
                shares[text * rows + row, at] = part * weights[text, row, word]
    beta, mean = product(shares, values), product(_attention(pair.scores, common)[0], pair.values)
    for row in range(len(beta)):
        rest, own = 1.0, mean[row % rows]
        for at in range(size):
            rest -= shares[row, at]
        for unit in range(units):
            beta[row, unit] += rest * own[unit]
    return beta, _plus(product(copies, terms), product(common, pair.terms))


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
