"""A trained model's numbers, and the logits that they give by their plain definition."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from dam_ibp.models.ngram.patterns import Patterns

_LARGEST = np.iinfo(np.int16).max


@dataclasses.dataclass(frozen=True, eq=False)
class Weights:
    """A class's logit is `unit` times the sum of its bias and its weights of the text's patterns.

    Weights are whole numbers, so a sum is exact, and the same in any order on any machine.

    Attributes:
        table: `[1 + patterns, classes]` in int16. The first row is zero.
        bias: `[classes]` in int64.
    """

    patterns: Patterns
    table: np.ndarray
    bias: np.ndarray
    unit: float

    @classmethod
    def rounded(cls, patterns: Patterns, table: np.ndarray, bias: np.ndarray) -> "Weights":
        unit = float(max(table.max(), -table.min(), np.abs(bias).max())) / _LARGEST or 1.0
        whole = np.rint(table / unit).astype(np.int16), np.rint(bias / unit).astype(np.int64)
        return cls(patterns, *whole, unit)

    def logits(self, texts: Iterable[str]) -> np.ndarray:
        """`[texts, classes]`."""
        sums = [self._sum(self.patterns.rows_of(text)) for text in texts]
        return self.unit * (np.reshape(sums, (-1, len(self.bias))) + self.bias)

    def _sum(self, rows: np.ndarray) -> np.ndarray:
        return np.einsum("rc->c", self.table.take(rows, 0), dtype=np.int64)
