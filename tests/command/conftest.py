import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shared():
    if "RISKBOUND_SHARED" not in os.environ:
        pytest.skip("RISKBOUND_SHARED does not name the folder of reference models and results")
    return Path(os.environ["RISKBOUND_SHARED"])
