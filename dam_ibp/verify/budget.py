"""The budget of one example, and the logits that it has paid for. Its searches share both."""

import contextlib
import itertools
import math
from collections.abc import Hashable, Iterator

import numpy as np

from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.perturbations.base import Perturbations, keys_of

_LARGEST_BUDGET = 2**53  # which a float can count
# Past about so many bytes of rows, all are forgotten but the first, such as single deletions.
_MAX_BYTES, _BYTES_A_ROW, _FIRST_ROWS = 2**27, 250, 2048


class Ledger:
    """Counts work in texts scored. One that is remembered is not scored or charged again."""

    def __init__(self, encoded: Encoded, budget: int | None = None) -> None:
        self.encoded = encoded
        self.budget: float = math.inf if budget is None else min(budget, _LARGEST_BUDGET)
        self.spent: float = encoded.overhead
        self._has_replayed = False
        # Each reduction's logits, and then their error.
        self._rows: dict[Hashable, np.ndarray] = {}
        self._unpaid = np.full(len(encoded.labels) + 1, np.nan)
        self._note([np.ones(len(encoded.units), bool).tobytes()], encoded.full)

    @property
    def left(self) -> float:
        """How many more reductions may be scored."""
        left = max(self.budget - self.spent, 0) if self.spent < math.inf else 0
        return left if left == math.inf else math.floor(left)

    @property
    def known(self) -> int:
        """How many texts have been scored, the full one included."""
        return len(self._rows)

    @contextlib.contextmanager
    def limited(self, allowance: float) -> Iterator[None]:
        """Lets a block spend no more than `allowance` of what is left."""
        budget, self.budget = self.budget, min(self.budget, self.spent + allowance)
        try:
            yield
        finally:
            # A node too large to bound is charged without end.
            self.spent, self.budget = min(self.spent, self.budget), budget

    def logits(self, batch: np.ndarray) -> tuple[Logits, np.ndarray]:
        """Scores as many of a batch as the budget allows, and returns as `recall`."""
        if len(self._rows) * (_BYTES_A_ROW + len(self.encoded.units)) > _MAX_BYTES:
            self._rows = dict(itertools.islice(self._rows.items(), _FIRST_ROWS))
        keys = keys_of(batch)
        new = {key: at for at, key in enumerate(keys) if key not in self._rows}
        if paid := list(new)[: int(min(self.left, len(new)))]:
            self.spent += len(paid)
            self._note(paid, self.encoded.score(batch[[new[key] for key in paid]]))
        return self._recall(keys)

    def recall(self, batch: np.ndarray) -> tuple[Logits, np.ndarray]:
        """Returns the logits at no cost, and marks the known ones. The others are NaN."""
        return self._recall(keys_of(batch))

    def pay_for_replay(self) -> bool:
        """The first comes out of the overhead, and any other out of what is left."""
        if self._has_replayed and not self.left:
            return False
        self.spent += self._has_replayed
        self._has_replayed = True
        return True

    def scored(self, perturbations: Perturbations) -> np.ndarray:
        """The batch of those that are known."""
        return perturbations.among(self._rows)

    def can_list(self, perturbations: Perturbations, spare: int = 0) -> bool:
        """Whether the budget covers every one of them, with `spare` to spare."""
        left = max(self.left - spare, 0)
        if not perturbations.more_than(left):
            return True
        if perturbations.more_than(left + len(self._rows)):
            return False
        return not perturbations.more_than(left + len(self.scored(perturbations)))

    def _note(self, keys: list[Hashable], logits: Logits) -> None:
        self._rows.update(zip(keys, np.column_stack(logits), strict=True))

    def _recall(self, keys: list[Hashable]) -> tuple[Logits, np.ndarray]:
        rows = np.array([self._rows.get(key, self._unpaid) for key in keys])
        rows = rows.reshape(len(keys), len(self._unpaid))
        known = np.array([key in self._rows for key in keys], bool)
        return Logits(rows[:, :-1], rows[:, -1]), known
