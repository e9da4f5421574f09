"""Soft clusters: each person belongs to every cluster, to some degree."""
