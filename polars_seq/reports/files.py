"""Writing a report's folder: nothing is replaced unasked, and no text becomes a formula."""

from __future__ import annotations

import os
import re
import tempfile
from functools import partial
from pathlib import Path

import polars as pl
import vl_convert

from polars_seq.core.errors import SeqError, listing
from polars_seq.matrices.tasks import run_tasks
from polars_seq.reports.document import Report
from polars_seq.reports.page import render_page
from polars_seq.reports.spreadsheets import as_csv

_MANIFEST = ".report-files"
_OURS = ("report.html", "cases.csv", "analysis.py", "figures", "tables")
_EXHIBIT_FILE = re.compile(r"(figures|tables)/[a-z0-9_]+\.(png|svg|csv)")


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
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as staging:
            _write_files(report, Path(staging))
            _move_in(Path(staging), folder)
    except OSError as error:
        raise SeqError(
            f"The report cannot be written to {folder}: {error}. Close its files in other "
            "programs, free some space, or choose another folder."
        ) from error


def _write_files(report: Report, folder: Path) -> None:
    (folder / "figures").mkdir()
    (folder / "tables").mkdir()
    drawings = {}
    for exhibit in report.exhibits:
        if isinstance(exhibit.content, pl.DataFrame):
            _write_csv(exhibit.content, folder / "tables" / f"{exhibit.name}.csv")
        else:
            drawings[exhibit.name] = vl_convert.vegalite_to_svg(
                exhibit.content.to_dict(validate=False)
            )

    def save_figure(name: str) -> None:
        (folder / "figures" / f"{name}.svg").write_text(drawings[name], encoding="utf-8")
        (folder / "figures" / f"{name}.png").write_bytes(
            vl_convert.svg_to_png(drawings[name], ppi=144)
        )

    run_tasks([partial(save_figure, name) for name in drawings], "Figures")
    _write_csv(report.cases, folder / "cases.csv")
    (folder / "analysis.py").write_text(report.code, encoding="utf-8")
    (folder / "report.html").write_text(render_page(report, drawings), encoding="utf-8")


def _move_in(staging: Path, folder: Path) -> None:
    names = sorted(
        path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file()
    )
    manifest = folder / _MANIFEST
    earlier = (
        manifest.read_text(encoding="utf-8", errors="replace").split() if manifest.exists() else []
    )
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (staging / name).replace(folder / name)
    # An earlier run's exhibits would pass for this one's; any other file is the user's.
    for name in set(earlier) - set(names):
        if _EXHIBIT_FILE.fullmatch(name):
            (folder / name).unlink(missing_ok=True)
    manifest.write_text("\n".join(names), encoding="utf-8")


def _write_csv(table: pl.DataFrame, path: Path) -> None:
    content = as_csv(table)
    # Excel takes a file for UTF-8 only if it starts with the mark.
    path.write_text(content, encoding="utf-8" if content.isascii() else "utf-8-sig", newline="")
