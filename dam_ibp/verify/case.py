"""One pair under verification, and what is known about it so far."""

import abc
import math
from typing import NamedTuple

import numpy as np

from dam_ibp.verify.options import Options
from dam_ibp.verify.search import Trail

# Far above float64 rounding, which a verdict must clear as well as the tolerance.
_ROUNDING = 1e-10


class Outcome(NamedTuple):
    verdict: str | None = None
    reason: str | None = None
    upper_bound: float | None = None


class Reduction(NamedTuple):
    keep: np.ndarray
    confidence: float


class Case(abc.ABC):
    """The reductions of one pair, as masks `keep` over NULL and the words.

    Every reduction that is scored passes through `observe`, so the most confident one is never
    lost, and neither is a value that is not a number.
    """

    def __init__(
        self, options: Options, logits: np.ndarray, nominal: float, deletable: np.ndarray, most: int
    ) -> None:
        self.options, self.logits, self.nominal = options, logits, nominal
        self.deletable, self.most = deletable, most
        self.target = int(np.argmax(logits))
        margin = options.tolerance + _ROUNDING * (1 + float(np.abs(logits).max()))
        self.proof_below, self.witness_above = nominal - margin, nominal + margin
        self.full = np.ones_like(deletable)
        self.best = Reduction(self.full, -math.inf)
        self.finite = bool(np.isfinite(logits).all()) and math.isfinite(nominal)
        self.spent = 0

    @abc.abstractmethod
    def confidences(self, keep: np.ndarray) -> np.ndarray:
        """The float64 confidence of `[reductions, words]`."""

    @abc.abstractmethod
    def beam(self, width: int, stop_above: float) -> Trail:
        """The trail of a beam search, without the batch axis. Its values may be approximate."""

    def score(self, keep: np.ndarray) -> None:
        """Observes at least the most confident of many reductions."""
        self.observe(keep, self.confidences(keep))

    def observe(self, keep: np.ndarray, confidences: np.ndarray) -> None:
        finite = np.isfinite(confidences)
        self.finite &= bool(finite.all())
        top = int(np.argmax(np.where(finite, confidences, -math.inf)))
        if finite[top] and confidences[top] > self.best.confidence:
            self.best = Reduction(keep[top], float(confidences[top]))

    @property
    def violated(self) -> bool:
        return self.best.confidence > self.witness_above

    @property
    def tied(self) -> bool:
        """Whether some reduction rules out a proof, and is no witness."""
        return self.proof_below < self.best.confidence <= self.witness_above

    def unfinished(self, reason: str) -> Outcome:
        """The outcome if reductions may be left unexamined."""
        if self.violated:
            return Outcome("violated")
        return Outcome("undecided", reason if self.finite else "numerical")

    def finished(self, reason: str, bound: float = -math.inf) -> Outcome:
        """The outcome once every reduction is either scored or at most `bound`."""
        upper = max(bound, self.best.confidence)
        if self.finite and not math.isnan(bound) and upper <= self.proof_below:
            return Outcome("proved", reason, upper)
        return self.unfinished("tie" if self.tied else "incomplete")
