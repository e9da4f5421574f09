"""CHI2 and EUCLID: distances between the shares of time spent in each state, window by window."""

import math
from collections.abc import Sequence

import numpy as np

from polars_seq.core.errors import SeqError, check_choice, whole_number
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.costs.rates import row_shares
from polars_seq.measures.hamming import hamming_recipe
from polars_seq.measures.recipes.recipe import Measured, Recipe, rows_needed
from polars_seq.sequences.encoding import Sequences

Breaks = Sequence[Sequence[int]]
_MAX_TABLE_CELLS = 20_000_000
_BAND_CELLS = 1_000_000
_LANES = 64


def euclidean(
    sequences: Sequences,
    *,
    step: int | None = None,
    overlap: bool = False,
    breaks: Breaks | None = None,
    norm: str | None = None,
) -> Measured:
    """EUCLID, over windows of `step` periods, or the `breaks` (first, last) counted from 1."""
    windows = _windows(sequences.codes.shape[1], step, overlap, breaks)
    weight = 1 / (2 * max(len(windows), 1)) if _is_normalised(norm) else 1.0
    weights = np.full((len(windows), len(sequences.states)), weight)
    return Measured(_recipe(sequences, windows, weights))


def chi_square(
    sequences: Sequences,
    *,
    step: int | None = None,
    overlap: bool = False,
    breaks: Breaks | None = None,
    global_pdotj: str | None = None,
    norm: str | None = None,
) -> Measured:
    """CHI2: like EUCLID, but a state counts for more in a window where it is rare."""
    check_choice("global_pdotj", global_pdotj, (None, "obs"))
    windows = _windows(sequences.codes.shape[1], step, overlap, breaks)
    shares = row_shares(_window_totals(sequences, sequences.weights, windows))
    present = shares > 0
    if global_pdotj == "obs":
        whole = np.array([[0, sequences.codes.shape[1]]])
        per_cell = sequences.weights / np.maximum(sequences.lengths, 1)
        shares = row_shares(_window_totals(sequences, per_cell, whole)) * present
    weights = present / np.where(present, shares, 1)
    if _is_normalised(norm):
        rarest = np.sort(weights, axis=1)[:, -2:].sum(axis=1, keepdims=True)
        weights /= np.where(present.sum(axis=1, keepdims=True) > 1, rarest, 1) * len(windows)
    return Measured(_recipe(sequences, windows, weights), estimated=True)


def _recipe(sequences: Sequences, windows: Integers, weights: Floats) -> Recipe:
    arrays = {"windows": windows, "weights": weights}
    return Recipe.of("shares", sequences, arrays, periods=sequences.codes.shape[1])


def _is_normalised(norm: str | None) -> bool:
    norm = norm.lower() if isinstance(norm, str) else norm
    check_choice("norm", norm, (None, "none", "auto"))
    return norm == "auto"


def _windows(n_periods: int, step: int | None, overlap: bool, breaks: Breaks | None) -> Integers:
    """Return each window's first position, and the one after its last."""
    check_choice("overlap", overlap, (False, True))
    if breaks is not None:
        if step is not None or overlap:
            raise SeqError("breaks= lists the windows itself. Leave out step= and overlap=.")
        return _listed_windows(breaks, n_periods)
    step = 1 if step is None else whole_number("step", step)
    if overlap and step % 2:
        raise SeqError(f"overlap=True shifts windows by half a step, so step={step} must be even.")
    step = min(step, 2 * n_periods + 2)
    shift = step // 2 if overlap else step
    starts = np.arange(shift - step, n_periods, shift)
    return np.asarray(np.column_stack([starts, starts + step]).clip(0, n_periods))


def _listed_windows(breaks: Breaks, n_periods: int) -> Integers:
    try:
        pairs = [(whole_number("breaks", a), whole_number("breaks", b)) for a, b in breaks]
    except (TypeError, ValueError):
        pairs = []
    if not pairs or not all(first <= last <= n_periods for first, last in pairs):
        raise SeqError(
            f"breaks must list windows as (first, last), with periods counted from 1 to "
            f"{n_periods} and both ends included, not {breaks!r}."
        )
    return np.array([(first - 1, last) for first, last in pairs], dtype=np.int64)


def _window_totals(sequences: Sequences, weights: Floats, windows: Integers) -> Floats:
    """Add up the weights of the cells in each window and state."""
    totals = np.zeros((sequences.codes.shape[1], len(sequences.states)))
    _add_cells(sequences.codes, sequences.lengths, weights, totals)
    sums = [totals[start:stop].sum(axis=0) for start, stop in windows.tolist()]
    return np.reshape(sums, (len(windows), len(sequences.states)))


