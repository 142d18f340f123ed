import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from dam_ibp import credal
from dam_ibp.cli.credal import main
from dam_ibp.credal.model_dir import read_model
from dam_ibp.credal.tables import case_file
from dam_ibp.files.atomic import locked

FIT = "fit --input=past.csv --label=risk --model_dir=model --tuning_steps=10"
ROLES = "--id_column=case --expert_column=officer --target_accuracy=0.9"
SCORE = "score --model_dir=model --input=new.csv --output=out.csv"
EVALUATE = "evaluate --model_dir=model --input=new.csv --summary=out.json --past=past.csv"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, make_loans):
    folder = tmp_path_factory.mktemp("fitted")
    for name, count, seed in (("past", 1500, 0), ("new", 200, 1)):
        table, labels = make_loans(count, seed)
        officer = np.where(np.arange(count) % 4, labels, "good")
        ids = [f"00{number}" for number in range(count)]
        table.assign(risk=labels, officer=officer, case=ids).to_csv(
            folder / f"{name}.csv", index=False
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main(f"{FIT} {ROLES}".split()) == main(SCORE.split()) == 0
        Path("out.csv").rename("clean.csv")
    return folder


@pytest.fixture
def run(fitted, tmp_path, monkeypatch, capsys):
    """Runs a command in a copy of the fitted folder, and returns what it printed."""
    shutil.copytree(fitted, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(words, status=0):
        capsys.readouterr()
        found, printed = main(words.split()), "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run


def read(name):
    return pd.read_csv(name, dtype=str, keep_default_na=False)


def edit(name, change, **options):
    change(read(name)).to_csv(name, index=False, **options)


def set_cell(name, row, column, text):
    edit(name, lambda t: t.assign(**{column: t[column].mask(t.index == row, text)}))


def model_files():
    return {path.name: path.read_bytes() for path in Path("model").iterdir()}


def test_score_agrees_with_the_estimator(run):
    run(f"{SCORE} --epsilon=0.05")
    scores, table, model = pd.read_csv("out.csv"), pd.read_csv("new.csv"), credal.load("model")
    assert " ".join(scores) == "row case prediction probability robustness credal_set automate held"
    assert list(scores.row) == list(range(200))
    assert read("out.csv").case.equals(read("new.csv").case)
    assert list(scores.prediction) == list(model.predict(table))
    assert list(scores.probability) == pytest.approx(model.predict_proba(table).max(axis=1))
    assert (model.robustness(table) - scores.robustness).between(0, 1e-9).all()
    assert scores.credal_set.equals(scores.prediction.where(scores.robustness > 0.05, "bad|good"))
    rules = read_model(Path("model")).automation.in_force
    levels = scores.prediction.map({"bad": rules[0].threshold, "good": rules[1].threshold})
    assert scores.automate.equals(scores.probability >= levels) and 0 < scores.automate.mean() < 1
    assert set(scores.held[~scores.automate]) == {"threshold"}
    assert scores.held[scores.automate].isna().all()
    assert [column.name for column in model.columns_] == ["amount", "purpose", "owner"]


def test_evaluate_agrees_with_the_scores(run):
    run(f"{EVALUATE} --report=out.html")
    summary = json.loads(Path("out.json").read_text())
    scores, table = pd.read_csv("clean.csv"), pd.read_csv("new.csv")
    right, chosen = scores.prediction == table.risk, scores.automate
    bad = scores.probability.where(scores.prediction == "bad", 1 - scores.probability)
    assert summary["accuracy"] == right.mean()
    assert summary["roc_auc"] == pytest.approx(roc_auc_score(table.risk == "bad", bad))
    assert summary["classes"]["bad"]["recall"] == recall_score(
        table.risk, scores.prediction, pos_label="bad"
    )
    for name in ("robustness", "probability"):
        hits = right.groupby(scores[name]).transform("mean")[scores[name].sort_values().index[::-1]]
        assert summary[f"auac_{name}"] == pytest.approx(hits.expanding().mean().mean())
    assert 0.8 < summary["boosting_accuracy"] < summary["auac_boosting"]
    assert summary["automated_correct"] == right[chosen].sum() > 0.9 * chosen.sum()
    officer = table.officer == table.risk
    assert summary["expert"]["accuracy_on_automated"] == officer[chosen].mean() != officer.mean()
    assert summary["expert"]["only_model_right"] == (right & ~officer)[chosen].sum()
    assert summary["most_robust_mistakes"][0]["id"] == f"00{scores.robustness[~right].idxmax()}"
    worst = read("new.csv").loc[scores.probability[~right].idxmax(), ["amount", "purpose", "owner"]]
    assert summary["most_probable_mistakes"][0]["cells"] == worst.to_dict()
    assert summary["most_probable_mistakes"][0]["row"] == worst.name
    for name, counts in summary["decisions"]["probability"].items():
        as_it, of_it = chosen & (scores.prediction == name), table.risk == name
        marks = as_it, as_it & ~of_it, of_it, of_it & chosen & ~as_it, as_it & ~of_it
        assert list(counts.values()) == [mark.sum() for mark in marks]
    assert sum(counts["automated"] for counts in summary["decisions"]["boosting"].values()) > 0
    page = Path("out.html").read_text()
    assert f"<bdi>{worst.amount}</bdi>" in page
    assert "Threshold on robustness</text>" in page and "Right, by boosting" in page
    assert "Against the expert" in page and "Boosting, by probability</text>" in page


def test_a_threshold_on_robustness(run):
    run(f"{EVALUATE}")
    beside = json.loads(Path("out.json").read_text())["decisions"]["robustness"]
    printed = run(f"{FIT} {ROLES} --threshold_by=robustness") + run(SCORE)
    bad, good = (rule.threshold for rule in read_model(Path("model")).automation.in_force)
    scores = pd.read_csv("out.csv")
    assert f"{bad:.6f}" in printed and "No row" not in printed
    levels = scores.prediction.map({"bad": bad, "good": good})
    assert scores.automate.equals(scores.robustness >= levels) and 0 < scores.automate.mean() < 1
    assert (scores.credal_set == scores.prediction)[scores.automate].all()
    assert scores.automate.sum() == sum(counts["automated"] for counts in beside.values())
    run(f"{EVALUATE} --report=out.html")
    page = Path("out.html").read_text()
    assert f"robustness {good:.6f}" in page and "Most robust mistakes" in page
    assert "Nothing is automated" not in page


def test_a_broken_promise_exits_with_3(run):
    assert "broken" not in run(EVALUATE)
    edit("new.csv", lambda table: table.assign(risk=table.risk.mask(table.index % 3 == 0, "bad")))
    assert "A promise is broken" in run(f"{EVALUATE} --report=out.html", 3)
    promises = json.loads(Path("out.json").read_text())["promises"]
    broken = {(p["class"], p["promise"]) for p in promises if p["verdict"] == "broken"}
    assert broken == {("good", "accuracy"), ("bad", "missed")}
    assert "A promise is broken" in Path("out.html").read_text()


def test_every_copy_of_a_lost_row_is_a_loss(run):
    passed = read("clean.csv").query("automate == 'true' and prediction == 'good'").index[0]
    edit(
        "new.csv", lambda t: pd.concat([t, t.loc[[passed] * 60].assign(risk="bad", case=range(60))])
    )
    assert "A promise is broken" in run(f"{EVALUATE} --past=", 3)


@pytest.mark.parametrize("part", [slice(None), slice(None, None, -3)])
def test_the_past_rows_are_no_test(run, part):
    pd.concat([read("past.csv")[part], read("new.csv")]).to_csv("both.csv", sep=";", index=False)
    assert "rows that the model was fitted on" in run(f"{EVALUATE} --input=both.csv", 1)
    assert "holds rows of --past" in run(f"{EVALUATE} --past=new.csv", 1)


def test_rows_that_match_by_chance_are_not_the_past_rows(run):
    run(f"{FIT} {ROLES} --drop=amount --count_copies")
    run(f"{EVALUATE} --past=")
    assert "was fitted on" in run(f"{EVALUATE} --past= --input=past.csv", 1)


def test_score_says_when_rows_are_unlike_the_held_out_ones(run):
    printed = run(SCORE)
    assert "unlike" not in printed and "hold only for new rows that are like" in printed
    edit("new.csv", lambda table: table.assign(amount=table.amount.astype(float) / 4))
    assert "plainly unlike the held-out ones, most of all in 'amount'. " in run(SCORE)


def test_fit_replaces_only_a_model(run):
    Path("model/credal.json").write_text('{"mine": 1}')
    assert "It is not replaced" in run(FIT, 1)
    assert Path("model/credal.json").read_text() == '{"mine": 1}'


def test_outputs_are_as_private_as_inputs(run):
    Path("past.csv").chmod(0o600), Path("new.csv").chmod(0o640)
    run(f"{FIT} {ROLES}"), run(SCORE), run(f"{EVALUATE} --past=")
    for name, forbidden in (("model/credal.json", 0o077), ("out.csv", 0o037), ("out.json", 0o037)):
        assert not Path(name).stat().st_mode & forbidden


def test_the_latest_rows_are_held_out(run):
    """The rule turns round in the latest rows, which lie at the top of the file."""
    days = pd.date_range("2020-01-01", periods=1500)[::-1].strftime("%d/%m/%Y")
    turned = read("past.csv").risk.replace({"bad": "good", "good": "bad"})
    edit("past.csv", lambda t: t.assign(day=days, risk=t.risk.mask(t.index < 450, turned)))
    assert 'order of the dates in column "day". Give it as --time_column' in run(FIT, 1)
    assert "No row is automated" in run(f"{FIT} {ROLES} --time_column=day --target_accuracy=0.6")
    model = read_model(Path("model")).automation
    tested = turned[:450][model.decide(read("past.csv")[:450]).held != "out_of_range"]
    assert [rule.rows for rule in model.in_force] == list(tested.value_counts().sort_index())
    assert [column.name for column in model.classifier.columns_] == ["amount", "purpose", "owner"]
    run(SCORE), run(EVALUATE)
    set_cell("past.csv", 3, "day", "")
    assert 'line 5: has no time in column "day"' in run(f"{FIT} --time_column=day", 1)


def test_the_threshold_is_chosen_on_rows_that_were_not_fitted(run):
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.integers(8, size=(400, 50))).map("c{}".format).add_prefix("x")
    noise.assign(risk=random.integers(2, size=400)).to_csv("past.csv", index=False)
    printed = run(f"{FIT} --target_accuracy=0.7 --holdout=0.5 --tuning_steps=0")
    assert (credal.load("model").predict(read("past.csv")) == read("past.csv").risk).mean() > 0.7
    assert "No row is automated, as the held-out rows do not support the promises" in printed
    assert "To automate: 0." in run(f"{SCORE} --input=past.csv")
    noise[:20].assign(x0="c8", risk=0).to_csv("new.csv", index=False)
    run(f"{EVALUATE} --past= --report=out.html")
    assert "Nothing is automated" in Path("out.html").read_text()


def test_unfamiliar_rows_go_to_a_person(run):
    edit("new.csv", lambda table: table.assign(amount=table.amount.mask(table.index < 100, "?")))
    set_cell("new.csv", 100, "purpose", "car.")
    set_cell("new.csv", 101, "amount", "999999999")
    set_cell("new.csv", 102, "amount", "-1")
    printed, scores = run(SCORE), read("out.csv")
    assert list(scores.held[:103]) == ["gap"] * 100 + ["unknown_category", *["out_of_range"] * 2]
    assert set(scores.automate[:103]) == {"false"} and scores[103:].equals(read("clean.csv")[103:])
    assert "'purpose': rows not automated, for a rare or new category: 1" in printed
    assert "gap 100, out_of_range 2" in printed


def test_costs_by_class(run):
    run(f"{FIT} {ROLES} --costs=BAD:5")
    assert credal.load("model").costs == [[0, 5], [1, 0]]
    assert "at a cost of" in run(f"{EVALUATE} --report=out.html")
    counts = json.loads(Path("out.json").read_text())["decisions"]["probability"]
    assert [row["cost"] for row in counts.values()] == [
        counts["bad"]["wrong"],
        5 * counts["good"]["wrong"],
    ]
    assert "Their cost" in Path("out.html").read_text()


def test_a_rare_class_is_not_given_up_unless_the_user_says_so(run):
    edit("past.csv", lambda table: table.assign(risk=np.where(table.index % 40, "ok", "fraud")))
    printed = run(f"{FIT} {ROLES}")
    assert 'class "fraud" has too few held-out rows' in printed
    assert "To automate: 0." in run(SCORE)
    run(f"{FIT} {ROLES} --max_missed=FRAUD:1"), run(SCORE)
    assert pd.read_csv("out.csv").automate.mean() > 0.9


@pytest.mark.parametrize("span", [1500, 9 * 10**7])
def test_copies_make_no_promise_stronger(run, span):
    references = 10**7 + np.random.default_rng(0).choice(span, 1500, replace=False)
    edit("past.csv", lambda t: pd.concat([t[:300]] * 5).assign(serial=references))
    printed = run(f"{FIT} {ROLES} --target_accuracy=0.97")
    assert "No row is automated" in printed and "not counted: 1,200" in printed
    counted = read_model(Path("model")).automation.in_force
    run(f"{FIT} {ROLES} --count_copies")
    assert 60 < sum(rule.rows for rule in counted) < 120
    assert sum(rule.rows for rule in read_model(Path("model")).automation.in_force) == 450


def test_no_rows_and_no_rare_categories_are_saved(run):
    names = np.where(np.arange(1500) < 200, [f"person{n // 8}" for n in range(1500)], "staff")
    edit(
        "past.csv",
        lambda table: table.assign(name=names, mail=[f"m{n // 6}@" for n in table.index]),
    )
    shutil.copy(Path(__file__).with_name("version_1") / "credal.json", "model")
    Path("model/training-rows-dd043b70a9a13693.npz").touch()
    Path("model/training-rows-0123456789abcdef.npz").touch()
    run(f"{FIT} {ROLES}")
    assert set(model_files()) - {".lock"} == {"credal.json", "training-rows-0123456789abcdef.npz"}
    text = Path("model/credal.json").read_text()
    assert "staff" in text and "person" not in text and "@" not in text


def test_a_class_or_a_code_named_na(run):
    edit("past.csv", lambda table: table.replace({"bad": "NA"}))
    assert '"NA" in column "risk"' in run(FIT, 1)
    assert "Classes: NA, good" in run(f"{FIT} --missing=?")
    edit("past.csv", lambda table: table.replace({"NA": "bad"}).replace({"yes": "NA", "no": "EU"}))
    assert "--missing='?,N/A,#N/A,NaN,null'" in run(FIT, 1)


def test_codes_that_differ_only_in_letter_case(run):
    edit("past.csv", lambda table: table.replace({"car": "Ab", "house": "AB"}))
    assert "Give --letter_case=match" in run(FIT, 1)
    run(f"{FIT} {ROLES} --letter_case=match")
    edit("new.csv", lambda table: table.replace({"car": "Ab", "house": "AB"}))
    set_cell("new.csv", 0, "purpose", "ab")
    run(SCORE)
    assert read("out.csv").held[0] == "unknown_category"
    assert read("out.csv").prediction[1:].equals(read("clean.csv").prediction[1:])
    edit("past.csv", lambda table: table.drop(columns="purpose").replace({"bad": "Good"}))
    assert 'in column "risk" may be one value or two' in run(FIT, 1)


def test_thousands_marks_among_whole_numbers(run):
    def german(table):
        whole = table.amount.astype(float).astype(int)
        return table.assign(amount=whole.map("{:,}".format).str.replace(",", "."), rate="0.25")

    edit("past.csv", german), edit("new.csv", german)
    assert "Give --decimal=point or --decimal=comma" in run(f"{FIT} --skip_bad_rows", 1)
    run(f"{FIT} {ROLES} --decimal=comma --drop=rate")
    edit("new.csv", lambda table: table[:1].assign(amount="2.500"))
    assert "may mean 2.5 or 2500" in run(SCORE, 1)


def test_a_file_with_no_header(run):
    columns = ",".join(read("new.csv"))
    edit("new.csv", lambda table: table, header=False)
    run(f"{SCORE} --columns={columns}")
    assert read("out.csv").equals(read("clean.csv"))


def as_excel_saves_it_in_germany(name):
    table = read(name).rename(columns=lambda title: f" {title.upper()}")
    table[" AMOUNT"] = table[" AMOUNT"].str.replace(".", ",")
    table.loc[::7, [" RISK", " OWNER"]] = table.loc[::7, [" RISK", " OWNER"]].map(str.title)
    text = (
        "Loans;;;;;\r\n\r\n"
        + table.to_csv(sep=";", index=False, lineterminator="\r\n")
        + ";;;;;\r\n"
    )
    Path(name).write_bytes(text.encode("cp1252"))


@pytest.mark.parametrize(
    "resave",
    [
        as_excel_saves_it_in_germany,
        lambda name: edit(name, lambda table: table, sep="\t", encoding="utf-16"),
        lambda name: pd.read_csv(name, dtype={"case": str}).to_parquet(name),
    ],
    ids=["german excel", "utf-16", "parquet"],
)
def test_other_spellings_of_a_file_give_the_same_scores(run, resave):
    resave("past.csv"), resave("new.csv")
    run(f"{FIT} {ROLES}"), run(SCORE)
    assert read("out.csv").values.tolist() == read("clean.csv").values.tolist()


def test_the_encoding_can_be_given(run):
    edit("new.csv", lambda table: table, encoding="cp850")
    run(f"{SCORE} --encoding=cp850")
    assert read("out.csv").equals(read("clean.csv"))


def test_batches_and_column_order_change_nothing(run, monkeypatch):
    monkeypatch.setattr(case_file, "_BATCH_CELLS", 200)
    monkeypatch.setattr(case_file, "_MIN_BATCH_ROWS", 1)
    edit("new.csv", lambda table: table.iloc[:, ::-1].drop(columns="risk"))
    run(SCORE)
    assert read("out.csv").equals(read("clean.csv"))


def test_bad_rows_stop_the_run_or_are_counted(run):
    set_cell("new.csv", 3, "amount", "12x")
    set_cell("new.csv", 8, "risk", "god")
    set_cell("new.csv", 9, "risk", "")
    assert 'new.csv, line 5: "12x" in column "amount" is not a number' in run(SCORE, 1)
    assert not Path("out.csv").exists()
    Path("new.csv").write_text(Path("new.csv").read_text().replace(",005\n", ",005,extra\n"))
    assert "Rows skipped: 2." in run(f"{SCORE} --skip_bad_rows")
    assert read("out.csv").equals(read("clean.csv").drop([3, 5]).reset_index(drop=True))
    assert 'line 10: "god" in column "risk"' in run(f"{EVALUATE} --skip_bad_rows")
    summary = json.loads(Path("out.json").read_text())
    assert (summary["rows"], summary["skipped_rows"], summary["unlabelled_rows"]) == (196, 3, 1)


def test_files_with_no_usable_row(run):
    edit("new.csv", lambda table: table.assign(amount="much"))
    assert "Rows scored: 0." in run(f"{SCORE} --skip_bad_rows")
    assert "has no row with a label" in run(f"{EVALUATE} --skip_bad_rows", 1)
    edit("past.csv", lambda table: table.assign(risk=""))
    assert "and holds 0" in run(FIT, 1)


def test_a_stray_cell_does_not_make_numbers_categorical(run):
    set_cell("past.csv", 3, "amount", "unknown")
    assert 'past.csv, line 5: "unknown" in column "amount"' in run(FIT, 1)
    assert "Continuous: amount" in run(f"{FIT} --missing=unknown")
    edit("past.csv", lambda table: table.assign(amount=table.index % 4))
    set_cell("past.csv", 3, "amount", "later")
    assert 'line 5: "later" in column "amount"' in run(FIT, 1)
    edit("past.csv", lambda table: table.replace({"3": "3+"}))
    assert "Categorical: amount" in run(FIT)


def test_useless_columns_and_rare_classes_are_named(run):
    edit("past.csv", lambda table: table.assign(same="x", blank=""))
    set_cell("past.csv", 3, "risk", "odd")
    set_cell("past.csv", 4, "risk", "")
    printed = run(f"{FIT} --holdout=0.7")
    for part in ("'same' has only one", "'blank' is empty", "'case' looks like an id", "'odd'"):
        assert part in printed
    assert "no label in column 'risk': 1." in printed
    run(EVALUATE)


def test_users_text_stays_text(run):
    labels = {"bad": "=cmd|<script>", "good": "\x1b[2J$x$"}
    for name in ("past.csv", "new.csv"):
        edit(name, lambda table: table.replace(labels).assign(case="@<img>", **{"\x1b[1m": "x"}))
    printed = (
        run(f"{FIT} {ROLES}") + run(f"{SCORE} --epsilon=1") + run(f"{EVALUATE} --report=r.html")
    )
    scores, page = read("out.csv"), Path("r.html").read_text()
    assert "\x1b" not in printed and "\\x1b[2J" in printed
    assert "'=cmd|<script>" in set(scores.prediction) and set(scores.case) == {"'@<img>"}
    assert set(scores.credal_set) == {"\\x1b[2J$x$|=cmd\\|<script>"}
    assert "\x1b" not in Path("out.csv").read_text() + page
    assert "<script>" not in page and "<img>" not in page and "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("train", 2, "fit, score or evaluate, not train"),
        ("fit --input=past.csv", 2, "fit needs --label"),
        (f"{SCORE} --drop=owner", 2, "score does not take --drop"),
        (f"{FIT} --target_accuracy=94", 2, "below 1, not 94"),
        (f"{FIT} --penalty=0", 2, "--penalty must be a number from 1e-06"),
        (f"{FIT} --costs=bad", 2, "CLASS:COST"),
        (f"{FIT} --max_missed=bad:5", 2, "--max_missed must be above 0, up to 1"),
        (f"{FIT} --max_missed=fraud:0.1", 1, '--max_missed names "fraud"'),
        (f"{FIT} --time_column=purpose", 1, 'in column "purpose" is not a number'),
        (f"{EVALUATE} --report=past.csv", 2, "would overwrite the input"),
        (f"{SCORE} --epsilon=nan", 2, "--epsilon must be"),
        (f"{SCORE} --output=new.csv", 2, "would overwrite the input"),
        (f"{SCORE} --output=model/credal.json", 2, "would overwrite the model"),
        (f"{FIT} --input=model/credal.json", 2, "would overwrite the input"),
        (f"{EVALUATE} --report=out.json", 2, "would overwrite --summary"),
        (f"{FIT} --costs=fraud:5", 1, '"fraud", which is not one of bad, good'),
        (f"{FIT} --label=riks", 1, 'past.csv: has no column "riks"'),
        (f"{FIT} --drop=age", 1, 'has no column "age" to drop'),
        (f"{FIT} --label=amount", 1, '"amount" must hold from 2 to 100 classes'),
        (f"{FIT} --drop=amount,purpose,owner,officer", 1, "no column to learn from"),
        (f"{FIT} --drop=amount,purpose,owner,officer,case", 1, "0 columns to learn from"),
        (f"{SCORE} --input=clean.csv", 1, 'no column "amount", "purpose", "owner" that the model'),
        (f"{SCORE} --id_column=ticket", 1, 'has no column "ticket"'),
        (f"{SCORE} --model_dir=nowhere", 1, "nowhere: holds no credal model"),
        # The input is absent too, so these show that the output is checked first.
        (f"{FIT} --input=absent --model_dir=new.csv/model", 1, "cannot be written"),
        (f"{SCORE} --input=absent --output=model", 1, "model: cannot be written"),
        (f"{EVALUATE} --input=absent --report=new.csv/r.html", 1, "r.html: cannot be written"),
    ],
)
def test_mistakes(run, words, status, message):
    before = model_files()
    assert message in run(words, status)
    assert model_files() == before


