"""Programs of both kinds from puzzles, breeding, insurance, crystals, lensing and networks."""

import math
from math import erfc, exp, pi, sqrt

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(1701)

MOD = 998244353
KNIGHT = np.array([[2, 1], [1, 2], [-1, 2], [-2, 1], [-2, -1], [-1, -2], [1, -2], [2, -1]])
CHECKPOINT = 32
N_STATES = 100


def slide_line(line):
    gained, target, last = 0, 0, 0
    for i in range(4):
        tile = line[i]
        if tile == 0:
            continue
        line[i] = 0
        if tile == last:
            line[target - 1] = 2 * tile
            gained += 2 * tile
            last = 0
        else:
            line[target] = last = tile
            target += 1
    return gained


def swipe(board, direction):
    gained = 0
    for i in range(4):
        if direction == 0:
            gained += slide_line(board[i, :])
        elif direction == 1:
            gained += slide_line(board[:, i])
        elif direction == 2:
            gained += slide_line(board[i, ::-1])
        else:
            gained += slide_line(board[::-1, i])
    return gained


def play_2048(draws):
    """The score and top tile of games played by a greedy rule."""
    games, max_turns = draws.shape
    scores = np.zeros(games, dtype=np.int64)
    top = np.zeros(games, dtype=np.int64)
    for game in range(games):
        board = np.zeros((4, 4), dtype=np.int64)
        for turn in range(max_turns):
            rows, cols = np.nonzero(board == 0)
            spot, kind = divmod(draws[game, turn], 10)
            spot %= len(rows)
            board[rows[spot], cols[spot]] = 4 if kind == 0 else 2
            best, best_gain = board, -1
            for direction in range(4):
                trial = board.copy()
                gain = swipe(trial, direction)
                if gain > best_gain and not np.array_equal(trial, board):
                    best, best_gain = trial, gain
            if best_gain < 0:
                break
            board = best
            scores[game] += best_gain
        top[game] = board.max()
    return scores, top


def is_open(board, r, c):
    return 0 <= r < board.shape[0] and 0 <= c < board.shape[1] and board[r, c] == 0


def knights_tours(n):
    """How far Warnsdorff's rule gets from each square, and how many tours close."""
    reached = np.zeros((n, n), dtype=np.int32)
    closed = 0
    for r0, c0 in np.ndindex(n, n):
        board = np.zeros((n, n), dtype=np.int32)
        r, c, step = r0, c0, 1
        while r >= 0:
            board[r, c] = step
            reached[r0, c0] = step
            if step == n * n and abs((r - r0) * (c - c0)) == 2:
                closed += 1
            fewest, next_r, next_c = 9, -1, -1
            for move in KNIGHT:
                rr, cc = r + move[0], c + move[1]
                if is_open(board, rr, cc):
                    exits = 0
                    for k in range(8):
                        exits += is_open(board, rr + KNIGHT[k, 0], cc + KNIGHT[k, 1])
                    if exits < fewest:
                        fewest, next_r, next_c = exits, rr, cc
            r, c = next_r, next_c
            step += 1
    return reached, closed


def apply_affine(tree, k, width, b, c):
    total, mul, add = tree
    total[k] = (total[k] * b + c * width) % MOD
    mul[k] = mul[k] * b % MOD
    add[k] = (add[k] * b + c) % MOD


def push_down(tree, log, leaf):
    _, mul, add = tree
    for h in range(log, 0, -1):
        k = leaf >> h
        if mul[k] != 1 or add[k] != 0:
            apply_affine(tree, 2 * k, 1 << (h - 1), mul[k], add[k])
            apply_affine(tree, 2 * k + 1, 1 << (h - 1), mul[k], add[k])
            mul[k], add[k] = 1, 0


def pull_up(tree, k):
    total, mul, add = tree
    width = 1
    while k > 1:
        k >>= 1
        width <<= 1
        total[k] = ((total[2 * k] + total[2 * k + 1]) * mul[k] + add[k] * width) % MOD


