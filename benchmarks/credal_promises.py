"""Counts how often the promises fail, in simulated fits whose truth is known.

    python benchmarks/credal_promises.py [--fits=90] [--scenario=NAME]

Each fit draws a new table from a known distribution and runs `automate` with the default plan. Its
true error rates come from the known class probabilities of 20,000 further rows. A fit fails if any
promise of any class does. The control counts copies as separate cases, and so should fail often.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from dam_ibp.credal import Automation, CredalClassifier, Plan, automate
from dam_ibp.credal.automation import unfamiliar_rows


class Scenario(NamedTuple):
    bias: tuple[float, ...]
    rows: int = 3000
    max_copies: int = 1
    rounded: bool = False
    plan: Plan = Plan()
    costs: list[list[float]] | None = None


SCENARIOS = {
    "balanced": Scenario((0, 0)),
    "rare": Scenario((0, -9), rows=5000),
    "three_classes": Scenario((0, 0, 0), rows=4000),
    "copied": Scenario((0, 0), rows=2000, max_copies=5),
    "identical_by_chance": Scenario((0, 0), rows=4000, rounded=True),
    "robustness_with_costs": Scenario(
        (0, -2), plan=Plan(threshold_by="robustness"), costs=[[0, 1], [3, 0]]
    ),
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
        probabilities = np.exp(classifier.network_.log_conditional(encoded.rows, table.shape[1]))
        choices, familiar = (
            probabilities.argmax(axis=1),
            unfamiliar_rows.unfamiliar(encoded, model.gaps) == "",
        )
        scores = probabilities.max(axis=1) * familiar
        automated = model.in_force.automates(choices, scores, encoded.new_year)
    return np.eye(len(classifier.classes_))[choices] * automated[:, None]


def trial(name: str, seed: int) -> tuple[float, float]:
    """Returns the share automated, and the highest true error rate of any promise."""
    scenario, random = SCENARIOS[name], np.random.default_rng([seed, *name.encode()])
    table, truth = draw(scenario, scenario.rows, random)
    labels = random.multinomial(1, truth).argmax(axis=1)
    index = np.arange(len(table)).repeat(random.integers(scenario.max_copies, size=len(table)) + 1)
    classifier = CredalClassifier(costs=scenario.costs)
    model = automate(table.iloc[index], labels[index], scenario.plan, classifier=classifier)
    table, truth = draw(scenario, 20_000, random)
    joint = automated_as(model, table).T @ truth  # [automated as, true class]
    errors = joint - np.diag(joint.diagonal())
    wrong = errors.sum(axis=1) / np.maximum(joint.sum(axis=1), 1e-9)
    return joint.sum() / len(table), max(*wrong, *errors.sum(axis=0) / truth.sum(axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=90)
    parser.add_argument("--scenario", choices=SCENARIOS, action="append")
    options = parser.parse_args()
    for name in options.scenario or SCENARIOS:
        shares, errors = np.transpose([trial(name, seed) for seed in range(options.fits)])
        print(
            f"{name}: {(errors > Plan().max_wrong).sum()} of {options.fits} fits fail; "
            f"{shares.mean():.1%} automated; highest error rate {errors.mean():.1%} on average, "
            f"and {errors.max():.1%} at worst",
            flush=True,
        )


if __name__ == "__main__":
    main()
