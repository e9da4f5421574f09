"""To and from square NumPy arrays."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError
from polars_seq.core.typing import AnyFrame, Floats, Frame
from polars_seq.matrices.handles import Entry
from polars_seq.matrices.matrix import matrix_for
from polars_seq.matrices.scratch import working_array
from polars_seq.matrices.store import store_matrix
from polars_seq.measures.recipes.recipe import Recipe
from polars_seq.stats.cases import load_cases

# A smaller matrix is not worth an open file.
_MOST_ROWS_IN_MEMORY = 1000


def matrix(frame: AnyFrame, distance: str | None = None) -> Floats:
    """Return the square matrix of distances in row order, for SciPy or scikit-learn.

    A row without data is NaN. The array must fit ``Config(memory_limit=)``.

    Examples
    --------
    >>> ps.datasets.careers(30, periods=24).seq.om().seq.matrix().shape
    (30, 30)
    """
    cases = load_cases(frame, distance)
    n = cases.table.height
    if 8 * n * n > settings().memory_limit:
        raise SeqError(
            f"A square array of {n:,} rows needs {8e-9 * n * n:,.3g} GB, above the memory limit. "
            "Filter or sample the rows first, or raise ps.Config(memory_limit=...)."
        )
    units = np.zeros(n, dtype=np.int64)  # Rows without data borrow the first unit's distances.
    units[cases.analysed] = cases.unit
    square = cases.view.subset(units).copy_into(np.empty((n, n)))
    square[~cases.analysed] = np.nan
    square[:, ~cases.analysed] = np.nan
    return square


def with_matrix(
    frame: Frame, array: ArrayLike, *, name: str = "distance", overwrite: bool = False
) -> Frame:
    """Add a distance column from a square array in row order, which is copied.

    A LazyFrame is collected, since only that fixes the order of its rows.

    Examples
    --------
    >>> people = pl.DataFrame({"id": [1, 2, 3]}).seq.with_matrix([[0, 1, 5], [1, 0, 4], [5, 4, 0]])
    >>> people.filter(pl.col("id") != 2).seq.matrix().tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    """
    if isinstance(frame, pl.LazyFrame):
        return with_matrix(frame.collect(), array, name=name, overwrite=overwrite).lazy()
    check_free(frame, [name], overwrite=overwrite)
    recipe = Recipe.given(_checked_copy(array, frame.height))
    entry = Entry("given", matrix_for(recipe))
    store_matrix(entry.matrix, "auto")
    handles = entry.handles(name, np.arange(frame.height))
    return add_columns(frame, [handles], inputs=pl.DataFrame(), overwrite=overwrite)


def _checked_copy(array: ArrayLike, n: int) -> Floats:
    """Copy a symmetric matrix into a scratch file, a band of rows at a time."""
    try:
        given = np.asarray(array)
    except ValueError as error:
        raise SeqError(f"The matrix must be a square array of numbers: {error}") from error
    if given.shape != (n, n) or given.dtype.kind not in "fiub":
        raise SeqError(
            f"The frame has {n:,} rows, so the matrix must be {n:,} by {n:,} numbers, not "
            f"{given.dtype} of shape {given.shape}. Expand a condensed one with SciPy's squareform."
        )
    copy = working_array((n, n), np.float64, on_disk=n > _MOST_ROWS_IN_MEMORY)
    rounding = 1e-6 if given.dtype == np.float32 else 1e-9
    for start in range(0, n, 256):
        band = given[start : start + 256].astype(np.float64)
        mirror = given[:, start : start + 256].T.astype(np.float64)
        problems = {
            "finite and not negative": ~((band >= 0) & (band <= np.finfo(np.float32).max)),
            "0 on the diagonal": np.eye(len(band), n, start, dtype=bool) & (band != 0),
            "symmetric": ~np.isclose(band, mirror, rtol=rounding, atol=0),
        }
        for rule, broken in problems.items():
            if broken.any():
                i, j = np.argwhere(broken)[0]
                raise SeqError(
                    f"Distances must be {rule}, but entry [{start + i}, {j}] is {band[i, j]:g} "
                    f"and [{j}, {start + i}] is {mirror[i, j]:g}. Correct the matrix."
                )
        copy[start : start + 256] = (band + mirror) / 2
    return copy
