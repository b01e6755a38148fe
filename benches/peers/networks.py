"""CROWN from auto_LiRPA and APGD from pyautoattack, beside riskbound on the same networks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from auto_LiRPA import BoundedModule, BoundedTensor, PerturbationLpNorm
from common import Bench, header, race, row, timed
from pyautoattack import AutoAttack
from torch import Tensor, nn

POINTS = 1000
CASES = [
    ("mnist-net_256x2", "inf", 0.03),
    ("mnist-net_256x6", "inf", 0.015),
    ("mnist_a_adv", "inf", 0.1),
    ("kw_mnist", "inf", 0.1),
    ("mnist-net_256x2", "2", 0.3),
]


def sequential(bench: Bench, network: str) -> nn.Sequential:
    """A chain of Conv, Gemm, Relu and Flatten nodes, as PyTorch's own layers."""
    graph = onnx.load(bench.models / f"{network}.onnx").graph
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


def examples(bench: Bench) -> tuple[Tensor, Tensor]:
    x = torch.tensor(bench.pixels("t10k")[:POINTS]).float() / 255
    return x, torch.tensor(bench.classes("t10k")[:POINTS]).long()


def crown(model: Any, x: Tensor, y: Tensor, norm: str, eps: Tensor, batch: int) -> Tensor:
    """Whether CROWN certifies each example at its own radius."""
    certified = []
    for xs, ys, radii in zip(x.split(batch), y.split(batch), eps.split(batch), strict=True):
        unit = torch.eye(10)
        gaps = (unit[ys][:, None] - unit)[unit[ys] == 0].reshape(-1, 9, 10)
        reach = radii.reshape(-1, 1, 1, 1)
        ball = (
            PerturbationLpNorm(x_L=(xs - reach).clamp(min=0), x_U=(xs + reach).clamp(max=1))
            if norm == "inf"
            else PerturbationLpNorm(norm=2, eps=float(radii[0]))
        )
        with torch.no_grad():
            lower, _ = model.compute_bounds(
                x=(BoundedTensor(xs, ball),), C=gaps, method="CROWN", bound_upper=False
            )
        certified.append(lower.min(dim=1).values > 0)
    return torch.cat(certified)


def fastest_batch(model: Any, x: Tensor, y: Tensor, norm: str, eps: Tensor) -> int:
    """The peer's best batch size, from a trial that also warms it up."""

    def trial(batch: int) -> float:
        return timed(lambda: crown(model, x[:200], y[:200], norm, eps[:200], batch))[1]

    return min([10, 25, 50, 100, 200], key=trial)


def count(report: Any, verdict: str) -> int:
    return int(report["pointwise"][0]["points"].count(verdict))


def certificates(bench: Bench) -> None:
    header("network", "threat", "CROWN certifies", "riskbound", "CROWN", "riskbound", "ratio")
    x, y = examples(bench)
    for network, norm, eps in CASES:
        model, radii = BoundedModule(sequential(bench, network), x[:1]), torch.full([POINTS], eps)
        batch = fastest_batch(model, x, y, norm, radii)
        theirs, peer = timed(partial(crown, model, x, y, norm, radii, batch))
        options = ["--norm", norm, "--eps", eps, "--side", "upper", "--effort", "fast"]
        report, ours = bench.analyse("risk", network, *options)
        counts = int(theirs.sum()), count(report, "certified")
        row(network, f"ℓ{norm} {eps}".replace("inf", "∞"), *counts, *race(peer, ours))


def attacks(bench: Bench) -> None:
    header("network", "threat", "APGD finds", "riskbound", "APGD", "riskbound", "ratio")
    x, y = examples(bench)
    for network, norm, eps in [*CASES, ("mnist-net_256x2", "1", 3.0)]:
        model = sequential(bench, network)
        attack = AutoAttack(
            model, norm=f"L{norm}", eps=eps, seed=0, version="custom", attacks=["apgd-ce", "apgd-t"]
        )
        attack.apgd.n_restarts = attack.apgd_targeted.n_restarts = 1
        (points, _), peer = timed(partial(attack.run_standard_evaluation, x, y, batch_size=500))
        report, ours = bench.analyse(
            "risk", network, "--norm", norm, "--eps", eps, "--side", "lower"
        )
        counts = int((model(points).argmax(dim=1) != y).sum()), count(report, "attacked")
        row(network, f"ℓ{norm} {eps}".replace("inf", "∞"), *counts, *race(peer, ours))


