"""Parquet, CIFAR and folders of images give the result of the same arrays in an NPZ file."""

import gzip
import io
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet
from support import Net, linear, refusal, result, run, save, threat, write
from test_data import CLEAN, X, Y

RNG = np.random.default_rng(0)
PIXELS = RNG.integers(256, size=(4, 5, 6, 3), dtype=np.uint8)
COLUMNS = {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "label": Y}


@pytest.fixture
def model():
    return Net([3]).head()


def table(columns, metadata=None, **options):
    parquet.write_table(pa.table(columns, metadata=metadata), "data.parquet", **options)
    return "data.parquet"


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        file, kind, **options
    )
    return file.getvalue()


def folder(files, labels=("0", "1", "1", "2")):
    for i, (file, label) in enumerate(zip(files, labels, strict=True)):
        Path("images", label).mkdir(parents=True, exist_ok=True)
        write(file, f"images/{label}/{i}.img")
    return "images"


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "zstd", "lz4"])
def test_parquet_compressions(model, compression):
    data = table(COLUMNS, compression=compression, row_group_size=3)
    assert result(model, data) == result(model, save(X, Y))


def test_parquet_types_lists_and_the_index_of_a_data_frame(model):
    expected = result(model, save(X, Y))
    typed = {"a": [Decimal(str(v)) for v in X[:, 0]], "b": np.float16(X[:, 1])}
    names = pa.array(np.array(["cat", "dog", "eel"])[Y]).dictionary_encode()
    data = table({"Kind": names, **typed, "c": np.float32(X[:, 2])})
    assert result(model, data, "--label-column", "kind", "--classes", "cat,dog,eel") == expected
    assert result(model, table({"x": list(X[:, :2]), "c": X[:, 2], "label": 1.0 * Y})) == expected
    index = {"when": np.arange(4).astype("datetime64[ns]")}
    data = table(COLUMNS | index, {"pandas": json.dumps({"index_columns": ["when"]})})
    assert result(model, data) == expected
    assert '"when" holds times' in refusal("risk", model, table(COLUMNS | index), *threat())
    np.save("x.npy", X)
    assert result(model, "x.npy", "--labels", table({"label": np.uint8(Y)})) == expected


@pytest.mark.parametrize(
    "change,words",
    [
        ({"b": [1, 2, None, 4]}, ['row 2, column "b"', "missing"]),
        ({"b": [1, np.nan, 3, 4]}, ['row 1, column "b"', "NaN"]),
        ({"c": ["p", "q", "r", "s"]}, ['row 0, column "c"', '"p"']),
        ({"c": [[1], [2], [3], [4, 5]]}, ['row 3, column "c"', "2 values"]),
        ({"label": [0, None, 1, 1]}, ["row 1", "label is missing"]),
    ],
)
def test_bad_parquet_names_the_place_and_the_cause(model, change, words):
    message = refusal("risk", model, table(COLUMNS | change), *threat())
    assert all(word in message for word in ["data.parquet", *words]), message


def test_two_tables_must_have_the_same_columns(model):
    swapped = table({name: COLUMNS[name] for name in ["b", "a", "c", "label"]})
    commands = [
        ["distance", write(CLEAN), swapped, "--norm", 2, "--order", 1],
        ["risk", model, "data.csv", "--train-data", swapped, *threat()],
    ]
    for command in commands:
        assert 'the column "b" where data.csv has "a"' in refusal(*command)
    table({name: COLUMNS[name] for name in ["label", "a", "b", "c"]})
    assert run(*commands[0])["distance"] == 0


def test_cifar():
    x = RNG.integers(256, size=(4, 3, 32, 32), dtype=np.uint8)
    x[0, 0, 0, 0] = 0  # With the label 0 this is also how IDX starts.
    model = Net([3, 32, 32]).head()
    expected = result(model, save(x, Y))

    def records(*labels):
        return np.column_stack([*labels, x.reshape(4, -1)]).astype(np.uint8).tobytes()

    assert result(model, write(records(Y), "test_batch.bin")) == expected
    assert result(model, write(gzip.compress(records(Y[::-1], Y)), "test.bin.gz")) == expected
    coarse = write(records(Y, Y + 90), "test.bin")
    assert result(model, coarse, "--label-column", "coarse") == expected
    for damaged in [records(Y)[:-1], records(Y + 8)]:
        assert "CIFAR-10" in refusal("risk", model, write(damaged, "test.bin"), *threat())


def test_images_in_folders_and_in_parquet():
    model, y = Net([3, 5, 6]).head(), [0, 1, 1, 2]
    opaque, palette = Image.fromarray(PIXELS[2]).convert("RGBA"), Image.fromarray(PIXELS[3])
    files = list(map(encoded, [PIXELS[0, ..., 0], PIXELS[1], opaque, palette.quantize(7)]))
    x = np.stack([Image.open(io.BytesIO(file)).convert("RGB") for file in files])
    expected = result(model, save(x, y))
    cells = [{"bytes": file, "path": None} for file in files]
    assert result(model, table({"id": range(4), "image": cells, "label": y})) == expected

    data = folder(files, ["cat", "dog", "dog", "eel"])
    for litter in ["README.txt", "cat/.DS_Store", "cat/Thumbs.db"]:
        write("litter", f"images/{litter}")
    assert "--classes" in refusal("risk", model, data, *threat())
    assert result(model, data, "--classes", "cat,dog,eel") == expected
    assert result(model, data, "--classes", "eel,dog,cat") == result(model, save(x, y[::-1]))
    command = ["risk", model, data, "--classes", "cat,dog,eel", *threat()]
    before = run(*command)["run"]["data"]
    write(files[1], "images/cat/0.img")
    assert before[0]["name"] == "images" and run(*command)["run"]["data"] != before
    assert "among the images" in refusal(*command, "--json", "images/cat/0.img")


@pytest.mark.parametrize("mode,progressive", [("RGB", False), ("RGB", True), ("L", False)])
def test_jpeg_is_within_a_few_levels_of_pillow(mode, progressive):
    images = [Image.fromarray(p).resize((24, 16), Image.BICUBIC).convert(mode) for p in PIXELS]
    files = [encoded(image, "JPEG", progressive=progressive) for image in images]
    pillow = save(np.stack([Image.open(io.BytesIO(file)) for file in files]), Y)
    apart = run("distance", folder(files), pillow, "--norm", "inf", "--order", "inf")["distance"]
    assert apart < 6 / 255


@pytest.mark.parametrize(
    "file,words",
    [
        (encoded(PIXELS[0, :4]), "6×4 pixels, but the first image has 6×5"),
        (encoded(np.dstack([PIXELS[0], PIXELS[1, ..., 0]])), "transparent"),
        (encoded(np.uint16(PIXELS[0, ..., 0])), "16 bits"),
        (encoded(PIXELS[0])[:-30], "damaged"),
        (encoded(PIXELS[0], "JPEG", quality=100)[:-60], "damaged"),
        (encoded(PIXELS[0], "GIF"), "not a PNG or JPEG"),
    ],
    ids=["size", "alpha", "depth", "short PNG", "short JPEG", "GIF"],
)
def test_a_bad_image_is_named(file, words):
    data = folder([*map(encoded, PIXELS[:3]), file])
    message = refusal("risk", linear([[1]], [0]), data, *threat())
    assert "images/2/3.img" in message and words in message, message
    assert "no deeper" in refusal("risk", "model.onnx", ".", *threat())
