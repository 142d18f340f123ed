import pytest

from dam_ibp.data import substitutes
from dam_ibp.data.substitutes import Substitutes
from dam_ibp.files.errors import InputError


def read(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "table.csv").write_text(text, encoding)
    return Substitutes.of(path)


def test_a_file_as_a_spreadsheet_saves_it_equals_the_mapping(tmp_path):
    text = (
        "My words\r\nReplacement;note;Word\r\nfine;;good\r\n;;\r\n nice ;x;good\r\nnull;;none\r\n"
    )
    table = Substitutes.of({"none": "null", "good": ["nice", "fine"]})
    assert read(tmp_path, text, "utf-16").sha256 == table.sha256


def test_letter_case_and_punctuation_are_kept():
    table = Substitutes.of({"good": "fine", "Paris": "Rome", "don't": "do not", "a": "the"})
    text = '"Good" (GOOD), goods; A paris, Paris. Don\N{RIGHT SINGLE QUOTATION MARK}t!'
    found = [(text[start:end], new) for start, end, (new,) in table.found_in(text)]
    assert found[:3] == [("Good", "Fine"), ("GOOD", "FINE"), ("A", "The")]
    assert [new for _, new in found[3:]] == ["rome", "Rome", "Do not"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("word,replacement\na,b\nc,\n", "line 3: has no replacement"),
        ("word,replacement\na,b\nc,d,e\n", "line 3: has 3 cells"),
        ("word,replacement\na,b\nc,d\ne,f\n", "line 4: is past the limit of 2"),
        (f"word,replacement\n{'a' * 101},b\n", "line 2: has a word that is not one line"),
        ("word,synonym\na,b\n", "needs the columns word and replacement, and has word, synonym"),
        ("word,replacement\n", "has no rows"),
    ],
)
def test_a_bad_table_is_one_clear_message(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(substitutes, "MAX_ROWS", 2)
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_a_file_is_read_again_only_once_it_has_changed(tmp_path):
    first = read(tmp_path, "word,replacement\na,b\n")
    assert read(tmp_path, "word,replacement\na,b\n") is first
    assert read(tmp_path, "word,replacement\na,c\n").pairs == [("a", "c")]
