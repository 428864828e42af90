"""Programs of both kinds from oceans, cities, depots, scanners, qubits, soils and sport."""

import heapq
import math
from collections import namedtuple

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(2301)

Soil = namedtuple("Soil", "theta_r theta_s alpha n k_sat")
Car = namedtuple("Car", "mass power drag downforce grip")
GRAVITY = 9.81
# Bases that the batter gains on an out, a walk, a single, a double, a triple and a home run.
BASES_GAINED = (0, 1, 1, 2, 3, 4)


def seawater_density(t, s):
    pure = 999.842594 + t * (6.793952e-2 + t * (-9.09529e-3 + t * 1.001685e-4))
    return pure + s * (0.824493 - 4.0899e-3 * t) - 5.72466e-3 * s * math.sqrt(s)


def crossing_depth(temp, salt, depth, step, method):
    surface = seawater_density(np.float64(temp[0]), np.float64(salt[0]))
    above = 0.0
    for k in range(1, len(depth)):
        if np.isnan(temp[k]):
            return depth[k - 1]
        excess = seawater_density(np.float64(temp[k]), np.float64(salt[k])) - surface
        if excess > step:
            if method == "linear":
                return depth[k - 1] + (step - above) / (excess - above) * (depth[k] - depth[k - 1])
            return depth[k]
        above = excess
    return depth[-1]


def mixed_layer_depths(temp, salt, depth, step=0.03, method="linear"):
    """Where the density first exceeds that of the surface, in (time, depth, lat, lon) fields."""
    nt, _, nlat, nlon = temp.shape
    mld = np.full((nt, nlat, nlon), np.nan)
    for t in range(nt):
        for j in range(nlat):
            for i in range(nlon):
                if not np.isnan(temp[t, 0, j, i]):
                    mld[t, j, i] = crossing_depth(
                        temp[t, :, j, i], salt[t, :, j, i], depth, step, method
                    )
    return mld


def sky_view_factor(dsm, cell, n_azimuths=16, radius=20):
    """The share of the sky that each cell of a city's surface model sees."""
    rows, cols = dsm.shape
    svf = np.zeros((rows, cols))
    for a in range(n_azimuths):
        angle = 2.0 * math.pi * a / n_azimuths
        north, east = math.cos(angle), math.sin(angle)
        for r in range(rows):
            for c in range(cols):
                steepest = 0.0
                for step in range(1, radius + 1):
                    rr = r - round(step * north)
                    cc = c + round(step * east)
                    if not (0 <= rr < rows and 0 <= cc < cols):
                        break
                    rise = np.float64(dsm[rr, cc] - dsm[r, c]) / (step * cell)
                    if rise > steepest:
                        steepest = rise
                svf[r, c] += math.cos(math.atan(steepest)) ** 2
    return (svf / n_azimuths).astype(np.float32)


def savings_routes(distance, demand, capacity):
    """Delivery rounds from depot 0 by the savings of Clarke and Wright, and their total length."""
    n = len(demand)
    heap = [
        (distance[i, j] - distance[0, i] - distance[0, j], i, j)
        for i in range(1, n)
        for j in range(i + 1, n)
    ]
    heapq.heapify(heap)
    route = np.arange(n)
    load = demand.astype(np.int64)
    links = np.zeros(n, dtype=np.int8)
    length = 2 * distance[0].sum()
    while heap:
        change, i, j = heapq.heappop(heap)
        if change >= 0:
            break
        a, b = route[i], route[j]
        if a == b or links[i] == 2 or links[j] == 2 or load[a] + load[b] > capacity:
            continue
        for k in range(1, n):
            if route[k] == b:
                route[k] = a
        load[a] += load[b]
        links[i] += 1
        links[j] += 1
        length += change
    return route, length


def van_genuchten(theta, soil):
    """Pressure head and conductivity at a water content."""
    m = 1.0 - 1.0 / soil.n
    se = (theta - soil.theta_r) / (soil.theta_s - soil.theta_r)
    se = min(max(se, 1e-3), 0.999)
    head = -((se ** (-1.0 / m) - 1.0) ** (1.0 / soil.n)) / soil.alpha
    conductivity = soil.k_sat * math.sqrt(se) * (1.0 - (1.0 - se ** (1.0 / m)) ** m) ** 2
    return head, conductivity


