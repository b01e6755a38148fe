"""Exact optimal transport from POT, beside `riskbound distance`."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import ot
from common import Bench, Table, race, timed
from numpy.typing import NDArray


def earth_mover(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    return float(ot.emd2([], [], ot.dist(a, b, metric="euclidean"), numItermax=10**9))


def scaled(pixels: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Pixels in [0, 1], rounded to float32 as riskbound reads them."""
    return (pixels.astype(np.float32) / np.float32(255)).astype(np.float64)


def distance(bench: Bench) -> Table:
    yield "points in each set", "W₁", "difference", "POT", "riskbound", "ratio"
    pixels = bench.mnist.pixels("train").reshape(-1, 784)
    for n in map(bench.points, (1000, 4000, 10000)):
        a, b = pixels[:n], pixels[n : 2 * n]
        trials = [
            timed(partial(earth_mover, scaled(a), scaled(b))) for _ in range(3 if n < 2000 else 1)
        ]
        theirs, peer = sorted(trials, key=lambda trial: trial[1])[len(trials) // 2]
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "a.npy"), Path(folder, "b.npy")
            np.save(files[0], a)
            np.save(files[1], b)
            report, ours = bench.run("distance", *files, "--norm", 2, "--order", 1)
        yield n, f"{theirs:.9f}", f"{abs(report['distance'] - theirs):.0e}", *race(peer, ours)
