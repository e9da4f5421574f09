"""Whether domains go together: in their distances, their clusters and their states."""
