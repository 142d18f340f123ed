"""Every string that some edits make of a text, found one edit at a time and with no cleverness."""

import itertools
import re

import numpy as np


def typos(text, most, alphabet, protect=()):
    """Each string with its distance. A protected word is a run of letters, and stays one."""
    spans = [m.span() for m in re.finditer(r"[^\W_]+", text) if m[0].lower() in protect]
    # A protected word becomes one symbol that no edit touches.
    start = [*text]
    for first, end in reversed(spans):
        start[first:end] = [(text[first:end],)]
    distance, reached = {tuple(start): 0}, [tuple(start)]
    for size in range(1, most + 1):
        made = set()
        for symbols in reached:
            for at in range(len(symbols) + 1):
                made |= {(*symbols[:at], new, *symbols[at:]) for new in alphabet}
                if at < len(symbols) and isinstance(symbols[at], str):
                    for new in [(), *alphabet]:
                        made.add((*symbols[:at], *new, *symbols[at + 1 :]))
        reached = made - distance.keys()
        distance |= dict.fromkeys(reached, size)
    found = {}
    for symbols, size in distance.items():
        pairs = itertools.pairwise(symbols)
        if not any(_touch(*pair) or _touch(*pair[::-1]) for pair in pairs):
            found.setdefault("".join(s if isinstance(s, str) else s[0] for s in symbols), size)
    return found


def _touch(symbol, other):
    return isinstance(symbol, tuple) and (isinstance(other, tuple) or other.isalnum())


def substitutions(text, most, table, protect=()):
    """For a table of single words in lower case."""
    pieces, choices = re.split(r"([^\W_]+(?:'[^\W_]+)*)", text), {}
    for at in range(1, len(pieces), 2):
        word = pieces[at]
        listed = table.get(word.lower(), []) if word.lower() not in protect else []
        if word.isupper() and len(word) > 1:
            listed = [new.upper() for new in listed]
        choices[at] = [new[0].upper() + new[1:] if word[0].isupper() else new for new in listed]
    found = {text: 0}
    for size in range(1, min(most, len(choices)) + 1):
        for places in itertools.combinations(choices, size):
            for chosen in itertools.product(*(choices[at] for at in places)):
                new = dict(zip(places, chosen, strict=True))
                found.setdefault("".join(new.get(at, p) for at, p in enumerate(pieces)), size)
    return found


def truncations(text, most, units, protect=()):
    """`units` are the result's own."""
    ends = list(itertools.accumulate(units, lambda at, u: text.index(u, at) + len(u), initial=0))
    found = {text: 0}
    for size in range(1, min(most, len(units) - 1) + 1):
        if units[-size].lower() in protect:
            break
        found[text[: ends[-1 - size]]] = size
    return found


def fewest_to_flip(strings, logits, abstain_below=0):
    """`logits` has a row for each of the strings, of which the first is the text itself."""
    logits = np.asarray(logits, float)
    top = 1 / np.exp(logits - logits.max(1, keepdims=True)).sum(1)
    flips = (logits.argmax(1) != logits[0].argmax()) & (top >= abstain_below)
    return min(itertools.compress(strings.values(), flips), default=None)


def applied(text, edits):
    for start, end, new in reversed(edits):
        text = text[:start] + new + text[end:]
    return text


def check(result, side, strings, logits, abstain_below=0, is_exact=True):
    """Holds a result to the strings. Unless it `is_exact`, it may claim less, and nothing false."""
    fewest, witness = fewest_to_flip(strings, logits, abstain_below), result.witness
    assert result.verdict != ("violated" if fewest is None else "proved")
    assert result.radius < (fewest or np.inf)
    if witness:
        size, at = len(witness.deleted or witness.edits), list(strings).index(witness.text)
        assert applied(result.texts[side], witness.edits) == witness.text
        assert fewest_to_flip({0: 0, 1: 1}, [logits[0], logits[at]], abstain_below)
        assert strings[witness.text] <= size and result.radius_exact == (result.radius == size - 1)
    if is_exact:
        assert result.verdict == ("proved" if fewest is None else "violated")
        assert result.radius == fewest - 1 if fewest else result.radius >= max(strings.values())
        assert result.radius_exact or not fewest
