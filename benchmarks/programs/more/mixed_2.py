"""More programs of both kinds, which lean on NumPy's less common functions."""

import math
from collections import namedtuple

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(23)

Economy = namedtuple("Economy", "discount interest aversion")
ORDER = np.dtype([("size", "f8"), ("price", "f8"), ("side", "i8")])


def savings_policy(model, grid, incomes, chances, steps):
    """The endogenous grid method."""
    consumption = np.outer(np.ones(len(incomes)), grid) + 0.1
    for _ in range(steps):
        new = np.empty_like(consumption)
        for z in range(len(incomes)):
            expected = np.zeros(len(grid))
            for following in range(len(incomes)):
                expected += chances[z, following] * consumption[following] ** -model.aversion
            spent = (model.discount * model.interest * expected) ** (-1 / model.aversion)
            new[z] = np.interp(model.interest * grid + incomes[z], grid + spent, spent)
        consumption = new
    return consumption


def positions(orders, fee=0.001, limit=None):
    cash, held = 1000.0, 0.0
    values = np.empty(len(orders))
    for i in range(len(orders)):
        order = orders[i]
        size = order["size"] if limit is None else min(order["size"], limit)
        if order["side"] == 0:
            size = min(size, cash / (order["price"] * (1 + fee)))
            cash, held = cash - size * order["price"] * (1 + fee), held + size
        else:
            size = min(size, held)
            cash, held = cash + size * order["price"] * (1 - fee), held - size
        values[i] = cash + held * order["price"]
    return values


def pick_peaks(x, before, after, margin, wait):
    peaks = np.zeros(len(x), np.bool_)
    n = 1
    while n < len(x):
        window = x[max(0, n - before) : min(n + after, len(x))]
        if x[n] == np.max(window) and x[n] >= np.mean(window) + margin:
            peaks[n] = True
            n += wait
        n += 1
    return np.flatnonzero(peaks)


def smooth_neighbours(distances, target):
    """For each row, the scale at which its weights add up to the target."""
    scales = np.zeros(distances.shape[0], np.float32)
    for i in range(distances.shape[0]):
        row = distances[i]
        positive = row[row > 0.0]
        nearest = positive[0] if positive.shape[0] > 0 else 0.0
        low, high, middle = 0.0, np.inf, 1.0
        for _ in range(64):
            total = 0.0
            for j in range(1, len(row)):
                gap = row[j] - nearest
                total += np.exp(-(gap / middle)) if gap > 0 else 1.0
            if np.fabs(total - target) < 1e-5:
                break
            if total > target:
                high = middle
                middle = (low + high) / 2
            else:
                low = middle
                middle = middle * 2 if high == np.inf else (low + high) / 2
        scales[i] = middle
    return scales


def thin(image):
    """Zhang and Suen's skeleton."""
    image, changed = image.copy(), True
    ring = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))
    while changed:
        changed = False
        for phase in range(2):
            doomed = []
            for y, x in np.ndindex(image.shape[0] - 2, image.shape[1] - 2):
                if image[y + 1, x + 1]:
                    p = [image[y + 1 + dy, x + 1 + dx] for dy, dx in ring]
                    rises = 0
                    for k in range(8):
                        rises += p[k] == 0 and p[(k + 1) % 8] == 1
                    a, b = (p[2] * p[4], p[0] + p[6]) if phase == 0 else (p[0] * p[6], p[2] + p[4])
                    if 2 <= sum(p) <= 6 and rises == 1 and a * b == 0:
                        doomed.append((y + 1, x + 1))
            for y, x in doomed:
                image[y, x] = 0
                changed = True
    return image


def resample_particles(particles, observations, noise, offsets):
    n = len(particles)
    means = np.zeros(len(observations))
    for t, seen in enumerate(observations):
        particles = 0.9 * particles + noise[t]
        weights = np.exp(-0.5 * (seen - particles) ** 2)
        weights /= np.sum(weights)
        means[t] = np.dot(weights, particles)
        chosen = np.searchsorted(np.cumsum(weights), (offsets[t] + np.arange(n)) / n)
        particles = particles[np.minimum(chosen, n - 1)]
    return means


