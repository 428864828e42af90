"""Programs of both kinds from seismology, games, coding, medicine, logistics and aeronautics."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(101)

EMPTY, WIN = 0, 10_000
ICE_DENSITY, GRAVITY, GLEN_A = 910.0, 9.81, 1e-16


def aftershock_window(magnitude):
    kilometres = 10 ** (0.1238 * magnitude + 0.983)
    if magnitude >= 6.5:
        return kilometres, 10 ** (0.032 * magnitude + 2.7389)
    return kilometres, 10 ** (0.5409 * magnitude - 0.547)


def decluster_quakes(days, east, north, magnitudes):
    cluster = np.full(days.size, -1)
    mainshocks = []
    for quake in np.argsort(magnitudes)[::-1]:
        if cluster[quake] != -1:
            continue
        reach, duration = aftershock_window(magnitudes[quake])
        first = np.searchsorted(days, days[quake] - 0.2 * duration)
        last = np.searchsorted(days, days[quake] + duration)
        for other in range(first, last):
            apart = math.hypot(east[other] - east[quake], north[other] - north[quake])
            if cluster[other] == -1 and apart <= reach:
                cluster[other] = len(mainshocks)
        mainshocks.append(quake)
    sizes = np.array([magnitudes[quake] for quake in mainshocks])
    return cluster, math.log10(math.e) / (sizes.mean() - sizes.min())


def makes_four(board, row, col, player):
    for dr, dc in ((0, 1), (1, 0), (1, 1), (1, -1)):
        run = 1
        for sign in (1, -1):
            r, c = row + sign * dr, col + sign * dc
            while 0 <= r < 6 and 0 <= c < 7 and board[r, c] == player:
                run += 1
                r += sign * dr
                c += sign * dc
        if run >= 4:
            return True
    return False


def negamax(board, heights, worth, player, depth, alpha, beta, score):
    if depth == 0:
        return score
    for col in (3, 2, 4, 1, 5, 0, 6):
        row = heights[col]
        if row == 6:
            continue
        if makes_four(board, row, col, player):
            return WIN + depth
        board[row, col] = player
        heights[col] += 1
        gained = score + worth[row, col]
        value = -negamax(board, heights, worth, -player, depth - 1, -beta, -alpha, -gained)
        heights[col] -= 1
        board[row, col] = EMPTY
        alpha = max(alpha, value)
        if alpha >= beta:
            break
    return alpha


def connect_four(openings, worth, depth):
    values = np.zeros(len(openings), np.int64)
    for game in prange(len(openings)):
        board = np.zeros((6, 7), np.int8)
        heights = np.zeros(7, np.int64)
        player = 1
        for col in openings[game]:
            board[heights[col], col] = player
            heights[col] += 1
            player = -player
        values[game] = negamax(board, heights, worth, player, depth, -2 * WIN, 2 * WIN, 0)
    return values


def galois_tables():
    exp, log = np.zeros(510, np.uint8), np.zeros(256, np.int32)
    x = 1
    for i in range(255):
        exp[i] = exp[i + 255] = x
        log[x] = i
        x <<= 1
        if x & 0x100:
            x ^= 0x11D
    return exp, log


def galois_product(a, b, exp, log):
    if a == 0 or b == 0:
        return np.uint8(0)
    return exp[log[a] + log[b]]


def reed_solomon(messages, checks):
    exp, log = galois_tables()
    generator = np.zeros(checks + 1, np.uint8)
    generator[0] = 1
    for root in range(checks):
        for j in range(root + 1, 0, -1):
            generator[j] ^= galois_product(generator[j - 1], exp[root], exp, log)
    parity = np.zeros((messages.shape[0], checks), np.uint8)
    for block in prange(messages.shape[0]):
        register = parity[block]
        for byte in messages[block]:
            feedback = byte ^ register[0]
            for j in range(checks - 1):
                register[j] = register[j + 1] ^ galois_product(feedback, generator[j + 1], exp, log)
            register[-1] = galois_product(feedback, generator[checks], exp, log)
    return parity


def ablate_tissue(power, perfusion, diffusion, dt, steps):
    """Pennes' bioheat equation, and the thermal dose in equivalent minutes at 43 degrees."""
    nx, ny, nz = power.shape
    T = np.full((nx, ny, nz), 37.0)
    T_new = T.copy()
    dose = np.zeros_like(T)
    for step in range(steps):
        on = 1.0 if step < 0.7 * steps else 0.0
        for i in prange(1, nx - 1):
            for j in range(1, ny - 1):
                for k in range(1, nz - 1):
                    t = T[i, j, k]
                    lap = T[i + 1, j, k] + T[i - 1, j, k] - 2.0 * t
                    lap += T[i, j + 1, k] + T[i, j - 1, k] - 2.0 * t
                    lap += T[i, j, k + 1] + T[i, j, k - 1] - 2.0 * t
                    cooling = perfusion * (t - 37.0) if dose[i, j, k] < 240.0 else 0.0
                    T_new[i, j, k] = t + dt * (diffusion * lap - cooling + on * power[i, j, k])
                    if t > 39.0:
                        R = 0.5 if t >= 43.0 else 0.25
                        dose[i, j, k] += R ** (43.0 - t) * dt / 60.0
        T, T_new = T_new, T
    return T, (dose >= 240.0).sum()


