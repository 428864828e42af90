"""Programs of both kinds from trading screens, puzzles, genomes, clinics, meshes and networks."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(3001)

EMPTY, ROUND_ROCK, CUBE_ROCK = ord("."), ord("O"), ord("#")
MOVES = ((0, 0), (0, 1), (1, 0), (0, -1), (-1, 0))
G = 9.81
SLOTS = 4
MAX_KICKS = 200
# The amino acid of each codon, with the bases in the order T, C, A, G.
GENETIC_CODE = np.frombuffer(
    b"FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG", dtype=np.uint8
)


def ewm_1d(values, span=20, min_periods=1):
    alpha = 2.0 / (span + 1)
    out = np.full_like(values, np.nan)
    level = values[0]
    for i in range(values.shape[0]):
        level = alpha * values[i] + (1 - alpha) * level
        if i + 1 >= min_periods:
            out[i] = level
    return out


def squeeze_releases(high, low, close, length=20, n_std=2.0, n_ranges=1.5):
    """The bars at which Bollinger bands leave a Keltner channel, and how long they were inside."""
    middle = ewm_1d(close, span=length, min_periods=length)
    reach = n_ranges * ewm_1d(high - low, length)
    signal = np.zeros(close.shape[0], dtype=np.int8)
    durations = []
    bars_inside = 0
    for i in range(close.shape[0]):
        if np.isnan(middle[i]):
            continue
        window = close[i - length + 1 : i + 1]
        mean, spread = np.mean(window), n_std * np.std(window)
        if mean + spread < middle[i] + reach[i] and mean - spread > middle[i] - reach[i]:
            bars_inside += 1
        elif bars_inside:
            signal[i] = np.sign(close[i] - mean)
            durations.append(bars_inside)
            bars_inside = 0
    return signal, np.array(durations)


def session_value_areas(ticks, sizes, session_starts, out, share=0.7):
    """The busiest price of each session, and the range around it that holds most of the volume."""
    for s in range(len(session_starts) - 1):
        a, b = session_starts[s], session_starts[s + 1]
        floor = ticks[a:b].min()
        profile = np.zeros(ticks[a:b].max() - floor + 1, np.int64)
        for k in range(a, b):
            profile[ticks[k] - floor] += sizes[k]
        control = lo = hi = profile.argmax()
        covered = profile[control]
        goal = share * profile.sum()
        while covered < goal:
            above = profile[hi + 1 : hi + 3].sum() if hi + 1 < profile.size else -1
            below = profile[max(lo - 2, 0) : lo].sum() if lo > 0 else -1
            if above >= below:
                covered += above
                hi = min(hi + 2, profile.size - 1)
            else:
                covered += below
                lo = max(lo - 2, 0)
        out[s, 0] = floor + lo
        out[s, 1] = floor + control
        out[s, 2] = floor + hi
    return out


def roll_north(grid):
    rows, cols = grid.shape
    for c in range(cols):
        free = 0
        for r in range(rows):
            if grid[r, c] == CUBE_ROCK:
                free = r + 1
            elif grid[r, c] == ROUND_ROCK:
                grid[r, c] = EMPTY
                grid[free, c] = ROUND_ROCK
                free += 1


def spin_rock_platform(platform, cycles):
    """The load of rolling rocks after a great many rounds of tilting, found from their period."""
    grid = platform.copy()
    first_seen = dict()
    loads = []
    for cycle in range(cycles):
        roll_north(grid)
        roll_north(grid.T)
        roll_north(grid[::-1])
        roll_north(grid.T[::-1])
        rs, cs = np.nonzero(grid == ROUND_ROCK)
        load = int((len(grid) - rs).sum())
        state = (load, int(cs.sum()), int((rs * rs * cs).sum()))
        if state in first_seen:
            start = first_seen[state]
            period = cycle - start
            return loads[start + (cycles - 1 - start) % period], period
        first_seen[state] = cycle
        loads.append(load)
    return loads[-1], 0


def walk_valley(valley, start, goal, minute):
    h, w = valley.shape
    frontier = {start}
    while minute < 5000:
        minute += 1
        reached = {start}
        for y, x in frontier:
            for dy, dx in MOVES:
                ny, nx = y + dy, x + dx
                if (ny, nx) == goal:
                    return minute
                if ny < 0 or ny >= h or nx < 0 or nx >= w:
                    continue
                if (
                    valley[ny, (nx - minute) % w] != 1
                    and valley[ny, (nx + minute) % w] != 2
                    and valley[(ny - minute) % h, nx] != 3
                    and valley[(ny + minute) % h, nx] != 4
                ):
                    reached.add((ny, nx))
        frontier = reached
    return -1


def dodge_blizzards(valley, entrance, way_out):
    """The minutes it takes to cross a valley of moving storms, return, and cross it again."""
    there = walk_valley(valley, entrance, way_out, 0)
    back = walk_valley(valley, way_out, entrance, there)
    return there, back, walk_valley(valley, entrance, way_out, back)


def widest_channel(pixels):
    channel, extent = 0, -1
    for ch in range(3):
        span = int(pixels[:, ch].max()) - int(pixels[:, ch].min())
        if span > extent:
            channel, extent = ch, span
    return channel, extent


def median_cut_palette(rgb, n_colours=16):
    """A palette from halving the widest box of colours again and again, and each pixel's entry."""
    pixels = rgb.reshape(-1, 3)
    boxes = [np.arange(len(pixels))]
    shapes = [widest_channel(pixels)]
    while len(boxes) < n_colours:
        pick = 0
        for b in range(1, len(boxes)):
            if shapes[b][1] > shapes[pick][1]:
                pick = b
        channel, _ = shapes[pick]
        members = boxes[pick]
        order = np.argsort(pixels[members, channel], kind="mergesort")
        half = len(members) // 2
        darker, lighter = members[order[:half]], members[order[half:]]
        boxes[pick], shapes[pick] = darker, widest_channel(pixels[darker])
        boxes.append(lighter)
        shapes.append(widest_channel(pixels[lighter]))
    palette = np.zeros((n_colours, 3), np.uint8)
    indexed = np.empty(len(pixels), np.uint8)
    for b, members in enumerate(boxes):
        palette[b] = pixels[members].astype(np.int64).sum(axis=0) // len(members)
        indexed[members] = b
    return palette, indexed.reshape(rgb.shape[:2])


