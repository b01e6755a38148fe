"""Every claim, held against an exhaustive grid that onnxruntime evaluates."""

import itertools

import numpy as np
import pytest
from networks import NETWORKS, build
from scipy.optimize import linprog
from support import (
    assert_agrees,
    assert_replays,
    distances,
    linear,
    logits,
    losses,
    margins,
    run,
    save,
    threat,
)

GRID = np.float32(list(itertools.product(np.linspace(0, 1, 13), repeat=4)))
SLACK = 2e-5  # onnxruntime computes in float32


def case(name, seed, classes=3, count=24):
    for attempt in itertools.count(seed):
        model = build(name, attempt, classes)
        scores = logits(model, GRID)
        if np.bincount(scores.argmax(1)).max() < 0.9 * len(GRID) and scores.std(0).max() > 0.3:
            break
    rows = np.random.default_rng(seed).choice(len(GRID), count, replace=False)
    y = scores[rows].argmax(1)
    y[0] = (y[0] + 1) % scores.shape[1]
    return model, scores, GRID[rows].reshape(-1, 1, 2, 2), y, scores[rows]


@pytest.mark.parametrize("norm", ["inf", "2", "1"])
@pytest.mark.parametrize("name", NETWORKS)
def test_profiles_hold_around_exhaustive_search(name, norm):
    model, scores, x, y, clean = case(name, seed=len(name) + len(norm))
    radii = [0, 0.09, 0.26, 0.6]
    options = [*threat(norm, radii), "--domain", "0,1", "--witnesses", "witnesses.npz"]
    report = run("report", model, save(x, y), *options)
    assert_agrees(report, clean, y)
    assert_replays(report, model, x, y, norm, (0, 1))
    assert report["pointwise"][0]["empirical"] == {"lower": 1 / 24, "upper": 1 / 24}
    slack, steepest, missed = SLACK * np.abs(scores).max(), 0, 0
    for i, point in enumerate(x):
        margin = margins(scores, y[i])
        for profiles in report["profiles"]:
            apart, profile = distances(GRID, point[None], profiles["norm"]), profiles["points"][i]
            if profile["certified"] is not None:
                assert (margin[apart <= profile["certified"]] > -slack).all()
            for near, far, start, end in profile.get("floors", []):
                line = np.interp(apart, [near, far], [start, end], -np.inf, -np.inf)
                assert (margin >= line - slack).all()
            for slope in profile.get("slopes", []):
                line = profile["clean"]["lo"] - slope["constant"] * apart
                assert (margin >= line - slack)[apart <= slope["radius"]].all()
        apart = distances(GRID, point[None], norm)
        for entry in report["pointwise"]:
            missed += (margin[apart <= entry["eps"]] < -1e-3).any() and entry["points"][
                i
            ] != "attacked"
        apart, loss = distances(GRID, point[None], "2"), losses(scores, y[i], "ramp")
        steepest = max(
            steepest, ((loss - loss[apart.argmin()] - slack) / np.maximum(apart, 1e-9)).max()
        )
    assert steepest <= report["lambda_plus"]["upper"]
    assert missed <= 2


def worst_on_grid(scores, x, y, loss, norm, order, eps, label_cost):
    """The worst distribution on the grid, as a linear program."""
    costs, gains, owners = [], [], []
    for i, point in enumerate(x):
        for label in range(scores.shape[1]) if label_cost else [y[i]]:
            cost = distances(GRID, point[None], norm) ** order
            cost += 0 if label == y[i] else label_cost**order
            gain = losses(scores, label, loss)
            by_cost = np.lexsort((-gain, cost))
            useful = by_cost[np.diff(np.maximum.accumulate(gain[by_cost]), prepend=-1) > 0]
            costs += list(cost[useful])
            gains += list(gain[useful])
            owners += [i] * len(useful)
    whole = np.arange(len(x))[:, None] == np.array(owners)
    best = linprog(-np.array(gains), [costs], [len(x) * eps**order], whole, np.ones(len(x)))
    return -best.fun / len(x)


