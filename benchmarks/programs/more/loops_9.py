"""A ninth batch of programs with serial loops, in the styles of Numba's users."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(12)


def turn(o, a, b):
    return (a[0] - o[0]) * (b[1] - o[1]) - (a[1] - o[1]) * (b[0] - o[0])


def hull_areas(clouds):
    """Andrew's monotone chain, for each cloud of points."""
    areas = np.zeros(len(clouds))
    for c in range(len(clouds)):
        points = clouds[c][np.argsort(clouds[c, :, 0])]
        hull = [0]
        for i in range(1, len(points)):
            while len(hull) > 1 and turn(points[hull[-2]], points[hull[-1]], points[i]) <= 0:
                hull.pop()
            hull.append(i)
        lower = len(hull)
        for i in range(len(points) - 2, -1, -1):
            while len(hull) > lower and turn(points[hull[-2]], points[hull[-1]], points[i]) <= 0:
                hull.pop()
            hull.append(i)
        for a, b in zip(hull[:-1], hull[1:]):  # noqa: B905, RUF007
            areas[c] += 0.5 * (points[a, 0] * points[b, 1] - points[b, 0] * points[a, 1])
    return areas


def isotonic(y, weights):
    """Pools adjacent violators."""
    n = y.shape[0]
    level, weight, first = np.empty(n), np.empty(n), np.empty(n + 1, dtype=np.intp)
    blocks = 0
    for i in range(n):
        level[blocks], weight[blocks], first[blocks] = y[i], weights[i], i
        blocks += 1
        while blocks > 1 and level[blocks - 2] >= level[blocks - 1]:
            a, b = blocks - 2, blocks - 1
            total = weight[a] + weight[b]
            level[a] = (weight[a] * level[a] + weight[b] * level[b]) / total
            weight[a] = total
            blocks -= 1
    first[blocks] = n
    fit = np.empty_like(y)
    for b in range(blocks):
        fit[first[b] : first[b + 1]] = level[b]
    return fit


def cast_rays(occupied, angles, x0, y0):
    """A laser scan of a grid, cell by cell."""
    ranges = np.full(angles.size, -1.0)
    for k, angle in enumerate(angles):
        dx, dy = math.cos(angle), math.sin(angle)
        i, j = int(x0), int(y0)
        step_i = 1 if dx > 0 else -1
        step_j = 1 if dy > 0 else -1
        next_x = (i + (step_i > 0) - x0) / dx
        next_y = (j + (step_j > 0) - y0) / dy
        while 0 <= i < occupied.shape[0] and 0 <= j < occupied.shape[1]:
            if occupied[i, j]:
                ranges[k] = min(next_x, next_y)
                break
            if next_x < next_y:
                i += step_i
                next_x += abs(1 / dx)
            else:
                j += step_j
                next_y += abs(1 / dy)
    return ranges


def sample_topics(words, documents, start, draws, topics):
    """Sweeps of collapsed Gibbs sampling for latent Dirichlet allocation."""
    z = start.copy()
    by_word = np.zeros((words.max() + 1, topics))
    by_document = np.zeros((documents.max() + 1, topics))
    totals = np.zeros(topics)
    for n in range(len(words)):
        by_word[words[n], z[n]] += 1
        by_document[documents[n], z[n]] += 1
        totals[z[n]] += 1
    for sweep in range(draws.shape[0]):
        for n in range(len(words)):
            w, d, t = words[n], documents[n], z[n]
            by_word[w, t] -= 1
            by_document[d, t] -= 1
            totals[t] -= 1
            p = np.cumsum((by_word[w] + 0.01) / (totals + 5.0) * (by_document[d] + 0.1))
            t = np.searchsorted(p, draws[sweep, n] * p[-1])
            z[n] = t
            by_word[w, t] += 1
            by_document[d, t] += 1
            totals[t] += 1
    return totals


def friends_of_friends(positions, radius):
    """The number of clusters, with linked lists of the points in each cell."""
    n, cells = len(positions), int(1 / radius)
    head, following = -np.ones((cells, cells), np.int32), np.empty(n, np.int32)
    for p in range(n):
        cx, cy = int(positions[p, 0] * cells), int(positions[p, 1] * cells)
        following[p] = head[cx, cy]
        head[cx, cy] = p
    group, count = np.full(n, -1), 0
    for seed in range(n):
        if group[seed] != -1:
            continue
        group[seed] = count
        todo = [seed]
        while todo:
            p = todo.pop()
            cx, cy = int(positions[p, 0] * cells), int(positions[p, 1] * cells)
            for i in range(max(cx - 1, 0), min(cx + 2, cells)):
                for j in range(max(cy - 1, 0), min(cy + 2, cells)):
                    q = head[i, j]
                    while q != -1:
                        if group[q] == -1:
                            dx = positions[p, 0] - positions[q, 0]
                            dy = positions[p, 1] - positions[q, 1]
                            if dx**2 + dy**2 < radius**2:
                                group[q] = count
                                todo.append(q)
                        q = following[q]
        count += 1
    return count