def codon_at(seq, pos):
    index = 0
    for base in seq[pos : pos + 3]:
        if base > 3:
            return -1
        index = index * 4 + int(base)
    return index


def codon_adaptation(genome, genes, highly_expressed):
    """How closely each gene keeps to the codons that highly expressed genes prefer."""
    usage = np.full(64, 0.5)
    for begin, end in genes[highly_expressed]:
        for pos in range(begin, end - 2, 3):
            codon = codon_at(genome, pos)
            if codon != -1:
                usage[codon] += 1
    weights = np.empty(64)
    for codon in range(64):
        synonyms = np.equal(GENETIC_CODE, GENETIC_CODE[codon])
        weights[codon] = usage[codon] / usage[synonyms].max()
    index = np.zeros(len(genes))
    for g, (begin, end) in enumerate(genes):
        log_sum, n = 0.0, 0
        for pos in range(begin, end - 2, 3):
            codon = codon_at(genome, pos)
            if codon == -1 or GENETIC_CODE[codon] in (42, 77, 87):  # stop, Met, Trp
                continue
            log_sum += math.log(weights[codon])
            n += 1
        index[g] = math.exp(log_sum / n) if n else np.nan
    return index, weights


def in_circumcircle(a, b, c, p):
    ax, ay = a[0] - p[0], a[1] - p[1]
    bx, by = b[0] - p[0], b[1] - p[1]
    cx, cy = c[0] - p[0], c[1] - p[1]
    det = (ax**2 + ay**2) * (bx * cy - cx * by)
    det -= (bx**2 + by**2) * (ax * cy - cx * ay)
    det += (cx**2 + cy**2) * (ax * by - bx * ay)
    return det > 0.0


