"""A tenth batch of programs with serial loops, in the styles of Numba's users."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(13)


def carve_seams(energy, seams):
    """Removes the cheapest vertical seams, one at a time."""
    energy = energy.copy()
    height, width = energy.shape
    cost = np.empty((height, width))
    total = 0.0
    for _ in range(seams):
        cost[0, :width] = energy[0, :width]
        for i in range(1, height):
            for j in range(width):
                left, right = max(j - 1, 0), min(j + 1, width - 1)
                cost[i, j] = energy[i, j] + min(
                    cost[i - 1, left], cost[i - 1, j], cost[i - 1, right]
                )
        j = np.argmin(cost[-1, :width])
        total += cost[-1, j]
        for i in range(height - 1, -1, -1):
            energy[i, j : width - 1] = energy[i, j + 1 : width].copy()
            if i > 0:
                low = max(j - 1, 0)
                j = low + np.argmin(cost[i - 1, low : min(j + 2, width)])
        width -= 1
    return total


def strong_components(starts, targets):
    """Tarjan's algorithm, with explicit stacks."""
    n = len(starts) - 1
    index, low = np.full(n, -1), np.zeros(n, np.int64)
    on_stack = np.zeros(n, np.bool_)
    counter = found = 0
    for root in range(n):
        if index[root] >= 0:
            continue
        work, stack = [(root, starts[root])], [root]
        index[root] = low[root] = counter
        counter += 1
        on_stack[root] = True
        while work:
            v, edge = work[-1]
            if edge < starts[v + 1]:
                work[-1] = (v, edge + 1)
                w = targets[edge]
                if index[w] < 0:
                    index[w] = low[w] = counter
                    counter += 1
                    stack.append(w)
                    on_stack[w] = True
                    work.append((w, starts[w]))
                elif on_stack[w]:
                    low[v] = min(low[v], index[w])
                continue
            work.pop()
            if work:
                low[work[-1][0]] = min(low[work[-1][0]], low[v])
            if low[v] == index[v]:
                found += 1
                while on_stack[v]:
                    on_stack[stack.pop()] = False
    return found


def holt_winters(y, period, alphas):
    """The squared error of seasonal smoothing, for each choice of a parameter."""
    errors = np.zeros(len(alphas))
    for k in range(len(alphas)):
        alpha, beta, gamma = alphas[k], 0.05, 0.1
        level, trend = y[:period].mean(), 0.0
        season = y[:period] - level
        for t in range(period, len(y)):
            s = season[t % period]
            errors[k] += (y[t] - (level + trend + s)) ** 2
            previous = level
            level = alpha * (y[t] - s) + (1 - alpha) * (level + trend)
            trend = beta * (level - previous) + (1 - beta) * trend
            season[t % period] = gamma * (y[t] - level) + (1 - gamma) * s
    return errors


def draw_triangles(corners, size):
    """A rasteriser with a depth buffer."""
    depth = np.full((size, size), 9.0, dtype=np.float32)
    for t in range(corners.shape[0]):
        (x0, y0, z0), (x1, y1, z1), (x2, y2, z2) = corners[t, 0], corners[t, 1], corners[t, 2]
        area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
        if abs(area) < 1e-9:
            continue
        left = max(math.floor(min(x0, x1, x2)), 0)
        right = min(math.ceil(max(x0, x1, x2)), size - 1)
        top = max(math.floor(min(y0, y1, y2)), 0)
        bottom = min(math.ceil(max(y0, y1, y2)), size - 1)
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                a = ((x1 - x) * (y2 - y) - (x2 - x) * (y1 - y)) / area
                b = ((x2 - x) * (y0 - y) - (x0 - x) * (y2 - y)) / area
                if a >= 0 and b >= 0 and a + b <= 1:
                    z = a * z0 + b * z1 + (1 - a - b) * z2
                    if z < depth[y, x]:
                        depth[y, x] = z
    return depth


def spanning_tree_length(points):
    """Prim's algorithm on all pairs, as in single-linkage clustering."""
    n = points.shape[0]
    in_tree = np.zeros(n, dtype=np.int8)
    nearest = np.inf * np.ones(n)
    current, total = 0, 0.0
    for _ in range(n - 1):
        in_tree[current] = 1
        best, chosen = np.inf, 0
        for j in range(n):
            if in_tree[j]:
                continue
            d = 0.0
            for k in range(points.shape[1]):
                d += (points[current, k] - points[j, k]) ** 2
            nearest[j] = min(nearest[j], np.sqrt(d))
            if nearest[j] < best:
                best, chosen = nearest[j], j
        total += best
        current = chosen
    return total


