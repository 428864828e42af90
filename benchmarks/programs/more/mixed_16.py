"""Programs of both kinds from games, trees, genomes, market making, audio, stars and optics."""

import itertools
import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(1601)

WELL_WIDTH, WELL_HEIGHT = 10, 20
LOG = 15
BASE_CODE = np.full(256, 4, dtype=np.int64)
BASE_CODE[[65, 67, 71, 84]] = np.arange(4)
DX = (1, 0, -1, 0)
DY = (0, 1, 0, -1)
KM_PER_SOLAR_MASS = 1.4766


def landing_row(heights, cells, x):
    y = 0
    for k in range(4):
        y = max(y, heights[x + cells[k, 0]] - cells[k, 1])
    return y


def measure_well(well, heights):
    holes = 0
    for x in range(WELL_WIDTH):
        h = WELL_HEIGHT
        while h > 0 and not well[h - 1, x]:
            h -= 1
        heights[x] = h
        for y in range(h):
            if not well[y, x]:
                holes += 1
    return holes


def lock_piece(well, cells, x, y):
    for k in range(4):
        well[y + cells[k, 1], x + cells[k, 0]] = True
    kept = 0
    for row in range(WELL_HEIGHT):
        if not well[row].all():
            if kept != row:
                well[kept] = well[row]
            kept += 1
    well[kept:] = False
    return WELL_HEIGHT - kept


def stack_tetrominoes(shapes, queue):
    """Drops each piece where height, holes and bumpiness cost least."""
    well = np.zeros((WELL_HEIGHT, WELL_WIDTH), dtype=np.bool_)
    heights = np.zeros(WELL_WIDTH, dtype=np.int64)
    after = np.zeros_like(heights)
    lines = 0
    for piece in queue:
        best_score = -(10**9)
        best_rot = best_x = best_y = -1
        for rot in range(4):
            cells = shapes[piece, rot]
            for x in range(WELL_WIDTH - cells[:, 0].max()):
                y = landing_row(heights, cells, x)
                if y + 4 > WELL_HEIGHT:
                    continue
                trial = well.copy()
                cleared = lock_piece(trial, cells, x, y)
                score = 76 * cleared - 36 * measure_well(trial, after) - 51 * after.sum()
                for c in range(WELL_WIDTH - 1):
                    score -= 18 * abs(after[c] - after[c + 1])
                if score > best_score:
                    best_score = score
                    best_rot, best_x, best_y = rot, x, y
        if best_rot < 0:
            break
        lines += lock_piece(well, shapes[piece, best_rot], best_x, best_y)
        measure_well(well, heights)
    return lines, heights


def manacher(s):
    n = 2 * len(s) + 1
    t = np.zeros(n, np.uint8)
    t[1::2] = s
    rad = np.zeros(n, np.int32)
    centre = right = 0
    for i in range(n):
        k = min(rad[2 * centre - i], right - i) if i < right else 0
        while i - k > 0 and i + k + 1 < n and t[i - k - 1] == t[i + k + 1]:
            k += 1
        rad[i] = k
        if i + k > right:
            centre, right = i, i + k
    longest = np.argmax(rad)
    return (longest - rad[longest]) // 2, rad[longest], ((rad + 1) // 2).sum()


def lca(up, depth, u, v):
    if depth[u] < depth[v]:
        u, v = v, u
    diff = depth[u] - depth[v]
    for k in range(LOG):
        if diff >> k & 1:
            u = up[k][u]
    if u == v:
        return u
    for k in range(LOG - 1, -1, -1):
        if up[k][u] != up[k][v]:
            u, v = up[k][u], up[k][v]
    return up[0][u]


