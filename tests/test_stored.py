"""A run or an evaluation that any release left unfinished goes on."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

import dam_ibp
from dam_ibp.cli import evaluate, train
from tests.toy import SAVED

EVALUATE = f"--model_dir={SAVED / 'model_v1'} --input=many.csv --verifier=ibp --output=out.jsonl"


def write_many_pairs():
    """A block of the journal, which is 2,048 pairs, and a few more."""
    header, *rows = (SAVED / "pairs.csv").read_text().splitlines()
    Path("many.csv").write_text("\n".join([header, *(rows[:4] * 512), *rows[4:10]]) + "\n")


@pytest.mark.parametrize(("version", "kept"), [(1, False), (2, False), (3, True), (4, True)])
def test_a_journal_goes_on_and_an_old_one_has_its_proofs_redone(
    version, kept, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_many_pairs()
    saved = gzip.decompress((SAVED / f"journal_v{version}.gz").read_bytes())
    header, *records = map(json.loads, saved.splitlines())
    records[0]["upper_bound"] = -99.0
    records[1] |= {"verdict": "undecided", "reason": "budget"}
    lines = (json.dumps(each) + "\n" for each in (header, *records))
    Path(".out.jsonl.journal").write_text("".join(lines))
    assert evaluate.main(EVALUATE.split()) == 0
    first, second, *rest = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert (first["upper_bound"] == -99, second["reason"], len(rest)) == (kept, "budget", 2052)
    assert first.keys() == second.keys() == rest[-1].keys()


def test_a_version_1_run_goes_on_from_its_checkpoint(tmp_path, capsys):
    """It stopped at step 10 of the 20 that follow the warm-up."""
    run = shutil.copytree(SAVED / "run_v1", tmp_path / "run")
    flags = "--embeddings=random --units=4 --batch_size=16 --method=ibp --steps=30"
    flags += " --warmup_steps=10 --validate_every=10 --threads=1"
    assert (
        train.main([f"--train_file={SAVED / 'pairs.csv'}", f"--model_dir={run}", *flags.split()])
        == 0
    )
    assert json.loads((run / "model.json").read_text())["training"]["steps"] == 20
    [result] = dam_ibp.load(run).predict([("the big old cat runs", "a cat runs")])
    assert list(result.logits.values()) == pytest.approx([0.034219, 0.032371, 0.006271], abs=1e-5)
