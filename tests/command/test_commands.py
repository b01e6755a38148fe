"""Several models in one command, the help, and shell completions."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from support import DIGITS, call, digits, linear, refusal, run, save, threat

COMMANDS = [
    "report",
    "risk",
    "wasserstein",
    "bound",
    "merge",
    "distance",
    "inspect",
    "train",
    "completions",
]


@pytest.fixture
def models():
    x, y = digits()
    for folder in ("runs/a", "runs/b"):
        Path(folder).mkdir(parents=True)
    shutil.copy(DIGITS / "model.onnx", "runs/a/model.onnx")
    means = [x[y == label].mean(0).ravel() for label in range(10)]
    Path(linear(means, [-mean @ mean / 2 for mean in means])).rename("runs/b/model.onnx")
    save(x[:40], y[:40])
    return ["runs/a/model.onnx", "runs/b/model.onnx"]


def test_a_comparison_holds_each_models_own_report(models):
    both = run("report", models[0], *threat("inf", 1), models[1], "data.npz", "--html", "a.html")
    assert [entry["name"] for entry in both["models"]] == ["a/model.onnx", "b/model.onnx"]
    for entry, model in zip(both["models"], models, strict=True):
        assert entry["report"] == run("report", model, *threat("inf", 1), "data.npz")
        assert entry["name"] in Path("a.html").read_text()
    names = ["--name", "network", "--name", "means"]
    text = call("report", *models, "data.npz", *threat("inf", 1), *names).stdout
    assert "network" in text and "means" in text and "onnx" not in text


def test_models_share_a_budget(models):
    both = run("report", *models, "data.npz", *threat(), "--budget", 60)
    assert [entry["report"]["run"]["budget"] for entry in both["models"]] == [30, 30]


def test_a_comparison_refuses_what_is_for_one_model(models):
    inputs = ["report", *models, "data.npz", *threat(), "--order", 1]
    for option in ("--witnesses a.npz", "--distribution a.npz", "--resume a.json", "--shard 1/2"):
        assert f"{option.split()[0]} is for one model" in refusal(*inputs, *option.split())
    assert "1 names for 2 models" in refusal(*inputs, "--name", "a")
    assert "overwrite" in refusal(*inputs, "--json", models[1])
    assert "two models" in refusal("report", models[0], models[0], "data.npz", *threat())
    assert "and then the data" in refusal("report", models[0], *threat())
    narrow = linear([[1, 2]], [0])
    assert f"error: {narrow}: " in refusal("report", models[0], narrow, "data.npz", *threat())


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_the_examples_in_the_help_lack_only_their_files_or_libtorch(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    done = call(*command.split(), "--help")
    text = done.stdout.split("Examples:")[1].replace("\\\n", "")
    examples = re.findall(r"^  riskbound ([^>\n]*)", text, re.M)
    assert done.returncode == 0 and examples
    for words in map(shlex.split, examples):
        done = call(*words)
        lacking = re.search("cannot read|need the cargo feature", done.stderr)
        assert done.returncode == 0 if words[0] == "completions" else lacking, done.stderr


def test_bash_completes_commands_options_and_values():
    Path("completions").write_text(call("completions", "bash").stdout)

    def completions(*words):
        script = f"""source ./completions; COMP_WORDS=(riskbound {" ".join(words)})
            COMP_CWORD={len(words)}; _riskbound riskbound {words[-1]} {("riskbound", *words)[-2]}
            echo "${{COMPREPLY[@]}}" """
        return subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split()

    assert completions("me") == ["merge"]
    assert completions("risk", "--req") == ["--require-risk-below"]
    assert completions("report", "--effort", "t") == ["thorough"]
