"""The options that `read` and `scan` share."""

import codecs
from dataclasses import dataclass
from typing import Literal

from polars_seq.core.errors import SeqError, check_choice, whole_number

OddRows = Literal["drop", "keep"] | None


@dataclass(frozen=True)
class Options:
    """What the user says about a file; `read` explains each. None leaves it to be found out."""

    table: str | None = None
    header_row: int | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal_comma: bool | None = None
    null_values: list[str] | None = None
    labels: bool = True
    odd_rows: OddRows = None
    hold: bool = False
    """Whether all the table is wanted, so that streaming it would only parse it twice."""

    def __post_init__(self) -> None:
        if self.header_row is not None:
            whole_number("header_row", self.header_row, minimum=0)
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
            except LookupError as error:
                raise SeqError(
                    f"encoding={self.encoding!r} is not known. Use one such as 'cp1252'."
                ) from error
        if self.odd_rows is not None:
            check_choice("odd_rows", self.odd_rows, ("drop", "keep"))
        separator = self.separator
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise SeqError(f"separator must be one character, such as ';', not {separator!r}.")
