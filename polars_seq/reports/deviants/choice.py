"""Whether there are types, how many, and by which method; then the clusters themselves."""

from dataclasses import replace
from typing import Any

import polars as pl

from polars_seq import plots
from polars_seq.clustering.around_medoids.pam import clara, pam
from polars_seq.clustering.around_medoids.tie_order import Ties
from polars_seq.clustering.hierarchy.chain import LINKAGES
from polars_seq.clustering.hierarchy.linkages import linkage, ward
from polars_seq.clustering.judging.choosing import Choice, choose_k, is_sampled
from polars_seq.clustering.judging.evidence import Evidence
from polars_seq.clustering.judging.overlap import adjusted_rand
from polars_seq.clustering.partitions import METHODS
from polars_seq.clustering.wording import method_in_words
from polars_seq.core.errors import counted
from polars_seq.disclosure.cells import min_cell
from polars_seq.distances.remeasuring import CannotMeasureAgain
from polars_seq.plots.typologies.quality_plots import USUAL_CRITERIA, null_test_notes
from polars_seq.reports import wording
from polars_seq.reports.deviants.draft import Draft
from polars_seq.reports.document import Section
from polars_seq.stats.cases import Cases, load_cases
from polars_seq.validation.arbitrariness import arbitrariness
from polars_seq.validation.nulls.choice import DefaultChoice, default_choice, default_null_table
from polars_seq.validation.replicates import partitions_of

_MOST_K = 15
# Limits in distinct sequences: CLARA clusters; all methods, or PAM and Ward, are tried on a frame's
# own clusters.
_CLARA_FROM = 20_000
_ALL_TRIED = 2000
_USUAL_TRIED = 8000
_HEADING = "Are there types, and how many?"
_NULL_COLUMNS = ("k", "silhouette", "null_mean", "null_sd", "p_value")


def make_clusters(draft: Draft, k: int | None, method: str | None) -> Choice | None:
    """Add the column ``cluster``, and return the choice; None if there was nothing to choose."""
    n_distinct = draft.n_distinct()
    scored = None if method == "clara" else method
    found = default_choice(
        draft.lives, draft.distance, k=k, method=scored, most=_MOST_K, seed=draft.seed
    )
    how = "as asked" if k is not None else "as many as there are distinct sequences"
    if found is None:
        choice = None
        k = n_distinct if k is None else k
        method = method or "pam"
    else:
        if method == "clara" or (method is None and n_distinct > _CLARA_FROM):
            found = _with_clara(found, "You asked for it" if method else "The data are large")
        _present(draft, found, is_k_chosen=k is None, is_method_chosen=method is None)
        if k is None:
            basis = (
                "the quality criteria" if found.null is None else "their silhouettes and that test"
            )
            how = f"chosen among 2 to {found.criteria['k'].sort()[-1]} by {basis}"
        choice = found.choice
        k = choice.k
        if method is None and choice.method != "clara":
            how += ". Of PAM and Ward, it ranked first there on the criteria of Studer (2013)"
        method = choice.method
    _partition(draft, k, method, "alphabet" if found is None else found.ties)
    draft.methods.append(f"By {_cited(method)}, we formed {counted(k, 'cluster')}, {how}.")
    _say_if_arbitrary(draft, "pam" if method == "clara" else method)
    return choice


def judge_own_clusters(draft: Draft) -> Choice | None:
    """Test the data for types, and find the method that gives the frame's own clusters."""
    cases = load_cases(draft.lives, draft.distance, groups=["cluster"]).counted()
    k = len(cases.groups["cluster"])
    n_distinct = draft.n_distinct()
    method = _method_that_gives(cases, n_distinct)
    made = "" if method is None else f", which are exactly those of {_cited(method)}"
    draft.methods.append(f"The clusters were the {k} of the data's own column 'cluster'{made}.")
    choice = _test_beside_own(draft, k, method) if n_distinct > 2 else None
    if method is not None:
        _say_if_arbitrary(draft, method)
    return choice


def _test_beside_own(draft: Draft, k: int, method: str | None) -> Choice | None:
    everyone = load_cases(draft.lives, draft.distance).counted()
    try:
        null, stopped = default_null_table(everyone, _MOST_K, draft.seed)
    except CannotMeasureAgain as error:
        draft.findings.append(f"Whether there are types was not tested. {error}")
        return None
    evidence = Evidence.of(null)
    favoured = choose_k(null)
    tested = evidence.tested() + " It stopped early, as the answer was clear." * stopped
    about_k = f"The report studies the data's own {counted(k, 'cluster')}"
    about_k += "." if k == favoured.k else f"; the test alone would give {favoured.k}."
    sentences = [evidence.verdict(), tested, about_k]
    draft.findings.extend(sentences)
    _add_null_test(draft, draft.section(_HEADING, " ".join(sentences)), null, tested)
    return replace(favoured, k=k, method=method or "cluster", explanation=" ".join(sentences))


