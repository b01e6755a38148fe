import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

DIGITS = Path(__file__).parents[2] / "examples" / "digits"


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def digits():
    """The example's ONNX file, and its first examples and labels."""
    table = np.loadtxt(DIGITS / "test.csv", delimiter=",", skiprows=1, dtype=np.float32)[:60]
    return DIGITS / "model.onnx", table[:, 1:].reshape(-1, 1, 8, 8), table[:, 0].astype(int)


@pytest.fixture
def command():
    def run(*words):
        words = [sys.executable, "-m", "riskbound", *map(str, words), "--json", "-"]
        done = subprocess.run(words, capture_output=True, text=True, timeout=100)
        return json.loads(done.stdout) if done.returncode == 0 else done

    return run
