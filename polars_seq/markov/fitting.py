"""From a frame to a fitted model: each size in turn, the choice among them, and the result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_seq.clustering.labels import check_k
from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, counted, listing, real_number, warn, whole_number
from polars_seq.core.frames import read_columns
from polars_seq.core.ties import first_least, sort_key
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.domains.alignment import Align, name_people
from polars_seq.markov.em import Expectation, Run, expect, run_em
from polars_seq.markov.errors import with_errors
from polars_seq.markov.given import Start, given_parameters
from polars_seq.markov.hidden_kernels import LANES
from polars_seq.markov.model import MarkovModel, parameter_tables
from polars_seq.markov.observed import Observed, observe
from polars_seq.markov.parameters import Parameters
from polars_seq.markov.people import Names, cluster_table, most_probable, path_axis, result_columns
from polars_seq.markov.search import best_run, pooled_chain, uniform_hidden
from polars_seq.regressions.formulas.covariates import covariate_terms
from polars_seq.regressions.formulas.design import MAX_COEFFICIENTS
from polars_seq.regressions.formulas.parsing import Formula
from polars_seq.sequences.weights import weight_columns
from polars_seq.stats.cases import Cases

DEFAULT_STARTS = 60
_BYTES_ALWAYS_ALLOWED = 2**28


@dataclass(frozen=True, eq=False)
class Effort:
    """Where EM starts, and when it stops."""

    start: Start | None
    starts: int
    max_steps: int
    tolerance: float
    seed: int

    @classmethod
    def of(
        cls, start: Start | None, starts: int | None, max_steps: int, tolerance: float, seed: int
    ) -> "Effort":
        if start is not None and starts is not None:
            raise SeqError("start= is the only start, and starts= counts random ones. Give one.")
        if whole_number("max_steps", max_steps, minimum=0) == 0 and start is None:
            raise SeqError("max_steps=0 applies a model without fitting it. Give it as start=.")
        return cls(
            start,
            DEFAULT_STARTS if starts is None else whole_number("starts", starts),
            int(max_steps),
            real_number("tolerance", tolerance, maximum=1),
            whole_number("seed", seed, minimum=0),
        )


def fit_model(
    frame: AnyFrame,
    sequences: Sequence[str],
    candidates: Sequence[tuple[int, ...]],
    covariates: Columns | None,
    effort: Effort,
    names: Names,
    *,
    align: Align = "periods",
    overwrite: bool,
) -> MarkovModel:
    """Fit the candidates, which give each cluster's number of states, and return the best."""
    formula = Formula(None, ((),))
    if covariates is not None and not (isinstance(covariates, list | tuple) and not covariates):
        formula = covariate_terms(frame, "covariates", covariates)
    largest_k = max(map(len, candidates))
    if formula.covariates and largest_k == 1:
        raise SeqError("Covariates predict the cluster, so they need k of 2 or more.")
    if effort.start is not None and len(candidates) > 1:
        raise SeqError("start= is a model of one size. Give that size alone, or leave start out.")
    added = [*names.of_clusters(largest_k), *names.of_paths, names.log_likelihood]
    check_free(frame, added, overwrite=overwrite, naming="name= and prefix=")
    inputs = [*sequences, *formula.covariates, *weight_columns(frame)]
    if clashes := [name for name in added if name in inputs or added.count(name) > 1]:
        raise SeqError(
            f"The results would replace {listing(clashes)}, which the model needs. Choose another "
            "name= or prefix=."
        )
    table = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    data, cases = observe(table, sequences, formula, align)
    if effort.start is None:
        check_k(largest_k, data.weight)
    for sizes in candidates:
        _check_size(data, sizes, names.has_paths)

    runs = [_fit(table, data, cases, sizes, effort, names.has_paths) for sizes in candidates]
    compared = _comparison(data, cases, runs)
    chosen = int(compared["chosen"].arg_true()[0])
    fit = expect(data, runs[chosen].parameters)
    if effort.start is None:
        fit = expect(data, _in_order(data, fit))
    columns = [*result_columns(data, cases, fit, names), *path_axis(table, data, names)]
    result = add_columns(
        table,
        sorted(columns, key=lambda column: added.index(column.name)),
        inputs=read_columns(table, inputs),
        overwrite=overwrite,
        kind="clusters" if names.cluster else "together",
    )
    tables = parameter_tables(data, fit.parameters)
    tables["coefficients"] = with_errors(
        tables["coefficients"], data, cases, fit, at_maximum=runs[chosen].converged
    )
    model = MarkovModel(
        frame=result,
        log_likelihood=runs[chosen].log_likelihood,
        bic=compared["bic"][chosen],
        df=compared["df"][chosen],
        n=cases.n,
        n_cells=data.n_cells,
        converged=runs[chosen].converged,
        clusters=cluster_table(cases, fit),
        sizes=compared,
        **tables,
    )
    if effort.max_steps:
        _warn_of_doubts(model, data, effort)
    return model


