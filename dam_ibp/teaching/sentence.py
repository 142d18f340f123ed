"""Small changes to one text, which leave the rest of it as the user wrote it."""

import random

from dam_ibp.data.words import Words

AUXILIARIES = (
    *("is", "are", "was", "were", "am", "do", "does", "did"),
    *("can", "could", "will", "would", "should"),
)
DETERMINERS = ("a", "an", "the", "some")
NEGATIONS = ("not", "n't")
NUMBERS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


class Sentence:
    """A method returns the changed text, or None if the change does not apply.

    Attributes:
        tokens: its words and punctuation marks, in lower case.
    """

    def __init__(self, text: str) -> None:
        self.text, self._words = text, Words(text)
        self.tokens = [token.lower() for token in self._words.tokens]

    def part(self, start: int, stop: int) -> str:
        """The text of these tokens."""
        spans = self._words.spans[start:stop]
        return self.text[spans[0][0] : spans[-1][1]]

    def without(self, start: int, stop: int) -> str | None:
        keep = [not start <= at < stop for at in range(len(self.tokens))]
        is_left = any(
            token.isalnum() for token, kept in zip(self.tokens, keep, strict=True) if kept
        )
        return self._words.cut(keep) if is_left else None

    def replaced(self, at: int, word: str) -> str:
        """Keeps a capital letter, and mends the article before the word.

        >>> Sentence("A young man, in Paris.").replaced(1, "old")
        'An old man, in Paris.'
        """
        start, end = self._words.spans[at]
        before = self.text[:start]
        if self.text[start].isupper():
            word = word[0].upper() + word[1:]
        if at and self.tokens[at - 1] in ("a", "an") and word.isascii() and word.isalpha():
            first, last = self._words.spans[at - 1]
            before = before[: first + 1] + "n" * (word[0].lower() in "aeiou") + before[last:]
        return before + word + self.text[end:]

    def negated(self, generator: random.Random) -> str | None:
        """Takes an English negation out, or puts one in.

        >>> [Sentence(text).negated(random.Random(0)) for text in ("It is new.", "It isn't new.")]
        ['It is not new.', 'It is new.']
        """
        for at, token in enumerate(self.tokens):
            if token in NEGATIONS:
                return self.without(at, at + 1)
            if token.endswith(("n't", "n\u2019t")) and token[:-3] in AUXILIARIES:
                return self.replaced(at, token[:-3])
        verbs = [at for at, token in enumerate(self.tokens) if token in AUXILIARIES][:1]
        choices = [self.replaced(at, f"{self.tokens[at]} not") for at in verbs] * 3
        if self.tokens[0] in DETERMINERS:
            choices.append(self.replaced(0, "no"))
        return generator.choice(choices) if choices else None

    def recounted(self, generator: random.Random) -> str | None:
        """Changes a number. Now and then it only changes its spelling, which changes no fact."""
        places = [at for at, token in enumerate(self.tokens) if _value(token) is not None]
        if not places:
            return None
        token = self.tokens[at := generator.choice(places)]
        value = _value(token) or 0
        value = generator.choice([value, *range(max(value - 3, 2), max(value + 4, 5))])
        is_spelt = 2 <= value < 2 + len(NUMBERS) and (token in NUMBERS or value == _value(token))
        word = NUMBERS[value - 2] if is_spelt else str(value)
        return self.replaced(at, str(value) if word == token else word)


def _value(token: str) -> int | None:
    if token in NUMBERS:
        return NUMBERS.index(token) + 2
    return int(token) if token.isdecimal() and len(token) < 10 else None
