"""The lines of a text file, however it is compressed, encoded and ended."""

import codecs
import contextlib
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from dam_ibp.files.errors import error_at

MAX_LINE_BYTES = 1 << 20

_GZIP = b"\x1f\x8b"
# UTF-32 comes first, as its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_UNDECODED = re.compile(r"[\x00\ud800-\udfff]")
_DECODED = re.compile(r"[^\x00-\x7f\udc80-\udcff]")
# Western text has an accent here and there. Whole words of them are some other code page.
_OTHER_SCRIPT = re.compile(r"[\udc80-\udcff]{4}")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields each line with its number, from 1. Every kind of line end becomes a newline.

    Bytes that are text in no supported encoding are left for `is_garbled` to find, so that they
    cost one row and not the file.
    """
    number = 0
    try:
        with _open(path) as file:
            while line := file.readline(MAX_LINE_BYTES + 1):
                number += 1
                if len(line) > MAX_LINE_BYTES // 4 and _size(line) > MAX_LINE_BYTES:
                    raise error_at(
                        path, number, f"is longer than the limit of {MAX_LINE_BYTES:,} bytes."
                    )
                if not line.isascii():
                    # Files that were joined have a byte-order mark at the start of each part.
                    line = _as_windows_1252(line.lstrip("\ufeff"))
                # Old Windows programs end a file with Ctrl-Z.
                yield number, line.rstrip("\x1a")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise error_at(path, None, f"is a damaged or incomplete gzip file ({error}).") from error
    except UnicodeError as error:
        raise error_at(path, None, f"is damaged or incomplete text ({error}).") from error
    except OSError as error:
        raise error_at(path, None, f"cannot be read: {error.strerror or error}.") from error


def is_garbled(text: str) -> bool:
    """Whether `text` holds a NUL, a byte that could not be decoded, or half a character."""
    return "\x00" in text if text.isascii() else bool(_UNDECODED.search(text))


@contextlib.contextmanager
def _open(path: Path) -> Iterator[io.TextIOWrapper]:
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw
        encoding = _encoding(file.read(512))
        file.seek(0)
        errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
        with io.TextIOWrapper(file, encoding, errors) as text:
            yield text


def _encoding(head: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero that pads each ASCII character.
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) // 8 + 1:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def _size(line: str) -> int:
    return len(line.encode("utf-8", "replace"))


def _as_windows_1252(line: str) -> str:
    # Line by line, since the first accent may come after a million lines of ASCII.
    if _DECODED.search(line) or _OTHER_SCRIPT.search(line):
        return line
    return line.encode("utf-8", "surrogateescape").decode("cp1252", "surrogateescape")
