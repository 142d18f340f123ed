"""Verifies a stream of examples on the workers of a Dask scheduler, and keeps their order."""

import collections
import concurrent.futures
import contextlib
import functools
import itertools
import logging
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.evaluation import cluster_job, stored
from dam_ibp.evaluation.journal import replayed
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.files.journal import Record
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options

try:
    import distributed

    from dam_ibp.evaluation.cluster_worker import JobPlugin, work
except ImportError as error:
    raise InputError(
        f"a cluster needs Dask, and {error.name} is missing. Install dam-ibp with its cluster "
        "extra: pip install '.[cluster]'"
    ) from error

# How long to wait for the scheduler, for a first worker, and for one after all are lost.
_CONNECT_SECONDS, _START_SECONDS, _RESTART_SECONDS = 5.0, 10.0, 30.0
_LOOK_SECONDS = 0.5
# A task is this part of what one machine takes on at once, so that a modest file fills a cluster.
_TASKS_A_CHUNK = 8
# So many tasks for each worker are out at once. No more than those is ever held in memory.
_AHEAD = 4
_JOB = "dam-ibp job of "

_logger = logging.getLogger(__name__)


class Cluster:
    """A connection to a scheduler that has workers.

    Attributes:
        devices: what the workers have run the model on.
    """

    def __init__(self, address: str) -> None:
        self._name = f"the scheduler at {address}"
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except OSError as error:
            cause = "cannot be reached. Check the address, and that `dask scheduler` runs there."
            raise error_at(self._name, None, cause) from error
        except Exception as error:  # Each transport refuses an address in its own way.
            cause = f"cannot be used ({error}). An address reads tcp://HOST:PORT."
            raise error_at(self._name, None, cause) from error
        self._job, self._warned = f"{_JOB}{self._client.id}", set[str]()
        self.devices: set[str] = set()
        self._checked: set[str] = set()
        try:
            with self._reported():
                self._workers(_START_SECONDS)
        except BaseException:
            self._client.close()
            raise

    def close(self) -> None:
        with contextlib.suppress(Exception):  # The scheduler may be gone, and the job with it.
            self._client.unregister_worker_plugin(self._job)
        self._client.close()

    def load(self, open_model: Callable[[Path], Classifier], classifier: Classifier) -> None:
        """Sends the workers a way to open their own copy of the client's `classifier`."""
        modules = {} if classifier.hashed else cluster_job.own_modules()
        hashes = classifier.fingerprint(), cluster_job.code_sha256(), modules
        job = JobPlugin(cluster_job.Job(open_model, *hashes))
        self._classifier, self._size = classifier, max(classifier.chunk // _TASKS_A_CHUNK, 1)
        with self._reported():
            for name in self._client.run_on_scheduler(_abandoned_jobs):
                with contextlib.suppress(ValueError):  # Another client was quicker.
                    self._client.unregister_worker_plugin(name)
            self._client.register_plugin(job, self._job)

    def verify(self, examples: Iterable[Example], options: Options) -> Iterator[list[Record]]:
        """Yields each task's records. The scheduler gives a lost worker's tasks to the others."""
        remaining = iter(examples)
        tasks = enumerate(iter(lambda: list(itertools.islice(remaining, self._size)), []))
        sent: collections.deque[distributed.Future] = collections.deque()
        while True:
            with self._reported():
                room = max(_AHEAD * self._workers(_RESTART_SECONDS) - len(sent), 0)
            for at, some in itertools.islice(tasks, room):
                # As arguments, Dask would search every text for the names of its own tasks.
                task = functools.partial(work, self._job, some, options)
                with self._reported():
                    sent.append(self._client.submit(task, pure=False, priority=-at))
            if not sent:
                return
            if self._has_ended(sent[0]):
                yield self._records(sent.popleft())

    def _has_ended(self, future: distributed.Future) -> bool:
        """Waits a little, and not for the transfer, which takes as long as the link needs."""
        end = time.monotonic() + _LOOK_SECONDS
        while not future.done() and time.monotonic() < end:
            time.sleep(_LOOK_SECONDS / 50)
        return bool(future.done())

    def _records(self, future: distributed.Future) -> list[Record]:
        with self._reported():
            worker, (records, device, warnings) = future.result()
        # A worker's first task is checked whole, and then the first row of each.
        sample = records[:1] if worker in self._checked else records
        self._checked.add(worker)

        def replay(places: Iterable[int]) -> tuple[np.ndarray, np.ndarray]:
            return replayed(self._classifier, (sample[at] for at in places))

        if not stored.still_hold(self._classifier, len(sample), replay, asked=True):
            cause = "its model gives other logits than the client's. Give it the same weights."
            raise InputError(f"{worker}: {cause}")
        self.devices.add(device)
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                _logger.warning(warning)
        return records

    def _workers(self, patience: float) -> int:
        """How many are running, once one is."""
        end = time.monotonic() + patience
        while not (states := self._client.run_on_scheduler(_worker_states)).count("running"):
            if time.monotonic() > end:
                cause = (
                    "has only workers that Dask has paused for lack of memory. Start them with a "
                    "higher --memory-limit, or 0,"
                    if "paused" in states
                    else "has no workers. Start some with `dask worker`,"
                )
                raise error_at(self._name, None, f"{cause} and run this command again.")
            time.sleep(_LOOK_SECONDS)
        return int(states.count("running"))

    @contextlib.contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except distributed.KilledWorker as error:
            cause = (
                "lost several workers to the same rows, perhaps for lack of memory. Give the "
                "workers more, and run this command again."
            )
            raise error_at(self._name, None, cause) from error
        except Exception as error:  # Anything that the scheduler or a worker raised.
            is_lost = isinstance(error, OSError | concurrent.futures.CancelledError)
            if is_lost or self._client.status != "running":
                cause = "was lost. Start it again, and run this command again to finish."
            else:
                cause = (
                    f"could not run the job ({type(error).__name__}: {str(error)[:200]}). It and "
                    "its workers need the same dam-ibp, extras and Python as the client."
                )
            raise error_at(self._name, None, cause) from error


def _worker_states(dask_scheduler: Any) -> list[str]:
    return [worker.status.name for worker in dask_scheduler.workers.values()]


def _abandoned_jobs(dask_scheduler: Any) -> list[str]:
    """A client that is killed leaves its model on the workers."""
    jobs = (name for name in dask_scheduler.worker_plugins if name.startswith(_JOB))
    return [name for name in jobs if name.removeprefix(_JOB) not in dask_scheduler.clients]
