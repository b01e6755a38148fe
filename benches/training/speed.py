"""Times `riskbound train` and its peers side by side, and prints the tables of docs/training.md."""

import argparse
import statistics
import tempfile
from functools import partial
from pathlib import Path

import loops
import numpy as np
import torch
import torchattacks
from common import Images, header, race, row, timed
from dro.linear_model.wasserstein_dro import WassersteinDRO
from loops import BATCH, EPS, PAPER, STEP_SIZE, STEPS, Trainer

TEST_IMAGES = 2000
SVM_EPS = 0.05


def tensors(mnist: Images, part: str, rows: int) -> tuple[torch.Tensor, torch.Tensor]:
    x, y = mnist.pixels(part)[:rows], mnist.classes(part)[:rows]
    return torch.tensor(x) / 255, torch.tensor(y).long()


def usual_attack(network: torch.nn.Module) -> loops.Attack:
    attack: loops.Attack = torchattacks.PGD(network, EPS, STEP_SIZE, STEPS, random_start=False)
    return attack


def ifgsm(riskbound: Path, mnist: Images, folder: Path, rows: int) -> None:
    trainer = Trainer(
        riskbound, folder, mnist.pixels("train")[:rows], mnist.classes("train")[:rows]
    )
    (x, y), (test_x, test_y) = tensors(mnist, "train", rows), tensors(mnist, "t10k", TEST_IMAGES)

    def accuracy(network: torch.nn.Module) -> str:
        pieces = zip(test_x.split(BATCH), test_y.split(BATCH), strict=True)
        right = [network(usual_attack(network)(a, b)).argmax(1) == b for a, b in pieces]
        return f"{torch.cat(right).float().mean():.3f}"

    usual, tuned = trainer.first_network(), trainer.first_network()
    record, ours = trainer.run(f"{PAPER} --epochs 1 --method ifgsm --device cpu")
    dtype = torch.bfloat16 if "bfloat16" in " ".join(record["notes"]) else torch.float32
    header(f"IFGSM on {rows:,} images", "time", "robust accuracy", "riskbound is faster by")
    row("riskbound", f"{ours:.1f} s", accuracy(trainer.network()), "")
    for name, network, attack in [
        ("PyTorch and torchattacks", usual, usual_attack(usual)),
        ("tuned PyTorch", tuned, loops.tuned_attack(tuned, dtype)),
    ]:
        seconds = loops.epoch(network, attack, x, y)
        row(name, f"{seconds:.1f} s", accuracy(network), f"{seconds / ours:.1f}×")


def fdro(riskbound: Path, mnist: Images, folder: Path, _: int) -> None:
    trainer = Trainer(riskbound, folder, mnist.pixels("train"), mnist.classes("train"))

    def step(options: str, steps: int, batch: int) -> float:
        record, _ = trainer.run(
            f"{PAPER} --epochs 1 --device cpu --first {steps * batch} --batch {batch} {options}"
        )
        return float(1000 * record["epochs"][0]["seconds"] / steps)

    header("batch", "FGSM step", "FDRO step", "ratio")
    for batch, steps in [(128, 40), (512, 10)]:
        runs = [[step(f"--method {m}", steps, batch) for m in ("fgsm", "fdro")] for _ in range(3)]
        plain, shared = map(statistics.median, zip(*runs, strict=True))
        row(batch, f"{plain:.1f} ms", f"{shared:.1f} ms", f"{shared / plain:.2f}")


def svm(riskbound: Path, mnist: Images, folder: Path, _: int) -> None:
    labels = mnist.classes("train")
    chosen = np.flatnonzero((labels == 4) | (labels == 9))
    header(
        "4s and 9s", "label cost", "`dro`", "riskbound", "speed", "objective", "gap", "less `dro`'s"
    )
    for rows, cost in [(2000, None), (2000, 1.0), (len(chosen), None), (len(chosen), 1.0)]:
        x, y = mnist.pixels("train")[chosen[:rows]], labels[chosen[:rows]]
        options = f"--method wasserstein-svm --norm 2 --eps {SVM_EPS}"
        options += f" --label-cost {cost}" if cost else ""
        record, ours = Trainer(riskbound, folder, x, y).run(options)
        (solution,) = record["candidates"][0]["solutions"]
        peer = WassersteinDRO(784, "svm")
        peer.update({"eps": SVM_EPS, "p": 2, "kappa": cost or "inf"})
        theirs = timed(partial(peer.fit, x.reshape(rows, -1) / 255, np.where(y == 9, 1.0, -1.0)))[1]
        value, gap = solution["objective"], solution["gap"]
        cells = f"{value:.6f}", f"{gap:.0e}", f"{value - peer.robust_obj:.0e}"
        row(f"{rows:,}", cost or "none", *race(theirs, ours), *cells)


def main() -> None:
    tables = {table.__name__: table for table in (ifgsm, fdro, svm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--riskbound", type=Path, required=True, help="a release build with torch")
    parser.add_argument("--mnist", type=Path, required=True, help="a folder of gzipped IDX files")
    parser.add_argument("--rows", type=int, default=12_800, help="the images in the IFGSM epoch")
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    options = parser.parse_args()
    loops.restart_with_allocator_settings()
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.tables:
            tables[name](options.riskbound, Images(options.mnist), Path(folder), options.rows)


if __name__ == "__main__":
    main()
