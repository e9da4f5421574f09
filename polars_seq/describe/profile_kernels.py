"""The loops over each row's spells that the indicators need."""

from __future__ import annotations

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.sequences.spells import Spells

_STEP = 512
_LARGE = 2.0**_STEP


@kernel
def row_sums(values: Floats, offsets: Integers, totals: Floats) -> None:
    for row in range(len(totals)):
        total = 0.0
        for spell in range(offsets[row], offsets[row + 1]):
            total += values[spell]
        totals[row] = total


@kernel
def visits(
    spells: Spells,
    lengths: Integers,
    logs: Floats,
    times: Integers,
    visited: Integers,
    sums: Floats,
) -> None:
    """Count each row's states, and sum t ln(length / t) over its times t in them."""
    for row in range(len(lengths)):
        for spell in range(spells.offsets[row], spells.offsets[row + 1]):
            times[spells.states[spell]] += spells.durations[spell]
        total = 0.0
        for spell in range(spells.offsets[row], spells.offsets[row + 1]):
            time = times[spells.states[spell]]
            times[spells.states[spell]] = 0
            visited[row] += time > 0
            total += time * (logs[lengths[row]] - logs[time])
        sums[row] = total


@kernel
def subsequences(spells: Spells, before_last: Floats, factors: Floats, powers: Integers) -> None:
    """Count distinct subsequences: a spell doubles them, less those that its state had made."""
    for row in range(len(factors)):
        count = 1.0
        for spell in range(spells.offsets[row], spells.offsets[row + 1]):
            repeated = before_last[spells.states[spell]]
            before_last[spells.states[spell]] = count
            count = 2 * count - repeated
            if count > _LARGE:
                count /= _LARGE
                powers[row] += _STEP
                for state in range(len(before_last)):
                    before_last[state] /= _LARGE
        factors[row] = count
        for spell in range(spells.offsets[row], spells.offsets[row + 1]):
            before_last[spells.states[spell]] = 0


@kernel
def matches(
    spells: Spells, firsts: Integers, ends: Integers, steps: Array, adjacent: bool, found: Array
) -> None:
    """Mark the ranges of spells that pass through `steps`, a mask of states for each step."""
    for row, end in enumerate(ends):
        spell = firsts[row]
        step = 0
        while step < len(steps) and spell < end:
            if steps[step, spells.states[spell]]:
                step += 1
            elif adjacent:  # Start again, one spell after the last start.
                spell -= step
                step = 0
            spell += 1
        found[row] = step == len(steps)
