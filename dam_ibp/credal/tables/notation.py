"""Values that locales spell differently, read a column at a time: `1,234` means nothing alone."""

import collections
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from dam_ibp.files.errors import InputError, error_at


class Notation(NamedTuple):
    """A kind of value with two rival conventions, such as the decimal point and comma.

    Attributes:
        noun: "number" or "date".
        flag: The flag that names a convention.
        conventions: What to call each in a message, by the flag's value for it.
        readings: A cell's value under each convention that it fits.
        spell: Writes a value for a message.
    """

    noun: str
    flag: str
    conventions: Mapping[str, str]
    readings: Callable[[str], dict[str, float]]
    spell: Callable[[float], str]

    def evidence(self, cells: Iterable[str]) -> collections.Counter[str]:
        """Counts, for each convention, the different cells that fit it alone."""
        found = map(self.readings, set(cells))
        return collections.Counter(min(fits) for fits in found if len(fits) == 1)

    def doubt(self, cell: str) -> str:
        """Says what a cell that fits both conventions may mean, and how to settle it."""
        either = " or ".join(map(self.spell, sorted(self.readings(cell).values())))
        flags = " or ".join(f"{self.flag}={name}" for name in self.conventions)
        return f"may mean {either}. Give {flags}."

    def settle(
        self, lines: Mapping[str, int], assumed: str | None, *, source: str | Path, column: str
    ) -> str | None:
        """Returns the convention that a column shows, or else the one `assumed`.

        Args:
            lines: The column's different cells, each with its first line.

        Raises:
            InputError: The column mixes the conventions, or nothing settles what a cell means.
        """

        def fail(cell: str, cause: str) -> InputError:
            return error_at(source, lines[cell], f'"{cell[:40]}" in column "{column}" {cause}')

        shown: dict[str, str] = {}
        in_doubt = None
        for cell in lines:
            fits = self.readings(cell)
            if len(fits) == 1:
                shown.setdefault(min(fits), cell)
            elif len(set(fits.values())) > 1:
                in_doubt = in_doubt or cell
        if len(shown) > 1:
            (name, first), (_, second) = shown.items()
            other = f'"{first}" on line {lines[first]}, which implies {self.conventions[name]}'
            raise fail(second, f"does not go with {other}.")
        if in_doubt and not (shown or assumed):
            raise fail(in_doubt, self.doubt(in_doubt))
        return next(iter(shown), assumed)
