import os

import pytest

from dam_ibp.evaluation import workers


def test_work_for_all_is_left_to_the_parent_once(tmp_path):
    done = tmp_path / "done"

    def decide(number):
        if number % 2 and not done.exists():
            workers.leave_to_parent()
            with done.open("a") as file:
                print(os.getpid(), file=file)
        return number

    results = workers.map_batches(decide, [[number] for number in range(12)], 2)
    assert sorted(number for batch in results for number in batch) == list(range(12))
    assert done.read_text().split() == [str(os.getpid())]


def test_a_killed_worker_is_one_line():
    with pytest.raises(ChildProcessError, match=r"^a worker process was killed.*again[^\n]*$"):
        list(workers.map_batches(lambda code: os._exit(code), [[9]] * 8, 2))
