"""The effects of covariates on belonging to each cluster, from a binary logit for each."""

import contextlib
from dataclasses import replace

import numpy as np

from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Floats, Integers
from polars_seq.regressions.averages import populations_of
from polars_seq.regressions.errors.variance import GRADIENT_TOLERANCE
from polars_seq.regressions.marginal import effects_in
from polars_seq.regressions.models.fitting import fit
from polars_seq.regressions.observations import Observations


def effect_names(data: Observations) -> list[str]:
    """Name the average marginal effects, in the order of `effects_in`."""
    design = data.design
    return [
        term
        for name, variable in design.variables.items()
        for term in (
            [name]
            if variable.base is None
            else [design.level_name(name, level) for level in variable.base_first[1:]]
        )
    ]


def membership_effects(
    data: Observations, codes: Integers, k: int, people: Floats
) -> tuple[Floats, Floats]:
    """Return the effects and their errors, as terms by clusters; NaN where undetermined."""
    effects, errors = np.full((2, len(effect_names(data)), k), np.nan)
    present = np.flatnonzero(np.bincount(codes, people, k))
    for cluster in present if len(present) > 1 else ():
        with contextlib.suppress(SeqError):  # One resample that has no fit spoils no other.
            fitted = fit(replace(data, response=(codes == cluster) * 1), people)
            _, (everyone,) = populations_of(fitted, [])
            found = effects_in(everyone).values()
            estimate = np.array([each[1] for each, _, _ in found])
            gradients = np.array([each[1, 0] for _, each, _ in found])
            error, _ = fitted.variance.of(gradients)
            is_known = fitted.determines(gradients, GRADIENT_TOLERANCE) & (error > 0)
            is_known &= np.isfinite(estimate)
            effects[is_known, cluster] = estimate[is_known]
            errors[is_known, cluster] = error[is_known]
    return effects, errors
