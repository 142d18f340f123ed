import types

import pytest

from dam_ibp.evaluation import progress
from dam_ibp.verify.options import Options


@pytest.fixture
def clock(monkeypatch):
    clock = types.SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress, "time", types.SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.mark.parametrize(("total", "warnings"), [(19, 0), (200, 1)])
def test_a_long_audit_says_so_once_after_its_first_example(clock, logged, total, warnings):
    forecast = progress.Forecast(total, Options(explain=True, budget=400), in_rounds=True)
    for _ in forecast.watched(range(total)):
        clock.now += 3
        forecast.add(1)
        assert len(logged.records) == warnings
    shortcuts = "--limit=20, or --max_deletions=1, or no --explain, or a --budget below 400."
    assert (f"about 10 minutes. To shorten it: {shortcuts}" in logged.text) == bool(warnings)


def test_a_slow_start_or_a_round_that_is_under_way_is_not_taken_for_the_pace(clock, logged):
    compiled, rounds = (progress.Forecast(100, Options(), each) for each in (False, True))
    list(rounds.watched(range(100)))
    for seconds in (40, 0.1, 2):
        clock.now += seconds
        compiled.add(10)
        rounds.add(10)
    assert not logged.records


@pytest.mark.parametrize("in_notebook", [False, True])
def test_a_bar_is_for_a_terminal_or_a_notebook(monkeypatch, in_notebook):
    modules = {"ipykernel": None} if in_notebook else {}
    piped = types.SimpleNamespace(isatty=lambda: False)
    monkeypatch.setattr(progress, "sys", types.SimpleNamespace(stderr=piped, modules=modules))
    with progress.bar(3, "text") as bar:
        assert bar.disable != in_notebook
