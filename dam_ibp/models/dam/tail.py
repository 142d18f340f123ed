"""The tail of the network, from attention on, as arrays: the part that a deletion changes."""

from typing import NamedTuple

import numpy as np

from dam_ibp.models.dam.arithmetic import product


class Dense(NamedTuple):
    kernel: np.ndarray  # [inputs, outputs]
    bias: np.ndarray
    magnitudes: np.ndarray  # of the kernel, in float32, so that they stay in a cache

    @classmethod
    def of(cls, kernel: np.ndarray, bias: np.ndarray | None = None) -> "Dense":
        kernel = np.ascontiguousarray(kernel)
        bias = np.zeros(kernel.shape[1]) if bias is None else bias
        return cls(kernel, bias, np.abs(kernel).astype(np.float32))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        outputs = product(inputs, self.kernel)
        outputs += self.bias
        return outputs


class Tail(NamedTuple):
    """The layers after attention. H's first has a half for each sentence."""

    compare: Dense  # G's second layer
    staying_half: Dense  # with the layer's bias
    reduced_half: Dense
    aggregate: Dense  # H's second layer
    classify: Dense
    compare_float32: np.ndarray
    compare_transposed: np.ndarray
    staying_half_transposed: np.ndarray


class AlignedPair(NamedTuple):
    """All that no deletion changes in one pair. A row is a word of the sentence that stays."""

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
