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
_BLOCK_BYTES = 1 << 16
# With the other single-byte code pages, chardet takes many a Western table for one of them.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"),
    *("cp932", "euc-jp", "gb18030", "big5", "cp949"),
)
_BETWEEN_WORDS = re.compile(rb"[\s,;.0-9]+")
_ONLY_ACCENTS = re.compile("[À-ÿ]{4}")
_DECODED = re.compile(r"[^\x00-\x7f\udc80-\udcff]")
_UNDECODED = re.compile(r"[\x00\ud800-\udfff]")

_logger = logging.getLogger(__name__)


class TextFile:
    """A text file, gzipped or not, in the `encoding` given or else the one that chardet finds."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self.encoding = encoding or self._detect_encoding()
        # Western files that were joined may have lines of both.
        self._may_be_mixed = not encoding and self.encoding in ("utf-8", "utf-8-sig", "cp1252")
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
                if not line.isascii():
                    line = self._checked(number, line)
                # Files that were joined have a byte-order mark at the start of each part, and old
                # Windows programs end a file with Ctrl-Z.
                yield number, line.lstrip("\ufeff").rstrip("\x1a")

    def _detect_encoding(self) -> str:
        with self._open() as file:
            sample = _sample(file)
        found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
        encoding = found["encoding"] or "utf-8"
        if not (sample.isascii() or encoding.startswith("utf")):
            _logger.info("%s: read as %s. If that is wrong, give --encoding.", self.path, encoding)
        return encoding

    def _checked(self, number: int, line: str) -> str:
        """A code page decodes any bytes at all, so a wrong one shows only in the text."""
        if not (self._may_be_mixed or self._may_be_wrong):
            return line
        raw = line.encode(self.encoding.removesuffix("-sig"), "surrogateescape")
        as_utf8 = raw.decode(errors="surrogateescape")
        if self._may_be_mixed:
            if _DECODED.search(as_utf8):
                return as_utf8
            if _ONLY_ACCENTS.search(line := raw.decode("cp1252", "surrogateescape")):
                cause = "is in an unknown encoding. Give --encoding, such as cp1251 for Cyrillic."
                raise error_at(self.path, number, cause)
        elif len(raw) == len(line) and not is_garbled(as_utf8):
            _logger.warning("%s, line %d: is UTF-8, not %s.", self.path, number, self.encoding)
            self._may_be_wrong = False
        return line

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


def _sample(file: io.BufferedIOBase) -> bytes:
    """The different words near the first byte that is not ASCII, which may come very late."""
    block = file.read(_BLOCK_BYTES)
    if b"\0" in block:  # UTF-16 or UTF-32, which cannot be split at a byte
        return block
    while block and block.isascii():
        block = file.read(_BLOCK_BYTES)
    return b" ".join(dict.fromkeys(_BETWEEN_WORDS.split(block + file.read(_BLOCK_BYTES))))


def is_garbled(text: str) -> bool:
    """Whether `text` holds a NUL, a byte that could not be decoded, or half a character."""
    return "\x00" in text if text.isascii() else bool(_UNDECODED.search(text))
