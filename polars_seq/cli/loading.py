"""From the input's options to a frame of sequences, with the Python and the words that tell how."""

import re
from argparse import Namespace
from pathlib import Path

import polars as pl

import polars_seq as ps
from polars_seq.cli.layouts import (
    labels_of_codes,
    layout_of,
    reading_options,
    reshaping,
    spell_options,
    state_options,
)
from polars_seq.cli.values import column, for_each_domain, given, items
from polars_seq.cli.wording import about_input
from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.io.sources import LABELLED, format_of
from polars_seq.reports.own_columns import set_aside
from polars_seq.reports.script import Script
from polars_seq.sequences.columns import resolve_sequence, start_column, title_column
from polars_seq.sequences.time.period_names import find_name
from polars_seq.sequences.weights import WEIGHT_COLUMNS


def load(options: Namespace) -> tuple[Script, list[str]]:
    """Make the frame ``data``, and return its script and its sequence columns."""
    sources = options.files
    is_joint = options.command == "joint" or bool(given(options, "names"))
    if not is_joint and len(sources) > 1 and format_of(sources[0]) == "Parquet":
        sources = [sources]  # The parts of one table, as a shell expands *.parquet.
    layout, parts = layout_of(options)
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
    script.about_input.append(about_input(options))
    script.lines.append("# Read the sequences. Paths start from where the command was run.")
    renamed: dict[str, str] = {}
    spell_rules = spell_options(options, n_domains)
    if options.population is not None:
        script.start("population", ps.read, options.population)
        renamed |= set_aside(script, "population", WEIGHT_COLUMNS.values())
    # The domains of one wide file are in the same rows already, with or without ids.
    one_table = len(sources) == 1 and layout in ("wide", "text", "sequence")
    for number, wanted in enumerate(names):
        variable = "domain" if number and not one_table else "data"
        file = files[number]
        reading = reading_options(options, file, files)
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
            reshape, source, own = reshaping(table, options, layout, parts[number])
            own |= spell_rules[number]
            if options.population is not None:
                own["population"] = script.frames["population"]
            label_of = labels_of_codes(table, as_list(source), file, reading, options)
            coding = state_options(options, states[number], label_of)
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
    reading = {k: v for k, v in reading_options(options, file, [file]).items() if k in about_codes}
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
