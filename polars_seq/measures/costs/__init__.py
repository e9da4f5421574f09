"""Substitution and indel costs: given by the user, or estimated from the sequences."""
