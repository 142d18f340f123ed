"""Verifies a stream of examples in bounded memory."""

import dataclasses
import functools
import itertools
import time
from collections.abc import Iterable, Iterator, Set

from dam_ibp.data.examples import Example
from dam_ibp.data.label_names import label_key, listed
from dam_ibp.data.sentences import Sentences
from dam_ibp.data.tokenizer import MAX_TOKENS, length_problem
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.decide import decide
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.options import Options
from dam_ibp.verify.results import Result

# Searches that end together are given about so many seconds of work at once, which is what a stop
# can lose. The first is given one example, and each later one at most so many times as much text.
_SECONDS_AT_ONCE, _GROWTH = 20.0, 8


def verify(
    classifier: Classifier,
    examples: Iterable[Example],
    options: Options,
    threads: int | None = None,
) -> Iterator[Result]:
    """Yields a result for each example and output, in the order of the rows. No text is cut."""
    for chunk in _chunks(classifier, iter(examples)):
        results = itertools.chain(*_decided(classifier, chunk, options, threads, set()))
        yield from sorted(results, key=lambda one: (one.row, classifier.outputs.index(one.output)))


def as_finished(
    classifier: Classifier,
    examples: Iterable[Example],
    options: Options,
    threads: int | None,
    done: Set[int],
) -> Iterator[list[Result]]:
    """Yields results as soon as they are known, for the examples whose row is not `done`."""
    # Where chunks have a fixed size, rows that are done keep their place in them. Another batch
    # could round the other rows otherwise.
    wanted = (each for each in examples if not (classifier.costly and each.row in done))
    for chunk in _chunks(classifier, wanted):
        if len(skipped := {each.row for each in chunk if each.row in done}) < len(chunk):
            yield from _decided(classifier, chunk, options, threads, skipped)


def _decided(
    classifier: Classifier,
    chunk: list[Example],
    options: Options,
    threads: int | None,
    skipped: Set[int],
) -> Iterator[list[Result]]:
    if options.target is not None and not classifier.classes:
        list(verify(classifier, chunk[:1], Options("none")))  # a function names them by this
    options = settled(options, classifier)
    work = functools.partial(_decide_unless, skipped, options)
    for batch in classifier.decided(work, chunk, options, threads):
        yield list(filter(None, batch))


def _chunks(classifier: Classifier, examples: Iterator[Example]) -> Iterator[list[Example]]:
    if classifier.costly:
        return _paced(examples, classifier.chunk)
    return iter(lambda: list(itertools.islice(examples, classifier.chunk)), [])


def _decide_unless(skipped: Set[int], options: Options, encoded: Encoded) -> Result | None:
    return None if encoded.example.row in skipped else decide(encoded, options)


def _paced(examples: Iterator[Example], most: int) -> Iterator[list[Example]]:
    """Chunks whose length in characters follows the time that the last one took."""
    allowed = 0.0
    for first in examples:
        chunk, size = [first], sum(map(len, first.texts))
        while size < allowed and len(chunk) < most and (example := next(examples, None)):
            chunk.append(example)
            size += sum(map(len, example.texts))
        started = time.monotonic()
        yield chunk
        allowed = size * min(_GROWTH, _SECONDS_AT_ONCE / max(time.monotonic() - started, 1e-9))


def settled(options: Options, classifier: Classifier) -> Options:
    """Fills in the model's default budget, and its own spelling of the target."""
    target, classes = options.target, classifier.classes
    if target is not None:
        names = {str(name): name for name in classes}
        spelt = [name for text, name in names.items() if label_key(text) == label_key(target)]
        if target not in names and len(spelt) != 1:
            raise InputError(f"target must be one of {listed(list(names))}. Received: {target!r}.")
        target = target if target in names else str(spelt[0])
    budget = options.budget or classifier.default_budget(options)
    return dataclasses.replace(options, budget=budget, target=target)


def check_substitutes(options: Options, examples: Iterable[Example]) -> None:
    """A table that matches nothing would have every example proved, and is surely a mistake."""
    table, texts = options.substitutes, (e.texts[options.side_of(e.inputs)] for e in examples)
    if table and not any(map(table.found_in, texts)):
        raise error_at(table.name, None, "lists no word of the input, so there is nothing to ask.")


def problem(classifier: Classifier, options: Options, example: Example) -> str | None:
    """Says why an example cannot be verified, if it cannot. The limit counts what can go."""
    side = options.side_of(example.inputs)
    for at, (name, text) in enumerate(zip(example.inputs, example.texts, strict=True)):
        by_sentence = at == side and options.unit == "sentence"
        is_long = len(text) > MAX_TOKENS and not (by_sentence or classifier.any_length)
        if is_long and (cause := length_problem(classifier.split(text))):
            return f"the {name} {cause}."
    if (cause := classifier.problem(example)) or options.unit != "sentence":
        return cause
    if (count := len(Sentences(example.texts[side]).units)) > MAX_TOKENS:
        return (
            f"the {example.inputs[side]} has {count:,} sentences, and the limit is {MAX_TOKENS:,}."
        )
    return None
