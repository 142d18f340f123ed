"""The code and the machine that made a row."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import tensorflow as tf

_ROOT = Path(__file__).parents[2]


def provenance(threads: int | None) -> dict[str, str | None]:
    gpus = len(tf.config.get_visible_devices("GPU"))
    return {
        "commit": _commit(),
        "processor": _processor(),
        "hardware": f"{platform.machine()}, {threads or os.cpu_count()} CPU threads, {gpus} GPUs",
    }


def _commit() -> str | None:
    """None outside a checkout. It ends in "-dirty" if a tracked file has been changed."""
    if not ((_ROOT / ".git").exists() and shutil.which("git")):
        return None
    command = ["git", "-C", str(_ROOT), "describe", "--always", "--dirty", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None


def _processor() -> str:
    # On Linux, platform.processor() names the architecture at most.
    path = Path("/proc/cpuinfo")
    name = re.search(r"^model name\s*: (.*)", path.read_text(), re.M) if path.exists() else None
    return name[1] if name else platform.processor()
