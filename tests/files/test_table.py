import codecs
import csv
import datetime
import gzip
import io
import json
import os
import tracemalloc
import zipfile

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from dam_ibp.files import grid
from dam_ibp.files.errors import InputError
from dam_ibp.files.grid import MAX_COLUMNS
from dam_ibp.files.table import open_table
from dam_ibp.files.text import MAX_BLANK_LINES, MAX_LINE

HEADER = ("premise", "hypothesis", "label")
ROWS = [
    ("A man, tired, sleeps.", "NA", "neutral"),
    ('"Stop," she said.', "null", "contradiction"),
    ("Two dogs run; one barks.", "It\u2019s a café.", "entailment"),
]


def delimited(rows=(HEADER, *ROWS), **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **options}).writerows(rows)
    return text.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def as_parquet(table):
    file = io.BytesIO()
    parquet.write_table(table, file)
    return file.getvalue()


def edited(book, old, new):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(book)) as source, zipfile.ZipFile(file, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(old.encode(), new.encode()))
    return file.getvalue()


def zipped(text):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("pairs.csv", text)
    return file.getvalue()


CSV = delimited()
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
JSONL = "".join(json.dumps(each) + "\n" for each in OBJECTS)
SAVED_AS = {
    "csv": CSV,
    **{f"separator {mark!r}": delimited(delimiter=mark) for mark in "\t;|:^~"},
    "all quoted": delimited(quoting=csv.QUOTE_ALL),
    "all quoted tsv": delimited(delimiter="\t", quoting=csv.QUOTE_ALL),
    "unquoted tsv": "\n".join("\t".join(row) for row in (HEADER, *ROWS)),
    "separator hint": "sep=;\n" + delimited(delimiter=";"),
    "space after separator": delimited(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "space around separator": delimited(quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "crlf": delimited(lineterminator="\r\n"),
    "cr": delimited(lineterminator="\r"),
    "doubled cr": delimited(lineterminator="\r\r\n"),
    "ctrl-z": CSV + "\x1a",
    **{name: CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32", "cp1252")},
    **{name: CSV.encode(name) for name in ("utf-16-le", "utf-16-be")},
    "utf-16-be with a mark": codecs.BOM_UTF16_BE + CSV.encode("utf-16-be"),
    "gzip": gzip.compress(CSV.encode("utf-16"), mtime=0),
    "blank rows": "\n \n" + CSV.replace("\n", "\n\n,,\n"),
    "title": "Pairs, batch 2\nExported in May\n\n" + CSV,
    "padded title": "label,,\n,,\n" + CSV,
    "title with other separators": "Pairs, labels, and notes\n" + delimited(delimiter="\t"),
    "trailing separators": delimited(lineterminator=",,\n"),
    "margin": delimited([("", "", *row) for row in (HEADER, *ROWS)]),
    "two files joined": "\ufeff".join(
        ["", delimited([HEADER, ROWS[0]]), delimited([HEADER, *ROWS[1:]])]
    ),
    "markdown fence": f"```csv\n{CSV}```\n",
    "jsonl": JSONL,
    "jsonl with comments": f"// exported\n```json\n{JSONL}\n```\n",
    "joined, the header in capitals": delimited(
        [HEADER, ROWS[0], map(str.upper, HEADER), *ROWS[1:]]
    ),
    "json array": json.dumps(OBJECTS),
    "json array, indented": json.dumps(OBJECTS, indent=2, ensure_ascii=False).encode("utf-16"),
    "json array, wrapped": json.dumps({"count": 3, "tags": ["x"], "data": OBJECTS}, indent=1),
    "json columns": json.dumps({name: [each[name] for each in OBJECTS] for name in HEADER}),
    "pandas columns": json.dumps({n: dict(enumerate(each[n] for each in OBJECTS)) for n in HEADER}),
    "pandas index": json.dumps(dict(enumerate(OBJECTS))),
    "pandas split": json.dumps({"columns": HEADER, "index": [0, 1, 2], "data": ROWS}),
    "parquet": as_parquet(pyarrow.Table.from_pylist(OBJECTS)),
    "xlsx": workbook([HEADER, *ROWS]),
    "xlsx with notes": workbook(
        [["Notes"]], [["Title"], [], *((None, *r) for r in (HEADER, *ROWS))]
    ),
}


@pytest.fixture
def table(tmp_path):
    def write_and_open(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(path, **options)

    return write_and_open


def cells(table):
    return [row.cells for row in table]


@pytest.mark.parametrize("expected", [(), HEADER], ids=["alone", "with names"])
@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_table(table, form, expected):
    opened = table(SAVED_AS[form], expected=expected)
    assert opened.columns == HEADER
    assert cells(opened) == cells(opened) == ROWS


def test_spaces_separate_only_when_the_header_says_so(table):
    assert cells(table(delimited(delimiter=" "), expected=HEADER)) == ROWS
    assert cells(table("full name\nAda Lovelace\n")) == [("Ada Lovelace",)]


@pytest.mark.parametrize("write", [lambda rows: "\n".join(row[0] for row in rows), delimited])
def test_the_commas_in_a_single_column_are_text(table, write):
    rows = [("Great, really",), ("Dull; long, too",), ("No, thanks",)]
    assert cells(table(write([("text",), *rows]), expected=["text"])) == rows


def test_a_title_that_is_also_a_name_is_not_a_single_column(table):
    assert cells(table("Review\ntext,stars\nFine,3\n", expected=["text", "review"])) == [
        ("Fine", "3")
    ]


def test_decimal_commas_do_not_pass_for_separators(table):
    assert cells(table("a;b\n1,5;2,5\n3,5;4\n")) == [("1,5", "2,5"), ("3,5", "4")]


def test_rows_know_the_line_where_they_start(table):
    opened = table('Title\n\na,b\n1,"x,\ny"\n\n2,z\n')
    assert list(opened) == [(4, ("1", "x,\ny")), (7, ("2", "z"))]


def test_a_title_is_mentioned_and_data_is_never_taken_for_one(table, logged):
    table(SAVED_AS["title"])
    assert "header is on line 4" in logged.text
    with pytest.raises(InputError, match=r"line 4: .* rows of data above it"):
        table(delimited(ROWS) + CSV, expected=HEADER)


def test_find_ignores_case_and_spaces_and_refuses_to_guess(table):
    opened = table(" Gold Label ,x,x,Y,y,,z\n1,2,3,4,5,6,7\n")
    assert opened.find("nothing", "gold_label") == 0
    assert opened.find("y") == 4
    assert opened.find("nothing") is None
    assert opened.columns[5] == "column 6"
    with pytest.raises(InputError, match='2 columns named "x"'):
        opened.find("x")


@pytest.mark.parametrize(
    "rows",
    [
        [('"Opens', "yes"), ('closes"', "yes")],
        [("1", '"Opens'), ("2", 'closes"')],
        [('"Opens', "b"), ("and never closes", "d")],
        [('"Yes, I do."', 'He said "no" to it.')],
    ],
)
def test_quotes_in_unquoted_tsv_are_text(table, rows):
    assert cells(table("x\ty\n" + "".join(f"{a}\t{b}\n" for a, b in rows))) == rows


@pytest.mark.parametrize("text", ["two\nlines", "a\ttab", 'a "quote"'])
def test_quotes_in_a_spreadsheets_tsv_are_not(table, text):
    rows = [(text, "b"), ("c", text)]
    assert cells(table(delimited([("x", "y"), *rows], delimiter="\t"))) == rows


@pytest.mark.parametrize(
    "content", ['a,b\n"open,1\nx,2\n', 'a,b\n"open,1\nx,2\n"y",3\n', '"a"\t"b"\n"x\t1\ny"\t1\n']
)
def test_an_open_quote_stops_even_a_reader_that_skips(table, content):
    with pytest.raises(InputError, match="line 2: a cell opens a quote"):
        cells(table(content, on_bad_row=lambda error: None))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"1,2,3", "has 3 cells, and the header has 2"),
        (b"1", "has 1 cell, and the header has 2"),
        (b'"1"x,2,3', "out of place"),
        (b"1,\x00", "has a NUL"),
    ],
)
def test_a_bad_row_raises_or_goes_to_the_handler(table, line, cause):
    content = b"a,b\nx,y\n" + line + b"\nz,w\n"
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        cells(table(content))
    errors = []
    assert cells(table(content, on_bad_row=errors.append)) == [("x", "y"), ("z", "w")]
    assert len(errors) == 1


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Der Bär läuft über die Straße.", "cp1252"),
        ("He doesn\u2019t pay 5 €.", "cp1252"),
        ("犬が公園を走っている。", "euc_jp"),
        ("犬が公園を走っている。", "shift_jis"),
        ("一个男人在海边跑步。", "gbk"),
        ("개가 해변을 달린다.", "cp949"),
        ("犬が公園を走っている。", "iso2022_jp"),
        ("Žluťoučký kůň běží přes řeku.", "cp1250"),
        ("Собака бежит по парку.", "cp1251"),
        ("Собака бежит по парку.", "koi8_r"),
        ("Ο σκύλος τρέχει στο πάρκο.", "cp1253"),  # noqa: RUF001
        ("कुत्ता दौड़ता है 🐕", "utf-8"),
    ],
)
def test_the_encoding_is_found_and_a_code_page_is_named(table, logged, text, encoding):
    assert cells(table(f"text,label\n{text},yes\n".encode(encoding))) == [(text, "yes")]
    assert ("--encoding" in logged.text) == (encoding != "utf-8")


