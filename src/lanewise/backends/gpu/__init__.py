"""The CUDA and OpenCL back ends: one C emitter, a table for each dialect, and two drivers."""
