"""Weighted cross-tabulation of two columns."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import read_columns
from polars_seq.core.groups import Groups, group_sums, groups_of
from polars_seq.core.typing import AnyFrame, Floats
from polars_seq.sequences.weights import read_weights, weight_columns

Nulls = Literal["keep", "drop"]
_MAX_CELLS = 10_000_000
_RESULTS = ("n", "weight", "row_share", "column_share")


@dataclass(frozen=True)
class CrossTable:
    """The total weight (`counts`) and the people of each pair of levels, as rows by columns."""

    rows: pl.Series
    columns: pl.Series
    counts: Floats
    people: Floats

    def tidy(self, rows: str, columns: str) -> pl.DataFrame:
        """Return a row for each cell, with the levels under these two names, and the shares."""
        row, column = np.indices(self.counts.shape).reshape(2, -1)
        counts = self.counts.ravel()
        with np.errstate(invalid="ignore"):
            shares = counts / self.counts.sum(1)[row], counts / self.counts.sum(0)[column]
        results = zip(_RESULTS, [self.people.ravel(), counts, *shares], strict=True)
        return pl.DataFrame(
            [
                self.rows.gather(row).alias(rows),
                self.columns.gather(column).alias(columns),
                *(pl.Series(name, values, nan_to_null=True) for name, values in results),
            ]
        )


def cross_table(table: pl.DataFrame, rows: Groups, columns: Groups) -> CrossTable:
    """Cross two groupings of a table's rows, with its weights, leaving out rows with a null."""
    n_cells = len(rows) * len(columns)
    if n_cells > _MAX_CELLS:
        raise SeqError(
            f"{rows.levels.name!r} has {len(rows):,} values and {columns.levels.name!r} has "
            f"{len(columns):,}: too many to cross. Bin amounts first, with polars's qcut()."
        )
    known = (rows.codes >= 0) & (columns.codes >= 0)
    cell = rows.codes[known] * len(columns) + columns.codes[known]
    weights = read_weights(table, known)
    counts = group_sums(cell, weights.values, n_cells).reshape(len(rows), len(columns))
    people = group_sums(cell, weights.people, n_cells).reshape(counts.shape)
    return CrossTable(rows.levels, columns.levels, counts, people)


def read_cross_table(frame: AnyFrame, rows: str, columns: str, nulls: Nulls) -> CrossTable:
    """Cross two columns of a frame. A null that is kept is the last level."""
    check_choice("nulls", nulls, ("keep", "drop"))
    table = read_columns(frame, [rows, columns, *weight_columns(frame)])
    groups = [groups_of(table.get_column(name)) for name in (rows, columns)]
    if nulls == "keep":
        groups = [each.with_null_level() for each in groups]
    return cross_table(table, *groups)


def crosstab(
    frame: AnyFrame,
    rows: str,
    *,
    columns: str = "cluster",
    wide: bool = False,
    nulls: Nulls = "keep",
) -> pl.DataFrame:
    """Cross-tabulate two columns, with weights.

    Returns a row for each pair of values, empty pairs included: the two columns, then ``n``
    (people), their ``weight``, and its ``row_share`` and ``column_share``.

    Parameters
    ----------
    wide
        Return ``weight`` alone, in a column for each value of `columns`.
    nulls
        ``"keep"`` counts a null as the last value, whose wide column is ``null``. ``"drop"`` leaves
        out the rows with a null in either column.

    Examples
    --------
    >>> people = pl.DataFrame({"sex": ["f", "f", "m"], "cluster": [1, 2, 2]})
    >>> people.seq.crosstab("sex").select("sex", "cluster", "n").rows()
    [('f', 1, 1.0), ('f', 2, 1.0), ('m', 1, 0.0), ('m', 2, 1.0)]
    >>> people.seq.crosstab("sex", wide=True).rows()
    [('f', 1.0, 1.0), ('m', 0.0, 1.0)]
    """
    table = read_cross_table(frame, rows, columns, nulls)
    labels = table.columns.cast(pl.String).fill_null("null").to_list()
    names = [rows, *labels] if wide else [rows, columns, *_RESULTS]
    if len(set(names)) < len(names):
        twice = sorted({name for name in names if names.count(name) > 1})
        raise SeqError(
            f"The table would have two columns named {listing(twice)}. Cross two different "
            "columns, or rename one."
        )
    if not wide:
        return table.tidy(rows, columns)
    return pl.DataFrame([table.rows, *map(pl.Series, labels, table.counts.T)])