def grow_glacier(bed, snowline, dx, dt, steps):
    gamma = 2 * GLEN_A * (ICE_DENSITY * GRAVITY) ** 3 / 5
    h = np.zeros_like(bed)
    volume = np.zeros(steps)
    for n in range(steps):
        s = bed + h
        mean_h = 0.25 * (h[1:, 1:] + h[:-1, 1:] + h[1:, :-1] + h[:-1, :-1])
        sx = (s[1:, 1:] - s[1:, :-1] + s[:-1, 1:] - s[:-1, :-1]) / (2 * dx)
        sy = (s[1:, 1:] - s[:-1, 1:] + s[1:, :-1] - s[:-1, :-1]) / (2 * dx)
        d = gamma * mean_h**5 * (sx**2 + sy**2)
        qx = 0.5 * (d[1:] + d[:-1]) * (s[1:-1, 1:] - s[1:-1, :-1])
        qy = 0.5 * (d[:, 1:] + d[:, :-1]) * (s[1:, 1:-1] - s[:-1, 1:-1])
        inflow = (qx[:, 1:] - qx[:, :-1] + qy[1:] - qy[:-1]) / dx**2
        balance = np.minimum(0.005 * (s[1:-1, 1:-1] - snowline), 1.5)
        h[1:-1, 1:-1] = np.maximum(h[1:-1, 1:-1] + dt * (inflow + balance), 0.0)
        volume[n] = h.sum() * dx * dx
    return h, volume


def lot_sizes(demand, setup_cost, holding_cost):
    n_items, n_weeks = demand.shape
    orders = np.zeros((n_items, n_weeks), dtype=np.int32)
    total_cost = 0.0
    for item in prange(n_items):
        cheapest = np.full(n_weeks + 1, np.inf)
        ordered_in = np.zeros(n_weeks + 1, dtype=np.int64)
        cheapest[0] = 0.0
        for start in range(n_weeks):
            cost = cheapest[start] + setup_cost[item]
            for week in range(start, n_weeks):
                cost += holding_cost[item] * (week - start) * demand[item, week]
                if cost < cheapest[week + 1] - 1e-7:
                    cheapest[week + 1] = cost
                    ordered_in[week + 1] = start
        end = n_weeks
        while end > 0:
            start = ordered_in[end]
            orders[item, start] = demand[item, start:end].sum()
            end = start
        total_cost += cheapest[n_weeks]
    return orders, total_cost


def cut_polygon(polygon, nx, ny, limit):
    kept = []
    for i in range(len(polygon)):
        (x0, y0), (x1, y1) = polygon[i - 1], polygon[i]
        d0, d1 = nx * x0 + ny * y0 - limit, nx * x1 + ny * y1 - limit
        if (d0 > 0) != (d1 > 0):
            t = d0 / (d0 - d1)
            kept.append((x0 + t * (x1 - x0), y0 + t * (y1 - y0)))
        if d1 <= 0:
            kept.append((x1, y1))
    return kept


def shoelace(polygon):
    return 0.5 * sum(
        [polygon[i - 1][0] * y - x * polygon[i - 1][1] for i, (x, y) in enumerate(polygon)]
    )


