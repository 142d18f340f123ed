"""Text to tokens, such that joining any of them with spaces gives those tokens again."""

import itertools
import unicodedata
from collections.abc import Callable, Collection, Sequence

import regex

MAX_TOKENS = 1024
# Of a text that loses whole sentences.
MAX_PASSAGE = 20_000

_TOKEN = regex.compile(r"\w+|[^\w\s\p{Cc}]\p{M}*")
_TOKEN_OR_NEGATION = regex.compile(rf"[nN]'[tT]\b|{_TOKEN.pattern}")
_WORD = regex.compile(r"\w+")
_PART = regex.compile(r"\d+(?:[.,]\d+)+|[^\W_]+(?:'[^\W_]+)*|[^\s\p{Cc}]")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Cs}]")
_MANY_MARKS = regex.compile(r"\p{M}{32,}")
_SPLIT_NEGATION = regex.compile(r"(?<=\w)\s+(?=n't\b)", regex.IGNORECASE)


def tokenize(text: str, cased: bool = False) -> list[str]:
    """Splits text into runs of word characters and single punctuation marks.

    >>> tokenize("They do n't swim.") == tokenize("they don't swim .")
    True
    """
    text = _normalised(text, cased)
    return _TOKEN.findall(_SPLIT_NEGATION.sub("", text) if "'" in text else text)


def unjoined(text: str, cased: bool = False) -> list[str]:
    """Splits as `tokenize` does, but leaves a "n't" that stands by itself as it is.

    >>> unjoined("I don't, they do n't")
    ['i', 'don', "'", 't', ',', 'they', 'do', "n't"]
    """
    return _TOKEN_OR_NEGATION.findall(_normalised(text, cased))


def is_negation(unit: str) -> bool:
    return unit.lower() == "n't"


def is_word(token: str) -> bool:
    return bool(_WORD.fullmatch(token))


def _normalised(text: str, cased: bool) -> str:
    if not cased:
        text = text.lower()
    if text.isascii():
        return text
    text = _INVISIBLE.sub("", text.replace("\N{ZERO WIDTH SPACE}", " "))
    text = unicodedata.normalize("NFC", _MANY_MARKS.sub(_in_canonical_order, text))
    return text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def _in_canonical_order(run: regex.Match) -> str:
    """`unicodedata` would sort a run of accents too, but in quadratic time."""
    marks = "".join(unicodedata.normalize("NFD", mark) for mark in run[0])
    groups = itertools.groupby(marks, lambda mark: unicodedata.combining(mark) > 0)
    return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)


def length_problem(tokens: Sequence[str], limit: int = MAX_TOKENS) -> str | None:
    """Says why a sentence cannot be used, to follow "the premise" or "the hypothesis"."""
    if not tokens:
        return "is empty"
    if len(tokens) > limit:
        return f"has {len(tokens):,} tokens, and the limit is {limit:,}"
    return None


def protected(
    tokens: Sequence[str], words: Collection[str], split: Callable[[str], list[str]] = tokenize
) -> list[bool]:
    """Marks the tokens that hold one of `words`, in any letter case. `split` made the tokens.

    A token may have punctuation or other words beside the protected one, as "not." has.
    "n't" stands for all of a contraction such as "don't", and "not" for those and "cannot" too.

    >>> protected(tokenize("No, I don't."), ["no", "n't"])
    [True, False, False, True, True, True, False]
    """
    marks = [False] * len(tokens)
    if not words:
        return marks
    owners = [(at, part) for at, token in enumerate(tokens) for part in _parts([token])]
    parts = tuple(part for _, part in owners)
    phrases = {_parts(split(word)) for word in words}
    if ("not",) in phrases:
        phrases.add(("cannot",))
    if ("not",) in phrases or _parts(split("n't")) in phrases:
        phrases |= {(part,) for part in parts if part.endswith("n't")}
        phrases |= {(part, "'", "t") for part in parts if part.endswith("n")}
    for size in set(map(len, phrases)):
        for start in range(len(parts)):
            if parts[start : start + size] in phrases:
                for at, _ in owners[start : start + size]:
                    marks[at] = True
    return marks


def _parts(tokens: Sequence[str]) -> tuple[str, ...]:
    """The words and marks within tokens of any kind, in lower case."""
    return tuple(_PART.findall(_normalised(" ".join(tokens), cased=False)))
