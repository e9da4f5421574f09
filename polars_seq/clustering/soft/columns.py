"""Membership columns, whichever method wrote them: finding, reading and adding them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_seq.clustering.judging.missingness import warn_if_following_missingness
from polars_seq.clustering.labels import numbered_by_size
from polars_seq.core.columns.adding import add_columns
from polars_seq.core.errors import SeqError, listing, warn
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame, Floats, Frame, Integers
from polars_seq.stats.cases import Cases

NOISE = "noise"
# A file may hold memberships to two decimals.
_ROUNDING = 0.005
# Memberships are found to 1e-8, so ones that agree to this many decimals are tied.
_TIED_DECIMALS = 6
# Two clusters coincide if their memberships differ by less than this share of their sum.
_COINCIDING = 0.02


def numbered_columns(frame: AnyFrame, stem: str) -> list[str]:
    """Return the columns ``{stem}_1``, ``{stem}_2``... in order, and last ``{stem}_noise``."""
    schema = schema_of(frame)
    pattern = re.compile(rf"{re.escape(stem)}_[0-9]+")
    names = sorted(filter(pattern.fullmatch, schema), key=lambda name: int(name[len(stem) + 1 :]))
    return [*names, f"{stem}_{NOISE}"] if names and f"{stem}_{NOISE}" in schema else names


@dataclass(frozen=True)
class MembershipColumns:
    """The columns that share out each person among the clusters."""

    stem: str
    names: list[str]

    @property
    def has_noise(self) -> bool:
        return self.names[-1] == f"{self.stem}_{NOISE}"

    @property
    def k(self) -> int:
        """The number of clusters, without that of noise."""
        return len(self.names) - self.has_noise

    @property
    def labels(self) -> pl.Series:
        """The clusters' numbers; as text if the last is noise."""
        labels = pl.Series(self.stem, [name[len(self.stem) + 1 :] for name in self.names])
        return labels if self.has_noise else labels.cast(pl.Int64)

    def read(self, table: pl.DataFrame) -> Floats:
        """Return checked memberships, as clusters by rows. A row with a null is all NaN."""
        shares = np.array([table[name].cast(pl.Float64).to_numpy() for name in self.names])
        totals = shares.sum(axis=0)
        is_wrong = (shares < 0).any(axis=0) | (np.abs(totals - 1) > _ROUNDING * len(shares))
        if is_wrong.any():
            row = int(is_wrong.argmax())
            raise SeqError(
                f"Memberships are 0 or more and add up to 1, but in row {row} "
                f"{listing(self.names)} are {listing(shares[:, row].round(3).tolist())}. Keep "
                "all the columns of one clustering, and no others of that name."
            )
        if np.isnan(totals).all():
            raise SeqError(f"No row has a value in each of {listing(self.names)}.")
        return np.asarray(shares / totals)


def membership_columns(frame: AnyFrame, stem: str) -> MembershipColumns:
    """Find the memberships that an argument names by the start of their names."""
    if not isinstance(stem, str):
        raise SeqError(
            f"membership is the start of the columns' names, such as 'membership', not {stem!r}."
        )
    names = numbered_columns(frame, stem)
    if not names:
        raise SeqError(
            f"The frame has no columns '{stem}_1', '{stem}_2' and so on. Call fanny() or "
            "fuzzy_clara() first, or give the start of their names, such as 'membership'."
        )
    schema = schema_of(frame)
    if others := [name for name in names if not schema[name].is_numeric()]:
        raise SeqError(f"Memberships are numbers, but {listing(others)} are not. Cast them.")
    return MembershipColumns(stem, names)


def stem_of(prefix: str, word: str = "membership") -> str:
    """Return the start of the names of numbered result columns."""
    if not isinstance(prefix, str):
        raise SeqError(f"prefix must be text, such as 'fuzzy_', not {prefix!r}.")
    return prefix + word


def numbered_names(stem: str, k: int, *, noise: bool = False) -> list[str]:
    """Return the names of the columns of k clusters."""
    return [f"{stem}_{label}" for label in [*range(1, k + 1), *([NOISE] if noise else [])]]


def add_soft_clusters(
    frame: Frame, cases: Cases, shares: Floats, k: int, name: str, stem: str, *, overwrite: bool
) -> Frame:
    """Add each unit's main cluster and its memberships, of which a row past k is noise."""
    names = numbered_names(stem, k, noise=len(shares) > k)
    if name in names:
        raise SeqError(f"name={name!r} is that of a membership column. Choose another.")
    real = shares[:k]
    highest = np.maximum(real.max(axis=0), np.finfo(float).tiny)
    codes = (real / highest).round(_TIED_DECIMALS).argmax(axis=0)
    # A weightless member for each cluster gives a number also to one that is nobody's main one.
    numbers = numbered_by_size(np.append(codes, np.arange(k)), np.append(cases.weight, np.zeros(k)))
    order: Integers = np.argsort(numbers[-k:])
    _warn_if_coinciding(real[order], cases.weight)
    warn_if_following_missingness(cases, codes, "The clusters")
    clusters = cases.per_unit(name, numbers[:-k])
    columns: Iterator[pl.Series] = map(
        cases.per_unit, names, shares[[*order, *range(k, len(shares))]]
    )
    return add_columns(
        frame, [clusters, *columns], inputs=cases.inputs, overwrite=overwrite, kind="clusters"
    )


def _warn_if_coinciding(shares: Floats, weight: Floats) -> None:
    sizes = shares @ weight
    pairs = []
    for first in range(len(shares)):
        gaps = np.abs(shares[first + 1 :] - shares[first]) @ weight
        alike = np.flatnonzero(gaps < _COINCIDING * (sizes[first + 1 :] + sizes[first]))
        pairs += [f"{first + 1} and {first + later + 2}" for later in alike]
    if pairs:
        warn(
            f"Clusters {listing(pairs, 4, quote=False)} coincide: people belong to both alike, so "
            f"there are fewer than {len(shares)} distinct clusters, and the choice between them is "
            "arbitrary. Choose a smaller k, or an m nearer to 1."
        )
