"""Substitution and indel costs by a named method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, listing, real_number, whole_number
from polars_seq.core.typing import Floats
from polars_seq.measures.costs.rates import row_shares, transition_counts
from polars_seq.measures.costs.tables import States, positions_of
from polars_seq.sequences.encoding import Sequences

METHODS = ("trate", "constant", "indels", "indelslog", "future", "features")
FeatureWeights = Sequence[float] | Mapping[str, float] | None


@dataclass(frozen=True)
class Costs:
    """Costs in the order of the states. Time-varying substitutions have positions first."""

    substitution: Floats
    indel: Floats
    estimated: bool
    """Whether the data's weights may have entered them."""


def estimate(
    sequences: Sequences,
    method: str,
    skip_missing: bool = False,
    *,
    cval: float | None = None,
    lag: int = 1,
    miss_cost: float | None = None,
    miss_cost_fixed: bool | None = None,
    time_varying: bool = False,
    transition: str = "both",
    state_features: pl.DataFrame | None = None,
    feature_weights: FeatureWeights = None,
) -> Costs:
    """Estimate costs; `costs` explains the options.

    `skip_missing` leaves the missing state out, without bridging its gaps.
    """
    method = method.lower() if isinstance(method, str) else method
    check_choice("The cost method", method, METHODS)
    check_choice("transition", transition, ("both", "previous", "next"))
    if time_varying and method != "trate":
        raise SeqError(f"Only method='trate' can vary with time, not {method!r}.")
    usual_cval = 4.0 if time_varying and transition == "both" else 2.0
    cval = usual_cval if cval is None else real_number("cval", cval)
    states = sequences.states[:-1] if skip_missing and sequences.has_missing else sequences.states
    n = len(states)

    indel = None
    if method == "constant":
        substitution = np.full((n, n), cval)
        indel = np.ones(n)
    elif method in ("indels", "indelslog"):
        indel = _frequency_indels(sequences, n, method)
        substitution = indel[:, None] + indel
    elif method == "features":
        substitution = _gower(states, state_features, feature_weights, cval)
    else:
        lag = whole_number("lag", lag)
        counts = transition_counts(sequences, lag=lag, by_position=time_varying)
        rates = row_shares(counts[..., :n, :n])
        if method == "future":
            substitution = _chi_square(rates)
        elif time_varying:
            n_periods = sequences.codes.shape[1]
            substitution = _time_varying(rates, n_periods, lag, transition, cval)
            indel = np.ones(n)
        else:
            substitution = np.maximum(cval - (rates + rates.T), 0)

    substitution[..., range(n), range(n)] = 0
    if indel is None:
        indel = np.full(n, substitution.max(initial=0) / 2)
    if miss_cost_fixed is None:
        miss_cost_fixed = miss_cost is not None or method not in ("indels", "indelslog")
    if miss_cost_fixed and None in states:
        cost = cval if miss_cost is None else real_number("miss_cost", miss_cost)
        substitution[..., -1, :-1] = substitution[..., :-1, -1] = cost
    return Costs(substitution, indel, estimated=method != "constant")


def _frequency_indels(sequences: Sequences, n_states: int, method: str) -> Floats:
    shares = row_shares(transition_counts(sequences, lag=0).diagonal()[:n_states].copy())
    if method == "indelslog":
        return np.log(2 / (1 + shares))
    # A state that never occurs would cost infinitely much; it gets the rarest state's cost.
    rarest = shares[shares > 0].min(initial=1)
    return np.asarray(1 / np.maximum(shares, rarest))


def _chi_square(rates: Floats) -> Floats:
    """Return the root of the sum over c of ``(rate[a, c] - rate[b, c]) ** 2 / total[c]``."""
    totals = rates.sum(axis=0)
    scaled = rates[:, totals > 0] / np.sqrt(totals[totals > 0])
    return np.array([np.sqrt(((scaled - row) ** 2).sum(axis=1)) for row in scaled])


def _time_varying(rates: Floats, n_periods: int, lag: int, transition: str, cval: float) -> Floats:
    exchange = rates + rates.transpose(0, 2, 1)
    previous, following = np.zeros((2, n_periods, *rates.shape[1:]))
    previous[lag:] = exchange
    following[: len(rates)] = exchange
    if transition == "both":
        flow = previous + following
        # At either end only one neighbour exists, which then counts twice.
        flow[:lag] *= 2
        flow[len(rates) :] *= 2
    else:
        flow = previous if transition == "previous" else following
    return np.asarray(np.maximum(cval - flow, 0))


def _gower(states: States, table: Any, weights: FeatureWeights, missing_cost: float) -> Floats:
    """Return the features' weighted mean difference: a number's over its range, else 0 or 1."""
    if not isinstance(table, pl.DataFrame) or table.width < 2:
        raise SeqError(
            "method='features' needs state_features=: a DataFrame with the states in its first "
            "column and a column for each feature. Pass the result of costs() on to om()."
        )
    real = [state for state in states if state is not None]
    positions = positions_of(table.to_series(), real, "state_features", once=True)
    features = table[np.argsort(positions), 1:]
    if isinstance(weights, Mapping):
        has_all = set(weights) == set(features.columns)
        weights = [weights[name] for name in features.columns] if has_all else []
    weights = [1.0] * features.width if weights is None else weights
    if len(weights) != features.width or any(column.has_nulls() for column in features):
        raise SeqError(
            f"Each of the features {listing(features.columns)} needs one weight in "
            "feature_weights, and a value for every state."
        )
    shares = row_shares(np.array([real_number("feature_weights", weight) for weight in weights]))
    costs = np.full((len(states), len(states)), missing_cost)
    gower = np.zeros((len(real), len(real)))
    for feature, share in zip(features, shares, strict=True):
        if feature.dtype.is_numeric():
            values = feature.cast(pl.Float64).to_numpy()
            gower += share * np.abs(values[:, None] - values) / (np.ptp(values) or 1)
        else:
            values = feature.cast(pl.String).to_numpy()
            gower += share * (values[:, None] != values)
    costs[: len(real), : len(real)] = gower
    return costs
