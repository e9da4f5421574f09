"""Survival by cluster, from the landmark at which the sequences end."""

import datetime
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, listing, real_number
from polars_seq.core.frames import col, one_column, read_columns, schema_of
from polars_seq.core.groups import members_of
from polars_seq.core.interface.display import Displayed
from polars_seq.core.typing import AnyFrame, Array, Columns
from polars_seq.regressions.durations.kaplan_meier import Curve, log_rank_test
from polars_seq.regressions.errors.survey import Errors, ReplicateScale, SurveyColumns
from polars_seq.regressions.estimates import check_key_names, confidence_level
from polars_seq.regressions.fit_statistics import columns_holding, table_of, wald_test
from polars_seq.regressions.formulas.design import INTERCEPT
from polars_seq.regressions.formulas.parsing import Factor, Formula, parse_formula
from polars_seq.regressions.observations import Observations, Reference, observe
from polars_seq.regressions.pooling import pooled_curves, pooled_estimates, ratios
from polars_seq.regressions.regression import coefficient_table, warn_of_unestimable
from polars_seq.sequences.weights import Weights, read_weights, weight_columns
from polars_seq.stats.pooling import pooled_by, pooled_tests

MAX_CURVES = 100
_CURVE_COLUMNS = ("time", "at_risk", "events", "censored")


@dataclass(frozen=True, eq=False)
class Survival(Displayed):
    """The survival of each group from a landmark."""

    curves: pl.DataFrame
    """The Kaplan–Meier curves: the group; each ``time`` since the landmark at which someone
    leaves; the people ``at_risk``, with ``events`` and ``censored``; the share without the event
    as ``estimate``, with ``std_error, conf_low, conf_high``; and the group's ``n, weight``."""
    cox: pl.DataFrame
    """The Cox model, with the columns of `regression`, and ``hazard_ratio`` with its interval."""
    tests: pl.DataFrame
    """Whether the groups differ, laid out as by `fit_statistics`: ``log_rank``, if there are no
    sampling weights or design, and ``wald_f`` in the Cox model, given the covariates."""
    n_before_landmark: float
    """The people left out because their follow-up did not pass the landmark."""


def _pooled(results: list[Survival], arguments: Mapping[str, Any]) -> Survival:
    return Survival(
        pooled_curves([each.curves for each in results], arguments),
        pooled_estimates([each.cox for each in results], arguments),
        pooled_tests([each.tests for each in results], arguments),
        float(np.mean([each.n_before_landmark for each in results])),
    )


@pooled_by(_pooled)
def survival(
    frame: AnyFrame,
    time: str,
    *,
    event: str,
    landmark: float | str | datetime.date | None = None,
    by: str = "cluster",
    covariates: str | None = None,
    reference: Reference = None,
    errors: Errors = "small_sample",
    errors_by: str | None = None,
    strata: str | None = None,
    replicate_weights: Columns | None = None,
    replicate_scale: ReplicateScale = None,
    confidence: float = 0.95,
) -> Survival:
    """Compare the clusters' time until an event, by Kaplan–Meier curves and a Cox model.

    People have to live through a sequence to be in its cluster. So the clock starts at a landmark,
    no earlier than the sequences' end, and only those still followed then are analysed. Rows with
    a null are left out of every table. The other parameters are those of `multinomial`.

    Parameters
    ----------
    time
        When each person had the event or was last seen: a number, a duration or a date. Durations
        and dates are counted in days.
    event
        A column that is true or 1 for the event, and false or 0 for someone censored.
    landmark
        When the sequences end, on the scale of `time`: one value, or a column. It is 0 if `time`
        already counts from there.
    by
        The column whose groups are compared.
    covariates
        Further terms of the Cox model, such as ``"sex + age"``.

    Examples
    --------
    >>> people = pl.DataFrame({"cluster": [1, 2] * 3, "month": [9, 14, 15, 16, 18, 20], "died": 1})
    >>> result = people.seq.survival("month", event="died", landmark=12)
    >>> result.curves.filter(cluster=1).select("time", "estimate").rows()
    [(3.0, 0.5), (6.0, 0.0)]
    """
    from polars_seq.regressions.durations.cox import fit_cox  # statsmodels is slow to import.

    confidence = confidence_level(confidence)
    time = one_column(frame, "time", time)
    event = one_column(frame, "event", event)
    by = one_column(frame, "by", by)
    check_key_names([by], also=_CURVE_COLUMNS)
    formula = _formula(time, by, covariates)
    if event in (time, *formula.covariates):
        raise SeqError(f"{event!r} marks the event, so it cannot also be the time or a covariate.")
    followed = _since_landmark(frame, time, landmark).alias(time)
    survey = SurveyColumns(frame, errors, errors_by, strata, replicate_weights, replicate_scale)
    data = observe(
        frame.with_columns(pl.when(followed > 0).then(followed)),
        formula,
        reference,
        "gaussian",
        survey,
        also=[event, by],
    )
    Weights(data.samples["all"], "frequency").require_whole("A Cox model")
    early = _people_before(frame, followed)
    data = replace(data, family="cox", missing={"all": max(data.missing["all"] - early, 0.0)})
    has_event = _events(data, event)
    codes, labels = data.subgroups([by])
    if labels.height > MAX_CURVES:
        raise SeqError(f"{by!r} has over {MAX_CURVES} groups. Merge values, as with cut().")
    members = members_of(codes, labels.height)
    curves = pl.concat(
        label.join(
            Curve(data, has_event, units).estimates().table(confidence, "log"),
            how="cross",
            maintain_order="right",
        )
        for label, units in zip(labels.iter_slices(1), members, strict=True)
    )
    fitted = fit_cox(data, has_event, data.samples["all"])
    cox = coefficient_table("all", fitted, confidence).filter(pl.col("term") != INTERCEPT)
    warn_of_unestimable(cox, {"all": fitted})
    tests = [log_rank_test(data, has_event, members, by)] if fitted.is_model_based else []
    tests.append(wald_test(fitted, by, columns_holding(fitted, formula.terms[1])))
    return Survival(
        curves.with_columns(pl.col("conf_high").clip(upper_bound=1.0)).drop("estimable"),
        cox.with_columns(outcome=pl.lit(event), **ratios("hazard_ratio")),
        table_of(tests),
        early,
    )


