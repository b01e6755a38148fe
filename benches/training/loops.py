"""IFGSM training of the paper's CNN in PyTorch, and the same run with riskbound."""

import copy
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

sys.path.append(str(Path(__file__).parents[1] / "peers"))

EPS, STEPS, BATCH = 0.1, 15, 128
STEP_SIZE = 2.5 * EPS / STEPS
PAPER = f"--arch paper --norm inf --eps {EPS}"

# With glibc's defaults PyTorch loses much of its time to page faults.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**32), "MALLOC_TRIM_THRESHOLD_": str(2**32)}

Attack = Callable[[Tensor, Tensor], Tensor]


def restart_with_allocator_settings() -> None:
    if not ALLOCATOR.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | ALLOCATOR)


class Trainer:
    """`riskbound train` on one data set, in a scratch folder."""

    def __init__(self, riskbound: Path, folder: Path, x: NDArray[Any], y: NDArray[Any]) -> None:
        self.riskbound, self.data, self.out = riskbound, folder / "data.npz", folder / "out.onnx"
        np.savez(self.data, x=x, y=y)

    def run(self, options: str) -> tuple[Any, float]:
        """The command's JSON, and the wall time of the whole process."""
        files = [self.riskbound, "train", self.data, "--out", self.out, "--json", "-"]
        plain = {name: value for name, value in os.environ.items() if name not in ALLOCATOR}
        start = time.perf_counter()
        done = subprocess.run(
            [*map(str, files), *options.split()], capture_output=True, text=True, env=plain
        )
        if done.returncode:
            sys.exit(f"riskbound train {options}: {done.stderr}")
        return json.loads(done.stdout), time.perf_counter() - start

    def weights(self) -> list[Tensor]:
        """Those of the last run, in the order of the layers."""
        stored = onnx.load(self.out).graph.initializer
        trained = [t for t in stored if t.name.endswith((".weight", ".bias"))]
        return [torch.tensor(numpy_helper.to_array(tensor)) for tensor in trained]

    def network(self) -> nn.Sequential:
        """The paper's CNN with the weights of the last run."""
        network = nn.Sequential(
            *(nn.Conv2d(1, 64, 8, 2, 3), nn.ReLU()),
            *(nn.Conv2d(64, 128, 6, 2), nn.ReLU()),
            *(nn.Conv2d(128, 128, 5), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(128, 10)),
        )
        network.load_state_dict(dict(zip(network.state_dict(), self.weights(), strict=True)))
        return network

    def first_network(self) -> nn.Sequential:
        """The network that riskbound starts from."""
        self.run(f"{PAPER} --method erm --epochs 1 --lr 1e-30 --first 1")
        return self.network()


def tuned_attack(network: nn.Sequential, dtype: torch.dtype) -> Attack:
    """IFGSM on a frozen copy in `dtype`, with channels last and the last convolution as dense."""
    nn.Module.to(network, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def attack(x: Tensor, y: Tensor) -> Tensor:
        frozen = copy.deepcopy(network).to(dtype).requires_grad_(False)
        *_, kernel, bias, _, _ = frozen.parameters()
        matrix = kernel.permute(0, 2, 3, 1).flatten(1)
        lo, hi, point = (x - EPS).clamp(min=0), (x + EPS).clamp(max=1), x
        for _ in range(STEPS):
            rounded = point.to(dtype).detach().requires_grad_()
            hidden = functional.linear(
                frozen[:4](rounded).permute(0, 2, 3, 1).flatten(1), matrix, bias
            )
            loss = functional.cross_entropy(frozen[5:](hidden).float(), y, reduction="sum")
            point = (point + STEP_SIZE * torch.autograd.grad(loss, rounded)[0].sign()).clamp(lo, hi)
        return point

    return attack


def epoch(network: nn.Module, attack: Attack, x: Tensor, y: Tensor) -> float:
    """Trains as riskbound does by default, with Adam on a cosine schedule. Returns the seconds."""
    optimiser = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
    batches = torch.randperm(len(x), device=x.device).split(BATCH)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, len(batches))
    start = time.perf_counter()
    for rows in batches:
        loss = functional.cross_entropy(network(attack(x[rows], y[rows])), y[rows])
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
    loss.item()  # waits for the device
    return time.perf_counter() - start
