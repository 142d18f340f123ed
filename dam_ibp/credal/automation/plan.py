"""What is to be promised, and on which rows."""

import dataclasses
from collections.abc import Hashable, Mapping

from dam_ibp.files.errors import InputError

ROBUSTNESS, PROBABILITY = RANKINGS = ("robustness", "probability")
Limits = Mapping[Hashable, float]  # By class, the share of it that may be lost.


@dataclasses.dataclass(frozen=True)
class Plan:
    """Two promises for each class, which all hold together with probability `confidence`.

    1. Of the rows automated as the class, `target_accuracy` or more are right.
    2. Of the rows that truly are of the class, at most its `max_missed` are automated as another.

    Attributes:
        max_missed: by class; `1 - target_accuracy` for one that is not named. 1 promises nothing.
        threshold_by: "probability" or "robustness".
        holdout: the share of rows kept back to choose the thresholds. With 0, none is automated.
        count_copies: whether identical rows are separate cases. If not, they count once.
        seed: of the hold-out.
    """

    target_accuracy: float = 0.94
    max_missed: Limits = dataclasses.field(default_factory=dict)
    confidence: float = 0.95
    threshold_by: str = PROBABILITY
    holdout: float = 0.3
    count_copies: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for name, holds, allowed in (
            ("target_accuracy", 0 < self.target_accuracy < 1, "above 0 and below 1"),
            ("max_missed", all(0 < x <= 1 for x in self.max_missed.values()), "above 0, up to 1"),
            ("confidence", 0 < self.confidence < 1, "above 0 and below 1"),
            ("threshold_by", self.threshold_by in RANKINGS, " or ".join(RANKINGS)),
            ("holdout", 0 <= self.holdout < 1, "from 0 and below 1"),
            ("seed", self.seed % 1 == 0 and 0 <= self.seed < 2**32, "a whole number below 2**32"),
        ):
            if not holds:
                raise InputError(f"{name} must be {allowed}, not {getattr(self, name)!r}.")

    def missed_shares(self, classes: list[Hashable]) -> Limits:
        """Returns the limit of the second promise, for each class in turn."""
        if unknown := [name for name in self.max_missed if name not in classes]:
            raise InputError(f"max_missed names {unknown[0]!r}, which is not one of {classes}.")
        return {name: self.max_missed.get(name, self.max_wrong) for name in classes}

    @property
    def max_wrong(self) -> float:
        """The limit of the first promise."""
        return round(1 - self.target_accuracy, 15)
