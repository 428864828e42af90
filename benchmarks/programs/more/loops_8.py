"""An eighth batch of programs with serial loops, in the styles of Numba's users."""

import heapq
import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(11)


def assign_jobs(cost):
    """The Hungarian method, by shortest augmenting paths."""
    n = cost.shape[0]
    u, v = np.zeros(n + 1), np.zeros(n + 1)
    owner, way = np.zeros(n + 1, np.int64), np.zeros(n + 1, np.int64)
    for i in range(1, n + 1):
        owner[0] = i
        j0 = 0
        least = np.full(n + 1, np.inf)
        used = np.zeros(n + 1, dtype=np.bool_)
        while True:
            used[j0] = True
            i0, delta, j1 = owner[j0], np.inf, 0
            for j in range(1, n + 1):
                if not used[j]:
                    reduced = cost[i0 - 1, j - 1] - u[i0] - v[j]
                    if reduced < least[j]:
                        least[j] = reduced
                        way[j] = j0
                    if least[j] < delta:
                        delta, j1 = least[j], j
            for j in range(n + 1):
                if used[j]:
                    u[owner[j]] += delta
                    v[j] -= delta
                else:
                    least[j] -= delta
            j0 = j1
            if owner[j0] == 0:
                break
        while j0:
            owner[j0] = owner[way[j0]]
            j0 = way[j0]
    return owner[1:] - 1


def clip(value):
    if value > 4.0:
        return 4.0
    elif value < -4.0:
        return -4.0
    return value


def squared_distance(x, y):
    result = 0.0
    for d in range(x.shape[0]):
        diff = x[d] - y[d]
        result += diff * diff
    return result


def lay_out_graph(start, heads, tails, others, epochs):
    """Stochastic gradient descent on an embedding, with rows as views."""
    embedding = start.copy()
    for epoch in range(epochs):
        rate = 0.1 * (1.0 - epoch / epochs)
        for e in range(heads.shape[0]):
            current, other = embedding[heads[e]], embedding[tails[e]]
            pull = -2.0 / (1.0 + squared_distance(current, other))
            for d in range(len(current)):
                step = clip(pull * (current[d] - other[d]))
                current[d] += step * rate
                other[d] -= step * rate
            other = embedding[others[(e + epoch) % len(others)]]
            distance = squared_distance(current, other)
            push = 2.0 / ((0.5 + distance) * (1.0 + distance))
            for d in range(len(current)):
                current[d] += clip(push * (current[d] - other[d])) * rate
    return embedding


