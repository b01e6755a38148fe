"""Checks steps of every method on a device against the CPU, then times it beside PyTorch."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import loops
import numpy as np
import torch
from common import header, race, row
from loops import BATCH, PAPER, Trainer

METHODS = [
    *(
        f"{name} --norm inf"
        for name in ("erm", "fgsm", "ifgsm", "pgd", "fdro", "fwdro", "ibp", "mtl-ibp")
    ),
    *(f"{name} --norm 2" for name in ("wrm", "fwdro --order 3", "tu --eta 0.1", "lipschitz")),
    "pgd --norm 1",
]

# A gradient entry near zero can change its sign with the order of a sum, and moves a pixel by 2ε.
TOLERANCE = 0.02


def agrees(trainer: Trainer, device: str) -> bool:
    def weights(method: str, options: str) -> torch.Tensor:
        steps = f"--first {2 * BATCH} --epochs 1 --optimiser sgd --precision float32"
        trainer.run(f"--method {method} --eps 0.02 {steps} {options}")
        return torch.cat([part.flatten() for part in trainer.weights()])

    header("method", "error of two steps, as a part of their length", "")
    errors = []
    for method in METHODS:
        # Interval training takes the layers' means from their biases, whatever the learning rate.
        start = weights(method, "--device cpu --lr 1e-30")
        expected, found = (weights(method, f"--device {on} --lr 0.01") for on in ("cpu", device))
        errors.append(float(torch.dist(found, expected) / torch.dist(start, expected)))
        row(method, f"{errors[-1]:.1e}", "ok" if errors[-1] <= TOLERANCE else "FAILED")
    return all(error <= TOLERANCE for error in errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--riskbound", type=Path, required=True, help="a release build with torch")
    parser.add_argument("--device", default="cuda", help="cuda, cuda:N, or cpu to try the check")
    parser.add_argument("--rows", type=int, default=60_000, help="the images in the timed epoch")
    options = parser.parse_args()
    random = np.random.default_rng(0)
    y = np.arange(options.rows) % 10
    x = random.integers(0, 128, (10, 1, 28, 28), np.uint8)[y]
    x += random.integers(0, 128, x.shape, np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        trainer = Trainer(options.riskbound, Path(folder), x, y)
        # cuDNN rounds float32 to 10 bits by default, which would hide small faults.
        os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
        if not agrees(trainer, options.device):
            sys.exit(f"{options.device} and the CPU disagree")
        del os.environ["NVIDIA_TF32_OVERRIDE"]

        header(f"IFGSM on {options.rows:,} images", "PyTorch", "riskbound", "speed")
        images, labels = (torch.tensor(array, device=options.device) for array in (x, y))
        for precision in ("float32", "bfloat16"):
            # Each side's first epoch loads its kernels, so the second is timed.
            network = trainer.first_network().to(options.device)
            attack = loops.tuned_attack(network, getattr(torch, precision))
            theirs = [loops.epoch(network, attack, images / 255, labels) for _ in range(2)][1]
            run = f"{PAPER} --epochs 2 --method ifgsm --precision {precision}"
            record, _ = trainer.run(f"{run} --device {options.device}")
            row(precision, *race(theirs, record["epochs"][1]["seconds"]))


if __name__ == "__main__":
    main()
