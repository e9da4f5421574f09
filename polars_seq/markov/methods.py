"""`markov_mixture` and `hmm`."""

from collections.abc import Iterable, Mapping

from polars_seq.core.arguments import listed
from polars_seq.core.errors import SeqError, check_choice, whole_number
from polars_seq.core.frames import column_names, schema_of
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.domains.alignment import ALIGNMENTS, Align
from polars_seq.markov.fitting import Effort, fit_model
from polars_seq.markov.given import Start
from polars_seq.markov.model import MarkovModel
from polars_seq.markov.people import Names
from polars_seq.sequences.columns import alphabet, resolve_sequence

MAX_CLUSTERS = 100
MAX_HIDDEN_STATES = 200


def markov_mixture(
    frame: AnyFrame,
    k: int | Iterable[int],
    *,
    sequence: str | None = None,
    covariates: Columns | None = None,
    starts: int | None = None,
    start: Start | None = None,
    max_steps: int = 1000,
    tolerance: float = 1e-10,
    seed: int = 0,
    name: str = "cluster",
    prefix: str = "",
    overwrite: bool = False,
) -> MarkovModel:
    """Fit a mixture of Markov chains: clusters that differ in how people move between states.

    The model's `frame` has each person's most probable ``cluster``, numbered by decreasing weight,
    the probabilities ``membership_1``..., and their ``log_likelihood``. It needs no distance.
    Sequences may differ in length, and a gap is crossed by every way that could lead through it.

    Parameters
    ----------
    k
        The number of clusters, where 1 is a plain chain. Of several, BIC chooses one.
    covariates
        What predicts the cluster, in a multinomial logit: columns, or the terms of a formula such
        as ``"sex * cohort"``. A row with a null in them is left out.
    starts
        How many random starts compete, by default 60. Perturbed copies of the best follow.
    start
        The only start: a fitted model, or for each cluster a dict of ``initial``, ``transition``
        and optionally ``coefficients``, in the order of the alphabet and the terms. Zeros stay 0.
    max_steps, tolerance
        EM stops after so many steps, or when one gains less than this share of the log-likelihood.
        ``max_steps=0`` applies `start` as it is.
    name, prefix
        The cluster's column; and text before the names of the others.

    Examples
    --------
    >>> lives = pl.DataFrame({"text": ["A-A-A-A-B-B-B-B"] * 20 + ["A-B-A-B-A-B-A-B"] * 10})
    >>> model = lives.seq.from_text("text").seq.markov_mixture([1, 2])
    >>> model.clusters.select("cluster", "n").rows()
    [(1, 20.0), (2, 10.0)]
    """
    sequence = resolve_sequence(frame, sequence)
    n_states = len(alphabet(schema_of(frame)[sequence]))
    candidates = [(n_states,) * each for each in _sizes("k", k, MAX_CLUSTERS)]
    effort = Effort.of(start, starts, max_steps, tolerance, seed)
    names = Names(prefix, name, has_paths=False)
    return fit_model(frame, [sequence], candidates, covariates, effort, names, overwrite=overwrite)


def hmm(
    frame: AnyFrame,
    n_states: int | Iterable[int] | Mapping[int, int],
    *,
    sequence: Columns | None = None,
    k: int | Iterable[int] = 1,
    covariates: Columns | None = None,
    align: Align = "periods",
    starts: int | None = None,
    start: Start | None = None,
    max_steps: int = 1000,
    tolerance: float = 1e-10,
    seed: int = 0,
    name: str = "cluster",
    prefix: str = "",
    overwrite: bool = False,
) -> MarkovModel:
    """Fit a hidden Markov model, or a mixture of them, to one domain or several.

    The model's `frame` has each person's most probable path as the sequence column ``hidden``, its
    ``hidden_log_probability``, and their ``log_likelihood``. A mixture adds ``cluster`` and
    ``membership_1``... A missing cell says nothing about the hidden state, and paths run through
    it. The parameters not listed here are those of `markov_mixture`.

    Parameters
    ----------
    n_states
        The number of hidden states in each cluster. Of several, BIC chooses one. A mapping such as
        ``{1: 3, 2: 4}`` gives each of the k clusters its own number.
    sequence
        One sequence column or several, which are independent given the hidden state.
    k
        The number of clusters. With several, each is tried with each of `n_states`.
    align
        A person's domains must cover the same periods or, with ``"position"``, just as many.
    start
        The only start: a fitted model, or for each cluster a dict of ``initial``, ``transition``,
        ``emission`` (hidden by observed states, or a list of those for the domains) and optionally
        ``coefficients``. Zeros stay 0, which gives a left-to-right model.

    Examples
    --------
    >>> lives = pl.DataFrame({"text": ["A-A-A-*-A-B-C-B", "A-A-C-B-C-C-B-B"] * 10})
    >>> model = lives.seq.from_text("text").seq.hmm(2)
    >>> model.frame["hidden"][0].to_list()
    ['H1', 'H1', 'H1', 'H1', 'H1', 'H2', 'H2', 'H2']
    """
    chosen = [None] if sequence is None else column_names(frame, sequence)
    sequences = [resolve_sequence(frame, each) for each in chosen]
    check_choice("align", align, ALIGNMENTS)
    ks = _sizes("k", k, MAX_CLUSTERS)
    if isinstance(n_states, Mapping):
        clusters = range(1, len(n_states) + 1)
        if set(n_states) != set(clusters) or ks != [len(clusters)]:
            raise SeqError(
                "As a mapping, n_states needs each cluster from 1 to k, as in "
                "hmm({1: 3, 2: 4}, k=2)."
            )
        candidates = [tuple(_size("n_states", n_states[g], MAX_HIDDEN_STATES) for g in clusters)]
    else:
        sizes = _sizes("n_states", n_states, MAX_HIDDEN_STATES)
        candidates = [(size,) * each for each in ks for size in sizes]
    if ks == [1] and name != "cluster":
        raise SeqError("name= is for a mixture's cluster. To rename the paths, pass prefix=.")
    names = Names(prefix, None if ks == [1] else name, has_paths=True)
    effort = Effort.of(start, starts, max_steps, tolerance, seed)
    return fit_model(
        frame, sequences, candidates, covariates, effort, names, align=align, overwrite=overwrite
    )


def _sizes(parameter: str, values: int | Iterable[int], limit: int) -> list[int]:
    return sorted(_size(parameter, value, limit) for value in listed(parameter, values))


def _size(parameter: str, value: int, limit: int) -> int:
    if whole_number(parameter, value) > limit:
        raise SeqError(f"{parameter}={value} is past the limit of {limit}. Fit a smaller model.")
    return int(value)
