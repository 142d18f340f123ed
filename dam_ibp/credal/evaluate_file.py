"""Measures a model on labelled cases: against its promises, gradient boosting and an expert."""

import dataclasses
import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from dam_ibp.credal.automation import metrics
from dam_ibp.credal.automation.automate import Assessment
from dam_ibp.credal.automation.drift import NewRowNotes
from dam_ibp.credal.automation.fingerprint import Fingerprint
from dam_ibp.credal.automation.plan import PROBABILITY, ROBUSTNESS
from dam_ibp.credal.automation.promise_checks import Decided, judge
from dam_ibp.credal.automation.thresholds import automates, tally
from dam_ibp.credal.automation.unfamiliar_rows import REASONS
from dam_ibp.credal.boosting import boost
from dam_ibp.credal.model_dir import MODEL_FILE, Roles, TableModel
from dam_ibp.credal.new_cases import BLANK, Labelled, NewCases, read_labelled
from dam_ibp.credal.spn.arrays import Bools, Floats, Ints
from dam_ibp.credal.tables.case_file import Source
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.hashing import file_sha256

BOOSTING = "boosting"

_CURVE_POINTS = 100
_MISTAKES = 10

_logger = logging.getLogger(__name__)


def evaluate_file(
    directory: Path, model: TableModel, source: Source, asked: Roles, past: Source | None = None
) -> dict[str, Any]:
    """Returns the summary, as plain values.

    Args:
        asked: overrides the columns that `fit` was given.
        past: the rows to fit gradient boosting on.
    """
    # Before the slow part, during which another run may replace the model.
    digest = file_sha256(directory / MODEL_FILE)
    if not (label := asked.label or model.roles.label):
        raise InputError("this model does not record its label column. Name it with --label.")
    file, automation, names = NewCases(model, source), model.automation, model.class_names
    roles = Roles(
        file.require([label], "with the true labels")[0],
        file.find_role(asked.id, model.roles.id),
        file.find_role(asked.expert, model.roles.expert),
    )
    cases, earlier = read_labelled(model, file, roles), past and _read_past(model, past, label)
    new, fitted = Fingerprint.of(cases.table.rows, cases.labels), automation.past
    compared = earlier and Fingerprint.of(earlier.table.rows, earlier.labels)
    for seen, where in ((fitted, "that the model was fitted on"), (compared, "of --past")):
        if seen and seen.overlaps(new):
            cause = f"holds rows {where}, which would flatter the figures. Give only new rows."
            raise error_at(source.path, None, cause)
    NewRowNotes(automation.classifier.columns_, automation.held_out).add(cases.table).log()
    found, labels = automation.assess(cases.table), cases.labels
    costs = automation.classifier.decider_.costs
    decided = {}
    for name, scores in found.scores().items():
        automated = automates(automation.rules.get(name, ()), found.choices, scores)
        decided[name] = Decided(automated, found.choices, labels)
    sureness = {
        ROBUSTNESS: found.robustness,
        PROBABILITY: metrics.log_odds(found.log_probabilities, found.choices),
    }
    quality = _quality("", labels, found.choices, found.log_probabilities, costs)
    quality |= dict.fromkeys([f"{BOOSTING}_{name}" for name in quality] + ["auac_boosting"])
    if earlier:
        choices, logs, automated = boost(automation, earlier, cases.table)
        decided[BOOSTING] = Decided(automated, choices, labels)
        sureness[BOOSTING] = metrics.log_odds(logs, choices)
        quality |= _quality("boosting_", labels, choices, logs, costs)
    curves = {
        name: metrics.accuracy_by_coverage(scores, decided[name].choices == labels)
        for name, scores in sureness.items()
    }
    steps = np.unique(np.ceil(np.arange(1, _CURVE_POINTS + 1) * len(labels) / _CURVE_POINTS))
    plan, automated, promises = automation.plan, found.held == "", []
    if plan:
        limits = [rule.max_missed for rule in automation.in_force]
        promises = judge(plan, dict(zip(names, limits, strict=True)), decided[plan.threshold_by])
    shown = cases.cells[file.features], cases.cells[roles.id] if roles.id else None
    return {
        "input": str(source.path),
        "rows": len(labels),
        "unlabelled_rows": cases.unlabelled,
        "skipped_rows": file.skipped,
        "automated": int(automated.sum()),
        "automated_correct": int((found.choices == labels)[automated].sum()),
        "held": {reason: int((found.held == reason).sum()) for reason in REASONS},
        "promises": promises,
        "decisions": {name: _decisions(names, sample, costs) for name, sample in decided.items()},
        "threshold": _thresholds(model),
        "costs": None if automation.classifier.costs is None else costs.tolist(),
        **quality,
        **{f"auac_{name}": float(curve.mean()) for name, curve in curves.items()},
        "majority_share": float(np.bincount(labels).max() / len(labels)),
        "expert": _against_expert(cases, found) if roles.expert else None,
        "classes": {x: _by_class(labels == n, found.choices == n) for n, x in enumerate(names)},
        "most_robust_mistakes": _mistakes(names, labels, found, sureness[ROBUSTNESS], shown),
        "most_probable_mistakes": _mistakes(names, labels, found, sureness[PROBABILITY], shown),
        "curves": {
            "coverage": (steps / len(labels)).tolist(),
            **{name: curve[steps.astype(int) - 1].tolist() for name, curve in curves.items()},
        },
        "against_threshold": metrics.against_threshold(found.robustness, curves),
        "model_sha256": digest,
        "input_sha256": file_sha256(source.path),
    }


