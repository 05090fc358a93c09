"""The kernels behind the public functions: tuned, and with the fused epilogue. Not public."""
