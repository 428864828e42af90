"""Reductions, scans, sorting, histograms and matrix products, as kernels on any device.

They follow NumPy in axes, types and NaN. An `Array` (or a PyTorch or CuPy array) is worked on where
it is, and gives an `Array`. A NumPy array runs on the default device, and gives a NumPy array.
"""

from lanewise.algorithms.counting import bincount, histogram
from lanewise.algorithms.products import matmul
from lanewise.algorithms.reductions import all, any, argmax, argmin, max, min, prod, reduce, sum
from lanewise.algorithms.scans import cumprod, cumsum, scan
from lanewise.algorithms.sorting import argsort, sort, top_k

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "argsort",
    "bincount",
    "cumprod",
    "cumsum",
    "histogram",
    "matmul",
    "max",
    "min",
    "prod",
    "reduce",
    "scan",
    "sort",
    "sum",
    "top_k",
]
