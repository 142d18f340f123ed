"""The shipped model on SNLI pairs: on one machine, and on one and two Dask workers of one thread.

DAM_IBP_DATA=DIR python -m benchmarks.cluster [PAIRS] [CHECKOUT]

The times are wall times, so it needs two idle cores. They leave out the start of the client. The
local runs are made by CHECKOUT, which is this one unless another is named. Two of them at once show
what the second core is worth without Dask. Everything listens on the loopback alone. It exits with
1 if any verdict differs from the local run's.
"""

import concurrent.futures
import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import dask
import distributed

ROOT = Path(__file__).parents[1]
# As in the manual.
UNWATCHED = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
}
ONE_THREAD = os.environ | UNWATCHED | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Run(NamedTuple):
    verdicts: list[tuple[int, str, str]]
    seconds: float
    megabytes: float


def evaluate(pairs, *flags, checkout=ROOT, half_way=None):
    """Runs the command on the test set's first pairs, which start again if they are too few."""
    header, *lines = Path(os.environ["DAM_IBP_DATA"], "nli/snli_test.tsv").read_bytes().splitlines()
    rows = itertools.islice(itertools.cycle(lines), pairs)
    folder = Path(tempfile.mkdtemp(dir="."))
    (folder / "pairs.tsv").write_bytes(b"\n".join([header, *rows]))
    command = [sys.executable, "-B", Path(checkout, "evaluate.py"), "--input=pairs.tsv", *flags]
    command += [
        "--model_dir=shipped",
        "--threads=1",
        "--output=out.jsonl",
        "--summary=summary.json",
    ]
    settings = ONE_THREAD | {"PYTHONPATH": str(checkout)}
    process = subprocess.Popen(command, cwd=folder, env=settings, stdout=subprocess.DEVNULL)
    if half_way:
        journal = folder / ".out.jsonl.journal"
        while not (journal.exists() and journal.read_bytes().count(b"\n") > pairs / 2):
            if process.poll() is not None:
                sys.exit("The run ended before a worker could be killed.")
            time.sleep(0.2)
        half_way()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The command failed.")
    with (folder / "out.jsonl").open() as file:
        verdicts = [(r["row"], r["prediction"], r["verdict"]) for r in map(json.loads, file)]
    seconds = json.loads((folder / "summary.json").read_text())["seconds"]
    return Run(verdicts, seconds, usage.ru_maxrss / 1024)


@contextlib.contextmanager
def worker(address):
    command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1"]
    command += ["--no-nanny", "--no-dashboard", "--host=127.0.0.1", "--memory-limit=0"]
    command += ["--dashboard-address=127.0.0.1:0", "--local-directory=."]
    with subprocess.Popen(command, env=ONE_THREAD | {"PYTHONPATH": str(ROOT)}, **QUIET) as process:
        try:
            yield process
        finally:
            process.kill()


def measure(cluster, pairs, checkout):
    address = cluster.scheduler_address
    flag = f"--cluster={address}"
    evaluate(64, checkout=checkout)  # It compiles the kernel.
    runs = {"local": evaluate(pairs, checkout=checkout)}
    with concurrent.futures.ThreadPoolExecutor() as pool:
        both = [pool.submit(evaluate, pairs, checkout=checkout) for _ in range(2)]
    runs["two local runs at once"] = max((run.result() for run in both), key=lambda r: r.seconds)
    with worker(address) as first:
        cluster.wait_for_workers(1)
        evaluate(1, flag)  # The worker imports TensorFlow.
        runs["one worker"] = evaluate(pairs, flag)
        with worker(address):
            cluster.wait_for_workers(2)
            small = evaluate(2048, flag, "--verifier=none")
            large = evaluate(10 * len(small.verdicts), flag, "--verifier=none")
            evaluate(512, flag)  # The second loads the kernel.
            runs["two workers"] = evaluate(pairs, flag)
            runs["one of two killed"] = evaluate(pairs, flag, half_way=first.kill)
    same = {name: run.verdicts == runs["local"].verdicts for name, run in runs.items()}
    for name, run in runs.items():
        print(f"{name}: {run.seconds:.1f} s, {'the same' if same[name] else 'OTHER'} verdicts")
    ratio = runs["one worker"].seconds / runs["two workers"].seconds
    print(f"two workers are {ratio:.2f} times as fast as one, on {pairs:,} pairs")
    ratio = 2 * runs["local"].seconds / runs["two local runs at once"].seconds
    print(f"two local runs do {ratio:.2f} times the work of one")
    for run in (small, large):
        print(f"the client's peak memory on {len(run.verdicts):,} pairs: {run.megabytes:.0f} MB")
    return int(not all(same.values()))


def main(pairs="9824", checkout=ROOT):
    places = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    checkout = Path(checkout).resolve()
    os.environ["DAM_IBP_DATA"] = str(Path(os.environ["DAM_IBP_DATA"]).resolve())
    os.environ.update(UNWATCHED)
    dask.config.refresh()
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        distributed.LocalCluster(
            n_workers=0, protocol="tcp", scheduler_kwargs={"dashboard": False}, **places
        ) as cluster,
    ):
        return measure(cluster, int(pairs), checkout)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
