"""The GEMM stages in reading order. Each module has a `matmul(a, b, *, out=None)`."""