def _thresholds(model: TableModel) -> dict[str, Any] | None:
    if not (plan := model.automation.plan):
        return None
    rules = dict(zip(model.class_names, model.automation.in_force, strict=True))
    return {
        "by": plan.threshold_by,
        "target_accuracy": plan.target_accuracy,
        "confidence": plan.confidence,
        "condition": model.automation.condition,
        "held_out": sum(rule.rows for rule in rules.values()),
        "classes": {name: dataclasses.asdict(rule) for name, rule in rules.items()},
    }


def _read_past(model: TableModel, source: Source, label: str) -> Labelled:
    file = NewCases(model, source)
    time = model.roles.time and file.require([model.roles.time], "to find the latest rows by")[0]
    roles = Roles(file.require([label], "with the true labels")[0], time=time)
    past = read_labelled(model, file, roles)
    if file.skipped:
        _logger.warning("Rows of --past skipped: %d.", file.skipped)
    if len(absent := np.setdiff1d(np.arange(len(model.class_names)), past.labels)):
        cause = f'has no row of class "{model.class_names[absent[0]]}" to fit boosting on.'
        raise error_at(source.path, None, cause)
    if np.isnan(past.table.rows).all():
        raise error_at(source.path, None, "has no cell that the model knows, to fit boosting on.")
    return past


def _decisions(names: list[str], sample: Decided, costs: Floats) -> dict[str, dict[str, float]]:
    """Returns, by class, the `ClassCounts`, and the `cost` of the rows wrongly automated."""
    automated, choices, labels = sample
    paid = costs[labels, choices] * automated
    columns = tally(*sample, len(names))._asdict()
    columns["cost"] = np.bincount(choices, paid, minlength=len(names))
    return pd.DataFrame(columns, names).to_dict("index")


def _quality(
    prefix: str, labels: Ints, choices: Ints, log_probabilities: Floats, costs: Floats
) -> dict[str, Any]:
    return {
        f"{prefix}accuracy": _share(choices == labels),
        f"{prefix}roc_auc": metrics.roc_auc(log_probabilities, labels),
        f"{prefix}mean_cost": float(costs[labels, choices].mean()),
    }


def _by_class(members: Bools, chosen: Bools) -> dict[str, Any]:
    recall, precision = _share(chosen[members]), _share(members[chosen])
    return {"rows": int(members.sum()), "recall": recall, "precision": precision}


def _against_expert(cases: Labelled, found: Assessment) -> dict[str, Any]:
    """Compares on the automated rows, which are the easy ones for the expert too."""
    decided, expert = cases.expert != BLANK, cases.expert == cases.labels
    both, model = decided & (found.held == ""), found.choices == cases.labels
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
    names: list[str], labels: Ints, found: Assessment, scores: Floats, shown: tuple[Any, Any]
) -> list[dict[str, Any]]:
    """The wrong predictions with the highest `scores`, each with its cells as the file has them."""
    (cells, ids), probability = shown, found.probability
    wrong = np.flatnonzero(found.choices != labels)
    return [
        {
            "row": int(cells.index[index]),
            "id": None if ids is None else ids.iloc[index],
            "label": names[labels[index]],
            "prediction": names[found.choices[index]],
            "robustness": float(found.robustness[index]),
            "probability": float(probability[index]),
            "automate": found.held[index] == "",
            "cells": cells.iloc[index].to_dict(),
        }
        for index in wrong[np.argsort(-scores[wrong], kind="stable")[:_MISTAKES]]
    ]


def _share(marks: Bools) -> float | None:
    return float(marks.mean()) if len(marks) else None
