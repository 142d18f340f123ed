import csv

import pytest

from dam_ibp.files.spreadsheet import safe_cell, write_csv


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+1", "@SUM(A1)", " =1", "\tx", "\uff1d1"])
def test_a_formula_becomes_text(text):
    assert safe_cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["", "good", "a=b", "<=50K", "-1.5", "+2e-3"])
def test_anything_else_is_unchanged(text):
    assert safe_cell(text) == text


def test_what_a_terminal_would_obey_is_spelt_out():
    assert safe_cell("\x1b[2Jé\x9b\u202e\r\n") == "\\x1b[2Jé\\x9b\\u202e\\r\n"


@pytest.mark.parametrize("written", ",\t")
@pytest.mark.parametrize("split_at", ",;\t")
def test_no_separator_uncovers_a_formula(tmp_path, written, split_at):
    texts = ["good;=A1;bad", "x\t@SUM(A1)", "one\n+A2", "so, =2*3", 'a;"=A3', "=A4"]
    write_csv(tmp_path / "out", [(row, text) for row, text in enumerate(texts)], written)
    with (tmp_path / "out").open(newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=split_at) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "@"))]


def test_other_cells_are_written_as_they_are(tmp_path):
    write_csv(tmp_path / "out", [("row", "text"), (-1.5, None), (2, "slow; dull"), (3, "a, -b")])
    assert (
        tmp_path / "out"
    ).read_bytes() == b'row,text\r\n-1.5,\r\n2,"slow; dull"\r\n3,"a, -b"\r\n'
