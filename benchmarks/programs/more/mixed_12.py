"""Programs of both kinds from plasmas, fluids, farming, speech, cards, optics and trading."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(211)

PEAK, TROUGH = 1, -1
BOLTZMANN_CM = 0.695035  # in wavenumbers per kelvin
MERSENNE = 2**31 - 1


def zigzag_pivots(high, low, close, period, multiple):
    """Marks the swings that reverse by more than a multiple of the average true range."""
    n = len(close)
    atr = np.full(n, np.nan)
    running = 0.0
    for i in range(1, n):
        true_range = max(high[i] - low[i], abs(high[i] - close[i - 1]), abs(low[i] - close[i - 1]))
        if i <= period:
            running += true_range / period
        else:
            running += (true_range - running) / period
        if i >= period:
            atr[i] = running

    pivots = np.zeros(n, dtype=np.int8)
    legs = []
    trend = PEAK
    extreme, extreme_at, previous = high[0], 0, low[0]
    for i in range(1, n):
        if np.isnan(atr[i]):
            continue
        if trend == PEAK and high[i] > extreme:
            extreme, extreme_at = high[i], i
        elif trend == TROUGH and low[i] < extreme:
            extreme, extreme_at = low[i], i
        elif trend * (extreme - close[i]) > multiple * atr[i]:
            pivots[extreme_at] = trend
            legs.append(extreme / previous - 1.0)
            previous = extreme
            trend = -trend
            extreme = high[i] if trend == PEAK else low[i]
            extreme_at = i
    return pivots, np.array(legs)


def bottle_field(x, y, z, b0, length):
    radial = -b0 * z / length**2
    return radial * x, radial * y, b0 * (1.0 + (z / length) ** 2)


def cross3(ax, ay, az, bx, by, bz):
    return ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx


def magnetic_bottle(pos, vel, b0, length, dt, nsteps):
    """Pushes ions by Boris's scheme until they leave through a mirror."""
    npart = pos.shape[0]
    final = np.empty((npart, 3))
    lost = 0
    for p in prange(npart):
        x, y, z = pos[p]
        vx, vy, vz = vel[p]
        for _ in range(nsteps):
            bx, by, bz = bottle_field(x, y, z, b0, length)
            tx, ty, tz = 0.5 * dt * bx, 0.5 * dt * by, 0.5 * dt * bz
            s = 2.0 / (1.0 + tx * tx + ty * ty + tz * tz)
            cx, cy, cz = cross3(vx, vy, vz, tx, ty, tz)
            cx, cy, cz = cross3(vx + cx, vy + cy, vz + cz, tx, ty, tz)
            vx += s * cx
            vy += s * cy
            vz += s * cz
            x += vx * dt
            y += vy * dt
            z += vz * dt
            if abs(z) > 1.5 * length:
                lost += 1
                break
        final[p, 0] = x
        final[p, 1] = y
        final[p, 2] = z
    return final, lost / npart


def cubic_spline_kernel(r, h):
    q = r / h
    norm = 10.0 / (7.0 * np.pi * h * h)
    if q < 1.0:
        return norm * (1.0 - 1.5 * q * q + 0.75 * q * q * q)
    if q < 2.0:
        return norm * 0.25 * (2.0 - q) ** 3
    return 0.0


def link_cells(x, y, ncell):
    head = -np.ones((ncell, ncell), dtype=np.int64)
    following = -np.ones(x.size, dtype=np.int64)
    for i in range(x.size):
        cx = int(x[i] * ncell)
        cy = int(y[i] * ncell)
        following[i] = head[cx, cy]
        head[cx, cy] = i
    return head, following


def sph_pressures(x, y, mass, h, stiffness):
    ncell = int(1.0 / (2.0 * h))
    head, following = link_cells(x, y, ncell)
    rho = np.zeros(x.size)
    for i in prange(x.size):
        cx = int(x[i] * ncell)
        cy = int(y[i] * ncell)
        for ox in range(-1, 2):
            for oy in range(-1, 2):
                j = head[(cx + ox) % ncell, (cy + oy) % ncell]
                while j != -1:
                    dx = x[i] - x[j]
                    dy = y[i] - y[j]
                    dx -= round(dx)
                    dy -= round(dy)
                    rho[i] += mass[j] * cubic_spline_kernel(math.sqrt(dx * dx + dy * dy), h)
                    j = following[j]
    return rho, stiffness * ((rho / rho.mean()) ** 7 - 1.0)


