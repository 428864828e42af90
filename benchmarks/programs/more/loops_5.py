"""A fifth batch of programs with serial loops, in the styles of Numba's users."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(8)


def page_rank(starts, sources, degree, damping):
    n = len(degree)
    rank = np.full(n, 1.0 / n)
    for _ in range(40):
        new = np.empty(n)
        for node in prange(n):
            total = 0.0
            for edge in range(starts[node], starts[node + 1]):
                total += rank[sources[edge]] / degree[sources[edge]]
            new[node] = (1 - damping) / n + damping * total
        change = np.abs(new - rank).sum()
        rank = new
        if change < 1e-12:
            break
    return rank


def logistic_regression(x, y, rate, epochs):
    """Stochastic gradient descent, one weight at a time."""
    w = np.zeros(x.shape[1])
    for _ in range(epochs):
        for i in range(x.shape[0]):
            z = 0.0
            for j in range(x.shape[1]):
                z += w[j] * x[i, j]
            error = y[i] - 1.0 / (1.0 + math.exp(-z))
            for j in range(x.shape[1]):
                w[j] += rate * error * x[i, j]
    return w


def insertion_sort(values):
    a = values.copy()
    for i in range(1, len(a)):
        key = a[i]
        j = i - 1
        while j >= 0 and a[j] > key:
            a[j + 1] = a[j]
            j -= 1
        a[j + 1] = key
    return a


def find_pattern(text, pattern):
    """Knuth, Morris and Pratt's search."""
    fallback = np.zeros(len(pattern), np.int64)
    k = 0
    for i in range(1, len(pattern)):
        while k > 0 and pattern[i] != pattern[k]:
            k = fallback[k - 1]
        if pattern[i] == pattern[k]:
            k += 1
        fallback[i] = k
    count = k = 0
    for i in range(len(text)):
        while k > 0 and text[i] != pattern[k]:
            k = fallback[k - 1]
        if text[i] == pattern[k]:
            k += 1
        if k == len(pattern):
            count += 1
            k = fallback[k - 1]
    return count


def filter_signal(b, a, x):
    """A recursive filter, in single precision."""
    y = np.zeros_like(x)
    for n in range(len(x)):
        for k in range(len(b)):
            if n - k >= 0:
                y[n] += b[k] * x[n - k]
        for k in range(1, len(a)):
            if n - k >= 0:
                y[n] -= a[k] * y[n - k]
    return y


def upwind(u, courant, steps):
    """Burgers' equation on a ring."""
    u = u.copy()
    for _ in range(steps):
        old = u.copy()
        for i in range(len(u)):
            u[i] = old[i] - courant * old[i] * (old[i] - old[i - 1])
    return u


def queens(n):
    """Backtracking, without recursion."""
    column = np.full(n, -1)
    row, solutions = 0, 0
    while row >= 0:
        column[row] += 1
        if column[row] == n:
            column[row] = -1
            row -= 1
            continue
        is_safe = True
        for other in range(row):
            if column[other] == column[row] or abs(column[other] - column[row]) == row - other:
                is_safe = False
                break
        if is_safe and row == n - 1:
            solutions += 1
        elif is_safe:
            row += 1
    return solutions


def histogram_2d(x, y, bins):
    counts = np.zeros((bins, bins), np.int64)
    x_low, y_low = x.min(), y.min()
    dx, dy = (x.max() - x_low) / bins, (y.max() - y_low) / bins
    for k in range(len(x)):
        i = min(int((x[k] - x_low) / dx), bins - 1)
        j = min(int((y[k] - y_low) / dy), bins - 1)
        counts[i, j] += 1
    return counts


def value_iteration(wealth, discount, sweeps):
    """A saving problem, by search over a grid."""
    value = np.zeros(len(wealth))
    for _ in range(sweeps):
        new = np.empty_like(value)
        for i in range(len(wealth)):
            best = -np.inf
            for j in range(len(wealth)):
                spent = wealth[i] ** 0.3 + 0.9 * wealth[i] - wealth[j]
                if spent > 0:
                    best = max(best, np.log(spent) + discount * value[j])
            new[i] = best
        value = new
    return value


def estimate_pi(samples, seed):
    """A linear congruential generator of its own."""
    state, hits = seed, 0
    for _ in range(samples):
        state = (1103515245 * state + 12345) % 2147483648
        x = state / 2147483648
        state = (1103515245 * state + 12345) % 2147483648
        y = state / 2147483648
        if x * x + y * y <= 1.0:
            hits += 1
    return 4.0 * hits / samples


STARTS = np.r_[0, np.cumsum(rng.integers(1, 12, 3000))]
SOURCES = rng.integers(0, 3000, STARTS[-1])
FEATURES = rng.normal(size=(2000, 20))
ARRAYS = {}
LOOPS = {
    page_rank: (STARTS, SOURCES, np.maximum(np.bincount(SOURCES, minlength=3000), 1), 0.85),
    logistic_regression: (FEATURES, 1.0 * (FEATURES[:, :3].sum(axis=1) > 0), 0.01, 10),
    insertion_sort: (rng.random(2500),),
    find_pattern: (rng.integers(0, 4, 300_000, np.uint8), np.uint8([0, 1, 0, 1, 2, 0])),
    filter_signal: (
        *np.float32([[0.02, 0.05, 0.08, 0.05, 0.02], [1, -1.2, 0.6, -0.2, 0.03]]),
        rng.random(100_000, np.float32),
    ),
    upwind: (1 + rng.random(1000), 0.2, 1000),
    queens: (9,),
    histogram_2d: (rng.normal(size=400_000), rng.normal(size=400_000), 64),
    value_iteration: (np.linspace(0.1, 10, 150), 0.95, 15),
    estimate_pi: (400_000, 42),
}
