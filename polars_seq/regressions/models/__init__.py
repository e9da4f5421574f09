"""Fitting each family of model to a design matrix."""