def test_no_output_replaces_a_flagfile(run):
    Path("my.cfg").write_text("--summary=my.cfg")
    assert "would overwrite a flagfile" in run(f"{EVALUATE} --flagfile=my.cfg", 2)


def test_limits(run):
    Path("past.csv").write_text("risk,amount\n")
    assert "no rows" in run(FIT, 1)
    pd.DataFrame(np.eye(2, 2001)).add_prefix("x").assign(risk="a").to_csv("past.csv", index=False)
    assert "2,001 columns to learn from, and needs from 1 to 2,000" in run(FIT, 1)


def test_two_runs_on_one_directory(run):
    with locked("model"):
        assert "another run is using this directory" in run(FIT, 1)
        run(SCORE)


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [(KeyboardInterrupt(), 130, "interrupted"), (OSError(errno.ENOSPC, "No space"), 1, "No space")],
)
def test_a_fault_while_writing_leaves_earlier_results(run, monkeypatch, fault, status, message):
    def fail(descriptor):
        raise fault

    shutil.copy("clean.csv", "out.csv")
    before = model_files()
    monkeypatch.setattr(os, "fsync", fail)
    assert message in run(FIT, status) and message in run(f"{SCORE} --epsilon=1", status)
    assert model_files() == before and read("out.csv").equals(read("clean.csv"))


