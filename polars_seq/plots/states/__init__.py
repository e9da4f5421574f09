"""Charts of the sequences themselves."""
