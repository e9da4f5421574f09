"""Adding a distance column to a frame."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from polars_seq.core.adding import add_columns, check_free
from polars_seq.core.errors import SeqError, check_choice, counted, listing, warn
from polars_seq.core.frames import column_names, read_columns
from polars_seq.core.typing import Columns, Frame
from polars_seq.matrices.handles import Entry, Source
from polars_seq.matrices.matrix import matrix_for
from polars_seq.matrices.store import Store, store_matrix
from polars_seq.measures.costs.arguments import CostsArgument, IndelArgument
from polars_seq.measures.optimal_matching import optimal_matching
from polars_seq.measures.recipes.recipe import Measured
from polars_seq.sequences.columns import resolve_sequence
from polars_seq.sequences.encoding import MISSING_POLICIES, Missing, Sequences, encode
from polars_seq.sequences.weights import weight_columns


def om(
    frame: Frame,
    sequence: Columns | None = None,
    *,
    costs: CostsArgument | Mapping[str, CostsArgument] | list[CostsArgument] = "trate",
    indel: IndelArgument | Mapping[str, IndelArgument] | list[IndelArgument] = 1.0,
    missing: Missing = "error",
    norm: str | None = None,
    name: str | None = None,
    store: Store = "auto",
    overwrite: bool = False,
) -> Frame:
    """Add optimal matching distances, as the handle column ``{sequence}_om``.

    Parameters
    ----------
    sequence
        The sequence column. Several give a distance column each; `costs` and `indel` may then
        be a list in their order, or a mapping from their names.
    costs
        Substitution costs: a method of `costs`, one number, or a labelled frame that is tidy
        (``from_state, to_state, cost``), square or triangular (labels in the first column).
    indel
        The cost of an insertion or deletion: a number, a mapping or frame from states to costs,
        or ``"auto"`` for the cost method's own (for a table, half its largest cost).
    missing
        ``"state"`` makes missing one more state; ``"drop"`` deletes it and closes the gap.
    norm
        ``"maxlength"`` (or ``"auto"``), ``"gmean"``, ``"maxdist"`` or ``"yujianbo"``.
    store
        Whether to compute the whole matrix into a file now. ``"auto"`` does if it fits the disk
        budget and is quicker to read than to compute; otherwise
        blocks are computed as they are needed, with the same results.

    Examples
    --------
    >>> lives = pl.DataFrame({"t1": ["a", "a"], "t2": ["a", "b"]}).seq.from_wide(["t1", "t2"])
    >>> lives.seq.om(costs=1.5).seq.matrix().tolist()
    [[0.0, 1.5], [1.5, 0.0]]
    """
    parameters = {"costs": costs, "indel": indel, "norm": norm}
    options: dict[str, Any] = {"missing": missing, "store": store, "overwrite": overwrite}
    return add_distances(frame, sequence, "om", optimal_matching, parameters, name=name, **options)


def add_distances(
    frame: Frame,
    sequence: Columns | None,
    measure: str,
    prepare: Callable[..., Measured],
    parameters: Mapping[str, Any],
    *,
    name: str | None,
    **options: Any,
) -> Frame:
    """Add a distance for each sequence column, from ``prepare(sequences, **parameters)``."""
    names = [None] if sequence is None else column_names(frame, sequence)
    columns = [resolve_sequence(frame, each) for each in names]
    if name is not None and len(columns) > 1:
        raise SeqError(f"name={name!r} cannot serve {listing(columns)}. Make a call for each.")
    own = {k: _for_each(k, parameters[k], columns) for k in ("costs", "indel") if k in parameters}
    for column in columns:
        chosen = {**parameters, **{key: values[column] for key, values in own.items()}}
        recipe_of = partial(prepare, **chosen)
        frame = _add_distance(frame, column, measure, recipe_of, name=name, **options)
    return frame


def _for_each(parameter: str, value: Any, sequences: list[str]) -> dict[str, Any]:
    """Give each sequence column its own value of an argument, or else the common one."""
    if isinstance(value, list | tuple) and len(sequences) > 1:
        if len(value) != len(sequences):
            raise SeqError(f"{parameter} needs one entry for each of {listing(sequences)}.")
        return dict(zip(sequences, value, strict=True))
    if isinstance(value, Mapping) and set(value) == set(sequences):
        return dict(value)
    if isinstance(value, Mapping) and parameter == "costs":
        raise SeqError(
            f"costs needs one entry for each of {listing(sequences)}, not {listing(value)}."
        )
    return dict.fromkeys(sequences, value)


def _add_distance(
    frame: Frame,
    sequence: str,
    measure: str,
    prepare: Callable[[Sequences], Measured],
    *,
    missing: Missing,
    name: str | None,
    store: Store,
    overwrite: bool,
) -> Frame:
    """Encode a sequence column, let `prepare` make its recipe, and add the handles."""
    check_choice("missing", missing, MISSING_POLICIES)
    name = f"{sequence}_{measure}" if name is None else name
    check_free(frame, [name], overwrite=overwrite)
    table = read_columns(frame, [sequence, *weight_columns(frame)])
    sequences = encode(table, sequence, missing)
    if n_absent := np.count_nonzero(sequences.rows < 0):
        warn(f"Column {sequence!r} has no data in {counted(n_absent, 'row')}; they get nulls.")
    measured = prepare(sequences)
    entry = Entry(
        measure,
        matrix_for(measured.recipe),
        (Source.of(sequences, drops_missing=missing == "drop"),),
        weighted=measured.estimated and table.width > 1,
    )
    store_matrix(entry.matrix, store)
    inputs = table if entry.weighted else read_columns(table, [sequence])
    return add_columns(
        frame, [entry.handles(name, sequences.rows)], inputs=inputs, overwrite=overwrite
    )
