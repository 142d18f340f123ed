"""`--cluster`, with a real scheduler and real workers on this machine's loopback."""

import asyncio
import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from dam_ibp.cli import evaluate
from tests import toy

distributed = pytest.importorskip("distributed")

from dam_ibp.evaluation import cluster, cluster_job  # noqa: E402

MODULE = """
import os, pathlib, warnings
import helper

WEIGHT = float(pathlib.Path("weight").read_text())

def predict(texts):
    with open("asked", "a") as file:
        file.writelines(f"{text}\\n" for text in texts)
    for text in texts:
        if pathlib.Path("crash at " + text).exists():
            os.remove("crash at " + text)
            os.kill(os.getppid(), 9)
            os._exit(1)
        if pathlib.Path("fail at " + text).exists():
            raise KeyError(text)
        if text == "film 50 is perhaps good":
            warnings.warn("film 50 is odd")
    return [[0, len(t) / 9 + helper.tilt(t) - WEIGHT * t.count("perhaps")] for t in texts]
"""
TEXTS = [f"film {n} is {'perhaps ' * (n % 5 == 0)}good" for n in range(100)]
TILTED = "tilt = lambda text: 9 * ('is' not in text)"  # which changes no full text's logits
FLAGS = ["--model=py:clustered:predict", "--input=in.csv", "--max_violated=0.1"]


