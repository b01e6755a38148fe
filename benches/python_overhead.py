"""The time of the Python package beside the command's, on the same model and examples.

    python benches/python_overhead.py target/release/riskbound

The command reads an NPZ file, and the package gets the arrays. Both are release builds.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import riskbound
import torch
from skl2onnx import to_onnx
from sklearn.linear_model import RidgeClassifier

DIGITS = Path(__file__).parents[1] / "examples" / "digits"
REPEATS = 5


def seconds(work: Callable[[], object]) -> tuple[float, float]:
    """The wall time, and the CPU time of this process and its children."""
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    work()
    return time.perf_counter() - wall, sum(os.times()[:4]) - cpu


def compare(case: str, command: str, model: Any, file: Path, x: Any, y: Any, eps: float) -> None:
    data = file.with_suffix(".npz")
    np.savez(data, x=x, y=y)
    words = [sys.argv[1], command, str(file), str(data), "--norm=inf", f"--eps={eps}"]
    runs = [
        lambda: subprocess.run(words, check=True, capture_output=True),
        lambda: repr(getattr(riskbound, command)(model, x, y, norm="inf", eps=eps)),
    ]
    ours, theirs = np.min([[seconds(run) for run in runs] for _ in range(REPEATS)], axis=0)[::-1]
    cells = (f"{a:.2f} s | {b:.2f} s | {b / a - 1:+.0%}" for a, b in zip(theirs, ours, strict=True))
    print(f"| {case} | {' | '.join(cells)} |", flush=True)


def main(folder: Path) -> None:
    print("| case | command | package | overhead | command, CPU | package, CPU | overhead |")
    print("| --- " * 7 + "|")
    file = folder / "model.onnx"
    file.write_bytes((DIGITS / "model.onnx").read_bytes())
    table = np.loadtxt(DIGITS / "test.csv", np.float32, delimiter=",", skiprows=1)
    compare("`report`, 600 digits", "report", file, file, table[:, 1:], table[:, 0], 1)

    torch.manual_seed(0)
    module = torch.nn.Sequential(
        torch.nn.Linear(64, 100), torch.nn.ReLU(), torch.nn.Linear(100, 10)
    )
    images = torch.from_numpy(table[:, 1:])
    torch.onnx.export(module.eval(), (images[:1],), file, external_data=False, verbose=False)
    labels = module(images).argmax(1).numpy()
    compare("`report`, PyTorch, 600 digits", "report", module, file, table[:, 1:], labels, 0.5)

    x = np.random.default_rng(0).standard_normal((200_000, 100), np.float32)
    y = (x[:, :10].sum(1) > 0).astype(int)
    model = RidgeClassifier().fit(x[:1000], y[:1000])
    file.write_bytes(to_onnx(model, x[:1]).SerializeToString())
    compare("`risk`, scikit-learn, 200,000 rows", "risk", model, file, x, y, 0.01)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