def count_inversions(ranks):
    """With a Fenwick tree, as for Kendall's tau."""
    tree = np.zeros(len(ranks) + 1, dtype=np.int32)
    inversions = 0
    for seen, rank in enumerate(ranks):
        i, smaller = rank + 1, 0
        while i > 0:
            smaller += tree[i]
            i -= i & -i
        inversions += seen - smaller
        i = rank + 1
        while i < len(tree):
            tree[i] += 1
            i += i & -i
    return inversions


def predict_forest(x, feature, threshold, value):
    """The mean of complete trees, for each sample."""
    out = np.zeros(x.shape[0])
    inner = feature.shape[1]
    for i in range(x.shape[0]):
        for tree in range(feature.shape[0]):
            node = 0
            while node < inner:
                if x[i, feature[tree, node]] <= threshold[tree, node]:
                    node = 2 * node + 1
                else:
                    node = 2 * node + 2
            out[i] += value[tree, node - inner]
    return out / feature.shape[0]


def match_orders(prices, sizes, is_buy):
    """The volume that trades, in a book of price levels."""
    bids, asks = {0: 0}, {10_000: 0}
    best_bid, best_ask, volume = 0, 10_000, 0
    for k in range(len(prices)):
        price, size = prices[k], sizes[k]
        other = asks if is_buy[k] else bids
        while size > 0 and (price >= best_ask if is_buy[k] else price <= best_bid):
            level = best_ask if is_buy[k] else best_bid
            traded = min(size, other[level])
            size -= traded
            volume += traded
            other[level] -= traded
            if other[level] == 0:
                del other[level]
                best_bid, best_ask = max(bids.keys()), min(asks.keys())
        if size > 0:
            if is_buy[k]:
                bids[price] = bids.get(price, 0) + size
                best_bid = max(best_bid, price)
            else:
                asks[price] = asks.get(price, 0) + size
                best_ask = min(best_ask, price)
    return volume


def learn_values(rewards, episodes, side):
    """Q-learning on a grid, with random exploration."""
    np.random.seed(5)
    q = np.zeros((side * side, 4))
    moves = ((0, 1), (1, 0), (0, -1), (-1, 0))
    for _ in range(episodes):
        row = column = 0
        for _step in range(100):
            state = row * side + column
            action = np.random.randint(4) if np.random.random() < 0.2 else np.argmax(q[state])
            row = min(max(row + moves[action][0], 0), side - 1)
            column = min(max(column + moves[action][1], 0), side - 1)
            after = row * side + column
            q[state, action] += 0.1 * (rewards[after] + 0.9 * np.max(q[after]) - q[state, action])
    return q


def legendre_series(x, coefficients):
    """Sums associated Legendre functions by their recurrences, as for a gravity field."""
    degree = coefficients.shape[0] - 1
    out = np.empty(x.size)
    p = np.zeros((degree + 1, degree + 1))
    for k in range(x.size):
        sine = math.sqrt(1.0 - x[k] * x[k])
        p[0, 0] = 1.0
        for m in range(degree):
            p[m + 1, m + 1] = sine * math.sqrt((2 * m + 1) / (2 * m + 2)) * p[m, m]
            p[m + 1, m] = x[k] * math.sqrt(2 * m + 1) * p[m, m]
            for n in range(m + 2, degree + 1):
                back = math.sqrt((n - 1) ** 2 - m**2) * p[n - 2, m]
                p[n, m] = ((2 * n - 1) * x[k] * p[n - 1, m] - back) / math.sqrt(n**2 - m**2)
        out[k] = (coefficients * p).sum()
    return out


ARRAYS = {}
LOOPS = {
    carve_seams: (rng.random((150, 200)), 25),
    strong_components: (np.arange(0, 120_001, 2), rng.integers(0, 60_000, 120_000)),
    holt_winters: (
        np.sin(np.arange(8000) / 3.82) + rng.random(8000),
        24,
        np.linspace(0.1, 0.5, 40),
    ),
    draw_triangles: (
        rng.random((2000, 1, 3)) * (300, 300, 5) + rng.random((2000, 3, 3)) * (30, 30, 1),
        300,
    ),
    spanning_tree_length: (rng.random((900, 3)),),
    count_inversions: (rng.permutation(60_000),),
    predict_forest: (
        rng.random((2000, 12)),
        rng.integers(0, 12, (40, 255)),
        rng.random((40, 255)),
        rng.random((40, 256)),
    ),
    match_orders: (
        rng.integers(4990, 5011, 60_000),
        rng.integers(1, 50, 60_000),
        rng.random(60_000) < 0.5,
    ),
    learn_values: (rng.normal(size=100), 800, 10),
    legendre_series: (rng.uniform(-1, 1, 600), rng.normal(size=(31, 31))),
}
