"""Users' kernels in the benchmark: `--kernel`."""
