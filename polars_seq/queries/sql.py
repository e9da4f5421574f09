"""SQL over frames, on a private, in-memory DuckDB connection."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb
import polars as pl

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.matrices.handles import keeping_handles_valid
from polars_seq.matrices.scratch import scratch_path
from polars_seq.queries.sql_text import (
    PAIRS_SUFFIX,
    case_twins,
    enums_of,
    identifier,
    macros_for,
    mentions,
    named_tables,
    typed_select,
)

if TYPE_CHECKING:
    from polars_seq.queries.sql_distances import DistanceFunctions

Result = TypeVar("Result")
_LEAST_MEMORY = 256_000_000  # DuckDB cannot scan or sort in much less.
_NO_TABLES = "\nGive each frame as a keyword, as in ps.sql(query, careers=careers)."


def sql(query: str, /, **frames: AnyFrame) -> pl.DataFrame:
    """Run DuckDB's SQL over frames, each under the name of its keyword.

    Sequences are lists of ENUMs, and come back with their order of states. Beside the tables,
    a query can use:

    - ``seq_distance(a.work_om, b.work_om)``, the distance between two handles;
    - the view ``NAME_pairs`` of each table: every ordered pair of its rows, never materialised,
      with ``row_a``, ``row_b``, each column as ``a_...`` and ``b_...``, and each
      distance under its column's name;
    - the macros ``seq_spells``, ``seq_transitions``, ``seq_state_distribution``,
      ``seq_cluster_profiles``, ``seq_deviant_cases`` and ``seq_nearest_neighbors``.

    Examples
    --------
    >>> lives = pl.DataFrame({"t1": ["a", "a"], "t2": ["a", "b"]}).seq.from_wide(["t1", "t2"])
    >>> ps.sql("select max(seq_om) from lives_pairs", lives=lives.seq.om(costs=1.5)).item()
    1.5
    """
    named = {name: frames[name] for name in named_tables(query, frames)}
    if twins := case_twins(named):
        raise SeqError(f"SQL cannot tell the tables {listing(twins)} apart. Rename one.")
    for frame in frames.values():
        schema_of(frame)
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "threads": settings().threads,
        "memory_limit": f"{max(settings().memory_limit // 2, _LEAST_MEMORY)}B",
        "temp_directory": str(scratch_path(".duckdb")),  # By default, the working directory.
    }
    functions = None
    with duckdb.connect(config=config) as connection:
        try:
            connection.execute("SET enable_progress_bar = false")
            functions = _define_all(connection, query, named)
            result = _interruptibly(connection, lambda: _result(connection.sql(query)))
            return keeping_handles_valid(result)
        except (duckdb.Error, pl.exceptions.PolarsError) as error:
            if functions is not None and functions.failure is not None:
                raise functions.failure from None
            hint = ""
            if isinstance(error, duckdb.CatalogException) and "Table with name" in str(error):
                hint = f"\nThe tables are {listing(frames, 20)}." if frames else _NO_TABLES
            raise SeqError(f"{error}{hint}") from None


def _define_all(
    connection: duckdb.DuckDBPyConnection, query: str, frames: Mapping[str, AnyFrame]
) -> DistanceFunctions | None:
    """Define the tables, and whichever macros, functions and views of pairs the query names."""
    taken = {name.lower() for name in frames}
    paired = [
        name
        for name in frames
        if mentions(query, name + PAIRS_SUFFIX) and (name + PAIRS_SUFFIX).lower() not in taken
    ]
    # Only collecting fixes the order of a lazy query's rows, by which pairs are numbered.
    frames = {name: f.lazy().collect() if name in paired else f for name, f in frames.items()}
    for name, frame in frames.items():
        select = _register(connection, f"_rows_{name}", frame, query)
        connection.execute(f"CREATE TEMP VIEW {identifier(name)} AS {select}")
    for definition in macros_for(query):
        connection.execute(definition)
    if not paired and not mentions(query, "seq_distance"):
        return None

    from polars_seq.queries.sql_distances import DistanceFunctions

    functions = DistanceFunctions(connection, frames)
    functions.define_seq_distance()
    for name in paired:
        numbered = frames[name].with_columns(_seq_position=pl.int_range(pl.len()))
        select = _register(connection, f"_numbered_{name}", numbered, query)
        functions.define_pairs(name, select, connection.sql(select).columns)
    return functions


def _register(connection: duckdb.DuckDBPyConnection, name: str, frame: AnyFrame, query: str) -> str:
    """Register a frame, and return the query that reads it with its types."""
    schema = schema_of(frame)
    twins = case_twins(schema)
    if any(mentions(query, column) for column in twins):
        raise SeqError(f"SQL cannot tell the columns {listing(twins)} apart. Rename one.")
    foreign = [c for c, dtype in schema.items() if dtype in (pl.Object, pl.Int128, pl.UInt128)]
    if foreign:
        raise SeqError(f"DuckDB cannot read the type of {listing(foreign)}. Cast or drop them.")
    connection.register(name, frame.cast({pl.Float16: pl.Float32}))
    enums = enums_of({column: dtype for column, dtype in schema.items() if column not in twins})
    return typed_select(identifier(name), enums)


def _interruptibly(connection: duckdb.DuckDBPyConnection, run: Callable[[], Result]) -> Result:
    """Run a query on another thread: on the main one, DuckDB ignores Ctrl-C in long aggregates."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(run())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=work, name="polars_seq_sql")
    try:
        thread.start()
        while not outcome.done():
            wait([outcome], timeout=0.1)  # Windows delivers no signal during an endless wait.
    finally:
        while thread.is_alive() and not outcome.done():  # One may fall between two statements.
            connection.interrupt()
            wait([outcome], timeout=0.05)
    return outcome.result()


def _result(relation: duckdb.DuckDBPyRelation | None) -> pl.DataFrame:
    if relation is None:  # A statement without rows, such as COPY.
        return pl.DataFrame()
    types = relation.types
    if any(kind.id == "interval" for kind in types):  # polars cannot import their layout.
        columns = [
            f"{'epoch_us' * (kind.id == 'interval')}(#{place}) AS {identifier(name)}"
            for place, (name, kind) in enumerate(zip(relation.columns, types, strict=True), 1)
        ]
        relation = relation.select(", ".join(columns))
    return pl.DataFrame(
        [_typed(column, kind) for column, kind in zip(relation.pl(), types, strict=True)]
    )


def _typed(column: pl.Series, kind: Any) -> pl.Series:
    """Give ENUMs their order back, and intervals and sums of integers their usual types."""
    is_list = kind.id == "list"
    inner = kind.children[0][1] if is_list else kind
    if inner.id == "enum":
        labels = pl.Enum(inner.children[0][1])
        return column.cast(pl.List(labels) if is_list else labels)
    if kind.id == "interval":
        return column.cast(pl.Duration("us"))
    if kind.id == "hugeint":
        narrow = column.cast(pl.Int64, strict=False)
        return narrow if narrow.null_count() == column.null_count() else column
    return column