def tree_path_queries(N, edges, queries):
    head = np.full(N, -1, np.int64)
    nxt = np.empty(2 * N, np.int64)
    for e in range(2 * (N - 1)):
        a = edges[e >> 1, e & 1]
        nxt[e] = head[a]
        head[a] = e
    up = np.zeros((LOG, N), np.int64)
    depth = np.zeros(N, np.int64)
    dist = np.zeros(N, np.int64)
    stack = [0]
    while stack:
        v = stack.pop()
        e = head[v]
        while e != -1:
            w = edges[e >> 1, 1 - (e & 1)]
            if w != up[0, v]:
                up[0, w] = v
                depth[w] = depth[v] + 1
                dist[w] = dist[v] + edges[e >> 1, 2]
                stack.append(w)
            e = nxt[e]
    for k in range(1, LOG):
        up[k] = up[k - 1][up[k - 1]]
    ans = np.empty(len(queries), np.int64)
    for i, (u, v) in enumerate(queries):
        ans[i] = dist[u] + dist[v] - 2 * dist[lca(up, depth, u, v)]
    return ans


def mix_kmer(key, mask):
    key = (~key + (key << 21)) & mask
    key ^= key >> 14
    key = (key * 265) & mask
    return key ^ (key >> 7)


def minimizer_sketch(sequence, k, w):
    """The positions and hashes of the least canonical k-mer in each window of w."""
    mask = (1 << (2 * k)) - 1
    shift = 2 * (k - 1)
    ring = np.zeros(w, dtype=np.int64)
    positions = []
    hashes = []
    forward = reverse = valid = 0
    for i in range(len(sequence)):
        code = BASE_CODE[sequence[i]]
        if code > 3:
            valid = 0
            continue
        forward = ((forward << 2) | code) & mask
        reverse = (reverse >> 2) | ((3 - code) << shift)
        valid += 1
        if valid < k:
            continue
        ring[i % w] = mix_kmer(min(forward, reverse), mask)
        if valid >= k + w - 1:
            where = i
            for j in range(i - 1, i - w, -1):
                if ring[j % w] <= ring[where % w]:
                    where = j
            if len(positions) == 0 or positions[-1] != where:
                positions.append(where)
                hashes.append(ring[where % w])
    return np.array(positions), np.array(hashes)


def fold_hp_lattice(hydrophobic):
    """How many self-avoiding folds of a chain have each number of hydrophobic contacts."""
    n = len(hydrophobic)
    grid = -np.ones((2 * n + 1, 2 * n + 1), dtype=np.int8)
    xs, ys = np.full(n, n), np.full(n, n)
    tried = np.zeros(n, dtype=np.int64)
    contacts = np.zeros(n, dtype=np.int64)
    states = np.zeros(n + 1, dtype=np.int64)
    xs[1] += 1
    grid[n, n], grid[n + 1, n] = 0, 1
    i = 2
    while i >= 2:
        if tried[i] == 4:
            tried[i] = 0
            i -= 1
            grid[xs[i], ys[i]] = -1
            continue
        x, y = xs[i - 1] + DX[tried[i]], ys[i - 1] + DY[tried[i]]
        tried[i] += 1
        if grid[x, y] >= 0:
            continue
        total = contacts[i - 1]
        if hydrophobic[i]:
            for d in range(4):
                other = grid[x + DX[d], y + DY[d]]
                if 0 <= other < i - 1 and hydrophobic[other]:
                    total += 1
        if i == n - 1:
            states[total] += 1
        else:
            xs[i], ys[i], contacts[i] = x, y, total
            grid[x, y] = i
            i += 1
    return states


def avellaneda_stoikov(shocks, uniforms, s0, sigma, gamma, kappa, A, max_inventory):
    n_sims, n_steps = shocks.shape
    dt = 1.0 / n_steps
    pnl = np.empty(n_sims)
    inventory = np.empty(n_sims, dtype=np.int32)
    for sim in range(n_sims):
        mid, cash, q = s0, 0.0, 0
        for t in range(n_steps):
            time_left = 1.0 - t * dt
            reservation = mid - q * gamma * sigma**2 * time_left
            spread = gamma * sigma**2 * time_left + (2 / gamma) * np.log(1 + gamma / kappa)
            bid = reservation - spread / 2
            ask = reservation + spread / 2
            p_buy = 1 - np.exp(-A * np.exp(-kappa * (mid - bid)) * dt)
            p_sell = 1 - np.exp(-A * np.exp(-kappa * (ask - mid)) * dt)
            if q < max_inventory and uniforms[sim, t, 0] < p_buy:
                q += 1
                cash -= bid
            if q > -max_inventory and uniforms[sim, t, 1] < p_sell:
                q -= 1
                cash += ask
            mid += sigma * np.sqrt(dt) * shocks[sim, t]
        pnl[sim] = cash + q * mid
        inventory[sim] = q
    return pnl, inventory, pnl.mean() / pnl.std()


