"""Time and peak memory of whole commands as their input grows.

DAM_IBP_DATA=DIR python -m benchmarks.growth
"""

import gzip
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from dam_ibp.data.tokenizer import tokenize

FULL_SNLI_TRAIN = 549_367


def main() -> None:
    nli = Path(os.environ["DAM_IBP_DATA"]) / "nli"
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        summary = scratch / "summary.json"

        def write(header: str, rows: list[str], count: int) -> Path:
            with (path := scratch / f"{count}.tsv").open("w", encoding="utf-8") as file:
                file.writelines([header, *itertools.islice(itertools.cycle(rows), count)])
            return path

        header, *rows = lines(nli / "snli_test.tsv")
        for count in (len(rows), 10 * len(rows)):
            flags = [f"--input={write(header, rows, count)}", "--verifier=ibp"]
            run(f"ibp on {count:,} pairs", "evaluate.py", *flags, f"--output={scratch / 'out'}")

        header, *rows = lines(nli / "snli_train.tsv.gz")
        for count in (FULL_SNLI_TRAIN // 10, FULL_SNLI_TRAIN):
            flags = [f"--train_file={write(header, rows, count)}", "--steps=200"]
            run(
                f"200 steps on {count:,} pairs",
                "train.py",
                *flags,
                f"--model_dir={scratch / str(count)}",
            )

        header, *rows = (
            lines(nli / "mnli_train.tsv.gz") + lines(nli / "mnli_validation_matched.tsv")[1:]
        )
        long = [row for row in rows if 200 < len(tokenize(row.split("\t")[0])) <= 1024]
        flags = [f"--input={write(header, long, len(long))}", f"--summary={summary}"]
        flags.append("--model_dir=shipped_ibp")
        run(f"complete on {len(long)} premises over 200 tokens", "evaluate.py", *flags)
        figures = json.loads(summary.read_text())
        print({name: figures[name] for name in ("proved", "violated", "ties", "over_budget")})


def lines(path: Path) -> list[str]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return list(file)


def run(title: str, *command: str) -> None:
    # A child's ru_maxrss starts from its parent's size, so the child reads its own peak.
    program = (
        "import atexit, os, runpy, sys, time; sys.argv.pop(0);"
        "peak = lambda: [x for x in open('/proc/self/status') if 'VmHWM' in x][0].split()[1];"
        "atexit.register(lambda: print(f'{time.process_time():.0f} s, {int(peak()) >> 10} MB'));"
        "runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, *command], capture_output=True, text=True, check=True
    )
    print(f"{title}: {done.stdout.splitlines()[-1]} (CPU time with start-up, peak memory)")


if __name__ == "__main__":
    main()
