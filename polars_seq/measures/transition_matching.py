"""OMstran: optimal matching between sequences of transitions, on the OM engine."""

import numpy as np

from polars_seq.core.errors import SeqError, check_choice, real_number
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.costs.arguments import CostsArgument, IndelArgument, resolve_costs
from polars_seq.measures.costs.rates import row_shares, transition_counts
from polars_seq.measures.normalising import normalised_om, resolve_norm
from polars_seq.measures.optimal_matching import om_recipe
from polars_seq.measures.recipes.recipe import Engine, Measured, Recipe
from polars_seq.sequences.encoding import Sequences

_MAX_TOKENS = 5_000
_BAND_CELLS = 1_000_000


def transition_matching(
    sequences: Sequences,
    *,
    otto: float,
    costs: CostsArgument = "trate",
    indel: IndelArgument = 1.0,
    transindel: str = "constant",
    previous: bool = False,
    add_column: bool = True,
    norm: str | None = None,
) -> Measured:
    """Resolve OMstran's arguments; `otto` is the share of the costs that states bear."""
    otto = real_number("otto", otto, maximum=1)
    norm = resolve_norm(norm, auto="yujianbo")
    check_choice("transindel", transindel, ("constant", "subcost", "prob"))
    check_choice("previous", previous, (False, True))
    check_choice("add_column", add_column, (True, False))
    resolved = resolve_costs(sequences, costs, indel)
    unit = resolved.substitution.max(initial=0) or 1.0
    changes = 1 - np.eye(len(sequences.states))
    if transindel == "prob":
        prices = 1 - row_shares(transition_counts(sequences))
    else:
        prices = changes if transindel == "constant" else resolved.substitution / unit
    prices = prices / 2 if previous else prices * changes
    arrays = {
        "substitution_0": otto * resolved.substitution / unit,
        "indel_0": otto * resolved.indel / unit,
        "steps": (1 - otto) * resolved.indel.max(initial=0) / unit * prices,
    }
    recipe = Recipe.of("omstran", sequences, arrays, previous=previous, add_column=add_column)
    if norm is not None:  # As OM on the tokens that occur.
        _, _, states, steps = _tokens(recipe)
        indels = arrays["indel_0"][states] + steps
        substitutions = arrays["substitution_0"][np.ix_(states, states)] + _step_costs(steps)
        largest = indels.max(initial=0), substitutions.max(initial=0)
        recipe = normalised_om(recipe, norm, *largest, _trimmed(recipe))
    return Measured(recipe, resolved.estimated or transindel == "prob")


def transition_engine(recipe: Recipe) -> Engine:
    """Return OM in two domains, a token's state and its step, whose costs then round apart."""
    codes, lengths, states, steps = _tokens(recipe)
    if not len(steps):  # No sequence has a token, but OM needs an alphabet.
        states = np.zeros(1, dtype=np.int64)
        steps = np.zeros(1)
    substitutions = [recipe.arrays["substitution_0"], _step_costs(steps)]
    tokens = np.column_stack([states, np.arange(len(steps))])
    indels = [recipe.arrays["indel_0"], steps]
    return om_recipe(codes, lengths, substitutions, indels, tokens).build()


def _step_costs(steps: Floats) -> Floats:
    return np.asarray((steps[:, None] + steps) * (1 - np.eye(len(steps))))


def _trimmed(recipe: Recipe) -> int:
    return 0 if recipe.settings["add_column"] else 1 + recipe.settings["previous"]


def _tokens(recipe: Recipe) -> tuple[Array, Integers, Integers, Floats]:
    """Return the sequences of tokens and their lengths, then each token's state and step cost."""
    codes = recipe.arrays["codes"]
    prices = recipe.arrays["steps"]
    lengths = np.maximum(recipe.arrays["lengths"] - _trimmed(recipe), 0)
    tokens = np.zeros((recipe.size, max(codes.shape[1] - _trimmed(recipe), 0)), dtype=np.uint16)
    height = max(1, _BAND_CELLS // max(codes.shape[1], 1))
    bands = [slice(start, start + height) for start in range(0, recipe.size, height)]
    found = [np.unique(_keys(recipe, band)) for band in bands]
    keys = np.unique(np.concatenate([np.empty(0, dtype=np.int64), *found]))
    if len(keys) > _MAX_TOKENS:
        raise SeqError(
            f"The sequences have {len(keys):,} different transitions, and the limit of 'omstran' "
            f"is {_MAX_TOKENS:,}. Merge states, or leave previous=False."
        )
    for band in bands:
        inside = np.arange(tokens.shape[1]) < lengths[band, None]
        tokens[band][inside] = np.searchsorted(keys, _keys(recipe, band))
    before, states, after = np.unravel_index(keys, (len(prices) or 1,) * 3)
    steps = prices[states, after] + (prices[before, states] if recipe.settings["previous"] else 0)
    return tokens, lengths, states, steps


def _keys(recipe: Recipe, band: slice) -> Integers:
    """Number the tokens of some sequences by their states before, now and after, end to end."""
    now = recipe.arrays["codes"][band].astype(np.int64)
    lengths = recipe.arrays["lengths"][band, None]
    n_states = len(recipe.arrays["steps"])
    positions = np.arange(now.shape[1])
    has_next = positions < lengths - 1
    kept = positions < lengths
    keys = now * n_states + np.where(has_next, np.roll(now, -1, axis=1), now)
    if recipe.settings["previous"]:
        keys += now[:, np.maximum(positions - 1, 0)] * n_states**2
    if not recipe.settings["add_column"]:
        kept = has_next & (positions >= recipe.settings["previous"])
    return np.asarray(keys[kept])
