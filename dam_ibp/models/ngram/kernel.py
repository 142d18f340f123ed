"""The longest path through a lattice and the automaton together, compiled.

A path's length is the lead of a rival class over the label, on the text that the path spells. Of
the paths that reach the same node, in the same state and after as many edits, only the longest
matters. Weights are whole numbers and lengths are float64, so every sum is exact.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as uint

from dam_ibp.models.compiled import jit
from dam_ibp.models.ngram.automaton import SPACE, START, Automaton
from dam_ibp.models.ngram.lattice import EDITS, FIRST, LAST, SOURCE, Lattice, Strings

NONE = -1
# The paths that are held at once have at most so many lengths, or edits on their trails.
_MOST_HELD = 1 << 26
_FIRST_ROOM, _FEW = 1024, 4
_MOST_ENDING = 5  # patterns at one place: three runs of letters, a word and a pair


class Paths(NamedTuple):
    """The longest paths found so far. The trail is kept only for a single rival.

    Attributes:
        leads: `[paths, rivals]`. Each rival's may be that of another path to the same place.
        latest: a path's last edit, as `arc << 32 | string`, unless it is on the trail already.
        earlier: the place on the trail of the edits before that.
    """

    states: np.ndarray
    leads: np.ndarray
    latest: np.ndarray
    earlier: np.ndarray


@jit.entry
def longest_paths(
    automaton: Automaton,
    table: np.ndarray,
    lattice: Lattice,
    jobs: np.ndarray,
    rivals: int,
    levels: int,
    unlimited: bool,
    allowance: float,
    slots: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Finds the largest leads after each number of edits below `levels`.

    Args:
        table: for each row, the summed weights of all the patterns that end with its own.
        jobs: for each text, its first node, its last node, its label and its first rival.
        rivals: how many columns of the table, from the first rival on, to find the leads of.
        unlimited: the last level also has the paths with any more edits.
        allowance: how many times an arc may be followed. Past that, all leads are infinite.
        slots: room for an int32 for each state, which may hold anything.

    Returns:
        The leads `[jobs, levels, rivals]`, the place `[jobs, levels]` of each path's last edit on
        the trail, and the trail. Its rows have an edit and the place of the one before.
    """
    found = np.full((len(jobs), levels, rivals), -np.inf)
    heads = np.full((len(jobs), levels), NONE)
    paths, trail, trailed = _room(_FIRST_ROOM, rivals), np.empty((_FIRST_ROOM, 2), np.int64), 0
    arcs, modes, ring = lattice.arcs, lattice.modes, 1
    while ring < (lattice.reach + 1) * modes:
        ring *= 2
    # The paths to a node, at a level, are those from `spans[node % ring, level, 0]` to `[..., 1]`.
    spans = np.zeros((ring, levels, 2), np.int64)

    for job in range(len(jobs)):
        first, last, label, rival = jobs[job, 0], jobs[job, 1], jobs[job, 2], jobs[job, 3]
        count = 0
        for position in range(first, last + 1, modes):
            oldest = max(position - lattice.reach * modes, first) & (ring - 1)
            for level in range(levels):
                for node in range(position, position + modes):
                    here = node & (ring - 1)
                    spans[here, level, 0] = count
                    if node == first and level == 0:
                        paths.states[0], paths.latest[0], paths.earlier[0] = START, NONE, NONE
                        paths.leads[0], count = 0.0, 1
                    for arc in range(lattice.entering[node], lattice.entering[node + 1]):
                        source, edits = arcs[arc, SOURCE], arcs[arc, EDITS]
                        there, choices = source & (ring - 1), arcs[arc, LAST] - arcs[arc, FIRST]
                        top = level if unlimited and level == levels - 1 else level - edits
                        for before in range(max(level - edits, 0), top + 1):
                            size = spans[there, before, 1] - spans[there, before, 0]
                            if source < first or not size:
                                continue
                            allowance -= size * choices
                            wanted = min(size * choices, len(slots)) + 1
                            held = count - spans[oldest, 0, 0] + wanted
                            if allowance < 0 or max(held * rivals, trailed) > _MOST_HELD:
                                found[:] = np.inf
                                return found, heads, trail
                            if count + wanted > len(paths.states):
                                gone = spans[oldest, 0, 0]
                                paths = _moved(paths, gone, count, 2 * held)
                                spans -= gone
                                count -= gone
                            start = spans[there, before, 0]
                            if edits and rivals == 1:
                                trail, trailed = _noted(paths, start, start + size, trail, trailed)
                            given = arc, start, start + size, spans[here, level, 0], count
                            walked = automaton, table, lattice, paths, slots, label, rival
                            # Each copy is compiled for its own number of rivals.
                            if rivals == 1:
                                count = _follow(*walked, 1, *given)
                            elif rivals <= _FEW:
                                count = _follow(*walked, min(rivals, _FEW), *given)
                            else:
                                count = _follow(*walked, rivals, *given)
                    spans[here, level, 1] = count

        for level in range(levels):
            for path in range(spans[last & (ring - 1), level, 0], spans[last & (ring - 1), level, 1]):
                if rivals == 1 and paths.leads[path, 0] > found[job, level, 0]:
                    trail, trailed = _noted(paths, path, path + 1, trail, trailed)
                    heads[job, level] = paths.earlier[path]
                for at in range(rivals):
                    found[job, level, at] = max(found[job, level, at], paths.leads[path, at])
    return found, heads, trail


