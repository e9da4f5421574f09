"""FANNY: fuzzy clusters from all the distances (Kaufman and Rousseeuw 1990).

With memberships u, weights w, v = w uᵐ and V = Σᵢ vᵢ in each cluster, it minimises the sum over
the clusters of Σᵢⱼ vᵢ vⱼ dᵢⱼ / (2V). Its slope in vᵢ is aᵢ = Σⱼ vⱼ dᵢⱼ / V - Σⱼₗ vⱼ vₗ dⱼₗ / (2V²),
which acts as the distance to the cluster. A step sets everyone's memberships from a, at once.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from polars_seq.clustering.around_medoids.pam import local_optima
from polars_seq.clustering.around_medoids.search import spread_medoids
from polars_seq.clustering.labels import check_k
from polars_seq.clustering.soft.columns import add_soft_clusters, numbered_names, stem_of
from polars_seq.clustering.soft.shares import (
    MOST_EXACT,
    USUAL_SAMPLE,
    check_exponent,
    shares_from,
    with_noise,
)
from polars_seq.core.arguments import random_generator
from polars_seq.core.columns.adding import check_free
from polars_seq.core.errors import SeqError, warn, whole_number
from polars_seq.core.jit import kernel_reordering
from polars_seq.core.ties import first_least
from polars_seq.core.typing import Array, Block, Floats, Frame, Integers
from polars_seq.matrices.tasks import run_tasks, stop_if_abandoned
from polars_seq.matrices.view import View, map_rectangle
from polars_seq.stats.cases import Cases, load_cases
from polars_seq.stats.pair_sums import panel_products

# No membership moves by more than this: when starts are compared, and in the end.
_ROUGH = 3e-3
_CONVERGED = 1e-8
_MOST_STEPS = 1000
_REMEMBERED_STEPS = 5
_HALVINGS = 20
_ROUNDING = 1e-13
# Keeps each cluster's V above 0, and slow subnormal numbers out of the products.
_LEAST_POWER = 1e-150
_CELLS_PER_TASK = 16_000_000


def fanny(
    frame: Frame,
    k: int,
    *,
    m: float = 1.5,
    distance: str | None = None,
    name: str = "cluster",
    prefix: str = "",
    starts: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Frame:
    """Add fuzzy clusters: ``membership_1`` to ``membership_k``, and the cluster of the highest.

    A person's memberships add up to 1. Clusters are numbered by decreasing weighted size. A
    warning says if two of them coincide, as they do when `m` or k is too large for the data.

    Parameters
    ----------
    m
        The fuzziness, from 1.01 (almost a partition) to 10. R's 2 is too much for most sequences.
    starts
        How many starts to take the best of: half from PAM's medoids, half from random ones. By
        default k, but from 4 to 12. More can help where k is large.
    sample
        Find the clusters among this many people, and give everyone memberships in those. By
        default all are used up to 20,000 distinct sequences, and else 2,000, with a warning.

    Examples
    --------
    >>> ps.datasets.careers(60, periods=24).seq.om().seq.fanny(2).columns[-3:]
    ['cluster', 'membership_1', 'membership_2']
    """
    m = check_exponent(m)
    stem = stem_of(prefix)
    check_free(frame, [name], overwrite=overwrite)
    cases = load_cases(frame, distance)
    k = check_k(k, cases.weight)
    check_free(frame, numbered_names(stem, k), overwrite=overwrite, naming="prefix=")
    starts = whole_number("starts", min(max(k, 4), 12) if starts is None else starts)
    fitted = _fitted_cases(cases, k, sample, seed)
    search = _Search(fitted.view, fitted.weight, m)
    point = search.best(k, starts, seed)
    shares = point.following
    if len(fitted) < len(cases):
        shares = _extended(point, cases.view, fitted.origin, m)
    return add_soft_clusters(frame, cases, shares, k, name, stem, overwrite=overwrite)


def _fitted_cases(cases: Cases, k: int, sample: int | None, seed: int) -> Cases:
    n_distinct = np.count_nonzero(cases.weight)
    if sample is None and n_distinct > MOST_EXACT:
        sample = max(USUAL_SAMPLE, 100 * k)
        warn(
            f"With {n_distinct:,} distinct sequences, fanny() finds the clusters among {sample:,} "
            "people, and gives everyone memberships in those. Set their number with sample=."
        )
    fitted = cases.sample(sample, seed)
    if len(fitted) < k:
        raise SeqError(f"The sample has fewer than k={k} distinct sequences. Raise sample=.")
    return fitted


@dataclass(frozen=True)
class _Point:
    """Memberships, as clusters by units, and what follows from them."""

    shares: Floats
    objective: float
    profiles: Floats
    """v / V."""
    means: Floats
    """Σⱼ vⱼ dᵢⱼ / V."""
    spreads: Floats
    """Σⱼₗ vⱼ vₗ dⱼₗ / (2V²)."""
    following: Floats
    """The memberships after a plain step."""

    @property
    def move(self) -> Floats:
        return self.following - self.shares


class _Search:
    """The steps of FANNY on one view."""

    def __init__(self, view: View, weight: Floats, m: float) -> None:
        view.require_passes(1, "FANNY")
        self._view = view
        self._square = view.square()
        self._weight = weight / weight.sum()
        self._m = m
        self._is_settling = False

    def best(self, k: int, starts: int, seed: int) -> _Point:
        """Follow every start until it has nearly settled, and the best one to its end."""
        # PAM's medoids are usually near the best end, but many of its starts give the same ones.
        (crisp,) = local_optima(
            self._view, self._weight, [k], starts=starts - starts // 2, seed=seed
        )
        generator = random_generator(seed)
        medoids = [np.array(each) for each in dict.fromkeys(tuple(end.medoids) for end in crisp)]
        medoids += [
            spread_medoids(self._view, self._weight, k, generator) for _ in range(starts // 2)
        ]
        points = [self.descend(self._around(each), _ROUGH) for each in medoids]
        best = points[first_least(np.array([each.objective for each in points]))]
        self._is_settling = True
        best = self.descend(self.at(best.shares), _CONVERGED)
        if (move := np.abs(best.move).max()) > _ROUGH / 100:
            warn(
                f"fanny() has not converged: memberships still move by {move:.1g} a step. Choose "
                "a smaller k, or an m nearer to 1."
            )
            return replace(best, following=best.shares)  # The step that is left may overshoot.
        return best

    def _around(self, medoids: Integers) -> _Point:
        return self.at(shares_from(with_noise(self._square[medoids], None), self._m))

    def at(self, shares: Floats, near: _Point | None = None) -> _Point:
        """Evaluate memberships, in one pass over the matrix.

        The change from a point `near` them needs only float32, which is three times as quick: its
        rounding errors shrink with the steps.
        """
        stop_if_abandoned()
        powers = np.maximum(shares**self._m * self._weight, _LEAST_POWER)
        sizes = powers.sum(axis=1)
        profiles = powers / sizes[:, None]
        if near is None:
            means = self._over_rows(partial(panel_products, profiles, False, 0))
        else:
            change = (profiles - near.profiles).astype(np.float32)
            means = near.means + self._over_rows(partial(_rough_products, change))
        spreads = (profiles * means).sum(axis=1) / 2
        slopes = means - spreads[:, None]
        if self._is_settling:
            # Of several negative a, the least is a jump that helps a start but may lead uphill.
            # The least slope in u itself, a uᵐ⁻¹, always leads down.
            negative = slopes < 0
            slopes[negative] *= shares[negative] ** (self._m - 1)
        following = shares_from(slopes, self._m)
        return _Point(shares, float(sizes @ spreads), profiles, means, spreads, following)

    def _over_rows(self, products: Callable[[Block], Array]) -> Floats:
        n = len(self._square)
        height = max(1, _CELLS_PER_TASK // n)
        tasks = [partial(products, self._square[top : top + height]) for top in range(0, n, height)]
        panels = run_tasks(tasks, "FANNY") if len(tasks) > 1 else [tasks[0]()]
        return np.ascontiguousarray(np.vstack(panels).T)

    def descend(self, point: _Point, tolerance: float) -> _Point:
        """Take steps, each of which lowers the objective, until the memberships settle."""
        recent = deque([point], maxlen=_REMEMBERED_STEPS + 1)
        for _ in range(_MOST_STEPS):
            if np.abs(point.move).max() < tolerance:
                break
            ceiling = point.objective * (1 + _ROUNDING)
            after = self.at(_extrapolated(list(recent)), point) if len(recent) > 1 else None
            if after is None or after.objective > ceiling:
                recent = deque([point], maxlen=recent.maxlen)
                after = self._plain_step(point, ceiling)
            if after is None:
                break
            point = after
            recent.append(point)
        return point

    def _plain_step(self, point: _Point, ceiling: float) -> _Point | None:
        """Where distances are not Euclidean, a whole step may overshoot."""
        for halving in range(_HALVINGS):
            after = self.at(np.maximum(point.shares + point.move / 2**halving, 0), point)
            if after.objective <= ceiling:
                return after
        return None


@kernel_reordering
def _rough_products(vectors: Block, block: Block) -> Block:
    products = np.empty((len(block), len(vectors)), dtype=np.float32)
    for i in range(len(block)):
        for v in range(len(vectors)):
            total = np.float32(0)
            for j in range(block.shape[1]):
                total += vectors[v, j] * block[i, j]
            products[i, v] = total
    return products


def _extrapolated(points: list[_Point]) -> Floats:
    """Mix the last steps so that their moves cancel most nearly: Anderson's acceleration."""
    moves = np.array([each.move.ravel() for each in points])
    ends = np.array([each.following.ravel() for each in points])
    changes = moves[:-1] - moves[-1]
    mixture = np.linalg.lstsq(changes @ changes.T, -changes @ moves[-1], rcond=1e-12)[0]
    shares = ends[-1] + mixture @ (ends[:-1] - ends[-1])
    shares = np.maximum(shares, 0).reshape(points[-1].shares.shape)
    return np.asarray(shares / shares.sum(axis=0))


def _extended(point: _Point, view: View, fitted: Integers, m: float) -> Floats:
    """Return every unit's memberships in the clusters of some, from its distances to those."""
    reducer = partial(panel_products, point.profiles, False)
    everyone = np.arange(len(view))
    means = np.vstack(map_rectangle(reducer, view, everyone, fitted, description="Memberships"))
    return shares_from(np.ascontiguousarray((means - point.spreads).T), m)
