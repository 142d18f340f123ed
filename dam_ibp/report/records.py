"""Records as flat rows, and files of rows: JSON Lines, or a table if the name asks for one."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from dam_ibp.files import atomic
from dam_ibp.files.spreadsheet import write_csv
from dam_ibp.report import marks
from dam_ibp.verify.solvers.verifiers import VERIFIERS

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_COPIED = ("label", "prediction", "probability", "confidence", "verdict", "reason", "upper_bound")


def is_table(path: str | Path) -> bool:
    return Path(path).suffix.lower() in _DELIMITERS


def write_rows(
    path: str | Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = ()
) -> None:
    """A table's header is `columns`, or else the names in its first row."""
    if is_table(path):
        write_csv(path, _table(rows, columns), _DELIMITERS[Path(path).suffix.lower()])
        return
    with (
        atomic.replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        file.writelines(_json(row) + "\n" for row in rows)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _table(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> Iterator[Iterable[object]]:
    yield from [columns] if columns else []
    for index, row in enumerate(rows):
        yield from (row.values(),) if index or columns else (row.keys(), row.values())


def flat(record: Mapping[str, Any]) -> dict[str, Any]:
    """A record as one row of a table, whose columns are the same whatever was asked."""
    witness, explanation, logits = record["witness"], record["explanation"], record["logits"]
    side = record["question"]["side"]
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
        **{name: record["baseline"][name] for name in ("change", "gain") if "baseline" in record},
        **{name: record["question"][name] for name in ("edit", "abstain_below")},
        "witness_edits": witness and witness["edits"] and _json(witness["edits"]),
        "witness_marked": witness and "".join(map(str, marks.edited(record, side, witness))),
        "witness_probability": witness and witness["probability"],
        "rival_probability": record["rival_probability"],
    }


def asked_columns(summary: Mapping[str, Any], first: Mapping[str, Any]) -> list[str]:
    """Those of `flat` that a run was asked to fill, given its summary and its first record."""
    verifies, is_label = summary["verifier"] != "none", summary["property"] == "label"
    finds = verifies and VERIFIERS[summary["verifier"]].scores
    groups = {
        "row": True,
        "id": first["id"] is not None,
        " ".join(first["texts"]): True,
        "output": first["output"],
        "label": summary["labelled"] or summary["target"],
        "prediction probability": True,
        "base_probability": first["base_probability"] is not None,
        "confidence": verifies and not is_label,
        "edit verdict reason": verifies,
        "radius radius_exact": verifies and is_label,
        "witness witness_marked": finds,
        "witness_prediction witness_probability": finds and is_label,
        "witness_confidence rise": finds and not is_label,
        "explanation sufficient minimal": summary["explain"],
        "change gain": "baseline" in first,
    }
    return [name for names, is_asked in groups.items() if is_asked for name in names.split()]
