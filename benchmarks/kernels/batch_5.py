"""Ten kernels, written as users write them."""

import base64
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.workload import Launch, Local, kapi, sample

REACH = 2  # pixels on each side of a window's centre
LEVELS = 48  # of a binomial tree
LEAVES = LEVELS + 1
UNKNOWNS = 64  # of a tridiagonal system
LORENZ_STEPS = 100
GROUP = 128


def bilateral(item, image, spatial, tonal, out):
    y = item.get_id(0) + REACH
    x = item.get_id(1) + REACH
    centre = image[y, x]
    total = 0.0
    weights = 0.0
    for dy in range(-REACH, REACH + 1):
        for dx in range(-REACH, REACH + 1):
            pixel = image[y + dy, x + dx]
            weight = math.exp(-(dx * dx + dy * dy) * spatial - (pixel - centre) ** 2 * tonal)
            total += weight * pixel
            weights += weight
    out[y - REACH, x - REACH] = total / weights


def bench_bilateral(scale, rng):
    """Photography: a filter that keeps edges, with an exponential for each neighbour."""
    shape = int(300 * scale) + 1, 500
    image = rng.random([size + 2 * REACH for size in shape], np.float32)
    out, pick = np.zeros(shape, np.float32), sample(shape[0], 20)
    yield Launch(bilateral, shape, image, 0.125, 20.0, out)
    windows = sliding_window_view(image, (2 * REACH + 1,) * 2)[pick].astype(np.float64)
    squares = np.arange(-REACH, REACH + 1) ** 2
    contrast = windows - windows[..., REACH, REACH, None, None]
    weights = np.exp(-0.125 * np.add.outer(squares, squares) - 20 * contrast**2)
    assert_allclose(out[pick], np.average(windows, (2, 3), weights), rtol=1e-5)


def american_put(item, spot, strike, years, rate, volatility, price):
    i = item.get_id(0)
    dt = years[i] / LEVELS
    up = math.exp(volatility * math.sqrt(dt))
    growth = math.exp(rate * dt)
    p = (growth - 1.0 / up) / (up - 1.0 / up)
    values = kapi.PrivateArray(LEAVES, dtype=np.float64)
    for j in range(LEAVES):
        values[j] = max(strike[i] - spot[i] * up ** (2 * j - LEVELS), 0.0)
    for level in range(LEVELS - 1, -1, -1):
        stock = spot[i] / up**level
        for j in range(level + 1):
            held = (p * values[j + 1] + (1.0 - p) * values[j]) / growth
            values[j] = max(held, strike[i] - stock)
            stock *= up * up
    price[i] = values[0]


def bench_american_put(scale, rng):
    """Finance: a binomial tree in a private array, with whole powers."""
    n = int(5000 * scale) + 1
    (spot, strike), years = rng.uniform(50, 150, (2, n)), rng.uniform(0.2, 3, n)
    price = np.zeros(n)
    yield Launch(american_put, n, spot, strike, years, 0.03, 0.25, price)
    up, growth = np.exp(0.25 * np.sqrt(years / LEVELS)), np.exp(0.03 * years / LEVELS)
    p, values = (growth - 1 / up) / (up - 1 / up), np.zeros((LEAVES + 1, n))
    for level in range(LEVELS, -1, -1):
        stock = spot * up ** np.arange(-level, level + 1, 2)[:, None]
        values = np.maximum((p * values[1:] + (1 - p) * values[:-1]) / growth, strike - stock)
    assert_allclose(price, values[0], rtol=1e-9, atol=1e-12)


def encode_base64(item, data, alphabet, text):
    i = item.get_id(0)
    word = (int(data[3 * i]) << 16) | (int(data[3 * i + 1]) << 8) | int(data[3 * i + 2])
    for k in range(4):
        text[4 * i + k] = alphabet[(word >> (18 - 6 * k)) & 63]


def bench_encode_base64(scale, rng):
    """Networking: three bytes become four, through a table."""
    n = int(2_000_000 * scale) + 1
    data, text = rng.integers(0, 256, 3 * n, np.uint8), np.zeros(4 * n, np.uint8)
    letters = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
    yield Launch(encode_base64, n, data, np.array([*letters], np.uint8), text)
    assert text.tobytes() == base64.b64encode(data.tobytes())


def count_bits(word):
    word = word - ((word >> 1) & 0x55555555)
    word = (word & 0x33333333) + ((word >> 2) & 0x33333333)
    word = (word + (word >> 4)) & 0x0F0F0F0F
    return ((word * 0x01010101) & 0xFFFFFFFF) >> 24


