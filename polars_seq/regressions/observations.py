"""A regression's data: its family, cases and design matrix, and the people in each sample."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import one_column, read_columns, require_columns, schema_of
from polars_seq.core.groups import Groups, distinct_tuples
from polars_seq.core.typing import AnyFrame, Array, Floats, Integers
from polars_seq.deviance.flags import flag_columns
from polars_seq.regressions.errors.survey import Survey, SurveyColumns
from polars_seq.regressions.formulas.design import (
    MAX_COEFFICIENTS,
    Design,
    Variable,
    categorical_columns,
    variable_of,
)
from polars_seq.regressions.formulas.memberships import soft_outcome, with_soft_predictors
from polars_seq.regressions.formulas.parsing import Factor, Formula, parse_formula, parse_offset
from polars_seq.sequences.weights import Kind, read_weights, weight_columns
from polars_seq.stats.cases import Cases, load_aligned

Reference = Mapping[str, Any] | None
SAMPLES = ("all", "without_dissimilar", "without_noise", "without_deviant")
MAX_CATEGORIES = 100
_BYTES_ALWAYS_ALLOWED = 2**28
_LARGEST_OFFSET = 40
Family = Literal["multinomial", "binomial", "gaussian", "poisson"]
_LOGITS = ("multinomial", "binomial")


@dataclass(frozen=True, eq=False)
class Observations:
    """Units of rows that agree in everything, and the distinct patterns of their covariates."""

    family: Family | Literal["cox"]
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
    """A number, or a category's place in `Variable.base_first`."""
    person_weight: Floats
    """The sampling weight of each of the unit's people, or 1."""
    survey: Survey
    cluster: Integers | None
    samples: dict[str, Floats]
    """How many of each unit's people are in each sample, starting with ``all``."""
    missing: dict[str, float]
    """How many people each sample lost to nulls."""
    kind: Kind | None
    indicators: frozenset[str] = frozenset()
    """The covariates that are numbers, but only ever 0 and 1."""
    offset: Floats | None = None
    others: dict[str, Groups] = field(default_factory=dict)
    """The units' values in further columns."""
    fractions: Floats | None = None
    """If the outcome is memberships: those, as `Variable.base_first` by units."""

    @property
    def is_logit(self) -> bool:
        return self.family in _LOGITS

    def subgroups(self, by: Sequence[str]) -> tuple[Integers, pl.DataFrame]:
        """Number each unit's combination of some of `others`, and list the combinations."""
        columns = [self.others[name] for name in by]
        codes, example = distinct_tuples([column.codes for column in columns])
        return codes, pl.DataFrame([each.levels.gather(each.codes[example]) for each in columns])

    def outcome_labels(self) -> pl.Series:
        """Name each equation: by its category, or by the column if that is continuous."""
        if not self.is_logit:
            return pl.Series([self.outcome_name])
        return self.outcome.levels.gather(self.outcome.base_first[1:])


