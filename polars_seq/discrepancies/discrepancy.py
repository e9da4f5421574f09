"""Discrepancy analysis: the analysis of variance of sequences, from their distances."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.columns.lineage import cluster_columns, derived_from
from polars_seq.core.errors import SeqError, check_choice, listing, warn, whole_number
from polars_seq.core.frames import one_column
from polars_seq.core.typing import AnyFrame, Columns, Frame
from polars_seq.discrepancies.permuting import between_p_values
from polars_seq.discrepancies.several_factors import LinearModel
from polars_seq.discrepancies.spread import spread_p_values
from polars_seq.matrices.handles import resolve_distances, source_columns
from polars_seq.regressions.formulas.covariates import covariate_terms, design_of
from polars_seq.regressions.formulas.design import categorical_columns, variable_of
from polars_seq.regressions.formulas.parsing import Formula
from polars_seq.stats.cases import Cases, load_aligned
from polars_seq.stats.cluster_sums import cluster_sums
from polars_seq.stats.f_ratios import dispersion_statistics, finite, quotient
from polars_seq.stats.permutations import MAX_PEOPLE
from polars_seq.stats.pooling import pooled_by, pooled_tests


@pooled_by(pooled_tests)
def discrepancy(
    frame: AnyFrame,
    by: Columns,
    *,
    distance: Columns | None = None,
    permutations: int = 999,
    squared: bool = False,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Measure and test how much of the differences between sequences covariates explain.

    Returns, for each distance and term, ``distance, term, pseudo_f, pseudo_r2, p_value, df``.
    One factor also gets ``pseudo_fbf`` and ``p_value_fbf``, Brown and Forsythe's F, which allows
    for unequal spread. With several, each row is what a term adds to all the others, and a last
    row is the ``Total``. Rows with a null are left out; ``n`` counts the people who remain, and
    ``weight`` is their total weight. Past 5,000, the test is on a random subset of ``n_tested``,
    while the statistics stay exact. Clusters of these same sequences were made to differ, so
    their p-values are null.

    Parameters
    ----------
    by
        A column of groups, several columns, or terms such as ``"sex * cohort + C(region)"``.
        As in a regression, numbers other than clusters are slopes, and ``C()`` makes them groups.
    distance
        One or several distance columns; by default, all.
    permutations
        0 skips the test.
    squared
        Whether to square the distances, as PERMANOVA does. Edit distances are usually not.
    sample
        Estimate everyone's statistics from so many people, drawn at random; the column
        ``sampled`` says so.

    Examples
    --------
    >>> careers = ps.datasets.careers(300, periods=24).seq.om()
    >>> careers.seq.discrepancy("education", permutations=99).select("term", "p_value").rows()
    [('education', 0.01)]
    """
    check_choice("squared", squared, (True, False))
    permutations = whole_number("permutations", permutations, minimum=0)
    formula = covariate_terms(frame, "by", by)
    cases = load_covariates(frame, distance, formula.covariates).sample(sample, seed)
    circular = circular_covariates(frame, cases, permutations)
    options = {"squared": squared, "permutations": permutations, "seed": seed}
    first, *others = (factor for term in formula.terms for factor in term)
    categorical = categorical_columns(frame, formula, ["cluster"])
    # A slope through two values is their difference, so both readings are the same there.
    is_binary = len(cases.groups[first.column]) <= 2 and first.function is None
    if not others and (first.column in categorical or is_binary):
        table = _one_factor(cases, first.column, circular, options)
    else:
        table = _several_factors(cases, formula, categorical, circular, options)
    return with_sizes(table, cases, permutations)


def load_covariates(frame: AnyFrame, distance: Columns | None, covariates: Sequence[str]) -> Cases:
    """Read distances (by default, all) and covariates, leaving out the rows with a null."""
    names = resolve_distances(frame, distance)
    if both := [name for name in covariates if name in names]:
        raise SeqError(f"{both[0]!r} is a distance column, so it cannot also be a covariate.")
    return load_aligned(frame, names, groups=covariates)


