import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.utils.estimator_checks import parametrize_with_checks

from dam_ibp.credal import CredalClassifier, Network
from dam_ibp.credal.columns import encode
from dam_ibp.credal.structure import choose_edges, g_test
from dam_ibp.credal.tuning import Objective
from dam_ibp.files.errors import InputError


@parametrize_with_checks([CredalClassifier(tuning_steps=10)])
def test_scikit_learn(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def model(make_loans):
    return CredalClassifier().fit(*make_loans(1500, 0))


def parity(count, seed):
    bits = np.random.default_rng(seed).integers(2, size=(count, 3))
    return pd.DataFrame(bits, columns=list("abc")).astype(str), bits[:, 0] ^ bits[:, 1]


@pytest.mark.parametrize("leaves", ["histogram", "gaussian"])
def test_learns_mixed_columns(make_loans, leaves):
    model = CredalClassifier(leaves=leaves).fit(*make_loans(1500, 0))
    assert model.score(*make_loans(1000, 1)) > 0.8


def test_learns_an_interaction_and_stays_a_distribution():
    model = CredalClassifier().fit(*parity(800, 0))
    assert model.score(*parity(200, 1)) == 1
    assert model.network_.exact
    states = list(itertools.product([0, 1], repeat=4))
    assert np.exp(model.network_.log_probability(states)).sum() == pytest.approx(1)


def test_robustness_is_where_the_credal_set_grows(model, make_loans):
    table, _ = make_loans(300, 1)
    robustness, sets = model.robustness(table), model.credal_set(table, 0.1)
    assert 0.2 < (robustness > 0.1).mean() < 0.8
    assert ((sets.sum(axis=1) == 1) == (robustness > 0.1)).all()
    assert (
        (model.probability_bounds(table, 0.1).lower > 0.5).any(axis=1) == (robustness > 0.1)
    ).all()


def test_a_gaussian_radius_costs_robustness(make_loans):
    table, labels = make_loans(300, 0)
    fixed, shifting = (
        CredalClassifier(leaves="gaussian", gaussian_radius=r).fit(table, labels).robustness(table)
        for r in (0, 0.1)
    )
    assert (shifting <= fixed).all() and shifting.mean() < 0.95 * fixed.mean()


def test_costs_move_the_cut(make_loans):
    table, labels = make_loans(500, 0)
    model = CredalClassifier(costs=[[0, 5], [1, 0]]).fit(table, labels)
    assert ((model.predict(table) == "bad") == (model.predict_proba(table)[:, 0] > 1 / 6)).all()


def test_columns_are_found_by_name(model, make_loans):
    table, _ = make_loans(50, 1)
    shuffled = table[["owner", "amount", "purpose"]].assign(extra=1)
    assert (model.predict_proba(shuffled) == model.predict_proba(table)).all()
    with pytest.raises(InputError, match='needs: "purpose"'):
        model.predict(table.drop(columns="purpose"))
    with pytest.raises(InputError, match='"lots" in column "amount"'):
        model.predict(table.assign(amount="lots"))
    with pytest.raises(InputError, match='two columns named "owner"'):
        model.predict(pd.concat([table, table.owner], axis=1))


def test_unknown_categories_count_as_missing(model, make_loans):
    table, _ = make_loans(5, 1)
    unknown = table.assign(purpose="boat")
    assert encode(model.columns_, unknown)[1] == {"purpose": 5}
    assert (model.predict_proba(unknown) == model.predict_proba(table.assign(purpose=None))).all()


def test_a_number_beyond_those_seen_falls_in_the_last_bin(model, make_loans):
    table, _ = make_loans(5, 1)
    far, last = (table.assign(amount=x) for x in (1e50, model.columns_[0].limits[1]))
    assert (model.predict_proba(far) == model.predict_proba(last)).all()


def test_column_types(make_loans):
    table, labels = make_loans(400, 0)
    random = np.random.default_rng(0)
    table = table.assign(
        constant=7.0,
        word="same",
        empty=np.nan,
        serial=random.permutation(600)[:400],
        forced=np.arange(400),
        ticket=[f"T{number}" for number in range(400)],
        cents=random.permutation(10**6)[:400],
        code=np.where(np.arange(400) % 5, np.arange(400) % 3, np.nan),
        flag=pd.array([True, False, None, True] * 100),
        unwanted=random.normal(size=400),
    )
    types = {"forced": "continuous", "code": "categorical", "unwanted": "ignored"}
    model = CredalClassifier(types=types).fit(table, labels)
    kinds = pd.Series({column.name: column.kind for column in model.columns_})
    assert list(kinds.index[kinds == "continuous"]) == ["amount", "forced", "cents"]
    assert list(kinds.index[kinds == "categorical"]) == ["purpose", "owner", "code", "flag"]
    assert not encode(model.columns_, table.assign(code=1))[1]


@pytest.mark.parametrize("leaves", ["histogram", "gaussian"])
def test_a_class_of_one_row_with_gaps(make_loans, leaves):
    table, labels = make_loans(200, 0)
    labels[0], table.loc[0, "amount"] = "odd", np.nan
    model = CredalClassifier(leaves=leaves).fit(table, labels)
    assert np.isfinite(model.predict_log_proba(table)).all()
    assert model.score(table, labels) > 0.75


@pytest.mark.parametrize("pair", [(1.0, np.nextafter(1.0, 2)), (0, 5e-324), (-1e100, 1e100)])
@pytest.mark.parametrize("leaves", ["histogram", "gaussian"])
def test_extreme_numbers(pair, leaves):
    table = pd.DataFrame({"x": list(pair) * 20, "y": ["a", "b"] * 20})
    assert CredalClassifier(leaves=leaves).fit(table, [0, 1] * 20).score(table, [0, 1] * 20) == 1


def test_so_many_columns_that_a_density_underflows():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=300)
    table = random.normal(size=(300, 100)) * 1e6 + 8e5 * labels[:, None]
    model = CredalClassifier(tuning_steps=3).fit(table[:200], labels[:200])
    assert model.network_.log_probability(model.evidence(table[200:])).max() < -1000
    assert model.score(table[200:], labels[200:]) > 0.9
    assert len(np.unique(model.robustness(table[200:]))) == 100


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"leaves": "kernel"}, "not 'kernel'"),
        ({"smoothing": 0}, "smoothing must be"),
        ({"max_bins": 2.5}, "max_bins must be a whole number"),
        ({"types": {"nope": "ignored"}}, '"nope"'),
        ({"types": {"owner": "ordinal"}}, "'ordinal'"),
        ({"types": {"owner": "continuous"}}, 'column "owner" is not a number'),
        ({"costs": [[0, 1]]}, "2 by 2"),
    ],
)
def test_bad_parameters(make_loans, parameters, message):
    with pytest.raises(InputError, match=message):
        CredalClassifier(**parameters).fit(*make_loans(30, 0))


