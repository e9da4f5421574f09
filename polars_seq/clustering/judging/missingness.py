"""Whether clusters or flags follow how much of each person was observed."""

import numpy as np

from polars_seq.core.errors import warn
from polars_seq.core.typing import Floats, Integers
from polars_seq.measures.recipes.joint import Joint
from polars_seq.stats.cases import Cases

# The level is strict since the test's tail is approximate, and every clustering is checked.
_LEVEL = 0.001
_LEAST_SHARE = 0.01
_FEWEST_PEOPLE = 30
# With fewer who differ from the rest, one small cluster could hold them all by chance.
_FEWEST_UNLIKE = 5


def warn_if_following_missingness(cases: Cases, codes: Integers, subject: str) -> None:
    """Warn if `about_missingness` has anything to say."""
    if sentence := about_missingness(cases, codes, subject):
        warn(sentence)


def about_missingness(cases: Cases, codes: Integers, subject: str) -> str | None:
    """Say so if some groups of the units differ in their observed periods more than by chance.

    Under random allocation, n - 1 times the share of the variance that lies between k groups is
    nearly χ² on k - 1 degrees of freedom.
    """
    observed = _observed_periods(cases)
    if observed is None or not np.ptp(observed):
        return None
    people = cases.people * (cases.weight > 0)
    n = people.sum()
    if n < _FEWEST_PEOPLE or n - np.bincount(observed, people).max() < _FEWEST_UNLIKE:
        return None
    sizes = np.bincount(codes, people)
    means: Floats = np.bincount(codes, people * observed)[sizes > 0] / sizes[sizes > 0]
    mean = people @ observed / n
    share = sizes[sizes > 0] @ (means - mean) ** 2 / (people @ (observed - mean) ** 2)
    if share < _LEAST_SHARE:
        return None
    from scipy import special  # Slow to import, and most data never get here.

    if special.chdtrc(len(means) - 1, (n - 1) * share) < _LEVEL:
        return (
            f"{subject} follow missingness or length: they account for {share:.0%} of the variance "
            f"in the number of observed periods, whose mean runs from {means.min():,.1f} in one "
            f"group to {means.max():,.1f} in another (p < {_LEVEL}). Unless that is what you "
            "study, call impute() before measuring, with extend=True if sequences end early. "
            "plot.missing() shows who is missing when."
        )
    return None


def _observed_periods(cases: Cases) -> Integers | None:
    """Count each unit's observed states in all the domains; None for a user's own matrix."""
    entry = next(iter(cases.entries.values()))
    recipe = entry.matrix.recipe
    domains = [(recipe, cases.view.index)]
    if recipe.is_joint:
        joint = Joint.of(recipe)
        domains = list(zip(joint.design.domains, joint.rows[cases.view.index].T, strict=True))
    total = np.zeros(len(cases), dtype=np.int64)
    for (domain, rows), source in zip(domains, entry.sources, strict=False):
        if domain.sequences is None:
            return None
        codes, lengths = domain.sequences
        if None in source.states:  # Padding is 0, which is never the code of the missing state.
            lengths = lengths - np.count_nonzero(codes == len(source.states) - 1, axis=1)
        total += lengths[rows]
    return total
