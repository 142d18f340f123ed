"""The rounding errors before attention, where the network sees each word by itself."""

from typing import NamedTuple

import numpy as np

from dam_ibp.models.dam.kernel.rounding import activated, error_after, gamma
from dam_ibp.models.dam.kernel.softplus_box import softplus_of
from dam_ibp.models.dam.tail import Dense


class Front(NamedTuple):
    """The layers before attention."""

    null: np.ndarray
    project: Dense
    attend_first: Dense
    attend_second: Dense
    compare_halves: tuple[Dense, Dense]

    def word_errors(self, vectors: np.ndarray) -> "WordErrors":
        """Takes word vectors `[words, size]` of length 1 at most, and puts NULL before them."""
        unit = gamma(len(self.attend_first.kernel))
        # By Cauchy and Schwarz, for any such vector. Rounded to float32, it may be a little longer.
        largest = np.linalg.norm(self.project.kernel, axis=0) * (1 + 1e-6)
        projected = gamma(len(self.project.kernel)) * largest
        keys, error = np.vstack([self.null, self.project(vectors.astype(float))]), projected
        for layer in (self.attend_first, self.attend_second):
            error = error_after(layer, np.abs(keys) + 2 * error, error, unit)
            keys = softplus_of(layer(keys))
            error = activated(keys, error, unit)
        size = np.maximum(largest, np.abs(self.null[0]))
        first = sum(error_after(half, size, projected, unit) for half in self.compare_halves)
        return WordErrors(keys, error, np.asarray(first))


class WordErrors(NamedTuple):
    keys: np.ndarray  # F of each word, [words, units]
    key_errors: np.ndarray  # [words, units]
    first: np.ndarray  # of G's first layer on any two words, [units]

    def scores(self, staying: np.ndarray, reduced: np.ndarray) -> np.ndarray:
        """The errors of e_ij, `[rows, words]`, given each sentence's indices into `keys`."""
        errors, other_errors = self.key_errors[staying], self.key_errors[reduced]
        # These keys and the network's are each within one error of the true ones.
        keys, others = self.keys[staying] + 2 * errors, self.keys[reduced] + 2 * other_errors
        return (errors + gamma(keys.shape[1]) * keys) @ others.T + keys @ other_errors.T
