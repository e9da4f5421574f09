"""What independent domains would give: each domain's sequences are permuted among people."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from polars_seq.core.config import settings
from polars_seq.core.groups import distinct_tuples
from polars_seq.core.jit import intrinsic, kernel_reordering
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.domains.chance.shared import Tested
from polars_seq.domains.chance.sign_flips import sign_flip_test
from polars_seq.domains.loading import JointCases, Run
from polars_seq.domains.moments import Method, Scores, correlations_from, ranks_of, scaled_ranks
from polars_seq.matrices.matrix import Matrix, Stored
from polars_seq.matrices.scratch import working_array
from polars_seq.matrices.squares import fill_square
from polars_seq.matrices.view import View
from polars_seq.measures.recipes.recipe import Recipe
from polars_seq.stats.cases import Cases
from polars_seq.stats.permutations import PermutationTest, permutation_test

_DRAWS_AT_ONCE = 25
_STRETCH = 256  # Distances multiplied between two prefetches.
_CACHE_LINE = 16  # In distances.


def correlation_test(
    views: Sequence[View], tested: Tested, method: Method, permutations: int, seed: int
) -> PermutationTest:
    """Test a correlation matrix: by permuting or, with unequal weights, by flipping signs."""
    people = tested.people
    n = len(people)
    squares = []
    for view in (view.subset(people.origin) for view in views):
        ranked = partial(scaled_ranks, ranks_of(view, people)) if method == "spearman" else None
        squares.append(view.square(ranked))
    scores = Scores(np.array([square[0, -1] for square in squares], dtype=np.float64))

    everyone = np.arange(n)
    sources = [(square, everyone, everyone) for square in squares]
    by_person = scores.row_sums(sources, 0, people.weight, upper=True)
    unchanged = (people.weight[:, None, None] * by_person).sum(axis=0)
    if tested.is_weighted:
        return sign_flip_test(squares, unchanged, tested, permutations, seed)

    def statistic(shuffles: Integers) -> Floats:
        # No order changes a mean or a variance, so only the products are redone.
        draws = _orders(shuffles, tested.strata)
        sums = np.tile(unchanged, (len(draws), 1, 1))
        for p, q in combinations(range(len(squares)), 2):
            relative = np.empty((len(draws), n), dtype=np.uint32)  # The order of q, given p's.
            np.put_along_axis(relative, draws[:, p], draws[:, q], axis=1)
            products = np.zeros(len(draws))
            a, b = scores.shifts[[p, q]]
            _cross_products(squares[p], a, squares[q], relative, np.argsort(relative), products)
            # Σ (x - a)(y - b) = Σ (x - a) y - b Σ (x - a)
            sums[:, p, q] = sums[:, q, p] = products - b * unchanged[p, -1]
        return correlations_from(sums)

    batch = min(_DRAWS_AT_ONCE, permutations // settings().threads + 1)
    return permutation_test(
        statistic, n, permutations=permutations, seed=seed, shuffles=len(views) - 1, batch=batch
    )


def rebuilding_test(
    statistic: Callable[[list[View], Iterable[View], Cases], Array],
    loaded: JointCases,
    runs: Sequence[Run],
    tested: Tested,
    permutations: int,
    seed: int,
) -> PermutationTest:
    """Test a statistic of the domains' views and each run's, which is computed again each time.

    Aligned domains are permuted among people with sequences of the same length. A sampling weight
    may depend on any domain, so it follows each in turn: the statistic gains a first axis for
    that, which `least_significant` takes off.
    """
    people = tested.people
    design = loaded.joint.design
    # From here on each domain has just these people's distances and sequences, a row for each.
    rows = loaded.rows[people.origin]
    strata, _ = distinct_tuples([tested.strata, design.lengths(rows)])
    distinct = [view.subset(people.origin).distinct() for view in loaded.domain_views]
    domains = [View(_held(view.square()), row) for view, row, _ in distinct]
    sequences = zip(design.channels, distinct, strict=False)
    design = replace(
        design,
        domains=[view.matrix.recipe for view in domains],
        channels=[channel.take(view.index) for channel, (view, _, _) in sequences],
    )
    people = replace(people, origin=np.arange(len(people)))

    def combined(views: list[View], run: Run) -> View:
        kept = np.column_stack([views[p].index for p in run])
        recipe, row = design.keeping(run).combine(kept, people.weight)
        return View(Matrix(recipe), row)

    def rebuilt(views: list[View], run: Run) -> View:
        if len(run) == 1:
            return views[run[0]]
        joint = combined(views, run)
        square = working_array((len(joint.matrix),) * 2, np.float32)
        fill_square(joint.matrix, square)
        return View(_held(square), joint.index)

    def evaluate(draws: Integers) -> Array:
        values = []
        for by_name in _orders(draws, strata):
            orders = by_name[np.argsort(np.argsort(loaded.domains))]
            views = [view.subset(order) for view, order in zip(domains, orders, strict=True)]
            joints: Iterable[View] = (rebuilt(views, run) for run in runs)
            samples = [people]
            if tested.is_weighted:
                joints = list(joints)
                samples = [_with_weights_of(people, order) for order in by_name]
            values.append([statistic(views, joints, sample) for sample in samples])
        return np.array(values)

    purpose = f"Rebuilding the joint distance for {permutations} permutations"
    combined(domains, runs[0]).require_passes(permutations * len(runs) / 2, purpose)
    shuffles = len(domains) - 1
    batch = permutations + 1  # One draw after another: each uses all the threads.
    return permutation_test(
        evaluate, len(people), permutations=permutations, seed=seed, shuffles=shuffles, batch=batch
    )


def least_significant(test: PermutationTest) -> PermutationTest:
    """Keep, for each value of a statistic, the null along its first axis that reaches it most."""
    chosen = np.nan_to_num(test.p_value).argmax(axis=0)
    null = np.take_along_axis(test.null, chosen[None, None], axis=1)
    return PermutationTest(test.observed[0], null[:, 0])


def _with_weights_of(people: Cases, order: Integers) -> Cases:
    weights = people.row_weights
    return replace(people, row_weights=replace(weights, values=weights.values[order]))


def _orders(draws: Integers, strata: Integers) -> Integers:
    """Return whose sequence each person gets, as draws by domains by people.

    The first domain stays. Each of the others is permuted among the people of each stratum.
    """
    orders = np.insert(draws, 0, np.arange(len(strata)), axis=1)
    # Sorting a random order by stratum leaves each stratum's people in random order.
    by_stratum = np.take_along_axis(orders, np.argsort(strata[orders], kind="stable"), axis=2)
    return by_stratum[..., np.argsort(np.argsort(strata, kind="stable"))]


def _held(square: Block) -> Matrix:
    """Return a matrix that lasts as long as the test, outside the process's cache."""
    square.flags.writeable = False
    matrix = Matrix(Recipe.given(square))
    matrix.stored = Stored(square)
    return matrix


# Without it, mantel(permutations=199) on 5,000 people takes a quarter longer.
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
            i = inverses[draw, row]
            k = inverses[min(draw + 1, len(orders) - 1), row]
            coming = fixed[k, k + 1 :]
            step = (len(coming) * _STRETCH // (n - i) // _CACHE_LINE + 1) * _CACHE_LINE
            fetched = 0
            total = 0.0
            for start in range(i + 1, n, _STRETCH):
                for j in range(fetched, min(fetched + step, len(coming)), _CACHE_LINE):
                    _prefetch(coming, j)
                fetched += step
                above = fixed[i, start : start + _STRETCH]
                columns = orders[draw, start:]
                for j in range(len(above)):
                    total += (above[j] - shift) * source[columns[j]]
            products[draw] += total
