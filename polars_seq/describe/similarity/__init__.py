"""Descriptions that rest on distances: representatives, maps and orderings."""