def degree_days(tmin, tmax, base=0.0, ceiling=26.0):
    return max(0.0, (min(tmax, ceiling) + max(tmin, base)) / 2 - base)


def reference_evaporation(tmin, tmax, radiation):
    mean = (tmin + tmax) / 2
    slope = 2503 * math.exp(17.27 * mean / (mean + 237.3)) / (mean + 237.3) ** 2
    return 0.65 * slope / (slope + 0.066) * radiation / 2.45


def water_stress(water, capacity):
    return min(1.0, water / (0.5 * capacity))


def canopy_cover(leaf_area):
    return 1 - math.exp(-0.6 * leaf_area)


def grow_wheat(tmin, tmax, rain, radiation, capacity):
    n_days, n_rows, n_cols = rain.shape
    grain = np.full((n_rows, n_cols), -9999.0)
    harvest_day = np.zeros((n_rows, n_cols), dtype=np.int32)
    for row in prange(n_rows):
        for col in range(n_cols):
            if np.isnan(capacity[row, col]):
                continue
            water = 0.8 * capacity[row, col]
            thermal_time, leaf_area, filled = 0.0, 0.05, 0.0
            for day in range(n_days):
                low, high = tmin[day, row, col], tmax[day, row, col]
                warmth = degree_days(low, high)
                thermal_time += warmth
                cover = canopy_cover(leaf_area)
                stress = water_stress(water, capacity[row, col])
                demand = reference_evaporation(low, high, radiation[day])
                water += rain[day, row, col] - demand * stress * (0.3 + 0.8 * cover)
                water = min(max(water, 0.0), capacity[row, col])
                growth = 1.4 * radiation[day] * cover * stress
                if thermal_time < 1100:
                    leaf_area += 0.008 * growth
                elif thermal_time < 1900:
                    filled += growth
                    leaf_area *= 1 - 0.003 * warmth
                else:
                    harvest_day[row, col] = day
                    break
            grain[row, col] = filled / 100
    return grain, harvest_day


def straight_top(mask):
    mask = (mask << 1) | (mask >> 12)  # the ace also counts low
    for top in range(13, 3, -1):
        if (mask >> (top - 4)) & 31 == 31:
            return top
    return 0


def top_ranks(mask, count):
    kept = 0
    for rank in range(12, -1, -1):
        if count and mask >> rank & 1:
            kept |= 1 << rank
            count -= 1
    return kept


