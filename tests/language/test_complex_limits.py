"""Complex functions at infinities and NaN."""

import cmath
import math

import numpy as np
import pytest

import lanewise as lw

PARTS = 0.0, -0.0, 1.5, -2.5, math.inf, -math.inf, math.nan


@pytest.mark.parametrize("function", [cmath.exp, cmath.cos, cmath.tanh, cmath.asin, cmath.atanh])
def test_the_result_is_pythons(device, function):
    @lw.kernel
    def apply(item, z):
        z[item.get_id(0)] = function(z[item.get_id(0)])

    def defined(z):
        try:
            return [(z, function(z))]
        except ValueError:
            return []

    pairs = [pair for x in PARTS for y in PARTS for pair in defined(complex(x, y))]
    z, expected = np.array(pairs, np.complex64).T.copy()
    apply[len(z)](z)
    np.testing.assert_allclose(z.view(np.float32), expected.view(np.float32), 1e-5, 1e-6)
