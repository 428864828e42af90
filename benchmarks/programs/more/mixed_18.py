"""Programs of both kinds from puzzles, trading, genomics, rivers, chemistry and statistics."""

import heapq
import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(1801)

MOD = 998244353
G = 9.81
CIGAR_MATCH, CIGAR_INS, CIGAR_DEL, CIGAR_SKIP, CIGAR_SOFT = range(5)
TWO_PI = 2 * math.pi


def cover_column(c, L, R, U, D, C, size):
    R[L[c]] = R[c]
    L[R[c]] = L[c]
    i = D[c]
    while i != c:
        j = R[i]
        while j != i:
            D[U[j]] = D[j]
            U[D[j]] = U[j]
            size[C[j]] -= 1
            j = R[j]
        i = D[i]


def uncover_column(c, L, R, U, D, C, size):
    i = U[c]
    while i != c:
        j = L[i]
        while j != i:
            size[C[j]] += 1
            D[U[j]] = U[D[j]] = j
            j = L[j]
        i = U[i]
    R[L[c]] = L[R[c]] = c


def count_covers(L, R, U, D, C, size):
    if R[0] == 0:
        return 1
    c = j = R[0]
    while j != 0:
        if size[j] < size[c]:
            c = j
        j = R[j]
    total = 0
    cover_column(c, L, R, U, D, C, size)
    r = D[c]
    while r != c:
        j = R[r]
        while j != r:
            cover_column(C[j], L, R, U, D, C, size)
            j = R[j]
        total += count_covers(L, R, U, D, C, size)
        j = L[r]
        while j != r:
            uncover_column(C[j], L, R, U, D, C, size)
            j = L[j]
        r = D[r]
    uncover_column(c, L, R, U, D, C, size)
    return total


def skolem_sequences(n):
    """The number of Skolem sequences of order n, as an exact cover by dancing links."""
    rows = [(k, n + p, n + p + k) for k in range(1, n + 1) for p in range(1, 2 * n - k + 1)]
    columns = 3 * n
    nodes = columns + 1 + 3 * len(rows)
    L, R = np.arange(nodes) - 1, np.arange(nodes) + 1
    U, D, C = np.arange(nodes), np.arange(nodes), np.arange(nodes)
    L[0], R[columns] = columns, 0
    size = np.zeros(columns + 1, np.int64)
    x = columns + 1
    for row in rows:
        L[x], R[x + 2] = x + 2, x
        for c in row:
            C[x], U[x], D[x] = c, U[c], c
            D[U[c]] = x
            U[c] = x
            size[c] += 1
            x += 1
    return count_covers(L, R, U, D, C, size)


def sow(board, player, pit):
    store = 7 * player + 6
    seeds = board[pit]
    board[pit] = 0
    while seeds:
        pit = (pit + 1) % 14
        if pit == (store + 7) % 14:
            continue
        board[pit] += 1
        seeds -= 1
    if pit == store:
        return player
    if pit // 7 == player and board[pit] == 1 and board[12 - pit] > 0:
        board[store] += board[12 - pit] + 1
        board[pit] = board[12 - pit] = 0
    return 1 - player


def kalah_openings(games, seed):
    """Wins, draws and losses of each first move of Kalah when both sides go on at random."""
    np.random.seed(seed)
    table = np.zeros((6, 3), dtype=np.int32)
    for first in range(6):
        for _ in range(games):
            board = np.full(14, 4, dtype=np.int8)
            board[6] = board[13] = 0
            player = sow(board, 0, first)
            while board[:6].any() and board[7:13].any():
                legal = [p for p in range(7 * player, 7 * player + 6) if board[p] > 0]
                player = sow(board, player, legal[int(np.random.random() * len(legal))])
            lead = board[:7].sum() - board[7:].sum()
            table[first, 1 - np.sign(lead)] += 1
    return table


