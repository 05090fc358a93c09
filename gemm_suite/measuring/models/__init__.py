"""Whole models on torch's layers, timed as they are and after `patch`."""
