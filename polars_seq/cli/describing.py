"""How the command read and reshaped its files, for the report's paragraph of methods."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

_SOURCES = {
    "periods": "a column for each period, {}",
    "text": "sequences written out in the column {}",
    "state": "states in the column {}",
}
_SETTINGS = {
    "table": "table {}",
    "header_row": "header in row {}",
    "separator": "separator {!r}",
    "encoding": "encoding {}",
    "odd_rows": "rule for rows of notes or totals: {}",
    "text_separator": "states separated by {!r}",
    "id": "people named by {}",
    "time": "times in {}",
    "start": "spells starting at {}",
    "end": "ending at {}",
    "every": "periods of {}",
    "origin": "time counted from {}",
    "first": "first period {}",
    "last": "last period {}",
    "states": "states {}",
    "null_values": "values read as missing: {!r}",
    "repeats": "rule for different states in one period: {}",
    "overlap": "rule for overlapping spells: {}",
    "rule": "rule for a period that spells share: {}",
    "open_end": "rule for spells without an end: {}",
}
_CHOICES = {
    "decimal_comma": {True: "decimal commas", False: "decimal points"},
    "day_first": {True: "dates with the day first", False: "dates with the month first"},
    "closed": {"both": "spells include their end", "left": "spells exclude their end"},
    "leading": {
        "keep": "missing states at the start kept",
        "drop": "missing states at the start dropped",
    },
    "trailing": {
        "keep": "missing states at the end kept",
        "drop": "missing states at the end dropped",
    },
    "join": {"exact": "the same people in every domain", "inner": "only people in every domain"},
}
_DEFAULTS = {"leading": "keep", "trailing": "keep"}
_SPELL_DEFAULTS = {"closed": "both", "rule": "longest"}


def about_input(options: Namespace) -> str:
    """State each setting of reading and reshaping."""
    chosen = _DEFAULTS | (_SPELL_DEFAULTS if options.start else {})
    for name, value in vars(options).items():
        if value is not None:
            chosen[name] = " and ".join(value) if isinstance(value, list) else value
    parts = [
        text.format(chosen[name]) for name, text in (_SOURCES | _SETTINGS).items() if name in chosen
    ]
    parts += [texts[chosen[name]] for name, texts in _CHOICES.items() if name in chosen]  # type: ignore[index]
    if options.weights is not None:
        parts.append(f"weights in {options.weights}")
    files = " and ".join(Path(file).name for file in options.files)
    return f"The data were read from {files} ({'; '.join(parts)})."
