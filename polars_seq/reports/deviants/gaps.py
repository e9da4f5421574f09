"""What the gaps mean for the results: whether those follow them, or vary between imputations."""

from polars_seq.disclosure.cells import min_cell
from polars_seq.imputation.people import per_person
from polars_seq.reports.deviants.draft import Draft
from polars_seq.reports.imputing import N_IMPUTATIONS, missingness_findings
from polars_seq.sequences.weights import read_weights
from polars_seq.stats.cases import load_cases

_SUBJECTS = {"cluster": "The clusters", "deviant": "The flags of deviant cases"}


def judge_gaps(draft: Draft) -> None:
    """Add the findings on missingness, once the clusters and flags are there."""
    for column, subject in _SUBJECTS.items():
        cases = load_cases(draft.lives, draft.distance, groups=[column])
        draft.findings.extend(missingness_findings(cases, column, subject))
    if draft.analysed == "stack":
        _describe_certainty(draft)


def _describe_certainty(draft: Draft) -> None:
    people = draft.script.apply("people = stack", per_person).drop_nulls("deviant")
    weight = read_weights(people).values
    cluster, flag = (
        weight @ (people[f"{name}_certainty"] == 1).to_numpy() / weight.sum() for name in _SUBJECTS
    )
    certain = (
        f" In all of them, {cluster:.0%} of the people are in the same cluster, and {flag:.0%} "
        "have the same flag."
    )
    finding = (
        f"Gaps were imputed {N_IMPUTATIONS} times.{'' if min_cell() else certain} The clusters "
        "come from all the imputations, and any coefficients are pooled by Rubin's rules. The "
        "counts, charts, tests against chance and the file of cases show the first imputation."
    )
    draft.findings.append(finding)
    draft.section("How much do the gaps matter?", finding)
