"""What the gaps mean for the results: whether those follow them, or vary between imputations."""

from polars_seq.reports.deviants.draft import Draft
from polars_seq.reports.imputing import about_certainty, missingness_findings
from polars_seq.stats.cases import load_cases

_SUBJECTS = {"cluster": "The clusters", "deviant": "The flags of deviant cases"}


def judge_gaps(draft: Draft, *results: str) -> None:
    """Add the findings on missingness for the columns ``cluster`` and ``deviant``, or the first."""
    for column in results:
        cases = load_cases(draft.lives, draft.distance, groups=[column])
        draft.findings.extend(missingness_findings(cases, column, _SUBJECTS[column]))
    if draft.analysed == "stack":
        _describe_certainty(draft, results)


def _describe_certainty(draft: Draft, results: tuple[str, ...]) -> None:
    finding = (
        f"{about_certainty(draft.script, results)} The clusters come from all the imputations, and "
        "any coefficients are pooled by Rubin's rules. The counts, charts, tests against chance "
        "and the file of cases show the first imputation."
    )
    draft.findings.append(finding)
    draft.section("How much do the gaps matter?", finding)
