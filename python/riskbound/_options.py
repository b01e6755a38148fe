"""The types of the options. `riskbound COMMAND --help` has their meanings and defaults."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, Literal, Required, TypeAlias, TypedDict

from ._results import Report

File: TypeAlias = str | PathLike[str]
Number: TypeAlias = float | str
"""A number, or a fraction such as "8/255"."""
Numbers: TypeAlias = Number | Iterable[Number]
Data: TypeAlias = Any
"""An array, a tensor, a data frame, a DataLoader, a torch Dataset, or a file."""


class Outputs(TypedDict, total=False):
    json: File | None
    html: File | None
    threads: int | None


class MergeOptions(Outputs, total=False):
    require_risk_below: Number | None


class Reading(Outputs, total=False):
    norm: Required[Literal["inf", "2", "1"] | float]
    label_column: str
    scale: Number | None
    first_index: int | None
    first: int | None
    sample: int | None
    seed: int


class RiskOptions(Reading, MergeOptions, total=False):
    eps: Required[Numbers]
    domain: File | Sequence[Any] | None
    loss: Literal["zero-one", "ramp", "hinge", "cross-entropy"]
    gamma: Number
    delta: Number
    mean: Numbers | None
    std: Numbers | None
    classes: Iterable[object] | None
    train_data: Data
    train_labels: Data
    effort: Literal["fast", "standard", "thorough"]
    budget: float | None
    resume: Report | File | None
    shard: str | None
    ray_shards: int | None
    side: Literal["lower", "upper", "both"]
    candidates: File | None
    witnesses: File | None


class WassersteinOptions(RiskOptions, total=False):
    order: Numbers
    label_cost: Number | None
    distribution: File | None


class DistanceOptions(Reading, total=False):
    order: Number
    label_cost: Number | None
    labels_a: Data
    labels_b: Data
    weights_a: Data
    weights_b: Data
    plan: File | None
