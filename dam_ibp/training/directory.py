"""A run's directory: whether it is ours to write in, and whether its run may go on.

This needs no TensorFlow, so a command can refuse a directory at once.
"""

import dataclasses
import json
import logging
import os
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from dam_ibp.data.example_file import ExampleFormat
from dam_ibp.data.vectors import WordVectors, load_vectors
from dam_ibp.files.errors import error_at
from dam_ibp.files.versioned import Format
from dam_ibp.models import manifest
from dam_ibp.models.trainable import TrainingData
from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.training import checkpoint
from dam_ibp.training.config import kind_of

# Version 2 has the same fields. It marks the runs that began under the settings of `settle`.
FORMAT = Format("dam-ibp run", 2)
FILENAME = "run.json"

_WRITTEN = (FILENAME, manifest.FILENAME, "sweep.json")
_VECTORS = ("vectors/table.npy", "vectors/index.json", "vectors/sha256")
_LOOKED_AT_BYTES = 200

# What our flagfiles and defaults gave in version 1, and what they give now.
_REVISED = (
    ("epochs", 6, 20),
    ("epochs", 7, 20),
    ("batch_size", 32, 64),
    ("init_scale", 1, 2),
    ("learning_rate", 0.001, 0.002),
    ("select_by", "verified_accuracy", "accuracy"),
    ("select_by", "verified_accuracy", "single_deletion_accuracy"),
    ("select_by", "verified_accuracy", "stable_accuracy"),
)
# Up to version 0.2, the name `shipped_taught` stood for the model with this fingerprint.
_TAUGHT_V1 = "311e98c6cac778bbf57f13bb0c32514cc8eac1fee79862f42694f6e365b3fb5c"

_logger = logging.getLogger(__name__)


def check_ours(directory: Path, config: TrainingConfig) -> None:
    """Raises `InputError` if a run would replace a file that no run in this directory wrote."""
    foreign = [
        name
        for name in (*_WRITTEN, *kind_of(config).files, ".lock")
        if os.path.lexists(directory / name) and not _is_ours(directory / name)
    ]
    has_run = (directory / FILENAME).exists()
    if not (foreign or has_run):
        if has_progress(directory) or (directory / "model.keras").exists():
            raise error_at(directory, None, "holds other models. Choose a new --model_dir.")
        foreign = [name for name in _VECTORS if os.path.lexists(directory / name)]
    if foreign:
        raise error_at(
            directory / foreign[0],
            None,
            "is not a file that training wrote, and this run would replace it. Move it, or choose "
            "a new --model_dir.",
        )


def _is_ours(path: Path) -> bool:
    """Judges by the content, as a user may put a file of their own in a run's directory."""
    try:
        if path.suffix == ".json":
            with path.open("rb") as file:
                return b'"format": "dam-ibp ' in file.read(_LOOKED_AT_BYTES)
        if path.suffix == ".keras":
            with zipfile.ZipFile(path) as archive, archive.open("config.json") as member:
                return member.read(_LOOKED_AT_BYTES).startswith(b'{"module": "dam_ibp.model')
        if path.suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                names = set(archive.namelist())
            return "header.npy" in names or names == {"key.npy", "logits.npy"}
        return not path.stat().st_size  # a lock
    except (OSError, KeyError, zipfile.BadZipFile):
        return False


def has_progress(directory: Path) -> bool:
    return (directory / manifest.FILENAME).exists() or any(directory.rglob(checkpoint.FILENAME))


def stored_vectors(
    directory: Path, config: TrainingConfig, identity: Mapping[str, object], whole: bool = True
) -> WordVectors | None:
    """The word vectors of the run that goes on in `directory`, if there is one and it has any.

    Args:
        identity: all but `config` that the run must find unchanged: its data, its teacher, ...
        whole: whether that is all of it. If not, what `identity` does not name is not compared.

    Raises:
        InputError: if the directory holds another run, or files that this one would replace.
    """
    check_ours(directory, config)
    if not has_progress(directory):
        return None
    record = FORMAT.read(directory / FILENAME)
    # A setting that a later release adds has a default that changes nothing.
    defaults = {**dataclasses.asdict(type(config)()), **dataclasses.asdict(ExampleFormat())}
    given = _settings(config, identity)
    before, now = json.loads(json.dumps([{**defaults, **record["settings"]}, given]))
    compared = before.keys() | now.keys() if whole else identity.keys()
    changes = [
        f"the {name} has changed" if " " in name else f"--{name} was {before.get(name)}"
        for name in sorted(compared)
        if before.get(name) != now.get(name) and name not in config.refitted
    ]
    if changes:
        cause = f"holds a run with other settings ({'; '.join(changes)})."
        raise error_at(directory, None, f"{cause} Restore them, or choose a new --model_dir.")
    kind = record["vectors"]
    return load_vectors(directory / "vectors", str(kind)) if kind else None


def begin(
    directory: Path,
    config: TrainingConfig,
    identity: Mapping[str, object],
    vectors: WordVectors | None,
) -> None:
    """Records a new run. `run.json` comes first, as it shows that the other files are ours."""
    record = {"settings": _settings(config, identity), "vectors": vectors and vectors.kind}
    FORMAT.write(directory / FILENAME, record)
    if vectors:
        vectors.save(directory / "vectors")


def settle(
    directory: Path, config: TrainingConfig, data: TrainingData, given: Collection[str]
) -> TrainingConfig:
    """The settings to train with, of which the user or a flagfile named those in `given`.

    A version 1 run goes on under its own command: it had no defaults that depend on the data, and
    it keeps what its flagfile said when it began. Any run keeps the shipped weights it began from.
    """
    check_ours(directory, config)
    record = FORMAT.read(directory / FILENAME) if has_progress(directory) else None
    for_data = config.for_data(data.inputs, len(data.labels), given)
    if not record:
        return for_data
    if record["format_version"] > 1:
        config, kept = for_data, {}
    else:
        kept = revised(record["settings"], config)
    start = record["settings"].get("init_from"), getattr(config, "init_from", None)
    if start == (_TAUGHT_V1, "shipped_taught"):
        kept["init_from"] = "shipped_taught_v1"
    if kept:
        shown = " ".join(f"--{name}={value}" for name, value in kept.items())
        _logger.info(f"{directory}: an earlier release began this run, so it keeps {shown}")
    return dataclasses.replace(config, **kept)


def revised(stored: Mapping[str, Any], config: TrainingConfig) -> dict[str, Any]:
    """Those of the `stored` settings that differ from `config` by a revision of ours."""
    return {
        name: stored[name]
        for name, then, now in _REVISED
        if (stored.get(name), getattr(config, name, None)) == (then, now)
    }


def _settings(config: TrainingConfig, identity: Mapping[str, object]) -> dict[str, object]:
    return {**dataclasses.asdict(config), **identity}
