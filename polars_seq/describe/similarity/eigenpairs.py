"""A few eigenpairs of a symmetric matrix for which each product costs a whole pass.

This is block Lanczos with thick restarts. SciPy's `eigsh` multiplies one vector at a time, which
takes several times as many passes.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from polars_seq.core.arguments import random_generator
from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Floats

_CONVERGED = 1e-8  # A residual's length, relative to the largest eigenvalue.
_SPARE_VECTORS = 6  # Tracking a few more than are wanted saves passes.
_BLOCKS_BEFORE_RESTART = 10
_MAX_PASSES = 500


def extreme_eigenpairs(
    multiply: Callable[[Floats], Floats], n: int, n_largest: int, n_smallest: int
) -> tuple[Floats, Floats]:
    """Return the largest eigenvalues, then the smallest, with unit eigenvectors as columns."""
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
