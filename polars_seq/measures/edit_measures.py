"""OMspell, OMslen, OMloc and TWED, on one engine: each only says what its steps cost."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from polars_seq.core.errors import SeqError, check_choice, real_number
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.costs.arguments import CostsArgument, IndelArgument, resolve_costs
from polars_seq.measures.costs.estimation import Costs
from polars_seq.measures.kernels import edit_kernel, edit_rows
from polars_seq.measures.kernels.fixed_point import FLOATING, FixedPoint, finest, narrowest
from polars_seq.measures.kernels.om_plan import costs_as_queries
from polars_seq.measures.kernels.vectors import aligned_vectors, lanes_of, vectors_allowed
from polars_seq.measures.normalising import normalised, normalised_om, resolve_norm
from polars_seq.measures.optimal_matching import om_recipe
from polars_seq.measures.recipes.recipe import Measured, Recipe, lane_order
from polars_seq.sequences.encoding import Sequences
from polars_seq.sequences.spells import Spells, spells_of_rows

# Powers of durations beyond these spread costs wider than 64 bits can keep precise.
_LARGEST_POWER = 3.0
# How many rows OMloc keeps of each state's first spell, and of its last.
_KEPT_LEVELS = 32


def spell_matching(
    sequences: Sequences,
    *,
    costs: CostsArgument = "trate",
    indel: IndelArgument = 1.0,
    expcost: float = 0.5,
    tpow: float = 1.0,
    norm: str | None = None,
) -> Measured:
    """OMspell: OM between spells, where `expcost` prices each period that a spell is stretched."""
    resolved = resolve_costs(sequences, costs, indel)
    tpow = real_number("tpow", tpow, maximum=_LARGEST_POWER)
    expcost = real_number("expcost", expcost)
    raw = _recipe("omspell", sequences, resolved, expcost=expcost, tpow=tpow)
    return _measured(raw, resolved, norm, resolved.indel.max(initial=0))


def spell_length_matching(
    sequences: Sequences,
    *,
    costs: CostsArgument = "trate",
    indel: IndelArgument = 1.0,
    h: float = 0.5,
    link: str = "mean",
    norm: str | None = None,
) -> Measured:
    """OMslen: OM in which a position of a long spell is cheaper to edit."""
    check_choice("link", link, ("mean", "gmean"))
    resolved = resolve_costs(sequences, costs, indel)
    h = real_number("h", h, maximum=_LARGEST_POWER)
    raw = _recipe("omslen", sequences, resolved, h=h, link=link)
    return _measured(raw, resolved, norm, resolved.indel.max(initial=0))


def localised_matching(
    sequences: Sequences,
    *,
    costs: CostsArgument = "trate",
    expcost: float = 0.5,
    context: float | None = None,
    norm: str | None = None,
) -> Measured:
    """OMloc: OM in which inserting a state is cheaper between states that resemble it."""
    expcost = real_number("expcost", expcost)
    if context is None and expcost > 0.5:
        raise SeqError(
            f"context is 1 - 2 * expcost by default, which expcost={expcost:g} makes negative. "
            "Use an expcost of at most 0.5, or give context=."
        )
    context = real_number("context", 1 - 2 * expcost if context is None else context)
    if not expcost and not context:
        raise SeqError("With expcost=0 and context=0 every distance is 0. Raise one of them.")
    resolved = resolve_costs(sequences, costs, 1.0)
    dearest = float(resolved.substitution.max(initial=0))
    indel = expcost * dearest + context
    gap = expcost * min(dearest, 2 * indel)
    if context or not gap:
        raw = _recipe("omloc", sequences, resolved, gap=gap, context=context)
    else:  # Without context this is plain OM, whose engine is faster.
        indels = [np.full(len(sequences.states), gap)]
        raw = om_recipe(sequences.codes, sequences.lengths, [resolved.substitution], indels)
    return _measured(raw, resolved, norm, indel)


def time_warping(
    sequences: Sequences,
    *,
    nu: float,
    h: float = 0.5,
    costs: CostsArgument = "trate",
    indel: float | str = "auto",
    norm: str | None = None,
) -> Measured:
    """TWED: stretches time rather than inserting; `nu` is its stiffness, `h` a gap's penalty."""
    nu = real_number("nu", nu)
    h = real_number("h", h)
    norm = resolve_norm(norm, auto="yujianbo")
    resolved = resolve_costs(sequences, costs, 1.0)
    dearest = float(resolved.substitution.max(initial=0))
    is_auto = isinstance(indel, str) and indel == "auto"
    size = 2 * dearest + nu + h if is_auto else real_number("indel", indel, positive=True)
    match = 2 * size if norm == "yujianbo" else min(dearest, 2 * size)
    raw = _recipe("twed", sequences, resolved, nu=nu, h=h)
    per_gap = nu + h + match
    recipe = normalised(raw, norm, per_gap=per_gap, per_match=2 * (match + nu), per_position=size)
    return Measured(recipe, resolved.estimated)


