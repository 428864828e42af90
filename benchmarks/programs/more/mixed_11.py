"""Programs of both kinds from text search, imaging, chemistry, acoustics, credit and ecology."""

import heapq
import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(103)

SPEED_OF_SOUND = 343.0
D65 = np.array([0.95047, 1.0, 1.08883])
RGB_TO_XYZ = np.array(
    [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
)


def keyword_automaton(letters, starts, alphabet):
    goto = np.zeros((len(letters) + 1, alphabet), dtype=np.int32)
    ending = np.zeros(len(letters) + 1, dtype=np.int32)
    states = 1
    for word in range(len(starts) - 1):
        state = 0
        for letter in letters[starts[word] : starts[word + 1]]:
            if goto[state, letter] == 0:
                goto[state, letter] = states
                states += 1
            state = goto[state, letter]
        ending[state] += 1
    fallback = np.zeros(states, dtype=np.int32)
    queue = [state for state in goto[0] if state != 0]
    while queue:
        state = queue.pop(0)
        ending[state] += ending[fallback[state]]
        for letter in range(alphabet):
            following = goto[state, letter]
            if following:
                fallback[following] = goto[fallback[state], letter]
                queue.append(following)
            else:
                goto[state, letter] = goto[fallback[state], letter]
    return goto, ending


def count_keywords(documents, letters, starts):
    goto, ending = keyword_automaton(letters, starts, 26)
    hits = np.zeros(len(documents), dtype=np.int64)
    for d in prange(len(documents)):
        state = 0
        for letter in documents[d]:
            state = goto[state, letter]
            hits[d] += ending[state]
    return hits


def fade(t):
    return t * t * t * (t * (6 * t - 15) + 10)


def lerp(a, b, t):
    return a + t * (b - a)


def corner_slope(table, i, j, dx, dy):
    h = table[(table[i & 255] + j) & 255]
    return (dx if h & 1 else -dx) + (dy if h & 2 else -dy)


def gradient_noise(table, x, y):
    i, j = math.floor(x), math.floor(y)
    x, y = x - i, y - j
    u = fade(x)
    low = lerp(corner_slope(table, i, j, x, y), corner_slope(table, i + 1, j, x - 1, y), u)
    high = lerp(
        corner_slope(table, i, j + 1, x, y - 1), corner_slope(table, i + 1, j + 1, x - 1, y - 1), u
    )
    return lerp(low, high, fade(y))


def fractal_noise(table, x, y, octaves=5, persistence=0.5):
    total, amplitude = 0.0, 1.0
    for _ in range(octaves):
        total += amplitude * gradient_noise(table, x, y)
        x, y, amplitude = 2 * x, 2 * y, amplitude * persistence
    return total


def generate_terrain(table, size, scale):
    heights = np.empty((size, size))
    for row in prange(size):
        for col in range(size):
            x, y = col / scale, row / scale
            warp = fractal_noise(table, x + 5.2, y - 1.3, octaves=2)
            heights[row, col] = fractal_noise(table, x + 0.4 * warp, y - 0.4 * warp)
    return heights


def demosaic(raw):
    """Interpolates an RGGB mosaic: green along edges, then the differences from green."""
    h, w = raw.shape
    green = raw.astype(np.int32)
    for y in prange(2, h - 2):
        for x in range(2 + y % 2, w - 2, 2):
            c = np.int32(raw[y, x])
            left, right = np.int32(raw[y, x - 1]), np.int32(raw[y, x + 1])
            up, down = np.int32(raw[y - 1, x]), np.int32(raw[y + 1, x])
            ch = 2 * c - np.int32(raw[y, x - 2]) - np.int32(raw[y, x + 2])
            cv = 2 * c - np.int32(raw[y - 2, x]) - np.int32(raw[y + 2, x])
            if abs(left - right) + abs(ch) < abs(up - down) + abs(cv):
                green[y, x] = (2 * (left + right) + ch) // 4
            else:
                green[y, x] = (2 * (up + down) + cv) // 4
    diff = raw.astype(np.int32) - green
    rgb = np.zeros((h, w, 3), np.uint16)
    for y in prange(3, h - 3):
        for x in range(3, w - 3):
            if (x + y) % 2 == 0:
                a = diff[y, x]
                b = (
                    diff[y - 1, x - 1]
                    + diff[y - 1, x + 1]
                    + diff[y + 1, x - 1]
                    + diff[y + 1, x + 1]
                ) // 4
            else:
                a = (diff[y, x - 1] + diff[y, x + 1]) // 2
                b = (diff[y - 1, x] + diff[y + 1, x]) // 2
            if y % 2 == 1:
                a, b = b, a
            g = green[y, x]
            rgb[y, x, 0] = min(max(g + a, 0), 4095)
            rgb[y, x, 1] = min(max(g, 0), 4095)
            rgb[y, x, 2] = min(max(g + b, 0), 4095)
    return rgb


def clade_likelihoods(node, children, lengths, alignment, rate):
    taxa, sites = alignment.shape
    if node < taxa:
        partial = np.zeros((sites, 4))
        for site in range(sites):
            partial[site, alignment[node, site]] = 1.0
        return partial
    partial = np.ones((sites, 4))
    for child in children[node - taxa]:
        below = clade_likelihoods(child, children, lengths, alignment, rate)
        unchanged = math.exp(-4 / 3 * rate * lengths[child])
        for site in range(sites):
            mixed = 0.25 * (1 - unchanged) * below[site].sum()
            for base in range(4):
                partial[site, base] *= mixed + unchanged * below[site, base]
    return partial


def tree_likelihood(children, lengths, alignment, rates):
    root = 2 * len(alignment) - 2
    per_site = np.zeros(alignment.shape[1])
    for rate in rates:
        per_site += clade_likelihoods(root, children, lengths, alignment, rate).sum(axis=1) / 4
    return np.log(per_site / len(rates)).sum()


def sphere_points(count):
    k = np.arange(count) + 0.5
    z = 1 - 2 * k / count
    angle = np.pi * (3 - np.sqrt(5.0)) * k
    return np.stack((np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z), 1)


def distance_squared_to(atoms, j, x, y, z):
    return (atoms[j, 0] - x) ** 2 + (atoms[j, 1] - y) ** 2 + (atoms[j, 2] - z) ** 2


def accessible_surface(atoms, radii, probe, n_points):
    n_atoms = atoms.shape[0]
    dots = sphere_points(n_points)
    reach = radii + probe
    area = np.zeros(n_atoms)
    for i in prange(n_atoms):
        x, y, z = atoms[i, 0], atoms[i, 1], atoms[i, 2]
        touching = [
            j
            for j in range(n_atoms)
            if j != i and distance_squared_to(atoms, j, x, y, z) < (reach[i] + reach[j]) ** 2
        ]
        exposed = 0
        for dot in dots:
            px, py, pz = x + reach[i] * dot[0], y + reach[i] * dot[1], z + reach[i] * dot[2]
            for j in touching:
                if distance_squared_to(atoms, j, px, py, pz) < reach[j] ** 2:
                    break
            else:
                exposed += 1
        area[i] = 4 * np.pi * reach[i] ** 2 * exposed / n_points
    return area


def mirror(index, source, length):
    return index * length + (source if index % 2 == 0 else length - source)


def room_responses(room, source, microphones, reflection, order, rate, samples):
    responses = np.zeros((microphones.shape[0], samples))
    for m in prange(microphones.shape[0]):
        for i in range(-order, order + 1):
            dx = mirror(i, source[0], room[0]) - microphones[m, 0]
            for j in range(abs(i) - order, order - abs(i) + 1):
                dy = mirror(j, source[1], room[1]) - microphones[m, 1]
                left = order - abs(i) - abs(j)
                for k in range(-left, left + 1):
                    dz = mirror(k, source[2], room[2]) - microphones[m, 2]
                    distance = math.sqrt(dx * dx + dy * dy + dz * dz)
                    gain = reflection ** (abs(i) + abs(j) + abs(k)) / (4 * math.pi * distance)
                    delay = distance / SPEED_OF_SOUND * rate
                    for n in range(max(int(delay) - 3, 0), min(int(delay) + 5, samples)):
                        t = n - delay
                        window = 0.5 + 0.5 * math.cos(math.pi * t / 4)
                        responses[m, n] += gain * window * np.sinc(t)
    return responses


def pay(owed, cash):
    paid = min(owed, cash)
    return paid, cash - paid


def mortgage_waterfall(short_rates, default_rates, coupon, sizes, spreads):
    n_paths, n_months = short_rates.shape
    n_tranches = sizes.shape[0]
    prices = np.zeros((n_paths, n_tranches))
    lives = np.zeros((n_paths, n_tranches))
    for path in prange(n_paths):
        balance = sizes.copy()
        pool = balance.sum()
        discount = 1.0
        for month in range(n_months):
            r = short_rates[path, month]
            discount /= 1.0 + r / 12.0
            cpr = min(month / 30.0, 1.0) * (0.2 + 0.1 * math.atan(100.0 * (coupon - r - 0.03)))
            defaulted = pool * default_rates[path] / 12.0
            pool -= defaulted
            interest = pool * coupon / 12.0
            scheduled = interest / (1.0 - (1.0 + coupon / 12.0) ** (month - n_months)) - interest
            repaid = scheduled + (pool - scheduled) * (1.0 - (1.0 - cpr) ** (1.0 / 12.0))
            pool -= repaid
            principal, loss = repaid + 0.6 * defaulted, 0.4 * defaulted
            for t in range(n_tranches):
                income, interest = pay(balance[t] * (r + spreads[t]) / 12.0, interest)
                redeemed, principal = pay(balance[t], principal)
                balance[t] -= redeemed
                prices[path, t] += discount * (income + redeemed)
                lives[path, t] += redeemed * (month + 1) / 12.0
            for t in range(n_tranches - 1, -1, -1):
                written_off, loss = pay(balance[t], loss)
                balance[t] -= written_off
    return prices.sum(axis=0) / (n_paths * sizes), lives.sum(axis=0) / (n_paths * sizes)


def huffman_lengths(tokens):
    counts = {}
    for token in tokens:
        if token in counts:
            counts[token] += 1
        else:
            counts[token] = 1
    symbols = sorted(counts.keys())
    heap = [(counts[symbol], i) for i, symbol in enumerate(symbols)]
    heapq.heapify(heap)
    parent = np.zeros(2 * len(symbols) - 1, dtype=np.int64)
    for node in range(len(symbols), len(parent)):
        weight_a, a = heapq.heappop(heap)
        weight_b, b = heapq.heappop(heap)
        parent[a] = parent[b] = node
        heapq.heappush(heap, (weight_a + weight_b, node))
    depth = np.zeros_like(parent)
    for node in range(len(parent) - 2, -1, -1):
        depth[node] = depth[parent[node]] + 1
    bits = 0
    for i, symbol in enumerate(symbols):
        bits += counts[symbol] * depth[i]
    return np.array(symbols), depth[: len(symbols)], bits / len(tokens)


def power_mod(b, e, m):
    r = 1
    while e:
        if e & 1:
            r = r * b % m
        b = b * b % m
        e >>= 1
    return r


def modular_transform(a, root, p):
    n, j = len(a), 0
    for i in range(1, n):
        bit = n >> 1
        while j & bit:
            j ^= bit
            bit >>= 1
        j |= bit
        if i < j:
            a[i], a[j] = a[j], a[i]
    h = 1
    while h < n:
        step = power_mod(root, (p - 1) // (2 * h), p)
        for s in range(0, n, 2 * h):
            w = 1
            for i in range(s, s + h):
                u, v = a[i], a[i + h] * w % p
                a[i], a[i + h] = (u + v) % p, (u - v) % p
                w = w * step % p
        h *= 2


def multiply_decimals(x, y):
    p, n = 998244353, 1
    while n < len(x) + len(y):
        n *= 2
    a, b = np.zeros(n, np.int64), np.zeros(n, np.int64)
    a[: len(x)], b[: len(y)] = x, y
    modular_transform(a, 3, p)
    modular_transform(b, 3, p)
    c = a * b % p * power_mod(n, p - 2, p) % p
    modular_transform(c, power_mod(3, p - 2, p), p)
    carry = 0
    for i in range(n):
        carry, c[i] = divmod(c[i] + carry, 10)
    return c[: len(x) + len(y)]


def periodic_laplacian(field, out):
    rows, cols = field.shape
    for i in range(rows):
        north, south = (i - 1) % rows, (i + 1) % rows
        for j in range(cols):
            west, east = (j - 1) % cols, (j + 1) % cols
            out[i, j] = (
                field[north, j]
                + field[south, j]
                + field[i, west]
                + field[i, east]
                - 4.0 * field[i, j]
            )


def separate_alloy(initial, kappa, dt, steps):
    """Cahn and Hilliard's equation, with the free energy at every tenth step."""
    c = initial.copy()
    laplacian = np.empty_like(c)
    energies = []
    for step in range(steps):
        periodic_laplacian(c, laplacian)
        if step % 10 == 0:
            energies.append(np.mean(0.25 * (c**2 - 1) ** 2 - 0.5 * kappa * c * laplacian))
        potential = c**3 - c - kappa * laplacian
        periodic_laplacian(potential, laplacian)
        c += dt * laplacian
    return c, np.array(energies)


def propagate_units(clauses, value):
    """Assigns the forced variables. Returns -1 on a conflict, 0 if satisfied, else a free one."""
    changed, branch = True, 0
    while changed:
        changed, branch, fewest = False, 0, 4
        for clause in clauses:
            free, last, satisfied = 0, 0, False
            for literal in clause:
                if value[abs(literal)] * literal > 0:
                    satisfied = True
                    break
                if value[abs(literal)] == 0:
                    free += 1
                    last = literal
            if satisfied:
                continue
            if free == 0:
                return -1
            if free == 1:
                value[abs(last)] = np.sign(last)
                changed = True
            elif free < fewest:
                fewest, branch = free, abs(last)
    return branch


def count_models(clauses, value):
    variable = propagate_units(clauses, value)
    if variable < 0:
        return 0
    if variable == 0:
        return 1 << np.count_nonzero(value[1:] == 0)
    models = 0
    for choice in (1, -1):
        trial = value.copy()
        trial[variable] = choice
        models += count_models(clauses, trial)
    return models


def valid_configurations(formulas, variables):
    counts = np.zeros(len(formulas), dtype=np.int64)
    for f in prange(len(formulas)):
        counts[f] = count_models(formulas[f], np.zeros(variables + 1, dtype=np.int64))
    return counts


def balance_pipes(flows, resistance, loops, signs, tolerance):
    q = flows.copy()
    sweeps = 0
    worst = 1.0
    while worst > tolerance and sweeps < 150:
        worst = 0.0
        for loop in range(loops.shape[0]):
            head = 0.0
            slope = 0.0
            for k in range(loops.shape[1]):
                pipe = loops[loop, k]
                loss = resistance[pipe] * math.pow(math.fabs(q[pipe]), 0.852)
                head += signs[k] * loss * q[pipe]
                slope += 1.852 * loss
            correction = -head / slope
            for k in range(loops.shape[1]):
                q[loops[loop, k]] += signs[k] * correction
            if math.fabs(correction) > worst:
                worst = math.fabs(correction)
        sweeps += 1
    return q, sweeps


def quantise_blocks(image, steps):
    k = np.arange(8.0)
    basis = 0.5 * np.cos(np.pi / 8 * np.outer(k, k + 0.5))
    basis[0] /= np.sqrt(2.0)
    restored = np.empty(image.shape, np.uint8)
    kept = 0
    for by in prange(image.shape[0] // 8):
        for bx in range(image.shape[1] // 8):
            y, x = 8 * by, 8 * bx
            block = image[y : y + 8, x : x + 8] - 128.0
            levels = np.rint(basis @ block @ basis.T / steps)
            kept += np.count_nonzero(levels)
            pixels = basis.T @ (levels * steps) @ basis + 128.5
            restored[y : y + 8, x : x + 8] = np.clip(pixels, 0, 255).astype(np.uint8)
    return restored, kept


def strain_rotation(degrees):
    c, s = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array(
        [[c * c, s * s, c * s], [s * s, c * c, -c * s], [-2 * c * s, 2 * c * s, c * c - s * s]]
    )


def laminate_failure(layups, stiffness, strengths, thickness, loads):
    designs, plies = layups.shape
    z = thickness * (np.arange(plies + 1) - plies / 2)
    margins = np.empty(designs)
    for d in prange(designs):
        A, B, D = np.zeros((3, 3)), np.zeros((3, 3)), np.zeros((3, 3))
        for k in range(plies):
            T = strain_rotation(layups[d, k])
            Q = T.T @ stiffness @ T
            A += Q * (z[k + 1] - z[k])
            B += Q * (z[k + 1] ** 2 - z[k] ** 2) / 2
            D += Q * (z[k + 1] ** 3 - z[k] ** 3) / 3
        abd = np.vstack((np.hstack((A, B)), np.hstack((B, D))))
        response = np.linalg.solve(abd, loads)
        worst = 0.0
        for k in range(plies):
            T = strain_rotation(layups[d, k])
            stress = stiffness @ (T @ (response[:3] + 0.5 * (z[k] + z[k + 1]) * response[3:]))
            worst = max(
                worst, np.sum((stress / strengths) ** 2) - stress[0] * stress[1] / strengths[0] ** 2
            )
        margins[d] = 1 / np.sqrt(worst)
    return margins


def water_fill(gains, budget):
    for used in range(len(gains), 0, -1):
        level = (budget + np.sum(1 / gains[:used])) / used
        if level > 1 / gains[used - 1]:
            break
    return np.maximum(level - 1 / gains, 0.0)


def antenna_capacity(channels, snr):
    n, receivers, senders = channels.shape
    informed, blind = np.empty(n), np.empty(n)
    for i in prange(n):
        H = channels[i]
        _, singular, _ = np.linalg.svd(H)
        informed[i] = np.log2(1 + water_fill(singular**2, snr) * singular**2).sum()
        gram = np.eye(receivers) + snr / senders * (H @ H.conj().T)
        blind[i] = np.log2(np.linalg.det(gram).real)
    return informed, blind, np.quantile(blind, 0.1)


def excitation_profile(pulse, offsets, dt, t1, t2):
    profile = np.empty((len(offsets), 3))
    decay = np.exp(-dt / np.array([t2, t2, t1]))
    for i in prange(len(offsets)):
        m = np.array([0.0, 0.0, 1.0])
        for b1 in pulse:
            field = np.array([b1.real, b1.imag, offsets[i]])
            strength = np.linalg.norm(field)
            axis, angle = field / strength, -2 * np.pi * strength * dt
            m = (
                m * np.cos(angle)
                + np.cross(axis, m) * np.sin(angle)
                + axis * np.dot(axis, m) * (1 - np.cos(angle))
            )
            m = m * decay
            m[2] += 1 - decay[2]
        profile[i] = m
    return profile


def population_viability(survival, fertility, weather, initial, capacity):
    runs, years = weather.shape
    totals = np.zeros((runs, years))
    for run in prange(runs):
        ages = initial.copy()
        for year in range(years):
            births = (
                np.dot(fertility, ages) * np.exp(weather[run, year]) / (1 + ages.sum() / capacity)
            )
            surviving = ages * survival ** np.exp(-0.5 * weather[run, year])
            ages = np.roll(surviving, 1)
            ages[-1] += surviving[-1]
            ages[0] = births
            totals[run, year] = ages.sum()
            if ages[2:].sum() < 20:
                break
    medians = np.array([np.median(totals[:, year]) for year in range(years)])
    return medians, (totals[:, -1] == 0).mean()


def to_lab(pixel):
    v = pixel / 255.0
    linear = np.where(v > 0.04045, ((v + 0.055) / 1.055) ** 2.4, v / 12.92)
    xyz = RGB_TO_XYZ @ linear / D65
    fx, fy, fz = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return 116 * fy - 16, 500 * (fx - fy), 200 * (fy - fz)


def match_threads(picture, threads):
    """The embroidery thread nearest to each pixel, by the CIE94 colour difference."""
    lab = np.empty((len(threads), 3))
    for t, thread in enumerate(threads):
        lab[t] = to_lab(thread)
    chromas = np.hypot(lab[:, 1], lab[:, 2])
    chart = np.empty(picture.shape[:2], dtype=np.int16)
    error = 0.0
    for y in prange(picture.shape[0]):
        for x in range(picture.shape[1]):
            L, a, b = to_lab(picture[y, x])
            C = math.hypot(a, b)
            hue = (lab[:, 1] - a) ** 2 + (lab[:, 2] - b) ** 2 - (chromas - C) ** 2
            delta = (
                (lab[:, 0] - L) ** 2
                + ((chromas - C) / (1 + 0.045 * C)) ** 2
                + hue / (1 + 0.015 * C) ** 2
            )
            chart[y, x] = delta.argmin()
            error += math.sqrt(delta.min())
    return chart, np.bincount(chart.ravel()), error / chart.size


def rotor_power(radius, chord, twist, ratios, pitches, angles, lift_table, drag_table):
    solidity = 3 * chord / (2 * np.pi * radius)
    power = np.zeros((len(ratios), len(pitches)))
    for i in prange(len(ratios)):
        speed = ratios[i] * radius
        for j in range(len(pitches)):
            axial, tangential = np.full(len(radius), 0.2), np.zeros(len(radius))
            for _ in range(25):
                phi = np.arctan2(1 - axial, speed * (1 + tangential))
                sin, cos = np.sin(phi), np.cos(phi)
                attack = np.degrees(phi) - twist - pitches[j]
                cl, cd = (
                    np.interp(attack, angles, lift_table),
                    np.interp(attack, angles, drag_table),
                )
                tip_loss = 2 / np.pi * np.arccos(np.exp(-1.5 * (1 - radius) / (radius * sin)))
                k = solidity * (cl * cos + cd * sin) / (4 * tip_loss * sin**2)
                torque = solidity * (cl * sin - cd * cos) / (4 * tip_loss * sin * cos)
                axial = 0.6 * axial + 0.4 * np.minimum(k / (1 + k), 0.45)
                tangential = 0.6 * tangential + 0.4 * torque / (1 - torque)
            along = 8 * ratios[i] ** 2 * tip_loss * tangential * (1 - axial) * radius**3
            power[i, j] = np.sum(0.5 * (along[1:] + along[:-1]) * np.diff(radius))
    return power


def spatial_hot_spots(values, neighbours, weights, draws):
    """Local Moran statistics, and their p-values among random sets of other districts."""
    z = (values - values.mean()) / values.std()
    n, k = neighbours.shape
    statistics, p_values = np.empty(n), np.empty(n)
    for i in prange(n):
        statistics[i] = z[i] * np.sum(weights[i] * z[neighbours[i]])
        others = np.delete(z, np.int64(i))
        simulated = z[i] * (others[draws].reshape(-1, k) @ weights[i])
        larger = (simulated >= statistics[i]).sum()
        p_values[i] = (min(larger, len(simulated) - larger) + 1) / (len(simulated) + 1)
    return statistics, p_values, np.where((p_values < 0.01) & (statistics > 0) & (z > 0))[0]


_keyword_starts = np.r_[0, np.cumsum(rng.integers(3, 9, 1500))]
_y, _x = np.mgrid[:600, :800]
_scene = 0.5 + 0.25 * np.sin(_x / 19 + _y / 41) + 0.2 * np.sign(np.sin(_x / 53) * np.cos(_y / 31))
_ancestor = rng.integers(0, 4, 1500)
_atoms = 2.4 * np.mgrid[:11, :11, :11].reshape(3, -1).T + rng.normal(0, 0.5, (1331, 3))
_variables = np.argsort(rng.random((16, 130, 36)), axis=2)[:, :, :3] + 1
_across, _down = np.arange(31 * 30).reshape(31, 30), 930 + np.arange(30 * 31).reshape(30, 31)
_time = np.linspace(-3, 3, 128)
_span = np.linspace(0.2, 0.97, 30)
_districts = rng.random((1200, 2))

LOOPS = {
    count_keywords: (
        rng.integers(0, 26, (500, 6000), dtype=np.uint8),
        rng.integers(0, 26, _keyword_starts[-1], dtype=np.uint8),
        _keyword_starts,
    ),
    generate_terrain: (rng.permutation(256), 280, 47.0),
    demosaic: (rng.normal(3500 * _scene + 200, 15).astype(np.uint16),),
    tree_likelihood: (
        np.arange(94).reshape(47, 2),
        rng.exponential(0.06, 95),
        np.where(rng.random((48, 1500)) < 0.1, rng.integers(0, 4, (48, 1500)), _ancestor),
        np.array([0.14, 0.48, 1.0, 2.38]),
    ),
    accessible_surface: (_atoms.copy(), rng.choice([1.52, 1.55, 1.7, 1.8], 1331), 1.4, 50),
    room_responses: (
        (7.0, 5.0, 3.0),
        (2.1, 1.4, 1.6),
        rng.uniform([3, 1, 1], [6, 4, 2], (12, 3)),
        0.85,
        14,
        16_000.0,
        4096,
    ),
    mortgage_waterfall: (
        0.03 * np.exp(np.cumsum(rng.normal(0, 0.03, (600, 360)), axis=1)),
        rng.gamma(2, 0.008, 600),
        0.06,
        np.array([55.0, 25, 10, 6, 4]),
        np.array([0.004, 0.008, 0.015, 0.03, 0.06]),
    ),
    huffman_lengths: (rng.zipf(1.2, 500_000) % 30_000,),
    multiply_decimals: (rng.integers(0, 10, 30_000), rng.integers(0, 10, 30_000)),
    separate_alloy: (rng.uniform(-0.4, 0.4, (96, 96)), 0.5, 0.03, 160),
    valid_configurations: (_variables * rng.choice([-1, 1], _variables.shape), 36),
    balance_pipes: (
        rng.uniform(0.01, 0.1, 1860),
        rng.uniform(200, 900, 1860),
        np.stack([_across[:-1], _down[:, 1:], _across[1:], _down[:, :-1]], axis=2).reshape(-1, 4),
        np.array([1.0, 1.0, -1.0, -1.0]),
        1e-7,
    ),
}
ARRAYS = {
    quantise_blocks: (
        rng.normal(220 * _scene + 15, 3).astype(np.uint8),
        np.add.outer(np.arange(8), np.arange(8)) * 4.3 + 3 * np.pi,
    ),
    laminate_failure: (
        rng.choice([0.0, 30, -30, 45, -45, 60, -60, 90], (1000, 16)),
        np.array([[140e3, 3e3, 0], [3e3, 10e3, 0], [0, 0, 5e3]]),
        np.array([1500.0, 50, 70]),
        0.125,
        np.array([200.0, 80, 40, 15, 0, 5]),
    ),
    antenna_capacity: (rng.normal(0, 0.5**0.5, (2500, 4, 6, 2)) @ np.array([1, 1j]), 3.0),
    excitation_profile: (
        370 * np.sinc(_time) * np.hamming(128) * np.exp(0.05j * _time**2),
        np.linspace(-3000, 3000, 300),
        3.1e-5,
        0.9,
        0.06,
    ),
    population_viability: (
        np.array([0.45, 0.65, 0.78, 0.82, 0.82, 0.8, 0.75, 0.6]),
        np.array([0.0, 0, 0.5, 0.9, 1.1, 1.1, 1.0, 0.7]),
        rng.normal(0, 0.5, (800, 80)),
        np.array([90.0, 40, 26, 20, 16, 13, 10, 18]),
        2000.0,
    ),
    match_threads: (
        rng.integers(0, 256, (150, 200, 3), dtype=np.uint8),
        rng.integers(0, 256, (120, 3), dtype=np.uint8),
    ),
    rotor_power: (
        _span,
        0.1 - 0.075 * _span,
        np.degrees(2 / 3 * np.arctan(1 / (7 * _span))) - 6,
        np.linspace(3, 10, 20),
        np.linspace(0, 8, 9),
        np.array([-20.0, -10, 0, 10, 14, 20, 45, 90]),
        np.array([-0.6, -0.7, 0.35, 1.3, 1.45, 1.3, 1.0, 0.0]),
        np.array([0.2, 0.03, 0.007, 0.012, 0.03, 0.15, 0.9, 1.6]),
    ),
    spatial_hot_spots: (
        rng.normal(np.sin(7 * _districts).sum(axis=1), 0.8),
        np.argsort(np.linalg.norm(_districts[:, None] - _districts, axis=2))[:, 1:9].copy(),
        rng.dirichlet(np.full(8, 5.0), 1200),
        rng.integers(0, 1199, 999 * 8),
    ),
}
