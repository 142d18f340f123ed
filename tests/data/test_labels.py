import pytest

from dam_ibp.data.example_file import ExampleFile, ExampleFormat
from dam_ibp.data.label_names import is_correct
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
        (["1.000E+00", "0e0"], ("0", "1")),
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


def test_a_likely_typo_in_a_small_file_stops_the_run(file_with):
    assert len(infer_labels(file_with(["entailment", "not_entailment"]), ExampleFormat())) == 2
    with pytest.raises(InputError, match="--rename_labels=entailmnet:entailment"):
        infer_labels(file_with([*NLI_LABELS, "entailmnet"]), ExampleFormat())


def test_single_texts_keep_their_digits(tmp_path):
    (tmp_path / "t.csv").write_text("text,label\na,0\nb,1\nc,2\n")
    assert infer_labels(tmp_path / "t.csv", ExampleFormat()) == ("0", "1", "2")


def test_a_row_of_totals_is_no_class(tmp_path):
    (tmp_path / "t.csv").write_text("text,label\na,0\nb,1\nc,1\nGrand Total,2\n")
    with pytest.raises(InputError, match="ends with a row of totals"):
        infer_labels(tmp_path / "t.csv", ExampleFormat())


def test_a_common_minus_one_must_be_explained_for_training(file_with):
    path = file_with([-1, 0, 1] * 5)
    with pytest.raises(InputError, match="5 of its 15 labels are -1"):
        infer_labels(path, ExampleFormat(skip_bad_rows=True))
    assert infer_labels(path, ExampleFormat(rename_labels="-1:-")) == ("0", "1")
    named = ExampleFormat(rename_labels="-1:bad,0:fair,1:good")
    assert infer_labels(path, named) == ("bad", "fair", "good")
    assert infer_labels(file_with([0, 1] * 20 + [-1]), ExampleFormat()) == ("0", "1")


@pytest.mark.parametrize(
    ("written", "cause"),
    [(["yes", "YES"], "it has only"), (["-"], "it has none"), (range(1001), "--label_column")],
)
def test_labels_that_cannot_be_trained_on(file_with, written, cause):
    with pytest.raises(InputError, match=cause):
        infer_labels(file_with(written), ExampleFormat())


CROSS_ENCODER = ("contradiction", "entailment", "neutral")
SENTIMENT = ("NEGATIVE", "POSITIVE")
UNNAMED = ("LABEL_0", "LABEL_1")


@pytest.fixture
def judged(file_with):
    def open_file(written, classes, **options):
        return ExampleFile(file_with(written.split()), ExampleFormat(**options), classes=classes)

    return open_file


@pytest.mark.parametrize(
    ("written", "classes", "options", "read"),
    [
        ("Neutral entailment", CROSS_ENCODER, {}, "neutral entailment"),
        ("0 2", CROSS_ENCODER, {"labels": NLI_LABELS}, "entailment contradiction"),
        ("positive 0", SENTIMENT, {}, "POSITIVE NEGATIVE"),
        ("1 label_0", UNNAMED, {}, "LABEL_1 LABEL_0"),
        ("pos -1", UNNAMED, {"rename_labels": "POS:label_1, -1:LABEL_0"}, "LABEL_1 LABEL_0"),
        ("no yes", ("no", "yes"), {"rename_labels": "no:yes,yes:no"}, "yes no"),
        ("not_entailment NOT_ENTAILMENT", NLI_LABELS, {}, "not_entailment not_entailment"),
        ("1", NLI_LABELS, {"labels": ("entailment", "non-entailment")}, "non-entailment"),
        ("neutral", ("entailment", "not_entailment"), {}, "neutral"),
    ],
)
def test_labels_for_any_model(judged, written, classes, options, read):
    assert [example.label for example in judged(written, classes, **options)] == read.split()


@pytest.mark.parametrize(
    ("classes", "options", "cause"),
    [
        (NLI_LABELS, {}, "line 2: .* with --rename_labels=contradictory:contradiction,"),
        (UNNAMED, {}, "not one of LABEL_0, LABEL_1. .*--label_column=-"),
        (UNNAMED, {"labels": ("a", "b")}, '--labels names "a", and the model knows LABEL_0'),
        (UNNAMED, {"rename_labels": "contradictory:x"}, 'gives "x", which is not one of'),
        (UNNAMED, {"rename_labels": "LABEL_0"}, "takes OLD:NEW"),
    ],
)
def test_a_mismatch_names_the_way_out(judged, classes, options, cause):
    with pytest.raises(InputError, match=cause):
        list(judged("contradictory", classes, **options))
    assert [each.label for each in judged("contradictory", classes, label_column="-")] == [None]


