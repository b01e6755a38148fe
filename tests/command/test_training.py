"""Training as a user meets it: data, architectures, files, interruptions and mistakes."""

import csv
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from networks import NETWORKS, build
from sklearn.datasets import load_wine
from support import DIGITS, Net, assert_agrees, logits, refusal, run, save, threat
from training import attempt, command, metadata, stored, train, weights

DIGITS_RUN = [DIGITS / "train.npz", "--domain 0,16 --norm inf --eps 1"]
STORED = Path(__file__).parent / "stored"

# The operators that the analysis reads but fine-tuning does not.
UNTRAINABLE = {
    "average": "AveragePool",
    "average-ceil": "AveragePool",
    "pad-value": "Pad",
    "pad-reflect": "Pad",
    "pad-edge": "Pad",
    "channels-last": "MatMul",
    "shape-arithmetic": "Slice",
    "silu": "Mul",
    "gelu-erf": "Erf",
    "gelu-tanh": "Pow",
    "hard-swish": "HardSwish",
    "clip": "Clip",
    "clip-from-zero": "Clip",
    "concat": "Concat",
}


def blobs(shape, classes=3, rows=90):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    x = rng.random([classes, *shape])[y] + 0.1 * rng.normal(size=[rows, *shape])
    return np.float32(x.clip(0, 1)), y


@pytest.mark.parametrize(
    "shape,options",
    [
        ([5], "--method erm"),
        ([1], "--method erm --arch linear"),
        ([9, 9], "--method wrm --steps 2"),
        ([3, 8, 10], "--method fgsm --arch c4p1,max2,c4k2,avg2,8:leaky-relu"),
        ([10, 8, 3], "--method pgd --steps 2 --precision bfloat16"),
        ([36], "--method ibp --arch c4k3s2,8:tanh"),
    ],
)
def test_the_model_is_plain_onnx_that_has_learned(shape, options):
    x, y = blobs(shape, classes=2 if len(shape) == 1 else 3)
    train(save(x, y), options, "--epochs 60 --batch 16 --lr 0.02", *threat("inf", 0.02))
    onnx.checker.check_model("out.onnx", full_check=True)
    assert {node.domain for node in onnx.load("out.onnx").graph.node} == {""}
    scores, report = logits("out.onnx", x), run("risk", "out.onnx", "data.npz", *threat())
    assert_agrees(report, scores, y)
    assert (scores.argmax(1) == y).mean() > 0.9
    assert sorted(path.name for path in Path().iterdir()) == ["data.npz", "out.onnx"]


def test_the_papers_cnn_has_its_size_and_first_weights():
    x, y = blobs([28, 28], classes=10, rows=10)
    record = train(save(x, y), "--method erm --arch paper --epochs 1 --lr 1e-30")
    assert record["parameters"] == 710_218
    assert [n.op_type for n in onnx.load("out.onnx").graph.node].count("Conv") == 3
    for matrix in weights()[::2]:
        np.testing.assert_allclose(np.linalg.norm(matrix.reshape(len(matrix), -1), axis=1), 1, 1e-5)


@pytest.mark.parametrize("method", ["erm --epochs 100", "svm"])
def test_a_table_with_text_labels_and_wild_scales(method):
    x, y = load_wine(return_X_y=True)
    names = np.array(["rosé", "red", "white"])[y]
    with open("wine.csv", "w", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [[*range(13), "kind"], *([*r, n] for r, n in zip(x, names, strict=True))]
        )
    record = train("wine.csv --label-column kind --validation 0.25 --method", method)
    assert record["candidates"][0]["clean_error"] < 0.1
    assert np.bincount(y[record["validation_rows"]]).tolist() == [15, 18, 12]
    assert metadata()["riskbound.classes"] == ["red", "rosé", "white"]
    report = run("report", "out.onnx", "wine.csv", "--label-column", "kind", *threat("2", 0.01))
    assert report["clean"]["errors"] < 6


@pytest.mark.parametrize("name", NETWORKS)
def test_fine_tuning_starts_from_the_same_function(name):
    model, (x, y) = build(name), blobs([1, 2, 2])
    options = [
        save(x, y),
        "--init",
        model,
        "--method mtl-ibp --epochs 1 --lr 1e-30",
        *threat("inf", 0.01),
    ]
    if name in UNTRAINABLE:
        done = attempt(*options)
        assert done.returncode == 2 and f"{model}: {UNTRAINABLE[name]} node" in done.stderr
        return
    record, scores = train(*options, "--validation 0.5"), logits(model, x)
    onnx.checker.check_model("out.onnx", full_check=True)
    np.testing.assert_allclose(
        logits("out.onnx", x), scores, atol=1e-4 * max(1, np.abs(scores).max())
    )
    last = record["epochs"][0]
    assert last["clean_error"] == pytest.approx(
        (scores.argmax(1) != y)[record["validation_rows"]].mean()
    )
    assert last["clean_error"] <= last["attacked_error"] <= last["bound_error"]


