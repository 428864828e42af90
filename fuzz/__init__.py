"""A generator of random race-free kernels, and the means to compare devices on them.

Run `python -m fuzz --help`. docs/testing.md gives the method.
"""