def hand_value(cards):
    suits = np.zeros(4, np.int64)
    sizes = np.zeros(4, np.int64)
    one = two = three = four = 0
    for card in cards:
        bit = 1 << (card // 4)
        suits[card % 4] |= bit
        sizes[card % 4] += 1
        four |= three & bit
        three |= two & bit
        two |= one & bit
        one |= bit
    flush = suits[sizes.argmax()] if sizes.max() >= 5 else 0
    trips = top_ranks(three, 1)
    if flush and straight_top(flush):
        return 8, straight_top(flush), 0
    if four:
        return 7, four, top_ranks(one ^ four, 1)
    if trips and two != trips:
        return 6, trips, top_ranks(two ^ trips, 1)
    if flush:
        return 5, top_ranks(flush, 5), 0
    if straight_top(one):
        return 4, straight_top(one), 0
    if trips:
        return 3, trips, top_ranks(one ^ trips, 2)
    pairs = top_ranks(two, 2)
    if pairs & (pairs - 1):
        return 2, pairs, top_ranks(one ^ pairs, 1)
    if pairs:
        return 1, pairs, top_ranks(one ^ pairs, 3)
    return 0, top_ranks(one, 5), 0


def poker_equity(deals):
    """Each deal is two hands and a flop. Every turn and river is enumerated."""
    equity = np.zeros(len(deals))
    for d in prange(len(deals)):
        deck = [card for card in range(52) if card not in deals[d]]
        hero, villain = np.empty(7, np.int64), np.empty(7, np.int64)
        hero[:2], villain[:2] = deals[d, :2], deals[d, 2:4]
        hero[2:5] = villain[2:5] = deals[d, 4:]
        won = 0.0
        for i in range(45):
            for j in range(i):
                hero[5] = villain[5] = deck[i]
                hero[6] = villain[6] = deck[j]
                ours, theirs = hand_value(hero), hand_value(villain)
                if ours > theirs:
                    won += 1.0
                elif ours == theirs:
                    won += 0.5
        equity[d] = won / 990
    return equity


def near_duplicates(tokens, offsets, a, b, rows):
    """Min-hashes each document's three-word shingles, and groups those that share a band."""
    ndocs = len(offsets) - 1
    sig = np.full((ndocs, len(a)), MERSENNE, dtype=np.int64)
    for d in prange(ndocs):
        for t in range(offsets[d], offsets[d + 1] - 2):
            shingle = ((tokens[t] * 65599 + tokens[t + 1]) * 65599 + tokens[t + 2]) % MERSENNE
            for k in range(len(a)):
                h = (a[k] * shingle + b[k]) % MERSENNE
                if h < sig[d, k]:
                    sig[d, k] = h
    original = np.arange(ndocs)
    for band in range(0, len(a), rows):
        seen = {}
        for d in range(ndocs):
            key = 0
            for k in range(band, band + rows):
                key = (key * 1000003 + sig[d, k]) % MERSENNE
            if key in seen:
                original[d] = min(original[d], original[seen[key]])
            else:
                seen[key] = d
    return sig, original


def canny_edges(img, low, high):
    H, W = img.shape
    mag = np.zeros((H, W), dtype=np.float32)
    sector = np.zeros((H, W), dtype=np.uint8)
    for i in prange(1, H - 1):
        for j in range(1, W - 1):
            gx = 0
            gy = 0
            for k in range(-1, 2):
                gx += (2 - abs(k)) * (img[i + k, j + 1] - img[i + k, j - 1])
                gy += (2 - abs(k)) * (img[i + 1, j + k] - img[i - 1, j + k])
            mag[i, j] = math.sqrt(gx * gx + gy * gy)
            angle = math.degrees(math.atan2(gy, gx)) % 180
            sector[i, j] = int((angle + 22.5) // 45) % 4

    edges = np.zeros((H, W), dtype=np.uint8)
    stack = []
    for i in range(1, H - 1):
        for j in range(1, W - 1):
            if sector[i, j] == 0:
                q, r = mag[i, j + 1], mag[i, j - 1]
            elif sector[i, j] == 1:
                q, r = mag[i + 1, j + 1], mag[i - 1, j - 1]
            elif sector[i, j] == 2:
                q, r = mag[i + 1, j], mag[i - 1, j]
            else:
                q, r = mag[i + 1, j - 1], mag[i - 1, j + 1]
            if mag[i, j] >= q and mag[i, j] >= r:
                if mag[i, j] > high:
                    edges[i, j] = 255
                    stack.append((i, j))
                elif mag[i, j] > low:
                    edges[i, j] = 128

    while len(stack) > 0:
        i, j = stack.pop()
        for ni in range(i - 1, i + 2):
            for nj in range(j - 1, j + 2):
                if edges[ni, nj] == 128:
                    edges[ni, nj] = 255
                    stack.append((ni, nj))
    return edges == 255


def relax_stream_function(psi, omega, h, sweeps):
    for _ in range(sweeps):
        psi[1:-1, 1:-1] = 0.25 * (
            psi[2:, 1:-1]
            + psi[:-2, 1:-1]
            + psi[1:-1, 2:]
            + psi[1:-1, :-2]
            + h**2 * omega[1:-1, 1:-1]
        )


def cavity_flow(n, reynolds, dt, nt):
    """The lid-driven cavity, in vorticity and stream function."""
    h = 1.0 / (n - 1)
    psi = np.zeros((n, n))
    omega = np.zeros((n, n))
    for _ in range(nt):
        relax_stream_function(psi, omega, h, 10)
        omega[0, :] = -2 * psi[1, :] / h**2
        omega[-1, :] = -2 * psi[-2, :] / h**2 - 2 / h
        omega[:, 0] = -2 * psi[:, 1] / h**2
        omega[:, -1] = -2 * psi[:, -2] / h**2
        w = omega.copy()
        u = (psi[2:, 1:-1] - psi[:-2, 1:-1]) / (2 * h)
        v = (psi[1:-1, :-2] - psi[1:-1, 2:]) / (2 * h)
        omega[1:-1, 1:-1] += dt * (
            (w[2:, 1:-1] + w[:-2, 1:-1] + w[1:-1, 2:] + w[1:-1, :-2] - 4 * w[1:-1, 1:-1])
            / (reynolds * h**2)
            - u * (w[1:-1, 2:] - w[1:-1, :-2]) / (2 * h)
            - v * (w[2:, 1:-1] - w[:-2, 1:-1]) / (2 * h)
        )
    return psi, omega


def pseudo_voigt(offset, gauss, lorentz):
    width = 0.5346 * lorentz + math.sqrt(0.2166 * lorentz**2 + gauss**2)
    ratio = lorentz / width
    eta = ratio * (1.36603 - ratio * (0.47719 - 0.11116 * ratio))
    x2 = (offset / width) ** 2
    core = math.sqrt(math.log(2) / math.pi) * math.exp(-math.log(2) * x2)
    return (eta / (math.pi * (1 + x2)) + (1 - eta) * core) / width


def line_by_line(grid, centres, strengths, energies, widths, layers, cutoff):
    """The transmittance of layers of gas, each a temperature, a pressure and a column."""
    depth = np.zeros((layers.shape[0], grid.shape[0]))
    for layer in prange(layers.shape[0]):
        T = layers[layer, 0]
        P = layers[layer, 1]
        for line in range(centres.shape[0]):
            population = np.exp(-energies[line] / BOLTZMANN_CM * (1 / T - 1 / 296.0))
            S = strengths[line] * population * (296.0 / T) ** 1.5 * layers[layer, 2]
            doppler = 3.58e-7 * centres[line] * np.sqrt(T / 44.0)
            collisional = widths[line] * P * (296.0 / T) ** 0.75
            first = np.searchsorted(grid, centres[line] - cutoff)
            last = np.searchsorted(grid, centres[line] + cutoff)
            for k in range(first, last):
                depth[layer, k] += S * pseudo_voigt(grid[k] - centres[line], doppler, collisional)
    return np.exp(-depth.sum(axis=0))


def build_kd_tree(points, leaf_size):
    order = np.arange(len(points))
    splits = np.zeros(len(points))
    todo = [(0, len(points), 0)]
    while todo:
        lo, hi, axis = todo.pop()
        if hi - lo > leaf_size:
            members = order[lo:hi]
            order[lo:hi] = members[np.argsort(points[members, axis])]
            mid = (lo + hi) // 2
            splits[mid] = points[order[mid], axis]
            todo.append((lo, mid, (axis + 1) % 3))
            todo.append((mid, hi, (axis + 1) % 3))
    return points[order], splits


def nearest_in_kd_tree(points, splits, leaf_size, query):
    stack = np.empty((64, 3), dtype=np.int64)
    bounds = np.zeros(64)
    stack[0] = 0, len(points), 0
    top, best = 1, np.inf
    while top > 0:
        top -= 1
        if bounds[top] >= best:
            continue
        lo, hi, axis = stack[top]
        while hi - lo > leaf_size:
            mid = (lo + hi) // 2
            gap = query[axis] - splits[mid]
            axis = (axis + 1) % 3
            if gap < 0:
                stack[top] = mid, hi, axis
                hi = mid
            else:
                stack[top] = lo, mid, axis
                lo = mid
            bounds[top] = gap * gap
            top += 1
        for i in range(lo, hi):
            d = 0.0
            for k in range(3):
                d += (points[i, k] - query[k]) ** 2
            best = min(best, d)
    return math.sqrt(best)


def scan_deviation(reference, scan, leaf_size):
    """How far each point of a scan lies from a reference cloud, and the farthest of them."""
    points, splits = build_kd_tree(reference, leaf_size)
    distances = np.empty(len(scan))
    for i in prange(len(scan)):
        distances[i] = nearest_in_kd_tree(points, splits, leaf_size, scan[i])
    return distances, distances.max()


def log_add(a, b):
    if a == -np.inf:
        return b
    if b == -np.inf:
        return a
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))


