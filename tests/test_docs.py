"""Runs the README as typed, and the manual's commands on toy data and for a few steps."""

import importlib
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from dam_ibp.cli import command, evaluate, evaluate_flags, train_flags
from dam_ibp.verify import decide
from dam_ibp.verify.options import Options
from tests import toy

README, PAGES = toy.ROOT / "README.md", sorted((toy.ROOT / "docs").glob("*.md"))
OTHERS = [toy.ROOT / "CHANGELOG.md", toy.ROOT / "dam_ibp/models/shipped/README.md"]
COMMAND = re.compile(r"(?:dam-ibp-|python -m dam_ibp\.)(\w+) (.*)")
# These install, or serve until they are stopped.
NOT_OURS = ("pip ", "make ", "tensorboard ", "dask ", "#")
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
    toy.write_pairs(tmp_path / "validation.csv", toy.task(120, seed=1))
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


def lines_of(blocks):
    return list(filter(None, "".join(blocks).replace("\\\n", " ").splitlines()))


def test_the_readme_prints_what_it_says(capsys):
    block = r"^```(sh|python)\n([^`]*(?:`[^`]+)*?)^```\n(?:```text\n([^`]*)^```)?"
    found = re.findall(block, README.read_text(), re.MULTILINE)
    shown = [each for each in found if not each[1].startswith(NOT_OURS)]
    assert len(shown) == README.read_text().count("```text") > 3
    for language, code, printed in shown:
        if language == "python":
            exec(code, {})
        else:
            program, *flags = shlex.split(code.replace("\\\n", " "))
            assert (program, evaluate.main(flags)) == ("dam-ibp-evaluate", 0)
        assert capsys.readouterr().out.strip() == printed.strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_of_long_runs_have_valid_flags(page):
    """They stand in text blocks, as they need whole corpora or hours."""
    found = re.findall(r"^```text\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    for name, flags in (
        match.groups() for match in filter(None, map(COMMAND.fullmatch, lines_of(found)))
    ):
        module = {"evaluate": evaluate_flags, "train": train_flags}.get(name)
        if module:
            values = module.define()
            if module is train_flags:
                train_flags.define_teaching(values)
            assert not command.parse(values, shlex.split(flags, comments=True))
            module.read(values)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, workplace, eager):
    for line in lines_of(blocks(page, "sh")):
        if line.startswith(NOT_OURS):
            continue
        match = COMMAND.fullmatch(line)
        assert match, f"no test runs this line: {line}"
        name, flags = match.groups()
        main = importlib.import_module(f"dam_ibp.cli.{name}").main
        sweep = " --sweep_phase_in_steps=1 --sweep_loss_weights=1" * ("sweep" in flags)
        assert main(shlex.split(f"{flags} {SHORTER[name]}{sweep}", comments=True)) == 0, flags
    tf.config.run_functions_eagerly(False)
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)


@pytest.mark.parametrize("page", [README, *OTHERS, *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{target}#{anchor}"


def test_the_question_of_the_architecture_page_gets_verdicts(monkeypatch):
    names = {}
    exec(blocks(toy.ROOT / "docs/architecture.md", "python")[0], names)
    monkeypatch.setitem(decide.QUESTIONS, "label", names["stays_ahead"])
    for lead, verdict in ((2.1, "violated"), (2.3, "proved")):
        encoded = toy.Tabled(3, lambda keep, lead=lead: [lead + keep.sum() - 1, 0])
        assert decide.decide(encoded, Options(property="label")).verdict == verdict
