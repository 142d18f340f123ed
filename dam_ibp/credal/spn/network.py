"""Probabilities, and their bounds, from a sum-product network."""

import collections
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dam_ibp.credal.spn.arrays import Floats
from dam_ibp.credal.spn.class_branches import Branches, find_branches
from dam_ibp.credal.spn.credal_sets import check_epsilon
from dam_ibp.credal.spn.evidence import EvidenceRows
from dam_ibp.credal.spn.nodes import Categorical, Indicator, Leaf, SpnNode, walk
from dam_ibp.credal.spn.propagation import End, Pass
from dam_ibp.credal.spn.stacked_sums import Stack
from dam_ibp.files.errors import InputError

_BATCH = 8192  # Enough rows to hide Python's cost per node, and few enough to stay in cache.
_BISECTIONS = 40


class CredalBounds(NamedTuple):
    """The least and the greatest value over all the weights that a credal network allows."""

    lower: Floats
    upper: Floats


class Network:
    """A sum-product network, ready for queries.

    Every query takes `rows`, `[rows, variables]`, in which NaN leaves a variable out. A query
    about one variable ignores that variable's column. `epsilon` contaminates the weights of every
    sum, categorical leaf and histogram, on top of any credal sets that they already have.

    >>> from dam_ibp.credal.spn.nodes import Categorical, Product
    >>> network = Network(Product([Categorical(0, [0.6, 0.4]), Categorical(1, [0.3, 0.7])]))
    >>> np.exp(network.log_probability([[0, 1], [0, np.nan]]))
    array([0.42, 0.6 ])

    Attributes:
        sizes: each variable's number of categories, or None if it is continuous.
        exact: whether bounds are reached by some weights. They are unless an inner node or an
            imprecise leaf has two parents; then they are conservative.
    """

    def __init__(self, root: SpnNode) -> None:
        nodes = walk(root)
        parents = collections.Counter(child for node in nodes for child in node.children)
        self.root = root
        self.sizes = _sizes([node for node in nodes if isinstance(node, Leaf)])
        self._shared = frozenset(node for node, count in parents.items() if count > 1)
        self._stacks = {node: stack for node in nodes if (stack := Stack.of(node))}
        self.exact = all(node.fixed for node in self._shared)

    def log_probability(self, rows: ArrayLike) -> Floats:
        """Returns the log of each row's joint or marginal probability (or density), `[rows]`."""
        return self.map(
            rows, lambda evidence: self.start(evidence).log_value(self.root, End.CENTRE)
        )

    def log_probability_bounds(self, rows: ArrayLike, epsilon: float = 0.0) -> CredalBounds:
        """Returns bounds on `log_probability`, each `[rows]`."""

        def query(evidence: EvidenceRows) -> Floats:
            upward = self.start(evidence, epsilon)
            return np.column_stack([upward.log_value(self.root, e) for e in (End.LOWER, End.UPPER)])

        return CredalBounds(*self.map(rows, query).T)

    def log_conditional(self, rows: ArrayLike, variable: int) -> Floats:
        """Returns `log S(variable | row)`, `[rows, categories]`; NaN for an impossible row."""

        def query(evidence: EvidenceRows) -> Floats:
            joint = self.log_joint(evidence, variable)
            with np.errstate(invalid="ignore"):
                joint = joint - joint.max(axis=0)
                return (joint - np.logaddexp.reduce(joint)).T

        return self.map(rows, query, variable, pairwise=False)

    def log_joint(self, evidence: EvidenceRows, variable: int) -> Floats:
        """Returns `log S(x, evidence)` for each category x of `variable`, `[categories, rows]`."""
        if branches := self.branches(variable):
            return branches.log_joint(self.start(evidence))
        cases = (evidence.given(variable, value) for value in range(self.categories(variable)))
        return np.stack([self.start(case).log_value(self.root, End.CENTRE) for case in cases])

    def branches(self, variable: int) -> Branches | None:
        """Returns a subnetwork for each category of `variable`, if the network has that shape."""
        return find_branches(self.root, variable, self.categories(variable))

    def conditional_bounds(
        self, rows: ArrayLike, variable: int, epsilon: float = 0.0
    ) -> CredalBounds:
        """Returns bounds on `S(variable | row)`, each `[rows, categories]`.

        They range over the weights that make the row possible, and are [0, 1] if none does.
        """
        size = self.categories(variable)
        # An upper probability is 1 less the lower probability of all the other categories.
        events = np.hstack([np.eye(size), 1 - np.eye(size)])[:, :, None]

        def query(evidence: EvidenceRows) -> Floats:
            upward = self.start(evidence, epsilon)
            lower = np.zeros((2 * size, len(evidence)))
            for step in 0.5 ** np.arange(1, _BISECTIONS + 1):
                least = upward.minimum(self.root, variable, events - (lower + step))
                lower += step * (least.gain >= least.loss)
            possible = upward.minimum(self.root, variable, -np.ones((size, 1, 1))).loss > -np.inf
            # One step back, in case rounding decided the last one.
            return (np.maximum(lower - step, 0) * possible).T

        lower, others = np.hsplit(self.map(rows, query, variable), 2)
        return CredalBounds(lower, 1 - others)

    def categories(self, variable: int) -> int:
        """Returns the number of categories of a variable, which must be categorical."""
        size = self.sizes.get(variable)
        if size is None:
            raise InputError(f"variable {variable} is not a categorical variable of this network.")
        return size

    def start(self, evidence: EvidenceRows, epsilon: float | Floats = 0.0) -> Pass:
        """Returns a pass over `evidence`, for writing a new query."""
        check_epsilon(epsilon)
        epsilon = np.full(len(evidence), epsilon, dtype=float)
        return Pass(evidence, epsilon, self._shared, self._stacks)

    def map(
        self,
        rows: ArrayLike,
        query: Callable[[EvidenceRows], NDArray],
        variable: int | None = None,
        pairwise: bool = True,
    ) -> NDArray:
        """Checks `rows`, and joins the answers of `query` over batches of them.

        Args:
            pairwise: whether the query holds arrays of `[categories, categories, rows]`.
        """
        table = np.asarray(rows, dtype=float)
        width = max(self.sizes) + 1
        if table.ndim != 2 or table.shape[1] != width:
            raise InputError(f"rows must have shape [rows, {width}], not {list(table.shape)}.")
        size = 1 if variable is None else self.categories(variable)
        batch = int(np.clip(2**20 // size ** (1 + pairwise), 16, _BATCH))
        answers = []
        for start in range(0, max(len(table), 1), batch):
            part = np.asfortranarray(table[start : start + batch])
            self._check_values(part, variable)
            answers.append(query(EvidenceRows(part)))
        return np.concatenate(answers)

    def _check_values(self, rows: Floats, ignored: int | None) -> None:
        for variable, size in self.sizes.items():
            values = rows[:, variable]
            wrong = np.isinf(values)
            if size is not None:
                wrong = (values < 0) | (values >= size) | (values > np.floor(values))
            if variable != ignored and wrong.any():
                allowed = "finite numbers" if size is None else f"whole numbers below {size}"
                raise InputError(f"variable {variable} takes {allowed}, not {values[wrong][0]:g}.")


def _sizes(leaves: list[Leaf]) -> dict[int, int | None]:
    sizes: dict[int, int | None] = {}
    indicated: dict[int, int] = {}
    for leaf in leaves:
        if isinstance(leaf, Indicator):
            indicated[leaf.variable] = max(indicated.get(leaf.variable, 0), leaf.value + 1)
            continue
        size = len(leaf.weights.centre) if isinstance(leaf, Categorical) else None
        if sizes.setdefault(leaf.variable, size) != size:
            raise InputError(f"the leaves of variable {leaf.variable} disagree on its values.")
    for variable, needed in indicated.items():
        if (sizes.setdefault(variable, needed) or 0) < needed:
            raise InputError(f"variable {variable} has no category {needed - 1} to indicate.")
    return sizes
