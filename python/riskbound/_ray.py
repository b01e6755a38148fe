"""The shards of a run as tasks on a Ray cluster."""

from dataclasses import replace

from ._call import Call
from ._native import InputError
from ._options import MergeOptions


def _run_shard(call: Call, shard: str) -> bytes:
    return replace(call, options={**call.options, "shard": shard}).job().run().json()


def scatter(call: Call, count: int) -> Call:
    """Runs the shards of a call, and returns the call that merges them.

    Ray runs a shard again if its worker dies.
    """
    import ray

    if not isinstance(count, int) or count < 1:
        raise InputError(f"ray_shards must be a whole number from 1, not {count!r}")
    for option in ("shard", "witnesses"):
        if call.options.get(option) is not None:
            raise InputError(f"{option} cannot be used with ray_shards")
    merging = Call("merge", {key: call.options.get(key) for key in MergeOptions.__annotations__})
    threads = call.options.get("threads") or 1
    options = {**call.options, **dict.fromkeys(merging.options), "threads": threads}

    # The model and the data go to each machine once, not with each task.
    shared = ray.put(replace(call, options=options))
    task = ray.remote(num_cpus=threads)(_run_shard)
    pending = [task.remote(shared, f"{index + 1}/{count}") for index in range(count)]
    try:
        parts = ray.get(pending)
    except ray.exceptions.RayTaskError as failure:
        raise failure.cause from None
    finally:
        for shard in pending:
            ray.cancel(shard)
    merging.inputs = [merging.hold("part", part) for part in parts]
    return merging
