"""Programs of both kinds from geophysics, reactors, retail, retrieval, radar and metallurgy."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(223)

SET, ADD, MUL, MOD, COPY, SWAP, JUMP_NONZERO, JUMP_LESS, EMIT, HALT = range(10)
GRAVITATIONAL_CONSTANT = 6.6743e-11
EMPTY = 0
MOORE = ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1))


def run_bytecode(program, argument):
    reg = [0] * 8
    reg[0] = argument
    output = []
    pc = executed = 0
    while True:
        op, a, b, c = program[pc]
        pc += 1
        executed += 1
        if op == SET:
            reg[a] = b
        elif op == ADD:
            reg[a] = reg[b] + reg[c]
        elif op == MUL:
            reg[a] = reg[b] * reg[c]
        elif op == MOD:
            reg[a] = reg[b] % reg[c]
        elif op == COPY:
            reg[a] = reg[b]
        elif op == SWAP:
            reg[a], reg[b] = reg[b], reg[a]
        elif op == JUMP_NONZERO:
            if reg[a] != 0:
                pc = c
        elif op == JUMP_LESS:
            if reg[a] < reg[b]:
                pc = c
        elif op == EMIT:
            output.append(reg[a])
        elif op == HALT:
            return np.array(output), executed
        else:
            raise ValueError("unknown opcode")


def like_share(city, row, col, group):
    size = city.shape[0]
    alike, occupied = 0, 0
    for dr, dc in MOORE:
        neighbour = city[(row + dr) % size, (col + dc) % size]
        if neighbour != EMPTY:
            occupied += 1
            if neighbour == group:
                alike += 1
    return alike / occupied if occupied > 0 else 1.0


def schelling(start, threshold, draws, max_rounds):
    city = start.copy()
    vacant = np.argwhere(city == EMPTY)
    unhappy_history = np.zeros(max_rounds, dtype=np.int64)
    moves = 0
    for round_number in range(max_rounds):
        unhappy = []
        for row in range(city.shape[0]):
            for col in range(city.shape[1]):
                group = city[row, col]
                if group != EMPTY and like_share(city, row, col, group) < threshold:
                    unhappy.append((row, col))
        unhappy_history[round_number] = len(unhappy)
        if len(unhappy) == 0:
            break
        for row, col in unhappy:
            slot = draws[moves % len(draws)] % len(vacant)
            city[vacant[slot, 0], vacant[slot, 1]] = city[row, col]
            city[row, col] = EMPTY
            vacant[slot, 0] = row
            vacant[slot, 1] = col
            moves += 1
    return city, unhappy_history


def guarded_log(x):
    return np.log(x) if x > 1e-10 else 0.0


def corner_attraction(east, north, down):
    radius = np.sqrt(east**2 + north**2 + down**2)
    return (
        down * np.arctan2(east * north, down * radius)
        - east * guarded_log(north + radius)
        - north * guarded_log(east + radius)
    )


def prism_gravity(easting, northing, height, prisms, density):
    """The vertical pull in milligals of prisms given as west, east, south, north, top, bottom."""
    result = np.zeros(easting.size)
    for station in prange(easting.size):
        for m in range(prisms.shape[0]):
            for i in range(2):
                for j in range(2):
                    for k in range(2):
                        result[station] += (
                            density[m]
                            * (-1) ** (i + j + k + 1)
                            * corner_attraction(
                                prisms[m, i] - easting[station],
                                prisms[m, 2 + j] - northing[station],
                                prisms[m, 4 + k] + height[station],
                            )
                        )
    return result * GRAVITATIONAL_CONSTANT * 1e5


def tally_lines(line, hist):
    run = 0
    for v in line:
        if v:
            run += 1
        elif run:
            hist[run] += 1
            run = 0
    if run:
        hist[run] += 1


def recurrence_measures(x, m, tau, eps):
    N = len(x) - (m - 1) * tau
    R = np.zeros((N, N), dtype=np.bool_)
    for i in prange(N):
        for j in range(N):
            for k in range(m):
                if abs(x[i + k * tau] - x[j + k * tau]) > eps:
                    break
            else:
                R[i, j] = i != j
    diag, vert = np.zeros(N + 1), np.zeros(N + 1)
    for i in range(N):
        tally_lines(np.diag(R, i), diag)
        tally_lines(R[:, i], vert)
    L = np.arange(N + 1)
    p = diag[2:][diag[2:] > 0] / diag[2:].sum()
    determinism = (L * diag)[2:].sum() / (L * diag).sum()
    laminarity = (L * vert)[2:].sum() / (L * vert).sum()
    return R.sum() / N**2, determinism, laminarity, -(p * np.log(p)).sum()


def haplotype_matches(panel, min_length):
    """The positional Burrows-Wheeler transform, and the long matches that end at each site."""
    n_sites, n_haps = panel.shape
    prefix = np.arange(n_haps, dtype=np.int32)
    divergence = np.zeros(n_haps, dtype=np.int32)
    ones = np.empty(n_haps, dtype=np.int32)
    ones_divergence = np.empty(n_haps, dtype=np.int32)
    ended = np.zeros(n_sites, dtype=np.int64)
    for k in range(n_sites):
        u = v = 0
        p = q = k + 1
        block_zeros = block_ones = 0
        for i in range(n_haps):
            hap = prefix[i]
            start = divergence[i]
            if start > k - min_length:
                ended[k] += block_zeros * block_ones
                block_zeros = block_ones = 0
            if start > p:
                p = start
            if start > q:
                q = start
            if panel[k, hap] == 0:
                prefix[u] = hap
                divergence[u] = p
                u += 1
                p = 0
                block_zeros += 1
            else:
                ones[v] = hap
                ones_divergence[v] = q
                v += 1
                q = 0
                block_ones += 1
        ended[k] += block_zeros * block_ones
        prefix[u:] = ones[:v]
        divergence[u:] = ones_divergence[:v]
    return prefix, divergence, ended


def louvain_moves(indptr, indices, max_passes):
    n = len(indptr) - 1
    two_m = indptr[-1]
    degree = indptr[1:] - indptr[:-1]
    community = np.arange(n)
    volume = degree.copy()
    for _ in range(max_passes):
        moved = 0
        for node in range(n):
            current = community[node]
            links = {current: 0}
            for neighbour in indices[indptr[node] : indptr[node + 1]]:
                c = community[neighbour]
                links[c] = links.get(c, 0) + 1
            volume[current] -= degree[node]
            best, best_gain = current, -np.inf
            for c, weight in links.items():
                gain = weight * two_m - volume[c] * degree[node]
                if gain > best_gain:
                    best, best_gain = c, gain
            volume[best] += degree[node]
            community[node] = best
            moved += best != current
        if not moved:
            break
    inside = 0
    for node in range(n):
        for e in range(indptr[node], indptr[node + 1]):
            if community[indices[e]] == community[node]:
                inside += 1
    return community, inside / two_m - np.sum((volume / two_m) ** 2)


def convolve_and_pool(x, w, b, pad):
    N, C, H, W = x.shape
    F, _, KH, KW = w.shape
    OH = H + 2 * pad - KH + 1
    OW = W + 2 * pad - KW + 1
    out = np.zeros((N, F, OH // 2, OW // 2))
    switches = np.zeros((N, F, OH // 2, OW // 2), dtype=np.int32)
    for n in prange(N):
        feature = np.empty((OH, OW))
        for f in range(F):
            for oh in range(OH):
                for ow in range(OW):
                    acc = b[f]
                    for c in range(C):
                        for kh in range(KH):
                            for kw in range(KW):
                                ih = oh + kh - pad
                                iw = ow + kw - pad
                                if 0 <= ih < H and 0 <= iw < W:
                                    acc += x[n, c, ih, iw] * w[f, c, kh, kw]
                    feature[oh, ow] = acc
            for oh in range(OH // 2 * 2):
                for ow in range(OW // 2 * 2):
                    if feature[oh, ow] > out[n, f, oh // 2, ow // 2]:
                        out[n, f, oh // 2, ow // 2] = feature[oh, ow]
                        switches[n, f, oh // 2, ow // 2] = oh * OW + ow
    return out, switches


def transport_sweep(source, sigma_t, dx, mu, weights):
    cells = len(source)
    phi = np.zeros(cells)
    for n in range(len(mu)):
        if mu[n] > 0:
            first, stop, step = 0, cells, 1
        else:
            first, stop, step = cells - 1, -1, -1
        psi_edge = 0.0
        streaming = 2.0 * abs(mu[n]) / dx
        for i in range(first, stop, step):
            psi = (0.5 * source[i] + streaming * psi_edge) / (streaming + sigma_t[i])
            psi_edge = 2.0 * psi - psi_edge
            phi[i] += weights[n] * psi
    return phi


def slab_criticality(sigma_t, sigma_s, nu_sigma_f, dx, mu, weights, tol):
    """The multiplication factor of a slab reactor, by discrete ordinates."""
    phi = np.ones(len(sigma_t))
    k_eff = 1.0
    for _outer in range(200):
        fission = nu_sigma_f * phi
        for _inner in range(8):
            phi = transport_sweep(sigma_s * phi + fission / k_eff, sigma_t, dx, mu, weights)
        k_old = k_eff
        k_eff = k_old * np.sum(nu_sigma_f * phi) / np.sum(fission)
        if abs(k_eff - k_old) < tol:
            break
    return k_eff, phi / phi.max()


def box_corners(box):
    x, y, w, h, yaw = box
    c, s = math.cos(yaw), math.sin(yaw)
    return [
        (x + c * u * w - s * v * h, y + s * u * w + c * v * h)
        for u, v in ((-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5))
    ]


def side_of(a, b, p):
    return (b[0] - a[0]) * (p[1] - a[1]) - (b[1] - a[1]) * (p[0] - a[0])


def keep_left(polygon, a, b):
    kept = []
    for i in range(len(polygon)):
        p, q = polygon[i - 1], polygon[i]
        sp, sq = side_of(a, b, p), side_of(a, b, q)
        if (sp >= 0) != (sq >= 0):
            t = sp / (sp - sq)
            kept.append((p[0] + t * (q[0] - p[0]), p[1] + t * (q[1] - p[1])))
        if sq >= 0:
            kept.append(q)
    return kept


def polygon_area(polygon):
    area = 0.0
    for i in range(2, len(polygon)):
        area += side_of(polygon[0], polygon[i - 1], polygon[i])
    return area / 2


def rotated_overlaps(boxes, queries):
    iou = np.zeros((len(boxes), len(queries)))
    for i in prange(len(boxes)):
        window = box_corners(boxes[i])
        for j in range(len(queries)):
            polygon = box_corners(queries[j])
            for k in range(4):
                polygon = keep_left(polygon, window[k - 1], window[k])
                if not polygon:
                    break
            shared = polygon_area(polygon)
            union = boxes[i, 2] * boxes[i, 3] + queries[j, 2] * queries[j, 3] - shared
            iou[i, j] = shared / union
    return iou


def sun_direction(hour, latitude):
    """The east, north and upward parts of the direction to the sun."""
    day_angle = 2 * math.pi * (hour // 24 + 284) / 365
    declination = math.radians(23.45) * math.sin(day_angle)
    hour_angle = math.radians(15 * (hour % 24 - 11.5))
    sin_d, cos_d = math.sin(declination), math.cos(declination)
    sin_l, cos_l = math.sin(latitude), math.cos(latitude)
    return (
        -cos_d * math.sin(hour_angle),
        cos_l * sin_d - sin_l * cos_d * math.cos(hour_angle),
        sin_l * sin_d + cos_l * cos_d * math.cos(hour_angle),
    )


def diffuse_fraction(clearness):
    if clearness < 0.2:
        return 0.98
    elif clearness < 0.75:
        return 0.98 - 1.45 * (clearness - 0.2)
    else:
        return 0.18


def panel_power(irradiance, air_temperature, inverter_limit=0.85):
    cell_temperature = air_temperature + 0.03 * irradiance
    return min(irradiance / 1000 * (1 - 0.004 * (cell_temperature - 25)), inverter_limit)


def solar_yield(latitudes, tilts, azimuths, horizons, clearness, temperature):
    energy = np.zeros((len(latitudes), 12))
    for roof in prange(len(latitudes)):
        tilt, facing = tilts[roof], azimuths[roof]
        for hour in range(8760):
            east, north, up = sun_direction(hour, latitudes[roof])
            if up <= 0.02:
                continue
            horizontal = 1361.0 * up * clearness[hour]
            diffuse = horizontal * diffuse_fraction(clearness[hour])
            irradiance = diffuse * (1 + math.cos(tilt)) / 2
            irradiance += 0.2 * horizontal * (1 - math.cos(tilt)) / 2
            bearing = math.degrees(math.atan2(east, north)) % 360
            if math.asin(up) > horizons[roof, int(bearing / 10)]:
                towards = east * math.sin(facing) + north * math.cos(facing)
                incidence = towards * math.sin(tilt) + up * math.cos(tilt)
                irradiance += (horizontal - diffuse) / up * max(incidence, 0.0)
            energy[roof, hour // 730] += panel_power(irradiance, temperature[hour])
    return energy


def simulate_shelf(demand, reorder_point, order_up_to, lead_time, shelf_life):
    stock = np.zeros(shelf_life, dtype=np.int64)  # oldest first
    pipeline = np.zeros(lead_time, dtype=np.int64)
    stock[-1] = order_up_to
    cost, short = 0.0, 0
    for day in range(demand.shape[0]):
        stock[-1] += pipeline[day % lead_time]
        pipeline[day % lead_time] = 0
        wanted = demand[day]
        for age in range(shelf_life):
            sold = min(stock[age], wanted)
            stock[age] -= sold
            wanted -= sold
            if wanted == 0:
                break
        short += wanted
        cost += 5.0 * wanted + 3.0 * stock[0]
        for age in range(shelf_life - 1):
            stock[age] = stock[age + 1]
        stock[-1] = 0
        on_hand = stock.sum()
        position = on_hand + pipeline.sum()
        cost += 0.125 * on_hand
        if position <= reorder_point:
            pipeline[day % lead_time] = order_up_to - position
            cost += 20.0
    return cost / demand.shape[0], 1.0 - short / demand.sum()


def stock_policies(demand, reorder_points, order_sizes, lead_time, shelf_life):
    shape = (len(reorder_points), len(order_sizes))
    costs, fill_rates = np.empty(shape), np.empty(shape)
    for i in prange(shape[0]):
        for j in range(shape[1]):
            costs[i, j], fill_rates[i, j] = simulate_shelf(
                demand, reorder_points[i], reorder_points[i] + order_sizes[j], lead_time, shelf_life
            )
    return costs, fill_rates


def insert_ranked(best_scores, best_ids, score, doc):
    k = len(best_scores) - 1
    while k > 0 and best_scores[k - 1] < score:
        best_scores[k] = best_scores[k - 1]
        best_ids[k] = best_ids[k - 1]
        k -= 1
    best_scores[k] = score
    best_ids[k] = doc


def bm25_search(queries, term_ptr, doc_ids, freqs, doc_lengths, k1, b, top_k):
    num_docs = len(doc_lengths)
    average = doc_lengths.mean()
    top_scores = np.zeros((len(queries), top_k))
    top_ids = np.full((len(queries), top_k), -1, dtype=np.int32)
    for q in prange(len(queries)):
        scores = np.zeros(num_docs)
        for term in queries[q]:
            if term < 0:
                break
            begin, end = term_ptr[term], term_ptr[term + 1]
            idf = math.log(1.0 + (num_docs - (end - begin) + 0.5) / (end - begin + 0.5))
            for p in range(begin, end):
                doc, tf = doc_ids[p], freqs[p]
                scores[doc] += (
                    idf * tf * (k1 + 1) / (tf + k1 * (1 - b + b * doc_lengths[doc] / average))
                )
        for doc in range(num_docs):
            if scores[doc] > top_scores[q, -1]:
                insert_ranked(top_scores[q], top_ids[q], scores[doc], doc)
    return top_ids, top_scores


def matching_pursuit(D, Y, sparsity, tol):
    """Orthogonal matching pursuit of each row of Y over the rows of D."""
    codes = np.zeros((Y.shape[0], D.shape[0]))
    for i in prange(Y.shape[0]):
        y = Y[i]
        r = y.copy()
        active = np.empty(sparsity, dtype=np.int64)
        for k in range(sparsity):
            active[k] = np.argmax(np.abs(D @ r))
            A = D[active[: k + 1]]
            x = np.linalg.solve(A @ A.T, A @ y)
            r = y - A.T @ x
            codes[i][active[: k + 1]] = x
            if np.linalg.norm(r) < tol:
                break
    return codes


def linear_bandit(contexts, truth, noise, alphas):
    """The cumulative regret of upper confidence bounds, for several rates of exploration."""
    horizon, n_arms, dim = contexts.shape
    regret = np.zeros((len(alphas), horizon))
    for run in prange(len(alphas)):
        A_inv = np.identity(dim)
        b = np.zeros(dim)
        for t in range(horizon):
            theta = np.dot(A_inv, b)
            bounds = np.zeros(n_arms)
            for arm in range(n_arms):
                x = contexts[t, arm]
                bounds[arm] = np.dot(theta, x) + alphas[run] * np.sqrt(np.dot(x, np.dot(A_inv, x)))
            chosen = np.argmax(bounds)
            means = np.dot(contexts[t], truth)
            Ax = np.dot(A_inv, contexts[t, chosen])
            A_inv = A_inv - np.outer(Ax, Ax) / (1.0 + np.dot(contexts[t, chosen], Ax))
            b = b + (means[chosen] + noise[t]) * contexts[t, chosen]
            regret[run, t] = np.max(means) - means[chosen]
        regret[run] = np.cumsum(regret[run])
    return regret


def longstaff_schwartz(paths, strikes, rate, dt):
    discount = np.exp(-rate * dt)
    prices = np.empty(strikes.size)
    for k in prange(strikes.size):
        K = strikes[k]
        cash = np.maximum(K - paths[-1], 0.0)
        for t in range(paths.shape[0] - 2, -1, -1):
            cash = cash * discount
            in_the_money = np.nonzero(paths[t] < K)[0]
            if in_the_money.size < 50:
                continue
            spot = paths[t][in_the_money]
            basis = np.vander((spot - spot.mean()) / spot.std(), 4)
            coefficients = np.linalg.lstsq(basis, cash[in_the_money])[0]
            exercise = K - spot > basis @ coefficients
            cash[in_the_money[exercise]] = K - spot[exercise]
        prices[k] = discount * cash.mean()
    return prices


def logistic(x):
    return 1.0 / (1.0 + np.exp(-x))


def gru_cell(x, h, w_in, w_rec, bias):
    n = h.size
    from_input = w_in @ x + bias
    from_state = w_rec @ h
    reset = logistic(from_input[:n] + from_state[:n])
    update = logistic(from_input[n : 2 * n] + from_state[n : 2 * n])
    candidate = np.tanh(from_input[2 * n :] + reset * from_state[2 * n :])
    return (1.0 - update) * candidate + update * h


def classify_sequences(sequences, lengths, w_in, w_rec, bias, w_out):
    logits = np.empty((len(sequences), len(w_out)))
    for s in prange(len(sequences)):
        h = np.zeros(w_rec.shape[1])
        peak = np.full(h.size, -1.0)
        for t in range(lengths[s]):
            h = gru_cell(sequences[s, t], h, w_in, w_rec, bias)
            peak = np.maximum(peak, h)
        logits[s] = w_out @ np.concatenate((h, peak))
    return logits, np.argmax(logits, axis=1)


def radar_polarimetry(hh, hv, vv, half):
    """The entropy, anisotropy and mean scattering angle of each pixel's coherency matrix."""
    rows, cols = hh.shape
    pauli = np.dstack((hh + vv, hh - vv, 2 * hv)) / np.sqrt(2.0)
    entropy = np.zeros((rows, cols))
    anisotropy = np.zeros((rows, cols))
    alpha = np.zeros((rows, cols))
    for r in prange(half, rows - half):
        for c in range(half, cols - half):
            looks = pauli[r - half : r + half + 1, c - half : c + half + 1].copy().reshape(-1, 3)
            T = looks.T @ np.conj(looks) / len(looks)
            values, vectors = np.linalg.eigh(T)
            p = values / np.sum(values)
            entropy[r, c] = -np.sum(p * np.log(p)) / np.log(3.0)
            anisotropy[r, c] = (p[1] - p[0]) / (p[1] + p[0])
            alpha[r, c] = np.rad2deg(np.sum(p * np.arccos(np.abs(vectors[0]))))
    return entropy, anisotropy, alpha


