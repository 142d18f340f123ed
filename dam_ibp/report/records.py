"""The file behind `--output`: JSON Lines, or a table if its name asks for one."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from dam_ibp.files import atomic
from dam_ibp.files.spreadsheet import write_csv

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_COPIED = ("label", "prediction", "probability", "confidence", "verdict", "reason", "upper_bound")


def write_records(path: str | Path, records: Iterable[Mapping[str, Any]]) -> None:
    if delimiter := _DELIMITERS.get(Path(path).suffix.lower()):
        write_csv(path, _table(records), delimiter)
        return
    with (
        atomic.replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def _table(records: Iterable[Mapping[str, Any]]) -> Iterator[Iterable[object]]:
    for index, row in enumerate(map(_row, records)):
        yield from (row.values(),) if index else (row.keys(), row.values())


def _row(record: Mapping[str, Any]) -> dict[str, Any]:
    witness, explanation, logits = record["witness"], record["explanation"], record["logits"]
    if record["output"]:  # whose two classes have other names in each row
        logits = dict(zip(("no", "yes"), logits.values(), strict=True))
    return {
        "row": record["row"],
        "id": record["id"],
        **record["texts"],
        **{name: record[name] for name in _COPIED},
        "witness": witness and witness["text"],
        "witness_deleted": witness and " ".join(map(str, witness["deleted"])),
        "witness_confidence": witness and witness["confidence"],
        "rise": witness and witness["confidence"] - record["confidence"],
        **{f"logit_{label}": logit for label, logit in logits.items()},
        "property": record["question"]["property"],
        "witness_prediction": witness and witness["prediction"],
        **{name: record[name] for name in ("radius", "radius_exact")},
        "explanation": explanation and explanation["text"],
        "explanation_kept": explanation and " ".join(map(str, explanation["kept"])),
        **{name: explanation and explanation[name] for name in ("sufficient", "minimal")},
        **{name: record[name] for name in ("output", "base_probability")},
        **({"change": record["baseline"]["change"]} if "baseline" in record else {}),
    }
