"""The files that a path, a folder, a glob or a list names, and Parquet files as one table."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.groups import natural_key

PARQUET = (".parquet", ".pq")
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_PARTITION = re.compile(r"([^=]+)=([^=]*)")


def names_files(source: Any) -> bool:
    """Tell a path, or a list of paths, from another library's table."""
    paths = source if isinstance(source, list | tuple) else [source]
    return bool(paths) and all(isinstance(path, str | os.PathLike) for path in paths)


def local_files(source: Any) -> list[Path]:
    """Return the one file that a source names, or its several Parquet files."""
    named = [source] if isinstance(source, os.PathLike) else as_list(source)
    files = [file for each in named for file in _files(os.fspath(each))]
    if len(set(files)) < len(files):
        twice = next(file for file in files if files.count(file) > 1)
        raise SeqError(f"{str(twice)!r} is named twice, so its rows would be too. Name it once.")
    others = [file.name for file in files if file.suffix.lower() not in PARQUET]
    if others and len(files) > 1:
        raise SeqError(
            f"Only Parquet files can be read as one table, not {listing(others, 3)}. Give one "
            "file, or convert them to Parquet."
        )
    return files


def _files(name: str) -> list[Path]:
    if _URL.match(name):
        raise SeqError(f"{name!r} is a URL, and only local files are read. Download it first.")
    path = Path(name).expanduser().absolute()
    if path.exists():
        matches = [path]
    else:  # The working folder's own name is no pattern.
        pattern = str(Path(name).expanduser())
        matches = [Path(each).absolute() for each in glob.glob(pattern, recursive=True)]  # noqa: PTH207
    if not matches:
        raise SeqError(f"There is no file {str(path)!r}. Check its name and folder.")
    files = {file for match in matches for file in (_parts(match) if match.is_dir() else [match])}
    if len(matches) > 1:
        files = {file for file in files if not file.name.startswith("_")} or files
    if not files:
        raise SeqError(f"The folder {name!r} holds no Parquet file. Give the path of a file in it.")
    return sorted(files, key=lambda file: [natural_key(part) for part in file.parts])


def _parts(folder: Path) -> list[Path]:
    """Return a folder's Parquet files, without what Spark and Arrow hide by ``_`` or ``.``."""
    return [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in PARQUET
        and file.is_file()
        and not any(part.startswith(("_", ".")) for part in file.relative_to(folder).parts)
    ]


def scan_parquet(files: Sequence[Path], *, partitioned: bool) -> pl.LazyFrame:
    """Scan files as one table. With `partitioned`, folders such as ``year=2024`` give columns."""
    schemas = [pl.scan_parquet(file, glob=False).collect_schema() for file in files]
    settings: dict[str, Any] = {"glob": False, "hive_partitioning": partitioned}
    if partitioned and (codes := _keys_of_codes(files)):
        first = pl.scan_parquet(list(files), **settings).collect_schema()
        keys = _partitions(files)
        settings["hive_schema"] = {key: pl.String if key in codes else first[key] for key in keys}
    for file, schema in zip(files, schemas, strict=True):
        if unmatched := schema.keys() ^ schemas[0].keys():
            raise SeqError(
                f"{str(files[0])!r} and {str(file)!r} are not parts of one table: only one of "
                f"them has {listing(sorted(unmatched))}. Read each table on its own."
            )
    if all(schema == schemas[0] for schema in schemas):
        return pl.scan_parquet(list(files), **settings)
    # One year's ids may be narrower integers, or its states all null.
    return pl.concat([pl.scan_parquet(file, **settings) for file in files], how="diagonal_relaxed")


def _partitions(files: Sequence[Path]) -> dict[str, set[str]]:
    values = defaultdict(set)
    for folder in {file.parent for file in files}:
        for match in filter(None, map(_PARTITION.fullmatch, folder.parts)):
            values[match[1]].add(match[2])
    return values


def _keys_of_codes(files: Sequence[Path]) -> list[str]:
    """Return the keys with values such as ``01``, which as numbers would lose their zero."""
    partitions = _partitions(files).items()
    return [key for key, values in partitions if any(re.match(r"0\d", each) for each in values)]
