"""How a kernel is compiled: once for an installation, and with IEEE's infinities and NaN."""

import contextlib
import functools
import logging
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from dam_ibp.evaluation import workers
from dam_ibp.models.compiled import cache
from dam_ibp.models.compiled.wide import WideCompiler

F = TypeVar("F", bound=Callable)

_logger = logging.getLogger(__name__)


def inner(function: F) -> F:
    """Compiles a function that only compiled code may call."""
    return _compiled(function, no_cpython_wrapper=True)


def scalar(function: F) -> F:
    """Like `inner`, and always inlined: a loop with a call in it is not vectorised."""
    return _compiled(function, no_cpython_wrapper=True, forceinline=True)


def any_order(function: F) -> F:
    """Like `inner`, but lets sums be taken in any order, so that they use vector instructions."""
    return _compiled(function, no_cpython_wrapper=True, fastmath={"contract", "reassoc"})


def quick_entry(function: F) -> F:
    """An `entry` that compiles in seconds, and so is not announced."""
    return entry(function, quick=True)


def bare_entry(function: F) -> F:
    """An `entry` that makes no array, and so need not count references in its loops."""
    return entry(function, _nrt=False)


def entry(function: F, quick: bool = False, **options: Any) -> F:
    """Compiles a function that Python calls, and keeps the machine code beside the bytecode."""
    function.__qualname__ += "_" + cache.sources_hash(Path(function.__code__.co_filename))
    compiled: Any = _compiled(function, **options)
    compiled._cache = cache.CheckedCache(function, (lambda _: None) if quick else _before_compiling)

    @functools.wraps(function)
    def call(*arguments: object) -> object:
        is_ready = compiled is function or compiled.overloads  # the first with NUMBA_DISABLE_JIT
        with contextlib.nullcontext() if is_ready else _interruptible():
            return compiled(*arguments)

    return cast(F, call)


def _compiled(function: F, **options: Any) -> F:
    # "contract" allows a fused multiply-add, which only saves a rounding.
    options = {
        "error_model": "numpy",
        "fastmath": {"contract"},
        "no_cfunc_wrapper": True,
        "pipeline_class": WideCompiler,
        **options,
    }
    return cast(F, numba.njit(function, **options))


def _before_compiling(outlook: str) -> None:
    workers.leave_to_parent()
    _logger.info(f"compiling a part of the verifier, which takes up to a minute. {outlook}")


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """Holds Ctrl-C until the compiler's next pass: LLVM's callbacks would print and drop it."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    interrupt = _Interrupt()
    signal.signal(signal.SIGINT, interrupt.hold)
    try:
        with event.install_listener("numba:run_pass", interrupt):
            yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupt.release()


class _Interrupt(event.Listener):
    _held = False

    def hold(self, *_: object) -> None:
        self._held = True

    def release(self) -> None:
        if self._held:
            raise KeyboardInterrupt

    def on_start(self, started: event.Event) -> None:
        self.release()

    def on_end(self, ended: event.Event) -> None:
        pass
