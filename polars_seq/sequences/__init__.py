"""Sequence columns in and out: reshaping, alphabet, time axis, weights and encoding."""
