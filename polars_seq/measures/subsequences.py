"""NMS, NMSMST and SVRspell: distances between the vectors of all subsequences."""

import decimal
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import polars as pl

from polars_seq.core.arguments import is_several
from polars_seq.core.errors import SeqError, real_number
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.costs.tables import proximities_from_table
from polars_seq.measures.kernels.fixed_point import (
    LARGEST_DISTANCE,
    SMALLEST_DISTANCE,
    out_of_range,
)
from polars_seq.measures.kernels.subsequence_kernel import (
    COUNT,
    DURATIONS,
    FIRST_TOTAL,
    SHARED_TIME,
    add_item,
    products,
)
from polars_seq.measures.kernels.vectors import aligned_vectors, lanes_of, vectors_allowed
from polars_seq.measures.recipes.recipe import Measured, Recipe, lane_order
from polars_seq.sequences.encoding import Sequences
from polars_seq.sequences.spells import spells_of_rows

_RULES = {"nms": COUNT, "nmsmst": SHARED_TIME, "svrspell": DURATIONS}
_DIGITS = 60
_BAND_CELLS = 80_000


def matching_subsequences(
    sequences: Sequences,
    *,
    kweights: Sequence[float] | None = None,
    prox: pl.DataFrame | None = None,
) -> Measured:
    """NMS: counts the matching subsequences of positions; `kweights` weigh them by length."""
    return _measured("nms", sequences, kweights, prox, 1.0)


def shared_time(
    sequences: Sequences, *, kweights: Sequence[float] | None = None, tpow: float = 1.0
) -> Measured:
    """NMSMST: matching subsequences of spells, each counting for the time that it shares."""
    return _measured("nmsmst", sequences, kweights, None, tpow)


def spell_vectors(
    sequences: Sequences,
    *,
    kweights: Sequence[float] | None = None,
    tpow: float = 1.0,
    prox: pl.DataFrame | None = None,
) -> Measured:
    """SVRspell: matching subsequences of spells, each counting for the product of its durations."""
    return _measured("svrspell", sequences, kweights, prox, tpow)


def _measured(
    measure: str,
    sequences: Sequences,
    kweights: Sequence[float] | None,
    prox: pl.DataFrame | None,
    tpow: float,
) -> Measured:
    states = sequences.states
    level_weights = _level_weights(kweights)
    proximities = np.eye(len(states)) if prox is None else proximities_from_table(prox, states)
    arrays = {"level_weights": level_weights, "proximities": proximities}
    tpow = real_number("tpow", tpow)
    return Measured(Recipe.of("subsequences", sequences, arrays, measure=measure, tpow=tpow))


def _level_weights(kweights: Sequence[float] | None) -> Floats:
    if kweights is None:
        return np.ones(1)
    listed = kweights if is_several(kweights) else []
    weights = [real_number("kweights", weight) for weight in listed]
    if not any(weights):
        raise SeqError(
            "kweights must list the weights of subsequences of length 1, 2 and so on, not all 0; "
            f"longer ones then count for nothing. It is {kweights!r}."
        )
    if (lightest := min(filter(None, weights))) < SMALLEST_DISTANCE**2:
        raise out_of_range(f"kweights has {lightest:.3g}, whose square root is smaller")
    return np.trim_zeros(np.array([0.0, *weights]), "b")


