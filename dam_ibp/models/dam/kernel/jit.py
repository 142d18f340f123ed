"""How the kernel is compiled: once for an installation, and with IEEE's infinities and NaN."""

import contextlib
import functools
import hashlib
import logging
import pickle
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import extending
from numba.core import caching, event, serialize

from dam_ibp.files import atomic
from dam_ibp.files.errors import InputError
from dam_ibp.models.dam.kernel.wide import WideCompiler
from dam_ibp.verify import workers

F = TypeVar("F", bound=Callable)

_CHECKSUM_BYTES = hashlib.sha256().digest_size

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


def shared(function: F) -> F:
    """For NumPy code: it is compiled into compiled callers, and Python runs it as it is."""
    return cast(F, extending.register_jitable(error_model="numpy")(function))


def quick_entry(function: F) -> F:
    """An `entry` that compiles in seconds, and so is not announced."""
    return entry(function, quick=True)


def entry(function: F, quick: bool = False) -> F:
    """Compiles a function that Python calls, and keeps the machine code beside the bytecode."""
    # Numba would not notice a change to a callee in another file, and run the old bound.
    folder = Path(__file__).parent
    sources = (
        path.read_bytes() for path in [*sorted(folder.glob("*.py")), folder.parent / "tail.py"]
    )
    function.__qualname__ += "_" + hashlib.sha256(b"".join(sources)).hexdigest()[:12]
    compiled: Any = _compiled(function)
    announce = (lambda outlook: None) if quick else _before_compiling
    try:
        compiled._cache = _CheckedCache(function, announce)
    except RuntimeError:  # There is no folder that it may write to.
        compiled._cache = _NoCache(announce)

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


class _CheckedCache(caching.FunctionCache):
    """One file for each signature, led by a checksum. Numba's own cache runs damaged code."""

    def __init__(self, function: Callable, announce: Callable[[str], None]) -> None:
        super().__init__(function)
        self._announce = announce

    def load_overload(self, signature: tuple, context: Any) -> object:
        context.refresh()
        try:
            stored = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            stored = b""
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum == hashlib.sha256(code).digest():
            return self._impl.rebuild(context, pickle.loads(code))
        self._announce("Later runs will use the result.")
        return None

    def save_overload(self, signature: tuple, result: Any) -> None:
        code = serialize.dumps(self._impl.reduce(result))
        try:
            with atomic.replacing(self._path(signature, result.codegen)) as scratch:
                scratch.write_bytes(hashlib.sha256(code).digest() + code)
        except (InputError, OSError) as error:
            _logger.info(f"{error} So the next run will compile again.")

    def _path(self, signature: tuple, codegen: Any) -> Path:
        key = repr((numba.__version__, self._index_key(tuple(signature), codegen)))
        name = f"{self._impl.filename_base}.{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbc"
        return Path(self.cache_path, name)


class _NoCache(caching.NullCache):
    def __init__(self, announce: Callable[[str], None]) -> None:
        self._announce = announce

    def load_overload(self, signature: tuple, context: Any) -> None:
        self._announce("Every run will, until NUMBA_CACHE_DIR names a folder that can keep it.")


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
