"""The report on clusters and their deviant cases: a file for each of its steps."""