@pytest.mark.parametrize("name", ["Muñoz", "Università", "5 €", "São João", "£5", "don\u2019t"])
def test_one_western_name_among_numbers_keeps_its_accent(table, name):
    rows = [(str(n), name if n % 2 else "London", f"0.{n}7") for n in range(50)]
    assert cells(table(delimited([("id", "city", "amount"), *rows]).encode("cp1252"))) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(table, encoding):
    content = "a,b\n" + f"{'A dog runs. ' * 1000},y\n" * 100 + "It is a café.,y\n"
    assert cells(table(content.encode(encoding)))[-1] == ("It is a café.", "y")


def test_a_character_that_is_utf8_by_chance_is_no_second_encoding(table):
    rows = [("一个男人在海边跑步。", "1")] * 3 + [("女", "2")]
    assert cells(table(delimited([("a", "b"), *rows]).encode("gbk"))) == rows


@pytest.mark.parametrize(
    "before",
    [
        "<meta charset=koi8-r>,y\n",
        "<meta http-equiv=content-type content='text/html; charset=windows-1253'>,y\n",
        "12,0.5\n" * 40_000,
    ],
    ids=["html5", "html4", "digits"],
)
def test_no_encoding_is_taken_from_a_cell_or_from_nothing(table, before):
    for last in ("A cafe.", "A café for £5."):
        assert cells(table(f"a,b\n{before}{last},y\n"))[-1] == (last, "y")
    content = f"a,b\n{before}{last},y\n".encode("cp1252")
    with pytest.raises(InputError, match=r"cannot be told.*give --encoding"):
        table(content)
    assert cells(table(content, encoding="cp1252"))[-1] == (last, "y")


