"""Warnings that a run's certificates say less than they seem to."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import regex

from dam_ibp.data.examples import Example, ExampleSource, noun
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options
from dam_ibp.verify.runner import verify

_SAMPLE = 96
_FEWEST = 24
_IGNORED_BELOW = 0.03


class UnspacedScripts:
    """Counts the verified records in which one token may be a whole clause."""

    _RUN = regex.compile(
        r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Line_Break=Complex_Context}]{4}"
    )

    def __init__(self, side: str) -> None:
        self._side, self._count, self._first = side, 0, ""

    def add(self, record: Mapping[str, Any]) -> None:
        tokens = record.get("text_tokens") or record[f"{self._side}_tokens"]
        if record["verdict"] == "proved" and (runs := list(filter(self._RUN.search, tokens))):
            self._count, self._first = self._count + 1, self._first or runs[0]

    def warnings(self) -> list[str]:
        message = (
            f"{self._count:,} of the proofs are vacuous, or nearly so: their script has no spaces "
            f'between words, so a run such as "{self._first[:20]}" is one token, and no word of it '
            "is ever deleted. Put spaces between the words first."
        )
        return [message] if self._count else []


def ignored_side(
    classifier: Classifier, source: ExampleSource, options: Options, limit: int | None
) -> list[str]:
    """Swaps the reduced text for a lone full stop, and warns if the labels hardly ever notice."""
    sample = list(itertools.islice(source, min(limit or _SAMPLE, _SAMPLE)))
    if len(sample) < _FEWEST or classifier.costly:
        return []
    side = options.side_of(source.inputs)

    def predictions(examples: Iterable[Example]) -> list[str]:
        return [each.prediction for each in verify(classifier, examples, Options("none"), 1)]

    blanked = predictions(example.with_text(side, ".") for example in sample)
    changed = sum(a != b for a, b in zip(predictions(sample), blanked, strict=True))
    if changed >= _IGNORED_BELOW * len(sample):
        return []
    return [
        f"The model all but ignores the {source.inputs[side]}: without it, the label changes on "
        f"{changed} of the first {len(sample)} {noun(source.inputs)}s. A certificate about "
        "deleting its words says little."
    ]