def circular_covariates(frame: AnyFrame, cases: Cases, permutations: int) -> dict[str, set[str]]:
    """Return, for each distance, the covariates that were formed to differ in it.

    Those are its own results, and any clusters of its sequences. Noise would pass their tests.
    """
    clusters = cluster_columns(frame, cases.groups)
    circular = {}
    for name in cases.views:
        made = derived_from(frame, [name])
        if clusters - made:
            made |= clusters & derived_from(frame, filter(None, source_columns(frame, name)))
        circular[name] = made.intersection(cases.groups)
    if permutations and (names := sorted(set().union(*circular.values()))):
        warn(
            f"{listing(names)} was made from these same sequences, so its groups must differ, and "
            "its tests are null. null_test() asks whether there are types. To describe the groups "
            "without a test, pass permutations=0."
        )
    return circular


def _one_factor(
    cases: Cases, by: str, circular: dict[str, set[str]], options: dict[str, Any]
) -> pl.DataFrame:
    groups = cases.groups[by]
    variable_of(groups.levels, categorical=True)
    rows = []
    for name, view in cases.views.items():
        own = options | {"permutations": 0} if circular[name] else options
        tests = between_p_values(cases, name, groups.codes, **own)
        (sums,) = cluster_sums(view, cases.weight, [groups.codes])
        pseudo_f, fbf, r2 = sums.between(squared=options["squared"], scale=cases.scale)
        rows.append((name, by, pseudo_f, r2, tests[0], len(groups) - 1, fbf, tests[1]))
    names = ["distance", "term", "pseudo_f", "pseudo_r2", "p_value", "df"]
    return pl.DataFrame(rows, [*names, "pseudo_fbf", "p_value_fbf"], orient="row")


def _several_factors(
    cases: Cases,
    formula: Formula,
    categorical: set[str],
    circular: dict[str, set[str]],
    options: dict[str, Any],
) -> pl.DataFrame:
    weight = cases.weight * cases.scale
    design, matrix = design_of(cases, formula, categorical)
    terms = list(formula.terms[1:])
    model = LinearModel.of(design, terms, matrix, weight)
    names = [" × ".join(factor.label for factor in term) for term in terms]
    df = model.degrees_of_freedom
    if not df[-1]:
        raise SeqError(
            f"{listing(names)} never varies among the analysed rows. Use another column."
        )
    if lost := [name for name, own in zip(names, df, strict=False) if not own]:
        warn(
            f"The terms {listing(lost)} are constant or follow from the other terms, so their "
            "numbers are null. Leave one of them out."
        )
    tables = []
    for name, view in cases.views.items():
        is_circular = [any(factor.column in circular[name] for factor in term) for term in terms]
        tests = model.p_values(cases, name, **options)
        tests = np.where([*is_circular, any(is_circular)], np.nan, tests)
        pseudo_f, r2 = model.observed(view, weight, squared=options["squared"])
        columns = {"pseudo_f": pseudo_f, "pseudo_r2": r2, "p_value": tests, "df": df}
        table = pl.DataFrame({"distance": name, "term": [*names, "Total"], **columns})
        tables.append(table if len(terms) > 1 else table.head(1))
    return pl.concat(tables)


def with_sizes(table: pl.DataFrame, cases: Cases, permutations: int) -> pl.DataFrame:
    """Add who was analysed and tested to a table of tests."""
    return finite(table).with_columns(
        n=cases.n,
        weight=float(cases.weight.sum() * cases.scale),
        sampled=cases.sampled,
        n_tested=pl.lit(min(int(cases.n), MAX_PEOPLE) if permutations else None, pl.Int64),
    )