def richards_column(theta0, soil, rain, demand, dz, substeps, roots=None):
    """Hourly water content of a freely draining soil column, with its drainage and runoff."""
    nz = theta0.size
    theta = theta0.copy()
    head = np.empty(nz)
    k = np.empty(nz)
    flux = np.empty(nz + 1)
    history = np.empty((len(rain), nz))
    dt = 1.0 / substeps
    drained = spilled = 0.0
    for hour, (supply, pet) in enumerate(zip(rain, demand)):  # noqa: B905
        for _ in range(substeps):
            for i in range(nz):
                head[i], k[i] = van_genuchten(theta[i], soil)
            flux[0] = min(supply, soil.k_sat * (1.0 - head[0] / dz))
            for i in range(1, nz):
                flux[i] = 0.5 * (k[i - 1] + k[i]) * (1.0 - (head[i] - head[i - 1]) / dz)
            flux[nz] = k[-1]
            for i in range(nz):
                theta[i] += dt * (flux[i] - flux[i + 1]) / dz
                if roots is not None:
                    stress = min(1.0, max(0.0, (head[i] + 15000.0) / 14600.0))
                    theta[i] -= dt * pet * roots[i] * stress / dz
            drained += dt * flux[nz]
            spilled += dt * (supply - flux[0])
        history[hour] = theta
    return history, drained, spilled


def calcium_deconvolution(traces, g, penalty=0.0):
    """Spikes behind fluorescence traces under a first-order decay, by merging pools (OASIS)."""
    cells, T = traces.shape
    calcium = np.zeros((cells, T))
    spikes = np.zeros((cells, T))
    value, weight = np.empty(T), np.empty(T)
    start, length = np.empty(T, np.int32), np.empty(T, np.int32)
    for n in range(cells):
        i = -1
        for t in range(T):
            i += 1
            value[i] = np.float64(traces[n, t]) - penalty * (1 - g)
            weight[i], start[i], length[i] = 1.0, t, 1
            while i > 0:
                decay = g ** length[i - 1]
                if value[i - 1] / weight[i - 1] * decay <= value[i] / weight[i]:
                    break
                i -= 1
                value[i] += value[i + 1] * decay
                weight[i] += weight[i + 1] * decay * decay
                length[i] += length[i + 1]
        for pool in range(i + 1):
            level = max(value[pool] / weight[pool], 0.0)
            first = start[pool]
            if first > 0:
                spikes[n, first] = level - g * calcium[n, first - 1]
            for t in range(first, first + length[pool]):
                calcium[n, t] = level
                level *= g
    return calcium, spikes


def half_inning(cumulative, batter):
    outs = runs = bases = 0
    while outs < 3:
        event = np.searchsorted(cumulative[batter], np.random.random())
        batter = (batter + 1) % 9
        if event == 0:
            outs += 1
            if outs < 3 and bases & 1 and np.random.random() < 0.12:  # double play
                outs += 1
                bases &= 0b110
            continue
        if event == 1:
            bases |= bases + 1  # only forced runners move
        else:
            gained = BASES_GAINED[event]
            bases = (bases << gained) | (1 << (gained - 1))
        home = bases >> 3
        while home:
            runs += home & 1
            home >>= 1
        bases &= 0b111
    return runs, batter


def batting_order_runs(rates, n_orders, n_games, seed=0):
    """Runs a game of randomly shuffled baseball line-ups."""
    np.random.seed(seed)
    order = np.arange(9)
    orders = np.empty((n_orders, 9), np.int8)
    totals = np.zeros(n_orders, np.int64)
    cumulative = np.empty((9, 6))
    for o in range(n_orders):
        np.random.shuffle(order)
        orders[o] = order
        for slot, player in enumerate(order):
            cumulative[slot] = np.cumsum(rates[player])
            cumulative[slot, -1] = 1.0
        for _game in range(n_games):
            batter = 0
            for _inning in range(9):
                runs, batter = half_inning(cumulative, batter)
                totals[o] += runs
    return orders, totals / n_games


