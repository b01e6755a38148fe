"""Runs the command, builds ONNX models, and evaluates them with onnxruntime."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

DIGITS = Path(__file__).parents[2] / "examples" / "digits"
ORDERS = {"inf": np.inf, "2": 2, "1": 1}


def call(*arguments):
    command = [os.environ["RISKBOUND"], *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def run(*arguments):
    done = call(*arguments, "--json", "-")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(*arguments):
    done = call(*arguments)
    assert done.returncode == 2, done.stdout + done.stderr
    return done.stderr


def threat(norm="inf", eps=0):
    return ["--norm", norm, "--eps", ",".join(map(str, np.atleast_1d(eps)))]


def digits():
    table = np.loadtxt(DIGITS / "test.csv", delimiter=",", skiprows=1, dtype=np.float32)
    return table[:, 1:].reshape(-1, 1, 8, 8), table[:, 0].astype(int)


def save(x, y, name="data.npz"):
    np.savez(name, x=x, y=y)
    return name


def write(text, name="data.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def result(model, data, *options):
    """All that a run finds out, without the names of its files."""
    return run("risk", model, data, *threat("2", 0.5), *options)["profiles"]


class Net:
    """An ONNX graph under construction. Arrays among a node's inputs become weights."""

    def __init__(self, shape, opset=17, batch="n", seed=0):
        self.shape, self.opset, self.batch = list(shape), opset, batch
        self.nodes, self.weights, self.last = [], [], "x"
        self.rng = np.random.default_rng(seed)

    def random(self, *shape):
        return self.rng.normal(size=shape).astype(np.float32)

    def node(self, op, *inputs, **attributes):
        names = []
        for given in inputs:
            if not isinstance(given, str):
                self.weights.append(numpy_helper.from_array(given, f"w{len(self.weights)}"))
            names.append(given if isinstance(given, str) else self.weights[-1].name)
        self.last = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [self.last], **attributes))
        return self.last

    def then(self, op, *inputs, **attributes):
        self.node(op, self.last, *inputs, **attributes)
        return self

    def proto(self):
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [self.batch, *self.shape])
        y = helper.make_tensor_value_info(self.last, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "net", [x], [y], self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)

    def head(self, classes=3):
        """Ends with a random dense layer under which every class occurs, and saves the model."""
        features = logits(self.then("Flatten").proto(), self.rng.random([50, *self.shape]))
        weights = self.random(features.shape[1], classes)
        weights /= (features @ weights).std(0).mean() + 0.1
        return self.then("Gemm", weights, np.float32(-features.mean(0) @ weights)).save()

    def save(self, name="model.onnx", **options):
        onnx.save(self.proto(), name, **options)
        return name


def linear(weights, bias):
    weights, bias = np.float32(weights), np.float32(bias)
    return Net([weights.shape[1]]).then("Gemm", weights, bias, transB=1).save()


def ints(*values):
    return np.array(values, np.int64)


def session(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options)


def logits(model, x):
    """The scores, with a single logit v as (0, v)."""
    runner = session(model)
    given = runner.get_inputs()[0]
    x = np.float32(x).reshape(-1, *given.shape[1:])
    batches = x[:, None] if given.shape[0] == 1 else [x]
    scores = np.concatenate([runner.run(None, {given.name: batch})[0] for batch in batches])
    scores = np.float64(scores).reshape(len(x), -1)
    return np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores


def margins(scores, y):
    own = np.arange(scores.shape[1]) == np.reshape(y, (-1, 1))
    return np.where(own, scores, 0).sum(1) - np.where(own, -np.inf, scores).max(1)


def losses(scores, y, name):
    margin = margins(scores, y)
    own = scores[np.arange(len(scores)), y]
    return {
        "zero-one": 1.0 * (margin <= 0),
        "ramp": np.clip(1 - margin, 0, 1),
        "hinge": np.maximum(1 - margin, 0),
        "cross-entropy": np.logaddexp.reduce(scores, axis=1) - own,
    }[name]


def distances(a, b, norm):
    steps = np.float64(a).reshape(len(a), -1) - np.float64(b).reshape(len(b), -1)
    return np.linalg.norm(steps, ORDERS[norm], axis=1)


def assert_agrees(report, scores, y, tolerance=2e-5):
    """The clean margins that the report proves are onnxruntime's."""
    clean = [point["clean"] for point in report["profiles"][0]["points"]]
    for end in ("lo", "hi"):
        found = [margin[end] for margin in clean]
        np.testing.assert_allclose(found, margins(scores, y), atol=tolerance * np.abs(scores).max())


def assert_replays(report, model, x, y, norm, box=None, file="witnesses.npz"):
    """The witnesses are the attacked rows, within their radii and the box, and errors."""
    found = np.load(file)
    index, points = found["index"], found["x"]
    assert points.dtype == np.float32
    apart = distances(points, x[index], norm) if len(index) else np.zeros(0)
    for entry in report["pointwise"]:
        attacked = np.flatnonzero(np.array(entry["points"]) == "attacked")
        assert set(attacked) <= set(index[apart <= entry["eps"]])
    assert len(index) == max(entry["attacked"] for entry in report["pointwise"])
    if len(index):
        assert (margins(logits(model, points), y[index]) <= 0).all()
        assert box is None or (box[0] <= points.min() and points.max() <= box[1])