def pluck_strings(notes, onsets, noise, sample_rate, duration, decay):
    """Karplus-Strong notes, tuned by an all-pass filter and panned by pitch."""
    length = int(duration * sample_rate)
    mix = np.zeros((int(onsets.max() * sample_rate) + length, 2))
    for note, onset in zip(notes, onsets):  # noqa: B905
        period = sample_rate / (440.0 * 2.0 ** ((note - 69) / 12.0))
        size = int(period - 0.6)
        frac = period - 0.5 - size
        coeff = (1.0 - frac) / (1.0 + frac)
        line = noise[:size] - np.mean(noise[:size])
        angle = (note - 36) / 48 * math.pi / 2
        left, right = math.cos(angle), math.sin(angle)
        start = int(onset * sample_rate)
        previous = x1 = y1 = 0.0
        ptr = 0
        for n in range(length):
            sample = line[ptr]
            damped = decay * 0.5 * (sample + previous)
            previous = sample
            y1 = coeff * (damped - y1) + x1
            x1 = damped
            line[ptr] = y1
            ptr = (ptr + 1) % size
            mix[start + n, 0] += left * sample
            mix[start + n, 1] += right * sample
    return mix / np.abs(mix).max()


def ftrl_clicks(fields, clicked, bits, alpha, beta, l1, l2):
    """Follow-the-regularised-leader on hashed categorical features."""
    D = 2**bits
    z = np.zeros(D)
    n = np.zeros(D)
    w = np.zeros(fields.shape[1])
    idx = np.zeros(fields.shape[1], dtype=np.int64)
    logloss = 0.0
    for row, y in enumerate(clicked):
        wTx = 0.0
        for f, value in enumerate(fields[row]):
            i = (value * 2654435761 + f * 40503) % D
            idx[f] = i
            if abs(z[i]) <= l1:
                w[f] = 0.0
            else:
                w[f] = (np.sign(z[i]) * l1 - z[i]) / ((beta + math.sqrt(n[i])) / alpha + l2)
            wTx += w[f]
        p = 1.0 / (1.0 + math.exp(-max(min(wTx, 35.0), -35.0)))
        logloss -= math.log(p) if y else math.log(1.0 - p)
        g = p - y
        for f, i in enumerate(idx):
            step = (math.sqrt(n[i] + g * g) - math.sqrt(n[i])) / alpha
            z[i] += g - step * w[f]
            n[i] += g * g
    return logloss / len(clicked), np.count_nonzero(np.abs(z) > l1), z


def heavy_hitters(stream, k):
    """The items that make up more than 1 / k of a stream, by Misra-Gries and a second pass."""
    counters = {}
    for item in stream:
        if item in counters:
            counters[item] += 1
        elif len(counters) < k - 1:
            counters[item] = 1
        else:
            for key in list(counters.keys()):
                counters[key] -= 1
                if counters[key] == 0:
                    del counters[key]
    exact = {key: 0 for key in counters}
    for item in stream:
        if item in exact:
            exact[item] += 1
    items = sorted([key for key, count in exact.items() if count * k > len(stream)])
    return np.array(items), np.array([exact[key] for key in items])


def tov_slopes(r, P, m, K, Gamma):
    if P <= 0.0:
        return 0.0, 0.0
    eps = (P / K) ** (1.0 / Gamma) + P / (Gamma - 1.0)
    dP = -(eps + P) * (m + 4.0 * np.pi * r**3 * P) / (r * (r - 2.0 * m))
    return dP, 4.0 * np.pi * r**2 * eps


