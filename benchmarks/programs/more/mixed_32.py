"""Programs of both kinds from puzzles, trading desks, gene studies, radios and mesh tools."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(3201)

PINS = 10
COMPASS = ((-1, 0), (1, 0), (0, -1), (0, 1))
SMOOTHNESS_FLOOR = 1e-6


def bowling_total(balls, frames):
    at = 0
    total = 0
    for frame in range(10):
        if balls[at] == PINS:
            total += PINS + int(balls[at + 1]) + int(balls[at + 2])
            at += 1
        else:
            pair = int(balls[at]) + int(balls[at + 1])
            total += pair + int(balls[at + 2]) if pair == PINS else pair
            at += 2
        frames[frame] = total
    return total


def bowling_league(games, bowler, n_bowlers, basis=220, share=0.9):
    """The score sheet of each game of bowling, and totals with a running handicap."""
    sheets = np.zeros((len(games), 10), np.int16)
    with_handicap = np.zeros(len(games), np.int32)
    pinfall = [0] * n_bowlers
    played = [0] * n_bowlers
    for g, who in enumerate(bowler):
        scratch = bowling_total(games[g], sheets[g])
        handicap = 0
        if played[who] >= 3:
            handicap = max(0, int(share * (basis - pinfall[who] // played[who])))
        with_handicap[g] = scratch + handicap
        pinfall[who] += scratch
        played[who] += 1
    return sheets, with_handicap


def side_is_free(elves, r, c, dr, dc):
    for k in (-1, 0, 1):  # noqa: SIM110
        if (r + dr + k * dc, c + dc + k * dr) in elves:
            return False
    return True


def scatter_elves(grove, rounds):
    """The empty ground between elves who step away from each other, and the steps they take."""
    rows, cols = np.nonzero(grove == ord("#"))
    elves = set()
    for k in range(len(rows)):
        elves.add((rows[k], cols[k]))
    steps = 0
    for turn in range(rounds):
        wanted = {}
        clashes = set()
        for r, c in elves:
            free = [side_is_free(elves, r, c, dr, dc) for dr, dc in COMPASS]
            if free[0] and free[1] and free[2] and free[3]:
                continue
            for k in range(turn, turn + 4):
                if free[k % 4]:
                    dr, dc = COMPASS[k % 4]
                    target = (r + dr, c + dc)
                    if target in wanted:
                        clashes.add(target)
                    wanted[target] = (r, c)
                    break
        for target, origin in wanted.items():
            if target not in clashes:
                elves.remove(origin)
                elves.add(target)
                steps += 1
    ys = [e[0] for e in elves]
    xs = [e[1] for e in elves]
    return (max(ys) - min(ys) + 1) * (max(xs) - min(xs) + 1) - len(elves), steps


def wilder_average(values, period, out):
    out[: period - 1] = np.nan
    out[period - 1] = values[:period].mean()
    for i in range(period, values.shape[0]):
        out[i] = out[i - 1] + (values[i] - out[i - 1]) / period


def directional_movement(high, low, close, period=14):
    """The two directional indicators of a price series, and the strength of its trend."""
    n = close.shape[0] - 1
    raw = np.zeros((3, n))
    for i in range(n):
        up = high[i + 1] - high[i]
        down = low[i] - low[i + 1]
        if up > down and up > 0:
            raw[0, i] = up
        elif down > up and down > 0:
            raw[1, i] = down
        raw[2, i] = max(high[i + 1], close[i]) - min(low[i + 1], close[i])
    smoothed = np.empty_like(raw)
    for k in range(3):
        wilder_average(raw[k], period, out=smoothed[k])
    plus_di = 100 * smoothed[0] / smoothed[2]
    minus_di = 100 * smoothed[1] / smoothed[2]
    dx = 100 * np.abs(plus_di - minus_di) / (plus_di + minus_di)
    adx = np.full(n, np.nan)
    wilder_average(dx[period - 1 :], period, out=adx[period - 1 :])
    return plus_di, minus_di, adx


def heterozygote_p_value(n_het, n_hom1, n_hom2):
    n = n_het + n_hom1 + n_hom2
    rare = 2 * min(n_hom1, n_hom2) + n_het
    if rare == 0:
        return 1.0
    common = 2 * n - rare
    log_weight = np.full(rare + 1, -np.inf)
    for h in range(rare % 2, rare + 1, 2):
        log_weight[h] = (
            h * math.log(2.0)
            - math.lgamma(h + 1)
            - math.lgamma((rare - h) // 2 + 1)
            - math.lgamma((common - h) // 2 + 1)
        )
    weight = np.exp(log_weight - log_weight.max())
    return weight[weight <= weight[n_het] * (1 + 1e-7)].sum() / weight.sum()


def hardy_weinberg_filter(packed, min_call_rate=0.9):
    """The exact test of equilibrium at each variant, from genotypes packed four to a byte."""
    n_variants, n_bytes = packed.shape
    p_values = np.empty(n_variants)
    tally = np.empty(4, dtype=np.int64)
    for v in range(n_variants):
        tally.fill(0)
        for byte in packed[v]:
            for shift in range(0, 8, 2):
                tally[(byte >> shift) & 0b11] += 1
        hom1, missing, het, hom2 = tally
        if 1 - missing / (4 * n_bytes) < min_call_rate:
            p_values[v] = np.nan
        else:
            p_values[v] = heterozygote_p_value(het, hom1, hom2)
    return p_values, np.flatnonzero(p_values > 0.01)


def flat_root(parent, p):
    while parent[p] != p:
        parent[p] = parent[parent[p]]
        p = parent[p]
    return p


def area_opening(img, min_area):
    """A grey image with each bright spot below a given area cut down to its surroundings."""
    h, w = img.shape
    flat = img.ravel()
    order = np.argsort(flat, kind="mergesort")[::-1]
    parent = -np.ones(h * w, dtype=np.int32)
    area = np.ones(h * w, dtype=np.int32)
    for p in order:
        parent[p] = p
        y, x = divmod(p, w)
        for dy, dx in COMPASS:
            if not (0 <= y + dy < h and 0 <= x + dx < w):
                continue
            q = p + dy * w + dx
            if parent[q] == -1:
                continue
            root = flat_root(parent, q)
            if root == p:
                continue
            if flat[root] == flat[p] or area[root] < min_area:
                parent[root] = p
                area[p] += area[root]
            else:
                area[p] = max(area[p], min_area)
    result = flat.copy()
    for p in order[::-1]:
        result[p] = result[parent[p]]
    return result.reshape(img.shape)


def delayed_feedback(x, lagged, beta=0.2, gamma=0.1, power=10):
    return beta * lagged / (1.0 + lagged**power) - gamma * x


def blood_cell_cycles(delays, t_end, dt):
    """The range and period of the Mackey-Glass delay equation at each length of delay."""
    n_steps = int(t_end / dt)
    summary = np.zeros((delays.size, 3))
    for k in range(delays.size):
        lag = round(delays[k] / dt)
        ring = np.full(lag, 0.5)
        x = 0.5
        lo, hi = np.inf, -np.inf
        upward = []
        for n in range(n_steps):
            slot = n % lag
            k1 = delayed_feedback(x, ring[slot])
            k2 = delayed_feedback(x + dt * k1, ring[(slot + 1) % lag])
            ring[slot] = x
            x_new = x + 0.5 * dt * (k1 + k2)
            if n > n_steps // 2:
                lo, hi = min(lo, x_new), max(hi, x_new)
                if x < 1.0 <= x_new:
                    upward.append(dt * (n + (1.0 - x) / (x_new - x)))
            x = x_new
        summary[k, 0], summary[k, 1] = lo, hi
        if len(upward) > 1:
            summary[k, 2] = (upward[-1] - upward[0]) / (len(upward) - 1)
    return summary


def cuthill_mckee_order(indptr, indices):
    """An order of a graph's nodes that narrows the band of its matrix, and that band's width."""
    degree = np.diff(indptr)
    n = len(degree)
    placed = np.zeros(n, dtype=np.bool_)
    order = []
    head = 0
    for seed in np.argsort(degree, kind="mergesort"):
        if placed[seed]:
            continue
        placed[seed] = True
        order.append(seed)
        while head < len(order):
            u = order[head]
            head += 1
            fresh = [(degree[v], v) for v in indices[indptr[u] : indptr[u + 1]] if not placed[v]]
            fresh.sort()
            for _, v in fresh:
                placed[v] = True
                order.append(v)
    order.reverse()
    permutation = np.array(order)
    rank = np.empty(n, dtype=np.int64)
    rank[permutation] = np.arange(n)
    bandwidth = 0
    for u in range(n):
        for e in range(indptr[u], indptr[u + 1]):
            bandwidth = max(bandwidth, abs(rank[u] - rank[indices[e]]))
    return permutation, bandwidth


def sample_between(samples, t):
    whole_part = int(t)
    mu = t - whole_part
    return (1.0 - mu) * samples[whole_part] + mu * samples[whole_part + 1]


def gardner_symbol_clock(samples, sps, gain=0.04, rate_gain=2e-4):
    """The symbols of a radio signal, taken at instants that a timing loop keeps on centre."""
    symbols = np.zeros(int(len(samples) / sps * 1.05), dtype=np.complex128)
    periods = np.zeros(len(symbols), dtype=np.float32)
    t = float(sps)
    period = float(sps)
    previous = 0j
    count = 0
    while t < len(samples) - 2 and count < len(symbols):
        current = sample_between(samples, t)
        halfway = sample_between(samples, t - period / 2)
        err = ((previous - current) * halfway.conjugate()).real
        err = min(1.0, max(-1.0, err))
        period += rate_gain * err
        t += period + gain * err
        symbols[count] = previous = current
        periods[count] = period
        count += 1
    settled = symbols[count // 2 : count]
    ideal = np.sign(settled.real) + 1j * np.sign(settled.imag)
    return symbols[:count], periods[:count], np.mean(np.abs(settled - ideal) ** 2)


def merge_tile_rectangles(tiles):
    """Few rectangles that cover a map of tiles, each one grown across and then down."""
    todo = tiles != 0
    H, W = tiles.shape
    quads = []
    for y in range(H):
        x = 0
        while x < W:
            if not todo[y, x]:
                x += 1
                continue
            kind = tiles[y, x]
            x1 = x + 1
            while x1 < W and todo[y, x1] and tiles[y, x1] == kind:
                x1 += 1
            y1 = y + 1
            while y1 < H and (tiles[y1, x:x1] == kind).all() and todo[y1, x:x1].all():
                y1 += 1
            todo[y:y1, x:x1] = False
            quads.append((x, y, x1 - x, y1 - y, np.int64(kind)))
            x = x1
    out = np.empty((len(quads), 5), np.uint16)
    for i, quad in enumerate(quads):
        for j in range(5):
            out[i, j] = quad[j]
    return out


def competing_risk_incidence(days, cause, arm, n_causes):
    """The cumulative chance of each cause of failure in two arms of a trial with dropouts."""
    times = np.unique(days[cause > 0])
    incidence = np.zeros((2, len(times), n_causes))
    for group in range(2):
        chosen = arm == group
        t, c = days[chosen], cause[chosen]
        idx = t.argsort()
        t, c = t[idx], c[idx]
        survival = 1.0
        running = np.zeros(n_causes)
        i = 0
        for k, now in enumerate(times):
            while i < t.size and t[i] < now:
                i += 1
            at_risk = t.size - i
            failed = 0
            while i < t.size and t[i] == now:
                if c[i]:
                    running[c[i] - 1] += survival / at_risk
                    failed += 1
                i += 1
            if at_risk:
                survival *= 1 - failed / at_risk
            incidence[group, k, :] = running
    return times, incidence


def fuzzy_resonance_clusters(X, vigilance, alpha=0.01, rate=0.5, max_clusters=200):
    """The cluster of each sample under fuzzy adaptive resonance, and the boxes that it learns."""
    n_samples, n_features = X.shape
    coded = np.hstack((X, 1.0 - X))
    W = np.ones((max_clusters, 2 * n_features))
    labels = np.full(n_samples, -1, dtype=np.int16)
    used = 0
    for i in range(n_samples):
        x = coded[i]
        winner, top = -1, 0.0
        for j in range(used):
            overlap = np.minimum(x, W[j]).sum()
            if overlap < vigilance * n_features:
                continue
            activation = overlap / (alpha + W[j].sum())
            if activation > top:
                winner, top = j, activation
        if winner >= 0:
            W[winner] = rate * np.minimum(x, W[winner]) + (1 - rate) * W[winner]
            labels[i] = winner
        elif used < max_clusters:
            W[used] = x
            labels[i] = used
            used += 1
    return labels, W[:used]


def split_blocks(block, successor):
    ids = dict()
    count = 0
    split = np.empty_like(block)
    for s in range(len(block)):
        signature = (block[s], block[successor[s]])
        if signature not in ids:
            ids[signature] = count
            count += 1
        split[s] = ids[signature]
    return split, count


def refine_automaton(delta, accepting):
    """The classes of equivalent states of a finite automaton, and its smallest table."""
    n_states, n_letters = delta.shape
    block = accepting.astype(np.int64)
    n_blocks = len(np.unique(block))
    while True:
        before = n_blocks
        for letter in range(n_letters):
            block, n_blocks = split_blocks(block, delta[:, letter])
        if n_blocks == before:
            break
    table = np.empty((block.max() + 1, n_letters), dtype=delta.dtype)
    for s in range(n_states):
        table[block[s]] = block[delta[s]]
    return block, table


def oversample_minority(X, picks, fractions, k=5):
    """New samples of a rare class, placed between each sample and its near neighbours."""
    n, d = X.shape
    per_sample = picks.shape[1]
    synthetic = np.empty((n * per_sample, d), dtype=X.dtype)
    for i in prange(n):
        dist = ((X - X[i]) ** 2).sum(axis=1)
        dist[i] = np.inf
        near = np.argsort(dist)[:k]
        for j in range(per_sample):
            other = X[near[picks[i, j] % k]]
            synthetic[i * per_sample + j] = X[i] + fractions[i, j] * (other - X[i])
    return synthetic


def skew_matrix(v):
    return np.array([[0.0, -v[2], v[1]], [v[2], 0.0, -v[0]], [-v[1], v[0], 0.0]])


def epipolar_support(turns, shifts, left, right, threshold):
    """The matches that agree with each guess at a camera's motion, and their mean error."""
    support = np.zeros(len(turns), dtype=np.int32)
    error = np.full(len(turns), np.inf)
    for h in prange(len(turns)):
        angle = np.linalg.norm(turns[h])
        K = skew_matrix(turns[h] / angle)
        R = np.identity(3) + np.sin(angle) * K + (1 - np.cos(angle)) * (K @ K)
        E = skew_matrix(shifts[h]) @ R
        forward = left @ E.T
        backward = right @ E
        scale = np.sum(forward[:, :2] ** 2 + backward[:, :2] ** 2, axis=1)
        sampson = np.sum(right * forward, axis=1) ** 2 / scale
        good = sampson < threshold**2
        support[h] = np.count_nonzero(good)
        if good.any():
            error[h] = np.sqrt(sampson[good].mean())
    return support, error


