"""Programs of both kinds from power grids, sound studios, archives, orchards and game tables."""

import heapq
import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(2901)

FREE = -1
CLEAR_CODE = 256
MAX_CODES = 4096
WALL = ord("#")
HEADINGS = ((-1, 0), (0, 1), (1, 0), (0, -1))
LATENT_HEAT = 3.06e8  # joules in a cubic metre of ice
ICE_CONDUCTIVITY = 2.2
ICE_CAPACITY = 1.93e6


def place_in_range(window):
    lowest, highest = window.min(), window.max()
    if highest == lowest:
        return 0.0
    return (window[-1] - lowest) / (highest - lowest) - 0.5


def ehlers_fisher(high, low, length=10, smoothing=0.33):
    """Ehlers' Fisher transform of where a price lies in its range, and where it turns."""
    mid = (high + low) / 2
    fisher = np.full_like(mid, np.nan)
    signal = np.zeros(mid.size, dtype=np.int8)
    value = 0.0
    fisher[length - 2] = 0.0
    for i in range(length - 1, mid.size):
        place = place_in_range(mid[i - length + 1 : i + 1])
        value = 2 * smoothing * place + (1 - smoothing) * value
        if value > 0.99:
            value = 0.999
        elif value < -0.99:
            value = -0.999
        fisher[i] = 0.5 * math.log((1 + value) / (1 - value)) + 0.5 * fisher[i - 1]
        if fisher[i] > fisher[i - 1] and fisher[i - 1] < min(fisher[i - 2], -1.5):
            signal[i] = 1
        elif fisher[i] < fisher[i - 1] and fisher[i - 1] > max(fisher[i - 2], 1.5):
            signal[i] = -1
    return fisher, signal


def patrol(grid, r, c, visited):
    rows, cols = grid.shape
    facing = 0
    while True:
        if visited[r, c] & (1 << facing):
            return True
        visited[r, c] |= 1 << facing
        dr, dc = HEADINGS[facing]
        if not (0 <= r + dr < rows and 0 <= c + dc < cols):
            return False
        if grid[r + dr, c + dc] == WALL:
            facing = (facing + 1) % 4
        else:
            r, c = r + dr, c + dc


def trap_the_watchman(floor):
    """The tiles that a watchman walks on, and those where one more crate sends him in circles."""
    grid = floor.copy()
    start = np.argwhere(grid == ord("^"))[0]
    route = np.zeros(grid.shape, dtype=np.uint8)
    patrol(grid, start[0], start[1], route)
    rows, cols = np.nonzero(route)
    traps = 0
    for r, c in zip(rows, cols):  # noqa: B905
        if r == start[0] and c == start[1]:
            continue
        grid[r, c] = WALL
        traps += patrol(grid, start[0], start[1], np.zeros_like(route))
        grid[r, c] = ord(".")
    return len(rows), traps


def compact_disk(disk_map):
    """The checksum of a disk after each file moves, last first, to the earliest gap it fits."""
    files = []
    gaps = []
    position = 0
    for i, digit in enumerate(disk_map):
        size = int(digit) - 48
        if i % 2 == 0:
            files.append((position, size))
        elif size > 0:
            gaps.append((position, size))
        position += size
    blocks = np.full(position, FREE, dtype=np.int32)
    for file_id in range(len(files) - 1, -1, -1):
        start, size = files[file_id]
        for g, (gap_start, gap_size) in enumerate(gaps):
            if gap_start > start:
                break
            if gap_size >= size:
                start = gap_start
                if gap_size == size:
                    del gaps[g]
                else:
                    gaps[g] = (gap_start + size, gap_size - size)
                break
        blocks[start : start + size] = file_id
    used = np.flatnonzero(blocks != FREE)
    return (used * blocks[used]).sum(), used[-1]


def put_code(out, state, code, width):
    size, held, n_bits = state
    held |= code << n_bits
    n_bits += width
    while n_bits >= 8:
        out[size] = held & 255
        size += 1
        held >>= 8
        n_bits -= 8
    return size, held, n_bits


