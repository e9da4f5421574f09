"""Classical multidimensional scaling, from a few passes over the distances."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from polars_seq.core.arguments import random_generator
from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import SeqError, whole_number
from polars_seq.core.typing import AnyFrame, Floats, Frame
from polars_seq.matrices.tasks import run_tasks
from polars_seq.matrices.view import View, map_rectangle, map_rows, panels
from polars_seq.stats.cases import load_cases
from polars_seq.stats.pair_sums import panel_products

_MAX_DIMENSIONS = 200
_USUAL_PASSES = 8
# Rounding the distances to float32 leaves eigenvalues of about this share of the first.
_NOISE = 2e-7
AXIS_PRECISION = 1e-7
"""The share of an axis's length to which the eigenvectors' convergence fixes a coordinate."""
_CONVERGED = 1e-8  # A residual's length, relative to the largest eigenvalue.
_SPARE_VECTORS = 6  # Tracking a few more than are wanted saves passes.
_BLOCKS_BEFORE_RESTART = 10
_MAX_PASSES = 500


def mds(
    frame: Frame,
    dimensions: int = 2,
    *,
    distance: str | None = None,
    name: str = "mds",
    sample: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Frame:
    """Add the coordinates of classical (Torgerson) scaling, with weights: ``mds_1``, ``mds_2``...

    Each axis points towards its most extreme case. An axis without a positive eigenvalue is 0.
    Rows of weight 0 are placed on the axes without shaping them.

    Parameters
    ----------
    sample
        Find the axes from this many people, and place everyone on them. ``mds_sampled`` then
        marks the rows whose sequence was drawn.

    Examples
    --------
    >>> people = pl.DataFrame({"id": [1, 2, 3]}).seq.with_matrix([[0, 1, 5], [1, 0, 4], [5, 4, 0]])
    >>> people.seq.mds(1)["mds_1"].round(6).to_list()
    [-2.0, -1.0, 3.0]
    """
    check_free(frame, [name], overwrite=True)  # Only that it is a name.
    names = [f"{name}_{axis + 1}" for axis in range(check_dimensions(dimensions))]
    marker = [] if sample is None else [f"{name}_sampled"]
    check_free(frame, names + marker, overwrite=overwrite)
    cases = load_cases(frame, distance)
    drawn = cases.sample(sample, seed)
    weight = np.bincount(drawn.origin, drawn.weight, len(cases)).astype(np.float64)
    points = mds_points(cases.view, weight, dimensions)
    columns = list(map(cases.per_unit, names, points.T))
    columns += [cases.per_unit(name, weight > 0) for name in marker]
    return add_columns(frame, columns, inputs=cases.inputs, overwrite=overwrite)


def mds_eigenvalues(
    frame: AnyFrame,
    dimensions: int = 5,
    *,
    distance: str | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Return the largest eigenvalues of classical scaling, to choose how many axes to keep.

    Returns ``dimension``, ``eigenvalue``, its ``share`` of the sum of all eigenvalues,
    ``smallest_eigenvalue`` and ``sampled``. Edit distances are not Euclidean, so the smallest is
    negative and the shares can add up to more than 1; axes below its size mean little.
    With `sample`, the eigenvalues are scaled up to estimate everyone's.

    Examples
    --------
    >>> people = pl.DataFrame({"id": [1, 2, 3]}).seq.with_matrix([[0, 1, 5], [1, 0, 4], [5, 4, 0]])
    >>> people.seq.mds_eigenvalues(2)["eigenvalue"].round(6).to_list()
    [14.0, 0.0]
    """
    cases = load_cases(frame, distance).sample(sample, seed)
    scaling = _Scaling(cases.view, cases.weight * cases.scale)
    values, _ = scaling.axes(check_dimensions(dimensions), smallest=True)
    weight = scaling.weight
    total = (weight * scaling.times(weight[:, None])[:, 0]).sum() / (2 * weight.sum())  # The trace.
    return pl.DataFrame(
        {
            "dimension": np.arange(1, dimensions + 1),
            "eigenvalue": values[:-1],
            "share": pl.Series(values[:-1] / (total or np.nan), nan_to_null=True),
            "smallest_eigenvalue": values[-1],
            "sampled": cases.sampled,
        }
    )


def mds_points(view: View, weight: Floats, dimensions: int) -> Floats:
    """Return the coordinates of a view's cases, as cases by dimensions."""
    fitted = np.flatnonzero(weight > 0)
    others = np.flatnonzero(weight == 0)
    points = np.zeros((len(view), dimensions))
    if not len(fitted):
        return points
    scaling = _Scaling(view.subset(fitted), weight[fitted])
    values, vectors = scaling.axes(dimensions)
    axes = vectors * np.sqrt(np.maximum(values, 0)) / np.sqrt(scaling.weight)[:, None]
    # Mirror images tie for the most extreme case, so rounding must not choose between them.
    extreme = np.argmax(
        np.abs(axes) >= (1 - 10 * AXIS_PRECISION) * np.abs(axes).max(axis=0), axis=0
    )
    points[fitted] = axes * np.where(axes[extreme, np.arange(dimensions)] < 0, -1, 1) + 0.0
    if len(others):  # Gower's formula for adding a point.
        loadings = scaling.weight[:, None] * points[fitted] / np.where(values > 0, values, np.inf)
        origin = np.average(scaling.times(loadings), axis=0, weights=scaling.weight)
        reducer = partial(panel_products, np.ascontiguousarray(loadings.T), True)
        products = map_rectangle(reducer, view, others, fitted, description="MDS")
        points[others] = (origin - np.concatenate(products)) / 2
    return points


