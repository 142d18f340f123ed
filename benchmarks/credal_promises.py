"""Counts how often the promises fail, in simulated fits whose truth is known.

    python benchmarks/credal_promises.py [--fits=50] [--scenario=NAME]

Each fit draws a new table from a known distribution and runs `automate` with the default plan. Its
true error rates come from the known class probabilities of 20,000 further rows. A fit fails if any
promise of any class does. The control counts copies as separate cases, and so should fail often.

A dated table covers whole years, and its month is noise. With a time column, the further rows are
of the next year. Without one, a tenth of them are, and in that year the classes change places.
"""

import argparse
import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from dam_ibp.credal import Automation, CredalClassifier, Plan, automate
from dam_ibp.credal.automation.thresholds import automates
from dam_ibp.credal.automation.unfamiliar_rows import unfamiliar


class Scenario(NamedTuple):
    bias: tuple[float, ...]
    rows: int = 3000
    max_copies: int = 1
    rounded: bool = False
    plan: Plan = Plan()
    costs: list[list[float]] | None = None
    ids: bool = False
    years: int = 0
    by_time: bool = False
    types: dict[str, str] | None = None


SCENARIOS = {
    "balanced": Scenario((0, 0)),
    "rare": Scenario((0, -9), rows=5000),
    "three_classes": Scenario((0, 0, 0), rows=4000),
    "identical_by_chance": Scenario((0, 0), rows=4000, rounded=True),
    "robustness_with_costs": Scenario(
        (0, -2), plan=Plan(threshold_by="robustness"), costs=[[0, 1], [3, 0]]
    ),
    "copies_with_ids": Scenario((0, 0), rows=2000, max_copies=5, ids=True),
    "year_column": Scenario((0, 0), years=3),
    "month_by_time": Scenario((0, -9), rows=6000, years=1, by_time=True),
    "month_kept": Scenario((0, -2), 8000, years=1, by_time=True, types={"month": "categorical"}),
    "all_at_once": Scenario((0, -2), max_copies=3, ids=True, years=2, by_time=True),
    "control": Scenario((0, 0), rows=2000, max_copies=5, plan=Plan(count_copies=True)),
}


def draw(
    scenario: Scenario, count: int, random: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    """Returns rows, and their true class probabilities."""
    x, kind = random.normal(size=(3, count)), random.integers(3, size=count)
    x = (x * 2).round() / 2 if scenario.rounded else x
    logits = [0 * x[0], 3 * x[0] + 2 * x[1] * (kind - 1) + x[2], 3 * x[1] - 2 * x[2]]
    logits = 1.6 * np.transpose(logits[: len(scenario.bias)]) + scenario.bias
    table = pd.DataFrame({"a": x[0], "b": x[1], "c": x[2], "kind": kind.astype(str)})
    return table, special.softmax(logits, axis=1)


def automated_as(model: Automation, table: pd.DataFrame) -> np.ndarray:
    """Returns `[rows, classes]`. Robustness is slow, and is left out where it is not needed."""
    encoded, classifier = model.classifier.encode(table), model.classifier
    if model.plan.threshold_by == "robustness":
        found = model.assess(encoded)
        choices, automated = found.choices, found.held == ""
    else:
        logs = classifier.network_.log_conditional(encoded.rows, classifier.decider_.variable)
        scores = np.exp(logs.max(axis=1)) * (unfamiliar(encoded, model.gaps) == "")
        choices = logs.argmax(axis=1)
        automated = automates(model.in_force, choices, scores)
    return np.eye(len(classifier.classes_))[choices] * automated[:, None]


def trial(name: str, seed: int) -> tuple[float, float]:
    """Returns the share automated, and the highest true error rate of any promise."""
    scenario, random = SCENARIOS[name], np.random.default_rng([seed, *name.encode()])
    table, truth = draw(scenario, scenario.rows, random)
    labels = random.multinomial(1, truth).argmax(axis=1)
    new, truth = draw(scenario, 20_000, random)
    times = np.sort(random.uniform(0, scenario.years, len(table)))
    if scenario.years:
        table["month"], new["month"] = times * 12 // 1 % 12, random.integers(12, size=len(new))
    if scenario.years and not scenario.by_time:
        later = np.arange(len(new)) % 10 == 0
        table["year"] = 2020 + times // 1
        new["year"] = 2020 + np.where(later, scenario.years, np.arange(len(new)) % scenario.years)
        truth[later] = truth[later, ::-1]
    index = np.arange(len(table)).repeat(random.integers(scenario.max_copies, size=len(table)) + 1)
    table = table.iloc[index]
    if scenario.ids:
        table, new = (x.assign(id=random.integers(10**7, 10**8, len(x))) for x in (table, new))
    classifier = CredalClassifier(costs=scenario.costs, types=scenario.types)
    times = times[index] if scenario.by_time else None
    model = automate(table, labels[index], scenario.plan, classifier=classifier, times=times)
    joint = automated_as(model, new).T @ truth  # [automated as, true class]
    errors = joint - np.diag(joint.diagonal())
    wrong = errors.sum(axis=1) / np.maximum(joint.sum(axis=1), 1e-9)
    return joint.sum() / len(new), max(*wrong, *errors.sum(axis=0) / truth.sum(axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=50)
    parser.add_argument("--scenario", choices=SCENARIOS, action="append")
    options = parser.parse_args()
    logging.disable()
    for name in options.scenario or [name for name in SCENARIOS if name != "control"]:
        shares, errors = np.transpose([trial(name, seed) for seed in range(options.fits)])
        print(
            f"{name}: {(errors > Plan().max_wrong).sum()} of {options.fits} fits fail; "
            f"{(shares > 0).sum()} make a promise; {shares.mean():.1%} of rows automated; "
            f"highest error rate {errors.max():.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
