import re
import tracemalloc

import pytest
from markupsafe import Markup

from dam_ibp.evaluation.metrics import Tally
from dam_ibp.report.verification import Report

SUMMARY = {"verifier": "complete", "side": "premise", "tolerance": 1e-4, "input": "pairs.csv"}


def html(records, **summary):
    tally = Tally()
    for record in records:
        tally.add({**record, "confidence": 1})
    report = Report(tally.figures() | SUMMARY | summary)
    for record in records:
        report.add(record)
    return report.html()


def text(page):
    return Markup(re.sub(r"(?s)<style.*?</style>", "", page).replace("<", " <")).striptags()


def test_the_figures_match_a_count_by_hand(record):
    records = [
        *[record()] * 4,
        record(label="no"),
        *[record(rise=1, premise_tokens=["a"] * 6)] * 2,
        record(verdict="undecided", reason="tie"),
        *[record(label=None)] * 2,
    ]
    shown = text(html(records, max_deletions=2, protect=["not", "no"], skipped_rows=3))
    for expected in [
        "Certified accuracy 50.0% 21.5% to 78.5%",
        "Unrefuted accuracy 62.5%",
        "Accuracy 87.5%",
        "proved 7 70.0% 39.7% to 89.2% 80.0%",
        "tie 1 10.0%",
        "yes 7 100.0% 57.1% 57.1% 28.6% 14.3%",
        "1 to 5 8 83.3%",
        "6 to 10 2 100.0% 0.0%",
        "Expected calibration error 12.5%",
        "a deletion of up to 2 tokens from the premise Protected words not, no",
        "Skipped rows: 3",
    ]:
        assert expected in shown


def test_the_worst_witnesses_come_first_with_their_deletions_struck(record):
    records = [
        record(rise=row % 20, row=row, label=None, hypothesis_tokens=list("wxyz"))
        for row in range(40)
    ]
    page = html(records, side="hypothesis")
    assert re.findall(r"row (\d+)", page)[:3] == ["19", "39", "18"]
    assert page.count("<del>x y</del>") == 8


def test_users_text_stays_text_and_the_page_fetches_nothing(record):
    markup = "<script>\u202e"
    fields = dict.fromkeys(("id", "label", "prediction"), markup)
    records = [record(rise=1, premise_tokens=[markup] * 4, hypothesis_tokens=[markup], **fields)]
    page = html(records, input=markup, protect=[markup], warnings=[markup])
    assert "<script" not in page
    assert "\u202e" not in page
    assert not re.search(r'(src|href)="(?!#|data:)|@import|url\((?!#)', page)


def test_a_warning_comes_before_any_figure(record):
    shown = text(html([record(label=None)], warnings=["It ignores the premise."]))
    assert shown.index("It ignores the premise.") < shown.index("%")


@pytest.mark.parametrize(
    ("changes", "absent"),
    [
        ({"label": None}, "ccuracy"),
        ({"label": None, "verdict": None, "reason": None}, "roved"),
        ({"probability": float("nan")}, "Calibration"),
        ({"probability": None, "confidence": None}, "Calibration"),
    ],
)
def test_a_page_claims_only_what_was_measured(record, changes, absent):
    assert absent not in text(html([record(**changes)]))


def test_an_explanation_is_marked_in_the_users_own_text(record):
    explained = record(
        texts={"premise": "A  BIG old dog runs", "hypothesis": "It moves"},
        question={"property": "label", "side": "premise", "max_deletions": None},
        explanation={"kept": [1, 3, 4], "sufficient": True, "minimal": False},
        radius=4,
        radius_exact=True,
    )
    page = html([explained], property="label", explain=True)
    assert "A <mark>BIG</mark> old <mark>dog runs</mark>" in page and "fewer may do" in page
    assert "Can a deletion from the premise change the label?" in page
    assert "a constant answer" in page and "raise" not in text(page)


def test_no_pairs():
    assert "0 pairs" in text(html([]))


def test_memory_does_not_grow_with_the_records(record):
    report = Report(SUMMARY)
    tracemalloc.start()
    try:
        for row in range(2000):
            report.add(record(rise=row, row=row))
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()
