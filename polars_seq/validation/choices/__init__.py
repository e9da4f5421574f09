"""A study repeated over other analytic choices."""
