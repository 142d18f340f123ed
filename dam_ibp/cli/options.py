"""Flags that fill frozen dataclasses, and the data flags that both commands have."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from absl import flags

from dam_ibp.data.example_file import ExampleFormat
from dam_ibp.files.errors import InputError

T = TypeVar("T")


class Definer:
    """Defines flags whose defaults are those of a dataclass, so that each is written once."""

    def __init__(self, values: flags.FlagValues, defaults: Any = None) -> None:
        self._values, self._defaults = values, defaults

    def text(self, name: str, help: str) -> None:
        self._define(flags.DEFINE_string, name, help)

    def words(self, name: str, help: str) -> None:
        flags.DEFINE_list(name, list(self._default(name) or ()), help, flag_values=self._values)

    def choice(self, name: str, choices: Sequence[str], help: str) -> None:
        flag = flags.EnumFlag(name, self._default(name), help, choices, case_sensitive=False)
        flags.DEFINE_flag(flag, self._values)

    def switch(self, name: str, help: str) -> None:
        flags.DEFINE_bool(name, bool(self._default(name)), help, flag_values=self._values)

    def count(self, name: str, help: str, minimum: int = 1) -> None:
        self._define(flags.DEFINE_integer, name, help, lower_bound=minimum, upper_bound=2**31 - 1)

    def number(self, name: str, help: str, maximum: float = 1e30) -> None:
        self._define(flags.DEFINE_float, name, help)
        message = f"--{name} must be from 0 to {maximum:g}."
        flags.register_validator(
            name, lambda x: x is None or 0 <= x <= maximum, message, self._values
        )

    def _define(self, define: Any, name: str, help: str, **limits: int) -> None:
        define(name, self._default(name), help, flag_values=self._values, **limits)

    def _default(self, name: str) -> Any:
        return getattr(self._defaults, name, None)


def read(values: flags.FlagValues, kind: type[T], **others: Any) -> T:
    """Fills a dataclass from the flags that have its fields' names."""
    names = [field.name for field in dataclasses.fields(kind)]  # type: ignore[arg-type]
    given = {name: values[name].value for name in names if name not in others}
    return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in given.items()}, **others)


def define_data_flags(values: flags.FlagValues) -> None:
    define = Definer(values, ExampleFormat())
    define.choice("dataset", ("snli", "multi_nli"), "A corpus, from tensorflow-datasets.")
    define.text("data_dir", "The tensorflow-datasets directory, or a folder of the corpus's TSVs.")
    for role in ("premise", "hypothesis", "text", "label"):
        define.text(f"{role}_column", f"The {role} column, if it has none of the usual names.")
    define.words("columns", "The names of the columns, in order, for a file with no header.")
    define.text("id_column", "A column to carry into every output.")
    define.words("labels", "The labels, in the order that integer labels refer to.")
    define.text("rename_labels", "OLD:NEW,... to read a file's labels under other names.")
    define.text("encoding", "Of the text files read, such as cp1252. Detected, if not set.")
    define.switch("skip_bad_rows", "Count and show bad rows, and go on without them.")
    define.count("threads", "How many CPU threads to use. All, if not set.")


@contextlib.contextmanager
def as_flag_errors() -> Iterator[None]:
    """The library starts its refusal of an option with that option's name, which is a flag's."""
    try:
        yield
    except InputError as error:
        raise flags.Error(f"--{error}") from None


def refuse_extra(words: Sequence[str]) -> None:
    if words:
        raise flags.Error(f"unexpected argument {words[0]!r}. Flags are written --name=value.")
