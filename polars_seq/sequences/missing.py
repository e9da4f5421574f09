"""A summary of the missing states."""

from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import check_choice
from polars_seq.core.frames import read_columns, schema_of
from polars_seq.core.typing import AnyFrame, Array, Floats
from polars_seq.sequences.columns import (
    alphabet,
    period_labels,
    periods_or_positions,
    resolve_sequence,
    with_time_axis,
)
from polars_seq.sequences.reshape.grids import grid_of, within
from polars_seq.sequences.weights import read_weights, weight_columns


def missing_summary(
    frame: AnyFrame, sequence: str | None = None, *, per: Literal["kind", "period"] = "kind"
) -> pl.DataFrame:
    """Count what is missing, to help choose `leading`, `trailing` and `missing`.

    ``n`` counts people. The other counts are weighted, and a share is of everyone's weight.

    Parameters
    ----------
    sequence
        The sequence column, if the frame has several.
    per
        ``"kind"`` gives ``kind, n, weight, share, cells``: the people with missing states that
        are ``leading``, ``inner`` or ``trailing`` (one person may have all three), those with
        ``no data``, and those whose sequence is ``complete``. ``"period"`` gives ``period,
        observed, missing, outside, share``, where ``outside`` counts people whose sequence
        does not cover the period, and ``share`` is the part that is missing or outside.

    Examples
    --------
    >>> lives = pl.DataFrame({"text": ["A-*-*-B", "A-A-B-B"]}).seq.from_text("text")
    >>> lives.seq.missing_summary().filter(pl.col("n") > 0).rows()
    [('complete', 1.0, 1.0, 0.5, 0.0), ('inner', 1.0, 1.0, 0.5, 2.0)]
    """
    sequence = resolve_sequence(frame, sequence)
    check_choice("per", per, ("kind", "period"))
    table = read_columns(frame, [*with_time_axis(frame, sequence), *weight_columns(frame)])
    labels = (period_labels if per == "period" else periods_or_positions)(table, sequence)
    weights = read_weights(table)
    grid, first, stop = grid_of(table, sequence, len(labels))
    observed = grid != len(alphabet(schema_of(frame)[sequence]))
    everyone = _total(weights.values, np.ones(table.height)) or 1.0
    if per == "period":
        inside = within(first, stop, len(labels))
        masks = {"observed": observed, "missing": inside & ~observed, "outside": ~inside}
        counts = {
            name: pl.Series([_total(weights.values, people) for people in mask.T], dtype=pl.Float64)
            for name, mask in masks.items()
        }
        periods = pl.DataFrame({"period": pl.Series(labels, dtype=pl.Enum(labels)), **counts})
        return periods.with_columns(share=(pl.col("missing") + pl.col("outside")) / everyone)
    n_observed = observed.sum(axis=1)
    present = n_observed > 0
    gaps = stop - first - n_observed
    leading = trailing = np.zeros(table.height, np.int64)
    if present.any():
        leading = (observed.argmax(axis=1) - first) * present
        trailing = (stop - len(labels) + observed[:, ::-1].argmax(axis=1)) * present
    inner = gaps * present - leading - trailing
    kinds = {
        "complete": (present & (gaps == 0), np.zeros(table.height)),
        "leading": (leading > 0, leading),
        "inner": (inner > 0, inner),
        "trailing": (trailing > 0, trailing),
        "no data": (~present, len(labels) * ~present),
    }
    weight = np.array([_total(weights.values, who) for who, _ in kinds.values()])
    return pl.DataFrame(
        {
            "kind": pl.Series(list(kinds), dtype=pl.Enum(list(kinds))),
            "n": [_total(weights.people, who) for who, _ in kinds.values()],
            "weight": weight,
            "share": weight / everyone,
            "cells": [_total(weights.values, cells) for _, cells in kinds.values()],
        }
    )


def _total(weights: Floats, amounts: Array) -> float:
    """Add up weighted amounts in sorted order, so that row order cannot change the rounding."""
    return float(np.sort((weights * amounts)[amounts > 0]).sum())
