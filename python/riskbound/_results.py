"""Reports and comparisons, as text, pages, dicts and data frames."""

import html
import json
import math
from collections.abc import Iterator, Mapping
from os import PathLike
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from ._native import Outcome

if TYPE_CHECKING:
    import pandas

Table: TypeAlias = Literal["risks", "verdicts", "bounds"]


class _Result:
    _outcome: Outcome

    def __repr__(self) -> str:
        return self._outcome.text()

    def _repr_html_(self) -> str:
        # In a frame of its own, the page's styles cannot reach the notebook.
        return (
            '<iframe sandbox="allow-same-origin" title="riskbound" '
            f'srcdoc="{html.escape(self.to_html())}" '
            'style="width: 100%; height: 940px; border: 0; resize: vertical"></iframe>'
        )

    def to_dict(self) -> dict[str, Any]:
        """What `--json` writes."""
        return dict(json.loads(self._outcome.json()))

    def to_html(self) -> str:
        """A page that needs no other file."""
        return self._outcome.html()

    def write_json(self, path: str | PathLike[str]) -> None:
        """Writes what `--json` writes, atomically."""
        self._outcome.write_json(path)

    def write_html(self, path: str | PathLike[str]) -> None:
        """Writes the page, atomically."""
        self._outcome.write_html(path)


class Report(_Result):
    """The results of one run. It prints as the command does, and shows as a page in a notebook."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome

    def __reduce__(self) -> tuple[Any, ...]:
        return Report.from_json, (self._outcome.json(),)

    @staticmethod
    def read_json(path: str | PathLike[str]) -> "Report":
        """Opens a stored report."""
        return Report(Outcome.read_json(path))

    @staticmethod
    def from_json(text: bytes) -> "Report":
        """Opens the bytes of a stored report."""
        return Report(Outcome.from_json(text))

    def to_frame(self, table: Table = "risks") -> "pandas.DataFrame":
        """A row for each risk, for each example and ε, or for each generalization bound.

        An upper end that is not finite is `inf`. A claim that was not made is NaN.
        """
        import pandas

        rows = {"risks": _risks, "verdicts": _verdicts, "bounds": _bounds}[table]
        return pandas.DataFrame(rows(self.to_dict()))


class Comparison(_Result):
    """The reports of several models on the same examples, under the same threat."""

    reports: Mapping[str, Report]
    """Each model's report, by its name."""

    def __init__(self, reports: Mapping[str, Report]) -> None:
        self.reports = MappingProxyType(dict(reports))
        self._outcome = Outcome.compare([(name, one._outcome) for name, one in reports.items()])

    def __reduce__(self) -> tuple[Any, ...]:
        return Comparison, (dict(self.reports),)

    @staticmethod
    def read_json(path: str | PathLike[str]) -> "Comparison":
        """Opens a stored comparison."""
        stored = Outcome.read_comparison(path).reports()
        return Comparison({name: Report(one) for name, one in stored})

    def to_frame(self, table: Table = "risks") -> "pandas.DataFrame":
        """The tables of all the reports, with the column `model`."""
        import pandas

        frames = {name: one.to_frame(table) for name, one in self.reports.items()}
        return pandas.concat(frames, names=["model"]).reset_index(0).reset_index(drop=True)


class GateError(Exception):
    """The risk is not proven to be below `require_risk_below`."""

    report: Report | Comparison
    """The whole result."""


def result_of(outcome: Outcome) -> Report | Comparison:
    reports = {name: Report(one) for name, one in outcome.reports()}
    return Comparison(reports) if reports else Report(outcome)


def _ends(bracket: dict[str, Any] | None, prefix: str = "") -> dict[str, float]:
    lower, upper = (bracket["lower"], bracket["upper"]) if bracket else (math.nan, math.nan)
    return {f"{prefix}lower": lower, f"{prefix}upper": math.inf if upper is None else upper}


def _risks(report: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for risk in ("pointwise", "wasserstein"):
        for entry in report[risk]:
            yield {
                "risk": risk,
                "eps": entry["eps"],
                "order": float(entry.get("order", "nan")),
                "loss": entry["loss"],
                **_ends(entry["empirical"]),
                **_ends(entry["population"], "population_"),
            }


def _verdicts(report: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for entry in report["pointwise"]:
        # Profiles under other labels may follow those of the examples.
        for verdict, profile in zip(entry["points"], report["profiles"][0]["points"], strict=False):
            yield {"row": profile["row"], "eps": entry["eps"], "verdict": verdict}


def _bounds(report: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for entry in report["bounds"]:
        if entry["reason"] is None:
            yield {
                **{key: entry[key] for key in ("name", "eps", "loss", "of", "guarantee")},
                "value": math.inf if entry["value"] is None else entry["value"],
                **_ends(entry["measured"], "measured_"),
            }
