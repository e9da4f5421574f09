"""Whole analyses as a folder: one offline page, with each table and figure as a file."""
