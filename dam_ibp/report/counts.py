"""The counts behind accuracy, certified accuracy and the shares of the verdicts."""

import collections
import dataclasses
from collections.abc import Mapping
from typing import Any

from dam_ibp.data.label_names import is_correct


def is_right(record: Mapping[str, Any]) -> bool | None:
    """None without a label. Logits that are not finite predict nothing, and so are wrong."""
    return is_correct(record) and None not in record.get("logits", {}).values()


@dataclasses.dataclass
class Counts:
    """Of one group of records. The last four are among those that have a label."""

    rows: int = 0
    verdicts: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    labelled: int = 0
    correct: int = 0
    certified: int = 0
    unrefuted: int = 0
    proved_but_wrong: int = 0

    def add(self, verdict: str | None, is_right: bool | None) -> None:
        self.rows += 1
        if verdict:
            self.verdicts[verdict] += 1
        self.labelled += is_right is not None
        self.proved_but_wrong += verdict == "proved" and is_right is False
        if is_right:
            self.correct += 1
            self.certified += verdict == "proved"
            self.unrefuted += verdict != "violated"