def thiessen_rainfall(gauges, rain):
    areas = np.empty(len(gauges))
    for g in range(len(gauges)):
        x, y = gauges[g]
        cell = [(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)]
        for other, (u, v) in enumerate(gauges):
            if other != g:
                cell = cut_polygon(cell, u - x, v - y, (u * u + v * v - x * x - y * y) / 2)
        areas[g] = shoelace(cell)
    return areas, rain @ areas


def decode_ldpc(llr, checks, max_iter):
    frames, n = llr.shape
    m, dc = checks.shape
    soft = np.empty((frames, n))
    iters = np.zeros(frames, np.int32)
    for f in prange(frames):
        post = llr[f].copy()
        msg = np.zeros((m, dc))
        q = np.empty(dc)
        for _ in range(max_iter):
            iters[f] += 1
            bad = 0
            for c in range(m):
                min1 = min2 = 1e30
                pos = 0
                neg = False
                for k in range(dc):
                    q[k] = post[checks[c, k]] - msg[c, k]
                    a = abs(q[k])
                    neg ^= q[k] < 0
                    if a < min1:
                        min2, min1, pos = min1, a, k
                    elif a < min2:
                        min2 = a
                bad += neg
                for k in range(dc):
                    a = 0.75 * (min2 if k == pos else min1)
                    msg[c, k] = -a if neg != (q[k] < 0) else a
                    post[checks[c, k]] = q[k] + msg[c, k]
            if bad == 0:
                break
        soft[f] = post
    return soft, iters


def quadrant(x, y, cx, cy):
    return (1 if x > cx else 0) + (2 if y > cy else 0)


def build_quadtree(x, y, strength):
    """A child is 0 if empty, a node if positive, and the complement of a vortex if negative."""
    child = np.zeros((4 * len(x), 4), np.int64)
    moments = np.zeros((4 * len(x), 3))
    used = 1
    for p in range(len(x)):
        node, cx, cy, half = 0, 0.5, 0.5, 0.25
        while True:
            moments[node, 0] += strength[p]
            moments[node, 1] += strength[p] * x[p]
            moments[node, 2] += strength[p] * y[p]
            q = quadrant(x[p], y[p], cx, cy)
            cx += half if q & 1 else -half
            cy += half if q & 2 else -half
            half /= 2
            if child[node, q] == 0:
                child[node, q] = ~p
                break
            if child[node, q] < 0:
                old = ~child[node, q]
                child[used, quadrant(x[old], y[old], cx, cy)] = ~old
                moments[used] = strength[old], strength[old] * x[old], strength[old] * y[old]
                child[node, q] = used
                used += 1
            node = child[node, q]
    return child[:used], moments[:used]


def swirl(dx, dy, strength):
    return complex(-dy, dx) * strength / (2 * math.pi * (dx * dx + dy * dy + 1e-6))


def induced_velocity(node, size, p, x, y, strength, child, moments):
    if node < 0:
        return swirl(x[p] - x[~node], y[p] - y[~node], strength[~node])
    total = moments[node, 0]
    dx, dy = x[p] - moments[node, 1] / total, y[p] - moments[node, 2] / total
    if size * size < 0.3 * (dx * dx + dy * dy):
        return swirl(dx, dy, total)
    velocity = 0j
    for below in child[node]:
        if below != 0:
            velocity += induced_velocity(below, size / 2, p, x, y, strength, child, moments)
    return velocity


def vortex_tree_code(x, y, strength):
    child, moments = build_quadtree(x, y, strength)
    velocities = np.empty(len(x), np.complex128)
    for p in prange(len(x)):
        velocities[p] = induced_velocity(0, 1.0, p, x, y, strength, child, moments)
    return velocities


def longest_match(text, at, candidate, chain, window):
    best_length, best_distance, tries = 0, 0, 32
    limit = min(258, len(text) - at)
    while candidate >= 0 and at - candidate <= window and tries > 0:
        length = 0
        while length < limit and text[candidate + length] == text[at + length]:
            length += 1
        if length > best_length:
            best_length, best_distance = length, at - candidate
        candidate = chain[candidate]
        tries -= 1
    return best_length, best_distance


def trigram_hash(text, at):
    return (np.int64(text[at]) << 10 ^ np.int64(text[at + 1]) << 5 ^ np.int64(text[at + 2])) & 32767


