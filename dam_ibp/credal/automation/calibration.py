"""Sets any model's thresholds on held-out rows, and backtests them if the rows have times."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dam_ibp.credal.automation.holdout import Split, Times
from dam_ibp.credal.automation.plan import Limits, Plan
from dam_ibp.credal.automation.promise_checks import Decided, any_broken, judge
from dam_ibp.credal.automation.thresholds import Ranked, Rule, automates, choose_rules
from dam_ibp.credal.spn.arrays import Bools, Floats, Ints

_TRAINING_SAMPLE = 2000
_PERIODS = 4


class Period(NamedTuple):
    """How the thresholds fared on the held-out rows from the time `first` to the time `last`."""

    first: Any
    last: Any
    promises: list[dict[str, Any]]


def calibrate(
    plan: Plan,
    max_missed: Limits,
    labels: Ints,
    times: Times,
    parts: Split,
    familiar: Bools,
    rank: Callable[[Ints], tuple[Ints, Mapping[str, Floats]]],
) -> dict[str, tuple[tuple[Rule, ...], list[Period]]]:
    """Returns, by ranking, the rules for a model fitted on `parts.training`, and their backtest.

    Args:
        familiar: marks the rows that may be automated. Only those are tested. The others cannot be
            lost, and would excuse losses that are too high once new rows are all familiar.
        rank: from row numbers to the model's choices and, by ranking, its scores.
    """
    training = np.random.RandomState(plan.seed).permutation(parts.training)[:_TRAINING_SAMPLE]
    samples = [index[familiar[index]] for index in parts.samples]
    needed = np.unique(np.concatenate([training, *samples]))
    shares = np.bincount(labels[parts.training]) / len(parts.training)
    choices, scores = rank(needed)
    found = {}
    for name in scores:
        ranked = Ranked(choices, scores[name], labels[needed])
        seen, *held = (ranked.take(needed.searchsorted(index)) for index in (training, *samples))
        rules, periods = choose_rules(plan, max_missed, shares, seen, held), []
        if times is not None and any(rule.threshold for rule in rules):
            dates = times.iloc[samples[0]]
            period = ((dates.rank() - 0.5) * _PERIODS // len(dates)).to_numpy()
            cut = [(dates[period == n], held[0].take(period == n)) for n in np.unique(period)]
            periods = _backtest(plan, max_missed, rules, cut)
            if not any(any_broken(each.promises) for each in periods):
                rules = choose_rules(plan, max_missed, shares, seen, held, latest=cut[-1][1])
                if any(rule.threshold for rule in rules):
                    periods = _backtest(plan, max_missed, rules, cut)
            # The periods differ, so a higher threshold would rest on no better ground.
            if any(any_broken(each.promises) for each in periods):
                reason = "the thresholds broke a promise in one of the latest periods"
                rules = tuple(Rule(None, x.max_missed, rows=x.rows, reason=reason) for x in rules)
        found[name] = rules, periods
    return found


def _backtest(
    plan: Plan, max_missed: Limits, rules: tuple[Rule, ...], cut: list[tuple[pd.Series, Ranked]]
) -> list[Period]:
    periods = []
    for times, (choices, scores, labels) in cut:
        decided = Decided(automates(rules, choices, scores), choices, labels)
        periods.append(Period(times.min(), times.max(), judge(plan, max_missed, decided)))
    return periods
