"""Runs `riskbound train`, and does the same steps in PyTorch for comparison."""

import json
import os
import subprocess

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from support import Net
from torch.nn import functional

torch.set_num_threads(1)


def command(*arguments, out="out.onnx"):
    """The command line for the build with the feature `torch`. Text is split at spaces."""
    words = [w for a in arguments for w in (a.split() if isinstance(a, str) else [str(a)])]
    return [os.environ["RISKBOUND_TORCH"], "train", *words, "--out", out, "--threads", "1"]


def attempt(*arguments, **options):
    line = command(*arguments, **options)
    return subprocess.run(line, capture_output=True, text=True, timeout=300)


def train(*arguments, **options):
    done = attempt(*arguments, "--json -", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def stored(path="out.onnx"):
    return {t.name: numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer}


def weights(path="out.onnx"):
    return [a for name, a in stored(path).items() if name.endswith((".weight", ".bias"))]


def metadata(path="out.onnx"):
    return {entry.key: json.loads(entry.value) for entry in onnx.load(path).metadata_props}


class Peer:
    """A small CNN on 1×7×7 images in [0, 1], as an ONNX file and in PyTorch, in float64."""

    def __init__(self):
        net = Net([1, 7, 7])
        shapes = [(4, 1, 3, 3), (4,), (8, 64), (8,), (3, 8), (3,)]
        self.start = [net.random(*shape) / 3 for shape in shapes]
        net.then("Conv", *self.start[:2], strides=[2, 2], pads=[1] * 4).then("Relu").then("Flatten")
        net.then("Gemm", *self.start[2:4], transB=1).then("Tanh")
        self.file = net.then("Gemm", *self.start[4:], transB=1).save("start.onnx")
        self.weights = [torch.tensor(np.float64(a), requires_grad=True) for a in self.start]
        self.x = torch.tensor(np.float32(net.rng.normal(0.5, 0.4, (24, 1, 7, 7)).clip(0, 1)))
        self.x, self.y = self.x.double(), torch.arange(24) % 3

    def logits(self, x):
        k, c, w, b, v, a = self.weights
        hidden = functional.conv2d(x, k, c, 2, 1).relu().flatten(1)
        return functional.linear(functional.linear(hidden, w, b).tanh(), v, a)

    def loss(self, logits):
        return functional.cross_entropy(logits, self.y)

    def gradient(self, x):
        """Of each example's own loss."""
        x = x.detach().requires_grad_()
        return torch.autograd.grad(self.loss(self.logits(x)) * len(x), x)[0]

    def gaps(self, logits):
        return logits - logits.gather(1, self.y[:, None])

    def interval_gaps(self, radius):
        k, c, w, b, v, a = self.weights
        lo, hi = (self.x - radius).clamp(0, 1), (self.x + radius).clamp(0, 1)

        def ends(linear, matrix, bias):
            up, down = matrix.clamp(min=0), matrix.clamp(max=0)
            return [linear(p, up, bias) + linear(q, down, None) for p, q in ((lo, hi), (hi, lo))]

        lo, hi = (e.relu().flatten(1) for e in ends(lambda *t: functional.conv2d(*t, 2, 1), k, c))
        lo, hi = (end.tanh() for end in ends(functional.linear, w, b))
        rows = v[None] - v[self.y][:, None]
        worst = torch.maximum(rows * lo[:, None], rows * hi[:, None]).sum(2)
        return worst + a - a[self.y][:, None]

    def norms(self):
        """The exact spectral norms of the three layers."""
        unrolled = functional.conv2d(
            torch.eye(49).double().view(49, 1, 7, 7), self.weights[0], None, 2, 1
        )
        matrices = unrolled.flatten(1), self.weights[2], self.weights[4]
        return [torch.linalg.matrix_norm(matrix, 2) for matrix in matrices]
