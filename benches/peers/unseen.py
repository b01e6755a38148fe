"""Five kinds of network that riskbound was not tuned on, trained here on Fashion-MNIST."""

from collections.abc import Callable
from pathlib import Path

import peers
import torch
from common import Bench, Case, Table, count
from torch import Tensor, nn

STEPS, BATCH = 400, 64


class Block(nn.Module):
    """A residual block."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.second(torch.relu(self.first(x))))


def conv(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 4, 2, 1), nn.ReLU()]


def pooled(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 5), nn.ReLU(), nn.MaxPool2d(2)]


def head(*widths: int, activation: Callable[[], nn.Module] = nn.ReLU) -> list[nn.Module]:
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, outputs in zip(widths, widths[1:], strict=False):
        layers += [nn.Linear(inputs, outputs), activation()]
    return [*layers, nn.Linear(widths[-1], 10)]


# Each network's layers, its ℓ∞ radius and its number of test images.
NETWORKS: dict[str, tuple[Callable[[], list[nn.Module]], float, int]] = {
    "dense": (lambda: head(784, 200, 200, 200), 0.03, 200),
    "sigmoid": (lambda: head(784, 100, 100, 100, activation=nn.Sigmoid), 0.03, 200),
    "max-pooling": (lambda: [*pooled(1, 6), *pooled(6, 16), *head(256, 64)], 0.01, 20),
    "residual": (lambda: [*conv(1, 8), *conv(8, 16), Block(16), *head(784, 64)], 0.02, 50),
    "million": (lambda: [*conv(1, 32), *conv(32, 64), *head(3136, 310)], 0.02, 30),
}


def trained(
    bench: Bench, name: str, layers: Callable[[], list[nn.Module]], eps: float, steps: int = STEPS
) -> Path:
    """The network's ONNX file, after a short training against FGSM. The weights are cached."""
    torch.manual_seed(0)
    model, weights = nn.Sequential(*layers()), bench.cache / f"{name}.pt"
    x = torch.tensor(bench.fashion.pixels("train")).float() / 255
    y = torch.tensor(bench.fashion.classes("train")).long()
    if not weights.exists():
        optimiser = torch.optim.Adam(model.parameters(), 3e-3)
        for rows in torch.randint(len(x), (steps, BATCH)):
            start = x[rows].requires_grad_()
            (slope,) = torch.autograd.grad(
                nn.functional.cross_entropy(model(start), y[rows]), start
            )
            points = (x[rows] + eps * slope.sign()).clamp(0, 1)
            optimiser.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(model(points), y[rows]))
            optimiser.step()
        torch.save(model.state_dict(), weights)
    model.load_state_dict(torch.load(weights))
    file = weights.with_suffix(".onnx")
    torch.onnx.export(model.eval().requires_grad_(False), (x[:1],), file, dynamo=False)
    peers.MODULES[file] = model
    return file


def unseen(bench: Bench) -> Table:
    yield (
        "network",
        "threat",
        "images",
        "APGD and CROWN",
        "fast effort",
        "ratio",
        "pipeline",
        "default effort",
        "ratio",
    )
    for name, (layers, eps, points) in NETWORKS.items():
        case = Case(
            trained(bench, name, layers, eps), bench.fashion, "inf", eps, bench.points(points)
        )
        cells = []
        for (peer, left), effort in zip(
            peers.pipeline(case, 5)[1:], ("fast", "standard"), strict=True
        ):
            report, ours = bench.risk(case, "--effort", effort)
            peers.check(case, report)
            cells += [f"{left} in {peer:.1f} s", f"{count(report, 'undecided')} in {ours:.2f} s"]
            cells.append(f"{peer / ours:.0f}×")
        yield *case.cells(), case.points, *cells
