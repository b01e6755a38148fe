"""--shard and merge, against the single run and against a knapsack on exact distances."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import DIGITS, assert_replays, call, digits, linear, refusal, run, save, threat

MODEL = DIGITS / "model.onnx"


def shards(count, *arguments, prefix="part"):
    names = [f"{prefix}-{index}.json" for index in range(1, count + 1)]
    for index, name in enumerate(names, 1):
        done = call(*arguments, "--shard", f"{index}/{count}", "--json", name)
        assert done.returncode == 0, done.stderr
    return names


def read(name):
    return json.loads(Path(name).read_text())


def ends(bracket):
    return bracket["lower"], np.inf if bracket["upper"] is None else bracket["upper"]


def assert_about_as_narrow(merged, single, slack):
    (low, high), (lowest, highest) = ends(merged), ends(single)
    assert max(low, lowest) <= min(high, highest)
    assert high - low <= 1.25 * (highest - lowest) + slack


def plane(count=90):
    """A linear model, on rows that are sorted by their margin."""
    rng = np.random.default_rng(0)
    weights, x = np.float32([[2, -1, 0.5]]), np.float32(rng.uniform(-1, 1, (count, 3)))
    y = (x @ weights[0] + 0.3 * rng.normal(size=count) > 0).astype(int)
    margins = np.float64(x) @ weights[0] * (2 * y - 1)
    order = np.argsort(margins)
    return linear(weights, [0]), save(x[order], y[order]), margins[order] / 5.25**0.5


@pytest.mark.parametrize("options", [[], ["--sample", 100, "--seed", 3], ["--loss", "ramp"]])
def test_the_merged_pointwise_result_is_the_single_runs(options):
    inputs = ["risk", MODEL, DIGITS / "test.csv", *threat("inf", [1.5, 0.5]), *options]
    single, parts = run(*inputs), shards(3, *inputs)
    merged = run("merge", *reversed(parts))
    assert merged["run"].pop("shards") == 3 and single["run"].pop("shards") is None
    assert merged == single and single["pointwise"][0]["population"]


def test_a_part_makes_no_claim_about_the_population():
    x, y = digits()
    inputs = ["report", MODEL, save(x[:31], y[:31]), *threat("inf", 2), "--domain", "0,16"]
    part = run(*inputs, "--shard", "2/3", "--witnesses", "witnesses.npz", "--html", "part.html")
    assert [point["row"] for point in part["profiles"][0]["points"]] == list(range(1, 31, 3))
    assert part["pointwise"][0]["population"] is None
    assert part["wasserstein"] == part["bounds"] == [] and part["lambda_plus"] is None
    assert "shard 2/3, with 10 of 31 examples" in call(*inputs, "--shard", "2/3").stdout
    assert run(*inputs, "--shard", "0/3") == run(*inputs, "--shard", "3/3")
    assert {row % 3 for row in np.load("witnesses.npz")["index"]} == {1}


def test_the_merged_adversary_spends_its_budget_across_shards():
    model, data, distances = plane()
    merged = run("merge", *shards(7, "wasserstein", model, data, *threat("2", 0.1)))
    for entry in merged["wasserstein"]:
        costs = np.maximum(distances, 0) ** entry["order"]
        spent = np.concatenate([[0], np.cumsum(costs)]) / len(costs)
        exact = np.interp(0.1 ** entry["order"], spent, np.linspace(0, 1, len(spent)))
        lower, upper = ends(entry["empirical"])
        assert lower <= exact <= upper < lower + 1e-4


@pytest.mark.parametrize(
    "kind,options",
    [
        ("network", "--norm inf --eps 0.5,1 --domain 0,16"),
        ("network", "--norm 2 --eps 2 --loss cross-entropy --label-cost 1 --effort fast"),
        ("network", "--norm 2 --eps 2 --loss ramp --domain 0,16 --train-data train.npz"),
        ("network", "--norm 1 --eps 0,3 --order 1,inf --loss hinge --side lower"),
        ("linear", "--norm 2 --eps 0.1 --domain=-1,1 --train-data data.npz"),
        ("linear", "--norm inf --eps 0.1 --loss hinge --label-cost 0.5"),
    ],
)
def test_a_merged_report_is_about_as_narrow_as_the_single_runs(kind, options):
    x, y = digits()
    save(x[50:130], y[50:130], "train.npz")
    inputs = [MODEL, save(x[:61], y[:61])] if kind == "network" else plane()[:2]
    inputs = ["report", *inputs, *options.split()]
    single, merged = run(*inputs), run("merge", *shards(3, *inputs), "--html", "merged.html")
    for key in ("n", "clean", "notes", "threat", "model"):
        assert merged[key] == single[key]
    for ours, theirs in zip(merged["pointwise"], single["pointwise"], strict=True):
        assert ours["points"] == theirs["points"]
        assert ours["population"] == theirs["population"] or ours["loss"] != "zero-one"
    for ours, theirs in zip(merged["wasserstein"], single["wasserstein"], strict=True):
        assert_about_as_narrow(ours["empirical"], theirs["empirical"], 2e-3)
        assert ours["population_reason"] == theirs["population_reason"]
    steepest = single["lambda_plus"]
    assert_about_as_narrow(merged["lambda_plus"], steepest, 0.3 * steepest["lower"])
    assert merged["lambda_plus"]["published"] == steepest["published"]
    for ours, theirs in zip(merged["bounds"], single["bounds"], strict=True):
        assert all(ours[key] == theirs[key] for key in ("name", "n", "guarantee", "reason"))
        assert (ours["value"] or 0) == pytest.approx(theirs["value"] or 0, rel=0.3)
        for term in {"covering", "confidence"} & set(theirs["terms"]):
            assert ours["terms"][term] == pytest.approx(theirs["terms"][term])


def test_candidates_and_resuming_work_in_shards():
    x, y = digits()
    inputs = ["risk", MODEL, save(x[:40], y[:40]), *threat("inf", 3)]
    whole = run(*inputs, "--witnesses", "witnesses.npz")
    assert_replays(whole, MODEL, x, y, "inf")
    judged = [*inputs, "--side", "upper", "--effort", "fast", "--candidates", "witnesses.npz"]
    parts = shards(2, *judged)
    call("merge", *parts, "--json", "first.json")
    assert all(read("first.json")[key] == run(*judged)[key] for key in ("notes", "pointwise"))
    idle = [*inputs, "--side", "lower", "--budget", "0.0001", "--resume"]
    again = run("merge", *shards(3, *idle, "first.json", prefix="again"))
    assert again["pointwise"] == read("first.json")["pointwise"]
    assert run(*idle, parts[1], "--shard", "2/2")["pointwise"] == read(parts[1])["pointwise"]
    assert "another shard" in refusal(*idle, parts[1], "--shard", "1/2")
    assert "another shard" in refusal(*idle, parts[1])


def test_missing_repeated_and_foreign_parts_are_refused_by_name():
    model, data, _ = plane()
    usual = {"--norm": 2, "--eps": 0.1, "--shard": "2/3"}
    first, second, third = shards(3, "wasserstein", model, data, *threat("2", 0.1))
    assert "missing: 1/3, 3/3" in refusal("merge", second)
    Path("copy.json").write_text(Path(second).read_text())
    message = refusal("merge", first, second, third, "copy.json")
    assert "copy.json: shard 2/3 is repeated" in message and second in message
    assert "overwrite" in refusal("merge", first, second, third, "--json", third)

    def assert_foreign(cause, command="wasserstein", data=data, **changes):
        options = usual | {f"--{name}": value for name, value in changes.items()}
        words = [word for option in options.items() for word in option]
        assert call(command, model, data, *words, "--json", "other.json").returncode == 0
        message = refusal("merge", first, "other.json", third)
        assert f"other.json: it is from another run than {first}, with another {cause}" in message

    for cause, change in {
        "mean or std": {"std": 2},
        "choice of rows": {"first": 90},
        "norm": {"norm": 1},
        "domain": {"domain": "ball:9"},
        "list of radii": {"eps": 0.2},
        "list of orders": {"order": 2},
        "label cost": {"label-cost": 1},
        "list of classes": {"classes": "1,0"},
        "training data": {"train-data": data},
        "number of shards": {"shard": "2/4"},
        "loss": {"loss": "ramp"},
        "γ": {"gamma": 2},
        "δ": {"delta": 0.1},
        "effort": {"effort": "fast"},
        "side": {"side": "upper"},
        "seed": {"seed": 1},
    }.items():
        assert_foreign(cause, **change)
    assert_foreign("command", "risk")
    assert_foreign("data or label file", data=save(np.ones((90, 3)), [0] * 90, "ones.npz"))
    linear([[1, 1, 1]], [0])
    assert_foreign("model file")
    call("merge", first, second, third, "--json", "whole.json")
    assert "whole.json: it is not a part" in refusal("merge", first, "whole.json")


@pytest.mark.parametrize(
    "damage",
    [
        lambda part: part["profiles"].pop(),
        lambda part: part["profiles"][0]["points"].pop(),
        lambda part: part["profiles"][1]["lipschitz"].pop(),
        lambda part: part["profiles"][0]["points"][0].update(label=2),
        lambda part: part["profiles"][0]["points"][0].update(certified=2, attacked=1),
        lambda part: part["pointwise"][0]["points"].pop(),
        lambda part: part["part"].update(shard="3/2"),
        lambda part: part["part"]["seen"].pop(),
    ],
)
def test_a_damaged_part_is_refused(damage):
    parts = shards(2, "report", *plane(10)[:2], *threat("2", 0.1))
    damage(part := read(parts[1]))
    Path(parts[1]).write_text(json.dumps(part))
    assert f"error: {parts[1]}: " in refusal("merge", *parts)


@pytest.mark.parametrize(
    "options,cause",
    [(f"--shard {shard}", "I/N") for shard in ("3/2", "1/0", "1", "a/b", "0.5/2")]
    + [
        ("--shard 1/11", "10 examples are too few for 11 shards"),
        ("--shard 1/2 --order 1 --distribution worst.npz", "--distribution"),
        ("--shard 1/2 --require-risk-below 0.5", "ask that of `merge`"),
    ],
)
def test_bad_shards_are_bad_input(options, cause):
    assert cause in refusal("wasserstein", *plane(10)[:2], *threat("2", 0.1), *options.split())
