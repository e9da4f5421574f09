"""The recipe of plain optimal matching, and what measuring a sequence column yields."""

from __future__ import annotations

from dataclasses import dataclass

from polars_seq.measures.costs.arguments import CostsArgument, IndelArgument, resolve_costs
from polars_seq.measures.engines.om_engine import om_recipe
from polars_seq.measures.normalising import normalised, resolve_norm
from polars_seq.measures.recipes.recipe import Recipe
from polars_seq.sequences.encoding import Sequences


@dataclass(frozen=True)
class Measured:
    """A recipe over the distinct sequences, and whether it was estimated from weighted data."""

    recipe: Recipe
    estimated: bool = False


def optimal_matching(
    sequences: Sequences,
    *,
    costs: CostsArgument = "trate",
    indel: IndelArgument = 1.0,
    norm: str | None = None,
) -> Measured:
    """Resolve OM's arguments into a recipe."""
    norm = resolve_norm(norm, auto="maxlength")
    resolved = resolve_costs(sequences, costs, indel)
    raw = om_recipe(sequences.codes, sequences.lengths, [resolved.substitution], [resolved.indel])
    largest = resolved.indel.max(initial=0), resolved.substitution.max(initial=0)
    return Measured(normalised_om(raw, norm, *largest), resolved.estimated)


def normalised_om(
    raw: Recipe, norm: str | None, indel: float, substitution: float, trimmed: int = 0
) -> Recipe:
    """Normalise an OM recipe, given its largest indel and substitution costs."""
    per_match = 2 * indel if norm == "yujianbo" else min(substitution, 2 * indel)
    lengths = raw.arrays["lengths"]
    return normalised(raw, norm, lengths, per_gap=indel, per_match=per_match, trimmed=trimmed)
