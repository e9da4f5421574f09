"""A matrix's recipe, its checks, and the table of the engines that turn a recipe into distances.

Only `measures` knows a recipe's keys. Saved studies hold them, so none ever changes its meaning.
"""

from __future__ import annotations

import hashlib
import json
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Array, Integers
from polars_seq.sequences.encoding import Sequences

ENGINES = {
    "custom": "custom:CustomEngine",
    "edit": "edit_measures:EditEngine",
    "given": "recipes.recipe:GivenEngine",
    "ham": "hamming:HammingEngine",
    "joint": "recipes.joint:joint_engine",
    "normalised": "normalising:NormalisedEngine",
    "observed": "observed:ObservedEngine",
    "om": "optimal_matching:OmEngine",
    "omstran": "transition_matching:transition_engine",
    "prefix": "prefixes:PrefixEngine",
    "shares": "state_shares:SharesEngine",
    "subsequences": "subsequences:SubsequenceEngine",
    "summed": "recipes.joint:SummedEngine",
}
# The arrays that have an item for each row. All others hold costs or parameters.
_BY_ROW = ("codes", "lengths", "rows", "weight")

SquareOf = Callable[["Recipe", Integers, Any], Array]
"""Returns the distances among some rows of a recipe, in a NumPy type."""


class Engine(Protocol):
    """Computes any block of one matrix. It is shared by threads, so it keeps no working state."""

    seconds_per_pair: float
    """A rough cost on one core, for sizing tasks and for estimates."""

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        """Write the distances of `rows` by `columns`, both strictly increasing, into `out`.

        `out` is contiguous, float32 or float64. A value must depend on its pair alone, and not
        on their order. With `upper`, cells whose row is above their column may be left unset.
        """


def row_costs(engine: Engine) -> Array | None:
    """Return how dear each sequence is as a row of `Engine.fill`, for an engine that tells."""
    return getattr(engine, "row_costs", None)


def rows_needed(rows: Integers, columns: Integers, upper: bool) -> Integers:
    """Return how many of the first rows `Engine.fill` must compute for each column."""
    return np.searchsorted(rows, columns, "right") if upper else np.full(len(columns), len(rows))


def fill_in_pieces(
    fill: Callable[[Integers, Integers, Array, bool], None],
    shape: tuple[int, int],
    rows: Integers,
    columns: Integers,
    out: Array,
    upper: bool,
) -> None:
    """Do what `Engine.fill` does, by calling `fill` on blocks of at most this shape."""
    height, width = shape
    for left in range(0, len(columns), width):
        targets = columns[left : left + width]
        for top in range(0, int(rows_needed(rows, targets[-1:], upper)[0]), height):
            piece = out[top : top + height, left : left + width]
            block = np.ascontiguousarray(piece)
            fill(rows[top : top + height], targets, block, upper)
            if block is not piece:
                piece[:] = block


def lane_order(
    lengths: Integers, rows: Integers, columns: Integers, upper: bool
) -> tuple[Integers, Integers]:
    """Order columns so that lanes have like lengths, and say how many rows each of them needs."""
    places = np.argsort(lengths[columns], kind="stable")
    return places, rows_needed(rows, columns[places], upper)