def lz77_tokens(text, window):
    head = np.full(32768, -1, dtype=np.int64)
    chain = np.empty(len(text), dtype=np.int64)
    tokens = []
    at = 0
    while at < len(text) - 2:
        length, distance = longest_match(text, at, head[trigram_hash(text, at)], chain, window)
        if length < 3:
            length = 1
            tokens.append((0, np.int64(text[at])))
        else:
            tokens.append((distance, length))
        for i in range(at, min(at + length, len(text) - 2)):
            key = trigram_hash(text, i)
            chain[i], head[key] = head[key], i
        at += length
    tokens.extend([(0, np.int64(byte)) for byte in text[at:]])
    return np.array(tokens)


def bishop_factor(xc, yc, r, ground_x, ground_y, cohesion, tan_phi, unit_weight):
    slices = 40
    width = 2 * r / slices
    factor = 1.5
    for _ in range(30):
        resisting = driving = 0.0
        for k in range(slices):
            x = xc - r + (k + 0.5) * width
            sin_a = (x - xc) / r
            cos_a = math.sqrt(1 - sin_a**2)
            j = 1
            while j < len(ground_x) - 1 and ground_x[j] < x:
                j += 1
            slope = (ground_y[j] - ground_y[j - 1]) / (ground_x[j] - ground_x[j - 1])
            height = ground_y[j] + slope * (x - ground_x[j]) - (yc - r * cos_a)
            if height <= 0:
                continue
            weight = unit_weight * height * width
            m_alpha = max(cos_a + sin_a * tan_phi / factor, 0.2)
            resisting += (cohesion * width + weight * tan_phi) / m_alpha
            driving += weight * sin_a
        if driving < 1.0:
            return 99.0
        previous, factor = factor, resisting / driving
        if abs(factor - previous) < 1e-8:
            break
    return min(factor, 99.0)


def slope_stability(centres_x, centres_y, base_levels, ground_x, ground_y, soil):
    cohesion, friction_angle, unit_weight = soil
    tan_phi = math.tan(math.radians(friction_angle))
    safety = np.empty((len(centres_y), len(centres_x)))
    for i in prange(len(centres_y)):
        for j in range(len(centres_x)):
            xc, yc = centres_x[j], centres_y[i]
            safety[i, j] = min(
                [
                    bishop_factor(
                        xc, yc, yc - base, ground_x, ground_y, cohesion, tan_phi, unit_weight
                    )
                    for base in base_levels
                ]
            )
    return safety, safety.min()


def sequence_batches(changeover):
    """The order of production with the least changeover time, by Held and Karp's method."""
    n = len(changeover)
    full = (1 << n) - 1
    dp = np.full((full + 1, n), 10**9)
    for j in range(n):
        dp[1 << j, j] = 0
    for s in range(1, full):
        for i in range(n):
            if s >> i & 1:
                for j in range(n):
                    if not s >> j & 1:
                        dp[s | 1 << j, j] = min(dp[s | 1 << j, j], dp[s, i] + changeover[i, j])
    s, path = full, [dp[full].argmin()]
    while len(path) < n:
        s ^= 1 << path[-1]
        path.append((dp[s] + changeover[:, path[-1]]).argmin())
    return np.array(path[::-1]), dp[full].min()


def flash_drums(feed, critical_t, critical_p, acentric, temperatures, pressures):
    vapour_fraction = np.empty(len(temperatures))
    liquid = np.empty((len(temperatures), len(feed)))
    for i in prange(len(temperatures)):
        K = (
            critical_p
            / pressures[i]
            * np.exp(5.37 * (1 + acentric) * (1 - critical_t / temperatures[i]))
        )
        if np.dot(feed, K) <= 1:
            beta = 0.0
        elif np.sum(feed / K) <= 1:
            beta = 1.0
        else:
            low, high, beta = 0.0, 1.0, 0.5
            for _ in range(60):
                ratio = (K - 1) / (1 + beta * (K - 1))
                residual = np.sum(feed * ratio)
                if abs(residual) < 1e-11:
                    break
                if residual > 0:
                    low = beta
                else:
                    high = beta
                beta += residual / np.sum(feed * ratio**2)
                if not low < beta < high:
                    beta = 0.5 * (low + high)
        x = feed / (1 + beta * (K - 1))
        liquid[i, :] = x / x.sum()
        vapour_fraction[i] = beta
    return vapour_fraction, liquid


