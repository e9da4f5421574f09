"""Soft clusters in a formula, where ``membership`` stands for ``membership_1`` and the rest."""

import itertools
from collections.abc import Mapping
from typing import Any

from polars_seq.clustering.soft.columns import (
    MembershipColumns,
    membership_columns,
    numbered_columns,
)
from polars_seq.core.errors import SeqError
from polars_seq.core.frames import read_columns, schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.regressions.formulas.design import place_of
from polars_seq.regressions.formulas.parsing import Factor, Formula


def with_soft_predictors(
    frame: AnyFrame, formula: Formula, reference: Mapping[str, Any] | None
) -> tuple[Formula, Mapping[str, Any] | None]:
    """Spell out the predictors that stand for several columns; return what is left of `reference`.

    Memberships add up to 1, so beside an intercept their base cluster is left out.
    """
    columns = {}
    for name in formula.covariates:
        if _stands_for_columns(frame, name, "representativeness"):
            columns[name] = numbered_columns(frame, name)
        elif _stands_for_columns(frame, name, "membership"):
            found = membership_columns(frame, name)
            found.read(read_columns(frame, found.names))
            base = 0 if () in formula.terms else None
            if isinstance(reference, Mapping) and name in reference and base is not None:
                base = place_of(found.labels, reference[name], "reference")
                reference = {key: level for key, level in reference.items() if key != name}
            columns[name] = [each for place, each in enumerate(found.names) if place != base]
    if not columns:
        return formula, reference

    def spelled_out(factor: Factor) -> list[Factor]:
        if factor.column not in columns:
            return [factor]
        _require_plain(factor)
        return [Factor(name) for name in columns[factor.column]]

    terms = (each for term in formula.terms for each in itertools.product(*map(spelled_out, term)))
    spelled = Formula(formula.outcome, tuple(dict.fromkeys(terms)))
    if spelled.outcome and spelled.outcome.column in spelled.covariates:
        raise SeqError(f"{spelled.outcome.column!r} is on both sides of the formula. Keep one.")
    return spelled, reference


def soft_outcome(frame: AnyFrame, formula: Formula, family: str | None) -> MembershipColumns | None:
    """Return the memberships that are the outcome, if any are.

    Their model is the fractional multinomial logit. It says only that the mean memberships follow
    a logit, so its errors are sandwich errors, and memberships of 0 and 1 are allowed.
    """
    outcome = formula.outcome
    if outcome is None or not _stands_for_columns(frame, outcome.column, "membership"):
        return None
    _require_plain(outcome)
    columns = membership_columns(frame, outcome.column)
    if family not in (None, "multinomial", "binomial"):
        raise SeqError(
            f"Memberships as the outcome need family='multinomial', not {family!r}. Leave it out, "
            f"or model one column, such as {columns.names[0]!r}."
        )
    if both := set(columns.names) & set(formula.covariates):
        raise SeqError(f"{min(both)!r} is on both sides of the formula. Keep one.")
    return columns


def _stands_for_columns(frame: AnyFrame, name: str, ending: str) -> bool:
    is_stem = name.endswith(ending) and name not in schema_of(frame)
    return is_stem and bool(numbered_columns(frame, name))


def _require_plain(factor: Factor) -> None:
    if factor.function is not None:
        raise SeqError(
            f"{factor.column!r} stands for several columns, so it takes no function. Write it "
            f"alone, or name one column, such as '{factor.column}_1'."
        )
