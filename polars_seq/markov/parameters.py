"""The parameters that all the models share, as arrays with the clusters first."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from polars_seq.core.ties import sort_key
from polars_seq.core.typing import Floats, Integers

FLOOR = 1e-30
"""The least that an estimated probability may be, so that only an impossible event has 0."""


@dataclass(frozen=True, eq=False)
class Parameters:
    """A mixture of k models. Zeros pad those with fewer states, and the smaller alphabets."""

    initial: Floats
    """Clusters by states."""
    transition: Floats
    """Clusters by states by next states."""
    emission: Floats
    """Clusters by domains by hidden states by observed states. A chain has no domain."""
    coefficients: Floats
    """The log odds of each cluster after the first, by the columns of the design."""

    @property
    def distributions(self) -> tuple[Floats, Floats, Floats]:
        """The arrays whose last axis adds up to 1."""
        return self.initial, self.transition, self.emission

    @property
    def k(self) -> int:
        return len(self.initial)

    @property
    def is_hidden(self) -> bool:
        return bool(self.emission.shape[1])

    @property
    def n_states(self) -> Integers:
        """Each cluster's number of states."""
        return np.asarray(np.count_nonzero(self.transition.any(axis=2), axis=1), dtype=np.int64)

    @property
    def n_free_probabilities(self) -> int:
        """The probabilities that are not 0, less one for each distribution."""
        return int(sum((each > 0).sum() - each.any(axis=-1).sum() for each in self.distributions))

    def flattened(self) -> Floats:
        return np.concatenate([each.ravel() for each in (*self.distributions, self.coefficients)])

    def in_proportion_to(self, amounts: Iterable[Floats]) -> Parameters:
        """Return the distributions that some amounts give, with the same events impossible.

        A distribution without any amount stays as it is.
        """
        initial, transition, emission = map(_in_proportion, self.distributions, amounts)
        return Parameters(initial, transition, emission, self.coefficients)

    def towards(self, other: Parameters, share: float) -> Parameters:
        """Return the point that lies a share of the way to other parameters."""
        pairs = zip(self.distributions, other.distributions, strict=True)
        mixed = self.in_proportion_to((1 - share) * own + share * new for own, new in pairs)
        coefficients = (1 - share) * self.coefficients + share * other.coefficients
        return replace(mixed, coefficients=coefficients)

    def with_clusters(self, order: Integers) -> Parameters:
        """Return the same model with its clusters in another order."""
        log_odds = np.vstack([np.zeros(self.coefficients.shape[1]), self.coefficients])[order]
        initial, transition, emission = (each[order] for each in self.distributions)
        return Parameters(initial, transition, emission, log_odds[1:] - log_odds[0])

    def with_early_states_first(self, n_periods: int) -> Parameters:
        """Return the same model, with the hidden states sorted by the mean time spent in them."""
        initial, transition, emission = (each.copy() for each in self.distributions)
        for cluster, size in enumerate(self.n_states):
            shares = np.empty((n_periods, size))
            shares[0] = initial[cluster, :size]
            moves = transition[cluster, :size, :size]
            for period in range(1, n_periods):
                shares[period] = shares[period - 1] @ moves
            mean_time = np.arange(n_periods) @ shares / np.maximum(shares.sum(axis=0), FLOOR)
            order = np.argsort(sort_key(mean_time), kind="stable")
            initial[cluster, :size] = initial[cluster, order]
            transition[cluster, :size, :size] = moves[np.ix_(order, order)]
            emission[cluster, :, :size] = emission[cluster][:, order]
        return Parameters(initial, transition, emission, self.coefficients)


def normalised(amounts: Floats) -> Floats:
    """Scale the last axis to add up to 1, unless it is all zeros."""
    totals = amounts.sum(axis=-1, keepdims=True)
    return np.asarray(amounts / np.where(totals > 0, totals, 1.0))


def _in_proportion(old: Floats, amounts: Floats) -> Floats:
    if not old.size:
        return old
    possible = old > 0
    amounts = amounts * possible
    totals = amounts.sum(axis=-1, keepdims=True)
    shares = np.divide(amounts, totals, out=old.copy(), where=totals > 0)
    return np.asarray(np.maximum(shares, FLOOR * possible))