@contextlib.contextmanager
def scheduler(threads=0):
    """Without a dashboard. Dask still opens ports for its health checks, on the loopback too."""
    places = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    places |= {"worker_dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    quiet = {"scheduler_kwargs": {"dashboard": False}, "processes": False, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=threads, **places, **quiet) as started:
        yield started


@contextlib.contextmanager
def worker(address, folder):
    command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1"]
    command += ["--no-nanny", "--no-dashboard", "--host=127.0.0.1", f"--local-directory={folder}"]
    command += ["--dashboard-address=127.0.0.1:0"]
    settings = os.environ | {"PYTHONPATH": os.pathsep.join([str(toy.ROOT), *sys.path])}
    with subprocess.Popen(command, cwd=folder, env=settings, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """A scheduler with one worker, and that worker's own working directory."""
    folder = tmp_path_factory.mktemp("worker")
    with scheduler() as started, worker(started.scheduler_address, folder):
        started.wait_for_workers(1, timeout=120)
        yield started, folder


@pytest.fixture
def remote(running):
    for path in running[1].glob("* at *"):
        path.unlink()
    furnish(running[1])
    return running[1]


@pytest.fixture
def flag(running, remote):
    return f"--cluster={running[0].scheduler_address}"


def furnish(folder):
    files = {
        "clustered.py": MODULE,
        "helper.py": "tilt = lambda text: 0",
        "weight": "2",
        "asked": "",
    }
    for name, text in files.items():
        (folder / name).write_text(text)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    furnish(tmp_path)
    Path("in.csv").write_text("\n".join(["text", *TEXTS]))
    yield
    forget()


def forget():
    for name in ("clustered", "helper"):
        sys.modules.pop(name, None)


def run(*flags):
    """The exit code, the rows and the summary."""
    code = evaluate.main([*flags, "--output=out.jsonl", "--summary=summary.json"])
    summary = json.loads(Path("summary.json").read_text()) | {"seconds": None}
    return code, Path("out.jsonl").read_text().splitlines(), summary


@pytest.mark.filterwarnings("ignore:film 50")
def test_all_is_as_on_one_machine_though_a_worker_dies(running, remote, flag, capsys):
    started = running[0]
    (doomed := Path("doomed").absolute()).mkdir()
    furnish(doomed)
    for text in TEXTS[8:]:
        (doomed / f"crash at {text}").touch()
    with worker(started.scheduler_address, doomed) as process:
        started.wait_for_workers(2, timeout=120)
        spread = run(*FLAGS, flag)
        assert process.wait(60) == -9
    assert capsys.readouterr().err.count("warning: film 50 is odd") == 1
    assert TEXTS[-1] not in Path("asked").read_text()
    assert not any(name.startswith("dam-ibp") for name in started.scheduler.worker_plugins)
    assert spread == run(*FLAGS) and spread[0] == 3 and len(spread[1]) == 100


@pytest.mark.filterwarnings("ignore:film 50")
def test_a_stopped_run_goes_on_after_its_finished_rows(remote, flag, capsys):
    (remote / f"fail at {TEXTS[44]}").touch()
    assert evaluate.main([*FLAGS, flag, "--output=out.jsonl"]) == 1
    assert "py:clustered:predict raised KeyError" in capsys.readouterr().err
    (remote / f"fail at {TEXTS[44]}").rename(remote / f"fail at {TEXTS[39]}")
    resumed = run(*FLAGS, flag, "--reuse_answers")
    assert "going on after the 40 texts" in capsys.readouterr().err
    assert resumed == run(*FLAGS)


def test_each_job_loads_all_of_the_users_code_afresh(remote, flag):
    flags = [*FLAGS[:2], flag, "--limit=4", "--max_deletions=1", "--allowed_rise=3"]
    assert run(*flags)[2]["violated"] == 0
    for folder in (remote, Path()):
        (folder / "helper.py").write_text(TILTED)
    forget()
    assert run(*flags)[2]["violated"] > 0.5


def test_the_workers_get_the_edit_and_its_table(flag):
    Path("table.csv").write_text("word,replacement\ngood,perhaps\n")
    flags = [*FLAGS[:2], "--limit=4", "--edit=substitute", "--substitutes=table.csv"]
    code, rows, summary = run(*flags, flag)
    assert (code, rows, summary) == run(*flags) and summary["violated"] == 1


def test_a_result_may_take_long_to_arrive(flag, monkeypatch):
    gather = distributed.Client._gather

    async def slowly(*given, **named):
        await asyncio.sleep(0.7)
        return await gather(*given, **named)

    monkeypatch.setattr(distributed.Client, "_gather", slowly)
    assert evaluate.main([*FLAGS[:2], flag, "--limit=4"]) == 0


def test_only_a_few_tasks_are_out_at_once(flag, monkeypatch):
    read, ahead, verify = [], [], cluster.Cluster.verify

    def watched(self, examples, *others):
        for records in verify(self, (read.append(1) or each for each in examples), *others):
            ahead.extend(len(read) - record["row"] for record in records)
            yield records

    monkeypatch.setattr(cluster.Cluster, "verify", watched)
    assert evaluate.main([*FLAGS[:2], flag, "--verifier=none"]) == 0
    assert len(ahead) == 100 and max(ahead) == 32


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("clustered.py", MODULE + "# edited", "its model has the hash"),
        ("helper.py", TILTED, "its module helper is not the client's"),
        ("weight", "3", "its model gives other logits"),
        ("clustered.py", "import no_such_module", "cannot be imported"),
    ],
    ids=["source", "helper", "weights", "import"],
)
def test_a_worker_with_another_model_stops_the_run(remote, flag, name, text, message, capsys):
    (remote / name).write_text(text)
    assert evaluate.main([*FLAGS, flag, "--output=out.jsonl"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "the worker at tcp://127.0.0.1:" in line and message in line
    assert not Path("out.jsonl").exists()


def test_a_worker_with_other_code_stops_the_run(flag, monkeypatch, capsys):
    monkeypatch.setattr(cluster_job, "code_sha256", lambda: "0")
    assert evaluate.main([*FLAGS, flag]) == 1
    assert "its dam-ibp is not the client's" in capsys.readouterr().err


def test_our_own_model_travels_to_the_workers(flag):
    shutil.copytree(toy.SAVED / "model_v1", "mine")
    toy.write_pairs(Path("pairs.csv"), toy.task(12))
    flags = ["--model_dir=mine", "--input=pairs.csv", "--verifier=oracle", "--max_deletions=2"]
    assert run(*flags, flag) == run(*flags)


def test_a_transformer_gets_the_same_verdicts(flag):
    toy.transformer(Path("bert"))
    toy.write_pairs(Path("pairs.csv"), toy.task(12))
    flags = ["--model=hf:bert", "--input=pairs.csv", "--property=label"]
    spread, local = (list(map(json.loads, run(*flags, *more)[1])) for more in ([flag], []))
    for name in ("prediction", "verdict", "radius"):
        assert [row[name] for row in spread] == [row[name] for row in local]
    assert len(spread) == 12 and all(row["verdict"] for row in spread)


def test_no_scheduler_and_no_workers(monkeypatch, capsys):
    def error(address):
        assert evaluate.main([*FLAGS, f"--cluster={address}"]) == 1
        [line] = capsys.readouterr().err.splitlines()
        return line

    with scheduler() as started:
        monkeypatch.setattr(cluster, "_START_SECONDS", 0)
        assert "has no workers" in error(started.scheduler_address)
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        assert "cannot be reached" in error(f"tcp://127.0.0.1:{unanswered.getsockname()[1]}")
    assert "An address reads tcp://HOST:PORT" in error("tcp://127.0.0.1:port")
    assert evaluate.main([*FLAGS, "--cluster="]) == 2


async def pause(worker):
    worker.memory_manager.memory_pause_fraction = 1e-9
    await worker.memory_manager.memory_monitor(worker)
    await asyncio.sleep(0.1)


@pytest.mark.parametrize(
    ("lost", "message"),
    [("workers", "has no workers"), ("all", "was lost"), ("memory", "paused for lack of memory")],
)
def test_a_cluster_that_is_lost_half_way(lost, message, monkeypatch, capsys):
    monkeypatch.setattr(cluster, "_RESTART_SECONDS", 0)
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 2)
    verify = cluster.Cluster.verify
    with scheduler(threads=1) as started:

        def losing(*given):
            for records in verify(*given):
                yield records
                if lost == "all":
                    started.close()
                elif lost == "memory":
                    started.sync(pause, started.workers[0])
                else:
                    started.sync(started.workers[0].close)

        monkeypatch.setattr(cluster.Cluster, "verify", losing)
        flag = f"--cluster={started.scheduler_address}"
        assert evaluate.main([*FLAGS, flag, "--output=out.jsonl"]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert len(Path(".out.jsonl.journal").read_text().splitlines()) == 1 + 8


def test_the_model_of_a_killed_client_is_cleared_away(running, flag):
    with distributed.Client(running[0].scheduler_address, set_as_default=False) as killed:
        killed.register_plugin(distributed.WorkerPlugin(), f"dam-ibp job of {killed.id}")
    assert evaluate.main([*FLAGS[:2], flag, "--limit=1"]) == 0
    assert not any(name.startswith("dam-ibp") for name in running[0].scheduler.worker_plugins)


def test_only_the_flag_needs_dask():
    program = "import sys; sys.modules.update(distributed=None, dask=None, tensorflow=None);"
    program += "from dam_ibp.cli.evaluate import main;"
    program += (
        f"print(main({FLAGS[:2]} + ['--limit=1']), main({FLAGS} + ['--cluster=127.0.0.1:1']))"
    )
    settings = os.environ | {"PYTHONPATH": os.pathsep.join([str(toy.ROOT), *sys.path])}
    done = subprocess.run([sys.executable, "-c", program], env=settings, capture_output=True)
    assert done.stdout.split()[-2:] == [b"0", b"1"] and b"'.[cluster]'" in done.stderr
