"""A step of EM beside hmmlearn, and whole fits up to a million people."""

import numpy as np

import polars_seq as ps
from benchmarks.harness import Comparison, benchmark, library, mvad, python, timed
from polars_seq.sequences.encoding import cells_of

STEPS = 40
PEER_STEPS = 4


def step_beside_hmmlearn(label, frame, size):
    """Both start from the same parameters. A step is the difference of a long and a short fit."""
    cells = cells_of(frame["work"])
    generator = np.random.default_rng(0)
    start = {
        "initial": np.full(size, 1 / size),
        "transition": 0.9 * np.eye(size) + 0.1 / size,
        "emission": generator.dirichlet(np.ones(len(cells.states)), size),
    }

    def ours(steps):
        return timed(lambda: frame.seq.hmm(size, start=start, max_steps=steps, tolerance=0))

    def theirs(steps):
        def fit():
            model = library("hmmlearn.hmm").CategoricalHMM(
                size, n_iter=steps, tol=-np.inf, init_params="", implementation="scaling"
            )
            model.startprob_, model.transmat_, model.emissionprob_ = start.values()
            return model.fit(cells.codes.astype(np.int64)[:, None], cells.lengths)

        return timed(fit, repeats=1)

    seconds, peer = theirs(1 + PEER_STEPS)
    found = ours(PEER_STEPS)[1].log_likelihood
    assert np.isclose(found, peer.monitor_.history[-1], rtol=1e-9)
    return Comparison(
        f"A step of EM, {size} hidden states, {label}",
        (ours(1 + STEPS)[0] - ours(1)[0]) / STEPS,
        {"hmmlearn": (seconds - theirs(1)[0]) / PEER_STEPS},
        target=20,
    )


@benchmark
def em_step():
    careers = ps.datasets.careers(10_000, periods=72)
    for size in (4, 8):
        yield step_beside_hmmlearn("10,000 careers of 72 months", careers, size)
    yield step_beside_hmmlearn("mvad", mvad(), 4)


_FIT = """
import os, resource, sys, time
if os.fork():  # A new process inherits its parent's peak, but a fork starts from its own size.
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
import polars_seq as ps
ps.datasets.careers(100, periods=72).seq.{call}
careers = ps.datasets.careers({n}, periods=72)
began = time.perf_counter()
careers.seq.{call}
unit = 1 if sys.platform == "darwin" else 1024
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit)
"""


@benchmark
def markov_million(n=1_000_000):
    for call in ("markov_mixture(4)", "hmm(4)"):
        seconds, peak = map(float, python("-c", _FIT.format(call=call, n=n)).split())
        note = f"{peak / 1e9:.1f} GB at the peak; the target is under 4"
        yield Comparison(f"`{call}`, {n:,} careers of 72 months", seconds, {}, note=note)
