"""Budgets, interruption, resuming, and the searches that close a bracket."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from support import Net, assert_replays, call, logits, refusal, run, save, threat

EPS = 0.05


def hard_case(count=40, features=100, width=60, depth=4):
    """A random deep network, on which no short search decides every example."""
    net, sizes = Net([features]), [features] + [width] * depth
    for inputs, outputs in zip(sizes, sizes[1:], strict=False):
        net.then("Gemm", net.random(inputs, outputs) * np.float32((2 / inputs) ** 0.5))
        net.then("Relu")
    model, x = net.head(), np.float32(net.rng.random((count, features)))
    scores = np.sort(logits(model, x))
    sure = np.argsort(scores[:, -2] - scores[:, -1])[: count // 2]
    y = logits(model, x[sure]).argmax(1)
    return model, x[sure], y, [model, save(x[sure], y), *threat("inf", [0.01, 0.02, 0.03, EPS])]


def brackets(report):
    entries = report["pointwise"] + report["wasserstein"]
    return np.array(
        [[entry["empirical"]["lower"], entry["empirical"]["upper"]] for entry in entries]
    )


def assert_within(inner, outer):
    inner, outer = brackets(inner), brackets(outer)
    assert (outer[:, 0] <= inner[:, 0] + 1e-9).all() and (inner[:, 1] <= outer[:, 1] + 1e-9).all()


def assert_overlap(first, second):
    first, second = brackets(first), brackets(second)
    assert (np.maximum(first[:, 0], second[:, 0]) <= np.minimum(first[:, 1], second[:, 1])).all()


@pytest.mark.parametrize(
    "command,options",
    [
        ("risk", []),
        ("risk", ["--side", "lower"]),
        ("wasserstein", ["--side", "upper"]),
        ("report", ["--label-cost", 1]),
        ("report", ["--loss", "ramp"]),
        ("wasserstein", ["--loss", "cross-entropy"]),
    ],
)
def test_a_budget_ends_the_run_and_shows_the_bracket_narrowing(command, options):
    _, _, _, inputs = hard_case()
    done = call(command, *inputs, *options, "--budget", 1, "--json", "r.json", "--html", "r.html")
    assert done.returncode == 0, done.stderr
    report = json.loads(Path("r.json").read_text())
    assert report["run"]["budget"] == 1 and not report["run"]["interrupted"]
    assert_overlap(report, run(command, *inputs, *options, "--effort", "fast"))
    shown = [moment for moment in report["history"] if moment["risk"] == "pointwise"]
    ends = np.array([[moment["bracket"]["lower"], -moment["bracket"]["upper"]] for moment in shown])
    assert (np.diff(ends, axis=0) >= -1e-9).all()
    assert done.stderr.count("pointwise") == len(shown)
    assert shown[-1]["bracket"] == pytest.approx(report["pointwise"][-1]["empirical"])


@pytest.mark.parametrize("command", ["risk", "report"])
def test_a_budget_too_short_for_anything_gives_a_valid_report(command):
    _, _, _, inputs = hard_case()
    report = run(command, *inputs, "--budget", "0.0001", "--html", "page.html")
    assert report["pointwise"][0]["empirical"] == {"lower": 0, "upper": 1}


def test_a_run_ends_before_its_budget_once_nothing_is_open():
    model, x, y, _ = hard_case(features=8, width=8, depth=2)
    report = run("risk", model, save(x, y), *threat("inf", 0.1), "--budget", 1000)
    assert report["pointwise"][0]["undecided"] == 0


@pytest.mark.parametrize("options", [["--budget", 250], ["--effort", "thorough"]])
def test_ctrl_c_writes_a_report_that_can_be_resumed(options):
    _, _, _, inputs = hard_case(count=400)
    words = [os.environ["RISKBOUND"], "report", *inputs, *options, "--json", "stopped.json"]
    process = subprocess.Popen(map(str, words), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    time.sleep(4)
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=30) == 130, process.stderr.read()
    stopped = json.loads(Path("stopped.json").read_text())
    assert stopped["run"]["interrupted"] and "interrupted" in stopped["notes"][-1]
    assert_within(run("report", *inputs, "--resume", "stopped.json", "--effort", "fast"), stopped)


def test_resuming_keeps_what_was_known_and_goes_on():
    model, x, y, inputs = hard_case()
    call("wasserstein", *inputs, "--effort", "fast", "--json", "fast.json")
    call("wasserstein", *inputs, "--resume", "fast.json", "--json", "standard.json")
    fast, standard = (json.loads(Path(f"{name}.json").read_text()) for name in ("fast", "standard"))
    assert_within(standard, fast)
    assert np.diff(brackets(standard)).sum() < 0.8 * np.diff(brackets(fast)).sum()
    assert standard["run"]["resumed"]["name"] == "fast.json"
    again = run("wasserstein", *inputs, "--resume", "standard.json", "--budget", "0.0001")
    np.testing.assert_allclose(brackets(again), brackets(standard), atol=1e-9)
    kept = run("risk", *inputs, "--resume", "standard.json", "--witnesses", "witnesses.npz")
    assert_replays(kept, model, x, y, "inf")


def test_only_the_same_model_data_and_threat_can_be_resumed():
    model, x, y, _ = hard_case(depth=1)
    call("risk", model, "data.npz", *threat("inf", EPS), "--json", "first.json")
    other = Net([100], seed=1).then("Relu").then("Gemm", np.ones((100, 3), np.float32))
    for cause, inputs in {
        "model file": [other.save("other.onnx"), "data.npz", *threat("inf", EPS)],
        "mean or std": [model, "data.npz", *threat("inf", EPS), "--std", 2],
        "data or label file": [model, save(x * 0.5, y, "half.npz"), *threat("inf", EPS)],
        "scale": [model, "data.npz", *threat("inf", EPS), "--scale", 2],
        "choice of rows": [model, "data.npz", *threat("inf", EPS), "--first", 5],
        "reading of the labels": [model, "data.npz", *threat("inf", EPS), "--classes", "2,0,1"],
        "norm": [model, "data.npz", *threat("2", EPS)],
        "domain": [model, "data.npz", *threat("inf", EPS), "--domain", "0,1"],
        "list of radii": [model, "data.npz", *threat("inf", 0.1)],
    }.items():
        message = refusal("risk", *inputs, "--resume", "first.json")
        assert f"first.json: cannot resume: it was made with another {cause}" in message
    same = ["risk", model, "data.npz", *threat("inf", EPS), "--resume"]
    assert "overwrite" in refusal(*same, "first.json", "--json", "first.json")
    assert "not a report" in refusal(*same, "data.npz")
    report = json.loads(Path("first.json").read_text())
    report["profiles"][0]["points"][3] |= {"certified": 2.0, "attacked": 1.0}
    Path("edited.json").write_text(json.dumps(report))
    assert "row 3 contradicts" in refusal(*same, "edited.json")


@pytest.mark.parametrize("budget", ["0", "-1", "soon", "inf", "1e300", "1e12"])
def test_a_budget_is_a_positive_number_of_seconds(budget):
    _, _, _, inputs = hard_case(depth=1)
    assert "budget" in refusal("risk", *inputs, "--budget", budget)


def test_masked_gradients_do_not_hide_errors():
    """A steep sigmoid rounds each feature to 0 or 1, and its slope is zero in float32."""
    net = Net([64])
    weights = net.random(64, 2)
    net.then("Sub", np.float32([0.5])).then("Mul", np.float32([1e5])).then("Sigmoid")
    x, y = np.float32(net.rng.choice([0.1, 0.45, 0.55, 0.9], (60, 64))), np.zeros(60, int)
    gains = weights[:, 1] - weights[:, 0]
    highest = np.where(np.abs(x - 0.5) < 0.1, gains > 0, x > 0.5) @ gains
    model = net.then("Gemm", weights, np.float32([np.median(highest), 0])).save()
    inputs = [model, save(x, y), *threat("inf", 0.1), "--side", "lower"]
    assert run("risk", *inputs, "--effort", "fast")["pointwise"][0]["attacked"] <= 3
    report = run("risk", *inputs, "--witnesses", "witnesses.npz")
    attacked = np.array(report["pointwise"][0]["points"]) == "attacked"
    assert (attacked == (highest > np.median(highest))).all()
    assert_replays(report, model, x, y, "inf")


def test_the_units_of_a_layer_share_an_l2_ball():
    """Σ|xᵢ| is at most √d within the unit ball, where each term alone can reach 1."""
    d = 100
    net = Net([d]).then("Gemm", np.float32(np.hstack([np.eye(d), -np.eye(d)]))).then("Relu")
    sums = np.float32(np.repeat([[0, 1]], 2 * d, axis=0))
    model = net.then("Gemm", sums, np.float32([1, 0])).save()
    inputs = [model, save(np.zeros((1, d), np.float32), [0]), *threat("2", [0.095, 0.105])]
    verdicts = [entry["points"] for entry in run("risk", *inputs, "--effort", "fast")["pointwise"]]
    assert verdicts[0] == ["undecided"]
    verdicts = [entry["points"] for entry in run("risk", *inputs)["pointwise"]]
    assert verdicts == [["certified"], ["attacked"]]


def test_a_lipschitz_bound_certifies_what_relaxations_cannot():
    """Rotations and ReLUs stretch nothing, so a gap falls no faster than its last weights allow."""
    net, last = Net([24]), np.float32(np.diag([1, 1, 9] + [0] * 21)[:, :3])
    for _ in range(12):
        net.then("Gemm", np.float32(np.linalg.qr(net.random(24, 24))[0])).then("Relu")
    model = net.then("Gemm", last, np.float32([3, 0, -30])).save()
    inputs = [
        model,
        save(np.zeros((1, 24), np.float32), [0]),
        *threat("2", 2.05),
        "--side",
        "upper",
    ]
    assert run("risk", *inputs, "--effort", "fast")["pointwise"][0]["points"] == ["undecided"]
    certified = run("risk", *inputs)["profiles"][0]["points"][0]["certified"]
    assert certified >= 3 / 2**0.5 * (1 - 1e-6)
