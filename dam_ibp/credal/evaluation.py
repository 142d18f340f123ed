"""Measures a model on labelled cases, against gradient boosting and against an expert."""

import dataclasses
import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from dam_ibp.credal import metrics, storage
from dam_ibp.credal.cases import CaseFile, Source
from dam_ibp.credal.columns import in_use, spelling_key
from dam_ibp.credal.decisions import cheapest, probability_of
from dam_ibp.credal.evidence import Ints
from dam_ibp.credal.model_dir import Model, Roles, read_examples
from dam_ibp.credal.scoring import Scored, class_names, find_role, open_cases, score_batches
from dam_ibp.credal.weights import Floats
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.hashing import file_sha256

_CURVE_POINTS = 100
_MISTAKES = 10
_BLANK, _UNKNOWN = -1, -2

_logger = logging.getLogger(__name__)


class _Cases(NamedTuple):
    """The labelled rows of a file, scored."""

    numbers: Ints
    ids: NDArray
    cells: NDArray  # `[rows, columns]`: the text of the columns that the model uses
    labels: Ints
    expert: Ints
    rows: Floats
    choices: Ints
    log_probabilities: Floats
    robustness: Floats
    automate: NDArray[np.bool_]


def evaluate_file(directory: Path, model: Model, source: Source, asked: Roles) -> dict[str, Any]:
    """Returns the summary, as plain values. `asked` overrides the columns that `fit` was given."""
    # Before the slow part, during which another run may replace the model.
    examples, digest = read_examples(directory, model), file_sha256(directory / storage.MODEL_FILE)
    file = open_cases(model, source)
    if not (label := asked.label or model.roles.label):
        raise InputError("this model does not record its label column. Name it with --label.")
    roles = Roles(
        file.require([label], "with the true labels")[0],
        find_role(file, asked.id, model.roles.id),
        find_role(file, asked.expert, model.roles.expert),
    )
    names, decider = class_names(model), model.classifier.decider_
    used = [column.name for column in in_use(model.classifier.columns_)]
    columns = file.require(used, "that the model needs")
    cases, unlabelled = _read(model, file, roles, columns)
    correct = cases.choices == cases.labels
    confidence = metrics.log_odds(cases.log_probabilities, cases.choices)
    curves = {
        "robustness": metrics.accuracy_by_coverage(cases.robustness, correct),
        "probability": metrics.accuracy_by_coverage(confidence, correct),
    }
    summary = {
        "input": str(source.path),
        "rows": len(correct),
        "unlabelled_rows": unlabelled,
        "skipped_rows": file.skipped,
        **_quality("", cases.labels, cases.choices, cases.log_probabilities, decider.costs),
        **dict.fromkeys(("boosting_accuracy", "boosting_roc_auc", "boosting_mean_cost")),
    }
    boosted = None
    if examples:
        logs = metrics.boosting_log_probabilities(decider.network, *examples, cases.rows)
        boosted = cheapest(np.exp(logs), decider.costs)
        summary |= _quality("boosting_", cases.labels, boosted, logs, decider.costs)
        scores = metrics.log_odds(logs, boosted)
        curves["boosting"] = metrics.accuracy_by_coverage(scores, boosted == cases.labels)
    else:
        _logger.warning("The model came without its training rows, so boosting is left out.")
    steps = np.unique(np.ceil(np.arange(1, _CURVE_POINTS + 1) * len(correct) / _CURVE_POINTS))
    return summary | {
        "auac_boosting": None,
        **{f"auac_{name}": float(curve.mean()) for name, curve in curves.items()},
        "majority_share": float(np.bincount(cases.labels).max() / len(correct)),
        "automated": int(cases.automate.sum()),
        "automated_correct": int(correct[cases.automate].sum()),
        "threshold": model.threshold and dataclasses.asdict(model.threshold),
        "expert": _against_expert(cases) if roles.expert else None,
        "classes": {name: _by_class(cases, boosted, index) for index, name in enumerate(names)},
        "most_robust_mistakes": _mistakes(cases, names, columns, cases.robustness),
        "most_probable_mistakes": _mistakes(cases, names, columns, confidence),
        "curves": {
            "coverage": (steps / len(correct)).tolist(),
            **{name: curve[steps.astype(int) - 1].tolist() for name, curve in curves.items()},
        },
        "model_sha256": digest,
        "input_sha256": file_sha256(source.path),
    }


