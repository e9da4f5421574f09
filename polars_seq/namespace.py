"""The ``.seq`` namespace: each public function, as a method of its frame or expression.

Type checkers and editors read the same classes from ``core/interface/chains.pyi``.
"""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

import polars as pl

from polars_seq.core.interface.traminer_names import no_attribute, refusing_r_arguments

_MODULES = ("datasets", "expressions", "plots")
_NOT_METHODS = (*_MODULES, "clear", "read", "register_measure", "scan", "sql")


class Namespace:
    """Holds the frame or expression that its methods apply to."""

    _module: str
    _call: str

    def __init__(self, subject: object) -> None:
        self._subject = subject
        # Not at import: the list of expressions comes with their code.
        _add_methods(type(self))  # type: ignore[arg-type]

    def __dir__(self) -> list[str]:
        return [name for name in dir(type(self)) if not name.startswith("_")]

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and (calls := _calls_named(name)):
            raise AttributeError(f"{name}() is called as {' or '.join(calls)}.", name=name)
        raise no_attribute(self, "The seq namespace", name)


class FrameNamespace(Namespace):
    """Sequence analysis of a DataFrame or a LazyFrame, as in ``df.seq.om().seq.pam(4)``.

    Each method is also a function that takes the frame first: ``ps.pam(df, 4)``.
    """

    _module = "polars_seq"
    _call = "df.seq.{}()"

    @property
    def plot(self) -> PlotNamespace:
        """The charts, as in ``df.seq.plot.index(by="cluster")``."""
        return PlotNamespace(self._subject)


class PlotNamespace(Namespace):
    """Charts of a frame, as in ``df.seq.plot.index(by="cluster").save("index.png")``.

    Each method is also a function that takes the frame first: ``ps.plots.index(df)``.
    """

    _module = "polars_seq.plots"
    _call = "df.seq.plot.{}()"


class ExpressionNamespace(Namespace):
    """Indicators of each sequence, as in ``df.select(pl.col("work").seq.entropy())``.

    Each method is also a function: ``ps.expressions.entropy(pl.col("work"))``.
    """

    _module = "polars_seq.describe.expressions"
    _call = "df.with_columns(pl.col('seq').seq.{}())"


class _UnloadedMethod:
    """Stands in a class until it is first looked up, so that a call imports only its own code."""

    def __init__(self, module: ModuleType, name: str) -> None:
        self._module = module
        self._name = name

    def __get__(self, namespace: Namespace | None, owner: type[Namespace]) -> Any:
        public = getattr(self._module, self._name)
        method = _as_method(getattr(public, "__wrapped__", public))
        method.__qualname__ = f"{owner.__name__}.{self._name}"
        setattr(owner, self._name, method)
        return method.__get__(namespace, owner)


@functools.cache
def _add_methods(owner: type[Namespace]) -> None:
    module = importlib.import_module(owner._module)
    for name in module.__all__:
        if name.islower() and name not in _NOT_METHODS:
            setattr(owner, name, _UnloadedMethod(module, name))


def _calls_named(name: str) -> list[str]:
    """Spell out how a name is called in each namespace that has it."""
    owners = Namespace.__subclasses__()
    return [owner._call.format(name) for owner in owners if name in dir(owner(None))]


def _as_method(function: Callable[..., Any]) -> Any:
    """Put ``self`` in the place of the first argument, keeping the rest for ``help``."""
    checked = refusing_r_arguments(function, __name__)

    @functools.wraps(checked)
    def method(self: Namespace, /, *arguments: Any, **options: Any) -> Any:
        return checked(self._subject, *arguments, **options)

    signature = inspect.signature(function)
    first, *others = signature.parameters.values()
    parameters = [first.replace(name="self", annotation=first.empty), *others]
    method.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return method


def register() -> None:
    """Add ``.seq`` to polars's classes."""
    # Plain properties: polars's registered accessor keeps each frame alive in a reference cycle.
    for frame_class in (pl.DataFrame, pl.LazyFrame):
        frame_class.seq = property(FrameNamespace)  # type: ignore[union-attr]
    pl.Expr.seq = property(ExpressionNamespace)  # type: ignore[attr-defined]