def test_a_given_encoding_wins(table):
    assert cells(table("a,b\nÜber,é\n".encode("mac_roman"), encoding="macroman")) == [("Über", "é")]
    with pytest.raises(InputError, match="line 2: is UTF-8, not latin-1"):
        table("a,b\né,y\n", encoding="latin-1")
    for name in ("klingon", "hex"):
        with pytest.raises(InputError, match=f'"{name}" is not a text encoding'):
            table(CSV, encoding=name)


@pytest.mark.parametrize("copies", [1, 3000])
def test_a_file_that_mixes_encodings_is_refused_with_its_lines(table, copies):
    rows = [("Zoë thinks that the story is far too long", "naïve")] * copies
    content = delimited([("a", "b"), *rows]).encode()
    with pytest.raises(InputError, match=f"line 2: is UTF-8, and line {copies + 2} is not"):
        cells(table(content + "café,£5\n".encode("cp1252"), on_bad_row=lambda error: None))


def test_with_a_given_encoding_a_stray_byte_costs_one_row(table):
    content, errors = CSV.encode() + b"A caf\xe9 is open.,x,neutral\n", []
    assert cells(table(content, encoding="utf-8", on_bad_row=errors.append)) == ROWS
    assert ["line 5: has a NUL, or bytes" in str(error) for error in errors] == [True]


