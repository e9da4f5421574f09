"""The criteria that rank distances, for many partitions from one sort of the pairs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from polars_seq.core.jit import intrinsic, kernel
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Array, Floats
from polars_seq.matrices.tasks import run_tasks
from polars_seq.matrices.view import View
from polars_seq.stats.cluster_sums import ClusterSums
from polars_seq.stats.sorted_pairs import SortedPairs, sorted_pairs

_DESCRIPTION = "Ranking the distances"
_LANES = 16
# A lane's tallies. The run is the pairs met so far at the current distance.
_RUN_WITHIN, _RUN_BETWEEN, _BETWEEN_BELOW, _DISCORDANT, _TIED = range(5)


def rank_criteria(view: View, partitions: Sequence[ClusterSums]) -> Floats:
    """Return Hubert's gamma, Somers' D and Hubert's C of each partition; NaN where undefined."""
    sweeps = [_Sweep(partitions[i : i + _LANES]) for i in range(0, len(partitions), _LANES)]
    for pairs in sorted_pairs(view, _DESCRIPTION):
        run_tasks([partial(sweep.advance, pairs) for sweep in sweeps], _DESCRIPTION)
    return np.concatenate([sweep.criteria() for sweep in sweeps])


class _Sweep:
    """A walk up the sorted pairs, with one partition in each vector lane.

    Weights are shares of the total, and a pair i < j stands for both of its orders.
    """

    def __init__(self, partitions: Sequence[ClusterSums]) -> None:
        weight = partitions[0].weight
        total = weight.sum()
        self.weight = weight / total
        self.codes = np.zeros((len(weight), _LANES), dtype=np.int32)
        self.codes[:, : len(partitions)] = np.transpose([each.codes for each in partitions])
        self.within = np.array([np.sum((each.sizes / total) ** 2) / 2 for each in partitions])
        sums = [np.sum(each.sizes * each.within(squared=False)) for each in partitions]
        self.within_sum = np.array(sums) / total / total
        # Hubert's C needs the sum of the smallest distances up to each of these weights.
        marks = np.concatenate([self.within, 0.5 - self.within])
        self.mark_order = np.argsort(marks)
        self.marks = np.append(marks[self.mark_order], np.inf)
        self.sum_at_mark = np.full(len(marks), np.nan)
        selves = np.sum(self.weight**2) / 2
        self.tallies = np.zeros((5, _LANES))
        self.tallies[_RUN_WITHIN] = selves
        self.position = np.array([0.0, selves, 0.0, 0.0])

    def advance(self, pairs: SortedPairs) -> None:
        _walk(
            pairs.keys, pairs.low, pairs.width, self.weight, self.codes,
            self.tallies, self.position, self.marks, self.sum_at_mark,
        )  # fmt: skip

    def criteria(self) -> Floats:
        n = len(self.within)
        run_within, run_between, between_below, discordant, tied = self.tallies[:, :n]
        discordant = discordant + run_within * between_below
        tied = tied + run_within * run_between
        untied = self.within * (between_below + run_between) - tied
        surplus = untied - 2 * discordant

        whole_sum, sums = self.position[2], np.empty(2 * n)
        sums[self.mark_order] = np.where(np.isnan(self.sum_at_mark), whole_sum, self.sum_at_mark)
        least, greatest = sums[:n], whole_sum - sums[n:]
        is_split = between_below + run_between > 0
        with np.errstate(divide="ignore", invalid="ignore"):
            gamma = np.where(untied > SUM_TIE * tied, surplus / untied, np.nan)
            somers = surplus / (untied + tied / 2)
            c = np.where(is_split, (self.within_sum - least) / (greatest - least), np.nan)
        return np.column_stack([gamma.clip(-1, 1), somers.clip(-1, 1), c.clip(0, 1)])


@intrinsic
def _tally(context: Any, tallies: Any, codes: Any, i: Any, j: Any, weight: Any, new: Any) -> Any:
    """Count the pair i, j in every lane, having first closed the run if its distance is new.

    Left to itself, the compiler spends longer on entering such short loops than in them.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        floats, integers = (
            ir.VectorType(ir.DoubleType(), _LANES),
            ir.VectorType(ir.IntType(32), _LANES),
        )
        zero = ir.Constant(floats, None)

        def row(argument: int, vector: Any, number: Any) -> Any:
            array = context.make_array(signature.args[argument])(
                context, builder, arguments[argument]
            )
            return builder.gep(builder.bitcast(array.data, vector.as_pointer()), [number])

        def spread(value: Any) -> Any:
            first = builder.insert_element(zero, value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, zero, ir.Constant(integers, None))

        places = [row(0, floats, ir.IntType(64)(number)) for number in range(5)]
        within, between, below, discordant, tied = (builder.load(p, align=8) for p in places)
        left, right = (builder.load(row(1, integers, unit), align=4) for unit in arguments[2:4])
        same, pair, closing = builder.icmp_signed("==", left, right), *map(spread, arguments[4:])
        closed_within, closed_between = (
            builder.fmul(within, closing),
            builder.fmul(between, closing),
        )
        updated = [
            builder.fadd(builder.fsub(within, closed_within), builder.select(same, pair, zero)),
            builder.fadd(builder.fsub(between, closed_between), builder.select(same, zero, pair)),
            builder.fadd(below, closed_between),
            builder.fadd(discordant, builder.fmul(closed_within, below)),
            builder.fadd(tied, builder.fmul(closed_within, between)),
        ]
        for place, value in zip(places, updated, strict=True):
            builder.store(value, place, align=8)

    return types.void(tallies, codes, types.int64, types.int64, types.float64, types.float64), emit


@kernel
def _walk(
    keys: Array,
    low: int,
    width: int,
    weight: Floats,
    codes: Array,
    tallies: Floats,
    position: Floats,
    marks: Floats,
    sum_at_mark: Floats,
) -> None:
    """Take in pairs. `position` is the last distance, the weight and sum so far, the next mark."""
    step, mask = np.uint64(width), np.uint64((1 << width) - 1)
    last, reached, total, mark = position[0], position[1], position[2], int(position[3])
    # The compiler can keep a fresh array in registers, as nothing else points to it.
    local = np.empty((5, _LANES))
    for row in range(5):
        for lane in range(_LANES):
            local[row, lane] = tallies[row, lane]
    for key in keys:
        i, j = key >> step & mask, key & mask
        distance = np.float64(np.uint32((key >> step >> step) + np.uint64(low)).view(np.float32))
        pair = weight[i] * weight[j]
        _tally(local, codes, i, j, pair, np.float64(distance != last))
        while reached + pair >= marks[mark]:
            sum_at_mark[mark] = total + max(marks[mark] - reached, 0.0) * distance
            mark += 1
        last, reached, total = distance, reached + pair, total + pair * distance
    for row in range(5):
        for lane in range(_LANES):
            tallies[row, lane] = local[row, lane]
    position[0], position[1], position[2], position[3] = last, reached, total, mark
