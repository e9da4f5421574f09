"""Laying a chart out again for another width. Panels change size and rows; text only wraps."""

import json
import math
import re
import textwrap
import unicodedata
from typing import Any

from polars_seq.plots.output.specs import (
    Spec,
    children,
    encodings,
    hint,
    layers,
    nodes,
    panels,
    texts_in,
    with_axes,
)
from polars_seq.plots.output.ticks import TIME_STYLE, time_ticks

DEFAULT_SIDE = 300
_EMS_PER_LETTER = 0.52  # Of Helvetica, a little over the mean of English text.
_LONGEST_WHOLE_WORD = 12
_BOLD = 1.1
_LEGEND_SYMBOL = 26
_SCREEN = 1300
_LEGEND_CHANNELS = ("color", "fill", "stroke", "shape", "strokeDash")


def text_width(text: str, size: float) -> float:
    """Estimate the pixels that a text takes."""
    letters = sum(
        2 if unicodedata.east_asian_width(letter) in "WF" else 1.3 if letter.isupper() else 1
        for letter in text
    )
    return letters * _EMS_PER_LETTER * size


def wrapped(text: Any, width: float, size: float) -> Any:
    """Break a text, or each of several lines, to fit a width."""
    if isinstance(text, list):
        return [piece for line in text for piece in _as_lines(wrapped(line, width, size))]
    if not isinstance(text, str) or text_width(text, size) <= width:
        return text
    longest_word = max(map(len, text.split()), default=1)
    fitting = int(len(text) * width / text_width(text, size))
    letters = max(fitting, min(longest_word, _LONGEST_WHOLE_WORD))
    return textwrap.wrap(text, letters, break_on_hyphens=longest_word > letters)


def _as_lines(text: Any) -> list[Any]:
    return text if isinstance(text, list) else [text]


def _rewrapped(text: Any, width: float, size: float) -> Any:
    """Break a name afresh, wherever it was broken before."""
    return wrapped(" ".join(text) if isinstance(text, list) else text, width, size)


def across(node: Spec) -> int:
    """Return how many parts stand side by side in a chart."""
    if "facet" in node:
        n_parts = len(texts_in(node["facet"].get("header", {}).get("labelExpr", "")))
        return int(min(node.get("columns", 1), n_parts or math.inf))
    n_parts = len(node.get("concat") or node.get("hconcat") or [node])
    return int(min(node.get("columns", n_parts), n_parts))


def span(node: Spec) -> float:
    """Return the pixels that panels take in the widest row, without axes and gaps."""
    parts = [span(child) for child in children(node)]
    if not parts:
        width = node.get("width", DEFAULT_SIDE)
        return float(width) if isinstance(width, int | float) and width != 1 else 0.0
    step = across(node)
    if "facet" in node:
        return step * parts[0]
    return max(sum(parts[first : first + step]) for first in range(0, len(parts), step))


def limit_columns(spec: Spec, most: int) -> None:
    """Put at most so many parts in a row of each grid that may be rearranged."""
    for node in nodes(spec):
        if across(node) <= most or hint(node, "fixed"):
            continue
        if hint(node, "table"):
            _fold(node, most)
            continue
        if "hconcat" in node:
            node["concat"] = node.pop("hconcat")
        n_parts = len(node.get("concat", [])) or across(node)
        node["columns"] = math.ceil(n_parts / math.ceil(n_parts / most))  # Rows of even length.


def fold_wide_tables(spec: Spec) -> Spec:
    """Cut the tables of panels that would be unreadable if scaled to a screen."""
    for node in nodes(spec):
        if hint(node, "table") and span(node) > _SCREEN:
            _fold(node, max(int(across(node) * _SCREEN / span(node)), 1))
    return spec


