"""The error that users can put right themselves."""

from os import PathLike


class InputError(ValueError):
    """A file, a flag or an argument is wrong. The message is complete without a traceback."""


def error_at(source: str | PathLike[str], line: int | None, cause: str) -> InputError:
    """Returns an error that reads `pairs.csv, line 14: <cause>`."""
    place = f"{source}" if line is None else f"{source}, line {line}"
    return InputError(f"{place}: {cause}")
