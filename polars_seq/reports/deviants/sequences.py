"""The first step: measure the distances, and describe the sequences."""

from collections.abc import Sequence
from typing import Any

from polars_seq import plots
from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.errors import SeqError, counted
from polars_seq.core.typing import AnyFrame
from polars_seq.describe.distributions import mean_time
from polars_seq.disclosure.cells import min_cell
from polars_seq.distances.distance import om
from polars_seq.matrices.handles import resolve_distance, sequence_behind
from polars_seq.reports import wording
from polars_seq.reports.deviants.draft import RESULTS, Draft
from polars_seq.reports.imputing import impute_gaps, take_first_imputation
from polars_seq.reports.own_columns import set_aside
from polars_seq.reports.script import begin
from polars_seq.sequences.weights import read_weights
from polars_seq.stats.cases import load_cases


def measure(
    frame: AnyFrame,
    sequence: str | None,
    distance: str | None,
    options: dict[str, Any],
    seed: int,
    *,
    cluster: bool,
    covariates: Sequence[str] = (),
) -> Draft:
    """Begin a draft. Without `cluster`, distances that come with their clusters keep them."""
    script = begin(frame, "Measure the distances, and cluster; the report says how k was chosen")
    data = script.frames["data"]
    given = wording.given(options)
    if distance is not None and given:
        raise SeqError(
            f"distance= uses a column as it is, so {next(iter(given))}= has no effect. Give "
            "one of them."
        )
    nothing_asked = sequence is None and not given
    own = distance is not None or (nothing_asked and bool(handle_keys(data)))
    keeps_clusters = own and not cluster and "cluster" in data.columns
    if own:
        distance = resolve_distance(data, distance, of=["cluster"] * keeps_clusters)
    sequence = sequence_behind(data, sequence, distance)
    needed = [*RESULTS, "cluster_name", *["cluster"] * (not keeps_clusters)]
    renamed = set_aside(script, "lives", needed + [f"{sequence}_om"] * (not own))
    if given.get("missing") == "impute":
        predictors = [renamed.get(name, name) for name in covariates if name in data.columns]
        script.about_input.append(impute_gaps(script, [sequence], predictors, seed))
        script.apply("stack", om, sequence, **given | {"missing": "error"}, overwrite=True)
        take_first_imputation(script)
    elif distance is None:
        script.apply("lives", om, sequence, **given, overwrite=True)
    distance = f"{sequence}_om" if distance is None else distance
    (entry,) = load_cases(script.frames["lives"], distance).entries.values()
    draft = Draft(script, sequence, distance, entry, seed, renamed, keeps_clusters)
    _describe(draft, f", in the data's own column {distance!r}," if own else "")
    return draft


def _describe(draft: Draft, whence: str) -> None:
    about = wording.about_sequences(draft.lives, draft.sequence)
    draft.findings.append(f"The data are {about}.")
    weights = read_weights(draft.lives)
    if weights.kind == "sampling":
        n_weightless = (weights.values == 0).sum()
        weightless = (
            f" The tests leave out {counted(n_weightless, 'person', 'people')} of weight 0."
        )
        draft.findings.append(
            "Shares are weighted, and counts are people. In the tables, n is people and "
            "other counts are weighted." + weightless * bool(n_weightless and not min_cell())
        )
    draft.methods.extend(
        [
            *draft.script.about_input,
            f"We analysed {about}.",
            wording.about_weights(draft.lives),
            f"Distances{whence} were {wording.about_distance(draft.entry)}.",
        ]
    )
    if min_cell():
        return  # The distributions are shown once, by cluster.
    section = draft.section("The sequences")
    shares = plots.distribution(draft.lives, draft.sequence)
    section.add("distribution", "The share of each state over time.", shares)
    times = mean_time(draft.lives, draft.sequence)
    section.add("mean_time", "Mean number of periods in each state.", times)
