"""Twelve kernels, written as users write them."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.workload import Launch, Local, kapi, padded, sample

GROUP = 64
KMER = 11
MONTHS = 120
DISPARITIES = 16


def yuv_to_rgb(item, luma, chroma, rgb):
    y, x = item.get_id(0), item.get_id(1)
    c = np.int32(luma[y, x]) - 16
    d = np.int32(chroma[y // 2, x // 2, 0]) - 128
    e = np.int32(chroma[y // 2, x // 2, 1]) - 128
    rgb[y, x, 0] = min(max((298 * c + 409 * e + 128) >> 8, 0), 255)
    rgb[y, x, 1] = min(max((298 * c - 100 * d - 208 * e + 128) >> 8, 0), 255)
    rgb[y, x, 2] = min(max((298 * c + 516 * d + 128) >> 8, 0), 255)


def bench_yuv_to_rgb(scale, rng):
    """Video: a frame in NV12, whose colour has half the resolution, becomes RGB."""
    shape = 2 * int(540 * scale + 1), 1920
    luma = rng.integers(0, 256, shape, np.uint8)
    chroma = rng.integers(0, 256, (shape[0] // 2, shape[1] // 2, 2), np.uint8)
    rgb = np.zeros((*shape, 3), np.uint8)
    yield Launch(yuv_to_rgb, shape, luma, chroma, rgb)
    yuv = np.dstack([luma, chroma.repeat(2, 0).repeat(2, 1)]).astype(np.int32) - (16, 128, 128)
    weights = [[298, 298, 298], [0, -100, 516], [409, -208, 0]]
    assert_array_equal(rgb, np.clip((yuv @ weights + 128) >> 8, 0, 255))


def canonical_kmers(item, bases, out):
    i = item.get_id(0)
    forward = 0
    backward = 0
    for k in range(KMER):
        base = bases[i + k]
        forward = (forward << 2) | base
        backward |= (3 - base) << (2 * k)
    out[i] = min(forward, backward)


def bench_canonical_kmers(scale, rng):
    """Genomics: the lesser of each word's code and that of its reverse complement."""
    bases = rng.integers(0, 4, int(1_000_000 * scale) + KMER, np.int8)
    out = np.zeros(len(bases) - KMER + 1, np.int64)
    yield Launch(canonical_kmers, len(out), bases, out)
    pick, powers = sample(len(out), 50_000), 4 ** np.arange(KMER)
    words = sliding_window_view(bases, KMER)[pick].astype(np.int64)
    assert_array_equal(out[pick], np.minimum(words @ powers[::-1], (3 - words) @ powers))


def bond_yield(item, price, coupon, years, out):
    i = item.get_id(0)
    rate = 0.05
    for _ in range(20):
        value = 0.0
        slope = 0.0
        discount = 1.0
        for t in range(1, years[i] + 1):
            discount /= 1.0 + rate
            cash = coupon[i] + (100.0 if t == years[i] else 0.0)
            value += cash * discount
            slope -= t * cash * discount / (1.0 + rate)
        step = (value - price[i]) / slope
        rate -= step
        if abs(step) < 1e-10:
            break
    out[i] = rate


def bench_bond_yield(scale, rng):
    """Finance: Newton's method finds each bond's yield. Maturities differ."""
    n = int(20_000 * scale) + 1
    coupon, years = rng.uniform(1, 8, n), rng.integers(1, 31, n, np.int32)
    true, out = rng.uniform(0.01, 0.09, n), np.zeros(n)
    last = (1 + true) ** -years.astype(float)
    price = coupon * (1 - last) / true + 100 * last
    yield Launch(bond_yield, n, price, coupon, years, out)
    assert_allclose(out, true, rtol=1e-7)


def match_stereo(item, left, right, out):
    y, x = item.get_id(0), item.get_id(1)
    best = 1 << 30
    found = 0
    for d in range(DISPARITIES):
        cost = 0
        for dy in range(3):
            for dx in range(3):
                a = np.int32(left[y + dy, x + dx + DISPARITIES])
                cost += abs(a - np.int32(right[y + dy, x + dx + DISPARITIES - d]))
        if cost < best:
            best = cost
            found = d
    out[y, x] = found


def bench_match_stereo(scale, rng):
    """Vision: the shift at which two windows of 3 by 3 pixels differ least."""
    rows, cols = int(200 * scale) + 1, 640
    left, right = rng.integers(0, 256, (2, rows + 2, cols + 2 + DISPARITIES), np.uint8)
    out = np.zeros((rows, cols), np.uint8)
    yield Launch(match_stereo, out.shape, left, right, out)
    ours, theirs = (sliding_window_view(x[:42].astype(np.int16), (3, 3)) for x in (left, right))
    shifted = (theirs[:, DISPARITIES - d :][:, :cols] for d in range(DISPARITIES))
    costs = [abs(ours[:, DISPARITIES:] - windows).sum((2, 3)) for windows in shifted]
    assert_array_equal(out[:40], np.argmin(costs, 0))


