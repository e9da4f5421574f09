"""Measuring other sequences, such as simulated ones, in the way that a distance was made."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from polars_seq.core.errors import SeqError
from polars_seq.core.groups import group_sums
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.matrices.handles import Entry
from polars_seq.matrices.matrix import Matrix
from polars_seq.matrices.view import View
from polars_seq.measures.catalogue import find_measure
from polars_seq.measures.observed import over_observed_periods
from polars_seq.measures.recipes.joint import Joint
from polars_seq.measures.recipes.procedure import Procedure
from polars_seq.measures.recipes.recipe import Recipe
from polars_seq.sequences.encoding import Sequences, distinct_rows

Padded = tuple[Array, Integers]
"""People by positions of codes, with anything past a sequence's end; and the lengths."""


class CannotMeasureAgain(SeqError):
    """The distance says nothing of sequences other than its own."""


def sequences_of(entry: Entry, rows: Integers) -> list[Padded]:
    """Return the sequences behind some matrix rows, for each of the entry's sources.

    Codes point into the source's `states`, and so are as measured: without gaps, if those were
    dropped.
    """
    return list(_sequences_of(entry.matrix.recipe, rows))


def _sequences_of(recipe: Recipe, rows: Integers) -> Iterator[Padded]:
    if recipe.is_joint:
        joint = Joint.of(recipe)
        for domain, own in zip(joint.design.domains, joint.rows[rows].T, strict=True):
            yield from _sequences_of(domain, own)
    elif recipe.sequences is None:
        raise CannotMeasureAgain(
            "A matrix from with_matrix() cannot measure other sequences, such as simulated ones. "
            "Use a distance from om(), distance() or joint(); register_measure() adds your own."
        )
    else:
        codes, lengths = recipe.sequences
        yield codes[rows], lengths[rows]


def measure_again(entry: Entry, domains: Sequence[Padded], weight: Floats) -> View:
    """Return the distances among other people, with any estimated costs estimated from them.

    `domains` is like the result of `sequences_of`, and `weight` has each person's. The view has a
    position for each person, and its matrix is not registered, so it leaves nothing behind. A
    distance whose procedure was not saved keeps its costs.
    """
    inside = [np.arange(codes.shape[1]) < lengths[:, None] for codes, lengths in domains]
    encoded = []
    for source, (codes, lengths), mask in zip(entry.sources, domains, inside, strict=True):
        number, distinct, lengths = distinct_rows(codes[mask].astype(np.uint16), lengths)
        totals = group_sums(number, weight, len(lengths))
        encoded.append(Sequences(source.column, source.states, distinct, lengths, totals, number))
    recipe, rows = _measured(entry.matrix.recipe, entry.procedure, iter(encoded), weight)
    return View(Matrix(recipe), rows)


def _measured(
    old: Recipe, procedure: Procedure | None, domains: Iterator[Sequences], weight: Floats
) -> tuple[Recipe, Integers]:
    """Return the recipe for the next of the domains that `old` needs, and each person's row."""
    if old.is_joint:
        return _joined(old, procedure, domains, weight)
    sequences = next(domains)
    keywords = None if procedure is None else procedure.keywords()
    if procedure is None or keywords is None:
        return old.with_sequences(sequences.codes, sequences.lengths), sequences.rows
    if old.is_over_observed_periods:
        return over_observed_periods(procedure.measure, sequences, keywords).recipe, sequences.rows
    old.require_same_function()
    measured = find_measure(procedure.measure, keywords).prepare(sequences, **keywords)
    return measured.recipe, sequences.rows


def _joined(
    old: Recipe, procedure: Procedure | None, domains: Iterator[Sequences], weight: Floats
) -> tuple[Recipe, Integers]:
    design = Joint.of(old).design
    if design.how == "states" and (design.costs is None or design.indel is None):
        raise CannotMeasureAgain(
            "The joint distance has a table of costs for the combined states that occur, which "
            "does not price the others. Name a cost method in joint(), or give one number."
        )
    procedures = [None] * len(design) if procedure is None else procedure.domains
    pairs = zip(design.domains, procedures, strict=True)
    recipes, rows = zip(*(_measured(*pair, domains, weight) for pair in pairs), strict=True)
    channels = []
    for channel, before, after in zip(design.channels, design.domains, recipes, strict=False):
        is_the_domain = channel.id == before.unnormalised.id
        channels.append(
            after.unnormalised if is_the_domain else channel.with_sequences(*after.sequences)
        )
    design = replace(design, domains=recipes, channels=channels)
    return design.combine(np.column_stack(rows), weight)
