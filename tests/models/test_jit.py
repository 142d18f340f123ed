"""The cache of compiled code, on a function that compiles at once."""

import errno
import os
import signal
import tempfile
from pathlib import Path

import numba
import pytest
from numba.core import event

from dam_ibp.models.compiled import cache, jit


def added():
    return jit.entry(lambda x: x + 1)(1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize(
    "damage",
    [
        lambda code: b"",
        lambda code: code[: len(code) // 2],
        lambda code: code[:500] + bytes(1000) + code[1500:],
    ],
)
def test_damaged_code_is_compiled_again_and_replaced(damage, tmp_path, logged):
    assert [added(), added()] == [2, 2] and logged.text.count("compiling") == 1
    [path] = tmp_path.glob("*/*")
    path.write_bytes(damage(path.read_bytes()))
    assert [added(), added()] == [2, 2] and logged.text.count("compiling") == 2


def test_a_full_disk_does_not_stop_the_run(monkeypatch, logged):
    def full(path, data):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", full)
    assert added() == 2
    assert "No space left on device. So the next run will compile again." in logged.text


def make_read_only(monkeypatch):
    """A mode would not stop root."""

    def refuse(*arguments, **options):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)


def test_a_warm_cache_that_is_read_only_is_used(monkeypatch, logged):
    assert added() == 2
    make_read_only(monkeypatch)
    assert added() == 2 and logged.text.count("compiling") == 1


def test_a_change_to_any_source_is_compiled_again(tmp_path, monkeypatch, logged):
    (tmp_path / "kind").mkdir()
    monkeypatch.setattr(cache, "_MODELS", tmp_path)
    sources = {
        "entry": "from dam_ibp.models.kind import (\n    other,\n    callee,\n)",
        "callee": "from dam_ibp.models.kind.constants import ONE",
        "constants": "ONE = 1",
    }
    paths = [tmp_path / "kind" / f"{name}.py" for name in sources]
    for path in paths:
        path.write_text(sources[path.stem])
    for count, path in enumerate(paths, 1):
        path.write_text(f"{sources[path.stem]}\n# changed")
        for _ in range(2):
            assert jit.entry(eval(compile("lambda x: x + 1", paths[0], "eval"), globals()))(1) == 2
        assert logged.text.count("compiling") == count


def test_without_a_folder_it_says_that_every_run_compiles(monkeypatch, logged):
    make_read_only(monkeypatch)
    assert added() == 2
    assert "Every run will" in logged.text


def test_ctrl_c_is_not_lost_in_a_callback_that_drops_errors():
    class Dropping(event.Listener):
        def on_start(self, started):
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                pytest.fail("it was raised where LLVM would drop it")

        def on_end(self, ended):
            pass

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), event.install_listener("numba:compile", Dropping()):
        added()
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert added() == 2
