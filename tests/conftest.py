import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["NO_GCE_CHECK"] = "true"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("DAM_IBP_DATA")
    if not folder:
        pytest.skip("set DAM_IBP_DATA to a folder with nli/, formats/ and tabular/")
    return Path(folder)
