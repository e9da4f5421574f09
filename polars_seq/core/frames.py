"""Reading columns from a frame, eager or lazy, and naming them and their rows in messages."""

import difflib
from collections.abc import Iterable, Sequence

import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.typing import AnyFrame, Columns, Frame


def schema_of(frame: AnyFrame) -> pl.Schema:
    """Return the schema, refusing anything but a polars frame."""
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        kind = f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}"
        raise SeqError(
            f"Expected a polars DataFrame or LazyFrame, not {kind.removeprefix('builtins.')}. "
            "Convert it with ps.read()."
        )
    return frame.collect_schema()


def require_columns(frame: AnyFrame, names: Iterable[str]) -> None:
    """Refuse names that are not columns, suggesting the nearest."""
    schema = schema_of(frame)
    for name in names:
        if not isinstance(name, str):
            given = "a Series" if isinstance(name, pl.Series) else repr(name)
            raise SeqError(
                f"Expected the name of a column, not {given}. Columns go by name, never by "
                "position. To use values of your own, add them with with_columns() first."
            )
        if name not in schema:
            nearest = difflib.get_close_matches(name, schema.names(), n=1)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else f"It has {listing(schema, 20)}."
            if name == "cluster":  # The default of many steps, which may come too early.
                hint += " To make clusters, call pam() or ward() first."
            raise SeqError(f"The frame has no column {name!r}. {hint}")


def column_names(frame: AnyFrame, columns: Columns) -> list[str]:
    """Return the names that a name, a list of names or a polars selector stands for."""
    schema = schema_of(frame)
    if isinstance(columns, pl.Expr):
        try:
            names = frame.lazy().select(columns).collect_schema().names()
        except pl.exceptions.PolarsError as error:
            raise SeqError(f"The selector {columns} does not fit the frame: {error}") from error
    else:
        names = as_list(columns)
    require_columns(frame, names)
    if not names:
        raise SeqError(f"No column was selected. The frame has {listing(schema, 20)}.")
    if len(set(names)) < len(names):
        repeated = sorted({name for name in names if names.count(name) > 1})
        raise SeqError(f"Columns {listing(repeated)} are given twice. Name each once.")
    return names


def optional_columns(frame: AnyFrame, columns: Columns | None) -> list[str]:
    """Like `column_names`, for an argument such as ``by=`` that may be left out."""
    return [] if columns is None else column_names(frame, columns)


def one_column(frame: AnyFrame, parameter: str, given: Columns) -> str:
    """Return the one column that a name, a list or a selector stands for."""
    names = column_names(frame, given)
    if len(names) > 1:
        raise SeqError(
            f"{parameter} must be one column, not {listing(names)}. Choose one, or combine them "
            "with pl.concat_str() first."
        )
    return names[0]


def only_column(candidates: Sequence[str], kind: str, remedy: str) -> str:
    """Return the one column of a kind, for an argument that was left out."""
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise SeqError(f"The frame has no {kind} column. {remedy}")
    raise SeqError(
        f"The frame has several {kind} columns: {listing(candidates, 20)}. "
        f"Say which, as in {kind}={candidates[0]!r}."
    )


def col(name: str) -> pl.Expr:
    """Select a user's column by its exact name, which ``pl.col`` could take for a pattern."""
    return pl.selectors.by_name(name).as_expr()


def read_columns(frame: AnyFrame, names: Iterable[str]) -> pl.DataFrame:
    """Collect just these columns, each once, in one pass so that their rows line up."""
    names = list(names)
    require_columns(frame, names)
    distinct = list(dict.fromkeys(names))
    if isinstance(frame, pl.DataFrame):
        return pl.DataFrame([frame.get_column(name) for name in distinct])
    return frame.select(pl.selectors.by_name(distinct)).collect()


def without(frame: Frame, names: Iterable[str]) -> Frame:
    """Drop columns by their exact names."""
    return frame.drop(pl.selectors.by_name(sorted(names)))


def id_column(frame: AnyFrame) -> str | None:
    """Return the column called ``id``, in any letter case, by which messages name people."""
    return next((name for name in schema_of(frame) if name.lower() == "id"), None)


def name_rows(frame: AnyFrame, column: str, is_bad: pl.Expr) -> str:
    """Spell out the first offending rows and their values: ``id 'p2' (-1.0), id 'p3' (None)``."""
    person = id_column(frame)
    who, label = ("id", col(person)) if person else ("row", pl.int_range(pl.len()))
    found = frame.lazy().select(who=label, value=col(column), bad=is_bad).filter("bad").head(9)
    rows = found.collect().iter_rows()
    return listing((f"{who} {name!r} ({value!r})" for name, value, _ in rows), quote=False)
