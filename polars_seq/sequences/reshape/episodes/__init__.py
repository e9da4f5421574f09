"""Sequences from dated spells and events, as registers hold them."""
