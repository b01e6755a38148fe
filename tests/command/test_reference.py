"""Networks trained by others, against the peers' results on them."""

import gzip

import numpy as np
import pytest
from support import assert_agrees, assert_replays, logits, run, save, session, threat

CASES = [
    ("mnist-net_256x2", "inf", 0.03),
    ("mnist-net_256x6", "inf", 0.015),
    ("mnist_a_adv", "inf", 0.1),
    ("kw_mnist", "inf", 0.1),
    ("mnist-net_256x2", "2", 0.3),
]


def mnist(shared, part="t10k"):
    def read(name, offset):
        raw = gzip.decompress((shared / f"data/mnist/{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(raw, np.uint8, offset=offset)

    return read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8).astype(int)


def inputs(shared, network):
    images, labels = (
        shared / f"data/mnist/t10k-{name}-ubyte.gz" for name in ("images-idx3", "labels-idx1")
    )
    return [shared / f"models/{network}.onnx", images, "--labels", labels, "--first", 1000]


def table(shared, name):
    return np.genfromtxt(shared / f"reference/{name}.csv", delimiter=",", names=True)


def test_every_model_agrees_with_onnxruntime(shared):
    rng, models = np.random.default_rng(0), sorted((shared / "models").glob("*.onnx"))
    assert models
    for model in models:
        x = rng.random((30, *session(model).get_inputs()[0].shape[1:]), np.float32)
        y = np.arange(30) % 10
        options = [*threat("inf", 0.002), "--domain", "0,1", "--witnesses", "witnesses.npz"]
        report = run("risk", model, save(x, y), *options)
        assert_agrees(report, logits(model, x), y)
        assert_replays(report, model, x, y, "inf", (0, 1))


@pytest.mark.parametrize("network,norm,eps", CASES)
def test_sound_and_at_least_as_tight_as_the_peers(shared, network, norm, eps):
    peers, given = (
        table(shared, f"{network}.l{norm}.{eps}"),
        [*inputs(shared, network), *threat(norm, eps)],
    )
    report = run("risk", *given, "--witnesses", "witnesses.npz")
    points = np.array(report["pointwise"][0]["points"])
    best = peers["alpha_crown_margin" if norm == "inf" else "crown_margin"]
    assert not (peers["apgd_found"][points == "certified"]).any()
    assert not (best[points == "attacked"] > 1e-4).any()
    assert (points == "attacked").sum() >= peers["apgd_found"].sum()
    assert report["clean"]["errors"] == (peers["clean_margin"] <= 0).sum()
    fast = run("risk", *given, "--side", "upper", "--effort", "fast")["pointwise"][0]
    assert fast["certified"] >= (peers["crown_margin"] > 0).sum()
    x, y = mnist(shared)
    assert_replays(report, given[0], np.float32(x) / 255, y, norm, (0, 1))


@pytest.mark.parametrize(
    "network,baseline",
    [
        (
            "mnist-net_256x2",
            {0.005: [(0.273, 0.356), (0.140, 0.193)], 0.01: [(0.422, 0.567), (0.258, 0.393)]},
        ),
        (
            "kw_mnist",
            {0.03: [(0.261, 0.300), (0.104, 0.123)], 0.1: [(0.689, 0.841), (0.501, 0.705)]},
        ),
    ],
)
def test_wasserstein_brackets_overlap_the_baselines_and_are_no_wider(shared, network, baseline):
    report = run("wasserstein", *inputs(shared, network), *threat("inf", list(baseline)))
    for entry in report["wasserstein"]:
        lower, upper = baseline[entry["eps"]][entry["order"] - 1]
        found = entry["empirical"]
        assert found["lower"] <= upper and lower <= found["upper"] <= found["lower"] + upper - lower
    for profile, row in zip(
        report["profiles"][0]["points"], table(shared, f"{network}.linf.radii"), strict=True
    ):
        assert (profile["certified"] or 0) <= np.nan_to_num(row["witness_radius"], nan=9) + 1e-6
        assert profile["attacked"] is None or profile["attacked"] >= row["certified_radius"] - 1e-6


@pytest.mark.parametrize("network", ["mnist-net_256x2", "kw_mnist"])
def test_lambda_plus_is_within_a_factor_of_two(shared, network):
    found = run("bound", *inputs(shared, network), *threat("2", 0.01))["lambda_plus"]
    assert found["upper"] <= 2 * found["lower"]


@pytest.mark.parametrize(
    "network,norms,eclipse,covering",
    [
        ("mnist-net_256x2", [31.04986, 18.32291, 1.47517], 680.5, 2.6e8),
        (
            "mnist-net_256x6",
            [18.79819, 13.82396, 16.37029, 14.20934, 11.78359, 12.35823, 1.77776],
            6.605e6,
            3.2e13,
        ),
    ],
)
def test_norms_and_the_covering_term(shared, network, norms, eclipse, covering):
    x, y = mnist(shared, "train")
    longest = np.argmax(np.linalg.norm(np.float32(x.reshape(len(x), -1)), axis=1))
    data = save(x[[longest]], y[[longest]])
    report = run("bound", shared / f"models/{network}.onnx", data, *threat("2", 0.3))
    found = [layer["norms"][0]["spectral"] for layer in report["model"]["layers"] if layer["norms"]]
    assert found == pytest.approx(norms, abs=1e-5)
    assert report["model"]["margin_lipschitz"] <= eclipse
    assert report["lambda_plus"]["published"] == pytest.approx(2 * np.prod(norms), rel=1e-5)
    assert report["bounds"][0]["terms"]["covering"] / len(x) ** 0.5 == pytest.approx(
        covering, rel=0.02
    )


@pytest.mark.parametrize("n,expected", [(1000, 6.028371093751), (4000, 5.365324718686)])
def test_distance_matches_pot(shared, n, expected):
    x, _ = mnist(shared, "train")
    np.save("a.npy", x[:n])
    np.save("b.npy", x[n : 2 * n])
    assert run("distance", "a.npy", "b.npy", "--norm", 2)["distance"] == pytest.approx(
        expected, abs=1e-9
    )


def test_the_work_stays_finite_where_every_upper_end_is_one(shared):
    options = ["--norm", "inf", "--eps", 0.04, "--first", 30]
    report = run("wasserstein", *inputs(shared, "mnist-net_256x2")[:-2], *options)
    attacked = report["pointwise"][0]["empirical"]["lower"]
    assert all(attacked < ball["empirical"]["lower"] for ball in report["wasserstein"])
    assert all(ball["empirical"]["upper"] > 0.999 for ball in report["wasserstein"])
