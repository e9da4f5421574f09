"""An article's "Table 1": each variable's weighted distribution, for everyone and by group."""

import numpy as np
import polars as pl

from polars_seq.core.columns.lineage import cluster_columns
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import column_names, one_column, optional_columns, read_columns
from polars_seq.core.groups import Groups, group_sums, groups_of
from polars_seq.core.typing import AnyFrame, Columns, Floats
from polars_seq.sequences.weights import Weights, read_weights, weight_columns
from polars_seq.stats.f_ratios import quotient

_MOST_CELLS = 1_000_000
_Statistic = tuple[str | None, str, Floats]
"""A level or None, the name of a statistic, and its value in each group."""


def summary_table(
    frame: AnyFrame, columns: Columns, *, by: str | None = None, categorical: Columns | None = None
) -> pl.DataFrame:
    """Describe some columns, with weights, for everyone and for each group.

    Returns ``variable, level, group, statistic, value``. Each level of a category has its people
    ``n`` and its weighted ``share`` of those with a value. A number has ``n`` and the weighted
    ``mean`` and ``sd``. Every variable has ``missing``, the people with a null or NaN.

    Parameters
    ----------
    by
        A column of groups, such as ``"cluster"``. They follow the group ``All``, as text; a null
        is a group of its own.
    categorical
        Those of `columns` whose numbers are codes. Text, Booleans, dates and the columns of a
        clustering method are categories anyway.

    Notes
    -----
    The variance divides by n - 1 people, whatever their sampling weights, like R's ``svyvar``.

    Examples
    --------
    >>> people = pl.DataFrame({"age": [20, 30, None], "w": [3, 1, 1]}).seq.weighted("w")
    >>> people.seq.summary_table("age").select("statistic", pl.col("value").round(1)).rows()
    [('n', 2.0), ('mean', 22.5), ('sd', 6.1), ('missing', 1.0)]
    """
    names = column_names(frame, columns)
    coded = set(optional_columns(frame, categorical))
    if unused := sorted(coded - set(names)):
        raise SeqError(
            f"categorical names {listing(unused)}, which columns does not. Add it there."
        )
    grouping = [] if by is None else [one_column(frame, "by", by)]
    table = read_columns(frame, [*names, *grouping, *weight_columns(frame)])
    if integers := {name for name in names if table.schema[name].is_integer()}:
        coded |= cluster_columns(frame, integers)
    weights = read_weights(table)
    groups = [groups_of(table.get_column(name)).with_null_level() for name in grouping]
    labels = [label for each in groups for label in _as_text(each.levels)]
    everyone = "All"
    while everyone in labels:
        everyone = f"({everyone})"
    groups.insert(0, Groups(np.zeros(table.height, dtype=np.int64), pl.Series([everyone])))

    rows = []
    for name in names:
        column = table.get_column(name)
        is_number = column.dtype.is_numeric() and name not in coded
        describe = _of_number if is_number else _of_category
        for parts in zip(*(describe(column, each, weights) for each in groups), strict=True):
            level, statistic, _ = parts[0]
            values = np.concatenate([part[2] for part in parts]).tolist()
            by_group = zip([everyone, *labels], values, strict=True)
            rows += [(name, level, group, statistic, value) for group, value in by_group]
    schema = dict.fromkeys(("variable", "level", "group", "statistic"), pl.String())
    return pl.DataFrame(rows, {**schema, "value": pl.Float64()}, orient="row").fill_nan(None)


def _of_number(column: pl.Series, groups: Groups, weights: Weights) -> list[_Statistic]:
    values = column.cast(pl.Float64).to_numpy()
    if np.isinf(values).any():
        raise SeqError(f"{column.name!r} has infinite values. Replace them with nulls.")
    known = ~np.isnan(values)
    values = np.where(known, values, 0)
    weight = weights.values * known

    def total(each: Floats) -> Floats:
        return group_sums(groups.codes, each, len(groups))

    mean = quotient(total(weight * values), total(weight))
    spread = quotient(total(weight * (values - mean[groups.codes]) ** 2), total(weight))
    counted = total(weights.people * (weight > 0))
    return [
        (None, "n", total(weights.people * known)),
        (None, "mean", mean),
        (None, "sd", np.sqrt(quotient(spread * counted, np.maximum(counted - 1, 0)))),
        (None, "missing", total(weights.people * ~known)),
    ]


def _of_category(column: pl.Series, groups: Groups, weights: Weights) -> list[_Statistic]:
    levels = groups_of(column)
    shape = (len(levels) + 1, len(groups))
    n_cells = shape[0] * shape[1]
    if n_cells > _MOST_CELLS:
        raise SeqError(
            f"{column.name!r} has {len(levels):,} values: too many to list for {len(groups):,} "
            "groups. Leave it out, or merge its values."
        )
    cell = levels.nulls_last() * len(groups) + groups.codes
    people = group_sums(cell, weights.people, n_cells).reshape(shape)
    weight = group_sums(cell, weights.values, n_cells).reshape(shape)[:-1]
    known = weight.sum(axis=0)
    statistics: list[_Statistic] = []
    for code, level in enumerate(_as_text(levels.levels)):
        statistics += [(level, "n", people[code]), (level, "share", quotient(weight[code], known))]
    return [*statistics, (None, "missing", people[-1])]


def _as_text(levels: pl.Series) -> list[str | None]:
    if levels.dtype in (pl.Duration, pl.Binary):  # polars cannot cast these.
        return [None if level is None else str(level) for level in levels]
    return levels.cast(pl.String).to_list()
