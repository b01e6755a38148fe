"""What the side-by-side benchmarks share: inputs, the command under test, and table rows."""

import gzip
import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")


@dataclass(frozen=True)
class Bench:
    """Where the command, the networks and MNIST are."""

    riskbound: Path
    models: Path
    mnist: Path

    def images(self, part: str) -> Path:
        return self.mnist / f"{part}-images-idx3-ubyte.gz"

    def labels(self, part: str) -> Path:
        return self.mnist / f"{part}-labels-idx1-ubyte.gz"

    def pixels(self, part: str) -> NDArray[np.uint8]:
        raw = gzip.decompress(self.images(part).read_bytes())
        return np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 1, 28, 28)

    def classes(self, part: str) -> NDArray[np.uint8]:
        return np.frombuffer(gzip.decompress(self.labels(part).read_bytes()), np.uint8, offset=8)

    def run(self, *arguments: object) -> tuple[Any, float]:
        """The command's JSON, and the median wall time of three whole processes."""
        command = [str(self.riskbound), *map(str, arguments), "--json", "-"]
        time.sleep(1)  # the peers' worker threads spin for a while after their last call
        runs = [
            timed(lambda: subprocess.run(command, check=True, capture_output=True).stdout)
            for _ in range(3)
        ]
        return json.loads(runs[0][0]), sorted(seconds for _, seconds in runs)[1]

    def analyse(self, command: str, network: str, *options: object) -> tuple[Any, float]:
        """Runs a command on the first 1,000 test images."""
        inputs = [self.models / f"{network}.onnx", self.images("t10k")]
        return self.run(
            command, *inputs, "--labels", self.labels("t10k"), "--first", 1000, *options
        )


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def race(peer: float, ours: float) -> tuple[str, str, str]:
    """The cells for two times and their ratio."""
    return f"{peer:.2f} s", f"{ours:.2f} s", f"{peer / ours:.1f}×"
