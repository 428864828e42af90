"""A sixth batch of programs with serial loops, in the styles of Numba's users."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(9)


def gillespie(susceptible, infected, beta, gamma):
    """An epidemic, one event at a time."""
    np.random.seed(0)
    times, t, total = [], 0.0, susceptible + infected
    while infected > 0:
        catching, healing = beta * susceptible * infected / total, gamma * infected
        t += np.random.exponential(1.0 / (catching + healing))
        if np.random.random() * (catching + healing) < catching:
            susceptible, infected = susceptible - 1, infected + 1
        else:
            infected -= 1
        times.append(t)
    return np.array(times)


def electromagnetic(cells, steps):
    """A staggered grid in one dimension, with a source."""
    e, h = np.zeros(cells), np.zeros(cells)
    for t in range(steps):
        for k in range(1, cells):
            e[k] += 0.5 * (h[k - 1] - h[k])
        e[cells // 2] += math.exp(-0.5 * ((t - 40) / 12) ** 2)
        for k in range(cells - 1):
            h[k] += 0.5 * (e[k] - e[k + 1])
    return e


def longest_rise(x):
    """The longest increasing subsequence, by binary search."""
    tails, size = np.empty(len(x)), 0
    for value in x:
        low, high = 0, size
        while low < high:
            middle = (low + high) // 2
            if tails[middle] < value:
                low = middle + 1
            else:
                high = middle
        tails[low] = value
        size = max(size, low + 1)
    return size


def ways_to_pay(coins, amount):
    ways = np.zeros(amount + 1, np.int64)
    ways[0] = 1
    for coin in coins:
        for total in range(coin, amount + 1):
            ways[total] = (ways[total] + ways[total - coin]) % 1_000_000_007
    return ways[amount]


def solve_kepler(mean_anomaly, eccentricity):
    """Newton's method for each element."""
    out = np.empty_like(mean_anomaly)
    for i, m in enumerate(mean_anomaly):
        e = m
        for _ in range(50):
            step = (e - eccentricity * np.sin(e) - m) / (1 - eccentricity * np.cos(e))
            e -= step
            if abs(step) < 1e-12:
                break
        out[i] = e
    return out


def summed_area(image):
    table = np.zeros((image.shape[0] + 1, image.shape[1] + 1), np.int64)
    for i in range(image.shape[0]):
        for j in range(image.shape[1]):
            table[i + 1, j + 1] = image[i, j] + table[i, j + 1] + table[i + 1, j] - table[i, j]
    return table


def sample_entropy(x, m, tolerance):
    shorter = longer = 0
    for i in range(len(x) - m):
        for j in range(i + 1, len(x) - m):
            k = 0
            while k < m and abs(x[i + k] - x[j + k]) <= tolerance:
                k += 1
            if k == m:
                shorter += 1
                if abs(x[i + m] - x[j + m]) <= tolerance:
                    longer += 1
    return -np.log(longer / shorter)


def gram_schmidt(a):
    """Products of columns."""
    q = a.T.copy()
    for i in range(len(q)):
        q[i] /= np.sqrt(np.sum(q[i] ** 2))
        for j in range(i + 1, len(q)):
            q[j] -= np.dot(q[i], q[j]) * q[i]
    return q.T


def ratings(winners, losers, players, k):
    """Elo's system."""
    rating = np.full(players, 1500.0)
    for game in range(winners.shape[0]):
        w, l = winners[game], losers[game]  # noqa: E741
        expected = 1.0 / (1.0 + 10.0 ** ((rating[l] - rating[w]) / 400.0))
        rating[w] += k * (1.0 - expected)
        rating[l] -= k * (1.0 - expected)
    return rating


def deposit(x, v, cells, dt, steps):
    """Particles in cells: a serial scatter, and then a parallel push."""
    for _ in range(steps):
        density = np.zeros(cells)
        for p in range(len(x)):
            cell = int(x[p])
            fraction = x[p] - cell
            density[cell] += 1 - fraction
            density[(cell + 1) % cells] += fraction
        field = np.cumsum(density - density.mean()) / len(x)
        for p in prange(len(x)):
            v[p] += dt * field[int(x[p])]
            x[p] = (x[p] + dt * v[p]) % cells
    return x


ARRAYS = {}
LOOPS = {
    gillespie: (50_000, 50, 0.3, 0.1),
    electromagnetic: (1000, 1000),
    longest_rise: (rng.random(60_000),),
    ways_to_pay: (rng.integers(1, 200, 40), 15_000),
    solve_kepler: (6 * rng.random(20_000), 0.4),
    summed_area: (rng.integers(0, 256, (600, 800), np.uint8),),
    sample_entropy: (rng.normal(size=1000), 2, 0.2),
    gram_schmidt: (rng.random((200, 100)),),
    ratings: (rng.integers(0, 500, 100_000), rng.integers(0, 500, 100_000), 500, 24.0),
    deposit: (128 * rng.random(10_000), rng.normal(size=10_000), 128, 0.1, 30),
}
