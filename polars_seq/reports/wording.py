"""Sentences and tables that both reports need."""

from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any

import polars as pl

from polars_seq.core.errors import Heard, counted
from polars_seq.core.frames import id_column, read_columns
from polars_seq.disclosure.cells import HIDDEN, MERGED, min_cell
from polars_seq.disclosure.masking import people_shown
from polars_seq.matrices.handles import Entry
from polars_seq.sequences.columns import alphabet, time_axis
from polars_seq.sequences.encoding import has_data
from polars_seq.sequences.weights import read_weights

_REVIEWED = "lcs ham omspell omslen omstran twed chi2 euclid nms nmsmst svrspell"
_SOURCES = {
    **dict.fromkeys(_REVIEWED.split(), "the review by Studer and Ritschard (2016)"),
    "om": "Abbott and Forrest (1986)",
    "dhd": "Lesnard (2010)",
    "omloc": "Hollister (2009)",
    "joint": "Piccarreta's “Joint Sequence Analysis”",
}
CLUSTERINGS = {
    "pam": "partitioning around medoids (PAM)",
    "pam_ward": "PAM started from Ward's clusters",
    "clara": "CLARA (PAM on the best of 5 samples of 4,000)",
    "ward": "Ward's method on squared distances",
    "ward_d": "Ward's method on unsquared distances",
    "average": "average linkage",
    "complete": "complete linkage",
}


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that are not None."""
    return {name: value for name, value in options.items() if value is not None}


def about_sequences(frame: pl.DataFrame, sequence: str, domains: Sequence[str] = ()) -> str:
    """Describe a sequence column: people, periods and states.

    Under ``min_cell`` it counts only the people who are shown, who have all the `domains`, since
    two totals could differ by a few.
    """
    column = frame.get_column(sequence)
    labels = time_axis(frame, sequence).labels
    span = f" ({labels[0]} to {labels[-1]})" if labels else ""
    n_absent = frame.height - int(has_data(column).sum())
    absent = f"; {counted(n_absent, 'further row')} had no data" if n_absent else ""
    n: float = frame.height - n_absent
    if min_cell():
        n = read_weights(people_shown(frame, domains or [sequence], [])).people.sum()
        absent = "; any rows without data or weight are left out"
    return (
        f"{counted(n, 'sequence')} over {counted(len(labels), 'period')}"
        f"{span}, with {counted(len(alphabet(column.dtype)), 'state')}{absent}"
    )


def about_weights(frame: pl.DataFrame) -> str:
    """Say how the rows were weighted."""
    return {
        None: "Cases were not weighted.",
        "sampling": "Sampling weights, scaled to mean 1, were used throughout.",
        "frequency": "Frequency weights were used throughout, as repeated cases.",
    }[read_weights(frame).kind]


def about_distance(entry: Entry) -> str:
    """State a distance's measure and settings, with the measure's source."""
    source = _SOURCES.get(entry.measure)
    return entry.description + (f", as in {source}" if source else "")


def about_software(seed: int | None) -> str:
    """Name any disclosure control, the seed and the version."""
    version = metadata.version("polars-sequence-analysis")
    draws = f"Random draws used seed {seed}. " * (seed is not None)
    control = (
        f"No cell of under {min_cell()} people is shown. Small groups were merged, as {MERGED}; "
        f"small cells were pooled with the next smallest or, among states, with a few people of "
        f"the largest, as {HIDDEN}; and totals were taken from "
        "what remained. That does not protect against differences between periods or between "
        "reports, nor where everyone in a group has the same value. "
    )
    return f"{control * bool(min_cell())}{draws}The analysis was run with polars_seq {version}."


def public_notes(heard: Heard) -> list[str]:
    """Return what a page may say of the warnings: only what their authors marked as public."""
    # Even a public warning may count a few people.
    notes = [] if min_cell() else [note for note in heard.values() if note is not None]
    if n_others := len(heard) - len(notes):
        notes.append(
            f"The run gave {counted(n_others, 'further warning' if notes else 'warning')}, not "
            "repeated here since a warning may quote the data. Run the code below to see it all."
        )
    return list(dict.fromkeys(notes))


def cases_table(frame: pl.DataFrame, person: str | None, results: list[str]) -> pl.DataFrame:
    """Return the results beside each person's id or, if there is none, row number."""
    person = id_column(frame) if person is None else person
    if person is None:
        return read_columns(frame, results).with_row_index("row", offset=1)
    return read_columns(frame, [person, *results])