def ctc_losses(log_probs, targets, input_lengths, target_lengths, blank):
    batch_size = log_probs.shape[0]
    losses = np.zeros(batch_size)
    for b in prange(batch_size):
        T = input_lengths[b]
        S = 2 * target_lengths[b] + 1
        labels = np.full(S, blank)
        labels[1::2] = targets[b, : target_lengths[b]]
        alpha = np.full((T, S), -np.inf)
        alpha[0, 0] = log_probs[b, 0, blank]
        alpha[0, 1] = log_probs[b, 0, labels[1]]
        for t in range(1, T):
            for s in range(max(0, S - 2 * (T - t)), min(S, 2 * t + 2)):
                total = alpha[t - 1, s]
                if s >= 1:
                    total = log_add(total, alpha[t - 1, s - 1])
                if s >= 2 and labels[s] != blank and labels[s] != labels[s - 2]:
                    total = log_add(total, alpha[t - 1, s - 2])
                alpha[t, s] = total + log_probs[b, t, labels[s]]
        losses[b] = -log_add(alpha[T - 1, S - 1], alpha[T - 1, S - 2])
    return losses


def rotate_qubit(psi, q, beta):
    c, s = np.cos(beta), -1j * np.sin(beta)
    for g in range(psi.size >> 1):
        i = ((g >> q) << (q + 1)) | (g & ((1 << q) - 1))
        j = i | (1 << q)
        psi[i], psi[j] = c * psi[i] + s * psi[j], s * psi[i] + c * psi[j]


