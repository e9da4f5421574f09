"""Names for clusters, which then carry into every plot and model."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from polars_seq.clustering.medoids import medoids
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import col, one_column, read_columns
from polars_seq.core.groups import groups_of
from polars_seq.core.lineage import certain_origins, remember
from polars_seq.core.typing import AnyFrame, Frame
from polars_seq.matrices.handles import resolve_distance, sequence_behind

_MAIN_SHARE = 0.15
_MOST_STATES = 3


def name_clusters(
    frame: Frame,
    names: Sequence[str] | Mapping[Any, str] | None = None,
    *,
    cluster: str = "cluster",
    sequence: str | None = None,
    distance: str | None = None,
) -> Frame:
    """Turn a cluster column into an Enum of names, in the clusters' order.

    The partition is the same, so flags and other results stay.

    Parameters
    ----------
    names
        A name for each cluster in order, or a mapping from some clusters to names. By default a
        cluster is named by its number and its medoid's main states, as in ``1 school > job``: up
        to three that each take 15% of the time or more, in the order in which they are entered.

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
        if unknown := [key for key in names if key not in levels.to_list()]:
            raise SeqError(f"names has {listing(unknown)}, but the clusters are {listing(levels)}.")
        names = [names.get(level, level) for level in levels]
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
    frame: AnyFrame, cluster: str, sequence: str | None, distance: str | None
) -> dict[Any, str]:
    distance = resolve_distance(frame, distance, of=[cluster])
    sequence = sequence_behind(frame, sequence, distance)
    central = medoids(frame, cluster, distance=distance)
    pairs = zip(central[cluster], central[sequence].to_list(), strict=True)
    alphabet = {*central[sequence].dtype.inner.categories, "missing"}  # type: ignore[attr-defined]
    return {
        level: f"{_stem(str(level), alphabet)} {_main_states(states or [])}".strip()
        for level, states in pairs
    }


def _stem(label: str, alphabet: set[str]) -> str:
    """Drop the states from a name that was made here before, as in ``R1 school > job``."""
    match = re.fullmatch(r"([RD]?[0-9]+) (.+)", label)
    return match[1] if match and alphabet.issuperset(match[2].split(" > ")) else label


def _main_states(states: list[str | None]) -> str:
    time = Counter("missing" if state is None else state for state in states)
    ranked = time.most_common(_MOST_STATES)
    main = [
        state for state, spent in ranked if spent >= min(_MAIN_SHARE * len(states), ranked[0][1])
    ]
    return " > ".join(state for state in time if state in main)
