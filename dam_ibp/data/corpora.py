"""SNLI and MultiNLI, from plain files or from tensorflow-datasets."""

import collections
import contextlib
import hashlib
import io
import json
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from dam_ibp.data.labels import NLI_LABELS
from dam_ibp.data.pairs import Pair, PairFile, PairFormat, PairSource, pair_problem
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.files.errors import InputError

# Our name for each split, and the published split that it is read from.
SPLITS = {
    "snli": {name: name for name in ("train", "validation", "test", "test_hard")},
    "multi_nli": {
        "train": "train",
        "validation": "validation_matched",
        "test": "validation_matched",
        "validation_mismatched": "validation_mismatched",
    },
}
_FILE_PREFIXES = {"snli": "snli", "multi_nli": "mnli"}
_MNLI_VALIDATION_PAIRS = 2000

_logger = logging.getLogger(__name__)


class Corpus:
    """One split of `snli` or `multi_nli`: a `PairSource`.

    It reads a file such as `snli_train.tsv.gz` or `mnli_validation_matched.tsv` if `data_dir` has
    it. Otherwise tensorflow-datasets downloads the corpus, into `data_dir` if there is one.
    Bad rows are always skipped and counted, as users cannot mend a published corpus.

    MultiNLI's test labels are not public. Its `validation` is 2,000 fixed pairs of the matched
    development set, and its `test` is the rest.
    """

    def __init__(self, name: str, split: str, data_dir: str | Path | None = None) -> None:
        if name not in SPLITS:
            raise InputError(f'data set "{name}" is not one of {", ".join(SPLITS)}.')
        if split not in SPLITS[name]:
            raise InputError(f'{name} has no split "{split}". It has {", ".join(SPLITS[name])}.')
        self.name = f"{name}/{split}"
        self.has_labels = True
        self.skipped = self.unlabelled = 0
        self.skipped_examples: list[str] = []
        self._split = split
        self._source = _open(name, SPLITS[name][split], data_dir)
        is_divided = SPLITS[name][split] == "validation_matched"
        self._validation = _choose_validation(self._source) if is_divided else None

    def __iter__(self) -> Iterator[Pair]:
        pairs = iter(self._source)
        if self._validation is not None:
            wanted = self._split == "validation"
            part = (pair for pair in pairs if (_digest(pair) in self._validation) == wanted)
            pairs = (pair._replace(row=row) for row, pair in enumerate(part))
        unlabelled = 0
        for pair in pairs:
            unlabelled += pair.label is None
            yield pair
        self.skipped, self.skipped_examples = self._source.skipped, self._source.skipped_examples
        self.unlabelled = unlabelled

    def fingerprint(self) -> str:
        return self._source.fingerprint() if self._validation is None else _hash_pairs(self)


class _TfdsSplit:
    """A `PairSource` over a prepared TFDS builder."""

    def __init__(self, builder: Any, split: str) -> None:
        self.name = f"{builder.name}/{split}"
        self.has_labels = True
        self.skipped = self.unlabelled = 0
        self.skipped_examples: list[str] = []
        self._examples = builder.as_dataset(split=split, shuffle_files=False).batch(4096)

    def __iter__(self) -> Iterator[Pair]:
        rows = (
            row
            for batch in self._examples.as_numpy_iterator()
            for row in zip(batch["premise"], batch["hypothesis"], batch["label"], strict=True)
        )
        problems, unlabelled = [], 0
        for row, (premise, hypothesis, index) in enumerate(rows):
            label = NLI_LABELS[index] if index >= 0 else None
            pair = Pair(premise.decode().strip(), hypothesis.decode().strip(), label, row=row)
            if problem := pair_problem(pair.premise, pair.hypothesis):
                problems.append(f"{self.name}, row {row}: {problem}")
                continue
            unlabelled += label is None
            yield pair
        self.skipped, self.skipped_examples = len(problems), problems[:5]
        self.unlabelled = unlabelled

    def fingerprint(self) -> str:
        return _hash_pairs(self)


def _open(name: str, split: str, data_dir: str | Path | None) -> PairSource:
    file_name = f"{_FILE_PREFIXES[name]}_{split}.tsv"
    folder = None if data_dir is None else Path(data_dir).expanduser()
    if folder is not None:
        for path in (folder / file_name, folder / f"{file_name}.gz"):
            if path.exists():
                return PairFile(path, PairFormat(labels=NLI_LABELS, skip_bad_rows=True))
    advice = f"Give a --data_dir that holds {file_name} or {file_name}.gz."
    if split == "test_hard":
        raise InputError(f"tensorflow-datasets does not have SNLI's hard test set. {advice}")
    # Without these, TFDS asks Google Cloud for credentials and metadata, for minutes if offline.
    os.environ.setdefault("NO_GCE_CHECK", "true")
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    try:
        builder = tfds.builder(name, data_dir=folder)
        if not builder.is_prepared():
            _logger.info("Downloading %s into %s.", name, builder.data_dir)
            config = tfds.download.DownloadConfig(try_download_gcs=False)
            with contextlib.redirect_stdout(io.StringIO()):
                builder.download_and_prepare(download_config=config)
    except (OSError, tfds.download.DownloadError, tfds.download.extractor.ExtractError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{name} could not be downloaded ({cause}). {advice}") from error
    return _TfdsSplit(builder, split)


def _digest(pair: Pair) -> bytes:
    text = "\t".join(" ".join(tokenize(sentence)) for sentence in pair[:2])
    return hashlib.sha256(text.encode()).digest()


def _choose_validation(pairs: Iterable[Pair]) -> set[bytes]:
    """The digests that come first, so the choice depends on neither row order nor spacing."""
    copies = collections.Counter(_digest(pair) for pair in pairs if pair.label is not None)
    room = min(_MNLI_VALIDATION_PAIRS, copies.total() // 2)
    chosen = set()
    for digest in sorted(copies):
        # Copies of a pair stay on one side.
        if copies[digest] <= room:
            chosen.add(digest)
            room -= copies[digest]
    return chosen


def _hash_pairs(pairs: Iterable[Pair]) -> str:
    digest = hashlib.sha256()
    for pair in pairs:
        digest.update(json.dumps(pair[:3]).encode())
    return digest.hexdigest()
