"""The options that `read` and `scan` share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from polars_seq.core.errors import SeqError, whole_number


@dataclass(frozen=True)
class Options:
    """What the user says about a file; `read` explains each. None leaves it to be found out."""

    table: str | None = None
    header_row: int | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal_comma: bool | None = None
    null_values: Sequence[str] | None = None
    labels: bool = True

    def __post_init__(self) -> None:
        if self.header_row is not None:
            whole_number("header_row", self.header_row)
        separator = self.separator
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise SeqError(f"separator must be one character, such as ';', not {separator!r}.")
