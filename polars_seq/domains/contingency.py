"""Association in cross-tables: of the domains' own clusters, and of their states."""

import math
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from scipy import linalg, special

from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import column_names, id_column, read_columns
from polars_seq.core.groups import distinct_tuples, group_sums
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import AnyFrame, Columns, Floats, Integers
from polars_seq.distances.distance import om
from polars_seq.domains.alignment import ALIGNMENTS, Align, check_aligned
from polars_seq.domains.chance.shared import SharedStates, check_shared_states, load_histories
from polars_seq.matrices.handles import resolve_distances
from polars_seq.sequences.columns import (
    resolve_sequence,
    sequence_columns,
    time_axes,
    with_time_axis,
)
from polars_seq.sequences.cross_tables import read_cross_table
from polars_seq.sequences.encoding import cells_of, has_data
from polars_seq.sequences.spells import spells_of_rows
from polars_seq.sequences.weights import Weights, read_weights, weight_columns
from polars_seq.stats.cases import load_aligned

_MOST_CELLS = 2_500


def cluster_association(
    frame: AnyFrame, clusters: Columns, *, shared_states: SharedStates = "auto", seed: int = 0
) -> pl.DataFrame:
    """Measure how far separately clustered domains agree, for each pair of cluster columns.

    Returns ``a, b, cramers_v, chi_square, likelihood_ratio, df, p_value, n, weight, null_mean`` for
    the people who have every column. ``null_mean`` is about the V of independent domains. It and
    ``p_value`` are null under sampling weights or fractional counts, where the chi-square test does
    not hold. `crosstab` gives the cross-table itself.

    Parameters
    ----------
    shared_states, seed
        As in `mantel`. Clusters agree on drop-out, gaps and deaths that the frame's domains share,
        even if those are independent. The test is then Cochran, Mantel and Haenszel's, within the
        people who have the same ones, and past 5,000 people on a random 5,000.

    Examples
    --------
    >>> people = pl.DataFrame({"work": [1, 1, 2, 2], "family": ["b", "b", "a", "a"]})
    >>> people.seq.cluster_association(["work", "family"])["cramers_v"].item()
    1.0
    """
    names = _two_or_more(column_names(frame, clusters), "cluster")
    check_shared_states(shared_states, True)
    cases = load_aligned(frame, [], groups=names)
    complete = cases.table.filter(cases.analysed)
    weights = cases.row_weights
    is_testable = weights.kind != "sampling" and not (weights.people % 1).any()
    strata = _shared_strata(frame, names, shared_states, seed) if is_testable else None
    rows = []
    for a, b in combinations(names, 2):
        counts = read_cross_table(complete, a, b, "drop").counts
        row = _measures(a, b, counts)
        test: tuple[float | None, ...] = (None, None)
        if strata is not None:
            test = _stratified_test(strata[0], strata[1][a], strata[1][b])
        elif is_testable:
            by_chance = _cramers_v(row["df"], counts[counts.any(axis=1)][:, counts.any(axis=0)])
            test = special.chdtrc(row["df"], row["chi_square"]), by_chance
        rows.append({**row, "p_value": test[0], **_sizes(weights), "null_mean": test[1]})
    return pl.DataFrame(rows, schema_overrides={"p_value": pl.Float64, "null_mean": pl.Float64})


def _shared_strata(
    frame: AnyFrame, clusters: list[str], shared_states: SharedStates, seed: int
) -> tuple[Integers, dict[str, Integers]] | None:
    """Return the tested people's strata and clusters, or None if the domains share nothing."""
    distances = list(handle_keys(frame))
    if len(distances) > 2 and len(own := resolve_distances(frame, None, of=clusters)) > 1:
        distances = own
    if len(distances) < 2 and len(sequences := sequence_columns(frame)) > 1:
        # Clusters from elsewhere. No pair is computed: a distance only puts the people in order.
        needed = [*clusters, *sequences, *time_axes(frame), *weight_columns(frame)]
        frame = om(read_columns(frame, needed), sequences, costs=2, missing="state", store=False)
        distances = list(handle_keys(frame))
    if not distances:
        return None
    cases = load_aligned(frame, sorted(distances), groups=clusters, columns=time_axes(frame))
    histories = load_histories(cases, shared_states, True)
    assert histories is not None
    tested = histories.tested(cases, list(cases.views.values()), seed)
    codes = {name: cases.groups[name].codes[tested.people.origin] for name in clusters}
    return (tested.strata, codes) if tested.strata.any() else None