def _computed_square(recipe: Recipe, rows: Integers, dtype: Any) -> Array:
    square = np.zeros((len(rows), len(rows)), dtype=dtype)
    recipe.build().fill(rows, rows, square)
    return square


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that a matrix depends on: distinct sequences and resolved parameters, as plain data."""

    engine: str
    """A key of `ENGINES`."""
    size: int
    arrays: Mapping[str, Array] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Anything that JSON can hold."""
    parts: tuple[Recipe, ...] = ()
    """The recipes that this one is built on."""

    @classmethod
    def of(
        cls, engine: str, sequences: Sequences, arrays: Mapping[str, Array], **settings: Any
    ) -> Recipe:
        """Describe a measure on distinct sequences, given its tables and its other parameters."""
        by_row = {"codes": sequences.codes, "lengths": sequences.lengths}
        return cls(engine, len(sequences), {**by_row, **arrays}, settings)

    @classmethod
    def given(cls, values: Array) -> Recipe:
        """Describe a square array of distances that were computed elsewhere."""
        return cls("given", len(values), {"values": values})

    @cached_property
    def id(self) -> str:
        """A hash of the whole recipe, so that equal recipes share one matrix."""
        shapes = {name: [array.dtype.str, array.shape] for name, array in self.arrays.items()}
        header = [self.engine, self.size, shapes, self.settings, [part.id for part in self.parts]]
        digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
        for name in sorted(self.arrays):
            digest.update(np.ascontiguousarray(self.arrays[name]).data)
        return digest.hexdigest()[:32]

    @cached_property
    def n_bytes(self) -> int:
        """The size of the arrays, with those of the parts."""
        own = sum(array.nbytes for array in self.arrays.values())
        return own + sum(part.n_bytes for part in self.parts)

    def build(self) -> Engine:
        """Return the engine that computes this recipe's blocks."""
        if self.engine not in ENGINES:
            raise SeqError(f"The distance engine {self.engine!r} is not known. Upgrade polars_seq.")
        engine: Engine = pkgutil.resolve_name(f"polars_seq.measures.{ENGINES[self.engine]}")(self)
        return engine

    def validate(self) -> None:
        """Refuse arrays that do not fit together, as a file's may: kernels check no index."""
        if not is_sound(self):
            raise SeqError(f"the arrays of recipe {self.id} do not fit together")

    def require_same_function(self) -> None:
        """Refuse a user's measure whose name stands for another function by now, or for none."""
        if self.engine == "custom":  # Without its token, the engine takes the latest and probes it.
            replace(self, settings={**self.settings, "token": ""}).build()

    @property
    def is_given(self) -> bool:
        return self.engine == "given"

    @property
    def is_joint(self) -> bool:
        return self.engine == "joint"

    @property
    def is_plain_om(self) -> bool:
        return self.engine == "om"

    @property
    def is_over_observed_periods(self) -> bool:
        return self.engine == "observed"

    @property
    def edit_costs(self) -> tuple[Array, Array] | None:
        """The substitution and indel costs of the codes, if this is OM in one domain."""
        if not self.is_plain_om or self.arrays["tokens"].shape[1] > 1:
            return None
        states = self.arrays["tokens"][:, 0]
        return self.arrays["substitution_0"][np.ix_(states, states)], self.arrays["indel_0"][states]

    @property
    def norm(self) -> str | None:
        return self.settings["norm"] if self.engine == "normalised" else None

    @property
    def unnormalised(self) -> Recipe:
        return self.parts[0] if self.engine == "normalised" else self

    @property
    def sequences(self) -> tuple[Array, Integers] | None:
        """The padded codes and the lengths, if this measures one set of sequences."""
        arrays = self.unnormalised.arrays
        return (arrays["codes"], arrays["lengths"]) if "codes" in arrays else None

    @property
    def compares_periods(self) -> bool:
        return "first_period" in self.settings

    @property
    def first_period(self) -> str | None:
        """The period in which compared sequences start, if they have a time axis."""
        return self.settings.get("first_period")

    def starting_in(self, first_period: str | None) -> Recipe:
        """Record that this compares period with period, and from which on."""
        return replace(self, settings={**self.settings, "first_period": first_period})

    def with_sequences(self, codes: Array, lengths: Integers) -> Recipe:
        """Put other sequences in the place of `sequences`, keeping costs and parameters."""
        new = {"codes": codes, "lengths": lengths}
        arrays = {name: new.get(name, array) for name, array in self.arrays.items()}
        parts = tuple(part.with_sequences(codes, lengths) for part in self.parts)
        return replace(self, size=len(lengths), arrays=arrays, parts=parts)

    def take(self, rows: Integers, square_of: SquareOf = _computed_square) -> Recipe:
        """Keep some rows, given in increasing order, and of the parts what those need.

        Costs stay, and so does the width of the codes, which sets the fixed-point scale. A recipe
        that holds distances gets them from `square_of`, which may have them stored.
        """
        needed = [rows]
        places = []
        if "rows" in self.arrays:  # Each row's place in each domain.
            domains = [np.unique(own, return_inverse=True) for own in self.arrays["rows"][rows].T]
            needed = [used for used, _ in domains]
            places = [place for _, place in domains]
        if self.is_joint:  # The combined distance, the domains, and maybe their channels.
            needed = [rows, *needed, *needed]
        pairs = zip(self.parts, needed, strict=False)
        parts = tuple(part.take(own, square_of) for part, own in pairs)
        if len(rows) == self.size and parts == self.parts:
            return self
        arrays = {name: a[rows] if name in _BY_ROW else a for name, a in self.arrays.items()}
        if places:
            arrays["rows"] = np.column_stack(places)
        if self.is_given:
            arrays["values"] = square_of(self, rows, arrays["values"].dtype)
        if self.engine == "custom":  # The sequences by which its function is known again.
            n_probes = min(len(arrays["probe_lengths"]), len(rows))
            probes = np.linspace(0, len(rows) - 1, n_probes, dtype=int)
            distances = square_of(self, rows[probes], np.float32)
            arrays["probe_codes"] = arrays["codes"][probes]
            arrays["probe_lengths"] = arrays["lengths"][probes]
            arrays["probe_distances"] = np.triu(distances).astype(np.float64)
        return replace(self, size=len(rows), arrays=arrays, parts=parts)


@dataclass(frozen=True)
class Measured:
    """A recipe over the distinct sequences, and whether it was estimated from weighted data."""

    recipe: Recipe
    estimated: bool = False


class GivenEngine:
    """Reads blocks from a user's own matrix, which the recipe holds."""

    seconds_per_pair = 3e-9

    def __init__(self, recipe: Recipe) -> None:
        self._values = recipe.arrays["values"]

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        out[:] = self._values[np.ix_(rows, columns)]


def is_sound(recipe: Recipe) -> bool:
    """Tell whether every array has its shape, and every index points into its table."""
    checks = _has_numbers, _sequences_fit, _costs_fit, _parts_fit
    try:
        return all(check(recipe) for check in checks)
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
            n, width = codes.shape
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
    if recipe.engine == "observed":
        return tables[0].ndim == 2 and np.shape(arrays.get("indel_0", tables[0][0])) == (
            len(tables[0]),
        )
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
