"""The typology, and the cases that deviate from it."""

from typing import Any

import numpy as np
import polars as pl

from polars_seq import plots
from polars_seq.clustering.naming import name_clusters
from polars_seq.clustering.wording import in_words
from polars_seq.core.errors import counted, listing
from polars_seq.core.groups import groups_of
from polars_seq.deviance.baselines import Baselines
from polars_seq.deviance.counts import deviance_summary, deviance_sweep
from polars_seq.deviance.explaining import explain_deviant
from polars_seq.deviance.flags import FLAGS, flag_deviant
from polars_seq.reports.deviants.chance import compare_with_chance
from polars_seq.reports.deviants.draft import Draft
from polars_seq.reports.document import Section
from polars_seq.sequences.cross_tables import crosstab
from polars_seq.sequences.weights import read_weights
from polars_seq.stats.cases import load_cases

DEFINITION = (
    "A cluster is read as one type, yet holds cases unlike that type. A case is deviant if it "
    "is (a) far from the other members on average, (b) far from the medoid, or (c) noise: in "
    "no dense part of its cluster. The criteria overlap."
)


def name_typology(draft: Draft, *, is_summary: bool) -> None:
    """Name the clusters, unless they have names, and show them."""
    if draft.lives["cluster"].dtype.is_numeric():
        draft.add(name_clusters, **draft.drawing)
    cases = load_cases(draft.lives, draft.distance, groups=["cluster"])
    clusters = cases.groups["cluster"]
    weight = np.bincount(clusters.codes, cases.weight)
    people = np.bincount(clusters.codes, cases.people)
    columns = {"n": people, "weight": weight, "share": weight / weight.sum()}
    sizes = pl.DataFrame({"cluster": clusters.levels, **columns})
    naming = (
        "Unless it had a name, a cluster is named by the main states of its medoid, its most "
        "central case. A percentage in a name is the share of its members' time in a state."
    )
    section = announce_clusters(draft, sizes, naming, is_summary=is_summary)
    caption = "Each line is a person. Similar sequences are drawn side by side."
    section.add("clusters", caption, plots.index(draft.lives, by="cluster", **draft.drawing))
    section.add("clusters", "Sizes of the clusters.", sizes, decimals=1)


def announce_clusters(
    draft: Draft, sizes: pl.DataFrame, naming: str, *, is_summary: bool
) -> Section:
    """List the clusters in the findings, and begin their section."""
    shares = (f"“{name}” ({share:.0%})" for name, *_, share in sizes.iter_rows())
    subject = f"The {counted(sizes.height, 'cluster')}{', only a summary' * is_summary}"
    listed = listing(shares, 15, quote=False)
    draft.findings.append(f"{subject}, with the share of cases in each: {listed}.")
    summary = (
        "These clusters divide up the sequences for description. There is no evidence that they "
        "are distinct types, and other divisions may be as good."
    )
    return draft.section(
        "The typology" + ", as a summary" * is_summary, summary * is_summary, naming
    )


def flag(draft: Draft, options: dict[str, Any]) -> None:
    """Flag and explain the deviant cases, with the settings of `flag_deviant`."""
    draft.script.comment("Flag the cases that are unlike their cluster, and say how they differ")
    draft.add(flag_deviant, distance=draft.distance, **options, overwrite=True)
    explaining = {**draft.drawing, "neighbors": options["neighbors"]}
    draft.add(explain_deviant, **explaining, overwrite=True)
    judged = draft.lives.drop_nulls("deviant")
    fewer_copies = _about_copies(judged) if options["baseline"] == "auto" else ""
    summary = deviance_summary(draft.lives)
    draft.findings.extend(filter(None, [_about_flags(judged), _about_loose(summary), fewer_copies]))
    draft.methods.extend(filter(None, [about_criteria(options), fewer_copies]))
    section = draft.section("Deviant cases", DEFINITION, fewer_copies)
    caption = "Regular cases on top, and the deviant ones below, by criterion."
    section.add("flagged", caption, plots.flagged_index(draft.lives, **draft.drawing))
    caption = "The flags, and the overlaps of criteria (a), (b) and (c)."
    section.add("deviance_summary", caption, summary, decimals=1)
    if judged["deviant"].any():
        compare_with_chance(draft, section, options)
    _add_kinds(draft, section, judged)
    _add_sweep(draft, section, options["baseline"])


