"""The barrier-free workloads as a user of Numba writes them: `prange` over the outer loop."""

import math
from functools import partial

import numba
import numpy as np
from numba import prange

from benchmarks.workloads import (
    CENTRE,
    DIMS,
    FAR,
    HALF,
    INV_SQRT2,
    LEFT,
    MAX_ITER,
    SIDE,
    SOFTENING,
    TOP,
)

# NumPy's error model drops the test for division by zero, which would block vectorisation.
parallel = numba.njit(parallel=True, error_model="numpy")


@numba.njit(inline="always")
def normal_cdf(x):
    return HALF + HALF * math.erf(x * INV_SQRT2)


@parallel
def black_scholes(spot, strike, years, rate, vol, call, put):
    for i in prange(len(spot)):
        s, k, t = spot[i], strike[i], years[i]
        spread = vol * math.sqrt(t)
        d1 = (math.log(s / k) + (rate + HALF * vol * vol) * t) / spread
        discounted = k * math.exp(-rate * t)
        price = s * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
        call[i] = price
        put[i] = price - s + discounted


@parallel
def kmeans_assign(points, centres, labels):
    for i in prange(len(labels)):
        best, label = FAR, 0
        for c in range(len(centres)):
            dist = np.float32(0)
            for k in range(DIMS):
                d = points[k, i] - centres[c, k]
                dist += d * d
            if dist < best:
                best, label = dist, c
        labels[i] = label


@parallel
def mandelbrot(counts, dx, dy):
    for row in prange(counts.shape[0]):
        cy = TOP + np.float32(row) * dy
        for col in range(counts.shape[1]):
            cx = LEFT + np.float32(col) * dx
            x, y, count = np.float32(0), np.float32(0), 0
            while count < MAX_ITER and x * x + y * y <= np.float32(4):
                x, y = x * x - y * y + cx, np.float32(2) * x * y + cy
                count += 1
            counts[row, col] = count


@parallel
def nbody(x, y, z, mass, acc):
    for i in prange(len(x)):
        ax, ay, az = np.float32(0), np.float32(0), np.float32(0)
        for j in range(len(x)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            inv = np.float32(1) / math.sqrt(dx * dx + dy * dy + dz * dz + SOFTENING)
            pull = mass[j] * inv * inv * inv
            ax += pull * dx
            ay += pull * dy
            az += pull * dz
        acc[0, i], acc[1, i], acc[2, i] = ax, ay, az


@parallel
def pairwise_distance(p, q, dist):
    for i in prange(len(p)):
        for j in range(len(q)):
            total = np.float32(0)
            for k in range(p.shape[1]):
                d = p[i, k] - q[j, k]
                total += d * d
            dist[i, j] = math.sqrt(total)


@parallel
def spmv_csr(indptr, indices, data, x, y):
    for row in prange(len(y)):
        total = np.float32(0)
        for k in range(indptr[row], indptr[row + 1]):
            total += data[k] * x[indices[k]]
        y[row] = total


@parallel
def stencil2d(src, dst):
    for i in prange(1, src.shape[0] - 1):
        for j in range(1, src.shape[1] - 1):
            around = src[i - 1, j] + src[i + 1, j] + src[i, j - 1] + src[i, j + 1]
            dst[i, j] = CENTRE * src[i, j] + SIDE * around


@parallel
def triad(a, b, c, s):
    for i in prange(len(a)):
        a[i] = b[i] + s * c[i]


upload, download = np.array, np.asarray


def bind(step, args):
    return partial(globals()[step.kernel], *args)
