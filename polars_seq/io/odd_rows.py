"""Rows below the header that are not people: notes, units, totals, and the header again."""

import re
from typing import TypeAlias

import polars as pl

from polars_seq.io.headers import MARKERS, PADDING, tidy_cells, tidy_rows

Rows: TypeAlias = dict[int, list[str]]
"""The cells of some rows, by each row's number."""

EDGE_ROWS = 40
_MOST_COLUMNS = 16
_FENCE = "```"
_NOTE = (
    r"(?i)^((sources?|not[ae]s?|legend|quelle|anmerkung(en)?|hinweis|fuente|fonte|bron) ?:"
    r"|[#*©]+ ?\p{L}+ \w|\(\d+ rows)"
)
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|summe|(ins)?gesamt|total[ei]|totaal|mean|average|count|合计):?"
)
_UNITS = frozenset(
    {"state", "status", "code", "label", "text", "string", "character", "factor", "category"}
    | {"number", "numeric", "integer", "<chr>", "<fct>", "<dbl>", "<int>"}
)
_NO_VALUE = frozenset({"", "NA", *MARKERS})
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?%?")


def rows_without_data(batch: pl.DataFrame, names: dict[str, str]) -> tuple[list[int], Rows]:
    """Return the rows that are empty or the header again, and those that read like notes."""
    keys = list(names)
    n_leading = next((place for place, key in enumerate(keys) if names[key]), 0) + 1
    name = names[keys[n_leading - 1]].lower()
    rest = [key for key in keys[n_leading:] if names[key]]
    first = pl.coalesce(pl.col(keys[:n_leading]).str.strip_chars(PADDING).replace("", None))
    lead = pl.col("lead")
    rows = batch.with_row_index("row").with_columns(lead=first.fill_null(""))
    is_short = tidy_cells(pl.col(rest[-1])).fill_null("") == "" if rest else pl.lit(False)
    # Few rows pass this test of two cells, so that the others are never looked at in full.
    suspects = rows.filter(
        lead.str.to_lowercase().is_in(["", name, _FENCE])
        | lead.str.contains(_NOTE)
        | (is_short & lead.str.contains(r"\p{L}{2}"))
    )
    if suspects.is_empty():
        return [], {}
    cells = {key: tidy_cells(pl.col(key)).fill_null("") for key in keys}
    filled = pl.sum_horizontal(~cell.is_in(["", _FENCE]) for cell in cells.values())
    again = pl.all_horizontal(cells[key].str.to_lowercase() == names[key].lower() for key in keys)
    # A header such as 1, 2, 3 or A, B may also be somebody's states.
    again &= bool(rest) and any(re.search(r"[^\W\d]\w", each) for each in names.values())
    found = suspects.select("row", "lead", filled=filled, again=again)
    is_void = (pl.col("filled") == 0) | pl.col("again")
    is_note = lead.str.contains(_NOTE)
    if rest:  # A row that ends in a value which other rows have holds states.
        has_states = (tidy_cells(pl.col(rest[-1])) != "") & pl.col(rest[-1]).is_duplicated()
        is_note &= ~pl.col("row").is_in(rows.filter(has_states)["row"].implode())
    if rest and len(alone := found.filter(pl.col("filled") <= 1)):
        gone = pl.concat([alone["row"], found.filter(is_void | is_note)["row"]])
        others = rows.select("row", "lead", last=rest[-1]).filter(
            ~pl.col("row").is_in(gone.implode())
        )
        is_note |= (pl.col("filled") == 1) & _is_prose(lead, others["lead"], others["last"])
    notes = found.filter(is_note & ~is_void)["row"]
    texts = tidy_rows(batch[notes].rows())
    return found.filter(is_void)["row"].to_list(), dict(zip(notes, texts, strict=True))


def _is_prose(lead: pl.Expr, others: pl.Series, last: pl.Series) -> pl.Expr:
    """Tell a note from the id of a person without data, by the first cells of the fuller rows."""
    if others.is_empty():
        return pl.lit(False)
    spaces = lead.str.count_matches(" ")
    most_spaces = others.str.count_matches(" ").max()
    are_states = (others.is_in(last.implode()) & others.str.contains(r"\p{L}")).any()
    if most_spaces == 0 and others.str.contains(r"\d").all() and not are_states:
        return ((spaces > 0) | ~lead.str.contains(r"\d")) & ~lead.is_in(list(_NO_VALUE))
    return spaces >= pl.lit(most_spaces) + 3


def inner_totals(data: pl.DataFrame) -> Rows:
    """Return the rows called a total among numbered people, as where tables were stacked."""
    first = next((column for column in data.head(1).drop("row") if column.count()), None)
    if first is None or not re.search(r"\d", first[0]):
        return {}
    is_total = data[first.name].str.contains(rf"(?i)^\s*(?:{_SUMMARY.pattern})\s*$")
    totals = data.filter(is_total).rows() if is_total.any() else []
    return {row: tidy_rows([cells])[0] for row, *cells in totals}


def odd_edge_rows(edges: pl.DataFrame, names: dict[str, str]) -> Rows:
    """Return those of the first and last rows that are unlike the rows between, such as totals.

    `edges` holds the top and the bottom of a table, with each row's number in ``row``.
    """
    used = [key for key in names if edges[key].null_count() < edges.height]
    half = _MOST_COLUMNS // 2
    keys = [*used[:half], *used[half :: max(1, len(used) // half)]]
    rows = tidy_rows(edges.select(keys).rows())
    top, bottom = (2, 4) if len(rows) >= 12 else (1, 1)
    odd = {}
    for place in sorted({*range(len(rows))[:top], *range(len(rows))[-bottom:]}):
        row = rows[place]
        if len(row) < 2 or (row[0] and row[0] in names.values()):  # A table of costs.
            continue
        is_unlike = len(rows) > 3 and _is_unlike(row, rows[top:-bottom])
        if is_unlike or _is_named(row, rows[:place] + rows[place + 1 :]):
            odd[edges["row"][place]] = row
    return odd


def _is_named(row: list[str], others: list[list[str]]) -> bool:
    """Recognise a total or units by words that no other row has."""
    words = {cell for cell in row[1:] if cell}
    if _SUMMARY.fullmatch(row[0].casefold()) and any(map(_NUMBER.fullmatch, words)):
        words = {row[0]}
    elif 2 * sum(cell.casefold() in _UNITS for cell in row) <= len(row):
        return False
    return bool(others) and all(map(words.isdisjoint, others))


def _is_unlike(row: list[str], people: list[list[str]]) -> bool:
    """Ask for two signs, since one person may have an unusual id, or a state of their own."""
    columns = [set(cells) - _NO_VALUE for cells in zip(*people, strict=True)]
    few = [values if 2 * len(values) <= len(people) else set() for values in columns]
    new = set()
    for cell, values, all_values in zip(row[1:], few[1:], columns[1:], strict=True):
        if any(cell in other and values & other for other in few):  # Periods share their states.
            return False
        is_word_among_numbers = set(map(_shape, all_values)) == {"#"} and _shape(cell) != "#"
        if (len(values) > 1 or is_word_among_numbers) and cell not in _NO_VALUE:
            new.add(cell)
    if _shape(row[0]) not in {_shape(other[0]) for other in people}:
        return bool(new)
    return bool(few[0]) and row[0] not in few[0] and len({row[0], *new}) >= 3


def _shape(cell: str) -> str:
    return "#" if _NUMBER.fullmatch(cell) else re.sub(r"\d+", "#", re.sub(r"[^\W\d]+", "a", cell))
