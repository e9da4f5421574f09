"""Random models, gaps, lengths and weights, against the list of all paths."""

import numpy as np
import polars as pl
import pytest

from tests.markov import naive

ALPHABETS = {"a": "ABC", "b": "XY"}


def random_case(seed, hidden):
    rng = np.random.default_rng(seed)
    alphabets = ALPHABETS if hidden else {"a": "ABC"}
    clusters = []
    for size in (2, 3) if hidden else (3, 3):
        cluster = {
            "initial": rng.dirichlet(np.ones(size)),
            "transition": rng.dirichlet(np.ones(size), size),
            "coefficients": [rng.normal()],
        }
        if hidden:
            cluster["emission"] = [rng.dirichlet(np.ones(len(a)), size) for a in alphabets.values()]
        clusters.append(cluster)
    people = []
    while len(people) < 90:  # More than one block of lanes, even without the repeated ones.
        length = rng.integers(1, 5)
        domains = [
            [None if rng.random() < 0.3 else int(rng.integers(len(states))) for _ in range(length)]
            for states in alphabets.values()
        ]
        if any(cell is not None for cells in domains for cell in cells):
            people.append(domains)
    weights = rng.uniform(0.2, 3, len(people))
    frame = pl.DataFrame({"w": weights}).seq.weighted("w", kind="frequency")
    for number, (name, states) in enumerate(alphabets.items()):
        rows = [[None if c is None else states[c] for c in person[number]] for person in people]
        frame = frame.with_columns(pl.Series(name, rows, dtype=pl.List(pl.Enum(list(states)))))
    frame = frame.seq.time_axis(start=1)

    def fit(steps):
        options = {"start": clusters, "max_steps": steps, "tolerance": 0}
        if hidden:
            return frame.seq.hmm({1: 2, 2: 3}, k=2, sequence=["a", "b"], **options)
        return frame.seq.markov_mixture(2, **options)

    return clusters, people, weights, fit


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_likelihoods_memberships_and_paths(seed, hidden):
    clusters, people, weights, fit = random_case(seed, hidden)
    model = fit(0)
    joint = np.array([naive.joint(clusters, person) for person in people])
    np.testing.assert_allclose(model.frame["log_likelihood"], np.log(joint.sum(axis=1)))
    np.testing.assert_allclose(model.frame["membership_2"], joint[:, 1] / joint.sum(axis=1))
    assert model.frame["cluster"].to_list() == (joint.argmax(axis=1) + 1).tolist()
    assert model.log_likelihood == pytest.approx(weights @ np.log(joint.sum(axis=1)))
    if hidden:
        for person, g, found in zip(
            people, joint.argmax(axis=1), model.frame["hidden"], strict=True
        ):
            paths = naive.paths(clusters[g], person)
            assert all(label.startswith(f"C{g + 1}H") for label in found)
            path = tuple(int(label[-1]) - 1 for label in found)
            assert paths[path] == pytest.approx(max(paths.values()), rel=1e-12)


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_a_step_of_em(seed, hidden):
    clusters, people, weights, fit = random_case(seed, hidden)
    model = fit(1)
    for g, (initial, transition, *emission) in enumerate(naive.step(clusters, people, weights)):
        expected = [(model.initial, initial), (model.transitions, transition)]
        if hidden:
            expected.append((model.emissions, np.hstack(emission)))
        for table, values in expected:
            np.testing.assert_allclose(table.filter(cluster=g + 1)["probability"], values.ravel())
    joint = np.array([naive.joint(clusters, person) for person in people])
    sizes = weights @ (joint / joint.sum(axis=1, keepdims=True))
    assert model.coefficients["estimate"].item() == pytest.approx(np.log(sizes[1] / sizes[0]))
