"""Sandwich errors for groups of people within strata, plain or corrected for small samples.

Take coordinates in which the information is the identity. A group g, which may be one person, has
a total score u and a part L of the information, its leverage. The plain covariance is the variance
of u among the n groups of each stratum, times n. It is too small, since the fit has moved towards
each group and shrunk its score.

Leaving g out moves the coefficients by (I - L)⁻¹ u: exactly in a linear model, and by one Newton
step in the others. With that in place of u, and the factor ((G - 1) / G)² for G groups, a single
stratum gives the jackknife (HC3 or CV3), and groups of equal leverage give the plain covariance.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.regressions.errors.survey import Survey
from polars_seq.regressions.errors.variance import Variance, square_root, with_freedom
from polars_seq.regressions.formulas.design import chunks

if TYPE_CHECKING:
    from polars_seq.regressions.models.fitting import Fit

_CELLS = 2**17
# A leverage below this changes a standard error by less than 0.1%.
_NEGLIGIBLE_LEVERAGE = 1e-3
_FULL_LEVERAGE = 1 - 1e-7
# In large data, a group whose leverage is surely below 0.5% is not corrected. An estimate that
# rests on such groups rests on 200 or more, so one in 10 of them gives its degrees of freedom.
_MANY_UNITS = 10_000
_LIGHT = 5e-3
_THINNING = 10
# An error that misses this share of the variance still gives 95% intervals that cover 94.4%.
_UNSEEN_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class _Batch:
    """Some groups that have equally many units."""

    units: Integers
    """Groups by their units."""
    people: Floats
    """The group's people in each of those units."""
    copies: Floats
    """How many such groups there are: a unit's people, where each is a group."""
    stratum: Integers
    run: int
    """So many of a group's units are read at a time."""

    def counting(self, times: Array) -> _Batch:
        """Return the batch with each group so many times over, which may be not at all."""
        kept = times > 0
        copies = (self.copies * times)[kept]
        return _Batch(self.units[kept], self.people[kept], copies, self.stratum[kept], self.run)

    def read(
        self, values: Callable[[Integers], Floats], multiples: Floats, *, at_once: bool = False
    ) -> Iterator[Floats]:
        """Yield multiples of the units' values, as groups by rows by directions."""
        step = self.units.shape[1] if at_once else self.run
        for start in range(0, self.units.shape[1], step):
            run = slice(start, start + step)
            found = values(self.units[:, run].ravel()) * multiples[:, run].reshape(-1, 1, 1)
            yield found.reshape(len(self.units), -1, found.shape[2])