def test_fine_tuning_a_one_logit_model_beneath_its_sigmoid():
    net, (x, y) = Net([4], batch=1), blobs([4], classes=2)
    model = net.then("Gemm", net.random(4, 6)).then("Relu").then("MatMul", net.random(6, 1))
    options = "--method lipschitz --epochs 60 --lr 0.05"
    train(save(x, 2 * y - 1), "--init", model.then("Sigmoid").save(), options, *threat("2", 0.05))
    assert run("risk", "out.onnx", "data.npz", *threat("2", 0.05))["pointwise"][0]["certified"] > 80


@pytest.mark.parametrize("name", ["resnet_2b", "cifar10_small", "Convnet_maxpool", "kw_mnist"])
def test_fine_tuning_networks_by_others(shared, name):
    model = shared / "models" / f"{name}.onnx"
    x, y = blobs(
        [d.dim_value for d in onnx.load(model).graph.input[0].type.tensor_type.shape.dim[1:]],
        10,
        10,
    )
    train(save(x, y), "--init", model, "--method fgsm --epochs 1 --lr 1e-30", *threat("inf", 0.01))
    assert_agrees(run("risk", model, "data.npz", *threat()), logits("out.onnx", x), y, 1e-4)


@pytest.mark.parametrize("eps,limit", [(0.1, 0.05), (0.3, 0.12)])
def test_the_certified_examples_certify(shared, eps, limit):
    model, mnist = DIGITS.parent / "mnist" / f"linf-{eps}.onnx", shared / "data" / "mnist"
    data = [mnist / "t10k-images-idx3-ubyte.gz", "--labels", mnist / "t10k-labels-idx1-ubyte.gz"]
    report = run("risk", model, *data, "--sample", 1000, "--effort", "fast", *threat("inf", eps))
    assert report["pointwise"][0]["empirical"]["upper"] < limit
    assert metadata(model)["riskbound.recipe"]["eps"] == eps


def test_the_seed_alone_decides_the_file_and_it_holds_no_path():
    options = [*DIGITS_RUN, "--method pgd --steps 2 --epochs 2 --schedule step --metrics m.csv"]
    for out, seed in [("a.onnx", 1), ("b.onnx", 1), ("c.onnx", 2)]:
        record = train(*options, "--seed", seed, out=out)
    a, b, c = (Path(f"{name}.onnx").read_bytes() for name in "abc")
    assert a == b and weights("a.onnx")[0].tobytes() not in c and str(DIGITS).encode() not in a
    recipe = metadata("c.onnx")["riskbound.recipe"]
    assert recipe == record["recipe"] and (recipe["seed"], recipe["norm"]) == (2, "inf")
    assert recipe["learner"]["network"]["architecture"] == "c32k5s2p2,c32k4s2p1,128"
    with open("m.csv") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["loss"]) for row in rows] == [epoch["loss"] for epoch in record["epochs"]]
    assert [float(row["learning_rate"]) for row in rows] == pytest.approx([1e-3, 1e-5])


@pytest.mark.parametrize(
    "options",
    [
        "fwdro --steps 2 --optimiser sgd --momentum 0.9 --lr 0.01 --arch 32 --epochs 12",
        "mtl-ibp --arch c4k3s2,16 --epochs 12",
        "tu --eta 0,0.01,0.1 --arch 32 --epochs 6",
    ],
)
def test_a_killed_run_resumes_to_the_same_result(options):
    options = [*DIGITS_RUN, "--batch 32 --method", options]
    whole, checkpoint = train(*options, out="whole.onnx"), Path("out.checkpoint.onnx")
    with subprocess.Popen(command(*options)) as process:
        while not checkpoint.exists() and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    assert checkpoint.exists() and not Path("out.onnx").exists()
    done = metadata(checkpoint)["riskbound.checkpoint"]["outcome"]["epochs"]

    other = attempt(*options, "--seed 5")
    assert other.returncode == 2 and "the seed 0, not 5" in other.stderr
    resumed = train(*options)
    assert resumed["epochs"][: len(done)] == done and len(done) < len(whole["epochs"])
    assert Path("out.onnx").read_bytes() == Path("whole.onnx").read_bytes()
    assert not checkpoint.exists()
    if "fwdro" in options[-1]:
        assert Path("out.budgets.npz").read_bytes() == Path("whole.budgets.npz").read_bytes()


STORED_RUN = [*DIGITS_RUN, "--first 40 --method fdro --arch c2k4s4,4 --batch 8 --epochs 200"]


def test_a_checkpoint_of_format_1_resumes():
    shutil.copy(STORED / "checkpoint-1.onnx", "state.onnx")
    before = metadata("state.onnx")["riskbound.checkpoint"]["outcome"]["epochs"]
    record = train(*STORED_RUN, "--checkpoint state.onnx")
    assert record["epochs"][0] == before[0] and len(record["epochs"]) == 200
    fresh = train(*STORED_RUN, out="fresh.onnx")
    losses = [[epoch["loss"] for epoch in of["epochs"][:10]] for of in (record, fresh)]
    np.testing.assert_allclose(*losses, rtol=1e-4)


