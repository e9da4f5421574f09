"""What the gaps mean for the results: whether those follow them, or vary between imputations."""

from polars_seq.disclosure.cells import min_cell
from polars_seq.imputation.people import per_person
from polars_seq.reports.deviants.draft import Draft
from polars_seq.reports.imputing import N_IMPUTATIONS, missingness_findings
from polars_seq.sequences.weights import read_weights
from polars_seq.stats.cases import load_cases

_SUBJECTS = {"cluster": "The clusters", "deviant": "The flags of deviant cases"}
_SAME = {"cluster": "are in the same cluster", "deviant": "have the same flag"}


def judge_gaps(draft: Draft, *results: str) -> None:
    """Add the findings on missingness for the columns ``cluster`` and ``deviant``, or the first."""
    for column in results:
        cases = load_cases(draft.lives, draft.distance, groups=[column])
        draft.findings.extend(missingness_findings(cases, column, _SUBJECTS[column]))
    if draft.analysed == "stack":
        _describe_certainty(draft, results)


def _describe_certainty(draft: Draft, results: tuple[str, ...]) -> None:
    people = draft.script.apply("people = stack", per_person).drop_nulls("cluster")
    weight = read_weights(people).values
    shares = (weight @ (people[f"{name}_certainty"] == 1).to_numpy() for name in results)
    same = " and ".join(
        f"{share / weight.sum():.0%} of the people {_SAME[name]}"
        for name, share in zip(results, shares, strict=True)
    )
    certain = "" if min_cell() else f" In all of them, {same}."
    finding = (
        f"Gaps were imputed {N_IMPUTATIONS} times.{certain} The clusters come from all the "
        "imputations, and any coefficients are pooled by Rubin's rules. The counts, charts, tests "
        "against chance and the file of cases show the first imputation."
    )
    draft.findings.append(finding)
    draft.section("How much do the gaps matter?", finding)
