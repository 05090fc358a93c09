"""The libraries that our kernels are measured against."""