def _fit(
    table: pl.DataFrame,
    data: Observed,
    cases: Cases,
    sizes: tuple[int, ...],
    effort: Effort,
    hidden: bool,
) -> Run:
    if effort.start is None:
        neutral = uniform_hidden(data, sizes) if hidden else pooled_chain(data, len(sizes))
        return best_run(
            data, neutral, effort.starts, effort.max_steps, effort.tolerance, effort.seed
        )
    start = given_parameters(data, effort.start, sizes, hidden)
    impossible = ~np.isfinite(expect(data, start).unit_log_likelihoods)[cases.unit]
    ruled_out = np.zeros(table.height, dtype=np.bool_)
    ruled_out[cases.rows] = impossible & (cases.row_weights.values > 0)
    if ruled_out.any():
        raise SeqError(
            f"The zeros in start make {counted(ruled_out.sum(), 'sequence')} impossible "
            f"({name_people(table, ruled_out)}). Leave those rows out, give their states and "
            "moves a probability above 0, or fit a model to everyone."
        )
    return run_em(data, start, effort.max_steps, effort.tolerance, accelerated=False)


def _check_size(data: Observed, sizes: tuple[int, ...], hidden: bool) -> None:
    k = len(sizes)
    most = max(sizes)
    if (k - 1) * len(data.terms) > MAX_COEFFICIENTS:
        raise SeqError(
            f"{k} clusters by {len(data.terms):,} terms are past the limit of "
            f"{MAX_COEFFICIENTS:,} coefficients. Merge categories, or leave out covariates."
        )
    if hidden:  # The two passes over a block of people, and their tallies of pairs.
        n_values = k * most * LANES * (2 * data.codes.shape[2] + most)
    else:  # Each lag's probabilities, their logarithms and counts; and the starts.
        n_values = k * (most + 1) ** 2 * (5 * data.longest_lag + 2 * DEFAULT_STARTS)
    needed = 8 * (n_values + 3 * k * len(data))
    if needed > max(settings().memory_limit, _BYTES_ALWAYS_ALLOWED):
        raise SeqError(
            f"A model of {counted(k, 'cluster')} with {most:,} states needs {needed / 1e9:,.1f} GB "
            "on these sequences, above the memory limit. Use fewer states or periods, or raise "
            "ps.Config(memory_limit=...)."
        )


def _comparison(data: Observed, cases: Cases, runs: list[Run]) -> pl.DataFrame:
    """Return `MarkovModel.sizes`.

    Unequal sampling weights inflate gains in likelihood by about Kish's design effect,
    n Σw² / (Σw)², so the adjusted BIC is that of a sample which is so many times smaller.
    """
    design_effect = float(cases.self_weight.sum() / cases.weight.sum())
    rank = data.whitening.shape[1]
    models = [run.parameters for run in runs]
    df = np.array([each.n_free_probabilities + (each.k - 1) * rank for each in models])
    logs = np.array([run.log_likelihood for run in runs])
    adjusted = -2 * logs / design_effect + df * math.log(data.n_cells / design_effect)
    return pl.DataFrame(
        {
            "k": [each.k for each in models],
            "n_states": [int(each.n_states.max()) for each in models],
            "log_likelihood": logs,
            "df": df,
            "bic": -2 * logs + df * math.log(data.n_cells),
            "adjusted_bic": adjusted,
            "steps": [run.steps for run in runs],
            "converged": [run.converged for run in runs],
            "chosen": np.arange(len(runs)) == first_least(adjusted),
        }
    )


def _in_order(data: Observed, fit: Expectation) -> Parameters:
    """Number clusters by decreasing weight, among those with as many states, and states by time."""
    parameters = fit.parameters
    weight = np.bincount(most_probable(fit.memberships), data.weight, parameters.k)
    order = np.arange(parameters.k)
    for size in set(parameters.n_states):
        alike = np.flatnonzero(parameters.n_states == size)
        order[alike] = alike[np.argsort(-sort_key(weight[alike]), kind="stable")]
    parameters = parameters.with_clusters(order)
    if parameters.is_hidden:
        return parameters.with_early_states_first(data.codes.shape[2])
    return parameters


def _warn_of_doubts(model: MarkovModel, data: Observed, effort: Effort) -> None:
    if not model.converged and effort.tolerance:
        warn(
            f"EM had not converged after {counted(effort.max_steps, 'step')}. Raise max_steps; or "
            "try a smaller model, since one that is too large converges slowly."
        )
    if empty := model.clusters.filter(pl.col("weight") == 0)["cluster"].to_list():
        warn(f"Cluster {listing(empty)} is nobody's most probable one. Try a smaller k.")
    if model.coefficients.height and data.whitening.shape[1] < len(data.terms):
        warn(
            f"The terms {listing(data.terms)} are collinear, so the data do not determine all "
            "their coefficients. The clusters are not affected. Leave out a covariate."
        )
