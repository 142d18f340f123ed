"""Decides batches of examples on several cores.

A search is many small calls, and threads would queue for the interpreter between them.
"""

import contextvars
import functools
import itertools
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

import threadpoolctl

from dam_ibp.verify.encoded import Encoded

T = TypeVar("T")

# Fewer batches than this are done before a process has started.
_WORTH_PROCESSES = 8

_leaving = contextvars.ContextVar("leaving", default=False)


class _LeftToParent(Exception):
    """Carries a batch back from a worker, undecided."""


def leave_to_parent() -> None:
    """Comes before work that is done once for all processes, such as compiling.

    A worker then gives its batch back. So the work is done once, where it can be announced and
    interrupted, and the workers find its result.
    """
    if _leaving.get():
        raise _LeftToParent


def map_batches(
    decide: Callable[[Encoded], T], batches: Iterable[Iterable[Encoded]], cores: int | None
) -> Iterator[list[T]]:
    """Uses all cores if `cores` is None.

    The batches must be fit to send to another process, and to be read twice.
    """
    remaining = iter(batches)
    with _libraries().limit(limits=1, user_api="blas"):
        first = list(itertools.islice(remaining, _WORTH_PROCESSES))
        work = itertools.chain(first, remaining)
        if cores == 1 or len(first) < _WORTH_PROCESSES:
            yield from (list(map(decide, batch)) for batch in work)
            return
        returned: list[Iterable[Encoded]] = []
        for results, left in _in_workers(decide, work, cores, may_leave=True):
            returned += left
            yield results
        if returned:
            yield list(map(decide, returned.pop()))
            yield from (done for done, _ in _in_workers(decide, returned, cores, may_leave=False))


def _in_workers(
    decide: Callable[[Encoded], T],
    batches: Iterable[Iterable[Encoded]],
    cores: int | None,
    may_leave: bool,
) -> Iterator[tuple[list[T], list[Iterable[Encoded]]]]:
    import joblib

    parallel = joblib.Parallel(
        cores or -1,
        "loky",
        return_as="generator_unordered",
        batch_size=1,
        pre_dispatch="4 * n_jobs",
        max_nbytes=None,
        initializer=_follow,
        initargs=(os.getpid(),),
    )
    try:
        yield from parallel(joblib.delayed(_work)(decide, batch, may_leave) for batch in batches)
    except BrokenProcessPool as error:
        raise ChildProcessError(
            "a worker process was killed, perhaps for lack of memory. Run the same command again, "
            "with fewer --threads if this recurs"
        ) from error


def _work(
    decide: Callable[[Encoded], T], batch: Iterable[Encoded], may_leave: bool
) -> tuple[list[T], list[Iterable[Encoded]]]:
    """Returns the results, or else the batch that is left."""
    token = _leaving.set(may_leave)
    try:
        return list(map(decide, batch)), []
    except _LeftToParent:
        return [], [batch]
    finally:
        _leaving.reset(token)


@functools.cache
def _libraries() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController()


def _follow(parent: int) -> None:
    """Leaves Ctrl-C to the parent, and ends this worker if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpoolctl.threadpool_limits(1)
    threading.Thread(target=watch, daemon=True).start()
