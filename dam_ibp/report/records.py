"""The file behind `--output`: JSON Lines, or a table if its name asks for one."""

import csv
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dam_ibp.files import atomic
from dam_ibp.files.spreadsheet import safe_cell

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_COPIED = ("label", "prediction", "probability", "confidence", "verdict", "reason", "upper_bound")


def write_records(path: str | Path, records: Iterable[Mapping[str, Any]]) -> None:
    delimiter = _DELIMITERS.get(Path(path).suffix.lower())
    with (
        atomic.replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        if delimiter is None:
            file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
            return
        writer = csv.writer(file, delimiter=delimiter)
        for index, row in enumerate(map(_row, records)):
            for cells in (row.values(),) if index else (row.keys(), row.values()):
                writer.writerow(safe_cell(c) if isinstance(c, str) else c for c in cells)


def _row(record: Mapping[str, Any]) -> dict[str, Any]:
    witness = record["witness"]
    return {
        "row": record["row"],
        "id": record["id"],
        **record["texts"],
        **{name: record[name] for name in _COPIED},
        "witness": witness and witness["text"],
        "witness_deleted": witness and " ".join(map(str, witness["deleted"])),
        "witness_confidence": witness and witness["confidence"],
        "rise": witness and witness["confidence"] - record["confidence"],
        **{f"logit_{label}": logit for label, logit in record["logits"].items()},
    }
