"""Measures what the credal classifier costs: on real tables, as a table grows, and in memory.

    DAM_IBP_DATA=DIR python benchmarks/credal_speed.py [tables] [growth] [memory]

Times are the process's CPU time, so other jobs on the machine matter little.
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from dam_ibp.cli.credal import main as credal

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
    return pd.read_csv(path, keep_default_na=False).rename(columns={LABELS[name]: "label"})


def simulate(rows: int, columns: int, classes: int) -> pd.DataFrame:
    """Normal columns. The class moves the first ten, and a hidden sign ties two of those."""
    random = np.random.default_rng(0)
    labels, x = random.integers(classes, size=rows), random.normal(size=(rows, columns))
    x[:, :10] += random.normal(size=(classes, 10))[labels] / 2
    x[:, :2] *= random.choice([-1, 1], size=(rows, 1))
    return pd.DataFrame(x.round(4)).add_prefix("x").assign(label=labels)


def command(name: str, folder: Path) -> list[str]:
    extra = "--label=label" if name == "fit" else f"--output={folder / 'out.csv'}"
    return [name, f"--input={folder / 'rows.csv'}", f"--model_dir={folder / 'model'}", extra]


def seconds(name: str, folder: Path) -> float:
    """A whole command, from file to file."""
    start = time.process_time()
    with contextlib.redirect_stdout(said := io.StringIO()), contextlib.redirect_stderr(said):
        status = credal(command(name, folder))
    if status:
        raise SystemExit(said.getvalue())
    return time.process_time() - start


def measure(named: dict[str, pd.DataFrame], folder: Path) -> None:
    simulate(100, 10, 2).to_csv(folder / "rows.csv", index=False)
    seconds("fit", folder), seconds("score", folder)  # These pay for the imports.
    for title, table in named.items():
        table.to_csv(folder / "rows.csv", index=False)
        fit, score = seconds("fit", folder), seconds("score", folder)
        print(f"{title}: fit {fit:.1f} s, score {score:.1f} s", flush=True)


def tables(folder: Path) -> None:
    measure({name: read(name) for name in LABELS}, folder)


def growth(folder: Path) -> None:
    """Each size in turn is multiplied by ten."""
    sizes = [(10_000, 10, 3), (100_000, 10, 3), (10_000, 100, 3), (10_000, 10, 30)]
    title = "{:,} rows, {:,} columns, {} classes"
    measure({title.format(*size): simulate(*size) for size in sizes}, folder)


def memory(folder: Path) -> None:
    """Scores adult ten times over, in a process of its own. Linux only."""
    read("adult").to_csv(folder / "rows.csv", index=False)
    seconds("fit", folder)
    pd.concat([read("adult")] * 10).to_csv(folder / "rows.csv", index=False)
    words = [sys.executable, "-c", SCORE_AND_SHOW_PEAK, *command("score", folder)]
    subprocess.run(words, check=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tables, growth, memory)}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
