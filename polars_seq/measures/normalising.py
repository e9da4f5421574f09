"""Normalisations, which scale a distance by the lengths of its two sequences."""

import numpy as np

from polars_seq.core.errors import SeqError, check_choice
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.kernels.fixed_point import out_of_range
from polars_seq.measures.recipes.recipe import Recipe, row_costs

NORMS = ("maxlength", "gmean", "maxdist", "yujianbo")
_MAXLENGTH, _GMEAN, _MAXDIST, _YUJIANBO = range(len(NORMS))


def resolve_norm(norm: str | None, auto: str) -> str | None:
    """Return a normalisation's name in lower case; `auto` is the measure's usual one."""
    name = norm.lower() if isinstance(norm, str) else norm
    check_choice("norm", name, (None, "none", "auto", *NORMS))
    return {"none": None, "auto": auto}.get(name or "none", name)


def normalised(
    raw: Recipe,
    norm: str | None,
    *,
    per_gap: float,
    per_match: float,
    per_position: float | None = None,
    trimmed: int = 0,
) -> Recipe:
    """Wrap a recipe in a normalisation, if there is one.

    Two sequences are at most `per_match` apart for each position that they share, and `per_gap`
    for each position by which one is longer. `per_position` is the size of a position, by default
    `per_gap`. The measure leaves out `trimmed` positions of each sequence.
    """
    if norm is None:
        return raw
    settings = {
        "norm": norm,
        "per_gap": float(per_gap),
        "per_match": float(per_match),
        "per_position": float(per_gap if per_position is None else per_position),
        "trimmed": trimmed,
    }
    return Recipe("normalised", raw.size, {"lengths": raw.arrays["lengths"]}, settings, (raw,))


def normalised_om(
    raw: Recipe, norm: str | None, indel: float, substitution: float, trimmed: int = 0
) -> Recipe:
    """Normalise an OM recipe, given its largest indel and substitution costs."""
    per_match = 2 * indel if norm == "yujianbo" else min(substitution, 2 * indel)
    return normalised(raw, norm, per_gap=indel, per_match=per_match, trimmed=trimmed)


class NormalisedEngine:
    """Normalises another engine's distances before they are rounded, so that ties stay ties."""

    def __init__(self, recipe: Recipe) -> None:
        self._raw = recipe.parts[0].build()
        settings = recipe.settings
        self._lengths = np.maximum(recipe.arrays["lengths"] - settings["trimmed"], 0.0)
        costs = settings["per_gap"], settings["per_match"], settings["per_position"]
        self._rule = (NORMS.index(settings["norm"]), *costs)
        self.seconds_per_pair = self._raw.seconds_per_pair + 2e-9

    @property
    def row_costs(self) -> Array | None:
        return row_costs(self._raw)

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        raw = np.zeros(out.shape)
        self._raw.fill(rows, columns, raw, upper)
        _normalise(raw, self._lengths[rows], self._lengths[columns], *self._rule)
        if self._rule[0] == _GMEAN and raw.min(initial=0) < 0:
            raise SeqError(
                "norm='gmean' makes some of these distances negative, since a difference in "
                "length costs less than it assumes. Use norm='yujianbo' or 'maxlength'."
            )
        try:
            with np.errstate(over="raise", under="raise"):
                out[:] = raw
        except FloatingPointError:
            raise out_of_range("the norm takes some outside that range") from None


@kernel
def _normalise(
    block: Floats,
    row_lengths: Floats,
    column_lengths: Floats,
    norm: int,
    per_gap: float,
    per_match: float,
    per_position: float,
) -> None:
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            distance = block[i, j]
            if distance == 0:
                continue
            shorter = min(row_lengths[i], column_lengths[j])
            longer = max(row_lengths[i], column_lengths[j])
            bound = (longer - shorter) * per_gap + shorter * per_match
            if norm == _MAXLENGTH:
                block[i, j] = distance / (longer * per_position)
            elif norm == _GMEAN:
                # 1 - similarity / geometric mean of the sizes; similarity = (bound - distance) / 2.
                size = 2 * per_position * np.sqrt(shorter * longer)
                block[i, j] = (size - bound + distance) / size if shorter > 0 else 1.0
            elif norm == _MAXDIST:
                block[i, j] = distance / bound
            else:
                block[i, j] = 2 * distance / (distance + bound)
