"""--require-risk-below."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import beta
from support import call, linear, refusal, save, threat

# Of 100 examples, one is an error, and the others lie at 0.01, 0.02, … from the boundary.
AT_FIVE_ERRORS = beta.ppf(0.975, 6, 95)


@pytest.fixture
def inputs():
    return [linear([[1.0]], [0]), save(np.float32(np.arange(100)[:, None] / 100), [1] * 100)]


def gate(*arguments, limit):
    done = call(*arguments, "--require-risk-below", limit, "--json", "gate.json")
    verdict = json.loads(Path("gate.json").read_text())["gate"]
    assert done.returncode == (0 if verdict["passed"] else 3), done.stderr
    assert ("The gate failed" in done.stderr) != ("Gate    passed" in done.stdout)
    return verdict


def test_the_population_at_the_largest_radius_decides(inputs):
    risk = ["risk", *inputs, *threat("inf", [0.015, 0.045, 0.025])]
    assert gate(*risk, limit=AT_FIVE_ERRORS + 1e-6)["passed"]
    verdict = gate(*risk, limit=AT_FIVE_ERRORS - 1e-6)
    assert not verdict["passed"]
    assert verdict["of"] == "the pointwise risk at ε = 0.045 on the population"


def test_without_a_claim_the_examples_decide_and_equal_is_not_below(inputs):
    risk = ["risk", *inputs, *threat("inf", 0.045), "--first", 100]
    assert not gate(*risk, limit="5/100")["passed"]
    verdict = gate(*risk, limit=0.051)
    assert verdict["passed"] and verdict["of"].endswith("on these examples")


def test_a_wasserstein_risk_counts_too(inputs):
    verdict = gate("wasserstein", *inputs, *threat("inf", 0.045), limit=0.2)
    assert not verdict["passed"] and "W₁" in verdict["of"]


@pytest.mark.parametrize(
    "options", ["--side lower", "--budget 0.000001", "--side lower --loss hinge"]
)
def test_a_low_lower_end_does_not_pass(inputs, options):
    assert not gate("risk", *inputs, *threat("inf", 0.045), *options.split(), limit=1)["passed"]


def test_a_merge_has_the_gate_of_the_whole(inputs):
    for index in (1, 2):
        call("risk", *inputs, *threat("inf", 0.045), "--shard", f"{index}/2", "--json", index)
    assert gate("merge", 1, 2, limit=0.1)["upper"] == pytest.approx(AT_FIVE_ERRORS)
    assert "at most 1" in refusal("merge", 1, 2, "--require-risk-below", 10)


def test_every_model_of_a_comparison_must_pass(inputs):
    Path(inputs[0]).rename("good.onnx")
    Path(linear([[1.0]], [-0.5])).rename("bad.onnx")
    words = ["report", "good.onnx", "bad.onnx", inputs[1], *threat(), "--require-risk-below"]
    done = call(*words, 0.3)
    assert done.returncode == 3 and "bad.onnx: The gate failed" in done.stderr
    assert "good.onnx: passed" in done.stdout and "bad.onnx: failed" in done.stdout
    assert "good.onnx" not in done.stderr and call(*words, 0.9).returncode == 0


@pytest.mark.parametrize("limit", ["0", "-1", "5", "inf", "nan", "5%"])
def test_a_limit_that_decides_nothing_is_bad_input(inputs, limit):
    assert "error" in refusal("risk", *inputs, *threat(), "--require-risk-below", limit)
