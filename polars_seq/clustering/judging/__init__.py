"""Judging partitions, and choosing one of them."""
