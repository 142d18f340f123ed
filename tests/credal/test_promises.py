import logging
import re

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from scipy import stats

from dam_ibp.credal import CredalClassifier, Plan, automate
from dam_ibp.credal.automation.holdout import split
from dam_ibp.credal.automation.promise_checks import Decided, judge
from dam_ibp.credal.automation.thresholds import Ranked, _fallback, choose_rules
from dam_ibp.credal.automation.unfamiliar_rows import KnownGaps
from dam_ibp.credal.tables.columns import EncodedTable
from dam_ibp.files.errors import InputError


def draw(random, count, shares):
    """A row with score s is right with probability s, and a wrong one is of the next class."""
    choices = random.choice(len(shares), count, p=shares)
    scores = random.uniform(0.5, 1, count)
    wrong = random.uniform(size=count) > scores
    return Ranked(choices, scores, (choices + wrong) % len(shares))


def rules_for(sample, plan, training=None, others=()):
    training = training or sample
    shares = np.bincount(training.labels) / len(training.labels)
    limits = plan.missed_shares(list(range(len(shares))))
    return choose_rules(plan, limits, shares, training, [sample, *others])


@pytest.mark.parametrize(
    ("shares", "missed"), [([0.5, 0.5], 0.2), ([0.9, 0.1], 0.1), ([0.5, 0.3, 0.2], 0.06)]
)
def test_the_promises_hold_together_as_often_as_they_say(shares, missed):
    plan = Plan(0.85, dict.fromkeys(range(len(shares)), missed), confidence=0.8)
    random, failures, automated = np.random.default_rng(0), [], []
    training, shares = draw(random, 2000, shares), np.array(shares)
    for _ in range(120):
        rules = rules_for(draw(random, 1500, shares), plan, training)
        levels = np.array([max(rule.threshold or 1, 0.5) for rule in rules])
        # Above t lie 2 (1 - t) of a class's predictions, and (1 - t) / 2 of those are wrong.
        lost = np.roll(shares * (1 - levels) ** 2, 1) / (0.75 * shares + 0.25 * np.roll(shares, 1))
        failures.append(((1 - levels) / 2 > 0.15).any() or (lost > missed).any())
        automated.append(shares @ (2 - 2 * levels))
    assert 0 < np.mean(failures) <= 0.2
    assert np.mean(automated) > 0.2


def test_a_class_loses_what_the_binomial_test_allows():
    scores = np.linspace(0.6, 0.99, 100)
    sample = Ranked(
        np.zeros(5100, int),
        np.concatenate([np.tile(scores, 50), scores]),
        np.repeat([0, 1], [5000, 100]),
    )
    common, rare = rules_for(sample, Plan(0.8, {1: 0.1}))
    parts = np.array([50, 1, 1, 50]) / np.sqrt([50, 1, 50, 1])
    risk = 0.05 * parts[3] / parts.sum()
    assert stats.binom.cdf(rare.lost, 100, 0.1) <= risk < stats.binom.cdf(rare.lost + 1, 100, 0.1)
    assert (common.automated, common.wrong, rare.threshold) == (51 * rare.lost, rare.lost, None)


def test_the_rows_needed_are_just_enough():
    def perfect(count):
        labels = np.repeat([0, 1], [1000, count])
        return Ranked(labels, np.full(len(labels), 0.9), labels)

    reason = rules_for(perfect(0), Plan(), perfect(50))[0].reason
    needed = int(re.search(r'class "1" has too few .* needs (\d+)', reason)[1])
    assert rules_for(perfect(needed - 1), Plan(), perfect(50))[0].threshold is None
    assert 0.899 < rules_for(perfect(needed), Plan(), perfect(50))[0].threshold <= 0.9


