"""Programs of both kinds from arcades, railways, laboratories, funds, oil fields and puzzles."""

import heapq
import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(3101)

DECRYPTION_KEY = 7_340_033
HEADINGS = np.array([[-1, 0], [0, 1], [1, 0], [0, -1]], dtype=np.int8)
NEVER = np.iinfo(np.int32).max
RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))


def mix_circular_list(numbers, rounds=1, key=1):
    """A ring of numbers after each has moved by its own value, and a checksum read from zero."""
    values = list(numbers * key)
    n = len(values)
    order = list(range(n))
    for _ in range(rounds):
        for i, value in enumerate(values):
            at = order.index(i)
            order.pop(at)
            order.insert((at + value) % (n - 1), i)
    mixed = np.array([values[i] for i in order])
    zero = order.index(values.index(0))
    return mixed, sum([mixed[(zero + d) % n] for d in (1000, 2000, 3000)])


def let_bricks_fall(bricks, skip=-1):
    height = np.zeros((10, 10), dtype=np.int16)
    fallen = 0
    for i in range(bricks.shape[0]):
        if i == skip:
            continue
        x0, y0, z0, x1, y1, z1 = bricks[i]
        drop = z0 - height[x0 : x1 + 1, y0 : y1 + 1].max() - 1
        height[x0 : x1 + 1, y0 : y1 + 1] = z1 - drop
        if drop > 0:
            bricks[i, 2] -= drop
            bricks[i, 5] -= drop
            fallen += 1
    return fallen


def brick_chain_reactions(snapshot):
    """The bricks of a pile that can be pulled out safely, and how many fall for the others."""
    pile = snapshot[np.argsort(snapshot[:, 2])]
    let_bricks_fall(pile)
    safe = total = 0
    for i in range(len(pile)):
        fallen = let_bricks_fall(pile.copy(), skip=i)
        safe += fallen == 0
        total += fallen
    return safe, total


def fair_value_gaps(ohlc, min_size=0.0005, max_age=200):
    """The gaps that three candles leave in a chart, and the bar at which price fills each."""
    high, low, close = ohlc[:, 1], ohlc[:, 2], ohlc[:, 3]
    n = len(close)
    side = np.zeros(n, dtype=np.int8)
    filled_at = np.full(n, -1, dtype=np.int64)
    nearest = np.full(n, np.nan)
    gaps = [(0, 0.0, 0.0) for _ in range(0)]
    for t in range(2, n):
        for k in range(len(gaps) - 1, -1, -1):
            born, bottom, top = gaps[k]
            if (side[born] > 0 and low[t] <= bottom) or (side[born] < 0 and high[t] >= top):
                filled_at[born] = t
                del gaps[k]
            elif t - born > max_age:
                del gaps[k]
        if low[t] - high[t - 2] > min_size * close[t]:
            side[t] = 1
            gaps.append((t, high[t - 2], low[t]))
        elif low[t - 2] - high[t] > min_size * close[t]:
            side[t] = -1
            gaps.append((t, high[t], low[t - 2]))
        if gaps:
            nearest[t] = min([abs(0.5 * (g[1] + g[2]) - close[t]) for g in gaps])
    return side, filled_at, nearest


def count_new_phrases(bits):
    n = bits.size
    phrases, start = 1, 1
    while start < n:
        longest = 0
        for source in range(start):
            k = 0
            while start + k < n and bits[source + k] == bits[start + k]:
                k += 1
            longest = max(longest, k)
        phrases += 1
        start += longest + 1
    return phrases


