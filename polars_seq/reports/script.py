"""Calls that are made and written down together, so that a report's code is what was run."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.errors import SeqError
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.disclosure.cells import min_cell
from polars_seq.distances.distance import om
from polars_seq.reports.source import Call, Statement, quoted, source_of
from polars_seq.sequences.columns import sequence_columns
from polars_seq.sequences.time.period_names import period_range

_MOST_LISTED = 4
# The only frames that are written out. Any other may hold people.
_TABLES_OF_COSTS = ("costs", "indel")


class Script:
    """Python source that grows with each call. Frames are held under their variables' names."""

    def __init__(self) -> None:
        self.frames: dict[str, Any] = {}
        self.lines: list[str | Statement] = []
        self.about_input: list[str] = []
        """Sentences on how the data were read, with which the methods start."""

    def __str__(self) -> str:
        setting = ["# Charts and reports show no cell of fewer people than this."]
        setting += [f"ps.Config(min_cell={min_cell()})", ""]
        return source_of([*setting * bool(min_cell()), *self.lines])

    def comment(self, text: str) -> None:
        """Begin a paragraph of code."""
        self.lines += ["", f"# {text}"]

    def start(
        self, variable: str, function: Callable[..., Any], *arguments: Any, **options: Any
    ) -> Any:
        """Set a variable to the result of a top-level function."""
        module = "ps.datasets" if ".datasets." in f"{function.__module__}." else "ps"
        call = self._call(f"{module}.", function, arguments, options)
        self.lines.append(Statement(variable, "", [call]))
        self.frames[variable] = function(*arguments, **options)
        return self.frames[variable]

    def apply(
        self, variables: str, function: Callable[..., Any], *arguments: Any, **options: Any
    ) -> Any:
        """Call a frame's method: ``"a"`` updates a, and ``"b = a"`` sets b from a."""
        target, _, source = variables.partition(" = ")
        source = source or target
        frame = self.frames[source]
        is_implied = function is om and sequence_columns(frame) == list(arguments)
        written = () if is_implied else arguments
        call = self._call(".seq.", function, written, self._needed(frame, options))
        self.lines.append(Statement(target, source, [call]))
        self.frames[target] = function(frame, *arguments, **options)
        return self.frames[target]

    def edit(self, variable: str, method: str, *arguments: Any) -> None:
        """Update a variable by one of polars's own methods."""
        call = Call(f".{method}", [self._literal(value) for value in arguments])
        self.lines.append(Statement(variable, variable, [call]))
        self.frames[variable] = getattr(self.frames[variable], method)(*arguments)

    def repeat(self, report: Callable[..., Any], folder: Path, options: dict[str, Any]) -> None:
        """End with the call that writes a report again, beside the first."""
        again = folder.absolute() if folder.name in ("", "..") else folder
        needed = {name: value for name, value in options.items() if name not in ("frame", "out")}
        data = self.frames["data"]
        if not handle_keys(data):  # Or naming the sequences says to measure them again.
            needed = self._needed(data, needed)
        self.comment("The whole report, with every test, figure and table")
        call = self._call(".seq.", report, (f"{again}-repeated",), needed | {"overwrite": None})
        self.lines.append(Statement("report", "data", [call]))

    def _needed(self, frame: AnyFrame, options: dict[str, Any]) -> dict[str, Any]:
        """Leave out the options that the frame makes needless, as a person would."""
        only = {"sequence": sequence_columns(frame), "distance": list(handle_keys(frame))}
        needless = {name for name, found in only.items() if found == [options.get(name)]}
        # Without earlier results, a column that is in the way has been renamed.
        if "lives" in self.frames and not handle_keys(self.frames["data"]):
            needless.add("overwrite")
        return {name: value for name, value in options.items() if name not in needless}

    def _call(
        self,
        prefix: str,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        options: dict[str, Any],
    ) -> Call:
        parameters = inspect.signature(function).parameters
        written = [self._literal(value) for value in arguments if value is not None]
        for name, value in options.items():
            default = parameters[name].default if name in parameters else None
            is_default = type(value) is type(default) and value == default
            is_empty = isinstance(value, dict) and not value
            if value is not None and not is_default and not is_empty:
                written.append(f"{name}={self._literal(value, name in _TABLES_OF_COSTS)}")
        return Call(prefix + function.__name__, written)

    def _literal(self, value: Any, is_costs: bool = False) -> str:
        """Write a value as Python, with a user's text inside its quotes."""
        if isinstance(value, pl.DataFrame | pl.LazyFrame):
            known = [name for name, frame in self.frames.items() if frame is value]
            if known or not is_costs:
                return known[0] if known else "your_frame"
            return f"pl.DataFrame({self._literal(value.lazy().collect().to_dict(as_series=False))})"
        if isinstance(value, Mapping):
            pairs = (f"{self._literal(k)}: {self._literal(v, is_costs)}" for k, v in value.items())
            return "{" + ", ".join(pairs) + "}"
        if isinstance(value, list) and (periods := self._as_range(value)):
            return quoted(periods)
        if isinstance(value, list | tuple | np.ndarray):
            return "[" + ", ".join(self._literal(item, is_costs) for item in value) + "]"
        value = value.item() if isinstance(value, np.generic) else value
        return quoted(value) if isinstance(value, str) else repr(value)

    def _as_range(self, names: list[Any]) -> str | None:
        """Write the period columns of a wide table, not yet reshaped, as ``"m1:m24"``."""
        if len(names) <= _MOST_LISTED or "lives" in self.frames:
            return None
        text = f"{names[0]}:{names[-1]}"
        for frame in self.frames.values():
            try:
                if text not in schema_of(frame) and period_range(frame, text) == names:
                    return text
            except SeqError:
                continue
        return None


_so_far: ContextVar[Script | None] = ContextVar("so_far", default=None)


@contextmanager
def continuing(script: Script) -> Iterator[None]:
    """Let a report inside the block begin its code with the steps that made its frame."""
    token = _so_far.set(script)
    try:
        yield
    finally:
        _so_far.reset(token)


def current_script() -> Script:
    """Return the script that is being continued, or else a new one."""
    script = _so_far.get()
    if script is None:
        script = Script()
        script.lines.append("# `data` is the frame that the report was called on.")
    return script


def begin(frame: AnyFrame, purpose: str) -> Script:
    """Start an analysis of ``data``, as ``lives``, after any known steps that made it."""
    schema_of(frame)
    script = current_script()
    script.frames["data"] = script.frames["lives"] = frame.lazy().collect()
    script.comment(purpose)
    script.lines.append(Statement("lives", "data", []))
    return script
