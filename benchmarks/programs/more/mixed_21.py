"""Programs of both kinds from planets, qubits, robots, buildings, shops, grids and spectra."""

import heapq
import math
from collections import namedtuple

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(2101)

EMPTY, BLACK, WHITE = 0, 1, 2
HADAMARD, PHASE, CNOT = 0, 1, 2
House = namedtuple("House", "r_out r_mass c_air c_mass window capacity")
Network = namedtuple("Network", ["source", "target", "reactance", "limit"])


def transit_search(time, flux, periods, durations, n_bins=120, flux_err=None):
    """The box least squares power of a light curve at each period, and the depth of the dip."""
    weight = np.ones_like(flux) if flux_err is None else 1.0 / flux_err**2
    weight = weight / weight.sum()
    signal = weight * (flux - np.sum(weight * flux))
    power = np.zeros(len(periods))
    depth = np.zeros(len(periods))
    binned_w = np.empty(n_bins)
    binned_s = np.empty(n_bins)
    for p, period in enumerate(periods):
        binned_w.fill(0.0)
        binned_s.fill(0.0)
        for i in range(time.size):
            b = int(time[i] / period % 1.0 * n_bins)
            binned_w[b] += weight[i]
            binned_s[b] += signal[i]
        for duration in durations:
            width = max(1, math.ceil(duration / period * n_bins))
            r, s = binned_w[:width].sum(), binned_s[:width].sum()
            for b in range(n_bins):
                if s < 0 and 1e-9 < r < 0.5:
                    residue = s * s / (r * (1 - r))
                    if residue > power[p]:
                        power[p] = residue
                        depth[p] = -s / (r * (1 - r))
                r += binned_w[(b + width) % n_bins] - binned_w[b]
                s += binned_s[(b + width) % n_bins] - binned_s[b]
    return np.sqrt(power), depth, periods[np.argmax(power)]


def binary_rank(matrix):
    m = matrix.copy()
    rank = 0
    for col in range(m.shape[1]):
        pivot = -1
        for row in range(rank, m.shape[0]):
            if m[row, col]:
                pivot = row
                break
        if pivot < 0:
            continue
        if pivot != rank:
            m[rank] ^= m[pivot]
        for row in range(rank + 1, m.shape[0]):
            if m[row, col]:
                m[row, col:] ^= m[rank, col:]
        rank += 1
    return rank


def clifford_entanglement(n_qubits, gates, every):
    """The entropy of half a register as Clifford gates act on its table of stabilisers."""
    x = np.zeros((n_qubits, n_qubits), dtype=np.uint8)
    z = np.eye(n_qubits, dtype=np.uint8)
    sign = np.zeros(n_qubits, dtype=np.uint8)
    half = n_qubits // 2
    entropy = []
    for step in range(gates.shape[0]):
        kind, a, b = gates[step]
        if kind == HADAMARD:
            for i in range(n_qubits):
                sign[i] ^= x[i, a] & z[i, a]
                x[i, a], z[i, a] = z[i, a], x[i, a]
        elif kind == PHASE:
            for i in range(n_qubits):
                sign[i] ^= x[i, a] & z[i, a]
                z[i, a] ^= x[i, a]
        elif kind == CNOT:
            for i in range(n_qubits):
                sign[i] ^= x[i, a] & z[i, b] & (x[i, b] ^ z[i, a] ^ 1)
                x[i, b] ^= x[i, a]
                z[i, a] ^= z[i, b]
        if (step + 1) % every == 0:
            block = np.concatenate((x[:, :half], z[:, :half]), axis=1)
            entropy.append(binary_rank(block) - half)
    return np.array(entropy), sign


def mod_2pi(angle):
    return angle - 2 * math.pi * math.floor(angle / (2 * math.pi))


def turn_straight_turn(alpha, beta, d, same_side):
    sa, ca, sb, cb = math.sin(alpha), math.cos(alpha), math.sin(beta), math.cos(beta)
    if same_side:
        heading = math.atan2(cb - ca, d + sa - sb)
        straight = math.hypot(cb - ca, d + sa - sb)
        return True, mod_2pi(heading - alpha) + straight + mod_2pi(beta - heading)
    squared = d * d - 2 + 2 * math.cos(alpha - beta) + 2 * d * (sa + sb)
    if squared < 0:
        return False, 0.0
    straight = math.sqrt(squared)
    heading = math.atan2(-ca - cb, d + sa + sb) - math.atan2(-2.0, straight)
    return True, mod_2pi(heading - alpha) + straight + mod_2pi(heading - beta)


