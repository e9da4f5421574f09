"""From a formula and its variables to a design matrix with readable column names."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_seq.core.columns.lineage import cluster_columns
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame, Array, Floats, Integers
from polars_seq.regressions.formulas.parsing import Formula, Term

MAX_COEFFICIENTS = 2_000
INTERCEPT = "Intercept"
_CHUNK = 2048
# As in R's lm(), a direction this much weaker than the strongest counts as collinear.
_RANK_TOLERANCE = 1e-7


def categorical_columns(frame: AnyFrame, formula: Formula, also: Iterable[str] = ()) -> set[str]:
    """Return the columns to take as categories: all but numbers, and numbered clusters too."""
    schema = schema_of(frame)
    factors = [factor for term in formula.terms for factor in term]
    factors += [formula.outcome] if formula.outcome else []
    names = {factor.column for factor in factors}
    chosen = {name for name in names if not schema[name].is_numeric()} | names.intersection(also)
    chosen |= {factor.column for factor in factors if factor.function == "C"}
    if integers := {name for name in names - chosen if schema[name].is_integer()}:
        chosen |= cluster_columns(frame, integers)
    for factor in factors:
        if factor.column in chosen and factor.function not in (None, "C"):
            raise SeqError(
                f"{factor.label} needs numbers, but {factor.column!r} holds categories. "
                "Cast it to a number, and leave it out of reference=."
            )
    return chosen


def labels_of(levels: pl.Series) -> list[str]:
    """Spell out values, for the names of terms and rules."""
    is_plain = not levels.dtype.is_temporal() and levels.dtype != pl.Binary
    return [str(level) for level in (levels.cast(pl.String) if is_plain else levels)]


@dataclass(frozen=True, eq=False)
class Variable:
    """A column's distinct values in order and, if they are categories, the base level's place."""

    levels: pl.Series
    base: int | None

    @property
    def base_first(self) -> list[int]:
        """The places of the levels, starting with that of the base."""
        return sorted(range(len(self.levels)), key=lambda place: place != self.base)

    def values(self, codes: Integers) -> Array:
        """Return what a design is built from: the codes of categories, or else the numbers."""
        if self.base is not None:
            return codes
        return np.asarray(self.levels.cast(pl.Float64).to_numpy()[codes])


def variable_of(levels: pl.Series, *, categorical: bool, reference: object = None) -> Variable:
    """Check a column's distinct values, and find the base level, by default the first."""
    if not categorical:
        if not levels.cast(pl.Float64).is_finite().all():
            raise SeqError(f"Column {levels.name!r} has infinite values. Replace them with nulls.")
        return Variable(levels, None)
    if len(levels) < 2:
        raise SeqError(
            f"Column {levels.name!r} is {listing(levels)} in every analysed row, so there is "
            "nothing to compare. Leave it out, or keep rows with another value."
        )
    return Variable(levels, 0 if reference is None else place_of(levels, reference, "reference"))


def place_of(levels: pl.Series, given: object, parameter: str) -> int:
    """Find the level that an argument names."""
    labels = labels_of(levels)
    for place, (level, label) in enumerate(zip(levels, labels, strict=True)):
        if level == given or str(given) in (label, str(level)):
            return place
    # name_clusters() keeps each cluster's number before its name.
    numbered = [place for place, label in enumerate(labels) if label.startswith(f"{given} ")]
    if str(given).isdecimal() and len(numbered) == 1:
        return numbered[0]
    raise SeqError(
        f"{parameter} gives {given!r} for {levels.name!r}, but its values in the analysed rows "
        f"are {listing(levels, 20)}."
    )


@dataclass(frozen=True)
class Column:
    """A column of a design: a product of numbers, and of indicators of one level each."""

    name: str
    term: Term
    levels: tuple[int | None, ...]


