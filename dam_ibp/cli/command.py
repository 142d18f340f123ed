"""What every command shares: flag parsing, help, error messages and exit codes."""

import difflib
import io
import logging
import os
import re
import shlex
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from absl import flags

from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.text import TextFile, is_garbled
from dam_ibp.report.plain_text import plain

BAD_INPUT = 1
BAD_FLAG = 2
GATE_MISSED = 3
INTERRUPTED = 130

_PACKAGE = Path(__file__).parents[1]
_SPACED_EQUALS = re.compile(r"^(--?\w+)\s*=\s*")
_SENTENCES = ("premise", "hypothesis", "text")
_SENTENCE = re.compile(rf"--?(?:{'|'.join(_SENTENCES)})=")
_AT_HOME = re.compile(r"((?:hf:|py:)?)(~.*)", re.DOTALL)
_COMMENTED = re.compile(r"""^(--?\w+=[^"']*?)\s+#(?:\s.*)?$""")
# A value after a space or in quotes, a comment, a second flag, or a line that goes on.
_AS_FOR_A_SHELL = re.compile(r"""^--?\w+(?:\s|=["'].*["']$)|\s#(?:\s|$)|\s--\w|\s\\$""")


def run(
    usage: str,
    values: flags.FlagValues,
    action: Callable[[list[str]], int | None],
    argv: Sequence[str] | None = None,
) -> int:
    """Parses `argv` into `values`, calls `action` with the other words, and returns the exit code.

    `--help` prints `usage`, and `--helpfull` adds every flag. An action reports flags that do not
    go together by raising `flags.Error`. What the library logs goes to standard error.
    """
    # `bazel run` starts in its own tree, and says here where the user was.
    if argv is None and (folder := os.environ.get("BUILD_WORKING_DIRECTORY")):
        os.chdir(folder)
    words = list(sys.argv[1:] if argv is None else argv)
    if {"-h", "--help", "--helpfull"}.intersection(words):
        print(usage.strip())
        print(_describe(values) if "--helpfull" in words else "\n--helpfull lists every flag.")
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Users' text is printed, and a pipe on Windows or under cron may lack its characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("dam_ibp")
    logger.handlers, logger.propagate = [logging.StreamHandler(sys.stderr)], False
    logger.handlers[0].setFormatter(_PlainFormatter())
    logger.handlers[0].addFilter(_OncePerNote())
    logger.setLevel(logging.INFO)
    try:
        return action(parse(values, words)) or 0
    except flags.UnrecognizedFlagError as error:
        return _fail(unknown_flag(error, values), BAD_FLAG)
    except flags.Error as error:
        return _fail(str(error), BAD_FLAG)
    except InputError as error:
        return _fail(str(error), BAD_INPUT)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}.", BAD_INPUT)
    except MemoryError:
        return _fail("out of memory. Allow more, and run the same command again.", BAD_INPUT)
    except KeyboardInterrupt:
        return _fail("interrupted. Run the same command again to finish.", INTERRUPTED)


def unknown_flag(error: flags.UnrecognizedFlagError, values: flags.FlagValues) -> str:
    close = difflib.get_close_matches(error.flagname.lower(), list(values), n=1)
    hint = f"Did you mean --{close[0]}?" if close else "See --helpfull."
    return f"unknown flag --{error.flagname}. {hint}"


def parse(values: flags.FlagValues, words: Sequence[str]) -> list[str]:
    """Sets `values` from command-line words and flagfiles, and returns the words left over.

    `values.flagfile` then lists the flagfiles that were read.
    """
    if "flagfile" not in values:
        flags.DEFINE_multi_string("flagfile", [], "A file of flags.", flag_values=values)
    opened: list[str] = []
    left_over = values(["", *_expand(words, Path(), (), opened)])[1:]
    values["flagfile"].value = opened
    for name in values:
        # A shell leaves the ~ of --name=~/x alone, and a flagfile meets no shell.
        value = None if name in _SENTENCES else values[name].value
        if isinstance(value, str) and (path := _AT_HOME.fullmatch(value)):
            values[name].value = path[1] + os.path.expanduser(path[2])  # noqa: PTH111
    return left_over


def _expand(
    words: Iterable[str], folder: Path, parents: tuple[Path, ...], opened: list[str]
) -> Iterator[str]:
    # absl looks for a flagfile in the working directory alone. Ours include one another, and
    # must be found from an installed package too.
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if name not in ("--flagfile", "-flagfile"):
            yield word
            continue
        path = _find_flagfile(value if equals else next(remaining, ""), folder)
        if path in parents:
            raise error_at(path, None, "includes itself.")
        opened.append(str(path))
        yield from _expand(_read_flagfile(path), path.parent, (*parents, path), opened)


def _read_flagfile(path: Path) -> Iterator[str]:
    """A line is one flag, spaces and all, unless it is typed as for a shell."""
    for number, line in TextFile(path).lines():
        if not (line := line.strip()) or line.startswith(("#", "//")):
            continue
        if is_garbled(line):
            raise error_at(path, number, "is not text. Save it as UTF-8.")
        line = _SPACED_EQUALS.sub(r"\1=", line)
        if not _SENTENCE.match(line):
            line = _COMMENTED.sub(r"\1", line)
        if _SENTENCE.match(line) or not _AS_FOR_A_SHELL.search(line):
            yield line
            continue
        try:
            yield from shlex.split(line.removesuffix("\\"), comments=True)
        except ValueError:
            raise error_at(path, number, "has a quote that does not close.") from None


def _find_flagfile(name: str, folder: Path) -> Path:
    name = os.path.expanduser(name)  # noqa: PTH111
    for root in (folder, Path(), _PACKAGE, _PACKAGE.parent):
        if (root / name).is_file():
            return (root / name).resolve()
    raise error_at(name, None, "no such flagfile.")


def _describe(values: flags.FlagValues) -> str:
    lines = [""]
    for name in values:
        flag = values[name]
        default = "" if flag.default in (None, [], "") else f" (default: {flag.default})"
        lines.append(f"  --{name}{default}")
        lines += textwrap.wrap(flag.help, 96, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join(lines)


class _OncePerNote(logging.Filter):
    """A file is opened several times in a run, and what its reader has to say is said once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith(("dam_ibp.files", "dam_ibp.data")):
            return True
        is_new = record.getMessage() not in self._said
        self._said.add(record.getMessage())
        return is_new


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # A message may quote a user's file, and a terminal would obey the escape codes in it. The
        # only line breaks of our own start the indented items of a list.
        return "\n  ".join(map(plain, record.getMessage().split("\n  ")))


def _fail(message: str, code: int) -> int:
    print(f"error: {plain(message)}", file=sys.stderr)
    return code
