"""Saved runs and what is made from them. Needs no GPU."""
