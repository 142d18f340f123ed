import hashlib
import json
import subprocess
import sys

import pytest

from dam_ibp.data.example_file import ExampleFile, ExampleFormat
from dam_ibp.data.examples import SINGLE, Example
from dam_ibp.data.labels import NLI_LABELS
from dam_ibp.files.errors import InputError

HEADER = "premise,hypothesis,label\n"


@pytest.fixture
def pairs(tmp_path):
    def write_and_open(text, labels=NLI_LABELS, **options):
        (tmp_path / "pairs.csv").write_text(text, encoding="utf-8")
        return ExampleFile(tmp_path / "pairs.csv", ExampleFormat(labels=labels, **options))

    return write_and_open


def test_usual_column_names_are_found(pairs):
    source = pairs("Label,Sentence 2,SENTENCE1,gold_label\nx,NA,null,neutral\n")
    assert list(source) == list(source) == [Example(("null", "NA"), "neutral")]


def test_named_columns_win_and_labels_are_optional(pairs):
    source = pairs(
        "key,premise,text,hypothesis\n007,a,b,c\n", premise_column="Text", id_column="key"
    )
    assert list(source) == [Example(("b", "c"), None, "007")]
    assert not source.has_labels


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("premis,hypothesis\na,b\n", {}, 'Is it "premis".*--premise_column'),
        (HEADER, {"label_column": "class"}, 'no column "class". Its columns are premise, hyp'),
        (HEADER, {"premise_column": "hypothesis"}, "the same column"),
        (HEADER, {"labels": ("yes", "YES")}, "repeated label"),
        (HEADER, {}, "has no pairs"),
        (HEADER + "a,b,c\n", {"skip_bad_rows": True}, "only bad rows.*line 2"),
    ],
)
def test_a_file_without_pairs_says_why(pairs, text, options, cause):
    with pytest.raises(InputError, match=cause):
        list(pairs(text, **options))


@pytest.mark.parametrize(
    ("labels", "written", "read"),
    [
        (NLI_LABELS, [" NEUTRAL ", "neutral.", "1", "1.0"], ["neutral"] * 4),
        (NLI_LABELS, ["-", "-1", "-1.0", ""], [None] * 4),
        (("Not Entailed", "yes"), ["not_entailed", "0"], ["Not Entailed"] * 2),
        (("2", "1"), ["1", "2"], ["1", "2"]),
        (("-1", "1"), ["-1", "-"], ["-1", None]),
        ((), ["Maybe", "0", "-"], ["Maybe", "0", None]),
    ],
)
def test_labels_come_back_in_their_own_spelling(pairs, labels, written, read):
    source = pairs(HEADER + "".join(f"a,b,{label}\n" for label in written), labels)
    assert [pair.label for pair in source] == read
    assert source.unlabelled == read.count(None)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,b,entailmnet", 'label "entailmnet" is not one of entailment, neutral, contradiction'),
        ("a,b,3", "--labels"),
        (" ,b,0", "the premise is empty"),
        ("a,\u200b\x07,0", "the hypothesis is empty"),
        pytest.param("!" * 1025 + ",b,0", "the premise has 1,025 tokens", id="long"),
        ("a,b", "has 2 cells"),
        ("a,b,c,0", "has 4 cells"),
    ],
)
def test_a_bad_row_stops_the_reading_or_is_counted(pairs, row, cause):
    text = f"{HEADER}a,b,0\n\n{row}\nc,d,0\n"
    with pytest.raises(InputError, match=f"pairs.csv, line 4: .*{cause}.*--skip_bad_rows"):
        list(pairs(text))
    source = pairs(text, skip_bad_rows=True)
    for _ in range(2):
        assert [pair.row for pair in source] == [0, 2]
        assert source.skipped == 1
        assert cause in source.skipped_examples[0]


def test_counts_are_those_of_the_latest_full_pass(pairs):
    source = pairs(HEADER + "a,b,-\n" + "a,,0\n" * 50, skip_bad_rows=True)
    list(source)
    next(iter(source))
    assert (source.skipped, len(source.skipped_examples), source.unlabelled) == (50, 5, 1)


def test_a_reader_that_stops_early_still_shows_what_it_skipped(pairs):
    source = pairs(HEADER + "a,,0\na,b,0\n,b,0\n", skip_bad_rows=True)
    next(iter(source))
    assert ["line 2" in text for text in source.skipped_examples] == [True]


