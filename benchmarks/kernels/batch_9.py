"""Twelve kernels, written as users write them."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.workload import Launch, Local, kapi, padded, sample

TILE = 16
CELLS = 100


def collatz_steps(item, steps):
    i = item.get_id(0)
    n = i + 1
    count = 0
    while n != 1:
        if n % 2 == 0:  # noqa: SIM108
            n = n // 2
        else:
            n = 3 * n + 1
        count += 1
    steps[i] = count


def bench_collatz_steps(scale, rng):
    """Number theory: how long each number takes to reach one."""
    steps = np.zeros(int(50_000 * scale) + 2, np.int32)
    yield Launch(collatz_steps, len(steps), steps)
    n = sample(len(steps), 5000) + 1
    picked, expected = steps[n - 1], np.zeros(len(n), int)
    while (n != 1).any():
        expected += n != 1
        n = np.where(n == 1, 1, np.where(n % 2, 3 * n + 1, n // 2))
    assert_array_equal(picked, expected)


def chain_transforms(item, parents, own, out):
    i = item.get_id(0)
    for row in range(4):
        for col in range(4):
            total = np.float32(0)
            for k in range(4):
                total += parents[i, row, k] * own[i, k, col]
            out[i, row, col] = total


def bench_chain_transforms(scale, rng):
    """Animation: many products of 4 by 4 matrices."""
    parents, own = rng.random((2, int(100_000 * scale) + 1, 4, 4), np.float32)
    out = np.zeros_like(own)
    yield Launch(chain_transforms, len(own), parents, own, out)
    assert_allclose(out, parents @ own, rtol=1e-5)


def sort_rows(item, rows, out):
    i = item.get_id(0)
    for j in range(rows.shape[1]):
        value = rows[i, j]
        k = j
        while k > 0 and out[i, k - 1] > value:
            out[i, k] = out[i, k - 1]
            k -= 1
        out[i, k] = value


def bench_sort_rows(scale, rng):
    """Statistics: an insertion sort of each short row."""
    rows = rng.random((int(15_000 * scale) + 1, 20), np.float32)
    out = np.zeros_like(rows)
    yield Launch(sort_rows, len(rows), rows, out)
    assert_array_equal(out, np.sort(rows))


def batch_norm(item, x, gain, shift, channels, pixels, out):
    i = item.get_id(0)
    c = (i // pixels) % channels
    y = x[i] * gain[c] + shift[c]
    out[i] = y if y > 0 else np.float32(0.1) * y


def bench_batch_norm(scale, rng):
    """Neural networks: flat tensors, whose channel is worked out from the index."""
    x = rng.standard_normal((int(32 * scale) + 1, 256, 14 * 14), np.float32)
    (gain, shift), out = rng.random((2, 256), np.float32), np.zeros(x.size, np.float32)
    yield Launch(batch_norm, x.size, x.ravel(), gain, shift, 256, 14 * 14, out)
    y = x * gain[:, None] + shift[:, None]
    assert_allclose(out, np.maximum(y, 0.1 * y).ravel(), atol=1e-6)


def resize(item, image, out):
    y, x = item.get_id(0), item.get_id(1)
    fy = y * (image.shape[0] - 1) / out.shape[0]
    fx = x * (image.shape[1] - 1) / out.shape[1]
    top, left = int(fy), int(fx)
    wy, wx = fy - top, fx - left
    for c in range(3):
        upper = (1 - wx) * image[top, left, c] + wx * image[top, left + 1, c]
        lower = (1 - wx) * image[top + 1, left, c] + wx * image[top + 1, left + 1, c]
        out[y, x, c] = (1 - wy) * upper + wy * lower + 0.5


def bench_resize(scale, rng):
    """Imaging: a bilinear resize of RGB bytes."""
    image = rng.integers(0, 256, (int(480 * scale) + 2, 640, 3), np.uint8)
    out = np.zeros((int(600 * scale) + 1, 800, 3), np.uint8)
    yield Launch(resize, out.shape[:2], image, out)
    expected = image
    for axis in 0, 1:
        places = np.arange(out.shape[axis]) * (image.shape[axis] - 1) / out.shape[axis]
        first, share = places.astype(int), (places % 1).reshape(-1, *[1] * (2 - axis))
        expected = (1 - share) * expected.take(first, axis) + share * expected.take(first + 1, axis)
    assert_allclose(out, expected, atol=0.501)


def encrypt_blocks(item, blocks, key, out):
    i = item.get_id(0)
    a, b = blocks[i, 0], blocks[i, 1]
    total = 0
    for _ in range(32):
        a = np.uint32(a + (((b << 4 ^ b >> 5) + b) ^ np.uint32(total + key[total & 3])))
        total = (total + 0x9E3779B9) & 0xFFFFFFFF
        b = np.uint32(b + (((a << 4 ^ a >> 5) + a) ^ np.uint32(total + key[total >> 11 & 3])))
    out[i, 0] = a
    out[i, 1] = b


def bench_encrypt_blocks(scale, rng):
    """Cryptography: the block cipher XTEA."""
    blocks = rng.integers(0, 2**32, (int(100_000 * scale) + 1, 2), np.uint32)
    key, out = rng.integers(0, 2**32, 4, np.uint32), np.zeros_like(blocks)
    yield Launch(encrypt_blocks, len(blocks), blocks, key, out)
    (a, b), totals = blocks.T, (np.arange(33) * 0x9E3779B9).astype(np.uint32)
    for first, second in zip(
        totals + key[totals & 3], (totals + key[totals >> 11 & 3])[1:], strict=False
    ):
        a = a + (((b << 4 ^ b >> 5) + b) ^ first)
        b = b + (((a << 4 ^ a >> 5) + a) ^ second)
    assert_array_equal(out.T, [a, b])


def blur_mirrored(item, image, weights, out):
    y, x = item.get_id(0), item.get_id(1)
    width, radius = image.shape[1], len(weights) // 2
    total = np.float32(0)
    for k in range(len(weights)):
        at = x + k - radius
        if at < 0:
            at = -at
        elif at >= width:
            at = 2 * width - 2 - at
        total += weights[k] * image[y, at]
    out[y, x] = total


def bench_blur_mirrored(scale, rng):
    """Imaging: one pass of a separable filter, reflected at the edges."""
    image, weights = rng.random((int(700 * scale) + 1, 1000), np.float32), rng.random(9, np.float32)
    out = np.zeros_like(image)
    yield Launch(blur_mirrored, image.shape, image, weights, out)
    wider = np.pad(image, ((0, 0), (4, 4)), "reflect")
    assert_allclose(out, sliding_window_view(wider, 9, 1) @ weights, rtol=1e-5)


def fluid_density(item, points, starts, density):
    i = item.get_id(0)
    x, y = points[i, 0], points[i, 1]
    total = 0.0
    for row in range(int(y) - 1, int(y) + 2):
        for col in range(int(x) - 1, int(x) + 2):
            if 0 <= row < CELLS and 0 <= col < CELLS:
                cell = row * CELLS + col
                for j in range(starts[cell], starts[cell + 1]):
                    squared = (points[j, 0] - x) ** 2 + (points[j, 1] - y) ** 2
                    if squared < 1.0:
                        total += (1.0 - squared) ** 3
    density[i] = total


def bench_fluid_density(scale, rng):
    """Fluids: smoothed particles, sorted into cells, sum over their neighbours."""
    points = CELLS * rng.random((int(40_000 * math.sqrt(scale)) + 1, 2))
    cells = points.astype(int) @ (1, CELLS)
    points, density = points[cells.argsort()], np.zeros(len(points))
    starts = np.searchsorted(np.sort(cells), np.arange(CELLS**2 + 1)).astype(np.int32)
    yield Launch(fluid_density, len(points), points, starts, density)
    pick = sample(len(points), 100)
    squared = ((points[pick, None] - points) ** 2).sum(2)
    assert_allclose(density[pick], (np.maximum(1 - squared, 0) ** 3).sum(1))


def concordant_pairs(item, x, y, scores):
    i = item.get_id(0)
    score = 0
    for j in range(i + 1, len(x)):
        product = (x[i] - x[j]) * (y[i] - y[j])
        if product > 0:
            score += 1
        elif product < 0:
            score -= 1
    scores[i] = score


def bench_concordant_pairs(scale, rng):
    """Statistics: Kendall's rank correlation, over a triangle of pairs."""
    x, y = rng.random((2, int(4000 * math.sqrt(scale)) + 1))
    scores = np.zeros(len(x), np.int64)
    yield Launch(concordant_pairs, len(x), x, y, scores)
    for i in sample(len(x), 100):
        assert scores[i] == np.sign((x[i] - x[i:]) * (y[i] - y[i:])).sum()


