import numpy as np
import pandas as pd
import pytest
from scipy import special

from dam_ibp.cli.credal import main
from dam_ibp.credal import CredalClassifier, Plan, automate
from dam_ibp.credal.automation.holdout import latest_rows
from dam_ibp.files.errors import InputError

PLAN = Plan(0.9)


def orders(count, start="2021-01-01", days=365, seed=0):
    """Returns orders in time order, whether each came back, and their dates."""
    random = np.random.default_rng(seed)
    dates = pd.Timestamp(start) + pd.to_timedelta(np.arange(count) * days // count, "D")
    table = pd.DataFrame({"size": random.normal(size=count)})
    return table, random.random(count) < special.expit(3 * table["size"] - 2), pd.Series(dates)


def fit(table, labels, times=None, **types):
    classifier = CredalClassifier(trees=0, types=types)
    return automate(table, labels, PLAN, classifier=classifier, times=times)


def lost(model, table, labels):
    found = model.decide(table)
    return (found.automate & ~found.prediction)[labels].mean()


@pytest.mark.parametrize("spelling", ["%b", "%m", "%U"])
def test_a_column_that_follows_the_calendar_is_not_learnt(spelling):
    def dated(table, labels, dates):
        season = dates.dt.strftime(spelling)
        return (
            table.assign(season=season if spelling == "%b" else season.astype(int)),
            labels,
            dates,
        )

    model = fit(*dated(*orders(6000)))
    assert "follows the calendar" in model.classifier.columns_[1].note
    assert 0.03 < lost(model, *dated(*orders(6000, "2022-01-01", seed=1))[:2]) < 0.1


def test_rows_that_cannot_be_automated_excuse_no_losses():
    """The user keeps the month, and most of the held-out rows have one that training lacked."""
    table, labels, dates = orders(12_000)
    model = fit(table.assign(month=dates.dt.strftime("%b")), labels, dates, month="categorical")
    assert sum(rule.rows for rule in model.in_force) < 700
    table, labels, _ = orders(6000, seed=1)
    assert 0 < lost(model, table.assign(month="Mar"), labels) < 0.1


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("days", [365, 3 * 365])
def test_a_year_that_the_past_rows_lack_is_held(days, timed):
    table, labels, dates = orders(3000, days=days)
    model, last = (
        fit(table.assign(year=dates.dt.year), labels, dates if timed else None),
        dates.max(),
    )
    new = pd.DataFrame({"size": -2.0, "year": [last.year, last.year + 1]})
    assert list(model.decide(new).held) == ["", "new_year"]


@pytest.mark.parametrize("digits", [False, True])
def test_rows_in_time_order_need_a_time_column(digits):
    table, labels, dates = orders(1000)
    table["day"] = dates.dt.strftime("%Y%m%d").astype(int) if digits else dates
    with pytest.raises(InputError, match='order of the dates in column "day"'):
        fit(table[::-1], labels[::-1])
    shuffled = table.sample(frac=1, random_state=0)
    for model in (fit(shuffled, labels[shuffled.index]), fit(table, labels, day="continuous")):
        later = table[-1:].assign(day=20220101 if digits else pd.Timestamp("2022-01-01"))
        assert list(model.decide(later).held) == ["out_of_range"]


def test_a_period_is_held_out_whole():
    halves = pd.Series(np.repeat([3, 1, 2, 4], [25, 30, 25, 20]))
    assert set(halves[latest_rows(halves, 0.3)]) == {4} and latest_rows(halves, 0.3).sum() == 20
    assert set(halves[latest_rows(halves, 0.99)]) == {2, 3, 4}


def test_the_latest_period_is_within_the_limits():
    """Other periods are past one now and then, by chance."""
    verdicts = set()
    for seed in range(8):
        model = fit(*orders(4000, seed=seed)[:2], times=range(4000))
        assert model.in_force[0].threshold and len(model.backtest) == 4
        assert {promise["verdict"] for promise in model.backtest[-1].promises} <= {
            "kept",
            "no rows",
        }
        verdicts |= {promise["verdict"] for period in model.backtest for promise in period.promises}
    assert "unclear" in verdicts


def test_no_promise_is_made_that_the_latest_period_breaks(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table, labels, dates = orders(8000)
    words = (
        "fit --input=past.csv --label=back --time_column=day --model_dir=m --target_accuracy=0.9"
    )
    # Too few orders change for the tests on all the held-out rows to fail.
    changed = labels | ((table.index >= 7400) & (table["size"] < -1) & (table.index % 5 < 2))
    for back, promised in ((labels, True), (changed, False)):
        table.assign(back=back, day=dates).to_csv("past.csv", index=False)
        assert main(words.split()) == 0
        printed = capsys.readouterr().out
        (last,) = (line for line in printed.splitlines() if "to 2021-12-31" in line)
        assert last.endswith("kept" if promised else "broken")
        assert ("Promised" in printed) == ("only an estimate" in printed) == promised
        assert ("broke a promise in one of the latest periods" in printed) != promised
