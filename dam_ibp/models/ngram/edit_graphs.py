"""The lattice of each kind of edit, and the edited text that a path through it stands for."""

import functools
import itertools
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.data import words
from dam_ibp.models.ngram.automaton import Automaton
from dam_ibp.models.ngram.lattice import (
    EDITS,
    FIRST,
    LAST,
    SOURCE,
    TARGET,
    Lattice,
    Strings,
    arcs_of,
    kept,
    mistyped,
)
from dam_ibp.models.ngram.spelling import spelt
from dam_ibp.verify.perturbations.base import Edit, Edited, Perturbations, as_batch
from dam_ibp.verify.perturbations.edits import EditedTexts
from dam_ibp.verify.perturbations.reductions import Reductions
from dam_ibp.verify.perturbations.substitutions import Substitutions
from dam_ibp.verify.perturbations.truncations import Truncations
from dam_ibp.verify.perturbations.typos import Typos, joins

# An edit along a path: the positions that its arc goes from and to, and its string.
Step = tuple[int, int, int]

# What a path of typos remembers, if there are protected words. Its mode is the sum.
_JOINING, _EDITED, _AFTER_PROTECTED = 1, 2, 4
_MODES = 8


class EditGraph(NamedTuple):
    """`made` gives a batch of the one text that some steps make, which are in the text's order."""

    lattice: Lattice
    made: Callable[[Sequence[Step]], np.ndarray]


def graph_of(edits: Perturbations, text: words.Words, automaton: Automaton) -> EditGraph | None:
    """It has every number of edits. None for a set that is not known here, subclasses included."""
    builder = _BUILDERS.get(type(edits))
    return builder(edits, text, automaton) if builder else None


def _deletions(edits: Reductions, text: words.Words, automaton: Automaton) -> EditGraph | None:
    """To delete a unit is to put a space in its place."""
    if not all(token.isascii() or _stays_apart(token) for token in text.tokens):
        return None
    ends = [0, *(end for _, end in text.spans)]
    strings = [*(text.text[start:end] for start, end in itertools.pairwise(ends)), " "]
    pieces, free, space = np.arange(len(strings)), np.flatnonzero(edits.free), len(strings) - 1
    pieces[list(edits.gone)] = space
    arcs = np.concatenate([kept(pieces), arcs_of(free, free + 1, space, space + 1)])

    def made(steps: Sequence[Step]) -> np.ndarray:
        keep = edits.root.copy()
        keep[[unit for unit, _, _ in steps]] = False
        return keep[None]

    return EditGraph(Lattice.of(Strings.of(strings, automaton), arcs), made)


def _stays_apart(token: str) -> bool:
    """Whether `Words.cut` is sure not to run the token's spelling into that of a new neighbour.

    It puts a space between two tokens that would make one word, but not after an opening bracket.
    """
    spelling, opens = spelt(token), unicodedata.category(token[0]) in ("Ps", "Pi")
    if spelling[-1] != " " and (opens or len(words.split(token + "a")) > 1):
        return False
    return spelling[0] == " " or len(words.split("a" + token)) == 1


def _truncations(edits: Truncations, text: words.Words, automaton: Automaton) -> EditGraph:
    """A path that has lost a unit is in the second mode, and must lose all the others."""
    cuts = [0, *reversed(edits.ends), len(edits.text)]
    strings = [*(edits.text[start:end] for start, end in itertools.pairwise(cuts)), " "]
    space = len(strings) - 1
    whole, losing = kept(np.arange(len(strings))), 2 * np.arange(1, space)
    whole[:, [SOURCE, TARGET]] *= 2
    lost = [arcs_of(losing + mode, losing + 3, space, space + 1) for mode in (0, 1)]
    closing = arcs_of(np.array([2 * space + 1]), 2 * space + 2, space, space + 1, edits=0)
    lattice = Lattice.of(Strings.of(strings, automaton), np.concatenate([whole, *lost, closing]), 2)
    return EditGraph(lattice, lambda steps: as_batch(edits.of_size(len(steps))))


