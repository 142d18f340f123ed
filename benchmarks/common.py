"""What the text benchmarks share: one thread, the real data, and a fair clock."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from dam_ibp.cli.runtime import start_tensorflow

start_tensorflow(1, 1)


def nli_folder() -> Path:
    if not os.environ.get("DAM_IBP_DATA"):
        sys.exit("Set DAM_IBP_DATA to a folder whose nli/ holds the corpora as TSV files.")
    return Path(os.environ["DAM_IBP_DATA"]) / "nli"


def race(jobs: Mapping[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """Returns each job's least CPU time. They take turns, and the first round also compiles."""
    best = dict.fromkeys(jobs, float("inf"))
    for _ in range(rounds):
        for name, job in jobs.items():
            started = time.process_time()
            job()
            best[name] = min(best[name], time.process_time() - started)
    return best
