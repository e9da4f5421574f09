"""The ``.seq`` namespace: each public function, with the frame or expression filled in."""

from __future__ import annotations

import functools
import importlib
import inspect
from typing import Any

import polars as pl

_NOT_METHODS = frozenset({"datasets", "plots", "read", "register_measure", "scan", "sql"})


class Namespace:
    """Exposes the public functions of a module as methods of their first argument."""

    def __init__(self, subject: object, module: str) -> None:
        self._subject = subject
        self._module = module

    def __dir__(self) -> list[str]:
        public = importlib.import_module(self._module).__all__
        return [name for name in public if name.islower() and name not in _NOT_METHODS]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self.__dir__():
            raise AttributeError(f"The seq namespace has no method {name!r}.", name=name, obj=self)
        function = getattr(importlib.import_module(self._module), name)
        return _bound(function, self._subject)


class FrameNamespace(Namespace):
    """``frame.seq``, for a DataFrame or a LazyFrame."""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        super().__init__(frame, "polars_seq")

    @property
    def plot(self) -> Namespace:
        """The charts."""
        return Namespace(self._subject, "polars_seq.plots")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), "plot"]


def _bound(function: Any, subject: object) -> Any:
    """Fill in the first argument, keeping the name, docstring and signature for ``help``."""
    method = functools.partial(function, subject)
    signature = inspect.signature(method)
    functools.update_wrapper(method, function)
    method.__signature__ = signature  # type: ignore[attr-defined]
    return method


def register() -> None:
    """Add ``.seq`` to polars's classes."""
    # Plain properties: polars's registered accessor keeps each frame alive in a reference cycle.
    for frame_class in (pl.DataFrame, pl.LazyFrame):
        frame_class.seq = property(FrameNamespace)  # type: ignore[union-attr]
    pl.Expr.seq = property(  # type: ignore[attr-defined]
        lambda expression: Namespace(expression, "polars_seq.describe.expressions")
    )
