"""The CUDA runtime: compiling with NVRTC, caching, and launching through the driver API."""
