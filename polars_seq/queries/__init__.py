"""SQL over frames and their distances."""
