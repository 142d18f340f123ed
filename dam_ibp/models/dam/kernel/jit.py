"""How the kernel is compiled: once for an installation, and with IEEE's infinities and NaN."""

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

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


def entry(function: F) -> F:
    """Compiles a function that Python calls, and keeps the machine code beside the bytecode."""
    # Numba would not notice a change to a callee in another file, and run the old bound.
    folder = Path(__file__).parent
    sources = (
        path.read_bytes() for path in [*sorted(folder.glob("*.py")), folder.parent / "tail.py"]
    )
    function.__qualname__ += "_" + hashlib.sha256(b"".join(sources)).hexdigest()[:12]
    try:
        compiled = _compiled(function, cache=True)
    except RuntimeError:  # There is no folder that it may write to.
        compiled = _compiled(function)
    notice = _Notice(compiled)

    @functools.wraps(function)
    def call(*arguments: object) -> object:
        with event.install_listener("numba:compile", notice):
            return compiled(*arguments)

    return cast(F, call)


def _compiled(function: F, **options: Any) -> F:
    # "contract" allows a fused multiply-add, which only saves a rounding.
    options = {
        "error_model": "numpy",
        "fastmath": {"contract"},
        "no_cfunc_wrapper": True,
        **options,
    }
    return cast(F, numba.njit(function, **options))


class _Notice(event.Listener):
    """Explains the pause."""

    def __init__(self, compiled: object) -> None:
        self._compiled = compiled

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"] is self._compiled:
            _logger.info("compiling the complete verifier, once for this installation")

    def on_end(self, ended: event.Event) -> None:
        pass
