import hashlib
import json
import re
import shutil

import pytest

from dam_ibp.cli import command, evaluate, runtime, train, train_flags
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.models import storage
from dam_ibp.models.dam.storage import save
from dam_ibp.models.dam.training.config import METHODS
from tests import toy

MODEL = f"--model_dir={toy.SAVED / 'model_v1'}"


def test_every_output(tmp_path, capsys):
    rows = [(*row, f"case-{n}") for n, row in enumerate(toy.task(30))]
    rows[1:3] = [(" ", "empty", "neutral", "bad"), ("<b>a dog</b>", "a dog", "-", "<i>")]
    pairs = toy.write_pairs(tmp_path / "in.csv", rows, ("premise", "hypothesis", "label", "key"))
    files = [f"--{name}={tmp_path / name}" for name in ("output", "summary", "report")]
    assert (
        evaluate.main([MODEL, f"--input={pairs}", "--id_column=key", "--skip_bad_rows", *files])
        == 0
    )
    assert "line 3: the premise is empty" in capsys.readouterr().err

    records = [json.loads(line) for line in (tmp_path / "output").read_text().splitlines()]
    assert [(r["row"], r["id"]) for r in records[:3]] == [(0, "case-0"), (2, "<i>"), (3, "case-3")]
    fields = "row premise_tokens hypothesis_tokens label prediction logits probability confidence"
    fields += " verdict reason upper_bound witness"
    assert list(records[0])[:12] == fields.split()
    summary = json.loads((tmp_path / "summary").read_text())
    certified = sum(r["verdict"] == "proved" and r["label"] == r["prediction"] for r in records)
    wanted = {
        "pairs": 29,
        "unlabelled": 1,
        "skipped_rows": 1,
        "certified_accuracy": certified / 28,
        "verifier": "complete",
        "input_sha256": hashlib.sha256(pairs.read_bytes()).hexdigest(),
        "model_sha256": storage.load(toy.SAVED / "model_v1").fingerprint(),
    }
    assert {name: summary[name] for name in wanted} == wanted


def test_markup_in_a_witness_stays_text(tmp_path):
    rows = [(f"<u>{p}</u>", h, label, "<i>") for p, h, label in toy.task(12)]
    pairs = toy.write_pairs(tmp_path / "in.csv", rows, ("premise", "hypothesis", "label", "key"))
    page = tmp_path / "report.html"
    flags = [f"--input={pairs}", "--id_column=key", "--side=hypothesis", f"--report={page}"]
    assert evaluate.main([MODEL, *flags]) == 0
    for tag in "ui":
        assert f"&lt;{tag}&gt;" in page.read_text() and f"<{tag}>" not in page.read_text()


def test_proofs_of_wrong_predictions_are_counted_apart(tmp_path, capsys):
    pairs = toy.write_pairs(tmp_path / "in.csv", [("dog", "a dog", label) for label in toy.LABELS])
    assert evaluate.main([MODEL, f"--input={pairs}", f"--report={tmp_path / 'r.html'}"]) == 0
    shown = capsys.readouterr().out
    assert shown.count("proved but wrong:") == 2 and re.search(r"proved but wrong +2", shown)
    page = (tmp_path / "r.html").read_text()
    assert "Proved but wrong <b>66.7%" in page and "It does not promise" in page


def test_a_script_without_spaces_is_never_proved(capsys):
    assert evaluate.main([MODEL, "--premise=一只狗在海边跑", "--hypothesis=动物在外面"]) == 0
    assert "its words have no spaces" in capsys.readouterr().out
    assert tokenize("หมา\u200bวิ่ง") == ["หมา", "วิ่ง"]


def test_no_output_replaces_the_model(tmp_path):
    model = shutil.copytree(toy.SAVED / "model_v1", tmp_path / "model")
    flags = [f"--model_dir={model}", "--premise=a", "--hypothesis=b", "--verifier=none"]
    for name, code in (("model.json", 2), ("vectors/index.json", 2), ("mine.json", 0)):
        assert evaluate.main([*flags, f"--summary={model / name}"]) == code
    assert storage.load(model).fingerprint() == storage.load(toy.SAVED / "model_v1").fingerprint()


def test_the_warning_about_cuda_gives_the_cause():
    log = ["I0000 port.cc:153] oneDNN is off", "W0000 loader.cc:64] Could not load libcudart.so.12"]
    warning = runtime.cuda_warning(log)
    assert warning.endswith("\n  Could not load libcudart.so.12") and "oneDNN" not in warning


def test_the_papers_figures_stand_apart_and_change_no_verdict(task_file, tmp_path, capsys):
    def summary(*more):
        flags = [f"--input={task_file}", "--limit=13", f"--summary={tmp_path / 's.json'}"]
        assert evaluate.main([MODEL, "--verifier=ibp", *flags, *more]) == 0
        return json.loads((tmp_path / "s.json").read_text()) | {"seconds": 0}

    added = summary("--paper_metrics")
    assert "By the paper's rule" in capsys.readouterr().out
    assert added.pop("paper")["accuracy"] == pytest.approx(added["accuracy"])
    assert added == summary()


