"""Measures what the credal classifier costs: robustness, growth with the rows, and memory.

    DAM_IBP_DATA=DIR python benchmarks/credal_speed.py [passes] [growth] [memory]

Times are the process's CPU time, so other jobs on the machine matter little.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from dam_ibp.cli.credal import main as credal
from dam_ibp.credal import CredalClassifier

LABELS = {"german_credit": "credit_risk", "fraud_oracle": "FraudFound_P", "adult": "income"}

# The kernel's own record. A child's `ru_maxrss` starts from its parent's size.
SCORE_AND_SHOW_PEAK = """
import pathlib, re, sys, time
from dam_ibp.cli.credal import main
status = main(sys.argv[1:])
peak = int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
print(f"peak memory {peak * 1024 / 1e6:.0f} MB, {time.process_time():.0f} s")
sys.exit(status)
"""


def read(name: str) -> pd.DataFrame:
    path = Path(os.environ["DAM_IBP_DATA"], "tabular", f"{name}.csv")
    return pd.read_csv(path, na_values="?", keep_default_na=False)


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def passes(folder: Path) -> None:
    """Robustness against the bare network's prediction, with no reading or encoding in either."""
    tables = [(name, read(name), label) for name, label in LABELS.items()]
    for name, table, label in [*tables, ("digits", load_digits(as_frame=True).frame, "target")]:
        model = CredalClassifier().fit(table.drop(columns=label), table[label])
        rows, decider = model.evidence(table), model.decider_
        works = [partial(query, rows) for query in (decider.decide, decider.robustness)]
        plain, robust = np.median([[seconds(work) for work in works] for _ in range(5)], axis=0)
        print(
            f"{name}: predict {len(rows) / plain:,.0f} rows/s, "
            f"robustness {len(rows) / robust:,.0f} rows/s, {robust / plain:.1f} passes"
        )


def resample_adult(count: int, path: Path) -> None:
    """Draws rows with replacement, and jitters one column so that its values keep differing."""
    table = read("adult").sample(count, replace=True, random_state=0)
    table["fnlwgt"] += np.random.default_rng(0).integers(1000, size=count)
    table.to_csv(path, index=False)


def command(name: str, folder: Path) -> list[str]:
    extra = "--label=income" if name == "fit" else f"--output={folder / 'out.csv'}"
    return [name, f"--input={folder / 'rows.csv'}", f"--model_dir={folder / 'model'}", extra]


def run(name: str, folder: Path) -> None:
    if status := credal(command(name, folder)):
        raise SystemExit(status)


def growth(folder: Path) -> None:
    """The whole commands, from file to file, without start-up."""
    size, lines = len(read("adult")), []
    for count in (1000, size, 10 * size):  # The first run pays for the imports.
        resample_adult(count, folder / "rows.csv")
        fit, score = (seconds(partial(run, name, folder)) for name in ("fit", "score"))
        lines.append(f"{count:,} rows: fit {fit:.1f} s, score {score:.1f} s")
    print(*lines[1:], sep="\n")


def memory(folder: Path) -> None:
    """Scores a million rows in a process of its own. Linux only."""
    read("adult").to_csv(folder / "rows.csv", index=False)
    run("fit", folder)
    resample_adult(1_000_000, folder / "rows.csv")
    words = [sys.executable, "-c", SCORE_AND_SHOW_PEAK, *command("score", folder)]
    subprocess.run(words, check=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (passes, growth, memory)}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