class SharesEngine:
    """Adds up squared differences of shares. With windows of one period, that is a Hamming sum.

    The squared distance is the sum of ``weight * (x - y) ** 2`` over windows and states. In one
    period a share is 0 or 1, so states a and b that differ add ``weight[a] + weight[b]``.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._codes = recipe.arrays["codes"]
        self._lengths = recipe.arrays["lengths"]
        self._windows = recipe.arrays["windows"]
        weights = recipe.arrays["weights"]
        if self._codes.shape[1] > recipe.settings["periods"]:
            raise SeqError(
                f"The distance covers {recipe.settings['periods']:,} periods, but a new sequence "
                f"has {self._codes.shape[1]:,}. Cut it with window()."
            )
        self._roots = np.sqrt(weights)
        self._by_period = None
        self.seconds_per_pair = 4e-9 + 2e-10 * len(weights)
        n_states = weights.shape[1]
        table_cells = len(weights) * (n_states + 1) ** 2
        fits_fixed_point = weights.sum() < 1e9 * weights[weights > 0].min(initial=np.inf)
        is_by_period = (np.diff(self._windows) == 1).all()
        if is_by_period and fits_fixed_point and table_cells <= _MAX_TABLE_CELLS:
            # A sequence that has ended is in one more state, which has no share.
            periods = self._windows[:, 0]
            weights = np.pad(weights, ((0, 0), (0, 1)))
            inside = periods < self._lengths[:, None]
            codes = np.where(inside, self._codes[:, periods], n_states).astype(np.uint16, order="C")
            costs = (weights[:, :, None] + weights[:, None]) * (1 - np.eye(n_states + 1))
            lengths = np.full(recipe.size, len(periods))
            self._by_period = hamming_recipe(codes, lengths, costs).build()
            self.seconds_per_pair = self._by_period.seconds_per_pair

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        squares = np.zeros(out.shape)
        fill_squares = self._by_period.fill if self._by_period else self._fill_by_window
        fill_squares(rows, columns, squares, upper)
        np.sqrt(squares, out=out)

    def _fill_by_window(
        self, rows: Integers, columns: Integers, squares: Array, upper: bool
    ) -> None:
        # The bands depend on no setting, since they fix the order of the sums.
        n_windows = max(1, _BAND_CELLS // (_LANES * self._roots.shape[1]))
        for first in range(0, len(self._windows), n_windows):
            self._add_windows(slice(first, first + n_windows), rows, columns, squares, upper)

    def _add_windows(
        self, band: slice, rows: Integers, columns: Integers, squares: Array, upper: bool
    ) -> None:
        n_shares = self._roots[band].size
        size = _LANES * max(1, _BAND_CELLS // (_LANES * n_shares))
        for left in range(0, len(columns), size):
            targets = columns[left : left + size]
            padded = np.resize(targets, math.ceil(len(targets) / _LANES) * _LANES)
            lanes = self._shares(padded, band)
            lanes = lanes.reshape(-1, _LANES, n_shares).transpose(0, 2, 1).copy()
            needed = int(rows_needed(rows, targets, upper)[-1])
            for top in range(0, needed, size):
                queries = self._shares(rows[top : min(top + size, needed)], band)
                cells = np.flatnonzero(queries != 0)
                offsets = np.searchsorted(cells, np.arange(len(queries) + 1) * n_shares)
                held = (cells % n_shares).astype(np.uint32)
                _squared_differences(queries, offsets, held, lanes, top, left, squares)

    def _shares(self, rows: Integers, band: slice) -> Floats:
        roots = self._roots[band]
        shares = np.zeros((len(rows), *roots.shape))
        _scaled_shares(self._codes, self._lengths, rows, self._windows[band], roots, shares)
        return shares.reshape(len(rows), -1)


@kernel
def _add_cells(codes: Array, lengths: Integers, weights: Floats, totals: Floats) -> None:
    for row in range(len(codes)):
        for position in range(lengths[row]):
            totals[position, codes[row, position]] += weights[row]


@kernel
def _scaled_shares(
    codes: Array,
    lengths: Integers,
    rows: Integers,
    windows: Integers,
    roots: Floats,
    shares: Floats,
) -> None:
    for i in range(len(rows)):
        for window in range(len(windows)):
            start = windows[window, 0]
            stop = min(windows[window, 1], lengths[rows[i]])
            for position in range(start, stop):
                shares[i, window, codes[rows[i], position]] += 1
            for state in range(roots.shape[1]):
                if shares[i, window, state]:
                    share = shares[i, window, state] / (stop - start)
                    shares[i, window, state] = share * roots[window, state]


@kernel
def _squared_differences(
    queries: Floats,
    offsets: Integers,
    held: Array,
    targets: Floats,
    top: int,
    left: int,
    squares: Floats,
) -> None:
    """Expand each square into inner products, which need only the shares that a query holds.

    `offsets` divides `held`, the places of those shares, by query. `targets` is groups by shares
    by lanes. Every sum runs in the order of the shares, and zeros change nothing in it, so the
    result is symmetric.
    """
    products, norms = np.empty((2, _LANES))
    for group in range(len(targets)):
        first = left + group * _LANES
        lanes = targets[group]
        norms[:] = 0
        for share in range(len(lanes)):
            for lane in range(_LANES):
                norms[lane] += lanes[share, lane] * lanes[share, lane]
        for query in range(len(queries)):
            norm = 0.0
            row = squares[top + query, first:]
            products[:] = 0
            for place in range(offsets[query], offsets[query + 1]):
                share = held[place]
                own = queries[query, share]
                norm += own * own
                for lane in range(_LANES):
                    products[lane] += own * lanes[share, lane]
            for lane in range(min(_LANES, len(row))):
                both = norm + norms[lane]
                square = both - 2 * products[lane]
                if square < 1e-6 * both:  # Too many digits have cancelled.
                    square = 0.0
                    for other in range(len(lanes)):
                        square += (queries[query, other] - lanes[other, lane]) ** 2
                row[lane] += square