def _fold(table: Spec, most: int) -> None:
    """Cut a table of panels between columns into stacked blocks, which all name their rows."""
    n_columns = table.pop("columns")
    cells = table.pop("concat")
    rows = [cells[first : first + n_columns] for first in range(0, len(cells), n_columns)]
    size = math.ceil(n_columns / math.ceil(n_columns / most))
    layout = {"spacing": table.pop("spacing"), "resolve": table["resolve"]}
    table["vconcat"] = []
    for first in range(0, n_columns, size):
        for row in rows:
            for named, own in zip(with_axes(row[0], "y"), with_axes(row[first], "y"), strict=True):
                own["axis"]["title"] = named["axis"].get("title")
        block = [panel for row in rows for panel in row[first : first + size]]
        table["vconcat"].append({"concat": block, "columns": len(block) // len(rows), **layout})


def resize(spec: Spec, wider: float, taller: float, *, size: float = 12) -> None:
    """Multiply the sides of every panel, and suit its ticks and headings of a `size` to them."""
    for panel in panels(spec):
        width = panel.get("width", DEFAULT_SIDE)
        height = panel.get("height", DEFAULT_SIDE)
        if isinstance(height, int | float) and (taller != 1 or "height" in panel):
            panel["height"] = round(height * taller, 2)
        if isinstance(width, int | float):
            panel["width"] = round(width * wider, 2)
            _suit_panel(panel, wider, size)
    for node in nodes(spec):
        _level_headings(node)
        header = node.get("facet", {}).get("header", {})
        if headings := texts_in(header.get("labelExpr", "")):
            width = span(node["spec"])
            lines = [_rewrapped(heading, width, size * _BOLD) for heading in headings]
            header.update(labelExpr=f"{json.dumps(lines)}[datum.value]", labelLimit=0)


def _level_headings(node: Spec) -> None:
    """Give the notes in a row as many lines each, so that the names above them are level."""
    parts = children(node)
    for first in range(0, len(parts), across(node)):
        titles = (part.get("title") for part in parts[first : first + across(node)])
        noted = [title for title in titles if isinstance(title, dict) and "subtitle" in title]
        n_lines = max((len(_as_lines(title["subtitle"])) for title in noted), default=0)
        for title in noted:
            lines = _as_lines(title["subtitle"])
            title["subtitle"] = lines + [""] * (n_lines - len(lines))


def _suit_panel(panel: Spec, wider: float, size: float) -> None:
    width = panel["width"]
    wrap_title(panel, width, size)
    if "layer" in panel:
        panel["layer"] = [own for own in panel["layer"] if hint(own, "needs_width") <= width]
    for layer in layers(panel):
        mark = layer.get("mark")
        if isinstance(mark, dict) and mark.get("align") == "left" and "limit" in mark:
            mark["limit"] *= wider  # It runs across the panel.
    for encoding in with_axes(panel, "x"):
        axis = encoding["axis"]
        names = category_labels(encoding)
        if axis.get("style") == TIME_STYLE:
            axis.update(time_ticks(texts_in(axis["labelExpr"]), width))
        elif names and max(text_width(name, 10) for name in names) + 2 > width / len(names):
            is_tight = width / len(names) < 16
            axis.update(labelAngle=-90 if is_tight else -45, labelOverlap=is_tight)
            axis.pop("labelAlign", None)
        elif isinstance(axis.get("tickCount"), int):
            # Vega takes the count as a hint, and asked for 2 it often draws only the 0.
            axis["tickCount"] = min(axis["tickCount"], max(int(width / 40), 3))
        _wrap_axis_title(encoding, width + 10)
    if isinstance(height := panel.get("height"), int | float):
        for encoding in with_axes(panel, "y"):
            _wrap_axis_title(encoding, height + 16)


def category_labels(encoding: Spec) -> list[str]:
    """Return the labels of an axis of categories, as far as the specification lists them."""
    if encoding.get("type") not in ("nominal", "ordinal"):
        return []
    listed = texts_in((encoding.get("axis") or {}).get("labelExpr", ""))
    domain = (encoding.get("scale") or {}).get("domain") or encoding.get("sort")
    return [str(label) for label in listed or (domain if isinstance(domain, list) else [])]


def _wrap_axis_title(encoding: Spec, length: float) -> None:
    for owner in (encoding, encoding["axis"]):
        if owner.get("title"):
            lines = _as_lines(owner["title"])
            if max(text_width(str(line), 10) for line in lines) > length:
                owner["title"] = _rewrapped(owner["title"], length, 10)


def wrap_title(node: Spec, width: float, size: float) -> None:
    """Break a chart's title and subtitle to fit a width."""
    title = node.get("title")
    if not isinstance(title, dict):
        if title:
            node["title"] = _rewrapped(title, width, size * _BOLD)
        return
    title.pop("limit", None)
    if isinstance(title["text"], str) and title["text"].startswith("n = "):
        title["text"] = wrapped(_by_clause(title["text"], width), width, 10)
    else:
        title["text"] = _rewrapped(title["text"], width, size * _BOLD)
    if "subtitle" in title:
        lines = [_by_clause(line, width) for line in _as_lines(title["subtitle"])]
        title["subtitle"] = wrapped(lines, width, min(size, 11))


def _by_clause(note: str, width: float) -> list[str]:
    """Break a panel's note, if it is too long, between the people and their weight."""
    is_long = note.startswith("n = ") and text_width(note, 10) > width
    return re.split(r"(?<=[,;]) ", note) if is_long else [note]


def wrap_row_labels(spec: Spec, width: float) -> None:
    """Break the labels of rows that are longer than a width, and make those rows taller."""
    letters = int(width / text_width("n", 10))
    for node in nodes(spec):
        # Panels side by side share their rows, though only the first may label them.
        own = [child for child in children(node) if not children(child)]
        axes = [encoding for panel in own for encoding in with_axes(panel, "y")]
        n_lines = 1
        n_rows = 1
        for encoding in axes:
            names = category_labels(encoding)
            if (most := max((len(textwrap.wrap(name, letters)) for name in names), default=1)) < 2:
                continue
            n_lines = max(n_lines, most)
            n_rows = len(names)
            label = encoding["axis"].get("labelExpr", "datum.label")
            pattern = f"regexp('(.{{1,{letters}}})(?: +|$)', 'g')"
            # A band's closing grid line has a tick without a label.
            lines = f"split(trim(replace(({label}) || '', {pattern}, '$1\\n')), '\\n')"
            offset = {"expr": f"-5 * (length({lines}) - 1)"}
            encoding["axis"].update(labelExpr=lines, labelLineHeight=10, labelOffset=offset)
        for panel in own:
            is_rows = any(category_labels(encoding) for encoding in encodings(panel, "y"))
            if n_lines > 1 and is_rows and isinstance(panel.get("height"), int | float):
                panel["height"] = max(panel["height"], n_rows * (10 * n_lines + 3))


def place_text(node: Spec, room: float, legend_room: float, size: float) -> None:
    """Wrap the titles of grids, and put legends below their panels in as many columns as fit."""
    parts = children(node)
    if not parts:
        for channel in _LEGEND_CHANNELS:
            for encoding in encodings(node, channel):
                _place_legend(encoding, legend_room, size)
        return
    wrap_title(node, room, size * 1.05)
    has_own_legends = node.get("resolve", {}).get("scale", {}).get("color") == "independent"
    for part in parts:
        share = span(part) / span(node) if across(node) > 1 and span(node) else 1
        place_text(part, room * share, legend_room * (share if has_own_legends else 1), size)


def _place_legend(encoding: Spec, room: float, size: float) -> None:
    if (legend := encoding.setdefault("legend", {})) is None:
        return
    if legend.get("orient") not in ("top", "none"):
        legend.update(orient="bottom", offset=8)
    if encoding.get("type") == "quantitative":
        legend.update(direction="horizontal", gradientLength=min(room, 140), gradientThickness=8)
        return
    labels = [str(label) for label in (encoding.get("scale") or {}).get("domain", [])]
    widths = [text_width(label, size) + _LEGEND_SYMBOL for label in labels]
    # A legend fills its columns from the top, and each is as wide as its longest label.
    for n_rows in range(1, len(widths) + 1):
        n_columns = math.ceil(len(widths) / n_rows)
        columns = [widths[first : first + n_rows] for first in range(0, len(widths), n_rows)]
        if sum(map(max, columns)) <= room or n_columns == 1:
            legend.update(direction="vertical", columns=n_columns)
            break
    legend.update(labelLimit=max(room - _LEGEND_SYMBOL / 2, 30), titleLimit=room, columnPadding=8)
    if widths and max(widths) > room and "labelExpr" not in legend:
        lines = [wrapped(label, room - _LEGEND_SYMBOL, size) for label in labels]
        legend["labelExpr"] = f"{json.dumps(lines)}[indexof({json.dumps(labels)}, datum.value)]"