def targeted_pgd(model: nn.Module, x: Tensor, y: Tensor, eps: Tensor, steps: int = 20) -> Tensor:
    """Whether signed gradient steps toward some wrong class find an error within each radius."""
    reach, found = eps.reshape(-1, 1, 1, 1), torch.zeros(len(x), dtype=torch.bool)
    lo, hi = (x - reach).clamp(min=0), (x + reach).clamp(max=1)
    rivals = model(x).scatter(1, y[:, None], -torch.inf).argsort(dim=1, descending=True)
    for target in rivals.T[:3]:
        left = (~found).nonzero()[:, 0]
        point = x[left]
        for _ in range(steps):
            logits = model(point.requires_grad_())
            found[left] |= logits.argmax(dim=1) != y[left]
            gap = logits.gather(1, target[left, None]) - logits.gather(1, y[left, None])
            step = reach[left] / 4 * torch.autograd.grad(gap.sum(), point)[0].sign()
            point = (point.detach() + step).clamp(lo[left], hi[left])
    return found


def bisect(holds: Callable[[Tensor], Tensor], top: float) -> tuple[Tensor, Tensor]:
    """Eight halvings of each example's range of radii."""
    lo, hi = torch.zeros(POINTS), torch.full([POINTS], top)
    for _ in range(8):
        middle = (lo + hi) / 2
        above = holds(middle)
        lo, hi = torch.where(above, middle, lo), torch.where(above, hi, middle)
    return lo, hi


def knapsack(radii: Tensor, eps: float, order: int) -> float:
    costs = np.sort(radii.double().numpy()) ** order
    left = POINTS * eps**order - (np.cumsum(costs) - costs)
    return float(np.clip(left / np.maximum(costs, 1e-300), 0, 1).mean())


def baseline_radii(
    model: nn.Module, x: Tensor, y: Tensor, top: float
) -> tuple[Tensor, Tensor, float]:
    """Each example's certified radius and witness radius, and the time for both."""
    bounded = BoundedModule(model, x[:1])
    batch = fastest_batch(bounded, x, y, "inf", torch.full([POINTS], top / 4))
    (safe, _), first = timed(lambda: bisect(lambda t: crown(bounded, x, y, "inf", t, batch), top))
    (_, broken), second = timed(lambda: bisect(lambda t: ~targeted_pgd(model, x, y, t), top))
    broken = torch.where(broken < top, broken, 1.0) * (model(x).argmax(dim=1) == y)
    return safe, broken, first + second


def wasserstein(bench: Bench) -> None:
    header("network", "ε", "order", "baseline", "riskbound", "baseline", "riskbound", "ratio")
    x, y = examples(bench)
    for network, top, radii in [
        ("mnist-net_256x2", 0.16, [0.005, 0.01]),
        ("kw_mnist", 0.4, [0.03, 0.1]),
    ]:
        safe, broken, peer = baseline_radii(sequential(bench, network), x, y, top)
        options = ["--norm", "inf", "--eps", ",".join(map(str, radii)), "--order", "2,1"]
        report, ours = bench.analyse("wasserstein", network, *options)
        for entry in report["wasserstein"]:
            eps, order, found = entry["eps"], int(entry["order"]), entry["empirical"]
            theirs = f"{knapsack(broken, eps, order):.3f} to {knapsack(safe, eps, order):.3f}"
            bracket = f"{found['lower']:.3f} to {found['upper']:.3f}"
            row(network, eps, order, theirs, bracket, *race(peer, ours))
