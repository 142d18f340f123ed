"""The finished part of a long job, kept so that the job can go on after a kill."""

import contextlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, TypeAlias

from dam_ibp.files.atomic import holding, replacing
from dam_ibp.files.errors import error_at
from dam_ibp.files.versioned import Format

FORMAT = Format("dam-ibp journal", 3)

Record: TypeAlias = dict[str, Any]
Migration: TypeAlias = Callable[[Iterator[Record]], Iterable[Record]]


class Journal:
    """JSON lines under a header that names the job. Those of any other job are discarded."""

    def __init__(self, file: IO[bytes], header: bytes, block: int) -> None:
        self._file = file
        file.seek(0)
        if file.readline() != header:
            file.truncate(0)
            file.write(header)
        self._start = end = file.seek(len(header))
        # Only whole blocks count, so the work is cut up just as it is in an unbroken run.
        self.finished = 0
        while len(lines := list(itertools.islice(file, block))) == block and all(
            map(_whole, lines)
        ):
            self.finished += block
            end += sum(map(len, lines))
        file.truncate(end)

    def append(self, record: Record) -> None:
        self._file.write(_line(record))
        self._file.flush()

    def clear(self) -> None:
        self._file.truncate(self._start)
        self.finished = 0

    def lines(self) -> Iterator[bytes]:
        self._file.seek(self._start)
        yield from self._file


def _header(job: Record, version: int) -> bytes:
    stamped = FORMAT._replace(version=version).stamp(job)
    return json.dumps(stamped, sort_keys=True).encode() + b"\n"


def _line(record: Record) -> bytes:
    return json.dumps(record, ensure_ascii=False).encode(errors="replace") + b"\n"


def _whole(line: bytes) -> bool:
    return line.startswith(b"{") and line.endswith(b"}\n") and b"\0" not in line


def _starts_with(path: Path, header: bytes) -> bool:
    with path.open("a+b") as file:
        file.seek(0)
        return file.readline() == header


@contextlib.contextmanager
def journal_beside(output: Path, job: Record, block: int, migrate: Migration) -> Iterator[Journal]:
    """Opens the journal of the job that writes `output`, and removes it once the job is done.

    `migrate` brings the records of a journal of an earlier version up to date.
    """
    path, lock_path = (output.with_name(f".{output.name}.{end}") for end in ("journal", "lock"))
    new = _header(job, FORMAT.version)
    with _held(lock_path, output):
        try:
            for old in (_header(job, version) for version in range(1, FORMAT.version)):
                if _starts_with(path, old):
                    _migrate(path, old, new, block, migrate)
            with path.open("a+b") as file:
                yield Journal(file, new, block)
            path.unlink()
        except OSError as error:
            if error.filename not in (None, str(path)):
                raise
            raise error_at(output, None, f"cannot be written: {error.strerror}.") from error


@contextlib.contextmanager
def _held(lock_path: Path, output: Path) -> Iterator[None]:
    with holding(lock_path, error_at(output, None, "another run is writing it.")):
        try:
            yield
        finally:
            # Windows deletes no file that is open. There the lock deletes its own on release.
            with contextlib.suppress(PermissionError):
                lock_path.unlink(missing_ok=True)


def _migrate(path: Path, old: bytes, new: bytes, block: int, migrate: Migration) -> None:
    with replacing(path) as scratch, scratch.open("wb") as to, path.open("a+b") as file:
        records = map(json.loads, Journal(file, old, block).lines())
        to.writelines(itertools.chain([new], map(_line, migrate(records))))
