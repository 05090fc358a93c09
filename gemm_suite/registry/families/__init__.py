"""The entries of each family of stages, and the tiles of its CUDA kernels."""