@pytest.mark.parametrize("separator", [",", ";", ", "])
@pytest.mark.parametrize(
    "rows", ['"A tall man|b|no\nc|d|no\n\nA nail of 3"|f|no', 'a|"|no\n\n\nc|"|no']
)
def test_two_stray_quotes_do_not_hide_rows(table, rows, separator):
    content = f"x|y|z\na|b|yes\n{rows}\n".replace("|", separator)
    with pytest.raises(InputError, match=r"line 3: .* hides the rows down to line 6"):
        cells(table(content, on_bad_row=lambda error: None))


@pytest.mark.parametrize(
    "content",
    [
        'n,text,label\n1,"Two\nlines",bad\n2,"Nice,good\n3,Poor,bad\n4,Mine is 9",good\n',
        'n,text\n1,"Nice\n2,Mine is 9"\n',
        'x,y,z\n"A tall man,He is tall.,entailment\nA nail of 3",It is small.,neutral\n',
    ],
)
def test_labels_or_ids_give_stray_quotes_away(table, content):
    with pytest.raises(InputError, match="hides the rows"):
        cells(table(content))


@pytest.mark.parametrize(
    "text", ["Great, really\nBuy it", "Paid 1,000\nToo much", "ok,fine\nyes", "Hi,\r\nit broke."]
)
def test_a_true_line_break_is_not_taken_for_them(table, logged, text):
    rows = [(text, "good"), ("Dull.", "bad")]
    assert cells(table(delimited([("text", "label"), *rows]))) == rows
    assert not logged.text


@pytest.mark.parametrize(
    "texts",
    [
        ["Nice one.", "Read, review, or skip it.", "Yes, yes, yes.", "No, no, no."],
        ["one more review", "far too long", "not my thing", "see it twice"],
        ["Fine.", "Odd.", "Review", "text", "This text is last."],
        ['"Jaws" was better.', '"Never closed', "Slow: yes", '"Wholly quoted."'],
    ],
)
@pytest.mark.parametrize("above", ["text\n", "My list\n\nText\n", None])
def test_each_line_of_a_list_is_a_text(table, texts, above):
    names = {"expected": ["text", "review"], "columns": [] if above else ["text"]}
    assert cells(table((above or "") + "\n".join(texts), **names)) == [(text,) for text in texts]


MESSAGES = [("ham", "See you at 5"), ("spam", '"Win" now, call, text'), ("ham", "Ok, so, bye")] * 4


@pytest.mark.parametrize(
    "content",
    ["\n".join(map("\t".join, MESSAGES)), delimited(MESSAGES), workbook(MESSAGES)],
    ids=range(3),
)
def test_a_file_with_no_header_can_be_given_one(table, logged, content):
    assert table(content, expected=["text", "label"]).columns == MESSAGES[0]
    assert not logged.text
    assert cells(table(content, columns=["label", "text"])) == MESSAGES


def test_a_row_that_holds_a_name_does_not_make_the_rows_above_it_a_title(table):
    with pytest.raises(InputError, match="rows of data above it"):
        table(delimited([*MESSAGES, ("ham", "Text"), *MESSAGES]), expected=["text"])


def test_a_header_cell_may_hold_a_line_break_but_not_an_open_quote(table):
    opened = table('a,"Price\n(net)",y\n1,2,3\n', expected=["y"])
    assert (opened.columns, list(opened)) == (("a", "Price\n(net)", "y"), [(3, ("1", "2", "3"))])
    with pytest.raises(InputError, match="line 1: a cell opens a quote"):
        cells(table('text,"label\na,b\n', expected=["text"]))


def test_a_file_that_is_cut_inside_a_quoted_cell_says_so(table):
    with pytest.raises(InputError, match=r'line 3: a quote \("\) is out of place'):
        cells(table('label,text\ngood,"Fine"\nbad,"Far too sl'))


