"""Twelve kernels, written as users write them."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.workload import Launch, Local, kapi, sample

GROUP = 64
NEIGHBOURS = 4
SPIKE_STEPS = 200


def gamma_table(item, pixels, table, out):
    i = item.get_id(0)
    out[i] = table[pixels[i] >> 4]


def bench_gamma_table(scale, rng):
    """Cameras: 16-bit samples become bytes, through a table of 4,096 entries."""
    n = int(4_000_000 * scale) + 1
    pixels, out = rng.integers(0, 2**16, n, np.uint16), np.zeros(n, np.uint8)
    table = np.uint8(255 * np.linspace(0, 1, 4096) ** 0.45)
    yield Launch(gamma_table, n, pixels, table, out)
    assert_array_equal(out, table[pixels // 16])


def fir_filter(item, signal, taps, out):
    i = item.get_id(0)
    total = np.float32(0)
    for k in range(len(taps)):
        if i >= k:
            total += taps[k] * signal[i - k]
    out[i] = total


def bench_fir_filter(scale, rng):
    """Audio: a causal filter of 63 taps, with a test for the signal's start."""
    signal, taps = rng.random(int(500_000 * scale) + 1, np.float32), rng.random(63, np.float32)
    out = np.zeros_like(signal)
    yield Launch(fir_filter, len(out), signal, taps, out)
    assert_allclose(out, np.convolve(signal, taps.astype(float))[: len(out)], rtol=1e-5)


def rotate_vectors(item, quaternions, vectors, out):
    i = item.get_id(0)
    w, x, y, z = quaternions[i, 0], quaternions[i, 1], quaternions[i, 2], quaternions[i, 3]
    a, b, c = vectors[i, 0], vectors[i, 1], vectors[i, 2]
    tx, ty, tz = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
    out[i, 0] = a + w * tx + y * tz - z * ty
    out[i, 1] = b + w * ty + z * tx - x * tz
    out[i, 2] = c + w * tz + x * ty - y * tx


def bench_rotate_vectors(scale, rng):
    """Animation: each vector is turned by its own quaternion."""
    n = int(500_000 * scale) + 1
    q, v = rng.standard_normal((n, 4), np.float32), rng.standard_normal((n, 3), np.float32)
    q /= np.linalg.norm(q, axis=1, keepdims=True)
    out, w, u = np.zeros_like(v), q[:, :1], q[:, 1:]
    yield Launch(rotate_vectors, n, q, v, out)
    along = 2 * u * (u * v).sum(1, keepdims=True)
    assert_allclose(out, (2 * w * w - 1) * v + along + 2 * w * np.cross(u, v), atol=1e-5)


def count_spikes(item, current, threshold, spikes):
    i = item.get_id(0)
    voltage = 0.0
    resting = 0
    count = 0
    for _ in range(SPIKE_STEPS):
        if resting > 0:
            resting -= 1
        else:
            voltage += (current[i] - voltage) / 8
            if voltage > threshold:
                voltage = 0.0
                resting = 3
                count += 1
    spikes[i] = count


