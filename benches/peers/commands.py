"""The time of each command that analyses a model, on small and large inputs."""

import numpy as np
import onnx
from common import Bench, Table

COMMANDS = ["risk", "wasserstein", "bound", "report"]


def linear(bench: Bench, rows: int) -> list[object]:
    """A linear model on Gaussian rows of 100 features."""
    rng = np.random.default_rng(0)
    x, weights = rng.standard_normal((rows, 100), np.float32), rng.standard_normal((100, 1))
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 17]> g (float[n, 100] x) => (float[n, 1] y) '
        "{ y = MatMul(x, w) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype(np.float32), "w"))
    files = bench.cache / "linear.onnx", bench.cache / "linear.npz"
    onnx.save(model, files[0])
    np.savez(files[1], x=x, y=(x @ weights[:, 0] + rng.standard_normal(rows) > 0).astype(int))
    return [*files, "--norm", 2, "--eps", 0.1]


def commands(bench: Bench) -> Table:
    yield "model", "examples", "inspect", *COMMANDS
    test = bench.mnist.files("t10k")
    for network, eps, rows in [
        ("mnist-net_256x2", 0.02, 100),
        ("mnist-net_256x2", 0.02, 5000),
        ("kw_mnist", 0.1, 100),
        ("linear", 0, 1000),
        ("linear", 0, 500_000),
    ]:
        rows = bench.points(rows)
        inputs: list[object] = [bench.models / f"{network}.onnx", *test, "--sample", rows]
        inputs = [*inputs, "--norm", "inf", "--eps", eps] if eps else linear(bench, rows)
        runs = [bench.run("inspect", inputs[0]), *(bench.run(name, *inputs) for name in COMMANDS)]
        yield network, f"{rows:,}", *(f"{seconds:.2f} s" for _, seconds in runs)
