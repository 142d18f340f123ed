import io
import re
import shutil
import sys

import numpy as np
import pytest

from dam_ibp.data.examples import Example
from dam_ibp.files.errors import InputError
from dam_ibp.models.external import answers
from dam_ibp.models.external.answers import Answers
from dam_ibp.models.external.function import FunctionClassifier
from tests.toy import SAVED

EXAMPLES = [Example(("a" * size, "b"), "yes") for size in range(600, 0, -1)]
EXPECTED = [[size, -1] for size in range(600, 0, -1)]


def remembered_logits(model, examples, path, reuse=True):
    return Answers(model, path, examples, reuse).logits(examples)


class Model(FunctionClassifier):
    """Scores a text by its length, and notes what it is asked."""

    def __init__(self, weight=1, stops_after=None, name="the model"):
        self.name, self.asked = name, []

        def score(pairs):
            if len(self.asked) == stops_after:
                raise KeyboardInterrupt
            self.asked += pairs
            return [[weight * len(premise), -1.0] for premise, _ in pairs]

        super().__init__(score, ["yes", "no"], probabilities=False)

    def fingerprint(self):
        return self.name


def test_a_stopped_run_goes_on_and_asks_the_shortest_first(tmp_path):
    path = tmp_path / "answers.npz"
    with pytest.raises(KeyboardInterrupt):
        remembered_logits(Model(stops_after=320), EXAMPLES, path)
    assert remembered_logits(model := Model(), EXAMPLES, path).tolist() == EXPECTED
    assert [len(premise) for premise, _ in model.asked[64:]] == list(range(257, 601))
    assert b"aaaa" not in path.read_bytes()


def test_other_examples_reuse_the_answers_that_they_share(tmp_path):
    remembered_logits(Model(), EXAMPLES[:500], tmp_path / "answers.npz")
    found = remembered_logits(model := Model(), EXAMPLES[:99:-1] * 2, tmp_path / "answers.npz")
    assert found.tolist() == EXPECTED[:99:-1] * 2
    assert len(model.asked) == 64 + 100


def test_a_functions_answers_are_used_only_if_the_user_asks(tmp_path):
    remembered_logits(Model(), EXAMPLES, tmp_path / "answers.npz")
    remembered_logits(model := Model(), EXAMPLES, tmp_path / "answers.npz", reuse=False)
    assert len(model.asked) == 600


def test_answers_that_are_not_used_are_not_lost(tmp_path):
    remembered_logits(Model(), EXAMPLES, path := tmp_path / "answers.npz")
    for _ in range(2):
        remembered_logits(Model(), EXAMPLES[:5], path, reuse=False)
    (tmp_path / "answers.npz.old").replace(path)
    assert remembered_logits(model := Model(), EXAMPLES, path).tolist() == EXPECTED
    assert len(model.asked) == 64


def test_another_models_answers_are_never_used(tmp_path):
    remembered_logits(Model(), EXAMPLES, tmp_path / "answers.npz")
    remembered_logits(other := Model(name="another"), EXAMPLES, tmp_path / "answers.npz")
    assert len(other.asked) == 600


def test_answers_that_cannot_be_replayed_do_not_stay_beside_new_ones(tmp_path):
    """One stale row among many would pass a later replay."""
    path = tmp_path / "answers.npz"
    remembered_logits(Model(), EXAMPLES[:1], path)
    remembered_logits(Model(weight=2), EXAMPLES[1:], path)
    assert remembered_logits(Model(weight=2), EXAMPLES, path)[0].tolist() == [1200, -1]


@pytest.mark.parametrize("version", [1, 2])
def test_the_answers_that_a_release_stored_are_used(version, tmp_path):
    path = shutil.copy(SAVED / f"answers_v{version}.npz", tmp_path / "answers.npz")
    assert remembered_logits(model := Model(), EXAMPLES[:100], path).tolist() == EXPECTED[:100]
    assert len(model.asked) == 64 + 20  # It holds the first 80.


@pytest.mark.parametrize("size", [0, 100, -30])
def test_a_file_that_was_cut_short_is_made_again(size, tmp_path):
    (path := tmp_path / "answers.npz").write_bytes((SAVED / "answers_v2.npz").read_bytes()[:size])
    assert remembered_logits(Model(), EXAMPLES, path).tolist() == EXPECTED


def test_a_later_releases_file_is_left_alone(tmp_path):
    np.savez(path := tmp_path / "a.npz", header='{"format":"dam-ibp answers","format_version":3}')
    before = path.read_bytes()
    with pytest.raises(InputError, match="Upgrade"):
        remembered_logits(Model(), EXAMPLES, path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_time_left_is_shown(is_terminal, tmp_path, monkeypatch, logged):
    monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(answers, "_SECONDS_BETWEEN_LINES", 0)
    remembered_logits(Model(), EXAMPLES, tmp_path / "answers.npz")
    shown = screen.getvalue() if is_terminal else logged.text
    # 256 of the 600 texts, but the shortest.
    assert "18%" in shown and re.search(r"\d:\d\d left", shown)
