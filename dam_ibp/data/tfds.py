"""NLI corpora from the builders of tensorflow-datasets, which is imported on first use."""

import contextlib
import io
import logging
import os
import ssl
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from dam_ibp.data.examples import PAIR, SHOWN_SKIPS, Example, hash_examples, text_problem
from dam_ibp.data.label_names import NLI_LABELS
from dam_ibp.files.errors import InputError

if TYPE_CHECKING:
    from tensorflow_datasets.core import DatasetBuilder

_CONNECT_SECONDS = 10

_logger = logging.getLogger(__name__)


class TfdsSplit:
    """An `ExampleSource` over a split of `snli` or `multi_nli`, downloaded on first use."""

    def __init__(self, name: str, split: str, data_dir: Path | None) -> None:
        self.name = f"{name}/{split}"
        self.inputs: tuple[str, ...] = PAIR
        self.has_labels = True
        self.skipped = self.unlabelled = 0
        self.skipped_examples: list[str] = []
        builder = _prepared_builder(name, data_dir)
        self._examples = builder.as_dataset(split=split, shuffle_files=False).batch(4096)

    def __iter__(self) -> Iterator[Example]:
        rows = (
            row
            for batch in self._examples.as_numpy_iterator()
            for row in zip(batch["premise"], batch["hypothesis"], batch["label"], strict=True)
        )
        problems, unlabelled = [], 0
        for row, (premise, hypothesis, index) in enumerate(rows):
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
        if builder.is_prepared():
            return builder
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
        cause = " ".join(str(getattr(error, "reason", error)).split())[:200]
        raise InputError(f"{name} could not be downloaded ({cause}).") from error
    return builder


def _check_reachable(url: str) -> None:
    """Fails at once where there is no network. TFDS would wait 204 seconds between its retries."""
    try:
        request = urllib.request.Request(url, method="HEAD")
        urllib.request.urlopen(request, timeout=_CONNECT_SECONDS).close()
    except urllib.error.URLError as error:
        # A server answered. TFDS sends another request, and trusts other certificates.
        answered = isinstance(error, urllib.error.HTTPError)
        if not answered and not isinstance(error.reason, ssl.SSLError):
            raise
