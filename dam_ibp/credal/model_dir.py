"""What the `fit` command leaves in a directory, for `score` and `evaluate`."""

import dataclasses
from pathlib import Path
from typing import Any

from dam_ibp.credal.automation.automate import Automation
from dam_ibp.credal.automation.plan import RANKINGS, ROBUSTNESS, Plan
from dam_ibp.credal.automation.thresholds import Rule, Rules
from dam_ibp.credal.automation.unfamiliar_rows import KnownGaps
from dam_ibp.credal.learn import storage
from dam_ibp.credal.spn.credal_sets import check_epsilon
from dam_ibp.files.grid import as_cell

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
        overall: the threshold in a file of version 1 or 2. It made no promise for each class, so
            it automates nothing.
    """

    automation: Automation
    roles: Roles = dataclasses.field(default_factory=Roles)
    missing: tuple[str, ...] = ()
    overall: dict[str, Any] | None = None

    @property
    def class_names(self) -> list[str]:
        return [as_cell(label) for label in self.automation.classifier.classes_.tolist()]

    @property
    def epsilon(self) -> float:
        """The default for credal sets: the lowest threshold, if that is on robustness."""
        plan, thresholds = self.automation.plan, [(self.overall or {}).get(ROBUSTNESS)]
        if plan and plan.threshold_by == ROBUSTNESS:
            thresholds = [rule.threshold for rules in self.automation.in_force for rule in rules]
        return min(filter(None, thresholds), default=DEFAULT_EPSILON)


def write_model(directory: Path, model: TableModel) -> None:
    """Replaces the model in `directory`. A kill at any moment leaves the old one or the new."""
    automation, promises = model.automation, None
    if automation.plan and automation.gaps:
        promises = {
            "plan": dataclasses.asdict(automation.plan),
            "gaps": dataclasses.asdict(automation.gaps),
            "rules": {
                ranking: {
                    key: list(map(dataclasses.asdict, x)) for key, x in rules._asdict().items()
                }
                for ranking, rules in automation.rules.items()
            },
            "copies": automation.copies,
        }
    record = {"roles": dataclasses.asdict(model.roles), "missing": model.missing}
    storage.write(directory, automation.classifier, record | {"promises": promises})
    for path in _training_rows(directory):
        path.unlink()


def read_model(directory: Path) -> TableModel:
    """Reads what `write_model` or, with only a classifier in it, `storage.save` wrote."""
    with storage.reading(directory) as record:
        automation = Automation(storage.from_record(record["classifier"]))
        if promises := record.get("promises"):
            gaps = promises["gaps"]
            automation = Automation(
                automation.classifier,
                Plan(**promises["plan"]),
                KnownGaps(tuple(map(int, gaps["variables"])), int(gaps["max_missing"])),
                {name: _rules(promises["rules"][name], automation) for name in RANKINGS},
                int(promises["copies"]),
            )
        model = TableModel(
            automation,
            Roles(**{role: name and str(name) for role, name in record.get("roles", {}).items()}),
            tuple(map(str, record.get("missing", ()))),
            record.get("threshold"),
        )
        check_epsilon(float(model.epsilon))
        return model


def model_files(directory: Path) -> list[Path]:
    return [directory / storage.MODEL_FILE, *_training_rows(directory)]


def _rules(record: dict[str, Any], automation: Automation) -> Rules:
    rules = Rules(*(tuple(Rule(**rule) for rule in record[key]) for key in Rules._fields))
    classes = len(automation.classifier.classes_)
    if len(rules.usual) != classes or len(rules.new_year) not in (0, classes):
        raise ValueError("its thresholds do not fit its classes")
    return rules


def _training_rows(directory: Path) -> list[Path]:
    """What a model of version 1 or 2 may have beside it."""
    return list(directory.glob(f"training-rows-{'?' * 16}.npz"))
