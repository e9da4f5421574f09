"""How much of a covariate's association with the sequences a typology leaves out."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from polars_seq.core.errors import SeqError, whole_number
from polars_seq.core.frames import column_names, one_column, read_columns
from polars_seq.core.groups import distinct_tuples
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import AnyFrame, Columns, Floats, Integers
from polars_seq.matrices.handles import resolve_distance
from polars_seq.matrices.view import View
from polars_seq.regressions.formulas.covariates import covariate_terms, design_of
from polars_seq.regressions.formulas.design import categorical_columns, span_of
from polars_seq.sequences.columns import sequence_columns
from polars_seq.sequences.weights import weight_columns
from polars_seq.stats.cases import Cases, load_cases
from polars_seq.stats.cluster_sums import cluster_sums
from polars_seq.stats.design_effects import are_unequal, principal_coordinates, squared_lengths
from polars_seq.stats.f_ratios import finite, quotient
from polars_seq.stats.pair_sums import total_sums
from polars_seq.stats.permutations import MAX_PEOPLE, permutation_test

_VECTORS_IN_A_BATCH = 128
_CELLS_IN_A_PANEL = 500_000


def remaining_association(
    frame: AnyFrame,
    covariate: str,
    *,
    cluster: Columns = "cluster",
    distance: str | None = None,
    permutations: int = 999,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Measure how much of a covariate's association with the sequences each typology leaves out.

    A regression on the clusters sees only the part that they carry (Unterlerchner, Studer and
    Gomensoro 2023). Prefer a typology whose remainder is small, or no more than chance.

    Parameters
    ----------
    covariate
        A column. Text and Booleans are categories, and numbers a slope, unless written ``"C(x)"``.
    cluster
        One or several cluster columns. Each is judged on the people who have it and the covariate.
    permutations
        For the chance level and the test, which shuffle the sequences within each cluster, among
        at most 5,000 people. Both are null for 0, and with fractional frequency weights.

    Returns
    -------
    polars.DataFrame
        ``partition``, ``k``, then these, and ``df``, ``n``, ``weight`` and ``sampled``.

        - ``association``: the covariate's own pseudo R², as in `discrepancy`.
        - ``remaining``: the pseudo R² that it adds to the clusters. ``unaccounted``: that, as a
          share of ``association``.
        - ``remaining_chance``, ``unaccounted_chance``: their means if nothing truly remains.
          ``p_value`` tests that.
        - ``bic``: of the covariate regressed on the clusters; ``bic_unclustered``: on nothing.

    Examples
    --------
    >>> careers = ps.datasets.careers(300, periods=24).seq.om().seq.pam(2, name="two").seq.pam(6)
    >>> table = careers.seq.remaining_association("education", cluster=["two", "cluster"])
    >>> table["k"].to_list(), table["unaccounted"].is_sorted(descending=True)
    ([2, 6], True)
    """
    permutations = whole_number("permutations", permutations, minimum=0)
    clusters = column_names(frame, cluster)
    formula = covariate_terms(frame, "covariate", covariate)
    column = one_column(frame, "covariate", formula.covariates)
    categorical = categorical_columns(frame, formula, ["cluster"])
    distances = [resolve_distance(frame, distance, of=[name]) for name in clusters]
    if column in (*clusters, *distances):
        raise SeqError(f"{column!r} is a cluster or distance column. Name a covariate.")
    needed = [*distances, *clusters, column, *weight_columns(frame)]
    table = read_columns(frame, [*needed, *sequence_columns(frame)])
    rows = []
    for name, own in zip(clusters, distances, strict=True):
        cases = load_cases(table, own, groups=[name, column]).sample(sample, seed)
        groups = cases.groups[column]
        values = design_of(cases, formula, categorical)[1][1:]
        row = _association(cases, cases.groups[name].codes, values, permutations, seed)
        if not row["df"] and len(groups) < 2:
            raise SeqError(f"{column!r} never varies among the analysed rows. Use another.")
        weight = cases.weight * cases.scale
        outcome = groups.codes if categorical else values[0]
        rows.append(
            {"partition": name, "k": len(cases.groups[name]), **row}
            | {
                "bic": _bic(outcome, cases.groups[name].codes, weight),
                "bic_unclustered": _bic(outcome, np.zeros(len(cases), dtype=np.int64), weight),
                "n": cases.n,
                "weight": float(weight.sum()),
                "sampled": cases.sampled,
            }
        )
    return finite(pl.DataFrame(rows))


def _association(
    cases: Cases, codes: Integers, values: Floats, permutations: int, seed: int
) -> dict[str, Any]:
    """Return the shares of the discrepancy, from one pass over the distances D.

    Contrasts v explain the sum of squares Σ vᵀ (-D / 2) v (McArdle and Anderson 2001).
    """
    alone = _contrasts(values, np.zeros_like(codes), cases.weight)
    within = _contrasts(values, codes, cases.weight)
    view, sequence, _ = cases.view.distinct()
    by_unit = [cases.weight, *alone, *within]
    vectors = np.array([np.bincount(sequence, each) for each in by_unit], dtype=np.float64)
    forms = (vectors * total_sums(view, vectors).T).sum(axis=1) / 2
    total = forms[0] / cases.weight.sum()
    association = float(quotient(-forms[1 : 1 + len(alone)].sum(), total))
    remaining = float(quotient(0.0 - forms[1 + len(alone) :].sum(), total))
    chance = p_value = np.nan
    if permutations and not (cases.row_weights.people % 1).any():
        squares, p_value = _chance(cases, codes, values, permutations, seed)
        # By chance, the sum of squares stays the same however many people there are.
        chance = float(quotient(squares, cases.n * total / cases.weight.sum()))
    divisor = association if association > SUM_TIE else np.nan
    return {
        "unaccounted": remaining / divisor,
        "remaining": remaining,
        "association": association,
        "unaccounted_chance": chance / divisor,
        "remaining_chance": chance,
        "p_value": p_value,
        "df": len(within),
    }