def lazy_range_sums(A, queries):
    """Affine updates and sums over ranges, by a lazy segment tree."""
    log = 0
    while 1 << log < len(A):
        log += 1
    size = 1 << log
    total = np.zeros(2 * size, np.int64)
    total[size : size + len(A)] = A
    for k in range(size - 1, 0, -1):
        total[k] = (total[2 * k] + total[2 * k + 1]) % MOD
    tree = (total, np.ones(2 * size, np.int64), np.zeros(2 * size, np.int64))
    res = []
    for q in range(len(queries)):
        t, first, last, b, c = queries[q]
        L, R = first + size, last + size + 1
        push_down(tree, log, L)
        push_down(tree, log, R - 1)
        s, width = 0, 1
        while L < R:
            if L & 1:
                if t == 0:
                    apply_affine(tree, L, width, b, c)
                s += total[L]
                L += 1
            if R & 1:
                R -= 1
                if t == 0:
                    apply_affine(tree, R, width, b, c)
                s += total[R]
            L >>= 1
            R >>= 1
            width <<= 1
        if t == 0:
            pull_up(tree, first + size)
            pull_up(tree, last + size)
        else:
            res.append(s % MOD)
    return np.array(res)


def harshad_count(N):
    """How many numbers up to N their digit sum divides, by a table over digits."""
    digits = []
    while N > 0:
        digits.append(N % 10)
        N //= 10
    digits.reverse()
    ans = 0
    for s in range(1, 9 * len(digits) + 1):
        dp = np.zeros((s + 1, s, 2), np.int64)
        dp[0][0][1] = 1
        for x in digits:
            ndp = np.zeros_like(dp)
            for j in range(s + 1):
                for rem in range(s):
                    for tight in range(2):
                        if dp[j][rem][tight] == 0:
                            continue
                        for d in range(x + 1 if tight else 10):
                            if j + d > s:
                                break
                            still = 1 if tight and d == x else 0
                            ndp[j + d][(rem * 10 + d) % s][still] += dp[j][rem][tight]
            dp = ndp
        ans += dp[s][0][0] + dp[s][0][1]
    return ans


def pedigree_inbreeding(sire, dam):
    """Inbreeding and mean kinship by the tabular method, with -1 for an unknown parent."""
    n = len(sire)
    A = np.zeros((n, n))
    for i in range(n):
        s, d = sire[i], dam[i]
        assert s < i and d < i, "parents must come before their offspring"
        A[i, i] = 1.0
        if s >= 0 and d >= 0:
            A[i, i] += 0.5 * A[s, d]
        for j in range(i):
            relationship = 0.0
            if s >= 0:
                relationship += 0.5 * A[j, s]
            if d >= 0:
                relationship += 0.5 * A[j, d]
            A[i, j] = A[j, i] = relationship
    return np.diag(A) - 1.0, A.sum(axis=1) / (2 * n)


def occurrences(bwt, marks, symbol, end):
    block = end // CHECKPOINT
    count = marks[block, symbol]
    for i in range(block * CHECKPOINT, end):
        if bwt[i] == symbol:
            count += 1
    return count