def euler_characteristic_curve(volume):
    """The Euler characteristic of the voxels at or below each grey level of a scan."""
    nx, ny, nz = volume.shape
    change = np.zeros(256, dtype=np.int64)
    for i in range(2 * nx + 1):
        x0, x1 = max((i - 1) // 2, 0), min(i // 2, nx - 1)
        for j in range(2 * ny + 1):
            y0, y1 = max((j - 1) // 2, 0), min(j // 2, ny - 1)
            for k in range(2 * nz + 1):
                z0, z1 = max((k - 1) // 2, 0), min(k // 2, nz - 1)
                birth = 255
                for x in range(x0, x1 + 1):
                    for y in range(y0, y1 + 1):
                        birth = min(birth, volume[x, y, z0], volume[x, y, z1])
                change[birth] += -1 if (i + j + k) % 2 else 1
    return np.cumsum(change)


def apply_dilated_kernel(x, weights, bias, dilation, padding):
    span = (len(weights) - 1) * dilation
    positive = 0
    largest = -np.inf
    for i in range(-padding, len(x) + padding - span):
        total = bias
        index = i
        for w in weights:
            if index > -1 and index < len(x):
                total += w * x[index]
            index += dilation
        if total > largest:
            largest = total
        if total > 0:
            positive += 1
    return positive / (len(x) + 2 * padding - span), largest


def random_kernel_features(X, kernels):
    """Two features of each time series for each random dilated convolution kernel."""
    weights, lengths, biases, dilations, paddings = kernels
    features = np.zeros((len(X), 2 * len(lengths)), dtype=np.float32)
    for i in range(len(X)):
        a = 0
        for j in range(len(lengths)):
            b = a + lengths[j]
            features[i, 2 * j : 2 * j + 2] = apply_dilated_kernel(
                X[i], weights[a:b], biases[j], dilations[j], paddings[j]
            )
            a = b
    return features


def spare_grip(car, v, curvature):
    available = car.grip * (GRAVITY + car.downforce * v * v / car.mass)
    lateral = v * v * abs(curvature)
    if lateral >= 0.999 * available:
        return 0.0
    return math.sqrt(available**2 - lateral**2)


def stint_lap_times(curvature, ds, car, fuel, laps, wear=0.002, top_speed=95.0):
    """Lap times of a racing car as it burns fuel and tyres, and the speeds on its last lap."""
    n = len(curvature)
    v = np.empty(n)
    times = np.zeros(laps)
    entry = 20.0
    for lap in range(laps):
        now = Car(car.mass + fuel, car.power, car.drag, car.downforce, car.grip * (1 - wear * lap))
        # the fastest speed at which each point can be taken
        for i in range(n):
            bend = abs(curvature[i]) - now.grip * now.downforce / now.mass
            v[i] = top_speed
            if bend > 0:
                v[i] = min(top_speed, math.sqrt(now.grip * GRAVITY / bend))
        v[0] = min(v[0], entry)
        # accelerate out of corners
        for i in range(n - 1):
            push = min(now.power / (now.mass * v[i]), spare_grip(now, v[i], curvature[i]))
            push -= now.drag * v[i] ** 2 / now.mass
            v[i + 1] = min(v[i + 1], math.sqrt(v[i] ** 2 + 2 * push * ds))
        # brake into them
        for i in range(n - 1, 0, -1):
            brake = spare_grip(now, v[i], curvature[i]) + now.drag * v[i] ** 2 / now.mass
            v[i - 1] = min(v[i - 1], math.sqrt(v[i] ** 2 + 2 * brake * ds))
        for i in range(1, n):
            times[lap] += 2 * ds / (v[i - 1] + v[i])
        entry = v[-1]
        fuel = max(fuel - 0.02 * times[lap], 0.0)
    return times, v


def photon_bursts(stamps, detector, m, window, min_size=20):
    """Start, stop and FRET ratio of the bursts in which m photons come within a window."""
    starts, stops, ratios = [], [], []
    first = -1
    for i in range(stamps.size - m + 1):
        bright = stamps[i + m - 1] - stamps[i] <= window
        if bright and first < 0:
            first = i
        elif not bright and first >= 0:
            last = i + m - 2
            if last - first + 1 >= min_size:
                acceptor = np.count_nonzero(detector[first : last + 1])
                starts.append(stamps[first])
                stops.append(stamps[last])
                ratios.append(acceptor / (last - first + 1))
            first = -1
    return np.array(starts), np.array(stops), np.array(ratios)


def relax_time_step(state, steady, tau, dt):
    return steady + (state - steady) * math.exp(-dt / tau)


def dive_ceilings(profiles, half_times, a, b, gradient=0.85, nitrogen=0.79):
    """The shallowest safe depth along each logged dive, by Buhlmann's tissue compartments."""
    ceilings = np.zeros(profiles.shape, dtype=np.float32)
    violations = np.zeros(len(profiles), dtype=np.int32)
    for d, log in enumerate(profiles):
        tissue = np.full(len(half_times), nitrogen * (1.013 - 0.0627))
        for t, centimetres in enumerate(log):
            if centimetres < 0:  # the rest is padding
                break
            ambient = 1.013 + centimetres / 1000.0
            inspired = nitrogen * (ambient - 0.0627)
            tolerated = 0.0
            for c in range(tissue.size):
                tissue[c] = relax_time_step(tissue[c], inspired, half_times[c] / math.log(2), 1 / 6)
                limit = (tissue[c] - a[c] * gradient) / (gradient / b[c] + 1 - gradient)
                tolerated = max(tolerated, limit)
            ceilings[d, t] = max(0.0, 10 * (tolerated - 1.013))
            violations[d] += tolerated > ambient
    return ceilings, violations


def grid_bot_profit(candles, lower, upper, n_levels, stake, fee=0.001, stop_loss=None):
    """Equity of a trading bot that buys at each level of a price grid and sells one level up."""
    high, low, close = candles[:, 1], candles[:, 2], candles[:, 3]
    levels = np.linspace(lower, upper, n_levels)
    holding = np.zeros(n_levels - 1, dtype=np.bool_)
    cash = stake * n_levels
    coins = 0.0
    trades = 0
    equity = np.full(len(close), cash)
    for t in range(1, len(close)):
        for k in range(n_levels - 1):
            if holding[k]:
                if high[t] >= levels[k + 1]:
                    size = stake / levels[k]
                    cash += size * levels[k + 1] * (1 - fee)
                    coins -= size
                    holding[k] = False
                    trades += 1
            elif low[t] <= levels[k] < close[t - 1]:
                cash -= stake * (1 + fee)
                coins += stake / levels[k]
                holding[k] = True
        equity[t] = cash + coins * close[t]
        if stop_loss is not None and equity[t] < stop_loss * equity[0]:
            equity[t:] = equity[t]
            return equity, trades
    return equity, trades


def particle_motion(z, north, east, window, hop):
    """Rectilinearity, planarity and incidence of ground motion in sliding windows."""
    n = (len(z) - window) // hop + 1
    out = np.empty((3, n))
    taper = np.hanning(window)
    for w in prange(n):
        part = slice(w * hop, w * hop + window)
        data = np.vstack((z[part], north[part], east[part])).astype(np.float64)
        data = (data - data.sum(axis=1).reshape(3, 1) / window) * taper
        values, vectors = np.linalg.eigh(data @ data.T)
        small, middle, large = values
        out[0, w] = 1 - np.sqrt(middle / large)
        out[1, w] = 1 - 2 * small / (large + middle)
        out[2, w] = np.degrees(np.arccos(np.abs(vectors[0, 2])))
    return out


def lindblad_rate(rho, H, jumps):
    rate = -1j * (H @ rho - rho @ H)
    for L in jumps:
        dagger = L.conj().T
        loss = dagger @ L
        rate += L @ rho @ dagger - 0.5 * (loss @ rho + rho @ loss)
    return rate


def transmon_pulse_scan(detunings, envelope, anharmonicity, jumps, dt):
    """Populations and purity of a lossy three-level qubit after a pulse at each detuning."""
    lower = np.diag(np.sqrt(np.arange(1.0, 3.0)), 1).astype(np.complex128)
    drive = 0.5 * (lower + lower.T)
    populations = np.empty((detunings.size, 3))
    purity = np.empty(detunings.size)
    for i in prange(detunings.size):
        H0 = np.diag(np.array([0.0, detunings[i], 2 * detunings[i] + anharmonicity]))
        rho = np.zeros((3, 3), dtype=np.complex128)
        rho[0, 0] = 1.0
        for amplitude in envelope:
            H = H0 + amplitude * drive
            middle = rho + 0.5 * dt * lindblad_rate(rho, H, jumps)
            rho = rho + dt * lindblad_rate(middle, H, jumps)
        populations[i] = np.diag(rho).real
        purity[i] = np.trace(rho @ rho).real
    return populations, purity


def topsis_rank_spread(scores, is_benefit, weight_draws):
    """Mean closeness of each option over uncertain weights, and how often it takes each rank."""
    n_draws, n = weight_draws.shape[0], scores.shape[0]
    scaled = scores / np.sqrt((scores**2).sum(axis=0))
    highest = np.array([column.max() for column in scaled.T])
    lowest = np.array([column.min() for column in scaled.T])
    ideal = np.where(is_benefit, highest, lowest)
    worst = np.where(is_benefit, lowest, highest)
    ranking = np.empty((n_draws, n), dtype=np.int64)
    closeness = np.zeros(n)
    for d in prange(n_draws):
        w = weight_draws[d]
        to_ideal = np.sqrt(np.sum(((scaled - ideal) * w) ** 2, axis=1))
        to_worst = np.sqrt(np.sum(((scaled - worst) * w) ** 2, axis=1))
        c = to_worst / (to_ideal + to_worst)
        closeness += c
        ranking[d] = np.argsort(c)[::-1]
    acceptability = np.empty((n, n))
    for rank in range(n):
        acceptability[:, rank] = np.bincount(ranking[:, rank], minlength=n) / n_draws
    return closeness / n_draws, acceptability


def stem_diameters(slices, iterations=6, huber=0.01):
    """A robust circle through each breast-height slice of a laser scan of a forest."""
    circles = np.empty((len(slices), 3))
    spread = np.empty(len(slices))
    for s in prange(len(slices)):
        points = slices[np.int64(s)]
        x, y = points[:, 0], points[:, 1]
        A = np.column_stack((2 * x, 2 * y, np.ones_like(x)))
        cx, cy, c = np.linalg.solve(A.T @ A, A.T @ (x**2 + y**2))
        p = np.array([cx, cy, np.sqrt(c + cx**2 + cy**2)])
        for _ in range(iterations):
            r = np.hypot(x - p[0], y - p[1])
            residual = r - p[2]
            w = huber / np.maximum(np.abs(residual), huber)
            J = np.column_stack(((x - p[0]) / r, (y - p[1]) / r, np.ones_like(r)))
            p = p + np.linalg.solve((J.T * w) @ J, J.T @ (w * residual))
        circles[s] = p
        spread[s] = np.percentile(np.abs(np.hypot(x - p[0], y - p[1]) - p[2]), 90)
    return circles[:, :2], 2 * circles[:, 2], spread


def pose_similarities(predicted, truth, visible, sigmas):
    """The object keypoint similarity of each predicted pose to each annotated person."""
    oks = np.zeros((len(truth), len(predicted)), dtype=np.float32)
    variances = (2 * sigmas) ** 2
    for g in prange(len(truth)):
        keep = visible[g] > 0
        if not keep.any():
            continue
        joints = truth[g][keep]
        area = np.ptp(joints[:, 0]) * np.ptp(joints[:, 1]) + 1.0
        for d in range(len(predicted)):
            delta = predicted[d][keep] - joints
            e = (delta[:, 0] ** 2 + delta[:, 1] ** 2) / (2 * area * variances[keep])
            oks[g, d] = np.exp(-e).mean()
    return oks


def singular_spectrum_trends(series, window, rank=2):
    """The part of each series in its leading singular components, and their share of energy."""
    n_series, n = series.shape
    k = n - window + 1
    trend = np.empty((n_series, n))
    share = np.empty(n_series)
    overlap = np.convolve(np.ones(window), np.ones(k))
    for s in prange(n_series):
        hankel = np.empty((window, k))
        for lag in range(window):
            hankel[lag] = series[s, lag : lag + k]
        u, sigma, vt = np.linalg.svd(hankel, full_matrices=False)
        total = np.zeros(n)
        for r in range(rank):
            total += sigma[r] * np.convolve(u[:, r], vt[r])
        trend[s] = total / overlap
        share[s] = np.sum(sigma[:rank] ** 2) / np.sum(sigma**2)
    return trend, share


def fuzzy_tissue_classes(voxels, start, m=2.0, iterations=12):
    """Fuzzy c-means of multi-contrast voxels: the centres and each voxel's memberships."""
    centres = start.copy()
    n, c = voxels.shape[0], centres.shape[0]
    u = np.empty((n, c))
    for _ in range(iterations):
        for i in prange(n):
            d2 = np.sum((centres - voxels[i]) ** 2, axis=1) + 1e-12
            inverse = d2 ** (-1.0 / (m - 1.0))
            u[i] = inverse / inverse.sum()
        for j in prange(c):
            w = u[:, j] ** m
            centres[j] = (voxels * w.reshape(n, 1)).sum(axis=0) / w.sum()
    return centres, u


def power_curve_bins(wind, power, status, edges, min_count=3):
    """Each turbine's binned power curve from its clean records, and its annual energy in MWh."""
    n_turbines = wind.shape[1]
    n_bins = len(edges) - 1
    curve = np.zeros((n_turbines, n_bins))
    energy = np.empty(n_turbines)
    hours = 8760 * np.diff(1 - np.exp(-np.pi / 4 * (edges / 7.5) ** 2))
    for t in prange(n_turbines):
        running = np.logical_and(status[:, t] == 0, power[:, t] > 0)
        kw = power[:, t][running].astype(np.float64)
        which = np.digitize(wind[:, t][running], edges) - 1
        for b in range(n_bins):
            values = kw[which == b]
            if values.size < min_count:
                continue
            typical = values[np.abs(values - np.median(values)) <= 2.5 * values.std()]
            curve[t, b] = typical.mean()
        energy[t] = np.dot(curve[t], hours) / 1000
    return curve, energy


_depth = np.geomspace(2, 600, 30)
_layer = rng.uniform(20, 200, (6, 1, 60, 90))
_temp = 22 - 12 * np.tanh(np.maximum(_depth[:, None, None] - _layer, 0) / 150)
_temp[:, :, 20:35, 30:50] = np.nan
_temp[:, 18:, 15:20, 30:50] = np.nan
_city = np.kron(rng.uniform(6, 40, (12, 12)) * (rng.random((12, 12)) < 0.4), np.ones((6, 6)))
_stops = rng.integers(0, 1000, (260, 2))
_hours = np.arange(240)
_firing = rng.random((30, 6000)) < 0.01
_glow = np.array([np.convolve(row, 0.95 ** np.arange(120))[:6000] for row in _firing])
_taps = rng.choice(np.array([7, 9, 11], dtype=np.int32), 60)
_dilations = rng.integers(1, 12, 60).astype(np.int32)
_lap = np.linspace(0, 2 * np.pi, 2500)
_inside = np.repeat(rng.random(30000) < 0.1, 50)
_half_times = np.geomspace(5, 635, 16)
_dives = rng.uniform(1200, 4200, (60, 1)) * np.minimum(1, 3 * np.sin(np.linspace(0, 3.14, 360)))
_dives[np.arange(360) > rng.integers(300, 360, (60, 1))] = -1
_close = 100 + 12 * np.sin(np.arange(40000) / 900) + np.cumsum(rng.normal(0, 0.04, 40000))
_wick = rng.exponential(0.25, (2, 40000))
_ground = rng.normal(0, 200, (3, 60000)) + np.outer([900, 500, 300], np.sin(np.arange(60000) / 3))
_arcs = [rng.uniform(0, 4.5, n) for n in rng.integers(60, 300, 200)]
_poses = rng.normal(200, 40, (17, 2)) + rng.normal(0, 8, (90, 17, 2))
_tissues = np.array([[300.0, 900, 500], [700, 600, 650], [1000, 400, 560], [150, 200, 180]])
_wind = 8 * rng.weibull(2, (6000, 40))

LOOPS = {
    mixed_layer_depths: (
        _temp.astype(np.float32),
        rng.normal(35, 0.003, _temp.shape).astype(np.float32),
        _depth,
    ),
    sky_view_factor: (rng.normal(_city, 0.1).astype(np.float32), 2.0),
    savings_routes: (
        np.rint(np.linalg.norm(_stops[:, None] - _stops, axis=2)).astype(np.int64),
        rng.integers(1, 30, 260).astype(np.int16),
        200,
    ),
    richards_column: (
        np.full(30, 0.22),
        Soil(0.078, 0.43, 0.036, 1.56, 1.04),
        np.where(_hours % 80 < 10, 0.2, 0.0),
        0.04 * np.maximum(np.sin(_hours * np.pi / 12), 0),
        5.0,
        20,
        0.2 * 0.8 ** np.arange(30),
    ),
    calcium_deconvolution: (rng.normal(_glow, 0.2).astype(np.float32), 0.95, 1.5),
    batting_order_runs: (rng.dirichlet([270, 36, 60, 19, 2, 13], 9), 24, 162),
    euler_characteristic_curve: (
        np.asfortranarray(rng.integers(0, 256, (40, 44, 36)).astype(np.uint8)),
    ),
    random_kernel_features: (
        rng.normal(size=(30, 160)).astype(np.float32),
        (
            rng.normal(size=_taps.sum()),
            _taps,
            rng.uniform(-1, 1, 60),
            _dilations,
            ((_taps - 1) * _dilations // 2 * rng.integers(0, 2, 60)).astype(np.int32),
        ),
    ),
    stint_lap_times: (
        0.03 * np.sin(7 * _lap) ** 5 * np.cos(2 * _lap) + 0.001,
        2.0,
        Car(800.0, 7e5, 0.75, 2.2, 1.6),
        100.0,
        50,
    ),
    photon_bursts: (
        np.cumsum(rng.exponential(np.where(_inside, 400, 20000)).astype(np.int64)),
        (rng.random(_inside.size) < 0.4).astype(np.uint8),
        10,
        12000,
    ),
    dive_ceilings: (
        _dives.astype(np.int16),
        _half_times,
        2 / np.cbrt(_half_times),
        1.005 - 1 / np.sqrt(_half_times),
    ),
    grid_bot_profit: (
        np.c_[np.roll(_close, 1), _close + _wick[0], _close - _wick[1], _close],
        80.0,
        120.0,
        60,
        100.0,
    ),
}
ARRAYS = {
    particle_motion: (*_ground.astype(np.int32), 200, 50),
    transmon_pulse_scan: (
        np.linspace(-0.3, 0.3, 24),
        0.39 * np.hanning(100),
        -1.4,
        (np.diag([0.02, 0.028], 1).astype(complex), np.diag([0.0, 0.03, 0.06]).astype(complex)),
        0.16,
    ),
    topsis_rank_spread: (
        rng.uniform(1, 10, (30, 8)),
        np.arange(8) % 3 > 0,
        rng.dirichlet(np.full(8, 4.0), 3000),
    ),
    stem_diameters: (
        [
            rng.normal(rng.uniform(0.1, 0.4) * np.c_[np.cos(a), np.sin(a)], 0.008)
            + rng.uniform(-15, 15, 2)
            for a in _arcs
        ],
    ),
    pose_similarities: (
        rng.normal(_poses[rng.integers(0, 90, 120)], 3).astype(np.float32),
        _poses,
        rng.integers(0, 3, (90, 17)).astype(np.uint8),
        rng.uniform(0.025, 0.107, 17),
    ),
    singular_spectrum_trends: (
        rng.normal(5 + 0.01 * _hours + 2 * np.sin(_hours * np.pi / 6), 0.4, (50, 240)),
        24,
        3,
    ),
    fuzzy_tissue_classes: (
        rng.normal(_tissues[rng.integers(0, 4, 4000)], 60).astype(np.int16),
        rng.normal(_tissues, 80),
    ),
    power_curve_bins: (
        _wind.astype(np.float32),
        rng.normal(np.minimum(1.8 * _wind**3, 3000), 40).astype(np.float32),
        (rng.random(_wind.shape) < 0.05).astype(np.int8),
        np.arange(3.0, 20.5, 0.5),
    ),
}