def _method_that_gives(cases: Cases, n_distinct: int) -> str | None:
    if n_distinct > _USUAL_TRIED:
        return None
    clusters = cases.groups["cluster"]
    for method in METHODS if n_distinct <= _ALL_TRIED else ("pam", "ward"):
        (codes,) = partitions_of(cases, method, [len(clusters)])
        if adjusted_rand(clusters.codes, codes, cases.weight, cases.self_weight) == 1:
            return method
    return None


def _with_clara(found: DefaultChoice, reason: str) -> DefaultChoice:
    sentence = f" {reason}, so the clusters come from CLARA, which is PAM on samples."
    choice = replace(found.choice, method="clara", explanation=found.choice.explanation + sentence)
    return replace(found, choice=choice, about_method=(found.about_method + sentence).strip())


def _present(
    draft: Draft, found: DefaultChoice, *, is_k_chosen: bool, is_method_chosen: bool
) -> None:
    choice = found.choice
    name = "CLARA" if choice.method == "clara" else method_in_words(choice.method)
    used = f"The report uses {counted(choice.k, 'cluster')}, made by {name}."
    about_choice = f"{used} {found.about_k}"
    if is_method_chosen and choice.method != "clara" and found.about_method:
        other = "Ward" if choice.method == "pam" else "PAM"
        about_choice += (
            f" With {choice.k} clusters, {name} does at least as well as {other} on the quality "
            "criteria overall."
        )
    draft.findings.extend(filter(None, [found.verdict, found.tested, about_choice]))
    section = draft.section(_HEADING, f"{found.verdict} {found.tested}".strip(), found.about_k)
    if found.null is not None:
        _add_null_test(draft, section, found.null, found.tested)
    if found.null is not None and _silhouettes_differ(found.null, found.criteria):
        section.parts.append(
            "Ward's silhouettes in the test differ from those below, since the test clustered a "
            "smaller sample."
        )
    unlike_criteria = (
        "The usual criteria below compare partitions only with each other, so their best number of "
        "clusters can be another. "
    )
    by_test = is_k_chosen and found.null is not None
    section.parts.append(f"{unlike_criteria * by_test}{found.about_method} {used}".strip())
    caption = (
        "Quality by number of clusters. A ring marks each line's best: the highest, or for "
        "Hubert's C the lowest."
    )
    section.add("quality", caption, plots.quality(found.criteria, title=None))
    sampled = " They were computed on a sample of the people." * is_sampled(found.criteria)
    shown = found.criteria.select("method", "k", *USUAL_CRITERIA)
    section.add("quality", f"The criteria.{sampled}", found.criteria, shown=shown)


def _silhouettes_differ(null: pl.DataFrame, criteria: pl.DataFrame) -> bool:
    both = null.join(criteria, on=["method", "k"])
    return bool(((both["silhouette"] - both["silhouette_right"]).abs() > 0.01).any())


def _add_null_test(draft: Draft, section: Section, null: pl.DataFrame, tested: str) -> None:
    caption = (
        "The silhouette says how well clusters are separated, from 0 (not at all) to 1. Data "
        f"without types have one too. {' '.join(null_test_notes(null))}"
    )
    section.add("null_test", caption, plots.null_test(null, title=None))
    caption = (
        "The test. The p-values allow for the search over k, and for identical sequences. One of "
        "0.05 or below is evidence of types."
    )
    section.add("null_test", caption, null, shown=null.select(_NULL_COLUMNS))
    draft.methods.append(
        "We tested for types by a parametric bootstrap of the average silhouette width (Studer "
        f"2021), adjusted by max-T. {tested}"
    )


def _partition(draft: Draft, k: int, method: str, ties: Ties) -> None:
    options: dict[str, Any] = {"distance": draft.distance, "overwrite": True}
    if ties != "alphabet" and method != "clara":
        options["ties"] = ties
    if method in ("pam", "clara"):
        partition = pam if method == "pam" else clara
        draft.add(partition, k, **options, seed=draft.seed)
    elif method == "pam_ward":
        draft.add(pam, k, init="ward", **options)
    elif method in ("ward", "ward_d"):
        draft.add(ward, k, squared=method == "ward", **options)
    else:
        draft.add(linkage, k, method=method, **options)


def _cited(method: str) -> str:
    source = "Ward (1963)" if method in ("ward", "ward_d") else "Kaufman and Rousseeuw (1990)"
    return f"{wording.CLUSTERINGS[method]}, as in {source}"


def _say_if_arbitrary(draft: Draft, method: str) -> None:
    if method in LINKAGES and draft.n_distinct() > _USUAL_TRIED:  # It would cluster all again.
        draft.methods.append("On so many sequences, other orders of tied merges were not tried.")
        return
    found = arbitrariness(draft.lives, distance=draft.distance, method=method, seed=draft.seed)
    if found.is_arbitrary:
        # The explanation has the share of people who are tied, who may be few.
        brief = "The partition is partly arbitrary: a clearly different one fits as well."
        draft.findings.append(brief if min_cell() else found.explanation)
