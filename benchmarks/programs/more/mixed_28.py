"""Programs of both kinds from trading desks, puzzles, serial lines, genomes and microscopes."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(2801)

SETUP_BARS = 9
COUNTDOWN_BARS = 13
AIR, ROCK, SAND = 0, 1, 2
MOON = 0.012277471  # its share of the mass of the Earth and the Moon
# The eight neighbours of a pixel, clockwise from the east.
STEP_ROW = np.array([0, 1, 1, 1, 0, -1, -1, -1], dtype=np.int8)
STEP_COL = np.array([1, 1, 0, -1, -1, -1, 0, 1], dtype=np.int8)


def demark_sequential(high, low, close, lag=4):
    """DeMark's setup and countdown at each bar, negative when they point to a purchase."""
    n = close.shape[0]
    setup = np.zeros(n, dtype=np.int8)
    countdown = np.zeros(n, dtype=np.int8)
    support = np.full(n, np.nan)
    run = side = count = 0
    for i in range(lag, n):
        support[i] = support[i - 1]
        if close[i] > close[i - lag]:
            run = run + 1 if 0 < run < SETUP_BARS else 1
        elif close[i] < close[i - lag]:
            run = run - 1 if -SETUP_BARS < run < 0 else -1
        else:
            run = 0
        setup[i] = run
        if abs(run) == SETUP_BARS:
            if run > 0:
                support[i] = np.min(low[i - SETUP_BARS + 1 : i + 1])
            if side != np.sign(run):
                side, count = np.sign(run), 0
        if (side == 1 and close[i] >= high[i - 2]) or (side == -1 and close[i] <= low[i - 2]):
            count += 1
            countdown[i] = side * count
            if count == COUNTDOWN_BARS:
                side = 0
    return setup, countdown, support


def drop_grain(cave, x):
    y = 0
    while y + 1 < cave.shape[0]:
        for dx in (0, -1, 1):
            if cave[y + 1, x + dx] == AIR:
                x += dx
                y += 1
                break
        else:
            return y, x
    return y, x


def pour_sand_into_cave(walls, depth):
    """The grains that come to rest among ledges of rock before the pile blocks its source."""
    source = depth + 1
    cave = np.zeros((depth, 2 * depth + 3), np.uint8)
    for x0, y0, x1, y1 in walls:
        cave[min(y0, y1) : max(y0, y1) + 1, min(x0, x1) : max(x0, x1) + 1] = ROCK
    grains, first_on_floor = 0, -1
    while cave[0, source] == AIR:
        y, x = drop_grain(cave, source)
        cave[y, x] = SAND
        if y == depth - 1 and first_on_floor < 0:
            first_on_floor = grains
        grains += 1
    return first_on_floor, grains, (cave == SAND).sum(axis=1)