def test_unusable_checkpoints_are_refused_and_kept():
    model = onnx.load(STORED / "checkpoint-1.onnx")
    whole = model.SerializeToString()
    model.metadata_props[-1].value = '{"version": 2}'
    for content, cause in [
        (whole[:-500], "not an ONNX model"),
        (model.SerializeToString(), "its format is 2"),
        ((DIGITS / "model.onnx").read_bytes(), "not a checkpoint"),
    ]:
        Path("state.onnx").write_bytes(content)
        done = attempt(*STORED_RUN, "--checkpoint state.onnx")
        assert done.returncode == 2 and cause in done.stderr and "state.onnx" in done.stderr
        assert Path("state.onnx").read_bytes() == content
    Path("state.onnx").write_bytes(whole)
    data = np.load(DIGITS / "train.npz")
    save(data["x"][::-1], data["y"][::-1], "other.npz")
    assert (
        "other examples" in attempt("other.npz", *STORED_RUN[1:], "--checkpoint state.onnx").stderr
    )
    assert (
        len(
            train(*DIGITS_RUN, "--method erm --epochs 1 --checkpoint state.onnx --restart")[
                "epochs"
            ]
        )
        == 1
    )


def test_divergence_stops_and_keeps_the_last_good_checkpoint():
    # The decay overshoots, and doubles the weights in each step.
    options = "--method erm --optimiser sgd --lr 3 --weight-decay 1 --arch linear --batch 600"
    Path("out.onnx").write_text("an earlier model")
    done = attempt(*DIGITS_RUN, options, "--metrics m.csv")
    assert (
        done.returncode == 1 and "diverged" in done.stderr and "out.checkpoint.onnx" in done.stderr
    )
    assert Path("out.onnx").read_text() == "an earlier model"
    assert all(np.isfinite(tensor).all() for tensor in stored("out.checkpoint.onnx").values())
    assert run("risk", "out.checkpoint.onnx", DIGITS / "test.csv", *threat())["n"] == 600


def test_a_model_that_learned_nothing_is_pointed_out():
    record = train(*DIGITS_RUN, "--method erm --arch 8 --epochs 3 --lr 30")
    assert "commonest class" in record["notes"][-1]


@pytest.mark.parametrize(
    "options,cause",
    [
        ("--method fgsm", "needs --norm and --eps"),
        ("--method fgsm --norm 0.5 --eps 1", "from 1 to inf"),
        ("--method fgsm --norm 2 --eps -1", "ε must be"),
        ("--method fdro --norm 2 --eps 1 --order 1", "above 1"),
        ("--method ibp --norm 2 --eps 1", "for the norm inf"),
        ("--method tu --norm 2 --eps 1 --validation 0", "needs validation rows"),
        ("--method erm --order 2", "does not take --order"),
        ("--method erm --batch 0", "batch must be"),
        ("--method erm --arch 12,c3x", "not a layer"),
        ("--method erm --arch paper", "layer 2 of paper: its kernel is larger"),
        ("--method erm --arch 99999,99999", "limit"),
        ("--method erm --domain 0,1", "train.npz: row 0"),
        ("--method erm --classes 0,1", 'row 0 has the label "2"'),
        ("--method erm --device cuda:99", "CUDA"),
        ("--method erm --metrics out.onnx", "overwrite"),
        ("--method erm --init out.onnx", "out.onnx"),
    ],
)
def test_mistakes_are_named(options, cause):
    done = attempt(DIGITS / "train.npz", options)
    assert done.returncode == 2 and cause in done.stderr, done.stderr
    assert not list(Path().iterdir())


def test_labels_that_are_not_classes_are_refused():
    x = blobs([2], rows=200)[0]
    for y, cause in [(x[:, 0], "do not look like classes"), (np.zeros(200), "two classes")]:
        assert cause in refusal("train", save(x, y), "--method", "svm", "--out", "out.onnx")


def test_the_default_build_says_how_to_get_networks():
    message = refusal("train", DIGITS / "train.npz", "--method", "erm", "--out", "out.onnx")
    assert "scripts/with-torch cargo install --path . --features torch" in message


def test_the_binary_loads_libtorch_with_cuda_and_no_system_blas():
    if not (Path(os.environ["LIBTORCH"]) / "lib" / "libtorch_cuda.so").exists():
        pytest.skip("this libtorch has no CUDA library")
    bare = {"PATH": os.environ["PATH"]}
    loaded = subprocess.check_output(["ldd", os.environ["RISKBOUND_TORCH"]], env=bare, text=True)
    assert "libtorch_cuda.so => /" in loaded and "not found" not in loaded
    assert not re.search(r"\blib(open)?blas|liblapack", loaded)
