"""`riskbound distance` against linear programs and closed forms."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment, linprog
from scipy.spatial.distance import cdist
from support import refusal, run

METRICS = {"inf": "chebyshev", "2": "euclidean", "1": "cityblock"}


def cheapest(costs, a, b):
    n, m = costs.shape
    marginals = np.vstack([np.kron(np.eye(n), np.ones(m)), np.kron(np.ones(n), np.eye(m))])
    return linprog(costs.ravel(), A_eq=marginals, b_eq=np.concatenate([a, b])).fun


@pytest.mark.parametrize("label_cost", [None, 0.8])
@pytest.mark.parametrize("order", [1, 2, 3.5, np.inf])
@pytest.mark.parametrize("norm", METRICS)
@pytest.mark.parametrize("ties", [False, True])
def test_the_plan_is_optimal(norm, order, label_cost, ties):
    rng = np.random.default_rng(len(norm) + ties)
    x = [np.round(rng.normal(size=(n, 3)), 0 if ties else 9) for n in (17, 11)]
    y = [rng.integers(2, size=len(points)) for points in x]
    weights = [rng.integers(4, size=len(p)) if ties else rng.random(len(p)) for p in x]
    for i, name in enumerate("ab"):
        np.savez(name, x=x[i], y=y[i], weight=weights[i])
    options = ["--norm", norm, "--order", order, "--plan", "plan.npz"]
    options += ["--label-cost", label_cost] if label_cost else []
    found = run("distance", "a.npz", "b.npz", *options)["distance"]

    a, b = (w / w.sum() for w in weights)
    parts = [cdist(*x, METRICS[norm]), (y[0][:, None] != y[1]) * (label_cost or 0)]
    lengths, plan = np.linalg.norm(parts, order, axis=0), np.load("plan.npz")
    np.testing.assert_allclose(np.bincount(plan["source"], plan["mass"], 17), a, atol=1e-12)
    np.testing.assert_allclose(np.bincount(plan["target"], plan["mass"], 11), b, atol=1e-12)
    if order == np.inf:
        assert cheapest(1.0 * (lengths > found + 1e-12), a, b) < 1e-9
        assert cheapest(1.0 * (lengths > found - 1e-9), a, b) > 1e-9
    else:
        assert found == pytest.approx(cheapest(lengths**order, a, b) ** (1 / order), rel=1e-9)
        cost = plan["mass"] @ lengths[plan["source"], plan["target"]] ** order
        assert found == pytest.approx(cost ** (1 / order), rel=1e-12)


def test_a_larger_assignment():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(1000, 4)) + 1e4, rng.normal(size=(1000, 4)) + 1e4
    np.save("a.npy", a)
    np.save("b.npy", b)
    costs = cdist(a, b)
    expected = costs[linear_sum_assignment(costs)].mean()
    assert run("distance", "a.npy", "b.npy", "--norm", 2)["distance"] == pytest.approx(
        expected, rel=1e-9
    )
    np.save("b.npy", a[::-1])
    assert run("distance", "a.npy", "b.npy", "--norm", 2, "--order", 2)["distance"] == 0


@pytest.mark.parametrize("order", [1, 7, 30, 400, np.inf])
def test_on_a_line_the_sorted_matching_is_optimal(order):
    rng = np.random.default_rng(1)
    a, b = rng.random(400), rng.random(400)
    np.save("a.npy", a)
    np.save("b.npy", b)
    gaps = np.abs(np.sort(a) - np.sort(b))
    expected = gaps.max() * np.mean((gaps / gaps.max()) ** order) ** (1 / order)
    found = run("distance", "a.npy", "b.npy", "--norm", 1, "--order", order)["distance"]
    assert found == pytest.approx(expected, rel=1e-9)


def test_bad_input():
    np.save("many.npy", np.zeros((30_000, 1)))
    assert "limit" in refusal("distance", "many.npy", "many.npy", "--norm", 2)
    np.save("a.npy", np.zeros((2, 1)))
    np.save("w.npy", [1, -1])
    pair = ["distance", "a.npy", "a.npy", "--norm", 2]
    assert "row 1" in refusal(*pair, "--weights-b", "w.npy")
    assert "labels" in refusal(*pair, "--label-cost", 1)
    assert "order" in refusal(*pair, "--order", 0.5)