def match_features(item, queries, known, nearest):
    i = item.get_id(0)
    best = 1000
    for j in range(known.shape[0]):
        distance = 0
        for k in range(known.shape[1]):
            distance += count_bits(int(queries[i, k] ^ known[j, k]))
        if distance < best:
            best = distance
            nearest[i] = j


def bench_match_features(scale, rng):
    """Computer vision: the nearest of some 256-bit descriptors, by Hamming distance."""
    n = int(2000 * scale) + 1
    queries, known = (rng.integers(0, 2**32, (rows, 8), np.uint32) for rows in (n, 500))
    nearest, pick = np.zeros(n, np.int32), sample(n, 100)
    yield Launch(match_features, n, queries, known, nearest)
    differences = np.unpackbits((queries[pick, None] ^ known).view(np.uint8), axis=2)
    assert_array_equal(nearest[pick], differences.sum(2).argmin(1))


def in_polygon(item, points, corners, inside):
    i = item.get_id(0)
    x, y = points[i, 0], points[i, 1]
    crossings = 0
    j = len(corners) - 1
    for k in range(len(corners)):
        x0, y0, x1, y1 = corners[j, 0], corners[j, 1], corners[k, 0], corners[k, 1]
        if (y0 > y) != (y1 > y) and x < x0 + (x1 - x0) * (y - y0) / (y1 - y0):
            crossings += 1
        j = k
    inside[i] = crossings % 2


def bench_in_polygon(scale, rng):
    """Geography: which points lie in a star-shaped region of 100 corners."""
    n, angles = int(100_000 * scale) + 1, np.linspace(0, 2 * np.pi, 100, endpoint=False)
    corners = rng.uniform(0.6, 1, 100) * np.exp(1j * angles)
    points, inside = rng.uniform(-1, 1, (n, 2)), np.zeros(n, np.uint8)
    yield Launch(in_polygon, n, points, np.c_[corners.real, corners.imag], inside)
    pick = sample(n, 5000)
    rays = corners - (points[pick] @ [1, 1j])[:, None]
    assert_array_equal(inside[pick], np.angle(np.roll(rays, -1, 1) / rays).sum(1) > np.pi)


def lorenz_slope(x, y, z, rho):
    return 10.0 * (y - x), x * (rho - z) - y, x * y - 8.0 / 3.0 * z


def lorenz(item, start, rho, h, end):
    i = item.get_id(0)
    x, y, z = start[i, 0], start[i, 1], start[i, 2]
    for _ in range(LORENZ_STEPS):
        ax, ay, az = lorenz_slope(x, y, z, rho[i])
        bx, by, bz = lorenz_slope(x + h / 2 * ax, y + h / 2 * ay, z + h / 2 * az, rho[i])
        cx, cy, cz = lorenz_slope(x + h / 2 * bx, y + h / 2 * by, z + h / 2 * bz, rho[i])
        dx, dy, dz = lorenz_slope(x + h * cx, y + h * cy, z + h * cz, rho[i])
        x += h / 6 * (ax + 2 * bx + 2 * cx + dx)
        y += h / 6 * (ay + 2 * by + 2 * cy + dy)
        z += h / 6 * (az + 2 * bz + 2 * cz + dz)
    end[i, 0] = x
    end[i, 1] = y
    end[i, 2] = z


def bench_lorenz(scale, rng):
    """Weather: an ensemble of Runge-Kutta runs."""
    n, h = int(30_000 * scale) + 1, 0.005
    start, rho, end = rng.uniform(-10, 10, (n, 3)), rng.uniform(20, 30, n), np.zeros((n, 3))
    yield Launch(lorenz, n, start, rho, h, end)
    pick = sample(n, 1000)
    state = start[pick].T
    for _ in range(LORENZ_STEPS):
        slopes = [0]
        for part in 0, 0.5, 0.5, 1:
            slopes.append(np.array(lorenz_slope(*(state + part * h * slopes[-1]), rho[pick])))
        state = state + h * np.average(slopes[1:], 0, [1, 2, 2, 1])
    assert_allclose(end[pick], state.T, atol=1e-9)


def deposit(item, x, y, charge, grid):
    i = item.get_id(0)
    col, row = int(x[i]), int(y[i])
    fx, fy = x[i] - col, y[i] - row
    for dy in range(2):
        for dx in range(2):
            share = (fx if dx else 1 - fx) * (fy if dy else 1 - fy)
            at = (row + dy) * 128 + col + dx
            kapi.AtomicRef(grid, index=at).fetch_add(charge[i] * share)


