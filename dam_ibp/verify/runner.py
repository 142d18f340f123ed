"""Verifies a stream of examples in bounded memory."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator

from dam_ibp.data.examples import Example
from dam_ibp.data.label_names import label_key, listed
from dam_ibp.data.sentences import Sentences
from dam_ibp.data.tokenizer import MAX_TOKENS, length_problem
from dam_ibp.files.errors import InputError
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.decide import decide
from dam_ibp.verify.options import Options
from dam_ibp.verify.results import Result


def verify(
    classifier: Classifier,
    examples: Iterable[Example],
    options: Options,
    threads: int | None = None,
    on_progress: Callable[[int], object] = lambda results: None,
) -> Iterator[Result]:
    """Yields a result for each example and output, in the order of the rows. No text is cut."""
    remaining = iter(examples)
    while chunk := list(itertools.islice(remaining, classifier.chunk)):
        if options.target is not None and not classifier.classes:
            list(verify(classifier, chunk[:1], Options("none")))  # a function names them by this
        options, results = settled(options, classifier), []
        batches = classifier.encode(chunk, options)
        for batch in classifier.map(functools.partial(decide, options=options), batches, threads):
            results += batch
            on_progress(len(batch))
        yield from sorted(
            results, key=lambda each: (each.row, classifier.outputs.index(each.output))
        )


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


def problem(classifier: Classifier, options: Options, example: Example) -> str | None:
    """Says why an example cannot be verified, if it cannot. The limit counts what can go."""
    side = options.side_of(example.inputs)
    for at, (name, text) in enumerate(zip(example.inputs, example.texts, strict=True)):
        by_sentence = at == side and options.unit == "sentence"
        is_long = len(text) > MAX_TOKENS and not by_sentence
        if is_long and (cause := length_problem(classifier.split(text))):
            return f"the {name} {cause}."
    if (cause := classifier.problem(example)) or options.unit != "sentence":
        return cause
    if (count := len(Sentences(example.texts[side]).units)) > MAX_TOKENS:
        return (
            f"the {example.inputs[side]} has {count:,} sentences, and the limit is {MAX_TOKENS:,}."
        )
    return None
