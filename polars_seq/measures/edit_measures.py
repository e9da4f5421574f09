"""The parameters of the edit distances whose costs depend on context or duration."""

from __future__ import annotations

from typing import Any

import numpy as np

from polars_seq.core.errors import SeqError, check_choice, real_number
from polars_seq.measures.costs.arguments import Costs, CostsArgument, IndelArgument, resolve_costs
from polars_seq.measures.engines.om_engine import om_recipe
from polars_seq.measures.normalising import normalised, resolve_norm
from polars_seq.measures.optimal_matching import Measured, normalised_om
from polars_seq.measures.recipes.recipe import Recipe
from polars_seq.sequences.encoding import Sequences

# Powers of durations beyond these spread costs wider than 64 bits can keep precise.
_LARGEST_POWER = 3.0


def spell_matching(
    sequences: Sequences,
    *,
    costs: CostsArgument = "trate",
    indel: IndelArgument = 1.0,
    expcost: float = 0.5,
    tpow: float = 1.0,
    norm: str | None = None,
) -> Measured:
    """OMspell: OM between spells, where `expcost` prices each period that a spell is stretched."""
    resolved = resolve_costs(sequences, costs, indel)
    tpow = real_number("tpow", tpow, maximum=_LARGEST_POWER)
    expcost = real_number("expcost", expcost)
    raw = _recipe("omspell", sequences, resolved, expcost=expcost, tpow=tpow)
    return _measured(raw, resolved, norm, resolved.indel.max(initial=0))


def spell_length_matching(
    sequences: Sequences,
    *,
    costs: CostsArgument = "trate",
    indel: IndelArgument = 1.0,
    h: float = 0.5,
    link: str = "mean",
    norm: str | None = None,
) -> Measured:
    """OMslen: OM in which a position of a long spell is cheaper to edit."""
    check_choice("link", link, ("mean", "gmean"))
    resolved = resolve_costs(sequences, costs, indel)
    h = real_number("h", h, maximum=_LARGEST_POWER)
    raw = _recipe("omslen", sequences, resolved, h=h, link=link)
    return _measured(raw, resolved, norm, resolved.indel.max(initial=0))


def localised_matching(
    sequences: Sequences,
    *,
    costs: CostsArgument = "trate",
    expcost: float = 0.5,
    context: float | None = None,
    norm: str | None = None,
) -> Measured:
    """OMloc: OM in which inserting a state is cheaper between states that resemble it."""
    expcost = real_number("expcost", expcost)
    if context is None and expcost > 0.5:
        raise SeqError(
            f"context is 1 - 2 * expcost by default, which expcost={expcost:g} makes negative. "
            "Use an expcost of at most 0.5, or give context=."
        )
    context = real_number("context", 1 - 2 * expcost if context is None else context)
    if not expcost and not context:
        raise SeqError("With expcost=0 and context=0 every distance is 0. Raise one of them.")
    resolved = resolve_costs(sequences, costs, 1.0)
    dearest = float(resolved.substitution.max(initial=0))
    indel = expcost * dearest + context
    gap = expcost * min(dearest, 2 * indel)
    if context or not gap:
        raw = _recipe("omloc", sequences, resolved, gap=gap, context=context)
    else:  # Without context this is plain OM, whose engine is faster.
        indels = [np.full(len(sequences.states), gap)]
        raw = om_recipe(sequences.codes, sequences.lengths, [resolved.substitution], indels)
    return _measured(raw, resolved, norm, indel)


def time_warping(
    sequences: Sequences,
    *,
    nu: float,
    h: float = 0.5,
    costs: CostsArgument = "trate",
    indel: float | str = "auto",
    norm: str | None = None,
) -> Measured:
    """TWED: stretches time rather than inserting; `nu` is its stiffness, `h` a gap's penalty."""
    nu = real_number("nu", nu)
    h = real_number("h", h)
    norm = resolve_norm(norm, auto="yujianbo")
    resolved = resolve_costs(sequences, costs, 1.0)
    dearest = resolved.substitution.max(initial=0)
    is_auto = isinstance(indel, str) and indel == "auto"
    size = 2 * dearest + nu + h if is_auto else real_number("indel", indel, positive=True)
    match = 2 * size if norm == "yujianbo" else min(dearest, 2 * size)
    raw = _recipe("twed", sequences, resolved, nu=nu, h=h)
    bound = {"per_gap": nu + h + match, "per_match": 2 * (match + nu), "per_position": size}
    recipe = normalised(raw, norm, sequences.lengths, trimmed=0, **bound)
    return Measured(recipe, resolved.estimated)


def _recipe(measure: str, sequences: Sequences, costs: Costs, **settings: Any) -> Recipe:
    arrays = {"substitution_0": costs.substitution, "indel_0": costs.indel}
    return Recipe.of("edit", sequences, arrays, measure=measure, **settings)


def _measured(raw: Recipe, costs: Costs, norm: str | None, indel: float) -> Measured:
    norm = resolve_norm(norm, auto="yujianbo")
    recipe = normalised_om(raw, norm, indel, costs.substitution.max(initial=0))
    return Measured(recipe, costs.estimated)
