"""Residual networks with batch normalisation, trained here on Fashion-MNIST."""

from collections.abc import Callable
from functools import partial

import peers
from common import Bench, Case, Table, count, race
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


def large(bench: Bench) -> Table:
    yield "network", "images", "APGD finds", "riskbound", "APGD", "riskbound", "ratio", "`report`"
    for name, (layers, points) in NETWORKS.items():
        file = trained(bench, name, layers, EPS, STEPS)
        case = Case(file, bench.fashion, "inf", EPS, bench.points(points))
        theirs, (report, ours) = peers.apgd(case), bench.risk(case, "--side", "lower")
        counts = int(theirs.settled.sum()), count(report, "attacked")
        whole = bench.once("report", *case.inputs(), "--eps", EPS)[1]
        yield name, case.points, *counts, *race(theirs.seconds, ours), f"{whole:.0f} s"
