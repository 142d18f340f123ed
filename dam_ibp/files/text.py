"""The lines of a text file, however it is compressed, encoded and ended."""

import contextlib
import gzip
import io
import logging
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from dam_ibp.files.errors import InputError, error_at

MAX_LINE = 1 << 20  # characters
MAX_BLANK_LINES = 1 << 20  # beyond the number of other lines: a worksheet has fewer
TOO_LONG = f"has a cell that is longer than the limit of {MAX_LINE:,} characters."

_DETECTED_BYTES = 1 << 24
_NO_EVIDENCE = 0.005  # chardet is no surer than this when no encoding makes words of a file.
_BLANK = ' \t\r\n,;|"'
_IN_DOUBT = (
    "is not UTF-8, and its encoding cannot be told: it mixes encodings, has too few words, or has "
    "a cell that declares a charset. Save it as UTF-8, or give --encoding, such as cp1252 or utf-8."
)
_UNDECODED = re.compile(r"[\x00\ud800-\udfff]")

_logger = logging.getLogger(__name__)


class TextFile:
    """A text file, gzipped or not, in the `encoding` given or else the one that chardet finds."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self.encoding = encoding or self._detect_encoding()

    def lines(self, limit: int = MAX_LINE) -> Iterator[tuple[int, str]]:
        """Yields each line, with its own line end, and its number from 1.

        Bytes that the encoding lacks are left for `is_garbled` to find, so that they cost one row.
        """
        blank, is_unicode = 0, self.encoding.lower().startswith("utf")
        with self.open(newline="") as text:
            for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
                if len(line) > limit:
                    cause = f"is longer than the limit of {limit:,} characters."
                    raise error_at(self.path, number, cause)
                if (blank := blank + (-1 if line.strip(_BLANK) else 1)) > MAX_BLANK_LINES:
                    cause = f"has more blank lines than the limit of {MAX_BLANK_LINES:,}."
                    raise error_at(self.path, None, cause)
                if not (is_unicode or line.isascii()):
                    self._refuse_utf8(number, line)
                # Joined files have a byte-order mark before each part. DOS ends a file with Ctrl-Z.
                yield number, line.lstrip("\ufeff").rstrip("\x1a")

    @contextlib.contextmanager
    def open(self, newline: str | None = None) -> Iterator[io.TextIOWrapper]:
        with open_bytes(self.path) as file:
            try:
                text = io.TextIOWrapper(file, self.encoding, "surrogateescape", newline)
            except LookupError:
                raise InputError(f'"{self.encoding}" is not a text encoding.') from None
            yield text

    def _detect_encoding(self) -> str:
        import chardet

        with open_bytes(self.path) as file:
            start = file.read(_DETECTED_BYTES + 1)
        # With the ISO code pages too, it takes the euro signs and curly quotes of Excel for those.
        era, size = chardet.EncodingEra.MODERN_WEB, _DETECTED_BYTES
        found = chardet.detect(start, encoding_era=era, max_bytes=size, compat_names=False)
        if not found["encoding"] and (kind := found["mime_type"]) != "application/octet-stream":
            raise error_at(self.path, None, f"is {kind}, not text. Unpack it, or save it as text.")
        encoding = (found["encoding"] or "ascii").replace("ascii", "utf-8")
        if encoding.startswith("utf"):
            return encoding
        # No option keeps chardet from obeying a `<meta charset>`, which speaks only for its cell.
        is_in_doubt = found["mime_type"] != "text/plain" or found["confidence"] < _NO_EVIDENCE
        if is_in_doubt and not start.isascii():
            raise error_at(self.path, None, _IN_DOUBT)
        _logger.info("%s: read as %s. If that is wrong, give --encoding.", self.path, encoding)
        return encoding

    def _refuse_utf8(self, number: int, line: str) -> None:
        """A code page decodes any bytes at all, so a line of UTF-8 would pass as nonsense."""
        raw = line.encode(self.encoding, "surrogateescape")
        as_utf8 = raw.decode(errors="surrogateescape")
        # One East Asian character may be two bytes of UTF-8 by chance.
        if is_garbled(as_utf8) or (len(raw) > len(line) and max(as_utf8) < "\u0800"):
            return
        lines = TextFile(self.path, "utf-8").lines()
        other = next((number for number, line in lines if is_garbled(line)), None)
        mixed = f"is UTF-8, and line {other} is not. Save the whole file in one encoding."
        raise error_at(self.path, number, mixed if other else f"is UTF-8, not {self.encoding}.")


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    if not path.is_file():
        kind = "is a directory." if path.is_dir() else "is a pipe, which cannot be read twice."
        raise error_at(path, None, kind if path.exists() else "no such file.")
    try:
        with path.open("rb") as raw:
            yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError) as error:
        kind = "text" if isinstance(error, UnicodeError) else "gzip"
        raise error_at(path, None, f"is damaged or incomplete {kind} ({error}).") from error
    except OSError as error:
        raise error_at(path, None, f"cannot be read: {error.strerror}.") from error


def is_garbled(text: str) -> bool:
    """Whether `text` holds a NUL, a byte that could not be decoded, or half a character."""
    return "\x00" in text if text.isascii() else bool(_UNDECODED.search(text))