def test_renaming_merges_classes_for_training(file_with):
    format = ExampleFormat(rename_labels="awful:bad")
    assert infer_labels(file_with(["good", "awful", "bad"]), format) == ("bad", "good")


@pytest.mark.parametrize(
    ("label", "classes", "right"),
    [
        ("not_entailment", CROSS_ENCODER, ["contradiction", "neutral"]),
        ("neutral", ("ENTAILMENT", "NOT_ENTAILMENT"), ["NOT_ENTAILMENT"]),
        ("non_toxic", ("toxic", "non_toxic", "severe"), ["non_toxic"]),
        ("nonsense", ("nonsense", "fine"), ["nonsense"]),
    ],
)
def test_which_predictions_are_right(label, classes, right):
    record = {"label": label, "logits": dict.fromkeys(classes, 0)}
    assert [name for name in classes if is_correct({**record, "prediction": name})] == right
    assert is_correct({"label": None, "prediction": classes[0]}) is None


@pytest.mark.parametrize(
    ("written", "classes", "options", "read"),
    [
        ("1 0", SENTIMENT, {}, "POSITIVE NEGATIVE"),
        ("2 0 1 -1", NLI_LABELS, {}, "contradiction entailment neutral None"),
        ("1 0", ("non-toxic", "toxic"), {}, "toxic non-toxic"),
        ("1 0", ("1", "0"), {}, "1 0"),
        ("-1 1", ("-1", "1"), {}, "-1 1"),
        ("-1 -1", CROSS_ENCODER, {}, "None None"),
        ("-1 1", SENTIMENT, {"rename_labels": "-1:negative"}, "NEGATIVE POSITIVE"),
        ("-1 1", SENTIMENT, {"rename_labels": "-1:-"}, "None POSITIVE"),
    ],
)
def test_integers_whose_meaning_is_clear(judged, written, classes, options, read):
    assert [str(each.label) for each in judged(written, classes, **options)] == read.split()


THREE_SENTIMENTS = ("negative", "neutral", "positive")


@pytest.mark.parametrize(
    ("written", "classes", "options", "cause"),
    [
        ("0 1 2", CROSS_ENCODER, {}, "SNLI and MultiNLI have --labels=entailment,neutral,contra"),
        ("0 1", SENTIMENT[::-1], {}, "that is --labels=POSITIVE,NEGATIVE"),
        ("0 2", ("anger", "fear", "joy"), {}, "that is --labels=anger,fear,joy"),
        ("0 1 1", NLI_LABELS, {}, "--labels=entailment,not_entailment"),
        ("0 1 1", THREE_SENTIMENTS, {}, "--labels=negative,positive"),
        ("1 2", SENTIMENT, {}, "count from 1"),
        ("1 " * 50 + "-1", SENTIMENT, {}, "1 of its 51 labels are -1"),
        ("1 0 -1", THREE_SENTIMENTS, {"labels": THREE_SENTIMENTS}, "labels are -1"),
        ("1 0 -1", THREE_SENTIMENTS, {"rename_labels": "-1:negative"}, "-1 and 0 would both"),
    ],
)
def test_other_integers_stop_the_run_at_its_first_row(judged, written, classes, options, cause):
    with pytest.raises(InputError, match=cause):
        next(iter(judged(written, classes, skip_bad_rows=True, **options)))


def test_the_caller_may_know_who_chose_the_order(file_with, logged):
    path, labels = file_with([1, 0]), ("refund", "login")
    source = ExampleFile(path, classes=labels, order_given=True)
    assert [each.label for each in source] == [each.label for each in source] == ["login", "refund"]
    assert logged.text.count("taking 0 for refund, 1 for login.") == 1
    with pytest.raises(InputError, match="nothing says which class is which"):
        list(ExampleFile(path, ExampleFormat(labels=labels), order_given=False))


@pytest.mark.parametrize(
    ("columns", "cells", "named"),
    [
        ("label_source,verdict", "web,NEUTRAL", "verdict"),
        ("n,Human judgment", "1,yes", "'Human judgment'"),
        ("n,notes", "1,fine", None),
    ],
)
def test_a_likely_label_column_is_pointed_out(tmp_path, logged, columns, cells, named):
    (tmp_path / "t.csv").write_text(f"premise,hypothesis,{columns}\na,b,{cells}\n")
    assert not ExampleFile(tmp_path / "t.csv", classes=NLI_LABELS).has_labels
    assert f"--label_column={named}." in logged.text if named else not logged.text
