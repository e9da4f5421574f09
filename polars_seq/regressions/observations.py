"""A regression's data, with identical rows collapsed, in an order that row order cannot affect."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import one_column, read_columns, require_columns, schema_of
from polars_seq.core.groups import Groups, distinct_tuples, group_sums, groups_of
from polars_seq.core.typing import AnyFrame, Array, Floats, Integers
from polars_seq.deviance.flags import flag_columns
from polars_seq.regressions.design import (
    MAX_COEFFICIENTS,
    Design,
    Variable,
    categorical_columns,
    present_levels,
    transformed,
    variable_of,
)
from polars_seq.regressions.formula import Factor, parse_formula
from polars_seq.sequences.weights import Kind, read_weights, weight_columns

Family = Literal["multinomial", "binomial", "gaussian"]
Reference = Mapping[str, Any] | None
FAMILIES = ("multinomial", "binomial", "gaussian")
SAMPLES = ("all", "without_dissimilar", "without_noise", "without_deviant")
MAX_CATEGORIES = 100
_MOST_GUESSED_CATEGORIES = 30
_ALWAYS_ROOM = 2**28


@dataclass(frozen=True, eq=False)
class Observations:
    """Units of rows that agree in everything, and the distinct patterns of their covariates."""

    family: Family
    outcome: Variable
    outcome_name: str
    design: Design
    covariates: dict[str, Array]
    """Each covariate's value in each pattern."""
    matrix: Floats
    """The design, as columns by patterns."""
    pattern: Integers
    """Each unit's pattern. This and the arrays below have an entry for each unit."""
    response: Array
    """A number, or a category's code, with the reference category moved to 0."""
    people: Floats
    person_weight: Floats
    """The sampling weight of each of the unit's people, or 1."""
    error_group: Integers | None
    """Never decreasing."""
    stratum: Integers | None
    samples: dict[str, Array]
    """A mask of the units in each sample."""
    missing: dict[str, float]
    """How many people each sample lost to nulls."""
    kind: Kind | None

    @property
    def categories(self) -> list[int]:
        """The outcome's level for each code of `response`."""
        base = self.outcome.base or 0
        return [base, *(level for level in range(len(self.outcome.levels)) if level != base)]

    def people_in(self, sample: str) -> Floats:
        return np.asarray(self.people * self.samples[sample])


def observe(
    frame: AnyFrame,
    formula: str,
    *,
    reference: Reference,
    family: Family | None,
    errors_by: str | None,
    cluster: str = "cluster",
    prefix: str | None = None,
    stratified: bool = False,
) -> Observations:
    """Read what a formula needs: with a `prefix` the flags, and if `stratified` the clusters."""
    schema_of(frame)
    errors_by = None if errors_by is None else one_column(frame, "errors_by", errors_by)
    if not isinstance(cluster, str) or cluster != "cluster":  # The default need not be there.
        cluster = one_column(frame, "cluster", cluster)
    parsed = parse_formula(formula)
    if parsed.outcome is None:
        raise SeqError(f"The formula {formula!r} has no outcome. Write 'cluster ~ {formula}'.")
    response = parsed.outcome.column
    variables = [response, *parsed.covariates]
    require_columns(frame, variables)
    bases = _checked_reference(reference, variables)
    categorical = categorical_columns(frame, parsed, [cluster, *bases])
    family = _family(frame, family, parsed.outcome, categorical, cluster in parsed.covariates)
    flags = [] if prefix is None else flag_columns(frame, prefix)
    grouping = [name for name in (errors_by, cluster if stratified else None) if name is not None]
    table = read_columns(frame, [*variables, *grouping, *flags, *weight_columns(frame)])

    coded = {name: groups_of(table.get_column(name)) for name in [*variables, *grouping]}
    samples = _samples(table, flags)
    complete = np.logical_and.reduce([samples["all"], *(c.codes >= 0 for c in coded.values())])
    if not complete.any():
        raise SeqError(f"No row has a value in each of {listing([*coded, *flags], 20)}.")
    every_row = read_weights(table)
    counted = every_row.people * (every_row.values > 0)
    lost = {name: ~complete & (kept | ~samples["all"]) for name, kept in samples.items()}
    if not counted[complete].any():
        raise SeqError("Every row that has all the variables has weight 0. Keep a weighted row.")
    analysed = complete & (counted > 0)
    weights = read_weights(table, analysed)
    coded = {name: present_levels(groups, analysed) for name, groups in coded.items()}
    if errors_by is not None and len(coded[errors_by]) < 2:
        raise SeqError(f"errors_by={errors_by!r} needs two or more groups, but it has one value.")

    outcome = variable_of(
        coded[response].levels, categorical=family != "gaussian", reference=bases.get(response)
    )
    design = Design(
        parsed.terms,
        {
            name: variable_of(
                coded[name].levels, categorical=name in categorical, reference=bases.get(name)
            )
            for name in parsed.covariates
        },
    )

    constant = np.zeros(len(weights.values), dtype=np.int64)
    pattern, example = distinct_tuples([constant, *(coded[n].codes for n in parsed.covariates)])
    _check_model(family, outcome, len(design.columns), len(example))
    covariates = {n: each.values(coded[n].codes[example]) for n, each in design.variables.items()}
    person_weight = weights.values / weights.people
    keys = [*(coded[name].codes for name in grouping), pattern, coded[response].codes]
    keys.append(
        constant + sum(kept[analysed] * 2**bit for bit, kept in enumerate(samples.values()))
    )
    if weights.kind == "sampling":
        keys.append(np.unique(person_weight, return_inverse=True)[1])
    unit, first = distinct_tuples(keys)
    rows = np.flatnonzero(analysed)[first]
    return Observations(
        family=family,
        outcome=outcome,
        outcome_name=parsed.outcome.label,
        design=design,
        covariates=covariates,
        matrix=design.matrix(covariates, len(example)),
        pattern=pattern[first],
        response=_response(parsed.outcome, outcome, coded[response], first),
        people=group_sums(unit, weights.people, len(first)),
        person_weight=person_weight[first],
        error_group=None if errors_by is None else coded[errors_by].codes[first],
        stratum=coded[cluster].codes[first] if stratified else None,
        samples={name: kept[rows] for name, kept in samples.items()},
        missing={name: float(np.sort(counted[mask]).sum()) for name, mask in lost.items()},
        kind=weights.kind,
    )