@pytest.mark.parametrize(
    "value", [["A", "dog"], [101, 7], {"0": "A dog"}, [["a"]], "['A', \"dog's\"]", "['A' 'b']"]
)
def test_a_list_of_tokens_is_not_a_sentence(pairs, value):
    with pytest.raises(InputError, match="line 1: the premise is a list or a mapping"):
        list(pairs(json.dumps({"premise": value, "hypothesis": "b"})))


@pytest.mark.parametrize("text", ["[laughs]", "[1]", '["No," he said]', "{sic}"])
def test_brackets_alone_do_not_make_a_list(pairs, text):
    assert next(iter(pairs(json.dumps({"premise": text, "hypothesis": "b"})))).texts[0] == text


def test_later_settings_name_a_journal_only_when_they_are_set():
    assert ExampleFormat().identity().endswith("labels=(), skip_bad_rows=False)")
    assert "rename_labels='a:b'" in ExampleFormat(rename_labels="a:b").identity()


def test_a_row_may_stop_short_of_columns_that_are_not_used(pairs):
    assert list(pairs("label,premise,hypothesis,notes\n0,a,b\n")) == [
        Example(("a", "b"), "entailment")
    ]


@pytest.mark.parametrize(
    ("name", "cell"), [("Query", "rain"), ("text_pair", "Yes."), ("lead", "It rained all day.")]
)
def test_a_second_text_is_never_dropped_silently(pairs, tmp_path, name, cell):
    text = f"{name},text\n{cell},It was wet.\n"
    with pytest.raises(InputError, match=f"--premise_column={name} --hypothesis_column=text"):
        list(pairs(text))
    both = pairs(text, premise_column=name, hypothesis_column="text")
    assert [each.texts for each in both] == [(cell, "It was wet.")]
    for one in (pairs(text, text_column="text"), ExampleFile(tmp_path / "pairs.csv", None, SINGLE)):
        assert [each.texts for each in one] == [("It was wet.",)]


def test_ids_and_notes_are_no_second_text_unless_the_model_judges_pairs(pairs, tmp_path):
    assert len(list(pairs("id,text,city,notes\nab-cd-ef,Fine.,New York,checked by Ann\n"))) == 1
    with pytest.raises(InputError, match="two columns of text"):
        list(ExampleFile(tmp_path / "pairs.csv", classes=NLI_LABELS))


def test_a_file_with_no_header_says_how_to_name_its_columns(pairs):
    with pytest.raises(InputError, match=r"no header.*--columns=label,text"):
        pairs("ham\tSee you\nspam\tWin now\n")
    named = pairs("ham\tSee you\n", labels=(), columns=("label", "text"))
    assert list(named) == [Example(("See you",), "ham")]


def test_an_error_spells_out_the_line_break_that_it_quotes(pairs):
    with pytest.raises(InputError, match=r"Its columns are a\\nb, \\x1b\[2J\."):
        pairs('"a\nb",\x1b[2J\n1,2\n')


def test_a_check_finds_bad_rows_within_the_limit_and_judges_no_label(pairs):
    text = f"{HEADER}a,b,typo\na,b,c,d\n"
    pairs(text).check(limit=1)
    pairs(text, skip_bad_rows=True).check()
    with pytest.raises(InputError, match="line 3: has 4 cells"):
        pairs(text).check()


def test_the_fingerprint_is_the_hash_of_the_file(pairs):
    assert pairs(HEADER).fingerprint() == hashlib.sha256(HEADER.encode()).hexdigest()


def test_the_corpora_read_as_they_are_distributed(real_data):
    paths = sorted((real_data / "formats").iterdir())
    assert paths
    for path in paths:
        read = list(ExampleFile(path, ExampleFormat(labels=NLI_LABELS)))
        assert len(read) == len(path.read_bytes().splitlines()) - (path.suffix != ".jsonl")
        assert not any(pair.texts[0].startswith("( ") for pair in read)


def test_importing_the_readers_and_the_report_loads_nothing_heavy():
    heavy = {"tensorflow", "pandas", "pyarrow", "openpyxl", "matplotlib", "scipy"}
    code = "import sys, dam_ibp.data.corpora, dam_ibp.report.verification; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
