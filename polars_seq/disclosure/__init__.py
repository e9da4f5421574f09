"""Disclosure control: what may be shown under ``Config(min_cell=)``."""
