"""The forward pass of the whole network in NumPy and float64, with its rounding errors.

It gives every prediction, and all that a search needs of an example. `network.py` has the formulas.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.data.vectors import WordVectors
from dam_ibp.models.dam import rounding, shapes
from dam_ibp.models.dam.arithmetic import softmax, softplus
from dam_ibp.models.dam.rounding import Rounding, activated, error_after, gamma
from dam_ibp.models.dam.tail import Activations, AlignedPair, Tail
from dam_ibp.models.dam.weights import Front
from dam_ibp.verify.logits import Logits


class FirstPass(NamedTuple):
    """What the pass finds for one pair. For a group, each array has one more axis in front."""

    logits: Logits
    pair: AlignedPair
    score_errors: np.ndarray  # [rows, words]
    rounding: Rounding

    def of_pair(self, at: int) -> "FirstPass":
        pair = AlignedPair(*[each[at] for each in self.pair])
        return FirstPass(
            self.logits.row(at), pair, self.score_errors[at], self.rounding.of_pair(at)
        )


class _Words(NamedTuple):
    """What depends on one word alone, `[words, units]`. NULL is the first word."""

    keys: np.ndarray  # F
    key_errors: np.ndarray
    staying: np.ndarray  # the two halves of G's first layer
    values: np.ndarray
    first_error: np.ndarray  # of G's first layer on any two words, [units]


def first_passes(
    front: Front,
    tail: Tail,
    vectors: WordVectors,
    pairs: Sequence[tuple[Sequence[str], Sequence[str]]],
) -> Iterator[tuple[list[int], FirstPass]]:
    """Takes the tokens of each reduced text and staying text. Yields groups, with their places."""
    for block in shapes.blocks(pairs):
        words = _each_word(front, vectors.lookup(block.words))
        for places, *texts in block.groups:
            with_null = (np.hstack([np.zeros((len(text), 1), np.intp), text + 1]) for text in texts)
            yield places, _group(tail, words, *with_null)


@np.errstate(all="ignore")
def _each_word(front: Front, vectors: np.ndarray) -> _Words:
    """Takes word vectors `[words, size]` of length 1 at most."""
    unit = gamma(front.null.size)
    # By Cauchy and Schwarz, for any such vector. Rounded to float32, it may be a little longer.
    largest = np.linalg.norm(front.project.kernel, axis=0) * (1 + 1e-6)
    projected = gamma(len(front.project.kernel)) * largest
    words = np.vstack([front.null, front.project(vectors.astype(np.float64))])
    keys, error = words, projected
    for layer in front.attend:
        error = error_after(layer, np.abs(keys) + 2 * error, error, unit)
        keys = softplus(layer(keys))
        error = activated(keys, error, unit)
    size, halves = np.maximum(largest, np.abs(front.null[0])), front[-2:]
    first = sum(error_after(half, size, projected, unit) for half in halves)
    staying, values = (half(words) for half in halves)
    return _Words(keys, error, staying, values, np.asarray(first))


@np.errstate(all="ignore")
def _group(tail: Tail, words: _Words, reduced: np.ndarray, staying: np.ndarray) -> FirstPass:
    """Takes each text's indices into `words`, `[pairs, its words]`."""
    keys, others = words.keys[staying], words.keys[reduced]
    scores, own, values = keys @ others.mT, words.staying[staying], words.values[reduced]
    alpha, beta = softmax(scores.mT), softmax(scores)
    firsts, places = _distinct(reduced, staying)
    compared = softplus(tail.compare(softplus((alpha @ own + values)[firsts])))
    pair = AlignedPair(scores, own, values, compared[places], tail.reduced_half(compared)[places])
    v1 = softplus(tail.compare(softplus(beta @ values + own))).sum(1)
    hidden = softplus(tail.staying_half(v1) + pair.terms.sum(1))
    features = softplus(tail.aggregate(hidden))

    errors, other_errors = words.key_errors[staying], words.key_errors[reduced]
    # These keys and those of Keras are each within one error of the true ones.
    keys, others = keys + 2 * errors, others + 2 * other_errors
    score_errors = (errors + gamma(keys.shape[-1]) * keys) @ others.mT + keys @ other_errors.mT
    known = rounding.rounding_of(tail, pair, alpha, score_errors, words.first_error)
    moved = rounding.moved_attention(known, beta, score_errors)
    error = rounding.error_of(tail, known, Activations(v1, hidden, features), moved, known.unit)
    return FirstPass(Logits(tail.classify(features), error), pair, score_errors, known)


def _distinct(reduced: np.ndarray, staying: np.ndarray) -> tuple[tuple, np.ndarray]:
    """Where each g_j first comes, and which of those stands at each place.

    It depends on its word and on the staying text alone, so the edits of one text share most.
    """
    others = np.cumsum((staying != np.roll(staying, 1, 0)).any(1))
    keys = reduced * (len(others) + 1) + others[:, None]
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return np.divmod(firsts, keys.shape[1]), places.reshape(keys.shape)
