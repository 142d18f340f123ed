"""The examples that the flags of `evaluate.py` name."""

import dataclasses
import functools

from absl import flags

from dam_ibp.api import was_given_its_order
from dam_ibp.cli import options
from dam_ibp.data.checked import Checked
from dam_ibp.data.corpora import Corpus
from dam_ibp.data.example_file import ExampleFile, ExampleFormat
from dam_ibp.data.examples import Example, ExampleSource, noun, text_problem
from dam_ibp.data.listed import ExampleList
from dam_ibp.data.tokenizer import MAX_PASSAGE
from dam_ibp.evaluation import runner
from dam_ibp.files.errors import InputError
from dam_ibp.models.external.function import FunctionClassifier
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options


def check_source(values: flags.FlagValues) -> None:
    """Reports a missing file or column at once, as loading a model takes seconds."""
    if values.input:
        ExampleFile(values.input, options.read(values, ExampleFormat)).check(values.limit)
    elif (example := _typed(values)) and (problem := text_problem(example, limit=MAX_PASSAGE)):
        raise InputError(problem)


def open_source(values: flags.FlagValues, classifier: Classifier, chosen: Options) -> ExampleSource:
    problem = functools.partial(runner.problem, classifier, chosen)
    format = options.read(values, ExampleFormat)
    source: ExampleSource
    if example := _typed(values):
        if cause := problem(example):
            raise InputError(cause)
        source = ExampleList("the command line", [example])
    elif values.dataset:
        source = Corpus(values.dataset, values.split or "test", values.data_dir)
    else:
        source = ExampleFile(values.input, format, classifier.inputs, problem)
    if classifier.inputs not in (None, source.inputs):
        wanted, given = noun(classifier.inputs or ()), noun(source.inputs)
        raise InputError(f"the model reads {wanted}s, and {source.name} gives {given}s.")
    if isinstance(classifier, FunctionClassifier) and not classifier.labels:
        classifier.logits([next(iter(source)).texts])

    if isinstance(source, Corpus):
        if values.limit and not source.in_file_order:
            raise InputError(
                "--limit needs the order of the published file, and tensorflow-datasets has "
                "shuffled it. Put multinli_1.0.zip in its downloads/manual folder, or drop --limit."
            )
        source.relabel(classifier.classes, format.rename_labels)
        return Checked(source, problem, format.skip_bad_rows)
    if not values.input:
        return source
    order_given = bool(format.labels) or was_given_its_order(classifier)
    if classifier.outputs != (None,):  # --labels named its scores. Of one score, 1 is a yes.
        format, order_given = dataclasses.replace(format, labels=()), True
    if len(classifier.outputs) > 1:  # One column cannot give each label's yes or no.
        format = dataclasses.replace(format, label_column="-")
    return ExampleFile(
        values.input,
        format,
        classifier.inputs,
        problem,
        classifier.classes,
        order_given=order_given,
    )


def _typed(values: flags.FlagValues) -> Example | None:
    """The example on the command line, if there is one."""
    texts = (values.text, values.premise, values.hypothesis)
    given = tuple(text for text in texts if text is not None)
    return Example(given) if given else None