def split_digits(number):
    digits, rest = 0, number
    while rest:
        rest //= 10
        digits += 1
    if digits % 2:
        return False, 0, 0
    left, right = divmod(number, 10 ** (digits // 2))
    return True, left, right


def multiplying_stones(stones, blinks, factor=2024):
    """The number of engraved stones after each round in which they change or split in two."""
    counts = dict()
    for stone in stones:
        counts[stone] = 1
    totals = np.zeros(blinks, dtype=np.int64)
    for blink in range(blinks):
        after = {1: 0}
        for stone, n in counts.items():
            if stone == 0:
                after[1] += n
                continue
            even, left, right = split_digits(stone)
            if even:
                after[left] = after.get(left, 0) + n
                after[right] = after.get(right, 0) + n
            else:
                after[stone * factor] = after.get(stone * factor, 0) + n
        counts = after
        for n in counts.values():
            totals[blink] += n
    return totals, len(counts)


def fitch_parsimony(tips, children, weights):
    """The fewest substitutions that a tree needs at each site, and one set of ancestral bases."""
    n_tips, n_sites = tips.shape
    n_nodes = n_tips + children.shape[0]
    sets = np.empty((n_nodes, n_sites), dtype=np.uint8)
    sets[:n_tips] = tips
    changes = np.zeros(n_sites, dtype=np.int32)
    for node in range(n_tips, n_nodes):
        left, right = children[node - n_tips]
        for site in range(n_sites):
            shared = sets[left, site] & sets[right, site]
            if shared:
                sets[node, site] = shared
            else:
                sets[node, site] = sets[left, site] | sets[right, site]
                changes[site] += 1
    for node in range(n_nodes - 1, n_tips - 1, -1):
        for site in range(n_sites):
            base = 1
            while not sets[node, site] & base:
                base <<= 1
            sets[node, site] = base
            for child in children[node - n_tips]:
                if sets[child, site] & base:
                    sets[child, site] = base
    return np.sum(changes * weights), changes, sets[n_tips:]


def snowplough_circuit(streets, n_junctions, depot=0):
    """A round trip that takes each street once, by Hierholzer's method."""
    exits = [[np.int64(x) for x in range(0)] for _ in range(n_junctions)]
    for street in range(len(streets)):
        exits[streets[street, 0]].append(street)
        exits[streets[street, 1]].append(street)
    for options in exits:
        if len(options) % 2 == 1:
            raise ValueError("a junction has an odd number of streets")
    cleared = np.zeros(len(streets), dtype=np.bool_)
    stack = [depot]
    route = []
    while stack:
        here = stack[-1]
        options = exits[here]
        while len(options) > 0 and cleared[options[-1]]:
            options.pop()
        if len(options) == 0:
            route.append(stack.pop())
        else:
            street = options.pop()
            cleared[street] = True
            stack.append(streets[street, 0] + streets[street, 1] - here)
    route.reverse()
    return np.array(route)


def three_body_rates(state, mu=MOON):
    x, y, vx, vy = state
    earth = (1 - mu) / ((x + mu) ** 2 + y**2) ** 1.5
    moon = mu / ((x - 1 + mu) ** 2 + y**2) ** 1.5
    ax = x + 2 * vy - earth * (x + mu) - moon * (x - 1 + mu)
    ay = y - 2 * vx - (earth + moon) * y
    return np.array([vx, vy, ax, ay])


def embedded_step(y, k1, dt, rtol, atol):
    k2 = three_body_rates(y + 0.5 * dt * k1)
    k3 = three_body_rates(y + 0.75 * dt * k2)
    y_new = y + dt * (2 * k1 + 3 * k2 + 4 * k3) / 9
    k4 = three_body_rates(y_new)
    error = dt * (-5 / 72 * k1 + k2 / 12 + k3 / 9 - k4 / 8)
    scale = atol + rtol * np.maximum(np.abs(y), np.abs(y_new))
    return y_new, k4, np.sqrt(np.mean((error / scale) ** 2))


def arenstorf_orbit(y0, t_eval, rtol=1e-8, atol=1e-10):
    """A path between the Earth and the Moon, by Bogacki and Shampine's steps of varying size."""
    out = np.empty((t_eval.size, y0.size))
    y = y0.copy()
    k1 = three_body_rates(y)
    t, h = 0.0, 1e-5
    for i, t_next in enumerate(t_eval):
        while t < t_next:
            last = t + h >= t_next
            dt = t_next - t if last else h
            y_new, k4, norm = embedded_step(y, k1, dt, rtol, atol)
            if norm <= 1.0:
                t = t_next if last else t + dt
                y, k1 = y_new, k4
            h = dt * min(5.0, max(0.2, 0.9 * (norm + 1e-12) ** (-1 / 3)))
        out[i, :] = y
    return out


def majority_bit(line, centre):
    return int(line[centre - 1]) + int(line[centre]) + int(line[centre + 1]) >= 2


def receive_serial_bytes(line, samples_per_bit, even_parity=True):
    """The bytes on a sampled serial line, and the counts of parity and framing errors."""
    received = np.empty(int(len(line) / samples_per_bit) // 10, np.uint8)
    count = parity_errors = framing_errors = 0
    pos = 1
    end = len(line) - int(12 * samples_per_bit)
    while pos < end:
        if line[pos] or not line[pos - 1]:
            pos += 1
            continue
        if majority_bit(line, pos + int(samples_per_bit / 2)):  # a glitch, and no start bit
            pos += 1
            continue
        value, odd = 0, False
        for bit in range(9):
            if majority_bit(line, pos + int((bit + 1.5) * samples_per_bit)):
                value |= 1 << bit
                odd = not odd
        pos += int(10.5 * samples_per_bit)
        if not majority_bit(line, pos):
            framing_errors += 1
        elif odd == even_parity:
            parity_errors += 1
        else:
            received[count] = value & 0xFF
            count += 1
    return received[:count], parity_errors, framing_errors


def outline_codes(labels, row, col):
    label = labels[row, col]
    codes = []
    r, c, heading = row, col, 7
    while True:
        found = False
        for turn in range(8):
            d = (heading + 6 + turn) % 8
            if labels[r + int(STEP_ROW[d]), c + int(STEP_COL[d])] == label:
                found = True
                break
        if not found or (r == row and c == col and len(codes) > 0 and d == codes[0]):
            return codes
        codes.append(d)
        r += int(STEP_ROW[d])
        c += int(STEP_COL[d])
        heading = d


def freeman_outlines(labels, n_labels):
    """The perimeter of each labelled cell and the turns of its outline, from its chain code."""
    perimeter = np.zeros(n_labels + 1)
    turns = np.zeros((n_labels + 1, 8), dtype=np.uint16)
    done = np.zeros(n_labels + 1, dtype=np.bool_)
    done[0] = True
    for (row, col), label in np.ndenumerate(labels):
        if done[label]:
            continue
        done[label] = True
        codes = outline_codes(labels, row, col)
        for k, code in enumerate(codes):
            perimeter[label] += math.sqrt(2.0) if code & 1 else 1.0
            turns[label, (code - codes[k - 1]) % 8] += 1
    return perimeter[1:], turns[1:]


def circle_on_diameter(a, b):
    return (a[0] + b[0]) / 2, (a[1] + b[1]) / 2, math.hypot(a[0] - b[0], a[1] - b[1]) / 2


def circle_through(a, b, c):
    bx, by = b[0] - a[0], b[1] - a[1]
    cx, cy = c[0] - a[0], c[1] - a[1]
    d = 2.0 * (bx * cy - by * cx)
    b2, c2 = bx * bx + by * by, cx * cx + cy * cy
    ux, uy = (cy * b2 - by * c2) / d, (bx * c2 - cx * b2) / d
    return a[0] + ux, a[1] + uy, math.hypot(ux, uy)


def circle_holds(circle, p, eps=1e-9):
    x, y, radius = circle
    return math.hypot(p[0] - x, p[1] - y) <= radius + eps


def smallest_enclosing_circles(points, offsets):
    """The centre and radius of the smallest circle around each group of points."""
    result = np.empty((len(offsets) - 1, 3))
    for g in range(len(offsets) - 1):
        pts = points[offsets[g] : offsets[g + 1]]
        circle = (pts[0, 0], pts[0, 1], 0.0)
        for i in range(1, len(pts)):
            if circle_holds(circle, pts[i]):
                continue
            circle = (pts[i, 0], pts[i, 1], 0.0)
            for j in range(i):
                if circle_holds(circle, pts[j]):
                    continue
                circle = circle_on_diameter(pts[i], pts[j])
                for k in range(j):
                    if not circle_holds(circle, pts[k], eps=1e-10):
                        circle = circle_through(pts[i], pts[j], pts[k])
        result[g] = circle
    return result


def parabolic_height(q, n, i, d):
    above = (n[i] - n[i - 1] + d) * (q[i + 1] - q[i]) / (n[i + 1] - n[i])
    below = (n[i + 1] - n[i] - d) * (q[i] - q[i - 1]) / (n[i] - n[i - 1])
    return q[i] + d * (above + below) / (n[i + 1] - n[i - 1])


def five_marker_quantile(latencies, p=0.95, report_every=500):
    """A running quantile of a stream from five markers, by Jain and Chlamtac's method."""
    assert 0.0 < p < 1.0
    q = np.sort(latencies[:5])
    n = np.arange(5)
    increments = np.array([0.0, p / 2, p, (1 + p) / 2, 1.0])
    reports = []
    for seen, x in enumerate(latencies[5:], 5):
        q[0] = min(q[0], x)
        q[4] = max(q[4], x)
        cell = 1
        while cell < 4 and x >= q[cell]:
            cell += 1
        for i in range(cell, 5):
            n[i] += 1
        for i in (1, 2, 3):
            lag = seen * increments[i] - n[i]
            if (lag >= 1 and n[i + 1] - n[i] > 1) or (lag <= -1 and n[i - 1] - n[i] < -1):
                d = 1 if lag > 0 else -1
                height = parabolic_height(q, n, i, d)
                if not q[i - 1] < height < q[i + 1]:
                    height = q[i] + d * (q[i + d] - q[i]) / (n[i + d] - n[i])
                q[i] = height
                n[i] += d
        if seen % report_every == 0:
            reports.append(q[2])
    return np.asarray(reports), q


def add_card(total, soft, card):
    total += card
    if card == 1 and total <= 11:
        return total + 10, True
    if total > 21 and soft:
        return total - 10, False
    return total, soft


def blackjack_bankroll(shoes, stand_on, tags, cut=60, max_bet=8):
    """What a player who counts cards wins from each shoe, and the hands won, tied and lost."""
    winnings = np.zeros(len(shoes))
    won = tied = lost = 0
    for s, shoe in enumerate(shoes):
        pos = count = 0
        while pos < len(shoe) - cut:
            first = pos
            bet = max(1, min(max_bet, count * 52 // (len(shoe) - pos)))
            up = int(shoe[pos])
            pos += 1
            player, soft = 0, False
            while player < stand_on[int(soft), up]:
                player, soft = add_card(player, soft, int(shoe[pos]))
                pos += 1
            natural = player == 21 and pos - first == 3
            dealer, soft = add_card(0, False, up)
            while player <= 21 and (dealer < 17 or (dealer == 17 and soft)):
                dealer, soft = add_card(dealer, soft, int(shoe[pos]))
                pos += 1
            if player > 21 or player < dealer <= 21:
                winnings[s] -= bet
                lost += 1
            elif player == dealer:
                tied += 1
            else:
                winnings[s] += 1.5 * bet if natural else bet
                won += 1
            for card in shoe[first:pos]:
                count += tags[card]
    return winnings, won, tied, lost


def hopfield_recall(patterns, probes, max_sweeps=20):
    """The pattern in which a Hopfield network settles from each noisy probe, and its energy."""
    N = patterns.shape[1]
    W = np.zeros((N, N), dtype=np.int32)
    for xi in patterns:
        for i in range(N):
            for j in range(i):
                W[i, j] += xi[i] * xi[j]
    W = W + W.T
    states = probes.copy()
    energy = np.zeros(len(probes))
    for m in range(len(states)):
        s = states[m]
        changed, sweep = True, 0
        while changed and sweep < max_sweeps:
            changed = False
            E = 0.0
            for i in range(N):
                h = 0
                for j in range(N):
                    h += W[i, j] * s[j]
                if h * s[i] < 0:
                    s[i] = -s[i]
                    changed = True
                E -= 0.5 * h * s[i]
            energy[m] = E / N
            sweep += 1
    return states, energy


def separate_stains(tiles, stains, background=240.0):
    """The share of each slide tile that is tissue, and the mean and 99th centile of each stain."""
    unmix = np.linalg.inv(stains)
    features = np.zeros((tiles.shape[0], 5))
    for t in prange(tiles.shape[0]):
        rgb = tiles[t].reshape(-1, 3).astype(np.float64)
        density = -np.log((rgb + 1.0) / background)
        tissue = density.sum(axis=1) > 0.45
        if tissue.sum() < 10:
            continue
        amounts = density[tissue] @ unmix
        features[t, 0] = tissue.mean()
        for s in range(2):
            features[t, 1 + s] = amounts[:, s].mean()
            features[t, 3 + s] = np.percentile(amounts[:, s], 99)
    return features


def kuramoto_onset(omega, theta0, couplings, dt, n_steps):
    """How far Kuramoto's oscillators fall into step at each strength of coupling."""
    order = np.zeros(len(couplings))
    locked = np.zeros(len(couplings), dtype=np.int64)
    for k in prange(len(couplings)):
        theta = theta0.copy()
        history = np.empty(n_steps)
        for step in range(n_steps):
            z = np.mean(np.exp(1j * theta))
            history[step] = np.abs(z)
            theta += dt * (omega + couplings[k] * np.abs(z) * np.sin(np.angle(z) - theta))
        order[k] = history[n_steps // 2 :].mean()
        locked[k] = np.count_nonzero(np.abs(omega) < couplings[k] * order[k])
    return order, locked


def linkage_scores(genotypes, positions, window):
    """For each variant, the summed squared correlation with those near it on the chromosome."""
    n_variants = genotypes.shape[0]
    score = np.ones(n_variants)
    best_tag = np.full(n_variants, -1, dtype=np.int32)
    for i in prange(n_variants):
        lo = np.searchsorted(positions, positions[i] - window)
        hi = np.searchsorted(positions, positions[i] + window)
        best = 0.2
        for j in range(lo, hi):
            if j == i:
                continue
            called = (genotypes[i] >= 0) & (genotypes[j] >= 0)
            a = genotypes[i][called].astype(np.float64)
            b = genotypes[j][called].astype(np.float64)
            if a.std() == 0 or b.std() == 0:
                continue
            r2 = np.mean((a - a.mean()) * (b - b.mean())) ** 2 / (a.var() * b.var())
            score[i] += r2 - (1 - r2) / (a.size - 2)
            if r2 > best + 1e-9:
                best = r2
                best_tag[i] = j
    return score, best_tag


def fit_pupil_ellipses(edges):
    """The centre and half axes of the conic that best fits the edge of a pupil in each frame."""
    n_frames = len(edges)
    centres = np.empty((n_frames, 2))
    half_axes = np.empty((n_frames, 2))
    for f in prange(n_frames):
        x0, y0 = edges[f, :, 0].mean(), edges[f, :, 1].mean()
        x = edges[f, :, 0] - x0
        y = edges[f, :, 1] - y0
        design = np.column_stack((x * x, x * y, y * y, x, y))
        a, b, c, d, e = np.linalg.solve(design.T @ design, design.sum(axis=0))
        form = np.array([[a, b / 2], [b / 2, c]])
        centre = np.linalg.solve(form, np.array([-d / 2, -e / 2]))
        level = 1.0 + centre @ form @ centre
        centres[f, 0] = centre[0] + x0
        centres[f, 1] = centre[1] + y0
        half_axes[f] = np.sqrt(level / np.linalg.eigvalsh(form))
    return centres, half_axes


def model_free_variances(strikes, calls, puts, rate, years):
    """The volatility that each chain of option quotes implies, as a variance swap is priced."""
    n = calls.shape[0]
    volatility = np.empty(n)
    for t in prange(n):
        growth = math.exp(rate * years[t])
        gap = calls[t] - puts[t]
        nearest = np.argmin(np.abs(gap))
        forward = strikes[nearest] + growth * gap[nearest]
        pivot = strikes[strikes <= forward][-1]
        quote = np.where(strikes < pivot, puts[t], calls[t])
        quote[strikes == pivot] = 0.5 * (calls[t] + puts[t])[strikes == pivot]
        live = quote > 0.05
        k, q = strikes[live], quote[live]
        width = np.empty_like(k)
        width[1:-1] = (k[2:] - k[:-2]) / 2
        width[0], width[-1] = k[1] - k[0], k[-1] - k[-2]
        variance = 2 * growth * np.sum(width * q / k**2) - (forward / pivot - 1) ** 2
        volatility[t] = 100 * np.sqrt(variance / years[t])
    return volatility


def moveout_semblance(gather, offsets, velocities, dt, half_window=5):
    """How well the traces of a seismic gather line up at each time and trial velocity."""
    n_traces, n_samples = gather.shape
    times = np.arange(n_samples) * dt
    box = np.ones(2 * half_window + 1)
    panel = np.zeros((n_samples, velocities.size))
    for v in prange(velocities.size):
        stack = np.zeros(n_samples)
        power = np.zeros(n_samples)
        for k in range(n_traces):
            arrival = np.sqrt(times**2 + (offsets[k] / velocities[v]) ** 2)
            flat = np.interp(arrival, times, gather[k])
            flat[arrival > 1.5 * times] = 0.0
            stack += flat
            power += flat * flat
        top = np.convolve(stack**2, box)[half_window:-half_window]
        bottom = np.convolve(power, box)[half_window:-half_window]
        panel[:, v] = top / (n_traces * bottom + 1e-6)
    return panel


def locally_linear_weights(X, n_neighbors=10, reg=1e-3):
    """The weights that rebuild each sample from its neighbours, and the error that is left."""
    n = X.shape[0]
    indices = np.empty((n, n_neighbors), dtype=np.int64)
    W = np.empty((n, n_neighbors))
    error = 0.0
    for i in prange(n):
        d2 = ((X - X[i]) ** 2).sum(axis=1)
        near = np.argsort(d2)[1 : n_neighbors + 1]
        Z = X[near] - X[i]
        C = Z @ Z.T
        C += reg * np.trace(C) * np.eye(n_neighbors)
        w = np.linalg.solve(C, np.ones(n_neighbors))
        w /= w.sum()
        indices[i] = near
        W[i] = w
        error += np.sum((w @ Z) ** 2)
    return indices, W, error


def box_cox(x, power):
    if abs(power) < 1e-8:
        return np.log(x)
    return (x**power - 1.0) / power


def box_cox_columns(table, powers):
    """Each column of a table with gaps, after the power that makes it most nearly normal."""
    out = np.empty_like(table)
    chosen = np.empty(table.shape[1])
    for j in prange(table.shape[1]):
        column = table[:, j]
        x = column[~np.isnan(column)]
        log_sum = np.log(x).sum()
        likelihood = np.array(
            [(p - 1) * log_sum - 0.5 * len(x) * np.log(np.var(box_cox(x, p))) for p in powers]
        )
        chosen[j] = powers[likelihood.argmax()]
        y = box_cox(column, chosen[j])
        out[:, j] = (y - np.nanmean(y)) / np.nanstd(y)
    return out, chosen


_close = 100 * np.exp(rng.normal(0, 0.002, 100_000).cumsum())
_corners = np.c_[rng.integers(20, 190, 70), rng.integers(12, 100, 70)]
_ledges = np.c_[
    _corners, _corners + rng.integers(2, 9, (70, 1)) * rng.permutation([[1, 0], [0, 1]] * 35)
]
_bases = np.where(
    rng.random((64, 2500)) < 0.15, rng.integers(0, 4, (64, 2500)), rng.integers(0, 4, 2500)
)
_walk = rng.integers(0, 8000, 50_000)
_payload = rng.integers(0, 2, (24_000, 8))
_frames = np.c_[np.zeros(24_000), _payload, _payload.sum(axis=1) % 2, np.ones((24_000, 3))]
_line = _frames.ravel()[(np.arange(2_600_000) / 8.68).astype(int)].astype(np.uint8)
_y, _x = np.mgrid[:600, :600]
_cell = _y // 24 * 25 + _x // 24
_spoke = (_x % 24 - 11.5) + 1j * (_y % 24 - 11.5)
_rim = rng.uniform(5, 9, 625)[_cell] + 1.5 * np.sin(3 * np.angle(_spoke) + _cell)
_offsets = np.r_[0, rng.integers(20, 200, 250).cumsum()]
_shoe = np.minimum(np.arange(312) % 13 + 1, 10).astype(np.int8)
_memories = rng.choice(np.int8([-1, 1]), (10, 128))
_stains = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
_dyes = rng.gamma(1.0, [0.3, 0.2, 0.02], (120, 32, 32, 3))
_haplotypes = (rng.random((2, 500, 200)) < 0.06).cumsum(axis=1) + rng.integers(0, 2, (2, 1, 200))
_around = rng.uniform(0, 2 * np.pi, (1500, 48))
_pupils = rng.uniform(8, 14, (1500, 1)) * np.cos(_around) + 7j * np.sin(_around)
_pupils = _pupils * np.exp(1j * rng.uniform(0, np.pi, (1500, 1))) + 60 + 40j
_strikes = np.arange(50.0, 150.0, 0.5)
_forwards, _spreads = rng.uniform(90, 110, (3000, 1)), rng.uniform(2, 6, (3000, 1))
_calls = _spreads * np.logaddexp(0, (_forwards - _strikes) / _spreads)
_receivers = np.linspace(100, 2000, 24)
_echoes = np.hypot(np.c_[[0.6, 1.1, 1.6]], _receivers / np.c_[[1800, 2300, 2900]])
_roll = rng.uniform(5, 14, 500)

LOOPS = {
    demark_sequential: (
        _close * rng.uniform(1, 1.002, 100_000),
        _close * rng.uniform(0.998, 1, 100_000),
        _close,
    ),
    pour_sand_into_cave: (_ledges, 110),
    multiplying_stones: (np.array([4, 71, 903, 5218, 66019, 380457, 2710944, 0]), 60),
    fitch_parsimony: (
        (1 << _bases).astype(np.uint8),
        np.arange(126).reshape(63, 2),
        rng.integers(1, 5, 2500),
    ),
    snowplough_circuit: (np.c_[_walk, np.roll(_walk, 1)], 8000),
    arenstorf_orbit: (np.array([0.994, 0.0, 0.0, -2.0015851]), np.linspace(0.2, 12.0, 60)),
    receive_serial_bytes: (_line ^ (rng.random(_line.size) < 0.004), 8.68),
    freeman_outlines: (np.where(abs(_spoke) < _rim, _cell + 1, 0).astype(np.uint16), 625),
    smallest_enclosing_circles: (rng.normal(0, 30, (_offsets[-1], 2)), _offsets),
    five_marker_quantile: (rng.lognormal(3, 0.6, 80_000),),
    blackjack_bankroll: (
        rng.permuted(np.tile(_shoe, (1200, 1)), axis=1),
        np.array([[17, 17, 13, 13, 12, 12, 12, 17, 17, 17, 17], [19] * 2 + [18] * 7 + [19] * 2]),
        np.array([0, -1, 1, 1, 1, 1, 1, 0, 0, 0, -1]),
    ),
    hopfield_recall: (
        _memories,
        _memories[rng.integers(0, 10, 99)] * rng.choice(np.int8([-1, 1]), (99, 128), p=[0.2, 0.8]),
    ),
}
ARRAYS = {
    separate_stains: ((239 * np.exp(-_dyes @ _stains)).astype(np.uint8), _stains),
    kuramoto_onset: (
        rng.normal(0, 1, 128),
        rng.uniform(-np.pi, np.pi, 128),
        np.linspace(0.2, 4, 16),
        0.05,
        120,
    ),
    linkage_scores: (
        np.where(rng.random((500, 200)) < 0.03, -1, (_haplotypes % 2).sum(axis=0)).astype(np.int8),
        rng.integers(100, 3000, 500).cumsum(),
        8000,
    ),
    fit_pupil_ellipses: (rng.normal(np.stack([_pupils.real, _pupils.imag], axis=2), 0.2),),
    model_free_variances: (
        _strikes,
        _calls,
        _calls - (_forwards - _strikes),
        0.02,
        rng.uniform(0.05, 0.3, 3000),
    ),
    moveout_semblance: (
        rng.normal(np.sinc((np.arange(500) * 0.004 - _echoes[..., None]) * 50).sum(axis=0), 0.1),
        _receivers,
        np.linspace(1500, 3500, 20),
        0.004,
    ),
    locally_linear_weights: (
        np.c_[_roll * np.cos(_roll), rng.uniform(0, 20, 500), _roll * np.sin(_roll)],
    ),
    box_cox_columns: (
        np.where(
            rng.random((400, 48)) < 0.05, np.nan, rng.gamma(rng.uniform(1, 9, 48), 2, (400, 48))
        ),
        np.linspace(-1, 2, 25),
    ),
}