def mo_range_pairs(A, left, right):
    """Pairs of equal values in each range, with the queries sorted into blocks as Mo does."""
    N, Q = len(A), len(left)
    B = max(1, int(N / Q**0.5))
    block = left // B
    order = np.argsort(block * (N + 1) + np.where(block & 1, N - right, right))
    cnt = np.zeros(A.max() + 1, np.int64)
    ans = np.empty(Q, np.int64)
    lo = hi = now = 0
    for q in order:
        while lo > left[q]:
            lo -= 1
            now += cnt[A[lo]]
            cnt[A[lo]] += 1
        while hi < right[q]:
            now += cnt[A[hi]]
            cnt[A[hi]] += 1
            hi += 1
        while lo < left[q]:
            cnt[A[lo]] -= 1
            now -= cnt[A[lo]]
            lo += 1
        while hi > right[q]:
            hi -= 1
            cnt[A[hi]] -= 1
            now -= cnt[A[hi]]
        ans[q] = now
    return ans


def modular_inverse(a):
    b, u, v = MOD, 1, 0
    while b:
        t = a // b
        a, b = b, a - t * b
        u, v = v, u - t * v
    return u % MOD


def berlekamp_massey(S, extra):
    """The shortest linear recurrence of a sequence modulo a prime, and its next terms."""
    n = S.size
    C = np.zeros(n + 1, np.int64)
    C[0] = 1
    B = C.copy()
    L, m, b = 0, 0, 1
    for i in range(n):
        m += 1
        d = 0
        for j in range(L + 1):
            d = (d + C[j] * S[i - j]) % MOD
        if d == 0:
            continue
        T = C.copy()
        coef = d * modular_inverse(b) % MOD
        C[m:] -= coef * B[:-m]
        C %= MOD
        if i >= 2 * L:
            L, B, b, m = i + 1 - L, T, d, 0
    rec = -C[1 : L + 1] % MOD
    terms = np.concatenate((S, np.zeros(extra, np.int64)))
    for i in range(n, n + extra):
        terms[i] = (terms[i - L : i][::-1] * rec % MOD).sum() % MOD
    return rec, terms[n:]


def channel_middle(high, low, period):
    out = np.full_like(high, np.nan)
    for i in range(period - 1, len(high)):
        out[i] = (np.max(high[i - period + 1 : i + 1]) + np.min(low[i - period + 1 : i + 1])) / 2
    return out


def ichimoku_cloud(high, low, close, short=9, medium=26, long=52):
    """The two spans of the Ichimoku cloud, and the position that trades breaks out of it."""
    n = len(close)
    tenkan = channel_middle(high, low, short)
    kijun = channel_middle(high, low, medium)
    span_a = np.full(n, np.nan)
    span_b = np.full(n, np.nan)
    span_a[medium:] = ((tenkan + kijun) / 2)[:-medium]
    span_b[medium:] = channel_middle(high, low, long)[:-medium]
    position = np.zeros(n, dtype=np.int8)
    for i in range(1, n):
        if np.isnan(span_a[i]) or np.isnan(span_b[i]):
            continue
        if close[i] > max(span_a[i], span_b[i]) and tenkan[i] > kijun[i]:
            position[i] = 1
        elif close[i] < min(span_a[i], span_b[i]) and tenkan[i] < kijun[i]:
            position[i] = -1
        elif (close[i] - kijun[i]) * position[i - 1] > 0:
            position[i] = position[i - 1]
    return span_a, span_b, position


def cigar_pileup(reference, starts, cigars, offsets, bases, quals, min_quality):
    """Base counts at each site from aligned reads, and the sites that differ from the reference."""
    counts = np.zeros((len(reference), 6), dtype=np.uint32)
    for read, start in enumerate(starts):
        ref_pos, read_pos = start, 0
        for packed in cigars[offsets[read] : offsets[read + 1]]:
            op, length = int(packed & 0xF), int(packed >> 4)
            if op == CIGAR_MATCH:
                for k in range(length):
                    if quals[read, read_pos + k] >= min_quality:
                        counts[ref_pos + k, bases[read, read_pos + k]] += 1
            elif op == CIGAR_INS:
                counts[ref_pos, 4] += 1
            elif op == CIGAR_DEL:
                counts[ref_pos : ref_pos + length, 5] += np.uint32(1)
            if op in (CIGAR_MATCH, CIGAR_DEL, CIGAR_SKIP):
                ref_pos += length
            if op in (CIGAR_MATCH, CIGAR_INS, CIGAR_SOFT):
                read_pos += length
    variants = []
    for pos in range(len(reference)):
        depth = counts[pos, :4].sum()
        if depth >= 8 and 4 * counts[pos, reference[pos]] < depth:
            variants.append((pos, np.argmax(counts[pos, :4])))
    return counts, np.array(variants)


