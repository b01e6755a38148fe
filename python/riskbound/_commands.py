"""One function for each command that ends in a report."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Unpack, cast, overload

from ._call import Call, finish
from ._data import Examples, feature_box, is_file
from ._models import export, feature_names, is_estimator
from ._native import InputError
from ._options import Data, DistanceOptions, File, MergeOptions, RiskOptions, WassersteinOptions
from ._ray import scatter
from ._results import Comparison, Report


@overload
def report(
    model: list[Any] | tuple[Any, ...] | dict[str, Any],
    x: Data,
    y: Data = None,
    **options: Unpack[WassersteinOptions],
) -> Comparison: ...
@overload
def report(
    model: object, x: Data, y: Data = None, **options: Unpack[WassersteinOptions]
) -> Report: ...
def report(
    model: object, x: Data, y: Data = None, **options: Unpack[WassersteinOptions]
) -> Report | Comparison:
    """The pointwise and Wasserstein risks, λ⁺ and the generalization bounds.

    Args:
        model: a `torch.nn.Module`, a scikit-learn classifier or pipeline, or an ONNX file. A list
            or a dict of them gives a `Comparison`.
        x: the examples, as an array, a tensor, a data frame, a DataLoader or a file.
        y: their labels, or the name of the data frame's column that holds them.
        options: those of `riskbound report --help`, with `_` for `-`. `norm` and `eps` are
            required. `ray_shards=N` runs the work as N tasks on Ray.

    Raises:
        InputError: a model, the data or an option cannot be used.
        GateError: the risk is not proven to be below `require_risk_below`.
    """
    if isinstance(model, dict):
        return _analyse("report", list(model.values()), x, y, options, list(map(str, model)))
    if isinstance(model, list | tuple):
        return _analyse("report", list(model), x, y, options, _names(model))
    return _analyse("report", [model], x, y, options)


def risk(model: object, x: Data, y: Data = None, **options: Unpack[RiskOptions]) -> Report:
    """The risk when each example may move by ε. The arguments are as in `report`."""
    return cast(Report, _analyse("risk", [model], x, y, options))


def wasserstein(
    model: object, x: Data, y: Data = None, **options: Unpack[WassersteinOptions]
) -> Report:
    """The risk when the distribution may move by ε. The arguments are as in `report`."""
    return cast(Report, _analyse("wasserstein", [model], x, y, options))


def bound(model: object, x: Data, y: Data = None, **options: Unpack[RiskOptions]) -> Report:
    """λ⁺ and the generalization bounds. The arguments are as in `report`."""
    return cast(Report, _analyse("bound", [model], x, y, options))


def distance(a: Data, b: Data, **options: Unpack[DistanceOptions]) -> Report:
    """The exact Wasserstein distance between two data sets, as `to_dict()["distance"]`.

    The columns of two data frames are matched by name. The options are those of
    `riskbound distance --help`.
    """
    call = Call("distance", dict(options))
    given, column = call.options, options.get("label_column", "label")
    first = Examples("a", a, given.get("labels_a"), column, None)
    second = Examples("b", b, given.get("labels_b"), column, first.columns)
    if second.unused:
        raise InputError(f"<b>: it has the column {second.unused[0]!r}, which <a> lacks")
    for name, examples in (("a", first), ("b", second)):
        call.inputs.append(call.word_for(name, examples.x))
        given[f"labels_{name}"] = examples.y
    call.hold_options("labels_a", "labels_b", "weights_a", "weights_b")
    return cast(Report, finish(call.job()))


def merge(parts: Iterable[Report | File], **options: Unpack[MergeOptions]) -> Report:
    """The report of a whole run, from the report of each `shard="I/N"` or its JSON file."""
    call = Call("merge", dict(options))
    call.inputs = [call.word_for(f"parts[{place}]", part) for place, part in enumerate(parts)]
    return cast(Report, finish(call.job()))


def _names(models: Iterable[Any]) -> list[str]:
    """Each model's file or class, with its place where two would have the same name."""
    names = [os.path.basename(one) if is_file(one) else type(one).__name__ for one in models]
    return [name if names.count(name) == 1 else f"{name} {i}" for i, name in enumerate(names, 1)]


def _analyse(
    command: str,
    models: list[Any],
    x: Data,
    y: Data,
    options: Mapping[str, Any],
    names: list[str] | None = None,
) -> Report | Comparison:
    call = Call(command, dict(options), model_names=names or [])
    shards = call.options.pop("ray_shards", None)
    examples = _add_examples(call, models, x, y)
    exports = {i: export(one, examples.x) for i, one in enumerate(models) if not is_file(one)}
    for place, model in enumerate(models):
        found = exports.get(place)
        call.inputs.append(call.hold(found.name, found.onnx) if found else call.word_for("", model))
    call.inputs.append(call.word_for_table("x", examples.x, examples.columns))
    call.hold_options("resume", "candidates")

    job = call.job()
    for place, found in exports.items():
        found.verify(job.probes(place))
    return finish(job if shards is None else scatter(call, shards).job())


def _add_examples(call: Call, models: list[Any], x: Data, y: Data) -> Examples:
    """Sets the options that depend on the models' order of features."""
    given, orders = call.options, {feature_names(model) for model in models}
    if len(orders - {None}) > 1:
        raise InputError("the models name different features, or put them in different orders")
    features, column = next(iter(orders - {None}), None), given.get("label_column", "label")
    examples = Examples("x", x, given.get("labels") if y is None else y, column, features)
    given["labels"] = None if examples.y is None else call.word_for("y", examples.y)
    if (train := given.get("train_data")) is not None:
        order = examples.columns or features
        training = Examples("train_data", train, given.get("train_labels"), column, order)
        given["train_data"] = call.word_for_table("train_data", training.x, training.columns)
        given["train_labels"] = training.y
    call.hold_options("train_labels")
    if box := feature_box(given.get("domain"), examples.columns or features or []):
        given["domain"] = call.word_for_table("domain", *box)
    # scikit-learn takes 8-bit values as they are, where the command would take them for pixels.
    if given.get("scale") is None and any(map(is_estimator, models)):
        may_be_bytes = is_file(examples.x) or examples.x.dtype == "uint8"
        if may_be_bytes and not all(map(is_estimator, models)):
            raise InputError("these models may read 8-bit values differently, so give a `scale`")
        given["scale"] = 1
    return examples
