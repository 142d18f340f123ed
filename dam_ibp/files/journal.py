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

FORMAT = Format("dam-ibp journal", 4)

Record: TypeAlias = dict[str, Any]
# From the records of an earlier version, and that version.
Migration: TypeAlias = Callable[[Iterator[Record], int], Iterable[Record]]


class Journal:
    """JSON lines under a header that names the job.

    Attributes:
        finished: how many records it had when it was opened.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.path = file, Path(file.name)
        file.seek(0)
        self._start = end = len(file.readline())
        self.finished = 0
        for line in itertools.takewhile(_whole, file):
            self.finished += 1
            end += len(line)
        file.truncate(end)

    def append(self, records: Iterable[Record]) -> None:
        self._file.writelines(map(_line, records))
        self._file.flush()

    def clear(self) -> None:
        self._file.truncate(self._start)
        self.finished = 0

    def records(self) -> Iterator[Record]:
        self._file.seek(self._start)
        yield from map(json.loads, self._file)


def _line(record: Record) -> bytes:
    return json.dumps(record, ensure_ascii=False).encode(errors="replace") + b"\n"


def _whole(line: bytes) -> bool:
    return line.startswith(b"{") and line.endswith(b"}\n") and b"\0" not in line


@contextlib.contextmanager
def journal_beside(
    output: Path, job: Record, defaults: Record, migrate: Migration
) -> Iterator[Journal]:
    """Opens the journal of the job that writes `output`, and removes it once the job is done.

    The journal of any other job is discarded. `defaults` has the settings that an earlier release
    left out of the job, and `migrate` brings the records of an earlier version up to date.
    """
    path, lock_path = (output.with_name(f".{output.name}.{end}") for end in ("journal", "lock"))
    with _held(lock_path, output):
        try:
            # It holds the user's texts, and nobody else has any use for it.
            path.touch(0o600)
            path.chmod(0o600)
            if (version := _version(path, job, defaults)) != FORMAT.version:
                _rewrite(path, job, lambda records: migrate(records, version) if version else ())
            with path.open("a+b") as file:
                yield Journal(file)
            for done in (path, path.with_name(f"{path.name}.old")):
                done.unlink(missing_ok=True)
        except OSError as error:
            if error.filename not in (None, str(path)):
                raise
            raise error_at(output, None, f"cannot be written: {error.strerror}.") from error


def _version(path: Path, job: Record, defaults: Record) -> int | None:
    """That of the file, if it is a journal of this job that can be read."""
    with path.open("rb") as file, contextlib.suppress(ValueError, KeyError, TypeError):
        header = FORMAT.parse(file.readline().decode(), path)
        stored, wanted = json.loads(json.dumps([defaults | header["job"], job]))
        if stored == wanted:
            return int(header["format_version"])
    return None


@contextlib.contextmanager
def _held(lock_path: Path, output: Path) -> Iterator[None]:
    with holding(lock_path, error_at(output, None, "another run is writing it.")):
        try:
            yield
        finally:
            # Windows deletes no file that is open. There the lock deletes its own on release.
            with contextlib.suppress(PermissionError):
                lock_path.unlink(missing_ok=True)


def _rewrite(path: Path, job: Record, kept: Callable[[Iterator[Record]], Iterable[Record]]) -> None:
    header = json.dumps(FORMAT.stamp({"job": job})).encode() + b"\n"
    with replacing(path) as scratch, scratch.open("wb") as to, path.open("a+b") as file:
        to.writelines(itertools.chain([header], map(_line, kept(Journal(file).records()))))
