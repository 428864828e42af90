"""Twelve kernels, written as users write them."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.workload import Launch, kapi, sample

STATES = 6
BLOCK = 8


def integrate_rows(item, image, sums):
    y = item.get_id(0)
    total = 0
    for x in range(image.shape[1]):
        total += image[y, x]
        sums[y, x] = total


def bench_integrate_rows(scale, rng):
    """Vision: the first half of an integral image."""
    image = rng.integers(0, 256, (int(1080 * scale) + 1, 1920), np.uint8)
    sums = np.zeros(image.shape, np.int32)
    yield Launch(integrate_rows, len(image), image, sums)
    assert_array_equal(sums, image.cumsum(1))


def demosaic_green(item, raw, green):
    y, x = item.get_id(0) + 1, item.get_id(1) + 1
    if (x + y) % 2 == 1:
        green[y, x] = raw[y, x]
        return
    left, right = np.int32(raw[y, x - 1]), np.int32(raw[y, x + 1])
    up, down = np.int32(raw[y - 1, x]), np.int32(raw[y + 1, x])
    if abs(left - right) < abs(up - down):
        green[y, x] = (left + right) // 2
    else:
        green[y, x] = (up + down) // 2


def bench_demosaic_green(scale, rng):
    """Cameras: green is interpolated along edges, where a Bayer sensor did not measure it."""
    raw = rng.integers(0, 4096, (int(1200 * scale) + 3, 1600), np.uint16)
    green = np.zeros_like(raw)
    yield Launch(demosaic_green, (len(raw) - 2, raw.shape[1] - 2), raw, green)
    r = raw.astype(int)
    left, right, up, down = r[1:-1, :-2], r[1:-1, 2:], r[:-2, 1:-1], r[2:, 1:-1]
    guess = np.where(abs(left - right) < abs(up - down), left + right, up + down) // 2
    is_measured = np.indices(guess.shape).sum(0) % 2
    assert_array_equal(green[1:-1, 1:-1], np.where(is_measured, r[1:-1, 1:-1], guess))


def block_dct(item, image, basis, out):
    top, left = item.get_id(0) * BLOCK, item.get_id(1) * BLOCK
    half = kapi.PrivateArray((BLOCK, BLOCK), np.float32)
    for u in range(BLOCK):
        for x in range(BLOCK):
            total = np.float32(0)
            for y in range(BLOCK):
                total += basis[u, y] * image[top + y, left + x]
            half[u, x] = total
    for u in range(BLOCK):
        for v in range(BLOCK):
            total = np.float32(0)
            for x in range(BLOCK):
                total += half[u, x] * basis[v, x]
            out[top + u, left + v] = total


def bench_block_dct(scale, rng):
    """Compression: JPEG's transform, with one item for each block."""
    rows, cols = int(100 * scale) + 1, 150
    image = rng.random((rows * BLOCK, cols * BLOCK), np.float32)
    u, x = np.indices((BLOCK, BLOCK))
    basis, out = np.float32(np.cos((2 * x + 1) * u * np.pi / 16) / 2), np.zeros_like(image)
    yield Launch(block_dct, (rows, cols), image, basis, out)
    blocks = image.reshape(rows, BLOCK, cols, BLOCK).swapaxes(1, 2)
    assert_allclose(out, (basis @ blocks @ basis.T).swapaxes(1, 2).reshape(out.shape), atol=1e-4)


def viterbi_scores(item, symbols, moves, emissions, scores):
    i = item.get_id(0)
    old = kapi.PrivateArray(STATES, np.float32)
    new = kapi.PrivateArray(STATES, np.float32)
    for s in range(STATES):
        old[s] = 0
    for t in range(symbols.shape[1]):
        for s in range(STATES):
            best = old[0] + moves[0, s]
            for before in range(1, STATES):
                best = max(best, old[before] + moves[before, s])
            new[s] = best + emissions[s, symbols[i, t]]
        for s in range(STATES):
            old[s] = new[s]
    for s in range(STATES):
        scores[i, s] = old[s]


