"""Writes that happen whole or not at all."""

import contextlib
import contextvars
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from dam_ibp.files.errors import InputError, error_at

_widest_mode = contextvars.ContextVar("widest_mode", default=0o777)


@contextlib.contextmanager
def as_private_as(*inputs: str | Path | None) -> Iterator[None]:
    """Lets nobody read what `replacing` writes in this block who may not read all of `inputs`."""
    mode = _widest_mode.get()
    for status in (Path(path).stat() for path in inputs if path and os.path.isfile(path)):  # noqa: PTH113
        # To the input, the members of another group are anybody.
        is_our_group = os.name != "posix" or status.st_gid == os.getegid()
        mode &= status.st_mode if is_our_group else (status.st_mode & 0o007) * 0o011
    token = _widest_mode.set(mode | 0o700)
    try:
        yield
    finally:
        _widest_mode.reset(token)


@contextlib.contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` if the block ends without an error.

    The scratch file keeps the suffix, as Keras and NumPy choose a format by it.
    """
    check_writable(path)
    target = Path(path).resolve()
    scratch = target.with_name(f".{target.stem}.{os.getpid()}.partial{target.suffix}")
    before = target.stat().st_mode & 0o777 if target.exists() else None
    try:
        scratch.unlink(missing_ok=True)
        scratch.touch(((before or 0o666) | 0o600) & _widest_mode.get())
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if before is not None:
            scratch.chmod(before & _widest_mode.get())
        scratch.replace(target)
    except OSError as error:
        if error.filename not in (None, str(scratch)):
            raise
        raise error_at(path, None, f"cannot be written: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    with replacing(path) as scratch:
        # A file name that is not UTF-8 reaches us with surrogates in it, and summaries quote it.
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_json(path: str | Path, record: object) -> None:
    write_text(path, json.dumps(record, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def check_writable(path: str | Path) -> None:
    """Fails now if a file could not be written at `path` after the work is done."""
    target = Path(path).resolve()
    try:
        if target.exists() and not target.is_file():
            raise error_at(path, None, "cannot be written: it is not a regular file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise error_at(path, None, f"cannot be written: {error.strerror}.") from error


def find_overwrite(
    outputs: Mapping[str, str | Path | None], inputs: Mapping[str, Iterable[str | Path]]
) -> str | None:
    """Says which output would replace an input or another output, if one would.

    Args:
        outputs: Each path, or None, by its flag.
        inputs: The files that are read, by what to call them: "the input", "the model".
    """
    taken = {_identity(path): name for name, paths in inputs.items() for path in paths}
    for flag, path in outputs.items():
        if path and (owner := taken.setdefault(_identity(path), flag)) != flag:
            return f"{flag}={path} would overwrite {owner}."
    return None


def _identity(path: str | Path) -> tuple[int, int] | str:
    """The same for all the names of a file: links, and letter case where the disk ignores it."""
    try:
        status = Path(path).stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


@contextlib.contextmanager
def holding(lock_path: Path, refusal: InputError) -> Iterator[None]:
    """Takes a lock or raises `refusal`. The system frees the lock if this process dies."""
    import filelock  # slow to import, and a run that writes no file takes no lock

    check_writable(lock_path)
    try:
        held = filelock.FileLock(lock_path, blocking=False).acquire()
    except filelock.Timeout:
        raise refusal from None
    with held:
        yield


@contextlib.contextmanager
def locked(directory: str | Path) -> Iterator[None]:
    """Keeps other runs out of a directory, and clears away what a killed one left half written."""
    refusal = error_at(directory, None, "another run is using this directory.")
    with holding(Path(directory) / ".lock", refusal):
        for stale in Path(directory).glob(".*.partial*"):
            if re.fullmatch(r"\..+\.\d+\.partial(\.\w+)?", stale.name):
                stale.unlink()
        yield