def neutron_star_masses(central_density, K, Gamma, dr):
    """Masses and radii of polytropes by the Tolman-Oppenheimer-Volkoff equations."""
    masses, radii = [], []
    for rho_c in central_density:
        P = K * rho_c**Gamma
        surface = 1e-6 * P
        r, m = dr, 4.0 / 3.0 * np.pi * dr**3 * rho_c
        while surface < P:
            dP1, dm1 = tov_slopes(r, P, m, K, Gamma)
            dP2, dm2 = tov_slopes(r + dr, P + dr * dP1, m + dr * dm1, K, Gamma)
            P += 0.5 * dr * (dP1 + dP2)
            m += 0.5 * dr * (dm1 + dm2)
            r += dr
        masses.append(m)
        radii.append(r * KM_PER_SOLAR_MASS)
    return np.array(masses), np.array(radii), max(masses)


def ones_in(x):
    c = 0
    while x:
        x &= x - 1
        c += 1
    return c


def maximal_cliques(adjacency):
    """Bron-Kerbosch with pivots on bit masks, counted by size."""
    n = adjacency.shape[0]
    nbr = np.zeros(n, dtype=np.int64)
    for u in range(n):
        for v in range(n):
            if adjacency[u, v]:
                nbr[u] |= 1 << v
    by_size = np.zeros(n + 1, dtype=np.int64)
    todo = [(0, (1 << n) - 1, 0)]
    while len(todo) > 0:
        size, cand, done = todo.pop()
        if cand == 0:
            if done == 0:
                by_size[size] += 1
            continue
        pivot, most = 0, -1
        for u in range(n):
            if ((cand | done) >> u) & 1:
                degree = ones_in(cand & nbr[u])
                if degree > most:
                    pivot, most = u, degree
        branch = cand & ~nbr[pivot]
        for v in range(n):
            bit = 1 << v
            if branch & bit:
                todo.append((size + 1, cand & nbr[v], done & nbr[v]))
                cand ^= bit
                done |= bit
    return by_size


def paeth(a, b, c):
    p = a + b - c
    pa, pb, pc = abs(p - a), abs(p - b), abs(p - c)
    if pa <= pb and pa <= pc:
        return a
    return b if pb <= pc else c


def png_row_filters(image):
    """Applies to each scanline the PNG filter with the least sum of absolute residuals."""
    height, width, bpp = image.shape
    rows = image.reshape(height, width * bpp)
    out = np.empty((height, width * bpp + 1), dtype=np.uint8)
    trial = np.empty((5, width * bpp), dtype=np.uint8)
    for y in range(height):
        cost = np.zeros(5, dtype=np.int64)
        for x in range(width * bpp):
            value = np.int32(rows[y, x])
            a = np.int32(rows[y, x - bpp]) if x >= bpp else 0
            b = np.int32(rows[y - 1, x]) if y > 0 else 0
            c = np.int32(rows[y - 1, x - bpp]) if y > 0 and x >= bpp else 0
            for kind in range(5):
                if kind == 0:
                    predicted = 0
                elif kind == 1:
                    predicted = a
                elif kind == 2:
                    predicted = b
                elif kind == 3:
                    predicted = (a + b) // 2
                else:
                    predicted = paeth(a, b, c)
                residual = (value - predicted) & 0xFF
                trial[kind, x] = residual
                cost[kind] += residual if residual < 128 else 256 - residual
        best = cost.argmin()
        out[y, 0] = best
        out[y, 1:] = trial[best]
    return out


def black_litterman(cov, market_weights, picks, views, tau, delta):
    """The weights and volatility of the best portfolio under each set of views."""
    n_sets = picks.shape[0]
    prior = delta * (cov @ market_weights)
    weights = np.empty((n_sets, cov.shape[0]))
    vol = np.empty(n_sets)
    for s in prange(n_sets):
        P = picks[s]
        cross = tau * cov @ P.T
        view_cov = P @ cross
        omega = np.diag(np.diag(view_cov))
        gain = cross @ np.linalg.inv(view_cov + omega)
        mu = prior + gain @ (views[s] - P @ prior)
        posterior = (1 + tau) * cov - gain @ cross.T
        w = np.linalg.solve(delta * posterior, mu)
        w /= np.abs(w).sum()
        weights[s] = w
        vol[s] = np.sqrt(w @ posterior @ w)
    return weights, vol


