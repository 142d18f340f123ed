"""The Python interface: load a model, predict, verify, or search a function."""

import functools
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.data.given import Given, given_examples, with_read_labels
from dam_ibp.evaluation import runner
from dam_ibp.models import storage
from dam_ibp.models.external.classifier import label_by_label
from dam_ibp.models.external.function import FunctionClassifier, ScoreFunction
from dam_ibp.models.external.thresholds import Threshold
from dam_ibp.models.scikit.classifier import PipelineClassifier
from dam_ibp.models.scikit.estimators import is_estimator
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options, device_name
from dam_ibp.verify.results import Explanation, Result, Witness

__all__ = [
    "Explanation",
    "Model",
    "Result",
    "Witness",
    "from_keras",
    "from_sklearn",
    "load",
    "search",
]

# Lets a beam run to the end of a text of 60 words.
_BEAM_BUDGET = 20_000


class Model:
    """A classifier of sentence pairs or of single texts. `load` and `from_keras` make one."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier

    @property
    def labels(self) -> tuple[str, ...]:
        return self.classifier.labels

    def predict(self, pairs: Iterable[Given]) -> list[Result]:
        """Classifies examples, as `verify` takes them. The results have no verdict."""
        return self.verify(pairs, verifier="none")

    def verify(self, pairs: Iterable[Given], **options: Any) -> list[Result]:
        """Proves for each example that no deletion raises the confidence, or finds one that does.

        Args:
            pairs: texts, (premise, hypothesis) pairs, mappings with those names, or a DataFrame.
                A `label` beside them is read as a file's is.
            options: `property="label"` asks whether a deletion changes the label, and
                `explain=True` which words it rests on. `edit` is "delete", "truncate", "typo" or
                "substitute". These, and the other fields of `Options`, mean what the flags do.
        """
        model = self.classifier
        chosen = Options.named(options, model.usual_property)
        problem = functools.partial(runner.problem, model, chosen)
        examples = list(given_examples(pairs, model.inputs, problem))
        if examples:
            runner.check_substitutes(chosen, examples)
        return list(runner.verify(model, _labelled(examples, model), chosen))

    def export(self, path: str | Path, format: str | None = None) -> None:
        """Writes the network as a "saved_model" or as "onnx", which run without this package.

        By default, a path that ends in .onnx gets the second.
        """
        from dam_ibp.models.dam import export

        export.export(self.classifier, Path(path), format)

    def encode(self, examples: Iterable[Given]) -> dict[str, np.ndarray]:
        """Makes one batch for an exported model: an array for each of its inputs, by name."""
        from dam_ibp.models.dam import export

        model = self.classifier
        return export.encode(model, given_examples(examples, model.inputs, model.problem))


def _labelled(examples: list[Example], model: Classifier) -> list[Example]:
    """Reads the examples' labels as classes of the model."""
    if not any(example.label for example in examples):
        return examples
    if isinstance(model, FunctionClassifier) and not model.labels:
        model.logits([examples[0].texts])  # Its first answer names the classes.
    if len(model.outputs) > 1:  # One label cannot give each output's yes or no.
        return [example._replace(label=None) for example in examples]
    return with_read_labels(examples, model.classes, was_given_its_order(model))


def was_given_its_order(model: Classifier) -> bool:
    """Whether the user chose the order of the classes, which integer labels refer to."""
    if model.outputs != (None,):  # Of one score, 1 is a yes.
        return True
    if isinstance(model, FunctionClassifier):
        return model.was_given_labels
    runs = (path for path in model.files if path.name == "run.json")
    return any(json.loads(path.read_bytes()).get("settings", {}).get("labels") for path in runs)


def load(
    directory: str | Path | None = None,
    *,
    device: str | None = None,
    base: str | None = None,
    independent: bool = False,
    threshold: Threshold | None = None,
) -> Model:
    """Loads a model directory, a shipped model by its name, or "hf:NAME_OR_FOLDER".

    The default is the shipped SNLI model. `device` is "cpu", "gpu" or "gpu:N"; without it, an hf:
    model uses a GPU if there is one. `base` names a guarded model's base model, if it is a
    function or has moved. `independent` and `threshold` are as for `search`.
    """
    classifier = storage.load(directory, base)
    label_by_label(classifier, independent, threshold)
    if device is not None:
        classifier.use_device(device_name(device))
    return Model(classifier)


def from_keras(
    model: Any,
    encode: Callable[[str], Any],
    labels: Iterable[str] | Mapping[int, str],
    split: Callable[[str], list[str]] = str.split,
    *,
    word_by_word: bool = False,
) -> Model:
    """Gives your own `IBPModel` `predict` and `verify`. No text is cut short.

    Args:
        model: has one input, or two that are named "premise" and "hypothesis". Each is the words'
            ids `[batch, words]` or vectors `[batch, words, size]`.
        encode: gives one word's id or vector.
        labels: the names of the classes, in the order of the logits.
        split: makes the words, which are what can be deleted.
        word_by_word: gives `split` each stretch between spaces by itself. Without it, a proof must
            try a `split` of your own on every cut of the text, which only short texts allow.
    """
    from dam_ibp.models.keras_model.classifier import classifier  # needs TensorFlow

    return Model(classifier(model, encode, labels, split, word_by_word))


def from_sklearn(pipeline: Any, labels: Iterable[str] | Mapping[int, str] | None = None) -> Model:
    """Gives a fitted scikit-learn pipeline `predict` and `verify`, which asks about the label.

    Word counts or TF-IDF before a linear classifier or naive Bayes get bounds for deletions.
    Anything else is asked about each edited text.

    Args:
        pipeline: takes a list of strings, and has `decision_function` or `predict_proba`.
        labels: new names for its `classes_`, in that order.
    """
    classifier = PipelineClassifier(pipeline, labels)
    classifier.usual_property = "label"
    return Model(classifier)


def search(
    function: ScoreFunction,
    pairs: Iterable[Given],
    *,
    labels: Iterable[str] | Mapping[int, str] | None = None,
    probabilities: bool | None = None,
    independent: bool = False,
    threshold: Threshold | None = None,
    batch_independent: bool = False,
    verifier: str | None = None,
    **options: Any,
) -> list[Result]:
    """Searches any function for witnesses. Its confidence is never "proved"; its label can be.

    Args:
        function: maps a list of texts, or of (premise, hypothesis), to logits `[inputs, classes]`,
            or to what a transformers pipeline returns.
        labels: the names of the classes.
        probabilities: True if it returns probabilities, and False if logits. Numbers from 0 to 1
            are refused without it.
        independent: each label is a yes or no of its own, and gets its own result.
        threshold: the probability above which such a label is a yes: one for all, or by label.
        batch_independent: its answer to a text does not depend on the rest of the batch, so it
            may be sent batches for the label too.
        verifier: "beam", "random" or "oracle", which stop at the first witness, or "complete",
            which looks for the largest rise. The default is "beam" for the confidence, and
            "complete" for the label. Other options are as for `Model.verify`.
    """
    asks_label = options.get("property") == "label" or options.get("explain")
    is_other = options.get("edit", "delete") != "delete" or options.get("abstain_below")
    verifier = verifier or ("complete" if asks_label or is_other else "beam")
    method = Options(verifier).method
    if verifier != "complete" and options.get("budget") is None:
        options["budget"] = method.budget or _BEAM_BUDGET
    kind = PipelineClassifier if is_estimator(function) else FunctionClassifier
    classifier = kind(function, labels, probabilities)
    classifier.label_by_label(independent, threshold)
    classifier.batch_independent |= bool(batch_independent)
    return Model(classifier).verify(pairs, verifier=verifier, **options)
