"""Model formulas. formulaic parses the text, and nothing in it is ever evaluated as Python."""

import keyword
import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.typing import Array

_FUNCTIONS: dict[str | None, np.ufunc] = {"log": np.log, "sqrt": np.sqrt}
_NAME = r"(?:`(?P<quoted>[^`]+)`|(?P<plain>[\w.]+))"
_CALL = re.compile(rf"(?P<function>C|factor|log|sqrt)\({_NAME}\)")
_POWER = re.compile(rf"I\({_NAME} *(?:\*\*|\^) *(?P<power>[1-9])\)")
_ARGUMENT_OR_QUOTED = re.compile(rf"(?<=\w\() *{_NAME}(?= *[)*^])|`[^`]*`")
# formulaic reads a call as Python, and takes the backticks off a keyword unless it has such a mark.
_MARK = "\x7f"
_QUOTED_OR_CALL = re.compile(r"[\w.]+\((?:`[^`]*`|[^()])*\)|`[^`]*`")
_POWER_OF_ONE = re.compile(r"(?:\w|\([\w. :]*\)) *(?:\*\*|\^)")
_SYNTAX = (
    "Use column names, +, *, :, C(x), log(x), sqrt(x) and I(x**2); put a name with spaces or "
    "signs between backticks, and compute anything else with with_columns() first."
)


@dataclass(frozen=True)
class Factor:
    """A column as a formula uses it: as it is, as categories (``C``), or transformed."""

    column: str
    function: str | None = None
    power: int = 1

    @property
    def label(self) -> str:
        if self.function in _FUNCTIONS:
            return f"{self.function}({self.column})"
        return self.column if self.power == 1 else f"{self.column}^{self.power}"

    @property
    def is_transformed(self) -> bool:
        return self.function not in (None, "C")

    def transform(self, values: Array) -> Array:
        """Apply the function, refusing numbers for which it is not defined."""
        if not self.is_transformed:
            return values
        with np.errstate(all="ignore"):
            function = _FUNCTIONS.get(self.function)
            result: Array = function(values) if function else values**self.power
        if not np.isfinite(result).all():
            undefined = np.unique(values[~np.isfinite(result)]).tolist()
            raise SeqError(
                f"{self.label} is not defined for {listing(undefined, 3)}. "
                "Filter those rows out, or shift the column."
            )
        return result


Term = tuple[Factor, ...]
"""A product of factors; the empty product is the intercept."""


@dataclass(frozen=True)
class Formula:
    """An outcome, if there is one, and terms in order of their degree."""

    outcome: Factor | None
    terms: tuple[Term, ...]

    @property
    def covariates(self) -> list[str]:
        """The columns on the right-hand side, each once."""
        return list(dict.fromkeys(factor.column for term in self.terms for factor in term))

    @property
    def columns(self) -> list[str]:
        """The covariates, then the outcome."""
        return [*self.covariates, *([self.outcome.column] if self.outcome else [])]


def parse_formula(text: str) -> Formula:
    """Parse ``y ~ a * b + c``, or only the part after the ``~``."""
    import formulaic

    if not isinstance(text, str):
        raise SeqError(f"A formula is text such as 'cluster ~ sex * cohort', not {text!r}.")
    if _POWER_OF_ONE.search(_QUOTED_OR_CALL.sub("x", text)):
        raise SeqError(
            f"In the formula {text!r}, ** and ^ cross terms, as in (a + b)**2, and leave a single "
            "column as it is. Write a power inside I(), as in I(age**2)."
        )
    try:
        parsed = formulaic.Formula(_ARGUMENT_OR_QUOTED.sub(_protected, text))
    except (formulaic.errors.FormulaicError, SyntaxError, ValueError, TypeError) as error:
        reason = re.split(r"\n|\. ", str(error))[0].rstrip(".")
        raise SeqError(f"The formula {text!r} cannot be read: {reason}. {_SYNTAX}") from error
    left = getattr(parsed, "lhs", None)
    right = getattr(parsed, "rhs", parsed)
    if isinstance(left, tuple) or not isinstance(right, formulaic.SimpleFormula):
        raise SeqError(f"The formula {text!r} has several parts. {_SYNTAX}")
    terms = tuple(dict.fromkeys(map(_term, right)))
    if not terms:
        raise SeqError(f"The formula {text!r} has no term. Add a covariate after the ~.")
    if left is None:
        return Formula(None, terms)
    outcomes = [factor for term in left for factor in _term(term)]
    if len(outcomes) != 1:
        raise SeqError(f"The formula {text!r} needs exactly one outcome before the ~.")
    formula = Formula(outcomes[0], terms)
    if outcomes[0].column in formula.covariates:
        raise SeqError(f"{outcomes[0].column!r} is on both sides of {text!r}. Keep it on one.")
    return formula


def parse_offset(text: str, columns: Container[str]) -> Factor:
    """Parse a column's name, or a call such as ``log(years)``."""
    if isinstance(text, str) and text in columns:
        return Factor(text)
    factors = [each for term in parse_formula(text).terms for each in term]
    if len(factors) != 1 or factors[0].function == "C":
        raise SeqError(f"offset is one column or its logarithm, as in 'log(years)', not {text!r}.")
    return factors[0]


def _protected(match: re.Match[str]) -> str:
    """Quote a function's argument if it is no name in Python, such as ``class`` or ``wave.1``."""
    name = match["quoted"] or match["plain"]
    if name is None or (name.isidentifier() and not keyword.iskeyword(name)):
        return match[0]
    return f"`{name}{_MARK}`"


def _term(parsed: Any) -> Term:
    pieces = [(piece.expr.replace(_MARK, ""), piece.eval_method.value) for piece in parsed.factors]
    if pieces == [("1", "literal")]:
        return ()
    return tuple(Factor(text) if kind == "lookup" else _call(text) for text, kind in pieces)


def _call(text: str) -> Factor:
    if match := _CALL.fullmatch(text):
        function = "C" if match["function"] == "factor" else match["function"]
        return Factor(match["quoted"] or match["plain"], function)
    if match := _POWER.fullmatch(text):
        return Factor(match["quoted"] or match["plain"], "I", int(match["power"]))
    raise SeqError(f"A formula cannot hold {text!r}. {_SYNTAX} Base levels go in reference=.")
