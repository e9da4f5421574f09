"""A fitted model, and its tidy tables."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_seq.core.interface.display import Displayed
from polars_seq.markov.observed import Observed
from polars_seq.markov.parameters import Parameters


@dataclass(frozen=True, eq=False, repr=False)
class MarkovModel(Displayed):
    """A fitted mixture of Markov chains, hidden Markov model, or mixture of those.

    A `Study` can keep it, and ``start=`` applies it to other people.
    """

    frame: pl.DataFrame
    """The rows, with their ``log_likelihood``, their clusters or hidden paths, or both."""
    log_likelihood: float
    """The weighted sum over people. Sampling weights have mean 1."""
    bic: float
    """−2 `log_likelihood` + `df` × log `n_cells`. Lower is better."""
    df: int
    """The number of free parameters."""
    n: float
    """The people who were analysed."""
    n_cells: float
    """Their weighted number of observed cells, averaged over the domains."""
    converged: bool
    """Whether EM met its tolerance."""
    initial: pl.DataFrame
    """``cluster, state, probability``. In a hidden model, these states are the hidden ones."""
    transitions: pl.DataFrame
    """``cluster, from_state, to_state, probability``."""
    emissions: pl.DataFrame
    """``cluster, hidden, domain, state, probability``. It has no rows for chains."""
    coefficients: pl.DataFrame
    """``cluster, term, estimate``: the log odds of each later cluster against the first. With
    covariates, ``std_error, p_value, conf_low, conf_high`` allow for the uncertain clusters."""
    clusters: pl.DataFrame
    """``cluster``; the ``n`` and ``weight`` of those for whom it is the most probable, and their
    ``mean_membership``; and its ``share`` of all the memberships."""
    sizes: pl.DataFrame
    """A row for each size that was tried: ``k, n_states, log_likelihood, df, bic, adjusted_bic,
    steps, converged, chosen``. The lowest ``adjusted_bic`` is chosen, which differs from ``bic``
    only under sampling weights."""

    def __repr__(self) -> str:
        states = "hidden states" if self.emissions.height else "states"
        n_states = self.sizes.filter("chosen")["n_states"].item()
        return (
            f"MarkovModel(k={self.clusters.height}, {n_states} {states}, n={self.n:,.0f}, "
            f"log_likelihood={self.log_likelihood:.2f}, bic={self.bic:.2f})"
        )


def state_labels(data: Observed, parameters: Parameters) -> list[list[str]]:
    """Name each cluster's states: a chain's own, or ``H1``..., or in a mixture ``C1H1``..."""
    if not parameters.is_hidden:
        return [list(*data.alphabets.values())] * parameters.k
    prefixes = [f"C{g + 1}" for g in range(parameters.k)] if parameters.k > 1 else [""]
    return [
        [f"{prefix}H{state + 1}" for state in range(size)]
        for prefix, size in zip(prefixes, parameters.n_states, strict=True)
    ]


def state_type(labels: list[list[str]]) -> pl.Enum:
    """Return the type that holds each of some lists' labels, in their order."""
    return pl.Enum(list(dict.fromkeys(label for own in labels for label in own)))


def parameter_tables(data: Observed, parameters: Parameters) -> dict[str, pl.DataFrame]:
    """Return the fields of `MarkovModel` that hold the parameters."""
    labels = state_labels(data, parameters)
    states = [(g, s, label) for g, own in enumerate(labels) for s, label in enumerate(own)]
    domains = list(data.alphabets.items()) if parameters.is_hidden else []
    initial = [(g + 1, label, parameters.initial[g, s]) for g, s, label in states]
    transitions = [
        (g + 1, label, following, probability)
        for g, s, label in states
        for following, probability in zip(labels[g], parameters.transition[g, s], strict=False)
    ]
    emissions = [
        (g + 1, label, domain, state, probability)
        for g, s, label in states
        for d, (domain, alphabet) in enumerate(domains)
        for state, probability in zip(alphabet, parameters.emission[g, d, s], strict=False)
    ]
    coefficients = [
        (g + 2, data.terms[term], estimate)
        for (g, term), estimate in np.ndenumerate(parameters.coefficients)
    ]
    state = state_type(labels)
    observed = state_type([list(alphabet) for alphabet in data.alphabets.values()])
    domain_type = pl.Enum(list(data.alphabets))

    def table(rows: list[tuple[object, ...]], value: str, **keys: pl.DataType) -> pl.DataFrame:
        schema = pl.Schema({"cluster": pl.Int64(), **keys, value: pl.Float64()})
        return pl.DataFrame(rows, schema=schema, orient="row")

    return {
        "initial": table([*initial], "probability", state=state),
        "transitions": table([*transitions], "probability", from_state=state, to_state=state),
        "emissions": table(
            [*emissions], "probability", hidden=state, domain=domain_type, state=observed
        ),
        "coefficients": table([*coefficients], "estimate", term=pl.String()),
    }
