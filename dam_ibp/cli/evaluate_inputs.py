"""The model and the examples that the flags of `evaluate.py` name."""

from pathlib import Path

from absl import flags

from dam_ibp.cli import options, runtime
from dam_ibp.data.corpora import Corpus
from dam_ibp.data.example_file import ExampleFile, ExampleFormat
from dam_ibp.data.examples import Example, ExampleSource, noun, text_problem
from dam_ibp.data.listed import ExampleList
from dam_ibp.files.atomic import find_overwrite
from dam_ibp.files.errors import InputError
from dam_ibp.models import storage
from dam_ibp.models.external.function import FunctionClassifier
from dam_ibp.models.external.scores import label_names
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import device_name


def check_source(values: flags.FlagValues) -> None:
    """Reports a missing file or column at once, as loading a model takes seconds."""
    if values.input:
        ExampleFile(values.input, options.read(values, ExampleFormat))
    elif (example := _typed(values)) and (problem := text_problem(example)):
        raise InputError(problem)


def open_model(values: flags.FlagValues) -> Classifier:
    name, base = (values.model_dir, values.model) if values.model_dir else (values.model, None)
    for each in {name, base or name}:
        runtime.start_for(each, values.threads)
    classifier = storage.load(name, base)
    if values.device:
        classifier.use_device(device_name(values.device))
    if isinstance(classifier, FunctionClassifier):
        classifier.labels = classifier.labels or label_names(values.labels)
        classifier.probabilities |= values.probabilities
    return classifier


def open_source(values: flags.FlagValues, classifier: Classifier) -> ExampleSource:
    format = options.read(values, ExampleFormat)
    source: ExampleSource
    if example := _typed(values):
        if problem := classifier.problem(example):
            raise InputError(problem)
        source = ExampleList("the command line", [example])
    elif values.dataset:
        source = Corpus(values.dataset, values.split or "test", values.data_dir)
    else:
        source = ExampleFile(values.input, format, classifier.inputs)
    if classifier.inputs not in (None, source.inputs):
        wanted, given = noun(classifier.inputs or ()), noun(source.inputs)
        raise InputError(f"the model reads {wanted}s, and {source.name} gives {given}s.")
    if isinstance(classifier, FunctionClassifier) and not classifier.labels:
        classifier.logits([next(iter(source)).texts])

    if isinstance(source, Corpus):
        source.relabel(classifier.labels, format.rename_labels)
    if not values.input:
        return source
    return ExampleFile(
        values.input, format, classifier.inputs, classifier.problem, classifier.labels
    )


def protect(outputs: list[str], classifier: Classifier, values: flags.FlagValues) -> None:
    """No output may replace a file of the model or of the corpus, or a flagfile."""
    corpus = Path(values.data_dir).glob("*nli_*.tsv*") if values.data_dir else ()
    inputs = {"it": [*classifier.files, *corpus, *values.flagfile]}
    for path in outputs:
        if find_overwrite({"output": path}, inputs):
            raise flags.Error(f"{path} is an input of this run, and no output may replace it.")


def _typed(values: flags.FlagValues) -> Example | None:
    """The example on the command line, if there is one."""
    texts = (values.text, values.premise, values.hypothesis)
    given = tuple(text for text in texts if text is not None)
    return Example(given) if given else None