def polynomial_roots(coefficients, rounds):
    """Durand and Kerner's method, for each row."""
    count, degree = coefficients.shape[0], coefficients.shape[1] - 1
    sizes = np.empty((count, degree))
    for row in range(count):
        roots = np.array([(0.4 + 0.9j) ** k for k in range(degree)])
        for _ in range(rounds):
            for i in range(degree):
                value, product = 0j, 1 + 0j
                for c in coefficients[row]:
                    value = value * roots[i] + c
                for j in range(degree):
                    if j != i:
                        product *= roots[i] - roots[j]
                roots[i] -= value / (product * coefficients[row, 0])
        sizes[row] = np.sort(np.abs(roots))
    return sizes


def fill_forward(table, limit):
    out = np.empty_like(table)
    for column in range(table.shape[1]):
        last, age = np.nan, 0
        for row, value in enumerate(table[:, column]):
            if np.isnan(value):
                age += 1
                out[row, column] = last if age <= limit else 0.0
            else:
                out[row, column] = last = value
                age = 0
    return np.nansum(out)


def burgers(u, viscosity, dt, steps):
    for _ in range(steps):
        left, right = np.roll(u, 1), np.roll(u, -1)
        u = u - dt * u * (right - left) / 2 + viscosity * dt * (left - 2 * u + right)
    return u


def greedy_matching(costs):
    costs = costs.copy()
    pairs = np.full(costs.shape[0], -1, np.int32)
    for _ in range(min(costs.shape)):
        row, column = divmod(np.argmin(costs), costs.shape[1])
        pairs[row] = column
        costs[row, :] = np.inf
        costs[:, column] = np.inf
    return pairs


def accumulate_flow(heights):
    rows, columns = heights.shape
    flow = np.ones(heights.shape)
    for flat in np.argsort(heights.ravel())[::-1]:
        y, x = flat // columns, flat % columns
        steepest, to = 0.0, -1
        for dy in (-1, 0, 1):
            for dx in (-1, 0, 1):
                if (dy or dx) and 0 <= y + dy < rows and 0 <= x + dx < columns:
                    slope = (heights[y, x] - heights[y + dy, x + dx]) / math.sqrt(dy**2 + dx**2)
                    if slope > steepest:
                        steepest, to = slope, flat + dy * columns + dx
        if to >= 0:
            flow.flat[to] += flow[y, x]
    return flow


def autoregression(frames, order):
    """Levinson and Durbin's recursion on each frame."""
    out = np.zeros((len(frames), order + 1))
    for f, frame in enumerate(frames):
        r = np.array([np.dot(frame[: len(frame) - k], frame[k:]) for k in range(order + 1)])
        a, error = np.zeros(order + 1), r[0]
        a[0] = 1.0
        for m in range(1, order + 1):
            k = -np.sum(a[:m] * r[m:0:-1]) / error
            a[: m + 1] += k * a[: m + 1][::-1].copy()
            error *= 1 - k * k
        out[f] = a
    return out


def clipped_mean(values, sigmas):
    for _ in range(3):
        values = values[np.abs(values - np.median(values)) <= sigmas * values.std()]
    return values.mean()


def clip_outliers(stack, sigmas):
    out = np.empty(stack.shape[0])
    for i in prange(stack.shape[0]):
        out[i] = clipped_mean(stack[i], sigmas)
    return out


def value_at_risk(returns, level):
    out = np.empty((returns.shape[0], 2))
    for i in prange(returns.shape[0]):
        cut = np.percentile(returns[i], level)
        out[i, 0] = cut
        out[i, 1] = returns[i][returns[i] <= cut].mean()
    return out


def regrid_profiles(levels, values, wanted):
    out = np.empty((levels.shape[0], len(wanted)))
    for i in prange(levels.shape[0]):
        out[i, :] = np.interp(np.log(wanted), np.log(levels[i]), values[i])
    return out


def mutual_information(labels, target, classes):
    out = np.zeros(labels.shape[0])
    for i in prange(labels.shape[0]):
        counts = np.bincount(labels[i] * classes + target, minlength=classes**2)
        joint = (counts.reshape(classes, classes) + 0.5) / (len(target) + classes**2 / 2)
        apart = np.outer(joint.sum(axis=1), joint.sum(axis=0))
        out[i] = np.sum(joint * np.log2(joint / apart))
    return out


