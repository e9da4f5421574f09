"""Explaining sequences: regression on clusters, discrepancy analysis and regression trees."""