def bench_deposit(scale, rng):
    """Plasma physics: particles share their charge among four cells, by atomics."""
    n = int(500_000 * scale) + 1
    (x, y), charge, grid = rng.uniform(0, 127, (2, n)), rng.random(n), np.zeros(128 * 128)
    yield Launch(deposit, n, x, y, charge, grid)
    row, col = np.divmod(np.arange(len(grid)), 128)
    moments = [grid.sum(), grid @ col, grid @ row, grid @ (col * row)]  # which sharing keeps
    assert_allclose(moments, [charge.sum(), charge @ x, charge @ y, charge @ (x * y)], rtol=1e-10)


def layer_norm(nd_item, x, gain, bias, out, sums, squares):
    group = nd_item.get_group()
    row, lid = group.get_group_id(0), nd_item.get_local_id(0)
    width = x.shape[1]
    total = np.float32(0)
    square = np.float32(0)
    for j in range(lid, width, GROUP):
        total += x[row, j]
        square += x[row, j] * x[row, j]
    sums[lid] = total
    squares[lid] = square
    step = GROUP // 2
    while step > 0:
        kapi.group_barrier(group)
        if lid < step:
            sums[lid] += sums[lid + step]
            squares[lid] += squares[lid + step]
        step //= 2
    kapi.group_barrier(group)
    mean = sums[0] / width
    scale = 1 / math.sqrt(squares[0] / width - mean * mean + 1e-5)
    for j in range(lid, width, GROUP):
        out[row, j] = (x[row, j] - mean) * scale * gain[j] + bias[j]


def bench_layer_norm(scale, rng):
    """Language models: a group for each row, with two sums in local memory."""
    x = rng.standard_normal((int(4000 * scale) + 1, 768), np.float32)
    (gain, bias), out = rng.random((2, 768), np.float32), np.zeros_like(x)
    sums, squares = Local(GROUP, np.float32), Local(GROUP, np.float32)
    yield Launch(layer_norm, GROUP * len(x), x, gain, bias, out, sums, squares, group=GROUP)
    normal = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    assert_allclose(out, normal * gain + bias, atol=1e-5)


def median_filter(item, image, out):
    y = item.get_id(0)
    x = item.get_id(1)
    window = kapi.PrivateArray(9, dtype=np.uint8)
    for k in range(9):
        pixel = image[y + k // 3, x + k % 3]
        at = k
        while at > 0 and window[at - 1] > pixel:
            window[at] = window[at - 1]
            at -= 1
        window[at] = pixel
    out[y, x] = window[4]


def bench_median_filter(scale, rng):
    """Imaging: an insertion sort of each 3 x 3 window of bytes."""
    shape = int(400 * scale) + 1, 640
    image = rng.integers(0, 256, [size + 2 for size in shape], np.uint8)
    out = np.zeros(shape, np.uint8)
    yield Launch(median_filter, shape, image, out)
    assert_array_equal(out, np.median(sliding_window_view(image, (3, 3)), (2, 3)))


def solve_tridiagonal(item, lower, diagonal, upper, rhs, x):
    i = item.get_id(0)
    factors = kapi.PrivateArray(UNKNOWNS, dtype=np.float64)
    factors[0] = upper[i, 0] / diagonal[i, 0]
    x[i, 0] = rhs[i, 0] / diagonal[i, 0]
    for k in range(1, UNKNOWNS):
        pivot = diagonal[i, k] - lower[i, k] * factors[k - 1]
        factors[k] = upper[i, k] / pivot
        x[i, k] = (rhs[i, k] - lower[i, k] * x[i, k - 1]) / pivot
    for k in range(UNKNOWNS - 2, -1, -1):
        x[i, k] -= factors[k] * x[i, k + 1]


def bench_solve_tridiagonal(scale, rng):
    """Ocean models: the Thomas algorithm in each water column, which is a row of each array."""
    lower, diagonal, upper, rhs = rng.random((4, int(15_000 * scale) + 1, UNKNOWNS))
    diagonal += 2
    x = np.zeros_like(rhs)
    yield Launch(solve_tridiagonal, len(x), lower, diagonal, upper, rhs, x)
    around = np.pad(x, [(0, 0), (1, 1)])
    assert_allclose(lower * around[:, :-2] + diagonal * x + upper * around[:, 2:], rhs, atol=1e-13)
