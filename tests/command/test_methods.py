"""Each method's objective and step against PyTorch, and what the papers' algorithms must keep."""

import numpy as np
import pytest
import torch
from support import DIGITS, run, save, threat
from training import Peer, train, weights

EPS = 0.05
ONE_STEP = "--domain 0,1 --epochs 1 --optimiser sgd --lr 1 --ramp 0 --clip 1e9 --precision float32"
DIGITS_RUN = [DIGITS / "train.npz", "--domain 0,16"]


def length(rows, q):
    return torch.linalg.vector_norm(rows, q, tuple(range(1, rows.dim())), keepdim=True)


def steepest(rows, q):
    powers = rows.sign() * rows.abs() ** (1 / (q - 1))
    return powers / length(powers, q)


def fgsm(peer, q):
    return (peer.x + EPS * steepest(peer.gradient(peer.x), q)).clamp(0, 1)


def ifgsm(peer, q):
    point = peer.x
    for _ in range(5):
        step = point + EPS / 2 * steepest(peer.gradient(point), q) - peer.x
        step = step.clamp(-EPS, EPS) if q == np.inf else step * (EPS / length(step, q)).clamp(max=1)
        point = (peer.x + step).clamp(0, 1)
    return point


def wrm(peer, _):
    point = peer.x
    for t in range(1, 6):
        slope = peer.gradient(point) - 2 * 3 * (point - peer.x)
        point = (point + slope / (2 * 3 * t**0.5)).clamp(0, 1)
    return point


def frank_wolfe(peer, q, p, steps):
    point = peer.x
    for t in range(steps):
        slope = peer.gradient(point)
        gains = length(slope, 1 if q == np.inf else q / (q - 1))
        radii = EPS * len(point) ** (1 / p) * steepest(gains.view(1, -1), p).view_as(gains)
        point = point + 2 / (t + 2) * ((peer.x + radii * steepest(slope, q)).clamp(0, 1) - point)
    return point


def step_once(peer, options, q):
    data = save(peer.x.float().numpy(), peer.y.numpy())
    return train(data, "--init", peer.file, ONE_STEP, *threat(q, EPS), "--method", options)


def assert_same_step(peer, record, loss):
    assert record["epochs"][0]["loss"] == pytest.approx(loss.item(), rel=1e-5)
    gradients = torch.autograd.grad(loss, peer.weights)
    for before, after, gradient in zip(peer.start, weights(), gradients, strict=True):
        np.testing.assert_allclose(before - after, gradient, atol=1e-4 * gradient.abs().max())


@pytest.mark.parametrize(
    "options,q,adversary",
    [
        ("erm", np.inf, lambda peer, _: peer.x),
        ("fgsm", np.inf, fgsm),
        ("fgsm", 3, fgsm),
        ("ifgsm --steps 5", np.inf, ifgsm),
        ("ifgsm --steps 5", 2, ifgsm),
        ("wrm --steps 5 --gamma 3", 2, wrm),
    ],
)
def test_a_pointwise_step_is_pytorchs(options, q, adversary):
    peer = Peer()
    assert_same_step(peer, step_once(peer, options, q), peer.loss(peer.logits(adversary(peer, q))))


@pytest.mark.parametrize("q,p,steps", [(np.inf, 2, 1), (1.5, 7, 1), (np.inf, 2, 5), (2, 1.5, 5)])
def test_a_step_of_algorithm_1_is_pytorchs(q, p, steps):
    peer = Peer()
    method = "fdro" if steps == 1 else f"fwdro --steps {steps}"
    record, points = step_once(peer, f"{method} --order {p}", q), frank_wolfe(peer, q, p, steps)
    assert_same_step(peer, record, peer.loss(peer.logits(points)))
    moved = length(points - peer.x, q).flatten()
    expected = EPS * moved / (moved**p).mean() ** (1 / p)
    np.testing.assert_allclose(np.load("out.budgets.npz")["eps"], expected, atol=1e-4 * EPS)


@pytest.mark.parametrize("options", ["ibp", "mtl-ibp --mix 1"])
def test_an_interval_step_is_pytorchs(options):
    peer = Peer()
    record = step_once(peer, f"{options} --inflation 1.5", np.inf)
    assert_same_step(peer, record, peer.loss(peer.interval_gaps(1.5 * EPS)))


def test_the_mixture_lies_between_an_attack_and_the_intervals():
    peer = Peer()
    mixed = "mtl-ibp --inflation 1 --steps 5 --mix"
    losses = [step_once(peer, f"{mixed} {mix}", np.inf)["epochs"][0]["loss"] for mix in (0, 0.5)]
    clean, bound = (
        peer.loss(gaps).item() for gaps in (peer.logits(peer.x), peer.interval_gaps(EPS))
    )
    assert losses[0] == step_once(peer, "pgd --steps 5", np.inf)["epochs"][0]["loss"]
    assert clean < losses[0] < losses[1] < (losses[0] + bound) / 2