def tsne_affinities(X, perplexity, tol):
    n = X.shape[0]
    P = np.zeros((n, n))
    target = np.log(perplexity)
    for i in prange(n):
        d2 = np.sum((X - X[i]) ** 2, axis=1)
        beta, lo, hi = 1.0, 0.0, np.inf
        for _ in range(50):
            p = np.exp(-beta * d2)
            p[i] = 0.0
            total = p.sum()
            H = np.log(total) + beta * np.sum(d2 * p) / total
            P[i, :] = p / total
            if abs(H - target) < tol:
                break
            if target < H:
                lo = beta
                beta = beta * 2 if np.isinf(hi) else (beta + hi) / 2
            else:
                hi = beta
                beta = (beta + lo) / 2
    return np.maximum((P + P.T) / (2 * n), 1e-12) * n


def radial_polynomial(n, m, rho):
    R = np.zeros_like(rho)
    for s in range((n - m) // 2 + 1):
        below = (
            math.gamma(s + 1) * math.gamma((n + m) // 2 - s + 1) * math.gamma((n - m) // 2 - s + 1)
        )
        R += (-1) ** s * math.gamma(n - s + 1) / below * rho ** (n - 2 * s)
    return R


def zernike_moments(images, orders):
    count, size, _ = images.shape
    axis = np.linspace(-1.0, 1.0, size)
    x = np.outer(np.ones(size), axis).ravel()
    y = np.repeat(axis, size)
    inside = np.hypot(x, y) <= 1.0
    rho, theta = np.hypot(x, y)[inside], np.arctan2(y, x)[inside]
    moments = np.zeros((count, len(orders)))
    for k in prange(len(orders)):
        n, m = orders[k, 0], orders[k, 1]
        basis = radial_polynomial(n, m, rho) * np.exp(-1j * m * theta)
        for i in range(count):
            pixels = images[i].ravel()[inside]
            moments[i, k] = (n + 1) / np.pi * np.abs(np.sum(pixels * basis)) / pixels.sum()
    return moments


def mastermind_guesses(codes, candidates, colours):
    """The worst case and the information of each guess against the codes still possible."""
    pegs = codes.shape[1]
    tallies = np.zeros((len(candidates), colours), dtype=np.int64)
    for c in range(colours):
        tallies[:, c] = (candidates == c).sum(axis=1)
    worst = np.zeros(len(codes), dtype=np.int64)
    bits = np.zeros(len(codes))
    for g in prange(len(codes)):
        guess = codes[g]
        black = (candidates == guess).sum(axis=1)
        shared = np.minimum(tallies, np.bincount(guess, minlength=colours)).sum(axis=1)
        parts = np.bincount(black * (pegs + 1) + shared - black)
        share = parts[parts > 0] / len(candidates)
        worst[g] = parts.max()
        bits[g] = -np.sum(share * np.log2(share))
    return worst, bits, worst.argmin()


def library_size_factors(counts):
    """Median-of-ratios factors of RNA-seq samples, then each gene's dispersion by moments."""
    n_genes, n_samples = counts.shape
    log_means = np.full(n_genes, np.nan)
    for g in prange(n_genes):
        if np.all(counts[g] > 0):
            log_means[g] = np.log(counts[g]).mean()
    usable = np.isfinite(log_means)
    factors = np.empty(n_samples)
    for s in prange(n_samples):
        ratios = np.log(counts[:, s][usable]) - log_means[usable]
        factors[s] = np.exp(np.median(ratios))
    dispersion = np.zeros(n_genes)
    for g in prange(n_genes):
        scaled = counts[g] / factors
        mean = scaled.mean()
        if mean > 0:
            variance = scaled.var() * n_samples / (n_samples - 1)
            dispersion[g] = max((variance - mean * np.mean(1 / factors)) / mean**2, 1e-8)
    return factors, dispersion


def mel_cepstra(signal, sr, n_fft, hop, n_mels, n_mfcc):
    bins = np.arange(n_fft // 2 + 1)
    phase = 2 * np.pi * np.outer(bins, np.arange(n_fft)) / n_fft
    cos_table, sin_table = np.cos(phase), np.sin(phase)
    freqs = bins * sr / n_fft
    edges = 700 * (10 ** (np.linspace(0, 2595 * np.log10(1 + sr / 1400), n_mels + 2) / 2595) - 1)
    bank = np.zeros((n_mels, len(bins)))
    for m in range(n_mels):
        rising = (freqs - edges[m]) / (edges[m + 1] - edges[m])
        falling = (edges[m + 2] - freqs) / (edges[m + 2] - edges[m + 1])
        bank[m] = np.maximum(0.0, np.minimum(rising, falling))
    dct = np.cos(np.pi / n_mels * np.outer(np.arange(n_mfcc), np.arange(n_mels) + 0.5))
    window = np.hamming(n_fft)
    n_frames = (len(signal) - n_fft - 1) // hop + 1
    mfcc = np.empty((n_frames, n_mfcc))
    for t in prange(n_frames):
        chunk = signal[t * hop : t * hop + n_fft + 1]
        frame = (chunk[1:] - 0.97 * chunk[:-1]) * window
        power = np.dot(cos_table, frame) ** 2 + np.dot(sin_table, frame) ** 2
        mfcc[t] = np.dot(dct, np.log(np.dot(bank, power) + 1e-10))
    return mfcc


def stack_plumes(receptors, stacks, wind_speed, wind_from, limit):
    """The mean, peak and hours over a limit of Gaussian plumes at each receptor."""
    ux, uy = -np.sin(np.radians(wind_from)), -np.cos(np.radians(wind_from))
    stats = np.zeros((receptors.shape[0], 3))
    for r in prange(receptors.shape[0]):
        hourly = np.zeros(wind_speed.size)
        for s in range(stacks.shape[0]):
            sx, sy, height, rate = stacks[s]
            dx, dy = receptors[r, 0] - sx, receptors[r, 1] - sy
            downwind = dx * ux + dy * uy
            crosswind = dy * ux - dx * uy
            x = np.maximum(downwind, 1.0)
            sigma_y = 0.08 * x / np.sqrt(1 + 0.0001 * x)
            sigma_z = 0.06 * x / np.sqrt(1 + 0.0015 * x)
            conc = (
                rate
                / (np.pi * wind_speed * sigma_y * sigma_z)
                * np.exp(-0.5 * ((crosswind / sigma_y) ** 2 + (height / sigma_z) ** 2))
            )
            hourly += np.where(downwind > 1.0, 1e6 * conc, 0.0)
        stats[r, 0] = hourly.mean()
        stats[r, 1] = hourly.max()
        stats[r, 2] = np.sum(hourly > limit)
    return stats


def random_effects_meta(effects, errors):
    """DerSimonian-Laird pooling of the studies that report each outcome."""
    n = effects.shape[0]
    pooled, p_value, i_squared = np.full(n, np.nan), np.ones(n), np.zeros(n)
    significant = 0
    for i in prange(n):
        reported = ~np.isnan(effects[i])
        k = reported.sum()
        if k < 2:
            continue
        y = effects[i][reported]
        v = errors[i][reported] ** 2
        w = 1.0 / v
        Q = np.sum(w * (y - np.average(y, weights=w)) ** 2)
        tau2 = max(0.0, (Q - (k - 1)) / (w.sum() - (w**2).sum() / w.sum()))
        w_star = 1.0 / (v + tau2)
        pooled[i] = np.dot(w_star, y) / w_star.sum()
        p_value[i] = math.erfc(abs(pooled[i]) * math.sqrt(w_star.sum() / 2))
        i_squared[i] = max(0.0, 1 - (k - 1) / Q)
        if p_value[i] < 0.05:
            significant += 1
    return pooled, p_value, i_squared, significant


_pieces = [
    [[1, 1, 1, 1]],
    [[1, 1], [1, 1]],
    [[1, 1, 1], [0, 1, 0]],
    [[1, 1, 0], [0, 1, 1]],
    [[0, 1, 1], [1, 1, 0]],
    [[1, 1, 1], [1, 0, 0]],
    [[1, 1, 1], [0, 0, 1]],
]
_nodes = np.arange(1, 20000)
_parents = np.maximum(0, _nodes - rng.integers(1, 60, _nodes.size))
_fields = rng.zipf(1.4, (15000, 14)) % 5000
_friends = np.triu(rng.random((60, 60)) < 0.66, 1)
_photo = 128 + np.cumsum(np.cumsum(rng.normal(0, 0.4, (200, 240, 3)), axis=0), axis=1)
_loadings = rng.normal(0, 0.08, (24, 4))
_codes = np.array(list(itertools.product(range(6), repeat=4)))
_expression = rng.lognormal(4, 1.6, (10000, 1)) * rng.uniform(0.5, 2, 24)
_errors = rng.uniform(0.05, 0.5, (8000, 25))
_effects = rng.normal(rng.normal(0, 0.15, (8000, 1)), np.hypot(_errors, 0.1))

LOOPS = {
    stack_tetrominoes: (
        np.array([[np.argwhere(np.rot90(p, k)) for k in range(4)] for p in _pieces]),
        np.concatenate([rng.permutation(7) for _ in range(40)]),
    ),
    manacher: (rng.choice(np.array([97, 98, 99], np.uint8), 200000, p=[0.7, 0.25, 0.05]),),
    tree_path_queries: (
        20000,
        np.column_stack((_parents, _nodes, rng.integers(1, 1000, _nodes.size))),
        rng.integers(0, 20000, (30000, 2)),
    ),
    minimizer_sketch: (
        rng.choice(np.frombuffer(b"ACGTN", np.uint8), 120000, p=[0.29, 0.21, 0.21, 0.289, 0.001]),
        15,
        10,
    ),
    fold_hp_lattice: (np.array([c == "H" for c in "HPHPPHHPHPPHPH"]),),
    avellaneda_stoikov: (
        rng.normal(0, 1, (500, 200)),
        rng.random((500, 200, 2)),
        100.0,
        2.0,
        0.1,
        1.5,
        140.0,
        6,
    ),
    pluck_strings: (
        rng.integers(40, 80, 36),
        np.sort(rng.uniform(0, 4, 36)),
        rng.uniform(-1, 1, 1024),
        22050,
        0.75,
        0.996,
    ),
    ftrl_clicks: (
        _fields,
        (rng.logistic(size=15000) < rng.normal(0, 0.5, 5000)[_fields].sum(axis=1)).astype(np.int64),
        16,
        0.1,
        1.0,
        0.8,
        1.0,
    ),
    heavy_hitters: (rng.zipf(1.25, 100000) % 1000003, 100),
    neutron_star_masses: (np.geomspace(4e-4, 6e-3, 50), 100.0, 2.0, 0.005),
    maximal_cliques: (_friends | _friends.T,),
    png_row_filters: (np.clip(_photo, 0, 255).astype(np.uint8),),
}
ARRAYS = {
    black_litterman: (
        _loadings @ _loadings.T + np.diag(rng.uniform(0.01, 0.05, 24)),
        rng.dirichlet(np.full(24, 3.0)),
        rng.normal(0, 0.3, (400, 4, 24)),
        rng.normal(0.01, 0.02, (400, 4)),
        0.05,
        2.5,
    ),
    tsne_affinities: (rng.normal(rng.normal(0, 2, (5, 10))[np.arange(260) % 5], 1), 30.0, 1e-5),
    zernike_moments: (
        rng.random((30, 40, 40)) ** 3,
        np.array([(n, m) for n in range(11) for m in range(n % 2, n + 1, 2)]),
    ),
    mastermind_guesses: (_codes, _codes[(_codes >= 2).all(axis=1)], 6),
    library_size_factors: (rng.negative_binomial(8, 8 / (8 + _expression)),),
    mel_cepstra: (
        np.sin(np.linspace(10, 200, 48000) ** 2) + rng.normal(0, 0.1, 48000),
        16000,
        256,
        128,
        26,
        13,
    ),
    stack_plumes: (
        rng.uniform(-3000, 3000, (250, 2)),
        rng.uniform([-500, -500, 20, 5], [500, 500, 80, 60], (5, 4)),
        1 + 5 * rng.weibull(2, 360),
        rng.normal(240, 70, 360) % 360,
        100.0,
    ),
    random_effects_meta: (np.where(rng.random(_effects.shape) < 0.4, np.nan, _effects), _errors),
}
