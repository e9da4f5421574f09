"""Adding a joint distance to a frame."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from polars_seq.core.arguments import is_several
from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import SeqError, check_choice, listing, real_number
from polars_seq.core.frames import read_columns
from polars_seq.core.typing import Columns, Frame
from polars_seq.domains.alignment import (
    ALIGNMENTS,
    Align,
    check_aligned,
    check_same_axis,
    check_same_gaps,
)
from polars_seq.domains.loading import domain_columns, load_domains, sequence_of
from polars_seq.matrices.handles import Entry
from polars_seq.matrices.matrix import matrix_for
from polars_seq.matrices.store import Store, store_matrix
from polars_seq.measures.costs.arguments import CostsArgument, IndelArgument
from polars_seq.measures.normalising import resolve_norm
from polars_seq.measures.recipes.joint import Design, How, Joint, lcs_channel
from polars_seq.measures.recipes.procedure import Procedure, plain_arguments
from polars_seq.measures.recipes.recipe import Recipe
from polars_seq.sequences.weights import weight_columns
from polars_seq.stats.cases import Cases

_EDIT_MEASURES = ("om", "lcs")
_POSITION_MEASURES = ("ham", "dhd")


def joint(
    frame: Frame,
    distances: Columns | None = None,
    *,
    how: How = "costs",
    domain_weights: Sequence[float] | Mapping[str, float] | None = None,
    link: Literal["sum", "mean"] = "sum",
    costs: CostsArgument = "trate",
    indel: IndelArgument = 1.0,
    norm: str | None = None,
    align: Align = "periods",
    name: str = "joint",
    store: Store = "auto",
    overwrite: bool = False,
) -> Frame:
    """Add a distance over several life domains, made from their distance columns.

    People who lack a domain get a null, and a warning counts them.

    Parameters
    ----------
    distances
        A distance column for each domain. By default, all that are not joint themselves.
    how
        ``"costs"``: multichannel OM (or Hamming), which aligns all the domains at once and
        charges the sum of their own costs. ``"states"``: OM on the combinations of states that
        occur. ``"distances"``: the sum of the domains' distances, of any measure.
    domain_weights
        A factor for each domain's costs or distances, in their order or by name, used as given.
        Required to add up distances over different time axes.
    link
        ``"mean"`` divides by the total of the domain weights.
    costs, indel
        For ``how="states"``, as in `om`. A table names a combined state like ``"job+single"``.
    norm
        A normalisation of the aligned distance, as in `om`. By default, the domains' own.
    align
        Aligned domains must cover the same periods for each person. ``"position"`` pairs their
        first states, second states and so on instead, whatever the periods' labels.
    store
        As in `om`.

    Examples
    --------
    >>> lives = ps.datasets.domains(1, n=40).seq.om(["d1", "d2"])
    >>> lives.seq.joint(["d1_om", "d2_om"]).seq.matrix("joint").shape
    (40, 40)
    """
    check_choice("how", how, ("costs", "states", "distances"))
    check_choice("link", link, ("sum", "mean"))
    check_choice("align", align, ALIGNMENTS)
    names: list[str] = domain_columns(frame, distances)
    if name in names:
        raise SeqError(f"name={name!r} is one of the domains. Choose another name.")
    check_free(frame, [name], overwrite=overwrite)
    if how == "states" and (domain_weights is not None or link != "sum"):
        raise SeqError(
            "how='states' treats the domains as one, so it cannot weight or average them. Use "
            "how='costs' with domain_weights= or link=."
        )
    plain = isinstance(costs, str) and isinstance(indel, numbers.Real)
    if how != "states" and not (plain and (costs, indel) == ("trate", 1)):
        raise SeqError(
            f"costs= and indel= are for how='states'; how={how!r} uses each domain's own. "
            "Pass them to om() instead."
        )
    weights = _domain_weights(domain_weights, names)
    cases = load_domains(frame, names)
    recipes = [entry.matrix.recipe for entry in cases.entries.values()]
    design = Design(how, names, recipes, weights, link)
    if how == "distances":
        sequences = [found for each in names if (found := sequence_of(cases, each))]
        if domain_weights is None:
            check_same_axis(cases.table, sequences, cases.analysed, align)
    else:
        design = _aligned(design, cases, align, norm)
    if design.how == "distances" and norm is not None:
        raise SeqError("norm= is for aligned OM. To add up normalised distances, normalise each.")
    if how == "states":
        design = replace(design, costs=_plain(costs), indel=_plain(indel))

    # Only costs that are estimated from the combined states depend on people's weights.
    estimated = how == "states" and isinstance(costs, str) and costs.lower() != "constant"
    weight = cases.weight if estimated else np.ones(len(cases))
    rows = np.column_stack([view.index for view in cases.views.values()])
    combined, number = design.combine(rows, weight)
    order = np.argsort(number)
    entries = list(cases.entries.values())
    entry: Entry = Entry(
        "joint",
        matrix_for(Joint(design, rows[order], weight[order]).recipe(combined)),
        tuple(
            replace(source, fingerprints=source.fingerprints[own])
            for domain, own in zip(entries, rows[order].T, strict=True)
            for source in domain.sources
        ),
        weighted=any(domain.weighted for domain in entries)
        or (estimated and cases.row_weights.kind is not None),
        procedure=_procedure(design, entries, estimated=estimated),
    )
    store_matrix(entry.matrix, store)
    matrix_rows = np.full(cases.table.height, -1, dtype=np.int64)
    matrix_rows[cases.rows] = number[cases.unit]
    inputs = read_columns(cases.table, [*names, *(weight_columns(frame) if entry.weighted else [])])
    return add_columns(
        frame, [entry.handles(name, matrix_rows)], inputs=inputs, overwrite=overwrite
    )


def _procedure(design: Design, domains: list[Entry], *, estimated: bool) -> Procedure:
    arguments: dict[str, Any] = {"how": design.how, "domains": design.names}
    if design.how == "states":
        arguments |= {"costs": design.costs, "indel": design.indel}
    else:
        arguments |= {"domain weights": design.weights, "link": design.link}
    return Procedure(
        "joint",
        arguments=plain_arguments(arguments | {"norm": design.norm}, keep_tables=False),
        estimated=estimated,
        domains=tuple(entry.procedure or Procedure(entry.measure) for entry in domains),
    )


def _plain(argument: Any) -> Any:
    """Return any kind of number as a float, which a recipe can record."""
    is_number = isinstance(argument, numbers.Real) and not isinstance(argument, bool)
    return float(argument) if is_number else argument


def _domain_weights(given: Any, names: list[str]) -> list[float]:
    if given is None:
        return [1.0] * len(names)
    if isinstance(given, Mapping):
        given = [given[name] for name in names] if set(given) == set(names) else []
    listed = list(given) if is_several(given) else []
    if len(listed) != len(names):
        raise SeqError(f"domain_weights needs one number for each of {listing(names)}.")
    weights = [real_number("Each of domain_weights", weight) for weight in listed]
    if not any(weights):
        raise SeqError("Every one of domain_weights is 0. Give some domain a positive weight.")
    return weights


def _aligned(design: Design, cases: Cases, align: Align, norm: str | None) -> Design:
    """Check that the domains can be aligned, and complete the design with their sequences."""
    sequences = []
    for name in design.names:
        if (found := sequence_of(cases, name)) is None:
            raise SeqError(
                f"how={design.how!r} aligns sequences, but the frame has no one sequence column "
                f"that {name!r} was computed from. Keep that column, or use how='distances'."
            )
        sequences.append(found)
    entries = list(cases.entries.values())
    if any(recipe.is_over_observed_periods for recipe in design.domains):
        raise SeqError(
            f"how={design.how!r} cannot align domains measured with missing='observed'. Use "
            "how='distances', or call impute() first."
        )
    check_aligned(cases.table, sequences, cases.analysed, align)
    dropped = [entry.sources[0].drops_missing for entry in entries]
    check_same_gaps(cases.table, sequences, dropped, cases.analysed)

    measures = {entry.measure for entry in entries}
    norms = {recipe.norm for recipe in design.domains}
    if design.how == "costs" and measures <= set(_POSITION_MEASURES) and norms == {None}:
        # Without indels every domain is aligned alike, and adding costs is adding distances.
        return replace(design, how="distances")
    if design.how == "costs" and not measures <= set(_EDIT_MEASURES):
        raise SeqError(
            f"how='costs' takes domains that are all measured by OM or LCS, or all by Hamming "
            f"without a norm, not by {listing(sorted(measures))}. Use how='distances'."
        )
    if norm is None and len(norms) > 1:
        raise SeqError(
            f"{listing(design.names)} are normalised in different ways. Say which the joint "
            "distance should use with norm=, such as 'maxlength' or 'none'."
        )
    return replace(
        design,
        norm=norms.pop() if norm is None else resolve_norm(norm, auto="maxlength"),
        channels=[_channel(cases, name) for name in design.names],
        states=[list(entry.sources[0].states) for entry in entries],
    )


def _channel(cases: Cases, distance: str) -> Recipe:
    """Return a domain as plain OM. Another measure's sequences get the costs of LCS."""
    entry = cases.entries[distance]
    recipe = entry.matrix.recipe.unnormalised
    if entry.measure in _EDIT_MEASURES and recipe.is_plain_om:
        return recipe
    return lcs_channel(recipe, cases.views[distance].index, len(entry.sources[0].states))
