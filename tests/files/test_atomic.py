import errno
import json
import os

import pytest

from dam_ibp.files import atomic
from dam_ibp.files.errors import InputError


@pytest.fixture
def earlier(tmp_path):
    path = tmp_path / "result.json"
    path.write_text("earlier")
    return path


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), InputError)],
)
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(earlier, fault, raised):
    with pytest.raises(raised), atomic.replacing(earlier) as scratch:
        scratch.write_text("half")
        raise fault
    assert earlier.read_text() == "earlier"
    assert list(earlier.parent.iterdir()) == [earlier]


def test_another_files_error_is_not_blamed_on_the_output(earlier):
    with pytest.raises(FileNotFoundError), atomic.replacing(earlier):
        earlier.with_name("input").read_text()


def test_replacing_keeps_links_and_permissions(earlier):
    link = earlier.with_name("link")
    link.symlink_to(earlier)
    earlier.chmod(0o600)
    atomic.write_text(link, "later")
    assert link.is_symlink()
    assert earlier.read_text() == "later"
    assert earlier.stat().st_mode & 0o777 == 0o600


def test_json_can_hold_any_file_name(tmp_path):
    record = {"input": "café \udce9.csv"}
    atomic.write_json(tmp_path / "new" / "summary.json", record)
    assert json.loads((tmp_path / "new" / "summary.json").read_bytes()) == record


def test_only_regular_files_are_written(earlier):
    os.mkfifo(earlier.with_name("pipe"))
    for path in (earlier.parent, earlier / "below", earlier.with_name("pipe")):
        with pytest.raises(InputError, match="cannot be written"):
            atomic.check_writable(path)
        with pytest.raises(InputError, match="cannot be written"):
            atomic.write_text(path, "")


def test_a_lock_keeps_a_second_run_out_and_clears_what_a_dead_one_left(tmp_path):
    stale = tmp_path / ".model.123.partial.keras"
    stale.touch()
    with atomic.locked(tmp_path):
        assert not stale.exists()
        with pytest.raises(InputError, match="another run"), atomic.locked(tmp_path):
            pass
    with atomic.locked(tmp_path):
        pass


def test_an_output_may_not_be_an_input_under_any_name(earlier):
    soft, hard, new = map(earlier.with_name, ("soft", "hard", "new"))
    soft.symlink_to(earlier)
    hard.hardlink_to(earlier)
    inputs = {"the model": [earlier]}
    for path in (earlier, soft, hard):
        found = atomic.find_overwrite({"--summary": path}, inputs)
        assert found == f"--summary={path} would overwrite the model."
    assert "overwrite --a" in atomic.find_overwrite({"--a": new, "--b": f"{new}/../new"}, inputs)
    assert not atomic.find_overwrite({"--a": new, "--b": None, "--c": None}, inputs)


@pytest.mark.parametrize(("given", "written"), [(0o600, 0o600), (0o640, 0o640), (0o444, 0o644)])
def test_no_output_is_more_open_than_the_input(tmp_path, given, written):
    (source := tmp_path / "texts.csv").touch()
    (old := tmp_path / "old.json").touch()
    source.chmod(given)
    old.chmod(0o644)
    with atomic.as_private_as(source, None, tmp_path / "missing"):
        for path in (old, tmp_path / "new.json"):
            with atomic.replacing(path) as scratch:
                assert scratch.stat().st_mode & 0o777 & ~written == 0
            assert path.stat().st_mode & 0o777 & ~written == 0
    assert old.stat().st_mode & 0o777 == written