def _substitutions(edits: Substitutions, text: words.Words, automaton: Automaton) -> EditGraph:
    spans = np.array([site[:2] for site in edits.places], np.int64).reshape(-1, 2)
    cuts = np.union1d(spans, [0, len(edits.text)]).tolist()
    strings = [*(edits.text[start:end] for start, end in itertools.pairwise(cuts)), " "]
    own = kept(np.arange(len(strings)))
    firsts = np.cumsum([len(strings), *(len(site.choices) for site in edits.places)])
    strings += (choice for site in edits.places for choice in site.choices)
    sources, targets = np.searchsorted(cuts, spans).T
    others = arcs_of(sources, targets, firsts[:-1], firsts[1:])
    lattice = Lattice.of(Strings.of(strings, automaton), np.concatenate([own, others]))
    return EditGraph(lattice, functools.partial(_edited, edits, cuts, strings))


def _typos(edits: Typos, text: words.Words, automaton: Automaton) -> EditGraph:
    """Of the characters that have one spelling, one stands for all."""
    joining, apart = _distinct(edits.alphabet)
    codes = np.frombuffer(f"{edits.text} ".encode("utf-32-le", "surrogatepass"), np.uint32)
    own, pieces = np.unique(codes, return_inverse=True)
    strings, empty = [*joining, *apart, "", *map(chr, own.tolist())], len(joining + apart)
    gaps, free = np.ones(len(codes), bool), np.ones(len(edits.text), bool)
    for start, end in edits.protected:
        gaps[start + 1 : end] = free[start:end] = False
    typos = mistyped(np.flatnonzero(gaps), np.flatnonzero(free), 0, empty, empty)
    arcs, modes = np.concatenate([kept(pieces + empty + 1), typos]), 1
    if edits.protected:
        arcs, modes = _guarded(arcs, edits.protected, strings, len(joining)), _MODES
    lattice = Lattice.of(Strings.of(strings, automaton), arcs, modes)
    return EditGraph(lattice, functools.partial(_edited, edits, range(len(codes)), strings))


@functools.lru_cache(16)
def _distinct(alphabet: str) -> tuple[str, str]:
    """A character for each spelling: of those that join a word, and of those that do not."""
    plainest_last = sorted(alphabet, key=lambda character: spelt(character) == character)
    joining, apart = (
        "".join({spelt(each): each for each in plainest_last if joins(each) == kind}.values())
        for kind in (True, False)
    )
    return joining, apart


def _guarded(
    arcs: np.ndarray, protected: Sequence[tuple[int, int]], strings: Sequence[str], joining: int
) -> np.ndarray:
    """Leaves out the paths that `Typos.allows` refuses. The `joining` strings come first."""
    is_choice = (arcs[:, EDITS] == 1) & (arcs[:, FIRST] == 0)
    letters, others = arcs[is_choice], arcs[is_choice]
    letters[:, LAST] = others[:, FIRST] = joining
    arcs = np.concatenate([arcs[~is_choice], letters, others])
    is_joining, is_empty = np.array([(joins(s), not s) for s in strings])[arcs[:, FIRST]].T
    is_edit, (starts, ends) = arcs[:, EDITS] == 1, zip(*protected, strict=True)
    enters, leaves = np.isin(arcs[:, SOURCE], starts), np.isin(arcs[:, TARGET], ends)

    every = []
    for mode in range(_MODES):
        was_edited = bool(mode & _EDITED)
        refused = enters & ~is_edit & was_edited & bool(mode & _JOINING)
        refused |= is_joining & (is_edit | was_edited) & bool(mode & _AFTER_PROTECTED)
        spelling = (
            _JOINING * is_joining + _EDITED * is_edit + _AFTER_PROTECTED * (leaves & ~is_edit)
        )
        moved = arcs.copy()
        moved[:, SOURCE] = _MODES * arcs[:, SOURCE] + mode
        moved[:, TARGET] = _MODES * arcs[:, TARGET] + np.where(is_empty, mode | _EDITED, spelling)
        every.append(moved[~refused])
    return np.concatenate(every)


def _edited(
    edits: EditedTexts, cuts: Sequence[int], strings: Sequence[str], steps: Sequence[Step]
) -> np.ndarray:
    made = [Edit(cuts[start], cuts[end], strings[string]) for start, end, string in steps]
    return as_batch([Edited.of(edits.text, made)])


_BUILDERS: dict[type, Callable[..., EditGraph | None]] = {
    Reductions: _deletions,
    Truncations: _truncations,
    Substitutions: _substitutions,
    Typos: _typos,
}
