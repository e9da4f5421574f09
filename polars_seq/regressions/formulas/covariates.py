"""Covariates without an outcome: from an argument to its terms, and from cases to their design."""

from polars_seq.core.errors import SeqError
from polars_seq.core.frames import column_names, require_columns, schema_of
from polars_seq.core.typing import AnyFrame, Columns, Floats
from polars_seq.regressions.formulas.design import Design, variable_of
from polars_seq.regressions.formulas.parsing import Factor, Formula, parse_formula
from polars_seq.stats.cases import Cases

_FORMULA_SIGNS = frozenset("+*:(`~")


def covariate_terms(frame: AnyFrame, parameter: str, given: Columns) -> Formula:
    """Read columns, or the right-hand side of a formula, as an intercept and then their terms."""
    if isinstance(given, str) and given not in schema_of(frame) and _FORMULA_SIGNS & set(given):
        formula = parse_formula(given)
        if formula.outcome is not None or () not in formula.terms or not formula.covariates:
            raise SeqError(
                f"{parameter}={given!r} must list covariates only, as in 'sex * cohort'."
            )
        require_columns(frame, formula.covariates)
        return formula
    return Formula(None, ((), *((Factor(name),) for name in column_names(frame, given))))


def design_of(cases: Cases, formula: Formula, categorical: set[str]) -> tuple[Design, Floats]:
    """Return the design of the cases' groupings, and its matrix as columns by units."""
    variables = {
        name: variable_of(cases.groups[name].levels, categorical=name in categorical)
        for name in formula.covariates
    }
    design = Design(formula.terms, variables)
    values = {name: each.values(cases.groups[name].codes) for name, each in variables.items()}
    return design, design.matrix(values, len(cases))