def _contrasts(values: Floats, codes: Integers, weight: Floats) -> Floats:
    """Return the weights times an orthonormal basis of the values' departures from their means."""
    sizes = np.bincount(codes, weight)
    means = np.array([quotient(np.bincount(codes, weight * row), sizes) for row in values])
    residuals = values - means[:, codes]
    # What the clusters determine leaves only rounding, which must not pass for a direction.
    residuals[np.abs(residuals) <= 1e-12 * np.abs(values).max()] = 0
    basis = span_of(residuals, weight / weight.sum()).whitening.T @ residuals
    return np.asarray(basis * weight / np.sqrt(weight.sum()))


def _chance(
    cases: Cases, codes: Integers, values: Floats, permutations: int, seed: int
) -> tuple[float, float]:
    """Return the mean sum of squares with sequences shuffled within clusters, and the p-value.

    People keep their covariate and their weight, which may go together. The test divides by the
    part that pairs each person with themselves, so that a group may also be more spread out.
    """
    people = cases.sample(MAX_PEOPLE, seed).one_by_one()
    unit = np.searchsorted(cases.origin, people.origin[people.unit])
    by_cluster = np.argsort(codes[unit], kind="stable")
    unit = unit[by_cluster]
    weight = people.row_weights.values[by_cluster]
    cluster = np.unique(codes[unit], return_inverse=True)[1]
    contrasts = _contrasts(values[:, unit], cluster, weight)
    if not len(contrasts):
        return 0.0, np.nan
    everyone = cases.view.subset(unit)
    (sums,) = cluster_sums(everyone, np.ones(len(unit)), [cluster])
    to_center = np.maximum(sums.to_center(squared=False), 0)
    change = _recentring(everyone, cluster, weight) if are_unequal(weight) else lambda order: 0
    own_squares = (contrasts**2).sum(axis=0)
    view, sequence, _ = everyone.distinct()
    view.require_passes(0.5, "The permutation test")
    square = view.square()
    height = max(1, _CELLS_IN_A_PANEL // len(view))

    def statistics(draws: Integers) -> Floats:
        orders = np.argsort(cluster * len(unit) + draws[:, 0], axis=1)
        vectors = np.array(
            [np.bincount(sequence[order], each) for order in orders for each in contrasts]
        )
        forms = np.zeros(len(vectors))
        for start in range(0, len(view), height):
            rows = slice(start, start + height)
            forms += (vectors[:, rows] @ square[rows].astype(np.float64) * vectors).sum(axis=1)
        explained = -forms.reshape(len(orders), -1).sum(axis=1) / 2
        own = np.array([(to_center[order] + change(order)) @ own_squares for order in orders])
        return np.column_stack([explained, quotient(explained, own)])

    batch = max(1, _VECTORS_IN_A_BATCH // len(contrasts))
    test = permutation_test(
        statistics, len(unit), permutations=permutations, seed=seed, batch=batch
    )
    return float(test.null[:, 0].mean()), float(test.p_value[1])


def _recentring(people: View, cluster: Integers, weight: Floats) -> Callable[[Integers], Floats]:
    """Return how a draw's weights change the distances to the centres, on the leading axes.

    The contrasts measure sequences from the weighted centres. Weights that depend on the sequences
    move those further as observed than in a shuffle, so fixed centres would bias the test.
    """
    shares = weight / np.bincount(cluster, weight)[cluster]
    weighted_means = csr_array((shares, (cluster, np.arange(len(cluster)))))
    points = principal_coordinates(people, squared=False)
    points -= (weighted_means.sign() @ points / np.bincount(cluster)[:, None])[cluster]

    def change(order: Integers) -> Floats:
        moved = points[order]
        return squared_lengths(moved - (weighted_means @ moved)[cluster]) - squared_lengths(moved)

    return change


def _bic(outcome: Floats | Integers, codes: Integers, weight: Floats) -> float:
    """Return -2 log L + parameters × log n, of categories or of a normal number in each cluster."""
    sizes = np.bincount(codes, weight)
    n = weight.sum()
    if outcome.dtype.kind == "f":
        residuals = outcome - (np.bincount(codes, weight * outcome) / sizes)[codes]
        variance = weight @ residuals**2 / n
        deviance = n * (np.log(2 * np.pi * variance) + 1) if variance > 0 else np.nan
        return float(deviance + (len(sizes) + 1) * np.log(n))
    cell, _ = distinct_tuples([codes, outcome.astype(np.int64)])
    deviance = -2 * weight @ np.log(np.bincount(cell, weight)[cell] / sizes[codes])
    return float(deviance + len(sizes) * outcome.max() * np.log(n))
