"""Saves a model in a directory, and loads it: for the commands, and from Python."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dam_ibp.credal.automation.automate import Automation
from dam_ibp.credal.automation.drift import BINS, EDGES, Spread
from dam_ibp.credal.automation.fingerprint import BUCKETS, Fingerprint
from dam_ibp.credal.automation.plan import RANKINGS, ROBUSTNESS, Plan
from dam_ibp.credal.automation.thresholds import Rule
from dam_ibp.credal.automation.unfamiliar_rows import KnownGaps
from dam_ibp.credal.learn.classifier import CredalClassifier
from dam_ibp.credal.learn.records import from_record, to_record
from dam_ibp.credal.older_models import upgrade
from dam_ibp.credal.spn.credal_sets import check_epsilon
from dam_ibp.files.atomic import check_writable, write_text
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.grid import as_cell
from dam_ibp.files.versioned import Format

FORMAT = Format("dam-ibp credal model", 4)
MODEL_FILE = "credal.json"
DEFAULT_EPSILON = 0.01


@dataclasses.dataclass(frozen=True)
class Roles:
    """The columns that are not features."""

    label: str | None = None
    id: str | None = None
    expert: str | None = None
    time: str | None = None

    def names(self) -> list[str]:
        return [name for name in dataclasses.astuple(self) if name]


@dataclasses.dataclass(frozen=True)
class TableModel:
    """An automation, and how to read files for it.

    Attributes:
        missing: the cells that mean a missing value.
        epsilon: the default for credal sets: the lowest threshold, if that is on robustness.
        outdated: why the thresholds of an older file are not used.
    """

    automation: Automation
    roles: Roles = dataclasses.field(default_factory=Roles)
    missing: tuple[str, ...] = ()
    epsilon: float = DEFAULT_EPSILON
    outdated: str = ""

    @property
    def class_names(self) -> list[str]:
        return [as_cell(label) for label in self.automation.classifier.classes_.tolist()]


def save(model: CredalClassifier | Automation, directory: str | Path) -> None:
    """Writes a fitted classifier, or an automation with its thresholds, whole or not at all."""
    automation = model if isinstance(model, Automation) else Automation(model)
    write_model(Path(directory), TableModel(automation), loads_whole=automation is model)


def load(directory: str | Path) -> Any:
    """Returns what `save` was given, or the `CredalClassifier` that the `fit` command wrote."""
    with _reading(directory) as record:
        automation = _automation(record)
        return automation if record.get("loads_whole") else automation.classifier


def load_automation(directory: str | Path) -> Automation:
    """Returns the classifier in `directory` with its thresholds, whoever wrote it."""
    return read_model(Path(directory)).automation


def write_model(directory: Path, model: TableModel, loads_whole: bool = False) -> None:
    """Replaces the model in `directory`. A kill at any moment leaves the old one or the new."""
    old, automation = check_replaceable(directory), model.automation
    record = {"roles": model.roles, "missing": model.missing, "loads_whole": loads_whole}
    if plan := automation.plan:
        kept = ("gaps", "rules", "copies", "dated", "held_out")
        # As pairs, since the keys of a JSON object must be text, and a class need not be.
        stored = dataclasses.asdict(plan) | {"max_missed": list(plan.max_missed.items())}
        record["promises"] = {"plan": stored} | {key: getattr(automation, key) for key in kept}
    record |= {"past": automation.past, "classifier": to_record(automation.classifier)}
    # Indenting so deep a tree would treble the file.
    text = json.dumps(FORMAT.stamp(record), ensure_ascii=False, allow_nan=False, default=_plain)
    write_text(directory / MODEL_FILE, text + "\n")
    # Versions 1 and 2 kept their training rows in a file of their own.
    if (digest := str(old.get("examples_sha256") or "")[:16]).isalnum():
        (directory / f"training-rows-{digest}.npz").unlink(missing_ok=True)


def check_replaceable(directory: Path) -> dict[str, Any]:
    """Fails unless the model's file is absent or an earlier model, whose record it returns."""
    check_writable(path := directory / MODEL_FILE)
    try:
        return FORMAT.read(path) if path.exists() else {}
    except InputError as error:
        raise InputError(f"{error} It is not replaced: move it, or use another folder.") from None


def read_model(directory: Path) -> TableModel:
    with _reading(directory) as record:
        automation, levels = _automation(record), [record.get("epsilon")]
        if automation.plan and automation.plan.threshold_by == ROBUSTNESS:
            levels += [rule.threshold for rule in automation.in_force]
        check_epsilon(epsilon := float(min(filter(None, levels), default=DEFAULT_EPSILON)))
        roles = {role: name and str(name) for role, name in record.get("roles", {}).items()}
        missing, outdated = tuple(map(str, record.get("missing", ()))), record.get("outdated", "")
        return TableModel(automation, Roles(**roles), missing, epsilon, str(outdated))


@contextlib.contextmanager
def _reading(directory: str | Path) -> Iterator[dict[str, Any]]:
    """Yields a model file's record, and blames the file if the block cannot make sense of it."""
    path = Path(directory) / MODEL_FILE
    if not path.exists():
        raise error_at(directory, None, f"holds no credal model: there is no {MODEL_FILE} in it.")
    record = FORMAT.read(path)
    try:
        yield upgrade(record) if record["format_version"] < FORMAT.version else record
    except KeyError as error:
        raise error_at(path, None, f"is damaged: {error} is missing or unknown.") from error
    except (ArithmeticError, AttributeError, RecursionError, TypeError, ValueError) as error:
        raise error_at(path, None, f"is damaged: {str(error)[:200].rstrip('.')}.") from error


def _automation(record: dict[str, Any]) -> Automation:
    classifier, past = from_record(record["classifier"]), None
    if stored := record.get("past"):
        sums, repeated, digest = stored
        past = Fingerprint(_array(sums, BUCKETS), float(repeated), str(digest))
    if not (promises := record.get("promises")):
        return Automation(classifier, past=past)
    plan = Plan(**promises["plan"] | {"max_missed": dict(promises["plan"]["max_missed"])})
    gaps = KnownGaps(**promises["gaps"])
    gaps = KnownGaps(tuple(map(int, gaps.variables)), int(gaps.max_missing))
    rules = {name: tuple(Rule(**rule) for rule in promises["rules"][name]) for name in RANKINGS}
    if {*map(len, rules.values())} != {len(classifier.classes_)}:
        raise ValueError("its thresholds do not fit its classes")
    if spread := promises["held_out"]:
        (edges, counts), columns = spread, classifier.decider_.variable
        spread = Spread(_array(edges, columns, EDGES), _array(counts, columns, BINS))
    copies, dated = int(promises["copies"]), bool(promises["dated"])
    return Automation(classifier, plan, gaps, rules, copies, dated, (), spread, past)


def _array(values: Any, *shape: int) -> np.ndarray:
    return np.array(values, dtype=float).reshape(shape)


def _plain(value: Any) -> Any:
    return vars(value) if dataclasses.is_dataclass(value) else np.asarray(value).tolist()
