"""Frames as files for other programs."""