def _stratified_test(strata: Integers, first: Integers, second: Integers) -> tuple[float, float]:
    """Return the p-value of general association within strata, and the V that chance gives.

    Permuting within a stratum of n people, whose margins have the shares r and c, gives its table
    the mean n r cᵀ and the covariance n² / (n - 1) · (diag r - r rᵀ) ⊗ (diag c - c cᵀ).
    """
    codes = [distinct_tuples([each])[0] for each in (strata, first, second)]
    shape = [int(each.max()) + 1 for each in codes]
    if shape[1] * shape[2] > _MOST_CELLS:
        raise SeqError(
            f"The clusters cross in {shape[1] * shape[2]:,} cells, and a test that allows for what "
            f"the domains share takes at most {_MOST_CELLS:,}. Use fewer clusters, or mantel()."
        )
    tables = np.zeros(shape)
    np.add.at(tables, tuple(codes), 1)
    n = tables.sum(axis=(1, 2))
    shares = [tables.sum(axis=axis) / n[:, None] for axis in (2, 1)]
    spreads = [p[:, :, None] * (np.eye(p.shape[1]) - p[:, None, :]) for p in shares]
    mean = np.einsum("s,si,sj->ij", n, *shares)
    covariance = np.einsum("s,sik,sjl->ijkl", n**2 / np.maximum(n - 1, 1), *spreads, optimize=True)
    covariance = covariance.reshape(mean.size, mean.size)
    excess = (tables.sum(axis=0) - mean).ravel()
    # A cluster of drop-outs alone may vary in no stratum, which lowers the rank.
    inverse, df = linalg.pinvh(covariance, atol=SUM_TIE, rtol=SUM_TIE, return_rank=True)
    p_value = special.chdtrc(df, excess @ inverse @ excess) if df else 1.0
    expected = _if_independent(mean).ravel()
    chi_square = (((mean.ravel() - expected) ** 2 + covariance.diagonal()) / expected).sum()
    return float(p_value), _cramers_v(chi_square, mean)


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


def _if_independent(counts: Floats) -> Floats:
    return np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())


def _cramers_v(chi_square: float, counts: Floats) -> float:
    """Return V = √(χ² / (total · (fewer levels - 1))), for a table without an empty line."""
    return min(1.0, math.sqrt(chi_square / (counts.sum() * max(min(counts.shape) - 1, 1))))


def _measures(a: str, b: str, counts: Floats) -> dict[str, Any]:
    """Return Pearson's χ², G² = 2 Σ o log(o / e), and Cramér's V."""
    observed = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if constant := [name for name, size in zip((a, b), observed.shape, strict=True) if size < 2]:
        raise SeqError(
            f"{listing(constant)} is constant where {a!r} and {b!r} both have values, so it can "
            "be associated with nothing. Leave that domain out."
        )
    seen = observed > 0
    expected = _if_independent(observed)
    chi_square = float(((observed - expected) ** 2 / expected).sum())
    deviance = 2 * float((observed[seen] * np.log(observed[seen] / expected[seen])).sum())
    return {
        "a": a,
        "b": b,
        "cramers_v": _cramers_v(chi_square, observed),
        "chi_square": chi_square,
        "likelihood_ratio": max(0.0, deviance),
        "df": (observed.shape[0] - 1) * (observed.shape[1] - 1),
    }
