"""A module for each table of docs/calibration.md. Its docstring is the heading."""