class _Scaling:
    """The double-centred squared distances of weighted cases, known through their products."""

    def __init__(self, view: View, weight: Floats) -> None:
        self._view = view
        self.weight = weight
        view.require_passes(1, "MDS")
        self._square = view.in_memory()
        if self._square is None:
            view.require_passes(_USUAL_PASSES, "MDS")

    def times(self, columns: Floats) -> Floats:
        """Multiply the squared distances by columns."""
        reducer = partial(panel_products, np.ascontiguousarray(columns.T), True)
        if self._square is None:
            return map_rows(reducer, self._view, description="MDS")
        tasks = [partial(reducer, top, self._square[top:end]) for top, end in panels(self._view)]
        return np.concatenate(run_tasks(tasks, "MDS"))

    def axes(self, dimensions: int, *, smallest: bool = False) -> tuple[Floats, Floats]:
        """Return the largest eigenvalues, then on request the smallest, with their vectors."""
        root = np.sqrt(self.weight)[:, None]
        share = self.weight[:, None] / self.weight.sum()

        def multiply(columns: Floats) -> Floats:
            # The matrix is -W^½ J D² J' W^½ / 2, where J subtracts the weighted mean.
            scaled = root * columns
            products = self.times(scaled - share * scaled.sum(axis=0))
            return np.asarray(-0.5 * root * (products - (share * products).sum(axis=0)))

        n_found = min(dimensions, len(root))
        # On these thin arrays BLAS's threads mostly spin, and take the cores from the passes.
        with threadpool_limits(1, "blas"):
            values, vectors = _extreme_eigenpairs(multiply, len(root), n_found, int(smallest))
        values[np.abs(values) <= _NOISE * np.abs(values).max()] = 0
        padding = [n_found] * (dimensions - n_found)
        return np.insert(values, padding, 0), np.insert(vectors, padding, 0, axis=1)


def check_dimensions(dimensions: int) -> int:
    """Return the number of axes, refusing an implausible one."""
    if whole_number("dimensions", dimensions) > _MAX_DIMENSIONS:
        raise SeqError(f"dimensions={dimensions} is above the limit of {_MAX_DIMENSIONS}.")
    return int(dimensions)


def _extreme_eigenpairs(
    multiply: Callable[[Floats], Floats], n: int, n_largest: int, n_smallest: int
) -> tuple[Floats, Floats]:
    """Return the largest eigenvalues, then the smallest, with unit eigenvectors as columns.

    This is block Lanczos with thick restarts. Each product costs a whole pass, and SciPy's `eigsh`
    multiplies one vector at a time, which takes several times as many.
    """
    top = n_largest + _SPARE_VECTORS
    bottom = n_smallest + _SPARE_VECTORS // 2 if n_smallest else 0
    room = _BLOCKS_BEFORE_RESTART * (top + bottom)
    fresh = np.eye(n) if n <= 2 * room else random_generator(0).normal(size=(n, top + bottom))
    basis = image = np.empty((n, 0))
    for _ in range(_MAX_PASSES):
        fresh = _orthonormal(fresh, basis)
        basis = np.hstack([basis, fresh])
        image = np.hstack([image, multiply(fresh)])
        values, rotation = np.linalg.eigh(basis.T @ image)
        wanted = _ends(n_largest, n_smallest)
        if len(values) == n:
            return values[wanted], basis @ rotation[:, wanted]
        tracked = _ends(top, bottom)
        vectors = basis @ rotation[:, tracked]
        residuals = image @ rotation[:, tracked] - vectors * values[tracked]
        unsettled = np.linalg.norm(residuals, axis=0) > _CONVERGED * np.abs(values).max()
        if not unsettled[np.isin(tracked, wanted)].any():
            return values[wanted], basis @ rotation[:, wanted]
        fresh = residuals[:, unsettled]
        if len(values) >= room:
            kept = rotation[:, _ends(3 * top, 3 * bottom)]
            basis = basis @ kept
            image = image @ kept
    raise SeqError("The axes did not settle: their eigenvalues almost tie. Ask for fewer.")


def _ends(n_largest: int, n_smallest: int) -> list[int]:
    """Return positions among eigenvalues in increasing order."""
    return [*range(-1, -n_largest - 1, -1), *range(n_smallest)]


def _orthonormal(columns: Floats, basis: Floats) -> Floats:
    for _ in range(2):  # The second round removes what rounding left of the basis.
        columns = np.linalg.qr(columns - basis @ (basis.T @ columns))[0]
    return columns
