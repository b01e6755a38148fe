"""Linear SVMs against cvxpy, scikit-learn and the analysis, in the build without libtorch."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.svm import SVC
from support import ORDERS, logits, refusal, run, save, threat
from training import weights

DUAL = {"inf": 1, "2": 2, "1": "inf"}


def fit(x, y, options):
    return run("train", save(np.float32(x), y), *options.split(), "--out", "out.onnx")


def cloud(rows=120, features=6, apart=1.0, seed=0):
    rng = np.random.default_rng(seed)
    y = np.where(rng.random(rows) < 0.4, 1, -1)
    x = rng.normal(size=(rows, features)) + apart * y[:, None] * rng.random(features) + 2
    return np.float64(np.float32(x)), y


def cancer():
    x, y = load_breast_cancer(return_X_y=True)
    return np.float64(np.float32(x)), 2 * y - 1


def degenerate():
    x, y = cloud()
    return np.column_stack([x, x[:, 0], np.zeros(len(x)), np.ones(len(x))])[[*range(60)] * 2], y[
        [*range(60)] * 2
    ]


DATA = {
    "overlapping": cloud,
    "separable": lambda: cloud(apart=6),
    "wide": lambda: cloud(20, 50),
    "unscaled": cancer,
    "degenerate": degenerate,
}


def objective(method, x, y, w, b, lam, norm, eps, kappa, ridge):
    """The documented objective and its constraints."""
    margins, size = cp.multiply(y, x @ w + b), cp.norm(w, DUAL[norm])
    losses, rest, constraints = cp.pos(1 - margins), ridge / 2 * cp.sum_squares(w), []
    if method == "robust-svm":
        losses = cp.pos(1 - margins + eps * size)
    elif method == "wasserstein-svm":
        losses = losses if kappa is None else cp.maximum(losses, 1 + margins - kappa * lam)
        rest, constraints = rest + eps * lam, [size <= lam]
    elif method == "tu-svm":
        radius = eps * (x.shape[1] ** 0.5 if norm == "inf" else 1)
        rest += 0.1 * radius * cp.maximum(2 * cp.max(margins), cp.norm(w))
    return cp.Problem(cp.Minimize(cp.mean(losses) + rest), constraints)


def check(x, y, method, norm, eps=0.05, kappa=None, more=""):
    options = f"--method {method} --norm {norm} --eps {eps} {more}"
    options += " --eta 0.1" * (method == "tu-svm") + f" --label-cost {kappa}" * (kappa is not None)
    (solution,) = fit(x, y, options)["candidates"][0]["solutions"]
    (w,), (b,) = (np.float64(part) for part in weights())
    rest = (cp.Variable(), norm, eps, kappa, solution["ridge"])
    free = cp.Variable(len(w)), 0 if "intercept" in more else cp.Variable()
    tight = {"solver": cp.CLARABEL, "tol_gap_abs": 1e-9, "tol_gap_rel": 1e-9}
    optimum = objective(method, x, y, *free, *rest).solve(**tight)
    reached = objective(method, x, y, cp.Constant(w), b, *rest).solve(**tight)
    assert solution["dual"] <= optimum + 1e-8 and reached <= solution["objective"] + 1e-8
    assert solution["gap"] == pytest.approx(solution["objective"] - solution["dual"])
    assert 0 <= solution["gap"] < 1e-5


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("norm", ORDERS)
@pytest.mark.parametrize(
    "method,kappa",
    [("robust-svm", None), ("wasserstein-svm", None), ("wasserstein-svm", 1), ("tu-svm", None)],
)
def test_the_reported_gap_holds_cvxpys_optimum(data, norm, method, kappa):
    check(*DATA[data](), method, norm, kappa=kappa)


@pytest.mark.parametrize("method", ["svm", "robust-svm", "wasserstein-svm"])
@pytest.mark.parametrize(
    "eps,more", [(0, ""), (50, ""), (1e-4, ""), (0.1, "--ridge 0.3"), (0.1, "--intercept false")]
)
def test_other_settings_reach_it_too(method, eps, more):
    kappa = 0.5 if method == "wasserstein-svm" and eps else None
    check(*cloud(), method, "2", eps, kappa, more)


def test_free_label_changes_leave_nothing_to_learn():
    check(*cloud(), "wasserstein-svm", "2", kappa=0)
    assert np.abs(weights()[0]).max() < 1e-4


def test_the_plain_svm_is_scikit_learns_at_c_1_and_one_against_the_rest():
    x, y = load_iris(return_X_y=True)
    fit(x, y, "--method svm --tolerance 1e-9")
    peers = [SVC(kernel="linear", tol=1e-8).fit(x, y == label) for label in range(3)]
    np.testing.assert_allclose(weights()[0], [peer.coef_[0] for peer in peers], atol=2e-3)
    assert (logits("out.onnx", x).argmax(1) == y).mean() > 0.9


@pytest.mark.parametrize("norm", ORDERS)
def test_the_objective_is_the_wasserstein_risk_that_the_analysis_brackets(norm):
    record = fit(*cloud(), f"--method wasserstein-svm --norm {norm} --eps 0.1 --label-cost 2")
    options = ["--order", 1, "--loss", "hinge", "--label-cost", 2, *threat(norm, 0.1)]
    risk = run("wasserstein", "out.onnx", "data.npz", *options)["wasserstein"][0]["empirical"]
    found = record["candidates"][0]["solutions"][0]["objective"]
    assert risk["lower"] - 1e-5 <= found <= risk["upper"] + 1e-5 < risk["lower"] + 0.01


def test_eta_is_chosen_by_the_exact_error_on_the_validation_rows():
    x, y = cloud(400, 40, apart=0.5)
    record = fit(x, y, "--method tu-svm --norm inf --eps 0.2 --domain=-9,9 --metrics m.csv")
    errors = [candidate["attacked_error"] for candidate in record["candidates"]]
    assert errors[record["chosen"]] == min(errors) < errors[0]
    held_out = save(np.float32(x)[record["validation_rows"]], y[record["validation_rows"]])
    risk = run("risk", "out.onnx", held_out, *threat("inf", 0.2), "--domain=-9,9")["pointwise"][0]
    assert risk["empirical"]["upper"] == pytest.approx(min(errors))
    assert np.genfromtxt("m.csv", delimiter=",", names=True)["attacked_error"].tolist() == errors


@pytest.mark.parametrize(
    "features,options,cause",
    [
        (6, "--method svm --ridge 0", "positive ridge"),
        (6, "--method svm --epochs 3", "does not take --epochs"),
        (6, "--method svm --device cuda", "runs on the CPU"),
        (6, "--method svm --first 1", "the same"),
        (6, "--method svm --classes=-1,1,2", "class 2"),
        (6, "--method robust-svm --norm 3 --eps 1", "inf, 2 or 1"),
        (6, "--method svm --json data.npz", "overwrite"),
        (5000, "--method svm", "at most 4096 features"),
    ],
)
def test_mistakes_are_named(features, options, cause):
    assert cause in refusal(
        "train", save(*cloud(20, features)), *options.split(), "--out", "a.onnx"
    )
