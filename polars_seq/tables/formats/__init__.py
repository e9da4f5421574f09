"""A printed table in each file format."""
