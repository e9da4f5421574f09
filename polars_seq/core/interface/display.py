"""How a result object shows itself in a notebook."""

import dataclasses
from html import escape
from typing import Any

import polars as pl

_WORDS = ("findings", "explanation")
_PEOPLE = ("frame", "cases")
_LONGEST_VALUE = 120


class Displayed:
    """A dataclass that shows its findings, then its numbers, then each table behind its name.

    Tables of people show only their size, since a notebook's output is saved and passed on.
    """

    def _repr_html_(self) -> str:
        record: Any = self
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(record)}
        words = [values.pop(name) for name in _WORDS if name in values]
        sentences = [line for text in words for line in ([text] if isinstance(text, str) else text)]
        tables = {name: value for name, value in values.items() if isinstance(value, pl.DataFrame)}
        facts = {name: _brief(value) for name, value in values.items()}
        parts = [
            f"<p><b>{type(self).__name__}</b></p>",
            *(f"<p>{escape(sentence)}</p>" for sentence in sentences),
            "<p>",
            *(f"<code>.{name}</code> {escape(text)}<br>" for name, text in facts.items() if text),
            "</p>",
            *(_table(name, table, is_open=not sentences) for name, table in tables.items()),
        ]
        # The classes keep Jupyter and Sphinx from reading two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _brief(value: object) -> str:
    """Spell a number, a name or a few of those; anything larger gives nothing."""
    if isinstance(value, float):
        return f"{value:,.3f}".rstrip("0").rstrip(".")
    if isinstance(value, list):
        is_simple = all(map(_brief, value))
        text = repr(value) if is_simple else ""
    else:
        text = str(value) if isinstance(value, str | int) else ""
    return text if len(text) <= _LONGEST_VALUE and text != "[]" else ""


def _table(name: str, table: pl.DataFrame, *, is_open: bool) -> str:
    heading = f"<code>.{name}</code> {table.height:,} × {table.width:,}"
    if name in _PEOPLE:
        return f"<div>{heading}</div>"
    return (
        f"<details{' open' * is_open}><summary>{heading}</summary>{table._repr_html_()}</details>"
    )
