"""Decides batches of examples on several cores.

A search is many small NumPy calls, and threads would queue for the interpreter between them.
"""

import functools
import itertools
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import threadpoolctl

from dam_ibp.verify.encoded import Encoded

T = TypeVar("T")

# Fewer batches than this are done before a process has started.
_WORTH_PROCESSES = 8


def map_batches(
    decide: Callable[[Encoded], T], batches: Iterable[Iterable[Encoded]], cores: int | None
) -> Iterator[list[T]]:
    """Uses all cores if `cores` is None. The batches must be fit to send to another process."""
    remaining = iter(batches)
    with _libraries().limit(limits=1, user_api="blas"):
        first = list(itertools.islice(remaining, _WORTH_PROCESSES))
        work = itertools.chain(first, remaining)
        if cores == 1 or len(first) < _WORTH_PROCESSES:
            yield from (_decide_all(decide, batch) for batch in work)
            return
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
        yield from parallel(joblib.delayed(_decide_all)(decide, batch) for batch in work)


def _decide_all(decide: Callable[[Encoded], T], batch: Iterable[Encoded]) -> list[T]:
    return [decide(encoded) for encoded in batch]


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
