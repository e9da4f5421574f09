"""The sections of the report on deviant cases. Each adds its main result to `findings`."""

from typing import Any

import numpy as np
import polars as pl

from polars_seq import plots
from polars_seq.clustering.choosing import is_sampled
from polars_seq.core.errors import counted, listing
from polars_seq.describe.distributions import mean_time
from polars_seq.deviance.counts import deviance_summary, deviance_sweep
from polars_seq.deviance.flags import FLAGS
from polars_seq.plots.typologies.quality_plots import USUAL_CRITERIA
from polars_seq.regressions.sensitivity import coefficient_changes
from polars_seq.reports.document import Section
from polars_seq.sequences.cross_tables import crosstab
from polars_seq.sequences.weights import read_weights

_ESTIMATES = ("estimate", "std_error", "p_value", "n", "weight", "estimable")
_CHANGES = ("estimate_all", "estimate", "p_value_all", "p_value", "change")


def sequences_section(frame: pl.DataFrame, sequence: str) -> Section:
    section = Section("The sequences", [])
    shares = plots.distribution(frame, sequence)
    section.add("distribution", "The share of each state over time.", shares)
    section.add("mean_time", "Mean number of periods in each state.", mean_time(frame, sequence))
    return section


def choice_section(table: pl.DataFrame, explanation: str) -> Section:
    section = Section("The number of clusters", [explanation])
    caption = (
        "Quality by number of clusters. A ring marks each line's best: the highest, or for "
        "Hubert's C the lowest."
    )
    section.add("quality", caption, plots.quality(table, title=None))
    sampled = " They were computed on a sample of the people." if is_sampled(table) else ""
    shown = table.select("method", "k", *USUAL_CRITERIA)
    section.add("quality", f"The criteria.{sampled}", table, shown=shown)
    return section


def typology_section(frame: pl.DataFrame, drawing: dict[str, Any], findings: list[str]) -> Section:
    weight = pl.col("weight")
    sizes = deviance_summary(frame).select("cluster", "n", weight, share=weight / weight.sum())
    shares = (f"“{name}” ({share:.0%})" for name, *_, share in sizes.iter_rows())
    findings.append(f"The {counted(sizes.height, 'cluster')}: {listing(shares, 15, quote=False)}.")
    naming = (
        "Unless it had a name, a cluster is named by the main states of its medoid, its most "
        "central case."
    )
    section = Section("The typology", [naming])
    caption = "Each line is a person. Similar sequences are drawn side by side."
    section.add("clusters", caption, plots.index(frame, by="cluster", **drawing))
    section.add("clusters", "Sizes of the clusters.", sizes, decimals=1)
    return section


def deviants_section(frame: pl.DataFrame, drawing: dict[str, Any], findings: list[str]) -> Section:
    findings.append(_deviants_finding(frame))
    definition = (
        "A cluster is read as one type, yet holds cases unlike that type. A case is deviant if it "
        "is (a) far from the other members on average, (b) far from the medoid, or (c) noise: in "
        "no dense part of its cluster. The criteria overlap."
    )
    section = Section("Deviant cases", [definition])
    caption = "Regular cases on top, and the deviant ones below, by criterion."
    section.add("flagged", caption, plots.flagged_index(frame, **drawing))
    caption = "The flags, and the overlaps of criteria (a), (b) and (c)."
    section.add("deviance_summary", caption, deviance_summary(frame), decimals=1)

    kinds = crosstab(frame, "cluster", columns="deviant_kind", wide=True)
    caption = (
        "Peculiar cases are far from their cluster's core but have close neighbours somewhere; "
        "outliers have none."
    )
    section.add("deviant_kinds", caption, kinds, decimals=1)

    sweep = deviance_sweep(frame, distance=drawing["distance"])
    caption = "How many cases other settings would flag."
    section.add("deviance_sweep", caption, plots.deviance_sweep(sweep))
    shown = sweep.filter(neighbors=5, quantile=0.95).select("threshold", *FLAGS, "share")
    caption = (
        "Counts by threshold, at 5 neighbours and the quantile 0.95; the file has all settings."
    )
    section.add("deviance_sweep", caption, sweep, shown=shown, decimals=2)
    return section


def refined_section(frame: pl.DataFrame, drawing: dict[str, Any]) -> Section:
    explanation = (
        "The regular cases keep their clusters (R), and the deviant ones are clustered again among "
        "themselves (D)."
    )
    section = Section("The refined typology", [explanation])
    subtypes = plots.index(frame, by="subtype", width=200, height=130, per_row=5, **drawing)
    section.add("subtypes", "The refined typology.", subtypes)
    caption = "Which clusters the subtypes come from."
    section.add("subtypes_by_cluster", caption, plots.crosstab(frame, "subtype"))
    table = crosstab(frame, "subtype", wide=True)
    section.add("subtypes_by_cluster", "The same, as a table.", table, decimals=1)
    return section


def regression_section(
    frame: pl.DataFrame, table: pl.DataFrame, variables: list[str], findings: list[str]
) -> Section:
    changes = coefficient_changes(table)
    changed = changes.filter(
        pl.col("change").is_not_null(), ~pl.col("term").cast(pl.String).str.contains("Intercept")
    )
    serious = changed.filter("changes_significance").select("outcome", "term").n_unique()
    flipped = changed.select("outcome", "term").n_unique() - serious
    finding = (
        f"Without the deviant cases, {_changing(serious, 'coefficient')} significance (at 5%)."
    )
    if flipped:
        others = _changing(flipped, "other" if serious else "coefficient")
        finding += f" {others.capitalize()} sign only."
    findings.append(finding)
    explanation = (
        "The same model is fitted on all cases, without those far from their cluster or medoid "
        "(dissimilar), without noise, and without any deviant case. A conclusion that holds in "
        "only some of these samples rests on the deviant cases."
    )
    section = Section("Do the conclusions depend on them?", [explanation])
    if variables:
        groups = "subtype" if "subtype" in frame.columns else "cluster"
        bars = plots.covariates(frame, variables, by=groups)
        section.add("covariates", "Who is in each group.", bars)
    if not table["term"].cast(pl.String).eq("Intercept").all():
        caption = "Coefficients with 95% intervals; filled marks are significant."
        section.add("coefficients", caption, plots.coefficients(table, per_row=3))
    keys = ["sample", "outcome", "term"]
    caption = "The coefficients whose sign or significance changes; the file has all."
    section.add("coefficient_changes", caption, changes, shown=changed.select(*keys, *_CHANGES))
    section.add("coefficients", "All the estimates.", table, shown=table.select(*keys, *_ESTIMATES))
    return section


def _deviants_finding(frame: pl.DataFrame) -> str:
    judged = frame.drop_nulls("deviant")
    weights = read_weights(judged)
    people = {flag: weights.people[judged[flag].to_numpy()].sum() for flag in FLAGS}
    share = np.average(judged["deviant"].to_numpy(), weights=weights.values)
    weighted = ", weighted" if weights.kind == "sampling" else ""
    return (
        f"{people['deviant']:,.0f} of {weights.people.sum():,.0f} cases ({share:.0%}{weighted}) "
        f"are deviant: {people['far_from_cluster']:,.0f} are far from their cluster, "
        f"{people['far_from_medoid']:,.0f} far from its medoid and {people['noise']:,.0f} noise."
    )


def _changing(n: int, noun: str) -> str:
    return f"{n:,} {noun}s change" if n > 1 else f"{'one' if n else 'no'} {noun} changes"
