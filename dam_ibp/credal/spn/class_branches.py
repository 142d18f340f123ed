"""Networks with one branch for each class, as learnt ones are, in time linear in the classes.

With priors p and stakes k, the general pass reduces to this: class a dominates class b when
`(1 - eps) p[a] k[a] lower[a] > ((1 - eps) p[b] + eps) k[b] upper[b]`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dam_ibp.credal.spn.arrays import Bools, Floats
from dam_ibp.credal.spn.evidence import EvidenceRows
from dam_ibp.credal.spn.nodes import Indicator, Product, SpnNode, Sum
from dam_ibp.credal.spn.propagation import End, Pass
from dam_ibp.credal.spn.signed_logs import Signed, log


class Branches(NamedTuple):
    """The network `prod(common) sum_c priors[c] [class = c] prod(factors[c])`."""

    common: list[SpnNode]
    priors: Floats
    factors: list[list[SpnNode]]

    def log_joint(self, upward: Pass) -> Floats:
        """Returns `log S(class, evidence)`, `[classes, rows]`."""
        own = np.stack([upward.log_product(factors, End.CENTRE) for factors in self.factors])
        return own + log(self.priors)[:, None] + upward.log_product(self.common, End.CENTRE)

    def ends(
        self,
        start: Callable[[EvidenceRows, Floats], Pass],
        evidence: EvidenceRows,
        epsilon: float | Floats,
        stakes: Floats,
        gains: Bools,
        losses: Bools,
    ) -> Signed:
        """Returns the logs of the two sides of the rule for dominance, `[classes, rows]`.

        Args:
            start: `Network.start`.
            gains, losses: `[classes, rows]`, where each side is wanted. Elsewhere it is -inf.
        """
        epsilon = np.full(len(evidence), epsilon, dtype=float)
        kept = (1 - epsilon) * self.priors[:, None]
        sides = Signed(log(kept * stakes[:, None]), log((kept + epsilon) * stakes[:, None]))
        # The common factors scale both sides alike, so they matter only where they can be 0.
        possible = start(evidence, epsilon).log_product(self.common, End.LOWER) > -np.inf
        needs = (sides.gain, gains & possible, End.LOWER), (sides.loss, losses, End.UPPER)
        for side, wanted, end in needs:
            side[~wanted] = -np.inf
            for label in np.flatnonzero(wanted.any(axis=1)):
                index = np.flatnonzero(wanted[label])
                upward = start(evidence.take(index), epsilon[index])
                side[label, index] += upward.log_product(self.factors[label], end)
        return sides


def find_branches(root: SpnNode, variable: int, size: int) -> Branches | None:
    """Returns None unless the network has that shape, with precise priors."""
    mixture, common = _part(root, variable)
    if not isinstance(mixture, Sum) or len(mixture.children) != size:
        return None
    parts = [_part(child, variable) for child in mixture.children]
    values = [node.value if isinstance(node, Indicator) else None for node, _ in parts]
    if values != list(range(size)) or (mixture.weights.lower != mixture.weights.upper).any():
        return None
    return Branches(common, mixture.weights.centre, [factors for _, factors in parts])


def _part(node: SpnNode, variable: int) -> tuple[SpnNode, list[SpnNode]]:
    """Returns the factor that holds `variable`, and the others."""
    factors = node.children if isinstance(node, Product) else (node,)
    (holder,) = (factor for factor in factors if variable in factor.scope)
    return holder, [factor for factor in factors if factor is not holder]
