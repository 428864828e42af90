"""A fourth batch of programs with serial loops, in the styles of Numba's users."""

import heapq
import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(7)


def metropolis(data, steps, width):
    """Samples the mean of a distribution with heavy tails."""
    np.random.seed(3)
    chain = np.empty(steps)
    mu, log_p = 0.0, -np.inf
    for step in range(steps):
        proposal = mu + width * np.random.randn()
        candidate = 0.0
        for value in data:
            candidate -= np.log1p((value - proposal) ** 2)
        if np.log(np.random.rand()) < candidate - log_p:
            mu, log_p = proposal, candidate
        chain[step] = mu
    return chain


def shortest_routes(starts, targets, lengths):
    """Dijkstra's method, with a heap."""
    distance = np.full(len(starts) - 1, np.inf)
    distance[0] = 0.0
    heap = [(0.0, 0)]
    while heap:
        d, node = heapq.heappop(heap)
        if d > distance[node]:
            continue
        for edge in range(starts[node], starts[node + 1]):
            further = d + lengths[edge]
            if further < distance[targets[edge]]:
                distance[targets[edge]] = further
                heapq.heappush(heap, (further, targets[edge]))
    return distance


def local_alignment(a, b, match, mismatch, gap):
    """Smith and Waterman's table."""
    score = np.zeros((len(a) + 1, len(b) + 1), dtype=np.int32)
    best = 0
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            diagonal = score[i - 1, j - 1] + (match if a[i - 1] == b[j - 1] else mismatch)
            score[i, j] = max(0, diagonal, score[i - 1, j] - gap, score[i, j - 1] - gap)
            if score[i, j] > best:
                best = score[i, j]
    return best


def fourier(signal):
    """An iterative transform of radix two."""
    a = signal.astype(np.complex128)
    n, j = len(a), 0
    for i in range(1, n):
        bit = n >> 1
        while j & bit:
            j ^= bit
            bit >>= 1
        j ^= bit
        if i < j:
            a[i], a[j] = a[j], a[i]
    length = 2
    while length <= n:
        root = np.exp(-2j * np.pi / length)
        for start in range(0, n, length):
            w = 1.0 + 0.0j
            for k in range(length // 2):
                even, odd = a[start + k], a[start + k + length // 2] * w
                a[start + k], a[start + k + length // 2] = even + odd, even - odd
                w *= root
        length *= 2
    return a


def cholesky(a):
    n = a.shape[0]
    lower = np.zeros_like(a)
    for i in range(n):
        for j in range(i + 1):
            s = 0.0
            for k in range(j):
                s += lower[i, k] * lower[j, k]
            if i == j:
                lower[i, j] = math.sqrt(a[i, i] - s)
            else:
                lower[i, j] = (a[i, j] - s) / lower[j, j]
    return lower


def inside_polygon(x, y, polygon):
    inside = False
    j = len(polygon) - 1
    for i in range(len(polygon)):
        xi, yi, xj, yj = polygon[i, 0], polygon[i, 1], polygon[j, 0], polygon[j, 1]
        if (yi > y) != (yj > y) and x < (xj - xi) * (y - yi) / (yj - yi) + xi:
            inside = not inside
        j = i
    return inside


def points_inside(points, polygon):
    out = np.empty(len(points), dtype=np.bool_)
    for k in range(len(points)):
        out[k] = inside_polygon(points[k, 0], points[k, 1], polygon)
    return out


def neurons(drive, weights, dt):
    """Leaky neurons that excite each other."""
    steps, n = drive.shape
    voltage, spikes = np.zeros(n), np.zeros(n, np.int64)
    for t in range(steps):
        for i in range(n):
            voltage[i] += dt * (drive[t, i] - voltage[i])
        for i in range(n):
            if voltage[i] > 1.0:
                voltage[i] = 0.0
                spikes[i] += 1
                for j in range(n):
                    voltage[j] += weights[i, j]
    return spikes


def rolling_maximum(x, window):
    """A queue of falling values, in an array."""
    out, queue = np.empty(len(x)), np.empty(len(x), np.int64)
    head = tail = 0
    for i in range(len(x)):
        while tail > head and x[queue[tail - 1]] <= x[i]:
            tail -= 1
        queue[tail] = i
        tail += 1
        if queue[head] <= i - window:
            head += 1
        out[i] = x[queue[head]]
    return out


def two_opt(tour, distance):
    tour, n = tour.copy(), len(tour)
    improved = True
    while improved:
        improved = False
        for i in range(1, n - 2):
            for j in range(i + 1, n - 1):
                a, b, c, d = tour[i - 1], tour[i], tour[j], tour[j + 1]
                if distance[a, c] + distance[b, d] < distance[a, b] + distance[c, d] - 1e-12:
                    tour[i : j + 1] = tour[i : j + 1][::-1].copy()
                    improved = True
    return tour


def runoff(rain, evaporation, capacity, drainage):
    """A bucket model of a catchment."""
    flow = np.zeros(rain.size)
    soil, store = capacity / 2, 0.0
    for t in range(rain.size):
        recharge = rain[t] * (soil / capacity) ** 2.5
        soil += rain[t] - recharge - evaporation[t] * min(soil / (0.7 * capacity), 1.0)
        soil = max(soil, 0.0)
        store += recharge
        flow[t] = drainage * store
        store -= flow[t]
    return flow


STARTS = np.r_[0, np.cumsum(rng.integers(2, 9, 20_000))]
SQUARE, CITIES = rng.random((250, 250)), rng.random((300, 2))
ANGLES = np.linspace(0, 2 * np.pi, 60, endpoint=False)
ARRAYS = {}
LOOPS = {
    metropolis: (rng.standard_cauchy(100) + 2, 3000, 0.3),
    shortest_routes: (STARTS, rng.integers(0, 20_000, STARTS[-1]), rng.random(STARTS[-1])),
    local_alignment: (rng.integers(0, 4, 700), rng.integers(0, 4, 700), 2, -1, 1),
    fourier: (rng.random(1 << 15),),
    cholesky: (SQUARE @ SQUARE.T + np.eye(250),),
    points_inside: (
        rng.uniform(-2, 2, (10_000, 2)),
        (1 + rng.random((60, 1))) * np.c_[np.cos(ANGLES), np.sin(ANGLES)],
    ),
    neurons: (2.2 * rng.random((3000, 200)), 0.002 * rng.random((200, 200)), 0.05),
    rolling_maximum: (rng.random(200_000), 50),
    two_opt: (np.arange(300), np.linalg.norm(CITIES[:, None] - CITIES, axis=2)),
    runoff: (rng.exponential(3, 100_000), 4 * rng.random(100_000), 200.0, 0.05),
}