def _formula(time: str, by: str, covariates: str | None) -> Formula:
    """Return the model of the time on an intercept, the groups, and the covariates."""
    group = Factor(by, "C")
    given = Formula(None, ()) if covariates is None else parse_formula(covariates)
    if given.outcome is not None or time in (by, *given.covariates):
        raise SeqError(f"covariates holds only terms, such as 'sex + age', and not {time!r}.")
    terms = [tuple(group if each.column == by else each for each in term) for term in given.terms]
    return Formula(Factor(time), tuple(dict.fromkeys([(), (group,), *terms])))


def _since_landmark(frame: AnyFrame, time: str, landmark: object) -> pl.Expr:
    if landmark is None:
        raise SeqError(
            "Say when the sequences end, as in landmark=60: time before then would count as "
            f"survival that a cluster brought about. Pass landmark=0 if {time!r} starts there."
        )
    schema = schema_of(frame)
    end, end_is_date = _on_a_scale(col(time), schema[time], time)
    if isinstance(landmark, str):
        name = one_column(frame, "landmark", landmark)
        start, start_is_date = _on_a_scale(col(name), schema[name], name)
    elif isinstance(landmark, datetime.date):
        start, start_is_date = _on_a_scale(pl.lit(landmark), pl.Date(), "landmark")
    else:
        start = pl.lit(real_number("landmark", landmark, minimum=-math.inf))
        start_is_date = False
    if end_is_date != start_is_date:
        raise SeqError(f"Either both {time!r} and landmark={landmark!r} are dates, or neither.")
    followed = (end - start).fill_nan(None)
    if not frame.lazy().select((followed > 0).any()).collect().item():
        raise SeqError(
            f"Nobody's {time!r} is later than landmark={landmark!r}. Give both in the same unit."
        )
    return followed


def _on_a_scale(values: pl.Expr, dtype: pl.DataType, name: str) -> tuple[pl.Expr, bool]:
    """Return times as numbers, in days unless they are numbers, and whether they are dates."""
    if dtype in (pl.Date, pl.Datetime):
        return values.dt.epoch("ms") / 86_400_000, True
    if dtype == pl.Duration:
        return values.dt.total_milliseconds() / 86_400_000, False
    if not dtype.is_numeric():
        raise SeqError(f"{name!r} has type {dtype}. Cast it to numbers, durations or dates.")
    return values.cast(pl.Float64), False


def _people_before(frame: AnyFrame, followed: pl.Expr) -> float:
    weights = weight_columns(frame)
    early = frame.lazy().filter(followed <= 0)
    table = read_columns(early, [followed.meta.output_name(), *weights])
    counted = table.filter(*(pl.col(name) > 0 for name in weights)) if weights else table
    return float(np.sort(read_weights(counted).people).sum())


def _events(data: Observations, name: str) -> Array:
    column = data.others[name]
    levels = column.levels
    is_number = levels.dtype.is_numeric() or levels.dtype == pl.Boolean
    if not (is_number and set(levels.cast(pl.Float64)) <= {0.0, 1.0}):
        raise SeqError(
            f"event={name!r} must be true or 1 for the event, and false or 0 for someone "
            f"censored, but it has {listing(levels)}. Compare it with the event's value first."
        )
    has_event: Array = levels.cast(pl.Float64).to_numpy()[column.codes] == 1
    if not has_event.any():
        raise SeqError(f"Nobody has the event {name!r} after the landmark.")
    return has_event
