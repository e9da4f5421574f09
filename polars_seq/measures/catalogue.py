"""The table of measures. Each resolves its own keyword parameters into a recipe."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.measures.edit_measures import (
    localised_matching,
    spell_length_matching,
    spell_matching,
    time_warping,
)
from polars_seq.measures.hamming import dynamic_hamming, hamming
from polars_seq.measures.normalising import resolve_norm
from polars_seq.measures.optimal_matching import optimal_matching
from polars_seq.measures.prefixes import common_prefix, common_suffix
from polars_seq.measures.recipes.recipe import Measured
from polars_seq.measures.state_shares import chi_square, euclidean
from polars_seq.measures.subsequences import matching_subsequences, shared_time, spell_vectors
from polars_seq.measures.transition_matching import transition_matching
from polars_seq.sequences.encoding import Sequences


@dataclass(frozen=True)
class Measure:
    """A function of the distinct sequences and keyword parameters, which returns `Measured`."""

    prepare: Callable[..., Measured]
    by_period: bool = False
    """Whether it compares period with period, so that the sequences must start together."""


def longest_common_subsequence(sequences: Sequences, *, norm: str | None = None) -> Measured:
    """LCS is OM in which a substitution costs as much as two indels."""
    return optimal_matching(sequences, costs=2.0, indel=1.0, norm=resolve_norm(norm, auto="gmean"))


MEASURES = {
    "om": Measure(optimal_matching),
    "lcs": Measure(longest_common_subsequence),
    "ham": Measure(hamming, by_period=True),
    "dhd": Measure(dynamic_hamming, by_period=True),
    "lcp": Measure(common_prefix),
    "rlcp": Measure(common_suffix),
    "omspell": Measure(spell_matching),
    "omloc": Measure(localised_matching),
    "omslen": Measure(spell_length_matching),
    "omstran": Measure(transition_matching),
    "twed": Measure(time_warping),
    "chi2": Measure(chi_square, by_period=True),
    "euclid": Measure(euclidean, by_period=True),
    "nms": Measure(matching_subsequences),
    "nmsmst": Measure(shared_time),
    "svrspell": Measure(spell_vectors),
}


def find_measure(name: str, parameters: Mapping[str, Any]) -> Measure:
    """Return a measure, refusing parameters that it does not take, and requiring those it needs."""
    check_choice("measure", name, MEASURES)
    measure = MEASURES[name]
    _, *own = inspect.signature(measure.prepare).parameters.values()
    names = [parameter.name for parameter in own]
    offer = f"Its parameters are {listing(names, 20)}." if names else "It has no parameters."
    if unknown := [key for key in parameters if key not in names]:
        raise SeqError(f"The measure {name!r} does not take {listing(unknown)}. {offer}")
    if absent := [p.name for p in own if p.default is p.empty and p.name not in parameters]:
        raise SeqError(f"The measure {name!r} needs a value for {listing(absent)}. {offer}")
    return measure
