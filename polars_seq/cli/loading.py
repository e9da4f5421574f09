"""From the input's options to a frame of sequences, with the Python and the words that tell how."""

import csv
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import polars as pl

import polars_seq as ps
from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import require_columns, schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.io.sources import FORMATS_OF_OPTION, LABELLED, format_of
from polars_seq.reports.own_columns import set_aside
from polars_seq.reports.script import Script
from polars_seq.sequences.columns import (
    resolve_sequence,
    sequence_columns,
    start_column,
    title_column,
)
from polars_seq.sequences.reshape.episodes.overlaps import OVERLAP_RULES
from polars_seq.sequences.states import shown_code, spelling
from polars_seq.sequences.time.period_names import find_name, period_range
from polars_seq.sequences.weights import WEIGHT_COLUMNS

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


def given(options: Namespace, *names: str) -> dict[str, Any]:
    """Return those of the named options that were given."""
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def number_or_text(text: str) -> Any:
    """Return a number if the text is one, with a decimal point or comma, and else the text."""
    if re.fullmatch(r"\s*[+-]?\d+\s*", text, re.ASCII):
        return int(text)
    if re.fullmatch(r"\s*[+-]?\d*[.,]\d+\s*", text, re.ASCII):
        return float(text.replace(",", "."))
    return text


def items(text: str) -> list[str]:
    """Split a list at its commas; an item that holds one goes in double quotes."""
    rows = csv.reader([text.replace("\n", " ")], skipinitialspace=True)
    return [item.strip() for item in next(rows)]


def load(options: Namespace) -> tuple[Script, list[str]]:
    """Make the frame ``data``, and return its script and its sequence columns."""
    sources = options.files
    is_joint = options.command == "joint" or bool(given(options, "names"))
    if not is_joint and len(sources) > 1 and format_of(sources[0]) == "Parquet":
        sources = [sources]  # The parts of one table, as a shell expands *.parquet.
    layout, parts = _layout(options)
    n_domains = max(len(parts), len(sources))
    if options.command not in ("describe", "assign") and (n_domains > 1) != is_joint:
        raise SeqError(
            "The deviants and cluster commands take one domain, and joint takes several: a file "
            "for each, or one file with the layout's option repeated."
        )
    if options.join and n_domains == 1 and not options.covariates:
        raise SeqError("join= matches people across files. Leave it out, or give covariates=.")
    files = for_each_domain("FILE", sources, n_domains)
    parts = for_each_domain("The layout", parts, n_domains)
    states = for_each_domain("--states", options.states or [None], n_domains)
    names = _domain_names(options, files, parts)
    script = Script()
    script.about_input.append(_about_input(options))
    script.lines.append("# Read the sequences. Paths start from where the command was run.")
    renamed: dict[str, str] = {}
    spell_rules = _spell_rules(options, n_domains)
    if options.population is not None:
        script.start("population", ps.read, options.population)
        renamed |= set_aside(script, "population", WEIGHT_COLUMNS.values())
    # The domains of one wide file are in the same rows already, with or without ids.
    one_table = len(sources) == 1 and layout in ("wide", "text", "sequence")
    for number, wanted in enumerate(names):
        variable = "domain" if number and not one_table else "data"
        file = files[number]
        reading = _reading(options, file, files)
        # Only the people of a long Parquet table are ever held in memory.
        is_lazy = layout in ("long", "spell") and format_of(file) == "Parquet"
        if not (number and one_table):
            script.start(variable, ps.scan if is_lazy else ps.read, file, **reading)
            if layout != "sequence" or options.weights is not None:
                # A file's column is a weight only if --weights says so.
                renamed |= set_aside(script, variable, WEIGHT_COLUMNS.values())
                options.weights = renamed.get(options.weights, options.weights)
        if options.state and len(sources) == 1 and (others := set(parts) - {parts[number]}):
            # Left in, the other domains' states would be reported as columns that vary.
            dropped = sorted(column(script.frames[variable], other) for other in others)
            script.edit(variable, "drop", *dropped)
        table = script.frames[variable]
        if layout == "sequence":
            source = resolve_sequence(table, parts[number] or None)
            name = names[number] = _free_name(script, wanted, source, start_column(source))
            if name != source:
                script.apply(variable, ps.rename, {source: name})
        else:
            name = names[number] = _free_name(script, wanted, parts[number])
            reshape, source, own = _reshaping(table, options, layout, parts[number])
            own |= spell_rules[number]
            if options.population is not None:
                own["population"] = script.frames["population"]
            label_of = _labels_of_codes(table, as_list(source), file, reading, options)
            coding = _coding(options, states[number], label_of)
            script.apply(variable, reshape, source, **own, name=name, **coding)
        if is_lazy:
            script.edit(variable, "collect")
        _require_weights_kept(table, script.frames[variable], options)
        if variable == "domain":
            _join(script, options, name)
    for file in options.covariates or ():
        _add_covariates(script, options, file)
    if options.weights is not None:
        weights = column(script.frames["data"], options.weights)
        script.apply("data", ps.weighted, weights, kind=options.weight_kind)
    return script, names


