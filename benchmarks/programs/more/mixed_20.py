"""Programs of both kinds from colliders, rivers, clinics, registries, circuits and vision."""

import math
from collections import namedtuple

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(2001)

TWO_PI = 2.0 * np.pi
SnowParams = namedtuple("SnowParams", "t_snow t_rain melt_min melt_max refreeze holding lapse")
Steel = namedtuple("Steel", ["shear", "bulk", "yield0", "saturation", "rate", "kinematic"])
# A cube as six tetrahedra about its diagonal; bits 0, 1 and 2 of a corner are its offsets.
TETRAHEDRA = np.array(
    [[0, 1, 3, 7], [0, 1, 5, 7], [0, 2, 3, 7], [0, 2, 6, 7], [0, 4, 5, 7], [0, 4, 6, 7]],
    dtype=np.int8,
)
MAJOR_PROFILE = np.array([6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88])
MINOR_PROFILE = np.array([6.33, 2.68, 3.52, 5.38, 2.6, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17])


def delta_phi(a, b):
    return (a - b + np.pi) % TWO_PI - np.pi


def anti_kt_jets(offsets, pt, eta, phi, radius=0.4, min_pt=20.0):
    """The number of jets in each event, their scalar sum, and the mass of the leading two."""
    n_events = len(offsets) - 1
    n_jets = np.zeros(n_events, dtype=np.int32)
    ht = np.zeros(n_events)
    mjj = np.full(n_events, np.nan)
    for event in range(n_events):
        start, stop = offsets[event], offsets[event + 1]
        p = pt[start:stop].astype(np.float64)
        y = eta[start:stop].astype(np.float64)
        f = phi[start:stop].astype(np.float64)
        n = len(p)
        jets = []
        while n > 0:
            best, first, second = np.inf, -1, -1
            for i in range(n):
                beam = p[i] ** -2
                if beam < best:
                    best, first, second = beam, i, -1
                for j in range(i):
                    dr2 = (y[i] - y[j]) ** 2 + delta_phi(f[i], f[j]) ** 2
                    d = min(beam, p[j] ** -2) * dr2 / radius**2
                    if d < best:
                        best, first, second = d, i, j
            if second >= 0:
                w = p[first] / (p[first] + p[second])
                y[second] += w * (y[first] - y[second])
                f[second] += w * delta_phi(f[first], f[second])
                p[second] += p[first]
            elif p[first] > min_pt:
                jets.append((p[first], y[first], f[first]))
            n -= 1
            p[first], y[first], f[first] = p[n], y[n], f[n]
        jets.sort(reverse=True)
        n_jets[event] = len(jets)
        for jet in jets:
            ht[event] += jet[0]
        if len(jets) >= 2:
            pt1, y1, f1 = jets[0]
            pt2, y2, f2 = jets[1]
            mjj[event] = math.sqrt(2 * pt1 * pt2 * (math.cosh(y1 - y2) - math.cos(f1 - f2)))
    return n_jets, ht, mjj


def snow_fraction(temp, par):
    if temp <= par.t_snow:
        return 1.0
    if temp >= par.t_rain:
        return 0.0
    return (par.t_rain - temp) / (par.t_rain - par.t_snow)


def snowpack_bands(forcing, elevation, area, par, initial_swe=None):
    """Snow water in each elevation band and the water that leaves the basin's pack each day."""
    day_of_year, precip, temperature = forcing
    n_days, n_bands = precip.size, elevation.size
    ice = np.zeros(n_bands)
    if initial_swe is not None:
        ice[:] = initial_swe
    liquid = np.zeros_like(ice)
    swe = np.empty((n_days, n_bands), dtype=np.float32)
    outflow = np.zeros(n_days)
    weights = area / area.sum()
    for t in range(n_days):
        season = 0.5 + 0.5 * np.sin(TWO_PI * (day_of_year[t] - 81) / 365.0)
        factor = par.melt_min + season * (par.melt_max - par.melt_min)
        for b, z in enumerate(elevation):
            temp = temperature[t] - par.lapse * (z - elevation[0])
            solid = snow_fraction(temp, par)
            rain = (1.0 - solid) * precip[t]
            ice[b] += solid * precip[t]
            if temp > 0:
                melt = min(ice[b], (factor + 0.0125 * rain) * temp)
            else:
                melt = -min(liquid[b], -par.refreeze * factor * temp)
            ice[b] -= melt
            liquid[b] += melt + rain
            excess = max(liquid[b] - par.holding * ice[b], 0.0)
            liquid[b] -= excess
            outflow[t] += weights[b] * excess
            swe[t, b] = ice[b] + liquid[b]
    return swe, outflow


