"""How the contract calls each public method, chart and expression."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

import polars_seq as ps
from polars_seq.describe import expressions
from tests.contract.people import DOMAINS, PERIODS, STATES, ordinary


@dataclass
class Entry:
    """`prepare` makes the method's input from the people, and `call` applies the method.

    `invariant` picks out what equivalent samples must share, if the result also speaks of rows.
    `exempt` gives the reason why a check ("nulls", "shuffled", "frequency", "order") cannot hold.
    """

    prepare: Callable
    call: Callable
    row_by_row: bool = False
    exempt: dict[str, str] = field(default_factory=dict)
    invariant: Callable | None = None


ENTRIES = {}


def public(name):
    kind, _, short = name.rpartition(".")
    return getattr({"": ps, "plot": ps.plots, "expr": expressions}[kind], short)


def summary(names, prepare, *arguments, exempt=None, invariant=None, row_by_row=False, **options):
    """Enter methods that return a table or a chart."""
    for name in names.split():

        def call(frame, name=name):
            return public(name)(frame, *arguments, **options)

        ENTRIES[name] = Entry(prepare, call, row_by_row, exempt or {}, invariant)


def adder(names, prepare, *arguments, **options):
    """Enter methods that return the people, with other columns."""
    summary(names, prepare, *arguments, row_by_row=True, **options)


def expression(names, *arguments):
    for name in names.split():

        def call(frame, name=name):
            return frame.with_columns(result=getattr(pl.col("a").seq, name)(*arguments))

        ENTRIES[f"expr.{name}"] = Entry(one, call, row_by_row=True)


def then(name):
    """Prepare by calling another entry, for the methods that take its result."""
    return lambda people: ENTRIES[name].call(ENTRIES[name].prepare(people))


def three(people):
    return people


def one(people):
    return people.drop("b", "b_start", "c", "c_start")


def measured(people):
    return one(people).seq.om()


def flagged(people):
    return measured(people).seq.flag_deviant(mean_threshold=1.2)


def followed(people):
    return one(people).with_columns(died=pl.col("x") < 0.5)


def domains(people):
    return people.seq.om("a").seq.om("b").seq.om("c")


def joined(people):
    return domains(people).seq.joint([f"{domain}_om" for domain in DOMAINS])


def wide(people):
    cells = [pl.col("a").list.get(t).cast(pl.String).alias(p) for t, p in enumerate(PERIODS)]
    return one(people).with_columns(cells).drop("a", "a_start")


def by_person(frame):
    """The first copy of each person with data, in order: for results laid out by row number."""
    kept = frame.filter(pl.col("a").is_not_null()).sort("person", "id")
    return kept.unique("person", keep="first", maintain_order=True)


def _with_matrix(frame):
    x = frame.lazy().collect()["x"].to_numpy()
    return frame.seq.with_matrix(np.abs(x[:, None] - x))


def _exported(frame):
    path = frame.seq.export_distances("pairs.parquet", columns=["person"], overwrite=True)
    return pl.read_parquet(path)


def _written(frame):
    return ps.read(frame.seq.write("people.parquet", overwrite=True))


def _printed(frame):
    return frame.seq.write_table("table.html", overwrite=True).read_text(encoding="utf-8")


def _distinct_pairs(pairs):
    persons = pl.selectors.contains("person")
    return pairs.drop_nulls("a_om").select(persons, "a_om").unique().sort(persons)


def _path(frame):
    """Identical sequences take their ranks in any order, so compare the sequences passed."""
    return frame.drop_nulls("order").sort("order").select("a").unique(maintain_order=True)


def _merges(tree):
    """Leaves are row numbers, and each copy of a row is one more merge at height 0."""
    return tree.filter(pl.col("height") > 0).select("height", "n")


def _estimates(table):
    return table.drop("n_missing", strict=False)


def _without_missing_row(table):
    return table.filter(pl.col("statistic") != "n_missing")


def _survival_tables(result):
    return [_estimates(result.curves), _estimates(result.cox), result.tests]


def _findings(analysis):
    return replace(
        analysis, findings=[line for line in analysis.findings if "left out" not in line]
    )


_FILLED = "a person without events has a sequence"
FEW = {"permutations": 19}
FORMULA = "cluster ~ x + g"

# Sequences and their description
adder("from_wide", wide, PERIODS)
adder("from_text", lambda people: one(people).seq.to_text().drop("a", "a_start"), "a_text")
adder("from_long", then("to_long"), "state", exempt={"order": "it sorts by id"})
adder("from_spells", then("to_spells"), "state", exempt={"order": "it sorts by id"})
adder("from_events", then("to_long"), "state", exempt={"order": "it sorts by id", "nulls": _FILLED})
adder("from_lists", lambda people: one(people).cast({"a": pl.List(pl.String)}), states=STATES)
ENTRIES["stack_cohorts"] = Entry(
    one, lambda frame: frame.head(1).seq.stack_cohorts(frame.slice(1)), row_by_row=True
)
adder("to_wide to_long to_spells to_text indicators", one)
adder("window", one, first="t2", last="t5")
adder("time_axis", one, start=18, per_unit=12, title="Age")
adder("recode", one, {"job": "work"})
adder("rename", one, "work")
adder("coarsen", one, 3)
summary("missing_summary", one, exempt={"nulls": "it counts the people without data"})
adder("weighted", one, "copies", overwrite=True, exempt={"frequency": "it replaces the weights"})
summary("crosstab plot.crosstab", one, "g", nulls="drop")
summary("summary_table", one, ["x", "g"], by="cluster", exempt={"nulls": "Nulls are counted."})
summary("plot.covariates", one, ["g", "other"])
summary("state_distribution entropy_over_time modal_states mean_time", one, by="g")
summary("transition_rates frequent_sequences", one, by="g")
summary("plot.distribution plot.entropy plot.modal_states plot.mean_time", one, by="g")
summary("plot.transition_rates plot.frequent_sequences", one, by="g")
expression("length n_observed n_spells n_transitions n_visited mean_duration duration_sd")
expression("longest_spell durations spell_states spells entropy transition_share visited_share")
expression("recurrence n_subsequences complexity volatility turbulence")
expression("time_in share_in spell_share first_occurrence last_occurrence integration", "job")
expression("contains starts_with ends_with", "job")


def _ranked(name):
    def call(frame):
        schema = frame.collect_schema()
        order = [state for state in STATES if state in schema["a"].inner.categories]
        weights = {"weights": "seq_count"} if name == "precarity" and "seq_count" in schema else {}
        return frame.with_columns(result=getattr(pl.col("a").seq, name)(order, **weights))

    return Entry(one, call, row_by_row=True)


for _name in ("badness", "degradation", "insecurity", "precarity"):
    ENTRIES[f"expr.{_name}"] = _ranked(_name)


# Gaps
def gappy(people):
    kept = (
        pl.col("a").list.head(5).list.concat(pl.lit([None] * 3, pl.List(people.schema["a"].inner)))
    )
    leaves = (pl.col("person") % 4 == 1) & pl.col("a").is_not_null()
    return one(people).with_columns(a=pl.when(leaves).then(kept).otherwise("a"))


_SHARED_DRAW = {"frequency": "the people of one row share its draws"}
adder("impute", gappy, 2, covariates="g", exempt=_SHARED_DRAW)
summary("plot.missing", gappy, by="g", exempt={"nulls": "it draws the people without data"})
adder("per_person", then("impute"), exempt=_SHARED_DRAW)

# Distances
summary("costs indels", one)
adder("om", one)
adder("distance", one, "lcs")
adder("distance_to", measured, ["job"] * len(PERIODS))
adder("nearest_neighbors", measured, 3, id="person")
ENTRIES["matrix"] = Entry(measured, lambda frame: by_person(frame).seq.matrix())
ENTRIES["with_matrix"] = Entry(one, _with_matrix, row_by_row=True)
ENTRIES["write"] = Entry(
    one, _written, invariant=lambda rows: rows.drop_nulls("a")["a"].unique().sort().to_frame()
)
ENTRIES["export_distances"] = Entry(measured, _exported, invariant=_distinct_pairs)

# Clusters
adder("pam clara ward linkage", measured, 3, name="found")
adder("silhouettes name_clusters mds", measured)
adder("reorder_clusters", measured, "size")
adder("merge_clusters", measured, [1, 2], name="merged")
adder("seriate", measured, invariant=_path)
ENTRIES["assign"] = Entry(
    one, lambda frame: frame.seq.assign(measured(ordinary()), name="found"), True
)
summary("medoids quality mds_eigenvalues representatives", measured)
summary("ward_tree linkage_tree", measured, invariant=_merges)
summary("compare_partitions", measured, range(2, 5))
summary("relative_frequency plot.relative_frequency", measured, 4)
summary("choose_k plot.quality", then("compare_partitions"))
summary("null_test", measured, range(2, 5), method="ward", replicates=19)
summary("plot.null_test", then("null_test"))
summary("plot.index", measured, by="cluster")
summary("plot.dendrogram", measured, 3, leaves=8)
summary("plot.silhouettes plot.representatives", measured)
summary("plot.mds", then("mds"))

# Soft clusters
adder("fanny fuzzy_clara", measured, 3, name="found")
adder("representativeness medoid_memberships", measured)
summary("soft_quality plot.memberships", then("fuzzy_clara"))
summary("deviance_memberships", lambda people: flagged(people).seq.fanny(3, name="found"))

# Deviant cases
adder("flag_deviant", measured)
adder("explain_deviant", flagged)
adder("refine", flagged, 2)
adder("stability", flagged, resamples=5, mean_threshold=1.2)
summary("deviance_summary plot.flagged_index", flagged)
summary("deviance_sweep", measured)
summary("expected_deviance", measured, replicates=3)
summary("plot.deviance_sweep", then("deviance_sweep"))

# Robustness
summary("agreement", one, ["cluster", "other"])
summary("arbitrariness", measured)
summary("robustness", measured, FORMULA, measures="ham", costs="constant", k=[2, 3], methods="ward")
summary("robustness_summary plot.robustness", then("robustness"))
adder("consensus", measured, 3, name="found", replicates=5)
summary("remaining_association", measured, "x", cluster=["cluster", "other"], **FEW)
summary("rarcat", measured, FORMULA, replicates=5)

# Models
summary("multinomial marginal_effects", one, FORMULA, invariant=_estimates)
summary("regression", one, "y ~ x + cluster", invariant=_estimates)
summary("predicted_probabilities", one, FORMULA, by="g", invariant=_estimates)
summary("plot.predicted_probabilities", then("predicted_probabilities"))
summary("fit_statistics", one, FORMULA, invariant=_without_missing_row)
summary("survival", followed, "y", event="died", landmark=-1, invariant=_survival_tables)
summary("plot.survival", lambda people: then("survival")(people).curves)
summary("regression_sensitivity", flagged, FORMULA, invariant=_estimates)
summary("coefficient_shifts", flagged, "y ~ x + cluster", draws=20)
summary("coefficient_changes plot.coefficients", then("regression_sensitivity"))
summary("discrepancy homogeneity", measured, "g", **FEW)
summary("group_discrepancy", measured, "g")
adder("center_distances", measured, "g")
summary("discrepancy_over_time", one, "g")
summary("plot.discrepancy_over_time", then("discrepancy_over_time"))
adder("tree", measured, ["g", "x"], max_depth=2)
summary("tree_nodes plot.tree", then("tree"))

# Markov models
adder("markov_mixture", one, [1, 2], covariates="g", starts=2, name="found", tolerance=1e-5)
adder("hmm", three, 2, sequence=DOMAINS, k=2, starts=2, name="found", tolerance=1e-5)
summary("plot.model_transitions", lambda people: then("markov_mixture")(people).transitions)
summary("plot.model_sizes", lambda people: then("markov_mixture")(people).sizes)
summary("plot.emissions", lambda people: then("hmm")(people).emissions)

# Groups and pairs
summary("compare_groups", measured, "g", **FEW)
summary("typical_states", one, "g", **FEW)
summary("plot.typical_states", then("typical_states"))
adder("linked_lives", three, DOMAINS, by="g", draws=200)
summary("linked_lives_test", three, DOMAINS, by="g", **FEW)
summary("plot.linked_lives", then("linked_lives"), by="g")
ENTRIES["alignment"] = Entry(measured, lambda f: by_person(f).seq.alignment([0, 1], id="person"))
summary("plot.alignment", then("alignment"))

# Event patterns
summary("frequent_patterns", one, min_support=0.2, by="g")
summary("discriminant_patterns", one, "g", min_support=0.1, **FEW)
summary("plot.patterns", then("discriminant_patterns"))
adder("has_pattern", one, "job")

# Tables
ENTRIES["write_table"] = Entry(then("mean_time"), _printed)
ENTRIES["preview"] = Entry(one, lambda frame: repr(by_person(frame).seq.preview(columns="person")))

# Several domains
adder("joint", domains)
ENTRIES["join_domains"] = Entry(
    three,
    lambda frame: one(frame).seq.join_domains(frame.select("id", "b", "b_start")),
    row_by_row=True,
)
summary("mantel cronbach domain_pca", domains, **FEW)
summary("mantel_difference", domains, by="g")
adder("joint_analysis", domains, k=3, cluster="found", invariant=_findings, **FEW)
summary("state_association", three)
summary("cluster_association", three, ["cluster", "other"])
summary("joint_fit joint_mds dispersion plot.joint_index", joined)
summary("joint_partitions", joined, [2, 3])
summary("plot.mantel", then("mantel"))
summary("plot.loadings plot.scree", then("domain_pca"))
summary("plot.joint_fit", then("joint_fit"))
summary("plot.joint_partitions", then("joint_partitions"))
summary("plot.dispersion", then("dispersion"))

# Reports. Their words count rows and people without data, so the people's results are compared.
_REPORT = {"k": 3, "overwrite": True, "invariant": lambda report: report.frame}
adder("deviant_report", one, "report", subtypes=2, mean_threshold=1.2, **_REPORT)
adder("cluster_report", one, "report", **_REPORT)
adder("describe_report", one, "report", overwrite=True, invariant=lambda report: report.frame)
adder("joint_report", three, "report", **FEW, **_REPORT)
