import logging

import pytest

from dam_ibp.data.example_file import ExampleFile, ExampleFormat
from dam_ibp.data.labels import NLI_LABELS, infer_labels
from dam_ibp.files.errors import InputError


@pytest.fixture
def file_with(tmp_path):
    def write(labels):
        path = tmp_path / "pairs.csv"
        path.write_text("premise,hypothesis,label\n" + "".join(f"a,b,{x}\n" for x in labels))
        return path

    return write


@pytest.mark.parametrize(
    ("written", "inferred"),
    [
        (["Neutral", "CONTRADICTION", "-", "entailment"], NLI_LABELS),
        (["2", "0", "-1", "1.0"], NLI_LABELS),
        (["contradiction", "entailment"], ("entailment", "contradiction")),
        (["1", "0"], ("0", "1")),
        (["10", "9", "1"], ("1", "9", "10")),
        (["Yes", "yes", "Yes", "no"], ("no", "Yes")),
    ],
)
def test_labels_and_their_order(file_with, written, inferred):
    assert infer_labels(file_with(written), ExampleFormat()) == inferred
    assert infer_labels(file_with(written[::-1]), ExampleFormat()) == inferred


def test_a_rare_label_is_a_typo_unless_it_is_named(file_with):
    path = file_with(["yes", "no"] * 500 + ["yse"])
    labels = infer_labels(path, ExampleFormat())
    assert labels == ("no", "yes")
    with pytest.raises(InputError, match=r'line 1002: label "yse".*--labels'):
        list(ExampleFile(path, ExampleFormat(labels=labels)))
    assert infer_labels(path, ExampleFormat(labels=("yse", *labels))) == ("yse", "no", "yes")


def test_a_likely_typo_in_a_small_file_gets_a_warning(file_with, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("dam_ibp"), "propagate", True)
    infer_labels(file_with(["entailment", "not_entailment"]), ExampleFormat())
    assert not caplog.text
    infer_labels(file_with([*NLI_LABELS, "entailmnet"]), ExampleFormat())
    assert "'entailmnet' is taken as a class" in caplog.text


@pytest.mark.parametrize(
    ("written", "cause"),
    [(["yes", "YES"], "it has only"), (["-"], "it has none"), (range(1001), "--label_column")],
)
def test_labels_that_cannot_be_trained_on(file_with, written, cause):
    with pytest.raises(InputError, match=cause):
        infer_labels(file_with(written), ExampleFormat())