def test_the_gate(tmp_path):
    pairs = toy.write_pairs(
        tmp_path / "in.csv", [*toy.task(9), ("a dog runs", "a dog runs", "neutral")]
    )
    flags = [MODEL, f"--input={pairs}", "--verifier=tight", f"--summary={tmp_path / 's.json'}"]
    assert evaluate.main([*flags, "--min_certified_accuracy=1"]) == 3
    reached = json.loads((tmp_path / "s.json").read_text())["certified_accuracy"]
    assert reached > 0
    assert evaluate.main([*flags, f"--min_certified_accuracy={reached}"]) == 0
    pairs.write_text(pairs.read_text() + "a dog,,neutral\n")
    assert evaluate.main([*flags, f"--min_certified_accuracy={reached}", "--skip_bad_rows"]) == 3


def test_a_model_that_ignores_the_premise_gets_a_warning(task_file, tmp_path, capsys):
    classifier = storage.load(toy.SAVED / "model_v1")
    flags = [f"--input={task_file}", "--verifier=none", "--limit=100"]
    assert evaluate.main([MODEL, *flags]) == 0
    assert not capsys.readouterr().err
    for halves in (classifier.network.compare_first, classifier.network.aggregate_first):
        halves["premise"].kernel.assign(halves["premise"].kernel * 0)
    save(classifier, tmp_path)
    assert (
        evaluate.main([f"--model_dir={tmp_path}", *flags, f"--report={tmp_path / 'r.html'}"]) == 0
    )
    assert "ignores the premise" in capsys.readouterr().err
    assert "ignores the premise" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("main", "line", "code", "message"),
    [
        (evaluate, "", 2, "give one of"),
        (evaluate, "--premise=a", 2, "go together"),
        (evaluate, "--input=good.csv --verifer=ibp", 2, "Did you mean --verifier?"),
        (evaluate, "--input=good.csv --max_deletions=0", 2, "max_deletions"),
        (evaluate, "--input=good.csv --tolerance=nan", 2, "tolerance"),
        (evaluate, "--input=good.csv --output=good.csv", 2, "different files"),
        (evaluate, "--input=good.csv --min_certified_accuracy=63", 2, "from 0 to 1"),
        (evaluate, "--input=good.csv --min_certified_accuracy=0.1 --limit=5", 2, "drop --limit"),
        (evaluate, "--input=good.csv --min_certified_accuracy=0.1 --verifier=beam", 2, "cannot"),
        (evaluate, "--input=bare.csv --min_certified_accuracy=0", 1, "has no labels"),
        (evaluate, "--input=good.csv --summary=good.csv/s.json", 1, "cannot be written"),
        (evaluate, "--input=none.csv", 1, "none.csv"),
        (evaluate, "--input=typo.csv", 1, 'typo.csv, line 2: label "entailmnet" is not one of'),
        (evaluate, "--text=a", 1, "the model reads pairs"),
        (evaluate, "--input=good.csv --device=gpu:99", 1, "no device gpu:99"),
        (evaluate, "--premise= --hypothesis=a", 1, "the premise is empty"),
        (evaluate, "--input=good.csv --model_dir=.", 1, "holds no model"),
        (train, "--train_file=good.csv", 2, "--model_dir is required"),
        (train, "--model_dir=m", 1, "nothing to train on"),
        (train, "--model_dir=m --flagfile=flags/nothing.cfg", 1, "no such flagfile"),
        (train, "--model_dir=m --train_file=bare.csv", 1, "bare.csv"),
        (train, "--model_dir=m --train_file=good.csv --validation_file=typo.csv", 1, "line 2"),
        (
            train,
            "--model_dir=m --train_file=good.csv --embeddings=none.txt",
            1,
            "none.txt: cannot be read",
        ),
        (
            train,
            "--model_dir=m --train_file=good.csv --method=ibp --steps=5 --warmup_steps=5",
            1,
            "leaves none",
        ),
        (train, "--model_dir=m --train_file=good.csv --sweep=grid", 1, "no loss weight"),
        (train, "--model_dir=good.csv --train_file=good.csv", 1, "cannot be written"),
    ],
)
def test_bad_input_is_one_clear_message(main, line, code, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    toy.write_pairs(tmp_path / "good.csv", toy.task(20))
    toy.write_pairs(tmp_path / "typo.csv", [("a", "b", "entailmnet")])
    toy.write_pairs(tmp_path / "bare.csv", [("a", "b")], ("premise", "hypothesis"))
    first = MODEL if main is evaluate else "--embeddings=random"
    assert main.main([first, *line.split()]) == code
    error = capsys.readouterr().err.splitlines()[-1]
    assert error.startswith("error: ") and message in error


def read_flagfile(path):
    command.parse(values := train_flags.define(), [f"--flagfile={path}"])
    return train_flags.read(values)


@pytest.mark.parametrize(
    "path",
    sorted((toy.ROOT / "flags").glob("**/?nli_*.cfg")),
    ids=lambda p: f"{p.parent.name}/{p.name}",
)
def test_flagfiles_are_what_their_names_say(path):
    data, config, _ = read_flagfile(path)
    corpus, _, method = path.stem.partition("_")
    assert data.dataset == {"snli": "snli", "mnli": "multi_nli"}[corpus]
    assert method not in METHODS or config.method == method
    stages = config.stages(0)
    warmup, main = stages.get("warmup"), stages[""]
    if path.parent.name == "paper":
        assert (warmup, main.steps, main.late_dropout, main.attack_pairs) == (
            None,
            3_000_000,
            0.2,
            None,
        )
    elif method not in ("standard", "ibp_paper_hinge", "quick") and not config.init_from:
        assert warmup.steps == read_flagfile(path.with_name(f"{corpus}_standard.cfg"))[1].steps
