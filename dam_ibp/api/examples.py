"""Reads a user's examples as a model needs them: checked, and with labels that are its classes."""

import dataclasses
import functools
import json
from collections.abc import Iterable, Mapping
from typing import Any

from dam_ibp.data.example_file import ExampleFile, ExampleFormat
from dam_ibp.data.examples import LABEL_NAMES, PAIR, Example, ExampleSource, noun
from dam_ibp.data.given import Given, given_examples, with_read_labels
from dam_ibp.evaluation import runner
from dam_ibp.files.errors import InputError
from dam_ibp.models.external.function import FunctionClassifier
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options


def from_memory(
    given: Iterable[Given], model: Classifier, options: Options, **columns: Any
) -> list[Example]:
    problem = functools.partial(runner.problem, model, options)
    rows, ids = _named_columns(given, ExampleFormat(**columns))
    examples = list(given_examples(rows, model.inputs, problem))
    if ids:
        examples = [each._replace(id=name) for each, name in zip(examples, ids, strict=True)]
    if not any(example.label for example in examples):
        return examples
    _name_classes(model, examples)
    if len(model.outputs) > 1:  # One label cannot give each output's yes or no.
        return [example._replace(label=None) for example in examples]
    return with_read_labels(examples, model.classes, _was_given_its_order(model))


def from_file(path: str, format: ExampleFormat, model: Classifier, options: Options) -> ExampleFile:
    problem = functools.partial(runner.problem, model, options)
    check_inputs(model, ExampleFile(path, format, model.inputs, problem))
    order_given = bool(format.labels) or _was_given_its_order(model)
    if model.outputs != (None,):  # --labels named its scores. Of one score, 1 is a yes.
        format = dataclasses.replace(format, labels=())
    if len(model.outputs) > 1:  # One column cannot give each label's yes or no.
        format = dataclasses.replace(format, label_column="-")
    return ExampleFile(path, format, model.inputs, problem, model.classes, order_given=order_given)


def check_inputs(model: Classifier, source: ExampleSource) -> None:
    """Refuses texts for a model of pairs, and the reverse. Its classes are known afterwards."""
    if model.inputs not in (None, source.inputs):
        wanted, given = noun(model.inputs or ()), noun(source.inputs)
        raise InputError(f"the model reads {wanted}s, and {source.name} gives {given}s.")
    _name_classes(model, source)


def _name_classes(model: Classifier, examples: Iterable[Example]) -> None:
    """A function's first answer does that."""
    if isinstance(model, FunctionClassifier) and not model.labels:
        model.logits([next(iter(examples)).texts])


def _was_given_its_order(model: Classifier) -> bool:
    """Whether the user chose the order of the classes, which integer labels refer to."""
    if model.outputs != (None,):  # Of one score, 1 is a yes.
        return True
    if isinstance(model, FunctionClassifier):
        return model.was_given_labels
    runs = (path for path in model.files if path.name == "run.json")
    return any(json.loads(path.read_bytes()).get("settings", {}).get("labels") for path in runs)


def _named_columns(given: Any, format: ExampleFormat) -> tuple[Iterable[Given], list[str]]:
    """Gives the columns that the user named their usual names, and returns any ids too."""
    named = {name: value for name, value in vars(format).items() if value}
    if not named:
        return given, []
    if for_files := [name for name in named if not name.endswith("_column")]:
        raise InputError(f"{for_files[0]} is for a file, and these examples are in memory.")
    rows = given.to_dict("records") if hasattr(given, "columns") else list(given)
    roles = {name.removesuffix("_column"): column for name, column in named.items()}
    unused = {*(PAIR if "text" in roles else ()), *(LABEL_NAMES if "label" in roles else ())}
    if roles.get("label") == "-":
        del roles["label"]
    renamed = []
    for row in rows:
        for role, column in roles.items():
            if not (isinstance(row, Mapping) and column in row):
                raise InputError(
                    f"{role}_column is {column!r}, and this row lacks it: {row!r:.80}."
                )
        if isinstance(row, Mapping):
            kept = {name: cell for name, cell in row.items() if str(name).lower() not in unused}
            row = kept | {role: row[column] for role, column in roles.items()}
        renamed.append(row)
    return renamed, [str(row["id"]) for row in renamed] if "id" in roles else []
