"""The order of the sequences, which settles a clustering's ties and draws its random starts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from polars_seq.core.errors import check_choice
from polars_seq.core.groups import distinct_tuples, natural_key
from polars_seq.core.typing import Integers
from polars_seq.distances.remeasuring import CannotMeasureAgain, Padded, sequences_of
from polars_seq.matrices.handles import Entry
from polars_seq.sequences.encoding import distinct_rows
from polars_seq.stats.cases import Cases

Ties = Literal["alphabet", "labels"]


def label_ranks(states: Sequence[str | None]) -> Integers:
    """Return each state's place in an alphabet that nobody ordered, with the missing state last."""
    keys = [(state is None, natural_key(state or "")) for state in states]
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))


def follows_labels(entry: Entry) -> bool:
    """Tell whether a matrix's rows are known to be in `label_order` already."""
    is_sorted = all((np.diff(label_ranks(source.states)) > 0).all() for source in entry.sources)
    return is_sorted and len(entry.sources) <= 1


def label_order(entry: Entry, domains: Sequence[Padded]) -> Integers:
    """Return the order of distinct sequences by their states' labels, one domain after another."""
    numbers = []
    for source, (codes, lengths) in zip(entry.sources, domains, strict=True):
        inside = np.arange(codes.shape[1]) < lengths[:, None]
        ranked = label_ranks(source.states).astype(np.uint16)[codes[inside]]
        numbers.append(distinct_rows(ranked, lengths)[0])
    return distinct_tuples(numbers)[1]


def in_tie_order(cases: Cases, ties: Ties) -> Cases:
    """Return cases of one distance, whose units are its sequences, in the order asked for."""
    check_choice("ties", ties, get_args(Ties))
    (entry,) = cases.entries.values()
    if ties == "alphabet" or follows_labels(entry):
        return cases
    try:
        order = label_order(entry, sequences_of(entry, cases.view.index))
    except CannotMeasureAgain:  # A given matrix has no states.
        return cases
    return replace(
        cases,
        unit=np.argsort(order)[cases.unit],
        views={name: view.subset(order) for name, view in cases.views.items()},
        origin=cases.origin[order],
    )
