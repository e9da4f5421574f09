"""The typology, its deviant cases and the regression, as they are shown under ``min_cell``.

Deviant cases are counted but not drawn: beside their cluster's distribution, theirs would give
away its hidden cells.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_seq import plots
from polars_seq.clustering.naming import name_clusters
from polars_seq.core.errors import listing
from polars_seq.core.frames import col
from polars_seq.core.groups import groups_of
from polars_seq.deviance.flags import flag_deviant
from polars_seq.deviance.subtypes import refine
from polars_seq.disclosure.cells import HIDDEN, is_small, min_cell
from polars_seq.disclosure.masking import group_numbers, hide_small_values, people_shown
from polars_seq.disclosure.tables import is_category, safe_summary
from polars_seq.regressions.formulas.design import categorical_columns
from polars_seq.regressions.formulas.parsing import Formula, parse_formula
from polars_seq.regressions.regression import regression_sensitivity
from polars_seq.reports.deviants.chance import compare_with_chance
from polars_seq.reports.deviants.covariates import variables_of
from polars_seq.reports.deviants.draft import Draft
from polars_seq.reports.deviants.flags import DEFINITION, about_criteria, announce_clusters
from polars_seq.reports.deviants.regression import (
    SAMPLE,
    about_model,
    conclusion,
    in_new_names,
    shifts_of,
)
from polars_seq.reports.protected import Protected, keep_statistics
from polars_seq.reports.summaries import add_summary, side_by_side
from polars_seq.sequences.weights import read_weights

_ESTIMATES = ("estimate", "std_error", "conf_low", "conf_high", "p_value")


def name_typology(draft: Draft, *, is_summary: bool) -> None:
    """Name the clusters, and show their distributions."""
    keep_statistics(draft.sections, ["null_test", "quality"])
    protected, names = Protected.of(draft.lives, [draft.sequence], "cluster").named(draft.lives)
    if names:
        levels = map(str, groups_of(draft.lives["cluster"]).levels)
        draft.add(name_clusters, [names.get(level, level) for level in levels])
    naming = (
        "Unless it had a name, a cluster is named by its commonest state of each period. A "
        "percentage in a name is the share of its members' time in a state."
    )
    section = announce_clusters(draft, protected.sizes(), naming, is_summary=is_summary)
    protected.add_distributions(section, "clusters")


def flag(draft: Draft, options: dict[str, Any]) -> None:
    """Flag the deviant cases, and count them in each cluster."""
    draft.script.comment("Flag the cases that are unlike their cluster")
    draft.add(flag_deviant, distance=draft.distance, **options, overwrite=True)
    draft.methods.append(about_criteria(options))
    if options["baseline"] == "auto":
        draft.methods.append(
            "Copies of a dominant medoid, if any, counted for less in the cut-offs."
        )
    flags = ["deviant", "far_from_cluster", "far_from_medoid", "noise"]
    people = people_shown(draft.lives, [draft.sequence], ["cluster"], flags)
    is_far = pl.col("far_from_cluster") | pl.col("far_from_medoid")
    criteria = pl.when(~is_far).then(pl.lit("(c) only")).when("noise").then(pl.lit("both"))
    people = people.with_columns(
        case=col("deviant").replace_strict({False: "regular", True: "deviant"}, default=None),
        criteria=criteria.otherwise(pl.lit("(a) or (b) only")),
    )
    case = hide_small_values(people, "case", ["cluster"]).cast(pl.String)
    shown = people.filter(case != HIDDEN)
    draft.findings.append(_about_flags(shown, is_everyone=HIDDEN not in case))
    section = draft.section("Deviant cases", DEFINITION)
    table = safe_summary(people, ["case"], "cluster")
    caption = "Regular and deviant cases in each cluster. A dash is a hidden cell."
    section.add("deviance_summary", caption, table, shown=side_by_side(table))
    deviant = shown.filter("deviant")
    if (
        deviant.height
        and (hide_small_values(deviant, "criteria", ["cluster"]).cast(pl.String) != HIDDEN).any()
    ):
        table = safe_summary(deviant, ["criteria"], "cluster")
        caption = "The criteria that the deviant cases meet, in the clusters that can show them."
        section.add("deviance_criteria", caption, table, shown=side_by_side(table))
    if draft.lives["deviant"].any():
        compare_with_chance(draft, section, options)


def _about_flags(shown: pl.DataFrame, *, is_everyone: bool) -> str:
    if shown.is_empty():
        return "Each cluster has too few deviant cases, or too few regular ones, to count them."
    weights = read_weights(shown)
    is_deviant = shown["deviant"].to_numpy()
    share = np.average(is_deviant, weights=weights.values)
    return (
        f"{'In the clusters whose counts can be shown, ' * (not is_everyone)}"
        f"{weights.people[is_deviant].sum():,.0f} of {weights.people.sum():,.0f} cases "
        f"({share:.0%}{', weighted' * (weights.kind == 'sampling')}) are deviant."
    )


def add_subtypes(draft: Draft, k: int | None) -> None:
    """Add the subtypes to the frame if they were asked for. The page shows none."""
    if k is not None and draft.lives["deviant"].any():
        options = {"distance": draft.distance, "seed": draft.seed, "overwrite": True}
        draft.script.apply("lives", refine, k, **options)
        draft.methods.append("Subtypes of the deviant cases were made, but cannot be shown.")


def regress(draft: Draft, formula: str, reference: Mapping[str, Any], numbers: pl.Series) -> None:
    """Show the model on everyone, and without the deviant cases, as far as its cells allow."""
    formula, bases = in_new_names(draft, formula, reference, numbers)
    parsed = parse_formula(formula)
    variables = variables_of(parsed)
    codes = categorical_columns(draft.lives, parsed, list(bases))
    if variables:
        section = draft.section("Who is in each group?")
        add_summary(section, draft.lives, [draft.sequence], variables, "cluster", codes)
    people = people_shown(draft.lives, [draft.sequence], [], ["cluster", "deviant", *variables])
    people = people.fill_nan(None).drop_nulls(["cluster", *variables])
    codes |= {name for name in variables if is_category(people[name])}
    if rare := _rare_terms(people, parsed, codes, ["cluster"]):
        draft.findings.append(
            f"The regression is not shown: some cluster has under {min_cell()} people in a "
            f"category of {listing(rare)}, and its estimates would tell how many. Merge "
            "categories, leave out terms, or use fewer clusters."
        )
        return
    draft.script.comment("The model, with and without the deviant cases")
    table = draft.script.apply(
        f"estimates = {draft.analysed}", regression_sensitivity, formula, reference=bases
    )
    shifts = shifts_of(draft, formula, bases, table)
    draft.methods.append(about_model(draft.lives, formula, bases, table, shifts["draws"][0]))
    has_both = not _rare_terms(people, parsed, codes, ["cluster", "deviant"])
    draft.findings.append(conclusion(shifts, table, with_estimates=False))
    withheld = "Those without the deviant cases are not shown: too few of them have some category."
    section = draft.section("The regression", draft.findings[-1])
    table = table.filter(pl.col("sample").is_in(["all", SAMPLE] if has_both else ["all"]))
    table = table.select("sample", "outcome", "term", "base", "estimable", *_ESTIMATES)
    table = table.with_columns(pl.col(_ESTIMATES).round_sig_figs(3))
    if table.filter("estimable", pl.col("term") != "Intercept").height:
        caption = "Coefficients with 95% intervals; filled marks are significant."
        section.add("coefficients", caption, plots.coefficients(table, per_row=3))
    section.add("coefficients", f"The estimates. {withheld * (not has_both)}".strip(), table)


def _rare_terms(
    people: pl.DataFrame, formula: Formula, codes: set[str], by: Sequence[str]
) -> list[str]:
    """Name the terms whose categories, crossed with the outcome's and `by`, have a small cell."""
    outcome = [formula.outcome.column] if formula.outcome else []
    weights = read_weights(people).people
    rare = []
    for term in formula.terms:
        names = [factor.column for factor in term]
        crossed = [*by, *(name for name in [*names, *outcome] if name in codes)]
        if is_small(np.bincount(group_numbers(people, crossed), weights)).any():
            rare.append(":".join(names or outcome))
    return rare