@jit.scalar
def _follow(
    automaton: Automaton,
    table: np.ndarray,
    lattice: Lattice,
    paths: Paths,
    slots: np.ndarray,
    label: int,
    rival: int,
    rivals: int,
    arc: int,
    start: int,
    stop: int,
    arrived: int,
    count: int,
) -> int:
    """Extends the paths from `start` to `stop` by an arc. Returns the new `count` of all paths.

    Those from `arrived` on are at the arc's target already. Indices are unsigned, which spares
    Numba's test for negative ones.
    """
    moves, rows, (symbols, starts) = automaton.moves, automaton.rows, lattice.strings
    states, leads, latest, earlier = paths
    is_edit, own, new = lattice.arcs[arc, EDITS], uint(label), uint(count)
    first, last = uint(lattice.arcs[arc, FIRST]), uint(lattice.arcs[arc, LAST])
    for path in range(uint(start), uint(stop)):
        for string in range(first, last):
            state = uint(states[path])
            for at in range(rivals):
                leads[new, at] = leads[path, at]
            for place in range(uint(starts[string]), uint(starts[string + uint(1)])):
                symbol, previous = symbols[place], state
                state = uint(moves[state, symbol])
                if symbol != SPACE or state != previous:
                    row = uint(rows[state])
                    weight = table[row, own]
                    for at in range(rivals):
                        leads[new, at] += table[row, uint(rival + at)] - weight
            # The state's slot is stale unless it holds a path that has arrived in that state.
            slot = min(uint(slots[state]), new)
            slot = slot if (slot >= uint(arrived)) & (uint(states[slot]) == state) else new
            slots[state], states[slot] = slot, state
            if rivals == 1 and leads[new, 0] >= leads[slot, 0]:
                latest[slot] = arc << 32 | np.int64(string) if is_edit else latest[path]
                earlier[slot] = earlier[path]
            for at in range(rivals):
                longer = leads[new, at] > leads[slot, at]
                leads[slot, at] = leads[new, at] if longer else leads[slot, at]
            new += uint(slot == new)
    return np.int64(new)


@jit.inner
def _room(size: int, rivals: int) -> Paths:
    latest, earlier = np.empty(size, np.int64), np.empty(size, np.int64)
    return Paths(np.empty(size, np.int32), np.empty((size, rivals), np.float64), latest, earlier)


@jit.inner
def _moved(paths: Paths, start: int, stop: int, size: int) -> Paths:
    """Moves the paths that are still needed to the front, with room for `size` in all."""
    rivals = paths.leads.shape[1]
    new = paths if size <= len(paths.states) else _room(2 * size, rivals)
    for path in range(start, stop):
        to = path - start
        new.states[to], new.latest[to] = paths.states[path], paths.latest[path]
        new.earlier[to] = paths.earlier[path]
        for at in range(rivals):
            new.leads[to, at] = paths.leads[path, at]
    return new


@jit.inner
def _noted(
    paths: Paths, start: int, stop: int, trail: np.ndarray, trailed: int
) -> tuple[np.ndarray, int]:
    """Puts the last edits of these paths on the trail. Most paths end before they need that."""
    if trailed + stop - start > len(trail):
        longer = np.empty((2 * (trailed + stop - start), 2), np.int64)
        for at in range(trailed):
            longer[at, 0], longer[at, 1] = trail[at, 0], trail[at, 1]
        trail = longer
    for path in range(start, stop):
        if paths.latest[path] != NONE:
            trail[trailed, 0], trail[trailed, 1] = paths.latest[path], paths.earlier[path]
            paths.latest[path], paths.earlier[path] = NONE, trailed
            trailed += 1
    return trail, trailed


@jit.quick_entry
def accumulate(table: np.ndarray, shorter: np.ndarray) -> None:
    """Adds to each row of weights those of the shorter patterns that it ends with, in place."""
    for row in range(1, len(table)):
        other = shorter[row]
        for at in range(table.shape[1]):
            table[row, at] += table[other, at]


@jit.quick_entry
def count_patterns(
    automaton: Automaton, strings: Strings, pieces: np.ndarray, starts: np.ndarray, originals: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counts the patterns of texts. Text i is spelt by the `pieces` from `starts[i]` on.

    The texts after the `originals` are edits of those, in turn, and only what changed is counted.

    Returns:
        The rows that occur, and a sparse matrix `[texts, those rows]` as its indices and values.
    """
    size, turns = 0, (len(starts) - 1) // originals
    for string in pieces:
        size += turns * _MOST_ENDING * (strings.starts[string + 1] - strings.starts[string])
    tally, columns = np.zeros(len(automaton.shorter), np.int32), np.full(len(automaton.shorter), -1)
    met, rows = np.empty(size, np.int32), np.empty(len(tally), np.int32)
    indices, counts = np.empty((size, 2), np.int64), np.empty(size, np.float32)
    distinct = entries = 0
    for text in range(len(starts) - 1):
        meetings = 0
        for turn in range(1 + (text >= originals)):
            read, state = text % originals if turn else text, START
            for string in pieces[starts[read] : starts[read + 1]]:
                for place in range(strings.starts[string], strings.starts[string + 1]):
                    symbol, previous = strings.symbols[place], state
                    state = automaton.moves[state, symbol]
                    row = automaton.rows[state] if symbol != SPACE or state != previous else 0
                    while row:
                        tally[row] += 1 - 2 * turn
                        met[meetings], row = row, automaton.shorter[row]
                        meetings += 1
        for row in met[:meetings]:
            if tally[row]:
                if columns[row] < 0:
                    columns[row], rows[distinct] = distinct, row
                    distinct += 1
                indices[entries, 0], indices[entries, 1] = text, columns[row]
                counts[entries], tally[row] = tally[row], 0
                entries += 1
    return rows[:distinct], indices[:entries], counts[:entries]