def high_low_spreads(high, low, window=21):
    """The bid-ask spread of each stock in each month, estimated from daily highs and lows."""
    n_days, n_stocks = high.shape
    n_months = (n_days - 1) // window
    c = 3 - 2 * math.sqrt(2)
    spreads = np.empty((n_months, n_stocks))
    for s in prange(n_stocks):
        hi, lo = np.log(high[:, s]), np.log(low[:, s])
        daily = np.square(hi - lo)
        beta = daily[1:] + daily[:-1]
        gamma = np.square(np.maximum(hi[1:], hi[:-1]) - np.minimum(lo[1:], lo[:-1]))
        alpha = (np.sqrt(2 * beta) - np.sqrt(beta)) / c - np.sqrt(gamma / c)
        estimate = 2 * np.tanh(alpha / 2)
        estimate[estimate < 0] = 0
        for m in range(n_months):
            spreads[m, s] = np.nanmean(estimate[m * window : (m + 1) * window])
    return spreads


def weno_face_value(a, b, c, d, e):
    rough0 = 13 / 12 * (a - 2 * b + c) ** 2 + (a - 4 * b + 3 * c) ** 2 / 4
    rough1 = 13 / 12 * (b - 2 * c + d) ** 2 + (b - d) ** 2 / 4
    rough2 = 13 / 12 * (c - 2 * d + e) ** 2 + (3 * c - 4 * d + e) ** 2 / 4
    w0 = 0.1 / (SMOOTHNESS_FLOOR + rough0) ** 2
    w1 = 0.6 / (SMOOTHNESS_FLOOR + rough1) ** 2
    w2 = 0.3 / (SMOOTHNESS_FLOOR + rough2) ** 2
    blend = w0 * (2 * a - 7 * b + 11 * c) + w1 * (5 * c - b + 2 * d) + w2 * (2 * c + 5 * d - e)
    return blend / (6 * (w0 + w1 + w2))


