"""A third batch of programs with serial loops, in the styles of Numba's users."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(6)


def lennard_jones(position, velocity, box, dt, steps):
    """Molecular dynamics, with each pair visited once."""
    n = len(position)
    for _ in range(steps):
        force = np.zeros((n, 3))
        for i in range(n - 1):
            for j in range(i + 1, n):
                dx = position[i, 0] - position[j, 0]
                dy = position[i, 1] - position[j, 1]
                dz = position[i, 2] - position[j, 2]
                dx -= box * round(dx / box)
                dy -= box * round(dy / box)
                dz -= box * round(dz / box)
                r2 = dx * dx + dy * dy + dz * dz
                if r2 < 6.25:
                    inverse6 = (1.0 / r2) ** 3
                    f = 48.0 * inverse6 * (inverse6 - 0.5) / r2
                    force[i, 0] += f * dx
                    force[i, 1] += f * dy
                    force[i, 2] += f * dz
                    force[j, 0] -= f * dx
                    force[j, 1] -= f * dy
                    force[j, 2] -= f * dz
        velocity += dt * force
        position += dt * velocity
    return position


def kalman_track(measurements, dt):
    """Products of small matrices at each step."""
    transition = np.array([[1.0, dt], [0.0, 1.0]])
    observe = np.array([[1.0, 0.0]])
    x, p = np.zeros(2), np.eye(2)
    out = np.empty((len(measurements), 2))
    for t in range(len(measurements)):
        x = transition @ x
        p = transition @ p @ transition.T + 0.01 * np.eye(2)
        gain = p @ observe.T @ np.linalg.inv(observe @ p @ observe.T + 0.5)
        x = x + gain @ (measurements[t] - observe @ x)
        p = (np.eye(2) - gain @ observe) @ p
        out[t] = x
    return out


def crc32(data):
    table = np.zeros(256, np.uint32)
    for i in range(256):
        c = i
        for _ in range(8):
            c = (c >> 1) ^ 0xEDB88320 if c & 1 else c >> 1
        table[i] = c
    crc = 0xFFFFFFFF
    for i in range(len(data)):
        crc = int(table[(crc ^ int(data[i])) & 0xFF]) ^ (crc >> 8)
    return crc ^ 0xFFFFFFFF


def relative_strength(close, period):
    out = np.full(len(close), 50.0)
    gain = loss = 0.01
    for i in range(1, len(close)):
        change = close[i] - close[i - 1]
        gain = (gain * (period - 1) + max(change, 0.0)) / period
        loss = (loss * (period - 1) + max(-change, 0.0)) / period
        out[i] = 100.0 - 100.0 / (1.0 + gain / loss)
    return out


def over_relax(phi, source, omega, sweeps):
    """Gauss and Seidel's method, in place."""
    ny, nx = phi.shape
    for _ in range(sweeps):
        worst = 0.0
        for j in range(1, ny - 1):
            for i in range(1, nx - 1):
                new = 0.25 * (phi[j, i - 1] + phi[j, i + 1] + phi[j - 1, i] + phi[j + 1, i])
                step = omega * (new - source[j, i] - phi[j, i])
                phi[j, i] += step
                worst = max(worst, abs(step))
        if worst < 1e-9:
            break
    return phi


def merge_sort(values):
    n = len(values)
    source, target = values.copy(), np.empty_like(values)
    width = 1
    while width < n:
        for low in range(0, n, 2 * width):
            middle, high = min(low + width, n), min(low + 2 * width, n)
            i, j = low, middle
            for k in range(low, high):
                if i < middle and (j >= high or source[i] <= source[j]):
                    target[k] = source[i]
                    i += 1
                else:
                    target[k] = source[j]
                    j += 1
        source, target = target, source
        width *= 2
    return source


def integrand(x):
    return math.exp(-x * x) * math.cos(3.0 * x)


def simpson(a, b, n):
    h = (b - a) / n
    total = integrand(a) + integrand(b)
    for i in range(1, n):
        weight = 4.0 if i % 2 == 1 else 2.0
        total += weight * integrand(a + i * h)
    return total * h / 3.0


def label_regions(mask):
    """A stack for each region."""
    labels = np.zeros(mask.shape, np.int32)
    count = 0
    for r in range(mask.shape[0]):
        for c in range(mask.shape[1]):
            if mask[r, c] and labels[r, c] == 0:
                count += 1
                labels[r, c] = count
                stack = [(r, c)]
                while stack:
                    y, x = stack.pop()
                    for v, u in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                        if v < 0 or u < 0 or v >= mask.shape[0] or u >= mask.shape[1]:
                            continue
                        if mask[v, u] and labels[v, u] == 0:
                            labels[v, u] = count
                            stack.append((v, u))
    return labels


def lasso(x, y, penalty, passes):
    """Coordinate descent on the columns of a matrix."""
    n, p = x.shape
    w, residual = np.zeros(p), y.copy()
    for _ in range(passes):
        for j in range(p):
            rho, norm = 0.0, 0.0
            for i in range(n):
                rho += x[i, j] * (residual[i] + x[i, j] * w[j])
                norm += x[i, j] ** 2
            new = np.sign(rho) * max(abs(rho) - penalty, 0.0) / norm
            for i in range(n):
                residual[i] -= x[i, j] * (new - w[j])
            w[j] = new
    return w


def group_means(keys, values, groups):
    sums, counts = np.zeros(groups), np.zeros(groups, np.int64)
    for key, value in zip(keys, values):  # noqa: B905
        if not np.isnan(value):
            sums[key] += value
            counts[key] += 1
    for g in range(groups):
        sums[g] = sums[g] / counts[g] if counts[g] > 0 else np.nan
    return sums


LATTICE = 1.2 * np.indices((6, 6, 6)).reshape(3, -1).T.copy()
ARRAYS = {}
LOOPS = {
    lennard_jones: (LATTICE + 0.1 * rng.random((216, 3)), rng.normal(size=(216, 3)), 7.2, 2e-3, 8),
    kalman_track: (np.cumsum(rng.normal(size=(3000, 1)), axis=0), 0.1),
    crc32: (rng.integers(0, 256, 400_000, np.uint8),),
    relative_strength: (100 + np.cumsum(rng.normal(size=300_000)), 14),
    over_relax: (np.zeros((100, 100)), rng.random((100, 100)), 1.7, 30),
    merge_sort: (rng.random(20_000),),
    simpson: (0.0, 2.0, 200_000),
    label_regions: (rng.random((300, 300)) < 0.55,),
    lasso: (rng.normal(size=(500, 40)), rng.normal(size=500), 5.0, 20),
    group_means: (
        rng.integers(0, 1000, 500_000),
        np.where(rng.random(500_000) < 0.05, np.nan, rng.random(500_000)),
        1000,
    ),
}