class Design:
    """Treatment coding, with R's order of columns.

    formulaic's own matrices evaluate factors as Python, and code ``a:b`` alone by other terms.
    """

    def __init__(self, terms: Iterable[Term], variables: Mapping[str, Variable]) -> None:
        self.variables = dict(variables)
        self.columns: list[Column] = []
        self._labels = {
            name: labels_of(each.levels)
            for name, each in variables.items()
            if each.base is not None
        }
        spanned: set[frozenset[str]] = set()
        for term in terms:
            self._add(term, spanned)
        if not self.columns:
            raise SeqError("The formula has no term. Add a covariate.")

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def bases(self) -> dict[str, str]:
        """The base level of each category, by the name of every other level."""
        return {
            self.level_name(name, level): self._labels[name][variable.base]
            for name, variable in self.variables.items()
            if variable.base is not None
            for level in variable.base_first[1:]
        }

    @property
    def compared_with(self) -> list[str | None]:
        """For each column, the base level with which its main effect compares, if there is one."""
        bases = self.bases
        in_full = {each.term for each in self.columns if each.name not in bases}
        return [None if each.term in in_full else bases[each.name] for each in self.columns]

    def _add(self, term: Term, spanned: set[frozenset[str]]) -> None:
        """Add a term's columns. `spanned` has the products that earlier columns stand for."""
        whole = frozenset(factor.label for factor in term)
        choices: list[list[int | None]] = []
        in_full = set()
        for factor in term:
            base = self.variables[factor.column].base
            if base is None:
                choices.append([None])
                continue
            # A base level needs its own column unless an earlier term stands for it.
            if whole - {factor.label} not in spanned:
                in_full.add(factor.label)
            levels = range(len(self._labels[factor.column]))
            choices.append([level for level in levels if factor.label in in_full or level != base])
        if len(self.columns) + math.prod(map(len, choices)) > MAX_COEFFICIENTS:
            raise SeqError(
                f"The term {' × '.join(sorted(whole))!r} takes the model past its limit of "
                f"{MAX_COEFFICIENTS:,} coefficients. If it holds numbers stored as text, cast "
                "them; otherwise merge its categories."
            )
        bases = tuple(self.variables[factor.column].base for factor in term)
        base_is_spanned = bool(in_full) and whole - in_full in spanned
        # The first factor varies fastest.
        for reverse in itertools.product(*reversed(choices)):
            cell = reverse[::-1]
            at_base = all(
                level == base
                for factor, level, base in zip(term, cell, bases, strict=True)
                if factor.label in in_full
            )
            if not (at_base and base_is_spanned):
                self.columns.append(Column(self._name(term, cell), term, cell))
        spanned.update([whole, whole - in_full, *(whole - {label} for label in in_full)])

    def _name(self, term: Term, cell: tuple[int | None, ...]) -> str:
        parts = [
            factor.label if level is None else self.level_name(factor.column, level)
            for factor, level in zip(term, cell, strict=True)
        ]
        return " × ".join(parts) or INTERCEPT

    def level_name(self, column: str, level: int) -> str:
        return f"{column}={self._labels[column][level]}"

    def matrix(self, values: Mapping[str, Array], size: int) -> Array:
        """Return the design as columns by items, from each variable's `Variable.values`."""
        matrix = np.ones((len(self.columns), size), np.result_type(float, *values.values()))
        for row, column in zip(matrix, self.columns, strict=True):
            for factor, level in zip(column.term, column.levels, strict=True):
                own = values[factor.column]
                row *= factor.transform(own) if level is None else own == level
        return matrix


def log_probabilities(
    coefficients: Floats, matrix: Floats, possible: Array | None = None
) -> Floats:
    """Return log p_j = x·b_j - log Σ_k exp(x·b_k), as outcomes by patterns, with b_0 = 0.

    Cells that are not `possible` get probability 0.
    """
    linear = np.zeros((len(coefficients) + 1, matrix.shape[1]))
    np.matmul(coefficients, matrix, out=linear[1:])
    if possible is not None:
        linear[~possible] = -1e300  # Finite, so that a share of 0 times it is 0.
    linear -= linear.max(axis=0)
    linear -= np.log(np.exp(linear).sum(axis=0))
    return linear


def chunks(size: int) -> Iterator[slice]:
    """Split items into runs whose temporary arrays stay in the cache."""
    return (slice(start, start + _CHUNK) for start in range(0, size, _CHUNK))


@dataclass(frozen=True, eq=False)
class Span:
    """The directions of a design that its items can tell apart, and those that they cannot."""

    whitening: Floats
    """Columns by rank: it turns the design into one with orthonormal columns."""
    collinear: Floats
    """Columns by deficiency: changes of the coefficients that change no prediction."""
    scale: Floats
    """Each column's root mean square, or 1 for a column of zeros."""


def span_of(matrix: Floats, share: Floats) -> Span:
    """Analyse a design of columns by items, under weights that sum to 1."""
    # QR, not the cross-product, which would lose half the digits on a year and its square.
    triangle = np.zeros((len(matrix), len(matrix)))
    for items in chunks(len(share)):
        rows = (matrix[:, items] * np.sqrt(share[items])).T
        triangle[:] = np.linalg.qr(np.vstack([triangle, rows]), mode="r")
    scale = np.linalg.norm(triangle, axis=0)
    scale[scale == 0] = 1.0
    _, strength, directions = np.linalg.svd(triangle / scale)
    rank = int(np.count_nonzero(strength > _RANK_TOLERANCE * strength[0]))
    directions = directions.T / scale[:, None]
    return Span(directions[:, :rank] / strength[:rank], directions[:, rank:], scale)