def gif_pack_pixels(pixels):
    """The bytes of a picture after LZW coding, with codes that grow from 9 to 12 bits."""
    data = pixels.ravel()
    out = np.zeros(2 * data.size + 8, dtype=np.uint8)
    table = {}
    width, next_code = 9, CLEAR_CODE + 2
    state = put_code(out, (0, 0, 0), CLEAR_CODE, width)
    prefix = np.int64(data[0])
    for pixel in data[1:]:
        key = prefix << 8 | np.int64(pixel)
        if key in table:
            prefix = table[key]
            continue
        state = put_code(out, state, prefix, width)
        if next_code == MAX_CODES:
            state = put_code(out, state, CLEAR_CODE, width)
            table.clear()
            width, next_code = 9, CLEAR_CODE + 2
        else:
            table[key] = next_code
            if next_code == 1 << width:
                width += 1
            next_code += 1
        prefix = np.int64(pixel)
    state = put_code(out, state, prefix, width)
    state = put_code(out, state, CLEAR_CODE + 1, width=width + 7)
    return out[: state[0]]


def critical_substations(indptr, indices):
    """The nodes whose loss splits a grid, and how many others each would cut off."""
    n = indptr.size - 1
    entered = -np.ones(n, np.int32)
    low = np.empty(n, np.int32)
    below = np.ones(n, np.int32)
    cut_off = np.zeros(n, np.int32)
    clock = 0
    for root in range(n):
        if entered[root] != -1:
            continue
        entered[root] = low[root] = clock
        clock += 1
        largest = 0
        stack = [(root, -1, np.int64(indptr[root]))]
        while len(stack):
            u, parent, edge = stack.pop()
            if edge < indptr[u + 1]:
                stack.append((u, parent, edge + 1))
                v = np.int64(indices[edge])
                if entered[v] == -1:
                    entered[v] = low[v] = clock
                    clock += 1
                    stack.append((v, u, np.int64(indptr[v])))
                elif v != parent:
                    low[u] = min(low[u], entered[v])
            elif parent != -1:
                low[parent] = min(low[parent], low[u])
                below[parent] += below[u]
                if low[u] >= entered[parent]:
                    cut_off[parent] += below[u]
                if parent == root:
                    largest = max(largest, below[u])
        cut_off[root] -= largest
    return np.where(cut_off > 0)[0], cut_off


def best_splice(audio, wanted, natural, length, tolerance):
    best_score, best_start = -np.inf, wanted
    for start in range(max(wanted - tolerance, 0), wanted + tolerance + 1):
        score = 0.0
        for k in range(0, length, 4):
            score += audio[start + k] * audio[natural + k]
        if score > best_score:
            best_score, best_start = score, start
    return best_start


def stretch_speech(audio, speed, frame=256, tolerance=48):
    """Speech at another pace and the same pitch, by overlapping frames where they match best."""
    hop = frame // 2
    window = np.hanning(frame)
    n_frames = int((len(audio) - 2 * frame - tolerance) / (hop * speed))
    out = np.zeros(n_frames * hop + frame)
    weight = np.zeros_like(out)
    start = 0
    for m in range(n_frames):
        if m > 0:
            start = best_splice(
                audio, round(m * hop * speed), start + hop, length=frame, tolerance=tolerance
            )
        out[m * hop : m * hop + frame] += window * audio[start : start + frame]
        weight[m * hop : m * hop + frame] += window
    weight[weight < 1e-3] = 1.0
    return out / weight