def bowyer_watson(points):
    """The Delaunay triangles of points in the unit square, inserted one at a time."""
    n = len(points)
    pts = np.vstack((points, np.array([[-20.0, -20.0], [40.0, -20.0], [0.5, 40.0]])))
    triangles = [(n, n + 1, n + 2)]
    for i in range(n):
        edges = []
        survivors = []
        for tri in triangles:
            a, b, c = tri
            if in_circumcircle(pts[a], pts[b], pts[c], pts[i]):
                edges.extend([(a, b), (b, c), (c, a)])
            else:
                survivors.append(tri)
        for u, v in edges:
            if (v, u) not in edges:
                survivors.append((u, v, i))
        triangles = survivors
    inner = [tri for tri in triangles if max(tri) < n]
    return np.array(sorted(inner))


def cart_pole_rates(state, force, cart_mass=1.0, pole_mass=0.1, half_length=0.5):
    _, speed, theta, omega = state
    total = cart_mass + pole_mass
    sin_t, cos_t = np.sin(theta), np.cos(theta)
    push = (force + pole_mass * half_length * omega**2 * sin_t) / total
    alpha = (G * sin_t - cos_t * push) / (half_length * (4 / 3 - pole_mass * cos_t**2 / total))
    return np.array([speed, push - pole_mass * half_length * alpha * cos_t / total, omega, alpha])


def balance_cart_poles(gains, start, gusts, dt=0.02):
    """How long each linear controller keeps a pole upright on a cart, and at what cost."""
    survived = np.zeros(len(gains), dtype=np.int32)
    cost = np.zeros(len(gains))
    for n, gain in enumerate(gains):
        state = start.copy()
        for gust in gusts:
            force = max(-10.0, min(10.0, (gain * state).sum()))
            k1 = cart_pole_rates(state, force + gust)
            k2 = cart_pole_rates(state + dt * k1, force + gust)
            state += 0.5 * dt * (k1 + k2)
            if abs(state[0]) > 2.4 or abs(state[2]) > math.radians(12):
                break
            survived[n] += 1
            cost[n] += dt * (state[2] ** 2 + 0.001 * force**2)
    return survived, cost


def fingerprint_and_bucket(key, mask):
    h = (int(key) * 0x2C1B3C6D) & 0xFFFFFFFF
    h ^= h >> 15
    h = (h * 0x297A2D39) & 0xFFFFFFFF
    return (h >> 24) or 1, (h >> 4) & mask


def drop_in_bucket(table, bucket, mark):
    for slot in range(SLOTS):
        if table[bucket, slot] == 0:
            table[bucket, slot] = mark
            return True
    return False


def cuckoo_filter_hits(keys, queries, log2_buckets):
    """Which queries a cuckoo filter claims to hold, and how many keys it found no room for."""
    mask = (1 << log2_buckets) - 1
    table = np.zeros((mask + 1, SLOTS), dtype=np.uint8)
    rejected = 0
    for key in keys:
        mark, bucket = fingerprint_and_bucket(key, mask)
        if drop_in_bucket(table, bucket, mark):
            continue
        for kick in range(MAX_KICKS):
            bucket ^= (mark * 40503) & mask
            if drop_in_bucket(table, bucket, mark):
                break
            victim = (kick + mark) % SLOTS
            table[bucket, victim], mark = mark, int(table[bucket, victim])
        else:
            rejected += 1
    hits = np.zeros(queries.size, dtype=np.bool_)
    for q in range(queries.size):
        mark, bucket = fingerprint_and_bucket(queries[q], mask)
        hits[q] = mark in table[bucket] or mark in table[bucket ^ (mark * 40503) & mask]
    return hits, rejected


def median_polish(table, max_iter=10, eps=1e-4):
    """A table with gaps split into a common value, effects of rows and columns, and residuals."""
    if table.ndim != 2 or table.size == 0:
        raise ValueError("the table must have rows and columns")
    z = table.copy()
    nr, nc = z.shape
    row_effect, col_effect = np.zeros(nr), np.zeros(nc)
    overall = 0.0
    previous = np.inf
    for _ in range(max_iter):
        for i in range(nr):
            m = np.nanmedian(z[i, :])
            z[i, :] -= m
            row_effect[i] += m
        for j in range(nc):
            m = np.nanmedian(z[:, j])
            z[:, j] -= m
            col_effect[j] += m
        row_shift, col_shift = np.median(row_effect), np.median(col_effect)
        row_effect -= row_shift
        col_effect -= col_shift
        overall += row_shift + col_shift
        size = np.nansum(np.abs(z))
        if abs(previous - size) < eps * size:
            break
        previous = size
    return overall, row_effect, col_effect, z