def weno_zonal_tendency(tracer, wind, dx, out):
    """The change of a tracer carried along periodic rows, by a fifth-order WENO scheme."""
    for j in prange(tracer.shape[0]):
        row = tracer[j] if wind[j] > 0 else tracer[j, ::-1]
        q = np.concatenate((row[-3:], row, row[:2]))
        face = weno_face_value(q[:-4], q[1:-3], q[2:-2], q[3:-1], q[4:])
        change = -abs(wind[j]) * (face[1:] - face[:-1]) / dx
        if wind[j] > 0:
            out[j, :] = change
        else:
            out[j, :] = change[::-1]
    return out


def coulomb_spectra(charges, coords):
    """The eigenvalues of each molecule's Coulomb matrix, largest first and padded with zeros."""
    spectra = np.zeros(charges.shape)
    for m in prange(charges.shape[0]):
        present = charges[m] > 0
        z = charges[m][present].astype(np.float64)
        xyz = coords[m][present]
        r = np.empty((z.size, z.size))
        for a in range(z.size):
            r[a] = np.sqrt(((xyz - xyz[a]) ** 2).sum(axis=1))
        np.fill_diagonal(r, 1.0)
        matrix = np.outer(z, z) / r
        np.fill_diagonal(matrix, 0.5 * z**2.4)
        spectra[m, : z.size] = np.linalg.eigvalsh(matrix)[::-1]
    return spectra


