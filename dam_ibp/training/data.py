"""The examples and the word vectors of a run."""

import dataclasses
import functools
import hashlib
import logging
import sys
from pathlib import Path

from dam_ibp.data import hub
from dam_ibp.data.corpora import Corpus
from dam_ibp.data.example_file import ExampleFile
from dam_ibp.data.examples import Example, ExampleSource, noun, text_problem
from dam_ibp.data.labels import NLI_LABELS, infer_labels
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.data.vector_files import read_vectors
from dam_ibp.data.vectors import RandomVectors, WordVectors
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.models.trainable import TrainingData
from dam_ibp.training.config import DataConfig

_logger = logging.getLogger(__name__)

_RANDOM_SIZE = 300
_HELD_OUT_SHARE = 0.1
_MAX_HELD_OUT = 10_000


def read_data(
    config: DataConfig, unlabelled: list[Example] | None = None, any_length: bool = False
) -> TrainingData:
    """A file wins over a dataset. Without validation data, some examples are held out.

    Training rows that have no label are added to `unlabelled`, or else left out.
    """
    problem = functools.partial(text_problem, limit=sys.maxsize) if any_length else text_problem
    train: ExampleSource
    validation: ExampleSource | None = None
    if config.train_file:
        labels = infer_labels(config.train_file, config.format, problem)
        format = dataclasses.replace(config.format, labels=labels)
        train = ExampleFile(config.train_file, format, problem=problem)
    elif config.dataset:
        train, labels = _corpus(config, "train")
        if not config.validation_file:
            validation, _ = _corpus(config, "validation")
    else:
        raise InputError("there is nothing to train on. Give --train_file or --dataset.")
    if config.validation_file:
        format = dataclasses.replace(config.format, labels=labels)
        order_given = bool(config.format.labels)
        validation = ExampleFile(
            config.validation_file, format, train.inputs, problem, order_given=order_given
        )
    # Contents count and paths do not, so a run can move to another machine.
    identity = {
        **dataclasses.asdict(config.format),
        "training data": train.fingerprint(),
        "validation data": validation and validation.fingerprint(),
    }
    if not config.train_file and labels != NLI_LABELS:
        identity["list of classes"] = labels
    examples = _labelled(train, unlabelled)
    parts = (examples, _labelled(validation)) if validation else _hold_out(examples, train)
    name = Path(config.train_file).name if config.train_file else str(config.dataset)
    return TrainingData(*parts, labels, train.inputs, identity, config.format.encoding, name=name)


def open_vectors(name: str, encoding: str | None = None) -> WordVectors:
    """Takes "random", the path of a text file, or the folder or name of a Hugging Face model."""
    if name == "random":
        return RandomVectors.of_size(_RANDOM_SIZE)
    if not _is_path(name):
        return hub.hub_vectors(name)
    path = Path(name).expanduser()
    return hub.hub_vectors(str(path)) if path.is_dir() else read_vectors(path, encoding)


def check_vectors(name: str) -> None:
    if _is_path(name) and not Path(name).expanduser().exists():
        raise error_at(name, None, "cannot be read: there is no such file. See --embeddings.")


def _corpus(config: DataConfig, split: str) -> tuple[Corpus, tuple[str, ...]]:
    corpus = Corpus(str(config.dataset), split, config.data_dir, any_order=True)
    return corpus, corpus.read_as(config.format)


def _is_path(name: str) -> bool:
    path = Path(name).expanduser()
    return path.exists() or len(path.parts) > 2 or path.suffix in (".txt", ".vec", ".gz")


def read_rows(source: ExampleSource) -> list[Example]:
    """All the good rows. The bad ones that were skipped are reported."""
    rows = list(source)
    if source.skipped:
        shown = "".join(f"\n  {example}" for example in source.skipped_examples)
        _logger.warning(f"{source.name}: skipped {source.skipped:,} bad rows:{shown}")
    return rows


def _labelled(source: ExampleSource, unlabelled: list[Example] | None = None) -> list[Example]:
    rows = read_rows(source)
    examples = [example for example in rows if example.label is not None]
    plural = f"{noun(source.inputs)}s"
    if not examples:
        raise error_at(source.name, None, f"has no labelled {plural}. See --label_column.")
    if unlabelled is not None:
        unlabelled += (example for example in rows if example.label is None)
    elif source.unlabelled:
        _logger.info(f"{source.name}: left out {source.unlabelled:,} {plural} without a label")
    return examples


def _hold_out(
    examples: list[Example], source: ExampleSource
) -> tuple[list[Example], list[Example]]:
    """Splits by a hash of the first text: corpora use one premise for several pairs."""
    if len(examples) < 2:
        cause = f"has one labelled {noun(source.inputs)}. Training needs two or more."
        raise error_at(source.name, None, cause)
    size = min(max(round(_HELD_OUT_SHARE * len(examples)), 1), _MAX_HELD_OUT)
    examples.sort(key=lambda each: hashlib.sha256(ascii(tokenize(each.texts[0])).encode()).digest())
    return examples[size:], examples[:size]