def pace_cardiac_fibre(n_cells, beat_times, t_end, dt, coupling, taus):
    """When each paced beat reaches the far end of a heart fibre, and how long it lasts there."""
    tau_in, tau_out, tau_open, tau_close = taus
    v = np.zeros(n_cells)
    v_new = np.zeros(n_cells)
    gate = np.ones(n_cells)
    arrivals, durations = [], []
    beat = 0
    for it in range(int(t_end / dt)):
        t = it * dt
        if beat + 1 < len(beat_times) and t >= beat_times[beat + 1]:
            beat += 1
        pacing = 0.0 <= t - beat_times[beat] < 2.0
        for i in range(n_cells):
            left = v[i - 1] if i > 0 else v[1]
            right = v[i + 1] if i < n_cells - 1 else v[-2]
            current = gate[i] * v[i] ** 2 * (1.0 - v[i]) / tau_in - v[i] / tau_out
            if pacing and i < 4:
                current += 0.2
            v_new[i] = v[i] + dt * (current + coupling * (left - 2.0 * v[i] + right))
            if v[i] < 0.13:
                gate[i] += dt * (1.0 - gate[i]) / tau_open
            else:
                gate[i] -= dt * gate[i] / tau_close
        if (v[-1] - 0.13) * (v_new[-1] - 0.13) < 0.0:
            crossing = t + dt * (0.13 - v[-1]) / (v_new[-1] - v[-1])
            if v_new[-1] > v[-1]:
                arrivals.append(crossing)
            else:
                durations.append(crossing - arrivals[-1])
        v, v_new = v_new, v
    return np.array(arrivals), np.array(durations)


def has_edge(indptr, indices, u, v):
    row = indices[indptr[u] : indptr[u + 1]]
    at = np.searchsorted(row, v)
    return at < row.shape[0] and row[at] == v


def node2vec_walks(indptr, indices, uniforms, p=1.0, q=1.0):
    """A walk from each node of a graph, biased for or against going back and staying close."""
    n_walks, length = uniforms.shape
    walks = -np.ones((n_walks, length), dtype=np.int32)
    for w in range(n_walks):
        prev, node = -1, w % (len(indptr) - 1)
        for step in range(length):
            walks[w, step] = node
            neighbours = indices[indptr[node] : indptr[node + 1]]
            if neighbours.size == 0:
                break
            bias = np.ones(neighbours.size)
            if prev >= 0:
                for k, other in enumerate(neighbours):
                    if other == prev:
                        bias[k] = 1 / p
                    elif not has_edge(indptr, indices, prev, other):
                        bias[k] = 1 / q
            cdf = np.cumsum(bias)
            prev, node = node, neighbours[np.searchsorted(cdf, uniforms[w, step] * cdf[-1])]
    return walks


def rescaled_range(chunk):
    walk = np.cumsum(chunk - np.mean(chunk))
    return np.ptp(walk) / np.std(chunk)


def hurst_exponents(prices, scales):
    """The Hurst exponent of each price series, from the rescaled range of its returns."""
    hurst = np.empty(prices.shape[0])
    design = np.column_stack((np.log(scales), np.ones(len(scales))))
    for i in prange(prices.shape[0]):
        returns = np.diff(np.log(prices[i]))
        log_rs = np.zeros(len(scales))
        for j, size in enumerate(scales):
            starts = range(0, len(returns) - size + 1, size)
            ratios = np.array([rescaled_range(returns[s : s + size]) for s in starts])
            log_rs[j] = np.log(ratios.mean())
        hurst[i] = np.linalg.lstsq(design, log_rs)[0][0]
    return hurst


