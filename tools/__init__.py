"""Generators of the files that are built from code."""
