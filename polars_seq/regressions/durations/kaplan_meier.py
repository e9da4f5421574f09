"""Kaplan–Meier curves with their errors, and the log-rank test."""

import numpy as np
import polars as pl
from scipy import stats

from polars_seq.core.groups import distinct_tuples
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.regressions.errors.variance import replicate_deviations
from polars_seq.regressions.estimates import Estimates
from polars_seq.regressions.fit_statistics import Row
from polars_seq.regressions.observations import Observations


class Curve:
    """The survival of some units, at each time at which one of them leaves."""

    def __init__(self, data: Observations, event: Array, units: Integers) -> None:
        self.data = data
        self.units = units
        self.event = event[units]
        self.people = data.samples["all"][units]
        self.person_weight = data.person_weight[units]
        self.weight = self.people * self.person_weight
        self.times, self.place = np.unique(data.response[units], return_inverse=True)

    def estimates(self) -> Estimates:
        """Return the curve, under the keys ``time, at_risk, events, censored``."""
        at_risk, events = self._counts(self.people)
        censored = np.bincount(self.place, self.people * ~self.event)
        keys = {"time": self.times, "at_risk": at_risk, "events": events, "censored": censored}
        survival = self._survival(self.weight)
        error, freedom = self._errors(survival)
        return Estimates(
            pl.DataFrame(keys),
            survival,
            np.where((survival > 0) & (freedom > 0), error, np.nan),
            np.full(len(survival), freedom if freedom > 0 else np.nan),
            np.ones(len(survival), dtype=np.bool_),
            float(self.people.sum()),
            float(self.weight.sum()),
            self.data.missing["all"],
        )

    def _counts(self, weight: Floats) -> tuple[Floats, Floats]:
        """Return the weight at risk, and that of the events, at each time."""
        return risk_and_events(self.place, self.event, weight, len(self.times))

    def _survival(self, weight: Floats) -> Floats:
        at_risk, events = self._counts(weight)
        return np.asarray(np.cumprod(1 - events / np.where(at_risk > 0, at_risk, 1.0)))

    def _errors(self, survival: Floats) -> tuple[Floats, float]:
        survey = self.data.survey
        if survey.replicates is not None:
            repeated = [self._survival(each[self.units]) for each in survey.replicates.weights]
            deviations = replicate_deviations(survival, np.array(repeated), survey)
            return np.linalg.norm(deviations, axis=1), survey.replicates.freedom
        at_risk, events = self._counts(self.weight)
        per_survivor = 1 / np.where(at_risk > events, at_risk - events, np.inf)
        greenwood = np.cumsum(events / at_risk * per_survivor)
        if self.data.kind != "sampling" and not survey.is_complex:
            return survival * np.sqrt(greenwood), np.inf
        variance, freedom = self._design_variance(greenwood, per_survivor)
        return survival * np.sqrt(np.maximum(variance, 0)), freedom

    def _design_variance(self, greenwood: Floats, per_survivor: Floats) -> tuple[Floats, float]:
        """Return the sandwich variance of the log survival, as in `errors.sandwich`.

        A person's influence on it is their weight times Greenwood's sum while they are at risk.
        It then stays as it is, less 1 / (the survivors' weight) if they had the event.
        """
        survey = self.data.survey
        stratum = np.zeros(len(self.units), dtype=np.int64)
        if survey.stratum is not None:
            stratum = survey.stratum[self.units]
        if survey.group is None:
            group = np.arange(len(self.units))
            copies = self.people
        else:
            group = distinct_tuples([survey.group[self.units]])[0]
            copies = np.ones(len(self.units))
        weight = self.weight / copies
        share = np.bincount(group, weight)[group] / self.weight.sum()
        n_groups = float(self.people.sum() if survey.group is None else group.max() + 1)
        sizes = np.array([n_groups]) if survey.stratum_sizes is None else survey.stratum_sizes
        design_freedom = n_groups - len(np.unique(stratum))
        if design_freedom <= 0 and (survey.stratum is None or n_groups == 1):
            return np.full(len(self.times), np.nan), np.nan
        inflation = (sizes / (sizes - 1))[stratum]
        freedom = np.inf
        if survey.small_sample:  # A group's leverage is its share of the weight.
            weight = weight * (1 - 1 / n_groups) / (1 - share)
            effective = self.weight.sum() / (self.weight @ share)
            freedom = max(effective * design_freedom / n_groups, 1.0)
        elif not survey.is_complex:  # As R's survfit().
            inflation = np.ones(len(stratum))
        final = greenwood[self.place] - self.event * per_survivor[self.place]
        squares = self._squared_totals(group, weight, copies * inflation, final, greenwood)
        multiples = inflation / sizes[stratum]
        means = self._squared_totals(stratum, weight * copies, multiples, final, greenwood)
        return squares - means, freedom

    def _squared_totals(
        self, group: Integers, weight: Floats, multiples: Floats, final: Floats, greenwood: Floats
    ) -> Floats:
        """Add up a multiple of each group's squared influence, at every time.

        That is (F + cA)², with F from those who have left, A the weight of the others, and c
        Greenwood's sum. Each exit changes F², FA and A² of one group, so one pass is enough.
        """
        exits = pl.DataFrame(
            {"group": group, "place": self.place, "weight": weight, "final": weight * final}
        ).with_columns(multiple=multiples)
        left = pl.col("final").cum_sum().over("group")
        staying = pl.col("weight").cum_sum(reverse=True).over("group")
        exits = exits.sort("place", maintain_order=True).with_columns(left=left, staying=staying)
        place, multiple = (exits[name].to_numpy() for name in ("place", "multiple"))
        left_after, staying_before = (exits[name].to_numpy() for name in ("left", "staying"))
        left_before = left_after - exits["final"].to_numpy()
        staying_after = staying_before - exits["weight"].to_numpy()

        def changes(before: Floats, after: Floats) -> Floats:
            return np.asarray(np.bincount(place, multiple * (after - before)), float)

        left_squared = np.cumsum(changes(left_before**2, left_after**2))
        crossed = np.cumsum(changes(left_before * staying_before, left_after * staying_after))
        # It ends at 0, and adding from there spares it the rounding of the early, large values.
        later = changes(staying_after**2, staying_before**2)[:0:-1]
        staying_squared = np.append(np.cumsum(later)[::-1], 0.0)
        return np.asarray(left_squared + 2 * greenwood * crossed + greenwood**2 * staying_squared)