def lifting_lines(aspect_ratios, tapers, twists, alpha, terms):
    theta = np.linspace(np.pi / (2 * terms), np.pi / 2, terms)
    n = 2.0 * np.arange(terms) + 1
    sines = np.sin(np.outer(theta, n))
    lift, drag = np.empty(len(tapers)), np.empty(len(tapers))
    for w in prange(len(tapers)):
        chord = 2 * (1 - (1 - tapers[w]) * np.cos(theta)) / (aspect_ratios[w] * (1 + tapers[w]))
        mu = np.pi / 2 * chord
        matrix = sines * (1 + np.outer(mu / np.sin(theta), n))
        A = np.linalg.solve(matrix, mu * (alpha + twists[w] * np.cos(theta)))
        lift[w] = np.pi * aspect_ratios[w] * A[0]
        drag[w] = np.pi * aspect_ratios[w] * (n * A**2).sum()
    return lift, drag


def chance_correct(ability, discrimination, difficulty, guessing):
    return guessing + (1 - guessing) / (1 + np.exp(-discrimination * (ability - difficulty)))


def adaptive_exams(abilities, a, b, c, luck):
    students, length = luck.shape
    grid = np.linspace(-4.0, 4.0, 61)
    estimates, errors = np.zeros(students), np.zeros(students)
    for s in prange(students):
        posterior = np.exp(-0.5 * grid**2)
        unused = np.ones(len(a), dtype=np.bool_)
        estimate = 0.0
        for question in range(length):
            p = chance_correct(estimate, a, b, c)
            information = a**2 * (1 - p) / p * ((p - c) / (1 - c)) ** 2
            item = np.argmax(information * unused)
            unused[item] = False
            curve = chance_correct(grid, a[item], b[item], c[item])
            if luck[s, question] < chance_correct(abilities[s], a[item], b[item], c[item]):
                posterior *= curve
            else:
                posterior *= 1 - curve
            posterior /= posterior.sum()
            estimate = posterior @ grid
        estimates[s] = estimate
        errors[s] = np.sqrt(posterior @ (grid - estimate) ** 2)
    return estimates, errors


def diffusion_tensors(signals, gradients, b_values, mask):
    gx, gy, gz = gradients[:, 0], gradients[:, 1], gradients[:, 2]
    products = np.column_stack((gx * gx, gy * gy, gz * gz, 2 * gx * gy, 2 * gx * gz, 2 * gy * gz))
    design = np.hstack((-b_values.reshape(-1, 1) * products, np.ones((len(gx), 1))))
    anisotropy, diffusivity = np.zeros(mask.shape), np.zeros(mask.shape)
    for z in prange(mask.shape[0]):
        for y in range(mask.shape[1]):
            for x in range(mask.shape[2]):
                if not mask[z, y, x]:
                    continue
                signal = signals[z, y, x]
                weighted = design.T * signal**2
                d = np.linalg.solve(weighted @ design, weighted @ np.log(signal))
                tensor = np.array([[d[0], d[3], d[4]], [d[3], d[1], d[5]], [d[4], d[5], d[2]]])
                values = np.linalg.eigvalsh(tensor)
                mean = values.mean()
                diffusivity[z, y, x] = mean
                anisotropy[z, y, x] = (
                    np.sqrt(1.5) * np.linalg.norm(values - mean) / np.linalg.norm(values)
                )
    return anisotropy, diffusivity


def tidal_constituents(hours, levels, periods):
    k = len(periods)
    amplitudes, surges = np.empty((len(levels), k)), np.empty(len(levels))
    for station in prange(len(levels)):
        valid = ~np.isnan(levels[station])
        t, observed = hours[valid], levels[station][valid]
        basis = np.ones((len(t), 2 * k + 1))
        for j, period in enumerate(periods):
            basis[:, j] = np.cos(2 * np.pi * t / period)
            basis[:, k + j] = np.sin(2 * np.pi * t / period)
        fit = np.linalg.lstsq(basis, observed)[0]
        amplitudes[station] = np.hypot(fit[:k], fit[k : 2 * k])
        surges[station] = np.max(observed - basis @ fit)
    return amplitudes, surges


