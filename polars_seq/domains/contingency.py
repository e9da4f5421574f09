"""Association in cross-tables: of the domains' own clusters, and of their states."""

import math
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import column_names, id_column, read_columns
from polars_seq.core.groups import group_sums
from polars_seq.core.typing import AnyFrame, Columns, Floats
from polars_seq.domains.alignment import ALIGNMENTS, Align, check_aligned
from polars_seq.sequences.columns import resolve_sequence, sequence_columns, with_time_axis
from polars_seq.sequences.cross_tables import read_cross_table
from polars_seq.sequences.encoding import cells_of, has_data
from polars_seq.sequences.spells import spells_of_rows
from polars_seq.sequences.weights import Weights, read_weights, weight_columns
from polars_seq.stats.cases import load_aligned


def cluster_association(frame: AnyFrame, clusters: Columns) -> pl.DataFrame:
    """Measure how far separately clustered domains agree, for each pair of cluster columns.

    Returns ``a, b, cramers_v, chi_square, likelihood_ratio, df, p_value, n, weight`` for the
    people who have every column. The chi-square test does not hold with sampling weights, so
    ``p_value`` is then null. `crosstab` gives the cross-table itself.

    Examples
    --------
    >>> people = pl.DataFrame({"work": [1, 1, 2, 2], "family": ["b", "b", "a", "a"]})
    >>> people.seq.cluster_association(["work", "family"])["cramers_v"].item()
    1.0
    """
    from scipy.special import chdtrc

    names = _two_or_more(column_names(frame, clusters), "cluster")
    cases = load_aligned(frame, [], groups=names)
    complete = cases.table.filter(cases.analysed)
    is_testable = cases.row_weights.kind != "sampling"
    rows = []
    for a, b in combinations(names, 2):
        row = _measures(a, b, read_cross_table(complete, a, b, "drop").counts)
        p_value = chdtrc(row["df"], row["chi_square"]) if is_testable else None
        rows.append({**row, "p_value": p_value, **_sizes(cases.row_weights)})
    return pl.DataFrame(rows, schema_overrides={"p_value": pl.Float64})


def state_association(
    frame: AnyFrame, sequences: Columns | None = None, *, align: Align = "periods"
) -> pl.DataFrame:
    """Measure how far people's states in the same period go together, for each pair of domains.

    Returns ``a, b, cramers_v, chi_square, likelihood_ratio, df, n, weight`` for the people who have
    every domain, skipping missing states. One person's periods are not independent, so there is no
    p-value: test with `mantel`.

    Parameters
    ----------
    sequences
        By default, all the sequence columns.
    align
        As in `joint`.

    Examples
    --------
    >>> ps.datasets.domains(1, n=50).seq.state_association(["d1", "d2"]).select("a", "b").rows()
    [('d1', 'd2')]
    """
    check_choice("align", align, ALIGNMENTS)
    given = sequence_columns(frame) if sequences is None else column_names(frame, sequences)
    names = _two_or_more([resolve_sequence(frame, name) for name in given], "sequence")
    axes = [column for name in names for column in with_time_axis(frame, name)]
    table = read_columns(frame, [*axes, *weight_columns(frame), *filter(None, [id_column(frame)])])
    complete = np.logical_and.reduce([has_data(table.get_column(name)) for name in names])
    if not complete.any():
        raise SeqError(f"No row has a value in each of {listing(names)}.")
    weights = read_weights(table, complete)
    check_aligned(table, names, complete, align)
    cells = {name: cells_of(table.get_column(name).filter(complete)) for name in names}
    rows = []
    for a, b in combinations(names, 2):
        height = len(cells[a].states) + 1
        width = len(cells[b].states) + 1
        pair = cells[a].codes.astype(np.int32) * width + cells[b].codes
        # Counting spells rather than cells keeps a weighted table quick.
        spells = spells_of_rows(pair, cells[a].lengths)
        weight = weights.values[spells.owners] * spells.durations
        counts = group_sums(spells.states, weight, height * width)
        known = counts.reshape(height, width)[:-1, :-1]  # The missing state is the last.
        rows.append({**_measures(a, b, known), **_sizes(weights)})
    return pl.DataFrame(rows)


def _two_or_more(names: list[str], kind: str) -> list[str]:
    if len(names) < 2:
        raise SeqError(
            f"This needs two or more {kind} columns, but has {listing(names) or 'none'}. Give one "
            "for each domain."
        )
    return names


def _sizes(weights: Weights) -> dict[str, float]:
    # An exact sum is the same in any order of the rows.
    return {"n": round(weights.people.sum()), "weight": math.fsum(weights.values)}


def _measures(a: str, b: str, counts: Floats) -> dict[str, Any]:
    """Return Pearson's χ², G² = 2 Σ o log(o / e), and V = √(χ² / (total · (fewer levels - 1)))."""
    observed = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if constant := [name for name, size in zip((a, b), observed.shape, strict=True) if size < 2]:
        raise SeqError(
            f"{listing(constant)} is constant where {a!r} and {b!r} both have values, so it can "
            "be associated with nothing. Leave that domain out."
        )
    total = observed.sum()
    seen = observed > 0
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0) / total)
    chi_square = float(((observed - expected) ** 2 / expected).sum())
    deviance = 2 * float((observed[seen] * np.log(observed[seen] / expected[seen])).sum())
    return {
        "a": a,
        "b": b,
        "cramers_v": min(1.0, float(np.sqrt(chi_square / (total * (min(observed.shape) - 1))))),
        "chi_square": chi_square,
        "likelihood_ratio": max(0.0, deviance),
        "df": (observed.shape[0] - 1) * (observed.shape[1] - 1),
    }