def qaoa_max_cut(nq, edges, gammas, betas):
    dim = 1 << nq
    cut = np.zeros(dim)
    for z in prange(dim):
        for e in range(len(edges)):
            cut[z] += ((z >> edges[e, 0]) ^ (z >> edges[e, 1])) & 1
    psi = np.ones(dim, dtype=np.complex128) / np.sqrt(dim)
    for p in range(len(gammas)):
        psi *= np.exp(-1j * gammas[p] * cut)
        for q in range(nq):
            rotate_qubit(psi, q, betas[p])
    prob = np.abs(psi) ** 2
    return np.sum(prob * cut), prob[cut == cut.max()].sum()


def dickey_fuller(series, lags):
    change = np.diff(series)
    y = change[lags:]
    X = np.empty((len(y), lags + 1))
    X[:, 0] = series[lags:-1]
    for lag in range(1, lags + 1):
        X[:, lag] = change[lags - lag : -lag]
    inverse = np.linalg.inv(X.T @ X)
    beta = inverse @ (X.T @ y)
    variance = np.sum((y - X @ beta) ** 2) / (len(y) - lags - 1)
    return beta[0] / np.sqrt(variance * inverse[0, 0])


def cointegrated_pairs(log_prices, lags):
    n = log_prices.shape[0]
    t_stats = np.zeros((n, n))
    hedge_ratios = np.zeros((n, n))
    for i in prange(n):
        x = log_prices[i] - np.mean(log_prices[i])
        for j in range(i + 1, n):
            y = log_prices[j] - np.mean(log_prices[j])
            hedge_ratios[i, j] = np.dot(x, y) / np.dot(x, x)
            t_stats[i, j] = dickey_fuller(y - hedge_ratios[i, j] * x, lags)
    return t_stats, hedge_ratios, np.sum(t_stats < -3.34)


def quaternion_product(p, q):
    w1, x1, y1, z1 = p
    w2, x2, y2, z2 = q
    return np.array(
        [
            w1 * w2 - x1 * x2 - y1 * y2 - z1 * z2,
            w1 * x2 + x1 * w2 + y1 * z2 - z1 * y2,
            w1 * y2 - x1 * z2 + y1 * w2 + z1 * x2,
            w1 * z2 + x1 * y2 - y1 * x2 + z1 * w2,
        ]
    )


def normalised(v):
    return v / np.linalg.norm(v)


def sensed_gravity(q):
    w, x, y, z = q
    return np.array([2 * (x * z - w * y), 2 * (w * x + y * z), w * w - x * x - y * y + z * z])