def snakes_and_ladders_turns(jumps, sides=6):
    """The mean and spread of the number of throws that each board takes to finish."""
    n_boards, n_squares = jumps.shape
    goal = n_squares - 1
    mean = np.empty(n_boards)
    spread = np.empty(n_boards)
    for b in prange(n_boards):
        P = np.zeros((n_squares, n_squares))
        for square in range(goal):
            for landing in jumps[b, square + 1 : square + 1 + sides]:
                P[square, landing] += 1 / sides
            P[square, square] += max(square + sides - goal, 0) / sides
        A = np.eye(goal) - P[:-1, :-1]
        first = np.linalg.solve(A, np.ones(goal))
        second = np.linalg.solve(A, 2 * first - 1)
        mean[b] = first[0]
        spread[b] = math.sqrt(second[0] - first[0] ** 2)
    return mean, spread


def methylation_disorder(reads, width=4, min_reads=10):
    """The variety of methylation patterns in each window of each locus, and its mixed reads."""
    n_loci, _, n_sites = reads.shape
    variety = np.full((n_loci, n_sites - width + 1), np.nan, dtype=np.float32)
    mixed = np.zeros(variety.shape, dtype=np.int32)
    place_value = 2 ** np.arange(width)
    for locus in prange(n_loci):
        for start in range(n_sites - width + 1):
            calls = reads[locus, :, start : start + width]
            complete = calls[(calls < 0).sum(axis=1) == 0]
            if complete.shape[0] < min_reads:
                continue
            counts = np.bincount((complete * place_value).sum(axis=1), minlength=2**width)
            variety[locus, start] = 1 - np.sum((counts / counts.sum()) ** 2)
            mixed[locus, start] = counts[1:-1].sum()
    return variety, mixed


