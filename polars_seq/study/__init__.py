"""Saved studies: tables with their matrices, in a folder."""
