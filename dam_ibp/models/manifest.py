"""`model.json`, which says what kind of model a directory holds."""

from pathlib import Path
from typing import Any

from dam_ibp.files.errors import error_at
from dam_ibp.files.versioned import Format

# Version 2 adds "kind" and "inputs", and version 3 a guard's "max_words" and its tokenizer's hash.
FORMAT = Format("dam-ibp model", 3)
FILENAME = "model.json"
MAX_BYTES = 16 << 20


def read(directory: Path) -> dict[str, Any]:
    """Returns the manifest as the newest version has it."""
    if not (path := directory / FILENAME).is_file():
        cause = f"holds no model: it has no {FILENAME}" if directory.is_dir() else "is no directory"
        raise error_at(directory, None, f"{cause}.")
    if path.stat().st_size > MAX_BYTES:
        raise error_at(path, None, f"is larger than the limit of {MAX_BYTES >> 20} MiB.")
    record = {"kind": "dam", "inputs": ["premise", "hypothesis"], **FORMAT.read(path)}
    labels = record.get("labels", [])
    are_names = isinstance(labels, list) and all(isinstance(name, str) and name for name in labels)
    if not are_names or len(set(labels)) < len(labels):
        raise error_at(
            path, None, f"is damaged: its labels are not distinct names: {labels!r:.80}."
        )
    return record


def write(directory: Path, kind: str, record: dict[str, Any]) -> None:
    """Call this last, so that a directory with a manifest is whole."""
    FORMAT.write(directory / FILENAME, {"kind": kind, **record})
