"""Verifies a stream of examples in bounded memory."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator

from dam_ibp.data.examples import Example
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.decide import decide
from dam_ibp.verify.options import Options
from dam_ibp.verify.results import Result


def verify(
    classifier: Classifier,
    examples: Iterable[Example],
    options: Options,
    threads: int | None = None,
    on_progress: Callable[[int], object] = lambda examples: None,
) -> Iterator[Result]:
    """Yields a result for each example, in the order of their rows. No text is cut short."""
    options, remaining = with_budget(options, classifier), iter(examples)
    while chunk := list(itertools.islice(remaining, classifier.chunk)):
        results: list[Result] = []
        for batch in classifier.map(decide, classifier.cases(chunk, options), threads):
            results += batch
            on_progress(len(batch))
        yield from sorted(results, key=lambda result: result.row)


def with_budget(options: Options, classifier: Classifier) -> Options:
    """Fills in the default budget."""
    return dataclasses.replace(options, budget=options.budget or classifier.default_budget(options))
