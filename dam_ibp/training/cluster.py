"""A sweep over several machines: Keras Tuner's chief and workers, made to survive a death.

Its chief would wait for ever for a worker that died. So each worker holds a lock in the run's
directory for as long as it lives, and the chief stands in for any whose lock comes free too soon.
"""

import contextlib
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote, unquote

import filelock
import keras_tuner

from dam_ibp.files import atomic
from dam_ibp.files.errors import InputError

_logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_CONNECT_SECONDS = 10


def own_name() -> str | None:
    """This process's name in the cluster that Keras Tuner's variables describe, if they do."""
    address, port, name = (
        os.environ.get(f"KERASTUNER_{part}") for part in ("ORACLE_IP", "ORACLE_PORT", "TUNER_ID")
    )
    if address and not (port and port.isdecimal() and name):
        raise InputError(
            "KERASTUNER_ORACLE_IP needs KERASTUNER_ORACLE_PORT, a number, and KERASTUNER_TUNER_ID."
        )
    return name if address else None


def is_chief(name: str) -> bool:
    return "chief" in name  # as Keras Tuner decides it


def wait_for_chief() -> None:
    """The chief listens once its warm-up is done, and Keras Tuner would give up after an hour."""
    host, port = (os.environ[f"KERASTUNER_ORACLE_{part}"] for part in ("IP", "PORT"))
    while True:
        try:
            return socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        except OSError:
            time.sleep(_POLL_SECONDS)


@contextlib.contextmanager
def alive(directory: Path, name: str) -> Iterator[None]:
    """Tells the chief that the worker `name` lives."""
    path = directory / "workers" / quote(name, safe="")
    atomic.check_writable(path)
    with filelock.FileLock(path):
        yield


def lead(
    oracle: keras_tuner.Oracle,
    serve: Callable[[], object],
    stand_in: Callable[[str], object],
    directory: Path,
) -> None:
    """Serves the workers to the sweep's end. `stand_in` takes one turn in a worker's name."""
    failures: list[Exception] = []

    def serving() -> None:
        try:
            serve()
        except RuntimeError as error:  # all that gRPC says of an address that it cannot bind
            failures.append(error)

    # A daemon, as the server ends only after it has told a living worker to stop.
    threading.Thread(target=serving, daemon=True).start()
    mourned = set()
    while True:
        time.sleep(_POLL_SECONDS)
        if failures:
            raise InputError(
                "the chief cannot listen at KERASTUNER_ORACLE_IP and KERASTUNER_ORACLE_PORT."
            ) from failures[0]
        living = False
        # The oracle lists a worker from its first request until it has been told to stop.
        names = {unquote(path.name) for path in directory.glob("workers/*")}
        for name in sorted(names | set(oracle.tuner_ids)):
            try:
                with filelock.FileLock(directory / "workers" / quote(name, safe=""), timeout=0):
                    if name in oracle.tuner_ids:
                        if name not in mourned:
                            _logger.warning(f"worker {name} has died, so the chief does its work")
                            mourned.add(name)
                        stand_in(name)
            except filelock.Timeout:
                living = True
        if oracle.trials and not oracle.tuner_ids and not living:
            return
