"""Short seeded runs. Set DAM_IBP_FUZZ to a number of examples for a longer one."""

import contextlib
import csv
import io
import math
import os

import openpyxl
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from dam_ibp.files.dates import DATES
from dam_ibp.files.errors import InputError
from dam_ibp.files.numbers import NUMBERS
from dam_ibp.files.table import open_table

HEADER = ("premise", "hypothesis", "label")
PIECES = [*'\t,;|"\n\r {}[]:\\\x00\x1a\ufeffaé1', *HEADER, '{"a":', '[{"a":1}', "sep=", '""']

fuzz = settings(max_examples=int(os.environ.get("DAM_IBP_FUZZ", 100)))


def rows_of(alphabet):
    cell = st.text(alphabet, max_size=6).map(str.strip)
    return st.lists(st.tuples(cell, cell, st.just("yes")), min_size=1, max_size=5)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "table"


def read_or_refuse(path, content):
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        table = open_table(path, expected=HEADER, on_bad_row=lambda error: None)
        for row in table:
            assert len(row.cells) == len(table.columns)
            "".join(row.cells).encode()


@fuzz
@given(st.binary() | st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode))
def test_any_bytes_give_rows_or_a_message(path, content):
    read_or_refuse(path, content)


@settings(max_examples=fuzz.max_examples // 4)
@given(st.booleans(), st.floats(0, 1, exclude_max=True), st.binary(min_size=1, max_size=4))
def test_a_damaged_binary_file_gives_rows_or_a_message(path, is_workbook, place, noise):
    file = io.BytesIO()
    if is_workbook:
        book = openpyxl.Workbook()
        book.active.append(HEADER)
        book.save(file)
    else:
        parquet.write_table(pyarrow.table({name: ["a", "b"] for name in HEADER}), file)
    file.seek(int(place * len(file.getvalue())))
    file.write(noise)
    read_or_refuse(path, file.getvalue())


@fuzz
@given(
    rows_of('ab é日,;|"\n\t'),
    st.sampled_from(",;|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_comes_back(path, rows, separator, encoding, quoting):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([HEADER, *rows])
    try:
        assert [row.cells for row in open_table(path, expected=HEADER)] == rows
    except InputError as error:
        # Lines that are each a whole row are just what two stray quotes leave.
        assert "hides the rows" in str(error)
        assert any(separator in cell and "\n" in "".join(row) for row in rows for cell in row)


@fuzz
@given(rows_of('a ,"'))
def test_quotes_never_cost_an_unquoted_tsv_a_row_or_a_letter(path, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in [HEADER, *rows]))

    def letters(rows):
        return [[cell.replace('"', "").strip() for cell in row] for row in rows]

    assert letters(row.cells for row in open_table(path, expected=HEADER)) == letters(rows)


@fuzz
@given(
    st.lists(st.sampled_from([*"019.,-+/:e $%()\u00a0\u0663", "2024", "12", "May"])).map("".join)
)
def test_any_cell_gives_finite_values_or_none(cell):
    assert all(
        map(math.isfinite, [*NUMBERS.readings(cell).values(), *DATES.readings(cell).values()])
    )