def track_attitude(gyro, accel, dt, kp, ki):
    """A complementary filter for each of several inertial sensors."""
    sensors, samples, _ = gyro.shape
    attitude = np.empty((sensors, samples, 4))
    for s in prange(sensors):
        q = np.array([1.0, 0.0, 0.0, 0.0])
        bias = np.zeros(3)
        spin = np.zeros(4)
        for t in range(samples):
            error = np.cross(normalised(accel[s, t]), sensed_gravity(q))
            bias = bias - ki * error * dt
            spin[1:] = gyro[s, t] - bias + kp * error
            q = normalised(q + 0.5 * dt * quaternion_product(q, spin))
            attitude[s, t] = q
    return attitude


def ransac_ground(cloud, samples, threshold):
    planes = np.zeros((len(samples), 4))
    support = np.zeros(len(samples), dtype=np.int64)
    for trial in prange(len(samples)):
        picked = cloud[samples[trial]]
        normal = np.cross(picked[1] - picked[0], picked[2] - picked[0])
        size = np.sqrt(np.sum(normal**2))
        if size < 1e-9:
            continue
        planes[trial, :3] = normal / size
        planes[trial, 3] = -np.dot(normal, picked[0]) / size
        distance = np.abs(cloud @ (normal / size) + planes[trial, 3])
        support[trial] = np.sum(distance < threshold)
    best = planes[np.argmax(support)]
    ground = cloud[np.abs(cloud @ best[:3] + best[3]) < threshold]
    design = np.column_stack((ground[:, 0], ground[:, 1], np.ones(len(ground))))
    return np.linalg.lstsq(design, ground[:, 2].copy())[0], support


def hit_sphere(origin, direction, vertex, radius):
    centre = np.array([0.0, 0.0, vertex + radius])
    to_origin = origin - centre
    b = to_origin.dot(direction)
    discriminant = b * b - to_origin.dot(to_origin) + radius * radius
    point = origin + (-b - np.sign(radius) * np.sqrt(discriminant)) * direction
    return point, (point - centre) / radius


def refract(direction, normal, ratio):
    cosine = -direction.dot(normal)
    return ratio * direction + (ratio * cosine - np.sqrt(1 - ratio**2 * (1 - cosine**2))) * normal


def spot_diagram(pupil, field_angle, surfaces, aperture, image_plane):
    """Each surface is a vertex, a radius and the refractive index behind it."""
    spots = np.full((len(pupil), 2), np.nan)
    for ray in prange(len(pupil)):
        point = np.array([pupil[ray, 0], pupil[ray, 1], -2.0])
        direction = np.array([0.0, np.sin(field_angle), np.cos(field_angle)])
        index = 1.0
        blocked = False
        for k in range(len(surfaces)):
            point, normal = hit_sphere(point, direction, surfaces[k, 0], surfaces[k, 1])
            if np.linalg.norm(point[:2]) > aperture:
                blocked = True
                break
            direction = refract(direction, normal, index / surfaces[k, 2])
            index = surfaces[k, 2]
        if not blocked:
            spots[ray] = point[:2] + (image_plane - point[2]) / direction[2] * direction[:2]
    return spots, np.sqrt(np.nanvar(spots[:, 0]) + np.nanvar(spots[:, 1]))


def train_pair(vector, contexts, positive, negatives, alpha):
    update = np.zeros_like(vector)
    loss = 0.0
    for k in range(len(negatives) + 1):
        target, label = (positive, 1.0) if k == 0 else (negatives[k - 1], 0.0)
        score = 1 / (1 + np.exp(-np.dot(vector, contexts[target])))
        loss -= np.log(score if label else 1 - score)
        update += alpha * (label - score) * contexts[target]
        contexts[target] += alpha * (label - score) * vector
    vector += update
    return loss


def skip_gram(corpus, noise, initial, window, rate):
    vectors = initial.copy()
    contexts = np.zeros_like(vectors)
    loss, drawn = 0.0, 0
    for position, word in enumerate(corpus):
        alpha = rate * (1 - position / len(corpus))
        for other in range(max(0, position - window), min(len(corpus), position + window + 1)):
            if other != position:
                negatives = noise[drawn % len(noise)]
                loss += train_pair(vectors[word], contexts, corpus[other], negatives, alpha)
                drawn += 1
    return vectors, loss