def observe(
    frame: AnyFrame,
    formula: str | Formula,
    reference: Reference,
    family: Family | None,
    survey: SurveyColumns,
    cluster: str = "cluster",
    *,
    prefix: str | None = None,
    by_cluster: bool = False,
    by: Sequence[str] = (),
    also: Sequence[str] = (),
    offset: str | None = None,
) -> Observations:
    """Read what a formula needs: with a `prefix` the flags, and if `by_cluster` the clusters.

    `by` and `also` go into `Observations.others`. A null in `also` leaves its row out.
    """
    if not isinstance(cluster, str) or cluster != "cluster":  # The default need not be there.
        cluster = one_column(frame, "cluster", cluster)
    parsed = formula if isinstance(formula, Formula) else parse_formula(formula)
    if parsed.outcome is None:
        raise SeqError(f"The formula {formula!r} has no outcome. Write 'cluster ~ {formula}'.")
    parsed, reference = with_soft_predictors(frame, parsed, reference)
    assert parsed.outcome is not None
    response = parsed.outcome.column
    soft = soft_outcome(frame, parsed, family)
    names = [*parsed.covariates, *(soft.names if soft else [response])]
    require_columns(frame, names)
    bases = _checked_reference(reference, [response, *parsed.covariates])
    own_columns = Formula(None, parsed.terms) if soft else parsed
    categorical = categorical_columns(frame, own_columns, [cluster, *bases])
    flags = [] if prefix is None else flag_columns(frame, prefix)
    offset_factor = _checked_offset(frame, offset, family)
    grouping = [*survey.grouping, *([cluster] if by_cluster else []), *also]
    grouping += [offset_factor.column] if offset_factor else []
    weights = [*weight_columns(frame), *survey.replicate_weights]
    table = read_columns(frame, [*by, *grouping, *names, *flags, *weights])

    if family is None and (soft or response in categorical):
        family = "multinomial"
    family = _choose_family(family, parsed.outcome, table[names[-1]])
    # The family says whether the outcome is categories, whatever its type.
    categorical = categorical | {response} if family in _LOGITS else categorical - {response}

    every_row = read_weights(table)
    groups = [*grouping, *names, *flags]
    cases = load_aligned(table, [], groups=groups, by=by, columns=weights).counted()
    levels = {name: cases.groups[name].levels for name in parsed.covariates}
    levels[response] = soft.labels if soft else cases.groups[response].levels
    variables = {
        name: variable_of(own, categorical=name in categorical, reference=bases.get(name))
        for name, own in levels.items()
    }
    outcome = variables.pop(response)
    design = Design(parsed.terms, variables)
    pattern, example = cases.group_codes(parsed.covariates)
    _check_model(family, outcome, len(design.columns), len(example))
    covariates = {
        name: variable.values(cases.groups[name].codes[example])
        for name, variable in variables.items()
    }
    part, unit, people, person_weight = _split_by_weight(cases)
    codes = {name: cases.groups[name].codes[unit] for name in [*by, *grouping, names[-1]]}
    fractions = None
    if soft:
        rows = cases.rows[distinct_tuples([part])[1]]
        fractions = soft.read(table)[:, rows][outcome.base_first]
        values = fractions.argmax(axis=0)
    elif family in _LOGITS:
        values = np.argsort(outcome.base_first)[codes[response]]
    else:
        values = parsed.outcome.transform(outcome.values(codes[response]))
    if family == "poisson" and (values.min() < 0 or not values.any()):
        raise SeqError(
            f"family='poisson' needs counts of 0 or more, and some above 0, but {response!r} has "
            f"{listing(outcome.levels, 3)}. Replace codes for 'unknown' with nulls."
        )
    offsets = None
    if offset_factor:
        amounts = variable_of(cases.groups[offset_factor.column].levels, categorical=False)
        offsets = _checked_offsets(offset_factor, amounts.values(codes[offset_factor.column]))
    lost = np.flatnonzero(~cases.analysed & (every_row.values > 0))
    samples = {"all": people}
    missing = {"all": every_row.people[lost]}
    if flags:
        samples = _samples(people, cases.labels(flags, unit))
        missing = _samples(every_row.people[lost], (table[name][lost] for name in flags))
    return Observations(
        family=family,
        outcome=outcome,
        outcome_name=parsed.outcome.label,
        design=design,
        covariates=covariates,
        matrix=design.matrix(covariates, len(example)),
        pattern=pattern[unit],
        response=values,
        person_weight=person_weight,
        survey=survey.read(cases, part),
        cluster=codes[cluster] if by_cluster else None,
        samples=samples,
        missing={name: float(np.sort(each).sum()) for name, each in missing.items()},
        kind=every_row.kind,
        indicators=frozenset(
            name for name in variables if name not in categorical and _is_indicator(table[name])
        ),
        offset=offsets,
        others={name: Groups(codes[name], cases.groups[name].levels) for name in [*by, *also]},
        fractions=fractions,
    )


def _checked_offset(frame: AnyFrame, offset: str | None, family: Family | None) -> Factor | None:
    if offset is None:
        return None
    if family != "poisson":
        raise SeqError("Only a Poisson model has an offset. Pass family='poisson' with it.")
    factor = parse_offset(offset, schema_of(frame))
    require_columns(frame, [factor.column])
    if not (dtype := schema_of(frame)[factor.column]).is_numeric():
        raise SeqError(f"An offset needs numbers, but {factor.column!r} has type {dtype}. Cast it.")
    return factor


