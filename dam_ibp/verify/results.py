"""What users get back for each example."""

import dataclasses
import math
from typing import Any

from dam_ibp.data.examples import PAIR, SINGLE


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
    reduction. The two `shortest_` fields are filled in on request, and by an audit. A single text
    has `text_tokens`, and None for the two sentences. `texts` holds the input as it was given, and
    `raising_tokens` indexes the tokens whose deletion alone is a witness, if each was tried.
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
    texts: dict[str, str] = dataclasses.field(default_factory=dict)
    raising_tokens: list[int] | None = None

    def to_record(self) -> dict[str, Any]:
        """Returns plain JSON values. A number that is not finite becomes None."""
        record = _plain(self)
        for name in SINGLE if self.text_tokens is None else PAIR:
            del record[f"{name}_tokens"]
        return record


def _plain(value: Any) -> Any:
    if isinstance(value, Result | Witness | dict):
        items = value if isinstance(value, dict) else vars(value)
        return {name: _plain(item) for name, item in items.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
