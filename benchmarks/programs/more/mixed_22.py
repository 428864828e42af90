"""Programs of both kinds from rivers, clinics, detectors, factories, satellites and markets."""

import math
from collections import namedtuple

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(2201)

Reaches = namedtuple("Reaches", ["downstream", "length", "slope", "width", "manning"])
HIT = np.dtype([("time", np.int64), ("channel", np.int16), ("width", np.int32), ("area", "f4")])
NODATA = -3000


def wave_celerity(q, width, slope, n):
    depth = (q * n / (width * math.sqrt(slope))) ** 0.6
    return 5.0 / 3.0 * q / (width * depth)


def muskingum_cunge(reaches, lateral, dt, q_min=0.01):
    """Route lateral inflow through a river network whose reaches are sorted from the top down."""
    nsteps, nreach = lateral.shape
    q_in = np.zeros(nreach)
    q_out = np.zeros(nreach)
    peak = np.zeros(nreach)
    hydrograph = np.zeros(nsteps)
    for t in range(nsteps):
        upstream = np.zeros(nreach)
        for r in range(nreach):
            dx = reaches.length[r]
            inflow = upstream[r] + lateral[t, r]
            q_ref = max((q_in[r] + inflow + q_out[r]) / 3.0, q_min)
            c = wave_celerity(q_ref, reaches.width[r], reaches.slope[r], reaches.manning)
            k = max(dx / c, dt)
            x = 0.5 * (1.0 - q_ref / (reaches.width[r] * reaches.slope[r] * c * dx))
            x = min(0.5, max(0.0, x))
            denom = 2.0 * k * (1.0 - x) + dt
            c0 = (dt - 2.0 * k * x) / denom
            c1 = (dt + 2.0 * k * x) / denom
            c2 = 1.0 - c0 - c1
            q = max(c0 * inflow + c1 * q_in[r] + c2 * q_out[r], 0.0)
            q_in[r], q_out[r] = inflow, q
            if q > peak[r]:
                peak[r] = q
            below = reaches.downstream[r]
            if below >= 0:
                upstream[below] += q
            else:
                hydrograph[t] += q
    return hydrograph, peak


def dose_gamma_index(reference, measured, spacing, dta=3.0, tolerance=0.03, mask=None):
    """The gamma comparison of two radiotherapy dose grids, and the share of voxels that pass."""
    if reference.shape != measured.shape:
        raise ValueError("the dose grids must have the same shape")
    nz, ny, nx = reference.shape
    dz, dy, dx = spacing
    top = np.float64(reference.max())
    rz, ry, rx = int(dta / dz), int(dta / dy), int(dta / dx)
    gamma = np.full(reference.shape, np.nan, dtype=np.float32)
    passed = evaluated = 0
    for z in range(nz):
        for y in range(ny):
            for x in range(nx):
                if mask is not None and not mask[z, y, x]:
                    continue
                dose = np.float64(reference[z, y, x])
                if dose < 0.1 * top:
                    continue
                best = np.inf
                for k in range(max(0, z - rz), min(nz, z + rz + 1)):
                    for j in range(max(0, y - ry), min(ny, y + ry + 1)):
                        for i in range(max(0, x - rx), min(nx, x + rx + 1)):
                            r2 = ((k - z) * dz) ** 2 + ((j - y) * dy) ** 2 + ((i - x) * dx) ** 2
                            r2 /= dta * dta
                            if r2 >= best:
                                continue
                            diff = (measured[k, j, i] - dose) / (tolerance * top)
                            best = min(best, r2 + diff * diff)
                gamma[z, y, x] = math.sqrt(best)
                evaluated += 1
                if best <= 1.0:
                    passed += 1
    return gamma, passed / evaluated


