"""What independent domains would give: each domain's sequences are dealt to people at random."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from polars_seq.core.config import settings
from polars_seq.core.jit import intrinsic, kernel_reordering
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.domains.loading import JointCases, Run
from polars_seq.domains.moments import Method, Scores, correlations_from, ranks_of, scaled_ranks
from polars_seq.domains.subgroups import Subgroup
from polars_seq.matrices.matrix import Matrix, Stored
from polars_seq.matrices.scratch import working_array
from polars_seq.matrices.tasks import run_tasks
from polars_seq.matrices.tiles import fill_square
from polars_seq.matrices.view import View, panels
from polars_seq.measures.recipes.recipe import Recipe
from polars_seq.stats.permutations import People, PermutationTest, permutation_test

_DRAWS_AT_ONCE = 25
_STRETCH, _CACHE_LINE = 256, 16  # In distances.


def correlation_test(
    views: Sequence[View], people: People, method: Method, permutations: int, seed: int
) -> PermutationTest:
    """Test a correlation matrix. The first domain, and the weights, stay with their people."""
    n, weight = len(people), people.weight
    squares = [_square(view.subset(people.unit), weight, method) for view in views]
    scores = Scores(np.array([square[0, -1] for square in squares], dtype=np.float64))

    def all_sums(orders: Integers) -> Floats:
        sources = [(square, own, own) for square, own in zip(squares, orders, strict=True)]
        return np.asarray(
            (weight[:, None, None] * scores.row_sums(sources, 0, weight, True)).sum(0)
        )

    def weighted(draws: Integers) -> Floats:
        return correlations_from(np.array([all_sums(orders) for orders in _with_first(draws)]))

    # With equal weights no shuffle changes a mean or a variance, so only the products are redone.
    unchanged = all_sums(np.tile(np.arange(n), (len(squares), 1)))

    def unweighted(draws: Integers) -> Floats:
        orders, sums = _with_first(draws), np.tile(unchanged, (len(draws), 1, 1))
        for p, q in combinations(range(len(squares)), 2):
            relative = np.empty((len(draws), n), dtype=np.uint32)
            np.put_along_axis(relative, orders[:, p], orders[:, q], axis=1)
            products, (a, b) = np.zeros(len(draws)), scores.shifts[[p, q]]
            _cross_products(squares[p], a, squares[q], relative, np.argsort(relative), products)
            sums[:, p, q] = sums[:, q, p] = products - b * unchanged[p, -1]
        return correlations_from(sums)

    statistic = weighted if (weight != 1).any() else unweighted
    batch = min(_DRAWS_AT_ONCE, permutations // settings().threads + 1)
    return permutation_test(
        statistic, n, permutations=permutations, seed=seed, shuffles=len(squares) - 1, batch=batch
    )


def rebuilding_test(
    statistic: Callable[[list[View], Callable[[Run], View], Subgroup], Array],
    loaded: JointCases,
    runs: Sequence[Run],
    people: People,
    permutations: int,
    seed: int,
) -> PermutationTest:
    """Test a statistic of the domains' views and each run's, which is computed again each time.

    Aligned domains are shuffled among people with sequences of the same length.
    """
    n, design = len(people), loaded.joint.design
    rows = loaded.rows[people.unit]
    strata = design.lengths(rows)
    by_stratum = np.argsort(strata, kind="stable")
    used, local = zip(*(np.unique(own, return_inverse=True) for own in rows.T), strict=True)
    domains = [
        _held(_square(View(view.matrix, own), np.ones(len(own)), "pearson"))
        for view, own in zip(loaded.domain_views(), used, strict=True)
    ]
    design = replace(
        design,
        domains=[matrix.recipe for matrix in domains],
        channels=[channel.take(own) for channel, own in zip(design.channels, used, strict=False)],
    )
    trial, _ = design.combine(np.column_stack(local), people.weight)
    View(Matrix(trial), np.zeros(n, dtype=np.int64)).require_passes(
        permutations * len(runs) / 2,
        f"Rebuilding the joint distance for {permutations} permutations",
    )
    everyone = Subgroup(np.arange(n), np.arange(n), people.weight, np.ones(n), n)

    def evaluate(orders: Integers) -> Array:
        dealt = np.empty_like(rows)
        for p, order in enumerate(orders):
            dealt[by_stratum, p] = local[p][np.lexsort((order, strata))]
        views = [View(matrix, own) for matrix, own in zip(domains, dealt.T, strict=True)]

        def rebuilt(run: Run) -> View:
            if len(run.kept) == 1:
                return views[run.kept[0]]
            recipe, number = design.keeping(run.kept).combine(
                dealt[:, list(run.kept)], people.weight
            )
            matrix, values = Matrix(recipe), working_array((recipe.size,) * 2, np.float32)
            fill_square(matrix, values)
            values.flags.writeable = False
            matrix.stored = Stored(values)
            return View(matrix, number)

        return statistic(views, rebuilt, everyone)

    return permutation_test(
        lambda draws: np.array([evaluate(orders) for orders in _with_first(draws)]),
        n,
        permutations=permutations,
        seed=seed,
        shuffles=len(design) - 1,
        batch=permutations + 1,  # One draw after another: each uses all the threads.
    )


def _with_first(draws: Integers) -> Integers:
    """Put the first domain's order, which never changes, before the others' in each draw."""
    return np.insert(draws, 0, np.arange(draws.shape[2]), axis=1)


def _square(view: View, weight: Floats, method: Method) -> Block:
    """Copy out a view's distances, or their ranks."""
    square = working_array((len(view), len(view)), np.float32)
    ranks = ranks_of(view, weight, weight**2) if method == "spearman" else None

    def copy(start: int, stop: int) -> None:
        block = view.block(slice(start, stop))
        square[start:stop] = block if ranks is None else scaled_ranks(ranks, block)

    run_tasks([partial(copy, *panel) for panel in panels(view)], "Distances")
    square.flags.writeable = False
    return square