class SubsequenceEngine:
    """Finds inner products in float64, and in decimals where their difference would cancel."""

    def __init__(self, recipe: Recipe) -> None:
        codes = recipe.arrays["codes"]
        lengths = recipe.arrays["lengths"]
        self._measure = recipe.settings["measure"]
        self._rule = _RULES[self._measure]
        if self._rule == COUNT:
            states = codes[np.arange(codes.shape[1]) < lengths[:, None]].astype(np.int64)
            self._items = np.append(0, np.cumsum(lengths)), states, np.ones(len(states))
        else:
            spells = spells_of_rows(codes, lengths)
            with np.errstate(over="ignore"):
                sizes = spells.durations.astype(np.float64) ** recipe.settings["tpow"]
            self._items = spells.offsets, spells.states, sizes
        self._lengths = np.diff(self._items[0])
        weights = recipe.arrays["level_weights"]
        self._scale = float(weights.max())
        self._weights = weights[: int(self._lengths.max(initial=0)) + 2] / self._scale
        self._proximities = np.pad(recipe.arrays["proximities"], (0, 1))
        inputs = (self._weights * 1024, self._proximities, self._items[2])
        # Below this, sums of whole numbers (or of 1024ths, once weighted) have no rounding at all.
        is_whole = all((values == np.rint(values)).all() for values in inputs)
        self._exact_below = 2.0**42 if is_whole else 0.0
        self._own = self._own_products()
        cells = float(np.mean(self._lengths**2)) * self._rule * max(len(self._weights) - 1, 1)
        self.seconds_per_pair = 8e-9 + 2e-9 * cells / lanes_of(np.float64)

    def _own_products(self) -> Floats:
        own = np.empty(len(self._lengths))
        # The longest go first, and few at a time, so that a refusal is quick.
        for rows in np.split(np.argsort(-self._lengths, kind="stable"), [8, 256]):
            if len(rows):
                own[rows] = self._products(rows, rows, only_own=True)[0]
            if not (own[rows] < LARGEST_DISTANCE**2 / (2 * self._scale)).all():
                raise SeqError(
                    f"{self._measure!r} distances between these sequences can pass "
                    f"{LARGEST_DISTANCE:g}, the largest that is stored: the number of "
                    "subsequences doubles with each item. Count only short ones, as with "
                    "kweights=[1, 1, 1], or use coarser periods or fewer spells."
                )
        return own

    def _products(
        self, rows: Integers, columns: Integers, *, upper: bool = False, only_own: bool = False
    ) -> Floats:
        places, needed = lane_order(self._lengths, rows, columns, upper)
        stride = int(self._lengths[columns].max()) + 1
        first_match = FIRST_TOTAL + 2 * self._rule * len(self._weights)
        n_rows = first_match + len(self._proximities)
        if n_rows * stride > vectors_allowed():
            n_rows = first_match + 1
        work = aligned_vectors(n_rows * stride, np.float64)
        work[: stride * lanes_of(np.float64)] = 0
        found = np.empty((1 if only_own else len(rows), len(columns)))
        queries = rows[places] if only_own else rows
        targets = columns[places], places, needed
        shared = self._rule, self._weights, self._proximities, self._items
        products(*shared, queries, targets, only_own, work, stride, found)
        return found

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        # Lanes write to scattered columns, which is quick only while the products stay in cache.
        height = max(64, _BAND_CELLS // len(columns))
        for top in range(0, len(rows), height):
            self._fill_band(rows[top : top + height], columns, out[top : top + height], upper)

    def _fill_band(self, rows: Integers, columns: Integers, out: Array, upper: bool) -> None:
        found = self._products(rows, columns, upper=upper)
        limits = self._exact_below, self._scale
        if _distances(found, self._own, self._lengths, rows, columns, upper, *limits, out):
            for i, j in np.argwhere(out < 0).tolist():
                out[i, j] = self._precise_distance(*sorted([rows[i], columns[j]]))

    def _precise_distance(self, one: int, other: int) -> float:
        with decimal.localcontext(decimal.Context(prec=_DIGITS)):
            own = self._precise_product(one, one) + self._precise_product(other, other)
            square = own - 2 * self._precise_product(one, other)
        # Decimal proximities that just fit a space can miss it by their own rounding.
        if square < -own * Decimal("1e-13"):
            raise SeqError(
                "With these proximities a squared distance is negative: prox must be positive "
                "semi-definite, like a matrix of correlations. Lower its largest entries."
            )
        return float(square * Decimal(self._scale)) ** 0.5 if square > own.scaleb(-50) else 0.0

    def _precise_product(self, one: int, other: int) -> Decimal:
        offsets, states, sizes = self._items
        target = slice(offsets[other], offsets[other + 1])
        rule = self._rule
        stride = int(self._lengths[other]) + 1
        first_match = FIRST_TOTAL + 2 * rule * len(self._weights)
        table = np.zeros((first_match + 1, stride))
        table[0, 1:] = sizes[target]
        table[FIRST_TOTAL] = 1
        work = [Decimal(value) for value in table.ravel().tolist()]
        matches = first_match * stride
        top_level = len(self._weights) - 1
        for item in range(offsets[one], offsets[one + 1]):
            work[matches + 1 :] = map(Decimal, self._proximities[states[item], states[target]])
            add_item(work, rule, top_level, matches, Decimal(sizes[item]), stride, stride - 1)
        ends = (FIRST_TOTAL + 2 * (np.arange(1, top_level + 2) * rule - 1) + 1) * stride - 1
        terms = zip(self._weights.tolist(), ends.tolist(), strict=True)
        return sum((Decimal(weight) * work[end] for weight, end in terms), Decimal(0))


@kernel
def _distances(
    found: Floats,
    own: Floats,
    lengths: Integers,
    rows: Integers,
    columns: Integers,
    upper: bool,
    exact_below: float,
    scale: float,
    out: Array,
) -> int:
    """Turn inner products into distances, and count those, marked -1, that rounding could spoil.

    The squared distance of the vectors x and y is ``x.x + y.y - 2 x.y``.
    """
    n_unsure = 0
    for i in range(len(rows)):
        row = rows[i]
        for j in range(len(columns)):
            column = columns[j]
            both = own[row] + own[column]
            square = both - 2 * found[i, j]
            # Each item adds at most about one rounding error; the root halves their sum.
            unsure = square < both * (lengths[row] + lengths[column] + 8) * 1e-10
            if row == column or (upper and row > column):
                out[i, j] = 0
            elif square < 0 or (unsure and both >= exact_below):
                out[i, j] = -1
                n_unsure += 1
            else:
                out[i, j] = np.sqrt(square * scale)
    return n_unsure
