"""What users get back for each example."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, TypeAlias

from dam_ibp.data.examples import PAIR, SINGLE
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.logits import confidence, top_probability
from dam_ibp.verify.perturbations.base import Edit, Edited
from dam_ibp.verify.search import Found, Outcome

# What the answer to one question adds to a `Result`, by name.
Fields: TypeAlias = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Witness:
    """An edited text, the indices of the units that it has lost, and the label that it gets.

    Attributes:
        confidence: in the full text's prediction, whichever label this text gets.
        edits: what turns the user's string into `text`, unless the edit is deletion.
        probability: of its own `prediction`.
    """

    text: str
    deleted: list[int]
    confidence: float
    prediction: str | None = None
    edits: list[Edit] | None = None
    probability: float | None = dataclasses.field(default=None, compare=False)


@dataclasses.dataclass(frozen=True)
class Explanation:
    """The units that a label rests on, by index and as text. Each claim is true only if proved.

    Attributes:
        sufficient: the label stays, whichever of the other units are deleted.
        minimal: that holds, and fails without any one of the kept units that is not protected.
    """

    kept: list[int]
    text: str
    sufficient: bool
    minimal: bool


@dataclasses.dataclass(frozen=True)
class Result:
    """A prediction and its verdict: "proved", "violated", "undecided", or None if not verified.

    The manual's reference describes each field. Those that were not asked for are None.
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
    flipping_tokens: list[int] | None = None
    ignored_tokens: list[int] | None = None
    radius: int | None = None
    radius_exact: bool | None = None
    explanation: Explanation | None = None
    effects: list[float | None] | None = None
    question: dict[str, Any] | None = None
    output: str | None = None
    base_probability: float | None = None
    covered: bool | None = None
    rival_probability: float | None = None
    flipped_to: list[dict[str, Any]] | None = None

    def to_record(self) -> dict[str, Any]:
        """Returns plain JSON values. A number that is not finite becomes None."""
        record = _plain(self)
        for name in SINGLE if self.text_tokens is None else PAIR:
            del record[f"{name}_tokens"]
        return record


def witness_of(encoded: Encoded, found: Found) -> Witness:
    text, deleted, edits, own = found.text(encoded), found.deleted, None, int(found.logits.argmax())
    if isinstance(found.item, Edited):
        edits = list(found.item.edits)
        deleted = list(range(len(encoded.units) - found.item.lost, len(encoded.units)))
    kept, its = confidence(found.logits, encoded.prediction), top_probability(found.logits)
    return Witness(text, deleted, float(kept), encoded.labels[own], edits, float(its))


def size_of(witness: Mapping[str, Any]) -> int:
    """How many edits the witness of a record has."""
    return len(witness["deleted"] or witness["edits"])


def verdict_fields(encoded: Encoded, outcome: Outcome) -> Fields:
    witness = outcome.witness and witness_of(encoded, outcome.witness)
    return {"verdict": outcome.verdict, "reason": outcome.reason, "witness": witness}


def _plain(value: Any) -> Any:
    if isinstance(value, Result | Witness | Explanation | dict):
        items = value if isinstance(value, dict) else vars(value)
        return {name: _plain(item) for name, item in items.items()}
    if isinstance(value, list) and value and isinstance(value[0], Edit):
        return [edit._asdict() for edit in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
