"""Runs the manual's commands and examples, on toy data and for a few steps."""

import importlib
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from tests import toy

PAGES = [toy.ROOT / "README.md", *sorted((toy.ROOT / "docs").glob("*.md"))]
COMMAND = re.compile(r"(?:dam-ibp-|python -m dam_ibp\.)(\w+) (.*)")
SENTIMENTS = ("NEGATIVE", "POSITIVE")
SHORTER = {
    "train": "--data_dir=. --steps=6",
    "evaluate": "--data_dir=. --budget=20",
    "reproduce": "--data_dir=. --rows=control_constant",
    "credal": "",
}


def blocks(page, language):
    """A model of the hub gives way to a tiny one with the same labels."""

    def tiny(name):
        folder, labels = ("bert_sst", SENTIMENTS) if "sst" in name[0] else ("bert_nli", toy.LABELS)
        return f"hf:{folder if Path(folder).exists() else toy.transformer(folder, labels)}"

    found = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [re.sub(r"hf:[\w.-]+/[\w.-]+", tiny, block) for block in found]


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy.write_corpora(tmp_path)
    toy.write_pairs(tmp_path / "pairs.csv", toy.task(30))
    shutil.copytree(toy.ROOT / "docs", "docs", ignore=shutil.ignore_patterns("rows"))
    shutil.copytree(toy.SAVED / "model_v1", "trained")
    for split in ("train", "validation", "test"):
        reviews = ["text\tlabel", *["a warm , funny film\tpositive", "too dull\tnegative"] * 10]
        (tmp_path / f"sst2_{split}.tsv").write_text("\n".join(reviews))
    toy.write_pairs(
        tmp_path / "reviews.csv", [row.split("\t") for row in reviews[1:5]], ("text", "label")
    )
    table = pd.DataFrame(
        np.random.default_rng(0).integers(20, 60, (400, 2)), columns=["age", "hours"]
    )
    table["income"] = np.where(table["age"] > 40, ">50K", "<=50K")
    table[:300].to_csv("past.csv", index=False)
    table[300:].to_csv("new.csv", index=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, workplace, eager):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    commands = [match for line in lines if (match := COMMAND.fullmatch(line))]
    for name, flags in (match.groups() for match in commands):
        main = importlib.import_module(f"dam_ibp.cli.{name}").main
        sweep = " --sweep_phase_in_steps=1 --sweep_loss_weights=1" * ("sweep" in flags)
        assert main(shlex.split(f"{flags} {SHORTER[name]}{sweep}", comments=True)) == 0, flags
    tf.config.run_functions_eagerly(False)
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
        assert (page.parent / target).exists(), target
