"""The training and validation pairs of a run."""

import dataclasses
import hashlib
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from dam_ibp.data import hub
from dam_ibp.data.corpora import Corpus
from dam_ibp.data.example_file import ExampleFile
from dam_ibp.data.examples import Example, ExampleSource
from dam_ibp.data.labels import NLI_LABELS, infer_labels
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.data.vector_files import read_vectors
from dam_ibp.data.vectors import RandomVectors, WordVectors
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.models.dam.batching import EncodedPairs
from dam_ibp.training.config import DataConfig

_logger = logging.getLogger(__name__)

_RANDOM_SIZE = 300
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 10_000


class TrainingData(NamedTuple):
    train: EncodedPairs
    validation: EncodedPairs


class Sources(NamedTuple):
    """Without a `validation` source, some of the training pairs are held out."""

    train: ExampleSource
    validation: ExampleSource | None
    labels: tuple[str, ...]

    def encode(self, vectors: WordVectors, max_tokens: int) -> TrainingData:
        def encoded(pairs: Iterable[Example], limit: int | None) -> EncodedPairs:
            def tokens(text: str) -> list[str]:
                return tokenize(text, vectors.cased)[:limit]

            classes = {label: index for index, label in enumerate(self.labels)}
            rows = ((tokens(p.texts[0]), tokens(p.texts[1]), classes[str(p.label)]) for p in pairs)
            return EncodedPairs(rows, vectors)

        train: Iterable[Example] = _labelled(self.train)
        if self.validation:
            validation: Iterable[Example] = _labelled(self.validation)
        else:
            train, validation = _hold_out(list(train), self.train.name)
        data = TrainingData(encoded(train, max_tokens), encoded(validation, None))
        _logger.info(f"{len(data.train):,} pairs to train on, {len(data.validation):,} to validate")
        return data


def open_sources(config: DataConfig) -> Sources:
    """Finds the data and its labels. A file wins over a dataset."""
    train: ExampleSource
    validation: ExampleSource | None = None
    if config.train_file:
        labels = infer_labels(config.train_file, config.format)
        train = ExampleFile(config.train_file, dataclasses.replace(config.format, labels=labels))
    elif config.dataset:
        labels, train = NLI_LABELS, Corpus(config.dataset, "train", config.data_dir)
        if not config.validation_file:
            validation = Corpus(config.dataset, "validation", config.data_dir)
    else:
        raise InputError("there is nothing to train on. Give --train_file or --dataset.")
    if config.validation_file:
        format = dataclasses.replace(config.format, labels=labels)
        validation = ExampleFile(config.validation_file, format)
    return Sources(train, validation, labels)


def open_vectors(name: str, encoding: str | None = None) -> WordVectors:
    """Takes "random", the path of a text file, or the folder or name of a Hugging Face model."""
    if name == "random":
        return RandomVectors.of_size(_RANDOM_SIZE)
    path = Path(name).expanduser()
    if path.is_dir():
        return hub.hub_vectors(str(path))
    if path.exists() or len(path.parts) > 2 or path.suffix in (".txt", ".vec", ".gz"):
        return read_vectors(path, encoding)
    return hub.hub_vectors(name)


def _labelled(source: ExampleSource) -> Iterator[Example]:
    found = False
    for pair in source:
        if pair.label is not None:
            found = True
            yield pair
    if not found:
        raise error_at(source.name, None, "has no labelled pairs. See --label_column.")
    if source.unlabelled:
        _logger.info(f"{source.name}: left out {source.unlabelled:,} pairs without a label")
    if source.skipped:
        examples = "".join(f"\n  {example}" for example in source.skipped_examples)
        _logger.warning(f"{source.name}: skipped {source.skipped:,} bad rows:{examples}")


def _hold_out(pairs: list[Example], name: str) -> tuple[list[Example], list[Example]]:
    """Splits by a hash of the premise: corpora use one premise for several pairs."""
    if len(pairs) < 2:
        raise error_at(name, None, "has one labelled pair. Training needs two or more.")
    size = min(max(round(_HELD_OUT_SHARE * len(pairs)), 1), _MOST_HELD_OUT)
    ordered = sorted(
        pairs, key=lambda p: hashlib.sha256(ascii(tokenize(p.texts[0])).encode()).digest()
    )
    return ordered[size:], ordered[:size]