def fm_index_counts(bwt, reads):
    """The length and count of each read's longest suffix that occurs in the genome."""
    marks = np.zeros((len(bwt) // CHECKPOINT + 1, 5), dtype=np.int32)
    seen = np.zeros(5, dtype=np.int32)
    for i, symbol in enumerate(bwt):
        seen[symbol] += 1
        if (i + 1) % CHECKPOINT == 0:
            marks[(i + 1) // CHECKPOINT, :] = seen
    first = np.cumsum(seen) - seen
    hits = np.zeros((reads.shape[0], 2), dtype=np.int64)
    for r in range(reads.shape[0]):
        lo, hi = 0, len(bwt)
        for symbol in reads[r, ::-1]:
            lo = first[symbol] + occurrences(bwt, marks, symbol, lo)
            hi = first[symbol] + occurrences(bwt, marks, symbol, hi)
            if lo >= hi:
                break
            hits[r, 0] += 1
            hits[r, 1] = hi - lo
    return hits


def panjer_recursion(severity, r, beta, size, retentions):
    """The distribution and stop-loss premiums of a negative binomial sum of claims."""
    a = beta / (1 + beta)
    b = (r - 1) * a
    g = np.zeros(size)
    g[0] = (1 + beta * (1 - severity[0])) ** (-r)
    for k in range(1, size):
        for j in range(1, min(k, len(severity) - 1) + 1):
            g[k] += (a + b * j / k) * severity[j] * g[k - j]
        g[k] /= 1 - a * severity[0]
    premiums = np.zeros(len(retentions))
    for i, retention in enumerate(retentions):
        for k in range(retention + 1, size):
            premiums[i] += (k - retention) * g[k]
    return g, premiums, np.searchsorted(np.cumsum(g), 0.995)


def bessel_i0(x):
    total = term = 1.0
    for k in range(1, 25):
        term *= (x / (2 * k)) ** 2
        total += term
    return total


def resample_polyphase(x, rate_in, rate_out, zero_crossings, beta):
    common = math.gcd(rate_in, rate_out)
    up, down = rate_out // common, rate_in // common
    half = zero_crossings * max(up, down)
    taps = np.empty(2 * half + 1)
    for i in range(-half, half + 1):
        kaiser = bessel_i0(beta * sqrt(1 - (i / half) ** 2)) / bessel_i0(beta)
        taps[i + half] = np.sinc(i / max(up, down)) * kaiser
    taps *= up / taps.sum()
    y = np.zeros((x.shape[0] * up // down, x.shape[1]))
    for n in range(y.shape[0]):
        newest, phase = divmod(n * down + half, up)
        for k in range(phase, len(taps), up):
            if 0 <= newest < x.shape[0]:
                for channel in range(x.shape[1]):
                    y[n, channel] += taps[k] * x[newest, channel]
            newest -= 1
    return y


def ewald_energy(pos, charge, box, alpha, kmax):
    """The real, reciprocal and self parts of the Coulomb energy of a periodic box."""
    n = pos.shape[0]
    e_real = 0.0
    for i in range(n - 1):
        for j in range(i + 1, n):
            r2 = 0.0
            for k in range(3):
                d = pos[i, k] - pos[j, k]
                d -= box * round(d / box)
                r2 += d * d
            if r2 < 0.25 * box * box:
                r = sqrt(r2)
                e_real += charge[i] * charge[j] * erfc(alpha * r) / r
    e_recip = 0.0
    unit = 2 * pi / box
    for nx in range(kmax + 1):
        for ny in range(-kmax, kmax + 1):
            for nz in range(-kmax, kmax + 1):
                n2 = nx * nx + ny * ny + nz * nz
                if n2 == 0 or n2 > kmax * kmax:
                    continue
                rho = 0j
                for i in range(n):
                    kr = unit * (nx * pos[i, 0] + ny * pos[i, 1] + nz * pos[i, 2])
                    rho += charge[i] * complex(math.cos(kr), math.sin(kr))
                k2 = unit**2 * n2
                weight = 2.0 if nx > 0 else 1.0
                e_recip += weight * exp(-k2 / (4 * alpha**2)) / k2 * abs(rho) ** 2
    return e_real, e_recip * 2 * pi / box**3, -alpha / sqrt(pi) * np.sum(charge**2)


def minimum_mean_cycle(n, src, dst, cost):
    """Karp's algorithm."""
    INF = 1 << 60
    walk = np.full((n + 1, n), INF, dtype=np.int64)
    walk[0, :] = 0
    for k in range(1, n + 1):
        before, now = walk[k - 1], walk[k]
        for e in range(len(src)):
            if before[src[e]] < INF and before[src[e]] + cost[e] < now[dst[e]]:
                now[dst[e]] = before[src[e]] + cost[e]
    best = math.inf
    for v in range(n):
        if walk[n, v] == INF:
            continue
        worst = -math.inf
        for k in range(n):
            if walk[k, v] < INF:
                worst = max(worst, (walk[n, v] - walk[k, v]) / (n - k))
        best = min(best, worst)
    return best, walk[n]


def clause_holds(automata, literals):
    for k in range(len(literals)):  # noqa: SIM110
        if automata[k] > N_STATES and literals[k] == 0:
            return False
    return True


def tsetlin_machine(X, y, n_clauses, T, s, epochs, seed):
    n_literals = 2 * X.shape[1]
    state = np.full((n_clauses, n_literals), N_STATES, dtype=np.int16)
    fired = np.zeros(n_clauses, dtype=np.bool_)
    errors = np.zeros(epochs, dtype=np.int64)
    for epoch in range(epochs):
        for i in range(X.shape[0]):
            literals = np.concatenate((X[i], 1 - X[i]))
            votes = 0
            for j in range(n_clauses):
                fired[j] = clause_holds(state[j], literals)
                if fired[j]:
                    votes += 1 - 2 * (j % 2)
            if (votes >= 0) != (y[i] == 1):
                errors[epoch] += 1
            votes = max(-T, min(T, votes))
            chance = T - votes if y[i] == 1 else T + votes
            for j in range(n_clauses):
                seed = seed * 48271 % 2147483647
                if seed % (2 * T) >= chance:
                    continue
                if j % 2 != y[i]:
                    for k in range(n_literals):
                        seed = seed * 48271 % 2147483647
                        if fired[j] and literals[k] == 1:
                            if seed % s != 0 and state[j, k] < 2 * N_STATES:
                                state[j, k] += 1
                        elif seed % s == 0 and state[j, k] > 1:
                            state[j, k] -= 1
                elif fired[j]:
                    for k in range(n_literals):
                        if literals[k] == 0 and state[j, k] <= N_STATES:
                            state[j, k] += 1
    return state, errors


def reconstruct_domes(image, h):
    """The h-dome transform, by raster sweeps of greyscale reconstruction."""
    ny, nx = image.shape
    marker = np.zeros((ny + 2, nx + 2), dtype=image.dtype)
    for y in range(ny):
        for x in range(nx):
            if image[y, x] > h:
                marker[y + 1, x + 1] = image[y, x] - h
    sweeps = 0
    changed = True
    while changed:
        changed = False
        for step in (1, -1):
            y0, y1 = (1, ny + 1) if step == 1 else (ny, 0)
            x0, x1 = (1, nx + 1) if step == 1 else (nx, 0)
            for y in range(y0, y1, step):
                for x in range(x0, x1, step):
                    grown = max(marker[y, x], marker[y - step, x], marker[y, x - step])
                    grown = min(grown, image[y - 1, x - 1])
                    if grown != marker[y, x]:
                        marker[y, x] = grown
                        changed = True
            sweeps += 1
    return image - marker[1:-1, 1:-1], sweeps


def hagan_vols(F, K, T, alpha, beta, rho, nu):
    log_fk = np.log(F / K)
    fk = (F * K) ** ((1 - beta) / 2)
    z = nu / alpha * fk * log_fk
    chi = np.log((np.sqrt(1 - 2 * rho * z + z * z) + z - rho) / (1 - rho))
    skew = 1 + (1 - beta) ** 2 / 24 * log_fk**2 + (1 - beta) ** 4 / 1920 * log_fk**4
    drift = (
        ((1 - beta) * alpha / fk) ** 2 / 24
        + rho * beta * nu * alpha / (4 * fk)
        + (2 - 3 * rho**2) * nu**2 / 24
    )
    return alpha / (fk * skew) * np.where(np.abs(z) < 1e-8, 1.0, z / chi) * (1 + drift * T)


def calibrate_sabr(forwards, expiries, strikes, market, beta, rhos, nus):
    """The correlation and volatility of volatility on a grid that best fit each smile."""
    fits = np.empty((len(forwards), 4))
    for i in prange(len(forwards)):
        F = forwards[i]
        alpha = np.interp(F, strikes[i], market[i]) * F ** (1 - beta)
        rmse = np.empty((len(rhos), len(nus)))
        for a, rho in enumerate(rhos):
            for b, nu in enumerate(nus):
                model = hagan_vols(F, strikes[i], expiries[i], alpha, beta, rho, nu)
                rmse[a, b] = np.sqrt(np.mean((model - market[i]) ** 2))
        best = np.argmin(rmse)
        fits[i, 0] = alpha
        fits[i, 1] = rhos[best // len(nus)]
        fits[i, 2] = nus[best % len(nus)]
        fits[i, 3] = rmse.min()
    return fits


def nonnegative_factors(V, W0, H0, n_iter):
    """Multiplicative updates from several starts, with the error that each ends at."""
    eps = 1e-9
    restarts = W0.shape[0]
    errors = np.zeros(restarts)
    parts = np.zeros_like(H0)
    for r in prange(restarts):
        W = W0[r].copy()
        H = H0[r].copy()
        for _ in range(n_iter):
            H *= (W.T @ V) / (W.T @ W @ H + eps)
            W *= (V @ H.T) / (W @ (H @ H.T) + eps)
        errors[r] = np.linalg.norm(V - W @ H)
        parts[r] = H / H.sum(axis=1).reshape(-1, 1)
    return errors, parts


def tangential_shear(lens_x, lens_y, lens_z, x, y, z, e1, e2, weight, edges):
    """The stacked tangential and cross shear of background galaxies in rings around lenses."""
    nbins = len(edges) - 1
    sums = np.zeros((len(lens_x), 3, nbins))
    for i in prange(len(lens_x)):
        dx = x - lens_x[i]
        dy = y - lens_y[i]
        r = np.sqrt(dx**2 + dy**2)
        sel = np.where((r >= edges[0]) & (r < edges[-1]) & (z > lens_z[i] + 0.1))[0]
        phi = np.arctan2(dy[sel], dx[sel])
        rotated = -(e1[sel] + 1j * e2[sel]) * np.exp(-2j * phi)
        ring = np.digitize(r[sel], edges) - 1
        w = weight[sel]
        sums[i, 0] = np.bincount(ring, w * rotated.real, nbins)
        sums[i, 1] = np.bincount(ring, w * rotated.imag, nbins)
        sums[i, 2] = np.bincount(ring, w, nbins)
    stacked = sums.sum(axis=0)
    return stacked[0] / stacked[2], stacked[1] / stacked[2]


def predict_links(indptr, indices, pairs):
    """Jaccard, Adamic-Adar, resource allocation and attachment scores of pairs of nodes."""
    degree = np.diff(indptr)
    features = np.zeros((pairs.shape[0], 4))
    for p in prange(pairs.shape[0]):
        u, v = pairs[p]
        around_u = indices[indptr[u] : indptr[u + 1]]
        around_v = indices[indptr[v] : indptr[v + 1]]
        common = np.intersect1d(around_u, around_v)
        features[p, 3] = degree[u] * degree[v]
        if common.size:
            features[p, 0] = common.size / (around_u.size + around_v.size - common.size)
            features[p, 1] = np.sum(1.0 / np.log(degree[common]))
            features[p, 2] = np.sum(1.0 / degree[common])
    return features


def battleship_targets(boards, fleet):
    """The square that most placements cover, where -1 is a miss and 1 a hit."""
    n_boards, size, _ = boards.shape
    heat = np.zeros(boards.shape, dtype=np.int64)
    shots = np.empty(n_boards, dtype=np.int64)
    for b in prange(n_boards):
        board = boards[b]
        density = np.zeros((size, size), dtype=np.int64)
        for length in fleet:
            for i in range(size):
                for j in range(size - length + 1):
                    across = board[i, j : j + length]
                    if not np.any(across == -1):
                        density[i, j : j + length] += 1 + 20 * np.sum(across)
                    down = board[j : j + length, i]
                    if not np.any(down == -1):
                        density[j : j + length, i] += 1 + 20 * np.sum(down)
        heat[b] = density * (board == 0)
        shots[b] = np.argmax(heat[b])
    return shots, heat


def log_mean_exp(a):
    peak = np.max(a)
    return peak + np.log(np.mean(np.exp(a - peak)))


def waic_and_loo(X, y, coefs, sigma):
    """Information criteria of a regression from its posterior draws."""
    n, draws = len(y), len(sigma)
    lppd = 0.0
    penalty = 0.0
    loo = np.empty(n)
    for i in prange(n):
        resid = (y[i] - coefs @ X[i]) / sigma
        loglik = -0.5 * resid**2 - np.log(sigma) - 0.5 * np.log(2 * np.pi)
        lppd += log_mean_exp(loglik)
        penalty += np.var(loglik)
        ratios = np.exp(loglik.min() - loglik)
        ratios = np.minimum(ratios, ratios.mean() * np.sqrt(draws))
        loo[i] = np.log(np.sum(ratios * np.exp(loglik)) / np.sum(ratios))
    return -2 * (lppd - penalty), penalty, loo.sum(), np.sqrt(n * loo.var())


def dehaze(img, radius, omega, t_min):
    """Removes haze by the dark channel prior."""
    h, w, _ = img.shape
    dark = np.empty((h, w))
    for y in prange(h):
        for x in range(w):
            patch = img[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]
            dark[y, x] = patch.min()
    haziest = np.flatnonzero(dark.ravel() >= np.sort(dark.ravel())[-(h * w // 100)])
    airlight = img.reshape(-1, 3)[haziest].sum(axis=0) / len(haziest)
    out = np.empty_like(img)
    for y in prange(h):
        t = np.maximum(1.0 - omega * dark[y] / airlight.max(), t_min)
        for c in range(3):
            out[y, :, c] = np.clip((img[y, :, c] - airlight[c]) / t + airlight[c], 0.0, 1.0)
    return out, airlight


def elastic_network(conformers, cutoff, b_factors):
    """Residue fluctuations in a Gaussian network model, and how they match the B-factors."""
    n_models, n_res, _ = conformers.shape
    msf = np.empty((n_models, n_res))
    agreement = np.empty(n_models)
    for m in prange(n_models):
        xyz = conformers[m]
        dist2 = np.empty((n_res, n_res))
        for i in range(n_res):
            dist2[i] = ((xyz - xyz[i]) ** 2).sum(axis=1)
        kirchhoff = np.where(dist2 < cutoff**2, -1.0, 0.0)
        np.fill_diagonal(kirchhoff, 0.0)
        kirchhoff = kirchhoff - np.diag(kirchhoff.sum(axis=1))
        covariance = np.linalg.inv(kirchhoff + 1.0 / n_res) - 1.0 / n_res
        msf[m] = np.diag(covariance)
        agreement[m] = np.corrcoef(msf[m], b_factors)[0, 1]
    return msf, agreement


_born = np.arange(1000) // 100 * 100 - 100
_sire = np.where(_born < 0, -1, _born + rng.integers(0, 8, 1000))
_dam = np.where((_born < 0) | (rng.random(1000) < 0.05), -1, _born + rng.integers(50, 100, 1000))
_genome = np.append(rng.integers(1, 5, 20000), 0).astype(np.uint8)
_text = _genome.tobytes()
_order = np.argsort(np.array([_text[i : i + 40] for i in range(len(_text))]))
_reads = _genome[rng.integers(0, 19900, (3000, 1)) + np.arange(40)]
_reads = np.where(rng.random(_reads.shape) < 0.02, _reads % 4 + 1, _reads)
_claims = np.diff(1 - (1 + np.arange(801) / 40) ** -2.5)
_sites = np.indices((6, 6, 6)).reshape(3, -1).T.copy()
_bits = rng.integers(0, 2, (1000, 12))
_cells = np.kron(rng.integers(20, 200, (45, 45)), np.ones((8, 8), np.int64))
_forwards = rng.uniform(0.02, 0.05, 30)
_moneyness = np.linspace(-0.6, 0.6, 16)
_links = rng.random((1200, 1200)) < 0.15 / (1 + np.abs(np.subtract.outer(*[range(1200)] * 2)) / 40)
_links = np.triu(_links, 1) | np.triu(_links, 1).T
_design = rng.normal(0, 1, (400, 6))
_truth = rng.normal(0, 1, 6)
_clearness = np.linspace(0.15, 0.9, 140).reshape(-1, 1, 1)
_bonds = rng.normal(0, 1, (70, 3))
_backbone = np.cumsum(3.8 * _bonds / np.linalg.norm(_bonds, axis=1, keepdims=True), axis=0)

LOOPS = {
    play_2048: (rng.integers(0, 10**6, (30, 1000)),),
    knights_tours: (12,),
    lazy_range_sums: (
        rng.integers(0, MOD, 10000),
        np.column_stack(
            (
                rng.integers(0, 2, 6000),
                np.sort(rng.integers(0, 10000, (6000, 2))),
                rng.integers(1, MOD, (6000, 2)),
            )
        ),
    ),
    harshad_count: (7318264,),
    pedigree_inbreeding: (_sire, _dam),
    fm_index_counts: (_genome[_order - 1], _reads),
    panjer_recursion: (_claims / _claims.sum(), 6.0, 3.0, 2500, np.arange(200, 1600, 100)),
    resample_polyphase: (rng.normal(0, 0.2, (22050, 2)), 44100, 48000, 12, 8.0),
    ewald_energy: (
        rng.normal(2.82 * _sites, 0.15),
        1.0 - 2.0 * (_sites.sum(axis=1) % 2),
        6 * 2.82,
        0.35,
        8,
    ),
    minimum_mean_cycle: (
        600,
        rng.integers(0, 600, 5000),
        rng.integers(0, 600, 5000),
        rng.integers(-20, 200, 5000),
    ),
    tsetlin_machine: (_bits, _bits[:, 0] ^ _bits[:, 1] ^ (rng.random(1000) < 0.1), 20, 15, 4, 8, 7),
    reconstruct_domes: ((_cells + rng.integers(0, 30, _cells.shape)).astype(np.uint8), 40),
}
ARRAYS = {
    calibrate_sabr: (
        _forwards,
        rng.uniform(0.5, 5, 30),
        np.outer(_forwards, np.exp(_moneyness)),
        rng.normal(0.25 - rng.uniform(0.02, 0.12, (30, 1)) * _moneyness + _moneyness**2 / 9, 0.002),
        0.5,
        np.linspace(-0.7, 0.5, 13),
        np.linspace(0.1, 0.9, 12),
    ),
    nonnegative_factors: (
        rng.gamma(1, 1, (90, 5)) @ rng.gamma(1, 1, (5, 60)) + rng.random((90, 60)),
        rng.uniform(0.1, 1, (12, 90, 5)),
        rng.uniform(0.1, 1, (12, 5, 60)),
        50,
    ),
    tangential_shear: (
        *rng.uniform(10, 90, (2, 120)),
        rng.uniform(0.1, 0.5, 120),
        *rng.uniform(0, 100, (2, 12000)),
        rng.gamma(4, 0.2, 12000),
        *rng.normal(0, 0.27, (2, 12000)),
        rng.uniform(0.5, 1.5, 12000),
        np.geomspace(0.5, 15, 11),
    ),
    predict_links: (
        np.append(0, np.cumsum(_links.sum(axis=1))),
        np.nonzero(_links)[1].copy(),
        np.cumsum(rng.integers([0, 1], [1100, 100], (4000, 2)), axis=1),
    ),
    battleship_targets: (
        rng.choice([-1, 0, 1], (120, 10, 10), p=[0.2, 0.77, 0.03]),
        np.array([5, 4, 3, 3, 2]),
    ),
    waic_and_loo: (
        _design,
        rng.normal(_design @ _truth, 0.8),
        rng.normal(_truth, 0.04, (800, 6)),
        rng.lognormal(np.log(0.8), 0.035, 800),
    ),
    dehaze: (
        rng.random((140, 180, 3)) * _clearness + np.array([0.85, 0.88, 0.92]) * (1 - _clearness),
        3,
        0.95,
        0.1,
    ),
    elastic_network: (rng.normal(_backbone, 0.4, (30, 70, 3)), 7.3, rng.gamma(6, 4, 70)),
}
