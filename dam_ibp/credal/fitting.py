"""From a file of past cases to a model directory."""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dam_ibp.credal import storage
from dam_ibp.credal.automation import PROBABILITY, ROBUSTNESS, Gaps, Threshold, choose_threshold
from dam_ibp.credal.cases import Batch, CaseFile, Source, unify_spellings
from dam_ibp.credal.classifier import MAX_CLASSES, CredalClassifier
from dam_ibp.credal.columns import CONTINUOUS, MAX_COLUMNS, encode, in_use, spelling_key
from dam_ibp.credal.decisions import probability_of
from dam_ibp.credal.evidence import Ints
from dam_ibp.credal.model_dir import Examples, Model, Roles, write_model
from dam_ibp.credal.quantities import Quantity, infer_quantity
from dam_ibp.credal.weights import Floats
from dam_ibp.files.atomic import check_writable, locked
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
        threshold_by: "robustness" or "probability".
        holdout: the share of rows kept back to choose the threshold. With 0, none is chosen.
        parameters: for `CredalClassifier`.
    """

    roles: Roles
    drop: tuple[str, ...]
    types: Mapping[str, str]
    costs: Mapping[str, float]
    target_accuracy: float
    confidence: float
    holdout: float
    seed: int
    parameters: Mapping[str, Any]
    threshold_by: str = ROBUSTNESS


def fit_file(source: Source, directory: Path, config: FitConfig) -> Model:
    """Fits a classifier, chooses its threshold, and saves both."""
    with locked(directory):
        check_writable(directory / storage.MODEL_FILE)
        file = CaseFile(source, [*config.roles.names(), *config.drop])
        typed = file.require(list(config.types), "to give a type to")
        types = dict(zip(typed, config.types.values(), strict=True))
        table, labels, quantities = _read(file, config, types)
        classifier = CredalClassifier(
            types={name: kind for name, kind in types.items() if name in table},
            costs=_cost_matrix(np.unique(labels).tolist(), config.costs),
            random_state=config.seed,
            **config.parameters,
        )
        held = _hold_out(labels, config.holdout, config.seed)
        classifier.fit(table[~held], labels[~held])
        classifier.columns_ = [
            dataclasses.replace(column, unit=quantities.get(column.name, Quantity()).unit)
            for column in classifier.columns_
        ]
        if not in_use(classifier.columns_):
            raise error_at(source.path, None, "has no column to learn from, beside the label.")
        rows, _ = encode(classifier.columns_, table)
        examples = Examples(rows, np.searchsorted(classifier.classes_, labels))
        # No refit on all the rows afterwards: a threshold holds only for its own network.
        threshold = _calibrate(classifier, rows[held], examples.labels[held], config)
        model = Model(classifier, config.roles, source.missing, threshold, Gaps.of(rows))
        write_model(directory, model, examples)
        return model


def _calibrate(
    classifier: CredalClassifier, rows: Floats, labels: Ints, config: FitConfig
) -> Threshold | None:
    if not config.holdout:
        return None
    decider = classifier.decider_
    choices, robustness = decider.decide(rows), decider.robustness(rows)
    correct = choices == labels
    probability = probability_of(choices, decider.network.log_conditional(rows, decider.variable))
    threshold = choose_threshold(
        robustness,
        correct,
        config.target_accuracy,
        config.confidence,
        probability=probability if config.threshold_by == PROBABILITY else None,
    )
    for label, name in enumerate(classifier.classes_):
        marks = correct[threshold.automates(robustness, probability) & (labels == label)]
        if marks.sum() < len(marks) / 2:
            _logger.warning(
                "Automation gets most of class %r wrong: %d of its %d automated held-out rows. "
                "Consider --costs, or a higher --target_accuracy.",
                *(name, len(marks) - marks.sum(), len(marks)),
            )
    return threshold


def _read(
    file: CaseFile, config: FitConfig, types: Mapping[str, str]
) -> tuple[pd.DataFrame, np.ndarray, dict[str, Quantity]]:
    """Returns the features and labels of the labelled rows, and the continuous columns' units."""
    roles = file.require(config.roles.names(), "to use as the label, id or expert")
    label, others = roles[0], {*roles, *file.require(config.drop, "to drop")}
    features = file.require([name for name in file.columns if name not in others], "")
    if len(features) > MAX_COLUMNS:
        cause = f"has {len(features):,} columns to learn from, and the limit is {MAX_COLUMNS:,}."
        raise error_at(file.path, None, cause)
    batch = Batch(*map(pd.concat, zip(*file.batches([label, *features]), strict=True)))
    quantities = {
        name: quantity
        for name in features
        if types.get(name, CONTINUOUS) == CONTINUOUS
        and (quantity := infer_quantity(file.text(batch.cells[name]), declared=name in types))
    }
    texts = [label, *(name for name in features if name not in quantities)]
    table = file.parse(batch, texts, quantities)
    table[texts] = table[texts].apply(unify_spellings)
    if file.skipped:
        _logger.warning("Rows skipped: %d.", file.skipped)
    if unlabelled := table[label].isna().sum():
        _logger.warning("Rows left out for having no label in column %r: %d.", label, unlabelled)
    table = table.dropna(subset=label)
    _check_classes(file.path, label, table[label].value_counts())
    return table[features], table[label].to_numpy(dtype=object), quantities


def _check_classes(path: Path, label: str, counts: pd.Series) -> None:
    if not 2 <= len(counts) <= MAX_CLASSES:
        cause = (
            f'the label column "{label}" must hold from 2 to {MAX_CLASSES} classes, '
            f"and holds {len(counts):,}."
        )
        raise error_at(path, None, cause)
    for name, count in counts[counts < _RARE].items():
        _logger.warning("Column %r: class %r is on very few rows (%d). A typo?", label, name, count)


def _cost_matrix(classes: list[str], costs: Mapping[str, float]) -> Floats | None:
    if not costs:
        return None
    weights = {spelling_key(name): 1.0 for name in classes}
    for name, cost in costs.items():
        if spelling_key(name) not in weights:
            raise InputError(f'--costs names "{name}", which is not one of {", ".join(classes)}.')
        weights[spelling_key(name)] = cost
    return np.array(list(weights.values()))[:, None] * (1 - np.eye(len(classes)))


def _hold_out(labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Marks random rows, but never all of a class. Stratifying would void the binomial bound."""
    order = np.random.RandomState(seed).permutation(len(labels))
    held = np.zeros(len(labels), dtype=bool)
    held[order[: round(share * len(labels))]] = True
    _, last = np.unique(labels[order[::-1]], return_index=True)
    held[order[::-1][last]] = False
    return held
