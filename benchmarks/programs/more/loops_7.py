"""A seventh batch, of programs with dicts, sets and recursion, in the styles of Numba's users."""

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(10)


def mode_and_entropy(labels):
    """Counts in one loop, and reads the counts in another."""
    counts = {}
    for label in labels:
        if label in counts:
            counts[label] += 1
        else:
            counts[label] = 1
    mode, most, entropy = -1, 0, 0.0
    for label, count in counts.items():
        if count > most:
            mode, most = label, count
        entropy -= count / len(labels) * np.log(count / len(labels))
    return mode, entropy


def longest_collatz(limit):
    """A dict of the lengths found so far."""
    known = {1: 1}
    best = 1
    for start in range(2, limit):
        n, steps = start, 0
        while n not in known:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        known[start] = steps + known[n]
        if known[start] > known[best]:
            best = start
    return best


def voxel_means(points, size):
    """Sparse accumulation, with tuples as keys."""
    sums, counts = dict(), dict()
    for i in range(len(points)):
        key = (int(points[i, 0] / size), int(points[i, 1] / size), int(points[i, 2] / size))
        if key not in sums:
            sums[key] = 0.0
            counts[key] = 0
        sums[key] += points[i, 3]
        counts[key] += 1
    out = np.empty(len(sums))
    for at, key in enumerate(sums):
        out[at] = sums[key] / counts[key]
    return out


def sites_visited(moves):
    """A walk on a lattice, with a set of where it has been."""
    x = y = 0
    seen = {(0, 0)}
    for move in moves:
        if move == 0:
            x += 1
        elif move == 1:
            x -= 1
        elif move == 2:
            y += 1
        else:
            y -= 1
        seen.add((x, y))
    return len(seen)


def longest_distinct_run(x):
    """A sliding window, whose set also loses items."""
    window = set()
    left = best = 0
    for right in range(len(x)):
        while x[right] in window:
            window.remove(x[left])
            left += 1
        window.add(x[right])
        best = max(best, right - left + 1)
    return best


def find(parent, x):
    if parent[x] != x:
        parent[x] = find(parent, parent[x])
    return parent[x]


def count_components(edges, n):
    """Union-find, with path compression by recursion."""
    parent, rank = np.arange(n), np.zeros(n, np.int64)
    components = n
    for k in range(len(edges)):
        a, b = find(parent, edges[k, 0]), find(parent, edges[k, 1])
        if a != b:
            if rank[a] < rank[b]:
                a, b = b, a
            parent[b] = a
            if rank[a] == rank[b]:
                rank[a] += 1
            components -= 1
    return components


def partition(a, low, high):
    pivot, i = a[high], low
    for j in range(low, high):
        if a[j] < pivot:
            a[i], a[j] = a[j], a[i]
            i += 1
    a[i], a[high] = a[high], a[i]
    return i


def quicksort(a, low, high):
    if low < high:
        middle = partition(a, low, high)
        quicksort(a, low, middle - 1)
        quicksort(a, middle + 1, high)


def sorted_copy(x):
    """No loop of its own."""
    a = x.copy()
    quicksort(a, 0, len(a) - 1)
    return a


def fill(image, labels, i, j, label):
    if i < 0 or j < 0 or i >= image.shape[0] or j >= image.shape[1]:
        return
    if not image[i, j] or labels[i, j] != 0:
        return
    labels[i, j] = label
    fill(image, labels, i + 1, j, label)
    fill(image, labels, i - 1, j, label)
    fill(image, labels, i, j + 1, label)
    fill(image, labels, i, j - 1, label)


def label_islands(image):
    labels, count = np.zeros(image.shape, np.int32), 0
    for i in range(image.shape[0]):
        for j in range(image.shape[1]):
            if image[i, j] and labels[i, j] == 0:
                count += 1
                fill(image, labels, i, j, count)
    return labels


def place(row, n, columns, rising, falling):
    if row == n:
        return 1
    total = 0
    for c in range(n):
        if not (columns[c] or rising[row + c] or falling[row - c + n]):
            columns[c] = rising[row + c] = falling[row - c + n] = True
            total += place(row + 1, n, columns, rising, falling)
            columns[c] = rising[row + c] = falling[row - c + n] = False
    return total


def count_queens(n):
    """Backtracking."""
    columns = np.zeros(n, np.bool_)
    rising, falling = np.zeros(2 * n, np.bool_), np.zeros(2 * n, np.bool_)
    return place(0, n, columns, rising, falling)


def best_value(weights, values, i, room, memo):
    if i == len(weights):
        return 0
    if (i, room) in memo:
        return memo[i, room]
    best = best_value(weights, values, i + 1, room, memo)
    if weights[i] <= room:
        best = max(best, values[i] + best_value(weights, values, i + 1, room - weights[i], memo))
    memo[i, room] = best
    return best


def knapsack_by_memo(weights, values, room):
    memo = {(-1, -1): 0}
    return best_value(weights, values, 0, room, memo)


ARRAYS = {}
LOOPS = {
    mode_and_entropy: (rng.zipf(1.3, 200_000),),
    longest_collatz: (40_000,),
    voxel_means: (rng.random((60_000, 4)), 0.04),
    sites_visited: (rng.integers(0, 4, 200_000),),
    longest_distinct_run: (rng.integers(0, 5000, 200_000),),
    count_components: (rng.integers(0, 50_000, (100_000, 2)), 50_000),
    sorted_copy: (rng.random(40_000),),
    label_islands: (rng.random((400, 400)) < 0.45,),
    count_queens: (9,),
    knapsack_by_memo: (rng.integers(1, 60, 80), rng.integers(1, 100, 80), 900),
}
