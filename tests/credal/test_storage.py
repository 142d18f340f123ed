import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dam_ibp.cli.credal import main
from dam_ibp.credal import CredalClassifier, Plan, automate, load, load_automation, save
from dam_ibp.files.errors import InputError

# Written by the first release. Never regenerate it: it shows that old models still load.
VERSION_1 = Path(__file__).parent / "version_1"
TEXT = (VERSION_1 / "credal.json").read_text()


def score(directory, output, cases=VERSION_1 / "cases.csv"):
    words = [f"--model_dir={directory}", f"--input={cases}", f"--output={output}"]
    return main(["score", *words])


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_stored_model_gives_the_same_scores(tmp_path, capsys, version):
    stored = VERSION_1.with_name(f"version_{version}")
    assert score(stored, tmp_path / "out.csv", stored / "cases.csv") == 0
    found, expected = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(stored / "scores.csv")
    if version < 3:
        assert "Fit again" in capsys.readouterr().out and found.pop("held").notna().all()
        expected["automate"] = False
    if version == 3:
        later = ~pd.read_csv(stored / "cases.csv").year.between(2022, 2023)
        assert later.any()
        expected.loc[later, ["automate", "held"]] = False, "new_year"
    pd.testing.assert_frame_equal(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [('"time": null', '"time": "day"', "latest rows"), ("4.132780082987552", "3.6", 'id "amount"')],
)
def test_unsound_thresholds_of_version_3_are_not_used(tmp_path, capsys, old, new, cause):
    stored = VERSION_1.with_name("version_3")
    (tmp_path / "credal.json").write_text((stored / "credal.json").read_text().replace(old, new))
    assert score(tmp_path, tmp_path / "out.csv", stored / "cases.csv") == 0
    found, expected = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(stored / "scores.csv")
    assert cause in capsys.readouterr().out and not found.automate.any()
    pd.testing.assert_frame_equal(found.loc[:, :"credal_set"], expected.loc[:, :"credal_set"])


def test_an_automation_is_saved_with_its_thresholds(tmp_path, make_loans):
    (table, labels), (new, _) = make_loans(1000, 0), make_loans(50, 1)
    model = automate(table, (labels == "bad").astype(int), Plan(0.85, {np.int64(1): 0.2}))
    save(model, tmp_path)
    assert model.decide(new).automate.any()
    for loaded in (load(tmp_path), load_automation(tmp_path)):
        assert loaded.plan == model.plan and loaded.decide(new).equals(model.decide(new))


def test_an_overall_threshold_is_evaluated_as_no_promise(tmp_path):
    cases, report = tmp_path / "cases.csv", tmp_path / "report.html"
    pd.read_csv(VERSION_1 / "cases.csv").assign(risk=["bad", "good"] * 6).to_csv(cases)
    words = [f"--model_dir={VERSION_1}", f"--input={cases}"]
    assert main(["evaluate", *words, f"--report={report}"]) == 0
    assert "Nothing is automated" in report.read_text()


@pytest.mark.parametrize("leaves", ["histogram", "gaussian"])
@pytest.mark.parametrize("named", [True, False])
def test_round_trip(tmp_path, make_loans, leaves, named):
    table, labels = make_loans(200, 0)
    table, labels = (table, labels) if named else (table.to_numpy(), labels == "bad")
    types = {"owner" if named else 2: "categorical"}
    model = CredalClassifier(
        leaves=leaves, gaussian_radius=0.1, types=types, costs=[[0, 2], [1, 0]]
    ).fit(table, labels)
    save(model, tmp_path)
    loaded = load(tmp_path)
    assert loaded.get_params() == model.get_params()
    for method in ("predict", "predict_proba", "robustness"):
        np.testing.assert_array_equal(getattr(loaded, method)(table), getattr(model, method)(table))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[: len(TEXT) // 2], "is damaged: it is not JSON"),
        ("", "is damaged"),
        ('{"format": "other"}', "is not a dam-ibp credal model"),
        (TEXT.replace('"format_version": 1', '"format_version": 5'), "version 5.*Upgrade"),
        (TEXT.replace('"node": "product"', '"node": "eval"'), "'eval' is missing or unknown"),
        (TEXT.replace('"café",', ""), "does not fit its columns"),
    ],
    ids=["truncated", "empty", "foreign", "newer", "unknown node", "lost category"],
)
def test_unusable_files(tmp_path, text, message):
    (tmp_path / "credal.json").write_text(text)
    with pytest.raises(InputError, match=f"credal.json: .*{message}"):
        load(tmp_path)


@pytest.mark.parametrize("version", ["version_1", "version_3", "version_4"])
@settings(max_examples=25)
@given(st.data(), st.sampled_from([None, -1, 1e308, "x", [], {}, [[]], ["x", "y"], True]))
def test_any_one_wrong_value_gives_a_message_or_works(tmp_path_factory, version, data, wrong):
    stored = VERSION_1.with_name(version)
    record = parent = json.loads((stored / "credal.json").read_text())
    while True:
        key = data.draw(
            st.sampled_from(list(parent) if type(parent) is dict else range(len(parent)))
        )
        if not (
            isinstance(parent[key], dict | list) and parent[key] and data.draw(st.integers(0, 5))
        ):
            break
        parent = parent[key]
    parent[key] = wrong
    directory = tmp_path_factory.mktemp("damaged")
    (directory / "credal.json").write_text(json.dumps(record))
    assert score(directory, directory / "out.csv", stored / "cases.csv") in (0, 1)