def pack_signs(item, x, bits):
    i = item.get_id(0)
    byte = 0
    for k in range(8):
        if x[8 * i + k] > 0:
            byte |= 1 << k
    bits[i] = byte


def bench_pack_signs(scale, rng):
    """Search: embeddings shrink to one bit for each number."""
    bits = np.zeros(int(300_000 * scale) + 1, np.uint8)
    x = rng.standard_normal(8 * len(bits), np.float32)
    yield Launch(pack_signs, len(bits), x, bits)
    assert_array_equal(bits, np.packbits(x > 0, bitorder="little"))


def label_boxes(item, labels, lows, highs):
    y, x = item.get_id(0), item.get_id(1)
    label = labels[y, x]
    if label > 0:
        kapi.AtomicRef(lows, (label, 0)).fetch_min(y)
        kapi.AtomicRef(lows, (label, 1)).fetch_min(x)
        kapi.AtomicRef(highs, (label, 0)).fetch_max(y)
        kapi.AtomicRef(highs, (label, 1)).fetch_max(x)


def bench_label_boxes(scale, rng):
    """Microscopy: the bounding box of each object in a segmented image."""
    patches = rng.integers(-200, 200, (int(30 * scale) + 1, 40), np.int32).clip(0)
    labels = patches.repeat(25, 0).repeat(25, 1)
    lows, highs = np.full((200, 2), 2**40), np.full((200, 2), -1)
    yield Launch(label_boxes, labels.shape, labels, lows, highs)
    for label in np.unique(patches[patches > 0]):
        places = 25 * np.argwhere(patches == label)
        assert_array_equal([lows[label], highs[label]], [places.min(0), places.max(0) + 24])


