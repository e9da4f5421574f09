"""Description: distributions, transitions and indicators."""
