"""`dam_ibp.train`, beside the command."""

from pathlib import Path

import pandas as pd
import pytest

import dam_ibp
from dam_ibp.cli import train
from tests import toy

FRAME = pd.DataFrame(toy.task(40), columns=["premise", "hypothesis", "gold"])
SETTINGS = {"embeddings": "random", "steps": 3, "label_column": "gold", "labels": toy.LABELS}


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_frame_gives_the_model_that_the_command_gets_from_its_file(eager, logged):
    Path("mine.cfg").write_text("--units=4\n--steps=900\n")
    model = dam_ibp.train(FRAME, "called", flagfile="mine.cfg", fold=False, **SETTINGS)
    assert "Saved the model of step 3" in logged.text
    again = dam_ibp.train(FRAME.to_dict("records"), "called", units=4, fold=False, **SETTINGS)
    FRAME.to_csv("in.csv", index=False)
    flags = "--train_file=in.csv --model_dir=typed --embeddings=random --steps=3 --units=4 --nofold"
    assert train.main([*flags.split(), "--label_column=gold"]) == 0
    models = (model, again, dam_ibp.load("typed"))
    assert len({each.classifier.fingerprint() for each in models}) == 1


@pytest.mark.parametrize(
    ("examples", "settings", "message"),
    [
        (FRAME, {"step": 3}, "Did you mean --steps"),
        (FRAME, {"steps": "many"}, "--steps"),
        (FRAME, {"flagfile": "none.cfg"}, "no such flagfile"),
        (FRAME[:0], {}, "must have rows"),
        (FRAME.assign(premise=["a", " ", *"b" * 38]), {}, "^the examples, row 1: the premise is"),
        (FRAME, {"validation": FRAME.assign(gold="x")}, '^the validation, row 0: label "x"'),
        (toy.task(9), {}, "must be a mapping"),
        (None, {}, "nothing to train on"),
    ],
)
def test_bad_input_is_a_clear_error(examples, settings, message):
    with pytest.raises(dam_ibp.InputError, match=message):
        dam_ibp.train(examples, "model", **SETTINGS | settings)
