"""The kernels, in numba-dpex's interface, so that lanewise and numba-dpex run the same text."""

import math
from functools import partial

import dpnp
import numba_dpex as dpex
import numpy as np
from numba_dpex import kernel_api as kapi

from benchmarks.workloads import (
    BINS,
    CENTRE,
    DIMS,
    FAR,
    GROUP,
    HALF,
    INV_SQRT2,
    LEFT,
    MAX_ITER,
    PER_ITEM,
    SIDE,
    SOFTENING,
    SPAN,
    TILE,
    TOP,
)


@dpex.device_func
def normal_cdf(x):
    return HALF + HALF * math.erf(x * INV_SQRT2)


@dpex.kernel
def black_scholes(item, spot, strike, years, rate, vol, call, put):
    i = item.get_id(0)
    s = spot[i]
    k = strike[i]
    t = years[i]
    spread = vol * math.sqrt(t)
    d1 = (math.log(s / k) + (rate + HALF * vol * vol) * t) / spread
    discounted = k * math.exp(-rate * t)
    price = s * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    call[i] = price
    put[i] = price - s + discounted


@dpex.kernel
def clear(item, counts):
    counts[item.get_id(0)] = 0


@dpex.kernel
def histogram(nd_item, values, counts, local_counts):
    lid = nd_item.get_local_id(0)
    group = nd_item.get_group()
    local_counts[lid] = 0
    kapi.group_barrier(group)
    first = group.get_group_id(0) * BINS * PER_ITEM + lid
    for k in range(PER_ITEM):
        i = first + k * BINS
        if i < values.shape[0]:
            kapi.AtomicRef(
                local_counts,
                index=int(values[i] * np.float32(BINS)),
                memory_scope=kapi.MemoryScope.WORK_GROUP,
                address_space=kapi.AddressSpace.LOCAL,
            ).fetch_add(np.int32(1))
    kapi.group_barrier(group)
    kapi.AtomicRef(counts, index=lid).fetch_add(local_counts[lid])


@dpex.kernel
def kmeans_assign(item, points, centres, labels):
    i = item.get_id(0)
    point = kapi.PrivateArray(DIMS, dtype=np.float32)
    for k in range(DIMS):
        point[k] = points[k, i]
    best = FAR
    label = 0
    for c in range(centres.shape[0]):
        dist = np.float32(0)
        for k in range(DIMS):
            d = point[k] - centres[c, k]
            dist += d * d
        if dist < best:
            best = dist
            label = c
    labels[i] = label


@dpex.kernel
def mandelbrot(item, counts, dx, dy):
    row = item.get_id(0)
    col = item.get_id(1)
    cx = LEFT + np.float32(col) * dx
    cy = TOP + np.float32(row) * dy
    x = np.float32(0)
    y = np.float32(0)
    count = 0
    while count < MAX_ITER and x * x + y * y <= np.float32(4):
        x, y = x * x - y * y + cx, np.float32(2) * x * y + cy
        count += 1
    counts[row, col] = count


@dpex.kernel
def matmul_tiled(nd_item, a, b, c, tile_a, tile_b):
    row = nd_item.get_global_id(0)
    col = nd_item.get_global_id(1)
    y = nd_item.get_local_id(0)
    x = nd_item.get_local_id(1)
    group = nd_item.get_group()
    m, depth = a.shape
    n = b.shape[1]
    total = np.float32(0)
    for base in range(0, depth, TILE):
        tile_a[y, x] = a[row, base + x] if row < m and base + x < depth else np.float32(0)
        tile_b[y, x] = b[base + y, col] if col < n and base + y < depth else np.float32(0)
        kapi.group_barrier(group)
        for k in range(TILE):
            total += tile_a[y, k] * tile_b[k, x]
        kapi.group_barrier(group)
    if row < m and col < n:
        c[row, col] = total


@dpex.kernel
def nbody(item, x, y, z, mass, acc):
    i = item.get_id(0)
    xi = x[i]
    yi = y[i]
    zi = z[i]
    ax = np.float32(0)
    ay = np.float32(0)
    az = np.float32(0)
    for j in range(x.shape[0]):
        dx = x[j] - xi
        dy = y[j] - yi
        dz = z[j] - zi
        inv = np.float32(1) / math.sqrt(dx * dx + dy * dy + dz * dz + SOFTENING)
        pull = mass[j] * inv * inv * inv
        ax += pull * dx
        ay += pull * dy
        az += pull * dz
    acc[0, i] = ax
    acc[1, i] = ay
    acc[2, i] = az


@dpex.kernel
def pairwise_distance(item, p, q, dist):
    i = item.get_id(0)
    j = item.get_id(1)
    total = np.float32(0)
    for k in range(p.shape[1]):
        d = p[i, k] - q[j, k]
        total += d * d
    dist[i, j] = math.sqrt(total)


@dpex.kernel
def reduce_tree(nd_item, values, sums, scratch):
    lid = nd_item.get_local_id(0)
    group = nd_item.get_group()
    block = group.get_group_id(0)
    i = block * SPAN + lid
    total = np.float32(0)
    if i < values.shape[0]:
        total = values[i]
    if i + GROUP < values.shape[0]:
        total += values[i + GROUP]
    scratch[lid] = total
    stride = GROUP // 2
    while stride > 0:
        kapi.group_barrier(group)
        if lid < stride:
            scratch[lid] += scratch[lid + stride]
        stride >>= 1
    if lid == 0:
        sums[block] = scratch[0]


@dpex.kernel
def scan_block(nd_item, values, out, scratch):
    i = nd_item.get_global_id(0)
    lid = nd_item.get_local_id(0)
    group = nd_item.get_group()
    n = values.shape[0]
    scratch[lid] = values[i] if i < n else np.int32(0)
    offset = 1
    while offset < GROUP:
        kapi.group_barrier(group)
        left = scratch[lid - offset] if lid >= offset else np.int32(0)
        kapi.group_barrier(group)
        scratch[lid] += left
        offset <<= 1
    if i < n:
        out[i] = scratch[lid]


@dpex.kernel
def spmv_csr(item, indptr, indices, data, x, y):
    row = item.get_id(0)
    total = np.float32(0)
    for k in range(indptr[row], indptr[row + 1]):
        total += data[k] * x[indices[k]]
    y[row] = total


@dpex.kernel
def stencil2d(item, src, dst):
    i = item.get_id(0) + 1
    j = item.get_id(1) + 1
    around = src[i - 1, j] + src[i + 1, j] + src[i, j - 1] + src[i, j + 1]
    dst[i, j] = CENTRE * src[i, j] + SIDE * around


@dpex.kernel
def triad(item, a, b, c, s):
    i = item.get_id(0)
    a[i] = b[i] + s * c[i]


@dpex.kernel
def multiply(item, a, b, out):
    i = item.get_id(0)
    out[i] = a[i] * b[i]


#: The dtypes of each kernel's local arrays, which have the work-group's shape.
LOCAL_ARRAYS = {
    "histogram": [np.int32],
    "matmul_tiled": [np.float32, np.float32],
    "reduce_tree": [np.float32],
    "scan_block": [np.int32],
}

upload, download = dpnp.asarray, dpnp.asnumpy


def bind(step, args):
    space = kapi.Range(*step.size)
    if step.group:
        space = kapi.NdRange(space, kapi.Range(*step.group))
        args = [
            *args,
            *(
                kapi.LocalAccessor(tuple(step.group), dtype=dtype)
                for dtype in LOCAL_ARRAYS[step.kernel]
            ),
        ]
    return partial(dpex.call_kernel, globals()[step.kernel], space, *args)
