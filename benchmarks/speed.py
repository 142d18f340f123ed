"""Times each question on each kind of model, through Python and through the command.

DAM_IBP_DATA=DIR python -m benchmarks.speed --out=DIR [--against=CHECKOUT] [PATTERN ...]

A case is named MODEL/LENGTH/QUESTION, and a PATTERN such as 'ngram*/short/*' chooses some. Short
texts are a test set's own, in a random order. A tenfold one joins ten of them, and a long one is
1,000 of their words. A case takes more and more rows, until it has used its --seconds or reached
10,000. The command then gets one row, and all of them. Times are CPU times on one thread.

With --against, another checkout answers the same rows. The two take turns, so that other jobs slow
them alike. Models that need training are made once, and kept in --out.
"""

import argparse
import collections
import contextlib
import csv
import fnmatch
import functools
import itertools
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent.resolve()
WARM_ROWS, MOST_ROWS, LONG_WORDS = 6, 10_000, 1000
LENGTHS = "short", "tenfold", "long"


class Kind(NamedTuple):
    """`model` is what `dam_ibp.load` takes, or the flagfile that trains it."""

    model: str
    data: str


KINDS = {
    "shipped": Kind("shipped", "snli"),
    "taught": Kind("shipped_taught", "snli"),
    **{
        f"{name}-{classes}": Kind(model.format(data), data)
        for name, model in {
            "network": "text_standard.cfg",
            "ngram": "text.cfg",
            "pipeline": "py:own_models:pipeline_{}_train",
            "function": "py:own_models:function_{}_train",
        }.items()
        for classes, data in {2: "sst2", 150: "clinc150"}.items()
    },
    "ngram-4": Kind("text.cfg", "agnews"),
    "pipeline-imdb": Kind("py:own_models:pipeline_imdb_large_train", "imdb"),
    "transformer-2": Kind("hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english", "sst2"),
}
QUESTIONS = {
    "prediction": {"verifier": "none"},
    "confidence": {"property": "confidence"},
    "radius": {"property": "label"},
    "20-deletions": {"property": "label", "max_deletions": 20},
    "explanation": {"property": "label", "explain": True},
    "2-explained": {"property": "label", "max_deletions": 2, "explain": True},
    "truncation": {"property": "label", "edit": "truncate"},
    "typo": {"edit": "typo"},
    "2-typos": {"edit": "typo", "max_edits": 2},
    "substitute": {"edit": "substitute", "substitutes": "counterfitted_neighbours"},
}


def serve():
    """Runs in a checkout, and uses nothing but its public interface."""
    import dam_ibp

    load = functools.lru_cache(1)(dam_ibp.load)
    for name, options, rows in map(json.loads, sys.stdin):
        try:
            model, started = load(name), time.process_time()
            results = model.verify(rows, **options)
        except ValueError:  # It refuses a text so long, or is too old for the question.
            print("null", flush=True)
        else:
            answers = [_answer(result) for result in results]
            print(json.dumps([time.process_time() - started, answers]), flush=True)


def _answer(result):
    """The verdict, and whether all that was asked is settled."""
    is_open = result.verdict == "undecided" or (result.witness and result.radius_exact is False)
    return result.verdict, not is_open and (not result.explanation or result.explanation.minimal)


class Checkout(contextlib.AbstractContextManager):
    def __init__(self, root):
        self.root = root.resolve()
        threads = ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "LOKY_MAX_CPU_COUNT")
        paths = {"PYTHONPATH": f"{self.root}{os.pathsep}{HERE}", "CUDA_VISIBLE_DEVICES": ""}
        self._env = os.environ | paths | dict.fromkeys(threads, "1")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._server = subprocess.Popen(
            [sys.executable, __file__, "--serve"], env=self._env, **pipes
        )

    def __exit__(self, *_):
        self._server.communicate()

    def ask(self, model, options, rows):
        """The CPU seconds in Python and each row's answer, or None if it refuses."""
        print(json.dumps([model, options, rows]), file=self._server.stdin, flush=True)
        return json.loads(self._server.stdout.readline())

    def run(self, script, **flags):
        """The CPU seconds of a command, and its peak memory in MB."""
        command = [sys.executable, self.root / script, "--threads=1"]
        command += [f"--{name}={value}" for name, value in flags.items()]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=self._env, **quiet) as process:
            said, (_, status, usage) = process.stderr.read(), os.wait4(process.pid, 0)
        if status:
            sys.exit(said)
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def model_of(name, out, checkouts):
    """The oldest checkout that has its flagfile trains it, so that each of them can open it."""
    from benchmarks.own_models import path_of

    model, data = KINDS[name]
    if not model.endswith(".cfg"):
        return model
    if not (out / name / "model.json").exists():
        trainer = next(each for each in checkouts[::-1] if (each.root / "flags" / model).exists())
        files = {f"{part}_file": path_of(f"{data}_{part}") for part in ("train", "validation")}
        flagfile = trainer.root / "flags" / model
        trainer.run("train.py", flagfile=flagfile, model_dir=out / name, **files)
    return str(out / name)


