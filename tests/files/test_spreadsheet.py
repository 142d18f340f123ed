import pytest

from dam_ibp.files.spreadsheet import safe_cell


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+1", "@SUM(A1)", " =1", "\tx", "\uff1d1"])
def test_a_formula_becomes_text(text):
    assert safe_cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["", "good", "a=b", "<=50K", "-1.5", "+2e-3"])
def test_anything_else_is_unchanged(text):
    assert safe_cell(text) == text


def test_what_a_terminal_would_obey_is_spelt_out():
    assert safe_cell("\x1b[2Jé\x9b\u202e\r\n") == "\\x1b[2Jé\\x9b\\u202e\\r\n"
