"""NLI corpora from the builders of tensorflow-datasets, which is imported on first use."""

import contextlib
import io
import logging
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from dam_ibp.data.examples import PAIR, SHOWN_SKIPS, Example, hash_examples, text_problem
from dam_ibp.data.label_names import NLI_LABELS
from dam_ibp.files.errors import InputError, error_at

if TYPE_CHECKING:
    from tensorflow_datasets.core import DatasetBuilder

Row = tuple[bytes, bytes, int]

_FIELDS = ("premise", "hypothesis", "label")
_CONNECT_SECONDS = 10

_logger = logging.getLogger(__name__)


class TfdsSplit:
    """An `ExampleSource` over a split of `snli` or `multi_nli`, downloaded on first use.

    TFDS stores a split shuffled. Unless `shuffled` will do, the rows are put back in the order of
    the published file.

    Attributes:
        in_file_order: whether they were. MultiNLI's development sets need the archive for that.
    """

    def __init__(self, name: str, split: str, data_dir: Path | None, shuffled: bool) -> None:
        self.name = f"{name}/{split}"
        self.inputs: tuple[str, ...] = PAIR
        self.has_labels = True
        self.skipped = self.unlabelled = 0
        self.skipped_examples: list[str] = []
        builder = _prepared_builder(name, data_dir)
        try:
            self._rows = _read(builder, split, interleaved=shuffled)
        except Exception as error:  # TensorFlow, ArrayRecord and TFDS each have their own
            cause = f"is damaged or cut short ({_told(error)}). Delete it to prepare it again."
            raise error_at(builder.data_dir, None, cause) from error
        keys = None if shuffled else _keys(builder, split, len(self._rows))
        self.in_file_order = keys is not None
        if keys is not None:
            self._rows = _unshuffled(self._rows, keys, split)

    def __iter__(self) -> Iterator[Example]:
        problems, unlabelled = [], 0
        for row, (premise, hypothesis, index) in enumerate(self._rows):
            label = NLI_LABELS[index] if index >= 0 else None
            pair = Example((premise.decode().strip(), hypothesis.decode().strip()), label, row=row)
            if problem := text_problem(pair):
                problems.append(f"{self.name}, row {row}: {problem}")
                self.skipped_examples = max(self.skipped_examples, problems[:SHOWN_SKIPS], key=len)
                continue
            unlabelled += label is None
            yield pair
        self.skipped, self.skipped_examples = len(problems), problems[:SHOWN_SKIPS]
        self.unlabelled = unlabelled

    def fingerprint(self) -> str:
        return hash_examples(self)


def _read(builder: "DatasetBuilder", split: str, interleaved: bool) -> list[Row]:
    """The rows as they are stored, or with the shards `interleaved` as TFDS does by default."""
    import tensorflow_datasets as tfds

    if builder.info.file_format in tfds.core.FileFormat.with_random_access():
        rows = [tuple(each[name] for name in _FIELDS) for each in builder.as_data_source(split)]
    else:
        config = None if interleaved else tfds.ReadConfig(interleave_cycle_length=1)
        batches = builder.as_dataset(split, shuffle_files=False, read_config=config).batch(4096)
        rows = [
            row
            for batch in batches.as_numpy_iterator()
            for row in zip(*(batch[name] for name in _FIELDS), strict=True)
        ]
    if len(rows) != (expected := builder.info.splits[split].num_examples):
        raise ValueError(f"it has {len(rows):,} of {expected:,} rows")
    return rows


def _keys(builder: "DatasetBuilder", split: str, rows: int) -> list[int] | None:
    """The builder's key for each row, in the file's order. None if that cannot be known."""
    if builder.name == "snli":
        return list(range(rows))
    # MultiNLI's are line numbers, without the header and the lines that have no label.
    if split == "train":
        return list(range(1, rows + 1))
    member = f"multinli_1.0/multinli_1.0_{split.replace('validation', 'dev')}.txt"
    downloads = Path(builder.data_dir_root, "downloads")
    for path in (*downloads.glob("*multinli*.zip"), *downloads.glob("*/*multinli*.zip")):
        with contextlib.suppress(OSError, KeyError, zipfile.BadZipFile):
            with zipfile.ZipFile(path) as archive, archive.open(member) as lines:
                keys = [n for n, line in enumerate(lines) if n and not line.startswith(b"-\t")]
            if len(keys) == rows:
                return keys
    return None


def _unshuffled(rows: list[Row], keys: list[int], split: str) -> list[Row]:
    """TFDS sorts rows by a hash of their keys, salted with the split's name."""
    from tensorflow_datasets.core.hashing import Hasher

    stored = dict(zip(sorted(keys, key=Hasher(split).hash_key), rows, strict=True))
    return [stored[key] for key in keys]


def _told(error: Exception) -> str:
    return " ".join(str(getattr(error, "reason", error)).split())[:200]


@contextlib.contextmanager
def _without_cloud_check() -> Iterator[None]:
    """Or TensorFlow may wait for the metadata server of a Google Cloud machine."""
    was_set = "NO_GCE_CHECK" in os.environ
    os.environ.setdefault("NO_GCE_CHECK", "true")
    try:
        yield
    finally:
        if not was_set:
            del os.environ["NO_GCE_CHECK"]


@_without_cloud_check()
def _prepared_builder(name: str, data_dir: Path | None) -> "DatasetBuilder":
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core.download import download_manager, extractor

    try:
        builder = tfds.builder(name, data_dir=data_dir)
    except Exception as error:  # from whichever parser met the damage
        cause = f"the prepared copy of {name} is damaged ({_told(error)})."
        raise InputError(f"{cause} Delete it to prepare it again.") from error
    if builder.is_prepared():
        return builder
    try:
        manual_dir = Path(builder.data_dir_root, "downloads", "manual")
        for url, archive in builder.url_infos.items():
            if not (manual_dir / archive.filename).exists():
                _check_reachable(url)
        _logger.info("Preparing %s in %s. This happens once.", name, builder.data_dir)
        config = tfds.download.DownloadConfig(manual_dir=manual_dir, try_download_gcs=False)
        with contextlib.redirect_stdout(io.StringIO()):
            builder.download_and_prepare(download_config=config)
    except (
        OSError,
        tfds.download.DownloadError,
        download_manager.NonMatchingChecksumError,
        extractor.ExtractError,
    ) as error:
        raise InputError(f"{name} could not be downloaded ({_told(error)}).") from error
    return builder


def _check_reachable(url: str) -> None:
    """Fails at once where there is no network. TFDS would wait 204 seconds between its retries."""
    import ssl
    import urllib.error
    import urllib.request  # Every command imports this file, and few download.

    try:
        request = urllib.request.Request(url, method="HEAD")
        urllib.request.urlopen(request, timeout=_CONNECT_SECONDS).close()
    except urllib.error.URLError as error:
        # A server answered. TFDS sends another request, and trusts other certificates.
        answered = isinstance(error, urllib.error.HTTPError)
        if not answered and not isinstance(error.reason, ssl.SSLError):
            raise
