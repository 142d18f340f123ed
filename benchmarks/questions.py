"""What the shipped model's three questions cost on SNLI pairs, in each of several checkouts.

DAM_IBP_DATA=DIR python -m benchmarks.questions test|validation EVERY CHECKOUT...

It takes one pair in EVERY, with the default budget. The checkouts take turns, each in a process of
its own, on one thread, and are timed by the CPU, without their start. The last is asked all three
questions, and the others about the confidence alone.
"""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

# What is asked, and whether a result answers it in full.
QUESTIONS = {
    "confidence": ({}, lambda result: result.verdict != "undecided"),
    "radius": ({"property": "label"}, lambda result: result.radius_exact),
    "explanation": ({"explain": True}, lambda result: result.explanation.minimal),
}


def measure(split, every, *questions):
    """Runs in the checkout, and uses nothing but its public interface."""
    import dam_ibp

    path = Path(os.environ["DAM_IBP_DATA"], f"nli/snli_{split}.tsv")
    with path.open(encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1 :: int(every)]
    pairs, model = [tuple(row[:2]) for row in rows], dam_ibp.load("shipped")
    model.verify(pairs[:20])  # This may compile the kernel.
    for question in questions:
        options, is_answered = QUESTIONS[question]
        started = time.process_time()
        results = model.verify(pairs, **options)
        seconds, answered = time.process_time() - started, sum(map(is_answered, results))
        print(json.dumps([question, seconds, answered, len(pairs)]), flush=True)


def main(split, every, *checkouts):
    first = None
    for place, checkout in enumerate(checkouts, 1):
        settings = {"PYTHONPATH": str(Path(checkout).resolve()), "CUDA_VISIBLE_DEVICES": ""}
        settings |= dict.fromkeys(
            ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "LOKY_MAX_CPU_COUNT"), "1"
        )
        command = [sys.executable, "-B", __file__, "--measure", split, every]
        command += QUESTIONS if place == len(checkouts) else ["confidence"]
        with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE) as run:
            for question, seconds, answered, pairs in map(json.loads, run.stdout):
                if question == "confidence":
                    first, check = first or seconds, seconds
                    ratio = f"{first / seconds:.2f} times as fast as the first"
                else:
                    ratio = f"{seconds / check:.2f} confidence checks"
                print(
                    f"{checkout}: {question}, {1000 * seconds / pairs:.1f} CPU ms a pair "
                    f"({ratio}); answered in full for {answered:,} of {pairs:,}",
                    flush=True,
                )
        if run.returncode:
            sys.exit(f"{checkout} failed.")


if __name__ == "__main__":
    if sys.argv[1] == "--measure":
        measure(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
