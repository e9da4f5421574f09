"""Who is in each group: the paper's Table 1, its Figure 7, and its Appendix C."""

import math

import polars as pl

from polars_seq import plots
from polars_seq.core.frames import col
from polars_seq.describe.summary_tables import summary_table
from polars_seq.regressions.formulas.design import categorical_columns
from polars_seq.regressions.formulas.parsing import Formula
from polars_seq.reports.deviants.draft import Draft
from polars_seq.reports.document import Section
from polars_seq.reports.summaries import add_summary, side_by_side
from polars_seq.sequences.cross_tables import crosstab

_FEWEST_COMPARED = 10
_MOST_SUBTYPES_SHOWN = 3
_MOST_COMBINATIONS = 40
_MOST_NUMBERS = 8


def variables_of(formula: Formula) -> list[str]:
    """Return the model's columns other than the typology."""
    return [name for name in formula.columns if name != "cluster"]


def describe_covariates(draft: Draft, formula: Formula, with_bases: list[str]) -> None:
    """Add a section on the model's variables. Those `with_bases` are categories."""
    variables = variables_of(formula)
    if not variables:
        return
    categories = categorical_columns(draft.lives, formula, with_bases)
    codes = [name for name in variables if name in categories] or None
    panels = [*variables, *_interactions(draft.lives, formula)]
    section = draft.section("Who is in each group?")
    add_summary(section, draft.lives, [draft.sequence], variables, "cluster", categories)
    groups = "subtype" if "subtype" in draft.lives.columns else "cluster"
    caption = "The variables in each group" + ", and their interactions" * (panels != variables)
    section.add("covariates", f"{caption}.", plots.covariates(draft.lives, panels, by=groups))
    if groups == "subtype":
        _compare_across_clusters(draft.lives, section, variables, codes, panels)


def _interactions(frame: pl.DataFrame, formula: Formula) -> list[str]:
    """Spell the model's interactions for `plots.covariates`, as far as it can draw them."""

    def n_bars(name: str) -> int:
        n = frame[name].n_unique()
        return 4 if frame[name].dtype.is_numeric() and n > _MOST_NUMBERS else n

    terms = (list(dict.fromkeys(factor.column for factor in term)) for term in formula.terms)
    return [
        ":".join(names)
        for names in terms
        if len(names) > 1
        and "cluster" not in names
        and all(name == name.strip() and not {":", "*"} & set(name) for name in names)
        and math.prod(map(n_bars, names)) <= _MOST_COMBINATIONS
    ]


def _compare_across_clusters(
    frame: pl.DataFrame,
    section: Section,
    variables: list[str],
    codes: list[str] | None,
    panels: list[str],
) -> None:
    """Compare the people of one deviant subtype who were put in different clusters."""
    n = pl.col("n")
    parts = crosstab(frame.filter("deviant"), "subtype").filter(n >= _FEWEST_COMPARED)
    parts = parts.filter(pl.len().over("subtype") > 1)
    if parts.is_empty():
        section.parts.append(
            f"No deviant subtype has {_FEWEST_COMPARED} or more people in each of two clusters, so "
            "none is compared across clusters."
        )
        return
    section.parts.append(
        "People with similar deviant sequences can be put in different clusters. Where they differ "
        "from each other, or from a cluster's regular cases, they can mask or magnify an effect."
    )
    label = pl.format("{} in “{}”", "subtype", "cluster")
    spread = parts.group_by("subtype", maintain_order=True).agg(outside=n.sum() - n.max())
    widest = spread.sort("outside", descending=True, maintain_order=True).head(_MOST_SUBTYPES_SHOWN)
    shown = parts.filter(pl.col("subtype").is_in(widest["subtype"].to_list()))

    def labelled(chosen: pl.DataFrame) -> pl.DataFrame:
        labels = chosen.select(label).to_series().to_list()
        order = pl.Enum(["Regular cases", *labels, "Other deviant cases"])
        rest = col("deviant").replace_strict({False: "Regular cases", True: "Other deviant cases"})
        part = pl.when(label.is_in(labels)).then(label).otherwise(rest)
        return frame.with_columns(subtype=part.cast(order))

    caption = (
        f"The deviant subtypes that are most divided, in each cluster that has {_FEWEST_COMPARED} "
        "or more of their people."
    )
    figure = plots.covariates(labelled(shown), panels, by="subtype")
    section.add("subtypes_across_clusters", caption, figure)
    table = summary_table(labelled(parts), variables, by="subtype", categorical=codes)
    in_figure = table.filter(pl.col("group").is_in(shown.select(label).to_series().to_list()))
    caption = "The same subtypes, as a table; the file has every divided one."
    section.add("subtypes_across_clusters", caption, table, shown=side_by_side(in_figure))
