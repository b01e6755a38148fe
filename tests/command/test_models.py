"""Reading ONNX files, with onnxruntime as the reference."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from networks import widen
from support import (
    DIGITS,
    Net,
    assert_agrees,
    assert_replays,
    call,
    digits,
    ints,
    linear,
    logits,
    refusal,
    run,
    save,
    threat,
)

RNG = np.random.default_rng(0)
X = RNG.random((20, 1, 2, 2), np.float32)
Y = RNG.integers(3, size=20)


def check(model, x=X, y=Y, scores=None):
    report = run("risk", model, save(x, y), *threat())
    assert_agrees(report, logits(model, x) if scores is None else scores, y)
    return report


@pytest.mark.parametrize("opset", [9, 10, 11, 12, 13, 18, 19, 22, 24])
def test_attributes_that_became_inputs(opset):
    net = widen(Net([1, 2, 2], opset))
    pads = [0, 0, 1, 0, 0, 0, 0, 1]
    net.then("Pad", ints(*pads)) if opset >= 11 else net.then("Pad", pads=pads, value=0.5)
    cut = {"starts": [1], "ends": [99], "axes": [2]}
    net.then("Slice", ints(1), ints(99), ints(2)) if opset >= 10 else net.then("Slice", **cut)
    for op, since in [("Unsqueeze", 13), ("Squeeze", 13), ("ReduceMean", 18)]:
        net.then(op, ints(2)) if opset >= since else net.then(op, axes=[2])
    check(net.then("Dropout").head())


@pytest.mark.parametrize("batch", [1, 64])
def test_a_batch_size_baked_into_a_reshape(batch):
    def model(batch, size):
        net = widen(Net([1, 2, 2], batch=batch)).then("Reshape", ints(size, 100))
        return net.then("Gemm", net.random(100, 3))

    check(model(batch, batch).save(), scores=logits(model("n", -1).proto(), X))


@pytest.mark.parametrize("head,classes", [("Softmax", 3), ("LogSoftmax", 3), ("Sigmoid", 1)])
def test_the_logits_beneath_a_final_softmax_are_analysed(head, classes):
    net = widen(Net([1, 2, 2])).then("Flatten")
    net.then("Gemm", net.random(100, classes) * 30)
    scores, y = logits(net.proto(), X), Y % 2
    report = check(net.then(head).save(), y=y, scores=scores)
    assert report["model"]["head"] == head and any(head in note for note in report["notes"])


def test_a_softmax_elsewhere_is_refused():
    inside = Net([4]).then("Softmax").then("Relu").save()
    assert "only at the end" in refusal("inspect", inside)
    assert "all the classes" in refusal("inspect", Net([2, 2]).then("Softmax", axis=1).save())


def test_every_unsupported_node_is_named_at_load():
    message = refusal("inspect", Net([4]).then("Cos").then("Relu").then("Sin").then("Cos").save())
    assert all(word in message for word in ["model.onnx", "Cos", "Sin", "v0", "v2", "v3"])


def test_training_mode_is_refused():
    ones = np.ones(4, np.float32)
    norm = Net([4]).then("BatchNormalization", ones, ones, ones, ones, training_mode=1).save()
    assert "training mode" in refusal("inspect", norm)
    dropout = Net([4]).then("Dropout", np.array(0.5, np.float32), np.array(True)).save()
    assert "training mode" in refusal("inspect", dropout)


def test_external_data_comes_only_from_the_models_folder():
    Path("inner").mkdir()
    net = widen(Net([1, 2, 2])).then("Flatten")
    net.then("Gemm", net.random(100, 3))
    options = {"save_as_external_data": True, "location": "weights.data", "size_threshold": 0}
    report = check(net.save("inner/model.onnx", **options))
    assert [file["name"] for file in report["model"]["files"]] == ["model.onnx", "weights.data"]

    Path("inner/weights.data").rename("weights.data")
    assert "weights.data" in refusal("inspect", "inner/model.onnx")
    Path("inner/weights.data").symlink_to("../weights.data")
    assert "inside the model's folder" in refusal("inspect", "inner/model.onnx")
    model = onnx.load("inner/model.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = "../weights.data"
    Path("inner/model.onnx").write_bytes(model.SerializeToString())
    assert "inside the model's folder" in refusal("inspect", "inner/model.onnx")


def test_eps_is_in_the_units_of_the_data():
    model, data = linear([[1.0]], [0.0]), save([[12.0]], [1])
    options = ["--mean", "10", "--std", "4", *threat("inf", [1.9, 2.1])]
    verdicts = [entry["points"] for entry in run("risk", model, data, *options)["pointwise"]]
    assert verdicts == [["certified"], ["attacked"]]


def test_normalisation_for_each_channel():
    x, mean, std = RNG.random((9, 3, 2, 2), np.float32), [0.1, 0.5, 0.9], [1, 2, 0.5]
    model = Net([3, 2, 2]).head()
    scores = logits(model, (x - np.reshape(mean, (3, 1, 1))) / np.reshape(std, (3, 1, 1)))
    options = ["--mean", "0.1,0.5,0.9", "--std", "1,2,0.5", *threat()]
    assert_agrees(run("risk", model, save(x, Y[:9]), *options), scores, Y[:9])


@pytest.mark.parametrize("weight", [np.nan, np.inf])
def test_weights_that_are_not_finite_are_refused(weight):
    assert "finite" in refusal("inspect", linear([[1, weight]], [0]))


def test_overflow_certifies_nothing():
    net = Net([2])
    for _ in range(12):
        net.then("MatMul", np.float32([[1e30, 2e30], [3e30, 1e30]])).then("Relu")
    report = run(
        "report", net.save(), save([[1.0, 2.0]], [0]), *threat("2", 0.1), "--html", "a.html"
    )
    assert report["pointwise"][0]["points"] == ["undecided"]
    assert report["wasserstein"][0]["empirical"] == {"lower": 0, "upper": 1}
    corollary = next(bound for bound in report["bounds"] if bound["name"] == "tu-corollary-2")
    assert corollary["value"] is None and corollary["log10_value"] > 360


def test_a_tie_is_an_error():
    x = np.float32([[0.3, 0.3], [0.3, 0.1]])
    assert (
        run("risk", linear(np.eye(2), [0, 0]), save(x, [0, 0]), *threat())["clean"]["errors"] == 1
    )
    twins = linear([[0.1, 0.7], [0.1, 0.7]], [0.3, 0.3])
    assert run("risk", twins, save(x, [0, 1]), *threat())["clean"] == {"errors": 2, "undecided": 0}


def test_a_zero_gradient_hides_no_error():
    """The one hidden unit is off at the example, and turns on within the ball."""
    net = Net([2]).then("Gemm", np.float32([[1], [1]]), np.float32([-1.5])).then("Relu")
    model = net.then("Gemm", np.float32([[-10]]), np.float32([1])).save()
    x, y = np.float32([[0.5, 0.5]]), np.array([1])
    options = [*threat("inf", 0.4), "--side", "lower", "--witnesses", "witnesses.npz"]
    report = run("risk", model, save(x, y), *options)
    assert report["pointwise"][0]["points"] == ["attacked"]
    assert_replays(report, model, x, y, "inf")


@pytest.mark.parametrize("depth", [25, 100])
def test_a_very_deep_network_still_has_its_clean_margins(depth):
    net = Net([30])
    for _ in range(depth):
        net.then("MatMul", net.random(30, 30) / np.float32(15**0.5)).then("Relu")
    model, x = net.head(), RNG.normal(size=(20, 30)).astype(np.float32)
    assert check(model, x)["clean"]["undecided"] == 0


def test_damaged_files_never_panic():
    original = Path(widen(Net([1, 2, 2])).then("MaxPool", kernel_shape=[2, 2]).head()).read_bytes()
    rng = np.random.default_rng(1)
    for _ in range(150):
        damaged = bytearray(original)
        damaged[rng.integers(min(400, len(damaged)))] = rng.integers(256)
        Path("damaged.onnx").write_bytes(damaged)
        assert call("inspect", "damaged.onnx").returncode in (0, 2)
    Path("model.pt").write_bytes(b"PK\x03\x04")
    assert "export" in refusal("inspect", "model.pt")
    assert "limit" in refusal("inspect", Net([10**6, 10**6]).then("Relu").save())


def test_inspect_shows_layers_and_norms():
    layers = run("inspect", DIGITS / "model.onnx")["model"]["layers"]
    stored = onnx.load(DIGITS / "model.onnx").graph.initializer
    matrices = [np.float64(onnx.numpy_helper.to_array(t)) for t in stored if len(t.dims) == 2]
    norms = [layer["norms"][0] for layer in layers if layer["name"] == "dense"]
    for matrix, found in zip(matrices, norms, strict=True):
        assert 1 <= found["spectral"] / np.linalg.norm(matrix, 2) < 1 + 1e-8
        assert 1 <= found["frobenius"] / np.linalg.norm(matrix) < 1 + 1e-8
    assert "ReLU" in call("inspect", DIGITS / "model.onnx").stdout
    check(DIGITS / "model.onnx", *digits())
