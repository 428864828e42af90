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


def test_rect(device):
    @lw.kernel
    def apply(item, pairs, out):
        i = item.get_id(0)
        out[i] = cmath.rect(pairs[i, 0], pairs[i, 1])

    pairs = [(x, y) for x in PARTS for y in PARTS if not math.isinf(y) or x == 0]
    apply[len(pairs)](np.array(pairs), out := np.zeros(len(pairs), complex))
    expected = np.array([cmath.rect(*pair) for pair in pairs])
    np.testing.assert_allclose(out.view(float), expected.view(float), 1e-14)


@pytest.mark.parametrize("function", [np.less, np.greater_equal, np.maximum, np.fmin])
def test_numpys_functions_order_by_the_real_part_first(device, function):
    @lw.kernel
    def apply(item, z, out):
        i, j = item.get_id(0), item.get_id(1)
        out[i, j] = function(z[i], z[j])

    z = np.array([complex(x, y) for x in PARTS for y in PARTS], np.complex64)
    with np.errstate(invalid="ignore"):
        expected = function(z[:, None], z).astype(z.dtype)
    apply[lw.Range(expected.shape)](z, out := np.empty_like(expected))
    np.testing.assert_array_equal(out.view(np.float32), expected.view(np.float32))
