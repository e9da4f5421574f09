"""A matrix's recipe, and the table of the engines that turn a recipe into distances."""

from __future__ import annotations

import hashlib
import importlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Array, Integers
from polars_seq.measures.engines.table import ENGINES


class Engine(Protocol):
    """Computes any block of one matrix. It is shared by threads, so it keeps no working state."""

    seconds_per_pair: float
    """A rough cost on one core, for sizing tasks and for estimates."""

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        """Write the distances of `rows` by `columns`, both strictly increasing, into `out`.

        `out` is contiguous, float32 or float64. A value must depend on its pair alone, and not
        on their order. With `upper`, cells whose row is above their column may be left unset.
        """


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that a matrix depends on: distinct sequences and resolved parameters, as plain data."""

    engine: str
    """A key of `ENGINES`."""
    size: int
    arrays: Mapping[str, Array] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Anything that JSON can hold."""
    parts: tuple[Recipe, ...] = ()
    """The recipes that this one is built on."""

    @cached_property
    def id(self) -> str:
        """A hash of the whole recipe, so that equal recipes share one matrix."""
        shapes = {name: [array.dtype.str, array.shape] for name, array in self.arrays.items()}
        header = [self.engine, self.size, shapes, self.settings, [part.id for part in self.parts]]
        digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
        for name in sorted(self.arrays):
            digest.update(np.ascontiguousarray(self.arrays[name]).data)
        return digest.hexdigest()[:32]

    def build(self) -> Engine:
        """Return the engine that computes this recipe's blocks."""
        if self.engine not in ENGINES:
            raise SeqError(f"The distance engine {self.engine!r} is not known. Upgrade polars_seq.")
        module, name = ENGINES[self.engine].split(":")
        engine: Engine = getattr(importlib.import_module(module), name)(self)
        return engine
