"""The strings within a Levenshtein distance of the user's own."""

import dataclasses
import functools
import math
import unicodedata
from collections.abc import Sequence

from dam_ibp.verify.perturbations.base import Edit
from dam_ibp.verify.perturbations.edits import Site, SiteEdits

PRINTABLE_ASCII = "".join(map(chr, range(32, 127)))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Typos(SiteEdits):
    """One edit deletes a character, or inserts or puts in its place one of the `alphabet`.

    The `protected` spans keep their characters, and no edit puts a letter or digit beside one.

    >>> [each.text for each in Typos(text="ab", alphabet="x", max_edits=1).of_size(1)]
    ['xab', 'b', 'xb', 'axb', 'a', 'ax', 'abx']
    """

    alphabet: str
    protected: tuple[tuple[int, int], ...] = ()

    @functools.cached_property
    def sites(self) -> Sequence[Site]:
        kept = {at for start, end in self.protected for at in range(start, end)}
        inside = {at for start, end in self.protected for at in range(start + 1, end)}
        sites = []
        for at in range(len(self.text) + 1):
            if at not in inside:
                sites.append(Site(at, at, self.alphabet))
            if at < len(self.text) and at not in kept:
                sites.append(Site(at, at + 1, ["", *self.alphabet.replace(self.text[at], "")]))
        return sites

    @property
    def most(self) -> float:
        return math.inf

    def more_than(self, limit: float) -> bool:
        """The insertions at one end of the text often tell, without a list of all the sites."""
        edges = {edge for span in self.protected for edge in span}
        has_free_end = not edges.issuperset((0, len(self.text)))
        at_least = len(set(self.alphabet)) ** self.max_edits if self.sizes and has_free_end else 0
        return at_least > limit or super().more_than(limit)

    def allows(self, edits: Sequence[Edit]) -> bool:
        for start, end in self.protected:
            before = [edit for edit in edits if edit.end <= start]
            if before and before[-1].end == start and joins(self._part(0, start, before)[-1:]):
                return False
            after = [edit for edit in edits if edit.start >= end]
            if after and after[0].start == end and joins(self._part(end, None, after)[:1]):
                return False
        return True

    def _part(self, start: int, end: int | None, edits: Sequence[Edit]) -> str:
        pieces: list[str] = []
        for edit in edits:
            pieces += self.text[start : edit.start], edit.text
            start = edit.end
        return "".join(pieces) + self.text[start:end]


def joins(character: str) -> bool:
    """Whether a character would become part of the word beside it."""
    return bool(character) and unicodedata.category(character)[0] in "LNM"