def turn_about(axis, angle):
    m = np.eye(3)
    i, j = (axis + 1) % 3, (axis + 2) % 3
    m[i, i] = m[j, j] = np.cos(angle)
    m[i, j] = np.sin(angle)
    m[j, i] = -m[i, j]
    return m


def orientation_matrix(euler):
    return turn_about(2, euler[2]) @ turn_about(0, euler[1]) @ turn_about(2, euler[0])


def disorientation(g1, g2, symmetries):
    delta = g1 @ g2.T
    largest = max([np.trace(op @ delta) for op in symmetries])
    return np.degrees(np.arccos(min((largest - 1) / 2, 1.0)))


def grain_boundaries(eulers, symmetries, threshold):
    ny, nx = eulers.shape[:2]
    angles = np.zeros((ny - 1, nx - 1, 2))
    for y in prange(ny - 1):
        for x in range(nx - 1):
            g = orientation_matrix(eulers[y, x])
            angles[y, x, 0] = disorientation(g, orientation_matrix(eulers[y, x + 1]), symmetries)
            angles[y, x, 1] = disorientation(g, orientation_matrix(eulers[y + 1, x]), symmetries)
    flat = angles.ravel()
    counts, _ = np.histogram(flat[flat > threshold], 12, (5.0, 65.0))
    return angles, counts


