"""Each bound against its formula, written again in numpy."""

import numpy as np
import onnx
import pytest
from networks import build
from scipy.integrate import quad
from scipy.special import ndtr
from scipy.stats import beta
from support import DIGITS, Net, digits, linear, logits, losses, margins, run, save, threat

ROOT_PI = np.pi**0.5


def entry(report, name, as_printed=True):
    return next(b for b in report["bounds"] if (b["name"], b["as_printed"]) == (name, as_printed))


def assert_terms(found, n, **expected):
    assert found["terms"] == pytest.approx(expected, rel=1e-3)
    assert found["value"] == pytest.approx(sum(found["terms"].values()))
    assert found["n"] == n


def grid(value):
    """The grid point above a value, and the logarithm of its price."""
    k = np.ceil(4 * np.log2(value))
    j = 2 * k if k > 0 else 1 - 2 * k
    return 2 ** (k / 4), np.log(j * (j + 1))


def test_corollary_1_and_its_relatives():
    rng, n, d, eps = np.random.default_rng(0), 400, 5, 0.02
    w, bias, x = rng.normal(size=d), 0.3, np.float32(rng.uniform(-1, 1, (n, d)))
    y = np.where(x @ w + bias + rng.normal(size=n) / 3 > 0, 1, -1)
    report = run("bound", linear([w], [bias]), save(x, y), *threat("inf", eps), "--domain", "-1,1")
    margin, eps_b = y * (x @ w + bias), eps * d**0.5
    hinge, norm, r = (
        np.maximum(1 - margin, 0).mean(),
        np.linalg.norm(w),
        np.linalg.norm(x, axis=1).max(),
    )
    printed, top = max(2 * margin.max(), norm), 1 + norm * r
    assert_terms(
        entry(report, "tu-corollary-1"),
        n,
        empirical=hinge,
        adversary=printed * eps_b,
        covering=144 * norm * r * (d / n) ** 0.5,
        lambda_range=12 * ROOT_PI * min(printed, top / eps_b) * (2 * r + 1) / n**0.5,
        confidence=top * (np.log(20) / 2 / n) ** 0.5,
    )

    (big, price), radius = grid(np.hypot(norm, bias)), (d + 1) ** 0.5
    top, exact = 1 + big * radius, max(norm, np.minimum(2 * margin, 1 + margin).max())
    assert report["lambda_plus"]["upper"] == pytest.approx(exact, rel=1e-5)
    entropy = 2 * big * radius * (d + 1) ** 0.5 * quad(lambda s: np.log(1 + 2 / s) ** 0.5, 0, 1)[0]
    shared = {
        "covering": 24 * entropy / n**0.5,
        "confidence": top * ((np.log(20) + price) / 2 / n) ** 0.5,
    }
    spread = 12 * ROOT_PI * max(big, min(2 * big * radius, top)) * (2 * radius + 1) / n**0.5
    fourth = entry(report, "tu-theorem-1-4", False)
    assert fourth["terms"]["covering"] >= shared["covering"]
    shared["covering"] *= 1.001
    assert_terms(fourth, n, empirical=hinge, adversary=exact * eps_b, lambda_range=spread, **shared)
    chain = ["contraction", "tu-theorem-1-3", "tu-theorem-1-4", "tu-corollary-1"]
    values = [entry(report, name, False)["value"] for name in chain]
    assert values == sorted(values) and fourth["guarantee"]
    assert entry(report, "tu-lemma-5", False)["value"] == pytest.approx(
        (shared["covering"] + spread) / 2, 1e-3
    )
    assert entry(report, "tu-lemma-6", False)["value"] == pytest.approx(values[1])

    dual, second = grid(np.abs(w).sum())
    rademacher = entry(report, "linear-rademacher", False)
    assert_terms(
        rademacher,
        n,
        empirical=np.clip(1 - margin + eps * np.abs(w).sum(), 0, 1).mean(),
        complexity=2 * big * ((x**2).sum() + n) ** 0.5 / n,
        adversary=eps * dual / n**0.5,
        confidence=3 * ((np.log(40) + price + second + np.log(2)) / 2 / n) ** 0.5,
    )
    room = 1 - rademacher["terms"]["empirical"]
    assert rademacher["nonvacuous_n"] == pytest.approx(
        n * ((rademacher["value"] - 1) / room + 1) ** 2, abs=1
    )