def _recipe(measure: str, sequences: Sequences, costs: Costs, **settings: Any) -> Recipe:
    arrays = {"substitution_0": costs.substitution, "indel_0": costs.indel}
    return Recipe.of("edit", sequences, arrays, measure=measure, **settings)


def _measured(raw: Recipe, costs: Costs, norm: str | None, indel: float) -> Measured:
    norm = resolve_norm(norm, auto="yujianbo")
    recipe = normalised_om(raw, norm, indel, costs.substitution.max(initial=0))
    return Measured(recipe, costs.estimated)


@dataclass(frozen=True)
class _Steps:
    """Runs of positions with the same state and the same state before it, end to end."""

    owners: Integers
    states: Integers
    previous: Integers
    repeats: Integers


@dataclass(frozen=True)
class _Prices:
    """A rule of the kernel, with its costs in the units of `fixed`."""

    rule: int
    fixed: FixedPoint
    steps: _Steps
    tables: list[Array]
    gaps: Array
    sizes: Array | int = 0
    factors: Floats | None = None
    per_period_apart: float = 0


class EditEngine:
    """Runs the edit kernel over blocks: rows are its queries, and columns its lanes."""

    def __init__(self, recipe: Recipe) -> None:
        spells = spells_of_rows(recipe.arrays["codes"], recipe.arrays["lengths"])
        prices = _PRICING[recipe.settings["measure"]](recipe, spells)
        steps = prices.steps
        dtype = prices.fixed.dtype
        self._rule = prices.rule
        self._fixed = prices.fixed
        # One more state, which costs nothing, pads targets and starts empty sequences.
        self._tables = np.pad(prices.tables, ((0, 0), (0, 1), (0, 1))).astype(dtype)
        origins = np.append(spells.states, 0)[spells.offsets[:-1]]
        origins[recipe.arrays["lengths"] == 0] = len(prices.tables[0])
        self._lengths = np.bincount(steps.owners, steps.repeats, recipe.size).astype(np.int64)
        table = np.column_stack([steps.states, steps.previous, steps.repeats]).astype(np.int64)
        step_prices = np.zeros((max(len(table), 1), 2), dtype=dtype)
        step_prices[: len(table), edit_kernel.GAP] = prices.gaps
        step_prices[: len(table), edit_kernel.SIZE] = prices.sizes
        factors = np.zeros(len(table)) if prices.factors is None else prices.factors
        offsets = np.searchsorted(steps.owners, np.arange(recipe.size + 1))
        self._sequences = edit_kernel.PricedSequences(
            offsets, origins, self._lengths, table, step_prices, factors
        )
        cells = float(np.mean(self._lengths**2)) if recipe.size else 0.0
        self._band = None
        self.row_costs = None
        if self._rule == edit_rows.WARPING:
            # A sweep loads the band's costs for two rows below its first, even at the last row.
            longest = int(self._lengths.max(initial=0)) + 2
            self._band = _band(prices, longest)
            cells *= min(1, 3 * self._band[1] / longest)
        elif self._rule != edit_rows.SPELLS:
            is_local = self._rule == edit_rows.LOCAL
            self.row_costs = costs_as_queries(spells) if is_local else _cells_of_spells(spells)
            cells *= min(1, 0.2 + 4 * len(spells.states) / max(self._lengths.sum(), 1))
        self.seconds_per_pair = 4e-9 + 6e-10 * cells / lanes_of(dtype)

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        places, needed = lane_order(self._lengths, rows, columns, upper)
        stride = int(self._lengths[columns].max()) + 1
        rows_per_level = 2 * self._tables.shape[1]
        # The states' profiles take as much room as a level of kept rows.
        fitting = (vectors_allowed() // stride - edit_rows.FIRST_PROFILE) // rows_per_level
        # Shortcuts add in another order, so they are for whole numbers.
        is_whole = self._fixed is not FLOATING
        keeps_rows = is_whole and self._rule == edit_rows.LOCAL
        n_levels = min(max(fitting - 1, 0), _KEPT_LEVELS) if keeps_rows else 0
        n_rows = edit_rows.FIRST_PROFILE + ((1 + n_levels) * rows_per_level if fitting > 0 else 4)
        work = aligned_vectors(n_rows * stride, self._fixed.dtype)
        by_scores = is_whole and self._rule >= edit_rows.MEAN_LENGTHS
        costs = self._rule, self._tables, self._fixed.scale
        block = rows, columns[places], places, needed
        shortcuts = self._band, n_levels or None, by_scores or None
        edit_kernel.edit_distances(costs, self._sequences, block, work, stride, out, *shortcuts)


def _cells_of_spells(spells: Spells) -> Array:
    """Estimate each query's work in OMslen: a band of cells for each spell, and its own scores."""
    others = spells.lengths[spells.owners] - spells.durations + 16
    return np.bincount(spells.owners, (spells.durations + 16) * others, len(spells.lengths))


def _band(prices: _Prices, longest: int) -> tuple[Array, int]:
    """Return the cost of each offset from the diagonal, and the first at which no match pays."""
    two_gaps = 2 * prices.gaps.max(initial=0)
    by_offset = np.abs(np.arange(-longest, longest + 1)) * float(prices.per_period_apart)
    n_paying = int(np.count_nonzero(by_offset[longest + 1 :] < two_gaps))
    reach = longest if prices.fixed is FLOATING else n_paying + 1
    return np.minimum(by_offset, two_gaps).astype(prices.fixed.dtype), reach


def _positions(spells: Spells, *, with_first: bool) -> _Steps:
    """Split each spell into its first position, which follows another state, and the rest."""
    entered = spells.starts > 0
    before = np.where(entered, np.roll(spells.states, 1), spells.states)
    repeats = np.column_stack([entered, spells.durations - (entered | (not with_first))]).ravel()
    previous = np.column_stack([before, spells.states]).ravel()
    kept = repeats > 0
    return _Steps(
        spells.owners.repeat(2)[kept], spells.states.repeat(2)[kept], previous[kept], repeats[kept]
    )


def _largest_sum(steps: _Steps, gaps: Floats, substitution: float) -> float:
    """Bound every sum in the recurrence: two sequences' gaps, and a few operations."""
    totals = np.bincount(steps.owners, gaps * steps.repeats, 1)
    return float(2 * totals.max() + 4 * gaps.max(initial=0) + 3 * substitution)


def _local(recipe: Recipe, spells: Spells) -> _Prices:
    costs = recipe.arrays["substitution_0"]
    gap = recipe.settings["gap"]
    halves = recipe.settings["context"] * costs / 2
    steps = _positions(spells, with_first=True)
    dearest = np.full(len(steps.states), gap + 2 * halves.max())
    fixed = narrowest(np.append([costs, halves], gap), _largest_sum(steps, dearest, costs.max()))
    gaps = fixed.units(np.full(len(steps.states), gap))
    return _Prices(edit_rows.LOCAL, fixed, steps, [fixed.units(costs), fixed.units(halves)], gaps)


def _warping(recipe: Recipe, spells: Spells) -> _Prices:
    if not recipe.arrays["lengths"].all():
        raise SeqError("'twed' is not defined for an empty sequence. Filter out those rows.")
    costs = recipe.arrays["substitution_0"]
    nu = recipe.settings["nu"]
    penalty = recipe.settings["h"]
    # The first positions are always matched, so they are no step.
    steps = _positions(spells, with_first=False)
    changes = costs[steps.states, steps.previous]
    largest = _largest_sum(steps, changes + nu + penalty, costs.max() + nu)
    fixed = narrowest(np.append(costs, [nu, penalty]), largest)
    stiffness, constant = fixed.units(np.array([nu, penalty])).tolist()
    gaps = fixed.units(changes) + stiffness + constant
    tables = [fixed.units(costs)]
    return _Prices(edit_rows.WARPING, fixed, steps, tables, gaps, per_period_apart=2 * stiffness)


def _spells(recipe: Recipe, spells: Spells) -> _Prices:
    costs = recipe.arrays["substitution_0"]
    indels = recipe.arrays["indel_0"]
    costs = np.minimum(costs, 2 * indels.max())  # A dearer substitution is never used.
    durations = np.arange(1.0, recipe.arrays["codes"].shape[1] + 1)
    stretches = np.expm1(recipe.settings["tpow"] * np.log(durations))  # duration ^ tpow - 1
    by_duration = recipe.settings["expcost"] * stretches
    sizes = by_duration[spells.durations - 1]
    steps = _Steps(spells.owners, spells.states, spells.states, np.ones_like(spells.states))
    # Two spells of one state cost the difference of their sizes, so that must be precise too.
    terms = np.concatenate([costs.ravel(), indels, by_duration, np.diff(by_duration)])
    fixed = narrowest(terms, _largest_sum(steps, indels[spells.states] + sizes, costs.max()))
    units = fixed.units(sizes)
    tables = [fixed.units(costs), np.eye(len(costs), dtype=units.dtype) * units.max(initial=0)]
    gaps = fixed.units(indels)[spells.states] + units
    return _Prices(edit_rows.SPELLS, fixed, steps, tables, gaps, sizes=units)


def _spell_lengths(recipe: Recipe, spells: Spells) -> _Prices:
    costs = recipe.arrays["substitution_0"]
    indels = recipe.arrays["indel_0"]
    shares = spells.durations.astype(np.float64) ** -recipe.settings["h"]
    steps = _Steps(spells.owners, spells.states, spells.states, spells.durations)
    gaps = indels[spells.states] * shares
    # Products such as 8 / sqrt(8) and 2 sqrt(2) tie only if they are rounded far below float32.
    largest = _largest_sum(steps, gaps, costs.max())
    smallest = np.append(costs, indels) * shares.min(initial=1)
    fixed = finest(smallest, largest)
    if recipe.settings["link"] == "mean":
        rule = edit_rows.MEAN_LENGTHS
        factors = shares / 2
    else:
        rule = edit_rows.GMEAN_LENGTHS
        factors = np.sqrt(shares)
    return _Prices(rule, fixed, steps, [fixed.units(costs)], fixed.units(gaps), factors=factors)


_PRICING = {"omloc": _local, "twed": _warping, "omspell": _spells, "omslen": _spell_lengths}