@pytest.mark.parametrize("label_cost", [None, 0.4])
@pytest.mark.parametrize("order", [1, 2.5])
@pytest.mark.parametrize("loss", ["zero-one", "ramp", "hinge", "cross-entropy"])
@pytest.mark.parametrize(
    "name,norm", [("relu", "inf"), ("tanh", "2"), ("max", "1"), ("linear", "2")]
)
def test_wasserstein_ends_are_a_bound_and_a_distribution(name, norm, loss, order, label_cost):
    model, scores, x, y, _ = case("relu" if name == "linear" else name, seed=3, count=10)
    if name == "linear":
        model = linear(np.random.default_rng(1).normal(size=(3, 4)) * 2, [0, 0.3, -0.2])
        scores, y = logits(model, GRID), logits(model, x).argmax(1)
    eps = 0.15
    options = ["--domain", "0,1", "--loss", loss, "--order", order, "--distribution", "worst.npz"]
    options += ["--label-cost", label_cost] if label_cost else []
    report = run("wasserstein", model, save(x, y), *threat(norm, eps), *options)
    entry = report["wasserstein"][0]
    lower, upper = entry["empirical"]["lower"], entry["empirical"]["upper"]
    grid = worst_on_grid(scores, x, y, loss, norm, order, eps, label_cost)
    assert grid <= upper + SLACK * 10
    assert lower >= 0.9 * grid
    assert report["pointwise"][0]["empirical"]["lower"] <= lower + 1e-12
    if name == "linear":
        # The largest cross-entropy over three classes is a convex maximisation: no closed form.
        assert upper - lower < (5e-2 if loss == "cross-entropy" else 2e-5)
    for point in entry["dual"]["curve"]:
        assert point["objective"]["lower"] <= point["objective"]["upper"] >= upper - 1e-9

    worst = np.load("worst.npz")
    origin, weight = worst["origin"], worst["weight"]
    cost = distances(worst["x"], x[origin], norm) ** order
    cost += (worst["y"] != y[origin]) * (label_cost or 1e9) ** order
    np.testing.assert_allclose(np.bincount(origin, weight), 1 / len(x), rtol=1e-12)
    assert len(origin) <= len(x) + 1 and weight @ cost <= eps**order
    risk = weight @ losses(logits(model, worst["x"]), worst["y"], loss)
    assert risk == pytest.approx(lower, abs=SLACK * 10)


@pytest.mark.parametrize("loss", ["ramp", "hinge", "cross-entropy"])
def test_the_lambda_plus_witness_replays(loss):
    model, scores, x, y, clean = case("relu", seed=5)
    found = run("bound", model, save(x, y), *threat("inf", 0.1), "--domain", "0,1", "--loss", loss)
    found = found["lambda_plus"]
    pair, row = found["witness"], found["witness"]["row"]
    point = np.float32([pair["point"]])
    rise = losses(logits(model, point), pair["new_label"], loss) - losses(clean, y, loss)[row]
    apart = distances(point, x[[row]], "2") + (pair["new_label"] != y[row])
    assert (rise / apart)[0] == pytest.approx(found["lower"], rel=2e-3)
    assert found["loss"] == loss and found["lower"] <= found["upper"] <= 3 * found["lower"]


@pytest.mark.parametrize("classes", [1, 2])
@pytest.mark.parametrize("norm", ["inf", "2", "1"])
def test_two_classes_and_one_logit_work_everywhere(classes, norm):
    model, _, x, y, clean = case("relu", seed=1, classes=classes)
    options = ["--domain", "ball:2", "--witnesses", "witnesses.npz", "--html", "page.html"]
    report = run("report", model, save(x, y), *threat(norm, [0.3, 1.5]), *options)
    assert_agrees(report, clean, y)
    assert_replays(report, model, x, y, norm)
    assert np.linalg.norm(np.load("witnesses.npz")["x"].reshape(-1, 4), axis=1).max() <= 2 + 1e-6
    assert report["pointwise"][1]["attacked"] > 1
