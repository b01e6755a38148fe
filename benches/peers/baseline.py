"""Wasserstein risk by bisection with CROWN and targeted PGD, beside `riskbound wasserstein`."""

from collections.abc import Callable

import numpy as np
import torch
from auto_LiRPA import BoundedModule
from common import Bench, Table, timed
from peers import certify, examples, fastest_batch, module
from torch import Tensor, nn

CASES = [("mnist-net_256x2", 0.16, [0.005, 0.01]), ("kw_mnist", 0.4, [0.03, 0.1])]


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


def bisect(holds: Callable[[Tensor], Tensor], top: float, points: int) -> tuple[Tensor, Tensor]:
    """Eight halvings of each example's range of radii."""
    lo, hi = torch.zeros(points), torch.full([points], top)
    for _ in range(8):
        middle = (lo + hi) / 2
        above = holds(middle)
        lo, hi = torch.where(above, middle, lo), torch.where(above, hi, middle)
    return lo, hi


def knapsack(radii: Tensor, eps: float, order: int) -> float:
    costs = np.sort(radii.double().numpy()) ** order
    left = len(costs) * eps**order - (np.cumsum(costs) - costs)
    return float(np.clip(left / np.maximum(costs, 1e-300), 0, 1).mean())


def baseline_radii(
    model: nn.Module, x: Tensor, y: Tensor, top: float
) -> tuple[Tensor, Tensor, float]:
    """Each example's certified radius and witness radius, and the time for both."""
    bounded = BoundedModule(model, x[:1])
    batch = fastest_batch(bounded, x, y, "inf", torch.full([len(x)], top / 4))
    (safe, _), first = timed(
        lambda: bisect(lambda t: certify(bounded, x, y, "inf", t, batch), top, len(x))
    )
    (_, broken), second = timed(
        lambda: bisect(lambda t: ~targeted_pgd(model, x, y, t), top, len(x))
    )
    broken = torch.where(broken < top, broken, 1.0) * (model(x).argmax(dim=1) == y)
    return safe, broken, first + second


def wasserstein(bench: Bench) -> Table:
    yield "network", "ε", "order", "baseline", "default effort", "the baseline's time", "its width"
    for network, top, radii in CASES:
        case = bench.reference(network, "inf", top)
        safe, broken, peer = baseline_radii(module(case.model), *examples(case), top)
        options = [*case.inputs(), "--eps", ",".join(map(str, radii)), "--order", "2,1"]
        runs = [bench.run("wasserstein", *options, *more) for more in ([], ["--budget", peer])]
        for entries in zip(*(report["wasserstein"] for report, _ in runs), strict=True):
            eps, order = entries[0]["eps"], int(entries[0]["order"])
            ends = [(knapsack(broken, eps, order), knapsack(safe, eps, order))]
            ends += [
                (entry["empirical"]["lower"], entry["empirical"]["upper"]) for entry in entries
            ]
            share = (ends[2][1] - ends[2][0]) / (ends[0][1] - ends[0][0])
            cells = [f"{lower:.3f} to {upper:.3f}" for lower, upper in ends]
            yield network, eps, order, *cells, f"{share:.2f}×"
        times = [peer, *(seconds for _, seconds in runs)]
        yield network, "time", "", *(f"{seconds:.1f} s" for seconds in times), ""