def matrix_profile(series, m):
    """The distance from each window to its nearest other, along the diagonals."""
    count = len(series) - m + 1
    means, deviations = np.empty(count), np.empty(count)
    for i in range(count):
        means[i] = np.mean(series[i : i + m])
        deviations[i] = np.std(series[i : i + m])
    best = np.full(count, -1.0)
    for k in range(m // 2, count):
        product = np.sum(series[:m] * series[k : k + m])
        for i in range(count - k):
            j = i + k
            if i > 0:
                product += series[i + m - 1] * series[j + m - 1] - series[i - 1] * series[j - 1]
            r = (product - m * means[i] * means[j]) / (m * deviations[i] * deviations[j])
            if r > best[i]:
                best[i] = r
            if r > best[j]:
                best[j] = r
    return np.sqrt(2 * m * (1 - best))


def best_stump(features, targets):
    """The split of a regression tree, with a sort for each feature."""
    n, total = len(targets), targets.sum()
    best_gain, best_feature, best_threshold = 0.0, -1, 0.0
    for f in range(features.shape[1]):
        column = features[:, f]
        order = np.argsort(column)
        left = 0.0
        for k in range(n - 1):
            left += targets[order[k]]
            if column[order[k]] == column[order[k + 1]]:
                continue
            gain = left**2 / (k + 1) + (total - left) ** 2 / (n - k - 1)
            if gain > best_gain:
                best_gain, best_feature = gain, f
                best_threshold = 0.5 * (column[order[k]] + column[order[k + 1]])
    return best_feature, best_threshold


def compress(data):
    """Lempel, Ziv and Welch, with a dict of pairs."""
    table = {(-1, -1): 0}
    codes = []
    prefix = np.int64(data[0])
    for byte in data[1:]:
        key = (prefix, np.int64(byte))
        if key in table:
            prefix = table[key]
        else:
            codes.append(prefix)
            if len(table) < 3840:
                table[key] = 256 + len(table)
            prefix = np.int64(byte)
    codes.append(prefix)
    return np.array(codes)


def betweenness(starts, neighbours, sources):
    """Brandes' algorithm on a graph in compressed rows."""
    n = len(starts) - 1
    centrality = np.zeros(n)
    for s in sources:
        paths, delta = np.zeros(n), np.zeros(n)
        distance = -np.ones(n, dtype=np.int64)
        paths[s], distance[s] = 1.0, 0
        queue, head = [s], 0
        while head < len(queue):
            v = queue[head]
            head += 1
            for w in neighbours[starts[v] : starts[v + 1]]:
                if distance[w] < 0:
                    distance[w] = distance[v] + 1
                    queue.append(w)
                if distance[w] == distance[v] + 1:
                    paths[w] += paths[v]
        for v in queue[::-1]:
            for w in neighbours[starts[v] : starts[v + 1]]:
                if distance[w] == distance[v] + 1:
                    delta[v] += paths[v] / paths[w] * (1.0 + delta[w])
            if v != s:
                centrality[v] += delta[v]
    return centrality


def simulate_chain(transitions, draws):
    """A path of a Markov chain, and the share of its time in each state."""
    cdfs = np.empty_like(transitions)
    for i in range(len(transitions)):
        cdfs[i, :] = np.cumsum(transitions[i, :])
        cdfs[i, :] /= cdfs[i, -1]
    path = np.zeros(len(draws) + 1, dtype=np.int64)
    for t in range(len(draws)):
        path[t + 1] = np.searchsorted(cdfs[path[t]], draws[t], side="right")
    shares = np.zeros(len(transitions))
    for state in path:
        shares[state] += 1 / len(path)
    return shares


def rainflow(signal):
    """Fatigue damage, from the cycles on a stack of turning points."""
    stack = [signal[0]]
    damage = 0.0
    for i in range(1, len(signal) - 1):
        if (signal[i] - signal[i - 1]) * (signal[i + 1] - signal[i]) >= 0:
            continue
        stack.append(signal[i])
        while len(stack) >= 4:
            inner = abs(stack[-2] - stack[-3])
            if inner > abs(stack[-1] - stack[-2]) or inner > abs(stack[-3] - stack[-4]):
                break
            damage += inner**3
            last = stack.pop()
            stack.pop()
            stack[-1] = last
    return damage, len(stack)


def mark_corners(points, first, last, tolerance, keep):
    dx, dy = points[last, 0] - points[first, 0], points[last, 1] - points[first, 1]
    length = math.hypot(dx, dy)
    farthest, most = -1, tolerance
    for i in range(first + 1, last):
        cross = dx * (points[i, 1] - points[first, 1]) - dy * (points[i, 0] - points[first, 0])
        if abs(cross) / length > most:
            farthest, most = i, abs(cross) / length
    if farthest >= 0:
        keep[farthest] = True
        mark_corners(points, first, farthest, tolerance, keep)
        mark_corners(points, farthest, last, tolerance, keep)


def simplify_track(points, tolerance):
    """Douglas and Peucker's algorithm."""
    keep = np.zeros(len(points), dtype=np.bool_)
    keep[0] = keep[-1] = True
    mark_corners(points, 0, len(points) - 1, tolerance, keep)
    return points[keep]


def fill_depressions(terrain):
    """A priority flood from the edges of a height map."""
    rows, columns = terrain.shape
    filled = terrain.copy()
    closed = np.zeros((rows, columns), dtype=np.bool_)
    queue = [(filled[0, 0], 0, 0)]
    closed[0, 0] = True
    for i in range(rows):
        for j in range(columns):
            if (i == 0 or j == 0 or i == rows - 1 or j == columns - 1) and not closed[i, j]:
                heapq.heappush(queue, (filled[i, j], i, j))
                closed[i, j] = True
    while len(queue) > 0:
        height, i, j = heapq.heappop(queue)
        for di, dj in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            a, b = i + di, j + dj
            if 0 <= a < rows and 0 <= b < columns and not closed[a, b]:
                closed[a, b] = True
                filled[a, b] = max(filled[a, b], height)
                heapq.heappush(queue, (filled[a, b], a, b))
    return filled


ARRAYS = {}
LOOPS = {
    assign_jobs: (rng.random((200, 200)),),
    lay_out_graph: (rng.normal(0, 5, (2000, 2)), *rng.integers(0, 2000, (3, 10_000)), 8),
    matrix_profile: (rng.normal(size=1000).cumsum(), 32),
    best_stump: (rng.random((5000, 20)), rng.normal(size=5000)),
    compress: (rng.geometric(0.3, 300_000).astype(np.uint8),),
    betweenness: (np.arange(0, 12_001, 6), rng.integers(0, 2000, 12_000), np.arange(20)),
    simulate_chain: (rng.random((50, 50)), rng.random(150_000)),
    rainflow: (rng.normal(size=300_000),),
    simplify_track: (rng.normal(size=(30_000, 2)).cumsum(axis=0), 2.0),
    fill_depressions: (rng.random((250, 250)),),
}
