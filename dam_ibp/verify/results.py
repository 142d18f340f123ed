"""What users get back for each example."""

import dataclasses
import math
from typing import Any


@dataclasses.dataclass(frozen=True)
class Witness:
    """A reduction: its text, the indices of the `deleted` tokens, and its confidence."""

    text: str
    deleted: list[int]
    confidence: float


@dataclasses.dataclass(frozen=True)
class Result:
    """A prediction and its verdict: "proved", "violated", "undecided", or None if not verified.

    `confidence` is the log-odds of the prediction, and `upper_bound` holds for that of every
    reduction. The two `shortest_` fields are filled in only on request. A single text has
    `text_tokens`, and None in the two other token fields.
    """

    row: int
    premise_tokens: list[str] | None
    hypothesis_tokens: list[str] | None
    label: str | None
    prediction: str
    logits: dict[str, float]
    probability: float
    confidence: float
    verdict: str | None = None
    reason: str | None = None
    upper_bound: float | None = None
    witness: Witness | None = None
    id: str | None = None
    shortest_same_confidence: Witness | None = None
    shortest_same_label: Witness | None = None
    text_tokens: list[str] | None = None

    def to_record(self) -> dict[str, Any]:
        """Returns plain JSON values. A number that is not finite becomes None."""
        fields = _plain(self).items()
        return {k: value for k, value in fields if value is not None or not k.endswith("_tokens")}


def _plain(value: Any) -> Any:
    if isinstance(value, Result | Witness | dict):
        items = value if isinstance(value, dict) else vars(value)
        return {name: _plain(item) for name, item in items.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
