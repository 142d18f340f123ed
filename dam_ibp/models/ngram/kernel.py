"""The longest path through a lattice and the automaton together, compiled.

A path's length is the lead of a rival class over the label, on the text that the path spells. Of
the paths that reach the same node, in the same state and after as many edits, only the longest
matters. Weights are whole numbers and lengths are float64, so every sum is exact.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as uint

from dam_ibp.models.compiled import jit
from dam_ibp.models.compiled.lanes import LANES, put_larger, put_sum
from dam_ibp.models.ngram.automaton import SPACE, START, Automaton
from dam_ibp.models.ngram.lattice import EDITS, FIRST, LAST, SOURCE, Lattice, Strings

NONE = -1
_AT_ONCE = 2048  # paths, which the processor's cache can hold
_BLOCK = 128  # paths that follow an arc together
_MOST_ENDING = 5  # patterns at one place: three runs of letters, a word and a pair


class Paths(NamedTuple):
    """Room for the paths that are being extended. Their edits are kept only for a single rival.

    Attributes:
        leads: `[paths, rivals]`, where several rivals are padded to a multiple of `LANES`. Each
            rival's may be that of another path to the same place.
        latest: a path's last edit, as `arc << 32 | string`, unless it is on the trail already.
        earlier: the place on the trail of the edits before that.
        trail: each row has an edit, and the place of the one before it.
        owners: for each state, the path that the others in that state are merged into.
    """

    states: np.ndarray
    leads: np.ndarray
    latest: np.ndarray
    earlier: np.ndarray
    trail: np.ndarray
    owners: np.ndarray


@jit.bare_entry
def longest_paths(
    automaton: Automaton,
    table: np.ndarray,
    lattice: Lattice,
    jobs: np.ndarray,
    unlimited: bool,
    allowance: float,
    paths: Paths,
    spans: np.ndarray,
    found: np.ndarray,
    heads: np.ndarray,
) -> int:
    """Finds the largest leads at each level, which is a number of edits.

    Args:
        table: for each row, the summed weights of all the patterns that end with its own.
        jobs: for each text, its first node, its last node, its label and its first rival.
        unlimited: the last level also has the paths with any more edits.
        allowance: how many times a path may be extended.
        spans: room `[a power of two, levels, 2]` for where the paths to the latest nodes lie.
        found: is raised to the leads, `[jobs, levels, rivals]`.
        heads: gets the place of each path's last edit on the trail, `[jobs, levels]`.

    Returns:
        The length of the trail, or `NONE` if the allowance or the room ran out.
    """
    arcs, modes, ring, trailed = lattice.arcs, lattice.modes, len(spans) - 1, 0
    _, levels, rivals = found.shape
    for job in range(len(jobs)):
        first, last, label, rival = jobs[job, 0], jobs[job, 1], jobs[job, 2], jobs[job, 3]
        paths.states[0], paths.latest[0], paths.earlier[0], count = START, NONE, NONE, 1
        for at in range(paths.leads.shape[1]):
            paths.leads[0, at] = 0
        for position in range(first, last + 1, modes):
            if position > first:
                oldest = max(position - lattice.reach * modes, first)
                count = _forget(paths, spans, spans[oldest & ring, 0, 0], count)
            for turn in range(levels * modes):
                level, node = (
                    (turn, position) if modes == 1 else (turn // modes, position + turn % modes)
                )
                arrived = 0 if node == first and level == 0 else count
                merged = count - arrived
                for arc in range(lattice.entering[node], lattice.entering[node + 1]):
                    source, edits = arcs[arc, SOURCE], arcs[arc, EDITS]
                    if source < first:
                        continue
                    choices = arcs[arc, LAST] - arcs[arc, FIRST]
                    top = level if unlimited and level == levels - 1 else level - edits
                    for before in range(max(level - edits, 0), top + 1):
                        start, end = (
                            spans[source & ring, before, 0],
                            spans[source & ring, before, 1],
                        )
                        while start < end:
                            stop = min(start + _BLOCK, end)
                            allowance -= (stop - start) * choices
                            is_full = count + (stop - start) * choices > len(paths.leads)
                            if (
                                allowance < 0
                                or is_full
                                or trailed + stop - start > len(paths.trail)
                            ):
                                return NONE
                            if edits and rivals == 1:
                                trailed = _note(paths, start, stop, trailed)
                            given = automaton, table, lattice, paths, label, rival, arc, start, stop
                            # Each copy is compiled for its own number of rivals.
                            if rivals == 1:
                                count = _extend(*given, count, 1)
                            elif rivals <= LANES:
                                count = _extend(*given, count, min(max(rivals, 2), LANES))
                            else:
                                count = _extend(*given, count, rivals)
                            if count - arrived > 4 * merged + _AT_ONCE:
                                count = _merged(paths, arrived, count)
                                merged = count - arrived
                            start = stop
                if count - arrived > max(merged, 1):
                    count = _merged(paths, arrived, count)
                spans[node & ring, level, 0], spans[node & ring, level, 1] = arrived, count

        for level in range(levels):
            for path in range(spans[last & ring, level, 0], spans[last & ring, level, 1]):
                if rivals == 1 and paths.leads[path, 0] > found[job, level, 0]:
                    if trailed == len(paths.trail):
                        return NONE
                    trailed = _note(paths, path, path + 1, trailed)
                    heads[job, level] = paths.earlier[path]
                for at in range(rivals):
                    found[job, level, at] = max(found[job, level, at], paths.leads[path, at])
    return trailed


@jit.scalar
def _extend(
    automaton: Automaton,
    table: np.ndarray,
    lattice: Lattice,
    paths: Paths,
    label: int,
    rival: int,
    arc: int,
    start: int,
    stop: int,
    count: int,
    rivals: int,
) -> int:
    """Extends the paths from `start` to `stop` by an arc. Returns the new `count` of all paths.

    All paths read one symbol before any reads the next, so that many lookups are under way at once.
    Indices are unsigned, which spares Numba's test for negative ones.
    """
    (symbols, starts), (states, leads, latest, earlier, _, _) = lattice.strings, paths
    strings = range(uint(lattice.arcs[arc, FIRST]), uint(lattice.arcs[arc, LAST]))
    each, depth, longest, new = uint(stop - start), 0, 1, uint(count)
    while depth < longest:
        new = uint(count)
        for string in strings:
            length = starts[string + uint(1)] - starts[string]
            longest, is_read = max(longest, length), depth < length
            symbol = symbols[uint(starts[string] + depth)] if is_read else SPACE
            edit = arc << 32 | np.int64(string) if lattice.arcs[arc, EDITS] else NONE
            old = new if depth else uint(start)
            for path in range(each if is_read or not depth else uint(0)):
                source, to = old + path, new + path
                before = uint(states[source])
                state = uint(automaton.moves[before, uint(symbol)]) if is_read else before
                row = uint(automaton.rows[state * uint((symbol != SPACE) | (state != before))])
                states[to], own = automaton.alike[state], table[row, uint(label)]
                if rivals == 1:
                    leads[to, 0] = leads[source, 0] + (table[row, uint(rival)] - own)
                    latest[to] = latest[source] if edit == NONE else edit
                    earlier[to] = earlier[source]
                else:
                    for at in range(0, rivals, LANES):
                        put_sum(leads, to, source, at, table, row, rival + at, rivals - at, own)
            new += each
        depth += 1
    return np.int64(new)  # type: ignore[return-value]


@jit.inner
def _merged(paths: Paths, start: int, stop: int) -> int:
    """Leaves one path in each state, with the largest leads. Returns where they then stop."""
    rivals = paths.leads.shape[1]
    if rivals == 1:
        return _merge(paths, start, stop, 1)
    if rivals == LANES:
        return _merge(paths, start, stop, LANES)
    return _merge(paths, start, stop, rivals)


@jit.scalar
def _merge(paths: Paths, start: int, stop: int, rivals: int) -> int:
    """In three loops, as in one each path would have to wait for the one before it."""
    states, leads, latest, earlier, _, owners = paths
    for path in range(uint(start), uint(stop)):
        owners[uint(states[path])] = path
    for path in range(uint(start), uint(stop)):
        owner = uint(owners[uint(states[path])])
        if rivals == 1:
            longer = path if leads[path, 0] > leads[owner, 0] else owner
            leads[owner, 0] = leads[longer, 0]
            latest[owner], earlier[owner] = latest[longer], earlier[longer]
        else:
            for at in range(0, rivals, LANES):
                put_larger(leads, owner, path, owner, at)
    new = uint(start)
    for path in range(uint(start), uint(stop)):
        is_owner = uint(owners[uint(states[path])]) == path
        _copy(paths, path, new, rivals)
        new += uint(is_owner)
    return np.int64(new)  # type: ignore[return-value]


@jit.scalar
def _copy(paths: Paths, path: int, to: int | uint, rivals: int) -> None:
    paths.states[to] = paths.states[path]
    if rivals == 1:
        paths.leads[to, 0] = paths.leads[path, 0]
        paths.latest[to], paths.earlier[to] = paths.latest[path], paths.earlier[path]
    else:
        for at in range(0, rivals, LANES):
            put_larger(paths.leads, to, path, path, at)


@jit.scalar
def _forget(paths: Paths, spans: np.ndarray, gone: int, count: int) -> int:
    """Drops the first paths, which no arc needs any more, once that is worth moving the others."""
    if gone < 4 * (count - gone) + _AT_ONCE:
        return count
    for path in range(gone, count):
        _copy(paths, path, path - gone, paths.leads.shape[1])
    for node in range(len(spans)):
        for level in range(spans.shape[1]):
            spans[node, level, 0] -= gone
            spans[node, level, 1] -= gone
    return count - gone


@jit.scalar
def _note(paths: Paths, start: int, stop: int, trailed: int) -> int:
    """Puts the last edits of these paths on the trail. Most paths end before they need that."""
    for path in range(start, stop):
        if paths.latest[path] != NONE:
            paths.trail[trailed, 0], paths.trail[trailed, 1] = (
                paths.latest[path],
                paths.earlier[path],
            )
            paths.latest[path], paths.earlier[path] = NONE, trailed
            trailed += 1
    return trailed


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
