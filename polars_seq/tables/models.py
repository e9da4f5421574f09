"""Models side by side: a column for each model or outcome, and a pair of rows for each term."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from polars_seq.core.errors import SeqError, listing
from polars_seq.plots.parts.labels import Labels
from polars_seq.tables.grid import (
    UNDEFINED,
    Grid,
    Row,
    decimals_for,
    nested_headings,
    number,
    people,
)

MODEL_COLUMNS = ("term", "estimate", "std_error", "p_value", "conf_low", "conf_high")
_RATIOS = {
    "odds_ratio": "odds ratios",
    "rate_ratio": "rate ratios",
    "hazard_ratio": "hazard ratios",
}
_FIT = {
    "log_likelihood": ("Log-likelihood", 1),
    "aic": ("AIC", 1),
    "bic": ("BIC", 1),
    "r2": ("R²", 3),
    "adjusted_r2": ("Adjusted R²", 3),
    "mcfadden_r2": ("McFadden's R²", 3),
    "nagelkerke_r2": ("Nagelkerke's R²", 3),
}
_STAR_LEVELS = (0.05, 0.01, 0.001)
_DECIMALS = 3
_Term = tuple[str, str | None]
"""A term's name, and the base level with which it compares."""


@dataclass(frozen=True)
class Style:
    digits: int | None
    ratios: bool
    intervals: bool
    stars: bool


@dataclass(frozen=True)
class _Column:
    model: str
    keys: dict[str, Any]
    """Its sample, group and outcome."""
    estimates: dict[_Term, dict[str, Any]]
    shown: tuple[str, str, str]
    """The names of the estimate that is printed, and of its interval's ends."""


def models_grid(
    models: Mapping[str, pl.DataFrame],
    fits: Mapping[str, pl.DataFrame],
    labels: Labels,
    style: Style,
) -> Grid:
    columns = [column for name, table in models.items() for column in _columns(name, table, style)]
    terms = dict.fromkeys(term for column in columns for term in column.estimates)
    by_heading: dict[tuple[str, str | None], list[_Term]] = {}
    for term, base in sorted(terms, key=lambda term: term[0] == "Intercept"):
        variable = term if base is None else term.partition("=")[0]
        by_heading.setdefault((variable, base), []).append((term, base))
    rows = []
    for (variable, base), members in by_heading.items():
        if base is not None:
            rows.append(Row([f"{labels.of(variable)} (ref. {labels.of_level(variable, base)})"]))
        for member in members:
            rows += _term_rows(member, columns, labels, style)
    return Grid(
        headings=nested_headings(_heading_texts(columns, labels)),
        rows=[*rows, *_fit_rows(columns, fits, labels)],
        alignment="l" + "c" * len(columns),
        notes=[" ".join(_notes(models, columns, labels, style))],
    )


def _columns(model: str, table: pl.DataFrame, style: Style) -> list[_Column]:
    called = repr(model) if model else "The table"
    if absent := [name for name in MODEL_COLUMNS if name not in table.columns]:
        raise SeqError(
            f"{called} lacks {listing(absent)}. Only tables of estimates, such as those of "
            "regression() and marginal_effects(), stand side by side."
        )
    shown = ("estimate", "conf_low", "conf_high")
    if style.ratios:
        ratio = next((name for name in _RATIOS if name in table.columns), None)
        if ratio is None:
            raise SeqError(f"{called} has no odds, rate or hazard ratios. Leave out ratios=True.")
        shown = (ratio, f"{ratio}_low", f"{ratio}_high")
    keys = table.columns[: table.columns.index("term")]
    if "model" in table.columns:
        keys = list(dict.fromkeys(["model", *keys]))
    columns = []
    for part in table.partition_by(keys, maintain_order=True) if keys else [table]:
        estimates = {(row["term"], row.get("base")): row for row in part.iter_rows(named=True)}
        if len(estimates) < part.height:
            raise SeqError(
                f"{called} has a term twice for one outcome. Give several models as a dict, as in "
                "ps.write_table({'Model 1': first, 'Model 2': second}, path)."
            )
        columns.append(_Column(model, {key: part[key][0] for key in keys}, estimates, shown))
    return columns


def _heading_texts(columns: list[_Column], labels: Labels) -> list[list[str]]:
    """Head each column by its model, by the keys in which columns differ, and by its outcome."""
    keys = dict.fromkeys(key for column in columns for key in column.keys if key != "outcome")
    varying = [
        key for key in keys if len({each.keys[key] for each in columns if key in each.keys}) > 1
    ]
    texts = [
        [
            _key_text(key, column.keys[key], labels) if key in column.keys else ""
            for key in [*varying, "outcome"]
        ]
        for column in columns
    ]
    if any(column.model for column in columns):
        texts = [[column.model, *own] for column, own in zip(columns, texts, strict=True)]
    if len(texts[0]) > 1 and not any(own[-1] for own in texts):
        texts = [own[:-1] for own in texts]
    return [[""] * len(texts[0]), *texts]


