"""Python's arguments as the words of a command line, and the bytes that stand in for its files."""

import io
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._data import array_of, is_file
from ._native import Job
from ._results import Comparison, GateError, Report, result_of

Piece: TypeAlias = bytes | NDArray[np.uint8]


@dataclass
class Call:
    """One run of a command. Rust parses and checks every word."""

    command: str
    options: dict[str, Any]
    inputs: list[str] = field(default_factory=list)
    model_names: list[str] = field(default_factory=list)
    memory: dict[str, tuple[Piece, ...]] = field(default_factory=dict)
    columns: dict[str, list[str]] = field(default_factory=dict)

    def hold(self, name: str, *content: Piece) -> str:
        """Keeps the pieces of a file, and returns the word that stands for it."""
        word, count = f"<{name}>", 1
        while word in self.memory:
            word = f"<{name} {(count := count + 1)}>"
        self.memory[word] = content
        return word

    def word_for(self, name: str, given: Any) -> str:
        """The word for a file, a report or an array."""
        if is_file(given):
            # Another process may have another working directory.
            return os.path.abspath(os.fsdecode(given))
        if isinstance(given, Report):
            return self.hold(name, given._outcome.json())
        # What `np.save` writes, without its copy of the values.
        array, header = array_of(given, name), io.BytesIO()
        layout = np.lib.format.header_data_from_array_1_0(array)
        np.lib.format.write_array_header_1_0(header, layout)
        values = array.ravel("F" if layout["fortran_order"] else "C")
        return self.hold(name, header.getvalue(), values.view(np.uint8))

    def word_for_table(self, name: str, given: Any, columns: Iterable[Any]) -> str:
        """The same, for an array whose columns may have names."""
        word = self.word_for(name, given)
        if names := [str(column) for column in columns]:
            self.columns[word] = names
        return word

    def hold_options(self, *names: str) -> None:
        """Replaces each of these inputs among the options by its word."""
        for name in names:
            if self.options.get(name) is not None:
                self.options[name] = self.word_for(name, self.options[name])

    def job(self) -> Job:
        given = {key: value for key, value in self.options.items() if value is not None}
        words = [f"--{key.replace('_', '-')}={_text(value)}" for key, value in given.items()]
        words += [f"--name={name}" for name in self.model_names]
        return Job([self.command, *words, "--", *self.inputs], self.memory, self.columns)


def _text(value: Any) -> str:
    if is_file(value):
        return os.fsdecode(value)
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Iterable):
        return ",".join(map(_text, value))
    return str(value).removesuffix(".0")


def finish(job: Job) -> Report | Comparison:
    """Runs a job. A failed gate and Ctrl-C are exceptions that carry the `report`."""
    try:
        outcome = job.run()
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["report"] = job.partial and result_of(job.partial)
        raise
    result = result_of(outcome)
    if failure := outcome.failed_gate():
        error = GateError(failure)
        error.report = result
        raise error
    return result