def three_turns(alpha, beta, d):
    sa, sb = math.sin(alpha), math.sin(beta)
    cosine = (6 - d * d + 2 * math.cos(alpha - beta) + 2 * d * (sa - sb)) / 8
    if abs(cosine) > 1:
        return None
    middle = 2 * math.pi - math.acos(cosine)
    first = mod_2pi(alpha - math.atan2(math.cos(alpha) - math.cos(beta), d - sa + sb) + middle / 2)
    return first + middle + mod_2pi(alpha - beta - first + middle)


def dubins_lengths(poses, radius=1.0):
    """The shortest forward drive between each two poses of a car with a least turning radius."""
    n = len(poses)
    lengths = np.zeros((n, n))
    for i, (x0, y0, yaw0) in enumerate(poses):
        for j, (x1, y1, yaw1) in enumerate(poses):
            if i == j:
                continue
            d = math.hypot(x1 - x0, y1 - y0) / radius
            bearing = math.atan2(y1 - y0, x1 - x0)
            best = math.inf
            for flip in (1.0, -1.0):
                alpha, beta = flip * (yaw0 - bearing), flip * (yaw1 - bearing)
                for same_side in (True, False):
                    ok, length = turn_straight_turn(alpha, beta, d, same_side)
                    if ok and length < best:
                        best = length
                curved = three_turns(alpha, beta, d)
                if curved is not None:
                    best = min(best, curved)
            lengths[i, j] = best * radius
    return lengths


