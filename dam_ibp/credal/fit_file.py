"""From a file of past cases to a model directory."""

import dataclasses
import logging
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dam_ibp.credal.automation.automate import fit_automation
from dam_ibp.credal.automation.plan import Plan
from dam_ibp.credal.learn.classifier import MAX_CLASSES, CredalClassifier
from dam_ibp.credal.model_dir import Roles, TableModel, check_replaceable, write_model
from dam_ibp.credal.spn.arrays import Floats
from dam_ibp.credal.tables import ambiguities
from dam_ibp.credal.tables.case_file import CaseFile, Source
from dam_ibp.credal.tables.columns import CONTINUOUS, MAX_COLUMNS, in_use
from dam_ibp.credal.tables.quantities import Quantity, infer_quantity
from dam_ibp.credal.tables.spellings import Lookup
from dam_ibp.files.atomic import locked
from dam_ibp.files.errors import InputError, error_at

_RARE = 5

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class FitConfig:
    """What to learn from a file.

    Attributes:
        drop: columns to leave out.
        types: "categorical" or "continuous", for columns whose type is not to be inferred.
        costs: the cost of getting a row of each class wrong; 1 for a class that is not named.
        parameters: for `CredalClassifier`.
        match_case: whether `AAA` and `Aaa` differ. If None they do not, unless that is in doubt.
        missing_given: whether the user chose the cells that mean a missing value.
    """

    roles: Roles
    plan: Plan
    drop: tuple[str, ...]
    types: Mapping[str, str]
    costs: Mapping[Hashable, float]
    parameters: Mapping[str, Any]
    match_case: bool | None
    missing_given: bool


def fit_file(source: Source, directory: Path, config: FitConfig) -> TableModel:
    """Fits a classifier, chooses its thresholds, and saves both."""
    with locked(directory):
        check_replaceable(directory)
        file = CaseFile(source, [*config.roles.names(), *config.drop])
        typed = file.require(list(config.types), "to give a type to")
        types = dict(zip(typed, config.types.values(), strict=True))
        table, labels, times, quantities = _read(file, config, types)
        classes = np.unique(labels).tolist()
        classifier = CredalClassifier(
            types={name: kind for name, kind in types.items() if name in table},
            costs=_cost_matrix(classes, config.costs),
            match_case=bool(config.match_case),
            random_state=config.plan.seed,
            **config.parameters,
        )
        max_missed = _by_class("--max_missed", classes, config.plan.max_missed)
        plan = dataclasses.replace(config.plan, max_missed=max_missed)
        automation = fit_automation(table, labels, plan, classifier, times)
        classifier.columns_ = columns = [
            dataclasses.replace(column, unit=quantities.get(column.name, Quantity()).unit)
            for column in classifier.columns_
        ]
        if not in_use(columns):
            raise error_at(source.path, None, "has no column to learn from, beside the label.")
        model = TableModel(automation, config.roles, source.missing)
        write_model(directory, model)
        return model


def _read(
    file: CaseFile, config: FitConfig, types: Mapping[str, str]
) -> tuple[pd.DataFrame, np.ndarray, pd.Series | None, dict[str, Quantity]]:
    """Returns the labelled rows' features, labels and times, and the continuous columns' units."""
    roles = file.require(config.roles.names(), "to use as the label, id, expert or time")
    label, others = roles[0], {*roles, *file.require(config.drop, "to drop")}
    features = file.require([name for name in file.columns if name not in others], "")
    if not 0 < len(features) <= MAX_COLUMNS:
        cause = f"has {len(features):,} columns to learn from, and needs from 1 to {MAX_COLUMNS:,}."
        raise error_at(file.path, None, cause)
    time = roles[-1] if config.roles.time else None
    if time == label:
        raise InputError(f'"{label}" cannot be both the label and the time.')
    batch = file.whole([label, *features, *filter(None, [time])])
    maybe = [name for name in features if types.get(name, CONTINUOUS) == CONTINUOUS]
    inferred = {name: infer_quantity(file.text(batch.cells[name]), name in types) for name in maybe}
    quantities = {name: quantity for name, quantity in inferred.items() if quantity}
    texts = [label, *(name for name in features if name not in quantities)]
    table = file.parse(batch, texts, quantities)
    if not config.missing_given:
        ambiguities.check_markers(file.path, batch, table[texts], label, file.markers)
    if unlabelled := table[label].isna().sum():
        _logger.warning("Rows left out for having no label in column %r: %d.", label, unlabelled)
    table, times = table.dropna(subset=label), None
    if time:
        times = file.times(batch.take(table.index), time)
        table = table.loc[times.index]
    if file.skipped:
        _logger.warning("Rows skipped: %d.", file.skipped)
    if config.match_case is None:
        ambiguities.check_letter_case(file.path, batch.lines, table[texts], label)
    match_case = bool(config.match_case)
    table[texts] = table[texts].apply(ambiguities.unify_spellings, match_case=match_case)
    _check_classes(file.path, label, table[label].value_counts())
    return table[features], table[label].to_numpy(dtype=object), times, quantities


def _check_classes(path: Path, label: str, counts: pd.Series) -> None:
    if not 2 <= len(counts) <= MAX_CLASSES:
        cause = (
            f'the label column "{label}" must hold from 2 to {MAX_CLASSES} classes, '
            f"and holds {len(counts):,}."
        )
        raise error_at(path, None, cause)
    for name, count in counts[counts < _RARE].items():
        _logger.warning("Column %r: class %r is on very few rows (%d). A typo?", label, name, count)


def _by_class(
    flag: str, classes: list[str], given: Mapping[Hashable, float]
) -> dict[Hashable, float]:
    """Returns `given`, with the classes spelt as in the file."""
    lookup = Lookup(classes)
    spelt: dict[Hashable, float] = {}
    for name, value in given.items():
        if (code := lookup.find(str(name))) is None:
            raise InputError(f'{flag} names "{name}", which is not one of {", ".join(classes)}.')
        spelt[classes[code]] = value
    return spelt


def _cost_matrix(classes: list[str], costs: Mapping[Hashable, float]) -> Floats | None:
    if not (named := _by_class("--costs", classes, costs)):
        return None
    stakes = np.array([named.get(name, 1.0) for name in classes])
    return stakes[:, None] * (1 - np.eye(len(classes)))
