"""scikit-learn's classifiers and data frames, with `predict` as the oracle."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import riskbound
from scipy.sparse import csr_matrix
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC

THREAT = {"norm": 2, "eps": 0.5}


@pytest.fixture
def wine():
    x, y = load_wine(return_X_y=True, as_frame=True)
    return x, y.map({0: "red", 1: "amber", 2: "white"}).rename("label")


def scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


def verdicts(report):
    return report.to_dict()["pointwise"][0]["points"]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        scaled(LogisticRegression()),
        scaled(PCA(5), LinearSVC()),
        scaled(SGDClassifier("log_loss", random_state=0)),
        make_pipeline(MinMaxScaler(), RidgeClassifier()),
        LinearDiscriminantAnalysis(),
        make_pipeline(SimpleImputer(), StandardScaler(), SelectKBest(k=4), LinearSVC()),
        make_pipeline(
            make_column_transformer(
                (StandardScaler(), ["proline", "od280/od315_of_diluted_wines"]),
                ("passthrough", ["hue", "flavanoids"]),
            ),
            LogisticRegression(),
        ),
        scaled(MLPClassifier([6], solver="lbfgs", random_state=0)),
    ],
)
def test_witnesses_are_errors_of_the_original(wine, model, classes):
    x, y = wine
    y = y if classes == 3 else y == "amber"
    model.fit(x, y)
    report = riskbound.risk(model, x, y, **THREAT, witnesses="found.npz").to_dict()
    assert report["clean"]["errors"] == (model.predict(x) != y).sum()
    found = np.load("found.npz")
    points = pd.DataFrame(np.float64(found["x"]), columns=x.columns)
    assert len(points) > 10 and (model.predict(points) != y[found["index"]]).all()


def test_columns_are_matched_by_name(wine):
    x, y = wine
    model = scaled(SVC(kernel="linear")).fit(x, y := y == "red")
    box = x.min().to_numpy(), x.max().to_numpy()
    straight = riskbound.bound(
        model, x.to_numpy(), y, **THREAT, domain=box, train_data=x[::2], train_labels=y[::2]
    ).to_dict()
    mixed = x.assign(label=y, other="text").iloc[:, ::-1]
    box = x.min()[::-1], x.max()[::-1]
    named = riskbound.bound(model, mixed, **THREAT, domain=box, train_data=mixed[::2]).to_dict()
    assert all(named[key] == straight[key] for key in ("threat", "pointwise", "bounds", "notes"))
    assert riskbound.distance(x, x.iloc[:, ::-1], norm=2).to_dict()["distance"] == 0
    table = pa.Table.from_pandas(mixed)
    arrow = riskbound.bound(model, table, **THREAT, domain=box, train_data=table[::2]).to_dict()
    assert all(arrow[key] == straight[key] for key in ("pointwise", "bounds"))


def test_a_file_and_a_frame_are_matched_with_an_exported_model_by_name(wine):
    from skl2onnx import to_onnx

    x, y = wine
    columns = make_column_transformer((StandardScaler(), list(x.columns)))
    model = make_pipeline(columns, LogisticRegression()).fit(x, y)
    Path("model.onnx").write_bytes(to_onnx(model, x[:1].astype("float32")).SerializeToString())
    mixed = x.assign(label=y.str.upper()).iloc[:, ::-1]
    mixed.to_csv("wine.csv")
    expected = verdicts(riskbound.risk(model, x, y, **THREAT, domain=(x.min(), x.max())))
    for pair in [(model, "wine.csv"), ("model.onnx", "wine.csv"), ("model.onnx", mixed)]:
        box = x.min()[::-1], x.max()[::-1]
        assert verdicts(riskbound.risk(*pair, **THREAT, domain=box)) == expected


def test_columns_that_are_taken_by_position_are_listed(wine):
    x, y = wine
    model = scaled(LinearSVC()).fit(x.to_numpy(), y)
    report = riskbound.risk(model, x.assign(kind=y), "kind", **THREAT)
    assert "in this order: alcohol, malic_acid" in repr(report)
    assert verdicts(report) == verdicts(riskbound.risk(model, csr_matrix(x), y, **THREAT))


def test_bytes_are_not_scaled_for_a_model_that_was_fitted_on_them(digits):
    network, x, y = digits
    x = np.uint8(x.reshape(len(x), -1))
    model = scaled(LinearSVC()).fit(x, y)
    assert riskbound.risk(model, x, y, **THREAT).to_dict()["clean"]["errors"] == 0
    with pytest.raises(riskbound.InputError, match="give a `scale`"):
        riskbound.report([model, network], x, y, **THREAT)


def test_bad_frames_are_refused_by_row_and_column(wine):
    x, y = wine
    model = scaled(LinearSVC()).fit(x, y)
    for cause, (bad_x, bad_y) in {
        "<x>: it has no column named 'ash'": (x.drop(columns="ash"), y),
        "several columns named 'ash'": (pd.concat([x, x.ash], axis=1), y),
        "row 3, column 'hue' is missing": (x.assign(hue=x.hue.where(x.index != 3)), y),
        "column 'hue' is not numeric": (x.assign(hue="dark"), y),
        "<y>: row 5 has a missing value": (x, y.where(y.index != 5)),
        "178 examples but 100 labels": (x, y[:100]),
        'row 0 has the label "reds"': (x, y + "s"),
        "a dict is not an array": ({}, y),
    }.items():
        with pytest.raises(riskbound.InputError, match=cause):
            riskbound.risk(model, bad_x, bad_y, **THREAT)
    with pytest.raises(riskbound.InputError, match="'proline', which <a> lacks"):
        riskbound.distance(x.drop(columns="proline"), x, norm=2)
    with pytest.raises(riskbound.InputError, match="different orders"):
        riskbound.report([model, scaled(LinearSVC()).fit(x.iloc[:, ::-1], y)], x, y, **THREAT)


class Contrary(LogisticRegression):
    def predict(self, x):
        return super().predict(-x)


def test_models_that_cannot_be_trusted_or_modelled_are_refused(wine):
    from skl2onnx import update_registered_converter
    from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes as shapes
    from skl2onnx.operator_converters.linear_classifier import convert_sklearn_linear_classifier

    options = dict.fromkeys(["zipmap", "nocl", "raw_scores"], [True, False])
    update_registered_converter(
        Contrary, "Contrary", shapes, convert_sklearn_linear_classifier, options=options
    )
    x, y = wine
    changed = scaled(LinearSVC()).fit(x, y)
    changed[-1].decision_function = lambda x: 1.01 * LinearSVC.decision_function(changed[-1], x)
    for cause, model in {
        "computes another function": changed,
        "does not predict the class with the highest score": scaled(Contrary()).fit(x, y),
        "tuned threshold": scaled(TunedThresholdClassifierCV(LogisticRegression())).fit(
            x, y == "red"
        ),
        "RBF kernel": SVC().fit(x, y == "red"),
        "not a classifier": LinearRegression().fit(x, x.ash),
        "not fitted": LinearSVC(),
        "a model is a torch.nn.Module": print,
    }.items():
        with pytest.raises(riskbound.InputError, match=cause):
            riskbound.risk(model, x, y, **THREAT)
