"""Reductions, scans, sorting, selection, histograms and matrix products, as kernels on any device.

They follow NumPy in axes, types and NaN. An `Array` (or a PyTorch or CuPy array) is worked on where
it is, and gives an `Array`. A NumPy array runs on the default device, and gives a NumPy array.
"""

from lanewise.algorithms.counting import bincount, histogram
from lanewise.algorithms.products import dot, matmul
from lanewise.algorithms.reductions import (
    all,
    any,
    argmax,
    argmin,
    max,
    mean,
    min,
    prod,
    reduce,
    sum,
)
from lanewise.algorithms.scans import cumprod, cumsum, scan
from lanewise.algorithms.searching import searchsorted, unique
from lanewise.algorithms.segments import reduce_segments
from lanewise.algorithms.selection import compress, nonzero, take
from lanewise.algorithms.sorting import argsort, sort, sort_by_key, top_k

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "argsort",
    "bincount",
    "compress",
    "cumprod",
    "cumsum",
    "dot",
    "histogram",
    "matmul",
    "max",
    "mean",
    "min",
    "nonzero",
    "prod",
    "reduce",
    "reduce_segments",
    "scan",
    "searchsorted",
    "sort",
    "sort_by_key",
    "sum",
    "take",
    "top_k",
    "unique",
]
