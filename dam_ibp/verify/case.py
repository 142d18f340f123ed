"""One example under verification, and what is known about it so far."""

import abc
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.data.tokenizer import protected, tokenize
from dam_ibp.verify import subsets
from dam_ibp.verify.logits import Logits, confidence
from dam_ibp.verify.nodes import NodeBounder

if TYPE_CHECKING:
    from dam_ibp.verify.options import Options

# Only names the reason of an undecided case: rounding that blurs less than this makes a tie.
_NEAR = 0.005
_LARGEST_BUDGET = 2**53  # which a float can count


class Outcome(NamedTuple):
    verdict: str | None = None
    reason: str | None = None
    upper_bound: float | None = None


class Reduction(NamedTuple):
    keep: np.ndarray
    confidence: float


class Case(abc.ABC):
    """The reductions of one example, as boolean masks `keep` over the words of one of its texts.

    A model gives `logits`, and may set `upper_bound` and `bounder`. A verifier passes reductions
    to `score`, which holds it to the budget and forgets neither the most confident reduction nor a
    value that is not a number. It ends with `finished` or `unfinished`.

    Attributes:
        upper_bound: a bound on the confidence of every reduction, rounding included.
        bounder: bounds the nodes of branch and bound.
        ceilings: bounds each of `[reductions, words]` together with all that is below it.
        provable: whether scoring every reduction is a proof.
        costly: whether reductions are dear, and worth remembering.
        split: what made the tokens, and so must split the protected words.
        raising: the words whose deletion alone is a witness, once each has been tried.
        deletable: the words that may go, `[words]`.
        most: how many of them may go at once.
        proof_below: a proof needs every reduction to be at most this confident.
        witness_above: a witness must be more confident than this.
    """

    upper_bound = math.inf
    bounder: NodeBounder | None = None
    ceilings: Callable[[np.ndarray], np.ndarray] | None = None
    provable = True
    costly = False
    split: Callable[[str], list[str]] = staticmethod(tokenize)

    def __init__(
        self,
        example: Example,
        tokens: Sequence[list[str]],
        labels: Sequence[str],
        nominal: Logits,
        options: "Options",
    ) -> None:
        """Takes the tokens of each text, and the logits of the full example as one row."""
        self.example, self.tokens, self.labels, self.options = example, tokens, labels, options
        self.side = options.side_of(example.inputs)
        self.words = tokens[self.side]
        self.full = np.ones(len(self.words), bool)
        self.deletable = ~np.array(protected(self.words, options.protect, self.split), bool)
        limit = options.max_deletions or len(self.words)
        self.most = min(int(self.deletable.sum()), len(self.words) - 1, limit)

        self.nominal_logits = nominal.values[0]
        self.target = int(np.argmax(self.nominal_logits))
        self.nominal = float(confidence(self.nominal_logits, self.target))
        self._error, self._limit = float(nominal.error[0]), self.nominal + options.allowed_rise
        # The options first: if both are huge, they would absorb the confidence.
        self.proof_below = options.allowed_rise - options.tolerance + self.nominal - self._error
        self.witness_above = options.allowed_rise + options.tolerance + self.nominal + self._error
        self.finite = math.isfinite(self.nominal + self._error)

        self.budget: float = min(options.budget, _LARGEST_BUDGET) if options.budget else math.inf
        self.spent: float = 0
        self.best = Reduction(self.full, -math.inf)
        self.raising: list[int] | None = None
        self.keeps_shortest = options.shortest
        self.shortest_same_confidence: Reduction | None = None
        self.shortest_same_label: Reduction | None = None
        # The highest confidence of any reduction so far is between these, whatever the rounding.
        self._at_least = self._at_most = -math.inf
        self._cut_short = False
        self._known: dict[bytes, float] = {}

    @abc.abstractmethod
    def logits(self, keep: np.ndarray) -> Logits:
        """Runs the model on `[reductions, words]`."""

    def text(self, keep: np.ndarray) -> str:
        """The text that one reduction leaves."""
        return " ".join(word for word, kept in zip(self.words, keep, strict=True) if kept)

    @property
    def left(self) -> float:
        """How many more reductions may be scored."""
        return max(self.budget - math.ceil(self.spent), 0) if self.spent < math.inf else 0

    def score(self, keep: np.ndarray) -> np.ndarray:
        """Returns the confidence of each reduction: -inf for those beyond the budget."""
        if not self.costly:
            return self._pay_for(keep)
        new = subsets.distinct(keep[~self.is_known(keep)])
        paid = new[: int(min(self.left, len(new)))]
        self._known.update(zip(map(bytes, paid), self._pay_for(new).tolist(), strict=False))
        return np.array([self._known.get(bytes(row), -math.inf) for row in keep])

    def is_known(self, keep: np.ndarray) -> np.ndarray:
        """Marks the reductions that would cost nothing to score."""
        return np.array([bytes(row) in self._known for row in keep], bool)

    def score_single_deletions(self, words: np.ndarray | None = None) -> np.ndarray:
        """Returns the confidence without each deletable word, and fills in `raising`.

        `words` marks the ones to try, if a bound has ruled out the rest.
        """
        words = self.deletable if words is None else words
        confidences = self.score(subsets.single_deletions(self.full, words))
        if np.isfinite(confidences).all():
            # As much room again as the full text was given for its rounding.
            above = self.witness_above + self._error
            self.raising = np.flatnonzero(words)[confidences > above].tolist()
        return confidences

    def _pay_for(self, keep: np.ndarray) -> np.ndarray:
        paid = keep[: int(min(self.left, len(keep)))]
        self.spent += len(paid)
        self._cut_short |= len(paid) < len(keep)
        confidences = np.full(len(keep), -math.inf)
        if len(paid):
            confidences[: len(paid)] = self.observe(paid, self.logits(paid))
        return confidences

    def observe(self, keep: np.ndarray, logits: Logits) -> np.ndarray:
        """Takes note of scored reductions, and returns their confidences: -inf in place of NaN."""
        confidences = confidence(logits.values, self.target)
        finite = np.isfinite(confidences) & np.isfinite(logits.error)
        self.finite &= bool(finite.all())
        confidences = np.where(finite, confidences, -math.inf)
        error = np.where(finite, logits.error, 0)
        self._at_most = max(self._at_most, float((confidences + error).max()))
        top = int(np.argmax(confidences - error))
        if confidences[top] - error[top] > self._at_least:
            self._at_least = float(confidences[top] - error[top])
            self.best = Reduction(keep[top], float(confidences[top]))

        if self.keeps_shortest:
            as_confident = confidences > self.nominal - self.options.tolerance
            same_label = finite & (logits.values.argmax(1) == self.target)
            self.shortest_same_confidence = _shortest(
                self.shortest_same_confidence, keep[as_confident], confidences[as_confident]
            )
            self.shortest_same_label = _shortest(
                self.shortest_same_label, keep[same_label], confidences[same_label]
            )
        return confidences

    @property
    def violated(self) -> bool:
        return self._at_least > self.witness_above

    @property
    def tied(self) -> bool:
        """Whether some reduction rules out a proof, and none is a witness."""
        return self._at_most > self.proof_below and not self.violated

    def witness(self) -> Reduction | None:
        """The witness of a violated case, or None if it does not stand a last check."""
        return self.best

    def replayed(self, logits: Logits) -> Reduction | None:
        """The witness, given its logits from a second run. Any difference counts against it."""
        again = float(confidence(logits.values[0], self.target))
        stands = again - abs(again - self.best.confidence) > self.witness_above
        return Reduction(self.best.keep, again) if stands else None

    def unfinished(self, reason: str = "incomplete") -> Outcome:
        """The outcome if reductions may be left unexamined."""
        if self.violated:
            return Outcome("violated")
        if not self.finite:
            reason = "numerical"
        elif self.tied and reason == "incomplete":
            reason = "tie" if self.is_tie(self.best.confidence, _NEAR) else "numerical"
        return Outcome("undecided", reason)

    def finished(self, reason: str, bound: float = -math.inf) -> Outcome:
        """The outcome once every reduction is either scored or at most `bound`."""
        self.finite &= not math.isnan(bound)
        if self._cut_short:
            return self.unfinished("budget")
        upper = max(bound, self._at_most)
        if self.provable and self.finite and upper <= self.proof_below:
            return Outcome("proved", reason, upper if math.isfinite(upper) else None)
        return self.unfinished()

    def is_tie(self, value: float, within: float = 1e-9) -> bool:
        return abs(value - self._limit) <= self.options.tolerance + within


def _shortest(
    known: Reduction | None, keep: np.ndarray, confidences: np.ndarray
) -> Reduction | None:
    """The reduction with the fewest words, and of those the most confident."""
    found = [known] if known else []
    if len(keep):
        first = np.lexsort((-confidences, keep.sum(1)))[0]
        found.append(Reduction(keep[first], float(confidences[first])))
    return min(found, key=lambda each: (each.keep.sum(), -each.confidence), default=None)