def mean_shift_modes(X, seeds, bandwidth, max_iter=50):
    """The peak of density that each seed climbs to, and the number of samples around that peak."""
    modes = np.empty_like(seeds)
    support = np.zeros(seeds.shape[0], dtype=np.int64)
    for s in prange(seeds.shape[0]):
        centre = seeds[s].copy()
        for _ in range(max_iter):
            near = X[((X - centre) ** 2).sum(axis=1) < bandwidth**2]
            if near.shape[0] == 0:
                break
            moved_to = near.sum(axis=0) / near.shape[0]
            shift = np.linalg.norm(moved_to - centre)
            centre[:] = moved_to
            support[s] = near.shape[0]
            if shift < 1e-3 * bandwidth:
                break
        modes[s, :] = centre
    return modes, support


def ultrasound_b_mode(iq, element_x, xs, zs, fs, f0, c=1540.0, f_number=1.2):
    """An ultrasound image in decibels, from the delayed and summed echoes of one plane wave."""
    image = np.zeros((zs.size, xs.size))
    for iz in prange(zs.size):
        z = zs[iz]
        for ix in range(xs.size):
            offset = element_x - xs[ix]
            active = np.nonzero(np.abs(offset) < z / (2 * f_number))[0]
            tau = (z + np.sqrt(offset[active] ** 2 + z * z)) / c
            sample = (tau * fs).astype(np.int32)
            frac = tau * fs - sample
            echo = np.empty(active.size, dtype=np.complex128)
            for k, e in enumerate(active):
                echo[k] = iq[e, sample[k]] * (1 - frac[k]) + iq[e, sample[k] + 1] * frac[k]
            taper = np.cos(np.pi * f_number * offset[active] / z) ** 2
            image[iz, ix] = np.abs(np.sum(taper * echo * np.exp(2j * np.pi * f0 * tau)))
    return 20 * np.log10(image / image.max() + 1e-6)


def non_local_means(noisy, out, patch=2, search=3, h=14.0):
    """An image in which each pixel is an average of nearby pixels with similar surroundings."""
    margin = patch + search
    for y in prange(margin, noisy.shape[0] - margin):
        for x in range(margin, noisy.shape[1] - margin):
            here = noisy[y - patch : y + patch + 1, x - patch : x + patch + 1].astype(np.float64)
            weights = np.empty((2 * search + 1, 2 * search + 1))
            for dy in range(-search, search + 1):
                for dx in range(-search, search + 1):
                    top, left = y + dy - patch, x + dx - patch
                    there = noisy[top : top + 2 * patch + 1, left : left + 2 * patch + 1]
                    weights[dy + search, dx + search] = np.mean(np.square(here - there))
            weights = np.exp(-weights / h**2)
            area = noisy[y - search : y + search + 1, x - search : x + search + 1]
            out[y, x] = np.sum(weights * area) / np.sum(weights)
    return out


def allele_frequencies(calls):
    n_called = 2 * (calls >= 0).sum(axis=1)
    return np.maximum(calls, 0).sum(axis=1) / n_called, n_called


def windowed_fst(genotypes, pos, windows, pop_a, pop_b):
    """Hudson's measure of how far two populations differ, in each window of a chromosome."""
    fst = np.full(len(windows), np.nan)
    n_used = 0
    for w in prange(len(windows)):
        lo, hi = np.searchsorted(pos, windows[w])
        if hi - lo < 5:
            continue
        block = genotypes[lo:hi]
        p1, n1 = allele_frequencies(block[:, pop_a])
        p2, n2 = allele_frequencies(block[:, pop_b])
        numerator = (p1 - p2) ** 2 - p1 * (1 - p1) / (n1 - 1) - p2 * (1 - p2) / (n2 - 1)
        denominator = p1 * (1 - p2) + p2 * (1 - p1)
        variable = denominator > 0
        fst[w] = numerator[variable].sum() / denominator[variable].sum()
        n_used += np.count_nonzero(variable)
    return fst, n_used