def tetrahedron_quality(nodes, cells):
    """The volume and radius ratio of each cell of a mesh, and how many are inside out."""
    volume = np.empty(cells.shape[0])
    ratio = np.empty(cells.shape[0])
    inverted = 0
    for c in prange(cells.shape[0]):
        corners = nodes[cells[c]]
        edges = corners[1:] - corners[0]
        u, v, w = edges[0], edges[1], edges[2]
        uv, vw, wu = np.cross(u, v), np.cross(v, w), np.cross(w, u)
        six_volumes = u.dot(vw)
        if six_volumes < 0:
            inverted += 1
        twice_area = 0.0
        for normal in (uv, vw, wu, uv + vw + wu):
            twice_area += np.linalg.norm(normal)
        centre = (u.dot(u) * vw + v.dot(v) * wu + w.dot(w) * uv) / (2 * six_volumes)
        volume[c] = six_volumes / 6
        ratio[c] = 3 * abs(six_volumes) / twice_area / np.linalg.norm(centre)
    return volume, ratio, inverted


def _bowling_games(count):
    games = np.zeros((count, 24), dtype=np.uint8)
    at = np.zeros(count, dtype=int)
    for _ in range(12):
        first = rng.binomial(PINS, 0.85, count)
        games[np.arange(count), at] = first
        games[np.arange(count), at + 1] = rng.binomial(PINS - first, 0.6)
        at += np.where(first == PINS, 1, 2)
    return games