def test_corollary_2_and_bartlett_as_printed():
    (x, y), model, gamma, n = digits(), DIGITS / "model.onnx", 2, 600
    report = run("bound", model, save(x, y), *threat("2", 1.5), "--gamma", gamma)
    stored = [onnx.numpy_helper.to_array(t) for t in onnx.load(model).graph.initializer]
    # The model begins with a shift and a scale, which together are a layer.
    matrices = [stored[1].item() * np.eye(64), *(np.float64(m) for m in stored if m.ndim == 2)]
    s, b = (np.array([np.linalg.norm(m, order) for m in matrices]) for order in (2, "fro"))
    scores, lengths = logits(model, x), np.linalg.norm(x.reshape(n, -1), axis=1)
    product, radius = s.prod(), lengths.max()
    printed = max(2 * product, (margins(scores, y) + np.ptp(scores, axis=1)).max()) / gamma
    ramp = losses(scores / gamma, y, "ramp").mean()
    assert_terms(
        entry(report, "tu-corollary-2"),
        n,
        empirical=ramp,
        adversary=printed * 1.5,
        covering=288 / gamma / n**0.5 * product * radius * 64 * np.sqrt(b / s).sum() ** 2,
        lambda_range=12 * ROOT_PI / 1.5 * (2 * radius + 1) / n**0.5,
        confidence=(np.log(20) / 2 / n) ** 0.5,
    )
    rows = np.array([np.linalg.norm(matrix, axis=1).sum() for matrix in matrices])
    complexity = product * ((rows / s) ** (2 / 3)).sum() ** 1.5 * np.log(2 * 64**2) ** 0.5
    assert_terms(
        entry(report, "bartlett-foster-telgarsky"),
        n,
        empirical=ramp,
        discretisation=8 / n,
        covering=72 * np.linalg.norm(lengths) * complexity * np.log(n) / gamma / n,
        confidence=3 * (np.log(40) / 2 / n) ** 0.5,
    )
    unbounded = entry(report, "tu-corollary-2", False)
    assert (
        unbounded["value"] is None
        and not unbounded["guarantee"]
        and "--domain" in unbounded["reason"]
    )


def test_a_guarantee_covers_the_biases():
    """The printed bound ignores biases, however large. The guarantee's matrices hold them."""
    net = Net([2]).then("Gemm", np.eye(2, dtype="f"), np.float32([300, 400])).then("Relu")
    model = net.then("Gemm", np.eye(2, dtype="f")).save()
    report = run("bound", model, save([[0.5, 0.5]], [1]), *threat("2", 0.1), "--domain", "0,1")
    printed, sure = (
        entry(report, "tu-corollary-2", flag)["terms"]["covering"] for flag in (True, False)
    )
    assert sure >= 288 * 500 * 3**0.5 * 3 * 4 > 100 * printed


def test_a_residual_network_is_not_covered():
    data = save(np.zeros((2, 1, 2, 2)), [0, 1])
    report = run("bound", build("residual"), data, *threat("2", 0.1), "--domain", "0,1")
    assert all(bound["value"] is None and bound["reason"] for bound in report["bounds"])
    assert "residual" in entry(report, "tu-corollary-2")["reason"]
    assert report["lambda_plus"]["upper"] is not None and report["lambda_plus"]["published"] is None


def test_rows_seen_in_training_are_undecided_for_the_population():
    x, y = digits()
    inputs = [
        DIGITS / "model.onnx",
        save(x[:200], y[:200]),
        *threat("inf", 0.5),
        "--domain",
        "0,16",
    ]
    fresh = run("report", *inputs)
    seen = run("report", *inputs, "--train-data", save(x[170:300], y[170:300], "train.npz"))
    assert seen["run"]["seen_in_training"] == 30 and seen["lambda_plus"]["sample"] == "training"
    assert entry(seen, "tu-corollary-2")["n"] == 130
    for report, known in [(fresh, 200), (seen, 170)]:
        found = report["pointwise"][0]
        points = found["points"][:known]
        fewest, most = points.count("attacked"), 200 - points.count("certified")
        limits = beta.ppf(0.025, fewest, 201 - fewest), beta.ppf(0.975, most + 1, 200 - most)
        assert 0 <= limits[0] - found["population"]["lower"] < 1e-9
        assert 0 <= found["population"]["upper"] - limits[1] < 1e-9
    for narrow, wide in zip(fresh["wasserstein"], seen["wasserstein"], strict=True):
        assert narrow["empirical"] == wide["empirical"]
        assert wide["population"]["upper"] >= min(1, narrow["empirical"]["upper"] + 0.15)
        assert wide["population"]["lower"] < narrow["population"]["lower"]


@pytest.mark.parametrize(
    "op,function",
    [("Gelu", lambda z: z * ndtr(z)), ("HardSwish", lambda z: z * np.clip(z / 6 + 0.5, 0, 1))],
)
def test_a_gates_steepest_slope_multiplies_the_bounds(op, function):
    def bound(op):
        net = Net([4], opset=20)
        net.then("MatMul", net.random(4, 5)).then(op).then("MatMul", net.random(5, 3))
        data = save(np.random.default_rng(0).random((6, 4)), np.arange(6) % 3)
        return run("bound", net.save(), data, *threat("2", 0.1), "--domain", "0,1")

    z = np.linspace(-5, 5, 100_001)
    steepest = np.max(np.diff(function(z)) / np.diff(z))
    gated, plain = bound(op), bound("Relu")
    for printed in (True, False):
        ours, theirs = (entry(one, "tu-corollary-2", printed)["terms"] for one in (gated, plain))
        assert 0 <= ours["covering"] / theirs["covering"] - steepest < 1e-4
