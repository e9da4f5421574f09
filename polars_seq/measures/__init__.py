"""Measures of distance: from distinct sequences and parameters to a recipe, and its blocks."""