def test_a_kill_while_writing_loses_nothing(run):
    before = model_files()
    script = f"""
import os, sys
from dam_ibp.cli.credal import main
assert main(["--help"]) == 0 and not {{"numpy", "sklearn"}} & set(sys.modules)
import dam_ibp.credal.evaluate_file, dam_ibp.credal.fit_file, dam_ibp.report.credal
assert "tensorflow" not in sys.modules
replace = os.replace
os.replace = lambda a, b: os.kill(os.getpid(), 9) if b.suffix == ".json" else replace(a, b)
main({FIT.split()})
"""
    environment = os.environ | {"PYTHONPATH": str(Path(credal.__file__).parents[2])}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == -9
    assert before.items() < model_files().items()
    run(f"{FIT} {ROLES}")
    assert model_files() == before


def test_boosting_needs_the_past_rows(run):
    assert "as --past" in run(f"{EVALUATE} --past= --report=out.html")
    assert json.loads(Path("out.json").read_text())["auac_boosting"] is None
    edit("past.csv", lambda table: table[table.risk == "good"])
    assert 'past.csv: has no row of class "bad"' in run(EVALUATE, 1)


def test_a_model_saved_from_python_works_in_the_commands(run, make_loans):
    credal.save(credal.CredalClassifier().fit(*make_loans(200, 0)), "model")
    assert "none was held out" in run(SCORE)
    assert "--label" in run(EVALUATE, 1)
    run(f"{EVALUATE} --label=risk --report=out.html")
