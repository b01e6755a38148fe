"""Models as today's exporters write them, against onnxruntime or the framework itself."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from networks import SPELLINGS, number, spelled, widen
from onnx import TensorProto, numpy_helper
from support import Net, assert_agrees, assert_replays, logits, refusal, run, save, threat
from torch import nn

STORED = Path(__file__).parent / "stored"
X = np.random.default_rng(0).random((20, 1, 2, 2), np.float32)
Y = np.arange(20) % 3


def names(report):
    return [layer["name"] for layer in report["model"]["layers"]]


class Block(nn.Module):
    def __init__(self, inputs, outputs, activation):
        super().__init__()

        def conv(channels, size, stride):
            weights = nn.Conv2d(channels, outputs, size, stride, size // 2, bias=False)
            nn.init.kaiming_normal_(weights.weight)
            return nn.Sequential(weights, nn.BatchNorm2d(outputs))

        stride = outputs // inputs
        self.path = nn.Sequential(conv(inputs, 3, stride), activation, conv(outputs, 3, 1))
        self.skip = conv(inputs, 1, stride) if stride > 1 else nn.Identity()
        self.activation = activation

    def forward(self, x):
        return self.activation(self.path(x) + self.skip(x))


class ResNet18(nn.Module):
    """An eighth as wide as usual, with a new activation for each block."""

    def __init__(self):
        super().__init__()
        functions = [nn.SiLU(), nn.GELU(), nn.GELU("tanh"), nn.ReLU6(), nn.Hardswish()]
        widths = [8, 8, 8, 16, 16, 32, 32, 64, 64]
        blocks = map(Block, widths, widths[1:], functions + [nn.ReLU()] * 3)
        stem = [nn.Conv2d(3, 8, 7, 2, 3), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
        self.body, self.last = nn.Sequential(*stem, *blocks), nn.Linear(67, 10)

    def forward(self, x):
        x = (x - 0.45) / 0.23
        return self.last(torch.cat([self.body(x).mean((2, 3)), x.mean((2, 3))], 1))


@pytest.mark.parametrize("dynamo,opset", [(False, 17), (True, 20)])
def test_a_residual_network_from_pytorch(dynamo, opset):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    network, x = ResNet18().eval(), torch.rand(2, 3, 32, 32)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (x[:1],), "model.onnx", dynamo=dynamo, opset_version=opset)
    scores, x = network(x).detach().numpy(), x.numpy()
    y = scores.argmax(1)
    options = [*threat("inf", [0.001, 0.1]), "--domain", "0,1", "--witnesses", "witnesses.npz"]
    report = run("risk", "model.onnx", save(x, y), *options, "--effort", "fast")
    assert {"SiLU", "GELU", "GELU (tanh)", "clip (0 to 6)", "hard swish"} <= set(names(report))
    assert_agrees(report, scores, y)
    assert report["pointwise"][1]["attacked"] == 2
    assert_replays(report, "model.onnx", x, y, "inf", (0, 1))
    assert report["pointwise"][0]["empirical"]["upper"] == 1
    assert any("No example was certified" in note for note in report["notes"])


def test_the_errors_of_a_network_as_deep_as_resnet_50_are_proven():
    """It is large enough to give up hopeless certificates, and its radii grow by about 1e40."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    blocks = [Block(32, 32, nn.SiLU() if i % 8 == 0 else nn.ReLU()) for i in range(25)]
    ends = [nn.Conv2d(3, 32, 3, padding=1), nn.Flatten(), nn.Linear(32 * 36, 4)]
    network, x = nn.Sequential(ends[0], *blocks, *ends[1:]), torch.rand(16, 3, 6, 6)
    for _ in range(40):
        network(x)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (x[:1],), "model.onnx", dynamo=False, do_constant_folding=False)
    scores, x = network.eval().double()(x[:2].double()).detach().numpy(), x[:2].numpy()
    options = [*threat("inf", 0.1), "--domain", "0,1", "--witnesses", "witnesses.npz"]
    report = run("report", "model.onnx", save(x, y := scores.argmax(1)), *options)
    assert_agrees(report, scores, y, 1e-8)
    assert report["pointwise"][0]["attacked"] == 2 and report["lambda_plus"]["lower"] > 0
    assert_replays(report, "model.onnx", x, y, "inf", (0, 1))


class Reducing(nn.Module):
    """Maxout units, and then a maximum and a sum over time."""

    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Conv1d(2, 8, 3), nn.Linear(8, 3)

    def forward(self, x):
        z = self.first(x)
        z = torch.maximum(z[:, :4], z[:, 4:])
        return self.last(torch.cat([z.amax(-1), z.sum(2)], 1))


