"""Writing a result as a table for an article."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError, check_choice, whole_number
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.io.writing.targets import checked_target, written_whole
from polars_seq.plots.parts.labels import Labels
from polars_seq.tables.grid import Grid
from polars_seq.tables.models import MODEL_COLUMNS, Style, models_grid
from polars_seq.tables.plain import plain_grid
from polars_seq.tables.summaries import SUMMARY_COLUMNS, summary_grid

_SUFFIXES = (".docx", ".tex", ".html")
_MOST_CELLS = 100_000


def write_table(
    frame: AnyFrame | Mapping[str, AnyFrame],
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    notes: str | Sequence[str] = (),
    labels: Mapping[Any, str] | None = None,
    digits: int | None = None,
    layout: Literal["auto", "plain"] = "auto",
    fit: AnyFrame | Mapping[str, AnyFrame] | None = None,
    ratios: bool = False,
    intervals: bool = False,
    stars: bool = True,
    overwrite: bool = False,
) -> Path:
    """Write a result as a Word, LaTeX or HTML table, and return its path.

    The result of `summary_table` becomes a Table 1. Estimates get a column for each outcome, with
    standard errors beneath them; ``ps.write_table({"Model 1": a, "Model 2": b}, path)`` puts models
    side by side. Any other frame is written row for row. The file is whole or absent.

    Parameters
    ----------
    path
        Ends in ``.docx``, ``.tex`` or ``.html``.
    title, notes
        The caption, and text below the table. Like all text, they are printed as they are.
    labels
        Words for columns, variables, values and outcomes. ``"sex=1"`` names one variable's value.
    digits
        Decimals. By default 3, or 1 in a Table 1, and more where a number would show only zeros.
    layout
        ``"plain"`` writes even a summary or a model row for row.
    fit
        The table of `fit_statistics`, or a dict of them with the models' names.
    ratios
        Print odds, rate or hazard ratios, with their intervals.
    intervals
        Print confidence intervals in place of standard errors.
    stars
        Mark p-values below 0.05, 0.01 and 0.001.
    overwrite
        Replace a file of that name.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=12)
    >>> table = careers.seq.summary_table(["education", "siblings"], by="region")
    >>> table.seq.write_table("table-1.docx", title="The sample").name
    'table-1.docx'
    """
    target = checked_target(path, _SUFFIXES, overwrite=overwrite)
    check_choice("layout", layout, ("auto", "plain"))
    for name, value in {"ratios": ratios, "intervals": intervals, "stars": stars}.items():
        check_choice(name, value, (True, False))
    if digits is not None:
        digits = whole_number("digits", digits, minimum=0)
    words = Labels(labels)
    style = Style(digits, ratios, intervals or ratios, stars)
    grid = _arranged(_by_name(frame), {} if fit is None else _by_name(fit), layout, words, style)
    words.check_used()
    own_notes = [str(note) for note in as_list(notes or ())]
    grid = replace(grid, title=str(title or ""), notes=[*grid.notes, *own_notes])
    content = _rendered(grid, target)
    with written_whole(target) as temporary:
        temporary.write_bytes(content)
    return target


def _by_name(frames: AnyFrame | Mapping[str, AnyFrame]) -> dict[str, pl.DataFrame]:
    """Collect one table, whose name is empty, or several."""
    if isinstance(frames, list | tuple) or (isinstance(frames, Mapping) and not frames):
        raise SeqError("Give several models as a dict, such as {'Model 1': a, 'Model 2': b}.")
    tables = {}
    for name, frame in (frames if isinstance(frames, Mapping) else {"": frames}).items():
        most_rows = _MOST_CELLS // max(len(schema_of(frame)), 1)
        table = frame.lazy().head(most_rows + 1).collect()
        if table.is_empty():
            raise SeqError("The table has no rows, so there is nothing to write.")
        if table.height > most_rows:
            raise SeqError(
                f"The table has over {_MOST_CELLS:,} cells, too many to print. Filter it, or save "
                "it as data with ps.write()."
            )
        tables[str(name)] = table
    return tables


def _arranged(
    tables: dict[str, pl.DataFrame],
    fits: dict[str, pl.DataFrame],
    layout: str,
    labels: Labels,
    style: Style,
) -> Grid:
    table = tables.get("")
    if table is None and layout == "plain":
        raise SeqError("layout='plain' writes one table. Join these first, with pl.concat().")
    if table is None or (layout == "auto" and set(MODEL_COLUMNS) <= set(table.columns)):
        if not fits.keys() <= tables.keys():
            raise SeqError(
                "fit must be one table for one model, and for a dict of models a dict with the "
                "same names."
            )
        return models_grid(tables, fits, labels, style)
    if fits or style.intervals or not style.stars:
        raise SeqError(
            "fit, ratios, intervals and stars apply to a model's estimates, as journals print "
            "them. Leave them out for this table."
        )
    if layout == "auto" and set(SUMMARY_COLUMNS) == set(table.columns):
        return summary_grid(table, labels, style.digits)
    return plain_grid(table, labels, style.digits)


def _rendered(grid: Grid, target: Path) -> bytes:
    # Each format loads only its own library.
    if target.suffix.lower() == ".docx":
        from polars_seq.tables.formats.word import as_word

        return as_word(grid)
    if target.suffix.lower() == ".tex":
        from polars_seq.tables.formats.latex import as_latex

        return as_latex(grid, target.stem)
    from polars_seq.tables.formats.web_page import as_html

    return as_html(grid)
