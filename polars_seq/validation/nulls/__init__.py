"""Typologies against simulated data that have no types."""