def _add_kinds(draft: Draft, section: Section, judged: pl.DataFrame) -> None:
    people = read_weights(judged).people
    n_peculiar = people[(judged["deviant_kind"] == "peculiar").to_numpy()].sum()
    n_outliers = people[(judged["deviant_kind"] == "outlier").to_numpy()].sum()
    if n_peculiar or n_outliers:
        draft.findings.append(
            f"Of the deviant cases, {_are(n_peculiar)} peculiar (unlike their cluster, but like "
            f"some other people) and {_are(n_outliers)} outlying (like almost nobody)."
        )
    caption = (
        "Peculiar cases are far from their cluster's core but have close neighbours somewhere; "
        "outliers have few or none."
    )
    kinds = crosstab(draft.lives, "cluster", columns="deviant_kind", wide=True, nulls="drop")
    section.add("deviant_kinds", caption, kinds, decimals=1)


def _add_sweep(draft: Draft, section: Section, baseline: Any) -> None:
    sweep = deviance_sweep(draft.lives, distance=draft.distance, baseline=baseline)
    caption = "How many cases other settings would flag."
    section.add("deviance_sweep", caption, plots.deviance_sweep(sweep))
    shown = sweep.filter(neighbors=5, quantile=0.95).select("threshold", *FLAGS, "share")
    caption = (
        "Counts by threshold, at 5 neighbours and the quantile 0.95; the file has all settings."
    )
    section.add("deviance_sweep", caption, sweep, shown=shown, decimals=2)


def _about_flags(judged: pl.DataFrame) -> str:
    weights = read_weights(judged)
    people = {flag: weights.people[judged[flag].to_numpy()].sum() for flag in FLAGS}
    share = np.average(judged["deviant"].to_numpy(), weights=weights.values)
    if not people["deviant"]:
        return "No case is deviant."
    weighted = ", weighted" if weights.kind == "sampling" else ""
    return (
        f"{people['deviant']:,.0f} of {weights.people.sum():,.0f} cases ({share:.0%}{weighted}) "
        f"are deviant: {people['far_from_cluster']:,.0f} are far from their cluster, "
        f"{people['far_from_medoid']:,.0f} far from its medoid and {people['noise']:,.0f} noise. "
        "A case can be several of these."
    )


def _about_loose(summary: pl.DataFrame) -> str:
    loose = summary.filter(pl.col("share") > 0.5)
    if loose.is_empty():
        return ""
    named = in_words(
        [f"“{name}” ({share:.0%})" for name, share in loose["cluster", "share"].rows()]
    )
    return f"In {counted(loose.height, 'cluster')}, most members are deviant: {named}."


def _about_copies(judged: pl.DataFrame) -> str:
    """Say so if the default baseline is not the paper's."""
    weights = read_weights(judged)
    is_copy = judged["medoid_distance"].to_numpy() == 0
    baselines = Baselines(groups_of(judged["cluster"]), weights.values, weights.people, is_copy)
    if not baselines.is_dominated:
        return ""
    return (
        f"{baselines.copy_share:.0%} of the cases are exact copies of their cluster's medoid. They "
        "would pull the cut-offs towards zero, so they counted for less in setting them."
    )


def about_criteria(options: dict[str, Any]) -> str:
    whose = "its cluster" if options["baseline"] == "cluster" else "all cases"

    def cutoff(threshold: float | str) -> str:
        if isinstance(threshold, str):
            return f"percentile {threshold.strip()[1:]} of {whose}"
        return f"{threshold:g} times the mean of {whose}"

    return (
        "Following Piccarreta and Struffolino's “Identifying and Qualifying Deviant Cases in "
        "Clusters of Sequences”, a case was deviant if (a) its mean distance to the other members "
        f"of its cluster was above {cutoff(options['mean_threshold'])}, (b) its distance to the "
        f"medoid was above {cutoff(options['medoid_threshold'])}, or (c) it was noise in a "
        "density-based classification (Ester et al. 1996) within its cluster, with "
        f"{counted(options['neighbors'], 'neighbour')} and a radius at the "
        f"{options['quantile']:g} quantile, in {whose}, of the distances to the last of them."
    )


def _are(n: float) -> str:
    return f"{n:,.0f} {'is' if n == 1 else 'are'}" if n else "none are"