def heat_pump_fleet(houses, weather, setpoints, control="hysteresis", deadband=0.5, dt=300.0):
    """The electric load of a street of heat pumps, and each home's starts and cold hours."""
    outdoor, sun = weather["temperature"], weather["irradiance"]
    load = np.zeros(len(weather))
    starts = np.zeros(len(houses.r_out), dtype=np.int32)
    discomfort = np.zeros(len(houses.r_out))
    for h in range(len(houses.r_out)):
        air = mass = 19.0
        running = False
        for t in range(len(weather)):
            target = setpoints[h, int(t * dt // 3600) % 24]
            if control == "hysteresis":
                if not running and air < target - deadband:
                    running = True
                    starts[h] += 1
                elif air > target + deadband:
                    running = False
                duty = 1.0 if running else 0.0
            else:
                duty = min(max((target - air) / (2 * deadband) + 0.5, 0.0), 1.0)
            heat = duty * houses.capacity[h]
            stored = (air - mass) / houses.r_mass[h]
            lost = (air - outdoor[t]) / houses.r_out[h]
            air += dt * (heat + houses.window[h] * sun[t] - stored - lost) / houses.c_air[h]
            mass += dt * stored / houses.c_mass[h]
            cop = 0.45 * 318.15 / (45.0 - np.float64(outdoor[t]))
            load[t] += heat / cop
            discomfort[h] += max(target - 1.0 - air, 0.0) * dt / 3600
    return load / 1000, starts, discomfort


def basket_lifts(indptr, items, n_items, min_count=5):
    """Pairs of products that are often bought together, with their counts and lifts."""
    singles = np.zeros(n_items, dtype=np.int64)
    pairs = dict()
    for start, end in zip(indptr[:-1], indptr[1:]):  # noqa: B905, RUF007
        basket = np.unique(items[start:end])
        for k, a in enumerate(basket):
            singles[a] += 1
            for b in basket[k + 1 :]:
                if (a, b) in pairs:
                    pairs[a, b] += 1
                else:
                    pairs[a, b] = 1
    frequent = sorted([key for key, count in pairs.items() if count >= min_count])
    rules = np.empty((len(frequent), 3), dtype=np.int64)
    lift = np.empty(len(frequent))
    for row, (a, b) in enumerate(frequent):
        rules[row, 0] = a
        rules[row, 1] = b
        rules[row, 2] = pairs[a, b]
        lift[row] = pairs[a, b] * (len(indptr) - 1) / (singles[a] * singles[b])
    return rules, lift


def bike_share_days(demand, destination_cdf, ride_minutes, docks, days=1, seed=0):
    """Riders who find no bicycle, or no free dock, at each station of a hire scheme."""
    np.random.seed(seed)
    n = len(docks)
    bikes = docks // 2
    no_bike = np.zeros(n, np.int64)
    no_dock = np.zeros(n, np.int64)
    events = [(np.random.exponential(60.0 / demand[s, 0]), s, False) for s in range(n)]
    heapq.heapify(events)
    trips = 0
    while events:
        now, station, returning = heapq.heappop(events)
        if now > days * 1440:
            break
        if returning:
            if bikes[station] < docks[station]:
                bikes[station] += 1
                trips += 1
            else:
                no_dock[station] += 1
                other = (station + 1) % n
                heapq.heappush(events, (now + ride_minutes[station, other], other, True))
            continue
        wait = np.random.exponential(60.0 / demand[station, int(now / 60) % 24])
        heapq.heappush(events, (now + wait, station, False))
        if bikes[station] == 0:
            no_bike[station] += 1
        else:
            bikes[station] -= 1
            goal = np.searchsorted(destination_cdf[station], np.random.random())
            ride = ride_minutes[station, goal] * np.random.lognormal(0.0, 0.2)
            heapq.heappush(events, (now + ride, goal, True))
    return trips, no_bike, no_dock, bikes


def boys_zero(t):
    if t < 1e-10:
        return 1.0 - t / 3.0
    return 0.5 * math.sqrt(math.pi / t) * math.erf(math.sqrt(t))


def gaussian_product(a, b, ra, rb):
    p = a + b
    r2 = (ra[0] - rb[0]) ** 2 + (ra[1] - rb[1]) ** 2 + (ra[2] - rb[2]) ** 2
    centre = (
        (a * ra[0] + b * rb[0]) / p,
        (a * ra[1] + b * rb[1]) / p,
        (a * ra[2] + b * rb[2]) / p,
    )
    return p, (4 * a * b / math.pi**2) ** 0.75 * math.exp(-a * b / p * r2), centre


def repulsion_integrals(centres, exponents, coefficients):
    """The two-electron integrals of contracted s orbitals, using their eightfold symmetry."""
    n, n_prim = exponents.shape
    eri = np.zeros((n, n, n, n))
    for i in range(n):
        for j in range(i + 1):
            for k in range(i + 1):
                for m in range(j + 1 if k == i else k + 1):
                    value = 0.0
                    for a, b in np.ndindex(n_prim, n_prim):
                        p, kab, rp = gaussian_product(
                            exponents[i, a], exponents[j, b], centres[i], centres[j]
                        )
                        kab *= coefficients[i, a] * coefficients[j, b]
                        for c, d in np.ndindex(n_prim, n_prim):
                            q, kcd, rq = gaussian_product(
                                exponents[k, c], exponents[m, d], centres[k], centres[m]
                            )
                            kcd *= coefficients[k, c] * coefficients[m, d]
                            r2 = 0.0
                            for axis in range(3):
                                r2 += (rp[axis] - rq[axis]) ** 2
                            boys = boys_zero(p * q / (p + q) * r2)
                            value += kab * kcd * boys / (p * q * math.sqrt(p + q))
                    value *= 2 * math.pi**2.5
                    eri[i, j, k, m] = eri[j, i, k, m] = eri[i, j, m, k] = eri[j, i, m, k] = value
                    eri[k, m, i, j] = eri[m, k, i, j] = eri[k, m, j, i] = eri[m, k, j, i] = value
    return eri


def crowd_labels(votes, n_classes, n_iter=12, smoothing=0.5):
    """Dawid and Skene's estimate of true labels and of each annotator's confusion matrix."""
    n_tasks, n_workers = votes.shape
    belief = np.full((n_tasks, n_classes), 0.01)
    for (task, _), label in np.ndenumerate(votes):
        if label >= 0:
            belief[task, label] += 1
    for task in range(n_tasks):
        belief[task] /= belief[task].sum()
    confusion = np.empty((n_workers, n_classes, n_classes))
    for _ in range(n_iter):
        confusion[...] = smoothing
        for task in range(n_tasks):
            for worker in range(n_workers):
                label = votes[task, worker]
                if label != -1:
                    for c in range(n_classes):
                        confusion[worker, c, label] += belief[task, c]
        for worker, c in np.ndindex(n_workers, n_classes):
            confusion[worker, c] /= confusion[worker, c].sum()
        prior = belief.sum(axis=0) / n_tasks
        for task in range(n_tasks):
            belief[task] = prior
            for worker, label in enumerate(votes[task]):
                if label != -1:
                    for c in range(n_classes):
                        belief[task, c] *= confusion[worker, c, label]
            belief[task] /= belief[task].sum()
    return belief, confusion


def stone_group(board, row, col):
    size = board.shape[0]
    colour = board[row, col]
    group = {(row, col)}
    frontier = [(row, col)]
    touches = 0
    while len(frontier) > 0:
        r, c = frontier.pop()
        for dr, dc in ((0, 1), (1, 0), (0, -1), (-1, 0)):
            nr, nc = r + dr, c + dc
            if not (0 <= nr < size and 0 <= nc < size):
                continue
            if board[nr, nc] != colour:
                touches |= 1 << int(board[nr, nc])
            elif (nr, nc) not in group:
                group.add((nr, nc))
                frontier.append((nr, nc))
    return group, touches


def score_go_games(games, size=9, komi=7.5):
    """Black's lead by area and the prisoners after each list of moves; bad moves are passes."""
    lead = np.full(len(games), -komi)
    prisoners = np.zeros((len(games), 2), dtype=np.int16)
    for g, moves in enumerate(games):
        board = np.zeros((size, size), dtype=np.int8)
        for number, move in enumerate(moves):
            player = BLACK if number % 2 == 0 else WHITE
            row, col = divmod(np.int64(move), size)
            if board[row, col] != EMPTY:
                continue
            board[row, col] = player
            for r, c in ((row - 1, col), (row + 1, col), (row, col - 1), (row, col + 1)):
                if 0 <= r < size and 0 <= c < size and board[r, c] == 3 - player:
                    group, touches = stone_group(board, r, c)
                    if not touches & (1 << EMPTY):
                        prisoners[g, player - 1] += len(group)
                        for point in group:
                            board[point] = EMPTY
            if not stone_group(board, row, col)[1] & (1 << EMPTY):
                board[row, col] = EMPTY
        for r in range(size):
            for c in range(size):
                owner = 1 << int(board[r, c])
                if board[r, c] == EMPTY:
                    _, owner = stone_group(board, r, c)
                if owner == 1 << BLACK:
                    lead[g] += 1
                elif owner == 1 << WHITE:
                    lead[g] -= 1
    return lead, prisoners


def hilbert_order(lon, lat, bounds, level=16):
    """The order of points along a Hilbert curve, as a spatial index packs them."""
    west, south, east, north = bounds
    side = (1 << level) - 1
    keys = np.empty(lon.shape[0], dtype=np.uint32)
    for i in range(lon.shape[0]):
        x = int(side * (lon[i] - west) / (east - west))
        y = int(side * (lat[i] - south) / (north - south))
        d = 0
        s = 1 << (level - 1)
        while s > 0:
            rx = 1 if x & s else 0
            ry = 1 if y & s else 0
            d += s * s * ((3 * rx) ^ ry)
            if ry == 0:
                if rx == 1:
                    x, y = side - x, side - y
                x, y = y, x
            s >>= 1
        keys[i] = d
    return np.argsort(keys, kind="mergesort"), keys


def gaze_velocity(position, rate):
    velocity = np.zeros(position.size)
    for i in range(2, position.size - 2):
        velocity[i] = position[i + 2] + position[i + 1] - position[i - 1] - position[i - 2]
    return velocity * rate / 6


def detect_saccades(gaze, rate, factor=6.0, min_samples=4, min_gap=10):
    """Onset, end, peak speed, amplitude and direction of each saccade, after Engbert and Kliegl."""
    x, y = gaze[:, 0], gaze[:, 1]
    vx, vy = gaze_velocity(x, rate), gaze_velocity(y, rate)
    limit_x = factor * np.sqrt(np.nanmedian(vx**2) - np.nanmedian(vx) ** 2)
    limit_y = factor * np.sqrt(np.nanmedian(vy**2) - np.nanmedian(vy) ** 2)
    if limit_x < 1e-10 or limit_y < 1e-10:
        return np.empty((0, 5))
    spans = []
    i, n = 0, len(gaze)
    while i < n:
        onset = i
        while i < n and (vx[i] / limit_x) ** 2 + (vy[i] / limit_y) ** 2 > 1:
            i += 1
        if i - onset >= min_samples:
            if spans and onset - spans[-1][1] < min_gap:
                spans[-1] = (spans[-1][0], i - 1)
            else:
                spans.append((onset, i - 1))
        i += 1
    table = np.empty((len(spans), 5))
    for k, (onset, end) in enumerate(spans):
        dx, dy = x[end] - x[onset], y[end] - y[onset]
        table[k, 0] = onset / rate
        table[k, 1] = end / rate
        table[k, 2] = np.nanmax(np.hypot(vx[onset : end + 1], vy[onset : end + 1]))
        table[k, 3] = np.hypot(dx, dy)
        table[k, 4] = np.degrees(np.arctan2(dy, dx))
    return table


def quantised_depthwise(x, kernel, bias, multiplier, zero_in, zero_out, stride=1, activation=None):
    """A depthwise convolution of 8-bit activations with fixed-point rescaling, padded to size."""
    height, width, channels = x.shape
    kh, kw = kernel.shape[:2]
    assert kernel.shape[2] == channels
    low = -128
    if activation is not None and activation == "relu":
        low = zero_out
    out = np.empty((-(-height // stride), -(-width // stride), channels), dtype=np.int8)
    for oy in range(out.shape[0]):
        for ox in range(out.shape[1]):
            for c in range(channels):
                acc = np.int32(bias[c])
                for ky in range(kh):
                    iy = oy * stride + ky - kh // 2
                    for kx in range(kw):
                        ix = ox * stride + kx - kw // 2
                        if 0 <= iy < height and 0 <= ix < width:
                            acc += (np.int32(x[iy, ix, c]) - zero_in) * np.int32(kernel[ky, kx, c])
                scaled = (np.int64(acc) * multiplier[c] + (1 << 30)) >> 31
                out[oy, ox, c] = max(low, min(127, scaled + zero_out))
    return out


def haldane_hamiltonian(k1, k2, hopping, second, flux, mass):
    phases = np.array([k1, k2 - k1, -k2])
    f = hopping * (1 + np.exp(1j * k1) + np.exp(1j * k2))
    h = np.empty((2, 2), dtype=np.complex128)
    h[0, 0] = mass + 2 * second * np.cos(phases + flux).sum()
    h[1, 1] = -mass + 2 * second * np.cos(phases - flux).sum()
    h[0, 1] = np.conj(f)
    h[1, 0] = f
    return h


def berry_curvature(n, hopping=1.0, second=0.15, flux=1.2, mass=0.2):
    """The Berry flux through each plaquette of Haldane's model, its Chern number and its gap."""
    ks = np.arange(n) * (2 * np.pi / n)
    states = np.empty((n, n, 2), dtype=np.complex128)
    gaps = np.empty((n, n))
    for i in prange(n):
        for j in range(n):
            energy, vectors = np.linalg.eigh(
                haldane_hamiltonian(ks[i], ks[j], hopping, second, flux, mass)
            )
            states[i, j] = vectors[:, 0]
            gaps[i, j] = energy[1] - energy[0]
    curvature = np.empty((n, n))
    for i in prange(n):
        right = np.int64(i + 1) % n
        for j in range(n):
            up = (j + 1) % n
            a, b, c, d = states[i, j], states[right, j], states[right, up], states[i, up]
            curvature[i, j] = np.angle(
                np.vdot(a, b) * np.vdot(b, c) * np.vdot(c, d) * np.vdot(d, a)
            )
    return curvature, curvature.sum() / (2 * np.pi), gaps.min()


def screen_line_outages(net, injections):
    """The worst loading and the count of overloads after each line trips, by DC power flow."""
    n_lines, n_buses = len(net.source), injections.shape[0]
    incidence = np.zeros((n_lines, n_buses))
    for line in range(n_lines):
        incidence[line, net.source[line]] = 1.0
        incidence[line, net.target[line]] = -1.0
    reduced = np.ascontiguousarray(incidence[:, 1:])
    worst = np.empty(n_lines)
    overloads = np.zeros(n_lines, dtype=np.int64)
    insecure = 0
    for out in prange(n_lines):
        susceptance = 1.0 / net.reactance
        susceptance[out] = 0.0
        branch = np.diag(susceptance) @ reduced
        angles = np.linalg.solve(reduced.T @ branch, injections[1:])
        loading = np.abs(branch @ angles).T / net.limit
        worst[out] = loading.max()
        overloads[out] = np.count_nonzero(loading > 1.0)
        if np.any(loading > 1.3):
            insecure += 1
    return worst, overloads, insecure


def raman_baselines(cube, shift, order=4, n_iter=12, normalise="area"):
    """Spectra of a map less their fluorescence, by clipping to a polynomial over and over."""
    rows, cols, bands = cube.shape
    scaled = 2 * (shift - shift.min()) / (shift.max() - shift.min()) - 1
    basis = np.vander(scaled, order + 1)
    inverse = np.linalg.pinv(basis)
    corrected = np.empty((rows, cols, bands), dtype=np.float32)
    for r in prange(rows):
        for c in range(cols):
            raw = cube[r, c].astype(np.float64)
            work = raw.copy()
            baseline = basis @ (inverse @ work)
            for _ in range(n_iter):
                work = np.minimum(work, baseline + np.std(work - baseline))
                baseline = basis @ (inverse @ work)
            peaks = np.clip(raw - baseline, 0.0, None)
            if normalise == "area":
                corrected[r, c] = peaks / np.trapezoid(peaks, shift)
            elif normalise == "max":
                corrected[r, c] = peaks / peaks.max()
            else:
                corrected[r, c] = peaks
    return corrected


def subpixel_offset(before, peak, after):
    curvature = before - 2 * peak + after
    return 0.0 if curvature == 0 else 0.5 * (before - after) / curvature


def particle_image_velocities(first, second, window=16, search=3):
    """The shift of each interrogation window between two frames, and its correlation."""
    ny = (first.shape[0] - 2 * search) // window
    nx = (first.shape[1] - 2 * search) // window
    field = np.full((ny, nx, 2), np.nan)
    quality = np.zeros((ny, nx))
    span = 2 * search + 1
    for wy in prange(ny):
        for wx in range(nx):
            top, left = wy * window + search, wx * window + search
            a = first[top : top + window, left : left + window].astype(np.float64)
            a -= a.mean()
            corr = np.empty((span, span))
            for dy in range(span):
                for dx in range(span):
                    y, x = top + dy - search, left + dx - search
                    b = second[y : y + window, x : x + window].astype(np.float64)
                    corr[dy, dx] = np.mean(a * b) / b.std()
            py, px = divmod(np.argmax(corr), span)
            quality[wy, wx] = corr[py, px] / a.std()
            if 0 < py < span - 1 and 0 < px < span - 1:
                peak = corr[py, px]
                u = px + subpixel_offset(corr[py, px - 1], peak, corr[py, px + 1])
                v = py + subpixel_offset(corr[py - 1, px], peak, corr[py + 1, px])
                field[wy, wx, 0] = u - search
                field[wy, wx, 1] = v - search
    return field, quality


def anomalous_diffusion(tracks, dt, max_lag=20):
    """The exponent, coefficient and asymmetry of each particle's track, from its displacements."""
    result = np.empty((len(tracks), 3))
    for i in prange(len(tracks)):
        xy = tracks[np.int64(i)]
        lags = np.arange(1, min(max_lag, len(xy) // 4) + 1)
        msd = np.array([np.mean(np.sum((xy[k:] - xy[:-k]) ** 2, axis=1)) for k in lags])
        design = np.column_stack((np.log(lags * dt), np.ones(lags.size)))
        slope, intercept = np.linalg.lstsq(design, np.log(msd))[0]
        small, large = np.linalg.eigvalsh(np.cov(xy, rowvar=False))
        result[i, 0] = slope
        result[i, 1] = np.exp(intercept) / 4
        result[i, 2] = ((large - small) / (large + small)) ** 2
    return result


def synthetic_controls(outcomes, treated_from, n_iter=150, step=0.05):
    """Each region's gap from its best blend of the others, and the placebo p-value of the first."""
    n_units, n_periods = outcomes.shape
    gaps = np.empty((n_units, n_periods))
    ratio = np.empty(n_units)
    for unit in prange(n_units):
        donors = outcomes[np.arange(n_units) != unit]
        before = donors[:, :treated_from].copy()
        target = outcomes[unit, :treated_from]
        w = np.full(n_units - 1, 1.0 / (n_units - 1))
        for _ in range(n_iter):
            gradient = before @ (w @ before - target) / treated_from
            w = w * np.exp(-step * (gradient - gradient.min()))
            w = w / w.sum()
        gap = outcomes[unit] - w @ donors
        gaps[unit] = gap
        ratio[unit] = np.sqrt(np.mean(gap[treated_from:] ** 2) / np.mean(gap[:treated_from] ** 2))
    return gaps, (ratio >= ratio[0]).mean()


def assembly_clearances(nominal, tolerances, sensitivity, limits, n_samples=2000):
    """The yield, capability and tail quantiles of a gap under each choice of part tolerances."""
    n_designs, n_parts = tolerances.shape
    lower, upper = limits
    good = np.empty(n_designs)
    cpk = np.empty(n_designs)
    tails = np.empty((n_designs, 2))
    np.random.seed(11)
    draws = np.empty((n_samples, n_parts))
    for s in range(n_samples):
        for p in range(n_parts):
            draws[s, p] = np.random.randn()
    for d in prange(n_designs):
        parts = nominal + np.clip(draws, -3.0, 3.0) * (tolerances[d] / 3)
        tilt = np.arctan2(parts[:, 0] - parts[:, 1], parts[:, 2])
        gap = parts @ sensitivity - parts[:, 3] * np.abs(np.sin(tilt))
        good[d] = np.logical_and(gap >= lower, gap <= upper).sum() / n_samples
        cpk[d] = min(upper - gap.mean(), gap.mean() - lower) / (3 * gap.std())
        tails[d] = np.percentile(gap, (0.5, 99.5))
    return good, cpk, tails


def spd_function(matrix, power):
    values, vectors = np.linalg.eigh(matrix)
    mapped = np.log(values) if power == 0.0 else values**power
    return vectors @ np.diag(mapped) @ vectors.T


def tangent_space_features(epochs, shrinkage=0.05, reference=None):
    """Covariances of EEG epochs mapped to the tangent space at their mean, as vectors."""
    n_trials, n_channels, n_times = epochs.shape
    covs = np.empty((n_trials, n_channels, n_channels))
    for t in prange(n_trials):
        x = epochs[t].astype(np.float64)
        x = x - (x.sum(axis=1) / n_times).reshape(n_channels, 1)
        c = np.dot(x, x.T) / (n_times - 1)
        covs[t] = (1 - shrinkage) * c + shrinkage * np.trace(c) / n_channels * np.eye(n_channels)
    centre = covs.sum(axis=0) / n_trials if reference is None else reference
    whiten = spd_function(centre, -0.5)
    rows, cols = np.triu_indices(n_channels)
    scale = np.where(rows == cols, 1.0, np.sqrt(2.0))
    features = np.empty((n_trials, rows.size))
    for t in prange(n_trials):
        log = spd_function(whiten @ covs[t] @ whiten, 0.0)
        features[t] = scale * log.ravel()[rows * n_channels + cols]
    return features


_time = np.sort(rng.uniform(0, 27, 2000))
_first = rng.integers(0, 63, 24000)
_side = rng.integers(0, 2, 24000)
_hours = np.arange(288 * 14) / 12
_weather = np.zeros(_hours.size, dtype=[("temperature", "f4"), ("irradiance", "f4")])
_weather["temperature"] = rng.normal(3 - 4 * np.cos(_hours * np.pi / 12), 0.3)
_weather["irradiance"] = np.maximum(-350 * np.cos(_hours * np.pi / 12) - 80, 0)
_baskets = np.r_[0, np.cumsum(1 + rng.poisson(5, 6000))].astype(np.int32)
_stations = rng.uniform(0, 6, (40, 2))
_apart = np.linalg.norm(_stations[:, None] - _stations, axis=2)
_appeal = np.cumsum(np.exp(-_apart / 2) * rng.uniform(0.5, 2, 40), axis=1)
_truth = rng.integers(0, 4, (1500, 1))
_votes = np.where(rng.random((1500, 30)) < 0.65, _truth, rng.integers(0, 4, (1500, 30)))
_places = rng.uniform([-10, 36], [30, 60], (60000, 2))
_jumps = rng.normal(0, 4, (120000, 2)) * (rng.random((120000, 1)) < 0.004)
_gaze = np.column_stack([np.convolve(j, np.hanning(16) / 7.5, "same").cumsum() for j in _jumps.T])
_gaze[np.arange(120000) % 3000 > 2930] = np.nan
_buses = np.arange(48)
_shift = np.linspace(400, 1800, 300)
_lines = 900 / (1 + ((_shift - np.array([[620], [1003], [1450]])) / 9) ** 2)
_glow = rng.uniform(0.5, 2, (14, 16, 1)) * 2000 * np.exp(-_shift / 1500)
_speckle = rng.random((200, 264)) ** 6
_speckle = 60 * sum(np.roll(_speckle, s, (0, 1)) for s in np.ndindex(2, 2))
_factors = rng.normal(0, 0.4, (4, 40)).cumsum(axis=1)

LOOPS = {
    transit_search: (
        _time,
        rng.normal(1 - 0.004 * (_time % 3.21 < 0.12), 0.002),
        1 / np.linspace(1 / 9, 1 / 1.1, 500),
        (0.06, 0.12, 0.2),
    ),
    clifford_entanglement: (
        64,
        np.c_[rng.integers(0, 3, 24000), _first + _side, _first + 1 - _side].astype(np.int16),
        250,
    ),
    dubins_lengths: (rng.uniform([0, 0, -np.pi], [40, 40, np.pi], (150, 3)), 4.5),
    heat_pump_fleet: (
        House(*(rng.uniform(0.8, 1.2, 80) * v for v in (0.005, 0.001, 3e6, 3e7, 4.0, 7000.0))),
        _weather,
        rng.normal(20, 0.7, (80, 1)) - 3 * (np.arange(24) < 6),
        "hysteresis",
    ),
    basket_lifts: (_baskets, (400 * rng.random(_baskets[-1]) ** 2.5).astype(np.int32), 400),
    bike_share_days: (
        rng.uniform(2, 7, (40, 1)) * (1.3 - np.cos(np.arange(24) * np.pi / 12)),
        _appeal / _appeal[:, -1:],
        3 + 4 * _apart,
        rng.integers(12, 36, 40),
        7,
    ),
    repulsion_integrals: (
        rng.normal(np.arange(10)[:, None] * [1.4, 0, 0], 0.4),
        np.tile([3.42525091, 0.62391373, 0.1688554], (10, 1)),
        np.tile([0.15432897, 0.53532814, 0.44463454], (10, 1)),
    ),
    crowd_labels: (np.where(rng.random(_votes.shape) < 0.25, _votes, -1).astype(np.int8), 4),
    score_go_games: ([rng.integers(0, 81, rng.integers(150, 260), np.uint8) for _ in range(60)],),
    hilbert_order: (_places[:, 0], _places[:, 1], (-10.0, 36.0, 30.0, 60.0)),
    detect_saccades: (_gaze + rng.normal(0, 0.01, _gaze.shape), 500.0),
    quantised_depthwise: (
        rng.integers(-128, 128, (56, 56, 32), np.int8),
        rng.integers(-127, 128, (3, 3, 32), np.int8),
        rng.integers(-4000, 4000, 32, np.int32),
        rng.integers(4 * 10**6, 9 * 10**6, 32, np.int32),
        -3,
        -20,
        1,
        "relu",
    ),
}
ARRAYS = {
    berry_curvature: (44,),
    screen_line_outages: (
        Network(
            np.tile(_buses, 2).astype(np.int32),
            (np.r_[_buses + 1, _buses + rng.integers(2, 14, 48)] % 48).astype(np.int32),
            rng.uniform(0.05, 0.3, 96),
            rng.uniform(140, 240, 96),
        ),
        rng.normal(0, 45, (48, 24)),
    ),
    raman_baselines: (
        rng.poisson(_glow + rng.random((14, 16, 3)) @ _lines).astype(np.uint16),
        _shift,
    ),
    particle_image_velocities: (
        (_speckle + rng.uniform(0, 10, _speckle.shape)).astype(np.uint8),
        (0.7 * np.roll(_speckle, (1, -2), (0, 1)) + 0.3 * np.roll(_speckle, -1, 1)).astype(
            np.uint8
        ),
    ),
    anomalous_diffusion: (
        [rng.normal(0.01, 0.1, (rng.integers(40, 300), 2)).cumsum(axis=0) for _ in range(250)],
        0.03,
    ),
    synthetic_controls: (rng.normal(rng.random((50, 4)) @ _factors, 0.15), 28),
    assembly_clearances: (
        np.array([12.0, 12.0, 40.0, 25.0, 8.0, 57.4]),
        rng.uniform(0.02, 0.15, (80, 6)),
        np.array([-1.0, -1.0, 0.0, -1.0, -1.0, 1.0]),
        (0.25, 0.5),
    ),
    tangent_space_features: (
        (rng.normal(size=(12, 12)) @ rng.normal(size=(120, 12, 160))).astype(np.float32),
        0.05,
        None,
    ),
}
