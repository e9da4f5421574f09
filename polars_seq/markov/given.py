"""Reading ``start=``: a fitted model, or probabilities that the user wrote down."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.typing import Floats, Integers
from polars_seq.markov.model import MarkovModel
from polars_seq.markov.observed import Observed
from polars_seq.markov.parameters import Parameters, normalised

Start: TypeAlias = MarkovModel | Mapping[str, Any] | Sequence[Mapping[str, Any]]
_ROUNDING = 0.011  # Published probabilities are often cut to two decimals.


def given_parameters(
    data: Observed, start: Start, sizes: Sequence[int], hidden: bool
) -> Parameters:
    """Return the parameters of a model whose clusters have these numbers of states."""
    if isinstance(start, MarkovModel):
        start = _clusters_of(start, data, hidden)
    clusters = [start] if isinstance(start, Mapping) else start
    needed = ["initial", "transition", *(["emission"] if hidden else [])]
    if not isinstance(clusters, Sequence) or not all(
        isinstance(each, Mapping) and set(each) - {"coefficients"} == set(needed)
        for each in clusters
    ):
        raise SeqError(
            f"start must be a fitted model, or for each cluster a dict with {listing(needed)}, "
            "and optionally 'coefficients'."
        )
    k = len(sizes)
    if len(clusters) != k:
        raise SeqError(f"start is a model with k={len(clusters)}, but k={k}. Make them agree.")
    most = max(sizes)
    initial = np.zeros((k, most))
    transition = np.zeros((k, most, most))
    emission = np.zeros((k, len(data.alphabets) if hidden else 0, most, data.missing))
    log_odds = np.zeros((k, len(data.terms)))
    for g, (cluster, size) in enumerate(zip(clusters, sizes, strict=True)):
        initial[g, :size] = _distributions(cluster["initial"], "initial", (size,))
        transition[g, :size, :size] = _distributions(
            cluster["transition"], "transition", (size,) * 2
        )
        if hidden:
            matrices = _for_each_domain(cluster["emission"], data)
            for d, (name, states) in enumerate(data.alphabets.items()):
                own = _distributions(matrices[d], f"emission of {name!r}", (size, len(states)))
                emission[g, d, :size, : len(states)] = own
        if "coefficients" in cluster:
            what = f"coefficients of {listing(data.terms)}"
            log_odds[g] = _numbers(cluster["coefficients"], what, (len(data.terms),))
    return Parameters(initial, transition, emission, log_odds[1:] - log_odds[0])


def _numbers(values: Any, what: str, shape: tuple[int, ...]) -> Floats:
    try:
        numbers = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise SeqError(f"In start, the {what} must be numbers of shape {shape}.") from error
    if numbers.shape != shape:
        raise SeqError(
            f"In start, the {what} has shape {numbers.shape}, but this model needs {shape}. Check "
            "the number of states, and the alphabet."
        )
    if not np.isfinite(numbers).all():
        raise SeqError(f"In start, the {what} has missing or infinite values. Give numbers.")
    return numbers


def _distributions(values: Any, what: str, shape: tuple[int, ...]) -> Floats:
    numbers = _numbers(values, what, shape)
    if (numbers < 0).any() or (np.abs(numbers.sum(axis=-1) - 1) > _ROUNDING).any():
        raise SeqError(f"In start, each row of the {what} must be probabilities that add up to 1.")
    return normalised(numbers)


def _for_each_domain(emission: Any, data: Observed) -> Any:
    """Return a matrix for each domain. With one domain, the list around it may be left out."""
    try:
        matrices = [emission] if np.ndim(emission[0][0]) == 0 else emission
    except (TypeError, LookupError, ValueError):
        matrices = []
    if len(matrices) != len(data.alphabets):
        raise SeqError(
            "In start, the emission must be a matrix of hidden by observed states for each of "
            f"{listing(data.alphabets)}, in a list."
        )
    return matrices


def _clusters_of(model: MarkovModel, data: Observed, hidden: bool) -> list[dict[str, Any]]:
    """Read a model's tables, matching states by their labels."""
    if model.emissions.is_empty() == hidden:
        method = "markov_mixture" if hidden else "hmm"
        raise SeqError(f"start was fitted by {method}(). Pass it to that method.")
    terms = tuple(model.coefficients["term"].unique(maintain_order=True))
    if terms and terms != data.terms:
        raise SeqError(
            f"start has the terms {listing(terms)}, but covariates= gives {listing(data.terms)} "
            "on these rows. Pass the same covariates, with rows in each of their categories."
        )
    clusters = []
    for g in model.clusters["cluster"]:
        initial, moves, emissions, coefficients = (
            table.filter(pl.col("cluster") == g)
            for table in (model.initial, model.transitions, model.emissions, model.coefficients)
        )
        size = initial.height
        order = np.arange(size) if hidden else _places(initial, data, *data.alphabets)
        transition = moves["probability"].to_numpy().reshape(size, size)
        cluster: dict[str, Any] = {
            "initial": initial["probability"].to_numpy()[order],
            "transition": transition[np.ix_(order, order)],
        }
        if hidden:
            cluster["emission"] = _emissions(emissions, data, size)
        if coefficients.height:
            cluster["coefficients"] = coefficients["estimate"].to_numpy()
        clusters.append(cluster)
    return clusters


def _emissions(table: pl.DataFrame, data: Observed, size: int) -> list[Floats]:
    """Match domains by name if they have the same names, and otherwise in their order."""
    fitted = table["domain"].unique(maintain_order=True).to_list()
    if len(fitted) != len(data.alphabets):
        raise SeqError(f"start was fitted to {listing(fitted)}. Give a sequence column for each.")
    names = list(data.alphabets) if set(fitted) == set(data.alphabets) else fitted
    matrices = []
    for name, domain in zip(names, data.alphabets, strict=True):
        own = table.filter(pl.col("domain") == name)
        matrix = own["probability"].to_numpy().reshape(size, -1)
        matrices.append(matrix[:, _places(own, data, domain)])
    return matrices


def _places(table: pl.DataFrame, data: Observed, domain: str) -> Integers:
    """Find each state of a domain among those of a model's table."""
    fitted = table["state"].unique(maintain_order=True).to_list()
    states = data.alphabets[domain]
    if set(fitted) != set(states):
        raise SeqError(
            f"start has the states {listing(fitted, 20)}, but {domain!r} has "
            f"{listing(states, 20)}. Make the sequences with the same states=, or recode() them."
        )
    return np.array([fitted.index(state) for state in states], dtype=np.int64)
