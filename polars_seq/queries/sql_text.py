"""The SQL that we write: quoted names, views that keep the order of states, and the macros."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from polars_seq.core.errors import SeqError

PAIRS_SUFFIX = "_pairs"
_MOST_LABELS = 65_535


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def enum_type(labels: Iterable[str]) -> str:
    return f"ENUM({', '.join(map(literal, labels))})"


def mentions(query: str, name: str) -> bool:
    """Tell whether a query might refer to a name, however it is quoted and capitalised."""
    query, name = (re.sub("['\"]+", "'", text.lower()) for text in (query, name))
    return re.search(rf"(?<!\w){re.escape(name.strip(chr(39)))}(?!\w)", query) is not None


def statements_of(query: str) -> list[str]:
    """Split a query at the semicolons that are outside its text, names and comments."""
    import duckdb

    text = query.encode()  # Tokens are located in bytes.
    statements = []
    start = 0
    has_words = False
    for place, kind in duckdb.tokenize(query):
        if text[place : place + 1] == b";":
            statements += [text[start:place].decode()] * has_words
            start = place + 1
            has_words = False
        elif kind != duckdb.token_type.comment and place < len(text):
            has_words = True
    return statements + [text[start:].decode()] * has_words or [query]


def named_tables(query: str, names: Iterable[str]) -> list[str]:
    """Return the tables that a query needs; all, if it names none, as ``SHOW TABLES`` does."""
    if not isinstance(query, str) or not query.strip():
        raise SeqError(f"The query must be SQL text, not {query!r}.")
    names = list(names)
    named = [n for n in names if mentions(query, n) or mentions(query, n + PAIRS_SUFFIX)]
    return named or names


def enums_of(schema: Mapping[str, pl.DataType]) -> dict[str, Any]:
    """Return the labels of each ``Enum`` and ``List(Enum)`` column."""
    enums = {}
    for name, dtype in schema.items():
        inner = dtype.inner if isinstance(dtype, pl.List) else dtype
        if isinstance(inner, pl.Enum):
            enums[name] = {"labels": inner.categories.to_list(), "is_list": inner is not dtype}
    return enums


def enum_dtype(kind: Any) -> pl.DataType | None:
    """Return the type for DuckDB's ENUM or list of them, whose order polars would lose."""
    inner = kind.children[0][1] if kind.id == "list" else kind
    if inner.id != "enum":
        return None
    labels = pl.Enum(inner.children[0][1])
    return labels if inner is kind else pl.List(labels)


def case_twins(names: Iterable[str]) -> list[str]:
    """Return the names that differ from another only in letter case, which SQL ignores."""
    names = list(names)
    counts = Counter(name.lower() for name in names)
    return [name for name in names if counts[name.lower()] > 1]


def typed_select(source: str, enums: Mapping[str, Any]) -> str:
    """Select everything, as ENUMs where polars has them: DuckDB would read plain text."""
    casts = []
    twins = case_twins(enums)
    for name, enum in enums.items():
        labels = enum["labels"]
        can_be_spelt = name and "\0" not in name + "".join(labels)
        if 0 < len(labels) <= _MOST_LABELS and can_be_spelt and name not in twins:
            kind = enum_type(labels) + "[]" * enum["is_list"]
            casts.append(f"{identifier(name)}::{kind} AS {identifier(name)}")
    replaced = f" REPLACE ({', '.join(casts)})" if casts else ""
    return f"SELECT *{replaced} FROM {source}"


@functools.cache
def macros() -> dict[str, str]:
    """Return the text of each macro by name, each after those that it calls."""
    installed = Path(__file__).with_name("sql_files")
    folder = installed if installed.is_dir() else Path(__file__).parents[2] / "sql"
    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.sql"))}
    return _called_by(" ".join(texts), texts)


def macros_for(query: str) -> list[str]:
    """Return the definitions that a query needs, since each takes time to load."""
    return list(_called_by(query, macros()).values())


def _called_by(query: str, texts: dict[str, str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, text in texts.items():
        if mentions(query, name):
            code = re.sub("--.*", "", text)
            found |= _called_by(code, {n: t for n, t in texts.items() if n != name})
            found[name] = text
    return found


def plain_client_script(folder: str, tables: Mapping[str, Any]) -> str:
    """Return the script that gives any DuckDB client a study's tables and the macros."""
    lines = [
        "-- Written by polars_seq on each save. In this folder, run: duckdb -init views.sql",
        "-- From elsewhere, first: SET file_search_path = 'path/to/the/study';",
        "-- DuckDB compares an ENUM with text alphabetically: cast the text to the ENUM's type.",
    ]
    for name, table in tables.items():
        source = f"read_parquet({literal(folder + '/' + table['file'])}, hive_partitioning = false)"
        select = typed_select(source, table["enums"])
        lines.append(f"CREATE OR REPLACE TEMP VIEW {identifier(name)} AS {select};")
    return "\n".join([*lines, "", *macros().values()])
