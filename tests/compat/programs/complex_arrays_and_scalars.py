"""Complex arrays and complex scalar arguments keep both parts through kernel arithmetic."""

import dpnp
import numba_dpex as dpex
import numpy as np


@dpex.kernel
def rotate(item, signal, turn, rotated, power):
    i = item.get_id(0)
    z = signal[i]
    rotated[i] = z * turn - z.conjugate()
    power[i] = z.real * z.real + z.imag * z.imag


N = 21
rng = np.random.default_rng(4)
for dtype, part in [(np.complex64, np.float32), (np.complex128, np.float64)]:
    # Whole-number parts keep every product exact.
    host = (rng.integers(-20, 20, N) + 1j * rng.integers(-20, 20, N)).astype(dtype)
    turn = dtype(2 - 3j)
    rotated = dpnp.zeros(N, dtype=dtype)
    power = dpnp.zeros(N, dtype=part)
    dpex.call_kernel(rotate, dpex.Range(N), dpnp.asarray(host), turn, rotated, power)
    np.testing.assert_array_equal(dpnp.asnumpy(rotated), host * turn - host.conj())
    np.testing.assert_array_equal(dpnp.asnumpy(power), host.real**2 + host.imag**2)
