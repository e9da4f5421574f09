"""Charts of what covariates explain."""
