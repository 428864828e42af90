"""Random numbers for kernels, with the same bits on every device.

A `Generator` gives a stream of them. The functions have no state: a number depends on a `seed` and
a `counter`, so use each counter once, typically the work-item's id or a pair such as `(id, step)`.
Both are integers of up to 64 bits. All of this also works in plain Python.
"""

from lanewise.mathlib.generator import Generator
from lanewise.mathlib.random import bits, integers, normal, normal4, philox, uniform, uniform4

__all__ = ["Generator", "bits", "integers", "normal", "normal4", "philox", "uniform", "uniform4"]
