"""Deviant cases in clusters: criteria, flags and what follows from them."""
