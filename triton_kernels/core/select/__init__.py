"""Choosing a kernel, its config and the copies. Nothing is timed, and no GPU is needed."""
