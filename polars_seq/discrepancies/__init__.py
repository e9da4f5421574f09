"""Explaining sequences from their distances: discrepancy analysis and regression trees."""
