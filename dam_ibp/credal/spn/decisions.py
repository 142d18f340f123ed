"""Which class to choose, which others stay in play, and how firm the choice is.

Class a dominates class b on a row when choosing a costs less than choosing b under all the weights
allowed: `min_w sum_c (costs[c, b] - costs[c, a]) S_w(c, row) > 0`.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import elementwise

from dam_ibp.credal.spn.arrays import Bools, Floats, Ints
from dam_ibp.credal.spn.evidence import EvidenceRows
from dam_ibp.credal.spn.network import Network
from dam_ibp.credal.spn.propagation import Pass
from dam_ibp.credal.spn.signed_logs import Signed
from dam_ibp.files.errors import InputError

_TOLERANCE = 9e-7
_FAR = 1e6  # Stands in for an infinite margin, which the root finder cannot take.


class Decider:
    """Decisions about one categorical variable of a network.

    If the network is not `exact`, every answer errs on the safe side: a dominance may be missed,
    a credal set may be too large, and a robustness too small.

    Args:
        costs: `[classes, classes]`, the cost when the truth is the row and the choice is the
            column. By default every mistake costs 1.
    """

    def __init__(self, network: Network, variable: int, costs: ArrayLike | None = None) -> None:
        self.network, self.variable = network, variable
        self._size = size = network.categories(variable)
        self.costs = 1 - np.eye(size) if costs is None else np.array(costs, dtype=float)
        if self.costs.shape != (size, size) or not np.isfinite(self.costs).all():
            raise InputError(f"costs must be {size} by {size} finite numbers, not {costs!r}.")
        # Each class's cost, if it is the same whichever other class is chosen.
        self._stakes = self.costs.max(axis=1)
        simple = (self._stakes > 0).all() and np.array_equal(
            self.costs, self._stakes[:, None] * (1 - np.eye(size))
        )
        self._branches = network.branches(variable) if simple else None

    def decide(self, rows: ArrayLike) -> Ints:
        """Returns the class of least expected cost under the precise weights, `[rows]`."""
        return self._map(rows, self._decide)

    def dominance(self, rows: ArrayLike, epsilon: float = 0.0) -> Bools:
        """Returns `[rows, a, b]`: whether class a dominates class b."""

        def query(evidence: EvidenceRows) -> Bools:
            upward = self.network.start(evidence, epsilon)
            wins = np.zeros((len(evidence), self._size, self._size), dtype=bool)
            for choice in range(self._size):
                wins[:, choice, self._rivals(choice)] = self._margins(upward, choice).T > 0
            return wins

        return self.network.map(rows, query, self.variable)

    def credal_set(self, rows: ArrayLike, epsilon: float = 0.0) -> Bools:
        """Returns `[rows, classes]`: the classes that no other dominates. Never empty."""
        if not (branches := self._branches):
            return self.dominance(rows, epsilon).sum(axis=1) == 0

        def query(evidence: EvidenceRows) -> Bools:
            everywhere = np.ones((self._size, len(evidence)), dtype=bool)
            gain, loss = branches.ends(
                self.network.start, evidence, epsilon, self._stakes, everywhere, everywhere
            )
            return Signed(gain.max(axis=0), loss).margin().T <= 0

        return self._map(rows, query)

    def robustness(self, rows: ArrayLike) -> Floats:
        """Returns the largest epsilon at which the chosen class dominates all others, `[rows]`.

        Dominance was checked at the very value returned, which is at most 1e-6 below the limit.
        A tie has robustness 0.
        """

        def query(evidence: EvidenceRows) -> Floats:
            choices = self._decide(evidence)
            return self._search(evidence, choices) if len(choices) else np.empty(0)

        return self._map(rows, query)

    def _map(self, rows: ArrayLike, query: Callable[[EvidenceRows], NDArray]) -> NDArray:
        return self.network.map(rows, query, self.variable, pairwise=not self._branches)

    def _decide(self, evidence: EvidenceRows) -> Ints:
        joint = self.network.log_joint(evidence, self.variable)
        top = joint.max(axis=0)
        return cheapest(np.exp(joint - np.where(top > -np.inf, top, 0)).T, self.costs)

    def _rivals(self, choice: int) -> Ints:
        return np.delete(np.arange(self._size), choice)

    def _margins(self, upward: Pass, choice: int) -> Floats:
        """Returns `[rivals, rows]`, above 0 where `choice` dominates the rival."""
        savings = self.costs[:, self._rivals(choice)] - self.costs[:, [choice]]
        return upward.minimum(self.network.root, self.variable, savings[:, :, None]).margin()

    def _least_margins(self, evidence: EvidenceRows, epsilon: Floats, choices: Ints) -> Floats:
        """Returns `[rows]`, above 0 where the row's choice dominates every rival."""
        if self._branches:
            chosen = choices == np.arange(self._size)[:, None]
            gain, loss = self._branches.ends(
                self.network.start, evidence, epsilon, self._stakes, chosen, ~chosen
            )
            return Signed(gain.max(axis=0), loss.max(axis=0)).margin().clip(max=_FAR)
        margins = np.empty(len(evidence))
        for choice in np.unique(choices):
            index = np.flatnonzero(choices == choice)
            upward = self.network.start(evidence.take(index), epsilon[index])
            margins[index] = self._margins(upward, choice).min(axis=0, initial=_FAR)
        return margins

    def _search(self, evidence: EvidenceRows, choices: Ints) -> Floats:
        """Chandrupatla's method keeps a bracket as bisection does, in about 8 passes, not 20."""

        def margin(epsilon: Floats, index: Ints) -> Floats:
            if (epsilon == 1).all():
                return np.full(len(index), -_FAR)  # Taking it as lost saves a pass, and is safe.
            margins = self._least_margins(evidence.take(index), epsilon, choices[index])
            # A margin of exactly 0 would end the search, with the bracket still wide.
            return np.where(margins > 0, margins, np.clip(margins, -_FAR, -1e-300))

        result = elementwise.find_root(
            margin,
            (0.0, 1.0),
            args=(np.arange(len(evidence)),),
            tolerances={"xatol": _TOLERANCE, "xrtol": 0, "fatol": 0, "frtol": 0},
        )
        return np.where(result.f_bracket[0] > 0, result.bracket[0], 0.0)


def cheapest(probabilities: Floats, costs: Floats) -> Ints:
    """Returns the choice of least expected cost, for `[rows, classes]` probabilities."""
    return (probabilities @ costs).argmin(axis=1)


def probability_of(choices: Ints, log_probabilities: Floats) -> Floats:
    """Returns the probability of each row's chosen class, `[rows]`."""
    return np.exp(log_probabilities[np.arange(len(choices)), choices]).clip(max=1)
