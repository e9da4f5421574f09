"""The result of `summary_table` as an article's Table 1: variables down, and groups across."""

import math

import polars as pl

from polars_seq.core.errors import SeqError
from polars_seq.plots.parts.labels import Labels
from polars_seq.tables.grid import (
    UNDEFINED,
    Grid,
    Heading,
    Row,
    decimals_for,
    number,
    people,
)

SUMMARY_COLUMNS = ("variable", "level", "group", "statistic", "value")
_Values = dict[tuple[str | None, str], list[float | None]]
"""For each level and statistic of a variable, its value in each group."""


def summary_grid(table: pl.DataFrame, labels: Labels, digits: int | None) -> Grid:
    if table.select(SUMMARY_COLUMNS[:-1]).is_duplicated().any():
        raise SeqError(
            "The summary table has a statistic twice for one variable and group. Write each "
            "table by itself, or pass layout='plain'."
        )
    groups = table["group"].unique(maintain_order=True).to_list()
    variables: dict[str, _Values] = {}
    for variable, level, group, statistic, value in table.select(SUMMARY_COLUMNS).iter_rows():
        values = variables.setdefault(variable, {})
        values.setdefault((level, statistic), [None] * len(groups))[groups.index(group)] = value
    rows = []
    for variable, values in variables.items():
        rows += _variable_rows(variable, values, labels, digits)
        if any(missing := values.get((None, "missing"), [])):
            rows.append(Row([f"{labels.of('Missing')}, n", *map(people, missing)], indented=True))
    if sizes := next(filter(None, map(_group_sizes, variables.values())), None):
        rows.append(Row([labels.of("N"), *map(people, sizes)], ruled=True))
    counts = table.filter(statistic="n")["value"]
    fractions = " A fraction comes from imputations, which are averaged, or from frequency weights."
    return Grid(
        headings=[[Heading(""), *(Heading(labels.of_level("group", group)) for group in groups)]],
        rows=rows,
        alignment="l" + "r" * len(groups),
        notes=[
            "n counts people. Percentages, means and standard deviations (SD) are of those with a "
            "value, and use any weights." + fractions * bool((counts.round(6) % 1 > 0).any())
        ],
    )


def _variable_rows(variable: str, values: _Values, labels: Labels, digits: int | None) -> list[Row]:
    name = labels.of(variable)
    levels = list(dict.fromkeys(level for level, _ in values if level is not None))
    if means := values.get((None, "mean")):
        decimals = decimals_for(means, 1, significant=2) if digits is None else digits
        sds = values.get((None, "sd"), [])
        is_large = any(abs(value or 0) >= 1e4 for value in [*means, *sds])
        cells = [number(mean, decimals, thousands=is_large) for mean in means]
        if sds:
            cells = _beside(cells, [number(sd, decimals, thousands=is_large) for sd in sds])
        return [Row([f"{name}, mean (SD)" if sds else f"{name}, mean", *cells])]
    statistics = {statistic for level, statistic in values if level is not None}
    unit = {("n",): ", n", ("share",): ", %", ("n", "share"): ", n (%)"}
    rows = [Row([name + unit.get(tuple(sorted(statistics)), "")])]
    for level in levels:
        counts = [people(n) for n in values.get((level, "n"), [])]
        shares = [
            number(share and 100 * share, 1 if digits is None else digits)
            for share in values.get((level, "share"), [])
        ]
        cells = _beside(counts, shares) if counts and shares else counts or shares
        rows.append(Row([labels.of_level(variable, level), *cells], indented=True))
    return rows


def _beside(firsts: list[str], seconds: list[str]) -> list[str]:
    pairs = zip(firsts, seconds, strict=True)
    return [
        first if first == second == UNDEFINED else f"{first} ({second})" for first, second in pairs
    ]


def _group_sizes(values: _Values) -> list[float | None]:
    """Add up one variable's people, with a value or without, unless rows were filtered out."""
    shares = [row[0] or 0 for (_, statistic), row in values.items() if statistic == "share"]
    has_counts = any(statistic == "n" for _, statistic in values)
    is_whole = (None, "n") in values or (has_counts and math.isclose(sum(shares), 1))
    if not is_whole or (None, "missing") not in values:
        return []
    counts = [row for (_, statistic), row in values.items() if statistic in ("n", "missing")]
    return [
        None if None in group else sum(n or 0 for n in group) for group in zip(*counts, strict=True)
    ]
