"""Calls that are made and written down together, so that a report's code is what was run."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame

_IMPORTS = "import polars as pl\n\nimport polars_seq as ps\n"
_MOST_LISTED = 8


class Script:
    """Python source that grows with each call. Frames are held under their variables' names."""

    def __init__(self) -> None:
        self.frames: dict[str, Any] = {}
        self.lines: list[str] = []
        self.about_input: list[str] = []
        """Sentences on how the data were read, with which the methods start."""

    def __str__(self) -> str:
        return "\n".join([_IMPORTS, *self.lines, ""])

    def start(
        self, variable: str, function: Callable[..., Any], *arguments: Any, **options: Any
    ) -> Any:
        """Set a variable to the result of a top-level function."""
        module = "ps.datasets" if ".datasets." in function.__module__ else "ps"
        self.lines.append(f"{variable} = {module}.{self._call(function, arguments, options)}")
        self.frames[variable] = function(*arguments, **options)
        return self.frames[variable]

    def apply(
        self, variables: str, function: Callable[..., Any], *arguments: Any, **options: Any
    ) -> Any:
        """Call a frame's method: ``"a"`` updates a, and ``"b = a"`` sets b from a."""
        target, _, source = variables.partition(" = ")
        source = source or target
        self.lines.append(f"{target} = {source}.seq.{self._call(function, arguments, options)}")
        self.frames[target] = function(self.frames[source], *arguments, **options)
        return self.frames[target]

    def repeat(self, report: Callable[..., Any], folder: Path, options: dict[str, Any]) -> None:
        """End with the call that writes a report again, beside the first."""
        again = folder.absolute() if folder.name in ("", "..") else folder
        call = self._call(report, (f"{again}-repeated",), options)
        self.lines += ["", "# The same steps, with every figure and table:", f"data.seq.{call}"]

    def _call(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> str:
        named = [
            f"{name}={self._literal(value)}" for name, value in options.items() if value is not None
        ]
        return f"{function.__name__}({', '.join([*map(self._literal, arguments), *named])})"

    def _literal(self, value: Any) -> str:
        """Write a value as Python; ``repr`` keeps a user's text inside its quotes."""
        if isinstance(value, pl.DataFrame):
            known = [name for name, frame in self.frames.items() if frame is value]
            return known[0] if known else f"pl.DataFrame({value.to_dict(as_series=False)!r})"
        if isinstance(value, Mapping):
            pairs = (f"{self._literal(key)}: {self._literal(item)}" for key, item in value.items())
            return "{" + ", ".join(pairs) + "}"
        if isinstance(value, list) and (columns := self._as_columns(value)):
            return columns
        if isinstance(value, list | tuple | np.ndarray):
            return "[" + ", ".join(map(self._literal, value)) + "]"
        return repr(value.item() if isinstance(value, np.generic) else value)

    def _as_columns(self, names: list[Any]) -> str | None:
        """Write a long run of a frame's columns as a slice from the first to the last."""
        if len(names) <= _MOST_LISTED:
            return None
        for variable, frame in reversed(self.frames.items()):
            if isinstance(frame, pl.DataFrame) and names[0] in frame.columns:
                first = frame.columns.index(names[0])
                if frame.columns[first : first + len(names)] == names:
                    start, last = (f"{variable}.columns.index({names[i]!r})" for i in (0, -1))
                    return f"{variable}.columns[{start} : {last} + 1]"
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


def begin(frame: AnyFrame) -> Script:
    """Start an analysis of ``data``, as ``lives``, after any known steps that made it."""
    schema_of(frame)
    script = _so_far.get()
    if script is None:
        script = Script()
        script.lines.append("# `data` is the frame that the report was called on.")
    script.frames["data"] = script.frames["lives"] = frame.lazy().collect()
    script.lines.append("lives = data")
    return script