def _shuffled_mesh(side):
    ids = rng.permutation(side * side).reshape(side, side)
    a = np.r_[ids[1:].ravel(), ids[:, 1:].ravel(), ids[1:, 1:].ravel()]
    b = np.r_[ids[:-1].ravel(), ids[:, :-1].ravel(), ids[:-1, :-1].ravel()]
    source, target = np.r_[a, b], np.r_[b, a]
    return np.r_[0, np.bincount(source).cumsum()], target[np.argsort(source, kind="stable")]


_close = 100 * np.exp(rng.normal(0, 0.002, 100_000).cumsum())
_alleles = rng.binomial(2, rng.uniform(0.02, 0.5, (900, 1, 1)), (900, 150, 4))
_calls = np.where(rng.random(_alleles.shape) < 0.08, 1, np.array([0, 2, 3])[_alleles])
_y, _x = np.mgrid[:200, :240]
_instants = np.arange(240_000) / 4.003
_sent = rng.choice([-1, 1], 60_001) + 1j * rng.choice([-1, 1], 60_001)
_eased = 0.5 - 0.5 * np.cos(np.pi * (_instants % 1))
_radio = _sent[_instants.astype(int)] * (1 - _eased) + _sent[_instants.astype(int) + 1] * _eased
_blobs = rng.uniform(0.2, 0.8, (15, 8))[rng.integers(0, 15, 600)]
_core = rng.integers(0, 900, (900, 4))
_scene = rng.uniform([-3, -3, 4], [3, 3, 12], (600, 3))
_moved = _scene + np.array([1.0, 0.0, 0.2])
_mid = 40 * np.exp(rng.normal(0, 0.01, (1000, 200)).cumsum(axis=0))
_mid[rng.random(_mid.shape) < 0.02] = np.nan
_sites = np.indices((3, 3, 2)).reshape(3, -1).T * 2.6
_boards = np.tile(np.arange(61), (100, 1))
_jumping = (rng.random(_boards.shape) < 0.15) & (_boards % 3 != 0)
_methylated = rng.random((400, 40, 10)) < rng.random((400, 1, 1))
_tetrahedra = rng.normal(np.eye(4, 3), 0.12, (6000, 4, 3)) + rng.uniform(0, 20, (6000, 1, 3))

