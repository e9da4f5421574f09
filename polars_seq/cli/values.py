"""What the text of an option stands for."""

import csv
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import polars_seq as ps
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import require_columns, schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.sequences.time.period_names import find_name


def given(options: Namespace, *names: str) -> dict[str, Any]:
    """Return those of the named options that were given."""
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def number_or_text(text: str) -> Any:
    """Return a number if the text is one, with a decimal point or comma, and else the text."""
    if re.fullmatch(r"\s*[+-]?\d+\s*", text, re.ASCII):
        return int(text)
    if re.fullmatch(r"\s*[+-]?\d*[.,]\d+\s*", text, re.ASCII):
        return float(text.replace(",", "."))
    return text


def items(text: str) -> list[str]:
    """Split a list at its commas; an item that holds one goes in double quotes."""
    rows = csv.reader([text.replace("\n", " ")], skipinitialspace=True)
    return [item.strip() for item in next(rows)]


def column(frame: AnyFrame, typed: str) -> str:
    """Return the column that a user means, whatever the letter case."""
    name = find_name(schema_of(frame).names(), typed) or typed
    require_columns(frame, [name])
    return name


def for_each_domain(option: str, values: list[Any], n_domains: int) -> list[Any]:
    """Repeat an option's one value for all the domains, or check that each has its own."""
    if len(values) not in (1, n_domains):
        raise SeqError(
            f"{option} is given {len(values)} times. Give it once, or once for each of the "
            f"{n_domains} domains."
        )
    return values * (n_domains // len(values))


def costs_argument(text: str, words: tuple[str, ...]) -> Any:
    """Return what a cost option stands for: a word, a number, or the table in a file."""
    value = text.lower() if text.lower() in words else number_or_text(text)
    if value in words or not isinstance(value, str):
        return value
    if not Path(text).expanduser().is_file():
        raise SeqError(f"{text!r} is neither a file, nor a number, nor one of {listing(words)}.")
    return ps.read(text, null_values=[])
