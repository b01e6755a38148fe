"""The width of the bracket against time, for riskbound and for the peers' pipeline."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Race:
    """One case: the pipeline's time and undecided count after each tool, and a report's history."""

    title: str
    points: int
    pipeline: list[tuple[float, int]]
    history: list[Any]


def draw(races: list[Race], file: Path) -> None:
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    *panels, spare = figure.subplots(2, 3).flat
    for panel, race in zip(panels, races, strict=True):
        widths = [
            (m["seconds"], m["bracket"]["upper"] - m["bracket"]["lower"]) for m in race.history
        ]
        ours = [(seconds, round(width * race.points)) for seconds, width in widths]
        for name, steps, colour in (
            ("riskbound --budget", ours, "#0072b2"),
            ("APGD, then CROWN, then α-CROWN", race.pipeline, "#d55e00"),
        ):
            panel.step(*zip(*steps, strict=True), "o-", where="post", label=name, c=colour, ms=3)
        panel.set(xscale="log", xlabel="seconds", ylabel=f"undecided of {race.points:,}")
        panel.set_yscale("symlog", linthresh=1, linscale=0.4)
        panel.set(xlim=(0.1, 300), ylim=(-0.2, 1.3 * race.points), title=race.title)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_formatter("{x:g}")
        panel.grid(color="#e4e6ea")
    spare.axis("off")
    spare.legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(file, metadata={"Date": None, "Creator": None})
