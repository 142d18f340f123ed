"""What another's model said of many texts. Asking takes long, so a file keeps the answers."""

import contextlib
import hashlib
import json
import logging
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import tqdm

from dam_ibp.data.examples import Example, hash_examples
from dam_ibp.evaluation import progress, stored
from dam_ibp.files import atomic
from dam_ibp.files.versioned import Format
from dam_ibp.models.external.batcher import Texts
from dam_ibp.models.external.classifier import ExternalClassifier

# Version 1 has no header: only the "logits" of the first so many examples, and a "key" for all.
FORMAT = Format("dam-ibp answers", 2)

_CHUNK = 256
_KEY_BYTES = 16
_SECONDS_BETWEEN_SAVES = 5
_SECONDS_BETWEEN_LINES = 60

_logger = logging.getLogger(__name__)


class Answers:
    """A model's logits, by a hash of the texts. The file holds no text.

    `examples` are all that will be asked about. `reuse` is the user's --reuse_answers.
    """

    def __init__(
        self,
        model: ExternalClassifier,
        path: Path,
        examples: Sequence[Example],
        reuse: bool = False,
    ) -> None:
        self._model, self._path, self._fingerprint = model, path, model.fingerprint()
        self._known = self._read(examples)
        if self._known and not self._still_hold(examples, reuse):
            stored.say_why_not(model, stored.set_aside(path), asked=reuse)
            self._known = {}

    def logits(self, examples: Sequence[Example]) -> np.ndarray:
        """Returns `[examples, labels]`, and asks the model only for what the file lacks."""
        keys = [_key(example.texts) for example in examples]
        new = {k: one.texts for k, one in zip(keys, examples, strict=True) if k not in self._known}
        if new:
            self._ask(new, len(set(keys)))
        rows = [self._known[key] for key in keys]
        return np.array(rows).reshape(len(keys), len(self._model.labels))

    def _ask(self, new: Mapping[bytes, Texts], total: int) -> None:
        # Texts of like length fill a model's batches, with little padding.
        sizes = {key: sum(map(len, texts)) for key, texts in new.items()}
        order, saved_at = sorted(new, key=sizes.__getitem__), time.monotonic()
        _logger.info(f"{self._model.name} has {len(new):,} of {total:,} examples still to read")
        try:
            with _progress(sum(sizes.values())) as advance:
                for start in range(0, len(order), _CHUNK):
                    chunk = order[start : start + _CHUNK]
                    logits = self._model.logits([new[key] for key in chunk])
                    self._known.update(zip(chunk, logits, strict=True))
                    advance(sum(sizes[key] for key in chunk))
                    if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                        self._save()
                        saved_at = time.monotonic()
        finally:
            self._save()

    def _save(self) -> None:
        header = json.dumps(FORMAT.stamp({"model_sha256": self._fingerprint}))
        keys = np.frombuffer(b"".join(self._known), np.uint8).reshape(-1, _KEY_BYTES)
        with atomic.replacing(self._path) as scratch:
            np.savez(scratch, header=header, keys=keys, logits=list(self._known.values()))

    def _read(self, examples: Sequence[Example]) -> dict[bytes, np.ndarray]:
        """A file that is missing, damaged or another model's holds nothing."""
        try:
            with self._path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                arrays = dict(archive)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return {}
        keys: list[bytes] = []
        if "header" in arrays:
            header = FORMAT.parse(str(arrays["header"]), self._path)
            if header.get("model_sha256") == self._fingerprint:
                keys = [row.tobytes() for row in arrays.get("keys", ())]
        elif str(arrays.get("key")) == f"{self._fingerprint} {hash_examples(examples)}":
            keys = [_key(example.texts) for example in examples]
        return dict(zip(keys, arrays.get("logits", ()), strict=False))

    def _still_hold(self, examples: Sequence[Example], reuse: bool) -> bool:
        known = [one.texts for one in examples if _key(one.texts) in self._known]

        def replay(places: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
            texts = [known[at] for at in places]
            return np.array([self._known[_key(each)] for each in texts]), self._model.logits(texts)

        return stored.still_hold(self._model, len(known), replay, asked=reuse)


def remembered_logits(
    model: ExternalClassifier, examples: Sequence[Example], path: Path, reuse: bool = False
) -> np.ndarray:
    """Runs the model on the examples, but for those whose answers `path` keeps."""
    return Answers(model, path, examples, reuse).logits(examples)


def _key(texts: Texts) -> bytes:
    return hashlib.sha256(json.dumps(texts).encode()).digest()[:_KEY_BYTES]


@contextlib.contextmanager
def _progress(characters: int) -> Iterator[Callable[[int], object]]:
    """A bar on a terminal, and else a line now and then.

    It counts characters: by examples, the short ones that come first would promise too much.
    """
    if progress.is_watched():
        layout = "reading: {percentage:3.0f}%|{bar}| {remaining} left"
        with tqdm.tqdm(total=characters, bar_format=layout, leave=False, mininterval=0) as bar:
            yield bar.update
        return
    done, started = 0, time.monotonic()
    said_at = started

    def advance(more: int) -> None:
        nonlocal done, said_at
        done, now = done + more, time.monotonic()
        if now - said_at >= _SECONDS_BETWEEN_LINES and 0 < done < characters:
            left = tqdm.tqdm.format_interval((now - started) * (characters - done) / done)
            _logger.info(f"reading: {done / characters:.0%}, {left} left")
            said_at = now

    yield advance