def count_kmers(bases, k):
    """How many words of k bases occur once, and the count of the commonest."""
    counts = {0: 0}
    mask, code = (1 << 2 * k) - 1, 0
    for i in range(bases.size):
        code = ((code << 2) | int(bases[i])) & mask
        if i >= k - 1:
            counts[code] = counts.get(code, 0) + 1
    once = most = 0
    for count in counts.values():
        once += count == 1
        most = max(most, count)
    return once, most


def change_points(x, penalty):
    """Optimal partitioning, with a list of candidates that is pruned."""
    n = len(x)
    sums, squares = np.zeros(n + 1), np.zeros(n + 1)
    sums[1:], squares[1:] = np.cumsum(x), np.cumsum(x**2)
    best = np.zeros(n + 1)
    candidates = [0]
    for t in range(1, n + 1):
        costs = [
            best[s] + squares[t] - squares[s] - (sums[t] - sums[s]) ** 2 / (t - s)
            for s in candidates
        ]
        best[t] = min(costs) + penalty
        candidates = [s for i, s in enumerate(candidates) if costs[i] <= best[t]]
        candidates.append(t)
    return best[n]


def lattice_boltzmann(f, steps, omega):
    """A periodic flow, with nine velocities."""
    ex = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
    ey = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
    w = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
    nx, ny, _ = f.shape
    f, new = f.copy(), np.empty_like(f)
    for _step in range(steps):
        for i in range(nx):
            for j in range(ny):
                rho = ux = uy = 0.0
                for q in range(9):
                    rho += f[i, j, q]
                    ux += ex[q] * f[i, j, q]
                    uy += ey[q] * f[i, j, q]
                ux /= rho
                uy /= rho
                for q in range(9):
                    eu = ex[q] * ux + ey[q] * uy
                    rest = w[q] * rho * (1 + 3 * eu + 4.5 * eu**2 - 1.5 * (ux**2 + uy**2))
                    relaxed = f[i, j, q] + omega * (rest - f[i, j, q])
                    new[(i + ex[q]) % nx, (j + ey[q]) % ny, q] = relaxed
        f, new = new, f
    return f


def fits(board, row, column, digit):
    for k in range(9):
        if board[row, k] == digit or board[k, column] == digit:
            return False
    top, left = 3 * (row // 3), 3 * (column // 3)
    for i in range(top, top + 3):
        for j in range(left, left + 3):
            if board[i, j] == digit:
                return False
    return True


def solve(board):
    for row in range(9):
        for column in range(9):
            if board[row, column] == 0:
                for digit in range(1, 10):
                    if fits(board, row, column, digit):
                        board[row, column] = digit
                        if solve(board):
                            return True
                        board[row, column] = 0
                return False
    return True


def sudokus(puzzles):
    boards = puzzles.copy()
    for board in boards:
        solve(board)
    return boards


def parabolic_stop(high, low, step, limit):
    """A trailing stop that speeds up, and changes sides when it is hit."""
    stop = np.full_like(high, np.nan)
    is_long, factor, extreme, level = True, step, high[0], low[0]
    for i in range(2, high.size):
        level = level + factor * (extreme - level)
        if is_long:
            level = min(level, low[i - 1], low[i - 2])
            if low[i] < level:
                is_long, level, extreme, factor = False, extreme, low[i], step
            elif high[i] > extreme:
                extreme, factor = high[i], min(factor + step, limit)
        else:
            level = max(level, high[i - 1], high[i - 2])
            if high[i] > level:
                is_long, level, extreme, factor = True, extreme, high[i], step
            elif low[i] < extreme:
                extreme, factor = low[i], min(factor + step, limit)
        stop[i] = level
    return stop


_SOLVED = np.fromfunction(lambda i, j: (3 * i + i // 3 + j) % 9 + 1, (9, 9), dtype=np.int64)
_PRICES = rng.normal(size=300_000).cumsum()

ARRAYS = {}
LOOPS = {
    hull_areas: (rng.normal(size=(100, 400, 2)),),
    isotonic: (np.linspace(0, 9, 200_000) + rng.normal(size=200_000), rng.random(200_000) + 0.5),
    cast_rays: (rng.random((400, 400)) < 0.004, rng.random(3000) * 6.28, 200.3, 199.6),
    sample_topics: (
        rng.integers(0, 500, 10_000),
        np.sort(rng.integers(0, 100, 10_000)),
        rng.integers(0, 20, 10_000),
        rng.random((4, 10_000)),
        20,
    ),
    friends_of_friends: (rng.random((25_000, 2)), 0.006),
    count_kmers: (rng.integers(0, 4, 300_000).astype(np.uint8), 8),
    change_points: (np.repeat(rng.normal(0, 3, 60), 100) + rng.normal(size=6000), 15.0),
    lattice_boltzmann: (0.1 + 0.01 * rng.random((48, 48, 9)), 20, 1.2),
    sudokus: (_SOLVED * (rng.random((20, 9, 9)) < 0.4),),
    parabolic_stop: (_PRICES + rng.random(300_000), _PRICES - rng.random(300_000), 0.02, 0.2),
}
