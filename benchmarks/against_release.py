"""The complete verifier and the start of the command, beside those of another checkout.

DAM_IBP_DATA=DIR python -m benchmarks.against_release CHECKOUT PYTHON PAIRS [start|one|two ...]

CHECKOUT holds commit 5c2b74c, and PYTHON has its requirements. `one` and `two` verify the first
PAIRS of SNLI test on so many cores, with start-up. `two` is in wall time, so keep the machine idle.
"""

import collections
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAIR = ("--premise=A black cat watches a white dog.", "--hypothesis=An animal is outside.")


def seconds(*command):
    """CPU time and wall time."""

    def clocks():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime, time.perf_counter()

    before = clocks()
    subprocess.run(list(map(str, command)), capture_output=True, check=False)
    return [after - start for after, start in zip(clocks(), before, strict=True)]


def start(ours, theirs):
    commands = {
        "import tensorflow, keras": (sys.executable, "-c", "import tensorflow, keras"),
        "one pair": (*ours, *PAIR),
        "one pair, release": (*theirs, *PAIR),
        "a missing file": (*ours, "--input=missing.csv"),
        "a missing column": (*ours, f"--input={ROOT}/docs/examples.csv", "--text_column=missing"),
    }
    rounds = [[seconds(*command)[0] for command in commands.values()] for _ in range(3)]
    least = list(map(min, zip(*rounds, strict=True)))
    for name, value in zip(commands, least, strict=True):
        print(f"{name}: {value:.2f} s, {value / least[0]:.2f} imports", flush=True)


class Run(NamedTuple):
    cpu: float
    wall: float
    verifying: float  # the wall time that the summary gives, which is without start-up
    records: list[dict]


def verify(command, threads):
    with tempfile.TemporaryDirectory() as folder:
        output, summary = Path(folder, "out.jsonl"), Path(folder, "summary.json")
        data = Path(os.environ["DAM_IBP_DATA"], "nli")
        flags = ("--dataset=snli", f"--data_dir={data}", f"--threads={threads}")
        times = seconds(*command, *flags, f"--output={output}", f"--summary={summary}")
        records = [json.loads(line) for line in output.read_bytes().splitlines()]
        return Run(*times, json.loads(summary.read_bytes())["seconds"], records)


def one(ours, theirs):
    (new_time, *_, new), (old_time, *_, old) = verify(ours, 1), verify(theirs, 1)
    print(f"one thread: {new_time:.0f} s against {old_time:.0f} s, {old_time / new_time:.2f} times")
    for name, records in (("now", new), ("release", old)):
        verdicts = collections.Counter((r["verdict"], r["reason"]) for r in records)
        certified = sum(r["verdict"] == "proved" and r["label"] == r["prediction"] for r in records)
        print(f"{name}: certified {certified / len(records):.2%}, {dict(verdicts)}")
    pairs = zip(old, new, strict=True)
    changes = ((a["verdict"], b["verdict"], b["reason"]) for a, b in pairs)
    print(f"changes: {dict(collections.Counter(c for c in changes if c[0] != c[1]))}", flush=True)


def two(ours, theirs):
    runs = [verify(ours, threads) for threads in (1, 2)]
    for clock in ("wall", "verifying"):
        single, double = (getattr(run, clock) for run in runs)
        print(f"two cores, {clock}: {double:.0f} s against {single:.0f} s, {single / double:.2f}")


def main(checkout, python, pairs, *parts):
    commands = [(sys.executable, ROOT / "evaluate.py"), (python, Path(checkout, "evaluate.py"))]
    seconds(*commands[0], f"--input={ROOT}/docs/examples.csv")  # compiles the kernel, once
    for part in (start, one, two):
        if part.__name__ in parts or not parts:
            part(*((*command, f"--limit={pairs}") for command in commands))


if __name__ == "__main__":
    main(*sys.argv[1:])
