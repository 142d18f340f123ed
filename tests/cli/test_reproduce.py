import json
import shutil

import pytest

import dam_ibp
from dam_ibp.cli import command, reproduce, train, train_flags
from dam_ibp.models import storage
from dam_ibp.report import paper
from dam_ibp.reproduce import controls, measure
from tests import toy

PUBLISHED = toy.ROOT / "docs" / "tables"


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
    page = (out / "README.md").read_text()
    assert f" | 18.36 | {100 * row['ibp']['accuracy']:.1f} (" in page and "45,674" in page
    assert row["processor"] and f"| {row['processor']} |" in page

    shutil.rmtree(out / "models")
    assert reproduce.main(flags) == 0
    assert not (out / "models").exists()
    assert reproduce.main([*flags[:4], "--profile=paper"]) == 1
    assert "another --profile" in capsys.readouterr().err


def test_the_published_tables_are_those_of_the_published_rows(tmp_path):
    shutil.copytree(PUBLISHED / "rows", tmp_path / "rows")
    assert reproduce.main([f"--out={tmp_path}", "--rows=snli_standard"]) == 0
    assert (tmp_path / "README.md").read_text() == (PUBLISHED / "README.md").read_text()


def test_a_row_of_format_1_is_still_shown(tmp_path):
    row = json.loads((PUBLISHED / "rows" / "mnli_entropy.json").read_text())
    del row["commit"], row["processor"]
    assert "certified_by_class" not in row["ibp"]
    (tmp_path / "rows").mkdir()
    (tmp_path / "rows" / "mnli_entropy.json").write_text(json.dumps(row | {"format_version": 1}))
    assert reproduce.main([f"--out={tmp_path}", "--rows=mnli_entropy"]) == 0
    assert "| MNLI: Entropy regularisation | 0.1 (" in (tmp_path / "README.md").read_text()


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
        assert lengths == ((1, 1e3, 1e4, 1e5, 1e6) if method == "ibp" else (0,))


@pytest.mark.parametrize(("model", "name"), [(None, "snli_certified"), ("shipped_ibp", "snli_ibp")])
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
    results = dam_ibp.search(control.logits, [row[:2] for row in toy.task(4)], verifier="oracle")
    # A search that has seen every reduction lower the confidence still says "incomplete".
    assert {r.reason for r in results} == {"incomplete" if control.verdict == "proved" else "tie"}
