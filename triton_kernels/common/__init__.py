"""Rules that the Triton and the CUDA back end share. Not public."""