def test_the_reason_for_a_failed_accuracy_test_is_true():
    """The surest 50 rows are right, but the test starts lower down, where one is wrong."""

    def sample(count):
        choices = np.repeat([0, 1], [3000, count])
        scores = np.where(choices, 0.9, 0.99) + 0.05 * ((np.arange(len(choices)) - 3000) // 50 == 0)
        return Ranked(choices, scores, choices * (np.arange(len(choices)) != 3055))

    plan, training = Plan(max_missed={1: 1}), sample(110)
    reason = rules_for(sample(60), plan, training)[1].reason
    needed = int(re.search(r"1 of 60 held-out rows are wrong.* needs (\d+) rows", reason)[1])
    training = training._replace(scores=training.scores.clip(max=0.9))
    assert rules_for(sample(needed - 1), plan, training)[1].threshold is None
    assert rules_for(sample(needed), plan, training)[1].threshold


def test_the_reason_names_the_class_that_would_be_lost():
    labels = np.repeat([0, 1], [5000, 100])
    common, _ = rules_for(Ranked(0 * labels, np.full(5100, 0.9), labels), Plan())
    assert common.threshold is None and 'lose too much of class "1"' in common.reason


def test_python_gives_the_reasons_too(make_loans, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("dam_ibp"), "propagate", True)
    model = automate(*make_loans(100, 0))
    assert 'Nothing is automated as "bad": class "good" has too few' in model.obstacles[0]
    assert model.obstacles[0] in caplog.text


def test_every_sample_must_show_the_promises():
    sample = draw(np.random.default_rng(0), 3000, [0.5, 0.5])
    assert all(rule.threshold for rule in rules_for(sample, Plan(0.85)))
    worse = sample._replace(labels=1 - sample.labels)
    assert not any(rule.threshold for rule in rules_for(sample, Plan(0.85), others=[worse]))


def test_only_an_unbroken_run_hands_its_risk_on():
    starts = np.array([1, 3])
    assert _fallback(np.array([0, 0.4, 0.4, 0.9, 2, 0]), starts, 1).tolist() == [0, 1, 1, 1, 0, 0]
    assert _fallback(np.array([0, 0.6, 0.4, 0.4, 0.9, 0]), starts, 1).tolist() == [0, 0, 0, 1, 0, 0]


@pytest.mark.parametrize("dated", [False, True])
def test_copies_stay_on_one_side_and_count_once(dated):
    random = np.random.default_rng(0)
    case = random.permutation(np.arange(600).repeat(random.integers(1, 6, 600)))
    rows = np.column_stack([case, np.full(len(case), nan)])
    parts = split(rows, case % 2, Plan(0.8), pd.Series(range(len(case))) if dated else None)
    learnt, held = case[parts.training], case[parts.samples[0]]
    assert sorted([*set(learnt), *held]) == list(range(600))
    assert parts.copies == len(case) - 600 and len(parts.samples[1]) == round(0.3 * len(case))
    assert not dated or np.unique(case, return_index=True)[1][learnt].max() < parts.samples[0].min()


def test_a_common_row_weighs_as_much_as_it_will_in_use():
    """Half of the rows are identical, and 30% of those are wrong. The rest are never wrong."""
    random = np.random.default_rng(0)
    x = np.where(np.arange(3000) % 2, random.uniform(-1, 1, 3000), 1.01)
    labels = (x > 0) & ~((x > 1) & (random.uniform(size=3000) < 0.3))
    for seed in range(3):
        model = automate(pd.DataFrame({"x": x}), labels, Plan(0.9, seed=seed))
        found = model.decide(pd.DataFrame({"x": [1.01, -0.5]}, index=["common", "easy"]))
        assert found.held.to_dict() == {"common": "threshold", "easy": ""}


def test_a_tie_is_never_automated():
    table = pd.DataFrame({"x": ["a", "b"] * 500})
    model = automate(table, table.x, Plan(count_copies=True), classifier=CredalClassifier())
    assert model.decide(table).automate.all()
    model.classifier.costs = [[0, 0], [0, 0]]
    assert set(model.decide(table).held) == {"tie"}


@pytest.mark.parametrize(
    ("wrong", "copies", "verdict"),
    [(10, 1, "kept"), (15, 1, "unclear"), (22, 1, "broken"), (15, 20, "broken")],
)
def test_verdicts(wrong, copies, verdict):
    case = np.arange(100).repeat(copies)
    sample = Decided(case >= 0, np.zeros(len(case), int), (case < wrong).astype(int))
    found = judge(Plan(0.9), {"a": 1, "b": 1}, sample)
    assert [promise["verdict"] for promise in found] == [verdict, "kept", "no rows", "kept"]
    assert (found[0]["errors"], found[0]["rows"]) == (wrong * copies, 100 * copies)


def test_gaps():
    def table(*rows):
        none = np.zeros((len(rows), 3), dtype=bool)
        return EncodedTable(
            np.array([[*row, nan] for row in rows]), np.isnan(rows), none, none, none[:, 0]
        )

    gaps = KnownGaps.of(table([nan, 1, 1], [1, nan, 1]))
    new = table([1, 1, 1], [nan, 1, 1], [nan, nan, 1], [1, 1, nan])
    assert gaps.cover(new).tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target_accuracy": 94}, "not 94"),
        ({"max_missed": {"bad": 0}}, "max_missed must be"),
        ({"max_missed": {"fraud": 0.1}}, "names 'fraud'"),
    ],
)
def test_bad_plans(make_loans, settings, message):
    with pytest.raises(InputError, match=message):
        automate(*make_loans(30, 0), Plan(**settings))
