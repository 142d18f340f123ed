import numpy as np
import pandas as pd
import pytest
from numpy import nan
from scipy import stats

from dam_ibp.credal import CredalClassifier, Plan, automate
from dam_ibp.credal.automation.holdout import split
from dam_ibp.credal.automation.promise_checks import Decided, judge
from dam_ibp.credal.automation.thresholds import Ranked, Rule, _fallback, choose_rules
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
    assert 0.9**rare.rows_needed <= risk < 0.9 ** (rare.rows_needed - 1)
    assert (common.automated, common.wrong, rare.threshold) == (51 * rare.lost, rare.lost, None)


def test_the_rows_needed_are_just_enough():
    def perfect(count):
        labels = np.repeat([0, 1], [1000, count])
        return Ranked(labels, np.full(len(labels), 0.9), labels)

    needed = rules_for(perfect(0), Plan(), perfect(50))[1].rows_needed
    assert rules_for(perfect(needed - 1), Plan(), perfect(50))[0].threshold is None
    assert 0.899 < rules_for(perfect(needed), Plan(), perfect(50))[0].threshold <= 0.9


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
    parts = split(rows, case % 2, Plan(0.8), np.arange(len(case)) if dated else None)
    learnt, held = case[parts.training], case[parts.samples[0]]
    assert sorted([*learnt, *held]) == list(range(600))
    assert parts.copies == len(case) - 600 and len(parts.samples[1]) == round(0.3 * len(case))
    assert not dated or parts.training.max() < parts.samples[0].min()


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
    [(10, 1, "kept"), (15, 1, "unclear"), (22, 1, "broken"), (15, 20, "unclear")],
)
def test_verdicts(wrong, copies, verdict):
    case = np.arange(100).repeat(copies)
    sample = Decided(case >= 0, np.zeros(len(case), int), (case < wrong).astype(int))
    rules = [Rule(0.5, 1, 0, 0, 0, 0, 0, 0)] * 2
    found = judge(Plan(0.9), rules, "ab", case[:, None].astype(float), sample)
    assert [promise["verdict"] for promise in found] == [verdict, "kept", "kept", "kept"]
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


def test_a_new_year_does_not_inherit_the_last_years_quiet_months():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "year": random.integers(2021, 2023, 4000),
            "month": random.choice(["May", "June"], 4000),
            "amount": random.uniform(size=4000),
        }
    )
    quiet = (table.year == 2022) == (table.month == "May")
    labels = ~quiet & (table.amount > 0.5) & (random.uniform(size=4000) < 0.6)
    model = automate(table, labels)
    new = pd.DataFrame({"year": [2022, 2023, 2023], "month": "May", "amount": [0.9, 0.9, 0.1]})
    found = model.decide(new)
    assert found.probability[0] > 0.95 and found.probability[1] < 0.85
    assert list(found.held[1:]) == ["threshold", ""]
    # The thresholds for a new year are those of the last year's held-out rows, put in that year.
    held = split(model.classifier.evidence(table), labels.to_numpy(int), Plan()).samples[0]
    later = model.decide(table.iloc[held].query("year == 2022").assign(year=2023))
    assert later.automate.sum() == sum(rule.automated for rule in model.in_force.new_year)
