"""The tail of the network, from attention on, in NumPy: the part that a deletion changes.

A search makes many small steps that depend on one another, which a tensor runtime would spend its
time dispatching. Every case checks this copy against the Keras network's logits.
"""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from dam_ibp.models.dam.kernel.jit import entry
from dam_ibp.models.dam.kernel.softplus_box import each_softplus


@dataclasses.dataclass(frozen=True)
class Dense:
    kernel: np.ndarray
    bias: np.ndarray

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        outputs = matmul_rows(inputs, self.kernel)
        outputs += self.bias
        return outputs

    def spread(self, radius: np.ndarray) -> np.ndarray:
        """At least `radius |W|`, for a radius of 0 or more.

        It is taken in float32, so that the weights stay in a cache, and rounded up by the worst
        case: a sum of terms of one sign errs by a share of itself, or by underflow.
        """
        product = matmul_rows((radius + 1e-25).astype(np.float32), self.magnitudes)
        return product * np.float64(1 + (len(self.kernel) + 4) * 2.0**-23) + 1e-30

    @functools.cached_property
    def float32_kernel(self) -> np.ndarray:
        return self.kernel.astype(np.float32)

    @functools.cached_property
    def transposed(self) -> np.ndarray:
        return self.kernel.T.copy()

    @functools.cached_property
    def magnitudes(self) -> np.ndarray:
        return np.abs(self.kernel).astype(np.float32)

    @functools.cached_property
    def column_sums(self) -> np.ndarray:
        return np.abs(self.kernel).sum(0)


class Tail(NamedTuple):
    """The layers after attention. H's first has a half for each sentence."""

    compare: Dense  # G's second layer
    staying_half: Dense  # with the layer's bias
    reduced_half: Dense
    aggregate: Dense  # H's second layer
    classify: Dense


class AlignedPair(NamedTuple):
    """One pair of an `Alignment`, without padding. A row is a word of the sentence that stays."""

    scores: np.ndarray  # e_ij, [rows, words]; word 0 is NULL, and so is row 0
    staying: np.ndarray  # G's first layer on a_i, [rows, units]
    values: np.ndarray  # t_j, G's first layer on b_j, [words, units]
    compared: np.ndarray  # g_j, [words, units]
    terms: np.ndarray  # H's first layer on g_j, [words, units]


class Activations(NamedTuple):
    """The outputs of G's second layer and of H's two, or upper bounds on them."""

    compared: np.ndarray  # summed over the rows, [reductions, units]
    hidden: np.ndarray  # [reductions, units]
    features: np.ndarray  # [reductions, units]


def forward(tail: Tail, pair: AlignedPair, keep: np.ndarray, weights: np.ndarray) -> Activations:
    """Runs the reductions `keep` `[reductions, words]`, whose attention is `weights`."""
    first = matmul_rows(weights, pair.values)
    first += pair.staying
    compared = softplus(tail.compare(softplus(first))).sum(1)
    hidden = softplus(tail.staying_half(compared) + keep @ pair.terms)
    return Activations(compared, hidden, softplus(tail.aggregate(hidden)))


def attention(scores: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """The softmax over the words that each reduction keeps: `[reductions, rows, words]`."""
    weights = np.where(keep[:, None], scores, -np.inf)
    weights -= weights.max(-1, keepdims=True)
    np.exp(weights, out=weights)
    weights /= weights.sum(-1, keepdims=True)
    return weights


def softplus(x: np.ndarray) -> np.ndarray:
    """The kernel's: without AVX-512, NumPy's exp and log take several times as long."""
    return _softplus(np.ascontiguousarray(x, float).reshape(1, -1)).reshape(x.shape)


@functools.partial(entry, quick=True)
def _softplus(rows: np.ndarray) -> np.ndarray:
    return each_softplus(rows)


def matmul_rows(inputs: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Multiplies the last axis by `kernel` in one product, where `@` would make many."""
    return (inputs.reshape(-1, len(kernel)) @ kernel).reshape(*inputs.shape[:-1], kernel.shape[1])


def with_null(masks: np.ndarray, value: bool) -> np.ndarray:
    """Puts NULL's column before masks `[reductions, words]`."""
    return np.concatenate([np.full((len(masks), 1), value), masks], 1)
