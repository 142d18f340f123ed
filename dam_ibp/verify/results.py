"""What users get back for each pair."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dam_ibp.data.pairs import Pair


@dataclasses.dataclass(frozen=True)
class Witness:
    """A reduction: its text, the indices of the `deleted` tokens, and its confidence."""

    text: str
    deleted: list[int]
    confidence: float

    @classmethod
    def of(cls, tokens: Sequence[str], keep: np.ndarray, confidence: float) -> "Witness":
        return cls(kept_text(tokens, keep), np.flatnonzero(~keep[1:]).tolist(), confidence)


@dataclasses.dataclass(frozen=True)
class Result:
    """A prediction and its verdict: "proved", "violated", "undecided", or None if not verified.

    `confidence` is the log-odds of the prediction, and `upper_bound` holds for that of every
    reduction. The two `shortest_` fields are filled in only on request.
    """

    row: int
    premise_tokens: list[str]
    hypothesis_tokens: list[str]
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

    def to_record(self) -> dict[str, Any]:
        """Returns plain JSON values. A number that is not finite becomes None."""
        return _plain(self)


def kept_text(tokens: Sequence[str], keep: np.ndarray) -> str:
    return " ".join(token for token, kept in zip(tokens, keep[1:], strict=True) if kept)


def predicted(
    pair: Pair,
    tokens: Sequence[list[str]],
    labels: Sequence[str],
    logits: np.ndarray,
    confidence: float,
    **fields: Any,
) -> Result:
    probability = 0.5 + 0.5 * math.tanh(confidence / 2)
    scores = dict(zip(labels, logits.tolist(), strict=True))
    prediction = labels[int(logits.argmax())]
    return Result(
        pair.row,
        tokens[0],
        tokens[1],
        pair.label,
        prediction,
        scores,
        probability,
        confidence,
        id=pair.id,
        **fields,
    )


def _plain(value: Any) -> Any:
    if isinstance(value, Result | Witness | dict):
        items = value if isinstance(value, dict) else vars(value)
        return {name: _plain(item) for name, item in items.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
