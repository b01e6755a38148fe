"""Foreign files, bombs under a cap on memory, hostile names, and writes that are cut short."""

import gzip
import io
import json
import os
import pickle
import resource
import signal
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import joblib
import numpy as np
import onnx
import pyarrow as pa
import pytest
from pyarrow import parquet
from support import DIGITS, Net, call, digits, ints, linear, refusal, run, save, threat, write

MEGABYTE = bytes(1 << 20)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def archive(name, members):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as file:
        for member, content in members.items():
            file.writestr(member, content)
    return name


def dumped(name, **options):
    return joblib.dump(Trap(), name, **options)[0]


FOREIGN = {
    "pickle": lambda: write(pickle.dumps(Trap()), "thing"),
    "text pickle": lambda: write(pickle.dumps(Trap(), 0), "thing.pkl"),
    "joblib": lambda: dumped("thing.joblib", compress=3),
    "gzipped joblib": lambda: dumped("thing.gz"),
    "torch": lambda: archive("thing.pt", {"thing/data.pkl": pickle.dumps(Trap())}),
    "keras": lambda: archive("thing.keras", {"config.json": "{}"}),
    "hdf5": lambda: write(b"\x89HDF\r\n\x1a\n" + bytes(99), "thing.h5"),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_foreign_files_are_refused_with_how_to_export(kind):
    file = FOREIGN[kind]()
    message = refusal("inspect", file)
    assert all(way in message for way in [file, "torch.onnx.export", "skl2onnx", "Keras"])
    assert "numpy.savez" in refusal("risk", linear([[1]], [0]), file, *threat())
    assert not Path("sprung").exists()


def limited(kind, most, *arguments, **options):
    command = [os.environ["RISKBOUND"], *map(str, arguments), "--threads", "2"]

    def restrict():
        resource.setrlimit(kind, (most, most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    return subprocess.run(command, capture_output=True, text=True, preexec_fn=restrict, **options)


def npy_header(shape, kind="<f8"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": kind, "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


def gigabyte(head, filling=MEGABYTE):
    """A gzip file may have many members."""
    return write(gzip.compress(head) + gzip.compress(filling) * 1024, "bomb")


def png_bomb():
    def chunk(kind, body):
        checksum = struct.pack(">I", zlib.crc32(kind + body))
        return struct.pack(">I", len(body)) + kind + body + checksum

    header = chunk(b"IHDR", struct.pack(">2I5B", 30000, 30000, 8, 2, 0, 0, 0))
    Path("bomb/0").mkdir(parents=True)
    write(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(MEGABYTE)), "bomb/0/a.png")
    return "bomb"


def parquet_bomb():
    zeros = pa.table({"a": np.zeros(1 << 20, bool)})
    parquet.write_table(pa.concat_tables([zeros] * 16), "bomb", compression="zstd")
    return "bomb"


def lying_parquet(true, false):
    """Its footer is honest, and the header of its dictionary has another number, of five bytes."""

    def field(number):
        return b"\x15" + bytes(2 * number >> 7 * i & 127 | 128 * (i < 4) for i in range(5))

    column = pa.table({"a": np.arange(7.0)})
    parquet.write_table(column, "bomb", compression="snappy")
    stored = parquet.read_metadata("bomb").row_group(0).column(0).total_compressed_size
    content = Path("bomb").read_bytes()
    pages = content[: 4 + stored].replace(bytes([0x15, 2 * true]), field(false), 1)
    # The last page gives up the four bytes, so that the footer stays where it was.
    return write(pages[: 4 + stored] + content[4 + stored :], "bomb")


BOMBS = {
    "idx": lambda: gigabyte(struct.pack(">3I", 0x802, 1 << 20, 1 << 10)),
    "npy": lambda: gigabyte(npy_header((1 << 27, 1))),
    "npy shape": lambda: write(npy_header((1 << 40, 1 << 40)), "bomb"),
    "npy header": lambda: write(b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "bomb"),
    "npz": lambda: archive("bomb", {"x.npy": npy_header((1 << 28, 1)) + MEGABYTE}),
    "npz labels": lambda: archive(
        "bomb", {"x.npy": npy_header((1,)) + bytes(8), "y.npy": npy_header((1 << 31,), "<U0")}
    ),
    "csv row": lambda: gigabyte(b"a,label\n" + b"1,0\n" * 50, b"," * (1 << 20)),
    "csv rows": lambda: gigabyte(b"a,label\n" + b"1,0\n" * 50, b" " * ((1 << 20) - 1) + b"\n"),
    "libsvm line": lambda: gigabyte(b"0 1:1", b" " * (1 << 20)),
    "libsvm index": lambda: write("0 1:1 1000000000:1\n", "bomb"),
    "png": png_bomb,
    "parquet": parquet_bomb,
    "parquet page": lambda: lying_parquet(7 * 8, (1 << 31) - 1),
    "parquet dictionary": lambda: lying_parquet(7, (1 << 31) - 1),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_bombs_are_refused_under_a_cap_on_memory(kind):
    arguments = ["distance", BOMBS[kind](), save([[0]], [0]), "--norm", 2, "--order", 1]
    done = limited(resource.RLIMIT_AS, 1 << 30, *arguments)
    assert done.returncode == 2 and "bomb" in done.stderr and "limit" in done.stderr, done.stderr


@pytest.mark.parametrize(
    "grow",
    [
        lambda net: net.then("Expand", ints(1 << 14, 1 << 14, 1)),
        lambda net: (
            net.then("Shape").then("Add", ints(1 << 14, 1 << 13, 0)).then("ConstantOfShape")
        ),
        lambda net: net.then("Pad", ints(0, 0, 0, 1 << 20, 1 << 20, 1 << 20)),
        lambda net: net.then("MaxPool", kernel_shape=[1 << 14], pads=[1 << 14, 1 << 14]),
    ],
)
def test_models_that_grow_past_the_limits_are_refused(grow):
    done = limited(resource.RLIMIT_AS, 1 << 30, "inspect", grow(Net([1, 1])).save())
    assert done.returncode == 2 and "limit" in done.stderr, done.stderr


def test_damage_that_the_parquet_library_panics_on_is_bad_input():
    files = list((Path(__file__).parents[1] / "library" / "corpus").glob("refused-*.parquet"))
    messages = [refusal("risk", linear([[1]], [0]), file, *threat()) for file in files]
    assert messages and all("damaged" in text and "panic" not in text for text in messages)


def test_a_pipe_is_refused_unread():
    os.mkfifo("pipe")
    assert "regular file" in refusal("risk", linear([[1]], [0]), "pipe", *threat())


def test_class_names_stay_text_in_the_page():
    model = onnx.load(DIGITS / "model.onnx")
    names = [f"</text><script>{digit}</script>" for digit in range(10)]
    model.metadata_props.add(key="riskbound.classes", value=json.dumps(names))
    onnx.save(model, "<b>.onnx")
    x, y = digits()
    data = save(x[:40], np.array(names)[y[:40]])
    run("risk", "<b>.onnx", data, *threat("inf", 3), "--effort", "fast", "--html", "page.html")
    page = Path("page.html").read_text()
    assert "&lt;script&gt;" in page and "&lt;b&gt;.onnx" in page
    assert "<script" not in page and "<b>.onnx" not in page


@pytest.mark.parametrize("output", ["--json", "--html", "--witnesses"])
@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_or_a_kill_leaves_the_earlier_output(output, killed):
    """A write past the limit on file sizes kills, or fails if that signal stays ignored."""
    arguments = ["risk", linear([[1]], [0]), save([[1]], [1]), *threat("2", 2), output, "old"]
    write("earlier", "old")
    done = limited(resource.RLIMIT_FSIZE, 200, *arguments, restore_signals=killed)
    assert Path("old").read_text() == "earlier"
    if killed:
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert done.returncode == 1 and "old: cannot write" in done.stderr
        assert sorted(os.listdir()) == ["data.npz", "model.onnx", "old"]


def test_an_earlier_output_keeps_its_permissions_and_its_link():
    private = Path(write("earlier", "private.json"))
    private.chmod(0o600)
    Path("latest.json").symlink_to(private)
    assert call("inspect", DIGITS / "model.onnx", "--json", "latest.json").returncode == 0
    assert Path("latest.json").is_symlink() and private.stat().st_mode & 0o777 == 0o600
    assert json.loads(private.read_text())["schema"] == 1
