import csv
import json
import pkgutil
import re
import shutil

import numpy as np
import pytest

import dam_ibp
from dam_ibp.cli import command, reproduce, train, train_flags
from dam_ibp.models import storage
from dam_ibp.reproduce import controls, measure, page, paper
from dam_ibp.reproduce.results_table import Measured, ResultsTable
from tests import toy

PUBLISHED = toy.ROOT / "docs" / "tables"


def table(out, name):
    with (out / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return {next(iter(line.values())): line for line in csv.DictReader(file)}


def test_rows_are_trained_measured_and_not_run_again(tmp_path, capsys, eager):
    toy.write_corpora(tmp_path)
    (quick := tmp_path / "quick.cfg").write_text(
        "\n".join([*toy.QUICK, "--steps=10", "--warmup_steps=5"])
    )
    out = tmp_path / "out"
    flags = [f"--out={out}", f"--data_dir={tmp_path}", f"--train_flags={quick}", "--sample=8"]
    flags.append("--rows=snli_standard,snli_ibp,control_hypothesis_only,control_word_count")
    assert reproduce.main(flags) == 0
    row = json.loads((out / "rows" / "snli_ibp.json").read_text())
    assert row["model_sha256"] == storage.load(out / "models" / "snli_ibp").fingerprint()
    assert (row["ibp"]["pairs"], row["beam"]["pairs"], row["timings"]["oracle"]["pairs"]) == (
        40,
        8,
        8,
    )
    assert 10 <= row["ibp"]["hard"]["pairs"] < 40
    text = (out / "README.md").read_text()
    ours, short = (table(out, name)["SNLI: IBP \N{DAGGER}"] for name in ("table_1", "table_3"))
    assert (ours["Verified, paper"], short["Verified, paper"]) == ("18.36", "19.29")
    assert (ours["Pairs"], short["Pairs"]) == ("40", "40") and "45,674" in text
    assert float(ours["Beam"]) == pytest.approx(100 * row["paper"]["beam"])
    assert row["paper"]["accuracy"] == row["ibp"]["accuracy"]
    assert row["processor"] and f"| {row['processor']} |" in text

    model, test = storage.load(out / "models" / "snli_ibp"), measure.TestSet("snli", tmp_path, 8)
    unsearched = measure.Measurer(model, test, tmp_path, 1).by_the_papers_bound()
    assert unsearched == {name: row["paper"][name] for name in unsearched}

    shutil.rmtree(out / "models")
    assert reproduce.main(flags) == 0
    assert not (out / "models").exists()
    assert reproduce.main([*flags[:4], "--profile=paper"]) == 1
    assert "another --profile" in capsys.readouterr().err


def test_a_users_flagfile_gets_a_row_over_several_seeds(tmp_path, capsys, eager):
    toy.write_corpora(tmp_path)
    lines = ["--flagfile=flags/paper/snli_augmentation.cfg", *toy.QUICK, "--steps=2", "--seed=4"]
    lines += ["--batch_size=128", "--sweep=grid", "--sweep_loss_weights=0,1"]
    (mine := tmp_path / "my_way.cfg").write_text("\n".join(lines))
    flags = [f"--out={tmp_path}", f"--data_dir={tmp_path}", f"--rows={mine}", "--sample=4"]
    assert reproduce.main([*flags, "--seeds=2"]) == 0
    assert "2 rows, 4 training runs, at most 8 steps" in capsys.readouterr().err
    seeds = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("rows/*.json"))]
    assert [row["training"]["flags"]["seed"] for row in seeds] == [4, 5]
    line, nll = table(tmp_path, "frontier")["SNLI: my_way"], [r["complete"]["nll"] for r in seeds]
    assert float(line["NLL"]) == pytest.approx(np.mean(nll), abs=1e-4)
    assert 0 < float(line["NLL, sd"]) == pytest.approx(np.std(nll, ddof=1), abs=1e-4)
    assert table(tmp_path, "table_1")["SNLI: my_way"]["Verified, paper"] == "5.09"
    assert (tmp_path / "sweeps.tex").read_text().count("my\\_way") == 4
    assert "curves.svg" in (tmp_path / "README.md").read_text()

    mine.write_text("\n".join([*lines, "--steps=3"]))
    assert reproduce.main(flags) == 1
    assert "--steps was 2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "plan"),
    [
        ("--profile=paper", "12 rows, 92 training runs, at most 276,000,000 steps"),
        ("--rows=snli_ibp_seed2,flags/snli_ibp.cfg --seeds=3", "5 rows, 5 training runs"),
        ("--rows=flags/paper/snli_ibp.cfg,control_constant", "2 rows, 1 training runs"),
    ],
)
def test_the_work_is_counted_beforehand(flags, plan, tmp_path, capsys):
    assert reproduce.main([f"--out={tmp_path}", "--dry_run", *flags.split()]) == 0
    assert plan in capsys.readouterr().out and not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("snli_ipb", "neither a flagfile nor one of snli_standard"),
        ("mine/snli_ibp.cfg", "Rename the flagfile"),
        ("a/mine.cfg,b/mine.cfg", "would both be the row mine"),
        ("flags/text_standard.cfg", "needs a --dataset"),
    ],
)
def test_a_row_that_cannot_be_made_is_refused(rows, cause, tmp_path, capsys):
    assert reproduce.main([f"--out={tmp_path}", f"--rows={rows}"]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("name", ["README.md", "table_1.csv", "runs.tex", "curves.svg"])
def test_a_users_file_in_the_output_folder_is_kept(name, tmp_path, capsys):
    (tmp_path / name).write_text("mine")
    assert reproduce.main([f"--out={tmp_path}", "--rows=snli_standard"]) == 1
    assert f"{name}: is not a file that a study wrote" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_study_owns_only_the_files_that_its_page_links(tmp_path):
    row = json.loads((toy.SAVED / "row_v3.json").read_text())
    for rows in ({"mnli_standard": row}, {}, {"mnli_standard": row}):
        page.write(rows, tmp_path)
        assert (tmp_path / "table_1.csv").exists() == bool(rows)
    (tmp_path / "table_2.csv").write_text("mine")
    with pytest.raises(dam_ibp.InputError, match=r"table_2\.csv"):
        page.write({"mnli_standard": row}, tmp_path)


def test_a_stored_row_without_test_figures_is_listed(tmp_path):
    """Earlier releases made such rows, of a narrow network."""
    row = json.loads((toy.SAVED / "row_v3.json").read_text())
    page.write({"narrow_paper": {key: row[key] for key in ("training", "curve")}}, tmp_path)
    assert list(table(tmp_path, "runs")) == ["narrow_paper"]


def test_a_name_stays_text_in_every_format():
    made = ResultsTable(
        "t", "", "", [{"Model": "a|b_c <i> 5%", "`x`": Measured([1.0, 3.0]), "y": None}]
    )
    assert made.markdown().endswith("| a\\|b_c \\<i> 5% | 2.0 ± 1.4 | \N{EN DASH} |")
    assert "a|b\\_c <i> 5\\% & 2.0 ± 1.4" in made.latex()
    assert list(made.csv_rows()) == [
        ["Model", "x", "x, sd", "y"],
        ["a|b_c <i> 5%", 2, 1.4142, None],
    ]


def test_the_published_tables_are_those_of_the_published_rows_and_flagfiles(tmp_path):
    shutil.copytree(PUBLISHED / "rows", tmp_path / "rows")
    names = ",".join(path.stem for path in tmp_path.glob("rows/*"))
    assert reproduce.main([f"--out={tmp_path}", f"--rows={names}"]) == 0
    for path in (tmp_path / "README.md", *tmp_path.glob("*.csv"), *tmp_path.glob("*.tex")):
        assert path.read_text("utf-8") == (PUBLISHED / path.name).read_text("utf-8"), path.name


@pytest.mark.parametrize(
    ("version", "name"), [(1, "mnli_ibp"), (2, "mnli_ibp"), (3, "mnli_standard")]
)
def test_a_saved_row_of_each_format_is_shown(tmp_path, version, name):
    (tmp_path / "rows").mkdir()
    saved = shutil.copy(toy.SAVED / f"row_v{version}.json", tmp_path / "rows" / f"{name}.json")
    row = json.loads(saved.read_text())
    assert row["format_version"] == version
    assert reproduce.main([f"--out={tmp_path}", f"--rows={name}"]) == 0
    [line] = table(tmp_path, "table_1").values()
    assert float(line["Accuracy"]) == pytest.approx(100 * row["ibp"]["accuracy"])
    strictly = 100 * row["ibp_nofold"]["certified_accuracy"]
    assert float(line["Strictly verified"]) == pytest.approx(strictly)
    assert bool(line["Verified"]) == (version == 3)


def test_a_row_that_an_earlier_default_chose_is_kept(tmp_path):
    (tmp_path / "rows").mkdir()
    shutil.copy(PUBLISHED / "rows" / "snli_entropy.json", tmp_path / "rows" / "mine.json")
    lines = (toy.ROOT / "flags" / "common" / "entropy.cfg").read_text().splitlines()[:3]
    lines += ["--dataset=snli", "--steps=14500", "--warmup_share=0.75862"]
    (mine := tmp_path / "mine.cfg").write_text("\n".join(lines))
    assert reproduce.main([f"--out={tmp_path}", f"--rows={mine}", "--dry_run"]) == 0


def test_the_table_of_equations_names_functions_that_exist():
    text = (toy.ROOT / "docs" / "reproduce.md").read_text("utf-8")
    named = re.findall(r"\[`([\w.]+)`\]\(\.\./([\w/]+)\.py\)", text)
    assert len(named) > 15
    for name, path in named:
        module = path.replace("/", ".")
        assert pkgutil.resolve_name(f"{module}:{name}").__module__ == module


def test_the_classes_share_out_the_certified_accuracy():
    outcomes = [
        ("entailment", "entailment", "proved"),
        ("entailment", "entailment", "proved"),
        ("neutral", "entailment", "proved"),
        ("neutral", "neutral", "undecided"),
        ("contradiction", "contradiction", "proved"),
    ]
    records = [dict(zip(("label", "prediction", "verdict"), o, strict=True)) for o in outcomes]
    assert list(measure.certified_by_class(records).values()) == [0.4, 0, 0.2]


def test_the_papers_sweeps_have_a_phase_in_for_ibp_alone():
    for method in paper.METHODS.keys() - {"standard"}:
        flagfiles = [f"--flagfile=flags/paper/{name}.cfg" for name in (f"snli_{method}", "sweep")]
        command.parse(values := train_flags.define(), flagfiles)
        _, config, sweep = train_flags.read(values)
        lengths = sweep.sweep_phase_in_steps or (config.stages(0)[""].phase_in_steps,)
        assert len(sweep.sweep_loss_weights) == 5
        assert {name: getattr(config, name) for name in paper.RECIPE} == paper.RECIPE
        assert lengths == ((1, 1e3, 1e4, 1e5, 1e6) if method == "ibp" else (0,))


@pytest.mark.parametrize(
    ("model", "name"), [("shipped", "snli_certified"), ("shipped_ibp", "snli_ibp")]
)
def test_the_shipped_models_are_the_ones_measured(model, name):
    row = json.loads((PUBLISHED / "rows" / f"{name}.json").read_text())
    assert storage.load(model).fingerprint() == row["model_sha256"]


def test_the_papers_protocol_runs(tmp_path, eager):
    toy.write_corpora(tmp_path)
    (glove := tmp_path / "glove.txt").write_text("dog 1 0 2\nThe 0 1 1\n. . . 1 1 1\n")
    flags = [
        "--flagfile=flags/paper/mnli_ibp.cfg",
        f"--data_dir={tmp_path}",
        f"--embeddings={glove}",
    ]
    flags += ["--steps=4", "--phase_in_steps=3", f"--model_dir={tmp_path / 'm'}"]
    assert train.main(flags) == 0
    glove.unlink()
    assert storage.load(tmp_path / "m").vectors.size == 3


@pytest.mark.parametrize("name", ["constant", "hypothesis_only", "word_count"])
def test_a_controls_verdict_is_what_exhaustive_search_finds(name):
    given = toy.LABELS if name == "constant" else dam_ibp.load(toy.SAVED / "model_v1")
    control = getattr(controls, name)(given)
    results = dam_ibp.search(
        control.logits, [row[:2] for row in toy.task(4)], verifier="oracle", probabilities=False
    )
    # A search that has seen every reduction lower the confidence still says "incomplete".
    assert {r.reason for r in results} == {"incomplete" if control.verdict == "proved" else "tie"}
