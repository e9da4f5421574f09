"""Adding a distance column: by optimal matching, or by the name of any measure."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import SeqError, check_choice, counted, listing, warn
from polars_seq.core.frames import col, column_names, read_columns
from polars_seq.core.typing import AnyFrame, Columns, Frame
from polars_seq.matrices.handles import Entry, Source
from polars_seq.matrices.matrix import matrix_for
from polars_seq.matrices.store import Store, store_matrix
from polars_seq.measures.catalogue import find_measure
from polars_seq.measures.costs.arguments import CostsArgument, IndelArgument
from polars_seq.measures.observed import over_observed_periods, require_common_periods
from polars_seq.measures.recipes.procedure import Procedure
from polars_seq.sequences.columns import resolve_sequence, with_time_axis
from polars_seq.sequences.encoding import MISSING_POLICIES, Missing, encode
from polars_seq.sequences.weights import read_weights, weight_columns


def om(
    frame: Frame,
    sequence: Columns | None = None,
    *,
    costs: CostsArgument | Mapping[str, CostsArgument] | list[CostsArgument] = "trate",
    indel: IndelArgument | Mapping[str, IndelArgument] | list[IndelArgument] = 1.0,
    missing: Missing | Literal["observed"] = "error",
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
        For gaps and drop-out, call `impute` first. ``"observed"`` compares two people over the
        periods in which both were observed, and scales the distance up to the whole length.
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
    parameters: dict[str, Any] = {"costs": costs, "indel": indel, "norm": norm}
    options: dict[str, Any] = {"missing": missing, "store": store, "overwrite": overwrite}
    return distance(frame, "om", sequence=sequence, name=name, **options, **parameters)


def distance(
    frame: Frame,
    measure: str,
    *,
    sequence: Columns | None = None,
    missing: Missing | Literal["observed"] = "error",
    name: str | None = None,
    store: Store = "auto",
    overwrite: bool = False,
    **parameters: Any,
) -> Frame:
    """Add distances by any measure, as the handle column ``{sequence}_{measure}``.

    Parameters
    ----------
    measure
        One of these, shown with its parameters, or a name given to `register_measure`.

        - ``"om"``: `costs`, `indel`, `norm`. The same as `om`.
        - ``"ham"``, ``"dhd"``: `costs` (1; rates by period), `norm`. Costs may vary by period.
        - ``"lcs"``, ``"lcp"``, ``"rlcp"``: `norm`. Longest common subsequence, prefix, suffix.
        - ``"omspell"``: `costs`, `indel`, `expcost` (0.5), `tpow` (1), `norm`.
        - ``"omloc"``: `costs`, `expcost` (0.5), `context` (1 - 2 `expcost`), `norm`.
        - ``"omslen"``: `costs`, `indel`, `h` (0.5), `link` (``"mean"``, ``"gmean"``), `norm`.
        - ``"omstran"``: `otto`, `costs`, `indel`, `transindel` (``"constant"``, ``"subcost"``,
          ``"prob"``), `previous` (False), `add_column` (True), `norm`.
        - ``"twed"``: `nu`, `h` (0.5), `costs`, `indel` (only for normalising), `norm`.
        - ``"chi2"``, ``"euclid"``: `step` (1), `overlap`, `breaks`, `norm` (None, ``"auto"``),
          and for the first `global_pdotj`.
        - ``"nms"``: `kweights`, `prox`. ``"nmsmst"``: `kweights`, `tpow` (1).
          ``"svrspell"``: `kweights`, `tpow`, `prox`.
    sequence, missing, name, store, overwrite
        As in `om`.
    **parameters
        The measure's own. `costs` (``"trate"``), `indel` (1) and `norm` work as in `om`.

    Examples
    --------
    >>> lives = pl.DataFrame({"t1": ["a", "b"], "t2": ["b", "a"]}).seq.from_wide(["t1", "t2"])
    >>> lives.seq.distance("ham").seq.matrix("seq_ham").tolist()
    [[0.0, 2.0], [2.0, 0.0]]
    """
    measure = measure.lower() if isinstance(measure, str) else measure
    found = find_measure(measure, parameters)
    # An iterator would be spent before it is recorded.
    parameters |= {
        key: list(each) for key, each in parameters.items() if isinstance(each, Iterator)
    }
    check_choice("missing", missing, (*MISSING_POLICIES, "observed"))
    given = [None] if sequence is None else column_names(frame, sequence)
    columns = [resolve_sequence(frame, each) for each in given]
    if name is not None and len(columns) > 1:
        raise SeqError(f"name={name!r} cannot serve {listing(columns)}. Make a call for each.")
    own = {k: _for_each(k, parameters[k], columns) for k in ("costs", "indel") if k in parameters}
    drops_missing = missing == "drop"
    by_period = found.by_period or missing == "observed"
    for column in columns:
        added = f"{column}_{measure}" if name is None else name
        check_free(frame, [added], overwrite=overwrite)
        table = read_columns(frame, [column, *weight_columns(frame)])
        sequences = encode(table, column, missing)
        if n_absent := np.count_nonzero(sequences.rows < 0):
            warn(
                f"Column {column!r} has no data in {counted(n_absent, 'row')}; they get nulls.",
                public=True,
            )
        if by_period:
            compared = "missing=observed" if missing == "observed" else measure
            start = first_period(frame, column, compared, drops_missing=drops_missing)
        chosen = parameters | {key: values[column] for key, values in own.items()}
        if missing == "observed":
            measured = over_observed_periods(measure, sequences, chosen)
            require_common_periods(measured.recipe)
        else:
            measured = found.prepare(sequences, **chosen)
        recipe = measured.recipe.starting_in(start) if by_period else measured.recipe
        matrix = matrix_for(recipe)
        if recipe.size and not recipe.is_plain_om:
            _ = matrix.engine  # Other engines refuse what they cannot measure: let them do so now.
        store_matrix(matrix, store)
        source = Source.of(sequences, drops_missing=drops_missing)
        estimated = measured.estimated
        procedure = Procedure.of(
            measure, found.prepare, chosen, missing=missing, estimated=estimated
        )
        is_weighted = estimated and read_weights(table).kind is not None
        entry = Entry(measure, matrix, (source,), is_weighted, procedure)
        handles = entry.handles(added, sequences.rows)
        inputs = table if entry.weighted else read_columns(table, [column])
        frame = add_columns(frame, [handles], inputs=inputs, overwrite=overwrite)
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


def first_period(
    frame: AnyFrame, sequence: str, measure: str, *, drops_missing: bool
) -> str | None:
    """Return the label of the period in which all the sequences start, if they have a time axis.

    Refuses sequences in which one position would not be one period.
    """
    states = col(sequence)
    if drops_missing:
        kept = states.list.drop_nulls().list.len()
        shifted = (states.list.head(kept).list.drop_nulls().list.len() < kept).any()
        if frame.lazy().select(shifted).collect().item():
            raise SeqError(
                f"{measure!r} compares the same periods, but missing='drop' would move states of "
                f"{sequence!r} to earlier ones. Use missing='state', or a measure such as om()."
            )
    for start in with_time_axis(frame, sequence)[1:]:
        rows = frame.lazy().select(col(start).drop_nulls().unique().sort()).collect()
        if rows.height > 1:  # Perhaps only among people without data, which is slower to tell.
            observed = frame.lazy().filter(states.list.drop_nulls().list.len() > 0)
            rows = observed.select(col(start).drop_nulls().unique().sort()).collect()
        labels: list[str] = rows.to_series().cast(pl.String).to_list()
        if len(labels) > 1:
            raise SeqError(
                f"{measure!r} compares the same periods, but the sequences in {sequence!r} start "
                f"in {listing(labels, 4)}. Cut them to common periods with window(); make them "
                f"with leading='keep' and use missing='state'; or drop {start!r} to align them "
                "by their own starts."
            )
        return next(iter(labels), None)
    return None