def rarefied_diversity(counts, shuffles, depths):
    """Species, Shannon's index and Chao's estimate in subsamples of each site's reads."""
    sites, species = counts.shape
    curves = np.zeros((sites, len(depths), 3))
    for site in prange(sites):
        reads = np.repeat(np.arange(species), counts[site])
        for shuffle in shuffles:
            for d, depth in enumerate(depths):
                seen = np.bincount(reads[shuffle[:depth]])
                seen = seen[seen > 0]
                share = seen / depth
                singles, doubles = (seen == 1).sum(), (seen == 2).sum()
                curves[site, d, 0] += seen.size
                curves[site, d, 1] -= (share * np.log(share)).sum()
                curves[site, d, 2] += seen.size + singles * (singles - 1) / (2 * doubles + 2)
    return curves / len(shuffles)


def kling_gupta(simulated, observed):
    r = np.corrcoef(simulated, observed)[0, 1]
    spread = np.std(simulated) / np.std(observed)
    bias = np.mean(simulated) / np.mean(observed)
    return 1 - np.sqrt((r - 1) ** 2 + (spread - 1) ** 2 + (bias - 1) ** 2)


def nash_sutcliffe(simulated, observed):
    return 1 - np.sum((simulated - observed) ** 2) / np.sum((observed - observed.mean()) ** 2)


def duration_slope(flow):
    return np.log(np.percentile(flow, 66) / np.percentile(flow, 33)) / 0.33


def streamflow_skill(simulated, observed):
    skill = np.full((observed.shape[0], 5), np.nan)
    for gauge in prange(observed.shape[0]):
        valid = ~np.isnan(observed[gauge])
        if valid.sum() < 365:
            continue
        sim = simulated[gauge][valid]
        obs = observed[gauge][valid]
        floods = len(obs) // 50
        skill[gauge, 0] = kling_gupta(sim, obs)
        skill[gauge, 1] = nash_sutcliffe(sim, obs)
        skill[gauge, 2] = nash_sutcliffe(np.log(sim + 0.01), np.log(obs + 0.01))
        skill[gauge, 3] = duration_slope(sim) / duration_slope(obs) - 1
        skill[gauge, 4] = np.sort(sim)[-floods:].sum() / np.sort(obs)[-floods:].sum() - 1
    return skill


def de_boor(u, knots, ctrl, p):
    k = min(np.searchsorted(knots, u, side="right") - 1, len(ctrl) - 1)
    d = ctrl[k - p : k + 1].copy()
    for r in range(1, p + 1):
        for j in range(p, r - 1, -1):
            a = (u - knots[j + k - p]) / (knots[j + 1 + k - r] - knots[j + k - p])
            d[j] = (1 - a) * d[j - 1] + a * d[j]
    return d[p]


def nurbs_surface(net, knots, p, n):
    us = np.linspace(0.0, 1.0, n)
    xyz = np.empty((n, n, 3))
    for i in prange(n):
        row = np.empty((len(net), 4))
        for k in range(len(net)):
            row[k] = de_boor(us[i], knots, net[k], p)
        for j in range(n):
            h = de_boor(us[j], knots, row, p)
            xyz[i, j] = h[:3] / h[3]
    return xyz


_close = 100 * np.exp(np.cumsum(rng.normal(0, 0.001, 600_000)))
_season = np.sin(np.pi * np.arange(180) / 220)
_night = 2 + 9 * _season[:, None, None] + rng.normal(0, 2.5, (180, 50, 50))
_text = np.tile(rng.integers(0, 20_000, 30_000), 2)
_y, _x = np.mgrid[:480, :640]
_blobs = 120 + 50 * np.tanh(6 * np.sin(_x / 23 + np.cos(_y / 37)) * np.cos(_y / 17))
_heights = np.linspace(0, 2.5, 20)
_logits = rng.normal(0, 1.5, (48, 200, 30))
_street = rng.uniform(-20, 20, (12_000, 3))
_street[:7000, 2] = 0.03 * _street[:7000, 0] - 1.7 + rng.normal(0, 0.04, 7000)
_flows = np.exp(np.sin(np.arange(3650) / 58.1) + rng.normal(0, 0.5, (100, 3650)))
_net = np.stack([*np.mgrid[:12, :12], rng.normal(0, 1, (12, 12)), np.ones((12, 12))], axis=2)

