"""Whether a recipe read from a file fits together. Kernels do not check their indices."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from polars_seq.core.typing import Array

if TYPE_CHECKING:
    from polars_seq.measures.recipes.recipe import Recipe


def is_sound(recipe: Recipe) -> bool:
    """Tell whether every array has its shape, and every index points into its table."""
    try:
        return all(
            check(recipe) for check in (_has_numbers, _sequences_fit, _costs_fit, _parts_fit)
        )
    except (KeyError, IndexError, TypeError, ValueError):  # An array is absent or misshapen.
        return False


def _within(indices: Array, stop: int | Array) -> bool:
    return indices.dtype.kind in "iu" and bool(((indices >= 0) & (indices < stop)).all())


def _has_numbers(recipe: Recipe) -> bool:
    arrays = recipe.arrays
    is_square = recipe.engine != "given" or arrays["values"].shape == (recipe.size, recipe.size)
    return is_square and all(array.dtype.kind in "biuf" for array in arrays.values())


def _sequences_fit(recipe: Recipe) -> bool:
    arrays = recipe.arrays
    if "lengths" in arrays and arrays["lengths"].shape != (recipe.size,):
        return False
    for prefix in ("", "probe_"):
        if (codes := arrays.get(f"{prefix}codes")) is not None:
            lengths = arrays[f"{prefix}lengths"]
            (n, width) = codes.shape
            if lengths.shape != (n,) or not _within(lengths, width + 1) or codes.dtype.kind != "u":
                return False
            if codes.size and int(codes.max()) >= max(_n_codes(recipe), not lengths.any()):
                return False
    return "windows" not in arrays or (
        _within(arrays["windows"], arrays["codes"].shape[1] + 1)
        and arrays["windows"].shape == (len(arrays["weights"]), 2)
    )


def _n_codes(recipe: Recipe) -> float:
    """Return the size of the table that the codes point into."""
    for name, axis in (("tokens", 0), ("substitution_0", -1), ("weights", -1), ("proximities", 0)):
        if name in recipe.arrays:
            return int(recipe.arrays[name].shape[axis])
    return np.inf


def _costs_fit(recipe: Recipe) -> bool:
    arrays = recipe.arrays
    tables = [a for name, a in arrays.items() if name.startswith(("substitution_", "proximities"))]
    if any(table.shape[-1] != table.shape[-2] for table in tables):
        return False
    if recipe.engine == "ham" and tables[0].ndim == 3:  # Costs for each period.
        return len(tables[0]) == 1 or len(tables[0]) >= arrays["lengths"].max(initial=0)
    return "tokens" not in arrays or all(
        _within(states, len(arrays[f"indel_{domain}"]))
        and len(arrays[f"indel_{domain}"]) == len(arrays[f"substitution_{domain}"])
        for domain, states in enumerate(arrays["tokens"].T)
    )


def _parts_fit(recipe: Recipe) -> bool:
    sizes = np.array([part.size for part in recipe.parts])
    if recipe.engine in ("normalised", "joint") and sizes[0] != recipe.size:
        return False
    if recipe.engine not in ("summed", "joint"):
        return True
    rows = recipe.arrays["rows"]
    by_domain = sizes[recipe.engine == "joint" :].reshape(-1, rows.shape[1])
    return len(rows) == recipe.size and _within(rows, by_domain.min(axis=0))
