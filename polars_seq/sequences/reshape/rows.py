"""Between one row for a person and several: what the `to_` methods share."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import id_column, schema_of
from polars_seq.core.typing import Frame, Integers
from polars_seq.sequences.columns import with_time_axis
from polars_seq.sequences.reshape.grids import without


def ready_for_rows(frame: Frame, sequence: str, names: Sequence[str]) -> Frame:
    """Check that new columns' names are free, and number the people if they have no id."""
    others = set(schema_of(frame)).difference(with_time_axis(frame, sequence))
    if taken := [name for name in names if name in others or names.count(name) > 1]:
        raise SeqError(
            f"The new columns need their own names, but {listing(taken)} is taken. Pass another "
            "name, or rename the frame's column."
        )
    return frame if id_column(frame) else frame.with_row_index("id", offset=1)


def unnested(frame: Frame, sequence: str, names: Sequence[str]) -> Frame:
    """Replace a sequence column by a row for each item of some lists; none gives a row of nulls."""
    rows = without(frame, [name for name in with_time_axis(frame, sequence) if name not in names])
    return rows.explode(pl.selectors.by_name(names), empty_as_null=True, keep_nulls=True)


def listed_by_person(
    columns: dict[str, pl.Series], person: Integers, n_people: int
) -> pl.DataFrame:
    """Gather items, which come in the order of their people, into a row of lists for each."""
    lists = (
        pl.DataFrame(columns)
        .group_by(pl.Series(" person", person).set_sorted(), maintain_order=True)
        .all()
    )
    has_items = np.bincount(person, minlength=n_people) > 0
    place = pl.Series(np.cumsum(has_items) - 1).set(pl.Series(~has_items), None)
    return lists.drop(" person").select(pl.all().gather(place))
