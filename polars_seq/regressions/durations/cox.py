"""The weighted Cox model, with Efron's rule for tied times.

statsmodels maximises the likelihood, which is given here because its PHReg takes no weights. At a
time with d events of mean weight m, the k-th of them (from 0) has the risk set S - (k / d) D, where
S adds up weight × exp(x·b) over those at risk, and D over those with the event.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from statsmodels.base.model import LikelihoodModel

from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.regressions.formulas.design import span_of
from polars_seq.regressions.models.fitting import Fit
from polars_seq.regressions.models.logit import NO_INFORMATION, NOT_CONVERGED, QUIET
from polars_seq.regressions.observations import Observations
from polars_seq.stats.design_effects import squared_lengths

MAX_EVENTS = 50_000_000
# A direction that keeps less than this share of its information at 0 is running off to infinity.
_VANISHED = 1e-6


@dataclass(frozen=True, eq=False)
class Risk:
    """The partial likelihood at some coefficients, and each unit's part in it."""

    log_likelihood: float
    score: Floats
    information: Floats
    expected: Floats
    """The events that the model expects of one of each unit's people."""
    event_means: Floats
    """Times by directions: the mean covariates of those at risk."""
    exposed_means: Floats
    """Those means, averaged by the hazard up to each time: if censored, then if it is an event."""


