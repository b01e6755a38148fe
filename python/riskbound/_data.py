"""Tensors, loaders and data frames as NumPy arrays."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._native import InputError


def is_file(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def is_a(given: Any, module: str, kind: str) -> bool:
    """`isinstance` without an import: nothing can be of a class whose module is not loaded."""
    return module in sys.modules and isinstance(given, getattr(sys.modules[module], kind))


def array_of(given: Any, name: str) -> NDArray[Any]:
    if is_a(given, "torch", "Tensor"):
        given = given.detach().cpu()
        # NumPy lacks some of the narrow floats, which float32 holds exactly.
        given = given.float() if given.is_floating_point() and given.element_size() < 4 else given
    elif hasattr(given, "toarray"):
        given = given.toarray()
    try:
        array = np.asarray(given)
    except (TypeError, ValueError) as cause:
        raise InputError(f"<{name}>: it is not an array: {cause}") from cause
    if array.dtype.kind not in "OT":
        return array
    if array.ndim == 0:
        raise InputError(f"<{name}>: a {type(given).__name__} is not an array")
    # Such as a column of text labels. What is neither text nor a number marks a gap.
    entries = array.ravel().tolist()
    for place, entry in enumerate(entries):
        if not isinstance(entry, str | int | float | np.number | np.bool_) or entry != entry:
            row = place // (array.size // len(array))
            raise InputError(f"<{name}>: row {row} has a missing value: {entry!r}")
    return np.array(entries).reshape(array.shape)


def feature_box(domain: Any, columns: Sequence[Any]) -> tuple[NDArray[Any], list[Any]] | None:
    """The two ends of a domain, if either has a value for each feature, and any names of those."""
    if is_file(domain) or not isinstance(domain, Iterable):
        return None
    # A Series, such as `frame.min()`, names its features.
    names = next((list(columns or end.keys()) for end in domain if hasattr(end, "keys")), [])
    named = (end[names] if hasattr(end, "keys") else end for end in domain)
    try:
        ends = np.broadcast_arrays(*(array_of(end, "domain") for end in named))
    except (KeyError, ValueError) as cause:
        raise InputError(f"<domain>: its ends do not fit the features: {cause}") from cause
    return (np.stack(ends), names) if any(end.ndim for end in ends) else None


class Examples:
    """Examples `x` and labels `y`, each an array or a file."""

    def __init__(
        self, name: str, x: Any, y: Any, label_column: str, features: Sequence[Any] | None
    ) -> None:
        """A data frame gives the columns named by `features`, or else all but its labels."""
        self.columns: list[Any] = []
        self.unused: list[Any] = []
        if is_a(x, "torch.utils.data", "Dataset"):
            x = sys.modules["torch.utils.data"].DataLoader(x, batch_size=256)
        if is_a(x, "torch.utils.data", "DataLoader"):
            x, y = _drain(name, x, y)
        elif hasattr(x, "columns"):
            names = x.column_names if is_a(x, "pyarrow", "Table") else x.columns
            if y is None:
                y = next((c for c in names if str(c).lower() == label_column.lower()), None)
            label = y if isinstance(y, str) else None
            y = y if label is None else _column(name, x, names, label)
            others = [column for column in names if column != label]
            self.columns = list(features or others)
            self.unused = sorted(set(others) - set(self.columns), key=str)
            x = _matrix(name, x, names, self.columns)
        self.x = x if is_file(x) else array_of(x, name)
        self.y = y


def _drain(name: str, loader: Any, y: Any) -> tuple[NDArray[Any], Any]:
    """One pass, so that a loader that shuffles keeps each example with its label."""
    batches = [batch if isinstance(batch, list | tuple) else [batch] for batch in loader]
    if y is not None or {len(batch) for batch in batches} not in ({1}, {2}):
        raise InputError(f"<{name}>: a loader must give batches of x and y, and takes no other y")
    if isinstance(batches[0][0], Mapping):
        raise InputError(f"<{name}>: its batches are dicts; give pairs of x and y, or two tensors")
    parts = zip(*batches, strict=True)
    x, *labels = (np.concatenate([array_of(batch, name) for batch in part]) for part in parts)
    return x, labels[0] if labels else None


def _column(name: str, frame: Any, names: Any, column: Any) -> Any:
    if column not in names:
        raise InputError(f"<{name}>: it has no column named {column!r}")
    if hasattr(values := frame[column], "columns"):
        raise InputError(f"<{name}>: it has several columns named {column!r}")
    return values


def _matrix(name: str, frame: Any, names: Any, columns: Sequence[Any]) -> NDArray[np.float64]:
    matrix = np.empty((len(frame), len(columns)), order="F")
    for place, column in enumerate(columns):
        values = _column(name, frame, names, column)
        try:
            matrix[:, place] = np.asarray(values, np.float64)
        except (TypeError, ValueError) as cause:
            raise InputError(f"<{name}>: column {column!r} is not numeric: {cause}") from cause
        if (gaps := np.flatnonzero(np.isnan(matrix[:, place]))).size:
            raise InputError(f"<{name}>: row {gaps[0]}, column {column!r} is missing")
    return matrix
