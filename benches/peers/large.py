"""Residual networks with batch normalisation, trained here on Fashion-MNIST."""

from collections.abc import Callable
from functools import partial

import peers
import torch
from common import Bench, Case, Table, count, race, timed
from torch import Tensor, nn
from unseen import trained

STEPS, EPS = 100, 0.01


def normalised(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    """The basic block of He et al. (2016). One that adds channels halves the image."""

    def __init__(self, inputs: int, outputs: int, activation: Callable[[], nn.Module]) -> None:
        super().__init__()
        first = normalised(inputs, outputs, 3, outputs // inputs)
        self.path = nn.Sequential(first, activation(), normalised(outputs, outputs, 3))
        self.skip = nn.Identity() if inputs == outputs else normalised(inputs, outputs, 1, 2)
        self.activation = activation()

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.activation(self.path(x) + self.skip(x))
        return result


def resnet(widths: list[int], activation: Callable[[], nn.Module] = nn.ReLU) -> list[nn.Module]:
    blocks = [Block(a, b, activation) for a, b in zip([widths[0], *widths], widths, strict=False)]
    last = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], 10)]
    return [normalised(1, widths[0], 3), activation(), *blocks, *last]


# Each network's layers and its number of test images.
NETWORKS: dict[str, tuple[Callable[[], list[nn.Module]], int]] = {
    "ResNet-20": (partial(resnet, [16] * 3 + [32] * 3 + [64] * 3), 40),
    "ResNet-20, SiLU": (partial(resnet, [16] * 3 + [32] * 3 + [64] * 3, nn.SiLU), 20),
    "ResNet-18": (partial(resnet, [64, 64, 128, 128, 256, 256, 512, 512]), 8),
}


def case_of(bench: Bench, name: str, points: int) -> Case:
    file = trained(bench, name, NETWORKS[name][0], EPS, STEPS)
    return Case(file, bench.fashion, "inf", EPS, points)


def large_attacks(bench: Bench) -> Table:
    yield "network", "images", "APGD finds", "riskbound", "APGD", "riskbound", "ratio"
    for name, (_, points) in NETWORKS.items():
        case = case_of(bench, name, bench.points(points))
        theirs, (report, ours) = peers.apgd(case), bench.risk(case, "--side", "lower")
        counts = int(theirs.settled.sum()), count(report, "attacked")
        yield name, case.points, *counts, *race(theirs.seconds, ours)


def large_certificates(bench: Bench) -> Table:
    """CROWN takes one image at a time, which needs 18 GB."""
    yield "network", "images", "CROWN certifies", "riskbound", "CROWN", "riskbound", "ratio"
    case = case_of(bench, "ResNet-20", 4)
    (x, y), radii = peers.examples(case), torch.full([case.points], EPS)
    model = peers.bounded(peers.module(case.model), x)
    certified, theirs = timed(lambda: peers.certify(model, x, y, "inf", radii, 1))
    report, ours = bench.risk(case, "--side", "upper", "--effort", "fast")
    counts = int(certified.sum()), count(report, "certified")
    yield "ResNet-20", case.points, *counts, *race(theirs, ours)
