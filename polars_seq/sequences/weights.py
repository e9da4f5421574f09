"""Case weights, which live in a column so that no step can forget them."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.columns.lineage import derived_from
from polars_seq.core.columns.stacks import IMPUTATION, n_imputations, stack_refusal
from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import col, name_rows, read_columns, schema_of, without
from polars_seq.core.typing import AnyFrame, Array, Floats, Frame

Kind = Literal["sampling", "frequency"]
WEIGHT_COLUMNS: dict[Kind, str] = {"sampling": "seq_weight", "frequency": "seq_count"}


def weighted(
    frame: Frame, column: str | None, *, kind: Kind = "sampling", overwrite: bool = False
) -> Frame:
    """Weight the rows in every later step, by adding ``seq_weight`` or ``seq_count``.

    Parameters
    ----------
    column
        Finite, non-negative numbers. None takes the weights off.
    kind
        ``"sampling"`` weights are scaled to mean 1, so their unit never matters.
        ``"frequency"`` weights equal repeated rows.
    overwrite
        Replace other weights, and drop what was derived from them.

    Examples
    --------
    >>> pl.DataFrame({"w": [1, 3]}).seq.weighted("w", kind="frequency")["seq_count"].to_list()
    [1.0, 3.0]
    """
    check_choice("kind", kind, WEIGHT_COLUMNS)
    present = [name for name in WEIGHT_COLUMNS.values() if name in schema_of(frame)]
    if column is None:
        return frame.drop(present)
    checked_weights(read_columns(frame, [column]).to_series(), frame)
    if present and not overwrite:
        raise SeqError(
            f"The frame is already weighted, by {listing(present)}. Pass overwrite=True to "
            "replace the weights and drop what was derived from them."
        )
    target = WEIGHT_COLUMNS[kind]
    stale = (derived_from(frame, present) | set(present)) - {target}
    return without(frame.with_columns(col(column).cast(pl.Float64).alias(target)), stale)


def weight_columns(frame: AnyFrame) -> list[str]:
    """Return what `read_weights` needs: any weight column, then in a stack `IMPUTATION`."""
    present = [name for name in WEIGHT_COLUMNS.values() if name in schema_of(frame)]
    if len(present) > 1:
        raise SeqError(f"The frame has both {listing(present)}. Drop one kind of weights.")
    return present if n_imputations(frame) == 1 else [*present, IMPUTATION]


@dataclass(frozen=True)
class Weights:
    """The weight of each analysed row: all 1 if `kind` is None, and of mean 1 if sampling.

    In a stack of imputations, each of a person's `copies` has that share of their weight.
    """

    values: Floats
    kind: Kind | None
    copies: int = field(default=1, kw_only=True)

    @property
    def people(self) -> Floats:
        """How many people each row stands for: its frequency weight, or else 1."""
        if self.kind == "frequency":
            return self.values
        return np.full(len(self.values), 1 / self.copies)

    @property
    def per_person(self) -> Floats:
        """The weight of one of a row's people: its sampling weight, or else 1."""
        return self.values * self.copies if self.kind == "sampling" else np.ones(len(self.values))

    def require_whole(self, purpose: str) -> None:
        """Refuse fractional frequency weights, in a method that counts or permutes people."""
        if self.copies > 1:
            raise stack_refusal(purpose)
        fractions = self.people[self.people % 1 != 0]
        if len(fractions):
            raise SeqError(
                f"{purpose} counts people, but 'seq_count' has fractions such as "
                f"{listing(fractions.tolist(), 3)}. Use weighted(kind='sampling') for those."
            )


def read_weights(table: pl.DataFrame, analysed: Array | None = None) -> Weights:
    """Return the weights of the rows that a Boolean mask keeps (by default, of all rows)."""
    rows = slice(None) if analysed is None else analysed
    names = [name for name in weight_columns(table) if name != IMPUTATION]
    copies = n_imputations(table)
    if not names:
        n_rows = table.height if analysed is None else np.count_nonzero(analysed)
        return Weights(np.full(n_rows, 1 / copies), None, copies=copies)
    values = checked_weights(table.get_column(names[0]), table)[rows]
    if len(values) and not values.any():
        raise SeqError(f"Every analysed row has weight 0 in {names[0]!r}. Keep a weighted row.")
    if names[0] == WEIGHT_COLUMNS["frequency"]:
        return Weights(values / copies, "frequency", copies=copies)
    mean = np.sort(values).mean() if len(values) else 1.0
    return Weights(values / mean / copies, "sampling", copies=copies)


def checked_weights(column: pl.Series, frame: AnyFrame) -> Floats:
    """Return weights as floats, naming the rows of `frame` in which they are invalid."""
    if not (column.dtype.is_numeric() or column.dtype in (pl.String, pl.Null)):
        raise SeqError(f"Weights must be numbers, but {column.name!r} has type {column.dtype}.")
    values = column.cast(pl.Float64, strict=False).to_numpy(writable=True)
    if not (np.isfinite(values) & (values >= 0)).all():
        number = col(column.name).cast(pl.Float64, strict=False)
        invalid = ~(number.is_finite() & (number >= 0)).fill_null(False)
        raise SeqError(
            f"Weights in {column.name!r} are negative, missing or not finite numbers in "
            f"{name_rows(frame, column.name, invalid)}. Correct them, or filter those rows out."
        )
    return values
