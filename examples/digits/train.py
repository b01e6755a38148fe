"""Trains the example network on the UCI digits, and writes it with the held-out third of the data.

Needs numpy, onnx, scikit-learn and torch.
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from sklearn.datasets import load_digits
from torch import Tensor, nn

HERE = Path(__file__).parent
HELD_OUT = 600
BRIGHTEST = 16.0
EPS = 1.0


def attack(network: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    """A few signed gradient steps within EPS of each example."""
    lo, hi = (x - EPS).clamp(min=0), (x + EPS).clamp(max=BRIGHTEST)
    point = lo + torch.rand_like(x) * (hi - lo)
    for _ in range(5):
        loss = nn.functional.cross_entropy(network(point.requires_grad_() / BRIGHTEST), y)
        step = EPS / 2 * torch.autograd.grad(loss, point)[0].sign()
        point = (point.detach() + step).clamp(lo, hi)
    return point


def train(x: Tensor, y: Tensor) -> nn.Sequential:
    network = nn.Sequential(
        nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10)
    )
    optimiser = torch.optim.AdamW(network.parameters(), lr=3e-3, weight_decay=0.1)
    for _ in range(80):
        for batch in torch.randperm(len(x)).split(64):
            points = attack(network, x[batch], y[batch])
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(points / BRIGHTEST), y[batch]).backward()
            optimiser.step()
    return network


def export(network: nn.Sequential) -> onnx.ModelProto:
    """The network as ONNX, built node by node so that it carries no paths or other metadata."""
    weights = {"brightest": np.array(BRIGHTEST, np.float32)}
    weights |= {name: value.numpy() for name, value in network.state_dict().items()}
    steps = [("Div", ["brightest"]), ("Flatten", [])]
    for name, layer in network.named_children():
        dense = isinstance(layer, nn.Linear)
        steps.append(("Gemm", [f"{name}.weight", f"{name}.bias"]) if dense else ("Relu", []))
    values = ["pixels", *(f"v{i}" for i in range(1, len(steps))), "logits"]
    nodes = [
        helper.make_node(op, [values[i], *stored], [values[i + 1]], transB=op == "Gemm" or None)
        for i, (op, stored) in enumerate(steps)
    ]
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, ["n", 1, 8, 8])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["n", 10])],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def main() -> None:
    torch.manual_seed(0)
    pixels, labels = load_digits(return_X_y=True)
    test, rest = np.split(np.random.default_rng(0).permutation(len(labels)), [HELD_OUT])
    network = train(torch.tensor(pixels[rest]).float(), torch.tensor(labels[rest]))
    onnx.save(export(network), HERE / "model.onnx")
    header = ",".join(["label", *(f"p{i}" for i in range(64))])
    table = np.column_stack([labels, pixels])[test]
    np.savetxt(HERE / "test.csv", table, fmt="%d", delimiter=",", header=header, comments="")


if __name__ == "__main__":
    main()
