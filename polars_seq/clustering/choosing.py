"""Reading a table of criteria: each one's best partition, and the one to choose."""

from dataclasses import dataclass

import polars as pl

from polars_seq.clustering.criteria import CRITERIA
from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import read_columns, schema_of
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import AnyFrame

METHOD_LABELS = {
    "pam": "PAM",
    "pam_ward": "PAM from Ward",
    "ward": "Ward",
    "ward_d": "Ward on plain distances",
    "average": "Average linkage",
    "complete": "Complete linkage",
}
# One criterion of each family. Somers' D, the weighted silhouette and the squared F repeat their
# siblings, and R² only rises. Gamma and C both rank the distances, so they share a vote.
_VOTES = {
    "silhouette": 1.0,
    "point_biserial": 1.0,
    "pseudo_f": 1.0,
    "hubert_gamma": 0.5,
    "hubert_c": 0.5,
}
# Kaufman and Rousseeuw's reading of the average silhouette width.
_STRUCTURE = (
    (0.70, "a strong structure"),
    (0.50, "a reasonable structure"),
    (0.25, "a weak structure, which could be artificial"),
    (-2.0, "no substantial structure: the clusters are a convenience rather than distinct types"),
)


@dataclass(frozen=True, eq=False)
class Choice:
    """The partition that the criteria favour, and why."""

    k: int
    method: str
    """A method of `compare_partitions` or, for a table from `quality`, the cluster column."""
    explanation: str
    """A few sentences in plain words."""
    ranking: pl.DataFrame
    """``method, k, score`` for each partition, the best first; 1 is best on every criterion."""

    def __str__(self) -> str:
        return self.explanation


def choose_k(frame: AnyFrame, distance: str | None = None) -> Choice:
    """Suggest a method and a number of clusters from the table of `compare_partitions`.

    Each criterion is rescaled from 0, for the worst partition in the table, to 1, for the best.
    The score is the mean of four views: the silhouette, the point-biserial correlation, pseudo F,
    and Hubert's gamma and C together. R² has no say, since it always rises with k. Ties go to the
    smaller k. The criteria measure compactness, not meaning, so look at the clusters too.

    Parameters
    ----------
    distance
        In a table with several distances, the one to go by. By default their scores are averaged.

    Examples
    --------
    >>> table = ps.datasets.careers(100, periods=24).seq.om().seq.compare_partitions(range(2, 7))
    >>> choice = table.seq.choose_k()
    >>> choice.ranking.row(0)[:2] == (choice.method, choice.k)
    True
    """
    values = long_criteria(frame).filter(pl.col("k") > 1)
    if distance is not None:
        check_choice("distance", distance, values["distance"].unique(maintain_order=True).to_list())
        values = values.filter(pl.col("distance") == distance)
    votes = _votes(values)
    values = values.filter(pl.col("criterion").is_in(list(votes)))
    if values.is_empty():
        raise SeqError(
            f"The table has no value of {listing(_VOTES)} for two or more clusters. Pass the "
            "result of compare_partitions(), on sequences that are not all the same."
        )
    merit = pl.col("merit")
    scale = ("distance", "criterion")
    span = merit.max() - merit.min()
    values = values.with_columns(
        score=pl.when(span > SUM_TIE).then((merit - merit.min()) / span).otherwise(1.0).over(scale),
        vote=pl.col("criterion").replace_strict(votes, return_dtype=pl.Float64),
    )
    score = (pl.col("score") * pl.col("vote")).sum() / pl.col("vote").sum()
    ranking = (
        values.group_by("method", "k", maintain_order=True)
        .agg(score=score.round(9))  # So that scores which differ by rounding sort as equal.
        .sort("score", "k", "method", descending=[True, False, False])
    )
    method, k, _ = ranking.row(0)
    return Choice(k, method, _explanation(values, ranking, sampled=is_sampled(frame)), ranking)


def long_criteria(frame: AnyFrame) -> pl.DataFrame:
    """Return ``method, k, distance, criterion, value, merit``; more merit is always better.

    It reads a table from `compare_partitions` or from `quality`, and leaves out null values.
    """
    schema = schema_of(frame)
    criteria = [name for name in CRITERIA if name in schema and schema[name].is_numeric()]
    if not criteria or "k" not in schema or not schema["k"].is_integer():
        raise SeqError(
            "Expected a table of criteria, with a whole number in 'k' and columns such as "
            f"'silhouette', but the frame has {listing(schema)}. Call compare_partitions() first."
        )
    source = "method" if "method" in schema else "partition"
    labels = {"method": source, "distance": "distance"}
    table = (
        frame.lazy()
        .select(
            pl.col("k").cast(pl.Int64),
            pl.col(criteria).cast(pl.Float64),
            **{
                new: pl.col(old).cast(pl.String).fill_null("") if old in schema else pl.lit("")
                for new, old in labels.items()
            },
        )
        .collect()
    )
    # Explanations and legends follow the order of these rows, which unpivot does not promise.
    values = pl.concat(
        table.select("method", "k", "distance", criterion=pl.lit(name), value=name)
        for name in criteria
    ).filter(pl.col("value").is_finite() & pl.col("k").is_not_null())
    if values.drop("value").is_duplicated().any():
        raise SeqError(
            f"The table has several rows for one {source}, k and distance. Filter it, or give the "
            f"runs different names in {source!r}."
        )
    minimised = pl.col("criterion").is_in([n for n, c in CRITERIA.items() if c.is_minimised])
    return values.with_columns(merit=pl.when(minimised).then(-pl.col("value")).otherwise("value"))


