"""Writing a report's page and files: nothing is replaced unasked, and no text becomes a formula."""

import os
import re
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from polars_seq.core.errors import SeqError, listing
from polars_seq.disclosure.cells import min_cell
from polars_seq.io.writing.spreadsheets import as_csv
from polars_seq.reports.document import Exhibit, Report
from polars_seq.reports.drawing import pictures_of

_MANIFEST = ".report-files"
_UNFINISHED = ".unfinished"
_OURS = ("report.html", "cases.csv", "analysis.py", "figures", "tables")
_EXHIBIT_FILE = re.compile(r"(figures|tables)/[a-z0-9_]+\.(png|svg|csv)")
_MOST_ROWS = 200
_HEADINGS = {
    "hubert_c": "Hubert's C",
    "hubert_gamma": "Hubert's gamma",
    "mean_ssc": "mean SSC",
    "n_tested": "n in the test",
    "null_sd": "null SD",
    "null_95": "chance level",
    "pseudo_f": "pseudo F",
    "pseudo_r2": "pseudo R²",
    "pseudo_r2_sq": "R²",
    "ssc": "SSC",
    "without": "left out",
}
_TAG = re.compile(r"<[^>]*>")
_IDENTIFIER = re.compile(r'(?<= id=")|(?<=="url\(#)')


def output_folder(out: str | os.PathLike[str], *, overwrite: bool) -> Path:
    """Return the folder for a report, refusing earlier output before any work is done."""
    folder = Path(out).expanduser()
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise SeqError(
            f"{nearest} is not a folder that can be written to. Choose another for out=."
        )
    taken = [name for name in _OURS if (folder / name).exists()]
    if taken and not overwrite:
        raise SeqError(
            f"The folder {folder} already has {listing(taken)}. Choose another folder, or pass "
            "overwrite=True to replace the earlier report."
        )
    return folder


def write_report(report: Report, folder: Path) -> None:
    """Make every file first, then move them in, so that a failure leaves earlier output whole."""
    contents = _contents(report)
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        _put_in(contents, folder)
    except OSError as error:
        raise SeqError(
            f"The report cannot be written to {folder}: {error}. Close its files in other "
            "programs, free some space, or choose another folder."
        ) from error


def _contents(report: Report) -> dict[str, bytes]:
    """Make the files in memory, so that a run that is killed meanwhile leaves nothing."""
    contents = {}
    figures = {}
    for exhibit in report.exhibits:
        if isinstance(exhibit.content, pl.DataFrame):
            contents[f"tables/{exhibit.name}.csv"] = _csv(exhibit.content)
        else:
            figures[exhibit.name] = exhibit.content
    drawings = {}
    for name, pictures in zip(figures, pictures_of(list(figures.values())), strict=True):
        drawings[name] = pictures.svg
        contents[f"figures/{name}.svg"] = pictures.svg.encode()
        contents[f"figures/{name}.png"] = pictures.png
    contents["analysis.py"] = report.code.encode()
    contents["report.html"] = _render_page(report, drawings).encode()
    if report.cases.width > 1 and not min_cell():
        contents["cases.csv"] = _csv(report.cases)
    return contents


def _put_in(contents: Mapping[str, bytes], folder: Path) -> None:
    """Write each file under a visible, temporary name, and rename them once all are written."""
    manifest = folder / _MANIFEST
    earlier = (
        manifest.read_text(encoding="utf-8", errors="replace").split() if manifest.exists() else []
    )
    _remove_unfinished(folder)
    try:
        for name, content in contents.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / (name + _UNFINISHED)).write_bytes(content)
        for name in contents:
            (folder / (name + _UNFINISHED)).replace(folder / name)
    finally:
        _remove_unfinished(folder)
    # An earlier run's exhibits would pass for this one's; any other file is the user's.
    if min_cell():
        earlier.append("cases.csv")
    for name in set(earlier) - set(contents):
        if name == "cases.csv" or _EXHIBIT_FILE.fullmatch(name):
            (folder / name).unlink(missing_ok=True)
    manifest.write_text("\n".join(sorted(contents)), encoding="utf-8")


def _remove_unfinished(folder: Path) -> None:
    for place in ("", "figures/", "tables/"):
        for path in folder.glob(f"{place}*{_UNFINISHED}"):
            name = place + path.name.removesuffix(_UNFINISHED)
            if name in _OURS or _EXHIBIT_FILE.fullmatch(name):
                path.unlink()


def _csv(table: pl.DataFrame) -> bytes:
    content = as_csv(table)
    # Excel takes a file for UTF-8 only if it starts with the mark.
    return content.encode("utf-8" if content.isascii() else "utf-8-sig")


def _render_page(report: Report, drawings: Mapping[str, str]) -> str:
    """Return the page, which has no script and loads nothing, given each figure's SVG by name."""
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["cells"] = _cells
    environment.filters["shown"] = _shown
    environment.filters["heading"] = lambda name: _HEADINGS.get(name, name.replace("_", " "))
    environment.tests["table"] = lambda content: isinstance(content, pl.DataFrame)
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    figures = {name: Markup(_with_own_ids(svg, name)) for name, svg in drawings.items()}
    page = environment.from_string(template)
    return page.render(report=report, figures=figures, most_rows=_MOST_ROWS)


def _with_own_ids(svg: str, prefix: str) -> str:
    """Keep drawings on one page from using each other's clip paths and gradients."""
    return _TAG.sub(lambda tag: _IDENTIFIER.sub(f"{prefix}-", tag[0]), svg)


def _shown(exhibit: Exhibit) -> pl.DataFrame:
    """Return a table as the page shows it, without weights that only repeat the people."""
    table = exhibit.content if exhibit.shown is None else exhibit.shown
    assert isinstance(table, pl.DataFrame)
    if {"n", "weight"} <= set(table.select(pl.selectors.numeric()).columns):
        return table.drop("weight") if table["weight"].is_close(table["n"]).all() else table
    return table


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


def _cell(value: Any, column: str, decimals: int) -> str:
    if value is None:
        return "none" if column == "without" else "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if not isinstance(value, float):
        return str(value)
    if column.startswith(("p_value", "p_adjusted")):
        return "< 0.001" if value < 0.001 else f"{value:.3f}"
    return f"{value:.1%}" if column.endswith("share") else f"{value:,.{decimals}f}"
