"""Labels that a program passes are read as a file's are."""

import numpy as np
import pandas as pd
import pytest

import dam_ibp


def lengths(texts):
    return [[len(text), 2.5] for text in texts]


def labels_of(examples, function=lengths, **options):
    return [result.label for result in dam_ibp.search(function, examples, **options)]


@pytest.mark.parametrize("column", ["label", "Gold Label"])
@pytest.mark.parametrize(
    "cells",
    [
        ["Short", " LONG", None],
        [1, 0, np.nan],
        pd.array([1, 0, pd.NA]),
        np.array([1, 0, np.nan], np.float32),
        pd.Categorical(["short", "long", "-"]),
    ],
)
def test_a_frame_and_its_rows(column, cells):
    frame = pd.DataFrame({"text": ["a", "a dog", "a cat"], column: cells})
    forms = [frame, frame.to_dict("records"), (row for _, row in frame.iterrows())]
    for examples in forms + [frame.itertuples()] * (column == "label"):
        assert labels_of(examples, labels=["long", "short"]) == ["short", "long", None]


def test_classes_that_are_numbers_or_one_score():
    rows = [{"text": "a", "label": 5}, {"text": "a dog", "label": "3"}]
    assert labels_of(rows, labels=np.array([3, 5])) == [5, 3]
    rows = [{"text": "a", "label": 0}, {"text": "a dog", "label": 1}]
    assert labels_of(rows) == ["0", "1"]
    score = {"function": lambda texts: [len(text) - 2.5 for text in texts], "labels": ["long"]}
    assert labels_of(rows, **score) == ["not long", "long"]
    assert labels_of(rows, labels=["long", "any"], independent=True) == [None] * 4


def test_a_label_in_doubt_is_refused():
    rows = [{"text": "a", "label": "short"}, {"text": "a dog", "label": "lnog"}]
    with pytest.raises(dam_ibp.InputError, match="text 1: label 'lnog' is not one of long, short"):
        labels_of(rows, labels=["long", "short"])

    def named(texts):
        return [[{"label": "long", "score": 2}, {"label": "short", "score": 3}] for _ in texts]

    with pytest.raises(dam_ibp.InputError, match=r"which class is which\. Give each label as"):
        labels_of([{"text": "a", "label": 1}], named)