def lempel_ziv_complexity(eeg, epoch, normalise=True):
    """How many new patterns each epoch of each channel shows, once cut at its median."""
    n_channels, n_times = eeg.shape
    assert epoch <= n_times, "an epoch is longer than the recording"
    result = np.empty((n_channels, n_times // epoch), dtype=np.float64)
    for ch in range(n_channels):
        for e in range(result.shape[1]):
            x = eeg[ch, e * epoch : (e + 1) * epoch]
            result[ch, e] = count_new_phrases((x > np.median(x)).astype(np.uint8))
    if normalise:
        result *= math.log2(epoch) / epoch
    return result


def room_ahead(board, row, col, enough):
    visited = board.copy()
    visited[row, col] = True
    todo = [(row, col)]
    count = 0
    while len(todo) != 0 and count < enough:
        r, c = todo.pop()
        count += 1
        for d in HEADINGS:
            cell = (r + int(d[0]), c + int(d[1]))
            if not visited[cell]:
                visited[cell] = True
                todo.append(cell)
    return count


def snake_autopilot(size, apples, max_moves):
    """The length that a snake reaches in each game by heading for food and avoiding dead ends."""
    lengths = np.zeros(apples.shape[0], np.int32)
    for game in range(apples.shape[0]):
        board = np.ones((size + 2, size + 2), np.bool_)
        board[1:-1, 1:-1] = False
        body = [(size // 2, size // 2)]
        board[size // 2, size // 2] = True
        eaten = 0
        for _move in range(max_moves):
            food_r, food_c = apples[game, eaten]
            head_r, head_c = body[-1]
            best = (0, 0)
            best_rank = (0, 0)
            for d in range(4):
                r, c = head_r + int(HEADINGS[d, 0]), head_c + int(HEADINGS[d, 1])
                if board[r, c]:
                    continue
                rank = (room_ahead(board, r, c, len(body)), -abs(food_r - r) - abs(food_c - c))
                if rank > best_rank:
                    best = (r, c)
                    best_rank = rank
            if best_rank[0] == 0:
                break
            body.append(best)
            board[best[0], best[1]] = True
            if best == (food_r, food_c):
                eaten += 1
            else:
                tail_r, tail_c = body.pop(0)
                board[tail_r, tail_c] = False
        lengths[game] = len(body)
    return lengths


def mark_triples(board, hit):
    for i in range(board.shape[0]):
        for j in range(board.shape[1] - 2):
            if board[i, j] == board[i, j + 1] == board[i, j + 2]:
                hit[i, j : j + 3] = True


def clear_cascades(board, supply, used):
    score = 0
    combo = 1
    while True:
        hit = np.zeros(board.shape, dtype=np.bool_)
        mark_triples(board, hit)
        mark_triples(board.T, hit.T)
        if not hit.any():
            return score, used
        score += 10 * combo * hit.sum()
        combo += 1
        for col in range(board.shape[1]):
            kept = board[:, col][~hit[:, col]]
            missing = board.shape[0] - len(kept)
            board[missing:, col] = kept
            board[:missing, col] = supply[used : used + missing]
            used += missing


def match_three_greedy(gems, supply, turns):
    """The points from always swapping the two gems that set off the richest cascade."""
    board = gems.copy()
    _, used = clear_cascades(board, supply, 0)
    rows, cols = board.shape
    points = np.zeros(turns, dtype=np.int64)
    for turn in range(turns):
        best_board, best_used = board, used
        for r, c in np.ndindex(rows, cols):
            for r2, c2 in ((r, c + 1), (r + 1, c)):
                if r2 == rows or c2 == cols or board[r, c] == board[r2, c2]:
                    continue
                trial = board.copy()
                trial[r, c], trial[r2, c2] = trial[r2, c2], trial[r, c]
                score, after = clear_cascades(trial, supply, used)
                if score > points[turn]:
                    points[turn] = score
                    best_board, best_used = trial, after
        board, used = best_board, best_used
    return points, board


def chan_vese_segment(image, phi, mu=0.2, dt=0.5, n_iter=25):
    """An outline moved until it splits an image into two regions of nearly even brightness."""
    H, W = image.shape
    f = image / 255.0
    flat = f.ravel()
    c_in = c_out = 0.0
    for _ in range(n_iter):
        inside = phi.ravel() > 0
        c_in, c_out = flat[inside].mean(), flat[~inside].mean()
        for i in range(H):
            up, down = max(i - 1, 0), min(i + 1, H - 1)
            for j in range(W):
                left, right = max(j - 1, 0), min(j + 1, W - 1)
                p = phi[i, j]
                gx = 0.5 * (phi[i, right] - phi[i, left])
                gy = 0.5 * (phi[down, j] - phi[up, j])
                a = mu / np.sqrt(0.01 + (phi[i, right] - p) ** 2 + gy**2)
                b = mu / np.sqrt(0.01 + (phi[i, left] - p) ** 2 + gy**2)
                c = mu / np.sqrt(0.01 + (phi[down, j] - p) ** 2 + gx**2)
                d = mu / np.sqrt(0.01 + (phi[up, j] - p) ** 2 + gx**2)
                pull = a * phi[i, right] + b * phi[i, left] + c * phi[down, j] + d * phi[up, j]
                fit = (f[i, j] - c_out) ** 2 - (f[i, j] - c_in) ** 2
                step = dt / (1.0 + p * p)
                phi[i, j] = (p + step * (pull + 20.0 * fit)) / (1.0 + step * (a + b + c + d))
    return phi > 0, c_in, c_out


def homozygosity_area(haplotypes, positions, carriers, core, direction, cutoff=0.05):
    n = len(carriers)
    group = np.zeros(n, dtype=np.int64)
    area, last = 0.0, 1.0
    site = core + direction
    while 0 <= site < len(positions) and last > cutoff:
        renumbered = {}
        n_groups = 0
        for k, h in enumerate(carriers):
            label = 2 * group[k] + haplotypes[site, h]
            if label not in renumbered:
                renumbered[label] = n_groups
                n_groups += 1
            group[k] = renumbered[label]
        sizes = np.bincount(group)
        now = np.sum(sizes * (sizes - 1)) / (n * (n - 1))
        area += 0.5 * (last + now) * abs(positions[site] - positions[site - direction])
        last = now
        site += direction
    return area


def selection_scan_ihs(haplotypes, positions, min_freq=0.2):
    """How much further shared haplotypes stretch around one allele of a site than the other."""
    score = np.full(len(positions), np.nan)
    for core in range(1, len(positions) - 1):
        freq = haplotypes[core].mean()
        if min(freq, 1 - freq) < min_freq:
            continue
        areas = [0.0, 0.0]
        for allele in range(2):
            carriers = np.flatnonzero(haplotypes[core] == allele)
            for direction in (-1, 1):
                areas[allele] += homozygosity_area(haplotypes, positions, carriers, core, direction)
        score[core] = np.log(areas[0] / areas[1])
    return (score - np.nanmean(score)) / np.nanstd(score)


def squared_gap(a, b):
    return np.sum((a - b) ** 2)


def dp_means(data, penalty, max_epochs=8):
    """Clusters whose number grows whenever a sample lies too far from all present centres."""
    n, dim = data.shape
    centres = [data.sum(axis=0) / n]
    labels = np.zeros(n, dtype=np.intp)
    for _ in range(max_epochs):
        before = labels.copy()
        for i, x in enumerate(data):
            best, best_cost = -1, penalty
            for k, centre in enumerate(centres):
                cost = squared_gap(x, centre)
                if cost < best_cost:
                    best, best_cost = k, cost
            if best < 0:
                best = len(centres)
                centres.append(x.copy())
            labels[i] = best
        for k in range(len(centres)):
            members = data[labels == k]
            if len(members):
                centres[k] = members.sum(axis=0) / len(members)
        if np.array_equal(before, labels):
            break
    out = np.empty((len(centres), dim))
    for k, centre in enumerate(centres):
        out[k] = centre
    return labels, out


def corner_area(ring, before, v, after):
    a, b, c = ring[before[v]], ring[v], ring[after[v]]
    return 0.5 * abs((b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1]))


def visvalingam_ranks(ring):
    """The area at which each corner of a coastline vanishes as the map's scale shrinks."""
    n = ring.shape[0]
    before = (np.arange(n) - 1) % n
    after = (np.arange(n) + 1) % n
    area = np.array([corner_area(ring, before, v, after) for v in range(n)])
    heap = [(area[v], v) for v in range(n)]
    heapq.heapify(heap)
    vanishes_at = np.full(n, np.inf)
    remaining, largest = n, 0.0
    while remaining > 4:
        cost, v = heapq.heappop(heap)
        if cost != area[v] or np.isfinite(vanishes_at[v]):
            continue
        largest = max(largest, cost)
        vanishes_at[v] = largest
        remaining -= 1
        p, q = before[v], after[v]
        after[p], before[q] = q, p
        for w in (p, q):
            area[w] = corner_area(ring, before, w, after)
            heapq.heappush(heap, (area[w], w))
    return vanishes_at


def tunnel_wave_packet(x, potential, k0, width, dt, n_steps, record_every=10):
    """The share of a quantum wave packet beyond a barrier over time, by Crank-Nicolson steps."""
    N = x.size
    dx = x[1] - x[0]
    psi = np.exp(-(((x + 20.0) / (2 * width)) ** 2) + 1j * k0 * x)
    psi /= np.sqrt(np.sum(np.abs(psi) ** 2) * dx)
    off = -0.25j * dt / dx**2
    diag = 1.0 - 2.0 * off + 0.5j * dt * potential
    upper = np.zeros(N, dtype=np.complex128)
    work = np.zeros_like(upper)
    passed = np.zeros(n_steps // record_every)
    for n in range(n_steps):
        for j in range(1, N - 1):
            rhs = diag[j].conjugate() * psi[j] - off * (psi[j - 1] + psi[j + 1])
            pivot = diag[j] - off * upper[j - 1]
            upper[j] = off / pivot
            work[j] = (rhs - off * work[j - 1]) / pivot
        psi[0] = psi[-1] = 0
        for j in range(N - 2, 0, -1):
            psi[j] = work[j] - upper[j] * psi[j + 1]
        frame, phase = divmod(n, record_every)
        if phase == 0:
            beyond = psi[x > 1.0]
            passed[frame] = dx * np.sum(beyond.real**2 + beyond.imag**2)
    return passed, psi


def connection_scan(timetable, change_time, origin, target, leave, n_trips):
    earliest = np.full(len(change_time), NEVER, dtype=np.int32)
    boarded = np.zeros(n_trips, dtype=np.bool_)
    earliest[origin] = leave - change_time[origin]
    for c in range(np.searchsorted(timetable[:, 2], leave), len(timetable)):
        here, there, departs, arrives, trip = timetable[c]
        if departs >= earliest[target]:
            return earliest[target]
        if boarded[trip] or earliest[here] <= departs - change_time[here]:
            boarded[trip] = True
            if arrives < earliest[there]:
                earliest[there] = arrives
    if earliest[target] == NEVER:
        return None
    return earliest[target]


def rail_journey_times(timetable, change_time, requests):
    """The minutes that the quickest journey by train takes for each request, and the failures."""
    n_trips = timetable[:, 4].max() + 1
    minutes = np.zeros(len(requests), dtype=np.float32)
    stranded = 0
    for r, (origin, target, leave) in enumerate(requests):
        if origin == target:
            continue
        arrival = connection_scan(timetable, change_time, origin, target, leave, n_trips)
        if arrival is None:
            minutes[r] = np.inf
            stranded += 1
        else:
            minutes[r] = (arrival - leave) / 60
    return minutes, stranded


def relieff_weights(X, y, n_neighbors=8):
    """The worth of each feature, from how it differs to near samples of either class."""
    n_samples, n_features = X.shape
    weights = np.zeros(n_features)
    for i in prange(n_samples):
        diffs = np.abs(X - X[i])
        ranked = np.argsort(diffs.sum(axis=1))[1:]
        same = y[ranked] == y[i]
        hits = ranked[same][:n_neighbors]
        misses = ranked[~same][:n_neighbors]
        weights += diffs[misses].sum(axis=0) - diffs[hits].sum(axis=0)
    return weights / (n_samples * n_neighbors)


def texture_descriptors(faces, uniform_bin, cell=8):
    """Histograms of local binary patterns over the cells of each picture of a face."""
    n, h, w = faces.shape
    rows, cols = (h - 2) // cell, (w - 2) // cell
    features = np.zeros((n, rows * cols, 59), dtype=np.float32)
    for f in prange(n):
        face = faces[f]
        centre = face[1:-1, 1:-1]
        code = np.zeros(centre.shape, dtype=np.int64)
        for bit, (dy, dx) in enumerate(RING):
            code += (face[1 + dy : h - 1 + dy, 1 + dx : w - 1 + dx] >= centre) * (1 << bit)
        for r in range(rows):
            for c in range(cols):
                block = code[r * cell : (r + 1) * cell, c * cell : (c + 1) * cell]
                counts = np.bincount(uniform_bin[block.flatten()], minlength=59)
                features[f, r * cols + c] = np.sqrt(counts / counts.sum())
    return features.reshape(n, -1)


def cotangent(u, v):
    return np.dot(u, v) / np.linalg.norm(np.cross(u, v))


def mesh_curvatures(vertices, rings):
    """The mean and Gaussian curvature at each vertex of a mesh, from its ring of neighbours."""
    mean = np.empty(len(vertices))
    gauss = np.empty(len(vertices))
    for v in prange(len(vertices)):
        edges = vertices[rings[v]] - vertices[v]
        laplace = np.zeros(3)
        area = 0.0
        deficit = 2 * np.pi
        for k in range(len(edges)):
            a, b = edges[k - 1], edges[k]
            twice_area = np.linalg.norm(np.cross(a, b))
            laplace += cotangent(-b, a - b) * a + cotangent(-a, b - a) * b
            deficit -= math.atan2(twice_area, a @ b)
            area += twice_area / 6
        mean[v] = np.linalg.norm(laplace) / (4 * area)
        gauss[v] = deficit / area
    return mean, gauss


def absorption_ratios(returns, window=120, n_factors=3, half_life=40.0):
    """The share of market variance in a few factors at each date, and the most central asset."""
    T = len(returns)
    ratio = np.full(T, np.nan)
    central = np.full(T, -1, dtype=np.int16)
    decay = 0.5 ** (np.arange(window)[::-1] / half_life)
    decay = decay / decay.sum()
    for t in prange(window, T):
        recent = returns[t - window : t]
        centred = recent - decay @ recent
        values, vectors = np.linalg.eigh((centred.T * decay) @ centred)
        top = values[-n_factors:]
        ratio[t] = top.sum() / values.sum()
        central[t] = np.argmax(np.abs(vectors[:, -n_factors:]) @ top)
    return ratio, central


def signed_root(values):
    return np.sign(values) * np.sqrt(np.abs(values))


def rna_velocity_arrows(spliced, velocity, neighbours, embedding, sigma=0.1):
    """An arrow for each cell on a map, towards the neighbours that its gene changes point to."""
    n_cells, k = neighbours.shape
    arrows = np.zeros((n_cells, 2))
    confidence = np.zeros(n_cells)
    for cell in prange(n_cells):
        nn = neighbours[cell]
        change = signed_root(spliced[nn, :] - spliced[cell, :])
        for j in range(k):
            change[j] -= change[j].mean()
        v = signed_root(velocity[cell])
        v -= v.mean()
        corr = change.dot(v) / (np.sqrt((change * change).sum(axis=1)) * np.sqrt(v.dot(v)))
        prob = np.exp(corr / sigma)
        prob /= prob.sum()
        step = embedding[nn] - embedding[cell]
        arrows[cell] = ((prob - 1.0 / k) / np.sqrt(np.sum(step**2, axis=1))) @ step
        confidence[cell] = corr.max()
    return arrows, confidence


def spiking_deconvolution(gather, n_taps, prewhitening=0.01):
    """Seismic traces sharpened by the filter that best turns each one's wavelet into a spike."""
    ntr, nt = gather.shape
    sharpened = np.zeros_like(gather)
    for itr in prange(ntr):
        trace = gather[itr].astype(np.float64)
        if not np.any(trace):
            continue
        acf = np.correlate(np.append(trace, np.zeros(n_taps - 1)), trace, "valid")
        acf[0] *= 1.0 + prewhitening
        R = np.empty((n_taps, n_taps))
        for i in range(n_taps):
            R[i, i:] = acf[: n_taps - i]
            R[i:, i] = acf[: n_taps - i]
        spike = np.zeros(n_taps)
        spike[0] = 1.0
        taps = np.linalg.solve(R, spike)
        sharpened[itr] = np.convolve(trace, taps / taps[0])[:nt]
    return sharpened


def mathieu_slope(t, Y, a, q):
    return np.vstack((Y[1], (2 * q * np.cos(2 * t) - a) * Y[0]))


def ion_trap_stability(a_values, q_values, n_steps=30):
    """The Floquet growth rate of an ion in a radio-frequency trap, for each pair of voltages."""
    h = np.pi / n_steps
    growth = np.zeros((a_values.size, q_values.size))
    n_stable = 0
    for i in prange(a_values.size):
        for j, q in enumerate(q_values):
            a = a_values[i]
            Y = np.identity(2)
            for s in range(n_steps):
                k1 = mathieu_slope(s * h, Y, a, q)
                k2 = mathieu_slope((s + 0.5) * h, Y + h / 2 * k1, a, q)
                k3 = mathieu_slope((s + 0.5) * h, Y + h / 2 * k2, a, q)
                k4 = mathieu_slope((s + 1) * h, Y + h * k3, a, q)
                Y = Y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
            half_trace = abs(np.diag(Y).sum()) / 2
            if half_trace > 1:
                growth[i, j] = np.arccosh(half_trace) / np.pi
            else:
                n_stable += 1
    return growth, n_stable


def bingo_scores(cards, calls):
    """The scores of the first and last bingo cards to fill a line, and the turn of every card."""
    won_on = np.full(len(cards), len(calls))
    score = np.zeros(len(cards), dtype=np.int64)
    for b in prange(len(cards)):
        card = cards[b]
        marked = np.zeros((5, 5), dtype=np.bool_)
        for turn, number in enumerate(calls):
            marked |= card == number
            if (marked.sum(axis=0) == 5).any() or (marked.sum(axis=1) == 5).any():
                won_on[b] = turn
                score[b] = np.where(marked, 0, card).sum() * int(number)
                break
    return score[won_on.argmin()], score[won_on.argmax()], won_on


_corners = np.c_[rng.integers(0, 7, (300, 2)), 4 * rng.permutation(300) + 1]
_extents = np.eye(3, dtype=int)[rng.integers(0, 3, 300)] * rng.integers(1, 4, (300, 1))
_quotes = 80 * np.exp(rng.normal(0, 0.0008, 240_000).cumsum()).reshape(-1, 8)
_y, _x = np.mgrid[:72, :90]
_cells = 70 + 100 * (np.sin(_x / 7) * np.sin(_y / 9) > 0.3)
_founders = (rng.random((200, 30)) < rng.uniform(0.1, 0.9, (200, 1))).astype(np.int8)
_copied = (rng.integers(0, 30, 40) + (rng.random((200, 40)) < 0.02).cumsum(axis=0) * 7) % 30
_bearing = np.linspace(0, 2 * np.pi, 15_000, endpoint=False)
_shore = 100 + 10 * np.sin(5 * _bearing) + rng.normal(0, 0.05, 15_000).cumsum()
_line = np.linspace(-60, 60, 900)
_routes = np.array([rng.choice(200, 13, replace=False) for _ in range(30)]).repeat(30, axis=0)
_clock = rng.integers(18_000, 72_000, (900, 1)) + rng.integers(180, 600, (900, 13)).cumsum(axis=1)
_legs = np.stack(
    [_routes[:, :-1], _routes[:, 1:], _clock[:, :-1], _clock[:, 1:] - 30, np.indices((900, 12))[0]],
    axis=2,
).reshape(-1, 5)
_samples = rng.random((300, 20))
_uniform = np.array([(c ^ (c >> 1 | (c & 1) << 7)).bit_count() <= 2 for c in range(256)])
_u, _v = np.indices((60, 40)).reshape(2, -1)
_tube = 3 + np.cos(_v * np.pi / 20)
_fan = ((1, 0), (1, 1), (0, 1), (-1, 0), (-1, -1), (0, -1))
_map = rng.normal(size=(600, 2))
_loadings = rng.normal(size=(2, 80))
_wavelet = np.exp(-np.arange(40) / 8) * np.sin(np.arange(1, 41) * 0.6)
_reflections = rng.laplace(size=(150, 800)) * (rng.random((150, 1)) < 0.95)

LOOPS = {
    mix_circular_list: (np.r_[0, rng.integers(-9999, 9999, 1499)], 3, DECRYPTION_KEY),
    brick_chain_reactions: (np.c_[_corners, _corners + _extents].astype(np.int16),),
    fair_value_gaps: (
        np.c_[_quotes[:, 0], _quotes.max(axis=1), _quotes.min(axis=1), _quotes[:, -1]],
    ),
    lempel_ziv_complexity: (
        (np.sin(np.arange(4000) / 4) + rng.normal(0, 0.8, (6, 4000))).astype(np.float32),
        500,
    ),
    snake_autopilot: (12, rng.integers(1, 13, (6, 401, 2)), 400),
    match_three_greedy: (
        rng.integers(0, 6, (8, 8)).astype(np.int8),
        rng.integers(0, 6, 5000).astype(np.int8),
        30,
    ),
    chan_vese_segment: (
        rng.normal(_cells, 15).clip(0, 255).astype(np.uint8),
        1.0 - np.hypot(_x - 33.3, _y - 41.6) / 12,
    ),
    selection_scan_ihs: (
        np.take_along_axis(_founders, _copied, axis=1),
        rng.integers(50, 3000, 200).cumsum(),
    ),
    dp_means: (rng.normal(rng.uniform(-10, 10, (14, 6))[rng.integers(0, 14, 2000)], 1.0), 45.0),
    visvalingam_ranks: (np.c_[_shore * np.cos(_bearing), _shore * np.sin(_bearing)],),
    tunnel_wave_packet: (_line, np.where(np.abs(_line) < 0.6, 2.2, 0.0), 2.0, 3.0, 0.06, 300),
    rail_journey_times: (
        _legs[np.argsort(_legs[:, 2], kind="stable")].astype(np.int32),
        rng.integers(60, 300, 200).astype(np.int32),
        np.c_[rng.integers(0, 200, (150, 2)), rng.integers(21_000, 70_000, 150)],
    ),
}
ARRAYS = {
    relieff_weights: (_samples, ((_samples[:, 0] > 0.5) ^ (_samples[:, 1] > 0.5)).astype(np.int8)),
    texture_descriptors: (
        rng.normal(_cells[:50, :50], 12, (120, 50, 50)).clip(0, 255).astype(np.uint8),
        np.where(_uniform, _uniform.cumsum() - 1, 58).astype(np.uint8),
    ),
    mesh_curvatures: (
        np.c_[
            _tube * np.cos(_u * np.pi / 30),
            _tube * np.sin(_u * np.pi / 30),
            np.sin(_v * np.pi / 20),
        ]
        + rng.normal(0, 0.002, (2400, 3)),
        np.stack([(_u + du) % 60 * 40 + (_v + dv) % 40 for du, dv in _fan], axis=1),
    ),
    absorption_ratios: (
        rng.normal(0, [0.012, 0.008, 0.005], (350, 3)) @ rng.normal(0.3, 1, (3, 14))
        + rng.normal(0, 0.004, (350, 14)),
    ),
    rna_velocity_arrows: (
        np.exp(rng.normal(0.4 * _map @ _loadings, 0.1)),
        rng.normal(np.c_[-_map[:, 1], _map[:, 0]] @ _loadings, 0.5),
        np.argsort(np.linalg.norm(_map[:, None] - _map, axis=2), axis=1)[:, 1:21].copy(),
        _map,
    ),
    spiking_deconvolution: (np.array([np.convolve(r, _wavelet)[:800] for r in _reflections]), 24),
    ion_trap_stability: (np.linspace(-0.6, 1.4, 20), np.linspace(0.05, 1.5, 16)),
    bingo_scores: (
        rng.permuted(np.tile(np.arange(100, dtype=np.uint8), (400, 1)), axis=1)[:, :25]
        .copy()
        .reshape(-1, 5, 5),
        rng.permutation(100).astype(np.uint8),
    ),
}
