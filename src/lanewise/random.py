"""Counter-based random numbers for kernels, with the same bits on every device.

There is no state. A number is a function of a `seed` and a `counter`, so use each counter once:
typically the work-item's id, or a pair such as `(id, step)`. Both are integers of up to 64 bits.
These functions also work in plain Python.
"""

from lanewise.mathlib.random import bits, integers, normal, normal4, philox, uniform, uniform4

__all__ = ["bits", "integers", "normal", "normal4", "philox", "uniform", "uniform4"]
