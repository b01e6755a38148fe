"""What the side-by-side benchmarks share: inputs, the command under test, and tables."""

import gzip
import json
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Table = Iterable[Sequence[object]]
"""A header, and then rows."""


@dataclass(frozen=True)
class Images:
    """A folder of gzipped IDX files, named as MNIST's are."""

    folder: Path

    def files(self, part: str) -> tuple[Path, str, Path]:
        """The arguments that give the command this part."""
        images, labels = (f"{part}-{kind}-ubyte.gz" for kind in ("images-idx3", "labels-idx1"))
        return self.folder / images, "--labels", self.folder / labels

    def pixels(self, part: str) -> NDArray[np.uint8]:
        raw = gzip.decompress(self.files(part)[0].read_bytes())
        return np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 1, 28, 28)

    def classes(self, part: str) -> NDArray[np.uint8]:
        return np.frombuffer(gzip.decompress(self.files(part)[2].read_bytes()), np.uint8, offset=8)


@dataclass(frozen=True)
class Case:
    """A network under one threat, on the first test images."""

    model: Path
    images: Images
    norm: str
    eps: float
    points: int

    def cells(self) -> tuple[str, str]:
        return self.model.stem, f"ℓ{self.norm} {self.eps}".replace("inf", "∞")

    def inputs(self) -> list[object]:
        return [self.model, *self.images.files("t10k"), "--first", self.points, "--norm", self.norm]


@dataclass(frozen=True)
class Bench:
    """Where the command and the inputs are, and how much of them to use."""

    riskbound: Path
    models: Path
    mnist: Images
    fashion: Images
    instances: Path
    instance_limit: float
    cache: Path
    docs: Path
    share: float

    def points(self, full: int) -> int:
        return max(round(full * self.share), 4)

    def reference(self, network: str, norm: str, eps: float) -> Case:
        return Case(self.models / f"{network}.onnx", self.mnist, norm, eps, self.points(1000))

    def once(self, *arguments: object) -> tuple[Any, float]:
        """The command's JSON, and the wall time of its whole process."""
        command = [str(self.riskbound), *map(str, arguments), "--json", "-"]
        done, seconds = timed(lambda: subprocess.run(command, check=True, capture_output=True))
        return json.loads(done.stdout), seconds

    def run(self, *arguments: object) -> tuple[Any, float]:
        """The same, with the median of three times if a run is short."""
        time.sleep(0.5)  # the peers' worker threads spin for a while after their last call
        report, first = self.once(*arguments)
        more = [self.once(*arguments)[1] for _ in range(2 if first < 2 else 0)]
        return report, float(np.median([first, *more]))

    def risk(self, case: Case, *options: object) -> tuple[Any, float]:
        return self.run("risk", *case.inputs(), "--eps", case.eps, *options)


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def count(report: Any, verdict: str) -> int:
    return int(report["pointwise"][0][verdict])


def row(*cells: object) -> str:
    """Prints a row of a Markdown table as soon as it is measured, and returns it."""
    line = "| " + " | ".join(map(str, cells)) + " |\n"
    print(line, end="", flush=True)
    return line


def header(*names: object) -> str:
    print()
    return row(*names) + row(*["---"] * len(names))


def race(peer: float, ours: float) -> tuple[str, str, str]:
    """The cells for two times and their ratio."""
    return f"{peer:.2f} s", f"{ours:.2f} s", f"{peer / ours:.1f}×"
