"""What the shipped model's three questions cost on SNLI pairs, in each of several checkouts.

DAM_IBP_DATA=DIR python -m benchmarks.questions test|validation EVERY CHECKOUT...

It takes one pair in EVERY, with the default budget. Each checkout has a process of its own, on one
thread, and is timed by the CPU, without its start. They take turns on pieces of the pairs, so that
other jobs slow them alike. The last is asked all three questions, and the others about the
confidence alone.
"""

import contextlib
import csv
import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

# What is asked, and whether a result answers it in full.
QUESTIONS = {
    "confidence": ({}, lambda result: result.verdict != "undecided"),
    "radius": ({"property": "label"}, lambda result: result.radius_exact),
    "explanation": ({"explain": True}, lambda result: result.explanation.minimal),
}
# What `verify` takes on at once.
PIECE = 2048


def serve():
    """Runs in the checkout, and uses nothing but its public interface."""
    import dam_ibp

    model = dam_ibp.load("shipped")
    for question, pairs in map(json.loads, sys.stdin):
        options, is_answered = QUESTIONS[question]
        started = time.process_time()
        results = model.verify(list(map(tuple, pairs)), **options)
        print(json.dumps([time.process_time() - started, sum(map(is_answered, results))]))


def start(checkout):
    settings = {"PYTHONPATH": str(Path(checkout).resolve()), "CUDA_VISIBLE_DEVICES": ""}
    threads = ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "LOKY_MAX_CPU_COUNT")
    settings |= dict.fromkeys(threads, "1")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-B", "-u", __file__, "--serve"]
    return subprocess.Popen(command, env=os.environ | settings, **pipes)


def ask(process, question, pairs):
    """Returns the CPU seconds, and how many pairs were answered in full."""
    print(json.dumps([question, pairs]), file=process.stdin, flush=True)
    return np.array(json.loads(process.stdout.readline()))


def main(split, every, *checkouts):
    path = Path(os.environ["DAM_IBP_DATA"], f"nli/snli_{split}.tsv")
    with path.open(encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1 :: int(every)]
    pairs, last = [row[:2] for row in rows], checkouts[-1]
    pieces = [pairs[at : at + PIECE] for at in range(0, len(pairs), PIECE)]
    jobs = [(checkout, "confidence") for checkout in checkouts]
    jobs += [(last, question) for question in QUESTIONS if question != "confidence"]
    with contextlib.ExitStack() as stack:
        processes = {checkout: stack.enter_context(start(checkout)) for checkout in checkouts}
        for process in processes.values():
            ask(process, "confidence", pairs[: PIECE // 2])  # This compiles and traces.
        found = {job: np.zeros(2) for job in jobs}
        for piece, (checkout, question) in itertools.product(pieces, jobs):
            found[checkout, question] += ask(processes[checkout], question, piece)
    for (checkout, question), (seconds, answered) in found.items():
        if question == "confidence":
            ratio = f"{found[jobs[0]][0] / seconds:.2f} times as fast as the first"
        else:
            ratio = f"{seconds / found[last, 'confidence'][0]:.2f} confidence checks"
        print(
            f"{checkout}: {question}, {1000 * seconds / len(pairs):.1f} CPU ms a pair ({ratio}); "
            f"answered in full for {answered:,.0f} of {len(pairs):,}"
        )


if __name__ == "__main__":
    if sys.argv[1] == "--serve":
        serve()
    else:
        main(*sys.argv[1:])