def column(frame: AnyFrame, typed: str) -> str:
    """Return the column that a user means, whatever the letter case."""
    name = find_name(schema_of(frame).names(), typed) or typed
    require_columns(frame, [name])
    return name


def for_each_domain(option: str, values: list[Any], n_domains: int) -> list[Any]:
    """Repeat an option's one value for all the domains, or check that each has its own."""
    if len(values) not in (1, n_domains):
        raise SeqError(
            f"{option} is given {len(values)} times. Give it once, or once for each of the "
            f"{n_domains} domains."
        )
    return values * (n_domains // len(values))


def costs_argument(text: str, words: tuple[str, ...]) -> Any:
    """Return what a cost option stands for: a word, a number, or the table in a file."""
    value = text.lower() if text.lower() in words else number_or_text(text)
    if value in words or not isinstance(value, str):
        return value
    if not Path(text).expanduser().is_file():
        raise SeqError(f"{text!r} is neither a file, nor a number, nor one of {listing(words)}.")
    return ps.read(text, null_values=[])


def _layout(options: Namespace) -> tuple[str, list[str]]:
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
    return bool(sequence_columns(ps.scan(file, **_reading(options, file, options.files))))


def _reading(options: Namespace, file: Any, files: list[Any]) -> dict[str, Any]:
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


def _labels_of_codes(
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


def _require_weights_kept(before: AnyFrame, after: pl.DataFrame, options: Namespace) -> None:
    weights = options.weights and find_name(schema_of(before).names(), options.weights)
    if weights and weights not in after.columns and options.state:
        raise SeqError(
            f"The weight {weights!r} varies within a person, and so was not kept. Give each person "
            "one weight, on all their rows."
        )


def _domain_names(options: Namespace, files: list[str], parts: list[str]) -> list[str]:
    if len(files) == 1 and not given(options, "names"):
        return ["seq"]
    if options.names is not None:
        names = items(options.names)
        if len(set(names)) != len(files) or len(names) != len(files):
            raise SeqError(f"--names needs {len(files)} different names, not {listing(names)}.")
        return names
    if len(set(files)) > 1:
        # A glob such as work/*.parquet is named by its folder.
        stems = [Path(re.split(r"[*?]", file)[0]).name.split(".")[0] for file in files]
    else:
        stems = [re.split(r"[\d:,]", part)[0] for part in parts]
    words = [re.findall(r"[^\W_]+", stem) for stem in stems]
    # What the names share says nothing about a domain.
    shared = set.intersection(*map(set, words))
    names = ["_".join(word for word in own if word not in shared) for own in words]
    distinct = all(names) and len(set(names)) == len(names)
    return names if distinct else [f"domain{number + 1}" for number in range(len(files))]


def _free_name(script: Script, name: str, *sources: str) -> str:
    """Name a sequence column so that it takes the place of none of the user's but its source."""
    taken = {each for frame in script.frames.values() for each in schema_of(frame)}
    taken -= set(sources)
    while (taken | {"joint", "cluster"}) & {name, start_column(name)}:
        name += "_states"
    return name


def _reshaping(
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


def _spell_rules(options: Namespace, n_domains: int) -> list[dict[str, Any]]:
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


def _coding(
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


def _join(script: Script, options: Namespace, name: str) -> None:
    domain = script.frames["domain"]
    typed = given(options, "weights", "by").values()
    asked = filter(None, (find_name(domain.columns, each) for each in typed))
    title = [title_column(name)] if title_column(name) in domain.columns else []
    kept = [column(domain, options.id or "id"), name, start_column(name), *title, *asked]
    script.edit("domain", "select", *dict.fromkeys(kept))
    _join_by_id(script, options, "domain", options.join or "exact")


def _join_by_id(script: Script, options: Namespace, variable: str, how: str) -> str:
    """Join a frame to ``data``, whatever the letter case of their ids. Returns the id's name."""
    person, own = (column(script.frames[each], options.id or "id") for each in ("data", variable))
    if own != person:
        script.edit(variable, "rename", {own: person})
    script.apply("data", ps.join_domains, script.frames[variable], id=person, how=how)
    return person


def _add_covariates(script: Script, options: Namespace, file: str) -> None:
    """Join a file that may hold more people than the sequences, but not fewer."""
    data = script.frames["data"]
    about_codes = ("null_values", "labels") if format_of(file) in LABELLED else ()
    reading = {k: v for k, v in _reading(options, file, [file]).items() if k in about_codes}
    script.comment("Add the covariates")
    script.start("covariates", ps.read, file, **reading)
    renamed = set_aside(script, "covariates", WEIGHT_COLUMNS.values())
    options.weights = renamed.get(options.weights, options.weights)
    person = _join_by_id(script, options, "covariates", "inner")
    lacking = data[person].filter(~data[person].is_in(script.frames["data"][person].implode()))
    if len(lacking) and options.join != "inner":
        raise SeqError(
            f"{Path(file).name} has no row for {person} {listing(lacking)} ({len(lacking):,} in "
            "all). Add their rows, with empty cells if need be, or pass how='inner' to leave them "
            "out."
        )


def _about_input(options: Namespace) -> str:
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
