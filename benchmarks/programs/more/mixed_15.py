"""Programs of both kinds from puzzles, tax, magnetism, telephony, networks, voting and vision."""

import cmath
import heapq
import math
from collections import namedtuple

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(1511)

Compressor = namedtuple("Compressor", "threshold ratio knee attack release")
FILL = np.dtype([("day", "i4"), ("symbol", "i4"), ("quantity", "i8"), ("price", "f8")])
DTMF_TONES = (697.0, 770.0, 852.0, 941.0, 1209.0, 1336.0, 1477.0, 1633.0)
UNKNOWN, WHITE, BLACK = -1, 0, 1
EULER_GAMMA = 0.5772156649


def tile_distance(state):
    total = 0
    for cell in range(9):
        tile = (state >> (4 * cell)) & 15
        if tile:
            total += abs(tile // 3 - cell // 3) + abs(tile % 3 - cell % 3)
    return total


def eight_puzzles(boards):
    """Fewest moves for each sliding puzzle, by A* on packed boards."""
    moves = np.full(len(boards), -1)
    expanded = 0
    for b in range(len(boards)):
        start = 0
        for cell in range(9):
            start |= int(boards[b, cell]) << (4 * cell)
        best = {start: 0}
        frontier = [(tile_distance(start), 0, start, int(np.argmin(boards[b])))]
        while frontier:
            f, g, state, hole = heapq.heappop(frontier)
            if f == g:
                moves[b] = g
                break
            if g > best[state]:
                continue
            expanded += 1
            for step in (-3, -1, 1, 3):
                cell = hole + step
                if cell < 0 or cell > 8 or (abs(step) == 1 and cell // 3 != hole // 3):
                    continue
                tile = (state >> (4 * cell)) & 15
                child = state - (tile << (4 * cell)) + (tile << (4 * hole))
                if child not in best or g + 1 < best[child]:
                    best[child] = g + 1
                    heapq.heappush(frontier, (g + 1 + tile_distance(child), g + 1, child, cell))
    return moves, expanded


def settle_line(line, clue):
    n, k = len(line), len(clue)
    feasible = np.zeros((n + 2, k + 1), dtype=np.bool_)
    placeable = np.zeros((n, k + 1), dtype=np.bool_)
    feasible[n:, k] = True
    for i in range(n - 1, -1, -1):
        for j in range(k + 1):
            if j < k and i + clue[j] <= n:
                end = i + clue[j]
                ok = feasible[end + 1, j + 1] and (end == n or line[end] != BLACK)
                for c in range(i, end):
                    ok = ok and line[c] != WHITE
                placeable[i, j] = ok
            feasible[i, j] = placeable[i, j] or (line[i] != BLACK and feasible[i + 1, j])
    reached = np.zeros_like(feasible)
    reached[0, 0] = True
    options = np.zeros(n + 1, dtype=np.int8)
    for i in range(n):
        for j in range(k + 1):
            if not reached[i, j]:
                continue
            if line[i] != BLACK and feasible[i + 1, j]:
                options[i] |= 1
                reached[i + 1, j] = True
            if placeable[i, j]:
                options[i : i + clue[j]] |= 2
                options[i + clue[j]] |= 1
                reached[i + clue[j] + 1, j + 1] = True
    changed = False
    for i in range(n):
        if line[i] == UNKNOWN and options[i] != 3:
            line[i] = BLACK if options[i] == 2 else WHITE
            changed = True
    return changed


def nonograms(row_clues, column_clues):
    """Fill in every cell that follows from one line at a time."""
    count, size = row_clues.shape[:2]
    grids = np.full((count, size, size), UNKNOWN, dtype=np.int8)
    for p in range(count):
        progress = True
        while progress:
            progress = False
            for i in range(size):
                across, down = row_clues[p, i], column_clues[p, i]
                progress |= settle_line(grids[p, i, :], across[across > 0])
                progress |= settle_line(grids[p, :, i], down[down > 0])
    return grids, np.count_nonzero(grids == UNKNOWN)


def capital_gains(fills, n_symbols):
    """Short-term and long-term gains, with sales matched to the oldest lots."""
    left = np.zeros(len(fills), dtype=np.int64)
    next_lot = np.full(len(fills), -1)
    oldest = np.full(n_symbols, -1)
    newest = np.full(n_symbols, -1)
    gains = np.zeros((n_symbols, 2))
    unmatched = 0
    for i in range(len(fills)):
        fill = fills[i]
        s = fill["symbol"]
        if fill["quantity"] > 0:
            left[i] = fill["quantity"]
            if oldest[s] == -1:
                oldest[s] = i
            else:
                next_lot[newest[s]] = i
            newest[s] = i
            continue
        to_sell = -fill["quantity"]
        while to_sell > 0 and oldest[s] != -1:
            lot = oldest[s]
            size = min(to_sell, left[lot])
            term = int(fill["day"] - fills[lot]["day"] > 365)
            gains[s, term] += size * (fill["price"] - fills[lot]["price"])
            to_sell -= size
            left[lot] -= size
            if left[lot] == 0:
                oldest[s] = next_lot[lot]
        unmatched += to_sell
    return gains, left.sum(), unmatched


def bermudan_swaption(discounts, a, sigma, dt, strike, period):
    """Value a receiver swaption on a Hull-White trinomial tree fitted to a discount curve."""
    steps = len(discounts) - 1
    dr = sigma * math.sqrt(3 * dt)
    jmax = math.ceil(0.184 / (a * dt))
    width = 2 * jmax + 1
    prob = np.empty((width, 3))
    middle = np.empty(width, np.int64)
    for j in range(-jmax, jmax + 1):
        k = min(max(j, 1 - jmax), jmax - 1)
        e = j * (1 - a * dt) - k
        prob[j + jmax] = (1 / 6 + (e * e - e) / 2, 2 / 3 - e * e, 1 / 6 + (e * e + e) / 2)
        middle[j + jmax] = k + jmax

    Q = np.zeros((steps + 1, width))
    Q[0, jmax] = 1.0
    df = np.zeros((steps, width))
    for m in range(steps):
        total = 0.0
        for j in range(width):
            df[m, j] = math.exp(-(j - jmax) * dr * dt)
            total += Q[m, j] * df[m, j]
        df[m, :] *= discounts[m + 1] / total
        for j in range(width):
            for b in range(3):
                Q[m + 1, middle[j] + b - 1] += Q[m, j] * prob[j, b] * df[m, j]

    coupon = strike * period * dt
    bond = np.full(width, 1 + coupon)
    option = np.zeros(width)
    for m in range(steps - 1, -1, -1):
        new_bond, new_option = np.empty(width), np.empty(width)
        for j in range(width):
            pd, pm, pu = prob[j]
            k = middle[j]
            new_bond[j] = df[m, j] * (pd * bond[k - 1] + pm * bond[k] + pu * bond[k + 1])
            new_option[j] = df[m, j] * (pd * option[k - 1] + pm * option[k] + pu * option[k + 1])
        bond, option = new_bond, new_option
        if m > 0 and m % period == 0:
            option = np.maximum(option, bond - 1)
            bond += coupon
    return option[jmax], bond[jmax]


def langevin(x):
    if abs(x) < 1e-2:
        return x / 3 - x**3 / 45, 1 / 3 - x * x / 15
    return 1 / math.tanh(x) - 1 / x, 1 / x**2 - 1 / math.sinh(x) ** 2


def hysteresis_losses(amplitudes, material, points, cycles):
    """Energy lost per cycle and peak magnetisation in the Jiles-Atherton model of iron."""
    Ms, a, k, c, alpha = material
    loss = np.zeros(amplitudes.size)
    peak = np.zeros(amplitudes.size)
    for n, amplitude in enumerate(amplitudes):
        H = M = 0.0
        for step in range(1, points * cycles + 1):
            dH = amplitude * math.sin(2 * math.pi * step / points) - H
            delta = math.copysign(1.0, dH)
            value, slope = langevin((H + alpha * M) / a)
            gap = Ms * value - M
            irreversible = gap / (delta * k - alpha * gap) if gap * delta > 0 else 0.0
            dM = (irreversible + c * Ms / a * slope) / (1 + c) * dH
            if step > points * (cycles - 1):
                loss[n] += 4e-7 * math.pi * (H + dH / 2) * dM
                peak[n] = max(peak[n], abs(M + dM))
            H += dH
            M += dM
    return loss, peak


def goertzel(block, frequency, rate):
    w = 2 * np.pi * frequency / rate
    coefficient = 2 * np.cos(w)
    s1, s2 = 0.0, 0.0
    for sample in block:
        s1, s2 = sample / 32768 + coefficient * s1 - s2, s1
    return abs(s1 - cmath.exp(-1j * w) * s2) ** 2


def decode_dial_tones(pcm, rate, block_size):
    """The keys pressed in a telephone recording, and when."""
    keys, times = [], []
    previous = held = -1
    for start in range(0, len(pcm) - block_size + 1, block_size):
        block = pcm[start : start + block_size]
        power = np.array([goertzel(block, f, rate) for f in DTMF_TONES])
        row, col = power[:4].argmax(), power[4:].argmax()
        low, high = power[row], power[4 + col]
        clear = min(low, high) > 20 and low + high > 0.85 * power.sum()
        key = 4 * row + col if clear else -1
        if key == previous and key != held:
            held = key
            if key >= 0:
                keys.append(key)
                times.append(start / rate)
        previous = key
    return np.array(keys), np.array(times)


def duck_music(music, voice, settings, rate):
    """Turn stereo music down under a voice with a soft-knee side-chain compressor."""
    attack = np.exp(-1.0 / (settings.attack * rate))
    release = np.exp(-1.0 / (settings.release * rate))
    slope = 1.0 - 1.0 / settings.ratio
    mix = np.empty_like(music)
    reduction = deepest = 0.0
    for i in range(music.shape[0]):
        over = 20.0 * math.log10(abs(float(voice[i])) + 1e-9) - settings.threshold
        if 2 * over < -settings.knee:
            wanted = 0.0
        elif 2 * over <= settings.knee:
            wanted = slope * (over + settings.knee / 2) ** 2 / (2 * settings.knee)
        else:
            wanted = slope * over
        smoothing = attack if wanted > reduction else release
        reduction = smoothing * reduction + (1.0 - smoothing) * wanted
        deepest = max(deepest, reduction)
        gain = 10.0 ** (-reduction / 20.0)
        for channel in range(music.shape[1]):
            mix[i, channel] = music[i, channel] * gain + voice[i]
    return mix, deepest


def weak_links(n, edges):
    """Bridges and cut vertices of a road network, by depth-first search."""
    neighbours = [[(0, 0) for _ in range(0)] for _ in range(n)]
    for e in range(edges.shape[0]):
        u, v = edges[e]
        neighbours[u].append((v, e))
        neighbours[v].append((u, e))
    entered = -np.ones(n, dtype=np.int64)
    low = np.zeros(n, dtype=np.int64)
    splits = np.zeros(n, dtype=np.int64)
    is_bridge = np.zeros(edges.shape[0], dtype=np.bool_)
    clock = 0
    for root in range(n):
        if entered[root] >= 0:
            continue
        splits[root] = -1
        stack = [(root, -1, 0)]
        while len(stack) > 0:
            u, via, position = stack.pop()
            if position == 0:
                entered[u] = low[u] = clock
                clock += 1
            if position < len(neighbours[u]):
                stack.append((u, via, position + 1))
                v, e = neighbours[u][position]
                if entered[v] < 0:
                    stack.append((v, e, 0))
                elif e != via:
                    low[u] = min(low[u], entered[v])
            elif stack:
                parent = stack[-1][0]
                low[parent] = min(low[parent], low[u])
                is_bridge[via] = low[u] > entered[parent]
                splits[parent] += low[u] >= entered[parent]
    return np.nonzero(is_bridge)[0], np.where(splits > 0)[0]


def log_binomial(n, k):
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def fisher_exact_tests(tables):
    """Two-sided p-values of 2 by 2 tables, and their false discovery rates."""
    m = tables.shape[0]
    p = np.zeros(m)
    for t in range(m):
        a, b, c, d = tables[t].ravel()
        row, col, total = a + b, a + c, a + b + c + d
        norm = log_binomial(total, col)
        observed = log_binomial(row, a) + log_binomial(total - row, c)
        for x in range(max(0, row + col - total), min(row, col) + 1):
            term = log_binomial(row, x) + log_binomial(total - row, col - x)
            if term <= observed + 1e-7:
                p[t] += math.exp(term - norm)
    order = np.argsort(p)
    q = np.empty(m)
    smallest = 1.0
    for rank in range(m, 0, -1):
        smallest = min(smallest, p[order[rank - 1]] * m / rank)
        q[order[rank - 1]] = smallest
    return p, q


def expected_depth(size):
    if size <= 2:
        return max(size - 1.0, 0.0)
    return 2 * (np.log(size - 1) + EULER_GAMMA) - 2 * (size - 1) / size


def isolation_scores(X, subsamples, split_features, split_fractions):
    """Grow an isolation forest from given random draws, and score every row."""
    n_trees, n_inner = split_features.shape
    depths = np.zeros(X.shape[0])
    for t in range(n_trees):
        cut = np.full(2 * n_inner + 1, np.nan)
        size = np.zeros(2 * n_inner + 1, dtype=np.int64)
        todo = [(0, subsamples[t].copy())]
        while todo:
            node, rows = todo.pop()
            size[node] = rows.size
            if node >= n_inner or rows.size < 2:
                continue
            column = X[rows, split_features[t, node]]
            cut[node] = column.min() + split_fractions[t, node] * np.ptp(column)
            todo.append((2 * node + 1, rows[column < cut[node]]))
            todo.append((2 * node + 2, rows[column >= cut[node]]))
        for i in range(X.shape[0]):
            node = depth = 0
            while not np.isnan(cut[node]):
                node = 2 * node + (1 if X[i, split_features[t, node]] < cut[node] else 2)
                depth += 1
            depths[i] += depth + expected_depth(size[node])
    return 2.0 ** (-depths / n_trees / expected_depth(subsamples.shape[1]))


def homozygous_runs(packed, positions, min_length, max_gap, allowed_hets):
    """Runs of homozygosity in genotypes that are packed four to a byte."""
    found = []
    inbreeding = np.zeros(packed.shape[0])
    n_snps = positions.shape[0]
    for person in range(packed.shape[0]):
        first, hets = 0, 0
        for snp in range(n_snps):
            call = (packed[person, snp >> 2] >> (2 * (snp & 3))) & 3
            if call == 2:
                hets += 1
            at_end = snp == n_snps - 1 or positions[snp + 1] - positions[snp] > max_gap
            if hets > allowed_hets or at_end:
                span = positions[snp] - positions[first]
                if span >= min_length:
                    found.append((person, first, snp))
                    inbreeding[person] += span
                first, hets = snp + 1, 0
    return np.array(found), inbreeding / (positions[-1] - positions[0])


def voting_power(seats, quota):
    """Shapley-Shubik and Banzhaf indices of the members of a weighted council."""
    n = len(seats)
    shapley = np.zeros(n)
    swings = np.zeros(n, dtype=np.int64)
    for member in range(n):
        ways = np.zeros((n, quota), dtype=np.int64)
        ways[0, 0] = 1
        joined = 0
        for other in range(n):
            if other == member:
                continue
            joined += 1
            for size in range(joined, 0, -1):
                for votes in range(seats[other], quota):
                    ways[size, votes] += ways[size - 1, votes - seats[other]]
        for size in range(n):
            pivotal = ways[size, max(0, quota - seats[member]) :].sum()
            swings[member] += pivotal
            shapley[member] += pivotal * math.gamma(size + 1) * math.gamma(n - size)
    return shapley / math.gamma(n + 1), swings / swings.sum()


def photometric_stereo(images, lights, shadow):
    """Albedo and normal of each pixel from photographs under known lights."""
    _, rows, cols = images.shape
    albedo = np.zeros((rows, cols))
    normals = np.zeros((rows, cols, 3))
    for r in prange(rows):
        for c in range(cols):
            brightness = images[:, r, c]
            lit = brightness > shadow
            if np.count_nonzero(lit) < 4:
                continue
            L = lights[lit]
            g = np.linalg.inv(L.T @ L) @ (L.T @ brightness[lit])
            albedo[r, c] = np.linalg.norm(g)
            normals[r, c] = g / albedo[r, c]
    return albedo, normals


def residual_squares(design, y):
    beta = np.linalg.lstsq(design, y)[0]
    return np.sum((y - design @ beta) ** 2)


def granger_network(series, lags):
    """F statistics for whether the past of one series helps to predict another."""
    n, length = series.shape
    rows = length - lags
    F = np.zeros((n, n))
    for pair in prange(n * n):
        cause, effect = pair // n, pair % n
        if cause != effect:
            own = np.ones((rows, lags + 1))
            other = np.empty((rows, lags))
            for lag in range(1, lags + 1):
                own[:, lag] = series[effect, lags - lag : -lag]
                other[:, lag - 1] = series[cause, lags - lag : -lag]
            y = series[effect, lags:]
            restricted = residual_squares(own, y)
            full = residual_squares(np.hstack((own, other)), y)
            F[cause, effect] = (restricted - full) / lags / (full / (rows - 2 * lags - 1))
    return F


def mutational_signatures(catalogue, starts, iterations):
    """Non-negative factorisations of mutation counts from several starting points."""
    restarts, n_types, rank = starts.shape
    signatures = np.empty_like(starts)
    divergence = np.empty(restarts)
    for r in prange(restarts):
        W = starts[r].copy()
        H = np.ones((rank, catalogue.shape[1]))
        for _ in range(iterations):
            H *= np.dot(W.T, catalogue / np.dot(W, H)) / W.sum(axis=0).reshape((rank, 1))
            W *= np.dot(catalogue / np.dot(W, H), H.T) / H.sum(axis=1)
        fitted = np.dot(W, H)
        terms = catalogue * np.log(np.maximum(catalogue, 1) / fitted) - catalogue + fitted
        divergence[r] = terms.sum() / n_types
        signatures[r] = W / W.sum(axis=0)
    return signatures, divergence


def allan_deviations(gyro, factors, dt):
    """Overlapping Allan and Hadamard deviations of each axis of a gyroscope."""
    allan = np.empty((gyro.shape[1], factors.size))
    hadamard = np.empty_like(allan)
    for axis in range(gyro.shape[1]):
        theta = np.cumsum(gyro[:, axis]) * dt
        for k in prange(factors.size):
            m = factors[k]
            second = theta[2 * m :] - 2 * theta[m:-m] + theta[: -2 * m]
            third = second[m:] - second[:-m]
            allan[axis, k] = np.sqrt(np.mean(second**2) / 2) / (m * dt)
            hadamard[axis, k] = np.sqrt(np.mean(np.square(third)) / 6) / (m * dt)
    return allan, hadamard


def effective_resistances(weights):
    """Kirchhoff index, connectivity and spanning tree entropy of many small networks."""
    count, n = weights.shape[0], weights.shape[1]
    summary = np.zeros((count, 3))
    importance = np.zeros((n, n))
    for g in prange(count):
        A = weights[g]
        laplacian = np.diag(A.sum(axis=1)) - A
        green = np.linalg.inv(laplacian + 1.0 / n)
        d = np.diag(green)
        D = np.outer(d, np.ones(n))
        R = D + D.T - 2 * green
        spectrum = np.linalg.eigvalsh(laplacian)
        summary[g, 0] = R.sum() / 2
        summary[g, 1] = spectrum[1]
        summary[g, 2] = np.log(spectrum[1:]).sum() - np.log(n)
        importance += A * R
    return summary, importance / count


def spin_echo_trains(t1, t2, flips, spacing):
    """A dictionary of MRI echo amplitudes, from extended phase graphs."""
    echoes = np.zeros((t1.size, flips.size))
    for v in prange(t1.size):
        e1, e2 = np.exp(-spacing / 2 / t1[v]), np.exp(-spacing / 2 / t2[v])
        state = np.zeros((3, 2 * flips.size + 1), dtype=np.complex128)
        state[:2, 0] = 1.0
        for half in range(2 * flips.size):
            state[:2] *= e2
            state[2] *= e1
            state[2, 0] += 1 - e1
            state[0, 1:] = state[0, :-1].copy()
            state[1, :-1] = state[1, 1:].copy()
            state[1, -1] = 0
            state[0, 0] = np.conj(state[1, 0])
            if half % 2 == 0:
                angle = np.radians(flips[half // 2])
                c2, s2 = np.cos(angle / 2) ** 2 + 0j, np.sin(angle / 2) ** 2 + 0j
                s = 1j * np.sin(angle)
                state = np.array([[c2, s2, -s], [s2, c2, s], [-s / 2, s / 2, c2 - s2]]) @ state
            else:
                echoes[v, half // 2] = abs(state[0, 0])
    return echoes


def structural_similarity(reference, frames, size, stride):
    """Mean and worst windowed SSIM, and the PSNR, of each frame of a video."""
    C1, C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    n, height, width = frames.shape
    ny, nx = (height - size) // stride + 1, (width - size) // stride + 1
    quality = np.empty((n, 3))
    for f in prange(n):
        a, b = reference[f].astype(np.float64), frames[f].astype(np.float64)
        ssim = np.empty((ny, nx))
        for i, j in np.ndindex(ny, nx):
            y, x = i * stride, j * stride
            p, q = a[y : y + size, x : x + size], b[y : y + size, x : x + size]
            mp, mq = p.mean(), q.mean()
            covariance = ((p - mp) * (q - mq)).mean()
            luminance = (2 * mp * mq + C1) / (mp**2 + mq**2 + C1)
            ssim[i, j] = luminance * (2 * covariance + C2) / (p.var() + q.var() + C2)
        quality[f, 0] = ssim.mean()
        quality[f, 1] = np.percentile(ssim, 5)
        quality[f, 2] = 10 * np.log10(255**2 / np.mean((a - b) ** 2))
    return quality


def hedge_equilibria(payoffs, rounds):
    """Average strategies and exploitability of zero-sum games under multiplicative weights."""
    games, n_rows, n_cols = payoffs.shape
    row_mix = np.zeros((games, n_rows))
    gap = np.zeros(games)
    rate = 0.5 / np.sqrt(rounds)
    for g in prange(games):
        A = payoffs[g]
        x, y = np.ones(n_rows) / n_rows, np.ones(n_cols) / n_cols
        x_total, y_total = np.zeros(n_rows), np.zeros(n_cols)
        for _ in range(rounds):
            x = x * np.exp(rate * A.dot(y))
            x = x / np.sum(x)
            y = y * np.exp(-rate * x.dot(A))
            y = y / np.sum(y)
            x_total += x
            y_total += y
        row_mix[g] = x_total / rounds
        gap[g] = (np.max(A @ y_total) - np.min(x_total @ A)) / rounds
    return row_mix, gap


_boards = rng.permuted(np.tile(np.arange(9), (16, 1)), axis=1)
_inverted = np.triu((_boards[:, :, None] > _boards[:, None]) & (_boards[:, None] > 0))
_boards = _boards[_inverted.sum(axis=(1, 2)) % 2 == 0]

_pictures = rng.random((12, 20, 20)) < 0.62
_clues = np.zeros((2, 12, 20, 10), np.int64)
for _side, _p, _i in np.ndindex(2, 12, 20):
    _line = _pictures[_p, :, _i] if _side else _pictures[_p, _i]
    _runs = np.diff(np.flatnonzero(np.diff(np.r_[0, _line, 0])))[::2]
    _clues[_side, _p, _i, : len(_runs)] = _runs

_fills = np.zeros(150_000, FILL)
_fills["day"] = np.sort(rng.integers(0, 2500, _fills.size))
_fills["symbol"] = rng.integers(0, 200, _fills.size)
_fills["quantity"] = rng.integers(1, 500, _fills.size) * rng.choice(
    [1, -1], _fills.size, p=[0.56, 0.44]
)
_fills["price"] = np.round(40 + 0.01 * _fills["day"] + rng.normal(0, 3, _fills.size), 2)

_years = np.arange(721) / 48

_pairs = np.array(DTMF_TONES)[rng.integers(0, 4, (100, 2)) + np.array([0, 4])]
_dialled = np.sin(2 * np.pi * _pairs[:, :, None] * np.arange(1600) / 8000).sum(axis=1)
_dialled = rng.normal(7000 * _dialled * (np.arange(1600) < 900), 500).astype(np.int16).ravel()

_voice = rng.normal(0, 0.2, 120_000) * np.maximum(np.sin(np.arange(120_000) / 3000), 0.01)

_points = rng.normal(0, 1, (3000, 6))
_points[::50] *= 4

_calls = rng.choice(4, (80, 12_000), p=[0.35, 0.01, 0.29, 0.35])
_calls[(_calls == 2) & np.repeat(rng.random((80, 60)) < 0.06, 200, axis=1)] = 0

_lights = rng.normal([0, 0, 1], [0.6, 0.6, 0.1], (12, 3))
_lights /= np.linalg.norm(_lights, axis=1, keepdims=True)
_u, _v = np.mgrid[-1:1:64j, -1:1:64j]
_ball = np.stack([_u, _v, np.sqrt(np.maximum(1 - _u**2 - _v**2, 0))]) * (_u**2 + _v**2 < 1)

_series = rng.normal(0, 1, (12, 400))
_series[1:, 1:] += 0.4 * _series[:-1, :-1]

_links = np.triu(rng.uniform(0.2, 1, (100, 32, 32)) * (rng.random((100, 32, 32)) < 0.2), 1)
_links += 0.5 * np.eye(32, k=1)

_video = np.clip(128 + np.cumsum(rng.normal(0, 6, (16, 72, 96)), axis=2), 0, 255)

LOOPS = {
    eight_puzzles: (_boards,),
    nonograms: (_clues[0], _clues[1]),
    capital_gains: (_fills, 200),
    bermudan_swaption: (np.exp(-(0.03 + 0.0006 * _years) * _years), 0.05, 0.01, 1 / 48, 0.04, 24),
    hysteresis_losses: (np.linspace(500, 6000, 24), (1.6e6, 1100.0, 400.0, 0.2, 4e-4), 1000, 3),
    decode_dial_tones: (_dialled, 8000, 205),
    duck_music: (
        rng.normal(0, 0.15, (120_000, 2)),
        _voice.astype(np.float32),
        Compressor(-30.0, 4.0, 6.0, 0.005, 0.2),
        44100,
    ),
    weak_links: (20_000, rng.integers(0, 20_000, (28_000, 2))),
    fisher_exact_tests: (rng.poisson(np.array([[22, 90], [40, 240]]), (800, 2, 2)),),
    isolation_scores: (
        _points,
        np.array([rng.choice(3000, 128, replace=False) for _ in range(30)]),
        rng.integers(0, 6, (30, 127)),
        rng.uniform(0.02, 0.98, (30, 127)),
    ),
    homozygous_runs: (
        (_calls.reshape(80, -1, 4) << np.arange(0, 8, 2)).sum(axis=2).astype(np.uint8),
        np.cumsum(rng.geometric(1 / 8000, 12_000)),
        1_000_000,
        70_000,
        1,
    ),
    voting_power: (rng.integers(3, 30, 27), 280),
}
ARRAYS = {
    photometric_stereo: (
        np.maximum(rng.normal(0.8 * np.tensordot(_lights, _ball, 1), 0.005), 0),
        _lights,
        0.05,
    ),
    granger_network: (_series, 3),
    mutational_signatures: (
        rng.poisson(rng.dirichlet(np.full(96, 0.5), 4).T @ rng.gamma(2, 400, (4, 40))).astype(
            float
        ),
        rng.uniform(0.1, 1, (10, 96, 4)),
        40,
    ),
    allan_deviations: (
        rng.normal(0, 0.02, (30_000, 3)) + np.cumsum(rng.normal(0, 1e-4, (30_000, 3)), axis=0),
        np.unique(np.geomspace(1, 5000, 40).astype(np.int64)),
        0.01,
    ),
    effective_resistances: (_links + _links.transpose(0, 2, 1),),
    spin_echo_trains: (
        rng.uniform(500, 2000, 200),
        rng.uniform(30, 250, 200),
        np.linspace(160, 110, 20),
        9.0,
    ),
    structural_similarity: (
        _video.astype(np.uint8),
        np.clip(rng.normal(_video, 5), 0, 255).astype(np.uint8),
        8,
        4,
    ),
    hedge_equilibria: (rng.uniform(-1, 1, (40, 12, 16)), 200),
}
