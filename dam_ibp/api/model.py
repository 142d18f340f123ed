"""A model as its user holds it, and the ways to get one."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dam_ibp.api import examples as reading
from dam_ibp.api.evaluation import Evaluation, File
from dam_ibp.api.results import Results, ShownResult
from dam_ibp.data.example_file import ExampleFormat
from dam_ibp.data.examples import ExampleSource
from dam_ibp.data.given import Given, given_examples
from dam_ibp.data.listed import ExampleList
from dam_ibp.evaluation import job, progress, runner
from dam_ibp.evaluation.outputs import Outputs
from dam_ibp.files.errors import InputError
from dam_ibp.models import storage
from dam_ibp.models.external.classifier import label_by_label
from dam_ibp.models.external.function import FunctionClassifier, ScoreFunction
from dam_ibp.models.external.thresholds import Threshold
from dam_ibp.models.scikit.classifier import PipelineClassifier
from dam_ibp.models.scikit.estimators import is_estimator
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options, device_name
from dam_ibp.verify.results import Result

# Lets a beam run to the end of a text of 60 words.
_BEAM_BUDGET = 20_000


class Model:
    """A classifier of pairs or of single texts. `load` and the `from_` functions make one."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier

    @property
    def labels(self) -> tuple[str, ...]:
        return self.classifier.labels

    def __repr__(self) -> str:
        return f"<dam_ibp.Model: {self.classifier.name}, with {len(self.labels):,} labels>"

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
        examples = reading.from_memory(pairs, model, chosen)
        if examples:
            runner.check_substitutes(chosen, examples)
        results = Results()
        with progress.bar(len(examples), "example") as bar:
            for result in runner.verify(model, examples, chosen):
                results.append(ShownResult(**vars(result)))
                bar.update(result.output == model.outputs[-1])
        return results

    def evaluate(
        self,
        examples: Iterable[Given] | File,
        *,
        limit: int | None = None,
        threads: int | None = None,
        **options: Any,
    ) -> Evaluation:
        """Verifies examples as `dam-ibp-evaluate` does, and adds the figures and the findings.

        Args:
            examples: what `verify` takes, or the path of a file.
            limit: how many to take, from the start.
            threads: how many cores to use, if not all.
            options: those of `verify`, and the flags that say how to read the examples, such as
                `text_column`, `label_column` and `id_column`.
        """
        model = self.classifier
        for name, count in {"limit": limit, "threads": threads}.items():
            if not (count is None or (isinstance(count, int) and count > 0)):
                raise InputError(f"{name} must be a whole number, 1 or more. Received: {count!r}.")
        layout = {name: options.pop(name) for name in vars(ExampleFormat()) if name in options}
        chosen = Options.named(options, model.usual_property)
        source: ExampleSource
        if isinstance(examples, str | os.PathLike):
            files = [os.fspath(examples)]
            source = reading.from_file(files[0], ExampleFormat(**layout), model, chosen)
        elif listed := reading.from_memory(examples, model, chosen, **layout):
            files, source = [], ExampleList("the examples", listed)
            reading.check_inputs(model, source)
        else:
            raise InputError("there are no examples to evaluate.")
        records: list[dict[str, Any]] = []
        summary = job.evaluate(
            model, source, chosen, Outputs(), limit=limit, threads=threads, on_record=records.append
        )
        others = [*model.files, *([chosen.substitutes.name] if chosen.substitutes else [])]
        return Evaluation(records, json.loads(json.dumps(summary)), files, others)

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


def load(
    directory: str | Path | None = None,
    *,
    device: str | None = None,
    base: str | None = None,
    independent: bool = False,
    threshold: Threshold | None = None,
) -> Model:
    """Loads a model directory, a shipped model by its name, or "hf:NAME_OR_FOLDER".

    The default is "shipped_taught". `device` is "cpu", "gpu" or "gpu:N"; without it, an hf:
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
