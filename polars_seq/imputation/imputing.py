"""Multiple imputation: the frame m times, each time with other draws in the gaps."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from polars_seq.core.arguments import random_generator
from polars_seq.core.columns.adding import make_room
from polars_seq.core.columns.stacks import IMPUTATION, STACK
from polars_seq.core.errors import SeqError, check_choice, counted, warn, whole_number
from polars_seq.core.frames import (
    column_names,
    id_column,
    optional_columns,
    read_columns,
    schema_of,
)
from polars_seq.core.groups import groups_of
from polars_seq.core.limits import check_grid
from polars_seq.core.typing import Array, Columns, Frame, Integers
from polars_seq.imputation.drawing import completed
from polars_seq.imputation.model import Panel, TransitionModel
from polars_seq.imputation.predictors import Rules, allowed_moves, covariate_levels, domain_levels
from polars_seq.matrices.tasks import run_tasks
from polars_seq.sequences.columns import (
    alphabet,
    period_labels,
    resolve_sequence,
    sequence_columns,
    time_axes,
)
from polars_seq.sequences.encoding import distinct_rows
from polars_seq.sequences.reshape.grids import Layout, grid_of, within
from polars_seq.sequences.weights import Weights, read_weights, weight_columns

MOST_IMPUTATIONS = 1000


def impute(
    frame: Frame,
    m: int = 5,
    *,
    covariates: Columns | None = (),
    sequence: Columns | None = None,
    forbidden: Rules = (),
    absorbing: Rules = (),
    extend: bool = False,
    seed: int = 0,
) -> Frame:
    """Fill the gaps m times over, and return the frame m times, with ``seq_imputation`` from 1.

    Each state is drawn from a model of transitions that knows the period, the time in the spell,
    the spells before, the covariates, the other sequence columns, and the state after the gap. The
    model is weighted, and its parameters are drawn anew for each imputation. It assumes that
    states are missing at random, given all that. Observed states never change, and a person without
    any stays without data. The column ``id`` tells whose copy a row is; it is added if absent.
    ``seq_stack`` keeps m and the rows with data, as ``"5 x 400"``, to show what a filter removes.

    Later steps count each copy as 1/m of a person, pool their models, or refuse the stack.
    `per_person` goes back to a row for each person.

    Parameters
    ----------
    m
        The number of imputations.
    covariates
        Columns that predict the states or the gaps. Include every variable of the regressions that
        will follow, the outcome too, or their effects are diluted. Numbers are cut into up to 10
        bins, and a null is a category.
    sequence
        The sequence columns to fill; by default, all.
    forbidden
        Transitions never to draw, such as ``[("married", "single")]``.
    absorbing
        States that nobody leaves, such as ``["dead"]``. This and `forbidden` hold in each column
        that has the states, or may be a mapping from sequence columns to their own.
    extend
        Whether to fill the periods before a sequence starts and after it ends as well.

    Examples
    --------
    >>> lives = pl.DataFrame({"text": ["A-A-B-B", "A-B-*-*"]}).seq.from_text("text")
    >>> stack = lives.seq.impute(2, absorbing="B")
    >>> stack["seq_imputation"].to_list(), stack["seq"][3].to_list()
    ([1, 1, 2, 2], ['A', 'B', 'B', 'B'])
    """
    if whole_number("m", m) > MOST_IMPUTATIONS:
        raise SeqError(f"m={m:,} is above the limit of {MOST_IMPUTATIONS:,}. 20 is often enough.")
    seed = whole_number("seed", seed, minimum=0)
    check_choice("extend", extend, (True, False))
    schema = schema_of(frame)
    if taken := [name for name in (IMPUTATION, STACK) if name in schema]:
        raise SeqError(f"The frame has {taken[0]!r}. Impute the frame that it was made from.")
    every = sequence_columns(frame) or [resolve_sequence(frame, None)]
    given = every if sequence is None else column_names(frame, sequence)
    names = [resolve_sequence(frame, name) for name in given]
    has_none = isinstance(covariates, list | tuple) and not covariates
    predictors = [] if has_none else optional_columns(frame, covariates)
    alphabets = {name: alphabet(schema[name]) for name in names}
    allowed = allowed_moves(alphabets, forbidden, absorbing)

    table: pl.DataFrame = _with_ids(frame.lazy().collect())
    # A narrow table, since every look at a wide one's schema takes time.
    narrow = read_columns(table, [*time_axes(table), *weight_columns(table), str(id_column(table))])
    weights = read_weights(narrow)
    domains = {name: _Domain.of(narrow, name, extend=extend) for name in every}
    levels = [covariate_levels(table[n], weights.people) for n in predictors if n not in every]
    order = _canonical_order(narrow, list(domains.values()), levels, weights)
    covariate_codes = np.array(levels, dtype=np.int64).reshape(len(levels), table.height)
    imputer = _Imputer(domains, allowed, covariate_codes, weights, order)
    draws = run_tasks([partial(imputer.draw, seed, number) for number in range(m)], "Imputing")

    filled = [domains[name].columns([each[name] for each in draws]) for name in imputer.models]
    numbers = pl.Series(IMPUTATION, np.repeat(np.arange(1, m + 1), table.height))
    stack = pl.concat([make_room(table, imputer.models, overwrite=True)] * m, rechunk=True)
    results = [column for each in filled for column in each if column.name in table]
    stack = stack.with_columns(*results, numbers, pl.lit(f"{m} x {len(order)}").alias(STACK))
    return stack.lazy() if isinstance(frame, pl.LazyFrame) else stack


def _with_ids(table: pl.DataFrame) -> pl.DataFrame:
    name = id_column(table)
    if name is None:
        return table.with_row_index("id", offset=1)
    if table[name].has_nulls() or table[name].n_unique() < table.height:
        raise SeqError(
            f"The column {name!r} will tell whose copy each row is, but it has nulls or repeats. "
            "Correct it, or rename it so that impute() numbers the people itself."
        )
    return table


@dataclass(frozen=True)
class _Domain:
    """A sequence column on its time axis, with the span of each row that is to be complete."""

    layout: Layout
    grid: Array
    first: Integers
    stop: Integers
    has_data: Array

    @classmethod
    def of(cls, table: pl.DataFrame, name: str, *, extend: bool) -> "_Domain":
        layout = Layout(name, pl.Enum(alphabet(table[name].dtype)), period_labels(table, name))
        grid, first, stop = grid_of(table, name, len(layout.periods))
        if extend:
            first = np.zeros_like(first)
            stop = np.full_like(stop, len(layout.periods))
        return cls(layout, grid, first, stop, np.asarray((grid != layout.missing).any(axis=1)))

    @property
    def has_gaps(self) -> bool:
        inside = within(self.first, self.stop, self.grid.shape[1])
        return bool(((self.grid == self.layout.missing) & inside)[self.has_data].any())

    def columns(self, grids: list[Array]) -> pl.DataFrame:
        """Return the sequence column and its time axis, for these grids one after another."""
        check_grid(len(grids) * len(self.grid), self.grid.shape[1], "the imputations")
        span = np.tile(self.first, len(grids)), np.tile(self.stop, len(grids))
        return self.layout.from_grid(np.concatenate(grids), span)


def _canonical_order(
    table: pl.DataFrame, domains: list[_Domain], levels: list[Integers], weights: Weights
) -> Integers:
    """Order the people with data by all that the model sees, and by id among those who tie."""
    keys = [groups_of(table[str(id_column(table))]).codes, weights.values, *levels]
    for domain in domains:
        widths = np.full(table.height, domain.grid.shape[1])
        keys += [domain.first, domain.stop, distinct_rows(domain.grid.ravel(), widths)[0]]
    order = np.lexsort(keys)
    has_data = np.logical_or.reduce([domain.has_data for domain in domains])
    return np.asarray(order[has_data[order]])


class _Imputer:
    """A model for each domain with gaps. A domain is drawn given those completed before it."""

    def __init__(
        self,
        domains: dict[str, _Domain],
        allowed: dict[str, Array],
        covariates: Array,
        weights: Weights,
        order: Integers,
    ) -> None:
        self._domains = domains
        self._order = order
        self._weights = replace(weights, values=weights.values[order])
        if weights.kind == "sampling" and self._weights.values.any():
            self._weights.values[:] /= self._weights.values.mean()
        self.models: dict[str, tuple[Integers, Panel, TransitionModel]] = {}
        """Each domain's people, as places in the canonical order; their panel; and the model."""
        grids = {name: domain.grid for name, domain in domains.items()}
        for name in (name for name in allowed if domains[name].has_gaps):
            domain = domains[name]
            places = np.flatnonzero(domain.has_data[order])
            rows = order[places]
            span = domain.first[rows], domain.stop[rows]
            own_covariates = np.ascontiguousarray(covariates[:, rows])
            panel = Panel(name, domain.grid[rows], *span, allowed[name], own_covariates)
            others, sizes = self._others(name, grids, rows)
            model = TransitionModel(panel, others, sizes, self._weights.values[places])
            if model.n_forbidden:
                warn(
                    f"{name!r} has {counted(model.n_forbidden, 'observed transition')} that "
                    "forbidden= or absorbing= rules out. Those stay as they are; none is imputed."
                )
            self.models[name] = places, panel, model

    def _others(
        self, name: str, grids: dict[str, Array], rows: Integers
    ) -> tuple[Array, list[int]]:
        """Return the other domains' levels as factors by people by periods, and their numbers."""
        periods = self._domains[name].layout.periods
        levels = []
        sizes = []
        for other in (other for other in grids if other != name):
            layout = self._domains[other].layout
            levels += domain_levels(grids[other][rows], layout.missing, layout.periods, periods)
            sizes += [layout.missing + 1] * 2
        shape = len(levels), len(rows), len(periods)
        return np.array(levels, dtype=np.uint16, order="C").reshape(shape), sizes

    def draw(self, seed: int, number: int) -> dict[str, Array]:
        """Return one imputation: each domain's grid, in the order of the frame's rows."""
        generator = random_generator(seed, number)
        # The Bayesian bootstrap gives each person an exponential weight, and n people their sum.
        weight = generator.standard_gamma(self._weights.people) * self._weights.per_person
        grids = {name: domain.grid for name, domain in self._domains.items()}
        for name, (places, panel, model) in self.models.items():
            rows = self._order[places]
            odds = model.draw(weight[places], generator)
            others, _ = self._others(name, grids, rows)
            grids[name] = grids[name].copy()
            grids[name][rows] = completed(panel, model, odds, others, generator)
        return grids