def test_one_json_object_with_a_text_is_a_row(table):
    opened = table('{"text": "A dog.", "spans": [{"text": "dog"}]}', expected=["text"])
    assert [row[0] for row in cells(opened)] == ["A dog."]


def test_a_formula_with_no_saved_value_is_a_bad_row_if_its_column_is_used(table):
    opened, errors = table(workbook([["a", "b"], ["=1+1", "=2"], ["x", "=3"], ["y", None]])), []
    assert [row.cells[0] for row in opened.rows(1, errors.append)] == ["x", "y"]
    assert ['line 2: "a" holds a formula with no saved' in str(each) for each in errors] == [True]


@pytest.mark.parametrize(("saved", "read"), [("<v>2</v>", "2"), ("<v></v>", "")])
def test_a_formula_gives_its_saved_value(table, saved, read):
    cell = f'<c r="B2" t="str"><f>1+1</f>{saved}</c>'
    content = edited(workbook([["a", "b"], ["x", 7]]), '<c r="B2" t="n"><v>7</v></c>', cell)
    assert cells(table(content)) == [("x", read)]


@pytest.mark.parametrize("categorical", [False, True])
def test_a_parquet_column_that_is_not_used_is_not_read(table, categorical):
    large = pyarrow.DictionaryArray.from_arrays([0] * 2000, ["x" * 5 * MAX_LINE])
    file = io.BytesIO()
    parquet.write_table(
        pyarrow.table({"scan": large, "text": ["a"] * 2000}), file, store_schema=categorical
    )
    opened = table(file.getvalue())
    assert len(list(opened.rows(2, None, used=[1]))) == 2000
    assert opened.glance()[0][1] == "a"
    with pytest.raises(InputError, match='"scan" has a cell that is longer than the limit'):
        cells(opened)


@pytest.mark.parametrize("header", ["hypothesis,Premise,label", "id,premise,hypothesis,label"])
def test_joined_files_must_have_the_same_columns(table, header):
    with pytest.raises(InputError, match="line 5: is a second header"):
        cells(table(f"{CSV}{header}\na,b,c\n", on_bad_row=lambda error: None))


def test_numbers_are_not_taken_for_a_second_header(table):
    assert cells(table("0,1,2\n2,1,0\n")) == [("2", "1", "0")]


def test_json_keys_may_be_missing_late_or_in_another_case(table):
    opened = table('{"a": 1.0}\n' * 200 + '{"B": [true], "A": null}\n{"b": NaN, "a": false}\n')
    assert opened.columns == ("a", "B")
    assert cells(opened)[-3:] == [("1", ""), ("", "[true]"), ("false", "")]


@pytest.mark.parametrize(
    "line", ['{"a": ', "3", "[" * 100_000, r'{"a": "\ud83d"}', '{"a": 1, "A": 2}'], ids=range(5)
)
def test_a_bad_json_line_costs_one_row(table, line):
    errors = []
    assert cells(table(f'{{"a": 1}}\n{line}\n', on_bad_row=errors.append)) == [("1",)]
    assert ["line 2" in str(error) for error in errors] == [True]


def test_workbook_values_read_as_they_would_in_csv(table):
    row = [2.0, 1.234, datetime.date(2024, 5, 1), "x_x000D_", None]
    opened = table(workbook([list("abcde"), row]))
    assert cells(opened) == [("2", "1.234", "2024-05-01", "x", "")]
    assert opened.decimal == "point"


def test_a_sheet_that_is_left_out_is_named(table, logged):
    assert cells(table(workbook([HEADER, ROWS[0]], ROWS[1:]), expected=HEADER)) == ROWS[:1]
    assert "reading the sheet 'Sheet', and not ['Sheet1']" in logged.text


def test_cells_that_are_only_formatted_are_not_read(table, monkeypatch):
    book, file, read = openpyxl.Workbook(), io.BytesIO(), []
    for row in (HEADER, *ROWS):
        book.active.append(row)
    for number in range(1, 9):
        book.active[f"XFD{number}"].number_format = "0.0"
    book.save(file)
    monkeypatch.setattr(grid, "as_cell", lambda value: read.append(value) or value)
    assert cells(table(file.getvalue())) == ROWS
    assert None not in read


