"""Likelihoods and a step of EM by listing every hidden path. A chain emits its own state."""

import itertools

import numpy as np


def paths(cluster, domains):
    """Return each path with its joint probability. `domains` hold codes, or None for a gap."""
    initial, transition = np.array(cluster["initial"]), np.array(cluster["transition"])
    emission = cluster.get("emission", [np.eye(len(initial))])
    found = {}
    for path in itertools.product(range(len(initial)), repeat=len(domains[0])):
        probability = initial[path[0]]
        for before, after in itertools.pairwise(path):
            probability *= transition[before, after]
        for matrix, cells in zip(emission, domains, strict=True):
            for state, cell in zip(path, cells, strict=True):
                probability *= 1 if cell is None else matrix[state][cell]
        found[path] = probability
    return found


def joint(clusters, domains):
    """Return each cluster's prior times its likelihood."""
    odds = np.exp([cluster["coefficients"][0] for cluster in clusters])
    return odds / odds.sum() * [sum(paths(cluster, domains).values()) for cluster in clusters]


def step(clusters, people, weights):
    """Return each cluster's initial, transition and emission probabilities after a step of EM."""
    results = []
    for number, cluster in enumerate(clusters):
        initial = np.zeros_like(cluster["initial"])
        transition = np.zeros_like(cluster["transition"])
        emission = [np.zeros_like(matrix) for matrix in cluster.get("emission", [])]
        for domains, weight in zip(people, weights, strict=True):
            shares = joint(clusters, domains)
            own = paths(cluster, domains)
            scale = weight * shares[number] / shares.sum() / sum(own.values())
            last = max(t for cells in domains for t, cell in enumerate(cells) if cell is not None)
            for path, probability in own.items():
                initial[path[0]] += scale * probability
                for before, after in itertools.pairwise(path[: last + 1]):
                    transition[before, after] += scale * probability
                for counts, cells in zip(emission, domains, strict=False):
                    for state, cell in zip(path, cells, strict=True):
                        if cell is not None:
                            counts[state, cell] += scale * probability
        counts = [initial, transition, *emission]
        results.append([each / each.sum(axis=-1, keepdims=True) for each in counts])
    return results
