"""Generates the tutorial's excerpts, tables and drawings. `make docs` runs it."""