def _held(square: Block) -> Matrix:
    matrix = Matrix(Recipe.given(square))
    matrix.stored = Stored(square)
    return matrix


@intrinsic
def _prefetch(context: Any, values: Any, position: Any) -> Any:
    """Start bringing ``values[position]`` into the cache, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(values)(context, builder, arguments[0]).data
        address = builder.gep(data, [arguments[1]])
        options = [ir.IntType(32)(value) for value in (0, 2, 1)]  # To read, soon, as data.
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(each.type for each in options)])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(prefetch, [address, *options])
        return context.get_dummy_value()

    return types.void(values, types.int64), emit


@kernel_reordering
def _cross_products(
    fixed: Block, shift: float, moved: Block, orders: Array, inverses: Integers, products: Floats
) -> None:
    """Add up (fixed[i, j] - shift) * moved[order[i], order[j]] over i < j, for each order.

    Going by the rows of `moved` keeps each in the first cache while every order reads from it.
    Meanwhile the row of `fixed` that the next order needs arrives, a little with each stretch.
    """
    n = len(moved)
    for row in range(n):
        source = moved[row]
        for draw in range(len(orders)):
            i, k = inverses[draw, row], inverses[min(draw + 1, len(orders) - 1), row]
            coming, fetched, total = fixed[k, k + 1 :], 0, 0.0
            step = (len(coming) * _STRETCH // (n - i) // _CACHE_LINE + 1) * _CACHE_LINE
            for start in range(i + 1, n, _STRETCH):
                for j in range(fetched, min(fetched + step, len(coming)), _CACHE_LINE):
                    _prefetch(coming, j)
                fetched += step
                above, columns = fixed[i, start : start + _STRETCH], orders[draw, start:]
                for j in range(len(above)):
                    total += (above[j] - shift) * source[columns[j]]
            products[draw] += total
