"""The examples that the flags of `evaluate.py` name."""

import functools

from absl import flags

from dam_ibp.api import examples
from dam_ibp.cli import options
from dam_ibp.data.checked import Checked
from dam_ibp.data.corpora import Corpus
from dam_ibp.data.example_file import ExampleFile, ExampleFormat
from dam_ibp.data.examples import Example, ExampleSource
from dam_ibp.data.listed import ExampleList
from dam_ibp.evaluation import runner
from dam_ibp.files.errors import InputError
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options


def check_source(values: flags.FlagValues) -> None:
    """Reports a missing file or column at once, as loading a model takes seconds."""
    if values.input:
        ExampleFile(values.input, options.read(values, ExampleFormat)).check(values.limit)


def open_source(values: flags.FlagValues, classifier: Classifier, chosen: Options) -> ExampleSource:
    problem = functools.partial(runner.problem, classifier, chosen)
    format = options.read(values, ExampleFormat)
    if values.input:
        return examples.from_file(values.input, format, classifier, chosen)
    if example := _typed(values):
        if cause := problem(example):
            raise InputError(cause)
        examples.check_inputs(classifier, typed := ExampleList("the command line", [example]))
        return typed
    corpus = Corpus(values.dataset, values.split or "test", values.data_dir)
    examples.check_inputs(classifier, corpus)
    if values.limit and not corpus.in_file_order:
        raise InputError(
            "--limit needs the order of the published file, and tensorflow-datasets has "
            "shuffled it. Put multinli_1.0.zip in its downloads/manual folder, or drop --limit."
        )
    corpus.relabel(classifier.classes, format.rename_labels)
    return Checked(corpus, problem, format.skip_bad_rows)


def _typed(values: flags.FlagValues) -> Example | None:
    """The example on the command line, if there is one."""
    texts = (values.text, values.premise, values.hypothesis)
    given = tuple(text for text in texts if text is not None)
    return Example(given) if given else None
