"""What a worker of a cluster does: opens the client's model, checks it, and verifies examples."""

import contextlib
import hashlib
import logging
import logging.handlers
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import distributed
import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.files.errors import InputError
from dam_ibp.verify import runner
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options
from dam_ibp.verify.results import Result

# Far above what another batch or processor changes, and far below what other weights do.
_SAME_WITHIN = 1e-3
# A model and its tokenizer serve one thread at a time.
_busy = threading.Lock()


def _code_sha256() -> str:
    sources = sorted(path.read_text("utf-8") for path in Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(ascii(sources).encode()).hexdigest()


# Taken now, as a worker goes on running this code after an upgrade has replaced the files.
CODE_SHA256 = _code_sha256()


class Done(NamedTuple):
    results: list[Result]
    device: str
    warnings: list[str]


class Job(distributed.WorkerPlugin):
    """The scheduler gives this to every worker, also to one that joins later.

    Args:
        open_model: opens the model on a worker, given an empty folder for its files.
        classifier: the client's own copy, which each worker's must equal.
        probes: examples on which it must also give the same logits.
    """

    def __init__(
        self,
        open_model: Callable[[Path], Classifier],
        classifier: Classifier,
        probes: Sequence[Example],
    ) -> None:
        self._open_model, self._probes = open_model, probes
        self._logits = self._probed(classifier)
        self._model_sha256, self._code_sha256 = classifier.fingerprint(), CODE_SHA256
        self._classifier: Classifier | None = None

    def setup(self, worker: distributed.Worker) -> None:
        self._folder = tempfile.TemporaryDirectory(
            dir=worker.local_directory, ignore_cleanup_errors=True
        )

    def teardown(self, worker: distributed.Worker) -> None:
        self._folder.cleanup()

    def classifier(self) -> Classifier:
        """The first task opens it: `setup` would keep the worker from answering the scheduler."""
        if self._classifier is None:
            self._classifier = self._checked()
        return self._classifier

    def _checked(self) -> Classifier:
        if self._code_sha256 != CODE_SHA256:
            raise InputError("its dam-ibp is not the client's. Install the same, and restart it.")
        classifier = self._open_model(Path(self._folder.name))
        logits = self._probed(classifier)  # This comes first, as it names a function's labels.
        if (found := classifier.fingerprint()) != self._model_sha256:
            raise InputError(
                f"its model has the hash {found[:12]}, and the client's has "
                f"{self._model_sha256[:12]}. Give it the same files."
            )
        if not np.allclose(logits, self._logits, _SAME_WITHIN, _SAME_WITHIN, equal_nan=True):
            raise InputError(
                "its model gives other logits than the client's. Give it the same weights, and "
                "restart it."
            )
        return classifier

    def _probed(self, classifier: Classifier) -> list[list[float]]:
        results = runner.verify(classifier, self._probes, Options("none"), 1)
        return [list(result.logits.values()) for result in results]


def work(job: str, examples: list[Example], options: Options) -> Done:
    worker = distributed.get_worker()
    with _busy, _collected_warnings() as said:
        try:
            classifier = cast(Job, worker.plugins[job]).classifier()
            results = list(runner.verify(classifier, examples, options, 1))
        except (InputError, OSError) as error:
            raise InputError(f"the worker at {worker.address}: {error}") from None
    return Done(results, classifier.device, said)


@contextlib.contextmanager
def _collected_warnings() -> Iterator[list[str]]:
    """They are for the user, who does not see a worker's log."""
    said: list[str] = []
    logger, handler = logging.getLogger("dam_ibp"), logging.handlers.BufferingHandler(sys.maxsize)
    handler.setLevel(logging.WARNING)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings(record=True) as caught:
            yield said
    finally:
        logger.removeHandler(handler)
    said += [record.getMessage() for record in handler.buffer]
    said += [f"warning: {each.message}" for each in caught if each.category is UserWarning]
