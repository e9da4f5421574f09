"""The share of the discrepancy that each term of a linear model adds to the others."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.discrepancies.permuting import (
    BATCH,
    Correction,
    p_values,
    people_square,
    tested_people,
)
from polars_seq.matrices.view import View
from polars_seq.regressions.formulas.design import Design, span_of
from polars_seq.regressions.formulas.parsing import Term
from polars_seq.stats.cases import Cases
from polars_seq.stats.design_effects import (
    are_unequal,
    centred,
    design_effect,
    effective_axes,
    principal_coordinates,
    squared_lengths,
)
from polars_seq.stats.f_ratios import f_ratio, quotient
from polars_seq.stats.pair_sums import total_sums

# A direction with a smaller singular value follows from the others; this is R's rank tolerance.
_COLLINEAR = 1e-7
_SINGULAR = 1e-12  # The rank tolerance of the directions' products, among the people of a test.
_VECTORS_IN_A_BATCH = 256
_PANEL_ROWS = 256


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A design without its intercept, as orthonormal directions.

    With X the centred directions, W the weights and D the distances, they explain the sum of
    squares trace((X W Xᵀ)⁻¹ X W (-D / 2) W Xᵀ) (McArdle and Anderson 2001).
    """

    coordinates: Floats
    """Directions by units."""
    reduced: list[Floats]
    """For each term, the directions that remain without it; last, none, for the whole model."""

    @classmethod
    def of(cls, design: Design, terms: list[Term], matrix: Floats, weight: Floats) -> LinearModel:
        share = weight / weight.sum()
        span = span_of(matrix, share)
        white = span.whitening.T @ matrix
        columns = (white * share) @ matrix.T / span.scale
        beyond_intercept = np.linalg.svd(columns[:, :1])[0][:, 1:].T
        columns = beyond_intercept @ columns
        reduced = []
        for term in terms:
            others = [column.term != term for column in design.columns]
            directions, strength, _ = np.linalg.svd(columns[:, others], full_matrices=False)
            reduced.append(directions[:, strength > _COLLINEAR])
        return cls(beyond_intercept @ white, [*reduced, np.zeros((len(columns), 0))])

    @property
    def degrees_of_freedom(self) -> Integers:
        return np.array([len(self.coordinates) - each.shape[1] for each in self.reduced])

    def statistics(self, gower: Floats, inner: Floats, total: Floats, weight: float) -> Floats:
        """Return F and R² by terms, from the directions' products or from a stack of them."""

        def explained(directions: Floats) -> Floats:
            inverse = np.linalg.pinv(directions.T @ inner @ directions, _SINGULAR, hermitian=True)
            return np.asarray((inverse * (directions.T @ gower @ directions)).sum(axis=(-2, -1)))

        rank = len(self.coordinates)
        df = self.degrees_of_freedom
        whole = explained(np.eye(rank))[..., None]
        added = whole - np.stack([explained(each) for each in self.reduced], axis=-1)
        added = np.where(df > 0, added, np.nan)
        pseudo_f = f_ratio(added, df, total - whole, weight - rank - 1)
        return np.stack([pseudo_f, quotient(added, total)])

    def observed(self, view: View, weight: Floats, *, squared: bool) -> Floats:
        """Return F and R² by terms, in one pass."""
        distinct, sequence, _ = view.distinct()
        weighted = self.coordinates * weight
        vectors = np.array([np.bincount(sequence, each) for each in [weight, *weighted]], float)
        form = vectors @ total_sums(distinct, vectors, squared=squared)
        size = float(weight.sum())
        # The directions are centred, which does the double centring of the distances.
        inner = weighted @ self.coordinates.T
        return self.statistics(-form[1:, 1:] / 2, inner, form[0, 0] / (2 * size), size)

    def p_values(
        self, cases: Cases, distance: str, *, squared: bool, permutations: int, seed: int
    ) -> Floats:
        """Test each term's F, by permuting whole rows of covariates, with their weights."""
        if not permutations:
            return np.full(len(self.reduced), np.nan)
        unit, weight = tested_people(cases, seed)
        size = len(weight)
        coordinates = self.coordinates[:, unit]
        coordinates -= (coordinates @ weight / size)[:, None]
        vectors = coordinates * weight
        inner = vectors @ coordinates.T
        room = settings().memory_limit // (128 * settings().threads * size)
        batch = max(1, min(_VECTORS_IN_A_BATCH, room) // max(len(coordinates), 1))
        view = cases.views[distance]
        square = people_square(view, unit)
        correction = None
        if are_unequal(weight):
            points = principal_coordinates(view.subset(unit), squared=squared)
            correction = self._correction(points, coordinates, inner, weight)
            batch = min(batch, BATCH)
        fixed_total = _upper_forms(square, weight[None, None], squared)[:, 0] / size

        def ratios(orders: Integers) -> Floats:
            upper = _upper_forms(square, vectors[:, orders].swapaxes(0, 1), squared)
            total = fixed_total
            if correction:  # Other weights beside the sequences give another total.
                total = _upper_forms(square, weight[orders][:, None], squared)[:, 0] / size
            return np.asarray(self.statistics(-(upper + upper.mT) / 2, inner, total, size)[0])

        return p_values(ratios, size, correction, permutations=permutations, seed=seed, batch=batch)

    def _correction(
        self, points: Floats, coordinates: Floats, inner: Floats, weight: Floats
    ) -> Correction:
        """Return each term's correction for weights, from the residuals of the other terms."""

        def orthonormal(directions: Floats) -> Floats:
            values, vectors = np.linalg.eigh(directions.T @ inner @ directions)
            kept = values > _SINGULAR * values.max(initial=0)
            return np.asarray(coordinates.T @ directions @ vectors[:, kept] / np.sqrt(values[kept]))

        whole = squared_lengths(orthonormal(np.eye(len(inner))))
        others = [orthonormal(directions) for directions in self.reduced]

        def correction(orders: Integers) -> tuple[Floats, Floats]:
            moved = centred(points[orders.argsort()], weight)
            effects = []
            axes = []
            for basis in others:
                residuals = moved - basis @ ((basis.T * weight) @ moved)
                effects.append(design_effect(residuals, weight, whole - squared_lengths(basis)))
                axes.append(effective_axes(residuals, weight))
            return np.column_stack(effects), np.column_stack(axes) * self.degrees_of_freedom

        return correction


def _upper_forms(square: Block, vectors: Array, squared: bool) -> Floats:
    """Return U D Uᵀ over the pairs above the diagonal, for each U of a stack."""
    n_draws, rank, size = vectors.shape
    flat = vectors.reshape(n_draws * rank, size)
    forms = np.zeros((n_draws, rank, rank))
    room = settings().memory_limit // (64 * settings().threads * size)
    step = max(1, min(_PANEL_ROWS, room))
    for start in range(0, size, step):
        distances = square[start : start + step, start:].astype(np.float64)
        height = len(distances)
        distances[:, :height] = np.triu(distances[:, :height])
        if squared:
            distances *= distances
        products = (flat[:, start:] @ distances.T).reshape(n_draws, rank, height)
        forms += vectors[..., start : start + height] @ products.mT
    return forms