@pytest.mark.parametrize("opset", [11, 18])
def test_maxima_and_sums_over_axes(opset):
    torch.manual_seed(0)
    network, x = Reducing().eval(), torch.randn(40, 2, 6)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (x[:1],), "model.onnx", dynamo=False, opset_version=opset)
    scores, x = network(x).detach().numpy(), x.numpy()
    options = [*threat("inf", 0.1), "--witnesses", "witnesses.npz"]
    report = run("risk", "model.onnx", save(x, y := scores.argmax(1)), *options)
    assert_agrees(report, scores, y)
    assert_replays(report, "model.onnx", x, y, "inf")
    certified = np.array(report["pointwise"][0]["points"]) == "certified"
    corners = torch.tensor(x)[:, None] + 0.0999 * torch.randn(40, 500, 2, 6).sign()
    chosen = network(corners.flatten(0, 1)).argmax(1).reshape(40, 500).numpy()
    assert 0 < certified.sum() < 40 and (chosen == y[:, None])[certified].all()


def test_a_model_from_keras():
    stored, y = np.load(STORED / "keras.npz"), Y[:8]
    report = run("risk", STORED / "keras.onnx", save(stored["x"], y), *threat())
    assert_agrees(report, stored["logits"], y)
    assert {"SiLU", "GELU", "GELU (tanh)", "hard swish", "Concat"} <= set(names(report))


@pytest.mark.parametrize(
    "opset,op,attributes",
    [
        (20, "Gelu", {}),
        (20, "Gelu", {"approximate": "tanh"}),
        (24, "Swish", {"alpha": 1.702}),
        (17, "HardSigmoid", {"alpha": 0.4}),
        (17, "Selu", {}),
        (17, "Selu", {"alpha": 0.5, "gamma": 3.0}),
        (10, "Clip", {"min": -0.5}),
        (10, "Clip", {"min": 0.0, "max": 0.7}),
    ],
)
def test_activations_that_are_one_operator(opset, op, attributes):
    model = spelled(lambda net, _: net.then(op, **attributes))(Net([1, 2, 2], opset)).head()
    assert_agrees(run("risk", model, save(X, Y), *threat()), logits(model, X), Y)


def test_a_gelu_keeps_the_constants_of_its_file():
    """They are far from the usual ones here, and the multiple is not ½."""

    def gelu(net, z):
        net.node("Erf", net.node("Mul", z, number(1.9)))
        net.then("Add", number(1)).then("Mul", z).then("Div", number(-4))

    model = spelled(gelu)(Net([1, 2, 2])).head()
    assert_agrees(run("risk", model, save(X, Y), *threat()), logits(model, X), Y)


def shifted(net, z):
    net.node("Mul", z, net.node("Sigmoid", net.node("Add", z, number(0.001))))


def crossed(net, z):
    net.node("Mul", z, net.node("Sigmoid", net.node("Gather", z, np.arange(8)[::-1], axis=1)))


def truncated(net, z):
    net.node("Erf", z)
    net.then("Cast", to=TensorProto.INT32).then("Add", number(1)).then("Mul", z)


def falling(net, z):
    net.node("Mul", z, net.node("Sigmoid", net.node("Neg", z)))


@pytest.mark.parametrize("activate", [shifted, crossed, truncated, falling])
def test_what_only_resembles_a_gate_is_refused(activate):
    net = Net([8])
    activate(net, "x")
    assert "only as part of SiLU" in refusal("inspect", net.save())
    assert "only as part of SiLU" in refusal("inspect", net.then("Relu").save())


@pytest.mark.parametrize("kind", [TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE])
@pytest.mark.parametrize("raw", [True, False])
def test_weights_of_other_precisions_are_analysed_as_stored(kind, raw):
    net = widen(Net([1, 2, 2]))
    SPELLINGS["gelu-erf"](net, net.last)
    single, other = onnx.load(net.head()), onnx.load("model.onnx")
    other.graph.input[0].type.tensor_type.elem_type = kind
    for ours, theirs in zip(single.graph.initializer, other.graph.initializer, strict=True):
        values = numpy_helper.to_array(ours).astype(onnx.helper.tensor_dtype_to_np_dtype(kind))
        ours.CopyFrom(numpy_helper.from_array(np.float32(values), ours.name))
        stored = values.tobytes() if raw else values
        theirs.CopyFrom(onnx.helper.make_tensor(ours.name, kind, values.shape, stored, raw))
    onnx.save(other, "model.onnx")
    report = run("risk", "model.onnx", save(X, Y), *threat())
    assert_agrees(report, logits(single, X), Y)
    assert any("16-bit" in note for note in report["notes"]) == (kind != TensorProto.DOUBLE)


def test_concat_with_a_constant():
    net = Net([1, 2, 2], batch=1)
    net.node("Concat", net.random(1, 1, 1, 2), "x", net.node("Relu", "x"), axis=2)
    model = net.head()
    assert_agrees(run("risk", model, save(X, Y), *threat()), logits(model, X), Y)