def test_bins_find_a_spike_that_quantiles_miss():
    values = np.concatenate([np.zeros(940), np.repeat([10.0, 20.0, 30.0], 20)])
    assert {15, 25} <= set(choose_edges(values, (values == 20).astype(int), 32))


def test_g_test_agrees_with_scipy():
    random = np.random.default_rng(0)
    first, others, sizes = random.integers(4, size=300), random.integers(4, size=(300, 2)), [3, 4]
    expected = []
    for other, size in zip(others.T, sizes, strict=True):
        present = (first < 3) & (other < size)
        counts = pd.crosstab(first[present], other[present])
        expected.append(stats.chi2_contingency(counts, lambda_="log-likelihood").pvalue)
    assert g_test(first, 3, others, np.array(sizes)) == pytest.approx(expected)


@pytest.mark.parametrize("leaves", ["histogram", "gaussian"])
def test_tuning_descends_the_networks_own_loss(leaves):
    table, labels = parity(300, 0)
    table["x"] = np.where(np.arange(300) % 7, np.sin(np.arange(300)) + labels, np.nan)
    model = CredalClassifier(leaves=leaves, tuning_steps=0).fit(table, labels)
    rows = model.evidence(table)
    objective = Objective(model.network_.root, rows, labels, penalty=2)
    moves = np.random.default_rng(0).normal(size=objective.size) / 3
    loss, gradient = objective(moves)
    logs = Network(objective.network(moves)).log_conditional(rows, 4)
    assert loss * 300 == pytest.approx(moves @ moves - logs[np.arange(300), labels].sum())
    differences = optimize.approx_fprime(moves, lambda point: objective(point)[0])
    assert gradient == pytest.approx(differences, abs=1e-6)
