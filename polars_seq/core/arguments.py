"""Checks of the arguments that the analyses of clusters share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import column_names
from polars_seq.core.typing import AnyFrame, Columns


def one_column(frame: AnyFrame, parameter: str, given: Columns) -> str:
    """Return the one column that a name, a list or a selector stands for."""
    names = column_names(frame, given)
    if len(names) > 1:
        raise SeqError(
            f"{parameter} must be one column, not {listing(names)}. Choose one, or combine them "
            "with pl.concat_str() first."
        )
    return names[0]


def listed(parameter: str, values: Any) -> list[Any]:
    """Return one value or several as a list without repeats."""
    several = isinstance(values, Iterable) and not isinstance(values, str)
    distinct: list[Any] = []
    for value in values if several else [values]:
        if value not in distinct:
            distinct.append(value)
    if not distinct:
        raise SeqError(f"{parameter} is empty. Give at least one value.")
    return distinct
