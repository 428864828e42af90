"""Further programs with serial loops, in the styles of Numba's users.

python -m benchmarks programs --path benchmarks/programs/more/loops.py
"""

import numpy as np

prange = range  # each contestant binds its own
random = np.random.default_rng(2).random


def smooth(x, rate):
    out = np.empty_like(x)
    level, trend = x[0], 0.0
    for t in range(len(x)):
        before = level
        level = rate * x[t] + (1 - rate) * (level + trend)
        trend = rate * (level - before) + (1 - rate) * trend
        out[t] = level
    return out


def run_lengths(x):
    values, lengths = np.empty_like(x), np.zeros(len(x), np.int64)
    count = 0
    for i in range(len(x)):
        if i == 0 or x[i] != x[i - 1]:
            values[count] = x[i]
            count += 1
        lengths[count - 1] += 1
    return values[:count], lengths[:count]


def crossings(x, level):
    found = []
    for i in range(1, len(x)):
        if x[i - 1] < level <= x[i]:
            found.append(i)
    return np.array(found)


def tridiagonal(lower, middle, upper, right):
    c, d = upper.copy(), right.copy()
    c[0], d[0] = c[0] / middle[0], d[0] / middle[0]
    for i in range(1, len(d)):
        pivot = middle[i] - lower[i] * c[i - 1]
        c[i] /= pivot
        d[i] = (d[i] - lower[i] * d[i - 1]) / pivot
    for i in range(len(d) - 2, -1, -1):
        d[i] -= c[i] * d[i + 1]
    return d


def ising(spins, draws, heat):
    spins, n = spins.copy(), len(spins)
    for sweep in range(len(draws)):
        for i in range(n):
            for j in range(n):
                near = spins[i - 1, j] + spins[(i + 1) % n, j]
                near += spins[i, j - 1] + spins[i, (j + 1) % n]
                if draws[sweep, i, j] < np.exp(-2 * spins[i, j] * near / heat):
                    spins[i, j] *= -1
    return spins


def sift(heap, at, size):
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and heap[child + 1] > heap[child]:
            child += 1
        if heap[at] >= heap[child]:
            break
        heap[at], heap[child] = heap[child], heap[at]
        at = child


def heap_sort(x):
    heap = x.copy()
    for at in range(len(heap) // 2, -1, -1):
        sift(heap, at, len(heap))
    for end in range(len(heap) - 1, 0, -1):
        heap[0], heap[end] = heap[end], heap[0]
        sift(heap, 0, end)
    return heap


def suppress(centres, radius):
    kept = np.ones(len(centres), np.bool_)
    for i in range(len(centres)):
        if kept[i]:
            for j in range(i + 1, len(centres)):
                dx, dy = centres[i, 0] - centres[j, 0], centres[i, 1] - centres[j, 1]
                if dx * dx + dy * dy < radius * radius:
                    kept[j] = False
    return kept


def factorise(users, items, ratings, p, q):
    p, q = p.copy(), q.copy()
    for n in range(len(ratings)):
        u, i = users[n], items[n]
        error = ratings[n] - np.dot(p[u], q[i])
        p[u] += 0.01 * error * q[i]
        q[i] += 0.01 * error * p[u]
    return np.concatenate((p, q))


def flood(is_open):
    steps, queue = np.full(is_open.shape, -1), np.zeros((is_open.size, 2), np.int64)
    head, tail = 0, 1
    steps[0, 0] = 0
    while head < tail:
        y, x = queue[head]
        head += 1
        for dy, dx in ((0, 1), (1, 0), (0, -1), (-1, 0)):
            v, u = y + dy, x + dx
            inside = 0 <= v < steps.shape[0] and 0 <= u < steps.shape[1]
            if inside and is_open[v, u] and steps[v, u] < 0:
                steps[v, u] = steps[y, x] + 1
                queue[tail, 0], queue[tail, 1] = v, u
                tail += 1
    return steps


def longest_chain(limit):
    best, start = 0, 0
    for first in range(1, limit):
        n, length = first, 1
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            length += 1
        if length > best:
            best, start = length, first
    return start


def whole(limit, size):
    return (limit * random(size)).astype(np.int64)


ARRAYS = {}
LOOPS = {
    smooth: (random(500_000), 0.2),
    run_lengths: (np.cumsum(random(500_000) < 0.1) % 7,),
    crossings: (random(500_000), 0.05),
    tridiagonal: (random(300_000), 3 + random(300_000), random(300_000), random(300_000)),
    ising: (2 * whole(2, (100, 100)) - 1, random((20, 100, 100)), 2.3),
    heap_sort: (random(30_000),),
    suppress: (random((4000, 2)), 0.02),
    factorise: (
        *(whole(500, 50_000), whole(800, 50_000), random(50_000)),
        *(0.3 * random((500, 16)), 0.3 * random((800, 16))),
    ),
    flood: ((random((400, 400)) < 0.8) | (np.arange(400) < 3),),
    longest_chain: (20_000,),
}
