"""The mnistfc instances of VNN-COMP 2021, against the competing tools' verdicts."""

import csv
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import Bench, Table

VERDICTS = {"certified": "robust", "attacked": "not-robust", "undecided": "open"}
LIMITS = {"mnist-net_256x2": 120.0, "mnist-net_256x6": 300.0}


def solve(bench: Bench, instance: dict[str, str], file: Path) -> tuple[str, float]:
    """The verdict on one instance with one thread, and the time of the whole process."""
    index, network = [int(instance["index"])], instance["model"]
    np.savez(file, x=bench.mnist.pixels("t10k")[index], y=bench.mnist.classes("t10k")[index])
    budget = min(LIMITS[network], bench.instance_limit)
    options = ["--norm", "inf", "--eps", instance["eps"], "--budget", budget, "--threads", 1]
    report, seconds = bench.once("risk", bench.models / f"{network}.onnx", file, *options)
    return VERDICTS[report["pointwise"][0]["points"][0]], seconds


def competition(bench: Bench) -> Table:
    with bench.instances.open() as lines:
        instances = list(csv.DictReader(lines))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        files = [Path(folder, f"{place}.npz") for place in range(len(instances))]
        found = list(pool.map(lambda pair: solve(bench, *pair), zip(instances, files, strict=True)))
    yield ("network", "instances", "α,β-CROWN", "all tools", "riskbound", "contradicted", "slowest")
    for network in LIMITS:
        own = [(i, *f) for i, f in zip(instances, found, strict=True) if i["model"] == network]
        decided = [(i["verdict"], verdict, time) for i, verdict, time in own if verdict != "open"]
        yield (
            network,
            len(own),
            sum(int(i["decided_by_alpha_beta_crown"]) for i, _, _ in own),
            sum(i["verdict"] != "open" for i, _, _ in own),
            len(decided),
            sum(theirs not in (ours, "open") for theirs, ours, _ in decided),
            f"{max((time for _, _, time in decided), default=0):.1f} s",
        )