def input_gradient(x, W1, b1, W2, b2, w3):
    h1 = np.tanh(W1 @ x + b1)
    z2 = W2 @ h1 + b2
    y = 1.0 / (1.0 + np.exp(-np.dot(w3, np.maximum(z2, 0.0))))
    d2 = y * (1.0 - y) * w3 * (z2 > 0.0)
    return y, W1.T @ ((W2.T @ d2) * (1.0 - h1**2))


def integrated_gradients(X, baseline, W1, b1, W2, b2, w3, steps=16):
    """Each feature's share in a small network's output, and what those shares leave unexplained."""
    credit = np.zeros_like(X)
    gap = np.empty(len(X))
    y_base, _ = input_gradient(baseline, W1, b1, W2, b2, w3)
    for i in prange(len(X)):
        delta = X[i] - baseline
        total = np.zeros(X.shape[1])
        for alpha in (np.arange(steps) + 0.5) / steps:
            total += input_gradient(baseline + alpha * delta, W1, b1, W2, b2, w3)[1]
        credit[i] = delta * total / steps
        gap[i] = input_gradient(X[i], W1, b1, W2, b2, w3)[0] - y_base - credit[i].sum()
    return credit, gap


def passing_bablok_lines(reference, candidate):
    """A robust line between two methods of measuring each analyte, with bounds on its slope."""
    n_assays, n = reference.shape
    first, second = np.triu_indices(n, 1)
    half_width = 0.98 * math.sqrt(n * (n - 1) * (2 * n + 5) / 18)
    fits = np.empty((n_assays, 4))
    for a in prange(n_assays):
        x, y = reference[a], candidate[a]
        dx, dy = x[second] - x[first], y[second] - y[first]
        usable = (dx != 0) & (dx != -dy)
        slopes = np.sort(dy[usable] / dx[usable])
        mid = len(slopes) // 2 + np.sum(slopes < -1)
        b = slopes[mid] if len(slopes) % 2 else 0.5 * (slopes[mid - 1] + slopes[mid])
        k = round(half_width)
        fits[a] = np.array([np.median(y - b * x), b, slopes[mid - k], slopes[mid + k]])
    return fits


def warp_with_cage(points, cage, moved_cage):
    """Points that follow a polygon around them as it bends, by mean value coordinates."""
    warped = np.empty_like(points)
    for i in prange(points.shape[0]):
        spokes = cage - points[i]
        r = np.hypot(spokes[:, 0], spokes[:, 1])
        closest = np.argmin(r)
        if r[closest] < 1e-12:
            warped[i] = moved_cage[closest]
            continue
        bearing = np.arctan2(spokes[:, 1], spokes[:, 0])
        half_tan = np.tan(0.5 * (np.roll(bearing, -1) - bearing))
        w = (half_tan + np.roll(half_tan, 1)) / r
        warped[i] = np.dot(w, moved_cage) / w.sum()
    return warped


_close = 200 * np.exp(rng.normal(0, 0.002, 8000).cumsum())
_y, _x = np.mgrid[:170, :200]
_gene_ends = 3 * rng.integers(100, 500, 500).cumsum()
_keys = rng.integers(0, 2**31, 120_000).astype(np.uint32)
_yields = rng.normal(0, 3, (300, 1)) + rng.normal(50, 2, 80) + rng.standard_t(3, (300, 80))
_apart = np.abs(np.arange(600)[:, None] - np.arange(600))
_links = np.triu(rng.random((600, 600)) < np.where(_apart < 8, 0.5, 0.004), 1)
_links |= _links.T
_blobs = rng.normal(rng.uniform(-8, 8, (7, 3))[rng.integers(0, 7, 1500)], 1.0)
_ancestral = rng.beta(0.6, 0.6, (12_000, 1))
_drifted = np.clip(rng.normal(_ancestral, 0.08, (12_000, 2)), 0, 1).repeat(30, axis=1)
_calls = np.where(rng.random((12_000, 60)) < 0.04, -1, rng.binomial(2, _drifted))
_analytes = rng.lognormal(3, 0.6, (80, 50))
_turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_cage = np.c_[np.cos(_turn), np.sin(_turn)] * rng.uniform(1.6, 2.2, (24, 1))

