"""A user's costs, matched to the states by label and checked."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, listing, real_number, warn
from polars_seq.core.typing import AnyFrame, Floats, Integers

States = Sequence[str | None]
_TYPED_ROUNDING = 1e-9  # A table that another program wrote may differ in its last digits.
_MISSING_LABELS = (None, "*")


def positions_of(
    labels: Sequence[Any] | pl.Series, states: States, source: str, *, once: bool = False
) -> Integers:
    """Return each label's place among the states, all of which must be covered.

    A null or ``*`` is the missing state, and gets -1 if the data have none.
    """
    place = dict.fromkeys(_MISSING_LABELS, len(states) - 1 if None in states else -1)
    place |= {state: position for position, state in enumerate(states)}
    texts = [_spelling(label, place) for label in labels]
    if unknown := [text for text in dict.fromkeys(texts) if text not in place]:
        raise SeqError(
            f"{source} has the labels {listing(unknown)}, which are not among the states "
            f"{listing(states, 20)}. Correct them, or add them to states= in from_wide()."
        )
    positions = np.array([place[text] for text in texts], dtype=np.int64)
    seen = np.bincount(positions[positions >= 0], minlength=len(states))
    if absent := [state for state, times in zip(states, seen, strict=True) if not times]:
        hint = " (None is the missing state; label it null or '*')" if None in absent else ""
        raise SeqError(f"{source} has no entry for the states {listing(absent)}{hint}. Add them.")
    if once and (repeated := [states[i] for i in np.flatnonzero(seen > 1).tolist()]):
        raise SeqError(f"{source} lists the states {listing(repeated)} twice. Keep one entry each.")
    return positions


def _spelling(label: Any, known: Mapping[str | None, int]) -> str | None:
    """Spell a label as its state is spelt: 1.0 is the state ``1``, and spaces do not count."""
    if label is None:
        return None
    if isinstance(label, bool):
        return str(label).lower()
    text = str(label)
    spellings = (text, text.strip(), text.strip().removesuffix(".0"))
    return next((spelling for spelling in spellings if spelling in known), text)


def substitution_from_table(table: pl.DataFrame, states: States) -> Floats:
    """Read a tidy, square or triangular table of costs into a symmetric matrix."""
    return _symmetric(table, states, "costs", "cost", diagonal=0)


def proximities_from_table(table: pl.DataFrame, states: States) -> Floats:
    """Read a table like that of costs, with proximities from 0 to 1 (in ``prox``, if tidy)."""
    if not isinstance(table, pl.DataFrame):
        raise SeqError(
            f"prox must be a labelled DataFrame, not a {type(table).__name__}: square, with the "
            "states in its first column, or tidy, with 'from_state', 'to_state' and 'prox'."
        )
    proximities = _symmetric(table, states, "prox", "prox", diagonal=1)
    if proximities.max(initial=0) > 1:
        raise SeqError(f"prox must be from 0 to 1, but it has {proximities.max():g}. Correct it.")
    return proximities


def _symmetric(
    table: pl.DataFrame, states: States, source: str, value: str, *, diagonal: float
) -> Floats:
    read = _tidy if "from_state" in table.columns else _square
    values = read(table, states, source, value)
    upper = np.triu_indices(len(states), 1)
    lower = np.tril_indices(len(states), -1)
    halves = [np.nan_to_num(values[half]) for half in (upper, lower)]
    if not np.isnan(values[upper] + values[lower]).any() and halves[0].any() != halves[1].any():
        raise SeqError(
            f"The {source} table looks triangular: one half of it is all zeros. Leave that half "
            "blank to have it mirrored, or fill it in."
        )
    values = np.where(np.isnan(values), values.T, values)
    np.fill_diagonal(values, np.where(np.isnan(values.diagonal()), diagonal, values.diagonal()))
    problems = {
        "must be given, finite and not negative": ~(np.isfinite(values) & (values >= 0)),
        f"must be {diagonal} from a state to itself": np.diag(values.diagonal() != diagonal),
        "must be symmetric": ~np.isclose(values, values.T, rtol=_TYPED_ROUNDING, atol=0),
    }
    for rule, broken in problems.items():
        if broken.any():
            a, b = np.argwhere(broken)[0]
            raise SeqError(
                f"{source} {rule}, but {states[a]!r} to {states[b]!r} is {values[a, b]:g} and "
                f"the way back {values[b, a]:g}. Correct the table."
            )
    return (values + values.T) / 2


def substitution_by_period(table: pl.DataFrame, states: States, n_periods: int) -> Floats:
    """Read a table of costs for each period, counted from 1, into periods by states by states."""
    periods = table["period"].cast(pl.Float64, strict=False)
    if periods.unique().sort().to_list() != list(range(1, n_periods + 1)):
        raise SeqError(
            f"Column 'period' of costs must count the sequences' periods, from 1 to {n_periods}, "
            f"but it has {periods.n_unique()} values: {listing(table['period'].unique().sort())}. "
            "Edit a copy of what costs(time_varying=True) returns."
        )
    parts = table.with_columns(periods).sort("period").partition_by("period", include_key=False)
    costs = np.empty((n_periods, len(states), len(states)))
    for period, part in enumerate(parts):
        try:
            costs[period] = substitution_from_table(part, states)
        except SeqError as error:
            raise SeqError(f"In period {period + 1}: {error}") from None
    return costs


def _tidy(table: pl.DataFrame, states: States, source: str, value: str) -> Floats:
    if not {"to_state", value} <= set(table.columns) or "period" in table.columns:
        raise SeqError(
            f"A tidy {source} table has the columns 'from_state', 'to_state' and {value!r}, not "
            f"{listing(table.columns)}. Costs that vary by period work only with 'ham' and 'dhd'."
        )
    pairs = positions_of([*table["from_state"], *table["to_state"]], states, source).reshape(2, -1)
    used = (pairs >= 0).all(axis=0)
    rows, columns = pairs[:, used]
    values = _numbers(table[value])[used]
    costs = np.full((len(states), len(states)), np.nan)
    costs[rows, columns] = values
    clash = np.flatnonzero(~np.isclose(costs[rows, columns], values, equal_nan=True))
    if len(clash):
        raise SeqError(
            f"{source} has different entries for {states[rows[clash[0]]]!r} to "
            f"{states[columns[clash[0]]]!r}. Keep one."
        )
    return costs


def _square(table: pl.DataFrame, states: States, source: str, value: str) -> Floats:
    if table.width != table.height + 1:
        raise SeqError(
            f"{source} has {table.height} rows and the columns {listing(table.columns)}. A square "
            "table needs the states' labels in its first column, then a column for each state; "
            f"a tidy one needs 'from_state', 'to_state' and {value!r}."
        )
    rows = positions_of(table.to_series(), states, f"The first column of {source}", once=True)
    columns = positions_of(table.columns[1:], states, f"The header of {source}", once=True)
    values = np.column_stack([_numbers(column) for column in table.get_columns()[1:]])
    costs = np.empty((len(states), len(states)))
    costs[np.ix_(rows[rows >= 0], columns[columns >= 0])] = values[np.ix_(rows >= 0, columns >= 0)]
    return costs


def _numbers(column: pl.Series) -> Floats:
    source = column if column.dtype.is_numeric() else column.cast(pl.String)
    values = source.cast(pl.Float64, strict=False)
    if len(wrong := column.filter(values.is_null()).drop_nulls()):
        raise SeqError(f"Column {column.name!r} must hold numbers, but it has {listing(wrong)}.")
    return values.to_numpy()


def indels_from_table(table: AnyFrame | Mapping[Any, float], states: States) -> Floats:
    """Read a mapping, or a table of states and costs, into a cost for each state."""
    if isinstance(table, Mapping):
        labels = list(table)
        values = list(table.values())
    else:
        table = table.lazy().collect()
        if table.width != 2:
            raise SeqError(
                f"indel needs two columns, state and cost, not {listing(table.columns)}."
            )
        labels = table.to_series(0).to_list()
        values = _numbers(table.to_series(1)).tolist()
    indels = np.empty(len(states))
    positions = positions_of(labels, states, "indel", once=True)
    for position, value in zip(positions, values, strict=True):
        if position >= 0:
            parameter = f"The indel of {states[position]!r}"
            indels[position] = real_number(parameter, value, positive=True)
    return indels


def warn_if_not_metric(costs: Floats, states: States) -> None:
    """Warn when two substitutions cost less than the direct one."""
    if costs.max(initial=0) <= 2 * costs[~np.eye(len(costs), dtype=bool)].min(initial=np.inf):
        return
    for via, to_via in enumerate(costs):
        detour = to_via[:, None] + to_via
        shortcuts = np.argwhere(detour < costs * (1 - _TYPED_ROUNDING))
        if len(shortcuts):
            a, b = shortcuts[0]
            warn(
                f"The costs break the triangle inequality: {states[a]} > {states[via]} > "
                f"{states[b]} costs {detour[a, b]:g}, but {states[a]} > {states[b]} costs "
                f"{costs[a, b]:g}. They are used as given.",
                public="The costs break the triangle inequality. They are used as given.",
            )
            return