def hjorth_parameters(epochs):
    out = np.empty((len(epochs), 3))
    for i in prange(len(epochs)):
        first = np.diff(epochs[i])
        second = np.diff(first)
        mobility = np.sqrt(np.var(first) / np.var(epochs[i]))
        out[i, 0] = np.count_nonzero(np.diff(np.sign(epochs[i])))
        out[i, 1] = mobility
        out[i, 2] = np.sqrt(np.var(second) / np.var(first)) / mobility
    return out


def align_shapes(shapes, reference):
    """The deviation that is left after the best rotation, by Kabsch's method."""
    out = np.empty(len(shapes))
    for i in prange(len(shapes)):
        centred = shapes[i] - shapes[i].sum(axis=0) / shapes.shape[1]
        u, _, vt = np.linalg.svd(centred.T @ reference)
        if np.linalg.det(u) * np.linalg.det(vt) < 0:
            u[:, -1] = -u[:, -1]
        out[i] = np.sqrt(((centred @ (u @ vt) - reference) ** 2).sum() / shapes.shape[1])
    return out


def rolling_betas(y, x, window):
    out = np.zeros((len(y), x.shape[1]))
    for end in prange(window, len(y)):
        part = x[end - window : end]
        out[end] = np.linalg.inv(part.T @ part) @ (part.T @ y[end - window : end])
    return out


def vote(train, labels, queries, k, classes):
    out = np.empty(len(queries), np.int64)
    for i in prange(len(queries)):
        distances = np.abs(train - queries[i]).sum(axis=1)
        nearest = np.argpartition(distances, k)[:k]
        out[i] = np.bincount(labels[nearest], minlength=classes).argmax()
    return out


_orders = np.zeros(200_000, ORDER)
_orders["size"], _orders["side"] = rng.random(200_000), rng.integers(0, 2, 200_000)
_orders["price"] = 100 * np.exp(np.cumsum(rng.normal(0, 1e-3, 200_000)))
_blobs = np.pad((rng.random((12, 12)) < 0.55).repeat(14, 0).repeat(14, 1), 1).astype(np.int64)

LOOPS = {
    savings_policy: (
        Economy(0.96, 1.02, 1.5),
        np.linspace(0, 16, 200),
        np.array([0.5, 1.0, 1.5]),
        np.full((3, 3), 0.1) + 0.7 * np.eye(3),
        100,
    ),
    positions: (_orders,),
    pick_peaks: (rng.random(200_000), 5, 6, 0.2, 4),
    smooth_neighbours: (np.sort(rng.random((3000, 15))), 3.9),
    thin: (_blobs,),
    resample_particles: (
        rng.standard_normal(500),
        rng.standard_normal(300),
        rng.standard_normal((300, 500)),
        rng.random(300),
    ),
    polynomial_roots: (1 + rng.random((300, 7)), 40),
    fill_forward: (np.where(rng.random((20_000, 20)) < 0.3, np.nan, 1.0), 2),
    burgers: (np.sin(np.linspace(0, 2 * np.pi, 256)), 0.5, 0.1, 5000),
    greedy_matching: (rng.random((150, 200)),),
    accumulate_flow: (rng.random((250, 250)),),
    autoregression: (rng.standard_normal((800, 256)), 16),
}
ARRAYS = {
    clip_outliers: (rng.standard_t(3, (4000, 40)), 2.5),
    value_at_risk: (rng.standard_normal((2000, 250)), 5.0),
    regrid_profiles: (
        1 + np.sort(rng.random((8000, 40))) * 999,
        rng.random((8000, 40)),
        np.linspace(50, 950, 25),
    ),
    mutual_information: (rng.integers(0, 6, (3000, 400)), rng.integers(0, 6, 400), 6),
    hjorth_parameters: (rng.standard_normal((2000, 500)),),
    align_shapes: (rng.standard_normal((3000, 30, 3)), rng.standard_normal((30, 3))),
    rolling_betas: (rng.standard_normal(5000), rng.standard_normal((5000, 4)), 60),
    vote: (rng.random((1000, 8)), rng.integers(0, 4, 1000), rng.random((500, 8)), 7, 4),
}
