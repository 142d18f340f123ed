"""What a classifier reads: one text, or a premise and a hypothesis."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

from dam_ibp.data.tokenizer import MAX_TOKENS, length_problem, tokenize

# The names of an example's texts.
PAIR = ("premise", "hypothesis")
SINGLE = ("text",)
# The usual names of its label, in order of preference.
LABEL_NAMES = ("gold_label", "label", "labels")

SHOWN_SKIPS = 5


class Example(NamedTuple):
    """One text or two. `row` counts a source's data rows from 0, skipped ones included."""

    texts: tuple[str, ...]
    label: str | None = None
    id: str | None = None
    row: int = 0

    @property
    def inputs(self) -> tuple[str, ...]:
        return SINGLE if len(self.texts) == 1 else PAIR

    def with_text(self, index: int, text: str) -> "Example":
        return self._replace(texts=(*self.texts[:index], text, *self.texts[index + 1 :]))


class ExampleSource(Protocol):
    """Examples that can be read again and again.

    The counts are those of the latest full pass. `skipped_examples` grows as rows are read.
    """

    name: str
    inputs: tuple[str, ...]
    has_labels: bool
    skipped: int
    skipped_examples: list[str]
    unlabelled: int

    def __iter__(self) -> Iterator[Example]: ...

    def fingerprint(self) -> str:
        """A SHA-256, in hexadecimal, that changes when the data does."""


def noun(inputs: tuple[str, ...]) -> str:
    """What messages call an example with these inputs."""
    return "text" if inputs == SINGLE else "pair"


def text_problem(
    example: Example, split: Callable[[str], list[str]] = tokenize, limit: int = MAX_TOKENS
) -> str | None:
    """Says which text is empty or too long, if one is.

    >>> text_problem(Example(("A dog runs.", " ")))
    'the hypothesis is empty.'
    """
    for name, text in zip(example.inputs, example.texts, strict=True):
        # Tokenising would be most of the time spent reading, and few sentences are in doubt.
        if len(text) <= limit and text.isascii() and "!" <= text[:1] <= "~":
            continue
        if problem := length_problem(split(text), limit):
            return f"the {name} {problem}."
    return None


def hash_examples(examples: Iterable[Example]) -> str:
    """A fingerprint for a source that is not one whole file. Stored runs depend on it."""
    digest = hashlib.sha256()
    for example in examples:
        digest.update(json.dumps([*example.texts, example.label]).encode())
    return digest.hexdigest()
