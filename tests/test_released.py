"""What was written against release 0.1.0, or stored by it, keeps working."""

import gzip
import json
import re
from pathlib import Path

import pytest

from tests import released_program as program

RELEASED = json.loads((program.SAVED / "released_outputs.json").read_text())


def assert_kept(now, then, place="result"):
    """Every released value is still there. A later release may add fields."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), place
        for name in then:
            assert_kept(now[name], then[name], f"{place}.{name}")
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_kept(*pair, f"{place}[{index}]")
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=1e-4, abs=1e-5), place
    else:
        assert now == then, place


@pytest.mark.parametrize("part", program.PARTS, ids=lambda part: part.__name__)
def test_a_released_program_gets_the_same_results(part, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_kept(program.as_json(part()), RELEASED[part.__name__])


@pytest.mark.parametrize(("version", "kept"), [(1, False), (2, True)])
def test_only_a_version_1_journal_has_its_proofs_redone(version, kept, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program.write_many_pairs()
    saved = gzip.decompress((program.SAVED / f"journal_v{version}.gz").read_bytes())
    header, *records = map(json.loads, saved.splitlines())
    records[0]["upper_bound"] = -99.0
    records[1] |= {"verdict": "undecided", "reason": "budget"}
    lines = (json.dumps(each) + "\n" for each in (header, *records))
    Path(".out.jsonl.journal").write_text("".join(lines))
    assert program.command("evaluate", program.JOURNAL_FLAGS) == 0
    first, second, *rest = program.read_lines("out.jsonl")
    assert (first["upper_bound"] == -99, second["reason"]) == (kept, "budget")
    assert first.keys() == second.keys() == rest[-1].keys()


@pytest.mark.parametrize("name", RELEASED["flags"])
def test_every_released_flag_is_still_there(name, capsys):
    assert program.command(name, "--helpfull") == 0
    listed = re.findall(r"^  --(\w+)", capsys.readouterr().out, re.MULTILINE)
    assert set(RELEASED["flags"][name].split()) <= set(listed)
