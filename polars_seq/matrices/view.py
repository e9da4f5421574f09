"""The block interface: what analyses see of a matrix, stored or not."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError
from polars_seq.core.groups import distinct_tuples
from polars_seq.core.typing import Array, Block, Integers
from polars_seq.matrices.matrix import Matrix
from polars_seq.matrices.scratch import working_array
from polars_seq.matrices.tasks import computing_threads, run_tasks, stream_tasks

Result = TypeVar("Result")
Positions = slice | Integers
_STORED_PANEL_CELLS = 1_000_000
_COMPUTED_PANEL_CELLS = 64_000_000
_MIRRORED_COLUMNS = 1024
# An interrupt waits for running tasks, but engines share work among a panel's rows.
_TASK_SECONDS = 2.0
_FEW_ROWS = 64


class View:
    """The distances among some rows of a matrix, in any order and with repeats.

    Blocks are float32, contiguous and read-only, so that a kernel compiles for one type.
    """

    def __init__(self, matrix: Matrix, index: Integers) -> None:
        self.matrix = matrix
        self.index = np.ascontiguousarray(index, dtype=np.int64)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def is_stored(self) -> bool:
        return self.matrix.values is not None

    @cached_property
    def is_whole(self) -> bool:
        """Whether this is the whole matrix in its own order, whose rows need no copy."""
        n = len(self.matrix)
        return len(self) == n and bool((self.index == np.arange(n)).all())

    def subset(self, positions: Positions | Array) -> View:
        """Return the view of some of these positions."""
        return View(self.matrix, self.index[positions])

    def distinct(self, *keys: Integers) -> tuple[View, Integers, Integers]:
        """Collapse the positions that share a matrix row and every key, in canonical order.

        Returns the collapsed view, where each old position went, and one old position for each
        new one.
        """
        position, example = distinct_tuples([self.index, *keys])
        return self.subset(example), position, example

    def block(self, rows: Positions = slice(None), columns: Positions = slice(None)) -> Block:
        """Return these rows by these columns; by default, all."""
        values = self.matrix.values
        all_columns = isinstance(columns, slice) and columns == slice(None)
        if values is not None and all_columns and self.is_whole:
            return _frozen(np.ascontiguousarray(values[rows]))
        return _frozen(self.matrix.block(self.index[rows], self.index[columns]))

    def upper_panel(self, start: int, stop: int) -> Block:
        """Return rows `start` to `stop`, of which only the columns from `start` on are set."""
        if self.is_stored:
            return self.block(slice(start, stop))
        panel = np.zeros((stop - start, len(self)), dtype=np.float32)
        panel[:, start:] = self.matrix.block(self.index[start:stop], self.index[start:])
        return _frozen(panel)

    def pairs(self, left: Integers, right: Integers) -> Block:
        """Return the distance of each pair of positions."""
        return self.matrix.pairs(self.index[left], self.index[right])

    def in_memory(self) -> Block | None:
        """Return the whole square if it is mapped already or fits half the memory limit."""
        is_mapped = self.is_stored and self.is_whole
        fits = 4 * len(self) ** 2 <= settings().memory_limit / 2
        return self.square() if is_mapped or fits else None

    def square(self, convert: Callable[[Block], Block] | None = None) -> Block:
        """Return the whole square, or what `convert` makes of its blocks; if large, in a file."""
        if self.is_stored and self.is_whole and convert is None:
            return self.block()
        return _frozen(self.copy_into(working_array((len(self), len(self)), np.float32), convert))

    def copy_into(self, square: Array, convert: Callable[[Block], Block] | None = None) -> Array:
        """Fill a square array, and return it. In float64, a user's own matrix keeps its digits."""
        keeps_digits = square.dtype == np.float64 and self.matrix.recipe.is_given

        def copy(start: int, stop: int) -> None:
            if keeps_digits:
                block = self.matrix.compute(self.index[start:stop], self.index, np.float64)
            else:
                block = self.block(slice(start, stop))
            square[start:stop] = block if convert is None else convert(block)

        def mirror(start: int, stop: int) -> None:
            # Each pair is computed once, and transposed in strips that stay in the cache.
            block = self.block(slice(start, stop), slice(start, None))
            square[start:stop, start:] = block
            for left in range(stop, len(self), _MIRRORED_COLUMNS):
                strip = block[:, left - start :][:, :_MIRRORED_COLUMNS]
                square[left : left + _MIRRORED_COLUMNS, start:stop] = strip.T

        fill = copy if self.is_stored or keeps_digits or convert else mirror
        run_tasks([partial(fill, *panel) for panel in panels(self)], "Distances")
        return square

    def seconds_per_pass(self) -> float:
        """Estimate the time that recomputing every row takes; 0 for a stored matrix."""
        if self.is_stored:
            return 0.0
        return len(self) ** 2 * self.matrix.engine.seconds_per_pair / computing_threads()

    def require_passes(self, n_passes: float, purpose: str) -> None:
        """Refuse at once a job that would recompute distances for longer than the time limit."""
        seconds = n_passes * self.seconds_per_pass()
        if seconds > settings().time_limit:
            raise SeqError(
                f"{purpose} would take about {seconds / 60:,.0f} minutes: the matrix of "
                f"{len(self):,} distinct sequences ({4e-9 * len(self) ** 2:,.1f} GB) is not "
                "stored, so each pass computes it again. Use clara() to cluster, or sample= "
                "in the methods that take it; or raise ps.Config(disk_limit=...) or time_limit=."
            )


