"""The sections of the joint report."""

import polars as pl

from polars_seq import plots
from polars_seq.core.errors import counted
from polars_seq.disclosure.cells import MERGED, min_cell
from polars_seq.domains.conclusions.result import JointAnalysis
from polars_seq.reports.document import Section
from polars_seq.reports.protected import Protected


def reduced_columns(result: JointAnalysis) -> list[str]:
    return result.reduced["column"].unique(maintain_order=True).to_list()


def association_section(result: JointAnalysis) -> Section:
    question = (
        "Do people who are alike in one domain tend to be alike in another? The Mantel coefficient "
        "correlates two domains' distances, and Cronbach's α sums up all of them. A value "
        "above the chance level exceeds what independent domains give 19 times in 20, and the "
        "excess is how far a correlation lies above their mean."
    )
    section = Section("Are the domains associated?", [question])
    if len(result.domains) > 2:
        caption = "Correlations between the domains' distances."
        section.add("mantel", caption, plots.mantel(result.mantel))
        caption = "Up to the first that is within chance, each eigenvalue stands for a block."
        section.add("scree", caption, plots.scree(result.pca))
        caption = "The domains that load together form a block."
        section.add("loadings", caption, plots.loadings(result.pca))
    _add_table(section, "mantel", "Mantel correlations.", result.mantel)
    caption = "Cronbach's α. It rises without a domain that is the odd one out."
    _add_table(section, "cronbach", caption, result.cronbach, pl.col("alpha").is_not_null())
    _add_table(section, "pca", "Principal components of the correlations.", result.pca)
    return section


def fit_section(result: JointAnalysis) -> Section:
    method = (
        "Each domain's distances are correlated with the joint distance, and with the joint "
        "distance made without one domain. SSC is the sum of the squared correlations."
    )
    section = Section("Does the joint distance represent them?", [method])
    section.add("joint_fit", "Correlations with the joint distances.", plots.joint_fit(result.fit))
    _add_table(section, "joint_fit", "The same, with SSC.", result.fit)
    caption = (
        "The share of each distance that the first axes of the joint distance's map (MDS) "
        "explain. The ceiling is that of its own axes."
    )
    _add_table(section, "joint_mds", caption, result.mds.drop("without"))
    return section


def partitions_section(result: JointAnalysis) -> Section:
    section = Section("Do the clusters describe each domain?", [])
    caption = (
        "R² and silhouette of the joint partition on each distance. Dashed lines are the R² of a "
        f"domain's own partition, its ceiling.{_on_sample(result.by_k)}"
    )
    section.add("joint_partitions", caption, plots.joint_partitions(result.by_k))
    at_k = f"At {counted(result.k, 'cluster')}, also with each domain left out of the clustering."
    _add_table(section, "joint_partitions", at_k, result.partitions, pl.col("k") == result.k)
    return section


def clusters_section(result: JointAnalysis) -> Section:
    section = Section("The clusters", [])
    lines = plots.joint_index(result.frame, result.cluster, distance=result.joint)
    section.add("clusters", "A person is on the same line in every panel of their column.", lines)
    caption = (
        "Each cluster's dispersion as a ratio to that of all cases: near 0 is tight, and near 1 "
        f"describes nothing.{_on_sample(result.dispersion)}"
    )
    section.add("dispersion", caption, plots.dispersion(result.dispersion))
    _add_table(section, "dispersion", "The same, with the clusters' sizes.", result.dispersion)
    return section


def protected_clusters_section(result: JointAnalysis, sequences: list[str]) -> Section:
    """Show the distributions of one partition: two could be set against each other."""
    analysed = result.frame.filter(result.frame[result.joint].is_not_null())
    protected = Protected.of(analysed, sequences, result.cluster)
    section = Section("The clusters", [])
    protected.add_distributions(section, "clusters")
    shown = set(protected.sizes()["group"].cast(pl.String)) - {MERGED}
    ratios = result.dispersion.filter(pl.col("cluster").cast(pl.String).is_in(shown))
    # A sample may hold few of a cluster's people.
    ratios = ratios.filter(pl.col("n") >= min_cell()).select("cluster", "distance", "ratio")
    caption = "Each cluster's dispersion as a ratio to that of all cases: near 0 is tight."
    if ratios.height:
        section.add("dispersion", caption, plots.dispersion(ratios))
        section.add("dispersion", "The same, as a table.", ratios)
    return section


def reduced_section(result: JointAnalysis) -> Section:
    section = Section("Typologies of fewer domains", [])
    for number, column in enumerate(reduced_columns(result), start=1):
        own = result.reduced.filter(column=column)
        about = f"Clusters made without {own['without'][0]}"
        lines = plots.joint_index(result.frame, column, distance=result.joint)
        section.add(f"reduced_clusters_{number}", f"{about}, in every domain.", lines)
        ratios = plots.dispersion(own.drop("without", "column"))
        section.add(f"reduced_dispersion_{number}", f"{about}: their dispersion ratios.", ratios)
    _add_table(section, "reduced", "The same, with the clusters' sizes.", result.reduced)
    return section


def subgroups_section(result: JointAnalysis, subgroups: pl.DataFrame) -> Section:
    listed = pl.col("blocks").list.eval(pl.element().list.join(", ")).list.join("; ")
    section = Section("Do subgroups differ?", [])
    _add_table(section, "subgroups", "Each subgroup's own verdict.", subgroups.with_columns(listed))
    caption = "Mantel correlations within each subgroup."
    _add_table(section, "mantel_by_group", caption, result.mantel)
    if result.difference is not None:
        caption = (
            "Differences between the subgroups' correlations, with 95% intervals, among people "
            "with the same shared gaps and states. The p-values are not adjusted for their number."
        )
        _add_table(section, "mantel_difference", caption, result.difference)
    return section


def _on_sample(table: pl.DataFrame) -> str:
    return " From a random sample." if "sampled" in table and table["sampled"].any() else ""


def _add_table(
    section: Section, name: str, caption: str, table: pl.DataFrame, rows: pl.Expr | bool = True
) -> None:
    """Save a whole table, and show some rows of it without the columns that say nothing."""
    is_unweighted = table["weight"].is_close(table["n"]).all()
    hidden = ["sampled", "weight", "weight_other"] if is_unweighted else ["sampled"]
    shown = table.filter(rows).drop(hidden, strict=False)
    section.add(name, caption + _on_sample(table), table, shown=shown)
