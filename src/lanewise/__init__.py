"""Data-parallel kernels in Python, at native speed on CPUs and GPUs."""