def _checked_reference(reference: Reference, variables: list[str]) -> dict[str, Any]:
    if reference is None:
        return {}
    if not isinstance(reference, Mapping):
        raise SeqError(
            f"reference maps variables to base levels, as in {{{variables[0]!r}: {reference!r}}}."
        )
    if unknown := [name for name in reference if name not in variables]:
        raise SeqError(
            f"reference names {listing(unknown)}, but the formula has {listing(variables, 20)}."
        )
    return dict(reference)


def _family(
    frame: AnyFrame, family: Family | None, outcome: Factor, categorical: set[str], on_cluster: bool
) -> Family:
    dtype = schema_of(frame)[outcome.column]
    is_transformed = outcome.function not in (None, "C")
    if family is None:
        if outcome.column in categorical:
            return "multinomial"
        column = read_columns(frame, [outcome.column]).to_series().cast(pl.Float64)
        values = column.drop_nans().drop_nulls().unique().sort()
        if values.head(3).to_list() == [0.0, 1.0] and not is_transformed:
            return "binomial"
        if is_transformed or on_cluster or not dtype.is_integer():
            return "gaussian"
        if len(values) > _MOST_GUESSED_CATEGORIES:
            raise SeqError(
                f"The outcome {outcome.column!r} has {len(values):,} whole numbers, which may be "
                "amounts or categories. Pass family='gaussian' or family='multinomial'."
            )
        return "multinomial"
    check_choice("family", family, FAMILIES)
    if family == "gaussian" and not (dtype.is_numeric() or dtype == pl.Boolean):
        raise SeqError(
            f"family='gaussian' needs numbers, but {outcome.column!r} has type {dtype}. Cast it, "
            "or use family='multinomial'."
        )
    if family != "gaussian" and is_transformed:
        raise SeqError(f"The outcome {outcome.label} is a number. Use family='gaussian'.")
    return family


def _check_model(family: Family, outcome: Variable, n_columns: int, n_patterns: int) -> None:
    name, n_levels = outcome.levels.name, len(outcome.levels)
    if family == "binomial" and n_levels != 2:
        raise SeqError(
            f"family='binomial' needs an outcome with two values, but {name!r} has "
            f"{listing(outcome.levels)}. Use family='multinomial' or 'gaussian'."
        )
    n_equations = 1 if family == "gaussian" else n_levels - 1
    if n_equations >= MAX_CATEGORIES or n_equations * n_columns > MAX_COEFFICIENTS:
        raise SeqError(
            f"{n_levels:,} categories of {name!r} by {n_columns:,} terms are past the limit of "
            f"{MAX_CATEGORIES} categories or {MAX_COEFFICIENTS:,} coefficients. For a continuous "
            "outcome use regression(family='gaussian'); otherwise merge categories."
        )
    # A reduced sample takes its own copy of the design and of the table of outcomes.
    needed = 16 * n_patterns * (n_columns + n_equations + 1)
    if needed > max(settings().memory_limit, _ALWAYS_ROOM):
        raise SeqError(
            f"{n_patterns:,} distinct rows of covariates by {n_columns:,} terms need "
            f"{needed / 1e9:,.1f} GB, above the memory limit. Round the continuous covariates, "
            "so that more rows agree, or raise ps.Config(memory_limit=...)."
        )


def _samples(table: pl.DataFrame, flags: list[str]) -> dict[str, Array]:
    """Return a mask of each sample's rows. A row without flags is in none of them."""
    if not flags:
        return {"all": np.ones(table.height, dtype=np.bool_)}
    columns = [table.get_column(name) for name in flags]
    known = np.logical_and.reduce([column.is_not_null().to_numpy() for column in columns])
    from_cluster, from_medoid, noise, deviant = (c.fill_null(False).to_numpy() for c in columns)
    dropped = [np.zeros_like(known), from_cluster | from_medoid, noise, deviant]
    return {name: known & ~mask for name, mask in zip(SAMPLES, dropped, strict=True)}


def _response(factor: Factor, outcome: Variable, coded: Groups, first: Integers) -> Array:
    codes = coded.codes[first]
    if outcome.base is None:
        return transformed(factor, outcome.values(codes))
    return np.where(codes == outcome.base, 0, codes + (codes < outcome.base))
