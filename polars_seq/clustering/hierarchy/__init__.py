"""Hierarchical clustering: Ward's method and the other linkages."""