def lane_model(speed, dt):
    mass, inertia, front, rear, stiffness = 1500.0, 2600.0, 1.2, 1.5, 8e4
    A = np.zeros((4, 4))
    A[0, 1] = A[2, 3] = 1.0
    A[1, 1:] = np.array([-2 / speed, 2.0, (rear - front) / speed]) * stiffness / mass
    A[3, 1:] = np.array([(rear - front) / speed, front - rear, -(front**2 + rear**2) / speed])
    A[3] *= stiffness / inertia
    B = np.array([[0.0], [stiffness / mass], [0.0], [stiffness * front / inertia]])
    return np.eye(4) + dt * A, dt * B


def steering_gains(speeds, Q, R, dt):
    gains = np.empty((len(speeds), 4))
    for i in prange(len(speeds)):
        A, B = lane_model(speeds[i], dt)
        P = Q.copy()
        for _ in range(500):
            K = np.linalg.inv(R + B.T @ P @ B) @ (B.T @ P @ A)
            following = Q + A.T @ P @ (A - B @ K)
            if np.abs(following - P).max() < 1e-8:
                break
            P[:] = following
        gains[i] = K.ravel()
    return gains


def saturation_mixing_ratio(kelvin, hectopascals):
    vapour = 6.112 * np.exp(17.67 * (kelvin - 273.15) / (kelvin - 29.65))
    return 0.622 * vapour / (hectopascals - vapour)


def moist_lapse(kelvin, hectopascals):
    r = saturation_mixing_ratio(kelvin, hectopascals)
    return (287.0 * kelvin + 2.5e6 * r) / (1004.0 + 1.355e10 * r / kelvin**2) / hectopascals


def convective_energy(pressure, temperature, humidity):
    columns = temperature.shape[0]
    cape, inhibition = np.zeros(columns), np.zeros(columns)
    thickness = -np.diff(np.log(pressure))
    for c in prange(columns):
        mixing = humidity[c] * saturation_mixing_ratio(temperature[c, 0], pressure[0])
        parcel = temperature[c, 0] * (pressure / pressure[0]) ** 0.286
        saturated = np.nonzero(saturation_mixing_ratio(parcel, pressure) < mixing)[0]
        if saturated.size == 0:
            continue
        for k in range(saturated[0], len(pressure)):
            step = pressure[k] - pressure[k - 1]
            parcel[k] = parcel[k - 1] + step * moist_lapse(parcel[k - 1], pressure[k - 1])
        excess = parcel - temperature[c]
        work = 287.0 * 0.5 * (excess[1:] + excess[:-1]) * thickness
        if np.any(work > 0):
            cape[c] = work[work > 0].sum()
            inhibition[c] = work[: np.flatnonzero(work > 0)[0]].sum()
    return cape, inhibition


def fit_yield_curves(maturities, yields, decays):
    out = np.empty((yields.shape[0], 5))
    for day in prange(yields.shape[0]):
        y, best = yields[day], np.inf
        for tau in decays:
            m = maturities / tau
            slope = -np.expm1(-m) / m
            X = np.vstack((np.ones_like(m), slope, slope - np.exp(-m)))
            beta = np.linalg.solve(X @ X.T, X @ y)
            rmse = np.sqrt(np.mean((beta @ X - y) ** 2))
            if rmse < best:
                best = rmse
                out[day, :3] = beta
                out[day, 3], out[day, 4] = tau, rmse
    return out


_focus = ((np.mgrid[:36, :36, :36] - 17.3) ** 2 / np.reshape([18, 18, 60], (3, 1, 1, 1))).sum(
    axis=0
)
_y, _x = np.mgrid[-1:1:100j, -1:1:100j]
_words = [rng.integers(97, 123, size, dtype=np.uint8) for size in rng.integers(2, 10, 3000)]
_directions = rng.standard_normal((32, 3))
_directions /= np.linalg.norm(_directions, axis=1, keepdims=True)
_b_values = np.r_[0.0, 0.0, np.ones(30)]
_hours = np.arange(1440.0)
_periods = np.array([12.4206, 12.0, 12.6583, 23.9345, 25.8193, 26.8684, 6.2103])
_tides = rng.uniform(0.05, 1, (80, 7)) @ np.cos(2 * np.pi * _hours / _periods[:, None] + 1)
_pressure = np.linspace(1000, 150, 70)
_maturities = np.array([0.25, 0.5, 1, 2, 3, 5, 7, 10, 15, 20, 30])

