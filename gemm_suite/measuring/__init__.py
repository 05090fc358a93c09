"""Checking and timing kernels, and the pytest plugin that drives both."""