def rows_of(data, length):
    """Endless rows. A long text has the hypothesis of its first part, if it has one."""
    from benchmarks.own_models import columns
    from dam_ibp.data.tokenizer import tokenize

    *texts, _ = columns(data)
    names, rows = ("premise", "hypothesis") if texts[1:] else ("text",), [*zip(*texts, strict=True)]
    random.Random(0).shuffle(rows)
    for first, *other in (rows := itertools.cycle(rows)):
        if length == "tenfold":
            first = " ".join([first, *(row[0] for row in itertools.islice(rows, 9))])
        elif length == "long":
            words = itertools.chain(tokenize(first), (w for row in rows for w in tokenize(row[0])))
            first = " ".join(itertools.islice(words, LONG_WORDS))
        yield dict(zip(names, (first, *other), strict=True))


def in_python(checkouts, model, options, rows, seconds):
    """Returns the rows that were asked, and the seconds and answers of each checkout that can."""
    asked, found = [], {each: (0.0, []) for each in checkouts}
    while found and len(asked) < MOST_ROWS and max(s for s, _ in found.values()) < seconds:
        piece = list(itertools.islice(rows, min(len(asked) + 1, 2048, MOST_ROWS - len(asked))))
        for checkout, (spent, answers) in list(found.items()):
            if more := checkout.ask(model, options, piece):
                found[checkout] = spent + more[0], answers + more[1]
            else:
                del found[checkout]
        asked += piece
    return asked, found


def by_command(checkout, model, options, rows, path):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    named = {"model" if ":" in model else "model_dir": model}
    return checkout.run("evaluate.py", input=path, **named, **options)


def measure(case, checkouts, flags):
    """Yields a line of the table for each checkout."""
    from benchmarks.own_models import path_of

    name, length, question = case.split("/")
    model, options = model_of(name, flags.out, checkouts), dict(QUESTIONS[question])
    if "substitutes" in options:
        options["substitutes"] = str(path_of(options["substitutes"]))
    data = f"{KINDS[name].data}_{flags.split}"
    for checkout in checkouts:  # to load the model, and compile whatever the question needs
        checkout.ask(model, options, list(itertools.islice(rows_of(data, "short"), WARM_ROWS)))
    every = rows_of(data, length)
    rows, found = in_python(checkouts, model, options, every, flags.seconds)
    for checkout, (seconds, answers) in found.items():
        settled = sum(is_settled for _, is_settled in answers)
        cells = [case, f"{len(rows):,}", f"{settled:,}", f"{1000 * seconds / len(rows):,.2f}"]
        if flags.command:
            run = functools.partial(by_command, checkout, model, options, path=flags.out / "in.csv")
            (one, _), (whole, memory) = run(rows[:1]), run(rows)
            cells += f"{one:.1f}", f"{whole:.1f}", f"{memory:,.0f}"
        if checkout is not checkouts[0]:
            ours, own = found[checkouts[0]]
            pairs = collections.Counter((a, b) for (a, _), (b, _) in zip(answers, own, strict=True))
            changes = "".join(f"; {n} {a} now {b}" for (a, b), n in pairs.items() if a != b)
            cells[0] = f"({seconds / ours:.2f} times as long in {checkout.root.name}{changes})"
        yield cells


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--out", type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--split", default="test", choices=("validation", "test"))
    parser.add_argument("--command", action=argparse.BooleanOptionalAction, default=True)
    flags = parser.parse_args()
    flags.out.mkdir(parents=True, exist_ok=True)
    heads = ["Case", "Rows", "Settled", "ms a row in Python"]
    heads += ["Command: seconds for one row", "for all", "MB"] * flags.command
    print(f"| {' | '.join(heads)} |", flush=True)
    with contextlib.ExitStack() as stack:
        roots = filter(None, [HERE.parent, flags.against])
        checkouts = [stack.enter_context(Checkout(root)) for root in roots]
        for case in map("/".join, itertools.product(KINDS, LENGTHS, QUESTIONS)):
            if any(fnmatch.fnmatch(case, pattern) for pattern in flags.patterns):
                for cells in measure(case, checkouts, flags):
                    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main()
