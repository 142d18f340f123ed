"""SNLI and MultiNLI, from plain files or from tensorflow-datasets."""

import collections
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from dam_ibp.data.example_file import ExampleFile, ExampleFormat
from dam_ibp.data.examples import PAIR, Example, ExampleSource, hash_examples
from dam_ibp.data.label_names import NLI_LABELS, listed
from dam_ibp.data.label_reader import LabelReader
from dam_ibp.data.tfds import TfdsSplit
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


class Corpus:
    """One split of `snli` or `multi_nli`: an `ExampleSource`.

    It reads a file such as `snli_train.tsv.gz` or `mnli_validation_matched.tsv` if `data_dir` has
    it. Otherwise tensorflow-datasets downloads the corpus, into `data_dir` if there is one.
    Bad rows are always skipped and counted, as users cannot mend a published corpus.

    MultiNLI's test labels are not public. Its `validation` is 2,000 fixed pairs of the matched
    development set, and its `test` is the rest.

    Args:
        any_order: the rows may come as tensorflow-datasets has shuffled them, as for training.

    Attributes:
        in_file_order: whether the first rows are the published file's first. See `TfdsSplit`.
    """

    def __init__(
        self, name: str, split: str, data_dir: str | Path | None = None, any_order: bool = False
    ) -> None:
        if name not in SPLITS:
            raise InputError(f'data set "{name}" is not one of {", ".join(SPLITS)}.')
        if split not in SPLITS[name]:
            raise InputError(f'{name} has no split "{split}". It has {", ".join(SPLITS[name])}.')
        self.name = f"{name}/{split}"
        self.inputs: tuple[str, ...] = PAIR
        self.has_labels = True
        self.skipped = self.unlabelled = 0
        self.skipped_examples: list[str] = []
        self._split = split
        self._labels: dict[str, str | None] = {label: label for label in NLI_LABELS}
        self._is_renamed = False
        self._source = _open(name, SPLITS[name][split], data_dir, any_order)
        self.in_file_order = not isinstance(self._source, TfdsSplit) or self._source.in_file_order
        is_divided = SPLITS[name][split] == "validation_matched"
        self._validation = _choose_validation(self._source) if is_divided else None

    def relabel(self, classes: Sequence[str], renames: str | None = None) -> None:
        """Gives the labels the names of a model's classes. See `LabelReader`."""
        reader = LabelReader(self.name, (), renames, classes)
        try:
            self._labels = {label: reader.read(label) for label in NLI_LABELS}
        except InputError:
            flag = "--rename_labels=" + ",".join(f"{label}:CLASS" for label in NLI_LABELS)
            cause = f"the model's labels are not those of {self.name}: {listed(classes)}."
            raise InputError(f"{cause} Say which is which with {flag}.") from None
        self._is_renamed = bool(renames)

    def read_as(self, format: ExampleFormat) -> tuple[str, ...]:
        """Applies `--labels` and `--rename_labels` as to a training file. Returns the classes."""
        reader = LabelReader(self.name, format.labels, format.rename_labels)
        try:
            self._labels = {label: reader.read(label) for label in NLI_LABELS}
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        self._is_renamed = any(old != new for old, new in self._labels.items())
        found = set(filter(None, self._labels.values()))
        if len(found) < 2:
            raise InputError(f"--rename_labels leaves {self.name} fewer than two classes.")
        in_nli_order = tuple(label for label in NLI_LABELS if label in found)
        return format.labels or (in_nli_order if found <= {*NLI_LABELS} else tuple(sorted(found)))

    def __iter__(self) -> Iterator[Example]:
        pairs = iter(self._source)
        if self._validation is not None:
            wanted = self._split == "validation"
            part = (pair for pair in pairs if (_digest(pair) in self._validation) == wanted)
            pairs = (pair._replace(row=row) for row, pair in enumerate(part))
        unlabelled = 0
        for pair in pairs:
            label = pair.label and self._labels[pair.label]
            unlabelled += label is None
            self.skipped_examples = self._source.skipped_examples
            yield pair if label == pair.label else pair._replace(label=label)
        self.skipped, self.skipped_examples = self._source.skipped, self._source.skipped_examples
        self.unlabelled = unlabelled

    def fingerprint(self) -> str:
        is_whole = self._validation is None and not self._is_renamed
        return self._source.fingerprint() if is_whole else hash_examples(self)


def _open(name: str, split: str, data_dir: str | Path | None, any_order: bool) -> ExampleSource:
    file_name = f"{_FILE_PREFIXES[name]}_{split}.tsv"
    folder = None if data_dir is None else Path(data_dir).expanduser()
    if folder is not None:
        for path in (folder / file_name, folder / f"{file_name}.gz"):
            if path.exists():
                return ExampleFile(path, ExampleFormat(labels=NLI_LABELS, skip_bad_rows=True))
    advice = f"Give a --data_dir that holds {file_name} or {file_name}.gz."
    if split == "test_hard":
        raise InputError(f"tensorflow-datasets does not have SNLI's hard test set. {advice}")
    try:
        return TfdsSplit(name, split, folder, any_order)
    except InputError as error:
        raise InputError(f"{error} {advice}") from error


def _digest(pair: Example) -> bytes:
    text = "\t".join(" ".join(tokenize(sentence)) for sentence in pair.texts)
    return hashlib.sha256(text.encode()).digest()


def _choose_validation(pairs: Iterable[Example]) -> set[bytes]:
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
