"""The one gate for charts, tables and names. Under ``min_cell``, what is not listed is refused."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from polars_seq.clustering.naming import naming_domains
from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.errors import SeqError
from polars_seq.core.frames import (
    column_names,
    id_column,
    one_column,
    optional_columns,
    read_columns,
    schema_of,
)
from polars_seq.disclosure.cells import HIDDEN, HIDDEN_COLOR, is_small, min_cell
from polars_seq.disclosure.masking import hide_small_states, people_shown
from polars_seq.disclosure.names import medoids_names, renamed, safe_names
from polars_seq.disclosure.tables import coarse_curves
from polars_seq.matrices.handles import resolve_distance
from polars_seq.sequences.columns import alphabet, sequence_columns

_CHARTS_OF_STATES = ("distribution", "mean_time", "modal_states")
_OPTIONS_OF_STATES = ("frame", "sequence", "by", "missing", "colors", "title", "per_row", "order")
_CHARTS_OF_STATISTICS = (
    "coefficients", "dispersion", "joint_fit", "joint_partitions", "loadings", "mantel",
    "null_test", "quality", "scree",
)  # fmt: skip
# The tables that `write_table` may write, by columns that they have. Any cell of people in them
# is counted, so it can be checked.
_TABLES = (
    {"term", "estimate", "std_error", "n"},
    {"statistic", "term", "value", "p_value"},
    {"k", "silhouette"},
    {"a", "b", "r", "n"},
    {"n", "row_share", "column_share"},
    {"variable", "level", "group", "statistic", "value"},
)
_CURVES = {"time", "at_risk", "events", "censored"}


def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function whose output is for others to read."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*arguments: Any, **options: Any) -> Any:
        if not min_cell():
            return function(*arguments, **options)
        call = signature.bind_partial(*arguments, **options)
        _make_safe(function.__name__, call.arguments)
        return function(*call.args, **call.kwargs)

    return checked


def _make_safe(name: str, given: dict[str, Any]) -> None:
    """Replace a call's arguments by safe ones, or refuse it."""
    if name in _CHARTS_OF_STATES:
        for option, value in given.items():
            if option not in _OPTIONS_OF_STATES and value is not None and value is not False:
                raise _refusal(f"plot.{name}({option}=...)", "Leave that option out")
        _mask_states(given)
    elif name in _CHARTS_OF_STATISTICS:
        _check_counts(f"plot.{name}()", given["frame"])
    elif name == "survival":
        if given.get("at_risk"):
            raise _refusal("plot.survival(at_risk=True)", "write_table() gives the safe counts")
        given.update(frame=coarse_curves(given["frame"].lazy().collect()), at_risk=False)
    elif name == "name_clusters":
        _name_by_commonest_states(given)
    elif name == "write_table":
        given.update({key: _safe_tables(value) for key, value in given.items()})
    else:
        raise _refusal(f"plot.{name}()", "Draw plot.distribution(by=...), or write a report")


def _refusal(call: str, remedy: str) -> SeqError:
    return SeqError(
        f"{call} is refused under min_cell={min_cell()}: it could show a person, or a cell of "
        f"fewer people than that. {remedy}. For your own eyes only, use ps.Config(min_cell=0)."
    )


def _mask_states(given: dict[str, Any]) -> None:
    frame = given["frame"]
    named = given.get("sequence")
    sequences = sequence_columns(frame) if named is None else column_names(frame, named)
    if not sequences or not set(sequences) <= set(sequence_columns(frame)):
        return  # The chart says what is wrong.
    by = optional_columns(frame, given.get("by"))
    masked = hide_small_states(people_shown(frame, sequences, by), sequences, by)
    labelled = read_columns(frame, [*by, *sequence_columns(frame)])
    for name in by:
        masked = renamed(masked, name, medoids_names(labelled, name))
    given["frame"] = masked
    colors = given.get("colors")
    is_by_domain = isinstance(colors, Mapping) and set(colors) <= set(sequence_columns(frame))
    by_domain = {
        name: _colors(
            given["colors"].get(name) if is_by_domain else colors,
            alphabet(schema_of(frame)[name]),
            alphabet(masked.schema[name]),
        )
        for name in sequences
    }
    given["colors"] = by_domain if len(sequences) > 1 else by_domain[sequences[0]]


def _name_by_commonest_states(given: dict[str, Any]) -> None:
    if given.get("names") is not None:
        return
    frame = given["frame"].lazy().collect()
    by = one_column(frame, "cluster", given.get("cluster", "cluster"))
    distance = resolve_distance(frame, given.get("distance"), of=[by])
    sequences = naming_domains(frame, given.get("sequence"), distance)
    given["names"] = safe_names(frame, people_shown(frame, sequences, [by]), sequences, by)


def _colors(colors: Any, before: Sequence[str], after: Sequence[str]) -> Any:
    """Fit the colours that were given to the masked alphabet, and make the hidden cells grey."""
    if isinstance(colors, str):
        return colors
    gone = set(before) - set(after)
    fitted: dict[Any, Any] = {HIDDEN: HIDDEN_COLOR} if HIDDEN in after else {}
    given = colors if isinstance(colors, Mapping) else dict(zip(before, colors or (), strict=False))
    for key, color in given.items():
        states = key if isinstance(key, tuple) else (key,)
        if kept := tuple(state for state in states if str(state) not in gone):
            fitted[kept if isinstance(key, tuple) else key] = color
    return fitted or None


def _safe_tables(value: Any) -> Any:
    """Check each table in an argument, which may hold several to be set side by side."""
    if isinstance(value, Mapping):
        return {key: _safe_tables(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_safe_tables, value))
    if not isinstance(value, pl.DataFrame | pl.LazyFrame):
        return value
    names = set(schema_of(value))
    if names >= _CURVES:
        return coarse_curves(value.lazy().collect())
    if not any(names >= known for known in _TABLES):
        raise _refusal(
            "write_table() of this table",
            "It takes the whole table of a regression, crosstab(), summary_table(), mantel(), "
            "compare_partitions(), null_test() or survival()",
        )
    _check_counts("write_table() of this table", value)
    return value


def _check_counts(call: str, frame: Any) -> None:
    if id_column(frame) or sequence_columns(frame) or handle_keys(frame):
        raise _refusal(call, "Give it a method's table, not a frame of people")
    for counts in _counts_in(frame.lazy().collect()):
        if is_small(counts.cast(pl.Float64).to_numpy()).any():
            raise _refusal(
                call, f"There is a small count in {counts.name}: merge or leave out its group"
            )


def _counts_in(table: pl.DataFrame) -> Iterator[pl.Series]:
    """Yield each column that counts people, and the differences between nested samples."""
    for column in table.select(pl.selectors.numeric()):
        if column.name == "n" or column.name.startswith("n_"):
            yield column
    if {"statistic", "value"} <= set(table.columns):
        yield table.filter(pl.col("statistic").is_in(["n", "missing"]))["value"].alias(
            "n or missing"
        )
    if {"variable", "level", "group", "statistic", "value"} <= set(table.columns):
        # The mean of a column of 0 and 1 is a count.
        keys = ["variable", "level", "group"]
        means = table.filter(pl.col("value").is_between(0, 1), statistic="mean")
        means = means.join(table.filter(statistic="n"), on=keys, nulls_equal=True, suffix="_n")
        rarer = pl.min_horizontal("value", 1 - pl.col("value")) * pl.col("value_n")
        yield means.select(rarer.round(6).alias("a mean of 0 and 1")).to_series()
    if {"sample", "n"} <= set(table.columns):
        yield table["n"].unique().sort().diff().alias("the differences between the samples' n")
