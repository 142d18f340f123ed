"""Asks a function again about what it has answered.

A function may return a default when a call fails, or once its quota is spent. Such an answer looks
like any other, until the same string gets another.
"""

import collections
import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from dam_ibp.models.external.batcher import Texts

# So many of a budget's calls are kept back for this, and up to so many are made if it has them.
FEWEST_CALLS, MOST_CALLS = 5, 32


class Repeats:
    """Holds one function to its answers. `ask` calls it afresh, and `same` compares its answers."""

    def __init__(
        self,
        ask: Callable[[list[Texts]], np.ndarray],
        same: Callable[[np.ndarray, np.ndarray], bool],
    ) -> None:
        self._ask, self._same = ask, same
        # The first two inputs that got different answers. No default can be both.
        self._landmarks: dict[Texts, np.ndarray] = {}

    def note(self, answers: Mapping[Texts, np.ndarray]) -> None:
        for texts, answer in answers.items():
            if len(self._landmarks) == 2:
                return
            if not any(self._same(answer, other) for other in self._landmarks.values()):
                self._landmarks[texts] = answer

    def hold(self, answers: Sequence[tuple[Texts, np.ndarray]]) -> bool:
        """Whether the function gives every one of these answers again."""
        inputs, before = zip(*answers, strict=True)
        return self._same(self._ask(list(inputs)), np.array(before))

    def hold_on_a_sample(self, answers: Mapping[Texts, np.ndarray], calls: int) -> bool:
        """The same for the likeliest defaults among the answers, of which the full text's is first.

        Those are an answer that several strings got, and one that is far from the full text's.
        """
        alike = collections.defaultdict(list)
        for texts, answer in reversed(list(answers.items())):
            alike[answer.tobytes()].append(texts)
        full = next(iter(answers.values()))

        def doubt(group: list[Texts]) -> tuple[int, float]:
            with np.errstate(invalid="ignore"):
                return len(group), float(np.nan_to_num(np.abs(answers[group[0]] - full)).max())

        in_turn = itertools.zip_longest(*sorted(alike.values(), key=doubt, reverse=True))
        sample = [(texts, answers[texts]) for turn in in_turn for texts in turn if texts]
        if len(alike) == 1:  # as if it had given its default from the start of this example
            others = (each for each in self._landmarks.items() if not self._same(each[1], full))
            sample[:0] = itertools.islice(others, 1)
        return self.hold(sample[:calls])