def _key_text(key: str, value: object, labels: Labels) -> str:
    text = labels.of_level(key, value)
    # A name speaks for itself; a group's number needs its column.
    is_bare = key != "outcome" and not isinstance(value, str) and text == str(value)
    return f"{labels.of(key)}: {text}" if is_bare else text


def _term_rows(term: _Term, columns: list[_Column], labels: Labels, style: Style) -> list[Row]:
    found = [column.estimates.get(term) for column in columns]
    decimals = style.digits
    if decimals is None:
        decimals = decimals_for((row["std_error"] for row in found if row), _DECIMALS)
    estimates = []
    spreads = []
    for column, row in zip(columns, found, strict=True):
        estimate, spread = ("", "") if row is None else _cells(row, column, decimals, style)
        estimates.append(estimate)
        spreads.append(spread)
    name, base = term
    if base is None:
        label = labels.of_term(name)
    else:
        variable, _, level = name.partition("=")
        label = labels.of_level(variable, level)
    return [Row([label, *estimates], indented=base is not None), Row(["", *spreads])]


def _cells(row: dict[str, Any], column: _Column, decimals: int, style: Style) -> tuple[str, str]:
    estimate, low, high = (number(row[name], decimals) for name in column.shown)
    if estimate == UNDEFINED:
        return estimate, ""
    if style.stars and row["p_value"] is not None:
        estimate += "*" * sum(row["p_value"] < level for level in _STAR_LEVELS)
    if style.intervals:
        return estimate, f"[{low}, {high}]"
    return estimate, f"({number(row['std_error'], decimals)})"


def _fit_rows(
    columns: list[_Column], fits: Mapping[str, pl.DataFrame], labels: Labels
) -> list[Row]:
    """Give the people and the fit of each model once, in its first column."""
    firsts: dict[tuple[Any, ...], int] = {}
    for place, column in enumerate(columns):
        n = next(iter(column.estimates.values())).get("n")
        fitted = (column.model, column.keys.get("model"), column.keys.get("sample", "all"), n)
        firsts.setdefault(fitted, place)
    cells: dict[str, list[str]] = {}
    for (model, _, sample, n), place in firsts.items():
        texts = {} if n is None else {"N": people(n)}
        if model in fits and sample == "all":
            texts |= _fit_texts(fits[model], n)
        for name, text in texts.items():
            cells.setdefault(name, [""] * len(columns))[place] = text
    names = [name for name in ["N", *(name for name, _ in _FIT.values())] if name in cells]
    return [Row([labels.of(name), *cells[name]], ruled=name == names[0]) for name in names]


def _fit_texts(fit: pl.DataFrame, n: float | None) -> dict[str, str]:
    if not {"statistic", "value"} <= set(fit.columns):
        raise SeqError("fit must be the table of fit_statistics(), or a dict of those by model.")
    values = dict(fit.select("statistic", "value").iter_rows())
    if n is not None and values.get("n", n) != n:
        raise SeqError(
            f"A model has {people(n)} people, but its fit has {people(values['n'])}. Give "
            "fit_statistics() the same frame and formula."
        )
    return {
        name: number(values[statistic], decimals, thousands=True)
        for statistic, (name, decimals) in _FIT.items()
        if values.get(statistic) is not None
    }


def _notes(
    models: Mapping[str, pl.DataFrame], columns: list[_Column], labels: Labels, style: Style
) -> list[str]:
    kinds = dict.fromkeys(_RATIOS.get(column.shown[0], "estimates") for column in columns)
    spread = "standard errors in parentheses"
    if style.intervals:
        spread = f"{_confidence(columns)}confidence intervals in brackets"
    notes = [f"{' and '.join(kinds).capitalize()}, with {spread}."]
    references = {
        name: labels.of_level("outcome", table["reference"][0])
        for name, table in models.items()
        if "reference" in table.columns and table["reference"].n_unique() == 1
    }
    if len(references) == len(models) and len(set(references.values())) == 1:
        notes.append(f"Reference outcome: {next(iter(references.values()))}.")
    else:
        notes += [f"Reference outcome in {name}: {level}." for name, level in references.items()]
    if any(table["estimate"].has_nulls() for table in models.values()):
        notes.append("A dash marks what cannot be estimated or shown.")
    if style.stars:
        levels = enumerate(_STAR_LEVELS, start=1)
        notes.append(", ".join(f"{'*' * stars} p < {level}" for stars, level in levels) + ".")
    return notes


def _confidence(columns: list[_Column]) -> str:
    """Recover the intervals' level from their widths, as ``"95% "``; nothing if they differ."""
    levels = {
        round(200 * special.stdtr(row.get("df") or np.inf, margin / row["std_error"]) - 100, 2)
        for column in columns
        for row in column.estimates.values()
        if row["std_error"] and row["conf_high"] is not None
        if (margin := row["conf_high"] - row["estimate"])
    }
    return f"{levels.pop():g}% " if len(levels) == 1 else ""
