import datetime
from pathlib import Path

import pandas as pd
import pytest

from dam_ibp import credal
from dam_ibp.cli.credal import main
from dam_ibp.credal.tables import case_file
from dam_ibp.credal.tables.case_file import CaseFile, Source
from dam_ibp.credal.tables.columns import DATE, PERCENT, PLAIN
from dam_ibp.credal.tables.quantities import Quantity, infer_quantity
from dam_ibp.files.errors import InputError

WEIGHT = Quantity(limits=(0.5, 3))


@pytest.fixture
def read(tmp_path):
    """Returns column x of a file with the columns x and y."""

    def read(text, quantity=WEIGHT, **options):
        (tmp_path / "t.csv").write_text(text)
        file = CaseFile(Source(tmp_path / "t.csv", **options), ["x", "y"])
        quantities = {"x": quantity, "y": Quantity()}
        return [x for part in file.batches("xy") for x in file.parse(part, [], quantities).x]

    return read


@pytest.mark.parametrize(
    "text", ['x,y\n1.100,3\n1.200,"4,5"\n', "x;y\n1.100;3\n1.200;4,5\n", 'x,y\n1.100,3\n"1,2",4\n']
)
def test_one_stray_comma_does_not_make_a_number_a_thousand_times_larger(read, text):
    with pytest.raises(InputError, match=r'line 2: "1.100" in column "x" may mean 1.1 or 1100'):
        read(text)
    assert read(text, decimal="point", skip_bad_rows=True) == [1.1]


def test_other_columns_settle_what_the_format_does_not(read):
    assert read("x;y\n1.100;4,5\n", Quantity()) == [1100]
    assert read("x,y\n" + "".join(f'"1,100","4,{n}"\n' for n in range(5)), Quantity()) == [1.1] * 5


def test_a_column_keeps_its_convention_from_batch_to_batch(read, monkeypatch):
    monkeypatch.setattr(case_file, "_BATCH_CELLS", 2)
    assert read("x;y\n0,5;1\n1,100;1\n") == [0.5, 1.1]


def test_a_percentage_is_never_mixed_up_with_its_number(read):
    assert read("x,y\n45%,1\n0.5,1\n", Quantity(PERCENT)) == [0.45, 0.5]
    assert read("x,y\n45%,1\n", Quantity(limits=(0, 1))) == [0.45]
    with pytest.raises(InputError, match=r'line 3: "50" .* has no % sign'):
        read("x,y\n45%,1\n50,1\n", Quantity(PERCENT))
    with pytest.raises(InputError, match=r'line 2: "45%" .* fitted on plain numbers'):
        read("x,y\n45%,1\n", Quantity(limits=(0, 100)))


def test_day_and_month_are_not_guessed(read):
    text = "x,y\n01/02/2024,1\n"
    with pytest.raises(InputError, match=r"line 2: .* Give --date_order=dmy or --date_order=mdy"):
        read(text, Quantity(DATE))
    assert read(text, Quantity(DATE), date_order="mdy") == [pd.Timestamp("2024-01-02")]
    assert read(f"{text}13/02/2024,1\n", Quantity(DATE))[0] == pd.Timestamp("2024-02-01")


@pytest.mark.parametrize(
    ("cells", "unit"),
    [("1 2.5", PLAIN), ("1% 0.5", PERCENT), ("2024-05-31 1/2/24", DATE), ("Jan Feb", None)],
)
def test_what_a_column_holds(cells, unit):
    found = infer_quantity(pd.Series(cells.split()), declared=False)
    assert (found and found.unit) == unit


def test_dates_and_percentages_from_fit_to_score_and_to_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    days = pd.date_range("2024-01-01", periods=200)
    table = pd.DataFrame({"day": days, "rate": [n % 50 / 100 for n in range(200)]})
    labels = ["late" if day.month > 3 else "early" for day in days]
    spelt = table.assign(day=days.strftime("%d/%m/%Y"), rate=table.rate.map("{:.0%}".format))
    spelt.assign(when=labels).to_csv("past.csv", index=False)
    Path("new.csv").write_text('day,rate\n"Feb 3, 2024",7 %\n2025-01-01T09:30,0.07\n')
    assert main(["fit", "--input=past.csv", "--label=when", "--model_dir=m", "--holdout=0"]) == 0
    assert main(["score", "--input=new.csv", "--model_dir=m", "--output=out.csv"]) == 0
    scores = pd.read_csv("out.csv")
    assert list(scores.prediction) == ["early", "late"]
    new = pd.DataFrame({"day": [datetime.date(2024, 2, 3), "2025-01-01"], "rate": 0.07})
    for model in (credal.load("m"), credal.CredalClassifier().fit(table, labels)):
        assert model.predict_proba(new).max(axis=1) == pytest.approx(scores.probability)