def bench_viterbi_scores(scale, rng):
    """Speech: the likeliest path of a hidden Markov model into each state."""
    symbols = rng.integers(0, 20, (int(4000 * scale) + 1, 100), np.int32)
    moves, emissions = (-rng.random((STATES, n), np.float32) for n in (STATES, 20))
    scores, expected = np.zeros((2, len(symbols), STATES), np.float32)
    yield Launch(viterbi_scores, len(symbols), symbols, moves, emissions, scores)
    for column in symbols.T:
        expected = (expected[:, :, None] + moves).max(1) + emissions.T[column]
    assert_allclose(scores, expected, rtol=1e-5)


def total_by_key(item, keys, amounts, totals, counts):
    i = item.get_id(0)
    if amounts[i] > 0:
        kapi.AtomicRef(totals, keys[i]).fetch_add(amounts[i])
        kapi.AtomicRef(counts, keys[i]).fetch_add(1)


def bench_total_by_key(scale, rng):
    """Databases: a filtered GROUP BY."""
    keys = rng.integers(0, 5000, int(1_000_000 * scale) + 1, np.int32)
    amounts, totals, counts = rng.normal(1, 1, len(keys)), np.zeros(5000), np.zeros(5000, np.int64)
    yield Launch(total_by_key, len(keys), keys, amounts, totals, counts)
    kept = amounts > 0
    assert_allclose(totals, np.bincount(keys[kept], amounts[kept], 5000))
    assert_array_equal(counts, np.bincount(keys[kept], minlength=5000))


def parse_integers(item, text, starts, out):
    i = item.get_id(0)
    at = starts[i]
    sign = 1
    if text[at] == 45:
        sign = -1
        at += 1
    value = 0
    while 48 <= text[at] <= 57:
        value = value * 10 + (text[at] - 48)
        at += 1
    out[i] = sign * value


def bench_parse_integers(scale, rng):
    """Text: the fields of a CSV file become numbers."""
    count = int(300_000 * scale) + 1
    numbers = rng.integers(-(10**9), 10**9, count) // 10 ** rng.integers(0, 8, count)
    text = np.frombuffer("".join(f"{number}," for number in numbers).encode(), np.uint8).copy()
    starts, out = np.append(0, np.flatnonzero(text == 44)[:-1] + 1), np.zeros(count, np.int64)
    yield Launch(parse_integers, count, text, starts, out)
    assert_array_equal(out, numbers)


def mixture_density(item, x, means, precisions, offsets, out):
    i = item.get_id(0)
    top = -math.inf
    total = 0.0
    for c in range(means.shape[0]):
        score = offsets[c]
        for d in range(x.shape[1]):
            score -= 0.5 * precisions[c, d] * (x[i, d] - means[c, d]) ** 2
        if score > top:
            total = total * math.exp(top - score) + 1.0
            top = score
        else:
            total += math.exp(score - top)
    out[i] = top + math.log(total)


def bench_mixture_density(scale, rng):
    """Statistics: the log-likelihood of each point under a mixture of Gaussians."""
    x, means = rng.standard_normal((int(40_000 * scale) + 1, 5)), rng.standard_normal((12, 5))
    precisions, offsets, out = 0.5 + rng.random((12, 5)), -rng.random(12), np.zeros(len(x))
    yield Launch(mixture_density, len(x), x, means, precisions, offsets, out)
    pick = sample(len(x), 40_000)
    scores = offsets - 0.5 * (precisions * (x[pick, None] - means) ** 2).sum(2)
    assert_allclose(out[pick], np.logaddexp.reduce(scores, 1), atol=1e-10)


def find_parents(item, starts, neighbours, depth, level, parents):
    v = item.get_id(0)
    parents[v] = -1
    if depth[v] >= 0:
        return
    for e in range(starts[v], starts[v + 1]):
        if depth[neighbours[e]] == level:
            parents[v] = neighbours[e]
            break


def bench_find_parents(scale, rng):
    """Graphs: a bottom-up step of a breadth-first search."""
    n = int(200_000 * scale) + 1
    starts = np.append(0, rng.integers(0, 24, n).cumsum()).astype(np.int32)
    neighbours = rng.integers(0, n, starts[-1], np.int32)
    depth, parents = rng.choice(np.int32([-1, 2, 3]), n, p=[0.7, 0.2, 0.1]), np.zeros(n, np.int32)
    yield Launch(find_parents, n, starts, neighbours, depth, 3, parents)
    hits = np.append(np.flatnonzero(depth[neighbours] == 3), len(neighbours))
    first = hits[np.searchsorted(hits, starts[:-1])]
    is_found = (first < starts[1:]) & (depth < 0)
    assert_array_equal(parents, np.where(is_found, np.append(neighbours, -1)[first], -1))


