"""What to verify, and how hard to try."""

import dataclasses
import math
import numbers

from dam_ibp.data.tokenizer import tokenize
from dam_ibp.files.errors import InputError

TOLERANCE = 1e-4
VERIFIERS = ("none", "ibp", "tight", "random", "beam", "oracle", "complete")
PROVERS = ("ibp", "tight", "oracle", "complete")
_DEFAULT_BUDGETS = {"random": 512, "oracle": 200_000, "complete": 50_000}


@dataclasses.dataclass(frozen=True)
class Options:
    """The property, and the method that checks it.

    Attributes:
        verifier: one of `VERIFIERS`.
        side: the sentence that loses words, "premise" or "hypothesis".
        max_deletions: how many words may go at once; None for any number.
        protect: words that may not be deleted.
        tolerance: a proof needs every reduction this far below the nominal confidence, and a
            witness must be this far above it.
        budget: the work allowed for one pair, in reductions scored; None for the verifier's
            default. It is a count and not a time, so verdicts are the same on every machine.
        fold: bound class differences, and not each logit by itself.
        seed: for the `random` verifier.
        shortest: also search for the shortest reductions that keep the confidence and the label.
    """

    verifier: str = "complete"
    side: str = "premise"
    max_deletions: int | None = None
    protect: tuple[str, ...] = ()
    tolerance: float = TOLERANCE
    budget: int | None = None
    fold: bool = True
    seed: int = 0
    shortest: bool = False

    def __post_init__(self) -> None:
        words = [self.protect] if isinstance(self.protect, str) else self.protect
        object.__setattr__(self, "protect", tuple(words))
        if self.budget is None:
            object.__setattr__(self, "budget", _DEFAULT_BUDGETS.get(self.verifier))
        for name, wanted, holds in (
            ("verifier", f"one of {', '.join(VERIFIERS)}", self.verifier in VERIFIERS),
            ("side", "premise or hypothesis", self.side in ("premise", "hypothesis")),
            ("max_deletions", "a whole number, 1 or more", _is_count(self.max_deletions)),
            ("budget", "a whole number, 1 or more", _is_count(self.budget)),
            ("tolerance", "finite, and 0 or more", 0 <= self.tolerance < math.inf),
            ("protect", "words that are not blank", all(map(tokenize, self.protect))),
        ):
            if not holds:
                raise InputError(f"{name} must be {wanted}. Received: {getattr(self, name)!r}.")


def _is_count(value: object) -> bool:
    return value is None or (isinstance(value, numbers.Integral) and int(value) >= 1)