def diffuse_tiled(nd_item, u, out, tile):
    y, x = nd_item.get_global_id(0), nd_item.get_global_id(1)
    row, col = nd_item.get_local_id(0) + 1, nd_item.get_local_id(1) + 1
    rows, cols = u.shape
    tile[row, col] = u[y, x]
    if row == 1:
        tile[0, col] = u[(y - 1) % rows, x]
    if row == TILE:
        tile[TILE + 1, col] = u[(y + 1) % rows, x]
    if col == 1:
        tile[row, 0] = u[y, (x - 1) % cols]
    if col == TILE:
        tile[row, TILE + 1] = u[y, (x + 1) % cols]
    kapi.group_barrier(nd_item.get_group())
    around = tile[row - 1, col] + tile[row + 1, col] + tile[row, col - 1] + tile[row, col + 1]
    out[y, x] = np.float32(0.2) * (tile[row, col] + around)


def bench_diffuse_tiled(scale, rng):
    """Heat: a periodic stencil through a tile with a halo, as GPU tutorials write it."""
    u = rng.random((padded(int(1200 * scale) + 1, TILE), 1200), np.float32)
    out, tile = np.zeros_like(u), Local((TILE + 2, TILE + 2), np.float32)
    yield Launch(diffuse_tiled, u.shape, u, out, tile, group=(TILE, TILE))
    around = sum(np.roll(u, step, axis) for step in (-1, 1) for axis in (0, 1))
    assert_allclose(out, 0.2 * (u + around), rtol=1e-5)