def cluster_pmt_hits(hits, gain, gap, min_channels=3):
    """Group time-ordered photomultiplier hits into peaks: start, length, area and top fraction."""
    n_channels = len(gain)
    peaks = np.zeros((len(hits) // min_channels, 4))
    per_channel = np.zeros(n_channels)
    n_peaks = 0
    in_peak = False
    start = end = 0
    for i, hit in enumerate(hits):
        t0 = hit["time"]
        if not in_peak:
            per_channel[:] = 0
            start = end = t0
            in_peak = True
        end = max(end, t0 + hit["width"])
        ch = hit["channel"]
        per_channel[ch] += hit["area"] / gain[ch]
        if i == len(hits) - 1 or hits[i + 1]["time"] - end >= gap:
            in_peak = False
            lit = 0
            total = top = 0.0
            for c, area in enumerate(per_channel):
                if area > 0:
                    lit += 1
                    total += area
                    if c < n_channels // 2:
                        top += area
            if lit < min_channels:
                continue
            peaks[n_peaks] = (float(start), float(end - start), total, top / total)
            n_peaks += 1
    return peaks[:n_peaks]


def best_insertion(times, order, count, job, head, tail):
    machines = times.shape[1]
    tail[count, :] = 0
    for i in range(count):
        back = count - 1 - i
        for m in range(machines):
            head[i + 1, m + 1] = max(head[i, m + 1], head[i + 1, m]) + times[order[i], m]
        for m in range(machines - 1, -1, -1):
            tail[back, m] = max(tail[back + 1, m], tail[back, m + 1]) + times[order[back], m]
    best, where = -1, 0
    for i in range(count + 1):
        finish = span = 0
        for m in range(machines):
            finish = max(finish, head[i, m + 1]) + times[job, m]
            span = max(span, finish + tail[i, m])
        if best < 0 or span < best:
            best, where = span, i
    return where, best


def neh_flow_shop(times):
    """A job order for a flow shop by the NEH heuristic with Taillard's tables, and its makespan."""
    jobs, machines = times.shape
    priority = np.argsort(-times.sum(axis=1), kind="mergesort")
    order = np.zeros(jobs, dtype=np.int32)
    head = np.zeros((jobs + 1, machines + 1), dtype=np.int64)
    tail = np.zeros_like(head)
    makespan = 0
    for count, job in enumerate(priority):
        where, makespan = best_insertion(times, order, count, job, head, tail)
        for i in range(count, where, -1):
            order[i] = order[i - 1]
        order[where] = job
    return order, makespan


def whittaker_solve(y, w, lam):
    n = y.shape[0]
    d, c, e, z = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n)
    d[0] = w[0] + lam
    c[0] = -2 * lam / d[0]
    e[0] = lam / d[0]
    z[0] = w[0] * y[0]
    d[1] = w[1] + 5 * lam - d[0] * c[0] ** 2
    c[1] = (-4 * lam - d[0] * c[0] * e[0]) / d[1]
    e[1] = lam / d[1]
    z[1] = w[1] * y[1] - c[0] * z[0]
    for i in range(2, n):
        if i == n - 1:
            diagonal, beside = 1, 0
        elif i == n - 2:
            diagonal, beside = 5, -2
        else:
            diagonal, beside = 6, -4
        d[i] = w[i] + diagonal * lam - c[i - 1] ** 2 * d[i - 1] - e[i - 2] ** 2 * d[i - 2]
        c[i] = (beside * lam - d[i - 1] * c[i - 1] * e[i - 1]) / d[i]
        e[i] = lam / d[i]
        z[i] = w[i] * y[i] - c[i - 1] * z[i - 1] - e[i - 2] * z[i - 2]
    z[-1] /= d[-1]
    z[-2] = z[-2] / d[-2] - c[-2] * z[-1]
    for i in range(n - 3, -1, -1):
        z[i] = z[i] / d[i] - c[i] * z[i + 1] - e[i] * z[i + 2]
    return z


def ndvi_upper_envelope(cube, lam, p=0.9, max_iter=10):
    """Asymmetric Whittaker smoothing of each pixel of a (time, y, x) stack with cloud gaps."""
    nt, ny, nx = cube.shape
    out = np.full((nt, ny, nx), np.nan, np.float32)
    y = np.empty(nt)
    valid = np.empty(nt)
    w = np.empty(nt)
    for row in range(ny):
        for col in range(nx):
            series = cube[:, row, col]
            good = 0
            for t in range(nt):
                if series[t] == NODATA:
                    y[t] = valid[t] = 0.0
                else:
                    y[t] = series[t] * 1e-4
                    valid[t] = 1.0
                    good += 1
                w[t] = valid[t]
            if good < 5:
                continue
            z = whittaker_solve(y, w, lam)
            for _ in range(max_iter):
                changed = False
                for t in range(nt):
                    weight = valid[t] * (p if y[t] > z[t] else 1 - p)
                    changed |= weight != w[t]
                    w[t] = weight
                if not changed:
                    break
                z = whittaker_solve(y, w, lam)
            out[:, row, col] = z
    return out


def decision_trial(drift, bound, bias, collapse, dt, t_max):
    x = bound * (2 * bias - 1)
    t = 0.0
    noise = math.sqrt(dt)
    while t < t_max:
        x += drift * dt + noise * np.random.normal(0.0, 1.0)
        t += dt
        if abs(x) >= bound * math.exp(-collapse * t):
            return t, 1 if x > 0 else -1
    return np.nan, 0


def drift_diffusion_choices(coherences, n_trials, params, seed, dt=0.002):
    """Reaction times and choices of a drift-diffusion observer with collapsing bounds."""
    np.random.seed(seed)
    gain, bound, bias, collapse, non_decision = params
    rt = np.empty((len(coherences), n_trials))
    choice = np.empty((len(coherences), n_trials), dtype=np.int8)
    for i, coherence in enumerate(coherences):
        for trial in range(n_trials):
            drift = gain * coherence + 0.3 * np.random.randn()
            t, choice[i, trial] = decision_trial(drift, bound, bias, collapse, dt, 3.0005)
            rt[i, trial] = t + non_decision + np.random.uniform(-0.05, 0.05)
    return rt, choice


def largest_triangle_buckets(x, y, n_out):
    """Indices of the points that keep the look of a long line chart."""
    n = len(x)
    if n_out >= n or n_out < 3:
        return np.arange(n)
    keep = np.zeros(n_out, dtype=np.int64)
    a = 0
    for i in range(n_out - 2):
        lo = i * (n - 2) // (n_out - 2) + 1
        hi = (i + 1) * (n - 2) // (n_out - 2) + 1
        stop = min((i + 2) * (n - 2) // (n_out - 2) + 1, n)
        mean_x = mean_y = 0.0
        for j in range(hi, stop):
            mean_x += x[j]
            mean_y += y[j]
        mean_x /= stop - hi
        mean_y /= stop - hi
        largest = -1.0
        for j in range(lo, hi):
            area = abs((x[a] - mean_x) * (y[j] - y[a]) - (x[a] - x[j]) * (mean_y - y[a]))
            if area > largest:
                largest = area
                keep[i + 1] = j
        a = keep[i + 1]
    keep[-1] = n - 1
    return keep


def spike_correlograms(trains, window, bin_size):
    """Histograms of the lags between the spikes of each pair of units, in samples."""
    half = window // bin_size
    counts = np.zeros((len(trains), len(trains), 2 * half), dtype=np.int32)
    for a, first in enumerate(trains):
        for b in range(a, len(trains)):
            second = trains[b]
            start = 0
            for i, t in enumerate(first):
                while start < second.size and second[start] < t - window:
                    start += 1
                for j in range(start, second.size):
                    lag = second[j] - t
                    if lag >= window:
                        break
                    if a != b or i != j:
                        counts[a, b, half + lag // bin_size] += 1
            if a != b:
                counts[b, a] = counts[a, b, ::-1]
    return counts


def cfar_detections(power, guard, train, scale, method="cell"):
    """Range-Doppler cells that stand above the noise on either side of them."""
    n_doppler, n_range = power.shape
    reach = guard + train
    found = []
    for d in range(n_doppler):
        for r in range(reach, n_range - reach):
            near = far = 0.0
            for k in range(guard + 1, reach + 1):
                near += np.float64(power[d, r - k])
                far += np.float64(power[d, r + k])
            if method == "cell":
                noise = (near + far) / (2 * train)
            elif method == "greatest":
                noise = max(near, far) / train
            elif method == "smallest":
                noise = min(near, far) / train
            else:
                raise ValueError("unknown method")
            cell = power[d, r]
            if cell > scale * noise and cell >= max(power[d - 1, r], power[(d + 1) % n_doppler, r]):
                found.append((d, r, 10 * math.log10(cell / noise)))
    table = np.empty((len(found), 3))
    for i, (d, r, snr) in enumerate(found):
        table[i, 0] = d
        table[i, 1] = r
        table[i, 2] = snr
    return table


def quadratic_weights(f):
    return 0.5 * (1.5 - f) ** 2, 0.75 - (f - 1.0) ** 2, 0.5 * (f - 0.5) ** 2


def material_point_drop(x0, v0, n_grid, steps, dt=2e-4, stiffness=400.0):
    """A weakly compressible blob that hits the floor, by the moving least squares MPM."""
    x = x0.copy()
    v = v0.copy()
    n = x.shape[0]
    dx = 1.0 / n_grid
    mass = (0.5 * dx) ** 2
    C = np.zeros((n, 2, 2))
    J = np.ones(n)
    grid_v = np.zeros((n_grid, n_grid, 2))
    grid_m = np.zeros((n_grid, n_grid))
    for _ in range(steps):
        grid_v.fill(0.0)
        grid_m.fill(0.0)
        # particles to grid
        for p in range(n):
            bx, by = int(x[p, 0] / dx - 0.5), int(x[p, 1] / dx - 0.5)
            fx, fy = x[p, 0] / dx - bx, x[p, 1] / dx - by
            wx, wy = quadratic_weights(fx), quadratic_weights(fy)
            stress = -dt * 4 * stiffness * mass * (J[p] - 1) / dx**2
            for i in range(3):
                for j in range(3):
                    w = wx[i] * wy[j]
                    offset = ((i - fx) * dx, (j - fy) * dx)
                    for d in range(2):
                        affine = C[p, d, 0] * offset[0] + C[p, d, 1] * offset[1]
                        momentum = mass * (v[p, d] + affine) + stress * offset[d]
                        grid_v[bx + i, by + j, d] += w * momentum
                    grid_m[bx + i, by + j] += w * mass
        # gravity and walls
        for i in range(n_grid):
            for j in range(n_grid):
                if grid_m[i, j] <= 0:
                    continue
                vx = grid_v[i, j, 0] / grid_m[i, j]
                vy = grid_v[i, j, 1] / grid_m[i, j] - 9.8 * dt
                if (i < 3 and vx < 0) or (i > n_grid - 4 and vx > 0):
                    vx = 0.0
                if (j < 3 and vy < 0) or (j > n_grid - 4 and vy > 0):
                    vy = 0.0
                grid_v[i, j, 0] = vx
                grid_v[i, j, 1] = vy
        # grid to particles
        for p in range(n):
            bx, by = int(x[p, 0] / dx - 0.5), int(x[p, 1] / dx - 0.5)
            fx, fy = x[p, 0] / dx - bx, x[p, 1] / dx - by
            wx, wy = quadratic_weights(fx), quadratic_weights(fy)
            for d in range(2):
                speed = along_x = along_y = 0.0
                for i in range(3):
                    for j in range(3):
                        g = wx[i] * wy[j] * grid_v[bx + i, by + j, d]
                        speed += g
                        along_x += g * (i - fx)
                        along_y += g * (j - fy)
                v[p, d] = speed
                x[p, d] += dt * speed
                C[p, d, 0] = 4 * along_x / dx
                C[p, d, 1] = 4 * along_y / dx
            J[p] *= 1 + dt * (C[p, 0, 0] + C[p, 1, 1])
    return x, v, J


def encode_polyline(coords, precision=5):
    """The bytes of a route in the encoded polyline format of web maps."""
    factor = 10**precision
    out = np.empty(coords.size * 7, dtype=np.uint8)
    previous = [0, 0]
    pos = 0
    for point in coords:
        for axis in range(2):
            value = math.floor(point[axis] * factor + 0.5)
            delta = value - previous[axis]
            previous[axis] = value
            delta = ~(delta << 1) if delta < 0 else delta << 1
            while delta >= 0x20:
                out[pos] = (0x20 | (delta & 0x1F)) + 63
                pos += 1
                delta >>= 5
            out[pos] = delta + 63
            pos += 1
    return out[:pos]


def ordinal_complexity(signals, order=4, delay=1):
    """Normalised permutation entropy of each column, and its count of forbidden patterns."""
    n, channels = signals.shape
    patterns = 1
    for k in range(2, order + 1):
        patterns *= k
    windows = n - (order - 1) * delay
    entropy = np.zeros(channels)
    forbidden = np.zeros(channels, np.int64)
    for ch in range(channels):
        s = signals[:, ch]
        counts = np.zeros(patterns, np.int64)
        for t in range(windows):
            code = 0
            for i in range(order - 1):
                smaller = 0
                for j in range(i + 1, order):
                    smaller += s[t + j * delay] < s[t + i * delay]
                code = code * (order - i) + smaller
            counts[code] += 1
        p = counts[counts > 0] / windows
        entropy[ch] = -np.sum(p * np.log(p)) / np.log(patterns)
        forbidden[ch] = patterns - len(p)
    return entropy, forbidden


def fama_macbeth(returns, exposures, caps=None):
    """Factor premia from one cross-sectional regression a month, and their t statistics."""
    months, _, k = exposures.shape
    premia = np.empty((months, k + 1))
    r2 = np.empty(months)
    for t in prange(months):
        listed = ~np.isnan(returns[t])
        y = returns[t][listed]
        X = np.hstack((np.ones((y.size, 1)), exposures[t][listed]))
        if caps is not None:
            root = np.sqrt(caps[t][listed])
            X = X * root.reshape(-1, 1)
            y = y * root
        beta = np.linalg.lstsq(X, y)[0]
        premia[t] = beta
        r2[t] = 1 - np.var(y - X @ beta) / np.var(y)
    t_stat = np.empty(k + 1)
    for j in range(k + 1):
        t_stat[j] = premia[:, j].mean() / premia[:, j].std() * np.sqrt(months - 1)
    return premia, t_stat, r2


def landmarks_from_views(cameras, pixels, confidence, threshold=0.3):
    """Points in space from their pixels in several cameras, and the mean reprojection error."""
    n_points = pixels.shape[0]
    points = np.full((n_points, 3), np.nan)
    error = np.full(n_points, np.nan)
    for p in prange(n_points):
        seen = np.where(confidence[p] > threshold)[0]
        if len(seen) >= 2:
            A = np.zeros((2 * len(seen), 4))
            for k, c in enumerate(seen):
                u, v = pixels[p, c]
                A[2 * k] = u * cameras[c, 2] - cameras[c, 0]
                A[2 * k + 1] = v * cameras[c, 2] - cameras[c, 1]
            _, _, vt = np.linalg.svd(A, full_matrices=False)
            X = vt[-1] / vt[-1, 3]
            points[p] = X[:3]
            total = 0.0
            for c in seen:
                image = cameras[c] @ X
                total += np.linalg.norm(image[:2] / image[2] - pixels[p, c])
            error[p] = total / len(seen)
    return points, error


def local_regression_surface(coords, X, y, bandwidth, kernel="gaussian"):
    """Geographically weighted regression: coefficients at each site, and the corrected AIC."""
    n, k = X.shape
    betas = np.empty((n, k))
    trace = 0.0
    rss = 0.0
    for i in prange(n):
        d = np.sqrt(((coords - coords[i]) ** 2).sum(axis=1)) / bandwidth
        if kernel == "gaussian":
            w = np.exp(-0.5 * d**2)
        elif kernel == "bisquare":
            w = np.where(d < 1, (1 - d**2) ** 2, 0.0)
        else:
            w = np.exp(-d)
        XtW = X.T * w
        inverse = np.linalg.inv(XtW @ X)
        beta = inverse @ (XtW @ y)
        betas[i] = beta
        trace += X[i] @ inverse @ X[i] * w[i]
        rss += (y[i] - np.dot(X[i], beta)) ** 2
    aicc = n * np.log(2 * np.pi * rss / n) + n * (n + trace) / (n - 2 - trace)
    return betas, aicc


def flood_return_levels(maxima, periods):
    """Design floods of each gauge from a GEV distribution fitted by L-moments."""
    gauges = maxima.shape[1]
    levels = np.empty((gauges, periods.size))
    reduced = -np.log(1 - 1 / periods)
    for g in prange(gauges):
        record = maxima[:, g]
        x = np.sort(record[np.isfinite(record)])
        n = x.size
        rank = np.arange(n)
        b0 = x.mean()
        b1 = np.mean(x * rank / (n - 1))
        b2 = np.mean(x * rank * (rank - 1) / ((n - 1) * (n - 2)))
        l2 = 2 * b1 - b0
        c = 2 / (3 + (6 * b2 - 6 * b1 + b0) / l2) - math.log(2) / math.log(3)
        k = 7.859 * c + 2.9554 * c**2
        alpha = l2 * k / ((1 - 2**-k) * math.gamma(1 + k))
        levels[g, :] = b0 + alpha / k * (math.gamma(1 + k) - reduced**k)
    return levels


def christoffel_speeds(stiffness, density, theta, phi):
    """The three sound speeds of a crystal in each direction, and the tilt of the fastest mode."""
    speeds = np.empty((len(theta), len(phi), 3))
    tilt = np.empty((len(theta), len(phi)))
    for i in prange(len(theta)):
        for j in range(len(phi)):
            a = np.sin(theta[i]) * np.cos(phi[j])
            b = np.sin(theta[i]) * np.sin(phi[j])
            c = np.cos(theta[i])
            D = np.array(
                [[a, 0.0, 0.0, 0.0, c, b], [0.0, b, 0.0, c, 0.0, a], [0.0, 0.0, c, b, a, 0.0]]
            )
            values, vectors = np.linalg.eigh(D @ stiffness @ D.T)
            speeds[i, j] = np.sqrt(values[::-1] / density)
            tilt[i, j] = np.linalg.norm(np.cross(vectors[:, 2], np.array([a, b, c])))
    return speeds, tilt


def lifetime_phasors(decays, period, harmonic=1, min_photons=100):
    """Phasor coordinates and phase lifetime of each pixel of a photon-counting image."""
    ny, nx, bins = decays.shape
    omega = 2 * np.pi * harmonic / period
    wave = np.exp(1j * omega * (np.arange(bins) + 0.5) * period / bins)
    phasor = np.zeros((ny, nx), dtype=np.complex128)
    tau = np.zeros((ny, nx), dtype=np.float32)
    for y in prange(ny):
        for x in range(nx):
            counts = decays[y, x].astype(np.float64)
            signal = np.maximum(counts - np.median(counts[-8:]), 0.0)
            photons = signal.sum()
            if photons >= min_photons:
                z = (signal * wave).sum() / photons
                phasor[y, x] = z
                tau[y, x] = z.imag / z.real / omega
    return phasor.real, phasor.imag, tau


def minimum_image(d, box):
    return d - box * np.rint(d / box)


def hydrogen_bond_counts(frames, boxes, r_cut=3.5, angle_cut=30.0):
    """Hydrogen bonds that each water molecule gives and takes in each frame of a trajectory."""
    n_frames, n_water = frames.shape[0], frames.shape[1] // 3
    given = np.zeros((n_frames, n_water), dtype=np.int16)
    taken = np.zeros((n_frames, n_water), dtype=np.int16)
    limit = np.cos(np.deg2rad(angle_cut))
    for f in prange(n_frames):
        xyz = frames[f].astype(np.float64)
        oxygen = xyz[::3]
        for i in range(n_water):
            d = minimum_image(oxygen - oxygen[i], boxes[f])
            r = np.sqrt(np.sum(d * d, axis=1))
            close = np.nonzero((r > 0) & (r < r_cut))[0]
            for h in (1, 2):
                bond = xyz[3 * i + h] - oxygen[i]
                cosine = (d[close] * bond).sum(axis=1) / (r[close] * np.linalg.norm(bond))
                partners = close[cosine > limit]
                given[f, i] += partners.size
                for j in partners:
                    taken[f, j] += 1
    return given, taken


def quantised_neighbours(queries, codebooks, codes, k=10):
    """Each query's nearest vectors in a database that is stored as product-quantiser codes."""
    n_sub, _, width = codebooks.shape
    ids = np.empty((len(queries), k), dtype=np.int32)
    distances = np.empty((len(queries), k), dtype=np.float32)
    for q in prange(len(queries)):
        parts = queries[q].reshape(n_sub, width)
        total = np.zeros(codes.shape[0])
        for m in range(n_sub):
            table = np.square(codebooks[m] - parts[m]).sum(axis=1)
            total += table[codes[:, m]]
        best = np.argsort(total)[:k]
        ids[q] = best
        distances[q] = np.sqrt(total[best])
    return ids, distances


_below = np.minimum(np.arange(300) + rng.integers(1, 12, 300), 299).astype(np.int32)
_below[-1] = -1
_storm = 0.05 + np.exp(-(((np.arange(500) - 120) / 40) ** 2))
_z, _y, _x = np.mgrid[-1:1:24j, -1:1:36j, -1:1:36j]
_dose = 60 * np.exp(-3 * (_x**2 + _y**2 + _z**2))
_hits = np.zeros(50000, HIT)
_hits["time"] = np.cumsum(rng.exponential(90, _hits.size).astype(np.int64))
_hits["channel"] = rng.integers(0, 64, _hits.size)
_hits["width"] = rng.integers(10, 60, _hits.size)
_hits["area"] = rng.gamma(4, 20, _hits.size)
_season = 4500 + 2500 * np.sin(np.arange(92) * 2 * np.pi / 23)[:, None, None]
_ndvi = rng.normal(_season, 500, (92, 24, 28)).astype(np.int16)
_ndvi[rng.random(_ndvi.shape) < 0.2] = NODATA
_ndvi[:, :3, :4] = NODATA
_echo = rng.exponential(1.0, (128, 1024)) * (1 + 60 * (rng.random((128, 1024)) < 0.003))
_loadings = rng.normal(size=(180, 400, 5))
_returns = rng.normal(_loadings @ np.array([0.004, -0.002, 0.003, 0.0, 0.001]), 0.06)
_cameras = np.array(
    [
        [[np.cos(a), 0, np.sin(a), 0], [0, 1, 0, 0.1 * a], [-np.sin(a), 0, np.cos(a), 6]]
        for a in np.linspace(0, 2.5, 6)
    ]
)
_images = np.einsum("cij,pj->pci", _cameras, np.c_[rng.uniform(-1, 1, (1500, 3)), np.ones(1500)])
_sites = rng.uniform(0, 10, (500, 2))
_design = np.c_[np.ones(500), rng.normal(size=(500, 3))]
_floods = rng.gumbel(300, 90, (70, 3000))
_olivine = np.diag([320.5, 196.5, 233.5, 64.0, 77.0, 78.7])
_olivine[[0, 1, 0, 2, 1, 2], [1, 0, 2, 0, 2, 1]] = np.repeat([68.1, 71.6, 76.8], 2)
_decay = 60 * np.exp(-np.linspace(0, 12.5, 64) / rng.uniform(1, 3, (96, 112, 1)))
_water = np.repeat(rng.uniform(0, 15.5, (12, 125, 3)), 3, axis=1)
_water += rng.normal(0, 0.55, _water.shape) * (np.arange(375) % 3 > 0)[:, None]

LOOPS = {
    muskingum_cunge: (
        Reaches(
            _below,
            rng.uniform(800, 3000, 300),
            rng.uniform(5e-4, 4e-3, 300),
            np.linspace(5, 60, 300),
            0.035,
        ),
        np.outer(_storm, rng.uniform(0.2, 2, 300)).astype(np.float32),
        600.0,
    ),
    dose_gamma_index: (
        _dose.astype(np.float32),
        rng.normal(1.03 * np.roll(_dose, 1, axis=2), 0.6).astype(np.float32),
        (2.5, 1.25, 1.25),
    ),
    cluster_pmt_hits: (_hits, rng.uniform(60, 100, 64), 150),
    neh_flow_shop: (rng.integers(1, 100, (220, 20)).astype(np.int32),),
    ndvi_upper_envelope: (_ndvi, 10.0),
    drift_diffusion_choices: (
        np.array([0.0, 0.032, 0.064, 0.128, 0.256, 0.512]),
        200,
        (8.0, 1.0, 0.52, 0.3, 0.3),
        7,
    ),
    largest_triangle_buckets: (
        np.cumsum(rng.uniform(0.5, 1.5, 900000)),
        np.cumsum(rng.normal(size=900000)),
        2000,
    ),
    spike_correlograms: (
        [np.sort(rng.integers(0, 3000000, n)) for n in rng.integers(800, 2500, 16)],
        1500,
        30,
    ),
    cfar_detections: (np.asfortranarray(_echo, dtype=np.float32), 2, 12, 9.0, "greatest"),
    material_point_drop: (
        rng.uniform((0.35, 0.08), (0.6, 0.3), (500, 2)),
        np.tile([0.5, -2.0], (500, 1)),
        32,
        40,
    ),
    encode_polyline: (
        np.cumsum(rng.normal(0, 4e-4, (200000, 2)), axis=0) + np.array([48.1, 11.5]),
    ),
    ordinal_complexity: (np.cumsum(rng.normal(size=(12000, 8)), axis=0).astype(np.float32), 5, 2),
}
ARRAYS = {
    fama_macbeth: (np.where(rng.random(_returns.shape) < 0.1, np.nan, _returns), _loadings, None),
    landmarks_from_views: (
        _cameras,
        rng.normal(_images[..., :2] / _images[..., 2:], 0.002),
        rng.random((1500, 6)).astype(np.float32),
    ),
    local_regression_surface: (
        _sites,
        _design,
        rng.normal(2 + _design[:, 1] * np.sin(_sites[:, 0] / 2) + _design[:, 2], 0.3),
        3.0,
        "bisquare",
    ),
    flood_return_levels: (
        np.where(rng.random(_floods.shape) < 0.15, np.nan, _floods),
        np.array([2.0, 5.0, 10.0, 25.0, 50.0, 100.0, 200.0]),
    ),
    christoffel_speeds: (_olivine, 3.355, np.linspace(0.05, 1.5, 45), np.linspace(0.05, 3.1, 60)),
    lifetime_phasors: (rng.poisson(_decay + 1).astype(np.uint16), 12.5),
    hydrogen_bond_counts: (_water.astype(np.float32), rng.normal(15.5, 0.03, (12, 3))),
    quantised_neighbours: (
        rng.normal(size=(32, 64)).astype(np.float32),
        rng.normal(size=(8, 256, 8)),
        rng.integers(0, 256, (4000, 8)).astype(np.uint8),
    ),
}
