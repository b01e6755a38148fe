"""scikit-learn's linear classifiers, for which every answer has a closed form."""

import numpy as np
import pytest
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC
from support import assert_agrees, linear, refusal, run, save, session, threat

DUAL = {"inf": 1, "2": 2, "1": np.inf}


def export(classifier, x, y):
    model = convert_sklearn(
        classifier.fit(x, y), initial_types=[("X", FloatTensorType([None, x.shape[1]]))]
    )
    with open("model.onnx", "wb") as file:
        file.write(model.SerializeToString())
    return "model.onnx"


def table(load):
    data = load()
    return np.float32(data.data), data.target_names[data.target].astype(str)


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler])
@pytest.mark.parametrize(
    "load,classifier",
    [
        (load_breast_cancer, LinearSVC()),
        (load_breast_cancer, LogisticRegression()),
        (load_breast_cancer, RidgeClassifier()),
        (load_breast_cancer, SVC(kernel="linear")),
        (load_breast_cancer, SGDClassifier(random_state=0)),
        (load_breast_cancer, SGDClassifier(loss="log_loss", random_state=0)),
        (load_wine, LinearSVC()),
        (load_wine, LogisticRegression()),
        (load_wine, SGDClassifier(random_state=0)),
    ],
)
def test_margins_are_scikit_learns_and_witnesses_fool_onnxruntime(load, classifier, scaler):
    x, y = table(load)
    pipeline = make_pipeline(scaler(), classifier)
    if isinstance(classifier, LinearSVC):  # skl2onnx cannot write it as the end of a pipeline
        x, pipeline = np.float32(scaler().fit_transform(x)), classifier
    model = export(pipeline, x, y)
    report = run("risk", model, save(x, y), *threat("2", 0.02), "--witnesses", "found.npz")
    scores = pipeline.decision_function(x)
    scores = np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores
    assert_agrees(report, scores, np.searchsorted(pipeline.classes_, y))
    assert report["clean"]["errors"] == (pipeline.predict(x) != y).sum()
    assert report["pointwise"][0]["undecided"] <= 1
    found = np.load("found.npz")
    if len(found["x"]):
        assert (session(model).run(None, {"X": found["x"]})[0] != y[found["index"]]).all()


def test_kernels_and_voting_are_refused_by_name():
    assert "RBF" in refusal("inspect", export(SVC(), *table(load_breast_cancer)))
    x, y = table(load_wine)
    voting = export(SVC(kernel="linear", decision_function_shape="ovo"), x / x.std(0), y)
    assert "one-against-one" in refusal("inspect", voting)
    assert "one-against-one" in refusal("inspect", export(SVC(kernel="linear"), x / x.std(0), y))


@pytest.mark.parametrize("norm", DUAL)
def test_closed_forms_without_a_domain(norm):
    rng = np.random.default_rng(0)
    w, x = np.float32(rng.normal(size=20)), np.float32(rng.normal(size=(300, 20)))
    y = np.where(x @ w + rng.normal(size=300) > 0, 1, -1)
    margin, rate = y * (np.float64(x) @ w + 0.25), np.linalg.norm(np.float64(w), DUAL[norm])
    inputs, eps = [linear([w], [0.25]), save(x, y)], 0.5 / rate

    def both_ends(bracket, truth, tolerance):
        assert truth - tolerance <= bracket["lower"] <= truth + 1e-12
        assert truth - 1e-12 <= bracket["upper"] <= truth + tolerance

    report = run("wasserstein", *inputs, *threat(norm, eps), "--order", "1,2,7.5,inf")
    radii = np.maximum(margin, 0) / rate
    for profile, radius in zip(report["profiles"][0]["points"], radii, strict=True):
        assert (profile["certified"] or 0) <= radius <= profile["attacked"] <= radius + 1e-4 / rate
    for entry in report["wasserstein"][:3]:
        costs = np.sort(radii / eps) ** entry["order"]
        shares = np.clip((300 - np.cumsum(costs) + costs) / np.maximum(costs, 1e-300), 0, 1)
        both_ends(entry["empirical"], shares.mean(), 1e-4)
    for entry in [report["pointwise"][0], report["wasserstein"][3]]:
        both_ends(entry["empirical"], (margin <= 0.5).mean(), 1e-12)

    report = run("wasserstein", *inputs, *threat(norm, eps), "--order", "1", "--loss", "hinge")
    both_ends(report["pointwise"][0]["empirical"], np.maximum(1.5 - margin, 0).mean(), 1e-5)
    both_ends(report["wasserstein"][0]["empirical"], np.maximum(1 - margin, 0).mean() + 0.5, 1e-5)
    assert "unbounded" in report["wasserstein"][0]["population_reason"]


@pytest.mark.parametrize("loss", ["ramp", "hinge", "cross-entropy"])
@pytest.mark.parametrize("domain", ["none", "-3,3", "ball:4"])
@pytest.mark.parametrize("norm", DUAL)
def test_both_ends_meet_on_every_domain(norm, domain, loss):
    rng = np.random.default_rng(1)
    w, x = rng.normal(size=6), rng.uniform(-1.5, 1.5, (40, 6))
    inputs = [linear([w], [0.1]), save(x, x @ w > 0), *threat(norm, 0.3), "--domain", domain]
    report = run("report", *inputs, "--loss", loss, "--order", "1,3,inf", "--label-cost", 2)
    for entry in report["pointwise"] + report["wasserstein"]:
        assert entry["empirical"]["upper"] - entry["empirical"]["lower"] < 1e-4
    assert report["lambda_plus"]["upper"] <= report["lambda_plus"]["lower"] * (1 + 1e-3)


def test_a_supremum_that_is_not_attained_is_approached():
    inputs = [linear([[2.0]], [0]), save([[5.0], [7.0]], [1, 1]), *threat("2", 0.1)]
    found = run("wasserstein", *inputs, "--order", "1", "--loss", "hinge")["wasserstein"][0]
    assert (
        0.2 - 1e-6 < found["empirical"]["lower"] < 0.2 <= found["empirical"]["upper"] < 0.2 + 1e-9
    )


@pytest.mark.parametrize(
    "w,x,lambda_plus,tolerance",
    [
        ([2, 0], [0.6, 0.6], 2.2, 1e-6),
        ([1, 0], [0, 0.8], 1, 1e-6),
        ([1, 0], [-0.6, 0.8], 0.8, 2e-3),
    ],
)
def test_lambda_plus_of_the_hinge_svm(w, x, lambda_plus, tolerance):
    inputs = [linear([w], [0]), save([x], [1]), *threat("2", 0.1), "--domain", "ball:1"]
    found = run("bound", *inputs)["lambda_plus"]
    assert found["loss"] == "hinge"
    assert found["lower"] == pytest.approx(lambda_plus, abs=tolerance)
    assert found["upper"] == pytest.approx(lambda_plus, abs=tolerance)
    assert found["published"] == pytest.approx(max(2 * np.dot(w, x), np.linalg.norm(w)))
