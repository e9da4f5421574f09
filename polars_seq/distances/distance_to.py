"""Each row's distance to one reference sequence."""

import dataclasses
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.arguments import is_several
from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import read_columns
from polars_seq.core.ties import first_greatest
from polars_seq.core.typing import AnyFrame, Array, Frame
from polars_seq.distances import distance as by_measure
from polars_seq.distances.new_cases import distances_to_people, to_references
from polars_seq.sequences.columns import resolve_sequence, with_time_axis
from polars_seq.sequences.weights import weight_columns
from polars_seq.stats.cases import Cases, load_cases


def distance_to(
    frame: Frame,
    reference: int | str | pl.Expr | Sequence[Any],
    *,
    distance: str | None = None,
    measure: str | None = None,
    name: str = "reference_distance",
    overwrite: bool = False,
    **parameters: Any,
) -> Frame:
    """Add each row's distance to one sequence, as a number. No matrix is computed.

    Parameters
    ----------
    reference
        A row's number, from 0; a condition that picks one sequence, such as
        ``pl.col("id") == 7``; ``"most_frequent"``, by weight, with ties going to the first in the
        order of the alphabet; or a list of states, which has no part in estimating costs.
    distance
        The distance column whose measure and costs are used.
    measure, **parameters
        Instead of a column: a measure, with `sequence`, `missing` and its own parameters, as in
        `distance`.

    Examples
    --------
    >>> lives = pl.DataFrame({"t1": ["a", "a"], "t2": ["a", "b"]}).seq.from_wide(["t1", "t2"])
    >>> lives.seq.distance_to(["b", "b"], measure="ham")["reference_distance"].to_list()
    [2.0, 1.0]
    """
    check_free(frame, [name], overwrite=overwrite)
    condition = reference if isinstance(reference, pl.Expr) else None
    cases, chosen = measured_cases(frame, distance, measure, parameters, condition=condition)
    if is_several(reference):
        (entry,) = cases.entries.values()
        distances = distances_to_people(entry, cases.view.index, [(_as_column(reference), None)])[0]
    else:
        row = cases.view.index[[_reference_unit(cases, reference, chosen)]]
        distances = to_references(cases.view.matrix, cases.view.index, row)[:, 0]
    column = cases.per_unit(name, distances)
    return add_columns(frame, [column], inputs=cases.inputs, overwrite=overwrite)


def measured_cases(
    frame: AnyFrame,
    distance: str | None,
    measure: str | None,
    parameters: Mapping[str, Any],
    *,
    condition: pl.Expr | None = None,
    columns: Sequence[str] = (),
) -> tuple[Cases, Array]:
    """Load the cases of a distance column, or of a measure, and mark those meeting a condition."""
    if measure is not None and distance is not None:
        raise SeqError("Give either distance=, a column, or measure=, but not both.")
    if measure is None and parameters:
        raise SeqError(f"{listing(parameters)} can be given only with measure=. Name the measure.")
    chosen = "chosen" + "_" * max(map(len, frame.collect_schema()), default=0)  # A free name.
    marking = pl.lit(True) if condition is None else condition
    try:
        marked = frame.with_columns(marking.alias(chosen))
        is_condition = marked.collect_schema()[chosen] == pl.Boolean
    except pl.exceptions.PolarsError as error:
        raise SeqError(f"The condition {condition} does not fit the frame: {error}") from error
    if not is_condition:
        raise SeqError(f"{condition} is not a condition. Write one such as pl.col('id') == 7.")
    tested = marking.meta.root_names()
    columns = [*columns, *(name for name in tested if name in frame.collect_schema())]
    if measure is None:
        cases = load_cases(marked, distance, columns=[*columns, chosen])
        inputs = cases.inputs.drop(chosen)
    else:
        sequence = with_time_axis(frame, resolve_sequence(frame, parameters.get("sequence")))
        table = read_columns(marked, [*sequence, *weight_columns(frame), *columns, chosen])
        handles = f"{chosen}_distance"
        inputs = table.drop(chosen)
        options: dict[str, Any] = {**parameters, "sequence": sequence[0], "store": False}
        table = by_measure.distance(table, measure, name=handles, **options)
        if table[handles].null_count() == table.height:
            raise SeqError(f"No row has a sequence in {sequence[0]!r}.")
        # The handles are fresh, so the sequences need not be checked against them.
        table = table.select(pl.selectors.by_name({*table.columns} - {sequence[0]} | {*columns}))
        cases = load_cases(table, handles, columns=[*columns, chosen])
    mask = cases.table[chosen].fill_null(False).to_numpy()[cases.analysed]
    return dataclasses.replace(cases, inputs=inputs), mask


def _as_column(states: Any) -> pl.Series:
    labels = [state if state is None else str(state) for state in states]
    alphabet = sorted({label for label in labels if label is not None})
    if not alphabet:
        raise SeqError("The reference has no state. List its state in each period.")
    return pl.Series("reference", [labels], dtype=pl.List(pl.Enum(alphabet)))


def _reference_unit(cases: Cases, reference: object, chosen: Array) -> int:
    if isinstance(reference, pl.Expr):
        units = np.unique(cases.unit[chosen])
        if len(units) != 1:
            raise SeqError(
                f"The reference must be one sequence, but the rows with {reference} have "
                f"{len(units):,}. Use a condition that picks one person with data."
            )
        return int(units[0])
    if isinstance(reference, str) and reference == "most_frequent":
        return first_greatest(cases.weight)
    if isinstance(reference, bool) or not isinstance(reference, numbers.Integral):
        raise SeqError(
            f"reference={reference!r} is not known. Give a row's number, a condition such as "
            "pl.col('id') == 7, 'most_frequent', or a list of states."
        )
    row = int(reference)
    if not 0 <= row < len(cases.analysed) or not cases.analysed[row]:
        raise SeqError(
            f"The frame has no sequence in row {row}. Its rows count from 0 to "
            f"{len(cases.analysed) - 1:,}; choose one with data."
        )
    return int(cases.unit[np.count_nonzero(cases.analysed[:row])])
