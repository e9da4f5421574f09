"""Gaps in the reports: imputing them, and saying whether results follow them."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from polars_seq.clustering.judging.missingness import about_missingness
from polars_seq.core.columns.stacks import IMPUTATION, STACK
from polars_seq.disclosure.cells import min_cell
from polars_seq.imputation.imputing import impute
from polars_seq.imputation.people import per_person
from polars_seq.reports.script import Script
from polars_seq.sequences.weights import read_weights
from polars_seq.stats.cases import Cases

N_IMPUTATIONS = 10
_SAME = {"cluster": "are in the same cluster", "deviant": "have the same flag"}


def impute_gaps(
    script: Script, sequences: Sequence[str], covariates: Sequence[str], seed: int
) -> str:
    """Set ``stack`` from ``lives``, and return a sentence for the methods."""
    options: dict[str, Any] = {"sequence": list(sequences), "covariates": list(covariates) or None}
    script.apply("stack = lives", impute, N_IMPUTATIONS, **options, seed=seed)
    also = f", and on {', '.join(covariates)}" if covariates else ""
    return (
        f"Missing states were imputed {N_IMPUTATIONS} times, as missing at random, "
        "from a model of transitions that depend on the period, the time in the spell, the earlier "
        f"spells and any other domains{also}."
    )


def take_first_imputation(script: Script) -> None:
    """Set ``lives`` to one completed frame, in which each person has a row."""
    script.lines.append(f"lives = stack.filter({IMPUTATION}=1).drop({IMPUTATION!r}, {STACK!r})")
    script.frames["lives"] = first_imputation(script.frames["stack"])


def first_imputation(stack: pl.DataFrame) -> pl.DataFrame:
    return stack.filter(**{IMPUTATION: 1}).drop(IMPUTATION, STACK)


def about_certainty(script: Script, results: Sequence[str]) -> str:
    """Set ``people`` from ``stack``, and say for how many the imputations agree on each result."""
    people = script.apply("people = stack", per_person).drop_nulls("cluster")
    weight = read_weights(people).values
    shares = (weight @ (people[f"{name}_certainty"] == 1).to_numpy() for name in results)
    same = " and ".join(
        f"{share / weight.sum():.0%} of the people {_SAME[name]}"
        for name, share in zip(results, shares, strict=True)
    )
    certain = "" if min_cell() else f" In all of them, {same}."
    return f"Gaps were imputed {N_IMPUTATIONS} times.{certain}"


def missingness_findings(cases: Cases, grouping: str, subject: str) -> list[str]:
    """Return the finding that a grouping follows missingness, if it does."""
    sentence = about_missingness(cases, cases.groups[grouping].codes, subject)
    if sentence is None:
        return []
    # The figures include the groups' means, and a group may be small.
    return [f"{subject} follow missingness or length." if min_cell() else sentence]
