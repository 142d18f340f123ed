"""One job of a cluster, in a process of its own, so that it loads all of the user's code afresh.

A worker outlives its jobs. In its own process it would keep the modules and weights of the first.
"""

import contextlib
import dataclasses
import hashlib
import importlib.resources
import logging
import logging.handlers
import os
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from dam_ibp.data.examples import Example
from dam_ibp.evaluation import runner
from dam_ibp.files.errors import InputError
from dam_ibp.files.hashing import file_sha256
from dam_ibp.files.journal import Record
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options

_PACKAGE = Path(str(importlib.resources.files("dam_ibp")))


def code_sha256() -> str:
    sources = sorted(path.read_text("utf-8") for path in _PACKAGE.rglob("*.py"))
    return hashlib.sha256(ascii(sources).encode()).hexdigest()


def own_modules() -> dict[str, str]:
    """The hash of each module that was imported from neither Python's folders nor this package."""
    theirs = (sys.prefix, sys.base_prefix, str(_PACKAGE))
    files = {name: vars(each).get("__file__") for name, each in list(sys.modules.items()) if each}
    return {
        name: file_sha256(file)
        for name, file in files.items()
        if isinstance(file, str) and not (file.startswith(theirs) or name.startswith("__"))
        if Path(file).is_file()
    }


class Done(NamedTuple):
    records: list[Record]
    device: str
    warnings: list[str]


@dataclasses.dataclass(frozen=True)
class Job:
    """How to open the client's model, given an empty folder, and the hashes that it must have."""

    open_model: Callable[[Path], Classifier]
    model_sha256: str
    code_sha256: str
    modules: Mapping[str, str]

    def opened(self, folder: Path, example: Example) -> Classifier:
        if self.code_sha256 != code_sha256():
            raise InputError("its dam-ibp is not the client's. Install the same, and restart it.")
        classifier = self.open_model(folder)
        if not classifier.labels:  # A function's first call names them.
            list(runner.verify(classifier, [example], Options("none"), 1))
        if (found := classifier.fingerprint()) != self.model_sha256:
            raise InputError(
                f"its model has the hash {found[:12]}, and the client's has "
                f"{self.model_sha256[:12]}. Give it the same files."
            )
        for name, sha256 in own_modules().items():
            if self.modules.get(name, sha256) != sha256:
                raise InputError(f"its module {name} is not the client's. Give it the same files.")
        return classifier


def serve() -> None:
    """Answers each task on standard input, until the worker that started this process ends it."""
    tasks, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # The user's code may print, or read.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    (job, folder), classifier = pickle.load(tasks), None
    while tasks.peek(1):
        examples, options = pickle.load(tasks)
        answer: Done | str
        try:
            with _collected_warnings() as said:
                classifier = classifier or job.opened(folder, examples[0])
                records = [
                    each.to_record() for each in runner.verify(classifier, examples, options, 1)
                ]
            answer = Done(records, classifier.device, said)
        except (InputError, OSError) as error:
            answer = str(error)
        pickle.dump(answer, answers)
        answers.flush()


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
