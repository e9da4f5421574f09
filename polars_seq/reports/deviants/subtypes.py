"""The refined typology, and whether more clusters would have done as well."""

import polars as pl

from polars_seq import plots
from polars_seq.clustering.around_medoids.pam import clara
from polars_seq.clustering.judging.choosing import choose_k
from polars_seq.clustering.judging.quality import compare_partitions
from polars_seq.core.errors import SeqError, counted
from polars_seq.core.groups import groups_of
from polars_seq.deviance.counts import deviance_summary
from polars_seq.deviance.subtypes import refine
from polars_seq.reports.deviants.draft import Draft
from polars_seq.sequences.cross_tables import crosstab, read_cross_table

_MOST_SUBTYPES = 10
# Above this many distinct deviant sequences, the criteria are computed on a sample.
_EXACT = 3000
_FINER_SAMPLE = 1000
_FINEST = 30
_SMALL_PANELS = {"width": 200, "height": 130, "per_row": 5}


def add_subtypes(draft: Draft, k: int | None) -> None:
    """Cluster the deviant cases again into k subtypes, or as many as the criteria favour."""
    if not deviance_summary(draft.lives)["deviant"].sum():
        return
    k, how = _number_of_subtypes(draft, k)
    draft.script.comment("Cluster the deviant cases among themselves")
    draft.script.apply("lives", refine, k, distance=draft.distance, seed=draft.seed, overwrite=True)
    draft.methods.append(
        f"The deviant cases were clustered again by PAM into {counted(k, 'subtype')}, {how}."
    )
    explanation = (
        "The regular cases keep their clusters (R), and the deviant ones are clustered again among "
        "themselves (D). These subtypes describe the deviant cases; they were not tested as types."
    )
    section = draft.section("The refined typology", explanation)
    subtypes = plots.index(draft.lives, by="subtype", **{**_SMALL_PANELS, **draft.drawing})
    section.add("subtypes", "The refined typology.", subtypes)
    caption = "Which clusters the subtypes come from."
    section.add(
        "subtypes_by_cluster", caption, plots.crosstab(draft.lives, "subtype", nulls="drop")
    )
    table = crosstab(draft.lives, "subtype", wide=True, nulls="drop")
    section.add("subtypes_by_cluster", "The same, as a table.", table, decimals=1)
    _add_finer_partitions(draft, k)


def _number_of_subtypes(draft: Draft, k: int | None) -> tuple[int, str]:
    most = draft.n_distinct(pl.col("deviant"))
    if k is not None and k > most:
        raise SeqError(
            f"subtypes={k}, but the deviant cases have {counted(most, 'distinct sequence')}. "
            "Ask for that many at most."
        )
    if k is not None:
        return k, "as asked"
    if most < 3:
        return 1, "being so few"
    sample = _EXACT if most > _EXACT else None
    table = compare_partitions(
        draft.lives.filter("deviant"),
        range(2, min(_MOST_SUBTYPES, most - 1) + 1),
        methods="pam",
        distance=draft.distance,
        sample=sample,
        seed=draft.seed,
    )
    on_sample = f" on a sample of {sample:,}" if sample else ""
    return choose_k(table).k, f"chosen by the quality criteria{on_sample}"


def _add_finer_partitions(draft: Draft, n_subtypes: int) -> None:
    """Cluster everyone into as many groups as the refined typology has, and into half way there."""
    k = len(groups_of(draft.lives["cluster"]))
    finest = min(k + n_subtypes, draft.n_distinct())
    if not k < finest <= _FINEST:
        return
    explanation = (
        "Would more clusters have set the deviant cases apart? A finer partition of everyone "
        "often divides the common patterns instead."
    )
    section = draft.section("Finer partitions", explanation)
    rows = []
    for finer_k in sorted({(k + finest + 1) // 2, finest}):
        finer = clara(
            draft.lives,
            finer_k,
            distance=draft.distance,
            sample=_FINER_SAMPLE,
            starts=2,
            seed=draft.seed,
            overwrite=True,
        )
        finer = finer.with_columns(draft.lives["deviant"])
        crossed = read_cross_table(finer, "cluster", "deviant", "drop")
        deviant = crossed.counts[:, crossed.columns.index_of(True)]
        is_apart = 2 * deviant > crossed.counts.sum(axis=1)
        rows.append((finer_k, int(is_apart.sum()), float(deviant[is_apart].sum() / deviant.sum())))
    figure = plots.index(finer, by="cluster", **{**_SMALL_PANELS, **draft.drawing})
    section.add("finer_partition", f"Everyone in {finest} clusters, by PAM.", figure)
    caption = (
        "How many clusters of each partition are mostly deviant cases, and the share of all "
        "deviant cases that they hold."
    )
    table = pl.DataFrame(rows, ["k", "mostly_deviant", "share"], orient="row")
    section.add("finer_partitions", caption, table)
    samples = f", on samples of {_FINER_SAMPLE:,}" * (draft.n_distinct() > _FINER_SAMPLE)
    ks = " and ".join(map(str, table["k"]))
    draft.methods.append(f"Finer partitions of all cases, into {ks} clusters, used PAM{samples}.")
