"""The error that users can put right themselves."""

import contextlib
from collections.abc import Iterator
from os import PathLike


class InputError(ValueError):
    """A file, a flag or an argument is wrong. The message is complete without a traceback."""


def error_at(source: str | PathLike[str], line: int | None, cause: str) -> InputError:
    """Returns an error that reads `pairs.csv, line 14: <cause>`, with control codes spelt out."""
    message = f"{source}: {cause}" if line is None else f"{source}, line {line}: {cause}"
    return InputError("".join(c if c.isprintable() else ascii(c)[1:-1] for c in message))


@contextlib.contextmanager
def damage_reported(path: PathLike[str], kind: str) -> Iterator[None]:
    """On a damaged file, a library raises whatever its zip, XML or Thrift layer met."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise error_at(path, None, f"is not a whole {kind} ({cause}).") from error
