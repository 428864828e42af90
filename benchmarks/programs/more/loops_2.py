"""A second batch of programs with serial loops, in the styles of Numba's users."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(5)


def edit_distance(a, b):
    """Two rows of a table, which take turns."""
    previous = np.arange(len(b) + 1)
    current = np.zeros(len(b) + 1, dtype=np.int64)
    for i in range(1, len(a) + 1):
        current[0] = i
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            current[j] = min(previous[j] + 1, current[j - 1] + 1, previous[j - 1] + cost)
        previous, current = current, previous
    return previous[len(b)]


def quicksort(values):
    """A list as a stack."""
    a = values.copy()
    stack = [(0, len(a) - 1)]
    while len(stack) > 0:
        low, high = stack.pop()
        if low >= high:
            continue
        pivot = a[high]
        i = low
        for j in range(low, high):
            if a[j] < pivot:
                a[i], a[j] = a[j], a[i]
                i += 1
        a[i], a[high] = a[high], a[i]
        stack.append((low, i - 1))
        stack.append((i + 1, high))
    return a


def garch_likelihood(returns, omega, alpha, beta):
    n = returns.shape[0]
    variance = np.empty(n)
    variance[0] = np.var(returns)
    for t in range(1, n):
        variance[t] = omega + alpha * returns[t - 1] ** 2 + beta * variance[t - 1]
    total = 0.0
    for t in range(n):
        total += -0.5 * (
            math.log(2 * math.pi) + np.log(variance[t]) + returns[t] ** 2 / variance[t]
        )
    return total


def life(board, generations):
    rows, columns = board.shape
    for _ in range(generations):
        new = np.zeros_like(board)
        for i in range(rows):
            for j in range(columns):
                alive = 0
                for di in range(-1, 2):
                    for dj in range(-1, 2):
                        if di != 0 or dj != 0:
                            alive += board[(i + di) % rows, (j + dj) % columns]
                if alive == 3 or (alive == 2 and board[i, j] == 1):
                    new[i, j] = 1
        board = new
    return board


def dijkstra(weights, source):
    n = weights.shape[0]
    distance = np.full(n, np.inf)
    done = np.zeros(n, dtype=np.bool_)
    distance[source] = 0.0
    for _ in range(n):
        u = -1
        least = np.inf
        for v in range(n):
            if not done[v] and distance[v] < least:
                least = distance[v]
                u = v
        if u == -1:
            break
        done[u] = True
        for v in range(n):
            if weights[u, v] > 0 and distance[u] + weights[u, v] < distance[v]:
                distance[v] = distance[u] + weights[u, v]
    return distance


def escape_times(width, height, limit):
    image = np.zeros((height, width), dtype=np.int32)
    for y in range(height):
        for x in range(width):
            c = complex(-2.0 + 3.0 * x / width, -1.0 + 2.0 * y / height)
            z = 0.0j
            for n in range(limit):
                z = z * z + c
                if z.real * z.real + z.imag * z.imag >= 4:
                    image[y, x] = n
                    break
    return image


def backtest(prices, fast, slow, fee):
    """A state machine that records its trades."""
    trades = []
    position, entry = 0, 0.0
    quick = steady = prices[0]
    for i in range(1, len(prices)):
        quick += 2 / (fast + 1) * (prices[i] - quick)
        steady += 2 / (slow + 1) * (prices[i] - steady)
        if position == 0 and quick > steady:
            position, entry = 1, prices[i]
        elif position == 1 and quick < steady:
            trades.append(prices[i] / entry - 1 - fee)
            position = 0
    return np.array(trades)


def sparse_product(starts, columns, values, x, steps):
    """Power iteration on a matrix in compressed rows."""
    n = len(x)
    for _ in range(steps):
        y = np.zeros(n)
        for row in range(n):
            for k in range(starts[row], starts[row + 1]):
                y[row] += values[k] * x[columns[k]]
        x = y / np.sqrt(np.sum(y * y))
    return x


def is_prime(n):
    if n < 2:
        return False
    for d in range(2, int(math.sqrt(n)) + 1):  # noqa: SIM110
        if n % d == 0:
            return False
    return True


def count_primes(limit):
    count = 0
    for n in range(limit):
        if is_prime(n):
            count += 1
    return count


def dither(image):
    """Floyd and Steinberg's error diffusion."""
    out = image.astype(np.float64)
    h, w = out.shape
    for y in range(h):
        for x in range(w):
            old = out[y, x]
            new = 255.0 if old > 127 else 0.0
            out[y, x] = new
            error = old - new
            if x + 1 < w:
                out[y, x + 1] += error * 7 / 16
            if y + 1 < h:
                if x > 0:
                    out[y + 1, x - 1] += error * 3 / 16
                out[y + 1, x] += error * 5 / 16
                if x + 1 < w:
                    out[y + 1, x + 1] += error / 16
    return out


STARTS = np.r_[0, np.cumsum(rng.integers(1, 16, 5000))]
ARRAYS = {}
LOOPS = {
    edit_distance: (rng.integers(0, 4, 700, np.uint8), rng.integers(0, 4, 800, np.uint8)),
    quicksort: (rng.random(20_000),),
    garch_likelihood: (rng.normal(0, 0.01, 200_000), 1e-6, 0.08, 0.9),
    life: (rng.integers(0, 2, (64, 80)), 10),
    dijkstra: (rng.random((600, 600)) * (rng.random((600, 600)) < 0.2), 0),
    escape_times: (200, 150, 60),
    backtest: (100 * np.exp(np.cumsum(rng.normal(0, 0.001, 400_000))), 12, 26, 1e-4),
    sparse_product: (
        *(STARTS, rng.integers(0, 5000, STARTS[-1]), rng.random(STARTS[-1])),
        *(rng.random(5000), 20),
    ),
    count_primes: (50_000,),
    dither: (rng.integers(0, 256, (400, 500), np.uint8),),
}