def panels(*views: View) -> list[tuple[int, int]]:
    """Split the rows of aligned views into ranges whose blocks suit the cache and the memory."""
    n = len(views[0])
    threads = settings().threads
    stored = all(view.is_stored for view in views)
    cells = _STORED_PANEL_CELLS
    if not stored:
        seconds_per_pair = sum(v.matrix.engine.seconds_per_pair for v in views if not v.is_stored)
        per_thread = max(n * n // (4 * computing_threads()), 2**18)
        per_task = max(int(_TASK_SECONDS / max(seconds_per_pair, 1e-12)), _FEW_ROWS * n)
        cells = min(_COMPUTED_PANEL_CELLS, per_thread, per_task)
    cells = min(cells, settings().memory_limit // (64 * threads * len(views)))
    height = max(1, cells // max(n, 1))
    return [(start, min(start + height, n)) for start in range(0, n, height)]


def map_panels(
    reducer: Callable[..., Result], *views: View, description: str, upper: bool = False
) -> Iterator[Result]:
    """Yield ``reducer(start, *blocks)`` for each panel of rows of aligned views, in row order.

    A block holds rows ``start`` onwards, by all the columns; with `upper`, only the columns from
    ``start`` on are set. The reducer may run on another machine, so it returns its result and
    changes nothing else. If it returns a value for each row, and those are combined afterwards,
    neither the panels' size nor the threads can change a result.
    """
    for view in views:
        view.require_passes(0.5 if upper else 1, description)

    def reduce(rows: tuple[int, int]) -> Result:
        blocks = (view.upper_panel(*rows) if upper else view.block(slice(*rows)) for view in views)
        return reducer(rows[0], *blocks)

    # Stored panels are reduced here, where their values are; others on the cluster, if any.
    remote = settings().scheduler is not None and not all(view.is_stored for view in views)
    return stream_tasks(reduce, panels(*views), description, remote=remote)


def map_rows(
    reducer: Callable[..., Array], *views: View, description: str, upper: bool = False
) -> Array:
    """Like `map_panels`, for a reducer that returns an array with an entry for each row."""
    return np.concatenate([*map_panels(reducer, *views, description=description, upper=upper)])


def map_rectangle(
    reducer: Callable[[int, Block], Result],
    view: View,
    rows: Integers,
    columns: Positions = slice(None),
    *,
    description: str,
) -> list[Result]:
    """Like `map_panels`, on this machine, for some rows by some columns of a view."""
    width = len(view.index[columns])
    view.require_passes(len(rows) * width / len(view) ** 2, description)
    height = panels(view)[0][1] * (len(view) // width)  # Fewer columns leave room for more rows.

    def reduce(start: int) -> Result:
        return reducer(start, view.block(rows[start : start + height], columns))

    return run_tasks([partial(reduce, start) for start in range(0, len(rows), height)], description)


def _frozen(block: Block) -> Block:
    block.flags.writeable = False
    return block
