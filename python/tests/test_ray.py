"""A real cluster of two workers on this machine, one of which is killed at work."""

import contextlib
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import riskbound

THREAT = {"norm": "inf", "eps": [1, 2], "domain": (0, 16)}


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Despite its name, this keeps Ray on loopback on every system.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        # Without this file Ray asks cloud metadata servers where it is, even with statistics off.
        patch.setenv("HOME", folder)
        Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        import ray

        ray.init(
            address="local",
            num_cpus=2,
            num_gpus=0,
            include_dashboard=False,
            object_store_memory=100 << 20,
            _temp_dir=folder,
        )
        yield ray
        ray.shutdown()


def kill_a_worker_at_work(running):
    while not running.done():
        for worker in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if at_work(worker):
                    # While it is stopped, it cannot finish its shard before the kill.
                    worker.suspend()
                    if at_work(worker):
                        worker.kill()
                        return True
                    worker.resume()
        time.sleep(0.005)
    return False


def at_work(worker):
    return "ray::_run_shard" in "".join(worker.cmdline())


def test_a_killed_worker_changes_nothing(cluster, digits):
    inputs = digits[0], digits[0].with_name("test.csv")
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(riskbound.wasserstein, *inputs, **THREAT, ray_shards=4, json="a")
        assert kill_a_worker_at_work(running), running.result()
        merged = running.result().to_dict()
    assert merged == json.loads(Path("a").read_text()) and merged["run"]["shards"] == 4
    parts = [riskbound.wasserstein(*inputs, **THREAT, shard=f"{i}/4") for i in range(4)]
    assert merged == riskbound.merge(parts).to_dict()
    assert merged["pointwise"] == riskbound.risk(*inputs, **THREAT).to_dict()["pointwise"]


def test_gates_and_errors_reach_the_caller(cluster, digits):
    with pytest.raises(riskbound.GateError):
        riskbound.risk(*digits, **THREAT, ray_shards=2, require_risk_below=0.01)
    with pytest.raises(riskbound.InputError, match="^<x>: its 1 examples are too few for 2"):
        riskbound.risk(*digits, **THREAT, ray_shards=2, first=1)
    with pytest.raises(riskbound.InputError, match="witnesses"):
        riskbound.risk(*digits, **THREAT, ray_shards=2, witnesses="found.npz")
