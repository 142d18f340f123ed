"""Results that show themselves, as text anywhere and with their edits marked in a notebook."""

import math
from collections.abc import Mapping
from typing import Any

from dam_ibp.report import notebook, terminal, wording
from dam_ibp.verify.perturbations.base import Edit
from dam_ibp.verify.results import Explanation, Result, Witness

_SHOWN = 10


class ShownResult(Result):
    """A subclass, because the solver that makes a `Result` knows nothing of reports."""

    @classmethod
    def of_record(cls, record: Mapping[str, Any]) -> "ShownResult":
        """Undoes `to_record`. A logit or a probability that was not finite is NaN."""
        fields: dict[str, Any] = {"premise_tokens": None, "hypothesis_tokens": None, **record}
        fields.pop("baseline", None)
        fields["logits"] = {name: _number(logit) for name, logit in record["logits"].items()}
        fields |= {name: _number(record[name]) for name in ("probability", "confidence")}
        for name in ("witness", "shortest_same_confidence", "shortest_same_label"):
            if found := record[name]:
                edits = found["edits"] and [Edit(**edit) for edit in found["edits"]]
                fields[name] = Witness(**found | {"edits": edits})
        if found := record["explanation"]:
            fields["explanation"] = Explanation(**found)
        return cls(**fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and vars(self) == vars(other)

    def __repr__(self) -> str:
        record = self.to_record()
        return terminal.format_record(record, wording.question(record)["side"], color=False)

    def _repr_html_(self) -> str:
        return notebook.of_records([self.to_record()])


class Results(list[Result]):
    """A list that shows only its first results."""

    def __getitem__(self, at: Any) -> Any:
        found = super().__getitem__(at)
        return Results(found) if isinstance(at, slice) else found

    def __repr__(self) -> str:
        return "\n\n".join([*map(repr, self[:_SHOWN]), *filter(None, [self._others()])]) or "[]"

    def _repr_html_(self) -> str:
        return notebook.of_records([each.to_record() for each in self[:_SHOWN]], self._others())

    def _others(self) -> str:
        return f"These are the first {_SHOWN} of {len(self):,} results." * (len(self) > _SHOWN)


def _number(value: float | None) -> float:
    return math.nan if value is None else value
