"""Fourteen kernels, written as users write them."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.workload import Launch, Local, kapi, padded, sample

HEAD = 16
GROUP = 128


def stream_and_collide(item, f, cx, cy, weights, omega, out):
    y, x = item.get_id(0), item.get_id(1)
    height, width = f.shape[1], f.shape[2]
    arrived = kapi.PrivateArray((9,), np.float64)
    rho = ux = uy = 0.0
    for q in range(9):
        arrived[q] = f[q, (y - cy[q]) % height, (x - cx[q]) % width]
        rho += arrived[q]
        ux += cx[q] * arrived[q]
        uy += cy[q] * arrived[q]
    ux /= rho
    uy /= rho
    for q in range(9):
        cu = 3 * (cx[q] * ux + cy[q] * uy)
        settled = weights[q] * rho * (1 + cu + 0.5 * cu * cu - 1.5 * (ux * ux + uy * uy))
        out[q, y, x] = arrived[q] + omega * (settled - arrived[q])


def bench_stream_and_collide(scale, rng):
    """Fluids: a step of a lattice Boltzmann method."""
    cx, cy = np.array([[0, 1, 0, -1, 0, 1, -1, -1, 1], [0, 0, 1, 0, -1, 1, 1, -1, -1]])
    weights = np.array([16, 4, 4, 4, 4, 1, 1, 1, 1]) / 36
    f = 1 + rng.random((9, int(200 * scale) + 2, 400))
    out = np.zeros_like(f)
    yield Launch(stream_and_collide, f.shape[1:], f, cx, cy, weights, 1.2, out)
    moved = np.stack([np.roll(f[q], (cy[q], cx[q]), (0, 1)) for q in range(9)], -1)
    rho = moved.sum(-1, keepdims=True)
    ux, uy = (moved @ c[:, None] / rho for c in (cx, cy))
    cu = 3 * (cx * ux + cy * uy)
    settled = weights * rho * (1 + cu + 0.5 * cu**2 - 1.5 * (ux**2 + uy**2))
    assert_allclose(np.moveaxis(out, 0, -1), moved + 1.2 * (settled - moved), atol=1e-12)


def jump_flood(item, owners, sites, step, out):
    y, x = item.get_id(0), item.get_id(1)
    best, least = -1, 1 << 30
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            row, col = y + dy * step, x + dx * step
            if row < 0 or col < 0 or row >= owners.shape[0] or col >= owners.shape[1]:
                continue
            site = owners[row, col]
            if site >= 0:
                distance = (sites[site, 0] - y) ** 2 + (sites[site, 1] - x) ** 2
                if distance < least:
                    best, least = site, distance
    out[y, x] = best


def bench_jump_flood(scale, rng):
    """Graphics: one round of a Voronoi diagram by jump flooding."""
    sites = rng.integers(0, 500, (300, 2), np.int32)
    owners = rng.integers(-100, 300, (int(300 * scale) + 2, 500), np.int32)
    out = np.zeros_like(owners)
    yield Launch(jump_flood, owners.shape, owners, sites, 8, out)
    around = sliding_window_view(np.pad(owners, 8, constant_values=-1), (17, 17))[..., ::8, ::8]
    around = around.reshape(*owners.shape, 9)
    places = np.stack(np.indices(owners.shape), -1)[:, :, None]
    distances = np.where(around < 0, 1 << 30, ((sites[around] - places) ** 2).sum(-1))
    nearest = np.take_along_axis(around, distances.argmin(-1)[..., None], -1)[..., 0]
    assert_array_equal(out, np.maximum(nearest, -1))


def unfold_patches(item, image, size, pad, out):
    index = item.get_id(0)
    height, width = image.shape[1], image.shape[2]
    x = index % width
    y = (index // width) % height
    channel = index // (width * height)
    for i in range(size):
        for j in range(size):
            row, col = y - pad + i, x - pad + j
            inside = row >= 0 and col >= 0 and row < height and col < width
            out[(channel * size + i) * size + j, y, x] = image[channel, row, col] if inside else 0


def bench_unfold_patches(scale, rng):
    """Neural networks: the patches of a convolution, laid out for a matrix product."""
    image = rng.random((int(64 * scale) + 1, 56, 56), np.float32)
    out = np.ones((9 * len(image), 56, 56), np.float32)
    yield Launch(unfold_patches, image.size, image, 3, 1, out)
    windows = sliding_window_view(np.pad(image, ((0, 0), (1, 1), (1, 1))), (56, 56), (1, 2))
    assert_array_equal(out, windows.reshape(out.shape))


def causal_attention(item, q, k, v, out):
    head, i = item.get_id(0), item.get_id(1)
    mixed = kapi.PrivateArray((HEAD,), np.float32)
    for d in range(HEAD):
        mixed[d] = 0
    top, total = np.float32(-1e30), np.float32(0)
    for j in range(i + 1):
        score = np.float32(0)
        for d in range(HEAD):
            score += q[head, i, d] * k[head, j, d]
        new_top = max(top, score)
        fade, weight = math.exp(top - new_top), math.exp(score - new_top)
        total = total * fade + weight
        for d in range(HEAD):
            mixed[d] = mixed[d] * fade + weight * v[head, j, d]
        top = new_top
    for d in range(HEAD):
        out[head, i, d] = mixed[d] / total


def bench_causal_attention(scale, rng):
    """Language models: attention with a running softmax."""
    q, k, v = rng.standard_normal((3, int(8 * scale) + 1, 256, HEAD), np.float32)
    out = np.zeros_like(q)
    yield Launch(causal_attention, q.shape[:2], q, k, v, out)
    weights = np.tril(np.exp(q.astype(float) @ k.transpose(0, 2, 1)))
    assert_allclose(out, weights @ v / weights.sum(-1, keepdims=True), atol=1e-4)


def smooth_gaps(item, readings, drift, noise, out):
    i = item.get_id(0)
    level, variance = 0.0, 1e6
    for t in range(readings.shape[1]):
        variance += drift
        if not math.isnan(readings[i, t]):
            gain = variance / (variance + noise)
            level += gain * (readings[i, t] - level)
            variance *= 1 - gain
        out[i, t] = level


def bench_smooth_gaps(scale, rng):
    """Sensors: a Kalman filter over each series, with missing readings."""
    readings = rng.standard_normal((int(1500 * scale) + 1, 365))
    readings[readings > 1.3] = np.nan
    out = np.zeros_like(readings)
    yield Launch(smooth_gaps, len(out), readings, 0.01, 0.5, out)
    level, variance = 0.0, np.full(len(out), 1e6)
    for found, reading in zip(out.T, readings.T, strict=True):
        variance = variance + 0.01
        gain = np.where(np.isnan(reading), 0, variance / (variance + 0.5))
        level, variance = level + gain * np.nan_to_num(reading - level), variance * (1 - gain)
        assert_allclose(found, level, atol=1e-8)


def draw_poisson(item, rates, seeds, counts):
    i = item.get_id(0)
    state = seeds[i]
    limit, product, count = math.exp(-rates[i]), 1.0, -1
    while product > limit:
        state = np.uint32(state * 1664525 + 1013904223)
        product *= (state >> 8) / 16777216.0
        count += 1
    counts[i] = count


def bench_draw_poisson(scale, rng):
    """Simulation: Poisson variates, by multiplying uniform ones."""
    rates = 0.1 + 10 * rng.random(int(200_000 * scale) + 1)
    seeds, counts = rng.integers(0, 2**32, len(rates), np.uint32), np.zeros(len(rates), np.int32)
    yield Launch(draw_poisson, len(rates), rates, seeds, counts)
    state, product, expected = seeds, np.ones(len(rates)), np.full(len(rates), -1)
    while (goes_on := product > np.exp(-rates)).any():
        state = state * np.uint32(1664525) + np.uint32(1013904223)
        product, expected = product * ((state >> 8) / 2**24), expected + goes_on
    assert_array_equal(counts, expected)


def classify_cubes(item, field, level, triangles, cases, counts):
    z, y, x = item.get_id(0), item.get_id(1), item.get_id(2)
    case = 0
    for corner in range(8):
        if field[z + (corner >> 2), y + ((corner >> 1) & 1), x + (corner & 1)] < level:
            case |= 1 << corner
    cases[z, y, x] = case
    counts[z, y, x] = triangles[case]


def bench_classify_cubes(scale, rng):
    """Visualisation: the first pass of marching cubes."""
    field = rng.random((int(50 * scale) + 2, 101, 101), np.float32)
    triangles = rng.integers(0, 6, 256, np.int32)
    cases = np.zeros(np.subtract(field.shape, 1), np.uint8)
    counts = np.zeros(cases.shape, np.int32)
    yield Launch(classify_cubes, cases.shape, field, np.float32(0.5), triangles, cases, counts)
    corners = sliding_window_view(field < 0.5, (2, 2, 2)).reshape(*cases.shape, 8)
    assert_array_equal(cases, np.packbits(corners, -1, "little")[..., 0])
    assert_array_equal(counts, triangles[cases])


def erasure_parity(item, shards, factors, parity):
    i = item.get_id(0)
    total = 0
    for s in range(shards.shape[0]):
        a, b = np.int32(shards[s, i]), np.int32(factors[s])
        while b:
            if b & 1:
                total ^= a
            a = ((a << 1) ^ (0x1D if a & 0x80 else 0)) & 0xFF
            b >>= 1
    parity[i] = total


def bench_erasure_parity(scale, rng):
    """Storage: a Reed-Solomon parity shard, by products in the field of 256 elements."""
    shards = rng.integers(0, 256, (6, int(200_000 * scale) + 1), np.uint8)
    factors, parity = rng.integers(1, 256, 6, np.uint8), np.zeros(shards.shape[1], np.uint8)
    yield Launch(erasure_parity, len(parity), shards, factors, parity)
    expected, doubled = 0, shards
    for bit in range(8):
        expected ^= np.bitwise_xor.reduce(doubled * (factors >> bit & 1)[:, None])
        doubled = doubled << 1 ^ (doubled >> 7) * np.uint8(0x1D)
    assert_array_equal(parity, expected)


def relax_colour(item, u, source, colour):
    i = item.get_id(0) + 1
    j = 2 * item.get_id(1) + 1 + (i + colour) % 2
    if j < u.shape[1] - 1:
        u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - source[i, j])


def bench_relax_colour(scale, rng):
    """Numerical analysis: a red-black Gauss-Seidel sweep."""
    u, source = rng.random((2, int(600 * scale) + 3, 701))
    expected = u.copy()
    yield [Launch(relax_colour, (len(u) - 2, 350), u, source, colour) for colour in (0, 1)]
    e, parities = expected, np.indices(u.shape).sum(0)[1:-1, 1:-1] % 2
    for parity in 1, 0:
        new = 0.25 * (e[:-2, 1:-1] + e[2:, 1:-1] + e[1:-1, :-2] + e[1:-1, 2:] - source[1:-1, 1:-1])
        np.copyto(e[1:-1, 1:-1], new, where=parities == parity)
    assert_allclose(u, expected, atol=1e-12)


def unpack_raw(item, packed, black, out):
    i = item.get_id(0)
    a, b, c = np.int32(packed[3 * i]), np.int32(packed[3 * i + 1]), np.int32(packed[3 * i + 2])
    out[2 * i] = max((a << 4 | c & 15) - black, 0)
    out[2 * i + 1] = max((b << 4 | c >> 4) - black, 0)


def bench_unpack_raw(scale, rng):
    """Cameras: pairs of 12-bit pixels, from three bytes each."""
    packed = rng.integers(0, 256, (int(1_000_000 * scale) + 1, 3), np.uint8)
    out = np.zeros(2 * len(packed), np.uint16)
    yield Launch(unpack_raw, len(packed), packed.ravel(), 256, out)
    a, b, c = packed.T.astype(int)
    assert_array_equal(
        out.reshape(-1, 2).T + 256, np.maximum([a << 4 | c & 15, b << 4 | c >> 4], 256)
    )


def rgb_to_hsv(item, rgb, hsv):
    y, x = item.get_id(0), item.get_id(1)
    r, g, b = rgb[y, x, 0], rgb[y, x, 1], rgb[y, x, 2]
    high, low = max(r, g, b), min(r, g, b)
    spread = high - low
    if spread == 0:
        hue = 0.0
    elif high == r:
        hue = ((g - b) / spread) % 6
    elif high == g:
        hue = (b - r) / spread + 2
    else:
        hue = (r - g) / spread + 4
    hsv[y, x, 0] = hue * 60
    hsv[y, x, 1] = spread / high if high > 0 else 0
    hsv[y, x, 2] = high


def bench_rgb_to_hsv(scale, rng):
    """Imaging: hue, saturation and value."""
    import colorsys

    rgb = rng.random((int(480 * scale) + 1, 640, 3), np.float32)
    hsv = np.zeros_like(rgb)
    yield Launch(rgb_to_hsv, rgb.shape[:2], rgb, hsv)
    picked = sample(rgb.size // 3, 3000)
    expected = [colorsys.rgb_to_hsv(*pixel) for pixel in rgb.reshape(-1, 3)[picked].tolist()]
    assert_allclose(hsv.reshape(-1, 3)[picked] / [360, 1, 1], expected, atol=1e-5)


def periodogram(item, times, values, frequencies, power):
    i = item.get_id(0)
    xc = xs = cc = ss = cs = 0.0
    for j in range(len(times)):
        c, s = math.cos(frequencies[i] * times[j]), math.sin(frequencies[i] * times[j])
        xc += values[j] * c
        xs += values[j] * s
        cc += c * c
        ss += s * s
        cs += c * s
    power[i] = 0.5 * (ss * xc**2 - 2 * cs * xc * xs + cc * xs**2) / (cc * ss - cs**2)


def bench_periodogram(scale, rng):
    """Astronomy: the Lomb-Scargle power of a series with uneven times."""
    times, values = 100 * rng.random(300), rng.standard_normal(300)
    frequencies = np.linspace(0.1, 10, int(2000 * scale) + 2)
    power = np.zeros_like(frequencies)
    yield Launch(periodogram, len(power), times, values, frequencies, power)
    for i in sample(len(power), 50):
        waves = np.stack([f(frequencies[i] * times) for f in (np.cos, np.sin)], 1)
        fitted = waves @ np.linalg.lstsq(waves, values, rcond=None)[0]
        assert_allclose(power[i], 0.5 * fitted @ fitted, rtol=1e-7)


def income_tax(item, incomes, limits, rates, owed):
    i = item.get_id(0)
    tax = lower = 0.0
    for band in range(len(limits)):
        if incomes[i] <= limits[band]:
            tax += (incomes[i] - lower) * rates[band]
            break
        tax += (limits[band] - lower) * rates[band]
        lower = limits[band]
    owed[i] = math.floor(tax * 100 + 0.5) / 100


def bench_income_tax(scale, rng):
    """Economics: a tax with bands, to the cent."""
    incomes = rng.lognormal(10.8, 0.8, int(500_000 * scale) + 1)
    limits = np.array([11e3, 45e3, 95e3, 182e3, 231e3, 578e3, np.inf])
    rates, owed = np.array([0.1, 0.12, 0.22, 0.24, 0.32, 0.35, 0.37]), np.zeros_like(incomes)
    yield Launch(income_tax, len(owed), incomes, limits, rates, owed)
    shares = np.diff(np.minimum(incomes[:, None], limits), prepend=0)
    assert_allclose(owed, shares @ rates, atol=0.00501)


def farthest_point(nd_item, points, centre, distances, places, most, where):
    i, lid, group = nd_item.get_global_id(0), nd_item.get_local_id(0), nd_item.get_group()
    distance = np.float32(-1)
    if i < len(points):
        distance = np.float32(0)
        for d in range(3):
            distance += (points[i, d] - centre[d]) ** 2
    distances[lid] = distance
    places[lid] = i
    stride = GROUP // 2
    while stride > 0:
        kapi.group_barrier(group)
        if lid < stride and distances[lid + stride] > distances[lid]:
            distances[lid] = distances[lid + stride]
            places[lid] = places[lid + stride]
        stride //= 2
    if lid == 0:
        most[group.get_group_id(0)] = distances[0]
        where[group.get_group_id(0)] = places[0]


def bench_farthest_point(scale, rng):
    """Point clouds: each group's farthest point, by a tree that carries indices."""
    points, centre = rng.random((int(400_000 * scale) + 1, 3), np.float32), np.zeros(3, np.float32)
    size = padded(len(points), GROUP)
    most, where = np.zeros(size // GROUP, np.float32), np.zeros(size // GROUP, np.int32)
    scratch = Local(GROUP, np.float32), Local(GROUP, np.int32)
    yield Launch(farthest_point, size, points, centre, *scratch, most, where, group=GROUP)
    distances = np.pad((points**2).sum(1), (0, size - len(points)))
    assert_allclose(most, distances.reshape(-1, GROUP).max(1), rtol=1e-5)
    assert_allclose(distances[where], most, rtol=1e-5)
    assert_array_equal(where // GROUP, np.arange(len(where)))