LOOPS = {
    zigzag_pivots: (
        _close * (1 + rng.exponential(0.0005, 600_000)),
        _close * (1 - rng.exponential(0.0005, 600_000)),
        _close,
        14,
        3.0,
    ),
    magnetic_bottle: (
        rng.normal(0, 0.1, (1000, 3)),
        rng.normal(0, 1, (1000, 3)),
        20.0,
        2.0,
        0.01,
        700,
    ),
    sph_pressures: (rng.random(12_000), rng.random(12_000), np.full(12_000, 1 / 12), 0.008, 20.0),
    grow_wheat: (
        _night,
        _night + rng.uniform(5, 14, _night.shape),
        rng.gamma(0.25, 7, _night.shape),
        8 + 14 * _season,
        np.where(rng.random((50, 50)) < 0.1, np.nan, rng.uniform(80, 220, (50, 50))),
    ),
    poker_equity: (np.argsort(rng.random((40, 52)))[:, :7].copy(),),
    near_duplicates: (
        np.where(rng.random(60_000) < 0.03, 0, _text),
        np.arange(0, 60_001, 60),
        rng.integers(1, MERSENNE, 64),
        rng.integers(0, MERSENNE, 64),
        4,
    ),
    canny_edges: (rng.normal(_blobs, 6).astype(np.int32), 60.0, 150.0),
    cavity_flow: (81, 100.0, 0.003, 50),
    line_by_line: (
        np.linspace(2300, 2380, 6000),
        np.sort(rng.uniform(2300, 2380, 250)),
        rng.lognormal(-3, 1.5, 250),
        rng.uniform(0, 1200, 250),
        rng.uniform(0.06, 0.09, 250),
        np.column_stack([288 - 28 * _heights, np.exp(-_heights), 0.2 * np.exp(-_heights)]),
        1.0,
    ),
    scan_deviation: (rng.random((20_000, 3)), rng.random((12_000, 3)), 12),
    ctc_losses: (
        _logits - np.log(np.exp(_logits).sum(axis=2, keepdims=True)),
        rng.integers(1, 30, (48, 50)),
        rng.integers(150, 201, 48),
        rng.integers(25, 51, 48),
        0,
    ),
    qaoa_max_cut: (
        15,
        np.array([(i, (i + step) % 15) for i in range(15) for step in (1, 4)]),
        np.linspace(0.15, 0.7, 5),
        np.linspace(0.6, 0.1, 5),
    ),
}
ARRAYS = {
    cointegrated_pairs: (
        np.cumsum(rng.normal(0, 0.01, (60, 750)), axis=1) + np.cumsum(rng.normal(0, 0.01, 750)),
        3,
    ),
    track_attitude: (
        rng.normal(0.01, 0.2, (12, 2500, 3)),
        rng.normal([0.8, -0.5, 9.7], 0.4, (12, 2500, 3)),
        0.01,
        1.5,
        0.1,
    ),
    ransac_ground: (_street, rng.integers(0, 12_000, (800, 3)), 0.1),
    spot_diagram: (
        rng.uniform(-9, 9, (12_000, 2)),
        0.03,
        np.array(
            [
                [0.0, 61.0, 1.517],
                [4.5, -44.0, 1.673],
                [7.0, -130.0, 1.0],
                [20.0, 48.0, 1.517],
                [23.0, 90.0, 1.0],
            ]
        ),
        11.0,
        76.0,
    ),
    skip_gram: (
        rng.zipf(1.3, 6000) % 1000,
        rng.zipf(1.15, (10_007, 3)) % 1000,
        rng.uniform(-0.5, 0.5, (1000, 48)) / 48,
        2,
        0.025,
    ),
    rarefied_diversity: (
        rng.multinomial(5000, rng.dirichlet(np.full(400, 0.15), 80)),
        np.argsort(rng.random((10, 5000))),
        np.array([50, 100, 250, 500, 1000, 2000, 4000]),
    ),
    streamflow_skill: (
        _flows * rng.lognormal(0.05, 0.3, _flows.shape),
        np.where(rng.random(_flows.shape) < rng.random((100, 1)) ** 3, np.nan, _flows),
    ),
    nurbs_surface: (
        _net * rng.uniform(0.7, 1.4, (12, 12, 1)),
        np.r_[0, 0, 0, np.linspace(0, 1, 10), 1, 1, 1],
        3,
        170,
    ),
}