def jaro_winkler(a, b, prefix_weight=0.1):
    if len(a) == 0 or len(b) == 0:
        return 0.0
    window = max(max(len(a), len(b)) // 2 - 1, 0)
    used_a = np.zeros(len(a), dtype=np.bool_)
    used_b = np.zeros(len(b), dtype=np.bool_)
    matches = 0
    for i, letter in enumerate(a):
        for j in range(max(0, i - window), min(i + window + 1, len(b))):
            if not used_b[j] and b[j] == letter:
                used_a[i] = used_b[j] = True
                matches += 1
                break
    if not matches:
        return 0.0
    swaps = k = 0
    for i in range(len(a)):
        if used_a[i]:
            while not used_b[k]:
                k += 1
            if a[i] != b[k]:
                swaps += 1
            k += 1
    jaro = (matches / len(a) + matches / len(b) + (matches - swaps // 2) / matches) / 3
    prefix = 0
    while prefix < min(4, len(a), len(b)) and a[prefix] == b[prefix]:
        prefix += 1
    return jaro + prefix * prefix_weight * (1 - jaro)


def link_surnames(left, right, left_year, right_year, threshold=0.8317):
    """Pairs of records in two registers with like names and nearly the same year of birth."""
    rows, cols, scores = [], [], []
    for i, name in enumerate(left):
        for j, other in enumerate(right):
            if abs(left_year[i] - right_year[j]) > 2:
                continue
            score = jaro_winkler(name, other)
            if score >= threshold:
                rows.append(i)
                cols.append(j)
                scores.append(score)
    return np.array(rows), np.array(cols), np.array(scores)


def edge_point(values, a, b, level, spacing):
    t = (level - values[a]) / (values[b] - values[a])
    x = (a & 1) + t * ((b & 1) - (a & 1))
    y = (a >> 1 & 1) + t * ((b >> 1 & 1) - (a >> 1 & 1))
    z = (a >> 2) + t * ((b >> 2) - (a >> 2))
    return x * spacing[0], y * spacing[1], z * spacing[2]


def facet_area(p, q, r):
    ux, uy, uz = q[0] - p[0], q[1] - p[1], q[2] - p[2]
    vx, vy, vz = r[0] - p[0], r[1] - p[1], r[2] - p[2]
    return 0.5 * math.sqrt(
        (uy * vz - uz * vy) ** 2 + (uz * vx - ux * vz) ** 2 + (ux * vy - uy * vx) ** 2
    )


def isosurface_area(volume, level, spacing=(1.0, 1.0, 1.0)):
    """The area and the count of triangles of a level surface, by marching tetrahedra."""
    nx, ny, nz = volume.shape
    values = np.empty(8)
    above = np.empty(4, np.int64)
    below = np.empty(4, np.int64)
    area = 0.0
    triangles = 0
    for k in range(nz - 1):
        for j in range(ny - 1):
            for i in range(nx - 1):
                for c in range(8):
                    values[c] = volume[i + (c & 1), j + (c >> 1 & 1), k + (c >> 2)]
                if values.min() > level or values.max() <= level:
                    continue
                for tet in TETRAHEDRA:
                    na = nb = 0
                    for corner in tet:
                        if values[corner] > level:
                            above[na] = corner
                            na += 1
                        else:
                            below[nb] = corner
                            nb += 1
                    if na == 2:
                        p = edge_point(values, above[0], below[0], level, spacing)
                        q = edge_point(values, above[0], below[1], level, spacing)
                        r = edge_point(values, above[1], below[1], level, spacing)
                        s = edge_point(values, above[1], below[0], level, spacing)
                        area += facet_area(p, q, r) + facet_area(p, r, s)
                        triangles += 2
                    elif na == 1 or nb == 1:
                        apex, base = (above[0], below) if na == 1 else (below[0], above)
                        area += facet_area(
                            edge_point(values, apex, base[0], level, spacing),
                            edge_point(values, apex, base[1], level, spacing),
                            edge_point(values, apex, base[2], level, spacing),
                        )
                        triangles += 1
    return area, triangles


def visibility_degrees(series, kind="natural", horizon=200):
    """The degree of each sample in the visibility graph of a time series."""
    n = series.shape[0]
    degree = np.zeros(n, dtype=np.uint16)
    for i in range(n - 1):
        steepest = -np.inf
        for j in range(i + 1, min(n, i + horizon)):
            height = (series[j] - series[i]) / (j - i) if kind == "natural" else series[j]
            if height > steepest:
                steepest = height
                degree[i] += 1
                degree[j] += 1
            if kind == "horizontal" and series[j] >= series[i]:
                break
    return degree


def prioritised_replay(td_errors, batch_size, n_batches, alpha=0.6, beta=0.4, seed=7):
    """Batches drawn from a sum tree whose priorities shrink as transitions are learnt."""
    np.random.seed(seed)
    n = td_errors.size
    capacity = 1
    while capacity < n:
        capacity *= 2
    tree = np.zeros(2 * capacity)
    tree[capacity : capacity + n] = (np.abs(td_errors) + 1e-3) ** alpha
    for node in range(capacity - 1, 0, -1):
        tree[node] = tree[2 * node] + tree[2 * node + 1]

    indices = np.empty((n_batches, batch_size), np.int32)
    weights = np.empty((n_batches, batch_size), np.float32)
    for b in range(n_batches):
        segment = tree[1] / batch_size
        for k in range(batch_size):
            mass = np.random.uniform(k * segment, (k + 1) * segment)
            node = 1
            while node < capacity:
                node *= 2
                if mass > tree[node]:
                    mass -= tree[node]
                    node += 1
            indices[b, k] = node - capacity
            weights[b, k] = (n * tree[node] / tree[1]) ** -beta
        weights[b] /= weights[b].max()
        for index in indices[b]:
            node = index + capacity
            tree[node] *= 0.8
            while node > 1:
                node //= 2
                tree[node] = tree[2 * node] + tree[2 * node + 1]
    return indices, weights


def qoi_encode(image):
    """An RGB image as the chunks of the Quite OK Image format."""
    height, width, _ = image.shape
    out = np.empty(height * width * 4, dtype=np.uint8)
    seen = np.full((64, 3), -1, dtype=np.int16)
    pr = pg = pb = run = pos = 0
    for pixel in image.reshape(-1, 3):
        r, g, b = np.int64(pixel[0]), np.int64(pixel[1]), np.int64(pixel[2])
        same = (r, g, b) == (pr, pg, pb)
        if same:
            run += 1
        if run == 62 or (run and not same):
            out[pos] = 0xC0 | (run - 1)
            pos += 1
            run = 0
        if same:
            continue
        slot = (r * 3 + g * 5 + b * 7 + 255 * 11) % 64
        dr, dg, db = r - pr, g - pg, b - pb
        if seen[slot, 0] == r and seen[slot, 1] == g and seen[slot, 2] == b:
            out[pos] = slot
            pos += 1
        elif -2 <= dr <= 1 and -2 <= dg <= 1 and -2 <= db <= 1:
            out[pos] = 0x40 | (dr + 2) << 4 | (dg + 2) << 2 | (db + 2)
            pos += 1
        elif -32 <= dg <= 31 and -8 <= dr - dg <= 7 and -8 <= db - dg <= 7:
            out[pos] = 0x80 | (dg + 32)
            out[pos + 1] = (dr - dg + 8) << 4 | (db - dg + 8)
            pos += 2
        else:
            out[pos] = 0xFE
            out[pos + 1 : pos + 4] = pixel
            pos += 4
        seen[slot] = pixel
        pr, pg, pb = r, g, b
    if run:
        out[pos] = 0xC0 | (run - 1)
        pos += 1
    return out[:pos]


def flow_stress(strain, mat):
    decay = math.exp(-mat.rate * strain)
    return mat.yield0 + mat.saturation * (1.0 - decay), mat.saturation * mat.rate * decay


def radial_return(strains, mat, tol=1e-10, max_iter=25):
    """Stress histories of von Mises plasticity with mixed hardening, in Mandel notation."""
    n_points, n_steps, _ = strains.shape
    stress = np.zeros_like(strains)
    accumulated = np.zeros(n_points)
    for q in range(n_points):
        plastic = np.zeros(6)
        back = np.zeros(6)
        for step in range(n_steps):
            elastic = strains[q, step] - plastic
            volumetric = elastic[0] + elastic[1] + elastic[2]
            elastic[:3] -= volumetric / 3.0
            deviator = 2.0 * mat.shear * elastic
            relative = deviator - back
            mises = math.sqrt(1.5 * np.dot(relative, relative))
            limit, slope = flow_stress(accumulated[q], mat)
            if mises > limit:
                stiffness = 3.0 * mat.shear + mat.kinematic
                dp = 0.0
                for _ in range(max_iter):
                    residual = mises - stiffness * dp - limit
                    if abs(residual) < tol * mat.yield0:
                        break
                    dp += residual / (stiffness + slope)
                    limit, slope = flow_stress(accumulated[q] + dp, mat)
                else:
                    raise RuntimeError("return mapping did not converge")
                for c in range(6):
                    flow = 1.5 * dp * relative[c] / mises
                    plastic[c] += flow
                    back[c] += 2.0 / 3.0 * mat.kinematic * flow
                    deviator[c] -= 2.0 * mat.shear * flow
                accumulated[q] += dp
            stress[q, step, :] = deviator
            stress[q, step, :3] += mat.bulk * volumetric
    return stress, accumulated


def spike_train_distances(trains, cost):
    """The Victor-Purpura distance between each two trains of spike times."""
    n = len(trains)
    result = np.zeros((n, n))
    for a in range(n):
        for b in range(a + 1, n):
            s, t = trains[a], trains[b]
            previous = np.arange(t.size + 1.0)
            current = np.empty_like(previous)
            for i, spike in enumerate(s, 1):
                current[0] = i
                for j in range(1, t.size + 1):
                    shift = previous[j - 1] + cost * abs(spike - t[j - 1])
                    current[j] = min(previous[j] + 1, current[j - 1] + 1, shift)
                previous, current = current, previous
            result[a, b] = previous[-1]
    return result + result.T


def grid_visibilities(uvw, vis, flags, freqs, kernel, n_pix, cell, weights=None):
    """Interferometer data convolved on to a regular grid, and the sum of the weights."""
    oversample, support = kernel.shape
    half = support // 2
    grid = np.zeros((n_pix, n_pix), dtype=np.complex128)
    total = 0.0
    for row in range(vis.shape[0]):
        for chan, freq in enumerate(freqs):
            if flags[row, chan]:
                continue
            scale = freq / 299792458.0 * n_pix * cell
            u = uvw[row, 0] * scale + n_pix // 2
            v = uvw[row, 1] * scale + n_pix // 2
            iu, iv = int(np.floor(u)), int(np.floor(v))
            if not (half <= iu < n_pix - half and half <= iv < n_pix - half):
                continue
            ku = kernel[int((u - iu) * oversample)]
            kv = kernel[int((v - iv) * oversample)]
            w = 1.0 if weights is None else weights[row, chan]
            value = vis[row, chan] * w
            for dv in range(support):
                for du in range(support):
                    grid[iv + dv - half, iu + du - half] += value * (kv[dv] * ku[du])
            total += w
    return grid, total


def dosing_rates(gut, central, tissue, ka, vmax, km, q, v1, v2):
    conc = central / v1
    exchange = q * (conc - tissue / v2)
    return -ka * gut, ka * gut - vmax * conc / (km + conc) - exchange, exchange


def dosing_trial(typical, omega, n_patients, dose, interval, n_doses, adherence=0.9, dt=0.25):
    """Peak, trough and exposure of virtual patients who sometimes miss a tablet."""
    np.random.seed(42)
    summary = np.zeros((n_patients, 3))
    missed = 0
    for patient in range(n_patients):
        own = np.empty(6)
        for k in range(6):
            own[k] = typical[k] * np.exp(np.random.normal(0.0, omega[k]))
        ka, vmax, km, q, v1, v2 = own
        gut = central = tissue = peak = auc = 0.0
        for _ in range(n_doses):
            if np.random.rand() < adherence:
                gut += dose
            else:
                missed += 1
            for _step in range(round(interval / dt)):
                a, b, c = dosing_rates(gut, central, tissue, ka, vmax, km, q, v1, v2)
                h = 0.5 * dt
                a, b, c = dosing_rates(
                    gut + h * a, central + h * b, tissue + h * c, ka, vmax, km, q, v1, v2
                )
                auc += (central + h * b) / v1 * dt
                gut += dt * a
                central += dt * b
                tissue += dt * c
                peak = max(peak, central / v1)
        summary[patient] = peak, central / v1, auc
    return summary, missed


def unwrap_iris(image, pupil, limbus, shape=(64, 512), method="linear"):
    """The ring between two circles as a rectangle, after Daugman's rubber sheet."""
    if method not in ("nearest", "linear"):
        raise ValueError("method must be 'nearest' or 'linear'")
    n_radii, n_angles = shape
    px, py, pr = pupil
    lx, ly, lr = limbus
    sheet = np.zeros(shape, dtype=np.float32)
    valid = np.zeros(shape, dtype=np.bool_)
    for j, theta in enumerate(np.linspace(0, TWO_PI, n_angles + 1)[:-1]):
        c, s = np.cos(theta), np.sin(theta)
        for i in range(n_radii):
            t = (i + 0.5) / n_radii
            x = (1 - t) * (px + pr * c) + t * (lx + lr * c)
            y = (1 - t) * (py + pr * s) + t * (ly + lr * s)
            if x < 0 or y < 0 or x >= image.shape[1] - 1 or y >= image.shape[0] - 1:
                continue
            if method == "nearest":
                sheet[i, j] = image[int(y + 0.5), int(x + 0.5)]
            else:
                x0, y0 = int(x), int(y)
                fx, fy = x - x0, y - y0
                top = (1 - fx) * image[y0, x0] + fx * image[y0, x0 + 1]
                bottom = (1 - fx) * image[y0 + 1, x0] + fx * image[y0 + 1, x0 + 1]
                sheet[i, j] = (1 - fy) * top + fy * bottom
            valid[i, j] = 20 < sheet[i, j] < 235
    return sheet, valid


def stamp_branch(matrix, a, b, admittance):
    matrix[a, a] += admittance
    matrix[b, b] += admittance
    matrix[a, b] -= admittance
    matrix[b, a] -= admittance


def circuit_bode(nodes, kinds, values, freqs, source, probe):
    """Gain and phase of a network of resistors, capacitors and coils, by nodal analysis."""
    n = nodes.max() + 1
    response = np.empty(freqs.size, dtype=np.complex128)
    for k in prange(freqs.size):
        s = 2j * np.pi * freqs[k]
        y = np.where(kinds == 0, 1 / values + 0j, np.where(kinds == 1, s * values, 1 / s / values))
        matrix = np.zeros((n, n), dtype=np.complex128)
        for e in range(len(y)):
            stamp_branch(matrix, nodes[e, 0], nodes[e, 1], y[e])
        current = np.zeros(n - 1, dtype=np.complex128)
        current[source - 1] = 1.0
        voltage = np.linalg.solve(matrix[1:, 1:], current)
        response[k] = voltage[probe - 1] / voltage[source - 1]
    return 20 * np.log10(np.abs(response)), np.angle(response, True)


def condition_points(points):
    centre = points.sum(axis=0) / len(points)
    shifted = points - centre
    scale = np.sqrt(2.0) / np.sqrt((shifted**2).sum(axis=1)).mean()
    transform = np.array(
        [[scale, 0.0, -scale * centre[0]], [0.0, scale, -scale * centre[1]], [0.0, 0.0, 1.0]]
    )
    return shifted * scale, transform


def fit_homographies(board, views):
    """The map from a calibration board to each view of it, and its reprojection error."""
    n_views, n, _ = views.shape
    maps = np.empty((n_views, 3, 3))
    rms = np.empty(n_views)
    src, t_src = condition_points(board)
    ones = np.ones((n, 1))
    for v in prange(n_views):
        dst, t_dst = condition_points(views[v])
        xh = np.hstack((src, ones))
        system = np.zeros((2 * n, 9))
        system[0::2, 0:3] = xh
        system[1::2, 3:6] = xh
        for k in range(3):
            system[0::2, 6 + k] = -dst[:, 0] * xh[:, k]
            system[1::2, 6 + k] = -dst[:, 1] * xh[:, k]
        _, _, vt = np.linalg.svd(system, full_matrices=False)
        h = np.linalg.inv(t_dst) @ vt[-1].copy().reshape(3, 3) @ t_src
        maps[v] = h / h[2, 2]
        projected = np.hstack((board, ones)) @ h.T
        ex = projected[:, 0] / projected[:, 2] - views[v, :, 0]
        ey = projected[:, 1] / projected[:, 2] - views[v, :, 1]
        rms[v] = np.sqrt(np.sum(ex**2 + ey**2) / n)
    return maps, rms


def gaspari_cohn(r):
    inner = 1 - 5 / 3 * r**2 + 5 / 8 * r**3 + r**4 / 2 - r**5 / 4
    outer = 4 - 5 * r + 5 / 3 * r**2 + 5 / 8 * r**3 - r**4 / 2 + r**5 / 12
    return np.where(r <= 1, inner, outer - 2 / (3 * np.maximum(r, 1.0)))


def letkf_analysis(ensemble, sites, observed, obs_var, radius, inflation=1.05):
    """An ensemble on a ring updated by a local ensemble transform Kalman filter."""
    n_grid, members = ensemble.shape
    mean = ensemble.sum(axis=1) / members
    anomalies = ensemble - mean.reshape(-1, 1)
    innovation = observed - mean[sites]
    analysis = ensemble.copy()
    for g in prange(n_grid):
        distance = np.abs(sites - np.int64(g))
        distance = np.minimum(distance, n_grid - distance)
        near = np.nonzero(distance < 2 * radius)[0]
        if near.size == 0:
            continue
        y = anomalies[sites[near]]
        c = y.T * (gaspari_cohn(distance[near] / radius) / obs_var)
        eigval, eigvec = np.linalg.eigh((members - 1) / inflation * np.eye(members) + c @ y)
        shift = (eigvec / eigval) @ eigvec.T @ (c @ innovation[near])
        spread = (eigvec * np.sqrt((members - 1) / eigval)) @ eigvec.T
        analysis[g, :] = mean[g] + anomalies[g] @ shift + anomalies[g] @ spread
    return analysis


def musical_keys(chroma, window, hop):
    """The likeliest of the 24 keys in each window of a chromagram, and its margin."""
    n = (chroma.shape[1] - window) // hop + 1
    keys = np.empty(n, dtype=np.int8)
    margin = np.empty(n)
    for w in prange(n):
        block = chroma[:, w * hop : w * hop + window].astype(np.float64)
        profile = np.sum(block * np.hanning(window), axis=1)
        scores = np.empty(24)
        for tonic in range(12):
            rotated = np.roll(profile, -tonic)
            scores[tonic] = np.corrcoef(rotated, MAJOR_PROFILE)[0, 1]
            scores[tonic + 12] = np.corrcoef(rotated, MINOR_PROFILE)[0, 1]
        keys[w] = scores.argmax()
        ranked = np.sort(scores)
        margin[w] = ranked[-1] - ranked[-2]
    return keys, margin


def normalise_gait_cycles(angles, strikes, n_points=101):
    """Joint angles over each stride on a common time base, and how far each is from the mean."""
    n_cycles, n_joints = len(strikes) - 1, angles.shape[1]
    cycles = np.empty((n_cycles, n_joints, n_points))
    excursion = np.empty((n_cycles, n_joints))
    percent = np.linspace(0.0, 100.0, n_points)
    for c in prange(n_cycles):
        stride = angles[strikes[c] : strikes[c + 1] + 1]
        phase = np.linspace(0.0, 100.0, stride.shape[0])
        for j in range(n_joints):
            trace = stride[:, j]
            ok = ~np.isnan(trace)
            cycles[c, j] = np.interp(percent, phase[ok], trace[ok])
            excursion[c, j] = np.ptp(cycles[c, j])
    template = cycles.sum(axis=0) / n_cycles
    score = np.empty(n_cycles)
    for c in prange(n_cycles):
        score[c] = np.sqrt(np.mean((cycles[c] - template) ** 2))
    return template, excursion, score


def wind_sector_weibulls(speed, direction, n_sectors=12, calm=0.5):
    """The frequency, Weibull scale and Weibull shape of the wind by mast and sector."""
    n_masts = speed.shape[1]
    table = np.full((n_masts, n_sectors, 3), np.nan)
    width = 360.0 / n_sectors
    for m in prange(n_masts):
        u = speed[:, m].astype(np.float64)
        sector = ((direction[:, m] + width / 2) % 360 // width).astype(np.int64)
        for s in range(n_sectors):
            sample = u[(sector == s) & (u > calm)]
            if len(sample) < 20:
                continue
            logs = np.log(sample)
            k = (sample.std() / sample.mean()) ** -1.086
            for _ in range(6):
                powered = sample**k
                first = np.sum(powered * logs) / powered.sum()
                second = np.sum(powered * logs**2) / powered.sum()
                k -= (first - 1 / k - logs.mean()) / (second - first**2 + 1 / k**2)
            table[m, s, 0] = sample.size / u.size
            table[m, s, 1] = np.mean(sample**k) ** (1 / k)
            table[m, s, 2] = k
    return table


def rerank_for_diversity(queries, documents, shortlist=40, k=10, trade_off=0.7):
    """The documents that maximal marginal relevance picks for each query."""
    picks = np.empty((len(queries), k), dtype=np.int32)
    for q in prange(len(queries)):
        relevance = documents @ (queries[q] / np.linalg.norm(queries[q]))
        pool = np.argsort(relevance)[::-1][:shortlist]
        vectors = documents[pool]
        similarity = vectors @ vectors.T
        redundancy = np.zeros(shortlist)
        taken = np.zeros(shortlist, dtype=np.bool_)
        for rank in range(k):
            score = trade_off * relevance[pool] - (1 - trade_off) * redundancy
            score[taken] = -np.inf
            best = np.argmax(score)
            taken[best] = True
            picks[q, rank] = pool[best]
            redundancy = np.maximum(redundancy, similarity[best])
    return picks


def period_life_tables(deaths, exposure, interest=0.03, retirement=65):
    """Life expectancy, lifespan disparity, median age at death and the price of a pension."""
    n_regions, n_years, n_ages = deaths.shape
    out = np.empty((n_regions, n_years, 4))
    discount = (1 + interest) ** -np.arange(0.0, n_ages - retirement)
    for r in prange(n_regions):
        for t in range(n_years):
            mx = (deaths[r, t] + 0.5) / exposure[r, t]
            qx = np.minimum(mx / (1 + 0.5 * mx), 0.99)
            qx[-1] = 1.0
            lx = np.concatenate((np.ones(1), np.cumprod(1 - qx)))
            dx = -np.diff(lx)
            lived = lx[1:] + 0.5 * dx
            ex = np.cumsum(lived[::-1])[::-1] / lx[:-1]
            out[r, t, 0] = ex[0]
            out[r, t, 1] = np.dot(dx, ex)
            out[r, t, 2] = np.searchsorted(1 - lx, 0.5)
            out[r, t, 3] = np.sum(lx[retirement:-1] * discount) / lx[retirement]
    return out


_offsets = np.r_[0, np.cumsum(rng.integers(8, 28, 400))]
_days = np.arange(7300)
_names = [rng.integers(97, 112, rng.integers(4, 13)).astype(np.uint8) for _ in range(600)]
_copies = [np.where(rng.random(n.size) < 0.12, 101, n).astype(np.uint8) for n in _names]
_born = rng.integers(1900, 1960, 600).astype(np.int16)
_a, _b, _c = np.mgrid[:44, :44, :36] * 0.21
_gyroid = np.sin(_a) * np.cos(_b) + np.sin(_b) * np.cos(_c) + np.sin(_c) * np.cos(_a)
_y, _x = np.mgrid[:480, :640]
_shade = 120 + 70 * np.sin(_x / 40) * np.cos(_y / 55) + 40 * ((_x // 64 + _y // 48) % 2)
_noise = rng.normal(0, 2.5, (480, 640, 3)) * (_x > 200)[:, :, None]
_taps = np.arange(-3, 4) - np.arange(16)[:, None] / 16
_ladder = np.arange(1, 17)
_board = np.mgrid[:9, :6].reshape(2, -1).T * 25.0
_warps = np.eye(3) + rng.normal(size=(200, 3, 3)) * [[0.1, 0.1, 40], [0.1, 0.1, 40], [3e-4] * 3]
_seen = np.c_[_board, np.ones(54)] @ _warps.transpose(0, 2, 1)
_strikes = np.r_[0, np.cumsum(rng.integers(95, 125, 600))]
_stride = np.interp(np.arange(_strikes[-1] + 1), _strikes, np.arange(601))
_joints = rng.normal(30 * np.sin(TWO_PI * _stride[:, None] + np.arange(6)), 1.5)
_documents = rng.normal(size=(500, 48))
_exposure = rng.uniform(2e4, 6e4, (100, 70, 101))

LOOPS = {
    anti_kt_jets: (
        _offsets,
        (1 + rng.exponential(14, _offsets[-1])).astype(np.float32),
        rng.normal(0, 1.1, _offsets[-1]).astype(np.float32),
        rng.uniform(-np.pi, np.pi, _offsets[-1]).astype(np.float32),
    ),
    snowpack_bands: (
        (
            (_days % 365 + 1).astype(np.int16),
            rng.gamma(0.4, 8, _days.size),
            rng.normal(9 - 12 * np.cos(TWO_PI * _days / 365), 3),
        ),
        np.linspace(600, 2900, 64),
        rng.uniform(2, 15, 64),
        SnowParams(-1.0, 2.5, 1.2, 4.5, 0.05, 0.1, 0.0062),
        None,
    ),
    link_surnames: (_names, _copies, _born, _born + rng.integers(-1, 2, 600).astype(np.int16)),
    isosurface_area: (np.asfortranarray(_gyroid, np.float32), 0.3, (0.8, 0.8, 1.5)),
    visibility_degrees: (np.cumsum(rng.normal(size=(4000, 3)), axis=0)[:, 1], "natural"),
    prioritised_replay: (rng.standard_t(3, 30000), 64, 400),
    qoi_encode: ((_shade[:, :, None] * [1.0, 0.8, 0.6] + _noise).astype(np.uint8),),
    radial_return: (
        rng.normal(0, 2e-3, (120, 1, 6)) * np.sin(np.arange(1, 151) / 8)[:, None]
        + rng.normal(0, 5e-5, (120, 150, 6)),
        Steel(80e3, 170e3, 250.0, 140.0, 18.0, 2500.0),
    ),
    spike_train_distances: (
        [np.sort(rng.uniform(0, 2, rng.integers(25, 70))) for _ in range(36)],
        20.0,
    ),
    grid_visibilities: (
        rng.normal(0, 350, (3000, 3)),
        (rng.normal(1, 1, (3000, 8)) + 1j * rng.normal(size=(3000, 8))).astype(np.complex64),
        rng.random((3000, 8)) < 0.08,
        np.linspace(1.2e9, 1.5e9, 8),
        np.sinc(_taps / 1.55) * np.exp(-((_taps / 2.52) ** 2)),
        256,
        1e-4,
    ),
    dosing_trial: (
        np.array([0.9, 45.0, 5.0, 6.0, 40.0, 70.0]),
        np.array([0.3, 0.25, 0.2, 0.3, 0.2, 0.25]),
        300,
        250.0,
        12.0,
        14,
    ),
    unwrap_iris: (
        rng.normal(_shade, 6).clip(0, 255).astype(np.uint8),
        (322.4, 236.7, 48.3),
        (318.9, 241.2, 251.6),
        (240, 1024),
        "linear",
    ),
}
ARRAYS = {
    circuit_bode: (
        np.r_[np.c_[_ladder[:-1], _ladder[1:]], np.tile(np.c_[_ladder, 0 * _ladder], (2, 1))],
        np.repeat(np.array([2, 1, 0], np.uint8), [15, 16, 16]),
        np.repeat([1e-3, 1e-7, 900.0], [15, 16, 16]) * rng.uniform(0.9, 1.1, 47),
        np.geomspace(100, 3e4, 1200),
        1,
        16,
    ),
    fit_homographies: (_board, rng.normal(_seen[:, :, :2] / _seen[:, :, 2:], 0.3)),
    letkf_analysis: (
        rng.normal(np.sin(np.arange(240) / 9)[:, None], 0.6, (240, 16)),
        np.sort(rng.choice(240, 110, replace=False)),
        rng.normal(0, 0.8, 110),
        0.25,
        7.3,
    ),
    musical_keys: (rng.gamma(0.6, 1, (4000, 12)).astype(np.float32).T, 64, 16),
    normalise_gait_cycles: (np.where(rng.random(_joints.shape) < 0.02, np.nan, _joints), _strikes),
    wind_sector_weibulls: (
        (8 * rng.weibull(2.1, (4380, 12))).astype(np.float32),
        (np.degrees(rng.vonmises(-2, 0.8, (4380, 12))) % 360).astype(np.int16),
    ),
    rerank_for_diversity: (
        rng.normal(size=(200, 48)),
        _documents / np.linalg.norm(_documents, axis=1, keepdims=True),
    ),
    period_life_tables: (
        rng.poisson(_exposure * (4e-4 + 3e-5 * np.exp(0.095 * np.arange(101)))).astype(np.int32),
        _exposure,
    ),
}
