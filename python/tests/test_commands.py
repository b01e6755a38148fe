"""The functions against the command, and their results, errors and interruption."""

import html
import json
import pickle
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import riskbound
from riskbound import _options
from scipy.stats import wasserstein_distance

THREAT = {"norm": "inf", "eps": [0.5, "3/2"], "domain": (0, 16)}
WORDS = ["--norm", "inf", "--eps", "0.5,3/2", "--domain", "0,16"]


@pytest.mark.parametrize("name", ["report", "risk", "wasserstein", "bound"])
def test_arrays_give_what_the_command_gives_for_their_files(digits, command, name):
    model, x, y = digits
    np.save("x.npy", x), np.save("y.npy", y)
    theirs = command(name, model, "x.npy", "--labels", "y.npy", *WORDS, "--seed", 5)
    function = getattr(riskbound, name)
    assert function(model, "x.npy", "y.npy", **THREAT, seed=5).to_dict() == theirs
    for source in theirs["run"]["data"]:
        source["name"] = f"<{source['name'][0]}>"
    assert function(model, x, y, **THREAT, seed=np.int64(5)).to_dict() == theirs


@pytest.mark.parametrize(
    "name,options,others",
    [
        ("risk", _options.RiskOptions, {"labels", "ray_shards"}),
        ("wasserstein", _options.WassersteinOptions, {"labels", "ray_shards"}),
        ("distance", _options.DistanceOptions, set()),
        ("merge", _options.MergeOptions, set()),
    ],
)
def test_the_typed_options_are_the_commands(name, options, others):
    text = subprocess.check_output([sys.executable, "-m", "riskbound", name, "-h"], text=True)
    listed = {word.replace("-", "_") for word in re.findall(r"^      --([a-z-]+)", text, re.M)}
    assert listed ^ set(options.__annotations__) == others


@pytest.mark.parametrize("option,value", [("eps", -1), ("norm", 3), ("delta", 2), ("efort", 1)])
def test_errors_have_the_commands_messages(digits, command, option, value):
    model, x, y = digits
    np.savez("data.npz", x=x, y=y)
    options = {"norm": 2.0, "eps": 1, option: value}
    with pytest.raises(riskbound.InputError) as caught:
        riskbound.risk(model, x, y, **options)
    done = command("risk", model, "data.npz", *(f"--{k}={v:g}" for k, v in options.items()))
    assert done.returncode == 2
    assert done.stderr.startswith(f"error: {str(caught.value).splitlines()[0]}")
    assert "Usage" not in str(caught.value) and isinstance(caught.value, ValueError)


def test_a_report_in_each_of_its_forms(digits):
    found = riskbound.report(*digits, **THREAT, order=[1, np.inf], json="a.json", html="a.html")
    whole, risks = found.to_dict(), found.to_frame()
    assert json.loads(Path("a.json").read_text()) == whole
    assert Path("a.html").read_text() == found.to_html() and "Pointwise" in repr(found)
    assert riskbound.Report.read_json("a.json").to_dict() == whole
    assert pickle.loads(pickle.dumps(found)).to_dict() == whole
    entries = whole["pointwise"] + whole["wasserstein"]
    assert list(risks.upper) == [entry["empirical"]["upper"] for entry in entries]
    assert list(risks.population_lower) == [entry["population"]["lower"] for entry in entries]
    assert list(risks.order[2:]) == [1, np.inf] * 2
    verdicts = found.to_frame("verdicts").query("eps == 1.5")
    assert list(verdicts.verdict) == whole["pointwise"][1]["points"]
    assert found.to_frame("bounds").guarantee.any()
    inline = re.fullmatch(
        r'<iframe sandbox=[^<>]*srcdoc="([^"]*)"[^<>]*></iframe>', found._repr_html_()
    )
    assert html.unescape(inline[1]) == found.to_html()
    with pytest.raises(OSError, match="cannot write"):
        found.write_html("no/such/folder.html")


def test_no_upper_end_is_infinite_and_no_claim_is_nan(digits):
    row = riskbound.risk(*digits, norm=2, eps=1, loss="hinge", side="lower").to_frame().iloc[0]
    assert row.upper == np.inf and np.isnan(row.population_upper)


def test_a_failed_gate_raises_and_keeps_the_report(digits):
    assert riskbound.risk(*digits, **THREAT, require_risk_below=0.9).to_dict()["gate"]["passed"]
    with pytest.raises(riskbound.GateError, match="not below 0.01") as caught:
        riskbound.risk(*digits, **THREAT, require_risk_below=0.01)
    assert not caught.value.report.to_dict()["gate"]["passed"]


def test_arrays_resume_and_merge_by_their_content(digits):
    model, x, y = digits
    parts = [riskbound.risk(*digits, **THREAT, shard=f"{i}/2") for i in (1, 2)]
    parts[1].write_json("second.json")
    merged = riskbound.merge([parts[0], "second.json"])
    single = riskbound.risk(model, x.copy(), list(y), **THREAT, resume=merged)
    assert merged.to_dict()["pointwise"] == single.to_dict()["pointwise"]
    with pytest.raises(riskbound.InputError, match="<resume>: cannot resume: .* another data"):
        riskbound.risk(model, x[::-1], y[::-1], **THREAT, resume=merged)
    with pytest.raises(riskbound.InputError, match=r"<parts\[1\]>: shard 1/2 is repeated"):
        riskbound.merge([parts[0], parts[0]])


def test_the_layout_of_an_array_in_memory_changes_nothing(digits):
    model, x, y = digits
    expected = riskbound.risk(*digits, **THREAT, effort="fast").to_dict()["profiles"]
    for other in (np.asfortranarray(x), x.astype(">f8"), np.repeat(x, 2, axis=3)[..., ::2]):
        found = riskbound.risk(model, other, y.astype(str), **THREAT, effort="fast")
        assert found.to_dict()["profiles"] == expected
    with pytest.raises(riskbound.InputError, match="<x>: there are no examples"):
        riskbound.risk(model, x[:0], y[:0], **THREAT)


def test_a_distance_between_weighted_arrays():
    a, b, weights = np.random.default_rng(0).random((3, 30))
    found = riskbound.distance(a, b, norm=1, weights_b=weights).to_dict()["distance"]
    assert found == pytest.approx(wasserstein_distance(a, b, None, weights))


def test_another_thread_runs_and_ctrl_c_stops_with_a_report(digits, capfd):
    def interrupt_once_it_works():
        while "pointwise" not in capfd.readouterr().err:
            threading.Event().wait(0.01)
        signal.raise_signal(signal.SIGINT)

    # A process that a shell started in the background ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_once_it_works, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        # Attacks alone never close the bracket, so this would use its whole budget.
        riskbound.risk(*digits, **THREAT, side="lower", budget=100)
    assert caught.value.report.to_dict()["run"]["interrupted"]
