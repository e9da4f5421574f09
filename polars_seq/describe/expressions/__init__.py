"""Indicators of each sequence, as polars expressions.

``pl.col("work").seq.entropy()`` is ``entropy(pl.col("work"))``, which type checkers can follow.

Most take `missing`: ``"skip"`` deletes missing cells first, so that A, missing, A is one spell of
two periods; ``"state"`` adds the missing state, named by None, to the alphabet. A person without
data gives null.
"""

from polars_seq.describe.expressions.counts import (
    duration_sd,
    durations,
    length,
    longest_spell,
    mean_duration,
    n_observed,
    n_spells,
    n_transitions,
    n_visited,
    spell_states,
    spells,
)
from polars_seq.describe.expressions.patterns import (
    contains,
    ends_with,
    first_occurrence,
    last_occurrence,
    share_in,
    spell_share,
    starts_with,
    time_in,
)
from polars_seq.describe.expressions.ranked import (
    badness,
    degradation,
    insecurity,
    integration,
    precarity,
)
from polars_seq.describe.expressions.variety import (
    complexity,
    entropy,
    n_subsequences,
    recurrence,
    transition_share,
    turbulence,
    visited_share,
    volatility,
)

__all__ = [
    "badness",
    "complexity",
    "contains",
    "degradation",
    "duration_sd",
    "durations",
    "ends_with",
    "entropy",
    "first_occurrence",
    "insecurity",
    "integration",
    "last_occurrence",
    "length",
    "longest_spell",
    "mean_duration",
    "n_observed",
    "n_spells",
    "n_subsequences",
    "n_transitions",
    "n_visited",
    "precarity",
    "recurrence",
    "share_in",
    "spell_share",
    "spell_states",
    "spells",
    "starts_with",
    "time_in",
    "transition_share",
    "turbulence",
    "visited_share",
    "volatility",
]
