"""Audits of a tiny transformer, held to transformers itself."""

import csv
import itertools
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import dam_ibp
from dam_ibp.cli import evaluate
from dam_ibp.models import storage
from tests import reference, toy

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

LABELS = ("contradiction", "entailment", "neutral")
TEXTS = [text.capitalize() for text, _ in toy.sentences(24, 6)]


def save(folder, **settings):
    return toy.transformer(folder, LABELS, **settings)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def plain(folder):
    """transformers in float64, one text at a time."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder).double()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    return lambda *texts: model(**tokenizer(*texts, return_tensors="pt")).logits[0].detach().numpy()


def test_single_texts_agree_with_brute_force(folder, plain):
    results = dam_ibp.load(f"hf:{folder}").verify(TEXTS)
    for text, result in zip(TEXTS, results, strict=True):
        full, words = plain(text), text.split()
        np.testing.assert_allclose([result.logits[label] for label in LABELS], full, atol=1e-4)
        reduced = {
            gone: reference.log_odds(plain(" ".join(np.delete(words, gone))), full.argmax())
            for gone in reference.deletions([False] * len(words))
        }
        assert result.verdict == reference.verdict(result.confidence, reduced)
        if result.witness:
            replayed = reference.log_odds(plain(result.witness.text), full.argmax())
            assert result.witness.confidence == pytest.approx(replayed, abs=1e-4)
            assert replayed == pytest.approx(max(reduced.values()), abs=1e-3)
    assert {(r.verdict, r.reason) for r in results} >= {
        ("proved", "exhaustive"),
        ("violated", None),
    }


def test_pairs_and_proofs_where_enumeration_fits(folder, plain):
    model, pair = dam_ibp.load(f"hf:{folder}"), ("A cat sleeps", " ".join(toy.WORDS))
    options = {"side": "hypothesis", "allowed_rise": 99, "budget": 12}
    [one], [two] = (model.verify([pair], max_deletions=k, **options) for k in (1, 2))
    assert (one.verdict, two.verdict, two.reason) == ("proved", "undecided", "budget")
    np.testing.assert_allclose(list(one.logits.values()), plain(*pair), atol=1e-4)


def test_the_command(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = [*((text, "Neutral") for text in TEXTS), ("a " * 39, "neutral"), ("=A dog runs", "")]
    toy.write_pairs(tmp_path / "in.csv", rows, ("review", "label"))
    flags = [f"--model=hf:{folder}", "--input=in.csv"]
    assert evaluate.main(flags) == 1
    assert "line 26: the text has 41 of the model's tokens" in capsys.readouterr().err
    flags += ["--skip_bad_rows", "--summary=s.json", "--output=o.csv", "--report=r.html"]
    assert evaluate.main([*flags, "--max_violated=0.1"]) == 3
    summary = json.loads((tmp_path / "s.json").read_text())
    table = list(csv.DictReader((tmp_path / "o.csv").read_text().splitlines()))
    assert (summary["side"], summary["budget"], table[-1]["text"]) == ("text", 200, "'=A dog runs")
    assert summary["mean_rise"] == pytest.approx(np.mean([float(r["rise"] or 0) for r in table]))
    page = (tmp_path / "r.html").read_text()
    assert all(part in page for part in (f"hf:{folder}", "<del>", "can go", "Occurrences"))
    # Nothing rises so far, and yet the skipped row counts.
    gates = [evaluate.main([*flags, "--allowed_rise=99", f"--max_violated={s}"]) for s in (0, 0.04)]
    assert gates == [3, 0]
    assert evaluate.main([*flags, f"--summary={folder / 'config.json'}"]) == 2


@pytest.mark.parametrize(
    ("labels", "settings"),
    [(("relevant",), {}), (("toxic", "insult"), {"problem_type": "multi_label_classification"})],
)
def test_each_independent_label_agrees_with_brute_force(tmp_path, labels, settings):
    saved = toy.transformer(tmp_path, labels, **settings)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(saved).double()
    tokenizer = transformers.AutoTokenizer.from_pretrained(saved)

    def margin(text, label):
        logits = network(**tokenizer(text, return_tensors="pt")).logits[0]
        return logits[labels.index(label)].item() - (np.log(4) if label == labels[0] else 0)

    classifier = storage.load(f"hf:{saved}")
    classifier.label_by_label(threshold={labels[0]: 0.8})
    results = dam_ibp.Model(classifier).verify(TEXTS[:12])
    assert [(r.row, r.output) for r in results] == list(itertools.product(range(12), labels))
    for result in results:
        label, words = result.output, TEXTS[result.row].split()
        full = margin(" ".join(words), label)
        assert result.logits == pytest.approx({f"not {label}": 0, label: full}, abs=1e-4)
        assert result.prediction == (label if full > 0 else f"not {label}")
        reduced = {
            gone: np.sign(full) * margin(" ".join(np.delete(words, gone)), label)
            for gone in reference.deletions([False] * len(words))
        }
        assert result.verdict == reference.verdict(abs(full), reduced)
        if result.witness:
            replayed = np.sign(full) * margin(result.witness.text, label)
            assert result.witness.confidence == pytest.approx(replayed, abs=1e-4)
    assert {"proved", "violated"} <= {result.verdict for result in results}


def test_a_regression_is_cut_at_the_users_own_score(tmp_path):
    saved = toy.transformer(tmp_path, ["good"], problem_type="regression")
    network = transformers.AutoModelForSequenceClassification.from_pretrained(saved)
    network.classifier.bias.data += 30
    network.save_pretrained(saved)
    pipeline = transformers.pipeline("text-classification", saved)
    for threshold, message in ((None, "regression model.*--threshold"), ("nan", "finite number")):
        with pytest.raises(dam_ibp.InputError, match=message):
            dam_ibp.load(f"hf:{saved}", threshold=threshold)
    with pytest.raises(dam_ibp.InputError, match="regression, whose score is no logit"):
        dam_ibp.search(pipeline, TEXTS, labels=["good"])

    def stars(words):
        return pipeline(" ".join(words))[0]["score"]

    texts = [text.split() for text in TEXTS[:8]]
    cut = np.median(list(map(stars, texts)))
    model = dam_ibp.load(f"hf:{saved}", threshold=cut)
    results = model.verify(TEXTS[:8], property="label", max_deletions=1)
    for words, result in zip(texts, results, strict=True):
        assert result.logits == pytest.approx({"not good": 0, "good": stars(words) - cut}, abs=1e-4)
        left = [np.delete(words, at) for at in range(len(words)) if len(words) > 1]
        flips = any((stars(each) > cut) != (stars(words) > cut) for each in left)
        assert result.verdict == ("violated" if flips else "proved")
    assert {result.verdict for result in results} == {"proved", "violated"}
    other = dam_ibp.load(f"hf:{saved}", threshold="good:0")
    assert other.classifier.fingerprint() != model.classifier.fingerprint()


def test_the_fingerprint_follows_the_contents(folder, tmp_path):
    def fingerprint(path):
        return dam_ibp.load(f"hf:{path}").classifier.fingerprint()

    copy = shutil.copytree(folder, tmp_path / "copy")
    assert fingerprint(copy) == fingerprint(folder)
    shutil.copy(save(tmp_path / "other", pad_token_id=4) / "model.safetensors", copy)
    assert fingerprint(copy) != fingerprint(folder)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"head": "BertModel"}, "no classification head"),
        ({"problem_type": "regression"}, "regression head with several outputs"),
    ],
)
def test_other_heads_are_refused(tmp_path, settings, message):
    with pytest.raises(dam_ibp.InputError, match=message):
        dam_ibp.load(f"hf:{save(tmp_path, **settings)}")


@pytest.mark.parametrize(
    ("lost", "message"),
    [("*", "cannot be loaded"), ("*.safetensors", "safetensors weights"), ("tok*", "tokenizer")],
)
def test_a_folder_that_is_not_whole(folder, tmp_path, lost, message):
    copy = shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns(lost))
    torch.save({}, copy / "pytorch_model.bin")
    with pytest.raises(dam_ibp.InputError, match=message):
        dam_ibp.load(f"hf:{copy}")


def test_without_the_extra_the_message_names_it():
    program = "import sys; sys.modules['torch'] = None; from dam_ibp.cli.evaluate import main;"
    program += "sys.exit(main(['--model=hf:any', '--text=a']) + ('tensorflow' in sys.modules))"
    done = subprocess.run([sys.executable, "-c", program], cwd=toy.ROOT, capture_output=True)
    assert done.returncode == 1 and b"'.[hf]'" in done.stderr and done.stderr.count(b"\n") == 1
