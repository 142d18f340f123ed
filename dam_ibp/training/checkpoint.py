"""All that a run needs to go on as if it had never stopped, in one file."""

import dataclasses
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from dam_ibp.files import atomic
from dam_ibp.files.errors import error_at
from dam_ibp.files.versioned import Format

FORMAT = Format("dam-ibp checkpoint", 1)
FILENAME = "checkpoint.npz"


@dataclasses.dataclass
class Checkpoint:
    """`history` has the figures of each validation, and `best` indexes the chosen one."""

    step: int = 0
    seconds: float = 0.0
    history: list[dict[str, float]] = dataclasses.field(default_factory=list)
    best: int = 0
    best_weights: list[np.ndarray] = dataclasses.field(default_factory=list)
    variables: list[np.ndarray] = dataclasses.field(default_factory=list)

    def save(self, directory: Path) -> None:
        record: dict[str, Any] = dict(vars(self))
        arrays: dict[str, Any] = {}
        for name in ("best_weights", "variables"):
            arrays |= {f"{name}_{index}": value for index, value in enumerate(record[name])}
            record[name] = len(record[name])
        with atomic.replacing(directory / FILENAME) as scratch:
            np.savez(scratch, record=json.dumps(FORMAT.stamp(record)), **arrays)

    @classmethod
    def load(cls, directory: Path) -> "Checkpoint":
        """Returns the start of a run if the directory has no checkpoint."""
        path = directory / FILENAME
        if not path.exists():
            return cls()
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                arrays = dict(stored)
            text = str(arrays["record"])
        except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
            raise error_at(path, None, "is damaged. Delete it to train from the start.") from error
        record = FORMAT.parse(text, path)
        for name in ("best_weights", "variables"):
            record[name] = [arrays[f"{name}_{index}"] for index in range(record[name])]
        return cls(**{field.name: record[field.name] for field in dataclasses.fields(cls)})