LOOPS = {
    decluster_quakes: (
        np.sort(rng.uniform(0, 7300, 30_000)),
        rng.normal(0, 200, 30_000),
        rng.normal(0, 200, 30_000),
        2.5 + rng.exponential(0.43, 30_000),
    ),
    connect_four: (
        rng.integers(0, 7, (48, 4)),
        np.add.outer([0, 2, 4, 4, 2, 0], [1, 2, 4, 7, 4, 2, 1]),
        7,
    ),
    reed_solomon: (rng.integers(0, 256, (700, 223), dtype=np.uint8), 32),
    ablate_tissue: (4 * np.exp(-_focus), 0.01, 0.14, 0.5, 30),
    grow_glacier: (
        1500 * np.exp(-2 * (_x**2 + _y**2)) + 80 * np.sin(9 * _x) * np.cos(7 * _y),
        900.0,
        1000.0,
        0.5,
        300,
    ),
    lot_sizes: (rng.poisson(40, (2500, 52)), rng.uniform(80, 600, 2500), rng.uniform(0.2, 2, 2500)),
    thiessen_rainfall: (rng.random((400, 2)), rng.gamma(0.6, 8, (365, 400))),
    decode_ldpc: (
        rng.normal(4.0, 2.83, (100, 1008)),
        np.concatenate([rng.permutation(1008).reshape(-1, 6) for _ in range(3)]),
        20,
    ),
    vortex_tree_code: (rng.beta(3, 3, 6000), rng.beta(2, 5, 6000), rng.uniform(1e-4, 1e-3, 6000)),
    lz77_tokens: (np.concatenate([_words[i] for i in rng.zipf(1.15, 60_000) % 3000]), 32768),
    slope_stability: (
        np.linspace(-2, 20, 30),
        np.linspace(14, 35, 22),
        np.linspace(-4, 4, 8),
        np.array([-60.0, 0, 10, 13, 23, 80]),
        np.array([0.0, 0, 6, 6, 12, 12]),
        (12.0, 27.0, 19.0),
    ),
    sequence_batches: (rng.integers(5, 240, (16, 16)),),
}
ARRAYS = {
    flash_drums: (
        np.array([0.3, 0.12, 0.1, 0.1, 0.08, 0.1, 0.1, 0.1]),
        np.array([190.6, 305.3, 369.8, 425.1, 469.7, 507.6, 540.2, 617.7]),
        np.array([46.0, 48.7, 42.5, 38.0, 33.7, 30.3, 27.4, 21.1]),
        np.array([0.011, 0.099, 0.152, 0.2, 0.252, 0.301, 0.35, 0.49]),
        rng.uniform(250, 520, 50_000),
        rng.uniform(2, 90, 50_000),
    ),
    lifting_lines: (
        rng.uniform(5, 20, 2000),
        rng.uniform(0.25, 1, 2000),
        rng.uniform(-0.06, 0, 2000),
        0.09,
        24,
    ),
    adaptive_exams: (
        rng.standard_normal(400),
        rng.lognormal(0.2, 0.3, 300),
        rng.normal(0, 1.2, 300),
        rng.uniform(0.1, 0.25, 300),
        rng.random((400, 25)),
    ),
    diffusion_tensors: (
        np.exp(-_b_values * (rng.uniform(0.3, 1.7, (12, 24, 24, 3)) @ _directions.T**2))
        * rng.normal(100, 2, (12, 24, 24, 32)),
        _directions,
        _b_values,
        rng.random((12, 24, 24)) < 0.7,
    ),
    tidal_constituents: (
        _hours,
        np.where(rng.random(_tides.shape) < 0.08, np.nan, rng.normal(_tides, 0.1)),
        _periods,
    ),
    steering_gains: (np.linspace(5, 40, 100), np.diag([1.0, 0.1, 2.0, 0.1]), np.eye(1) * 5, 0.02),
    convective_energy: (
        _pressure,
        np.maximum(rng.normal(298, 3, (10_000, 1)) * (_pressure / 1000) ** 0.195, 215.0),
        rng.uniform(0.4, 0.95, 10_000),
    ),
    fit_yield_curves: (
        _maturities,
        rng.normal(4 - rng.normal(2, 0.7, (750, 1)) * np.exp(-_maturities / 3), 0.03),
        np.geomspace(0.5, 6, 20),
    ),
}
