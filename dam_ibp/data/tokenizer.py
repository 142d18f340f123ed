"""Text to tokens, such that joining any of them with spaces gives those tokens again."""

import unicodedata
from collections.abc import Callable, Collection, Sequence

import regex

MAX_TOKENS = 1024

_TOKEN = regex.compile(r"\w+|[^\w\s\p{Cc}]\p{M}*")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Cs}]")
_SPLIT_NEGATION = regex.compile(r"(?<=\w)\s+(?=n't\b)", regex.IGNORECASE)


def tokenize(text: str, cased: bool = False) -> list[str]:
    """Splits text into runs of word characters and single punctuation marks.

    >>> tokenize("They do n't swim.") == tokenize("they don't swim .")
    True
    """
    if not cased:
        text = text.lower()
    if not text.isascii():
        text = unicodedata.normalize(
            "NFC", _INVISIBLE.sub("", text.replace("\N{ZERO WIDTH SPACE}", " "))
        )
        text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    if "'" in text:
        text = _SPLIT_NEGATION.sub("", text)
    return _TOKEN.findall(text)


def length_problem(tokens: Sequence[str]) -> str | None:
    """Says why a sentence cannot be used, to follow "the premise" or "the hypothesis"."""
    if not tokens:
        return "is empty"
    if len(tokens) > MAX_TOKENS:
        return f"has {len(tokens):,} tokens, and the limit is {MAX_TOKENS:,}"
    return None


def protected(
    tokens: Sequence[str], words: Collection[str], split: Callable[[str], list[str]] = tokenize
) -> list[bool]:
    """Marks the tokens that spell one of `words`, in any letter case. `split` made the tokens.

    "n't" stands for all of a contraction such as "don't", and "not" for those and "cannot" too.

    >>> protected(tokenize("No, I don't."), ["no", "n't"])
    [True, False, False, True, True, True, False]
    """
    marks = [False] * len(tokens)
    if not words:
        return marks

    def folded(pieces: Sequence[str]) -> list[str]:
        return ["".join(tokenize(piece)) for piece in pieces]

    lowered, phrases = folded(tokens), [folded(split(word)) for word in words]
    if ["not"] in phrases:
        phrases.append(["cannot"])
    if ["not"] in phrases or folded(split("n't")) in phrases:
        phrases += [[token] for token in set(lowered) if token.endswith("n't")]
        phrases += [[token, "'", "t"] for token in set(lowered) if token.endswith("n")]
    for phrase in phrases:
        for start in range(len(tokens)):
            if lowered[start : start + len(phrase)] == phrase:
                marks[start : start + len(phrase)] = [True] * len(phrase)
    return marks