def _read(model: Model, file: CaseFile, roles: Roles, columns: list[str]) -> tuple[_Cases, int]:
    """Returns the labelled rows, and how many had no label."""
    names, parts, unlabelled = class_names(model), [], 0
    for part in score_batches(model, file, roles.names()):
        labels, expert = (_classes(file, part, name, names) for name in (roles.label, roles.expert))
        for row in np.flatnonzero((labels == _UNKNOWN) | (expert == _UNKNOWN)):
            name = roles.label if labels[row] == _UNKNOWN else roles.expert
            cell, known = part.batch.cells[name].iloc[row][:40], ", ".join(names)
            cause = f'"{cell}" in column "{name}" is not one of the classes {known}.'
            file.skip(error_at(file.path, part.batch.lines.iloc[row], cause))
        unlabelled += int(((labels == _BLANK) & (expert != _UNKNOWN)).sum())
        cells, keep = part.batch.cells, (labels >= 0) & (expert != _UNKNOWN)
        ids = cells[roles.id].to_numpy() if roles.id else np.full(len(cells), None)
        fields = (cells.index.to_numpy(), ids, cells[columns].to_numpy(), labels, expert, *part[1:])
        parts.append([field[keep] for field in fields])
    cases = _Cases(*map(np.concatenate, zip(*parts, strict=True)))
    if not len(cases.labels):
        raise error_at(file.path, None, f'has no row with a label in column "{roles.label}".')
    return cases, unlabelled


def _classes(file: CaseFile, part: Scored, column: str | None, names: list[str]) -> Ints:
    if column is None:
        return np.full(len(part.rows), _BLANK)
    known = {spelling_key(name): code for code, name in enumerate(names)}
    known |= {name: code for code, name in enumerate(names)}
    index, texts = pd.factorize(file.text(part.batch.cells[column]))
    codes = [known.get(text, known.get(spelling_key(text), _UNKNOWN)) for text in texts]
    return np.array([*codes, _BLANK])[index]


def _quality(
    prefix: str, labels: Ints, choices: Ints, log_probabilities: Floats, costs: Floats
) -> dict[str, Any]:
    return {
        f"{prefix}accuracy": _share(choices == labels),
        f"{prefix}roc_auc": metrics.roc_auc(log_probabilities, labels),
        f"{prefix}mean_cost": float(costs[labels, choices].mean()),
    }


def _by_class(cases: _Cases, boosted: Ints | None, label: int) -> dict[str, Any]:
    members, chosen = cases.labels == label, cases.choices == label
    return {
        "rows": int(members.sum()),
        "recall": _share(chosen[members]),
        "precision": _share(members[chosen]),
        "boosting_recall": None if boosted is None else _share(boosted[members] == label),
        "automated": int(cases.automate[members].sum()),
        "automated_recall": _share(chosen[members & cases.automate]),
    }


def _against_expert(cases: _Cases) -> dict[str, Any]:
    """Compares on the automated rows, which are the easy ones for the expert too."""
    decided, expert = cases.expert != _BLANK, cases.expert == cases.labels
    both, model = decided & cases.automate, cases.choices == cases.labels
    wins, losses = int((model & ~expert)[both].sum()), int((expert & ~model)[both].sum())
    return {
        "rows": int(decided.sum()),
        "accuracy": _share(expert[decided]),
        "automated": int(both.sum()),
        "accuracy_on_automated": _share(expert[both]),
        "model_accuracy_on_automated": _share(model[both]),
        "only_model_right": wins,
        "only_expert_right": losses,
        "mcnemar_p": float(stats.binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0,
    }


def _mistakes(
    cases: _Cases, names: list[str], columns: list[str], scores: Floats
) -> list[dict[str, Any]]:
    """The wrong predictions with the highest `scores`, each with its cells as the file has them."""
    probability = probability_of(cases.choices, cases.log_probabilities)
    wrong = np.flatnonzero(cases.choices != cases.labels)
    return [
        {
            "row": int(cases.numbers[index]),
            "id": cases.ids[index],
            "label": names[cases.labels[index]],
            "prediction": names[cases.choices[index]],
            "robustness": float(cases.robustness[index]),
            "probability": float(probability[index]),
            "automate": bool(cases.automate[index]),
            "cells": dict(zip(columns, cases.cells[index], strict=True)),
        }
        for index in wrong[np.argsort(-scores[wrong], kind="stable")[:_MISTAKES]]
    ]


def _share(marks: NDArray[np.bool_]) -> float | None:
    return float(marks.mean()) if len(marks) else None
