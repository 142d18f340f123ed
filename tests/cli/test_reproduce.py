import json
import shutil

import pytest

import dam_ibp
from dam_ibp.cli import reproduce, train
from dam_ibp.models import storage
from dam_ibp.reproduce import controls
from tests import toy

PUBLISHED = toy.ROOT / "docs" / "tables"


def test_rows_are_trained_measured_and_not_run_again(tmp_path, capsys):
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
    assert f"| SNLI: IBP | {100 * row['ibp']['accuracy']:.1f} (" in page and "45,674" in page

    shutil.rmtree(out / "models")
    assert reproduce.main(flags) == 0
    assert not (out / "models").exists()
    assert reproduce.main([*flags[:4], "--profile=paper"]) == 1
    assert "another --profile" in capsys.readouterr().err


def test_the_published_tables_are_those_of_the_published_rows(tmp_path):
    shutil.copytree(PUBLISHED / "rows", tmp_path / "rows")
    assert reproduce.main([f"--out={tmp_path}", "--rows=snli_standard"]) == 0
    assert (tmp_path / "README.md").read_text() == (PUBLISHED / "README.md").read_text()


@pytest.mark.parametrize(("model", "name"), [(None, "snli_certified"), ("shipped_ibp", "snli_ibp")])
def test_the_shipped_models_are_the_ones_measured(model, name):
    row = json.loads((PUBLISHED / "rows" / f"{name}.json").read_text())
    assert storage.load(model).fingerprint() == row["model_sha256"]


def test_the_papers_protocol_runs(tmp_path):
    toy.write_corpora(tmp_path)
    (glove := tmp_path / "glove.txt").write_text("dog 1 0 2\nThe 0 1 1\n. . . 1 1 1\n")
    flags = [
        "--flagfile=flags/paper/mnli_ibp.cfg",
        f"--data_dir={tmp_path}",
        f"--embeddings={glove}",
    ]
    assert (
        train.main([*flags, "--steps=4", "--phase_in_steps=3", f"--model_dir={tmp_path / 'm'}"])
        == 0
    )
    glove.unlink()
    assert storage.load(tmp_path / "m").vectors.size == 3


@pytest.mark.parametrize("name", ["constant", "hypothesis_only", "word_count"])
def test_a_controls_verdict_is_what_exhaustive_search_finds(name):
    given = toy.LABELS if name == "constant" else dam_ibp.load(toy.SAVED / "model_v1")
    control = getattr(controls, name)(given)
    results = dam_ibp.search(control.logits, [row[:2] for row in toy.task(4)], verifier="oracle")
    # A search that has seen every reduction lower the confidence still says "incomplete".
    assert {r.reason for r in results} == {"incomplete" if control.verdict == "proved" else "tie"}
