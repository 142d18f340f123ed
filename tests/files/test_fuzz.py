"""Short seeded runs. Set DAM_IBP_FUZZ to a number of examples for a longer one."""

import contextlib
import io
import math
import os

import openpyxl
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from dam_ibp.credal.tables.dates import DATES
from dam_ibp.credal.tables.numbers import NUMBERS
from dam_ibp.files.errors import InputError
from dam_ibp.files.table import open_table

HEADER = ("premise", "hypothesis", "label")
PIECES = [*'\t,;|"\n\r {}[]:\\\x00\x1a\ufeffaé1', *HEADER, '{"a":', '[{"a":1}', "sep=", '""']

fuzz = settings(max_examples=int(os.environ.get("DAM_IBP_FUZZ", 100)))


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
    st.lists(st.sampled_from([*"019.,-+/:e $%()\u00a0\u0663", "2024", "12", "May"])).map("".join)
)
def test_any_cell_gives_finite_values_or_none(cell):
    assert all(
        map(math.isfinite, [*NUMBERS.readings(cell).values(), *DATES.readings(cell).values()])
    )
