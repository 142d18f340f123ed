"""Verifies a stream of examples on the workers of a Dask scheduler, and keeps their order."""

import collections
import concurrent.futures
import contextlib
import functools
import itertools
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from dam_ibp.data.examples import Example
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options
from dam_ibp.verify.results import Result

try:
    import distributed

    from dam_ibp.verify.cluster_worker import Done, Job, work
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

    def load(
        self,
        open_model: Callable[[Path], Classifier],
        classifier: Classifier,
        probes: Sequence[Example] = (),
    ) -> None:
        """Sends the workers a `Job`, and makes the classifier's chunk the size of one task."""
        job = Job(open_model, classifier, probes)
        classifier.chunk = max(classifier.chunk // _TASKS_A_CHUNK, 1)
        self._size = classifier.chunk
        with self._reported():
            for name in self._client.run_on_scheduler(_abandoned_jobs):
                with contextlib.suppress(ValueError):  # Another client was quicker.
                    self._client.unregister_worker_plugin(name)
            self._client.register_plugin(job, self._job)

    def verify(
        self, examples: Iterable[Example], options: Options, on_progress: Callable[[int], object]
    ) -> Iterator[Result]:
        """As `runner.verify`. The scheduler gives a lost worker's tasks to the others."""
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
            if done := self._finished(sent[0]):
                sent.popleft()
                on_progress(len(done.results))
                yield from done.results

    def _finished(self, future: distributed.Future) -> Done | None:
        with self._reported():
            try:
                done: Done = future.result(_LOOK_SECONDS)
            except TimeoutError:
                if future.status == "error":
                    raise
                return None
        self.devices.add(done.device)
        for warning in done.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                _logger.warning(warning)
        return done

    def _workers(self, patience: float) -> int:
        """How many there are, once there is one."""
        end = time.monotonic() + patience
        while not (count := len(self._client.nthreads())):
            if time.monotonic() > end:
                cause = "has no workers. Start some with `dask worker`, and run this command again."
                raise error_at(self._name, None, cause)
            time.sleep(_LOOK_SECONDS)
        return count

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


def _abandoned_jobs(dask_scheduler: Any) -> list[str]:
    """A client that is killed leaves its model on the workers."""
    jobs = (name for name in dask_scheduler.worker_plugins if name.startswith(_JOB))
    return [name for name in jobs if name.removeprefix(_JOB) not in dask_scheduler.clients]
