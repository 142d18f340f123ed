"""The lines of a text file, however it is compressed, encoded and ended."""

import contextlib
import gzip
import io
import logging
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import chardet

from dam_ibp.files.errors import error_at

MAX_LINE_BYTES = 1 << 20

_GZIP = b"\x1f\x8b"
_SAMPLE_BYTES = 1 << 17
_UNDECODED = re.compile(r"[\x00\ud800-\udfff]")

_logger = logging.getLogger(__name__)


class TextFile:
    """A text file, gzipped or not, in the `encoding` given or else the one that chardet finds."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self.encoding = encoding or self._detect_encoding()
        self._was_given = bool(encoding)
        self._may_be_wrong = not self.encoding.lower().startswith("utf")

    def lines(self, limit: int = MAX_LINE_BYTES) -> Iterator[tuple[int, str]]:
        """Yields each line with its number, from 1. Every kind of line end becomes a newline.

        Bytes that the encoding lacks are left for `is_garbled` to find, so that they cost one row
        and not the file.
        """
        with self._open() as file, io.TextIOWrapper(file, self.encoding, "surrogateescape") as text:
            for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
                if len(line) > limit // 4 and len(line.encode(errors="replace")) > limit:
                    cause = f"is longer than the limit of {limit:,} bytes."
                    raise error_at(self.path, number, cause)
                if self._may_be_wrong and not line.isascii():
                    self._check_not_utf_8(number, line)
                # Files that were joined have a byte-order mark at the start of each part, and old
                # Windows programs end a file with Ctrl-Z.
                yield number, line.lstrip("\ufeff").rstrip("\x1a")

    def _detect_encoding(self) -> str:
        with self._open() as file:
            # ASCII tells no encodings apart, and the first accent may come after a million lines.
            head = block = file.read(_SAMPLE_BYTES // 2)
            while block and block.isascii():
                block = file.read(_SAMPLE_BYTES // 2)
            sample = block + file.read(_SAMPLE_BYTES) if block else head
        found = chardet.detect(
            sample,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            max_bytes=_SAMPLE_BYTES,
            prefer_superset=True,
            compat_names=False,
        )
        encoding = found["encoding"] or "utf-8"
        if block and not encoding.startswith("utf"):
            _logger.info("%s: read as %s. If that is wrong, give --encoding.", self.path, encoding)
        return encoding

    def _check_not_utf_8(self, number: int, line: str) -> None:
        """One stray byte makes all of a UTF-8 file pass for a code page, and garbles the rest."""
        raw = line.encode(self.encoding, "surrogateescape")
        if len(raw) != len(line) or is_garbled(raw.decode(errors="surrogateescape")):
            return
        if not self._was_given:
            cause = "is UTF-8, and another line is not. Give --encoding=utf-8 to find or skip that."
            raise error_at(self.path, number, cause)
        _logger.warning("%s, line %d: looks like UTF-8, not %s.", self.path, number, self.encoding)
        self._may_be_wrong = False

    @contextlib.contextmanager
    def _open(self) -> Iterator[io.BufferedReader | gzip.GzipFile]:
        path = self.path
        try:
            with path.open("rb") as raw:
                yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise error_at(
                path, None, f"is a damaged or incomplete gzip file ({error})."
            ) from error
        except UnicodeError as error:
            raise error_at(path, None, f"is damaged or incomplete text ({error}).") from error
        except LookupError as error:
            raise error_at(path, None, f'"{self.encoding}" is not a text encoding.') from error
        except OSError as error:
            raise error_at(path, None, f"cannot be read: {error.strerror or error}.") from error


def is_garbled(text: str) -> bool:
    """Whether `text` holds a NUL, a byte that could not be decoded, or half a character."""
    return "\x00" in text if text.isascii() else bool(_UNDECODED.search(text))
