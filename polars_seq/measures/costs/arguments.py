"""Costs as tidy frames, and the ``costs=`` and ``indel=`` arguments of the distances."""

import inspect
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, listing, real_number
from polars_seq.core.frames import read_columns
from polars_seq.core.typing import AnyFrame, Floats
from polars_seq.measures.costs.estimation import Costs, estimate
from polars_seq.measures.costs.tables import (
    States,
    indels_from_table,
    substitution_from_table,
    warn_if_not_metric,
)
from polars_seq.sequences.columns import resolve_sequence
from polars_seq.sequences.encoding import MISSING_POLICIES, Sequences, encode
from polars_seq.sequences.weights import weight_columns

CostsArgument: TypeAlias = str | float | pl.DataFrame
IndelArgument: TypeAlias = str | float | pl.DataFrame | Mapping[Any, float]
_LARGEST_COST = 1e30  # So that a sum of costs fits a float32.
CostMissing = Literal["skip", "state", "drop", "error"]


def costs(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    method: str = "trate",
    missing: CostMissing = "skip",
    cval: float | None = None,
    lag: int = 1,
    miss_cost: float | None = None,
    miss_cost_fixed: bool | None = None,
    time_varying: bool = False,
    transition: Literal["both", "previous", "next"] = "both",
    state_features: pl.DataFrame | None = None,
    feature_weights: Sequence[float] | Mapping[str, float] | None = None,
) -> pl.DataFrame:
    """Return substitution costs as ``from_state, to_state, cost``, which `om` takes back.

    Parameters
    ----------
    method
        ``"trate"``: `cval` less the transition rates in both directions. ``"constant"``: `cval`.
        ``"indels"``, ``"indelslog"``: the sum of the two states' indel costs (see `indels`).
        ``"future"``: the chi-square distance between the states' transition rates.
        ``"features"``: the Gower distance between the rows of `state_features`.
    missing
        ``"skip"`` leaves out transitions that touch a missing state. ``"state"`` gives it costs,
        under a null label. ``"drop"`` closes the gaps first.
    cval
        The constant; 2 by default, and 4 for time-varying rates on both sides.
    lag
        How many periods ahead a transition looks.
    miss_cost, miss_cost_fixed
        The cost of substituting the missing state (`cval` by default), and whether to use it
        rather than an estimate (by default yes, except in the two indel methods).
    time_varying, transition
        Estimate rates at each position, from the ``"previous"`` transition, the ``"next"`` or
        ``"both"``. The result then starts with a column ``period``, counted from 1.
    state_features, feature_weights
        A frame with the states in its first column and a feature in each other; their weights.

    Examples
    --------
    >>> lives = pl.DataFrame({"t1": ["a", "a"], "t2": ["a", "b"]}).seq.from_wide(["t1", "t2"])
    >>> lives.seq.costs().rows()
    [('a', 'a', 0.0), ('a', 'b', 1.5), ('b', 'a', 1.5), ('b', 'b', 0.0)]
    """
    sequences = _read(frame, sequence, missing)
    values = estimate(
        sequences,
        method,
        skip_missing=missing == "skip",
        cval=cval,
        lag=lag,
        miss_cost=miss_cost,
        miss_cost_fixed=miss_cost_fixed,
        time_varying=time_varying,
        transition=transition,
        state_features=state_features,
        feature_weights=feature_weights,
    ).substitution
    states = _state_column(sequences, values.shape[-1])
    *period, rows, columns = np.indices(values.shape).reshape(values.ndim, -1)
    periods = {"period": period[0] + 1} if period else {}
    pairs = {"from_state": states.gather(rows), "to_state": states.gather(columns)}
    return pl.DataFrame({**periods, **pairs, "cost": values.ravel()})


def indels(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    method: str = "indelslog",
    missing: CostMissing = "skip",
    **options: Any,
) -> pl.DataFrame:
    """Return indel costs as ``state, cost``, which `om` takes as `indel`.

    Parameters
    ----------
    method
        With f a state's share of all cells, ``"indels"`` is 1 / f and ``"indelslog"`` is
        ln(2 / (1 + f)). The other methods of `costs` give every state one cost: 1 for
        ``"constant"``, and otherwise half the largest substitution cost.
    missing, **options
        As in `costs`.

    Examples
    --------
    >>> lives = pl.DataFrame({"t1": ["a", "b"], "t2": ["b", "a"]}).seq.from_wide(["t1", "t2"])
    >>> lives.seq.indels(method="indels").rows()
    [('a', 2.0), ('b', 2.0)]
    """
    known = inspect.getfullargspec(estimate).kwonlyargs
    if unknown := [name for name in options if name not in known]:
        raise SeqError(
            f"indels() does not take {listing(unknown)}. Its options are {listing(known)}."
        )
    sequences = _read(frame, sequence, missing)
    values = estimate(sequences, method, skip_missing=missing == "skip", **options).indel
    return pl.DataFrame({"state": _state_column(sequences, len(values)), "cost": values})


def _read(frame: AnyFrame, sequence: str | None, missing: str) -> Sequences:
    check_choice("missing", missing, ("skip", *MISSING_POLICIES))
    sequence = resolve_sequence(frame, sequence)
    table = read_columns(frame, [sequence, *weight_columns(frame)])
    return encode(table, sequence, "state" if missing == "skip" else missing)


def _state_column(sequences: Sequences, n_states: int) -> pl.Series:
    alphabet = pl.Enum([state for state in sequences.states if state is not None])
    return pl.Series(sequences.states[:n_states], dtype=alphabet)


def resolve_costs(
    sequences: Sequences, costs: CostsArgument, indel: IndelArgument, *, skip_missing: bool = False
) -> Costs:
    """Turn the ``costs=`` and ``indel=`` arguments into values."""
    states = sequences.states[:-1] if skip_missing else sequences.states
    n = len(states)
    if isinstance(costs, str):
        found = estimate(sequences, costs, skip_missing)
    else:
        substitution = _given_substitution(costs, states)
        found = Costs(substitution, np.full(n, substitution.max(initial=0) / 2), estimated=False)

    if isinstance(indel, pl.DataFrame | pl.LazyFrame | Mapping):
        indel_costs = indels_from_table(indel, states)
    elif isinstance(indel, str):
        check_choice("indel", indel, ("auto",))
        # With a single state there is no substitution to derive an indel from.
        indel_costs = found.indel if found.indel.any() else np.ones(n)
    elif isinstance(indel, numbers.Real):
        indel_costs = np.full(n, real_number("indel", indel, positive=True))
    else:
        raise SeqError(
            f"indel must be a number, 'auto', or a mapping or table from states to costs, not a "
            f"{type(indel).__name__}: costs are matched to states by label, never by position."
        )
    dearest = max(found.substitution.max(initial=0), indel_costs.max(initial=0))
    if dearest > _LARGEST_COST:
        raise SeqError(f"A cost must be at most {_LARGEST_COST:g}, not {dearest:g}. Rescale them.")
    return Costs(found.substitution, indel_costs, found.estimated)


def _given_substitution(costs: CostsArgument, states: States) -> Floats:
    if isinstance(costs, numbers.Real):
        return real_number("costs", costs) * (1 - np.eye(len(states)))
    if not isinstance(costs, pl.DataFrame | pl.LazyFrame):
        raise SeqError(
            f"costs must be a method's name, a number or a labelled DataFrame, not a "
            f"{type(costs).__name__}: costs are matched to states by label, never by "
            "position. Edit a copy of what costs() returns."
        )
    substitution = substitution_from_table(costs.lazy().collect(), states)
    warn_if_not_metric(substitution, states)
    return substitution