def face_normals(item, vertices, faces, normals, areas):
    f = item.get_id(0)
    a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
    ux = vertices[b, 0] - vertices[a, 0]
    uy = vertices[b, 1] - vertices[a, 1]
    uz = vertices[b, 2] - vertices[a, 2]
    vx = vertices[c, 0] - vertices[a, 0]
    vy = vertices[c, 1] - vertices[a, 1]
    vz = vertices[c, 2] - vertices[a, 2]
    nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
    length = math.sqrt(nx * nx + ny * ny + nz * nz)
    areas[f] = length / 2
    normals[f, 0] = nx / length
    normals[f, 1] = ny / length
    normals[f, 2] = nz / length


def bench_face_normals(scale, rng):
    """Geometry: the normal and the area of each triangle of a mesh."""
    n = int(300_000 * scale) + 1
    vertices = rng.random((n // 2 + 300, 3))
    faces = np.int32(np.arange(n)[:, None] // 2 + rng.integers(0, 90, (n, 3)) + (0, 100, 200))
    normals, areas = np.zeros((n, 3)), np.zeros(n)
    yield Launch(face_normals, n, vertices, faces, normals, areas)
    a, b, c = vertices[faces.T]
    assert_allclose(2 * areas[:, None] * normals, np.cross(b - a, c - a), atol=1e-12)


def ising_sweep(item, spins, draws, beta, colour, out):
    y, x = item.get_id(0), item.get_id(1)
    rows, cols = spins.shape
    spin = spins[y, x]
    if (x + y) % 2 == colour:
        around = spins[(y + 1) % rows, x] + spins[(y + rows - 1) % rows, x]
        around += spins[y, (x + 1) % cols] + spins[y, (x + cols - 1) % cols]
        change = 2 * spin * around
        if change <= 0 or draws[y, x] < math.exp(-beta * change):
            spin = -spin
    out[y, x] = spin


def bench_ising_sweep(scale, rng):
    """Physics: a Metropolis step on the black squares of a periodic lattice."""
    shape = int(1000 * scale) + 2, 1000
    spins, draws = rng.choice(np.int8([-1, 1]), shape), rng.random(shape, np.float32)
    out = np.zeros_like(spins)
    yield Launch(ising_sweep, shape, spins, draws, 0.44, 1, out)
    change = 2.0 * spins * sum(np.roll(spins, by, axis) for by in (1, -1) for axis in (0, 1))
    flips = (np.indices(shape).sum(0) % 2 == 1) & (draws < np.exp(-0.44 * change))
    assert_array_equal(out, np.where(flips, -spins, spins))


def civil_dates(item, seconds, year, month, day):
    i = item.get_id(0)
    days = seconds[i] // 86400 + 719468
    era = days // 146097
    of_era = days - era * 146097
    years = (of_era - of_era // 1460 + of_era // 36524 - of_era // 146096) // 365
    of_year = of_era - (365 * years + years // 4 - years // 100)
    from_march = (5 * of_year + 2) // 153
    day[i] = of_year - (153 * from_march + 2) // 5 + 1
    m = from_march + 3 if from_march < 10 else from_march - 9
    month[i] = m
    year[i] = years + era * 400 + (1 if m <= 2 else 0)


def bench_civil_dates(scale, rng):
    """Data frames: timestamps become years, months and days."""
    seconds = rng.integers(-(10**9), 4 * 10**9, int(500_000 * scale) + 1)
    year, (month, day) = np.zeros(len(seconds), np.int16), np.zeros((2, len(seconds)), np.int8)
    yield Launch(civil_dates, len(seconds), seconds, year, month, day)
    days, months = (seconds.astype("M8[s]").astype(unit) for unit in ("M8[D]", "M8[M]"))
    assert_array_equal(12 * (year.astype(int) - 1970) + month - 1, months.astype(int))
    assert_array_equal(day, (days - months).astype(int) + 1)


def count_triangles(item, starts, neighbours, sources, out):
    edge = item.get_id(0)
    u, v = sources[edge], neighbours[edge]
    a, b = starts[u], starts[v]
    common = 0
    while a < starts[u + 1] and b < starts[v + 1]:
        if neighbours[a] < neighbours[b]:
            a += 1
        elif neighbours[a] > neighbours[b]:
            b += 1
        else:
            common += 1
            a += 1
            b += 1
    out[edge] = common


def bench_count_triangles(scale, rng):
    """Graphs: each edge merges the sorted neighbours of its two ends."""
    n = int(4000 * scale) + 100
    sources = np.repeat(np.arange(n), rng.integers(4, 30, n))
    pairs = np.unique(sources * n + (sources + rng.integers(1, 80, len(sources))) % n)
    sources, neighbours = np.int32(np.divmod(pairs, n))
    starts = np.int32(np.searchsorted(sources, np.arange(n + 1)))
    out = np.zeros(len(pairs), np.int32)
    yield Launch(count_triangles, len(out), starts, neighbours, sources, out)
    for edge in sample(len(out), 500):
        ends = (neighbours[starts[at] : starts[at + 1]] for at in (sources[edge], neighbours[edge]))
        assert out[edge] == len(np.intersect1d(*ends))


def dequantize_dot(item, packed, scales, x, out):
    row = item.get_id(0)
    total = np.float32(0)
    for block in range(scales.shape[1]):
        part = np.float32(0)
        for k in range(16):
            byte = packed[row, 16 * block + k]
            part += np.float32(np.int32(byte & 15) - 8) * x[32 * block + k]
            part += np.float32(np.int32(byte >> 4) - 8) * x[32 * block + 16 + k]
        total += scales[row, block] * part
    out[row] = total


def bench_dequantize_dot(scale, rng):
    """Language models: a matrix of 4-bit weights, with a scale for each 32, times a vector."""
    rows, blocks = int(2000 * scale) + 1, 64
    packed = rng.integers(0, 256, (rows, 16 * blocks), np.uint8)
    scales, x = rng.random((rows, blocks), np.float32), rng.random(32 * blocks, np.float32)
    out = np.zeros(rows, np.float32)
    yield Launch(dequantize_dot, rows, packed, scales, x, out)
    pick = sample(rows, 200)
    parts = packed[pick].reshape(-1, blocks, 16)
    weights = (np.dstack([parts & 15, parts >> 4]) - 8.0) * scales[pick, :, None]
    assert_allclose(out[pick], weights.reshape(len(pick), -1) @ x, atol=2e-3)


def worst_drawdown(item, prices, out):
    asset = item.get_id(0)
    peak = prices[0, asset]
    worst = np.float32(0)
    for month in range(1, prices.shape[0]):
        price = prices[month, asset]
        if math.isnan(price):
            continue
        if price > peak:
            peak = price
        elif (peak - price) / peak > worst:
            worst = (peak - price) / peak
    out[asset] = worst


def bench_worst_drawdown(scale, rng):
    """Finance: the largest fall from an earlier peak, in series that have gaps."""
    shape = MONTHS, int(20_000 * scale) + 1
    prices = np.exp(0.05 * rng.standard_normal(shape, np.float32).cumsum(0))
    prices[1:][rng.random(shape)[1:] < 0.02] = np.nan
    out = np.zeros(shape[1], np.float32)
    yield Launch(worst_drawdown, len(out), prices, out)
    assert_allclose(out, np.nanmax(1 - prices / np.fmax.accumulate(prices), 0), atol=1e-6)


def back_project(item, sinogram, cosines, sines, image):
    y, x = item.get_id(0), item.get_id(1)
    middle = np.float32(image.shape[1] / 2)
    detectors = sinogram.shape[1]
    total = np.float32(0)
    for view in range(sinogram.shape[0]):
        t = (np.float32(x) - middle) * cosines[view] + (np.float32(y) - middle) * sines[view]
        t += np.float32(detectors / 2)
        if t >= 0 and t < detectors - 1:
            k = int(t)
            w = t - np.float32(k)
            total += (np.float32(1) - w) * sinogram[view, k] + w * sinogram[view, k + 1]
    image[y, x] = total


def bench_back_project(scale, rng):
    """Tomography: each pixel sums the rays that pass through it."""
    side, views = int(180 * math.sqrt(scale)) + 2, 90
    taper = np.float32(np.hanning(side))  # so that a ray on the detector's edge adds nothing
    sinogram, image = taper * rng.random((views, side), np.float32), np.zeros((side, side), "f4")
    angles = np.linspace(0, np.pi, views, endpoint=False, dtype=np.float32)
    yield Launch(back_project, image.shape, sinogram, np.cos(angles), np.sin(angles), image)
    y, x = np.indices(image.shape) - side / 2
    places = (x * np.cos(angle) + y * np.sin(angle) + side / 2 for angle in angles)
    rays = (np.interp(t, np.arange(side), row) for t, row in zip(places, sinogram, strict=True))
    assert_allclose(image, sum(rays), atol=2e-2)


def compact_groups(nd_item, values, limit, kept, counts, offsets):
    i, lid = nd_item.get_global_id(0), nd_item.get_local_id(0)
    group = nd_item.get_group()
    keep = 1 if i < len(values) and values[i] > limit else 0
    offsets[lid] = keep
    step = 1
    while step < GROUP:
        kapi.group_barrier(group)
        before = offsets[lid - step] if lid >= step else 0
        kapi.group_barrier(group)
        offsets[lid] += before
        step *= 2
    if keep:
        kept[group.get_group_id(0), offsets[lid] - 1] = values[i]
    if lid == GROUP - 1:
        counts[group.get_group_id(0)] = offsets[lid]


def bench_compact_groups(scale, rng):
    """Databases: each group packs the values that pass a filter, by a scan in local memory."""
    values = rng.random(int(1_000_000 * scale) + 1, np.float32)
    size = padded(len(values), GROUP)
    kept, counts = np.zeros((size // GROUP, GROUP), np.float32), np.zeros(size // GROUP, np.int32)
    arguments = values, np.float32(0.7), kept, counts, Local(GROUP, np.int32)
    yield Launch(compact_groups, size, *arguments, group=GROUP)
    assert_array_equal(kept[np.arange(GROUP) < counts[:, None]], values[values > np.float32(0.7)])