def dose_exposures(etas, omega, typical, weights, dose_times, amount, times):
    """Peak, trough and area under the curve after repeated oral doses, in two compartments."""
    exposure = np.empty((len(etas), 3))
    chol = np.linalg.cholesky(omega)
    for patient in prange(len(etas)):
        ka, cl, v1, q, v2 = typical * np.exp(chol @ etas[patient])
        cl = cl * (weights[patient] / 70) ** 0.75
        k10, k12, k21 = cl / v1, q / v1, q / v2
        total = k10 + k12 + k21
        root = np.sqrt(total**2 - 4 * k10 * k21)
        fast, slow = (total + root) / 2, (total - root) / 2
        A = ka / v1 * (k21 - fast) / ((ka - fast) * (slow - fast))
        B = ka / v1 * (k21 - slow) / ((ka - slow) * (fast - slow))
        conc = np.zeros_like(times)
        for given in dose_times:
            after = times > given
            t = times[after] - given
            conc[after] += amount * (
                A * np.exp(-fast * t) + B * np.exp(-slow * t) - (A + B) * np.exp(-ka * t)
            )
        exposure[patient, 0] = conc.max()
        exposure[patient, 1] = conc[-1]
        exposure[patient, 2] = np.trapezoid(conc, times)
    return exposure


