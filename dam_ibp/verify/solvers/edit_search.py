"""Looks for a witness among more typos or substitutes than the budget can list.

It finds the most harmful single edits, the most important words first. Then it puts the best of
them together, and at last looks for one more edit on top of the best text.
"""

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dam_ibp.verify.perturbations.base import Edit, Edited, as_batch
from dam_ibp.verify.perturbations.edits import Site, SiteEdits
from dam_ibp.verify.search import Found, Search

# A round scores one edit, or this share of those scored before it.
_ROUND_SHARE = 0.25
_BEAM, _BEST_OF_A_WORD, _MOST_CANDIDATES, _RUNGS = 4, 3, 48, 12


def search_edits(search: Search, edits: SiteEdits, importance: Sequence[tuple[int, float]]) -> None:
    """`importance` has each word's start, and how much its loss is expected to help the goal."""
    ledger, singles = search.ledger, edits.sized(1, 1)
    allowance = ledger.left if edits.max_edits == 1 else ledger.left // 2
    tried: dict[Edit, float] = {}
    if ledger.can_list(singles, spare=int(min(ledger.left - allowance, 2**53))):
        for batch in singles.listed():
            tried.update(zip((each.edits[0] for each in batch), search.score(batch), strict=True))
    else:
        tried = _one_more(search, edits, (), importance, allowance)
    if search.violated or edits.max_edits == 1:
        return
    starts = [start for start, _ in importance]
    by_word: dict[int, list[Edit]] = {}
    for edit in sorted(tried, key=tried.__getitem__, reverse=True):
        by_word.setdefault(_word_at(starts, edit.start), []).append(edit)
    _ladder(search, edits, [best for best, *_ in by_word.values()])
    good = [edit for each in by_word.values() for edit in each[:_BEST_OF_A_WORD]]
    good = sorted(good, key=tried.__getitem__, reverse=True)[:_MOST_CANDIDATES]
    best = _beam(search, edits, good)
    if not search.violated:
        _one_more(search, edits, best, importance, ledger.left)


def _word_at(starts: Sequence[int], place: int) -> int:
    """The space after a word is part of it."""
    return max(bisect.bisect(starts, place) - 1, 0)


def _scored(
    search: Search, edits: SiteEdits, choices: Iterable[Iterable[Edit]]
) -> list[tuple[float, Edited]]:
    """Those of the choices that make a text, the most harmful first."""
    made = dict.fromkeys(each for each in map(edits.made, choices) if each is not None)
    values = search.score(as_batch(made)).tolist()
    return sorted(zip(values, made, strict=True), key=lambda each: -each[0])


def _ladder(search: Search, edits: SiteEdits, ranked: list[Edit]) -> None:
    """Makes the best edit of ever more words."""
    apart: list[Edit] = []
    for edit in ranked:
        if len(apart) < edits.max_edits and edits.made([*apart, edit]) is not None:
            apart.append(edit)
    if len(apart) >= edits.fewest:
        sizes = np.unique(np.geomspace(edits.fewest, len(apart), _RUNGS).round()).astype(int)
        _scored(search, edits, (apart[:size] for size in sizes))


def _beam(search: Search, edits: SiteEdits, good: list[Edit]) -> tuple[Edit, ...]:
    """Adds one of the `good` edits at a time. Returns the best text that has room for one more."""
    followed: list[tuple[Edit, ...]] = [(edit,) for edit in good[:_BEAM]]
    end = search.ledger.left // 2
    best = followed[0] if followed else ()
    for size in range(2, edits.max_edits + 1):
        allowance = int(min((search.ledger.left - end) // (edits.max_edits + 1 - size), 2**53))
        children = [(*each, edit) for edit in good for each in followed if edit not in each]
        if search.violated or not (found := _scored(search, edits, children[: max(allowance, 1)])):
            break
        followed = [each.edits for _, each in found[:_BEAM]]
        best = followed[0] if size < edits.max_edits else best
    return best


class _Word:
    """The edits of one word that are left to try, and the value of the best that has been tried."""

    def __init__(self, sites: list[Site], random: np.random.Generator, text: str) -> None:
        self.tries, self.best = 0, -math.inf
        choices = [_in_turn(site, random) for site in sites]
        # A typo near the start of a word leaves the least of it that a model could know.
        lateness = np.linspace(0, 1, len(sites)) + random.random(len(sites)) / 2
        lateness += [not text[site.start : site.start + 1].isalnum() for site in sites]
        lateness[0] += sites[0].start == sites[0].end  # A letter in front leaves the word whole.
        # Each place in turn gives its next choice.
        turns = itertools.zip_longest(*(choices[at] for at in np.argsort(lateness)))
        self.left: Iterator[Edit] = filter(None, itertools.chain.from_iterable(turns))


def _in_turn(site: Site, random: np.random.Generator) -> Iterator[Edit]:
    """A site's choices in a random order, with letters, a space and nothing before the others."""
    choices = [site.choices[at] for at in random.permutation(len(site.choices))]
    for text in sorted(choices, key=lambda text: not (text.islower() or text in ("", " "))):
        yield Edit(site.start, site.end, text)


def _one_more(
    search: Search,
    edits: SiteEdits,
    made: tuple[Edit, ...],
    importance: Sequence[tuple[int, float]],
    allowance: float,
) -> dict[Edit, float]:
    """Tries single edits on top of those `made`, and returns their values.

    Each word's share of the tries falls with its rank. It is ranked by its importance at first,
    and more and more by its best edit.
    """
    ledger, random = search.ledger, np.random.default_rng(search.seed)
    starts, sites = [start for start, _ in importance], dict[int, list[Site]]()
    for site in edits.sites:
        sites.setdefault(_word_at(starts, site.start), []).append(site)
    ranked = sorted(sites, key=lambda word: -importance[word][1] if importance else 0)
    words = {_Word(sites[word], random, edits.text): rank for rank, word in enumerate(ranked)}
    tried, end = dict[Edit, float](), ledger.spent + allowance
    while words and not search.violated and (left := min(end - ledger.spent, ledger.left)) >= 1:
        by_value = sorted((word for word in words if word.tries), key=lambda word: -word.best)
        ranks = words | {word: rank for rank, word in enumerate(by_value)}
        drawn: dict[Edited, tuple[_Word, Edit]] = {}
        while words and len(drawn) < min(left, max(1, _ROUND_SHARE * len(tried))):
            word = min(words, key=lambda word: (word.tries + 1) * (ranks[word] + 1) ** 1.5)
            word.tries += 1
            if (edit := next(word.left, None)) is None:
                del words[word]
            elif (text := edits.made([*made, edit])) is not None:
                drawn[text] = word, edit
        for (word, edit), value in zip(drawn.values(), search.score(as_batch(drawn)), strict=True):
            tried[edit], word.best = float(value), max(word.best, float(value))
    return tried


def shrunk(search: Search, edits: SiteEdits, witness: Found) -> Found:
    """Takes back one edit at a time, while the text stays a witness."""
    best, kept = None, list(witness.item.edits)
    for edit in witness.item.edits:
        if len(kept) <= edits.fewest or search.ledger.left < 2:  # One is for the replay.
            break
        fewer = [*kept]
        fewer.remove(edit)
        _scored(trial := Search(search.ledger, search.goal, edits), edits, [fewer])
        if trial.violated:
            best, kept = trial, fewer
    return (best and best.replayed(best.unfinished()).witness) or witness