def test_the_lipschitz_objectives_are_close_upper_bounds():
    peer = Peer()
    norms, gaps, last = peer.norms(), peer.gaps(peer.logits(peer.x)), peer.weights[4]
    apart = (last[None] - last[peer.y][:, None]).norm(dim=2) * norms[0] * norms[1]
    found = step_once(peer, "lipschitz --inflation 1", 2)["epochs"][0]["loss"]
    assert peer.loss(gaps + EPS * apart) <= found <= peer.loss(gaps + 1.1 * EPS * apart)

    risk = peer.loss(gaps + (gaps != 0))
    penalty = 0.5 * EPS * 7 * 2**0.5 * norms[0] * norms[1] * norms[2]
    assert_same_step(peer, step_once(peer, "tu --eta 0", np.inf), risk)
    assert (
        1 <= (step_once(peer, "tu --eta 0.5", np.inf)["epochs"][0]["loss"] - risk) / penalty < 1.1
    )


@pytest.mark.parametrize("q", ["inf", "2"])
def test_fdro_at_infinite_order_is_fgsm(q):
    options = [*DIGITS_RUN, *threat(q, 1), "--epochs 3 --arch c4s2,16"]
    train(*options, "--method fgsm", out="fgsm.onnx")
    train(*options, "--method fdro --order inf")
    for ours, theirs in zip(weights(), weights("fgsm.onnx"), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert (np.load("out.budgets.npz")["eps"] == 1).all()


@pytest.mark.parametrize(
    "options,p",
    [("fdro", 1.001), ("fdro --batch 7 --ramp 0.5", 2), ("fdro", 300), ("fwdro --steps 3", 3)],
)
def test_the_budgets_total_is_conserved_over_a_run(options, p):
    shared = [*DIGITS_RUN, *threat("inf", 2), "--epochs 4 --arch 32 --validation 0.1 --order", p]
    record, saved = train(*shared, "--method", options), np.load("out.budgets.npz")
    assert len(set(saved["index"])) == len(saved["eps"]) == 1076
    assert np.mean((saved["eps"] / 2) ** p) == pytest.approx(1, rel=1e-10)
    assert saved["eps"].min() >= 0 and saved["eps"].std() > 0.1 / p
    assert [epoch["budget"] for epoch in record["epochs"]] == pytest.approx([2] * 4, rel=1e-12)


def risk_after(method, norm, eps):
    train(*DIGITS_RUN, "--epochs 60 --arch 64,64 --lr 0.01", *threat(norm, eps), "--method", method)
    inputs = ["out.onnx", DIGITS / "test.csv", "--domain", "0,16", "--effort", "fast"]
    return run("risk", *inputs, *threat(norm, eps))


def test_interval_training_is_provably_better_than_plain():
    reports = [risk_after(method, "inf", 1.5) for method in ("erm", "ibp", "mtl-ibp")]
    plain, *certified = (report["pointwise"][0]["empirical"] for report in reports)
    assert all(risk["upper"] < plain["lower"] - 0.1 for risk in certified)


def test_lipschitz_training_makes_the_proven_constant_useful():
    def settled_by_the_constant(method):
        points = risk_after(method, "2", 3)["profiles"][0]["points"]
        reach = 3 * run("inspect", "out.onnx")["model"]["margin_lipschitz"]
        return np.mean([point["clean"]["lo"] > reach for point in points])

    assert settled_by_the_constant("lipschitz") > settled_by_the_constant("erm") + 0.1


@pytest.mark.parametrize("method,norm,eps", [("ibp", "inf", 1), ("lipschitz", "2", 3)])
def test_the_certifier_proves_what_training_bounds(method, norm, eps):
    options = [*DIGITS_RUN, *threat(norm, eps), "--arch c8k3s2p1,32 --epochs 30 --validation 0.3"]
    record = train(*options, "--method", method)
    data, rows = np.load(DIGITS / "train.npz"), record["validation_rows"]
    held_out = save(data["x"][rows], data["y"][rows])
    report = run("risk", "out.onnx", held_out, "--domain", "0,16", *threat(norm, eps))
    risk, last = report["pointwise"][0]["empirical"], record["epochs"][-1]
    assert report["clean"]["errors"] / len(rows) == pytest.approx(last["clean_error"])
    assert last["attacked_error"] - 1e-9 <= risk["upper"] <= last["bound_error"] + 1e-9
    assert last["bound_error"] < 0.5


def test_the_validation_rows_choose_eta():
    options = [*DIGITS_RUN, *threat("2", 6), "--method tu --epochs 20 --lr 0.01 --arch 32"]
    record = train(*options, "--eta 0,0.1,1")
    errors = [candidate["attacked_error"] for candidate in record["candidates"]]
    assert record["chosen"] == np.argmin(errors) == 1
    train(*options, "--eta 0.1 --validation 0.2", out="alone.onnx")
    for ours, alone in zip(weights(), weights("alone.onnx"), strict=True):
        np.testing.assert_array_equal(ours, alone)