def marine_heat_waves(sst, month, min_days):
    nlat, nlon, ntime = sst.shape
    events = np.zeros((nlat, nlon), dtype=np.int64)
    strongest = np.full((nlat, nlon), np.nan)
    for i in prange(nlat):
        for j in range(nlon):
            series = sst[i, j, :]
            if np.all(np.isnan(series)):
                continue
            normal = np.empty(12)
            limit = np.empty(12)
            for m in range(12):
                sample = series[month == m]
                normal[m] = np.nanmean(sample)
                limit[m] = np.nanpercentile(sample, 90)
            hot = np.zeros(ntime + 2, dtype=np.int8)
            hot[1:-1] = series > limit[month]
            change = np.diff(hot)
            starts = np.where(change == 1)[0]
            ends = np.where(change == -1)[0]
            anomaly = series - normal[month]
            worst = 0.0
            for start, end in zip(starts, ends):  # noqa: B905 (Numba's zip has no `strict`)
                if end - start >= min_days:
                    events[i, j] += 1
                    worst = max(worst, np.sum(anomaly[start:end]))
            strongest[i, j] = worst
    return events, strongest


# Emits the sum of gcd(n, k) over k up to n, for each n below the argument.
_gcd_sums = [
    (SET, 7, 1, 0),
    (SET, 1, 1, 0),
    (SET, 2, 0, 0),
    (SET, 3, 0, 0),
    (ADD, 2, 2, 7),
    (COPY, 4, 1, 0),
    (COPY, 5, 2, 0),
    (MOD, 4, 4, 5),
    (SWAP, 4, 5, 0),
    (JUMP_NONZERO, 5, 0, 7),
    (ADD, 3, 3, 4),
    (JUMP_LESS, 2, 1, 4),
    (EMIT, 3, 0, 0),
    (ADD, 1, 1, 7),
    (JUMP_LESS, 1, 0, 2),
    (HALT, 0, 0, 0),
]
_west, _south = 500.0 * np.mgrid[:12, :12].reshape(2, -1)
_founders = (rng.random((1500, 40)) < rng.uniform(0.05, 0.5, (1500, 1))).astype(np.uint8)
_ancestry = np.repeat(rng.integers(0, 40, (15, 1400)), 100, axis=0)
_from = np.repeat(np.arange(6000), 6)
_to = np.where(
    rng.random(36_000) < 0.8,
    _from // 50 * 50 + rng.integers(0, 50, 36_000),
    rng.integers(0, 6000, 36_000),
)
_links = np.unique(np.r_[_from * 6000 + _to, _to * 6000 + _from][np.tile(_from != _to, 2)])
_fuel = abs(np.arange(400) - 199.5) < 140
_postings, _freqs = np.unique(
    rng.zipf(1.1, 400_000) % 3000 * 5000 + rng.integers(0, 5000, 400_000), return_counts=True
)
_atoms = rng.normal(0, 1, (128, 48))
_atoms /= np.linalg.norm(_atoms, axis=1, keepdims=True)
_speckle = rng.normal(0, 1, (3, 80, 90, 2)) @ np.array([1, 1j])
_signed = [
    np.roll(np.eye(3)[::flip], shift, axis=0) * (1 - 2 * np.array(signs))
    for flip in (1, -1)
    for shift in range(3)
    for signs in np.ndindex(2, 2, 2)
]
_days = np.arange(3650)
_weather = np.cumsum(rng.normal(0, 0.2, (12, 16, 3680)), axis=2)
_sst = 18 + 3 * np.sin(_days / 58.1) + _weather[..., 30:] - _weather[..., :-30]

