"""How the data were read, in words for a report's paragraph of methods."""

from argparse import Namespace
from pathlib import Path

# How the paragraph of methods states each option.
_SETTINGS = {
    "periods": "a column for each period, {}",
    "text": "sequences written out in the column {}",
    "state": "states in the column {}",
    "sequence": "sequences in the column {}",
    "table": "table {}",
    "header_row": "header in row {}",
    "separator": "separator {!r}",
    "encoding": "encoding {}",
    "odd_rows": "rule for rows of notes or totals: {}",
    "text_separator": "states separated by {!r}",
    "text_form": "texts that list {}",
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
    "priority": "states that mark a period: {}",
    "open_end": "rule for spells without an end: {}",
    "fill": "state of time without a spell: {}",
    "entry": "observed from {}",
    "censor": "observed until {}",
    "absorbing": "absorbing states: {}",
}
_ENDS = {"keep": "kept", "drop": "dropped"}
_CHOICES = {
    "decimal_comma": {True: "decimal commas", False: "decimal points"},
    "labels": {True: "value labels", False: "codes in place of value labels"},
    "day_first": {True: "dates with the day first", False: "dates with the month first"},
    "closed": {"both": "spells include their end", "left": "spells exclude their end"},
    "leading": {how: f"missing states at the start {done}" for how, done in _ENDS.items()},
    "trailing": {how: f"missing states at the end {done}" for how, done in _ENDS.items()},
    "join": {"exact": "the same people in every domain", "inner": "only people in every file"},
}
_DEFAULTS = {"leading": "keep", "trailing": "keep"}
_SPELL_DEFAULTS = {"closed": "both", "rule": "longest"}


def about_input(options: Namespace) -> str:
    """State each setting of reading and reshaping, for the report's paragraph of methods."""
    chosen = _DEFAULTS | (_SPELL_DEFAULTS if options.start else {})
    for name, value in vars(options).items():
        if value is not None:
            chosen[name] = " and ".join(value) if isinstance(value, list) else value
    parts = [text.format(chosen[name]) for name, text in _SETTINGS.items() if name in chosen]
    parts += [texts[chosen[name]] for name, texts in _CHOICES.items() if name in chosen]  # type: ignore[index]
    if options.population is not None:
        parts.append(f"the population in {Path(options.population).name}")
    parts += [f"covariates from {Path(file).name}" for file in options.covariates or ()]
    if options.weights is not None:
        parts.append(f"weights in {options.weights}")
    files = " and ".join(Path(file).name for file in options.files[:8])
    files += f" and {len(options.files) - 8:,} more" if len(options.files) > 8 else ""
    return f"The data were read from {files} ({'; '.join(parts)})."