@pooled_by(pooled_tests)
def homogeneity(
    frame: AnyFrame,
    by: Columns,
    *,
    distance: Columns | None = None,
    permutations: int = 999,
    squared: bool = False,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Test whether the sequences of some groups are more spread out than those of others.

    Returns ``distance, term, levene, p_value, bartlett, p_value_bartlett`` for each distance.
    Levene's statistic is the F of the distances to the groups' centres, and the safer of the two.
    `by` is one column, each value of which is a group. The other parameters and columns are those
    of `discrepancy`.

    Examples
    --------
    >>> careers = ps.datasets.careers(300, periods=24).seq.om()
    >>> careers.seq.homogeneity("career_type", permutations=99)["p_value"].to_list()
    [0.01]
    """
    check_choice("squared", squared, (True, False))
    permutations = whole_number("permutations", permutations, minimum=0)
    by = one_column(frame, "by", by)
    cases = load_covariates(frame, distance, [by]).sample(sample, seed)
    variable_of(cases.groups[by].levels, categorical=True)
    codes = cases.groups[by].codes
    rows = []
    for name, view in cases.views.items():
        (sums,) = cluster_sums(view, cases.weight, [codes])
        to_center = sums.to_center(squared=squared)
        levene, bartlett = dispersion_statistics(to_center, cases.weight * cases.scale, codes)
        tests = spread_p_values(
            cases, name, codes, squared=squared, permutations=permutations, seed=seed
        )
        rows.append((name, by, levene, tests[0], bartlett, tests[1]))
    names = ["distance", "term", "levene", "p_value", "bartlett", "p_value_bartlett"]
    return with_sizes(pl.DataFrame(rows, names, orient="row"), cases, permutations)


def group_discrepancy(
    frame: AnyFrame,
    by: Columns | None = None,
    *,
    distance: Columns | None = None,
    squared: bool = False,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Return each group's discrepancy: half the mean distance among its members.

    The columns are ``distance, group``; its people ``n`` and their ``weight``; ``discrepancy``; its
    ``sum_of_squares``; its ``ratio`` to that of everyone; and ``sampled``. Without `by`, everyone
    is one group. The other parameters are those of `discrepancy`, and so are the people: rows with
    a null are left out.

    Examples
    --------
    >>> distances = [[0, 4, 9], [4, 0, 9], [9, 9, 0]]
    >>> people = pl.DataFrame({"sex": list("ffm")}).seq.with_matrix(distances)
    >>> people.seq.group_discrepancy("sex").select("group", "n", "discrepancy").rows()
    [('f', 2.0, 1.0), ('m', 1.0, 0.0)]
    """
    check_choice("squared", squared, (True, False))
    columns = [] if by is None else [one_column(frame, "by", by)]
    cases = load_covariates(frame, distance, columns).sample(sample, seed)
    codes, _ = cases.group_codes(columns)
    levels = cases.groups[columns[0]].levels if columns else pl.Series(["all"])
    weight = cases.weight * cases.scale
    tables = []
    for name, view in cases.views.items():
        (sums,) = cluster_sums(view, weight, [codes])
        discrepancies = sums.discrepancies(squared=squared)
        numbers = {
            "n": np.bincount(codes, cases.people),
            "weight": sums.sizes,
            "discrepancy": discrepancies,
            "sum_of_squares": sums.within(squared=squared),
            "ratio": quotient(discrepancies, sums.total(squared=squared) / weight.sum()),
            "sampled": cases.sampled,
        }
        tables.append(pl.DataFrame({"distance": name, "group": levels, **numbers}))
    return finite(pl.concat(tables))


def center_distances(
    frame: Frame,
    by: Columns | None = None,
    *,
    distance: Columns | None = None,
    squared: bool = False,
    name: str = "center_distance",
    overwrite: bool = False,
) -> Frame:
    """Add each row's distance to the virtual centre of its group, or without `by` of everyone.

    It is the mean distance to the group less the group's discrepancy, and is negative where the
    distances break the triangle inequality. Several distances give ``{distance}_{name}`` each.

    Examples
    --------
    >>> people = pl.DataFrame({"id": [1, 2]}).seq.with_matrix([[0, 4], [4, 0]])
    >>> people.seq.center_distances()["center_distance"].to_list()
    [1.0, 1.0]
    """
    check_choice("squared", squared, (True, False))
    columns = [] if by is None else [one_column(frame, "by", by)]
    distances = resolve_distances(frame, distance)
    names = [name] if len(distances) == 1 else [f"{each}_{name}" for each in distances]
    check_free(frame, names, overwrite=overwrite)
    cases = load_aligned(frame, distances, groups=columns)
    codes, _ = cases.group_codes(columns)
    results = []
    for own_name, view in zip(names, cases.views.values(), strict=True):
        (sums,) = cluster_sums(view, cases.weight, [codes])
        results.append(cases.per_unit(own_name, sums.to_center(squared=squared)))
    return add_columns(frame, results, inputs=cases.inputs, overwrite=overwrite)