LOOPS = {
    run_bytecode: (np.array(_gcd_sums), 380),
    schelling: (
        rng.choice(np.array([0, 1, 2], dtype=np.int8), (130, 130), p=[0.1, 0.45, 0.45]),
        0.58,
        rng.integers(0, 2**30, 50_021),
        20,
    ),
    prism_gravity: (
        rng.uniform(0, 6000, 400),
        rng.uniform(0, 6000, 400),
        rng.uniform(5, 60, 400),
        np.column_stack(
            [_west, _west + 500, _south, _south + 500, np.zeros(144), rng.uniform(200, 1500, 144)]
        ),
        rng.normal(-350, 60, 144),
    ),
    recurrence_measures: (
        np.sin(np.arange(1600) / 7) + 0.5 * np.sin(np.arange(1600) / 17) + rng.normal(0, 0.1, 1600),
        3,
        8,
        0.4,
    ),
    haplotype_matches: (np.take_along_axis(_founders, _ancestry, axis=1), 60),
    louvain_moves: (np.searchsorted(_links, 6000 * np.arange(6001)), _links % 6000, 10),
    convolve_and_pool: (
        rng.random((12, 3, 28, 28)),
        rng.normal(0, 0.27, (12, 3, 3, 3)),
        rng.normal(0, 0.1, 12),
        1,
    ),
    slab_criticality: (
        np.where(_fuel, 0.6, 0.9),
        np.where(_fuel, 0.45, 0.85),
        np.where(_fuel, 0.16, 0.0),
        0.1,
        *np.polynomial.legendre.leggauss(16),
        1e-6,
    ),
    rotated_overlaps: (
        rng.uniform([0, 0, 3.5, 1.5, -3], [12, 12, 5.5, 2.2, 3], (300, 5)),
        rng.uniform([0, 0, 3.5, 1.5, -3], [12, 12, 5.5, 2.2, 3], (200, 5)),
    ),
    solar_yield: (
        np.radians(rng.uniform(40, 55, 40)),
        np.radians(rng.uniform(10, 45, 40)),
        np.radians(rng.uniform(90, 270, 40)),
        np.radians(rng.gamma(2, 4, (40, 36))),
        0.8 * rng.beta(2.5, 1.6, 8760),
        rng.normal(10 - 9 * np.cos(2 * np.pi * np.arange(8760) / 8760), 4),
    ),
    stock_policies: (
        rng.negative_binomial(5, 0.3, 900),
        np.arange(10, 90, 5),
        np.arange(5, 80, 5),
        3,
        7,
    ),
    bm25_search: (
        np.where(np.arange(8) < rng.integers(2, 9, (140, 1)), rng.zipf(1.1, (140, 8)) % 3000, -1),
        np.searchsorted(_postings, 5000 * np.arange(3001)),
        (_postings % 5000).astype(np.int32),
        _freqs.astype(np.int32),
        np.bincount(_postings % 5000, _freqs) + rng.random(5000),  # so that no scores tie
        1.2,
        0.75,
        10,
    ),
}
ARRAYS = {
    matching_pursuit: (
        _atoms,
        rng.normal(
            (rng.normal(0, 1, (1200, 128)) * (rng.random((1200, 128)) < 0.05)) @ _atoms, 0.01
        ),
        10,
        0.09,
    ),
    linear_bandit: (
        rng.normal(0, 0.35, (1000, 10, 8)),
        rng.normal(0, 1, 8),
        rng.normal(0, 0.5, 1000),
        np.geomspace(0.1, 5, 12),
    ),
    longstaff_schwartz: (
        100 * np.exp(np.cumsum(rng.normal(0.0004, 0.035, (50, 4000)), axis=0)),
        np.linspace(85, 120, 8),
        0.05,
        0.02,
    ),
    classify_sequences: (
        rng.normal(0, 1, (200, 100, 13)),
        rng.integers(40, 101, 200),
        rng.normal(0, 0.25, (96, 13)),
        rng.normal(0, 0.15, (96, 32)),
        rng.normal(0, 0.1, 96),
        rng.normal(0, 0.15, (6, 64)),
    ),
    radar_polarimetry: (
        _speckle[0],
        0.3 * _speckle[1],
        np.linspace(-0.9, 0.9, 90) * _speckle[0] + 0.5 * _speckle[2],
        2,
    ),
    grain_boundaries: (
        rng.normal(np.kron(rng.uniform(0, np.pi, (7, 7, 3)), np.ones((9, 9, 1))), 0.01),
        np.array([op for op in _signed if np.linalg.det(op) > 0]),
        5.0,
    ),
    dose_exposures: (
        rng.normal(0, 1, (600, 5)),
        0.04 * np.eye(5) + 0.015,
        np.array([1.4, 5.0, 40.0, 6.0, 80.0]),
        rng.normal(75, 11, 600),
        np.arange(0.0, 168, 12),
        250.0,
        np.arange(0.25, 168, 0.5),
    ),
    marine_heat_waves: (
        np.where((rng.random((12, 16, 1)) < 0.15) | (rng.random(_sst.shape) < 0.01), np.nan, _sst),
        _days % 365 * 12 // 365,
        5,
    ),
}
