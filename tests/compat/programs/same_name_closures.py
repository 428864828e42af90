"""Helpers made by one factory share a name, yet each keeps its own captured values."""

import dpctl.tensor as dpt
import numba_dpex as dpex
import numpy as np


def polynomial(degree, bias):
    @dpex.func
    def evaluate(x):
        total = bias
        for _ in range(degree):
            total = total * x + 1
        return total

    return evaluate


def either(first, second):
    @dpex.func
    def evaluate(x):
        if x % 3 == 0:
            return first(x)
        return second(x)

    return evaluate


def build(left, right):
    chosen = either(polynomial(*left), polynomial(*right))

    @dpex.kernel
    def tabulate(table):
        x = dpex.get_global_id(0)
        table[x] = chosen(x)

    return tabulate


def horner(x, degree, bias):
    return bias * x**degree + sum(x**k for k in range(degree))


N = 24
settings = [((1, 5), (3, 2)), ((3, 2), (1, 5)), ((2, 7), (2, -7))]
kernels = [build(left, right) for left, right in settings]
for which in (0, 1, 2, 0):
    left, right = settings[which]
    table = dpt.zeros(N, dtype=np.int64)
    kernels[which][N, 8](table)
    expected = [horner(x, *(right if x % 3 else left)) for x in range(N)]
    np.testing.assert_array_equal(dpt.asnumpy(table), expected)
