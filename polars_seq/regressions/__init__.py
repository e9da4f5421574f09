"""Regression of clusters on covariates, and of outcomes on clusters."""
