"""Adding a distance column by the name of its measure."""

from __future__ import annotations

from typing import Any

import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import col
from polars_seq.core.typing import AnyFrame, Columns, Frame
from polars_seq.distances.om import add_distances
from polars_seq.matrices.matrix import matrix_for
from polars_seq.matrices.store import Store
from polars_seq.measures.catalogue import find_measure
from polars_seq.measures.recipes.recipe import Measured
from polars_seq.sequences.columns import with_time_axis
from polars_seq.sequences.encoding import Missing, Sequences


def distance(
    frame: Frame,
    measure: str,
    *,
    sequence: Columns | None = None,
    missing: Missing = "error",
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

    def prepare(sequences: Sequences, /, **chosen: Any) -> Measured:
        if found.by_period:
            start = first_period(frame, sequences.name, measure, drops_missing=missing == "drop")
        measured = found.prepare(sequences, **chosen)
        recipe = measured.recipe.starting_in(start) if found.by_period else measured.recipe
        if recipe.size:  # An engine refuses what it cannot measure: let it do so now.
            _ = matrix_for(recipe).engine
        return Measured(recipe, measured.estimated)

    options: dict[str, Any] = {"missing": missing, "store": store, "overwrite": overwrite}
    return add_distances(frame, sequence, measure, prepare, parameters, name=name, **options)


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
