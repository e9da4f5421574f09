"""Rows that hold a sequence for each of several roles, and the distances between their members."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import col, column_names, optional_columns, read_columns
from polars_seq.core.typing import AnyFrame, Columns, Floats, Integers
from polars_seq.distances.distance import first_period
from polars_seq.domains.alignment import ALIGNMENTS
from polars_seq.matrices.matrix import Matrix
from polars_seq.measures.catalogue import find_measure
from polars_seq.sequences.columns import alphabet, resolve_sequence, with_time_axis
from polars_seq.sequences.encoding import MISSING_POLICIES, encode, has_data
from polars_seq.sequences.weights import weight_columns
from polars_seq.stats.cases import Cases, load_aligned


@dataclass(frozen=True, eq=False)
class Polyads:
    """The rows that have every role, as units that agree in each role's sequence and in `by`."""

    roles: list[str]
    by: list[str]
    inputs: pl.DataFrame
    cases: Cases
    matrix: Matrix
    """Among the distinct sequences of all the roles. It is not registered, and never stored."""
    members: Integers
    """Units by roles: rows of the matrix."""

    @property
    def strata(self) -> Cases:
        """The cases with the groupings `by` alone, to label a result."""
        return replace(self.cases, groups={name: self.cases.groups[name] for name in self.by})

    def distances(self, members: Integers) -> Floats:
        """Return each polyad's mean distance between two of its members."""
        pairs = [self.matrix.pairs(*pair) for pair in itertools.combinations(members.T, 2)]
        return np.asarray(np.mean(pairs, axis=0, dtype=np.float64))


def load_polyads(
    frame: AnyFrame,
    roles: Columns,
    measure: str,
    by: Columns | None,
    missing: str,
    align: str,
    parameters: Mapping[str, Any],
) -> Polyads:
    """Read the roles, and measure them on the union of their alphabets."""
    check_choice("missing", missing, MISSING_POLICIES)
    check_choice("align", align, ALIGNMENTS)
    found = find_measure(measure.lower() if isinstance(measure, str) else measure, parameters)
    names = [resolve_sequence(frame, role) for role in column_names(frame, roles)]
    if len(names) < 2:
        raise SeqError(
            f"Linked lives need a sequence column for each of two or more roles, not only "
            f"{names[0]!r}. Join the members' rows into one first, by their family or couple."
        )
    grouping = optional_columns(frame, by)
    if both := [name for name in grouping if name in names]:
        raise SeqError(f"{both[0]!r} is a role, so it cannot also name groups. Change by=.")
    weight = weight_columns(frame)
    axes = [axis for role in names for axis in with_time_axis(frame, role)[1:]]
    table = read_columns(frame, [*names, *axes, *grouping, *weight])
    is_complete = np.logical_and.reduce([has_data(table[role]) for role in names])
    if not is_complete.any():
        raise SeqError(f"No row has a sequence in each of {listing(names)}.")
    complete = table if is_complete.all() else table.filter(pl.Series(is_complete))
    if found.by_period:
        _check_starts(complete, names, measure, missing, align)
    together = " or ".join(names)
    dtype = pl.List(pl.Enum(_shared_alphabet(table, names)))
    stacked = [complete.select(col(role).cast(dtype).alias(together), *weight) for role in names]
    sequences = encode(pl.concat(stacked), together, missing)
    rows = np.zeros((len(names), table.height), dtype=np.int64)
    rows[:, is_complete] = sequences.rows.reshape(len(names), -1)
    # Each role's column gives way to its row of the matrix.
    numbered = table.with_columns(map(pl.Series, names, rows))
    cases = load_aligned(numbered, [], groups=names, by=grouping, among=is_complete)
    members = np.column_stack(cases.labels(names, cases.origin))
    matrix = Matrix(found.prepare(sequences, **parameters).recipe)
    inputs = read_columns(table, [*names, *grouping, *weight])
    return Polyads(names, grouping, inputs, cases, matrix, members)


def _shared_alphabet(table: pl.DataFrame, roles: list[str]) -> list[str]:
    first, *others = (alphabet(table.schema[role]) for role in roles)
    for role, states in zip(roles[1:], others, strict=True):
        if set(first).isdisjoint(states):
            raise SeqError(
                f"{roles[0]!r} and {role!r} have no state in common: {listing(first)} against "
                f"{listing(states)}. Give them the same names with recode(); or, for two domains "
                "of one life, use mantel()."
            )
    return list(dict.fromkeys(itertools.chain(first, *others)))


def _check_starts(
    table: pl.DataFrame, roles: list[str], measure: str, missing: str, align: str
) -> None:
    """Refuse roles whose positions are other periods, unless they are to be aligned by position."""
    if align == "position":
        table = read_columns(table, roles)
    starts = [first_period(table, r, measure, drops_missing=missing == "drop") for r in roles]
    if len(labels := sorted(set(filter(None, starts)))) > 1:
        raise SeqError(
            f"{measure!r} compares the same periods, but {listing(roles)} start in "
            f"{listing(labels)}. Cut them to common periods with window(); or, if their positions "
            "correspond (the same ages of parents and children), pass align='position'."
        )