def least_factors(item, numbers, factors):
    i = item.get_id(0)
    n = numbers[i]
    d = 2
    while d * d <= n and n % d != 0:
        d += 1
    factors[i] = d if d * d <= n else n


def bench_least_factors(scale, rng):
    """Number theory: trial division, in which a few items take far longer than the rest."""
    numbers = rng.integers(2, 1_000_000, int(30_000 * scale) + 1)
    factors, least = np.zeros_like(numbers), np.arange(1_000_000)
    yield Launch(least_factors, len(numbers), numbers, factors)
    for d in range(999, 1, -1):
        least[d * d :: d] = d
    assert_array_equal(factors, least[numbers])


def rotate_heads(item, q, cosines, sines, out):
    token, head, pair = item.get_id(0), item.get_id(1), item.get_id(2)
    even, odd = q[token, head, 2 * pair], q[token, head, 2 * pair + 1]
    c, s = cosines[token, pair], sines[token, pair]
    out[token, head, 2 * pair] = even * c - odd * s
    out[token, head, 2 * pair + 1] = even * s + odd * c


def bench_rotate_heads(scale, rng):
    """Language models: rotary position embeddings."""
    q = rng.standard_normal((int(2048 * scale) + 1, 12, 80), np.float32)
    angles = np.float32(np.outer(np.arange(len(q)), 1e-4 ** (np.arange(40) / 40)))
    cosines, sines, out = np.cos(angles), np.sin(angles), np.zeros_like(q)
    yield Launch(rotate_heads, (len(q), 12, 40), q, cosines, sines, out)
    expected = q.view(np.complex64) * (cosines + 1j * sines)[:, None]
    assert_allclose(out.view(np.complex64), expected, atol=1e-5)


def erode(item, mask, radius, out):
    y, x = item.get_id(0), item.get_id(1)
    least = mask[y, x]
    for row in range(max(y - radius, 0), min(y + radius + 1, mask.shape[0])):
        for col in range(max(x - radius, 0), min(x + radius + 1, mask.shape[1])):
            least = min(least, mask[row, col])
    out[y, x] = least


def bench_erode(scale, rng):
    """Microscopy: the least value in a window that the image's edges cut."""
    mask = rng.integers(0, 256, (int(600 * scale) + 1, 900), np.uint8)
    out = np.zeros_like(mask)
    yield Launch(erode, mask.shape, mask, 2, out)
    assert_array_equal(out, sliding_window_view(np.pad(mask, 2, "edge"), (5, 5)).min((2, 3)))


def flux(h, hu):
    u = hu / h if h > 1e-6 else 0.0
    return hu * u + 4.905 * h * h, abs(u) + math.sqrt(9.81 * h)


def shallow_water(item, state, fluxes):
    i = item.get_id(0)
    right = (i + 1) % state.shape[0]
    push, speed = flux(state[i, 0], state[i, 1])
    right_push, right_speed = flux(state[right, 0], state[right, 1])
    fastest = max(speed, right_speed)
    fluxes[i, 0] = 0.5 * (state[i, 1] + state[right, 1] - fastest * (state[right, 0] - state[i, 0]))
    fluxes[i, 1] = 0.5 * (push + right_push - fastest * (state[right, 1] - state[i, 1]))


def bench_shallow_water(scale, rng):
    """Floods: Rusanov's flux between the cells of a ring, some of which are dry."""
    n = int(500_000 * scale) + 1
    h = np.where(rng.random(n) < 0.1, 0, 0.1 + rng.random(n))
    u = rng.standard_normal(n) * (h > 0)
    state, fluxes = np.stack([h, h * u], 1), np.zeros((n, 2))
    yield Launch(shallow_water, n, state, fluxes)
    own, speed = np.stack([h * u, h * u * u + 4.905 * h * h], 1), abs(u) + np.sqrt(9.81 * h)
    jump = np.maximum(speed, np.roll(speed, -1))[:, None] * (np.roll(state, -1, 0) - state)
    assert_allclose(fluxes, 0.5 * (own + np.roll(own, -1, 0) - jump), atol=1e-12)
