"""What a fitted model says of each person: a cluster, memberships and a hidden path."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from polars_seq.clustering.soft.columns import numbered_names, stem_of
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Floats, Integers
from polars_seq.markov.em import Expectation, emission_with_missing, log_priors, tasks_of
from polars_seq.markov.hidden_kernels import viterbi
from polars_seq.markov.model import state_labels, state_type
from polars_seq.markov.observed import Observed
from polars_seq.matrices.tasks import run_tasks
from polars_seq.sequences.columns import start_column, with_time_axis
from polars_seq.stats.cases import Cases


@dataclass(frozen=True)
class Names:
    """The names of the columns to add."""

    prefix: str
    cluster: str | None
    """None if the model is no mixture."""
    has_paths: bool

    def of_clusters(self, k: int) -> list[str]:
        memberships = numbered_names(stem_of(self.prefix), k)
        return [] if self.cluster is None else [self.cluster, *memberships]

    @property
    def of_paths(self) -> list[str]:
        path = f"{self.prefix}hidden"
        return [path, start_column(path), f"{path}_log_probability"] if self.has_paths else []

    @property
    def log_likelihood(self) -> str:
        return f"{self.prefix}log_likelihood"


def most_probable(memberships: Floats) -> Integers:
    """Return each unit's cluster, from 0. Among equally probable ones, the first wins."""
    is_top = memberships >= memberships.max(axis=1, keepdims=True) - SUM_TIE
    return np.asarray(is_top.argmax(axis=1), dtype=np.int64)


def result_columns(data: Observed, cases: Cases, fit: Expectation, names: Names) -> list[pl.Series]:
    """Return the columns for the frame, which are null for anyone whom the model rules out."""
    cluster = most_probable(fit.memberships)
    values = [pl.Series(cluster + 1), *map(pl.Series, fit.memberships.T)]
    found = dict(zip(names.of_clusters(fit.parameters.k), values, strict=False))
    if names.has_paths:
        path, _, log_probability = names.of_paths
        found[path], found[log_probability] = _hidden_paths(data, fit, cluster)
    found[names.log_likelihood] = pl.Series(fit.unit_log_likelihoods)
    possible = np.isfinite(fit.unit_log_likelihoods[cases.unit])
    units = pl.Series(np.full(cases.table.height, -1)).scatter(
        cases.rows[possible], cases.unit[possible]
    )
    units = units.replace(-1, None)
    return [column.gather(units).alias(name) for name, column in found.items()]


def path_axis(frame: pl.DataFrame, data: Observed, names: Names) -> list[pl.Series]:
    """Return the time axis of the hidden paths: that of the first domain that a person has."""
    axes = [frame[axis] for name in data.alphabets for axis in with_time_axis(frame, name)[1:]]
    if not (names.has_paths and axes):
        return []
    first, *others = axes
    for other in others:
        if other.dtype == first.dtype:
            first = first.zip_with(first.is_not_null(), other)
    return [first.alias(names.of_paths[1])]


def _hidden_paths(
    data: Observed, fit: Expectation, cluster: Integers
) -> tuple[pl.Series, pl.Series]:
    parameters = fit.parameters
    model = (parameters.initial, parameters.transition, emission_with_missing(parameters))
    with np.errstate(divide="ignore"):
        logs = [np.log(each) for each in model]
    width = data.codes.shape[2]
    paths = np.zeros((len(data), width), dtype=np.uint16)
    log_probability = np.empty(len(data))

    def decode(units: slice) -> None:
        people = (data.codes[units], data.lengths[units], cluster[units], parameters.n_states)
        viterbi(*people, logs[0], logs[1], logs[2], paths[units], log_probability[units])

    run_tasks([partial(decode, units) for units in tasks_of(data)], "Hidden paths")
    log_probability += log_priors(data, parameters)[data.pattern, cluster]
    states = pl.Series(paths.ravel()).cat.to(state_type(state_labels(data, parameters)))
    sequences = states.reshape(paths.shape).arr.to_list()
    if data.lengths.min() < width:
        sequences = pl.select(pl.lit(sequences).list.head(pl.lit(data.lengths))).to_series()
    return sequences, pl.Series(log_probability)


def cluster_table(cases: Cases, fit: Expectation) -> pl.DataFrame:
    """Return `MarkovModel.clusters`."""
    k = fit.parameters.k
    cluster = most_probable(fit.memberships)
    certainty = fit.memberships.max(axis=1)
    weight = np.bincount(cluster, cases.weight, k)
    return pl.DataFrame(
        {
            "cluster": np.arange(1, k + 1),
            "n": np.bincount(cluster, cases.people * (certainty > 0), k),
            "weight": weight,
            "mean_membership": pl.Series(np.bincount(cluster, cases.weight * certainty, k))
            / pl.Series(weight).replace(0, None),
            "share": (cases.weight[:, None] * fit.memberships).sum(axis=0) / weight.sum(),
        }
    )
