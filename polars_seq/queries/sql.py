"""SQL over frames, on a private, in-memory DuckDB connection."""

import contextlib
import functools
import json
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import read_columns, schema_of
from polars_seq.core.typing import AnyFrame, Integers
from polars_seq.matrices.handles import Entry, checked_lookup, keeping_handles_valid, lookup
from polars_seq.matrices.scratch import scratch_path
from polars_seq.matrices.tasks import awaited
from polars_seq.queries import sql_text
from polars_seq.queries.enum_order import in_enum_order, may_misorder
from polars_seq.queries.sql_text import PAIRS_SUFFIX, case_twins, identifier, mentions
from polars_seq.sequences.columns import sequence_columns
from polars_seq.sequences.weights import weight_columns

_LEAST_MEMORY = 256_000_000  # DuckDB cannot scan or sort in much less.
_BRIEFLY = "seq_distance() takes two handles of one distance column"
_NO_TABLES = "\nGive each frame as a keyword, as in ps.sql(query, careers=careers)."


def sql(query: str, /, **frames: AnyFrame) -> pl.DataFrame:
    """Run DuckDB's SQL over frames, each under the name of its keyword.

    Sequences are lists of ENUMs, and come back with their order of states. As in polars,
    ``education >= 'secondary'`` goes by the Enum's order. Beside the tables, a query can use:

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
    named = {name: frames[name] for name in sql_text.named_tables(query, frames)}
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
    with duckdb.connect(config=config) as connection:
        session = _Session(connection, query, named)
        try:
            connection.execute("SET enable_progress_bar = false")
            session.define_all()
            return keeping_handles_valid(_run_interruptibly(connection, session.run))
        except (duckdb.Error, pl.exceptions.PolarsError) as error:
            if session.failure is not None:
                raise session.failure from None
            hint = ""
            if isinstance(error, duckdb.CatalogException) and "Table with name" in str(error):
                hint = f"\nThe tables are {listing(frames, 20)}." if frames else _NO_TABLES
            raise SeqError(f"{error}{hint}") from None


def _run_interruptibly(
    connection: DuckDBPyConnection, run: Callable[[], pl.DataFrame]
) -> pl.DataFrame:
    """Run a query on another thread: on the main one, DuckDB ignores Ctrl-C in long aggregates."""
    with ThreadPoolExecutor(1, "polars_seq_sql") as pool:
        outcome = pool.submit(run)
        try:
            return awaited(outcome)
        finally:
            while not outcome.done():  # One may fall between two statements.
                connection.interrupt()
                wait([outcome], timeout=0.05)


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
    if (ordered := sql_text.enum_dtype(kind)) is not None:
        return column.cast(ordered)
    if kind.id == "interval":
        return column.cast(pl.Duration("us"))
    if kind.id == "hugeint":
        narrow = column.cast(pl.Int64, strict=False)
        return narrow if narrow.null_count() == column.null_count() else column
    return column


class _Session:
    """One query's tables and functions, which check a table's handles before first using them."""

    def __init__(self, connection: DuckDBPyConnection, query: str, frames: dict[str, AnyFrame]):
        self.failure: Exception | None = None
        """What a function raised, of which DuckDB passes on only the text."""
        self._connection = connection
        self._query = query
        self._frames = frames
        self._registered: dict[str, AnyFrame] = {}
        self._checked: dict[tuple[str, str], tuple[Entry, Integers]] = {}
        self._met: dict[str, Entry] = {}
        self._lock = threading.RLock()

    def define_all(self) -> None:
        """Define the tables, and the macros, functions and views of pairs that the query names."""
        taken = {name.lower() for name in self._frames}
        for name, frame in self._frames.items():
            pairs = name + PAIRS_SUFFIX
            if mentions(self._query, pairs) and pairs.lower() not in taken:
                # Only collecting fixes the order of a lazy query's rows, which numbers the pairs.
                self._frames[name] = frame.lazy().collect()
                self._define_pairs(name)
            select = self._register(self._frames[name])
            self._connection.execute(f"CREATE TEMP VIEW {identifier(name)} AS {select}")
        for definition in sql_text.macros_for(self._query):
            self._connection.execute(definition)
        if mentions(self._query, "seq_distance"):
            self._define("seq_distance", self._between_handles, "VARCHAR")

    def run(self) -> pl.DataFrame:
        """Run each statement, and return the rows of the last."""
        enums = [sql_text.enums_of(schema_of(frame)) for frame in self._frames.values()]
        alphabets = [enum["labels"] for columns in enums for enum in columns.values()]
        statements = sql_text.statements_of(self._query)
        is_checked = may_misorder(self._query, alphabets)
        relation = None
        for number, statement in enumerate(statements, 1):
            if is_checked:
                with self._without_rows():
                    statement = in_enum_order(statement, self._plan)
            if number < len(statements):
                self._connection.execute(statement).fetchall()
            else:
                relation = self._connection.sql(statement)
        return _result(relation)

    def _plan(self, statement: str) -> Any:
        query = f"SELECT json_serialize_plan({sql_text.literal(statement)}, optimize := false)"
        return json.loads(self._connection.execute(query).fetchall()[0][0])

    @contextlib.contextmanager
    def _without_rows(self) -> Iterator[None]:
        """Put empty tables in the place of the frames, whose scans DuckDB cannot serialise."""
        for name, frame in self._registered.items():
            self._connection.unregister(name)
            self._connection.register("_no_rows", pl.DataFrame(schema=schema_of(frame)))
            self._connection.execute(f"CREATE TEMP TABLE {identifier(name)} AS FROM _no_rows")
            self._connection.unregister("_no_rows")
        yield
        for name, frame in self._registered.items():
            self._connection.execute(f"DROP TABLE {identifier(name)}")
            self._connection.register(name, frame)

    def _register(self, frame: AnyFrame) -> str:
        """Register a frame, and return the query that reads it with its types."""
        schema = schema_of(frame)
        twins = case_twins(schema)
        if any(mentions(self._query, column) for column in twins):
            raise SeqError(f"SQL cannot tell the columns {listing(twins)} apart. Rename one.")
        foreign = [c for c, dtype in schema.items() if dtype in (pl.Object, pl.Int128, pl.UInt128)]
        if foreign:
            raise SeqError(f"DuckDB cannot read the type of {listing(foreign)}. Cast or drop them.")
        name = f"_seq_rows_{len(self._registered)}"
        self._registered[name] = frame.cast({pl.Float16: pl.Float32})
        self._connection.register(name, self._registered[name])
        enums = sql_text.enums_of({c: dtype for c, dtype in schema.items() if c not in twins})
        return sql_text.typed_select(identifier(name), enums)

    def _define_pairs(self, name: str) -> None:
        """Define the view of a table's pairs.

        DuckDB applies filters on the two sides before the cross join, and calls a function only
        for the distance columns that a query uses.
        """
        frame = self._frames[name].with_columns(_seq_position=pl.int_range(pl.len()))
        numbered = self._register(frame)
        *named, position = self._connection.sql(numbered).columns
        outputs = []
        for side in "ab":
            outputs.append(f"{side}.{identifier(position)} AS row_{side}")
            outputs += [f"{side}.{identifier(c)} AS {identifier(f'{side}_{c}')}" for c in named]
        for number, column in enumerate(handle_keys(self._frames[name])):
            function = f"_pairs_{list(self._frames).index(name)}_{number}"
            self._define(function, functools.partial(self._between_rows, name, column), "BIGINT")
            sides = f"a.{identifier(position)}, b.{identifier(position)}"
            outputs.append(f"{function}({sides}) AS {identifier(column)}")
        self._connection.execute(
            f"CREATE TEMP VIEW {identifier(name + PAIRS_SUFFIX)} AS "
            f"SELECT {', '.join(outputs)} FROM ({numbered}) a, ({numbered}) b"
        )

    def _define(self, name: str, function: Callable[[Any, Any], Any], argument: str) -> None:
        def call(left: Any, right: Any) -> Any:
            try:
                return function(left, right)
            except Exception as error:
                self.failure = self.failure or error
                raise

        options: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
        self._connection.create_function(name, call, [argument] * 2, "DOUBLE", **options)

    def _between_rows(self, name: str, column: str, left: Any, right: Any) -> Any:
        entry, rows = self._check(name, column)
        return _distances(entry, rows[left.to_numpy()], rows[right.to_numpy()])

    def _between_handles(self, left: Any, right: Any) -> Any:
        both = pa.concat_arrays([*left.chunks, *right.chunks]).cast(pa.large_string())
        if both.null_count == len(both):
            return pa.nulls(len(left), pa.float64())
        entry, rows = self._parse(both)
        return _distances(entry, rows[: len(left)], rows[len(left) :])

    def _parse(self, handles: Any) -> tuple[Entry, Integers]:
        """Read handles: in Arrow if all are of a matrix met before, and otherwise with checks.

        DuckDB calls with 2,048 at a time, on which `lookup` makes a query four times as slow.
        """
        for entry in list(self._met.values()):
            prefix = f"{entry.key}#"
            if pc.all(pc.starts_with(handles, prefix), skip_nulls=False).as_py():
                with contextlib.suppress(pa.ArrowInvalid):  # Not a number: `lookup` says so.
                    digits = pc.binary_replace_slice(handles, 0, len(prefix), "")
                    rows = digits.cast(pa.uint32()).to_numpy().astype(np.int64)
                    if rows.max() < len(entry.matrix):
                        return entry, rows
        try:
            entry, rows = lookup(pl.Series("seq_distance(...)", handles))
        except SeqError as error:
            raise SeqError(f"{_BRIEFLY}. {error}") from error
        with self._lock:
            if entry.key not in self._met:
                for name, frame in self._frames.items():
                    for column, key in handle_keys(frame).items():
                        if key == entry.key:
                            self._check(name, column)
                self._met[entry.key] = entry
        return entry, rows

    def _check(self, name: str, column: str) -> tuple[Entry, Integers]:
        with self._lock:
            if (name, column) not in self._checked:
                frame = self._frames[name]
                needed = [column, *sequence_columns(frame), *weight_columns(frame)]
                self._checked[name, column] = checked_lookup(read_columns(frame, needed), column)
            return self._checked[name, column]


def _distances(entry: Entry, left: Integers, right: Integers) -> Any:
    """Return each pair's distance, and a null where either person has no data."""
    present = (left | right) >= 0
    if present.all():
        return pa.array(entry.matrix.pairs(left, right).astype(np.float64))
    distances = np.zeros(len(left))
    distances[present] = entry.matrix.pairs(left[present], right[present])
    return pa.array(distances, mask=~present)
