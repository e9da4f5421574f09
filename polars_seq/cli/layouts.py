"""From the options of a file's layout to the arguments that read and reshape it."""

import re
from argparse import Namespace
from typing import Any

import polars as pl

import polars_seq as ps
from polars_seq.cli.values import column, for_each_domain, given, items, number_or_text
from polars_seq.core.errors import SeqError
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.io.sources import FORMATS_OF_OPTION, LABELLED, format_of
from polars_seq.sequences.columns import sequence_columns
from polars_seq.sequences.reshape.episodes.overlaps import OVERLAP_RULES
from polars_seq.sequences.states import shown_code, spelling
from polars_seq.sequences.time.period_names import period_range

_TIMES = ("every", "origin", "first", "last", "day_first")
# The options of spells that name states, and so may be repeated for each domain.
_OF_EACH_DOMAIN = ("overlap", "rule", "priority", "fill", "absorbing")
# The options of each layout, besides the one that names a domain.
_LAYOUTS = {
    "wide": (),
    "text": ("text_separator", "text_form"),
    "sequence": (),
    "long": ("time", "repeats", *_TIMES),
    "spell": (
        *("start", "end", "closed", "open_end", "population", "entry", "censor"),
        *_OF_EACH_DOMAIN,
        *_TIMES,
    ),
}
_COLUMNS = ("time", "start", "end")


def layout_of(options: Namespace) -> tuple[str, list[str]]:
    chosen = given(options, "periods", "state", "text", "sequence")
    if not chosen and all(_holds_sequences(file, options) for file in options.files):
        chosen = {"sequence": [""]}
    layout = "long" if options.time else "spell"
    if "state" not in chosen:
        layout = "wide" if "periods" in chosen else next(iter(chosen), "")
    if len(chosen) != 1 or (layout == "spell" and not (options.start and options.end)):
        raise SeqError(
            "Say how the file is laid out, in one way: --periods FIRST:LAST for a column for "
            "each period; --state and --time for a row for each period; --state, --start and "
            "--end for spells; or --text."
        )
    others = {name for names in _LAYOUTS.values() for name in names} - set(_LAYOUTS[layout])
    if layout == "sequence":
        others |= {"states", "null_values", "leading", "trailing"}
    if unused := given(options, *sorted(others)):
        raise SeqError(f"{next(iter(unused))}= does not apply to a {layout} file. Leave it out.")
    return layout, next(iter(chosen.values()))


def _holds_sequences(file: str, options: Namespace) -> bool:
    if format_of(file) not in ("R", "Parquet", "Arrow"):
        return False
    return bool(sequence_columns(ps.scan(file, **reading_options(options, file, options.files))))


def reading_options(options: Namespace, file: Any, files: list[Any]) -> dict[str, Any]:
    """Return `read`'s options for one of the files. It refuses those that apply to none."""
    form = format_of(file)
    forms = set(map(format_of, files))
    reading = {
        name: value
        for name, value in given(options, *FORMATS_OF_OPTION).items()
        if form in FORMATS_OF_OPTION[name] or forms.isdisjoint(FORMATS_OF_OPTION[name])
    }
    if options.null_values is not None:
        # The reader applies these to every column, so a code that may be an id or an age, such
        # as 9, waits for the states.
        everywhere = r"-\d+|.*[^\d.].*" if form in LABELLED else "NA"
        nulls = items(options.null_values)
        reading["null_values"] = [item for item in nulls if re.fullmatch(everywhere, item)]
    return reading | given(options, "labels")


def labels_of_codes(
    table: AnyFrame, columns: list[str], file: Any, reading: dict[str, Any], options: Namespace
) -> dict[str | None, str] | None:
    """Return the label of each code in labelled columns of states, which options may name."""
    schema = schema_of(table)
    if not (options.states or options.null_values) or any(schema[c] != pl.Enum for c in columns):
        return None
    labels = {label for name in columns for label in schema[name].categories}  # type: ignore[attr-defined]
    label_of = {shown_code(label): label for label in labels}
    if format_of(file) in LABELLED and isinstance(table, pl.DataFrame):
        without_labels: dict[str, Any] = reading | {"labels": False}
        coded = ps.read(file, **without_labels)
        for name in columns:
            pairs = pl.DataFrame({"code": coded[name], "label": table[name]}).drop_nulls().unique()
            label_of |= {spelling(code): label for code, label in pairs.iter_rows()}
    return label_of | {label: label for label in labels}


def reshaping(
    frame: AnyFrame, options: Namespace, layout: str, part: str
) -> tuple[Any, Any, dict[str, Any]]:
    """Return the function that reads a layout, its columns of states, and its own options."""
    if layout == "wide":
        is_list = "," in part and set(items(part)) <= set(schema_of(frame))
        return ps.from_wide, items(part) if is_list else period_range(frame, part), {}
    if layout == "text":
        separator = "-" if options.text_separator is None else options.text_separator
        spelt = {"separator": separator, "form": options.text_form}
        return ps.from_text, column(frame, part), spelt
    own: dict[str, Any] = {"id": column(frame, options.id or "id")}
    for key, value in given(options, *_LAYOUTS[layout]).items():
        if key in _COLUMNS:
            own[key] = column(frame, value)
        elif key == "origin":
            own[key] = value
        elif key not in ("population", *_OF_EACH_DOMAIN):
            own[key] = number_or_text(value) if isinstance(value, str) else value
    return ps.from_long if layout == "long" else ps.from_spells, column(frame, part), own


def spell_options(options: Namespace, n_domains: int) -> list[dict[str, Any]]:
    """Return each domain's own options of `from_spells`. An empty value leaves the default."""
    rules: list[dict[str, Any]] = [{} for _ in range(n_domains)]
    for key, texts in given(options, *_OF_EACH_DOMAIN).items():
        for own, text in zip(rules, for_each_domain(f"--{key}", texts, n_domains), strict=True):
            if not text:
                continue
            if key in ("rule", "fill") or (key == "overlap" and text in OVERLAP_RULES):
                own[key] = text
            elif key == "absorbing" and all("=" in item for item in items(text)):
                pairs = (item.rsplit("=", 1) for item in items(text))
                own[key] = {state.strip(): time.strip() for state, time in pairs}
            else:
                own[key] = items(text)
    return rules


def state_options(
    options: Namespace, states: str | None, label_of: dict[str | None, str] | None
) -> dict[str, Any]:
    """Return the options on states and missing states, which every layout takes."""
    coding = given(options, "leading", "trailing")
    label = (label_of or {}).get
    if states is not None:
        pairs = [[side.strip() for side in item.split("=", 1)] for item in items(states)]
        are_labels = all(len(pair) == 2 and pair[0] for pair in pairs)
        if are_labels:
            coding["states"] = {label(code, code): state for code, state in pairs}
        else:
            coding["states"] = [label(code, code) for code in items(states)]
    if options.null_values:
        nulls = items(options.null_values)
        coding["null_values"] = nulls if label_of is None else list(filter(None, map(label, nulls)))
    return coding
