"""A matrix as plain data."""