def _checked_offsets(factor: Factor, amounts: Floats) -> Floats:
    offsets = factor.transform(amounts)
    if np.abs(offsets).max() > _LARGEST_OFFSET:
        raise SeqError(
            f"The offset {factor.label} reaches {np.abs(offsets).max():g}, but it is on the log "
            f"scale. For time at risk, write offset='log({factor.column})'."
        )
    return offsets


def _split_by_weight(cases: Cases) -> tuple[Integers, Integers, Floats, Floats]:
    """Split units until their people weigh the same, so that any of them can be dropped.

    Returns each row's part; and each part's unit, people, and weight of a person, of mean 1.
    """
    if cases.row_weights.kind != "sampling" or len(cases) == len(cases.rows):
        weight = cases.weight / cases.people * (cases.people.sum() / cases.weight.sum())
        return cases.unit, np.arange(len(cases)), cases.people, weight
    distinct, code = np.unique(cases.row_weights.values, return_inverse=True)
    part, example = distinct_tuples([cases.unit, code])
    people = np.bincount(part).astype(np.float64)
    weight = distinct[code[example]]
    return part, cases.unit[example], people, weight / np.average(weight, weights=people)


def _samples(people: Floats, flags: Iterable[pl.Series]) -> dict[str, Floats]:
    """Return those of the people who are in each sample, or might be."""
    from_cluster, from_medoid, noise, deviant = (each.fill_null(False).to_numpy() for each in flags)
    left_out = [False, from_cluster | from_medoid, noise, deviant]
    return {name: np.where(out, 0, people) for name, out in zip(SAMPLES, left_out, strict=True)}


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


def _check_model(family: Family, outcome: Variable, n_columns: int, n_patterns: int) -> None:
    name = outcome.levels.name
    n_levels = len(outcome.levels)
    if family == "binomial" and n_levels != 2:
        raise SeqError(
            f"family='binomial' needs an outcome with two values, but {name!r} has "
            f"{listing(outcome.levels)}. Use family='multinomial' or 'gaussian'."
        )
    n_equations = n_levels - 1 if family in _LOGITS else 1
    if n_equations >= MAX_CATEGORIES or n_equations * n_columns > MAX_COEFFICIENTS:
        raise SeqError(
            f"{n_levels:,} categories of {name!r} by {n_columns:,} terms are past the limit of "
            f"{MAX_CATEGORIES} categories or {MAX_COEFFICIENTS:,} coefficients. For a continuous "
            "outcome use regression(family='gaussian'); otherwise merge categories."
        )
    # A reduced sample takes its own copy of the design and of the table of outcomes.
    needed = 16 * n_patterns * (n_columns + n_equations + 1)
    if needed > max(settings().memory_limit, _BYTES_ALWAYS_ALLOWED):
        raise SeqError(
            f"{n_patterns:,} distinct rows of covariates by {n_columns:,} terms need "
            f"{needed / 1e9:,.1f} GB, above the memory limit. Round the continuous covariates, "
            "so that more rows agree, or raise ps.Config(memory_limit=...)."
        )


def _choose_family(family: Family | None, outcome: Factor, column: pl.Series) -> Family:
    """Check the family that was asked for, or else choose one from the outcome's numbers alone."""
    if family is not None:
        check_choice("family", family, get_args(Family))
        if family not in _LOGITS and not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            raise SeqError(
                f"family={family!r} needs numbers, but {column.name!r} has type {column.dtype}. "
                "Cast it, or use family='multinomial'."
            )
        if family in _LOGITS and outcome.is_transformed:
            raise SeqError(f"The outcome {outcome.label} is a number. Use family='gaussian'.")
        return family
    return "binomial" if _is_indicator(column) and not outcome.is_transformed else "gaussian"


def _is_indicator(column: pl.Series) -> bool:
    numbers = column.cast(pl.Float64).drop_nans().drop_nulls()
    return numbers.min() == 0 and numbers.max() == 1 and numbers.n_unique() == 2
