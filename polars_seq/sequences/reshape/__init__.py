"""Sequence columns to and from wide, long, spell and text layouts."""
