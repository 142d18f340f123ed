"""Starts TensorFlow as a command wants it: quiet, and with its threads and GPUs set up."""

import ctypes
import os
import platform
import sys
import tempfile


def start_tensorflow(op_threads: int | None = None, parallel_ops: int | None = None) -> None:
    """Imports TensorFlow, with so many threads within one operation, and across them."""
    if "tensorflow" in sys.modules:  # called from a program that has made its own choices
        return
    _keep_freed_memory()
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # oneDNN compiles a kernel for each new shape: no faster here, and 600 MB larger.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    # Its C++ side writes to the descriptor before it reads any setting.
    stderr = os.dup(2)
    with tempfile.TemporaryFile() as noise:
        os.dup2(noise.fileno(), 2)
        try:
            import tensorflow as tf

            gpus = tf.config.list_physical_devices("GPU")
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
    tf.get_logger().setLevel("ERROR")
    tf.config.threading.set_intra_op_parallelism_threads(op_threads or 0)
    tf.config.threading.set_inter_op_parallelism_threads(parallel_ops or 0)
    for gpu in gpus:
        tf.config.experimental.set_memory_growth(gpu, True)


def _keep_freed_memory() -> None:
    """glibc gives each large tensor back to the system, and a step then spends a fifth of its time
    in page faults."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, megabytes in ((trim_threshold, 512), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)