def is_best(*groups: str) -> pl.Expr:
    """Mark the rows of `long_criteria` with the most merit in their group, at the least such k."""
    is_top = pl.col("merit") >= pl.col("merit").max() - SUM_TIE
    return (is_top & (pl.col("k") == pl.col("k").filter(is_top).min())).over(groups)


def is_sampled(frame: AnyFrame) -> bool:
    """Tell whether any of a table's criteria were estimated from a sample."""
    is_labelled = schema_of(frame).get("sampled") == pl.Boolean
    return is_labelled and read_columns(frame, ["sampled"]).to_series().any()


def _votes(values: pl.DataFrame) -> dict[str, float]:
    """Let the weighted silhouette stand in where light clusters leave gaps in the plain one."""
    n_plain, n_weighted = (
        (values["criterion"] == name).sum() for name in ("silhouette", "silhouette_weighted")
    )
    stand_ins = {"silhouette": "silhouette_weighted"} if n_weighted > n_plain else {}
    return {stand_ins.get(name, name): vote for name, vote in _VOTES.items()}


def _explanation(values: pl.DataFrame, ranking: pl.DataFrame, *, sampled: bool) -> str:
    method, k, _ = ranking.row(0)
    is_chosen = (pl.col("method") == method) & (pl.col("k") == k)
    chosen = _partition(method, k)
    if ranking.height == 1:
        sentences = [f"The only partition scored is {chosen}."]
    else:
        several = values["distance"].n_unique() > 1
        sentences = [
            f"Of the {ranking.height} partitions compared, the best across the criteria"
            f"{' and the distances' if several else ''} is {chosen}.",
            *_preferences(values, method, k),
        ]
    widths = values.filter(is_chosen & pl.col("criterion").str.starts_with("silhouette"))["value"]
    if len(widths):
        width = round(float(widths.to_numpy().mean()), 2)
        reading = next(words for least, words in _STRUCTURE if width > least)
        sentences.append(f"Its average silhouette width, {width:.2f}, suggests {reading}.")
    rivals = ranking.filter(pl.col("k") != k)
    if rivals.height:
        is_close = rivals["score"][0] > ranking["score"][0] - 0.05
        rival = _partition(*rivals.row(0)[:2])
        sentences.append(
            f"{'Nearly as good' if is_close else 'The best with another k'} is {rival}."
        )
        if k == ranking["k"].max():
            sentences.append("No larger k was tried, so a larger one may be better still.")
    if sampled:
        sentences.append("The criteria were estimated from a sample.")
    return " ".join(sentences)


def _preferences(values: pl.DataFrame, method: str, k: int) -> list[str]:
    """Say which criteria agree with the choice, and what the others prefer."""
    means = values.group_by("criterion", "method", "k", maintain_order=True).agg(
        merit=pl.col("score").mean()
    )
    is_top = (pl.col("merit") >= pl.col("merit").max() - SUM_TIE).over("criterion")
    backers: dict[tuple[str, int], list[str]] = {}
    for (criterion,), top in means.filter(is_top).group_by("criterion", maintain_order=True):
        tied = top.sort("k", "method").select("method", "k").rows()
        label = CRITERIA[criterion].label
        label = label if label.startswith("Hubert") else f"the {label[0].lower()}{label[1:]}"
        backers.setdefault((method, k) if (method, k) in tied else tied[0], []).append(label)
    agreeing = backers.pop((method, k), [])
    sentences = [
        f"It is the best on {_in_words(agreeing)}."
        if agreeing
        else "It is a compromise: no criterion alone puts it first."
    ]
    for partition, labels in backers.items():
        sentences.append(f"On {_in_words(labels)}, the best is {_partition(*partition)}.")
    return sentences


def _partition(method: str, k: int) -> str:
    label = METHOD_LABELS.get(method, repr(method) if method else "the one")
    return f"{label.lower() if label.endswith('linkage') else label} with {k} clusters"


def _in_words(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