LOOPS = {
    squeeze_releases: (
        _close * (1 + rng.exponential(0.002, 8000)),
        _close * (1 - rng.exponential(0.002, 8000)),
        _close,
    ),
    session_value_areas: (
        (18_000 + rng.integers(-2, 3, 600_000).cumsum()).astype(np.int32),
        rng.geometric(0.1, 600_000).astype(np.int32),
        np.arange(0, 600_001, 2400),
        np.zeros((250, 3), dtype=np.int32),
    ),
    spin_rock_platform: (
        rng.choice([EMPTY, ROUND_ROCK, CUBE_ROCK], (80, 80), p=[0.63, 0.2, 0.17]).astype(np.uint8),
        1_000_000_000,
    ),
    dodge_blizzards: (rng.choice(5, (20, 70)).astype(np.int8), (-1, 0), (20, 69)),
    median_cut_palette: (
        rng.normal(np.dstack([_x, _y, 128 + 90 * np.sin(_x * _y / 2000)]), 9)[::2]
        .clip(0, 255)
        .astype(np.uint8),
    ),
    codon_adaptation: (
        rng.choice(5, _gene_ends[-1], p=[0.2, 0.3, 0.22, 0.278, 0.002]).astype(np.uint8),
        np.c_[np.r_[0, _gene_ends[:-1]], _gene_ends],
        rng.random(500) < 0.1,
    ),
    bowyer_watson: (rng.random((400, 2)),),
    balance_cart_poles: (
        rng.normal([1.0, 2.0, 30.0, 6.0], [1.0, 1.5, 12.0, 2.0], (20, 4)),
        np.array([0.3, 0.0, 0.05, 0.0]),
        rng.normal(0, 1.0, 300),
    ),
    cuckoo_filter_hits: (_keys[:60_000], _keys[40_000:], 14),
    median_polish: (np.where(rng.random((300, 80)) < 0.05, np.nan, _yields),),
    pace_cardiac_fibre: (
        40,
        np.array([1.03, 401.03, 761.03]),
        1150.0,
        0.1,
        1.0,
        (0.3, 6.0, 120.0, 150.0),
    ),
    node2vec_walks: (
        np.r_[0, _links.sum(axis=1).cumsum()].astype(np.int32),
        np.nonzero(_links)[1].astype(np.int32),
        rng.random((600, 25)),
        0.5,
        2.0,
    ),
}
ARRAYS = {
    hurst_exponents: (
        30 * np.exp(rng.normal(0, 0.01, (100, 1025)).cumsum(axis=1)),
        np.array([16, 32, 64, 128, 256]),
    ),
    mean_shift_modes: (_blobs, _blobs[:60].copy(), 2.0),
    ultrasound_b_mode: (
        (rng.normal(size=(64, 400)) + 1j * rng.normal(size=(64, 400))).astype(np.complex64),
        (np.arange(64) - 31.5) * 3e-4,
        np.linspace(-0.008, 0.008, 60),
        np.linspace(0.006, 0.035, 80),
        7.5e6,
        5e6,
    ),
    non_local_means: (
        rng.normal(90 + 70 * ((_x // 12 + _y // 16) % 2), 8)[:56, :56].astype(np.uint8),
        np.zeros((56, 56)),
    ),
    windowed_fst: (
        _calls.astype(np.int8),
        np.sort(rng.choice(3_000_000, 12_000, replace=False)),
        np.arange(0, 3_000_000, 10_000)[:, None] + np.array([0, 20_000]),
        np.arange(30),
        np.arange(30, 60),
    ),
    integrated_gradients: (
        rng.normal(size=(250, 20)),
        np.zeros(20),
        rng.normal(0, 0.25, (32, 20)),
        rng.normal(0, 0.1, 32),
        rng.normal(0, 0.25, (16, 32)),
        rng.normal(0, 0.1, 16),
        rng.normal(0, 0.5, 16),
    ),
    passing_bablok_lines: (_analytes, 0.4 + _analytes * rng.normal(1.04, 0.05, (80, 50))),
    warp_with_cage: (rng.uniform(-1, 1, (4000, 2)), _cage, rng.normal(_cage, 0.2)),
}