def kdv_solitons(u0, dx, dt, n_steps, delta=0.022, n_snapshots=8):
    """A wave that breaks up into solitons, by Zabusky and Kruskal's leapfrog scheme."""
    nx = len(u0)
    old, u, new = u0.copy(), u0.copy(), np.empty(nx)
    snapshots = np.zeros((n_snapshots, nx))
    every = n_steps // n_snapshots
    for n in range(1, n_steps + 1):
        step = dt / 2 if n == 1 else dt
        for i in range(nx):
            ip1, ip2 = (i + 1) % nx, (i + 2) % nx
            steepening = (u[ip1] + u[i] + u[i - 1]) * (u[ip1] - u[i - 1]) / (3 * dx)
            dispersion = delta**2 * (u[ip2] - 2 * u[ip1] + 2 * u[i - 1] - u[i - 2]) / dx**3
            new[i] = old[i] - step * (steepening + dispersion)
        old, u, new = u, new, old
        if n % every == 0:
            snapshots[n // every - 1] = u
    return snapshots, 0.5 * dx * np.sum(u**2)


def score_cribbage(cards):
    ranks = cards % 13
    counts = np.bincount(ranks, minlength=14)
    points = 0
    for subset in range(1, 32):
        total = 0
        for k in range(5):
            if subset >> k & 1:
                total += min(ranks[k] + 1, 10)
        if total == 15:
            points += 2
    length, ways = 0, 1
    for n in counts:
        points += n * (n - 1)
        if n:
            length, ways = length + 1, ways * n
        else:
            if length >= 3:
                points += length * ways
            length, ways = 0, 1
    suits = cards // 13
    if (suits[:4] == suits[0]).all():
        points += 5 if suits[4] == suits[0] else 4
    if 13 * suits[4] + 10 in cards[:4]:
        points += 1
    return points


def cribbage_discards(deals):
    """The two cards of six to throw away for the best mean score over all starter cards."""
    thrown = np.zeros((len(deals), 2), dtype=np.int64)
    expected = np.zeros(len(deals))
    hand = np.empty(5, dtype=np.int64)
    for d, deal in enumerate(deals):
        dealt = set(deal)
        starters = [card for card in range(52) if card not in dealt]
        for i in range(5):
            for j in range(i + 1, 6):
                hand[:4] = np.array([deal[k] for k in range(6) if k != i and k != j])
                total = 0
                for starter in starters:
                    hand[4] = starter
                    total += score_cribbage(hand)
                if total / 46 > expected[d]:
                    expected[d] = total / 46
                    thrown[d] = deal[i], deal[j]
    return thrown, expected


def reachability_plot(points, min_samples=5, max_eps=1.5):
    """The order in which OPTICS visits points, and the distance at which it reaches each."""
    n = len(points)
    reach = np.full(n, np.inf)
    processed = np.zeros(n, dtype=np.bool_)
    ordering = []
    for seed in range(n):
        heap = [(0.0, seed)]
        while heap:
            _, p = heapq.heappop(heap)
            if processed[p]:
                continue
            processed[p] = True
            ordering.append(p)
            near = []
            for q in range(n):
                dist = math.sqrt(
                    (points[p, 0] - points[q, 0]) ** 2 + (points[p, 1] - points[q, 1]) ** 2
                )
                if dist <= max_eps:
                    near.append((dist, q))
            if len(near) < min_samples:
                continue
            near.sort()
            core = near[min_samples - 1][0]
            for dist, q in near:
                if not processed[q] and max(core, dist) < reach[q]:
                    reach[q] = max(core, dist)
                    heapq.heappush(heap, (reach[q], q))
    order = np.array(ordering)
    return order, np.minimum(reach[order], max_eps)


def exact_rank_sum_test(x, y):
    """Mann and Whitney's U and its exact two-sided p-value, with ties given their mean rank."""
    pooled = np.concatenate((x, y))
    order = pooled.argsort()
    total, m = pooled.size, x.size
    doubled = np.empty(total, dtype=np.int64)  # twice each rank, which is then a whole number
    i = 0
    while i < total:
        j = i
        while j + 1 < total and pooled[order[j + 1]] == pooled[order[i]]:
            j += 1
        doubled[order[i : j + 1]] = i + j + 2
        i = j + 1
    observed = doubled[:m].sum()
    ways = np.zeros((m + 1, doubled.sum() + 1))
    ways[0, 0] = 1.0
    reached = 0
    for k, rank in enumerate(np.sort(doubled)):
        reached += rank
        for size in range(min(k + 1, m), 0, -1):
            for s in range(rank, reached + 1):
                ways[size, s] += ways[size - 1, s - rank]
    tail = min(ways[m, : observed + 1].sum(), ways[m, observed:].sum())
    return observed / 2 - m * (m + 1) / 2, min(1.0, 2 * tail / ways[m].sum())


def sweep_edges(hull, i, j, dx, dy):
    n = len(hull)
    while True:
        k = (j + 1) % n
        if (hull[k, 0] - hull[j, 0]) * dx + (hull[k, 1] - hull[j, 1]) * dy <= 0:
            return j, (hull[j, 0] - hull[i, 0]) * dx + (hull[j, 1] - hull[i, 1]) * dy
        j = k


def tightest_crates(outlines):
    """The sides and angle of the least rectangle around each convex outline, by calipers."""
    boxes = np.empty((outlines.shape[0], 3))
    for b, hull in enumerate(outlines):
        best = (np.inf, 0.0, 0.0, 0.0)
        front = top = back = 0
        for i in range(len(hull)):
            after = (i + 1) % len(hull)
            ex, ey = hull[after, 0] - hull[i, 0], hull[after, 1] - hull[i, 1]
            norm = (ex * ex + ey * ey) ** 0.5
            ex /= norm
            ey /= norm
            front, ahead = sweep_edges(hull, i, front, ex, ey)
            top, height = sweep_edges(hull, i, top if i else front, -ey, ex)
            back, behind = sweep_edges(hull, i, back if i else top, -ex, -ey)
            area = (ahead + behind) * height
            if area < best[0]:
                best = (area, ahead + behind, height, math.degrees(math.atan2(ey, ex)))
        _, boxes[b, 0], boxes[b, 1], boxes[b, 2] = best
    return boxes


def nearest_prototypes(x, prototypes, classes, label):
    same = other = -1
    d_same = d_other = 1e300
    for k in range(prototypes.shape[0]):
        d = np.sum((x - prototypes[k]) ** 2)
        if classes[k] == label:
            if d < d_same:
                same, d_same = k, d
        elif d < d_other:
            other, d_other = k, d
    return same, d_same, other, d_other


def learn_prototypes(X, y, initial, classes, epochs=5, lr=0.2):
    """Prototypes of each class and the loss in each epoch, by learning vector quantisation."""
    prototypes = initial.copy()
    losses = np.zeros(epochs)
    for epoch in range(epochs):
        rate = lr / (1 + epoch)
        for i in range(X.shape[0]):
            j, dj, k, dk = nearest_prototypes(X[i], prototypes, classes, y[i])
            loss = 1.0 / (1.0 + np.exp(-2.0 * (dj - dk) / (dj + dk)))
            gain = rate * 8.0 * loss * (1.0 - loss) / (dj + dk) ** 2
            prototypes[j] += gain * dk * (X[i] - prototypes[j])
            prototypes[k] -= gain * dj * (X[i] - prototypes[k])
            losses[epoch] += loss
    return prototypes, losses / X.shape[0]


def lake_ice_growth(air, snow, dt, n_layers=16):
    """The thickness of ice on each lake through a winter, on a grid that stretches as it grows."""
    n_lakes, n_steps = air.shape
    thickness = np.empty((n_lakes, n_steps))
    depth = np.linspace(0.0, 1.0, n_layers)
    for lake in prange(n_lakes):
        h = 0.05
        T = air[lake, 0] * (1 - depth)
        for t in range(n_steps):
            dz = h / (n_layers - 1)
            growth = -ICE_CONDUCTIVITY * T[-2] / dz / LATENT_HEAT
            r = ICE_CONDUCTIVITY / ICE_CAPACITY * dt / dz**2
            drift = depth[1:-1] * growth * dt / (2 * dz)
            A = np.eye(n_layers)
            A[1:-1, 1:-1] += 2 * r * np.eye(n_layers - 2)
            A[1:-1, :-2] -= np.diag(r - drift)
            A[1:-1, 2:] -= np.diag(r + drift)
            cover = ICE_CONDUCTIVITY * (0.05 + snow[lake] / 0.3) / dz
            A[0, 0], A[0, 1] = 1 + cover, -cover
            T[0] = air[lake, t]
            T = np.linalg.solve(A, T)
            h = max(h + growth * dt, 0.01)
            thickness[lake, t] = h
    return thickness


def central_moment(image, dx, dy, p, q):
    return np.sum(image * np.outer(dy**q, dx**p)) / image.sum() ** (1 + (p + q) / 2)


def leaf_shape_invariants(images, threshold=40):
    """The first four of Hu's moments for each picture of a leaf."""
    n, height, width = images.shape
    hu = np.zeros((n, 4))
    for i in prange(n):
        leaf = np.where(images[i] > threshold, images[i] / 255.0, 0.0)
        mass = leaf.sum()
        dx = np.arange(width) - (leaf.sum(axis=0) * np.arange(width)).sum() / mass
        dy = np.arange(height) - (leaf.sum(axis=1) * np.arange(height)).sum() / mass
        eta = np.zeros((4, 4))
        for p in range(4):
            for q in range(max(2 - p, 0), 4 - p):
                eta[p, q] = central_moment(leaf, dx, dy, p, q)
        hu[i, 0] = eta[2, 0] + eta[0, 2]
        hu[i, 1] = (eta[2, 0] - eta[0, 2]) ** 2 + 4 * eta[1, 1] ** 2
        hu[i, 2] = (eta[3, 0] - 3 * eta[1, 2]) ** 2 + (3 * eta[2, 1] - eta[0, 3]) ** 2
        hu[i, 3] = (eta[3, 0] + eta[1, 2]) ** 2 + (eta[2, 1] + eta[0, 3]) ** 2
    return hu


def influential_observations(X, y):
    """For each data set, Cook's distance of every row and the count of rows that stand out."""
    n_sets, n, p = X.shape
    cooks = np.empty((n_sets, n))
    flagged = 0
    for s in prange(n_sets):
        A = np.hstack((np.ones((n, 1)), X[s]))
        inverse = np.linalg.inv(A.T @ A)
        residuals = y[s] - A @ (inverse @ (A.T @ y[s]))
        leverage = np.sum((A @ inverse) * A, axis=1)
        mse = residuals.dot(residuals) / (n - p - 1)
        cooks[s, :] = residuals**2 / ((p + 1) * mse) * leverage / (1 - leverage) ** 2
        flagged += np.sum(cooks[s] > 4 / n)
    return cooks, flagged


def clipped_policy_losses(logits, old_log_probs, actions, rewards, values, done, clip=0.2):
    """The clipped loss and the entropy of a policy on each rollout, with smoothed advantages."""
    gamma, lam = 0.99, 0.95
    n_envs, horizon = rewards.shape
    loss = np.zeros(n_envs)
    entropy = np.zeros(n_envs)
    for e in prange(n_envs):
        alive = 1.0 - done[e]
        advantage = rewards[e] + gamma * values[e, 1:] * alive - values[e, :-1]
        for t in range(horizon - 2, -1, -1):
            advantage[t] += gamma * lam * alive[t] * advantage[t + 1]
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        log_p = logits[e] - np.log(np.exp(logits[e]).sum(axis=1)).reshape(horizon, 1)
        taken = np.take_along_axis(log_p, actions[e].reshape(horizon, 1), 1)[:, 0]
        ratio = np.exp(taken - old_log_probs[e])
        bounded = np.clip(ratio, 1 - clip, 1 + clip)
        loss[e] = -np.minimum(ratio * advantage, bounded * advantage).mean()
        entropy[e] = -(np.exp(log_p) * log_p).sum() / horizon
    return loss, entropy


def ringdown_modes(records, order, rate):
    """The frequency and decay rate of the slowest-fading swing of a grid, by Prony's method."""
    n_records, n = records.shape
    frequency = np.empty(n_records)
    decay = np.empty(n_records)
    for r in prange(n_records):
        x = records[r]
        lagged = np.empty((n - order, order))
        for k in range(order):
            lagged[:, k] = x[order - 1 - k : n - 1 - k]
        coefficients = np.linalg.lstsq(lagged, x[order:])[0]
        polynomial = np.ones(order + 1, dtype=np.complex128)
        polynomial[1:] = -coefficients
        poles = np.log(np.roots(polynomial)) * rate
        swings = poles[(poles.imag > 0.5) & (poles.imag < 15.0)]
        slowest = swings[np.argmax(swings.real)]
        frequency[r] = slowest.imag / (2 * np.pi)
        decay[r] = -slowest.real
    return frequency, decay


def structural_holes(ties):
    """Burt's constraint on each member of a weighted network, and how its contacts cluster."""
    n = len(ties)
    share = ties / ties.sum(axis=1).reshape(-1, 1)
    constraint = np.zeros(n)
    clustering = np.zeros(n)
    for ego in prange(n):
        contacts = np.nonzero(ties[ego])[0]
        k = contacts.size
        among = np.empty((k, k))
        for a, contact in enumerate(contacts):
            among[a] = share[contact][contacts]
        direct = share[ego][contacts]
        constraint[ego] = np.square(direct + direct @ among).sum()
        if k > 1:
            clustering[ego] = np.count_nonzero(among) / (k * (k - 1))
    return constraint, clustering


def replicator_outcomes(payoffs, start, mutation, dt=0.1, max_steps=150):
    """The mix of strategies that each game evolves to, and the steps that it takes to settle."""
    n_games, n, _ = payoffs.shape
    final = np.empty((n_games, n))
    steps = np.zeros(n_games, dtype=np.int32)
    for g in prange(n_games):
        x = start / start.sum()
        while steps[g] < max_steps:
            fitness = np.dot(payoffs[g], x)
            change = x * (fitness - np.dot(x, fitness)) + mutation * (1 / n - x)
            if np.abs(change).max() < 2e-3:
                break
            x = np.maximum(x + dt * change, 0.0)
            x /= np.sum(x)
            steps[g] += 1
        final[g] = x
    return final, steps


def normalise_expression(counts, min_count=5):
    """Samples of gene counts given one common distribution, and each one's shift from it."""
    n_genes, n_samples = counts.shape
    logged = np.log2(counts + 1.0)
    reference = np.zeros(n_genes)
    for s in prange(n_samples):
        reference += np.sort(logged[:, s]) / n_samples
    normalised = np.empty((n_genes, n_samples), dtype=np.float32)
    shift = np.empty(n_samples)
    for s in prange(n_samples):
        column = logged[:, s]
        ranked = np.sort(column)
        first = np.searchsorted(ranked, column, side="left")
        last = np.searchsorted(ranked, column, side="right") - 1
        mapped = 0.5 * (reference[first] + reference[last])
        normalised[:, s] = mapped
        shift[s] = np.median((mapped - column)[counts[:, s] >= min_count])
    return normalised, shift


_price = 40 * np.exp(rng.normal(0, 0.004, 60_000).cumsum())
_floor = np.where(rng.random((100, 100)) < 0.01, WALL, ord(".")).astype(np.uint8)
for _k in range(3, 48, 5):  # crates that lead the watchman outwards in a spiral
    _floor[[49 - _k, 50 - _k, 53 + _k, 52 + _k], [52 - _k, 53 + _k, 52 + _k, 46 - _k]] = WALL
_floor[50, 49] = ord("^")
_y, _x = np.mgrid[:300, :400]
_feeds = np.c_[
    np.arange(1, 40_000), np.maximum(np.arange(1, 40_000) - rng.integers(1, 60, 39_999), 0)
]
_links = np.r_[_feeds, rng.integers(0, 39_900, (9000, 1)) + np.array([0, 70])]
_links = np.unique(np.r_[_links, _links[:, ::-1]], axis=0).astype(np.int32)
_pitch = np.cumsum(0.09 + 0.02 * np.sin(np.arange(48_000) / 2500))
_towns = rng.uniform(0, 30, (12, 2))
_angles = np.sort(rng.uniform(0, 2 * np.pi, (800, 40)))
_rims = rng.uniform(1, 3, (800, 1)) * np.cos(_angles) + 1j * np.sin(_angles)
_rims = _rims * np.exp(1j * rng.uniform(0, np.pi, (800, 1)))
_kinds = np.arange(600) % 4
_samples = rng.normal(rng.normal(0, 1, (4, 12))[_kinds], 1.2)
_v, _u = np.mgrid[-1:1:48j, -1:1:48j]
_blade = (
    rng.uniform(0.2, 0.6, (150, 1, 1)) * (1 - _u**2) * (1 + rng.uniform(0, 0.8, (150, 1, 1)) * _u)
)
_designs = rng.normal(size=(600, 80, 5))
_seconds = np.arange(120) / 10
_swings = np.exp(
    (rng.uniform(-0.3, -0.05, (300, 3, 1)) + 1j * rng.normal(np.c_[[2, 5, 9]], 0.3, (300, 3, 1)))
    * _seconds
)
_ties = np.triu(rng.integers(1, 6, (600, 600)) * (rng.random((600, 600)) < 0.03), 1) + np.eye(
    600, k=1
)

LOOPS = {
    ehlers_fisher: (_price * rng.uniform(1, 1.004, 60_000), _price * rng.uniform(0.996, 1, 60_000)),
    trap_the_watchman: (_floor,),
    compact_disk: ((48 + rng.integers(1 - np.arange(5999) % 2, 10)).astype(np.uint8),),
    gif_pack_pixels: (
        (20 + 12 * np.sin(_y / 30) * np.cos(_x / 45) + rng.random(_x.shape)).astype(np.uint8),
    ),
    critical_substations: (
        np.searchsorted(_links[:, 0], np.arange(40_001)).astype(np.int32),
        _links[:, 1].copy(),
    ),
    stretch_speech: (rng.normal(np.sin(_pitch) + 0.4 * np.sin(3 * _pitch), 0.05), 0.8),
    kdv_solitons: (np.cos(np.pi * np.arange(128) / 64), 1 / 64, 4e-4, 2400),
    cribbage_discards: (rng.permuted(np.tile(np.arange(52), (14, 1)), axis=1)[:, :6].copy(),),
    reachability_plot: (rng.normal(_towns[rng.integers(0, 12, 900)], 1.2),),
    exact_rank_sum_test: (rng.normal(50, 9, 36).round(), rng.normal(54, 9, 44).round()),
    tightest_crates: (np.stack([_rims.real, _rims.imag], axis=2),),
    learn_prototypes: (_samples, _kinds, 0.5 * _samples[:12] + 0.1, _kinds[:12]),
}
ARRAYS = {
    lake_ice_growth: (rng.normal(-12, 3, (16, 120)), rng.uniform(0, 0.2, 16), 43_200.0),
    leaf_shape_invariants: (
        (180 * (abs(_v - 0.2 * _u**2) < _blade) + rng.integers(0, 35, _blade.shape)).astype(
            np.uint8
        ),
    ),
    influential_observations: (
        _designs,
        _designs @ rng.normal(size=5) + rng.standard_t(4, (600, 80)),
    ),
    clipped_policy_losses: (
        rng.normal(0, 0.3, (256, 128, 6)),
        rng.normal(-1.8, 0.1, (256, 128)),
        rng.integers(0, 6, (256, 128)),
        rng.normal(0.1, 1, (256, 128)).astype(np.float32),
        rng.normal(2, 0.5, (256, 129)),
        rng.random((256, 128)) < 0.02,
    ),
    ringdown_modes: (rng.normal(_swings.real.sum(axis=1), 0.002), 8, 10.0),
    structural_holes: (_ties + _ties.T,),
    replicator_outcomes: (rng.normal(0, 1, (200, 6, 6)), np.arange(1.0, 7.0), 0.01),
    normalise_expression: (
        rng.poisson(rng.lognormal(4, 1.5, (2000, 1)) * rng.uniform(0.5, 2, 24)).astype(np.int32),
    ),
}