LOOPS = {
    bowling_league: (_bowling_games(30_000), rng.integers(0, 400, 30_000), 400),
    scatter_elves: (np.where(rng.random((36, 36)) < 0.5, 35, 46).astype(np.uint8), 20),
    directional_movement: (
        _close * rng.uniform(1, 1.003, 100_000),
        _close * rng.uniform(0.997, 1, 100_000),
        _close,
    ),
    hardy_weinberg_filter: ((_calls << np.arange(0, 8, 2)).sum(axis=2).astype(np.uint8),),
    area_opening: (rng.normal(120 + 60 * np.sin(_y / 11) * np.cos(_x / 17), 9).astype("u1"), 40),
    blood_cell_cycles: (np.linspace(6.0, 12.0, 31), 800.0, 0.1),
    cuthill_mckee_order: _shuffled_mesh(130),
    gardner_symbol_clock: (_radio + rng.normal(0, 0.05, (240_000, 2)) @ [1, 1j], 4),
    merge_tile_rectangles: (
        (
            rng.integers(0, 4, (40, 40)).repeat(5, 0).repeat(6, 1) * (rng.random((200, 240)) > 0.02)
        ).astype(np.uint8),
    ),
    competing_risk_incidence: (
        np.ceil(rng.exponential(600, 60_000)).astype(np.int32),
        rng.choice(4, 60_000, p=[0.4, 0.3, 0.2, 0.1]).astype(np.int8),
        rng.integers(0, 2, 60_000),
        3,
    ),
    fuzzy_resonance_clusters: (rng.normal(_blobs, 0.04).clip(0, 1), 0.84),
    refine_automaton: (
        (np.tile(_core, (10, 1)) + 900 * rng.integers(0, 10, (9000, 4))).astype(np.int32),
        np.tile(rng.random(900) < 0.3, 10),
    ),
}
ARRAYS = {
    oversample_minority: (
        rng.normal(size=(400, 12)),
        rng.integers(0, 5, (400, 6)),
        rng.random((400, 6)),
    ),
    epipolar_support: (
        rng.normal(0, 0.01, (300, 3)),
        rng.normal([1.0, 0.0, 0.2], 0.03, (300, 3)),
        _scene / _scene[:, 2:],
        rng.normal(_moved / _moved[:, 2:], [0.002, 0.002, 0.0]),
        0.005,
    ),
    high_low_spreads: (
        _mid * rng.uniform(1.002, 1.02, _mid.shape),
        _mid * rng.uniform(0.98, 0.998, _mid.shape),
    ),
    weno_zonal_tendency: (
        np.sin(_x * np.pi / 40 + _y / 30) + (np.hypot(_y - 100, _x - 120) < 60),
        20 * np.cos(np.arange(200) / 25),
        50.0,
        np.zeros((200, 240)),
    ),
    coulomb_spectra: (
        rng.choice([0, 1, 6, 7, 8], (400, 18), p=[0.2, 0.4, 0.25, 0.05, 0.1]).astype(np.uint8),
        rng.normal(_sites, 0.25, (400, 18, 3)),
    ),
    snakes_and_ladders_turns: (np.where(_jumping, 3 * rng.integers(0, 20, (100, 61)), _boards),),
    methylation_disorder: (
        np.where(rng.random((400, 40, 10)) < 0.2, -1, _methylated).astype("i1"),
    ),
    tetrahedron_quality: (
        _tetrahedra.reshape(-1, 3),
        rng.permuted(np.arange(24_000, dtype=np.int32).reshape(-1, 4), axis=1),
    ),
}