class PartialLikelihood(LikelihoodModel):  # type: ignore[misc]
    """The likelihood for each unit of the events' weight, in the directions of `white`'s rows."""

    def __init__(self, data: Observations, event: Array, people: Floats, white: Floats) -> None:
        super().__init__(event[:1], np.ones((1, len(white))), hasconst=False)
        self.white = white
        self.pattern = data.pattern
        self.event = event
        self.weight = people * data.person_weight
        # A replicate changes people's weights, but not how many of them share a time.
        persons = data.samples["all"] * (people > 0)
        times = np.unique(data.response[event & (people > 0)])
        # A unit's place is that of the last event at which it is at risk, or 0 before the first.
        self.place = np.searchsorted(times, data.response, side="right")
        self.total = float(self.weight @ event)
        self.weight /= self.total
        self.n_places = len(times) + 1
        self.events = self._by_place(self.weight * event)
        ties = self._by_place(persons * event).astype(np.int64)
        if ties.sum() > MAX_EVENTS:
            raise SeqError(f"There are over {MAX_EVENTS:,} events. Analyse a sample of the people.")
        self.tie_place = np.repeat(np.arange(self.n_places), ties)
        before = np.arange(len(self.tie_place)) - (np.cumsum(ties) - ties)[self.tie_place]
        self.tie_share = before / ties[self.tie_place]
        self.tie_weight = self.events[self.tie_place] / ties[self.tie_place]
        self._latest: dict[bytes, Risk] = {}

    def loglike(self, params: Floats) -> float:
        value = self.at(params).log_likelihood
        return value if np.isfinite(value) else -np.inf

    def score(self, params: Floats) -> Floats:
        return self.at(params).score

    def hessian(self, params: Floats) -> Floats:
        return -self.at(params).information

    def at(self, params: Floats) -> Risk:
        key = params.tobytes()
        if key not in self._latest:
            self._latest = {key: self._risk(params)}
        return self._latest[key]

    def _by_place(self, values: Floats) -> Floats:
        return np.bincount(self.place, values, self.n_places).astype(np.float64)

    def _covariates_by_place(self, values: Floats) -> Floats:
        shape = (self.n_places, self.white.shape[1])
        return np.asarray(
            sparse.coo_array((values, (self.place, self.pattern)), shape) @ self.white.T
        )

    def _risk(self, params: Floats) -> Risk:
        linear = (params @ self.white)[self.pattern]
        linear -= linear.max()
        relative = np.exp(linear)
        risk = self.weight * relative
        at_risk = np.cumsum(self._by_place(risk)[::-1])[::-1]
        risk_sums = np.cumsum(self._covariates_by_place(risk)[::-1], axis=0)[::-1]
        event_sums = self._covariates_by_place(risk * self.event)
        tied = self._by_place(risk * self.event)[self.tie_place]
        sets = at_risk[self.tie_place] - self.tie_share * tied

        def over_ties(shares: int, inverses: int) -> Floats:
            """Return Σ m (k / d)^shares / (risk set)^inverses for each time, as a column."""
            terms = self.tie_weight * self.tie_share**shares / sets**inverses
            return np.asarray(np.bincount(self.tie_place, terms, self.n_places)[:, None], float)

        hazard = over_ties(0, 1)
        spared = over_ties(1, 1)  # Those with the event are not at risk for all of the tied ones.
        mean_hazard = over_ties(0, 2) * risk_sums - over_ties(1, 2) * event_sums
        mean_spared = over_ties(1, 2) * risk_sums - over_ties(2, 2) * event_sums
        exposure = np.cumsum(hazard, axis=0) - np.stack([0 * spared, spared])
        exposed = np.cumsum(mean_hazard, axis=0) - np.stack([0 * mean_spared, mean_spared])
        expected = relative * exposure[self.event.astype(np.int64), self.place, 0]
        n_patterns = self.white.shape[1]
        observed = np.bincount(self.pattern, self.weight * self.event, n_patterns)
        predicted = np.bincount(self.pattern, self.weight * expected, n_patterns)
        squared_means = mean_hazard.T @ risk_sums - mean_spared.T @ event_sums
        events = np.where(self.events > 0, self.events, 1.0)[:, None]
        return Risk(
            float((self.weight * self.event) @ linear - self.tie_weight @ np.log(sets)),
            self.white @ (observed - predicted),
            (self.white * predicted) @ self.white.T - squared_means,
            expected,
            (hazard * risk_sums - spared * event_sums) / events,
            exposed / np.where(exposure > 0, exposure, 1.0),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class CoxFit(Fit):
    """A Cox model. Its intercept is among the `separated` directions, since nothing fixes it."""

    event: Array
    place: Integers
    risk: Risk
    """In the whitened directions."""

    def refit(self, people: Floats) -> Fit:
        return fit_cox(self.data, self.event, people)

    def scores_along(self, directions: Floats, units: Integers) -> Floats:
        """It is the event's gap to the risk set's mean, less the gaps that the model expects."""
        white, exposed_means = self._white_and_means(units)
        observed = (white - self.risk.event_means[self.place[units]]) * self.event[units, None]
        expected = (white - exposed_means) * self.risk.expected[units, None]
        return np.asarray((observed - expected) @ self._whitened(directions))[:, None]

    def information_along(self, directions: Floats, units: Integers) -> Floats:
        """This takes the risk set's mean as constant over a person's own time at risk."""
        white, exposed_means = self._white_and_means(units)
        gaps = (white - exposed_means) * np.sqrt(self.risk.expected[units, None])
        return np.asarray(gaps @ self._whitened(directions))[:, None]

    def leverage_bound(self, units: Integers) -> Floats:
        return squared_lengths(self.information_along(self.root, units)[:, 0])

    def _white_and_means(self, units: Integers) -> tuple[Floats, Floats]:
        white = self._rows(units).T @ self.span.whitening
        return white, self.risk.exposed_means[self.event[units].astype(np.int64), self.place[units]]

    def _whitened(self, directions: Floats) -> Floats:
        scale = self.span.scale[:, None]
        return np.asarray(np.linalg.lstsq(self.span.whitening * scale, directions * scale)[0])


def fit_cox(data: Observations, event: Array, people: Floats) -> Fit:
    """Fit the model of the times in `data.response`, which end in an `event` or are censored."""
    weight = people * data.person_weight
    shares = np.bincount(data.pattern, weight / (weight.sum() or 1.0), data.matrix.shape[1])
    span = span_of(data.matrix, shares.astype(np.float64))
    white = span.whitening.T @ data.matrix
    rank = len(white)
    if not (weight @ event):
        nothing = np.zeros((1, len(data.matrix)))
        return Fit(data, people, span, nothing, np.zeros((rank, rank)), np.eye(rank))
    likelihood = PartialLikelihood(data, event, people, white)
    strength, directions = np.linalg.eigh(likelihood.at(np.zeros(rank)).information)
    known = strength > NO_INFORMATION
    basis = directions[:, known] / np.sqrt(strength[known])
    found = np.zeros(rank)
    if known.any():
        found = basis @ _maximum(PartialLikelihood(data, event, people, basis.T @ white))
    risk = likelihood.at(found)
    strength, turned = np.linalg.eigh(basis.T @ risk.information @ basis)
    finite = strength > _VANISHED
    root = basis @ turned[:, finite] / np.sqrt(strength[finite])
    return CoxFit(
        data,
        people,
        span,
        (span.whitening @ found)[None],
        root @ root.T / likelihood.total,
        np.hstack([directions[:, ~known], basis @ turned[:, ~finite]]),
        event=event,
        place=likelihood.place,
        risk=risk,
    )


def _maximum(likelihood: PartialLikelihood) -> Floats:
    """Return the maximum or, if it lies at infinity, a point where the likelihood is flat."""
    start = np.zeros(len(likelihood.white))
    with np.errstate(all="ignore"):
        result = likelihood.fit(
            start, "minimize", 200, min_method="trust-exact", gtol=1e-10, **QUIET
        )
        found = np.asarray(result.params)
        if not np.abs(likelihood.score(found)).max() < 1e-6:
            raise SeqError(NOT_CONVERGED)
    return found