class Sandwich:
    """The groups of a fit's people, and what their scores say about its variance."""

    def __init__(self, model: Fit, survey: Survey) -> None:
        self.model = model
        self.survey = survey
        self._present = np.flatnonzero(model.people)
        self._starts = np.arange(len(self._present))
        if survey.group is not None:
            self._present = self._present[np.argsort(survey.group[self._present], kind="stable")]
            self._starts = np.flatnonzero(np.diff(survey.group[self._present], prepend=-1))
        self._n_rows = model.information_along(model.root, self._present[:1]).shape[1]
        self._bounds = np.full(len(model.people), np.inf)
        if len(self._present) > _MANY_UNITS:
            units = np.arange(len(model.people))
            bounds = np.concatenate(
                [model.leverage_bound(units[run]) for run in chunks(len(units))]
            )
            self._bounds = bounds * model.people * model.data.person_weight
        n_strata = 1 if survey.stratum_sizes is None else len(survey.stratum_sizes)
        self._analysed = np.zeros(n_strata)
        for batch in self._batches(1):
            self._analysed += np.bincount(batch.stratum, batch.copies, n_strata)
        self._sizes = self._analysed if survey.stratum_sizes is None else survey.stratum_sizes
        self._n_groups = float(self._analysed.sum())
        self._design_freedom = self._n_groups - int(np.count_nonzero(self._analysed))

    def variance(self, rank: int, *, is_linear: bool = False) -> Variance:
        """Return the variance of a model with so many independent columns in its design."""
        root = self.model.root
        if self._design_freedom <= 0:
            return with_freedom(root, np.nan)
        meat, unseen = self._meat()
        factor = root @ square_root(meat)
        if self.survey.small_sample:
            return Variance(factor * (1 - 1 / self._sizes.sum()), partial(self._freedom, unseen))
        if self.survey.stratum is not None:  # As R's survey::svyglm().
            return with_freedom(factor, self._design_freedom + 1 - rank)
        n = float(self.model.people.sum())
        if self.survey.group is None:  # As R's sandwich::sandwich().
            return with_freedom(factor * np.sqrt(1 - 1 / n), n - rank if is_linear else np.inf)
        if is_linear:  # As R's sandwich::vcovCL().
            return with_freedom(factor * np.sqrt((n - 1) / (n - rank)), self._design_freedom)
        return with_freedom(factor, np.inf)

    def _batches(self, n_directions: int) -> Iterator[_Batch]:
        units = self._present
        sizes = np.diff(self._starts, append=len(units))
        run = max(_CELLS // (self._n_rows * n_directions), 16)
        for size in np.flatnonzero(np.bincount(sizes)):
            alike = self._starts[sizes == size]
            step = max(run // size, 1)
            for first in range(0, len(alike), step):
                members = units[alike[first : first + step, None] + np.arange(size)]
                people = self.model.people[members]
                stratum = np.zeros(len(members), dtype=np.int64)
                if self.survey.stratum is not None:
                    stratum = self.survey.stratum[members[:, 0]]
                if self.survey.group is None:
                    yield _Batch(members, np.ones(people.shape), people[:, 0], stratum, run)
                else:
                    yield _Batch(members, people, np.ones(len(members)), stratum, run)

    def _is_heavy(self, batch: _Batch) -> Array:
        return np.asarray(self._bounds[batch.units].sum(axis=1) > _LIGHT)

    def _scores(self, batch: _Batch) -> Floats:
        weight = batch.people * self.model.data.person_weight[batch.units]
        runs = batch.read(partial(self.model.scores_along, self.model.root), weight)
        return np.asarray(sum(run.sum(axis=1) for run in runs))

    def _meat(self) -> tuple[Floats, Floats]:
        """Return the total score's variance, and as rows the directions that one group fixes."""
        size = self.model.root.shape[1]
        means = np.zeros((len(self._sizes), size))
        if len(means) > 1:  # In a single stratum, the scores add up to 0.
            for batch in self._batches(size):
                share = batch.copies / self._sizes[batch.stratum]
                np.add.at(means, batch.stratum, self._scores(batch) * share[:, None])
        inflation = self._sizes / (self._sizes - 1)
        # A group of which nobody is analysed has the score 0.
        meat = (means.T * inflation * (self._sizes - self._analysed)) @ means
        unseen = [np.zeros((0, size))]
        for batch in self._batches(size):
            scores = self._scores(batch)
            if len(means) > 1:
                scores -= means[batch.stratum]
            if self.survey.small_sample and (is_heavy := self._is_heavy(batch)).any():
                matters, leverage, axes = self._leverages(batch.counting(is_heavy))
                heavy = np.flatnonzero(is_heavy)[matters]
                is_full = leverage > _FULL_LEVERAGE
                unseen.append(axes[is_full])
                # (I - AᵀA)⁻¹ = I + Aᵀ (I - AAᵀ)⁻¹ A. A direction of full leverage is taken out.
                gain = 1 / np.where(is_full, -1.0, 1 - leverage)
                along = np.einsum("gad,gd->ga", axes, scores[heavy])
                scores[heavy] += np.einsum("gad,ga->gd", axes, gain * along)
            meat += (scores.T * (batch.copies * inflation[batch.stratum])) @ scores
        return meat, np.vstack(unseen)

    def _leverages(self, batch: _Batch) -> tuple[Integers, Floats, Floats]:
        """Return the groups whose L matters, its eigenvalues, and orthogonal rows A: L = AᵀA."""
        root = self.model.root
        is_wide = batch.units.shape[1] * self._n_rows <= root.shape[1]
        multiples = np.sqrt(batch.people * self.model.data.person_weight[batch.units])
        runs = batch.read(partial(self.model.information_along, root), multiples, at_once=is_wide)
        if is_wide:  # S Sᵀ is then smaller than L = Sᵀ S, and has the same eigenvalues.
            rows = next(runs)
            products = rows @ rows.mT
        else:
            products = np.asarray(sum(run.mT @ run for run in runs))
        # No eigenvalue exceeds the Frobenius norm.
        heavy = np.flatnonzero(np.linalg.norm(products, axis=(1, 2)) > _NEGLIGIBLE_LEVERAGE)
        leverage, vectors = np.linalg.eigh(products[heavy])
        if is_wide:
            return heavy, leverage, vectors.mT @ rows[heavy]
        return heavy, leverage, vectors.mT * np.sqrt(np.maximum(leverage, 0))[:, :, None]

    def _freedom(self, unseen: Floats, gradients: Floats) -> Floats:
        """Count the groups that each estimate in effect rests on, less those spent on strata.

        By Satterthwaite's rule that is (Σ v)² / Σ v², where v is the part of the estimate's
        information that a group holds. Squaring the sampling weights in v, as a variance would,
        made 95% intervals cover 98% in simulations, since the jackknife already allows for them.
        """
        contrasts = gradients @ self.model.root
        lengths = np.linalg.norm(contrasts, axis=1)
        contrasts = contrasts / np.where(lengths > 0, lengths, 1.0)[:, None]
        information = partial(self.model.information_along, self.model.root @ contrasts.T)
        total = np.zeros(len(gradients))
        squares = np.zeros(len(gradients))
        for whole in self._batches(len(gradients)):
            times = self._is_heavy(whole) * 1.0
            light = np.flatnonzero(times == 0)
            sampled = light[::_THINNING]
            times[sampled] = len(light) / max(len(sampled), 1)
            batch = whole.counting(times)
            multiples = np.sqrt(batch.people * self.model.data.person_weight[batch.units])
            runs = batch.read(information, multiples)
            added = np.asarray(sum(np.einsum("gad,gad->gd", run, run) for run in runs))
            total += batch.copies @ added
            squares += batch.copies @ added**2
        effective = total**2 / np.where(squares > 0, squares, np.inf)
        freedom = np.maximum(effective * self._design_freedom / self._n_groups, 1.0)
        # Where one group alone fixes a direction, its score is 0 and shows no variance.
        is_unseen = ((contrasts @ unseen.T) ** 2).sum(axis=1) > _UNSEEN_SHARE
        return np.where(is_unseen, np.nan, freedom)
