"""Whether groups have the same sequences, by a likelihood ratio and BIC (Liao and Fasang 2021)."""

from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import check_choice, whole_number
from polars_seq.core.frames import one_column
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import AnyFrame, Array, Columns, Floats, Integers
from polars_seq.discrepancies.discrepancy import circular_covariates, load_covariates, with_sizes
from polars_seq.discrepancies.permuting import (
    group_correction,
    narrow_labels,
    p_values,
    people_square,
    row_sums,
    tested_people,
)
from polars_seq.regressions.formulas.design import variable_of
from polars_seq.stats.cases import Cases
from polars_seq.stats.cluster_sums import cluster_sums
from polars_seq.stats.f_ratios import quotient
from polars_seq.stats.pooling import pooled_by, pooled_tests

Squared = Literal["center"] | bool
_MOST_SEQUENCES = 50_000


@pooled_by(pooled_tests)
def compare_groups(
    frame: AnyFrame,
    by: Columns,
    *,
    distance: Columns | None = None,
    permutations: int = 999,
    squared: Squared = "center",
    sample: int | Literal["auto"] | None = "auto",
    seed: int = 0,
) -> pl.DataFrame:
    """Weigh the evidence that groups differ in their sequences: ΔBIC, with a permutation p-value.

    Returns ``distance, term, lrt, delta_bic, bayes_factor, p_value, df`` for each distance, then
    ``n, weight, sampled, n_tested`` as in `discrepancy`. With SS the weighted sum of the squared
    distances to a centre, ``lrt`` is n log(SS around everyone's centre / SS around the groups'),
    and ``delta_bic`` is ``lrt`` less ``df`` log n. Above 0 it favours a difference. Unequal
    sampling weights inflate ``lrt``, so it and n are first divided by Kish's design effect;
    ``unadjusted_delta_bic`` is without that. Clusters of these same sequences get only ``lrt``.

    Parameters
    ----------
    by
        The column of two or more groups. Rows with a null are left out.
    distance, permutations
        As in `discrepancy`.
    squared
        ``"center"`` squares the distances to the centres, as the method's authors do. True squares
        the distances between people instead, and False neither: the sums of `discrepancy`.
    sample
        Compare so many people, drawn at random. The evidence is then theirs alone, and is not
        scaled up. ``"auto"`` draws 50,000 if there are more distinct sequences than that.

    Examples
    --------
    >>> careers = ps.datasets.careers(300, periods=24).seq.om()
    >>> found = careers.seq.compare_groups("education", permutations=99)
    >>> found["delta_bic"].item() > 0, found["p_value"].item()
    (True, 0.01)
    """
    check_choice("squared", squared, ("center", True, False))
    permutations = whole_number("permutations", permutations, minimum=0)
    by = one_column(frame, "by", by)
    cases = load_covariates(frame, distance, [by]).counted()
    if sample == "auto":
        n_distinct = max(len(view.distinct()[0]) for view in cases.views.values())
        sample = _MOST_SEQUENCES if n_distinct > _MOST_SEQUENCES else None
    cases = cases.sample(sample, seed)
    groups = cases.groups[by]
    variable_of(groups.levels, categorical=True)
    circular = circular_covariates(frame, cases, permutations)
    df = len(groups) - 1
    effect = float(cases.self_weight.sum() / cases.weight.sum())
    rows = []
    for name, view in cases.views.items():
        (sums,) = cluster_sums(view, cases.weight, [groups.codes])
        power = int(squared is True)
        own = sums.own[:, power]
        lrt = cases.n * _log_ratio(
            own, sums.everyone[:, power], cases.weight, groups.codes, squared
        )
        if circular[name]:
            rows.append((name, by, lrt, np.nan, np.nan, np.nan, df))
            continue
        delta_bic = lrt / effect - df * np.log(cases.n / effect)
        with np.errstate(over="ignore"):
            bayes_factor = np.exp(delta_bic / 2)
        p_value = _p_value(cases, name, groups.codes, squared, permutations, seed)
        rows.append((name, by, lrt, delta_bic, bayes_factor, p_value, df))
    names = ["distance", "term", "lrt", "delta_bic", "bayes_factor", "p_value", "df"]
    table = with_sizes(pl.DataFrame(rows, names, orient="row"), cases, permutations)
    unadjusted = pl.col("lrt") - df * np.log(cases.n)
    is_tested = ~pl.col("distance").is_in([name for name in circular if circular[name]])
    return table.with_columns(unadjusted_delta_bic=pl.when(is_tested).then(unadjusted))


def _log_ratio(
    own: Floats, everyone: Floats, weight: Floats, codes: Array, squared: Squared
) -> float:
    """Return log(SS pooled / SS within), from each case's weighted sums to its group and to all."""

    def sum_of_squares(sums: Floats, group: Array) -> float:
        sizes = np.bincount(group, weight)[group]
        to_center = sums / sizes - np.bincount(group, weight * sums)[group] / (2 * sizes**2)
        return float(weight @ to_center ** (2 if squared == "center" else 1))

    pooled = sum_of_squares(everyone, np.zeros_like(codes))
    within = sum_of_squares(own, codes)
    if within <= SUM_TIE * pooled:
        return np.inf if pooled > 0 else np.nan
    return float(np.log(quotient(pooled, within)))


def _p_value(
    cases: Cases, distance: str, codes: Integers, squared: Squared, permutations: int, seed: int
) -> float:
    if not permutations:
        return np.nan
    unit, weight = tested_people(cases, seed)
    view = cases.views[distance]
    square = people_square(view, unit)
    labels = narrow_labels(codes[unit])
    correction = group_correction(view.subset(unit), labels, weight, squared=squared is True)

    everyone = np.zeros_like(labels)
    sums = partial(row_sums, square, squared=squared is True)
    unpermuted = sums(everyone, weight, np.arange(len(unit))[None])[0]

    def ratios(orders: Integers) -> Floats:
        to_group = sums(labels, weight, orders)
        to_all = sums(everyone, weight, orders) if correction else unpermuted[orders.argsort()]
        draws = zip(to_group, to_all, strict=True)
        return np.array([[_log_ratio(*draw, weight, labels, squared)] for draw in draws])

    return float(p_values(ratios, len(unit), correction, permutations=permutations, seed=seed)[0])
