"""Options, outputs and repeatability."""

import hashlib
import re
from pathlib import Path

import numpy as np
import pytest
from support import DIGITS, assert_replays, call, digits, linear, refusal, run, save, threat

MODEL, DATA = DIGITS / "model.onnx", DIGITS / "test.csv"
EXAMPLE = [MODEL, DATA, "--domain", "0,16"]


def test_the_thread_count_changes_nothing():
    reports = [run("report", *EXAMPLE, *threat("inf", [0.5, 1]), "--threads", n) for n in (1, 3)]
    assert reports[0] == reports[1]
    assert reports[0]["run"]["data"][0]["sha256"] == hashlib.sha256(DATA.read_bytes()).hexdigest()


def test_a_verdict_depends_only_on_its_point():
    whole = run("report", *EXAMPLE, *threat("inf", 1.5))["pointwise"][0]["points"]
    for rows in ("--first", "--sample"):
        part = run("risk", *EXAMPLE, *threat("inf", 1.5), rows, 150)
        chosen = [point["row"] for point in part["profiles"][0]["points"]]
        assert len(set(chosen)) == 150
        assert part["pointwise"][0]["points"] == [whole[row] for row in chosen]
        assert (part["pointwise"][0]["population"] is None) == (rows == "--first")


@pytest.mark.parametrize("norm,eps", [("inf", 1), ("2", 4), ("1", 12)])
def test_witnesses_replay_and_sides_and_efforts_agree(norm, eps):
    options = [*EXAMPLE, *threat(norm, [eps, 0, eps / 2])]
    both = run("risk", *options, "--witnesses", "witnesses.npz")
    assert_replays(both, MODEL, *digits(), norm, (0, 16))
    assert [entry["eps"] for entry in both["pointwise"]] == [eps, 0, eps / 2]
    lower = run("risk", *options, "--side", "lower", "--effort", "thorough")["pointwise"][0]
    upper = run("risk", *options, "--side", "upper", "--effort", "fast")["pointwise"][0]
    assert lower["certified"] == 0 and upper["attacked"] == both["clean"]["errors"]
    assert ("attacked", "certified") not in zip(lower["points"], upper["points"], strict=True)
    assert lower["attacked"] >= both["pointwise"][0]["attacked"] > upper["attacked"]


@pytest.mark.parametrize("loss", ["zero-one", "hinge"])
@pytest.mark.parametrize("kind", ["network", "linear"])
@pytest.mark.parametrize(
    "options",
    [
        "--eps 1 --side lower",
        "--eps 1 --side upper",
        "--eps 0",
        "--eps 1e-30,1e30",
        "--eps 1 --sample 1",
    ]
    + [
        "--eps 1 --order inf,1.0001,500",
        "--eps 0,1 --label-cost 0",
        "--eps 1 --gamma 0.3 --domain 0,16",
    ],
)
def test_corner_cases_give_ordered_brackets_and_a_page(kind, loss, options):
    x, y = digits()
    weights = x[y == 0].mean(0) - x[y != 0].mean(0)
    model = MODEL if kind == "network" else linear(weights.reshape(1, -1) / 100, [-3])
    data = save(x[:30], y[:30] if kind == "network" else y[:30] == 0)
    report = run(
        "report", model, data, "--norm", 2, "--loss", loss, *options.split(), "--html", "a.html"
    )
    for bracket in [entry["empirical"] for entry in report["pointwise"] + report["wasserstein"]]:
        assert bracket["lower"] >= 0 and (
            bracket["upper"] is None or bracket["lower"] <= bracket["upper"]
        )
    for bound in report["bounds"]:
        if bound["guarantee"] and bound["measured"] and bound["value"] is not None:
            assert bound["measured"]["lower"] <= bound["value"]
    assert "NaN" not in Path("a.html").read_text()


def test_candidates_pass_through_the_referee():
    model, data = linear([[1.0]], [0]), save(np.float32([[0.25]] * 5), [1] * 5)
    # An error, a point that is correct, an error that is too far, one too far by rounding, NaN.
    np.savez("candidates.npz", x=np.float32([[-0.01], [0.01], [-0.5], [-0.05000003], [np.nan]]))
    options = [*threat("inf", 0.3), "--side", "upper", "--candidates", "candidates.npz"]
    points = run("risk", model, data, *options)["pointwise"][0]["points"]
    assert points == ["attacked", "undecided", "undecided", "attacked", "undecided"]
    np.savez("candidates.npz", x=np.float32([[-0.01]]), index=[5])
    assert "index 5" in refusal("risk", model, data, *options)


def test_a_clean_error_near_chance_is_pointed_out():
    x, y = digits()
    done = call("risk", MODEL, save(x, (y + 1) % 10), *threat())
    assert "near chance" in done.stdout and done.stdout.index("Clean") < done.stdout.index(
        "Pointwise"
    )
    assert "near chance" not in call("risk", *EXAMPLE, *threat()).stdout


def test_every_number_comes_with_its_convention():
    text = call("wasserstein", *EXAMPLE, *threat("2", "1/2"), "--label-cost", 3).stdout
    assert all(word in text for word in ["W₁", "W₂", "0.5", "ℓ2", "label cost 3", "[0, 16]"])


def test_the_page_is_self_contained_and_keeps_text_as_text():
    name = "<img src=x onerror=alert(1)>.csv"
    Path(name).write_bytes(DATA.read_bytes())
    run("report", MODEL, name, "--domain", "0,16", *threat("inf", 1), "--html", "page.html")
    page = Path("page.html").read_text()
    assert "<img src=x" not in page and "&lt;img src=x" in page and "<script" not in page
    assert {link[:10] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:image"}
    assert page.index("error on these 600 examples is between") < page.index("<svg")
    assert page.count("<svg") == 6 and "vacuous" in page and str(Path.cwd()) not in page


def test_outputs_never_replace_inputs_or_survive_a_failure_half_written():
    data = save(*digits())
    before = Path(data).read_bytes()
    assert "overwrite" in refusal("risk", MODEL, data, *threat(), "--witnesses", f"./{data}")
    assert "overwrite" in refusal("risk", MODEL, data, *threat(), "--json", "a", "--html", "a")
    assert "folder" in refusal("risk", MODEL, data, *threat(), "--json", "missing/a.json")
    Path("old.json").write_text("old")
    refusal("risk", MODEL, data, *threat(), "--domain", "0,1", "--json", "old.json")
    assert Path(data).read_bytes() == before and Path("old.json").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == [data, "old.json"]


@pytest.mark.parametrize(
    "options",
    ["--eps -1", "--eps nan", "--eps 1/0", "--eps 1 --delta 1", "--eps 1 --gamma 0"]
    + [
        f"--eps 1 {more}"
        for more in ["--first 0", "--order 0.5", "--label-cost inf", "--domain 3,1"]
    ],
)
def test_bad_options_are_bad_input(options):
    assert "error" in refusal("report", MODEL, DATA, "--norm", "2", *options.split())
