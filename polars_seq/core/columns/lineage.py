"""Which of a frame's columns are results, and what each was computed from.

Each call that adds columns leaves a `Step`: what it wrote beside each value of its *anchor*, the
distance or sequence column that it read. A column is that step's result only while it has the same
name and holds, in every row, what the step wrote for that row's anchor. So the answer follows the
rows through filters and joins, and a user's column of the same name is never mistaken for it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.frames import read_columns, schema_of
from polars_seq.core.registry import MOST_BYTES, owners_of, registry, tied
from polars_seq.core.typing import AnyFrame, Array, Frame

Kind = Literal["clusters", "together", "separate"]
"""Results that stand or fall together, whose integers may name clusters; or independent ones."""

_ODD = np.uint64(0x9E3779B97F4A7C15)
_PROBES = 8


@dataclass(frozen=True)
class Origin:
    """Columns that one call added, and those that it read."""

    results: tuple[str, ...]
    anchor: str
    inputs: tuple[str, ...]
    """The columns that it read besides the anchor."""
    kind: Kind = "together"

    def renamed(self, names: Mapping[str, str]) -> Origin:
        results = tuple(names.get(name, name) for name in self.results)
        inputs = tuple(names.get(name, name) for name in self.inputs)
        return Origin(results, names.get(self.anchor, self.anchor), inputs, self.kind)


@dataclass(frozen=True)
class _Batch:
    """Some rows that a step wrote."""

    anchor: pl.Series
    results: Callable[[], pl.DataFrame]
    n_bytes: int


class Step:
    """An origin, with the rows that it wrote. They share their memory with the frame."""

    def __init__(self, origin: Origin) -> None:
        self.origin: Origin = origin
        self.n_bytes = 0
        self._batches: deque[_Batch] = deque()

    def note(
        self,
        anchor: pl.Series,
        results: pl.DataFrame,
        compute_again: Callable[[], pl.DataFrame] | None = None,
    ) -> pl.DataFrame:
        """Remember some rows, and return their results tied to this step.

        A lazy query gives a batch at a time, on each of its runs. Results that are quick to
        `compute_again` are not held, so that their memory is free once their frame is gone.
        """
        key = handle_keys(anchor.to_frame()).get(anchor.name)
        anchor = _untied(anchor)
        held = pl.DataFrame([] if compute_again else [_untied(column) for column in results])
        n_bytes = int(anchor.estimated_size() + held.estimated_size())
        with registry.lock:
            self._batches.append(_Batch(anchor, compute_again or (lambda: held), n_bytes))
            self.n_bytes += n_bytes
            while len(self._batches) > 1 and self.n_bytes > MOST_BYTES:
                self.n_bytes -= self._batches.popleft().n_bytes
        if key is None:
            registry.steps.keep(id(self), self, self.n_bytes)
        elif (entry := registry.entries.get(key)) is not None:
            entry.steps.keep(id(self), self, self.n_bytes)
            entry.register()
        return pl.DataFrame([tied(column, self) for column in results])

    def carried_by(self, anchor: pl.Series, columns: Iterable[str]) -> list[pl.Series]:
        """Return a distance column anew, tied to this step and to those of its frame's `columns`.

        A filter or a join copies the results, but shares the handles, which so keep their steps.
        """
        entry = registry.entries.get(handle_keys(anchor.to_frame()).get(anchor.name))
        if entry is None or anchor.name in self.origin.results:
            return []
        others = set(columns).difference(self.origin.results)
        earlier = {owner for owner in owners_of(anchor) if isinstance(owner, Step)}
        needed = [step for step in earlier if others.intersection(step.origin.results)]
        return [tied(anchor, entry, self, *needed)]

    def intact(self, anchor_hashes: Array, has_anchor: Array, table: pl.DataFrame) -> list[str]:
        """Return the table's columns that hold what was written for each row's anchor."""
        batches = list(self._batches)
        own_hashes = np.concatenate([_hashes(batch.anchor) for batch in batches])
        if not _may_be_among(anchor_hashes[has_anchor], own_hashes):
            return []
        results = pl.concat([batch.results() for batch in batches])
        are_same_rows = np.array_equal(anchor_hashes, own_hashes)
        names = []
        for name in self.origin.results:
            if name not in table or (column := _untied(table[name])).dtype != results[name].dtype:
                continue
            if not (are_same_rows and column.equals(results[name])):
                # A left join may have added rows with neither.
                counts = has_anchor | table[name].is_not_null().to_numpy()
                found = _marks(anchor_hashes, column)[counts]
                if not _all_among(found, _marks(own_hashes, results[name])):
                    continue
            names.append(name)
        # One constant column, such as a length of 72, is no evidence of who wrote it.
        is_whole = len(names) == len(self.origin.results)
        return names if is_whole or any(table[name].n_unique() > 1 for name in names) else []


def _untied(column: pl.Series) -> pl.Series:
    """Replace text by its hashes: handles that a step held would keep their own entry alive."""
    return column.hash() if column.dtype == pl.String else column


def _hashes(column: pl.Series) -> Array:
    return _untied(column).hash().to_numpy()


def _marks(anchor_hashes: Array, column: pl.Series) -> Array:
    return np.asarray(anchor_hashes ^ (_hashes(column) * _ODD))


def _may_be_among(found: Array, written: Array) -> bool:
    """Look for the first rows only, in which other steps' results nearly always differ."""
    return all(mark in written for mark in found[:_PROBES])


