"""A report as one HTML page, which has no script and loads nothing."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from importlib import resources
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from polars_seq.reports.document import Report

_MOST_ROWS = 200
_HEADINGS = {
    "hubert_c": "Hubert's C",
    "hubert_gamma": "Hubert's gamma",
    "mean_ssc": "mean SSC",
    "n_tested": "n in the test",
    "null_95": "chance level",
    "pseudo_f": "pseudo F",
    "pseudo_r2": "pseudo R²",
    "pseudo_r2_sq": "R²",
    "ssc": "SSC",
    "without": "left out",
}
_TAG = re.compile(r"<[^>]*>")
_IDENTIFIER = re.compile(r'(?<= id=")|(?<=="url\(#)')


def render_page(report: Report, drawings: Mapping[str, str]) -> str:
    """Return the page, given each figure's SVG by name."""
    figures = {name: Markup(_with_own_ids(svg, name)) for name, svg in drawings.items()}
    return _template().render(report=report, figures=figures, most_rows=_MOST_ROWS)


def _with_own_ids(svg: str, prefix: str) -> str:
    """Keep drawings on one page from using each other's clip paths and gradients."""
    return _TAG.sub(lambda tag: _IDENTIFIER.sub(f"{prefix}-", tag[0]), svg)


def _cells(table: pl.DataFrame, most_decimals: int) -> list[tuple[str, ...]]:
    """Spell a table's rows, with the same decimals down each column."""
    columns = [
        [_cell(value, column.name, min(decimals, most_decimals)) for value in column]
        for column, decimals in zip(table, map(_decimals, table), strict=True)
    ]
    return list(zip(*columns, strict=True))


def _decimals(column: pl.Series) -> int:
    if not column.dtype.is_float() or (column % 1 == 0).all():
        return 0
    return 1 if (column.abs() >= 20).any() and not (column.abs() < 0.5).any() else 3


def _heading(column: str) -> str:
    return _HEADINGS.get(column, column.replace("_", " "))


def _cell(value: Any, column: str, decimals: int) -> str:
    if value is None:
        return "none" if column == "without" else "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if not isinstance(value, float):
        return str(value)
    if column.startswith("p_value"):
        return "< 0.001" if value < 0.001 else f"{value:.3f}"
    return f"{value:.1%}" if column.endswith("share") else f"{value:,.{decimals}f}"


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["cells"] = _cells
    environment.filters["heading"] = _heading
    environment.tests["table"] = lambda content: isinstance(content, pl.DataFrame)
    return environment.from_string(
        resources.files(__package__).joinpath("page.html").read_text("utf-8")
    )
