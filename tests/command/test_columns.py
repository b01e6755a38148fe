"""A model that names its features picks its columns, whatever the order of a table."""

import numpy as np
import pytest
from support import Net, linear, refusal, result, run, threat, write

X = np.random.default_rng(0).normal(size=(60, 3)).round(3)
COLUMNS = {"age": X[:, 0], "blood pressure": X[:, 1], "mass": X[:, 2]}
COLUMNS["label"] = np.where(X @ [3, -1, 0.2] > 0, "ill", "well")


def table(names, file="data.csv", **other):
    columns = [{**COLUMNS, **other}[name] for name in names]
    rows = [names, *zip(*columns, strict=True)]
    return write("\n".join(",".join(map(str, row)) for row in rows), file)


@pytest.fixture
def model():
    run("train", table(list(COLUMNS), "train.csv"), "--method", "svm", "--out", "model.onnx")
    return "model.onnx"


def test_order_letter_case_and_other_columns_change_nothing(model):
    expected = result(model, "train.csv")
    assert result(model, table(["mass", "label", "blood pressure", "age"])) == expected
    renamed = {"AGE": X[:, 0], "Blood_Pressure": X[:, 1], "id": range(60)}
    data = table(["id", "Blood_Pressure", "mass", "AGE", "label"], **renamed)
    assert result(model, data) == expected
    report = run("bound", model, data, *threat("2", 0.5), "--train-data", "train.csv")
    assert "The model does not take these columns: id." in report["notes"]
    assert report["model"]["feature_names"] == ["age", "blood pressure", "mass"]
    assert report["run"]["seen_in_training"] == 60
    assert result(model, table(list(COLUMNS), label=np.char.upper(COLUMNS["label"]))) == expected


def test_a_domain_is_matched_by_name_too(model):
    domain = write("mass,age,blood pressure\n-7,-5,-6\n7,5,6", "domain.csv")
    for which, data in [(model, "train.csv"), (linear([[1, 2, 3]], [0]), "train.csv")]:
        options = ["--domain", domain, "--classes", "ill,well"]
        assert run("risk", which, data, *threat(), *options)["threat"]["domain"]["hi"] == [5, 6, 7]


def test_a_missing_or_doubled_column_is_refused(model):
    missing = refusal("risk", model, table(["age", "mass", "label"]), *threat())
    assert 'data.csv: the model takes the feature "blood pressure"' in missing
    doubled = refusal("risk", model, table(["age", *COLUMNS]), *threat())
    assert 'not clear which column is the model\'s feature "age"' in doubled
    assert "repeat" in refusal("risk", model, "train.csv", *threat(), "--classes", "ill,ill")


def test_without_names_the_order_is_stated():
    options = [*threat(), "--classes", "ill,well"]
    notes = run("risk", linear([[1, 2, 3]], [0]), table(list(COLUMNS)), *options)["notes"]
    assert any("in this order: age, blood pressure, mass." in note for note in notes)


def test_pixels_whose_names_were_sorted_as_text_are_refused():
    names = [f"pixel{i}" for i in range(12)]
    model, pixels = Net([1, 3, 4]).head(), {name: X[:, 0] for name in names}
    run("risk", model, table([*names, "label"], **pixels, label=[0] * 60), *threat())
    mixed = table([*sorted(names), "label"], **pixels, label=[0] * 60)
    assert '"pixel11" comes before "pixel2"' in refusal("risk", model, mixed, *threat())