def _all_among(found: Array, written: Array) -> bool:
    if not (len(found) and _may_be_among(found, written)):
        return False
    return pl.Series(found).is_in(pl.Series(written).implode()).all()


def remember(frame: Frame, known: Iterable[Origin]) -> Frame:
    """Return a frame whose columns count as these results: after renaming them, or loading."""
    origin: Origin
    for origin in known:
        table = read_columns(frame, [origin.anchor, *origin.results])
        # A copy, so that its memory tells this step from the one that first wrote the values.
        copy = read_columns(table, origin.results)[np.arange(table.height)]
        step = Step(origin)
        anchor = table[origin.anchor]
        results = step.note(anchor, copy)
        if isinstance(frame, pl.DataFrame):
            frame = frame.with_columns(*results, *step.carried_by(anchor, frame.columns))
    return frame


def origins(frame: AnyFrame, among: Iterable[str] | None = None) -> dict[str, list[Origin]]:
    """Return the origin of each result in a frame, or of those `among` some columns.

    A column has several if different calls wrote just the same, and nothing tells which it was.
    """
    schema = schema_of(frame)
    wanted = set(schema if among is None else among).intersection(schema)
    steps_by_anchor = {
        name: registry.steps.items() for name, dtype in schema.items() if dtype == pl.List
    }
    for name, key in handle_keys(frame).items():
        if (entry := registry.entries.get(key)) is not None:
            steps_by_anchor[name] = entry.steps.items()
    candidates = [
        (anchor, step)
        for anchor, steps in steps_by_anchor.items()
        for step in steps
        if wanted.intersection(step.origin.results)
    ]
    if not candidates:
        return {}
    needed = [name for anchor, step in candidates for name in (anchor, *step.origin.results)]
    table = read_columns(frame, [name for name in needed if name in schema])
    return _best_readings(table, candidates, set(schema))


def _best_readings(
    table: pl.DataFrame, candidates: list[tuple[str, Step]], columns: set[str]
) -> dict[str, list[Origin]]:
    anchors = {
        name: (_hashes(table[name]), table[name].is_not_null().to_numpy())
        for name in {anchor for anchor, _ in candidates}
    }
    readings: dict[str, dict[Origin, tuple[bool, bool, int, bool]]] = {}
    for anchor, step in candidates:
        intact = step.intact(*anchors[anchor], table)
        origin = replace(step.origin, results=tuple(intact), anchor=anchor)
        for name in intact:
            evidence = (
                step in owners_of(table[name]),
                anchor == step.origin.anchor,  # Or else it was renamed, or is a copy.
                len(intact),
                columns.issuperset(origin.inputs),
            )
            known = readings.setdefault(name, {})
            known[origin] = max(evidence, known.get(origin, evidence))
    return {
        name: [origin for origin, evidence in known.items() if evidence == max(known.values())]
        for name, known in readings.items()
    }


def certain_origins(frame: AnyFrame) -> list[Origin]:
    """Return the frame's origins, each with just the results that can have no other."""
    results: dict[Origin, list[str]] = {}
    for name, readings in origins(frame).items():
        if len({(origin.anchor, origin.inputs) for origin in readings}) == 1:
            results.setdefault(readings[0], []).append(name)
    return [replace(origin, results=tuple(names)) for origin, names in results.items()]


def cluster_columns(frame: AnyFrame, among: Iterable[str]) -> set[str]:
    """Return those of some columns that a clustering method wrote."""
    names = set(among)
    found = origins(frame, names)
    return {name for name in names & set(found) if found[name][0].kind == "clusters"}


def derived_from(frame: AnyFrame, names: Iterable[str], *, siblings: bool = False) -> set[str]:
    """Return the frame's columns that were computed from these, directly or not.

    With `siblings`, the results that were written together with one of `names` count too.
    """
    schema = schema_of(frame)
    replaced = {name for name in names if name in schema}
    if not replaced:
        return set()
    parents: dict[str, list[set[str]]] = {}
    for name, readings in origins(frame).items():
        parents[name] = [{origin.anchor, *origin.inputs} for origin in readings]
        for origin, own in zip(readings, parents[name], strict=True):
            if siblings and origin.kind != "separate":
                own.update(replaced.intersection(origin.results) - {name})
    derived = {
        name
        for name, key in handle_keys(frame).items()
        if (entry := registry.entries.get(key)) and entry.depends_on(frame, name, replaced)
    }
    while more := {
        name
        for name in parents.keys() - derived
        if all(own & (replaced | derived) for own in parents[name])
    }:
        derived |= more
    return derived
