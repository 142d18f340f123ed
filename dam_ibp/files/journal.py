"""The finished part of a long job, kept so that the job can go on after a kill."""

import contextlib
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from dam_ibp.files.atomic import holding
from dam_ibp.files.errors import error_at
from dam_ibp.files.versioned import Format

FORMAT = Format("dam-ibp journal", 1)


class Journal:
    """JSON lines under a header that names the job. Those of any other job are discarded."""

    def __init__(self, file: IO[bytes], job: dict[str, Any], block: int) -> None:
        self._file = file
        header = json.dumps(FORMAT.stamp(job), sort_keys=True).encode() + b"\n"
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

    def append(self, record: dict[str, Any]) -> None:
        self._file.write(json.dumps(record, ensure_ascii=False).encode(errors="replace") + b"\n")
        self._file.flush()

    def lines(self) -> Iterator[bytes]:
        self._file.seek(self._start)
        yield from self._file


def _whole(line: bytes) -> bool:
    return line.startswith(b"{") and line.endswith(b"}\n") and b"\0" not in line


@contextlib.contextmanager
def journal_beside(output: Path, job: dict[str, Any], block: int) -> Iterator[Journal]:
    """Opens the journal of the job that writes `output`, and removes it once the job is done."""
    path, lock_path = (output.with_name(f".{output.name}.{end}") for end in ("journal", "lock"))
    with holding(lock_path, error_at(output, None, "another run is writing it.")):
        try:
            with path.open("a+b") as file:
                yield Journal(file, job, block)
            path.unlink()
        except OSError as error:
            if error.filename not in (None, str(path)):
                raise
            raise error_at(output, None, f"cannot be written: {error.strerror}.") from error
        finally:
            lock_path.unlink(missing_ok=True)
