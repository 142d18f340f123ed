import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from sklearn.utils.estimator_checks import parametrize_with_checks

from dam_ibp.credal import CredalClassifier
from dam_ibp.credal.learn import structure
from dam_ibp.credal.learn.additive import Additive, AdditiveLoss, Layout, Rows
from dam_ibp.credal.learn.leaves import choose_edges
from dam_ibp.credal.tables.columns import encode, infer_columns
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
    shuffled = table[["owner", "amount", "purpose"]].assign(extra=1).rename(columns=str.title)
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
    assert encode(model.columns_, unknown).unknown.sum(axis=0).tolist() == [0, 5, 0]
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
        price=random.integers(1, 300, 400) * 10**7,
        card=random.choice(4 * 10**15 + 10 * random.integers(10**13, size=9), 400),
        iban=random.choice([f"DE89 3704 0044 0532 0130 0{n}" for n in range(9)], 400),
        band=random.choice(["100000 to 149999", "150000 to 199999"], 400),
        code=np.where(np.arange(400) % 5, np.arange(400) % 3, np.nan),
        flag=pd.array([True, False, None, True] * 100),
        unwanted=random.normal(size=400),
    )
    types = {"forced": "continuous", "code": "categorical", "unwanted": "ignored"}
    model = CredalClassifier(types=types).fit(table, labels)
    kinds = pd.Series({column.name: column.kind for column in model.columns_})
    assert list(kinds.index[kinds == "continuous"]) == ["amount", "forced", "price"]
    assert list(kinds.index[kinds == "categorical"]) == ["purpose", "owner", "band", "code", "flag"]
    assert not encode(model.columns_, table.assign(code=1)).unknown.any()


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


def test_the_gradient_is_that_of_the_loss():
    random, layout = np.random.default_rng(0), Layout(np.array([3, 4]), np.array([False, True]))
    codes = random.integers([4, 5], size=(300, 2))
    labels = (codes.sum(axis=1) + random.integers(3, size=300)) // 4
    rows = Rows(layout.one_hot(codes), labels, random.normal(size=(300, 3)))
    base = np.array([0.2, 0.3, 0.5, 0, 0.1, 0.2, 0.3, 0.4, 0])
    start = Additive(layout, base, np.zeros((9, 3)), np.zeros(3))
    objective = AdditiveLoss(start, rows, np.array([0.2, 0.5, 0.3]), penalty=2, min_evidence=0)
    moves = random.normal(size=objective.size)
    differences = optimize.approx_fprime(moves, lambda point: objective(point)[0])
    assert objective.size == 30
    assert objective(moves)[1] == pytest.approx(differences, abs=1e-4)


def test_the_network_is_the_model_that_was_fitted(monkeypatch):
    """With one tree a row has one region. One column is left outside the regions, and has gaps."""
    table, labels = parity(800, 0)
    table = table.assign(a=table.a.where(table.index % 9 > 0, "1"), c=labels.astype(str))
    table["c"] = table.c.mask(table.index % 3 == 0, table.b).mask(table.index % 7 == 0)
    table["d"] = (labels ^ (table.index % 5 < 2)).astype(str)
    forests, learn = [], structure._Forest
    monkeypatch.setattr(structure, "_Forest", lambda *a: forests.append(learn(*a)) or forests[0])
    monkeypatch.setattr(structure, "_MAX_REGIONAL", 3)
    model = CredalClassifier(trees=1).fit(table, labels)
    (forest,), complete = forests, table.notna().all(axis=1).to_numpy()
    codes, overall = forest.leaves.codes[complete], forest.overall
    logits = np.zeros((len(codes), 2))
    for place in forest.steady:
        logits += overall.effects[overall.layout.values(place)][codes[:, place]]
    for region in forest.regions:
        slots = [
            region.layout.starts[own] + codes[:, place] for place, own in forest.varying.items()
        ]
        inside = (region.base[slots] > 0).all(axis=0)
        logits[inside] += region.bias + region.effects[slots].sum(axis=0)[inside]
    assert len(forest.regions) > 1
    logs = model.predict_log_proba(table[complete])
    assert logs @ [1, -1] == pytest.approx(logits @ [1, -1])


def test_whole_numbers_as_column_names(make_loans):
    table, labels = make_loans(300, 0)
    for names in ([0, 1, 2], [2019, 7, 0]):
        named = table.set_axis(names, axis=1)
        model = CredalClassifier().fit(named, labels)
        assert (model.predict_proba(named.iloc[:, ::-1]) == model.predict_proba(named)).all()
        with pytest.raises(InputError, match='needs: "0"'):
            model.predict(named.rename(columns={0: 5}))


def test_a_duration_is_the_same_in_any_unit():
    seconds = np.random.default_rng(0).integers(1, 5000, 300)
    table = pd.DataFrame({"wait": seconds.astype("timedelta64[s]")})
    model = CredalClassifier().fit(table, seconds > 2000)
    for same in (table.astype("timedelta64[us]"), table.astype(object)):
        assert (model.predict_proba(same) == model.predict_proba(table)).all()
    assert model.score(table, seconds > 2000) > 0.95
    with pytest.raises(InputError, match='"wait" holds durations'):
        CredalClassifier().fit(pd.DataFrame({"wait": seconds}), seconds > 2000).predict(table)


@pytest.mark.parametrize(
    ("seen", "near", "far"),
    [
        (range(18, 91), [12, 97], [0, 150, 999]),
        ([2022, 2023], [2022], [2021, 2024]),
        (range(1980, 2024), [2023], [2024]),
        ([22, 23], [23], [24]),
        ([20220101, 20231130], [20230601], [20231201]),
        ([0, 1], [0.5], [-1, 2]),
        (range(400), [430], [-1]),
        (range(-50, 51), [-55], [-99]),
    ],
)
def test_which_numbers_are_far(seen, near, far):
    columns = infer_columns(pd.DataFrame({"x": list(seen) * 2}), {})
    found = encode(columns, pd.DataFrame({"x": near + far})).far
    assert found.ravel().tolist() == [False] * len(near) + [True] * len(far)
