"""The witnesses of labelled rows, as more rows to train on."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from dam_ibp.data.examples import PAIR, SINGLE
from dam_ibp.files.errors import InputError
from dam_ibp.report import wording
from dam_ibp.report.counts import is_right
from dam_ibp.report.evidence import LabelEvidence


def check(asked: Mapping[str, Any], has_labels: bool, can_refute: bool) -> None:
    if asked["property"] != "label" or not can_refute:
        raise InputError(
            "training_rows needs witnesses that change the label. Ask for the property label, "
            "with a verifier that searches."
        )
    if not has_labels:
        raise InputError("training_rows needs labels, and the examples have none.")


class TrainingRows:
    """Yields the witness of each right prediction, with the row's own label.

    A witness that has lost all its evidence no longer deserves that label, and is left out.
    """

    def __init__(
        self, asked: Mapping[str, Any], records: Callable[[], Iterable[Mapping[str, Any]]]
    ) -> None:
        self._side, self._edit, self._records = asked["side"], asked["edit"], records
        self.columns = [*(PAIR if self._side in PAIR else SINGLE), "label"]
        self.columns += ["source_row", "edit", "origin"]
        self._kept = self._left_out = 0

    def __iter__(self) -> Iterator[dict[str, Any]]:
        evidence, self._kept, self._left_out = LabelEvidence.of_records(self._records()), 0, 0
        for record in self._records():
            if not ((witness := record["witness"]) and is_right(record)):
                continue
            if not witness["text"].strip() or evidence.is_all_lost(
                record, self._side, witness["deleted"]
            ):
                self._left_out += 1
                continue
            self._kept += 1
            texts = record["texts"] | {self._side: witness["text"]}
            cells = (*texts.values(), record["label"], record["row"], self._edit, "model-labelled")
            yield dict(zip(self.columns, cells, strict=True))

    def note(self) -> str:
        """What the user must know of the rows that were yielded."""
        return (
            f"Made {wording.counted(self._kept, 'training row')}, and left out {self._left_out:,} "
            "that had lost their evidence. The rows are model-labelled: each keeps the label of "
            "its source, and nobody has read it. Make them from training data only, or your test "
            "figures will be too good."
        )
