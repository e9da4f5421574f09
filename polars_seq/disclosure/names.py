"""Names for clusters that come from what is shown of them, since a medoid is a person."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_seq.clustering.naming import main_states, told_apart, without_states
from polars_seq.core.frames import col
from polars_seq.core.groups import groups_of
from polars_seq.core.typing import Floats
from polars_seq.describe.distributions import state_distribution
from polars_seq.disclosure.cells import HIDDEN
from polars_seq.disclosure.masking import each_masked


def medoids_names(frame: pl.DataFrame, by: str) -> dict[str, str]:
    """Return the labels that `name_clusters` took from medoids, each with its bare number."""
    labels = map(str, groups_of(frame[by]).levels)
    return {label: bare for label in labels if (bare := without_states(label, frame)) != label}


def safe_names(
    frame: pl.DataFrame, people: pl.DataFrame, sequences: Sequence[str], by: str
) -> dict[str, str]:
    """Name numbered clusters, and those with a medoid's name, as in ``2 mostly work > sick``.

    The states are the commonest that are shown, given `people_shown`. A merged cluster keeps its
    number.
    """
    numbers = medoids_names(frame, by)
    if frame[by].dtype.is_numeric():
        numbers = {str(level): str(level) for level in groups_of(frame[by]).levels}
    shown = [str(level) for level in groups_of(people[by]).levels if str(level) in numbers]
    if not shown:
        return numbers
    texts: list[list[str]] = [[] for _ in shown]
    traits: list[tuple[str, Floats]] = []
    for sequence, masked in each_masked(people, sequences, [by]):
        table = state_distribution(masked, sequence, by=by)
        rows = [table.filter(col(by).cast(pl.String) == label) for label in shown]
        states = table["state"].unique(maintain_order=True).to_list()
        counts = np.reshape([own["count"] for own in rows], (len(shown), -1, len(states)))
        totals = counts.sum(axis=(1, 2))
        counts = counts * [state != HIDDEN for state in states]
        prefix = f"{sequence}: " * (len(sequences) > 1)
        for text, periods in zip(texts, counts, strict=True):
            if modes := [states[line.argmax()] for line in periods if line.any()]:
                text.append(prefix + main_states(modes))
        suffix = f" in {sequence}" * (len(sequences) > 1)
        shares = counts.sum(axis=1).T / np.where(totals > 0, totals, 1)
        traits += zip((f"% {state}{suffix}" for state in states), shares, strict=True)
    named = told_apart(["; ".join(text) for text in texts], traits)
    return numbers | {
        label: f"{numbers[label]} mostly {name}"
        for label, name, text in zip(shown, named, texts, strict=True)
        if text
    }


def renamed(table: pl.DataFrame, by: str, names: dict[str, str]) -> pl.DataFrame:
    """Return the table with some of its groups under other names, in the same order."""
    if not names:
        return table
    old = groups_of(table[by]).levels
    new = [names.get(str(level), str(level)) for level in old]
    return table.with_columns(
        col(by).replace_strict(old, new, default=None, return_dtype=pl.Enum(new))
    )
