"""What `csv` and pandas save is read back cell for cell. DAM_IBP_FUZZ sets the number of tables."""

import csv
import gzip
import os
import random

import pandas as pd
import pytest

from dam_ibp.files.table import open_table

TABLES = int(os.environ.get("DAM_IBP_FUZZ", 60))
NAMES = ("text", "label", "notes", "Amount\n(net)")
PIECES = [*'""",,,;|\t\t\n\n\n  :\'#é日', '","', ", ", "good", "a", "bad film", "7", "NA", "review"]


def with_csv(**options):
    def save(frame, path):
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, **options).writerows([frame.columns, *frame.to_numpy()])

    return save


def with_pandas(method, **options):
    return lambda frame, path: getattr(frame, method)(path, **options)


SAVERS = {
    **{f"csv {mark!r}": with_csv(delimiter=mark) for mark in ",;\t"},
    "csv, all quoted": with_csv(quoting=csv.QUOTE_ALL),
    "pandas jsonl": with_pandas("to_json", orient="records", lines=True),
}
for index in (False, True):
    SAVERS |= {
        f"pandas csv, {index=}": with_pandas("to_csv", index=index),
        f"pandas tsv, {index=}": with_pandas("to_csv", index=index, sep="\t"),
        f"pandas parquet, {index=}": with_pandas("to_parquet", index=index),
        f"pandas excel, {index=}": with_pandas("to_excel", index=index),
    }


def random_frame(seed):
    """No cell is blank or has spaces around it, which the reader drops."""
    draw = random.Random(seed)

    def cell():
        return "".join(draw.choices(PIECES, k=draw.randint(1, 7))).strip() or "x"

    names = ["text", *draw.sample(NAMES[1:], seed % 4)]
    draw.shuffle(names)
    return pd.DataFrame([[cell() for _ in names] for _ in range(draw.randint(1, 6))], columns=names)


def read_back(frame, path, save):
    save(frame, path)
    table = open_table(path, expected=["text", "label", "review"])
    columns = [table.columns.index(name) for name in frame.columns]
    return [[row.cells[column] for column in columns] for row in table]


@pytest.mark.parametrize("form", SAVERS)
def test_any_table_comes_back(tmp_path, form):
    for seed in range(TABLES // 5 if "excel" in form else TABLES):
        frame = random_frame(seed)
        read = read_back(frame, tmp_path / "t.xlsx", SAVERS[form])
        assert read == frame.to_numpy().tolist(), seed


@pytest.fixture(scope="module")
def reviews(real_data):
    with gzip.open(real_data / "text" / "imdb_test.tsv.gz", "rt", encoding="utf-8") as file:
        texts = [line.split("\t")[0] for line in file][1:]
    assert len(texts) == 1000
    # Every other review gets paragraphs.
    broken = [text.replace(". ", ".\n\n", n % 2 * 3).strip() for n, text in enumerate(texts)]
    return pd.DataFrame({"text": broken})


@pytest.mark.parametrize("form", SAVERS)
def test_a_thousand_real_reviews_come_back(tmp_path, reviews, form):
    assert read_back(reviews, tmp_path / "t.xlsx", SAVERS[form]) == reviews.to_numpy().tolist()


def test_they_come_back_from_a_plain_list(tmp_path, reviews):
    frame = reviews.replace("\n", " ", regex=True)

    def save(frame, path):
        path.write_text("\n".join(["text", *frame["text"]]), "utf-8")

    assert read_back(frame, tmp_path / "t.txt", save) == frame.to_numpy().tolist()


@pytest.mark.parametrize("separator", [", ", "; "])
def test_a_space_after_each_separator_is_no_separator(separator, tmp_path):
    rows = [
        ("opened", "amount", "risk"),
        ("2024-05-25", "16.5", "good"),
        ("2024-06-01", "7", "bad"),
    ]
    (tmp_path / "t.csv").write_text("".join(separator.join(row) + "\n" for row in rows))
    assert list(open_table(tmp_path / "t.csv", expected=["risk"]).columns) == list(rows[0])