def test_parquet_from_hugging_face_names_its_own_labels(table):
    features = {"label": {"names": ["no", "yes"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    content = as_parquet(pyarrow.table({"label": [1, 0, -1]}, metadata=metadata))
    assert cells(table(content)) == [("yes",), ("no",), ("-1",)]


REFUSED = {
    "is empty": b"\n \n",
    "incomplete gzip": SAVED_AS["gzip"][:-12],
    "incomplete text": SAVED_AS["utf-16"][:-1],
    "not a whole Parquet": SAVED_AS["parquet"][:-20],
    "not a whole .xlsx": SAVED_AS["xlsx"][:-200],
    "each of the sheets": workbook([HEADER, *ROWS], [HEADER, *ROWS]),
    "sheets .'Sheet', 'Sheet1'": workbook([HEADER, *ROWS], [row[:2] for row in (HEADER, *ROWS)]),
    "zip archive, not an .xlsx workbook. Unpack it": zipped(CSV),
    "line 5: is not JSON": json.dumps(OBJECTS, indent=2).replace('"neutral"', "neutral"),
    "columns or the tokens of one row": json.dumps({"premise": ["A", "b"], "label": ["c", "d"]}),
    "several lists of objects": json.dumps({"train": OBJECTS, "test": OBJECTS}),
    "does not hold an object for each row": json.dumps(ROWS),
    "an .xls": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "line 2: is longer than the limit": "a,b\n" + "é" * MAX_LINE + ",b\n",
    "more blank lines than the limit": "text\n" + "\n" * (MAX_BLANK_LINES + 2),
    "more objects and lists than the limit": "[" + '{"a":1},' * 1_000_000 + "{}]",
    "line 1: has a cell that is longer": json.dumps({"premise": "x" * (MAX_LINE + 1)}),
    "has a row past the limit": edited(SAVED_AS["xlsx"], '<row r="4"', '<row r="999999999"'),
    "table: has a cell that is longer": edited(SAVED_AS["xlsx"], "neutral", "x" * 16 * MAX_LINE),
    "application/pdf, not text": b"%PDF-1.7\n",
    "line 1: is longer than the limit": gzip.compress(b"x" * (8 * MAX_LINE), 1),
    "10,001 columns": ",".join(["a"] * (MAX_COLUMNS + 1)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_cannot_be_read_says_why(table, cause):
    with pytest.raises(InputError, match=cause):
        cells(table(REFUSED[cause], expected=HEADER))


@pytest.mark.parametrize(
    ("limit", "form"), [("parquet.MAX_CHUNK_BYTES", "parquet"), ("workbook.MAX_XML_BYTES", "xlsx")]
)
def test_the_unpacked_size_is_limited(table, monkeypatch, limit, form):
    monkeypatch.setattr(f"dam_ibp.files.{limit}", 10)
    with pytest.raises(InputError, match="the limit of 0 MiB"):
        cells(table(SAVED_AS[form]))


def test_a_path_that_is_not_a_file_says_what_it_is(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in {"missing": "no such file", ".": "directory", "pipe": "a pipe"}.items():
        with pytest.raises(InputError, match=cause):
            open_table(tmp_path / name)


def test_a_quoted_cell_may_be_almost_as_long_as_a_line(table):
    text = "x," * (MAX_LINE // 4)
    assert cells(table(f'a,b\n"{text}",c\n')) == [(text, "c")]
    assert csv.field_size_limit() < len(text)


def test_a_json_document_may_be_longer_than_a_line(table):
    assert len(cells(table(json.dumps([{"a": "x" * 1000}] * 1100)))) == 1100


def test_memory_does_not_grow_with_the_file(table):
    opened = table("a,b\n" + f"{'x' * 1000},y\n" * 1500)
    tracemalloc.start()
    try:
        assert sum(1 for _ in opened) == 1500
        assert tracemalloc.get_traced_memory()[1] < 500_000
    finally:
        tracemalloc.stop()
