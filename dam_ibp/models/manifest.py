"""`model.json`, which says what kind of model a directory holds."""

from pathlib import Path
from typing import Any

from dam_ibp.files.errors import error_at
from dam_ibp.files.versioned import Format

# Version 2 adds "kind" and "inputs".
FORMAT = Format("dam-ibp model", 2)
FILENAME = "model.json"


def read(directory: Path) -> dict[str, Any]:
    """Returns the manifest as the newest version has it."""
    if not (directory / FILENAME).is_file():
        cause = f"holds no model: it has no {FILENAME}" if directory.is_dir() else "is no directory"
        raise error_at(directory, None, f"{cause}.")
    return {"kind": "dam", "inputs": ["premise", "hypothesis"], **FORMAT.read(directory / FILENAME)}


def write(directory: Path, kind: str, record: dict[str, Any]) -> None:
    """Call this last, so that a directory with a manifest is whole."""
    FORMAT.write(directory / FILENAME, {"kind": kind, **record})
