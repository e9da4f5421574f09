"""Names for clusters, which then carry into every plot and model."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median_low
from typing import Any

import numpy as np
import polars as pl

from polars_seq.clustering.around_medoids.medoids import medoids
from polars_seq.core.columns.lineage import certain_origins, remember
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import col, column_names, one_column, read_columns
from polars_seq.core.groups import group_sums, groups_of
from polars_seq.core.typing import AnyFrame, Columns, Floats, Frame
from polars_seq.matrices.handles import resolve_distance, sequence_behind, source_columns
from polars_seq.sequences.columns import alphabet, resolve_sequence, sequence_columns
from polars_seq.sequences.encoding import cells_of
from polars_seq.sequences.spells import spells_of_rows
from polars_seq.stats.cases import load_aligned

_MAIN_SHARE = 0.15
_MOST_STATES = 3
_MOST_TRAITS = 2
_MANY_SPELLS = 10.0


def name_clusters(
    frame: Frame,
    names: Sequence[str] | Mapping[Any, str] | None = None,
    *,
    cluster: str = "cluster",
    sequence: Columns | None = None,
    distance: str | None = None,
) -> Frame:
    """Turn a cluster column into an Enum of names, in the clusters' order.

    The partition is the same, so flags and other results stay.

    Parameters
    ----------
    names
        A name for each cluster in order, or a mapping from some clusters to names. By default a
        cluster is named by its number and its medoid's main states, as in ``1 school > job``: up
        to three that each take 15% of the time or more, in the order in which most of it is spent.
        Clusters that would share a name get what tells their members apart, as in
        ``(62% job)``.
    sequence
        The sequence columns to name by. By default those of the distance, so that joint clusters
        have all their domains, as in ``1 work: school > job; family: single``.

    Examples
    --------
    >>> careers = ps.datasets.careers(60, periods=24).seq.om().seq.pam(2)
    >>> careers.seq.name_clusters(["employed", "at home"])["cluster"].dtype
    Enum(categories=['employed', 'at home'])
    """
    cluster = one_column(frame, "cluster", cluster)
    levels = groups_of(read_columns(frame, [cluster]).to_series()).levels
    if names is None:
        names = _from_medoids(frame, cluster, sequence, distance)
    if isinstance(names, Mapping):
        # Reordered clusters keep their numbers, as text.
        given = {str(key): name for key, name in names.items()}
        known = {str(level) for level in levels}
        if unknown := [key for key in names if str(key) not in known]:
            raise SeqError(f"names has {listing(unknown)}, but the clusters are {listing(levels)}.")
        names = [given.get(str(level), level) for level in levels]
    labels = [str(name) for name in names]
    if isinstance(names, str) or not len(levels) == len(labels) == len(set(labels)):
        raise SeqError(
            f"Each of the clusters {listing(levels)} needs a name of its own, but names is "
            f"{listing(labels)}."
        )
    named = col(cluster).replace_strict(levels, labels, default=None, return_dtype=pl.Enum(labels))
    own = [origin for origin in certain_origins(frame) if cluster in origin.results]
    return remember(frame.with_columns(named), own)


def _from_medoids(
    frame: AnyFrame, cluster: str, sequence: Columns | None, distance: str | None
) -> dict[Any, str]:
    distance = resolve_distance(frame, distance, of=[cluster])
    central = medoids(frame, cluster, distance=distance)
    domains = naming_domains(frame, sequence, distance)
    prefixes = [f"{name}: " if len(domains) > 1 else "" for name in domains]
    by_domain = [
        [prefix + main_states(states or []) for states in central[name].to_list()]
        for name, prefix in zip(domains, prefixes, strict=True)
    ]
    texts = ["; ".join(parts) for parts in zip(*by_domain, strict=True)]
    levels = central[cluster].to_list()
    if len(set(texts)) < len(texts):
        texts = told_apart(texts, _traits(frame, cluster, levels, domains))
    return {
        level: f"{without_states(str(level), central, also_safe=True)} {text}".strip()
        for level, text in zip(levels, texts, strict=True)
    }


def naming_domains(frame: AnyFrame, sequence: Columns | None, distance: str) -> list[str]:
    """Return the sequence columns that are named, or else those of the distance."""
    if sequence is not None:
        return [resolve_sequence(frame, name) for name in column_names(frame, sequence)]
    own = source_columns(frame, distance)
    return list(dict.fromkeys(filter(None, own))) or [sequence_behind(frame, None, distance)]


def _traits(
    frame: AnyFrame, cluster: str, levels: list[Any], domains: list[str]
) -> list[tuple[str, Floats]]:
    """Return shares of time and mean numbers of spells, each as a unit and a value by cluster."""
    cases = load_aligned(frame, [], groups=[cluster], columns=domains)
    clusters = cases.groups[cluster]
    codes = clusters.codes[cases.unit]
    weight = cases.row_weights.values
    named = [clusters.levels.to_list().index(level) for level in levels]
    traits: list[tuple[str, Floats]] = []
    for name in domains:
        cells = cells_of(cases.table.get_column(name).gather(cases.rows))
        spells = spells_of_rows(cells.codes, cells.lengths)
        labels = (*cells.states, "missing")
        owner = codes[spells.owners]
        time = weight[spells.owners] * spells.durations
        time = group_sums(owner * len(labels) + spells.states, time, len(clusters) * len(labels))
        time = time.reshape(len(clusters), -1)[named]
        shares = time / np.maximum(time.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        n_spells = group_sums(owner, weight[spells.owners], len(clusters))[named]
        suffix = f" in {name}" if len(domains) > 1 else ""
        units = (f"% {_apart_from_numbers(label)}{suffix}" for label in labels)
        traits += zip(units, shares.T, strict=True)
        traits.append(
            (f" spells{suffix}", n_spells / group_sums(codes, weight, len(clusters))[named])
        )
    return traits


def told_apart(texts: list[str], traits: list[tuple[str, Floats]]) -> list[str]:
    """Add to equal names the traits in which their clusters differ most, or else a letter."""
    distinct = list(texts)
    for text in {text for text in texts if texts.count(text) > 1}:
        alike = [place for place, own in enumerate(texts) if own == text]
        spreads = [np.ptp(values[alike]) / _worth(unit) for unit, values in traits]
        notes: list[list[str]] = [[] for _ in alike]
        for trait in np.argsort(-np.round(spreads, 6), kind="stable"):
            unit, values = traits[trait]
            shown = [
                f"{100 * v:.0f}{unit}" if unit[0] == "%" else f"{v:.1f}{unit}"
                for v in values[alike]
            ]
            longer = [[*note, one] for note, one in zip(notes, shown, strict=True)]
            if len(notes[0]) < _MOST_TRAITS and _n_distinct(longer) > _n_distinct(notes):
                notes = longer
        if _n_distinct(notes) < len(alike):
            notes = [[*note, f"kind {number + 1}"] for number, note in enumerate(notes)]
        for place, note in zip(alike, notes, strict=True):
            distinct[place] = f"{text} ({', '.join(note)})"
    return distinct


def _worth(unit: str) -> float:
    """Return the difference in a trait that counts as much as all the time in one state."""
    return 1.0 if unit[0] == "%" else _MANY_SPELLS


def _n_distinct(notes: list[list[str]]) -> int:
    return len({tuple(note) for note in notes})


def without_states(label: str, frame: pl.DataFrame, *, also_safe: bool = False) -> str:
    """Drop the states from a name that was made here before, as in ``R1 school > job``.

    With `also_safe`, likewise from one made under ``min_cell``, as in ``1 mostly job``.
    """
    names = sequence_columns(frame)
    states = {"missing", *(state for name in names for state in alphabet(frame.schema[name]))}
    state = f"(?:{'|'.join(map(re.escape, states))})"
    domain = f"(?:(?:{'|'.join(map(re.escape, names))}): )?(?:states? )?{state}(?: > {state})*"
    note = r"(?: \((?:[0-9]+% |[0-9.]+ spells|kind [0-9]).*\))?"
    mostly = "(?:mostly )?" if also_safe else ""
    match = re.fullmatch(f"([RD]?[0-9]+) {mostly}{domain}(?:; {domain})*{note}", label)
    return match[1] if match else label


def main_states(states: list[str | None]) -> str:
    """Name a sequence by the states in which it spends most time."""
    labels = ["missing" if state is None else state for state in states]
    ranked = Counter(labels).most_common(_MOST_STATES)
    main = [
        state for state, spent in ranked if spent >= min(_MAIN_SHARE * len(states), ranked[0][1])
    ]
    # A brief early spell must not put a state before one that it mostly follows.
    main.sort(key=lambda state: median_low(i for i, own in enumerate(labels) if own == state))
    return _apart_from_numbers(" > ".join(main))


def _apart_from_numbers(states: str) -> str:
    """Keep coded states from running into a cluster's number or a percentage."""
    if not states[:1].isdecimal():
        return states
    return f"states {states}" if " > " in states else f"state {states}"