def bench_count_spikes(scale, rng):
    """Neuroscience: leaky neurons that rest after they fire."""
    current = rng.uniform(0.5, 3, int(30_000 * scale) + 1)
    spikes = np.zeros(len(current), np.int32)
    yield Launch(count_spikes, len(current), current, 1.0, spikes)
    charging = np.ceil(np.log(np.maximum(1 - 1 / current, 1e-300)) / np.log(7 / 8))
    assert_array_equal(spikes, (SPIKE_STEPS + 3) // (charging + 3))


def spread_bits(v):
    v = (v | (v << 16)) & 0x030000FF
    v = (v | (v << 8)) & 0x0300F00F
    v = (v | (v << 4)) & 0x030C30C3
    return (v | (v << 2)) & 0x09249249


def morton_codes(item, points, codes):
    i = item.get_id(0)
    code = 0
    for axis in range(3):
        cell = min(max(int(points[i, axis] * 1024), 0), 1023)
        code |= spread_bits(cell) << axis
    codes[i] = code


def bench_morton_codes(scale, rng):
    """Spatial indexing: the bits of three coordinates are interleaved."""
    points = rng.random((int(1_000_000 * scale) + 1, 3), np.float32)
    codes, pick = np.zeros(len(points), np.uint32), sample(len(points), 10_000)
    yield Launch(morton_codes, len(points), points, codes)
    bits = np.int64(points[pick] * 1024)[:, None, :] >> np.arange(10)[:, None] & 1
    assert_array_equal(codes[pick], bits.reshape(-1, 30) @ 2 ** np.arange(30))


def nearest_four(item, queries, points, out):
    i = item.get_id(0)
    best = kapi.PrivateArray(NEIGHBOURS, dtype=np.float32)
    for k in range(NEIGHBOURS):
        best[k] = 1e30
    for j in range(len(points)):
        dx, dy = queries[i, 0] - points[j, 0], queries[i, 1] - points[j, 1]
        distance = dx * dx + dy * dy
        for k in range(NEIGHBOURS):
            if distance < best[k]:
                best[k], distance = distance, best[k]
    for k in range(NEIGHBOURS):
        out[i, k] = best[k]


def bench_nearest_four(scale, rng):
    """Machine learning: the squared distances to the four nearest points, kept in order."""
    n = int(8000 * scale) + 1
    queries, points = rng.random((n, 2), np.float32), rng.random((1000, 2), np.float32)
    out, pick = np.zeros((n, NEIGHBOURS), np.float32), sample(n, 300)
    yield Launch(nearest_four, n, queries, points, out)
    distances = ((queries[pick, None] - points) ** 2).sum(2)
    assert_allclose(out[pick], np.sort(distances)[:, :NEIGHBOURS], rtol=1e-5)


def embed_bags(item, table, tokens, out):
    bag = item.get_id(0)
    d = item.get_id(1)
    total = np.float32(0)
    for t in range(tokens.shape[1]):
        total += table[tokens[bag, t], d]
    out[bag, d] = total / tokens.shape[1]


def bench_embed_bags(scale, rng):
    """Recommenders: the mean of twenty rows of a table."""
    n, table = int(8000 * scale) + 1, rng.random((20_000, 48), np.float32)
    tokens, out = rng.integers(0, len(table), (n, 20), np.int32), np.zeros((n, 48), np.float32)
    yield Launch(embed_bags, out.shape, table, tokens, out)
    pick = sample(n, 500)
    assert_allclose(out[pick], table[tokens[pick]].mean(1), rtol=1e-5)


def interpolate(item, x, knots, start, spacing, out):
    i = item.get_id(0)
    place = (x[i] - start) / spacing
    k = min(max(int(place), 0), len(knots) - 2)
    out[i] = knots[k] + (place - k) * (knots[k + 1] - knots[k])


def bench_interpolate(scale, rng):
    """Engineering: a material's property, from an evenly spaced table."""
    x, knots = rng.uniform(200, 1199, int(1_000_000 * scale) + 1), rng.random(1000)
    out = np.zeros_like(x)
    yield Launch(interpolate, len(x), x, knots, 200.0, 1.0, out)
    assert_allclose(out, np.interp(x, 200 + np.arange(1000), knots), atol=1e-12)


def find_motif(item, text, motif, found):
    i = item.get_id(0)
    k = 0
    while k < len(motif) and text[i + k] == motif[k]:
        k += 1
    found[i] = k == len(motif)


def bench_find_motif(scale, rng):
    """Genomics: where a sequence of six bases starts."""
    n, motif = int(2_000_000 * scale) + 1, rng.integers(0, 4, 6, np.uint8)
    text, found = rng.integers(0, 4, n + 5, np.uint8), np.zeros(n, np.uint8)
    yield Launch(find_motif, n, text, motif, found)
    assert_array_equal(found, (sliding_window_view(text, 6) == motif).all(1))


def logistic_loss(item, features, weights, labels, losses):
    i = item.get_id(0)
    score = 0.0
    for j in range(features.shape[1]):
        score += features[i, j] * weights[j]
    losses[i] = math.log1p(math.exp(-labels[i] * score))


def bench_logistic_loss(scale, rng):
    """Statistics: a dot product along each short row, and then a softplus."""
    n = int(150_000 * scale) + 1
    features, weights = rng.standard_normal((n, 14)), rng.standard_normal(14)
    labels, losses = rng.choice([-1.0, 1.0], n), np.zeros(n)
    yield Launch(logistic_loss, n, features, weights, labels, losses)
    assert_allclose(losses, np.logaddexp(0, -labels * (features * weights).sum(1)), rtol=1e-11)


def advect(item, density, wind, ratio, following):
    i = item.get_id(0)
    n = len(density)
    if wind[i] > 0:  # noqa: SIM108
        slope = density[i] - density[(i - 1) % n]
    else:
        slope = density[(i + 1) % n] - density[i]
    following[i] = density[i] - ratio * wind[i] * slope


def bench_advect(scale, rng):
    """Fluids: an upwind step on a ring."""
    n = int(1_000_000 * scale) + 1
    density, wind, following = rng.random(n), np.sin(np.arange(n) / 100), np.zeros(n)
    yield Launch(advect, n, density, wind, 0.4, following)
    slope = np.where(wind > 0, density - np.roll(density, 1), np.roll(density, -1) - density)
    assert_allclose(following, density - 0.4 * wind * slope, atol=1e-14)


def best_class(nd_item, scores, out, values, places):
    group = nd_item.get_group()
    row, lid = group.get_group_id(0), nd_item.get_local_id(0)
    values[lid] = scores[row, lid]
    places[lid] = lid
    for j in range(lid + GROUP, scores.shape[1], GROUP):
        if scores[row, j] > values[lid]:
            values[lid] = scores[row, j]
            places[lid] = j
    half = GROUP // 2
    while half > 0:
        kapi.group_barrier(group)
        if lid < half and values[lid + half] > values[lid]:
            values[lid] = values[lid + half]
            places[lid] = places[lid + half]
        half //= 2
    if lid == 0:
        out[row] = places[0]


def bench_best_class(scale, rng):
    """Classifiers: the place of each row's highest score, by a tree in local memory."""
    scores = rng.standard_normal((int(3000 * scale) + 1, 1000), np.float32)
    out, tree = np.zeros(len(scores), np.int32), (Local(GROUP, np.float32), Local(GROUP, np.int32))
    yield Launch(best_class, GROUP * len(out), scores, out, *tree, group=GROUP)
    assert_array_equal(scores[np.arange(len(out)), out], scores.max(1))
