"""Measuring configs, in sweeps and in calibration, and fitting the cost model's prices."""
