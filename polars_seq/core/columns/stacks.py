"""A stack of imputations, and which methods know that its rows are copies of people."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_seq.core.errors import SeqError

if TYPE_CHECKING:  # Importing the package loads this file, and should not load NumPy.
    from polars_seq.core.typing import AnyFrame, Frame

IMPUTATION = "seq_imputation"
STACK = "seq_stack"
"""Holds the stack's size as it was made, such as ``10 x 400``, which a filter would hide."""

# Any method that is not listed here refuses a stack. tests/imputation/test_stacks.py checks each.
_ROW_BY_ROW = """
    impute weighted rename recode window coarsen to_wide to_text to_long to_spells
    from_wide from_text indicators write write_table preview assign time_axis
    matrix with_matrix has_pattern merge_clusters reorder_clusters
"""
# `read_weights` makes each copy 1/m of a person.
_WEIGHTED = """
    missing_summary crosstab summary_table state_distribution entropy_over_time modal_states
    mean_time transition_rates frequent_sequences costs indels om distance joint
    pam clara ward linkage medoids name_clusters quality silhouettes compare_partitions
    mds mds_eigenvalues representatives relative_frequency seriate deviance_summary
    group_discrepancy center_distances refine
    fanny fuzzy_clara medoid_memberships representativeness soft_quality deviance_memberships
    plots.distribution plots.entropy plots.modal_states plots.mean_time plots.transition_rates
    plots.frequent_sequences plots.index plots.joint_index plots.flagged_index plots.crosstab
    plots.missing plots.covariates plots.memberships
    plots.silhouettes plots.mds plots.representatives plots.relative_frequency
"""
_IN_EACH_IMPUTATION = """
    flag_deviant explain_deviant nearest_neighbors per_person
    multinomial regression regression_sensitivity marginal_effects predicted_probabilities
    survival fit_statistics discrepancy homogeneity compare_groups
    mantel mantel_difference joint_analysis
"""
TAKE_A_STACK = frozenset(f"{_ROW_BY_ROW} {_WEIGHTED} {_IN_EACH_IMPUTATION}".split())


def n_imputations(frame: AnyFrame) -> int:
    """Return how many imputations a frame holds. With 1, it is an ordinary frame."""
    if IMPUTATION not in frame.collect_schema():
        return 1
    return max(int(frame.lazy().select(pl.col(IMPUTATION).n_unique()).collect().item()), 1)


def each_imputation(stack: Frame) -> Iterator[Frame]:
    """Yield the completed frames, in order."""
    for number in stack.lazy().select(pl.col(IMPUTATION).unique().sort()).collect().to_series():
        yield stack.filter(pl.col(IMPUTATION).eq_missing(number))


def stack_refusal(subject: str) -> SeqError:
    return SeqError(
        f"{subject} cannot pool imputations, and would take each person's copies for people. Run "
        f"it on one completed frame at a time, as in filter({IMPUTATION}=1).drop({IMPUTATION!r}), "
        "and see whether the results agree."
    )


def check_takes_a_stack(function: Callable[..., Any], frame: object) -> None:
    """Refuse a stack for a public function that has not been made right for one."""
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return
    if IMPUTATION not in frame.collect_schema():
        return
    is_chart = function.__module__.startswith("polars_seq.plots.")
    name = f"plots.{function.__name__}" if is_chart else function.__name__
    if name not in TAKE_A_STACK and n_imputations(frame) > 1:
        raise stack_refusal(f"{name}()")
    if name not in _ROW_BY_ROW.split():
        _refuse_emptied(frame.lazy(), name)


def _refuse_emptied(stack: pl.LazyFrame, name: str) -> None:
    """Refuse a stack that has lost some imputations, and also rows of the others.

    If a filter emptied them, they still count towards m; if the user left them out, they do not.
    """
    sizes = stack.group_by(IMPUTATION).len().collect()
    # A stack from elsewhere tells only this much.
    m = sizes[IMPUTATION].cast(pl.Int64, strict=False).max()
    n_rows = sizes["len"].max()
    if STACK in stack.collect_schema():
        texts = stack.select(pl.col(STACK).unique().cast(pl.String)).collect().to_series()
        made = texts.str.extract_groups(r"^(?<m>\d+) x (?<n>\d+)$").struct.unnest().cast(pl.Int64)
        m, n_rows = made["m"].max() or m, made["n"].sum() or n_rows
    if isinstance(m, int) and len(sizes) < m and (sizes["len"] < n_rows).any():
        raise SeqError(
            f"Only {len(sizes)} of the {m} imputations have any of these rows, so {name}() cannot "
            f"tell whether a row is 1/{m} of a person. If a filter on a cluster or a flag emptied "
            "the others, keep all the rows and pass that column as by=. If you chose one "
            f"imputation, drop({IMPUTATION!r}) makes each row a person."
        )