def unwrap_interferogram(phase):
    """A phase map unwrapped from its centre, the smoothest pixels first."""
    h, w = phase.shape
    roughness = np.full((h, w), 1e3)
    for y in range(1, h - 1):
        for x in range(1, w - 1):
            total = 0.0
            for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1)):
                second = phase[y - dy, x - dx] - 2 * phase[y, x] + phase[y + dy, x + dx]
                total += ((second + math.pi) % TWO_PI - math.pi) ** 2
            roughness[y, x] = math.sqrt(total)
    out = phase.copy()
    done = np.zeros((h, w), dtype=np.bool_)
    done[h // 2, w // 2] = True
    heap = [(0.0, h // 2, w // 2)]
    while heap:
        _, y, x = heapq.heappop(heap)
        for ny, nx in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if 0 <= ny < h and 0 <= nx < w and not done[ny, nx]:
                out[ny, nx] += TWO_PI * round((out[y, x] - phase[ny, nx]) / TWO_PI)
                done[ny, nx] = True
                heapq.heappush(heap, (roughness[ny, nx], ny, nx))
    return out


def stoer_wagner(weights):
    """The lightest cut of an undirected graph, and the vertices on one side of it."""
    w = weights.copy()
    n = w.shape[0]
    owner = np.arange(n)
    alive = list(range(n))
    best = np.iinfo(np.int64).max
    side = np.zeros(n, dtype=np.bool_)
    while len(alive) > 1:
        key = np.zeros(n, dtype=np.int64)
        added = np.zeros(n, dtype=np.bool_)
        prev = last = -1
        for _ in range(len(alive)):
            pick = -1
            for v in alive:
                if not added[v] and (pick < 0 or key[v] > key[pick]):
                    pick = v
            added[pick] = True
            prev, last = last, pick
            key += w[pick]
        if key[last] < best:
            best = key[last]
            side = owner == last
        w[prev, :] += w[last, :]
        w[:, prev] = w[prev, :]
        w[prev, prev] = 0
        owner[owner == last] = prev
        alive.remove(last)
    return best, side


def section_hydraulics(y, Q, width, side_slope, manning):
    area = (width + side_slope * y) * y
    perimeter = width + 2 * y * math.sqrt(1 + side_slope**2)
    v = Q / area
    friction = (manning * v) ** 2 / (area / perimeter) ** (4 / 3)
    return y + v * v / (2 * G), friction


def backwater_profiles(flows, bed, width, manning, dx, weir_depth):
    """Water levels upstream of a weir by the standard step method, for each discharge."""
    levels = np.empty((flows.size, bed.size))
    for f, Q in enumerate(flows):
        y = weir_depth + (Q / (1.7 * width[0])) ** (2 / 3)
        levels[f, 0] = bed[0] + y
        for i in range(1, bed.size):
            energy, slope = section_hydraulics(y, Q, width[i - 1], 2.0, manning[i - 1])
            target = bed[i - 1] + energy + 0.5 * dx * slope
            for _ in range(20):
                e0, s0 = section_hydraulics(y, Q, width[i], 2.0, manning[i])
                e1, s1 = section_hydraulics(y + 1e-6, Q, width[i], 2.0, manning[i])
                residual = bed[i] + e0 - 0.5 * dx * s0 - target
                step = residual * 1e-6 / (e1 - e0 - 0.5 * dx * (s1 - s0))
                y -= step
                if abs(step) < 1e-9:
                    break
            else:
                raise RuntimeError("the step did not converge")
            levels[f, i] = bed[i] + y
    return levels


def smoluchowski_clusters(n_sizes, source, dt, n_steps):
    """Cluster concentrations under Brownian coagulation with a steady source of monomers."""
    K = np.empty((n_sizes + 1, n_sizes + 1))
    for i in range(1, n_sizes + 1):
        for j in range(1, i + 1):
            ri, rj = i ** (1.0 / 3.0), j ** (1.0 / 3.0)
            K[i, j] = K[j, i] = (ri + rj) * (1 / ri + 1 / rj)
    c = np.zeros(n_sizes + 1)
    c[1] = 1.0
    new = np.zeros_like(c)
    moments = np.zeros((n_steps, 3))
    for t in range(n_steps):
        for k in range(1, n_sizes + 1):
            gain = source if k == 1 else 0.0
            for i in range(1, k):
                gain += 0.5 * K[i, k - i] * c[i] * c[k - i]
            loss = 0.0
            for j in range(1, n_sizes + 1):
                loss += K[k, j] * c[j]
            new[k] = (c[k] + dt * gain) / (1.0 + dt * loss)
            for p in range(3):
                moments[t, p] += k**p * new[k]
        c, new = new, c
    return c[1:], moments


def medcouples(samples):
    """The medcouple of each sample, and its outliers by the boxplot adjusted for skew."""
    mc = np.empty(len(samples))
    outliers = np.zeros(len(samples), dtype=np.int64)
    for s in range(len(samples)):
        x = np.sort(samples[s])
        z = x - np.median(x)
        lower, upper = z[z < 0], z[z > 0]
        h = np.empty(lower.size * upper.size)
        k = 0
        for a in upper:
            for b in lower:
                h[k] = (a + b) / (a - b)
                k += 1
        mc[s] = np.median(h)
        q1, q3 = np.percentile(x, 25), np.percentile(x, 75)
        down, up = (-4, 3) if mc[s] >= 0 else (-3, 4)
        low = q1 - 1.5 * math.exp(down * mc[s]) * (q3 - q1)
        high = q3 + 1.5 * math.exp(up * mc[s]) * (q3 - q1)
        for value in x:
            outliers[s] += not low <= value <= high
    return mc, outliers


def affinity_propagation(points, preference, damping, iterations):
    """The exemplar of each point, from messages of responsibility and availability."""
    n = points.shape[0]
    S = np.empty((n, n))
    for i in range(n):
        for k in range(n):
            S[i, k] = preference if i == k else -np.sum((points[i] - points[k]) ** 2)
    R = np.zeros((n, n))
    A = np.zeros((n, n))
    for _ in range(iterations):
        for i in range(n):
            first = second = -np.inf
            where = 0
            for k in range(n):
                v = A[i, k] + S[i, k]
                if v > first:
                    first, second, where = v, first, k
                elif v > second:
                    second = v
            for k in range(n):
                rival = second if k == where else first
                R[i, k] = damping * R[i, k] + (1 - damping) * (S[i, k] - rival)
        for k in range(n):
            support = 0.0
            for i in range(n):
                if i != k:
                    support += max(0.0, R[i, k])
            for i in range(n):
                a = support if i == k else min(0.0, R[k, k] + support - max(0.0, R[i, k]))
                A[i, k] = damping * A[i, k] + (1 - damping) * a
    return np.argmax(A + R, axis=1), np.diag(A) + np.diag(R)


def huckel_rings(hopping, site_energy, kT):
    """The gap, pi energy and site charges of disordered conjugated rings in Hückel theory."""
    n_rings, n = hopping.shape
    gap = np.empty(n_rings)
    energy = np.empty(n_rings)
    charge = np.empty((n_rings, n))
    for m in prange(n_rings):
        H = np.diag(site_energy[m])
        for i in range(n):
            H[i, (i + 1) % n] = H[(i + 1) % n, i] = hopping[m, i]
        levels, orbitals = np.linalg.eigh(H)
        homo, lumo = levels[n // 2 - 1], levels[n // 2]
        occupation = 2.0 / (1.0 + np.exp((levels - 0.5 * (homo + lumo)) / kT))
        gap[m] = lumo - homo
        energy[m] = np.dot(occupation, levels)
        charge[m] = 1.0 - np.sum(orbitals**2 * occupation, axis=1)
    return gap, energy, charge


def truss_designs(nodes, bars, areas, loads, free, young):
    """The mass, largest deflection and bar stresses of each choice of sections for a truss."""
    ndof = 2 * len(nodes)
    span = nodes[bars[:, 1]] - nodes[bars[:, 0]]
    length = np.hypot(span[:, 0], span[:, 1])
    mass = np.zeros(len(areas))
    deflection = np.zeros(len(areas))
    stress = np.zeros(areas.shape)
    for d in prange(len(areas)):
        K = np.zeros((ndof, ndof))
        for e in range(len(bars)):
            i, j = 2 * bars[e, 0], 2 * bars[e, 1]
            k = young * areas[d, e] / length[e] ** 3 * np.outer(span[e], span[e])
            K[i : i + 2, i : i + 2] += k
            K[j : j + 2, j : j + 2] += k
            K[i : i + 2, j : j + 2] -= k
            K[j : j + 2, i : i + 2] -= k
        u = np.zeros(ndof)
        u[free] = np.linalg.solve(K[free][:, free], loads[free])
        moved = u.reshape(-1, 2)
        stretch = ((moved[bars[:, 1]] - moved[bars[:, 0]]) * span).sum(axis=1)
        stress[d] = young * stretch / length**2 / 1e6
        deflection[d] = np.abs(moved[:, 1]).max()
        mass[d] = 7850.0 * np.sum(areas[d] * length)
    return mass, deflection, stress


def brinson_attribution(weights, returns, bench_weights, bench_returns):
    """Allocation, selection and interaction by sector, linked over periods as Carino does."""
    n_funds, n_periods, n_sectors = weights.shape
    bench = (bench_weights * bench_returns).sum(axis=1)
    bench_total = np.prod(1 + bench) - 1
    effects = np.zeros((n_funds, 3, n_sectors))
    for f in prange(n_funds):
        fund = (weights[f] * returns[f]).sum(axis=1)
        total = np.prod(1 + fund) - 1
        k = (np.log1p(fund) - np.log1p(bench)) / (fund - bench)
        k /= (np.log1p(total) - np.log1p(bench_total)) / (total - bench_total)
        active = weights[f] - bench_weights
        excess = returns[f] - bench_returns
        effects[f, 0] = k @ (active * (bench_returns - bench.reshape(n_periods, 1)))
        effects[f, 1] = k @ (bench_weights * excess)
        effects[f, 2] = k @ (active * excess)
    return effects


def double_centred(x):
    d = np.abs(x[:, None] - x[None, :])
    means = d.sum(axis=0) / len(x)
    return d - means[None, :] - means[:, None] + d.mean()


def distance_correlations(X, y):
    """The distance correlation of each feature with the target."""
    B = double_centred(y)
    var_y = np.mean(B * B)
    scores = np.empty(X.shape[1])
    for j in prange(X.shape[1]):
        A = double_centred(X[:, j])
        scores[j] = np.sqrt(np.mean(A * B) / np.sqrt(np.mean(A * A) * var_y))
    return scores


def abba_baba(frequency, trios, outgroup, n_blocks):
    """Patterson's D for each trio of populations, with its Z score by block jackknife."""
    D = np.zeros(len(trios))
    Z = np.zeros(len(trios))
    for t in prange(len(trios)):
        p1, p2, p3 = frequency[trios[t, 0]], frequency[trios[t, 1]], frequency[trios[t, 2]]
        p4 = frequency[outgroup]
        called = ~np.isnan(p1 + p2 + p3 + p4)
        abba = np.where(called, (1 - p1) * p2 * p3 * (1 - p4), 0.0)
        baba = np.where(called, p1 * (1 - p2) * p3 * (1 - p4), 0.0)
        top = (abba - baba).reshape(n_blocks, -1).sum(axis=1)
        bottom = (abba + baba).reshape(n_blocks, -1).sum(axis=1)
        left_out = (top.sum() - top) / (bottom.sum() - bottom)
        D[t] = top.sum() / bottom.sum()
        Z[t] = D[t] / (left_out.std() * np.sqrt(n_blocks - 1))
    return D, Z


def spectral_kurtosis_flags(voltage, block):
    """Spectral kurtosis of radio channels in blocks, and their power without interference."""
    n_chan, n_time = voltage.shape
    n_blocks = n_time // block
    sk = np.empty((n_chan, n_blocks), dtype=np.float32)
    clean = np.zeros(n_chan)
    flagged = 0
    limit = 3 * np.sqrt(4.0 / block)
    for c in prange(n_chan):
        power = np.abs(voltage[c]) ** 2
        s1 = np.empty(n_blocks)
        for b in range(n_blocks):
            chunk = power[b * block : (b + 1) * block]
            s1[b] = chunk.sum()
            sk[c, b] = (block + 1) / (block - 1) * (block * np.sum(chunk**2) / s1[b] ** 2 - 1)
        good = np.abs(sk[c] - 1) < limit
        flagged += n_blocks - np.count_nonzero(good)
        if good.any():
            clean[c] = 10 * np.log10(s1[good].mean() / block)
    return sk, clean, flagged


def squash(s):
    squared = np.sum(s * s, axis=1)
    return s * np.expand_dims(np.sqrt(squared) / (1 + squared), 1)


def route_capsules(u, W, rounds):
    """The lengths of the output capsules of a batch, after routing by agreement."""
    batch, n_in, _ = u.shape
    _, n_out, dim, dim_in = W.shape
    lengths = np.empty((batch, n_out))
    for b in prange(batch):
        votes = np.empty((n_in, n_out, dim))
        for i in range(n_in):
            votes[i] = (W[i].reshape(n_out * dim, dim_in) @ u[b, i]).reshape(n_out, dim)
        logits = np.zeros((n_in, n_out))
        v = np.zeros((n_out, dim))
        for _ in range(rounds):
            e = np.exp(logits)
            coupling = e / e.sum(axis=1).reshape(n_in, 1)
            v = squash((coupling.reshape(n_in, n_out, 1) * votes).sum(axis=0))
            logits = logits + (votes * v.reshape(1, n_out, dim)).sum(axis=2)
        for j in range(n_out):
            lengths[b, j] = np.linalg.norm(v[j])
    return lengths


def pitch_control(position, velocity, attacking, xs, ys, reaction, top_speed):
    """The chance that the attacking team gets first to each point of a football pitch."""
    control = np.empty((len(position), len(ys), len(xs)))
    for frame in prange(len(position)):
        start = position[frame] + reaction * velocity[frame]
        for iy, y in enumerate(ys):
            for ix, x in enumerate(xs):
                arrival = reaction + np.hypot(start[:, 0] - x, start[:, 1] - y) / top_speed
                lead = arrival[~attacking].min() - arrival[attacking].min()
                control[frame, iy, ix] = 1 / (1 + np.exp(-np.pi / np.sqrt(3.0) / 0.45 * lead))
    return control


def _aligned_reads(sites, count):
    reference = rng.integers(0, 4, sites).astype(np.uint8)
    genome = np.where(rng.random(sites) < 0.01, (reference + 1) % 4, reference)
    shapes = [
        [(100, CIGAR_MATCH)],
        [(8, CIGAR_SOFT), (92, CIGAR_MATCH)],
        [(40, CIGAR_MATCH), (3, CIGAR_INS), (57, CIGAR_MATCH)],
        [(65, CIGAR_MATCH), (5, CIGAR_DEL), (35, CIGAR_MATCH)],
        [(30, CIGAR_MATCH), (150, CIGAR_SKIP), (70, CIGAR_MATCH)],
    ]
    starts = np.sort(rng.integers(0, sites - 300, count))
    bases = rng.integers(0, 4, (count, 100)).astype(np.uint8)
    cigars, offsets = [], [0]
    for read, shape in enumerate(rng.choice(5, count, p=[0.6, 0.1, 0.1, 0.1, 0.1])):
        site, at = starts[read], 0
        for length, op in shapes[shape]:
            cigars.append(length << 4 | op)
            if op == CIGAR_MATCH:
                bases[read, at : at + length] = genome[site : site + length]
            site += length * (op not in (CIGAR_INS, CIGAR_SOFT))
            at += length * (op not in (CIGAR_DEL, CIGAR_SKIP))
        offsets.append(len(cigars))
    quals = rng.integers(15, 42, bases.shape).astype(np.uint8)
    return reference, starts, np.array(cigars, np.uint32), np.array(offsets), bases, quals


_ends = np.sort(rng.integers(0, 20001, (2, 6000)), axis=0)
_close = 100 * np.exp(np.cumsum(rng.normal(0, 0.002, 30000)))
_y, _x = np.mgrid[-1:1:140j, -1:1:160j]
_fringes = rng.normal(30 * np.exp(-3 * (_x**2 + _y**2)) + 12 * _x, 0.15)
_links = np.triu(rng.integers(1, 20, (180, 180)) * (rng.random((180, 180)) < 0.1), 1)
_joints = np.array([(2.0 * (i // 2), 2.0 * (i % 2)) for i in range(18)])
_bars = np.array([(i, i + step) for step in (1, 2) for i in range(18 - step)])
_alleles = np.clip(rng.normal(rng.beta(0.6, 0.9, 5000), 0.1, (9, 5000)), 0, 1)
_voltage = rng.normal(size=(96, 4096)) + 1j * rng.normal(size=(96, 4096))

LOOPS = {
    skolem_sequences: (9,),
    kalah_openings: (250, 7),
    mo_range_pairs: (rng.integers(0, 500, 20000), _ends[0], _ends[1]),
    berlekamp_massey: (rng.integers(0, MOD, 900), 300),
    ichimoku_cloud: (
        _close * rng.uniform(1, 1.002, 30000),
        _close * rng.uniform(0.998, 1, 30000),
        _close,
        9,
        26,
        52,
    ),
    cigar_pileup: (*_aligned_reads(15000, 4500), 20),
    unwrap_interferogram: (np.angle(np.exp(1j * _fringes)),),
    stoer_wagner: (_links + _links.T,),
    backwater_profiles: (
        np.linspace(20, 200, 30),
        np.cumsum(rng.uniform(0.01, 0.05, 400)),
        rng.uniform(22, 28, 400),
        rng.uniform(0.028, 0.04, 400),
        50.0,
        2.5,
    ),
    smoluchowski_clusters: (120, 0.05, 0.02, 130),
    medcouples: (rng.lognormal(0, rng.uniform(0.1, 0.8, (40, 1)), (40, 200)),),
    affinity_propagation: (
        rng.normal(np.repeat(rng.uniform(-8, 8, (6, 3)), 15, axis=0), 0.8),
        -60.0,
        0.7,
        60,
    ),
}
ARRAYS = {
    huckel_rings: (rng.normal(-2.5, 0.15, (200, 18)), rng.normal(0, 0.3, (200, 18)), 0.1),
    truss_designs: (
        _joints,
        _bars,
        rng.uniform(5e-4, 4e-3, (200, len(_bars))),
        np.tile([500.0, -2e4], 18),
        np.setdiff1d(np.arange(36), [0, 1, 33]),
        2.1e11,
    ),
    brinson_attribution: (
        rng.dirichlet(np.full(11, 4.0), (250, 120)),
        rng.normal(0.007, 0.04, (250, 120, 11)),
        rng.dirichlet(np.full(11, 20.0), 120),
        rng.normal(0.006, 0.04, (120, 11)),
    ),
    distance_correlations: (rng.normal(size=(150, 60)), rng.gamma(2.0, size=150)),
    abba_baba: (
        np.where(rng.random(_alleles.shape) < 0.02, np.nan, _alleles),
        np.array([(a, b, c) for a in range(8) for b in range(a) for c in range(8) if a != c != b]),
        8,
        50,
    ),
    spectral_kurtosis_flags: (_voltage * np.where(rng.random(_voltage.shape) < 0.001, 6, 1), 128),
    route_capsules: (rng.normal(0, 0.5, (24, 72, 8)), rng.normal(0, 0.3, (72, 10, 16, 8)), 3),
    pitch_control: (
        rng.uniform((-50, -32), (50, 32), (16, 22, 2)),
        rng.normal(0, 2, (16, 22, 2)),
        np.arange(22) < 11,
        np.linspace(-52.5, 52.5, 32),
        np.linspace(-34, 34, 21),
        0.7,
        5.0,
    ),
}
