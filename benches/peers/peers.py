"""The pipeline that a user assembles: pyautoattack's APGD, then auto_LiRPA's CROWN and α-CROWN."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import onnx
import torch
from auto_LiRPA import BoundedModule, BoundedTensor, PerturbationLpNorm
from common import Case, timed
from pyautoattack import AutoAttack
from torch import Tensor, nn

MODULES: dict[Path, nn.Module] = {}
"""The PyTorch modules that ONNX files were exported from."""


@dataclass(frozen=True)
class Stage:
    """The examples that one tool settled, and its time."""

    settled: Tensor
    seconds: float


def module(file: Path) -> nn.Module:
    """The network in a file. An unknown one must be a chain of Conv, Gemm, Relu and Flatten."""
    if file in MODULES:
        return MODULES[file]
    graph = onnx.load(file).graph
    stored = {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in graph.initializer}
    layers: list[nn.Module] = []
    for node in graph.node:
        if node.op_type in ("Relu", "Flatten"):
            layers.append(nn.ReLU() if node.op_type == "Relu" else nn.Flatten())
            continue
        weight, bias = stored[node.input[1]], stored[node.input[2]]
        ints = {attribute.name: attribute.ints for attribute in node.attribute}
        outputs, inputs = weight.shape[:2]
        layer = (
            nn.Linear(inputs, outputs)
            if node.op_type == "Gemm"
            else nn.Conv2d(inputs, outputs, weight.shape[2], ints["strides"][0], ints["pads"][0])
        )
        layer.load_state_dict({"weight": weight, "bias": bias})
        layers.append(layer)
    return nn.Sequential(*layers).eval().requires_grad_(False)


def examples(case: Case) -> tuple[Tensor, Tensor]:
    x = torch.tensor(case.images.pixels("t10k")[: case.points]).float() / 255
    return x, torch.tensor(case.images.classes("t10k")[: case.points]).long()


def bounded(model: nn.Module, x: Tensor) -> Any:
    """auto_LiRPA's patches, its faster mode for convolutions, do not cover every max-pool."""
    pools = any(isinstance(layer, nn.MaxPool2d) for layer in model.modules())
    return BoundedModule(model, x[:1], {"conv_mode": "matrix" if pools else "patches"})


def certify(
    model: Any, x: Tensor, y: Tensor, norm: str, eps: Tensor, batch: int, method: str = "CROWN"
) -> Tensor:
    """Whether auto_LiRPA certifies each example at its own radius."""
    certified = [torch.zeros(0, dtype=torch.bool)]
    for start in range(0, len(x), batch):
        xs, ys, radii = (whole[start : start + batch] for whole in (x, y, eps))
        unit = torch.eye(10)
        gaps = (unit[ys][:, None] - unit)[unit[ys] == 0].reshape(-1, 9, 10)
        reach = radii.reshape(-1, 1, 1, 1)
        ball = (
            PerturbationLpNorm(x_L=(xs - reach).clamp(min=0), x_U=(xs + reach).clamp(max=1))
            if norm == "inf"
            else PerturbationLpNorm(norm=2, eps=float(radii[0]))
        )
        with torch.set_grad_enabled(method != "CROWN"):
            lower, _ = model.compute_bounds(
                x=(BoundedTensor(xs, ball),), C=gaps, method=method, bound_upper=False
            )
        certified.append(lower.min(dim=1).values > 0)
    return torch.cat(certified)


def fastest_batch(model: Any, x: Tensor, y: Tensor, norm: str, eps: Tensor) -> int:
    """CROWN's best batch size, from a trial on a tenth of the examples that also warms it up."""
    size = max(len(x) // 10, 2)

    def trial(batch: int) -> float:
        return timed(lambda: certify(model, x[:size], y[:size], norm, eps[:size], batch))[1]

    return min({size, max(size // 4, 1), max(size // 10, 1)}, key=trial)


@cache
def crown(case: Case) -> Stage:
    (x, y), radii = examples(case), torch.full([case.points], case.eps)
    model = bounded(module(case.model), x)
    batch = fastest_batch(model, x, y, case.norm, radii)
    return Stage(*timed(partial(certify, model, x, y, case.norm, radii, batch)))


@cache
def apgd(case: Case) -> Stage:
    (x, y), model = examples(case), module(case.model)
    kinds = ["apgd-ce", "apgd-t"]
    attack = AutoAttack(
        model, norm=f"L{case.norm}", eps=case.eps, seed=0, version="custom", attacks=kinds
    )
    attack.apgd.n_restarts = attack.apgd_targeted.n_restarts = 1
    (points, _), seconds = timed(partial(attack.run_standard_evaluation, x, y, batch_size=500))
    return Stage(model(points).argmax(dim=1) != y, seconds)


def alpha_crown(case: Case, batch: int) -> Stage:
    """α-CROWN with auto_LiRPA's 20 steps, on the examples that APGD and CROWN leave open."""
    (x, y), left = examples(case), ~(apgd(case).settled | crown(case).settled)
    model, radii = bounded(module(case.model), x), torch.full([case.points], case.eps)[left]
    found, seconds = timed(
        partial(certify, model, x[left], y[left], case.norm, radii, batch, "alpha-CROWN")
    )
    return Stage(torch.zeros_like(left).masked_scatter(left, found), seconds)


def pipeline(case: Case, batch: int) -> list[tuple[float, int]]:
    """The time so far and the examples still undecided, after each tool. A `batch` of zero
    leaves α-CROWN out."""
    stages = [apgd(case), crown(case), *([alpha_crown(case, batch)] if batch else [])]
    steps, seconds, settled = [], 0.0, torch.zeros(case.points, dtype=torch.bool)
    for stage in stages:
        seconds, settled = seconds + stage.seconds, settled | stage.settled
        steps.append((seconds, int((~settled).sum())))
    return steps


def check(case: Case, report: Any) -> None:
    """Stops if riskbound certifies an example on which APGD found an error."""
    certified = torch.tensor([point == "certified" for point in report["pointwise"][0]["points"]])
    if (certified & apgd(case).settled).any():
        raise RuntimeError(f"{case}: a certified example was attacked")
