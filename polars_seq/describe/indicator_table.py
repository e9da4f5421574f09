"""Many indicators at once."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.columns.adding import make_room, with_computed
from polars_seq.core.columns.lineage import Origin, Step
from polars_seq.core.errors import SeqError, check_choice
from polars_seq.core.frames import read_columns, schema_of
from polars_seq.core.typing import Array, Floats, Frame
from polars_seq.describe.profile import Profile, State, States
from polars_seq.describe.timelines import MISSING_CHOICES, Missing
from polars_seq.sequences.columns import resolve_sequence
from polars_seq.sequences.weights import read_weights, weight_columns

Formula: TypeAlias = Callable[[Profile], Array]

_PLAIN: dict[str, Formula] = {
    "length": lambda rows: rows.spells.lengths,
    "n_observed": lambda rows: rows.spells.observed,
    "n_spells": lambda rows: rows.n_spells,
    "n_transitions": lambda rows: rows.n_transitions,
    "transition_share": lambda rows: rows.transition_share,
    "n_visited": lambda rows: rows.n_visited,
    "visited_share": lambda rows: rows.visited_share,
    "recurrence": lambda rows: rows.recurrence,
    "mean_duration": lambda rows: rows.mean_duration(),
    "duration_sd": lambda rows: np.sqrt(rows.duration_variance()),
    "mean_duration_unvisited": lambda rows: rows.mean_duration(unvisited=True),
    "duration_sd_unvisited": lambda rows: np.sqrt(rows.duration_variance(unvisited=True)),
    "entropy": lambda rows: rows.entropy(),
    "n_subsequences": lambda rows: rows.n_subsequences,
    "volatility": lambda rows: rows.volatility,
    "complexity": lambda rows: rows.complexity,
    "turbulence": lambda rows: rows.turbulence(),
    "turbulence_normalized": lambda rows: rows.normalized_turbulence(rows.longest),
    "turbulence_unvisited": lambda rows: rows.turbulence(unvisited=True),
    "turbulence_unvisited_normalized": lambda rows: rows.normalized_turbulence(
        rows.longest, unvisited=True
    ),
}
_WITH_POSITIVE: dict[str, Callable[[Profile, States], Array]] = {
    "positive_share": Profile.share_in,
    "positive_spell_share": Profile.spell_share,
    "positive_volatility": Profile.volatility_between,
    "integration": lambda rows, positive: rows.late_mean(rows.among(positive)),
}
_WITH_ORDER: dict[str, Callable[[Profile, Sequence[State], Floats | None], Array]] = {
    "badness": lambda rows, order, _: rows.badness(order),
    "degradation": lambda rows, order, _: rows.degradation(order),
    "insecurity": lambda rows, order, _: rows.insecurity(order),
    "precarity": Profile.precarity,
}
_NEED_ALL_ROWS = {"turbulence_normalized", "turbulence_unvisited_normalized", "precarity"}


def indicators(
    frame: Frame,
    sequence: str | None = None,
    *,
    names: str | Sequence[str] | None = None,
    positive: States = None,
    order: Sequence[State] | None = None,
    missing: Missing = "skip",
    prefix: str = "",
    overwrite: bool = False,
) -> Frame:
    """Add a column for each of many indicators, in one pass over the sequences.

    A LazyFrame stays lazy, and streams unless it is asked for ``precarity`` or a normalised
    turbulence, which depend on all the rows.

    Parameters
    ----------
    sequence
        The sequence column, if the frame has several.
    names
        The indicators to add; by default, all that the other arguments allow. Each is named after
        its expression and options, such as ``entropy`` or ``turbulence_normalized``.
    positive
        The good states, for ``positive_share, positive_spell_share, positive_volatility`` and
        ``integration``.
    order
        Every state, from the best to the worst, for ``badness, degradation, insecurity`` and
        ``precarity``.
    missing
        ``"skip"`` deletes missing cells first; ``"state"`` adds them to the alphabet as a state.
    prefix
        Put before each column's name, to keep domains apart.
    overwrite
        Replace existing columns.

    Examples
    --------
    >>> wide = pl.DataFrame({"t1": ["school", "school"], "t2": ["school", "job"]})
    >>> wide.seq.from_wide(["t1", "t2"]).seq.indicators().select("n_spells", "entropy").rows()
    [(1, 0.0), (2, 1.0)]
    """
    check_choice("missing", missing, MISSING_CHOICES)
    sequence = resolve_sequence(frame, sequence)
    chosen: list[str] = _choose(names, positive, order)
    inputs = [sequence, *(weight_columns(frame) if "precarity" in chosen else [])]
    added = [f"{prefix}{name}" for name in chosen]
    # Copies, since these are read again after the call has returned.
    positive = None if positive is None else as_list(positive)
    order = None if order is None else as_list(order)

    def compute(table: pl.DataFrame) -> pl.DataFrame:
        rows = Profile(table.to_series(), missing)
        weights = read_weights(table).values if table.width > 1 else None

        def values(name: str) -> Array:
            if name in _WITH_ORDER and order is not None:
                return _WITH_ORDER[name](rows, order, weights)
            return _PLAIN[name](rows) if name in _PLAIN else _WITH_POSITIVE[name](rows, positive)

        return pl.DataFrame({f"{prefix}{name}": rows.result(values(name)) for name in chosen})

    step = Step(Origin(tuple(added), sequence, tuple(inputs[1:]), "separate"))

    def compute_and_note(table: pl.DataFrame) -> pl.DataFrame:
        return step.note(table[sequence], compute(table), partial(compute, table))

    frame = make_room(frame, added, overwrite=overwrite)
    # A run on no rows gives the types, makes the step known, and refuses a misspelt state at once.
    types = compute_and_note(read_columns(pl.DataFrame(schema=schema_of(frame)), inputs)).schema
    by_row = _NEED_ALL_ROWS.isdisjoint(chosen)
    return with_computed(frame, inputs, compute_and_note, types, by_row=by_row)


def _choose(
    names: str | Sequence[str] | None, positive: States, order: Sequence[State] | None
) -> list[str]:
    lacking = {
        **dict.fromkeys(_WITH_POSITIVE if positive is None else (), "positive=, the good states"),
        **dict.fromkeys(_WITH_ORDER if order is None else (), "order=, the states from the best"),
    }
    known = [*_PLAIN, *_WITH_POSITIVE, *_WITH_ORDER]
    if names is None:
        return [name for name in known if name not in lacking]
    chosen = as_list(names)
    for name in chosen or [""]:
        check_choice("names", name, known)
        if name in lacking:
            raise SeqError(f"The indicator {name!r} needs {lacking[name]}.")
    return list(dict.fromkeys(chosen))
