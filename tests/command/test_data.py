"""Files as people save them give the clean file's result, or a message that names the cause."""

import gzip
import struct

import numpy as np
import pytest
from support import Net, linear, refusal, result, run, save, threat, write

X = np.array([[0.25, -1.5, 3], [1250.5, 0, 0], [0, 2, 0.125], [1, 1, 0]])
Y = np.array([0, 1, 2, 1])
ROWS = ["0.25,-1.5,3,0", "1250.5,0,0,1", "0,2,0.125,2", "1,1,0,1"]
CLEAN = "\n".join(["a,b,c,label", *ROWS]) + "\n"
LIBSVM = "0 1:0.25 2:-1.5 3:3\n1 1:1250.5\n# remark\n2 2:2 3:0.125 # remark\n+1 qid:7 1:1 2:1\n"


@pytest.fixture
def model():
    return linear([[1, 2, 3], [3, 1, 2], [2, 3, 1]], [0, 0.5, 0.25])


TABLES = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "letter case and spaces": CLEAN.replace("label", "Label").replace(",", " , "),
    "title and empty rows": "Measurements, 2020\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "row index": "\n".join([",a,b,c,label", *(f"{i},{row}" for i, row in enumerate(ROWS))]),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "labels as floats": "\n".join(["a,b,c,label", *(row + ".0" for row in ROWS)]),
    "gzip": gzip.compress(CLEAN.encode()),
    "libsvm": LIBSVM,
    "libsvm from zero": LIBSVM.replace(" 1:", " 0:").replace(" 2:", " 1:").replace(" 3:", " 2:"),
}


@pytest.mark.parametrize("variant", TABLES)
def test_tables(model, variant):
    assert result(model, write(TABLES[variant])) == result(model, save(X, Y))


@pytest.mark.parametrize(
    "text,words",
    [
        (CLEAN.replace("-1.5", ""), ["line 2", '"b"', "missing"]),
        (CLEAN.replace("0.125", "NaN"), ["line 4", '"c"', "NaN"]),
        (CLEAN.replace("1,1,0,1", "1,1,1"), ["line 5", "3 cells"]),
        (CLEAN.replace("1,1,0,1", "1,1,0,3"), ["row 3", '"3"', "0 to 2"]),
        (CLEAN.replace("label", "class"), ["--label-column"]),
        ("a;b;c;label\n1,250;2;3;0\n", ["line 2", "ambiguous"]),
        ("a,b,label\n1,2,0\n", ["[2]", "[3]"]),
        ("a,b,c,label\n", ["no examples"]),
        ("", ["empty"]),
        (CLEAN.encode("utf-16"), ["UTF-8"]),
        ("0 2:1\n", ["--first-index"]),
        ("0 1:1 4:1\n", ["1 to 4"]),
        ("0 1:1\n1 2:x\n", ["line 2", "2:x"]),
    ],
)
def test_bad_tables_name_the_place_and_the_cause(model, text, words):
    message = refusal("risk", model, write(text), *threat())
    assert all(word in message for word in ["data.csv", *words]), message


def test_labels_by_name_or_in_another_file(model):
    expected = result(model, save(X, Y))
    names = np.array(["cat", "dog", "eel"])[Y]
    assert result(model, save(X, names), "--classes", "cat,dog,eel") == expected
    assert "--classes" in refusal("risk", model, save(X, Y + 1), *threat())
    assert result(model, save(X, Y + 1), "--classes", "1,2,3") == expected
    assert result(model, write(CLEAN.replace("label", "y")), "--label-column", "Y") == expected
    np.save("x.npy", X)
    np.save("hot.npy", np.eye(3)[Y])
    for labels in ["hot.npy", write("0\n1\n2\n1\n", "y.txt"), write("Label\n0\n1\n2\n1", "y.csv")]:
        assert result(model, "x.npy", "--labels", labels) == expected
    assert "3 labels" in refusal("risk", model, "x.npy", "--labels", write("0\n1\n2"), *threat())


@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8", "<f2", "<i8", ">i2", "<u4", "i1"])
@pytest.mark.parametrize("order", "CF")
def test_npy_types_and_orders(model, dtype, order):
    x = np.arange(12).reshape(4, 3)
    np.savez_compressed("typed.npz", x=np.array(x, dtype, order=order), y=np.array(Y, dtype))
    assert result(model, "typed.npz") == result(model, save(np.float32(x), Y))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_idx_images_are_scaled_and_boxed(pack):
    pixels, model = np.uint8(np.arange(16) * 17).reshape(4, 2, 2), Net([1, 2, 2]).head()
    images = pack(struct.pack(">4I", 0x803, 4, 2, 2) + pixels.tobytes())
    labels = write(pack(struct.pack(">2I", 0x801, 4) + bytes(list(Y))), "labels")
    expected = result(model, save(np.float32(pixels) / 255, Y), "--domain", "0,1")
    assert result(model, write(images, "images"), "--labels", labels) == expected
    assert "cut short" in refusal("risk", model, write(images[:-9]), "--labels", labels, *threat())
    huge = write(pack(struct.pack(">4I", 0x803, 2**31, 2**31, 2**31)))
    assert "limit" in refusal("risk", model, huge, *threat())


def test_layouts_are_never_matched_by_their_size_alone():
    model, x = Net([3, 4, 4]).head(), np.random.default_rng(0).random((4, 3, 4, 4), np.float32)
    assert result(model, save(x.transpose(0, 2, 3, 1), Y)) == result(model, save(x, Y))
    assert "ambiguous" in refusal("risk", model, save(x.reshape(4, -1), Y), *threat())


def test_data_is_checked_against_the_domain_with_rounding_slack(model):
    x = np.float32([[0, 0.5, 1], [-3e-8, 0.5, 1], [0, 1.01, 0]])
    options = [*threat("inf", 0.1), "--domain", "0,1"]
    assert run("risk", model, save(x[:2], Y[:2]), *options)["pointwise"][0]["undecided"] == 0
    assert "row 2: feature 1" in refusal("risk", model, save(x, Y[:3]), *options)
    assert "row 0" in refusal("risk", model, "data.npz", *threat(), "--domain", "ball:1")


def test_a_box_for_each_feature():
    model, data = linear([[1, 1]], [-0.75]), save([[0.5, 0.5]], [1])
    np.savez("loose.npz", lo=[0.5, 0.2], hi=[0.5, 1])
    for domain, verdict in [("loose.npz", "attacked"), (write("0.5,0.3\n0.5,1\n"), "certified")]:
        report = run("risk", model, data, *threat("inf", 9), "--domain", domain)
        assert report["pointwise"][0]["points"] == [verdict]


def test_missing_values_and_pickles(model):
    assert "row 1, feature 2" in refusal(
        "risk", model, save([[0, 0, 0], [0, 0, np.nan]], [0, 0]), *threat()
    )
    assert "never run" in refusal("risk", model, save(np.array([{}], object), [0]), *threat())
