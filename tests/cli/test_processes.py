"""Kills, interrupts and clusters, with real processes."""

import json
import resource
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from dam_ibp.cli import evaluate, train
from dam_ibp.models import storage
from dam_ibp.training.checkpoint import Checkpoint
from tests import toy


@pytest.fixture
def flags(task_file):
    return [*toy.QUICK, f"--train_file={task_file}", "--method=augmentation"]


def stop_when(process, ready, how=signal.SIGKILL):
    while not ready():
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    process.send_signal(how)
    return toy.finish(process)


def fingerprint(directory):
    return storage.load(directory).fingerprint()


def test_training_survives_kill_and_ctrl_c(flags, tmp_path):
    flags += ["--steps=300", "--warmup_steps=100", "--validate_every=20", "--late_dropout=0.1"]
    assert train.main([*flags, f"--model_dir={tmp_path / 'whole'}"]) == 0
    broken = tmp_path / "broken"
    flags.append(f"--model_dir={broken}")
    killed = stop_when(toy.start("train.py", *flags), (broken / "warmup/checkpoint.npz").exists)
    assert killed.returncode == -signal.SIGKILL
    # A test runner in the background would pass on its own deafness to SIGINT.
    listening = toy.start(
        "train.py", *flags, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    stopped = stop_when(listening, (broken / "model.json").exists, signal.SIGINT)
    assert (
        stopped.returncode == 130
        and "interrupted" in stopped.stderr
        and "Traceback" not in stopped.stderr
    )
    assert Checkpoint.load(broken).step < 200

    done = toy.finish(toy.start("train.py", *flags))
    assert done.returncode == 0
    own = (str(broken), "training on ", "360 pairs", "augmentation step")
    assert all(line.startswith(own) for line in done.stderr.splitlines()), done.stderr
    assert fingerprint(broken) == fingerprint(tmp_path / "whole")


def small_disk(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize(("size", "name"), [(20_000, "checkpoint.npz"), (80_000, "logs")])
def test_a_full_disk_stops_training_with_one_message(flags, tmp_path, size, name):
    flags += ["--method=standard", "--steps=500", "--validate_every=2", f"--model_dir={tmp_path}"]
    if name == "logs":
        flags.append("--units=2")
    done = toy.finish(toy.start("train.py", *flags, preexec_fn=small_disk(size)))
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith(f"error: {tmp_path / name}: cannot be written")
    assert name != "logs" or fingerprint(tmp_path)


def trials(directory):
    record = json.loads((directory / "sweep.json").read_text())
    return record["best"], {
        name: (t["steps"], t["validation"]) for name, t in record["trials"].items()
    }


def test_a_killed_hyperband_sweep_resumes(flags, tmp_path):
    flags += [
        "--sweep=hyperband",
        "--hyperband_rounds=2",
        "--steps=60",
        "--warmup_steps=0",
        "--phase_in_steps=30",
    ]
    assert train.main([*flags, f"--model_dir={tmp_path / 'whole'}"]) == 0
    assert {steps for steps, _ in trials(tmp_path / "whole")[1].values()} == {40, 60}
    broken = tmp_path / "broken"
    flags.append(f"--model_dir={broken}")
    stop_when(
        toy.start("train.py", *flags), lambda: len(list(broken.glob("trials/*/checkpoint.npz"))) > 1
    )
    assert train.main(flags) == 0
    assert trials(broken) == trials(tmp_path / "whole")
    assert fingerprint(broken) == fingerprint(tmp_path / "whole")
    assert len(list(broken.rglob("table.npy"))) == 1


def test_a_grid_on_a_chief_and_two_workers_of_which_one_dies(flags, tmp_path):
    flags += ["--sweep=grid", "--sweep_loss_weights=0.1,1", "--sweep_phase_in_steps=1,10"]
    flags += ["--steps=40", "--warmup_steps=1"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    cluster = {
        "KERASTUNER_ORACLE_IP": "127.0.0.1",
        "KERASTUNER_ORACLE_PORT": str(port),
        "no_grpc_proxy": "127.0.0.1",
    }
    chief, survivor, victim = (
        toy.start(
            "train.py",
            *flags,
            f"--model_dir={tmp_path / 'spread'}",
            env={**cluster, "KERASTUNER_TUNER_ID": name},
        )
        for name in ("chief", "tuner0", "tuner1")
    )
    try:
        left = next(line for line in victim.stderr if line.startswith("trial weight"))
        victim.kill()
        assert train.main([*flags, f"--model_dir={tmp_path / 'alone'}"]) == 0
        led, worked = toy.finish(chief), toy.finish(survivor)
    finally:
        for process in (chief, survivor, victim):
            process.kill()
    assert (led.returncode, worked.returncode) == (0, 0), (led, worked)
    assert "worker tuner1 has died" in led.stderr and left in led.stderr
    assert "trial weight" in worked.stderr
    assert (led.stderr + worked.stderr).count("trial weight") == 4
    assert trials(tmp_path / "spread") == trials(tmp_path / "alone")
    assert fingerprint(tmp_path / "spread") == fingerprint(tmp_path / "alone")


def test_two_devices_take_the_steps_of_one(flags, tmp_path):
    flags += ["--method=ibp", "--warmup_steps=0", "--steps=10", "--dropout=0", "--validate_every=5"]
    program = (
        "import sys, tensorflow as tf; from dam_ibp.cli.train import main;"
        "cpu = tf.config.list_physical_devices('CPU')[0];"
        "two = [tf.config.LogicalDeviceConfiguration()] * 2;"
        "tf.config.set_logical_device_configuration(cpu, two); sys.exit(main())"
    )
    mirrored = [*flags, "--strategy=mirrored", f"--model_dir={tmp_path / 'two'}"]
    subprocess.run([sys.executable, "-c", program, *mirrored], cwd=toy.ROOT, check=True)
    assert train.main([*flags, f"--model_dir={tmp_path / 'one'}"]) == 0
    one, two = (storage.load(tmp_path / name).network.get_weights() for name in ("one", "two"))
    assert not all(map(np.array_equal, one, two))
    for first, second in zip(one, two, strict=True):
        np.testing.assert_allclose(first, second, atol=2e-4)


def test_an_evaluation_survives_a_full_disk_and_a_kill(tmp_path, capsys):
    pairs = toy.write_pairs(tmp_path / "pairs.csv", toy.task(4200))
    flags = [f"--model_dir={toy.SAVED / 'model_v1'}", f"--input={pairs}", "--verifier=none"]
    assert evaluate.main([*flags, "--threads=1", f"--output={tmp_path / 'whole.jsonl'}"]) == 0
    (output := tmp_path / "out.jsonl").write_text("earlier results")
    flags.append(f"--output={output}")

    full = toy.finish(
        toy.start("evaluate.py", *flags, "--threads=1", preexec_fn=small_disk(200_000))
    )
    assert (full.returncode, full.stderr) == (
        1,
        f"error: {output}: cannot be written: File too large.\n",
    )
    journal = tmp_path / ".out.jsonl.journal"
    # This waits for the pipes to close, and so for the workers to end with their parent.
    stop_when(toy.start("evaluate.py", *flags), lambda: journal.read_bytes().count(b"\n") > 2048)
    assert output.read_text() == "earlier results"
    assert evaluate.main([*flags, "--threads=1"]) == 0
    assert "going on after" in capsys.readouterr().err
    assert output.read_bytes() == (tmp_path / "whole.jsonl").read_bytes()
    assert not list(tmp_path.glob(".*"))


def test_no_network_is_one_message(task_file, tmp_path):
    offline = {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path / "cache"),
        "HF_HUB_CACHE": str(tmp_path / "cache"),
    }
    done = toy.finish(
        toy.start(
            "train.py",
            f"--train_file={task_file}",
            f"--model_dir={tmp_path / 'model'}",
            env=offline,
        )
    )
    device, error = done.stderr.splitlines()
    assert done.returncode == 1 and device.startswith("training on ")
    assert error.startswith("error: cannot download")


@pytest.mark.parametrize("name", ["train", "evaluate", "reproduce"])
def test_help_does_not_wait_for_tensorflow(name):
    program = f"import sys; from dam_ibp.cli.{name} import main; main(['--help']);"
    program += "sys.exit('tensorflow' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], cwd=toy.ROOT, capture_output=True)
    assert done.returncode == 0 and 5 < done.stdout.count(b"\n") < 25
