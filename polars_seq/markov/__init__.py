"""Mixtures of Markov chains, and hidden Markov models."""
