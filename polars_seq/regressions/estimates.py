"""The one place where any model's estimates, errors and degrees of freedom become a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy import special

from polars_seq.core.errors import SeqError, listing, real_number
from polars_seq.core.typing import Array, Floats

Scale = Literal["linear", "log", "logit"]
_OWN_COLUMNS = (
    "sample", "outcome", "term", "estimate", "std_error", "p_value", "conf_low", "conf_high", "n",
    "weight", "estimable", "n_missing", "df", "base",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Estimates:
    """Some estimates from one sample, with an entry in each array for each row of `keys`."""

    keys: pl.DataFrame
    estimate: Floats
    error: Floats
    freedom: Floats
    """Infinite for a z test."""
    estimable: Array
    n: float
    weight: float
    n_missing: float

    def table(self, confidence: float, scale: Scale = "linear") -> pl.DataFrame:
        """Add tests and intervals to the keys.

        A rate's interval is symmetric on the log `scale`, and a probability's on the logit scale,
        so that it holds only possible values. Neither is tested against 0.
        """
        low, high = interval(self.estimate, self.error, self.freedom, confidence, scale)
        found = {"estimate": self.estimate, "std_error": self.error}
        if scale == "linear":
            with np.errstate(all="ignore"):
                statistic = np.abs(self.estimate / self.error)
            found["p_value"] = 2 * special.stdtr(self.freedom, -statistic)
        found |= {"conf_low": low, "conf_high": high}
        return self.keys.with_columns(
            **{name: numbers(values, self.estimable) for name, values in found.items()},
            n=pl.lit(self.n),
            weight=pl.lit(self.weight),
            estimable=pl.Series(self.estimable),
            n_missing=pl.lit(self.n_missing),
            df=numbers(self.freedom, self.estimable),
        )


def check_key_names(names: Sequence[str], also: Sequence[str] = ()) -> None:
    """Refuse a user's columns as keys if the table would then have two of one name."""
    every = [*names, *also, *_OWN_COLUMNS]
    if repeated := [name for name in dict.fromkeys(names) if every.count(name) > 1]:
        raise SeqError(
            f"The result would have two columns called {listing(repeated)}. Name each column "
            "once, and rename one that is called like a column of the result."
        )


def confidence_level(confidence: float) -> float:
    return real_number("confidence", confidence, maximum=0.999999, positive=True)


def interval(
    estimate: Floats, error: Floats, freedom: Floats, confidence: float, scale: Scale
) -> tuple[Floats, Floats]:
    """Return the ends of t intervals that are symmetric on a scale, by the delta method."""
    margin = special.stdtrit(freedom, (1 + confidence) / 2) * error
    with np.errstate(all="ignore"):
        if scale == "log":
            return estimate * np.exp(-margin / estimate), estimate * np.exp(margin / estimate)
        if scale == "logit":
            margin = margin / (estimate * (1 - estimate))
            centre = special.logit(estimate)
            return special.expit(centre - margin), special.expit(centre + margin)
    return estimate - margin, estimate + margin


def numbers(values: Floats, estimable: Array) -> pl.Series:
    """Return a column that is null where a value is not estimable, or not a finite number."""
    return pl.Series(np.where(estimable & np.isfinite(values), values, np.nan), nan_to_null=True)