def risk_and_events(
    place: Integers, event: Array, weight: Floats, n_times: int
) -> tuple[Floats, Floats]:
    """Return the weight at risk and that of the events at each time, given each unit's last."""
    at_risk = np.cumsum(np.bincount(place, weight, n_times)[::-1])[::-1]
    return at_risk.astype(np.float64), np.bincount(place, weight * event, n_times).astype(
        np.float64
    )


def log_rank_test(data: Observations, event: Array, members: list[Integers], term: str) -> Row:
    """Compare each group's events with those expected, by their hypergeometric variance."""
    times, place = np.unique(data.response, return_inverse=True)
    people = data.samples["all"]
    counts = [
        risk_and_events(place[each], event[each], people[each], len(times)) for each in members
    ]
    at_risk, events = (np.array(part) for part in zip(*counts, strict=True))
    n = at_risk.sum(axis=0)
    d = events.sum(axis=0)
    shares = at_risk / n
    spread = d * (n - d) / np.maximum(n - 1, 1)
    excess = (events - shares * d).sum(axis=1)
    covariance = np.diag(shares @ spread) - (shares * spread) @ shares.T
    solution, _, rank, _ = np.linalg.lstsq(covariance, excess, rcond=1e-10)
    value = float(excess @ solution)
    found: Row = {"value": value, "df": float(rank), "p_value": stats.chi2.sf(value, rank)}
    return {"statistic": "log_rank", "term": term} | found
