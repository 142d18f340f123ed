import gc
import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests import toy

os.environ["NO_GCE_CHECK"] = "true"
# The commands inherit them, so that a run in this process equals one in its own.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection():
    gc.disable()


def pytest_collection_finish():
    """As the commands do, keeps the garbage collector out of the modules just imported."""
    gc.freeze()
    gc.enable()


@pytest.fixture
def eager():
    """A few steps take less time than tracing them. Other tests run the same steps as graphs."""
    import tensorflow as tf

    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


@pytest.fixture
def logged(caplog, monkeypatch):
    """What the library logs, even after a command has taken over its logger."""
    logger = logging.getLogger("dam_ibp")
    monkeypatch.setattr(logger, "propagate", True)
    monkeypatch.setattr(logger, "handlers", [])
    caplog.set_level(logging.INFO, "dam_ibp")
    return caplog


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("DAM_IBP_DATA")
    if not folder:
        pytest.skip("set DAM_IBP_DATA to a folder with nli/, formats/ and tabular/")
    return Path(folder)


@pytest.fixture(scope="session")
def task_file(tmp_path_factory):
    return toy.write_pairs(tmp_path_factory.mktemp("data") / "task.csv", toy.task(400))


@pytest.fixture(scope="session")
def shipped():
    """Needs the network once, for the word vectors."""
    from dam_ibp.models import storage

    return storage.load("shipped")
