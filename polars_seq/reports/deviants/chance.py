"""The share of cases flagged, beside the share that clusters with no deviant cases would have."""

from typing import Any

import polars as pl

from polars_seq.core.errors import counted
from polars_seq.disclosure.cells import min_cell
from polars_seq.distances.remeasuring import CannotMeasureAgain
from polars_seq.reports.deviants.draft import Draft
from polars_seq.reports.document import Section
from polars_seq.validation.expected_deviance import LEVEL, expected_deviance
from polars_seq.validation.nulls.choice import default_sample

# The fewest with which a p-value can reach the level.
REPLICATES = 39
_TESTED = ("deviant", "far_out")
_SHARES = {
    "share": "share",
    "expected": "expected_share",
    "expected_low": "lowest_share",
    "expected_high": "highest_share",
}


def in_excess(table: pl.DataFrame) -> list[str]:
    """Return which of the tested rows of `expected_deviance` are above chance."""
    return table.filter(pl.col("flag").is_in(_TESTED), pl.col("p_value") <= LEVEL)["flag"].to_list()


def compare_with_chance(draft: Draft, section: Section, options: dict[str, Any]) -> None:
    """Add the comparison to the section on deviant cases, to the findings and to the methods."""
    try:
        table = draft.script.apply(
            "expected = lives",
            expected_deviance,
            distance=draft.distance,
            **options,
            replicates=REPLICATES,
            sample=default_sample(draft.entry, draft.n_distinct()),
            stop_early=True,
            seed=draft.seed,
        )
    except CannotMeasureAgain:
        draft.findings.append(
            "The criteria flag the edge of any cluster. How many they would flag with no deviant "
            "cases is not known, since this distance cannot measure simulated sequences."
        )
        return
    finding = _finding(table)
    draft.findings.append(finding)
    section.parts.append(finding)
    people = counted(table["n_tested"][0], "person", "people")
    n_run = table["replicates"][0]
    how = (
        f"{n_run} simulations of {'a random sample of ' * table['sampled'][0]}{people}, in "
        "which each cluster followed one Markov chain with its own transition rates in each period"
    )
    caption = (
        f"The shares flagged, beside the mean and range of {how}. The chains leave out the cases "
        "that are far out: beyond Tukey's outer fence and three medians from their medoid."
    )
    shown = table.select("flag", "n", *_SHARES, "p_value").rename(_SHARES)
    shown = shown.with_columns(pl.col("flag").str.replace_all("_", " "))
    if not min_cell():
        section.add("expected_deviance", caption, table, shown=shown)
    draft.methods.append(
        f"The share expected with no deviant cases came from {how}. The shares that were deviant "
        f"and far out were each tested at {LEVEL:.1%}."
        + " The simulations stopped early, as the answer was clear."
        * (n_run < REPLICATES)
    )


def _finding(table: pl.DataFrame) -> str:
    rows = {row["flag"]: row for row in table.iter_rows(named=True)}
    deviant = rows["deviant"]
    far_out = rows["far_out"]
    excess = in_excess(table)
    sample = f" in a random sample of {deviant['n_tested']:,.0f}" * deviant["sampled"]
    # Under min_cell, an observed share would give away a count that is hidden.
    observed = f", against {deviant['share']:.0%}{sample or ' here'}" * (not min_cell())
    far_share = "some" if min_cell() else f"{far_out['share']:.1%}"
    expected = (
        "The criteria flag the edge of any cluster. In simulated clusters with no deviant cases, "
        f"{deviant['expected']:.0%} would be expected by chance ({deviant['expected_low']:.0%} to "
        f"{deviant['expected_high']:.0%} in {deviant['replicates']} simulations){observed}."
    )
    if not excess:
        return f"{expected} So the share flagged is no evidence of an excess."
    if "far_out" not in excess:
        return f"{expected} The share flagged is more than chance would give."
    opening = (
        "The share flagged is more than chance would give, and" if "deviant" in excess else "Yet"
    )
    return (
        f"{expected} {opening} {far_share} of the cases lie very far from their "
        "medoid, which is more than chance explains."
    )
