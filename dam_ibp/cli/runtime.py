"""Sets up the process as a command wants it. The library leaves the process to its program."""

import atexit
import contextlib
import gc
import logging
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

from dam_ibp.models import schemes

_logger = logging.getLogger(__name__)

# A machine with one of these has NVIDIA's driver: on Linux, and under WSL.
_NVIDIA = (Path("/proc/driver/nvidia"), Path("/usr/lib/wsl/lib/libcuda.so.1"))


def start_for(
    model: str | None, threads: int | None, device: str | None = None, in_keras: bool = False
) -> None:
    """Starts what verifying this model needs. Ours needs TensorFlow `in_keras`, and on a GPU."""
    _quieten()
    # Modules live to the end, and searching them for garbage is a fifth of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if threads:
        os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    if not schemes.is_external(model):
        # oneDNN compiles a kernel for each new shape, at a cost of 600 MB. That pays only in
        # training, whose shapes come again: with AVX-512 it halves a step.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
        if in_keras or device not in (None, "cpu"):
            # Examples run side by side, which is quicker than threads within small operations.
            start_tensorflow(1, threads, use_gpus=device != "cpu")
    # As `python -m` does. An installed command would not find the user's module.
    if str(model).startswith("py:") and str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))


def start_tensorflow(
    op_threads: int | None = None, parallel_ops: int | None = None, use_gpus: bool = True
) -> None:
    """Imports TensorFlow, with so many threads within one operation, and across them."""
    if "tensorflow" in sys.modules:  # called from a program that has made its own choices
        return
    _quieten()
    os.environ["KERAS_BACKEND"] = "tensorflow"
    has_gpu = use_gpus and any(map(Path.exists, _NVIDIA)) and not _gpus_hidden()
    # Only at level 0 does TensorFlow say why CUDA does not load.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "0" if has_gpu else "3")
    with _captured_stderr() as noise, _uncollected():
        import tensorflow as tf

        gpus = tf.config.list_physical_devices("GPU")
    if has_gpu and not gpus:
        _logger.warning(cuda_warning(noise))
    tf.get_logger().setLevel("ERROR")
    tf.config.threading.set_intra_op_parallelism_threads(op_threads or 0)
    tf.config.threading.set_inter_op_parallelism_threads(parallel_ops or 0)
    # TF32 keeps ten bits of a product's factors, and so errs by far more than the tolerance.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    for gpu in gpus:
        tf.config.experimental.set_memory_growth(gpu, True)
    if not use_gpus:
        tf.config.set_visible_devices([], "GPU")


def tensorflow_device() -> str:
    """Names what TensorFlow will compute on."""
    import tensorflow as tf

    gpus = tf.config.get_visible_devices("GPU")
    names = [tf.config.experimental.get_device_details(gpu).get("device_name") for gpu in gpus]
    return ", ".join(f"gpu:{index} ({name})" for index, name in enumerate(names)) or "cpu"


def cuda_warning(log: list[str]) -> str:
    """Picks the cause out of what TensorFlow wrote while it looked for GPUs."""
    causes = [line.partition("] ")[2] or line for line in log if re.search("(?i)cuda|gpu", line)]
    return "\n  ".join(
        [
            "warning: this machine has an NVIDIA driver, but TensorFlow's CUDA did not load, so "
            "TensorFlow runs on the CPU. pip install '.[cuda]' adds its libraries, in an "
            "environment that has no CUDA build of PyTorch.",
            *dict.fromkeys(causes),
        ]
    )


def _gpus_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def _quieten() -> None:
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    warnings.formatwarning = lambda message, *where, **more: f"warning: {message}\n"


@contextlib.contextmanager
def _uncollected() -> Iterator[None]:
    """Modules live to the end. Searching them for garbage only slows the start and the exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextlib.contextmanager
def _captured_stderr() -> Iterator[list[str]]:
    """TensorFlow's C++ side writes to the descriptor before it reads any setting."""
    lines: list[str] = []
    stderr = os.dup(2)
    with tempfile.TemporaryFile("w+", errors="replace") as file:
        os.dup2(file.fileno(), 2)
        try:
            yield lines
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            file.seek(0)
            lines += file.read().splitlines()
