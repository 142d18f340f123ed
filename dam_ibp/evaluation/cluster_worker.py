"""What a worker of a cluster does: starts a process for each job, and passes it the tasks."""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import cast

import distributed

from dam_ibp.data.examples import Example
from dam_ibp.evaluation import cluster_job
from dam_ibp.evaluation.cluster_job import Done, Job
from dam_ibp.files.errors import InputError
from dam_ibp.verify.options import Options


class JobPlugin(distributed.WorkerPlugin):
    """The scheduler gives this to every worker, also to one that joins later."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._process: subprocess.Popen[bytes] | None = None
        self._is_over = False

    def setup(self, worker: distributed.Worker) -> None:
        self._busy = threading.Lock()
        self._folder = tempfile.TemporaryDirectory(
            dir=worker.local_directory, ignore_cleanup_errors=True
        )

    def teardown(self, worker: distributed.Worker) -> None:
        self._is_over = True
        self._stop()
        self._folder.cleanup()

    def run(self, examples: list[Example], options: Options) -> Done | str:
        """Returns the results, or an error's message. A process that dies gets one more try."""
        with self._busy:
            for _ in range(2):
                if self._is_over:
                    break
                with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
                    return self._ask(examples, options)
                self._stop()
        return (
            "the model's process died twice on the same rows, perhaps for lack of memory. See the "
            "worker's log, and run this command again."
        )

    def _ask(self, examples: list[Example], options: Options) -> Done | str:
        messages: list[object] = [(examples, options)]
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-c", f"import {cluster_job.__name__} as job; job.serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
            messages.insert(0, (self._job, Path(self._folder.name)))
        tasks, answers = self._process.stdin, self._process.stdout
        assert tasks and answers
        tasks.writelines(map(pickle.dumps, messages))
        tasks.flush()
        return cast(Done | str, pickle.load(answers))

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            process.wait()


def work(job: str, examples: list[Example], options: Options) -> tuple[str, Done]:
    """Returns the worker's name too, for messages."""
    worker = distributed.get_worker()
    name = f"the worker at {worker.address}"
    done = cast(JobPlugin, worker.plugins[job]).run(examples, options)
    if isinstance(done, str):
        raise InputError(f"{name}: {done}")
    return name, done
