"""Where a deviation counts as large: a multiple of the mean, or a percentile."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

import numpy as np

from polars_seq.core.errors import SeqError, real_number
from polars_seq.core.typing import Floats

_PERCENTILE = re.compile(r"\s*p(\d+(?:\.\d+)?)\s*", re.IGNORECASE | re.ASCII)


def counted_quantile(values: Floats, people: Floats, quantile: float) -> float:
    """Return R's type 7 quantile of values repeated `people` times, leaving out NaN."""
    kept = np.flatnonzero(~np.isnan(values) & (people > 0))
    if not len(kept):
        return math.nan
    kept = kept[np.argsort(values[kept])]
    ends = np.cumsum(people[kept])
    rank = (ends[-1] - 1) * quantile
    around = np.searchsorted(ends, [math.floor(rank), math.ceil(rank)], side="right")
    low, high = values[kept[np.minimum(around, len(kept) - 1)]]
    return float(low + (rank - math.floor(rank)) * (high - low))


@dataclass(frozen=True)
class Threshold:
    """A multiple of the deviations' mean or, if `is_quantile`, a quantile of them."""

    value: float
    is_quantile: bool

    @classmethod
    def of(cls, parameter: str, given: float | str) -> Threshold:
        """Read an argument such as ``1.5`` or ``"p95"``."""
        if not isinstance(given, str):
            return cls(real_number(parameter, given), is_quantile=False)
        match = _PERCENTILE.fullmatch(given)
        if match is None or float(match[1]) > 100:
            raise SeqError(
                f"{parameter}={given!r} is not a threshold. Give a multiple of the mean, such as "
                "1.5, or a percentile from 'p0' to 'p100', such as 'p95'."
            )
        return cls(float(match[1]) / 100, is_quantile=True)

    def cutoff(self, deviations: Floats, weight: Floats, people: Floats) -> float:
        """Return the distance that the threshold stands for; NaN if no deviation is defined."""
        if self.is_quantile:
            return counted_quantile(deviations, people, self.value)
        defined = ~np.isnan(deviations)
        total = weight[defined].sum()
        if total == 0:
            return math.nan
        return float(self.value * (weight[defined] * deviations[defined]).sum() / total)
